#include "listing.h"

#include "describe.h"
#include "query.h"

#include <stdlib.h>

struct run {
    const struct listing *listing;
    const struct args *args;
    struct sheet *sheet;
};

static void add_row(const struct message *message, void *arg)
{
    const struct run *run = arg;
    json_t *row =
        message->type == run->listing->row_type ? run->listing->describe(run->args, message) : NULL;

    if (row)
        sheet_add(run->sheet, row);
}

int listing_run(const struct listing *listing, const struct args *args)
{
    struct run run = {listing, args, sheet_new(listing->columns, args->json)};
    struct message request;
    struct query query;
    int result = query_once(&query, args->socket, message_init(&request, listing->request, 0),
                            add_row, &run);

    if (result == 0)
        sheet_print(run.sheet);
    sheet_free(run.sheet);
    return result < 0 ? fail(args, &query.failure) : EXIT_SUCCESS;
}
