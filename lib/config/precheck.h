/*
 * Stands between a file and libconfig, which wraps large numbers, drops the rest of a file after a
 * stray quote, stops at its first error, and reads some text differently in each version. What is
 * passed on keeps its line numbers and means the same to all of them: no comments, no trailing
 * commas, and only 64-bit decimal numbers.
 *
 * Faults that are reported here are patched, so that the reader can go on to find the others. A bad
 * value becomes a float, which no key takes. A repeated key gets a prefix that ends in '*'.
 */
#pragma once

#include "config/diagnostics.h"

/* A last setting, which shows that libconfig read to the end. A file's keys cannot hold a '*'. */
#define PRECHECK_SENTINEL "*end"

/* Returns the text for libconfig, to be freed, or NULL after a fault that cannot be patched. */
char *precheck(const char *text, size_t size, struct diagnostics *diagnostics);
