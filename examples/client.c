/* Connects to example-server, prints the terms, and fetches a number with one RDMA Read. */
#include "region.h"

#include <err.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s HOST:PORT", argv[0]);

    struct irdord *ctx = irdord_open(NULL);
    struct irdord_conn *conn = ctx ? irdord_connect(ctx, argv[1], NULL) : NULL;
    if (!conn)
        errx(1, "%s", irdord_last_error()->message);
    printf("IRD %u, ORD %u\n", irdord_conn_terms(conn)->ird, irdord_conn_terms(conn)->ord);

    uint32_t visitor = 0;
    struct ibv_wc wc;
    struct ibv_mr *mr = ibv_reg_mr(irdord_conn_qp(conn)->pd, &visitor, 4, LANDING_ACCESS);
    if (!mr)
        err(1, "ibv_reg_mr");
    if (region_length(conn) < 4 ||
        region_read(conn, 0, (struct ibv_sge){(uintptr_t)&visitor, 4, mr->lkey}, 0) != 0)
        errx(1, "cannot read from the server");
    if (irdord_conn_wait(conn, &wc, 10000) < 0)
        errx(1, "%s", irdord_last_error()->message);
    if (wc.status != IBV_WC_SUCCESS)
        errx(1, "%s", irdord_conn_explain(conn, &wc));
    printf("you are visitor %u\n", be32toh(visitor));

    ibv_dereg_mr(mr);
    irdord_close(ctx);
    return 0;
}
