/* Words the errors and warnings of one file, and bounds their number. */
#pragma once

#include "config/config.h"

struct diagnostics {
    const char *file;
    config_report_fn *report;
    void *arg;
    unsigned errors;
    unsigned warnings;
    bool ran_short;
};

/* A line of 0 blames the whole file. Neither allocates. diagnose_error() returns -1. */
int diagnose_error(struct diagnostics *diagnostics, unsigned line, const char *format, ...)
    PRINTF_LIKE(3);
void diagnose_warning(struct diagnostics *diagnostics, unsigned line, const char *format, ...)
    PRINTF_LIKE(3);

int diagnose_no_memory(struct diagnostics *diagnostics);

/* True once further errors go unreported. */
bool diagnostics_full(const struct diagnostics *diagnostics);
