#include "cm.h"

#include "cm_abi.h"
#include "conn.h"
#include "devices.h"
#include "loop.h"
#include "passive.h"
#include "service.h"
#include "util/payload.h"
#include "workers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static struct rdma_event_channel *channels[2];
static struct event watches[2];
static int handle_pipe[2] = {-1, -1};

struct rdma_event_channel *cm_channel_new(void)
{
    struct rdma_event_channel *channel = rdma_create_event_channel();

    if (channel && fcntl(channel->fd, F_SETFL, O_NONBLOCK) < 0) {
        rdma_destroy_event_channel(channel);
        return NULL;
    }
    return channel;
}

static bool deliver_one(enum cm_use use)
{
    struct rdma_cm_event *raw;
    struct cm_event event;

    if (rdma_get_cm_event(channels[use], &raw) < 0)
        return false;
    event.type = raw->event;
    event.status = raw->status;
    payload_from_param(&event.payload, &raw->param.conn);

    bool is_request = event.type == RDMA_CM_EVENT_CONNECT_REQUEST;
    struct rdma_cm_id *id = raw->id;
    void *context = is_request ? raw->listen_id->context : id->context;

    if (is_request)
        id->context = NULL;
    rdma_ack_cm_event(raw);

    if (is_request)
        passive_on_request(context, id, &event);
    else if (use == CM_FOR_CONNECTION && context)
        conn_on_event(context, &event);
    if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
        devices_rescan_soon();
    return true;
}

static void on_readable(int fd, short what, void *arg)
{
    static uint64_t last_turns[2];
    enum cm_use use = arg == &watches[CM_FOR_LISTENER] ? CM_FOR_LISTENER : CM_FOR_CONNECTION;

    for (unsigned left = loop_batch(&last_turns[use]); left && deliver_one(use); left--)
        continue;
}

static int open_channel(enum cm_use use, struct failure *failure)
{
    if (channels[use])
        return 0;

    struct rdma_event_channel *channel = cm_channel_new();
    if (!channel && (errno == ENODEV || errno == ENOENT))
        return failure_detail(failure, IRDORD_ERR_NO_DEVICE, "this host has none, or no rdma_ucm");
    if (!channel)
        return failure_system(failure, "rdma_create_event_channel", errno);
    if (loop_watch(&watches[use], channel->fd, false, on_readable, &watches[use]) < 0) {
        rdma_destroy_event_channel(channel);
        return failure_system(failure, "event_add", ENOMEM);
    }
    if (use == CM_FOR_CONNECTION && service_store_channel(channel->fd, failure) < 0) {
        event_del(&watches[use]);
        rdma_destroy_event_channel(channel);
        return -1;
    }
    channels[use] = channel;
    return 0;
}

void cm_close(void)
{
    for (size_t use = 0; use < ARRAY_SIZE(channels); use++) {
        if (channels[use]) {
            event_del(&watches[use]);
            rdma_destroy_event_channel(channels[use]);
            channels[use] = NULL;
        }
    }
}

struct rdma_cm_id *cm_create_id(enum cm_use use, void *context, struct failure *failure)
{
    struct rdma_cm_id *id;

    if (open_channel(use, failure) < 0)
        return NULL;
    if (rdma_create_id(channels[use], &id, context, RDMA_PS_TCP) < 0) {
        failure_system(failure, "rdma_create_id", errno);
        return NULL;
    }
    return id;
}

/* librdmacm hides an id's handle but names it in every command, so one is sent down a pipe. */
static int find_handle(struct rdma_cm_id *id, uint32_t *handle)
{
    struct rdma_event_channel *real = id->channel;

    if (handle_pipe[0] < 0 && pipe2(handle_pipe, O_NONBLOCK | O_CLOEXEC) < 0)
        return -1;

    struct rdma_event_channel decoy = {.fd = handle_pipe[1]};
    id->channel = &decoy;
    int result = rdma_notify(id, IBV_EVENT_COMM_EST);
    id->channel = real;
    return result < 0 ? -1 : abi_read_handle(handle_pipe[0], handle);
}

int cm_keep(struct rdma_cm_id *id, uint32_t *handle, struct failure *failure)
{
    if (open_channel(CM_FOR_CONNECTION, failure) < 0)
        return -1;
    if (id->channel != channels[CM_FOR_CONNECTION] &&
        rdma_migrate_id(id, channels[CM_FOR_CONNECTION]) < 0)
        return failure_system(failure, "rdma_migrate_id", errno);
    if (find_handle(id, handle) < 0)
        return failure_system(failure, "rdma_notify", errno);
    return 0;
}

int cm_bind(struct rdma_cm_id *id, const struct address *address, struct failure *failure)
{
    struct sockaddr_storage storage;

    if (rdma_bind_addr(id, address_to_sockaddr(address, &storage)) == 0)
        return 0;
    if (errno == EADDRINUSE)
        return failure_set(failure, IRDORD_ERR_ADDRESS_IN_USE);
    if (errno != ENODEV && errno != EADDRNOTAVAIL)
        return failure_system(failure, "rdma_bind_addr", errno);
    if (errno == ENODEV || address->port == 0)
        return failure_set(failure, IRDORD_ERR_NO_DEVICE);

    /* EADDRNOTAVAIL also stands for a clash that involves a wildcard. */
    bool is_ours = address_is_wildcard(address) || device_for_address(address, failure);
    return is_ours ? failure_set(failure, IRDORD_ERR_ADDRESS_IN_USE) : -1;
}

int cm_set_option(struct rdma_cm_id *id, int option, uint32_t value, struct failure *failure)
{
    uint8_t byte = (uint8_t)value;

    if (value != UNSET && rdma_set_option(id, RDMA_OPTION_ID, option, &byte, sizeof(byte)) < 0)
        return failure_system(failure, "rdma_set_option", errno);
    return 0;
}

static void destroy(void *id)
{
    rdma_destroy_id(id);
}

void cm_destroy_id(struct rdma_cm_id *id, bool may_block)
{
    id->context = NULL;
    if (may_block)
        workers_run(destroy, id);
    else
        destroy(id);
}
