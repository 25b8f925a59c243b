/* A command that prints the rows of one query. */
#pragma once

#include "args.h"
#include "ipc/protocol.h"
#include "sheet.h"

struct listing {
    enum message_type request;
    enum message_type row_type;
    const struct column *columns;
    /* NULL leaves the row out. */
    json_t *(*describe)(const struct args *args, const struct message *row);
};

int listing_run(const struct listing *listing, const struct args *args);
