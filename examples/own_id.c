/*
 * Keeps its own rdma_cm code, and only has irdord fill in each conn_param and read each event.
 * The client holds its connection until its input ends; the server takes one client at a time.
 */
#include <err.h>
#include <irdord.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_terms(const struct irdord_conn *conn)
{
    printf("IRD %u, ORD %u\n", irdord_conn_terms(conn)->ird, irdord_conn_terms(conn)->ord);
}

static void run_client(struct irdord *ctx, struct rdma_cm_id *id, struct irdord_options *options)
{
    struct rdma_conn_param param = {.retry_count = 7, .rnr_retry_count = 7};
    struct irdord_conn *conn = irdord_id_offer(ctx, id, options, &param);

    if (!conn)
        errx(1, "%s", irdord_last_error()->message);
    /* A reject fails the call too, but leaves an event that says why. */
    if (rdma_connect(id, &param) != 0 && (!id->event || id->event->status == 0))
        err(1, "rdma_connect");
    if (irdord_id_conclude(conn, id->event) < 0)
        errx(1, "%s", irdord_last_error()->message);
    print_terms(conn);

    while (getchar() != EOF)
        continue;
    rdma_disconnect(id);
    irdord_conn_close(conn);
}

static void serve_one(struct irdord *ctx, struct rdma_cm_id *id, struct irdord_options *options)
{
    struct rdma_conn_param param = {.rnr_retry_count = 7};
    struct irdord_conn *conn = irdord_id_judge(ctx, id->event, options);
    struct rdma_cm_event *disconnect;

    /* On iWARP, "busy" is a counter-offer: the client will be back with another ORD. */
    if (!conn || irdord_id_answer(conn, NULL, &param) < 0) {
        warnx("%s", irdord_last_error()->message);
    } else if (rdma_accept(id, &param) != 0) {
        warn("rdma_accept");
    } else {
        print_terms(conn);
        if (rdma_get_cm_event(id->channel, &disconnect) == 0)
            rdma_ack_cm_event(disconnect);
    }
    irdord_conn_close(conn);
}

static void run_server(struct irdord *ctx, struct rdma_cm_id *listener,
                       struct irdord_options *options)
{
    struct rdma_cm_id *id;

    if (rdma_listen(listener, 16) != 0)
        err(1, "rdma_listen");
    puts("listening");
    while (rdma_get_request(listener, &id) == 0) {
        serve_one(ctx, id, options);
        rdma_destroy_ep(id);
    }
    err(1, "rdma_get_request");
}

static struct rdma_cm_id *make_endpoint(const char *host, const char *port, bool listens)
{
    struct rdma_addrinfo hints = {.ai_flags = listens ? RAI_PASSIVE : 0,
                                  .ai_port_space = RDMA_PS_TCP};
    struct ibv_qp_init_attr attr = {
        .cap = {.max_send_wr = 128, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1}};
    struct rdma_addrinfo *address;
    struct rdma_cm_id *id;

    if (rdma_getaddrinfo(host, port, &hints, &address) != 0)
        errx(1, "cannot resolve the address");
    if (rdma_create_ep(&id, address, NULL, &attr) != 0)
        err(1, "rdma_create_ep");
    rdma_freeaddrinfo(address);
    return id;
}

int main(int argc, char **argv)
{
    bool listens = argc > 1 && strcmp(argv[1], "listen") == 0;

    if (argc != 6 || (!listens && strcmp(argv[1], "connect") != 0))
        errx(2, "usage: %s listen|connect HOST PORT WANTED-ORD MINIMUM-ORD", argv[0]);
    setlinebuf(stdout);

    int want = (int)strtol(argv[4], NULL, 10), min = (int)strtol(argv[5], NULL, 10);
    struct irdord_options *options = irdord_options_new();
    struct irdord *ctx = options ? irdord_open(NULL) : NULL;
    if (!ctx || irdord_options_set_range(options, IRDORD_ORD, want, min) < 0)
        errx(1, "%s", irdord_last_error()->message);

    struct rdma_cm_id *id = make_endpoint(argv[2], argv[3], listens);
    (listens ? run_server : run_client)(ctx, id, options);
    rdma_destroy_ep(id);
    irdord_close(ctx);
    irdord_options_free(options);
    return 0;
}
