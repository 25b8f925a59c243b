/* With blocking calls, lets one example-client at a time read its visitor number. */
#include "region.h"

#include <err.h>
#include <stdio.h>

static void serve(struct irdord_conn *conn, uint32_t number)
{
    const struct irdord_terms *terms = irdord_conn_terms(conn);
    uint32_t visitor = htobe32(number);
    struct ibv_mr *mr =
        ibv_reg_mr(irdord_conn_qp(conn)->pd, &visitor, sizeof(visitor), IBV_ACCESS_REMOTE_READ);

    if (!mr) {
        warn("ibv_reg_mr");
        return;
    }

    struct region region = region_of(mr);
    if (irdord_accept(conn, &region, sizeof(region)) == 0) {
        printf("%s: IRD %u, ORD %u\n", irdord_conn_peer(conn), terms->ird, terms->ord);
        /* The adapter answers the reads, so all that is left is to wait for the end. */
        irdord_conn_wait(conn, NULL, -1);
    }
    printf("%s: %s\n", irdord_conn_peer(conn), irdord_last_error()->message);
    ibv_dereg_mr(mr);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s HOST:PORT", argv[0]);
    setlinebuf(stdout);

    struct irdord *ctx = irdord_open(NULL);
    struct irdord_listener *listener = ctx ? irdord_listen(ctx, argv[1], NULL) : NULL;
    if (!listener)
        errx(1, "%s", irdord_last_error()->message);
    printf("listening on %s\n", irdord_listener_address(listener));

    struct irdord_conn *conn;
    for (uint32_t number = 1; (conn = irdord_get_request(listener, -1)); number++) {
        serve(conn, number);
        irdord_conn_close(conn);
    }
    errx(1, "%s", irdord_last_error()->message);
}
