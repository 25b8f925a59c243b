/* To the journal when that is where stderr goes, else to stderr. */
#pragma once

#include "core/base.h"

#include <syslog.h>

#define LOG_FIELDS_MAX 16

void log_open(void);

/* For what only the operator or the host can cause. */
void log_message(int priority, const char *format, ...) PRINTF_LIKE(2);

/* For what clients and peers can cause: may it be logged now? If not, it is counted. */
bool log_admits(void);
void log_suppress(void);
uint64_t log_suppressed(void);

/* fields are "NAME=value", for the journal. */
void log_fields(int priority, const char *message, const char *const *fields, size_t count);
