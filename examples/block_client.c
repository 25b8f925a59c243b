/*
 * Copies what example-block-server serves into a file, over many connections in one epoll loop.
 * Each connection keeps as many reads in flight as its agreed ORD. All share one PD and one CQ.
 */
#include "region.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

#define BLOCK_SIZE 16384
#define DEPTH_WANTED 32
#define CONNECTIONS_MAX 256

/* One read. Its address is the work request's wr_id. */
struct slot {
    struct lane *lane;
    uint64_t offset;
    struct ibv_sge landing;
};

/* One connection, with a slot and a block of memory for each read that it may have in flight. */
struct lane {
    struct irdord_conn *conn;
    struct ibv_mr *mr;
    struct slot slots[DEPTH_WANTED];
};

struct client {
    struct irdord *ctx;
    int epoll_fd, file_fd;
    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;

    struct lane *lanes;
    int lane_count, connecting, in_flight, most_in_flight;
    uint64_t size, requested;
    bool has_failed;
};

static void watch(const struct client *client, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

    if (epoll_ctl(client->epoll_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        err(1, "epoll_ctl");
}

static void open_device(struct client *client, struct ibv_context *verbs)
{
    /* The CQ has room for every read at once, so it cannot overrun. */
    int entries = client->lane_count * DEPTH_WANTED;

    if (!(client->pd = ibv_alloc_pd(verbs)) ||
        !(client->channel = ibv_create_comp_channel(verbs)) ||
        !(client->cq = ibv_create_cq(verbs, entries, NULL, client->channel, 0)) ||
        (errno = ibv_req_notify_cq(client->cq, 0)))
        err(1, "cannot use %s", ibv_get_device_name(verbs->device));
    watch(client, client->channel->fd);
}

/* All connections go to one address, so the first one's device is the device of all. */
static struct ibv_qp *create_qp(struct irdord_conn *conn, struct ibv_context *verbs,
                                struct ibv_qp_init_attr *attr, void *arg)
{
    struct client *client = arg;

    if (!client->pd)
        open_device(client, verbs);
    attr->send_cq = attr->recv_cq = client->cq;
    return irdord_conn_create_qp(conn, client->pd, attr);
}

static void destroy_qp(struct irdord_conn *conn, struct ibv_qp *qp, void *client)
{
    ibv_destroy_qp(qp);
}

/* The first failure has the cause, and ends the copy. Not every driver flushes all later reads. */
static void fail(struct client *client, const struct lane *lane, const char *why)
{
    if (!client->has_failed)
        warnx("connection %td: %s", lane - client->lanes, why);
    client->has_failed = true;
}

static void read_next_block(struct client *client, struct slot *slot)
{
    if (client->has_failed || client->requested == client->size)
        return;
    slot->offset = client->requested;
    slot->landing.length = MIN(BLOCK_SIZE, client->size - slot->offset);
    if (region_read(slot->lane->conn, slot->offset, slot->landing, (uintptr_t)slot) != 0) {
        fail(client, slot->lane, "cannot post a read");
        return;
    }
    client->requested += slot->landing.length;
    client->in_flight++;
    client->most_in_flight = MAX(client->most_in_flight, client->in_flight);
}

static void start_reading(struct client *client, struct lane *lane)
{
    size_t depth = irdord_conn_terms(lane->conn)->ord;
    uint64_t size = region_length(lane->conn);

    if (size == 0 || (client->size && size != client->size)) {
        fail(client, lane, "the peer does not serve the file");
        return;
    }
    client->size = size;

    char *blocks = calloc(depth, BLOCK_SIZE);
    if (!blocks || !(lane->mr = ibv_reg_mr(client->pd, blocks, depth * BLOCK_SIZE, LANDING_ACCESS)))
        err(1, "cannot register %zu blocks", depth);
    for (size_t i = 0; i < depth; i++) {
        lane->slots[i] = (struct slot){
            .lane = lane,
            .landing = {.addr = (uintptr_t)(blocks + i * BLOCK_SIZE), .lkey = lane->mr->lkey}};
        read_next_block(client, &lane->slots[i]);
    }
}

static void complete(struct client *client, const struct ibv_wc *wc)
{
    struct slot *slot = (struct slot *)(uintptr_t)wc->wr_id;

    client->in_flight--;
    /* In a failed completion only wr_id, status, vendor_err and qp_num are valid. */
    if (wc->status != IBV_WC_SUCCESS) {
        fail(client, slot->lane, irdord_conn_explain(slot->lane->conn, wc));
        return;
    }
    if (pwrite(client->file_fd, (void *)(uintptr_t)slot->landing.addr, slot->landing.length,
               (off_t)slot->offset) != (ssize_t)slot->landing.length)
        err(1, "cannot write the copy");
    read_next_block(client, slot);
}

static void take_completions(struct client *client)
{
    struct ibv_wc wcs[DEPTH_WANTED];
    struct ibv_cq *cq;
    void *cq_context;
    int count;

    /* Arm the CQ before emptying it, or a completion in between would wake nobody. */
    if (ibv_get_cq_event(client->channel, &cq, &cq_context) < 0 ||
        (errno = ibv_req_notify_cq(cq, 0)))
        err(1, "cannot wait for completions");
    ibv_ack_cq_events(cq, 1);
    while ((count = ibv_poll_cq(cq, DEPTH_WANTED, wcs)) > 0)
        for (int i = 0; i < count; i++)
            complete(client, &wcs[i]);
    if (count < 0)
        errx(1, "cannot poll the CQ");
}

static void take_events(struct client *client)
{
    const struct irdord_event *event;

    while ((event = irdord_next_event(client->ctx, 0))) {
        if (event->type == IRDORD_EVENT_DEVICE_REMOVED)
            errx(1, "the device was removed");

        struct lane *lane = irdord_conn_context(event->conn);
        if (event->type == IRDORD_EVENT_ESTABLISHED) {
            client->connecting--;
            start_reading(client, lane);
        } else if (event->type == IRDORD_EVENT_ENDED) {
            fail(client, lane, event->error->message);
        }
    }
}

static void start_connecting(struct client *client, const char *address)
{
    struct irdord_options *options = irdord_options_new();

    if (!options)
        err(1, "irdord_options_new");
    irdord_options_set_range(options, IRDORD_ORD, DEPTH_WANTED, 1);
    irdord_options_set_range(options, IRDORD_IRD, 0, 0);
    irdord_options_set_range(options, IRDORD_SEND_QUEUE, DEPTH_WANTED, 1);
    irdord_options_set_range(options, IRDORD_RECV_QUEUE, 1, 1);
    irdord_options_set_qp_callbacks(options, create_qp, destroy_qp, client);

    for (; client->connecting < client->lane_count; client->connecting++) {
        struct lane *lane = &client->lanes[client->connecting];

        lane->conn = irdord_connect_start(client->ctx, address, options);
        if (!lane->conn)
            errx(1, "%s", irdord_last_error()->message);
        irdord_conn_set_context(lane->conn, lane);
    }
    irdord_options_free(options);
}

static void run(struct client *client)
{
    int events_fd = irdord_fd(client->ctx);
    struct epoll_event ready;

    watch(client, events_fd);
    while (!client->has_failed && (client->connecting > 0 || client->in_flight > 0)) {
        if (epoll_wait(client->epoll_fd, &ready, 1, -1) < 0) {
            if (errno != EINTR)
                err(1, "epoll_wait");
        } else if (ready.data.fd == events_fd) {
            take_events(client);
        } else {
            take_completions(client);
        }
    }
}

/* First the QPs, then what they used, and last the context, which closes the device. */
static void finish(struct client *client)
{
    irdord_shutdown(client->ctx);
    for (struct lane *lane = client->lanes; lane < client->lanes + client->lane_count; lane++) {
        if (lane->mr) {
            void *blocks = lane->mr->addr;

            ibv_dereg_mr(lane->mr);
            free(blocks);
        }
    }
    if (client->pd) {
        ibv_destroy_cq(client->cq);
        ibv_destroy_comp_channel(client->channel);
        ibv_dealloc_pd(client->pd);
    }
    irdord_close(client->ctx);
}

int main(int argc, char **argv)
{
    static struct lane lanes[CONNECTIONS_MAX];
    char *end;
    long count = argc == 4 ? strtol(argv[3], &end, 10) : 0;

    if (count < 1 || count > CONNECTIONS_MAX || *end)
        errx(2, "usage: %s HOST:PORT FILE CONNECTIONS (1 to %d)", argv[0], CONNECTIONS_MAX);

    struct client client = {.lanes = lanes, .lane_count = (int)count};
    if (!(client.ctx = irdord_open(NULL)))
        errx(1, "%s", irdord_last_error()->message);
    if ((client.epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0)
        err(1, "epoll_create1");
    if ((client.file_fd = open(argv[2], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
        err(1, "%s", argv[2]);

    start_connecting(&client, argv[1]);
    run(&client);
    finish(&client);
    if (client.has_failed)
        return 1;
    if (close(client.file_fd) < 0)
        err(1, "%s", argv[2]);
    printf("copied %ju bytes over %d connections, with up to %d reads in flight\n",
           (uintmax_t)client.size, client.lane_count, client.most_in_flight);
    return 0;
}
