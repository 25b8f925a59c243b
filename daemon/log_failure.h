/* A failed handshake as a journal entry, with fields. One that repeats is logged once. */
#pragma once

#include "ipc/reports.h"

void log_failure(const struct history_row *row);
