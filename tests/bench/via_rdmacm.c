/*
 * The baseline: librdmacm alone, with one channel, PD and CQ, and no call that it could do without.
 * With --warm it is the floor: ids are resolved and QPs taken to INIT ahead of time, by hand.
 */
#include "via.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define RESOLVE_MS 10000
#define BACKLOG 1024

struct connection {
    struct connection *next_spare;
    struct rdma_cm_id *id;
    struct ibv_qp *qp;
    struct region region;
    bool is_spare;
};

static struct rdma_event_channel *channel;
static struct rdma_addrinfo *peer;
static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct connection *spares;
static unsigned spare_count, unsettled;

static void open_channel(void)
{
    /* Holding the list keeps librdmacm from making and freeing its own PD for each connection. */
    static struct ibv_context **devices;

    if (!channel)
        need((devices = rdma_get_devices(NULL)) && (channel = rdma_create_event_channel()),
             "rdma_create_event_channel");
}

static void look_up(unsigned port, int flags)
{
    struct rdma_addrinfo hints = {.ai_flags = flags | RAI_NOROUTE, .ai_port_space = RDMA_PS_TCP};
    char service[16];

    if (peer)
        rdma_freeaddrinfo(peer);
    snprintf(service, sizeof(service), "%u", port);
    need(rdma_getaddrinfo(settings.host, service, &hints, &peer) == 0, "rdma_getaddrinfo");
}

static void open_device(struct ibv_context *verbs)
{
    if (pd)
        return;

    struct ibv_comp_channel *completions = ibv_create_comp_channel(verbs);
    need(completions && (pd = ibv_alloc_pd(verbs)) &&
             (cq = ibv_create_cq(verbs, SHARED_CQ_ENTRIES, NULL, completions, 0)),
         "making the PD and the CQ");
}

static bool is_iwarp(void)
{
    return pd->context->device->transport_type == IBV_TRANSPORT_IWARP;
}

static struct connection *connection_new(void)
{
    struct connection *connection = calloc(1, sizeof(*connection));

    need(connection, "calloc");
    return connection;
}

/* A spare QP belongs to no id, so librdmacm does not take it through INIT a second time. */
static void make_qp(struct connection *connection, struct rdma_cm_id *id)
{
    open_device(id->verbs);

    struct ibv_qp_init_attr attr = {.send_cq = cq,
                                    .recv_cq = cq,
                                    .cap = {settings.queue, settings.queue, 1, 1, 0},
                                    .qp_type = IBV_QPT_RC};
    struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT,
                               .port_num = id->port_num,
                               .qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE};

    if (!connection->is_spare) {
        need(rdma_create_qp(id, pd, &attr) == 0, "rdma_create_qp");
        connection->qp = id->qp;
        return;
    }
    need((connection->qp = ibv_create_qp(pd, &attr)), "ibv_create_qp");
    need(ibv_modify_qp(connection->qp, &init,
                       IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS |
                           (is_iwarp() ? 0 : IBV_QP_PKEY_INDEX)) == 0,
         "ibv_modify_qp");
    connection->next_spare = spares;
    spares = connection;
    spare_count++;
}

static struct connection *take_spare(void)
{
    struct connection *connection = spares;

    if (connection) {
        spares = connection->next_spare;
        spare_count--;
    }
    return connection;
}

static void move_qp(const struct connection *connection, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr = {.qp_state = state};
    int mask;

    need(rdma_init_qp_attr(connection->id, &attr, &mask) == 0 &&
             ibv_modify_qp(connection->qp, &attr, mask) == 0,
         "ibv_modify_qp");
}

static struct rdma_conn_param conn_param(const struct connection *connection)
{
    return (struct rdma_conn_param){.responder_resources = (uint8_t)settings.depth,
                                    .initiator_depth = (uint8_t)settings.depth,
                                    .retry_count = 7,
                                    .rnr_retry_count = 7,
                                    .qp_num = connection->qp->qp_num};
}

static void release(struct connection *connection)
{
    if (connection->id->qp)
        rdma_destroy_qp(connection->id);
    else
        ibv_destroy_qp(connection->qp);
    rdma_destroy_id(connection->id);
}

static void resolve(struct connection *connection)
{
    need(rdma_create_id(channel, &connection->id, connection, RDMA_PS_TCP) == 0 &&
             rdma_resolve_addr(connection->id, NULL, peer->ai_dst_addr, RESOLVE_MS) == 0,
         "rdma_resolve_addr");
}

