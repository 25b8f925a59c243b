#pragma once

#include "ipc/reports.h"

/* Each part of the daemon counts into this directly. */
extern struct status_row counters;

void status_open(void);

/* The counters, and the figures that are derived. */
void status_fill(struct status_row *status);
