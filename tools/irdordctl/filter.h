/* Whether a row passes the filters on the command line. */
#pragma once

#include "args.h"
#include "ipc/reports.h"

bool filter_device(const struct args *args, const char *name);
bool filter_connection(const struct args *args, const struct connection_row *row);
bool filter_listener(const struct args *args, const struct listener_row *row);