static void send_request(struct connection *connection)
{
    struct rdma_conn_param param = conn_param(connection);

    connection->is_spare = false;
    if (rdma_connect(connection->id, &param) == 0)
        return;
    /* On siw, TCP may hold the source port that rdma_cm chose. */
    need(errno == EADDRINUSE || errno == EADDRNOTAVAIL, "rdma_connect");
    release(connection);
    resolve(connection);
}

static void take_client_event(void)
{
    struct rdma_cm_event *event;

    need(rdma_get_cm_event(channel, &event) == 0, "rdma_get_cm_event");

    struct connection *connection = event->id->context;
    enum rdma_cm_event_type type = event->event;
    if (type == RDMA_CM_EVENT_ESTABLISHED || type == RDMA_CM_EVENT_CONNECT_RESPONSE)
        memcpy(&connection->region, event->param.conn.private_data, sizeof(connection->region));
    rdma_ack_cm_event(event);

    if (type == RDMA_CM_EVENT_ADDR_RESOLVED) {
        need(rdma_resolve_route(connection->id, RESOLVE_MS) == 0, "rdma_resolve_route");
    } else if (type == RDMA_CM_EVENT_ROUTE_RESOLVED) {
        make_qp(connection, connection->id);
        if (connection->is_spare)
            unsettled--;
        else
            send_request(connection);
    } else if (type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
        move_qp(connection, IBV_QPS_RTR);
        move_qp(connection, IBV_QPS_RTS);
        need(rdma_establish(connection->id) == 0, "rdma_establish");
        unsettled--;
    } else if (type == RDMA_CM_EVENT_ESTABLISHED) {
        unsettled--;
    } else {
        errx(EXIT_FAILURE, "%s", rdma_event_str(type));
    }
}

void via_aim(unsigned port)
{
    open_channel();
    look_up(port, 0);
    for (; spare_count + unsettled < settings.warm; unsettled++) {
        struct connection *connection = connection_new();

        connection->is_spare = true;
        resolve(connection);
    }
    while (unsettled)
        take_client_event();
}

void via_connect(struct connection **connections, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if ((connections[i] = take_spare()))
            send_request(connections[i]);
        else
            resolve(connections[i] = connection_new());
    }
    for (unsettled = count; unsettled;)
        take_client_event();
}

void via_close(struct connection *connection)
{
    rdma_disconnect(connection->id);
    release(connection);
    free(connection);
}

void via_pause(unsigned ms)
{
    poll(NULL, 0, (int)ms);
}

struct ibv_qp *via_qp(struct connection *connection, struct region *region)
{
    *region = connection->region;
    return connection->qp;
}

static void accept_request(struct rdma_cm_id *id)
{
    struct connection *connection = take_spare();

    if (!connection)
        make_qp(connection = connection_new(), id);
    connection->id = id;
    id->context = connection;
    if (connection->is_spare && !is_iwarp()) {
        move_qp(connection, IBV_QPS_RTR);
        move_qp(connection, IBV_QPS_RTS);
    }

    struct region region = region_expose(pd);
    struct rdma_conn_param param = conn_param(connection);
    param.private_data = &region;
    param.private_data_len = sizeof(region);
    need(rdma_accept(id, &param) == 0, "rdma_accept");
}

static void make_spare(struct rdma_cm_id *listener)
{
    struct connection *connection = connection_new();

    connection->is_spare = true;
    make_qp(connection, listener);
}

static struct rdma_cm_id *listen_on(unsigned port)
{
    struct rdma_cm_id *listener;

    open_channel();
    look_up(port, RAI_PASSIVE);
    need(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) == 0, "rdma_create_id");
    need(rdma_bind_addr(listener, peer->ai_src_addr) == 0 && rdma_listen(listener, BACKLOG) == 0,
         "rdma_listen");
    return listener;
}

void via_serve(void)
{
    struct rdma_cm_id *listener = listen_on(settings.port);
    struct rdma_cm_event *event;

    for (unsigned i = 1; i < settings.ports; i++)
        listen_on(settings.port + i);
    while (spare_count < settings.warm)
        make_spare(listener);
    say_listening();

    while (rdma_get_cm_event(channel, &event) == 0) {
        struct rdma_cm_id *id = event->id;
        enum rdma_cm_event_type type = event->event;

        if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
            accept_request(id);
        rdma_ack_cm_event(event);
        if (type == RDMA_CM_EVENT_CONNECT_REQUEST || type == RDMA_CM_EVENT_ESTABLISHED)
            continue;
        via_close(id->context);
        if (spare_count < settings.warm)
            make_spare(listener);
    }
    err(EXIT_FAILURE, "rdma_get_cm_event");
}
