#include "adopt.h"

#include "cm_abi.h"
#include "devices.h"
#include "log.h"
#include "qp_probe.h"
#include "session.h"
#include "status.h"
#include "util/clock.h"

#include <errno.h>

static struct rdma_event_channel *channel;
static struct event readable;
static struct conn *adopted;

static void on_readable(int fd, short what, void *arg)
{
    static uint64_t last_turn;
    struct cm_event event = {.payload.data.length = 0};
    struct conn *conn;
    uint32_t handle, type;

    for (unsigned left = loop_batch(&last_turn);
         left && abi_next_event(fd, &handle, &type, &event.status) == 0; left--) {
        event.type = type;
        HASH_FIND(by_handle, adopted, &handle, sizeof(handle), conn);
        if (conn)
            conn_on_event(conn, &event);
    }
}

int adopted_disconnect(const struct conn *conn)
{
    return abi_disconnect(channel->fd, conn->record->handle);
}

static void destroy(void *handle)
{
    (void)abi_destroy(channel->fd, (uint32_t)(uintptr_t)handle);
}

void adopted_destroy(struct conn *conn)
{
    void *handle = (void *)(uintptr_t)conn->record->handle; // NOLINT(performance-no-int-to-ptr)

    HASH_DELETE(by_handle, adopted, conn);
    if (conn->calls_may_block)
        workers_run(destroy, handle);
    else
        destroy(handle);
}

static int open_channel(struct failure *failure)
{
    if (channel)
        return 0;
    channel = cm_channel_new();
    if (!channel || loop_watch(&readable, channel->fd, false, on_readable, NULL) < 0)
        return failure_system(failure, "rdma_create_event_channel", errno);
    return service_store_channel(channel->fd, failure);
}

/* A shortage says nothing of a connection. It fails this start, and the next one asks again. */
static int check_shortage(const char *call, struct failure *failure)
{
    failure_system(failure, call, errno);
    /* Here EAGAIN is an answer: the QP's number has passed to one that has no port. */
    return failure->retryable && failure->errnum != EAGAIN ? -1 : 0;
}

/* Returns 1, 0 if the id has gone, or -1. */
static int migrate(const struct inheritance *inheritance, uint32_t handle, struct failure *failure)
{
    for (size_t i = 0; i < inheritance->channel_count; i++) {
        if (abi_migrate(channel->fd, inheritance->channels[i], handle) == 0)
            return 1;
        if (check_shortage("rdma_migrate_id", failure) < 0)
            return -1;
    }
    return 0;
}

/*
 * The last daemon may have died between reading an event and acting on it, so the kernel is asked.
 * Returns 1, 0 or -1.
 */
static int is_alive(const struct conn *conn, struct failure *failure)
{
    const struct conn_record *record = conn->record;
    struct qp_facts qp = {.state = IBV_QPS_UNKNOWN};

    if (!conn->is_iwarp && abi_is_established(channel->fd, record->handle))
        return 1;
    if (!conn->is_iwarp && check_shortage("rdma_notify", failure) < 0)
        return -1;
    if (qp_probe(record->device, record->port_num, record->qp_number, &qp) < 0 &&
        check_shortage("RDMA netlink", failure) < 0)
        return -1;
    if (conn->is_iwarp && record->phase == PHASE_ESTABLISHED)
        return qp.state != IBV_QPS_ERR;
    if (qp.state != IBV_QPS_RTS)
        return 0;
    /* The app has its QP ready, and its word of that was lost. */
    return conn->is_iwarp || (record->role == ROLE_INITIATOR && record->phase == PHASE_CONFIRMING &&
                              abi_establish(channel->fd, record->handle) == 0);
}

static int adopt_conn(const struct inheritance *inheritance, struct record *slot,
                      struct failure *failure)
{
    struct conn_record *record = &slot->conn;
    struct session *session = session_at(record->session);
    struct device *device = NULL;

    if (record->phase != PHASE_UNSETTLED && session && !conn_find(session, record->id))
        device = device_by_index(record->device, failure);
    if (device && !record->is_own_id && open_channel(failure) < 0)
        return -1;

    int is_ours = !device             ? 0
                  : record->is_own_id ? 1
                                      : migrate(inheritance, record->handle, failure);
    if (is_ours < 0)
        return -1;
    if (!is_ours) {
        record_free(slot);
        return 0;
    }

    struct conn *conn = conn_restore(session, record);
    if (!conn)
        return failure_system(failure, "calloc", ENOMEM);
    conn_set_device(conn, device, record->port_num);
    if (!record->is_own_id) {
        HASH_ADD_KEYPTR(by_handle, adopted, &record->handle, sizeof(record->handle), conn);
        if (!HASH_WAS_ADDED(by_handle, conn))
            return failure_system(failure, "malloc", ENOMEM);
        conn->is_adopted = true;

        int lives = is_alive(conn, failure);
        if (lives < 0)
            return -1;
        if (!lives) {
            conn->calls_may_block = conn->is_iwarp;
            conn_end(conn);
            return 0;
        }
    }
    ledger_charge(conn, record->terms.programmed[IRDORD_IRD]);
    if (!record->is_own_id || record->phase == PHASE_ESTABLISHED)
        conn_established(conn);
    counters.adopted++;
    return 0;
}

static int adopt_records(const struct inheritance *inheritance, struct failure *failure)
{
    /* The ids of an owner that has gone stay on the old channels, and end with those. */
    for (uint32_t i = 1; i < records_end(); i++) {
        struct record *record = record_at(i);

        if (record->kind != RECORD_SESSION)
            continue;
        if (session_is_resumable(record)) {
            if (session_restore(record, failure))
                continue;
            if (failure->errnum != ESRCH)
                return -1;
        }
        record_free(record);
    }
    for (uint32_t i = 1; i < records_end(); i++)
        if (record_at(i)->kind == RECORD_CONNECTION &&
            adopt_conn(inheritance, record_at(i), failure) < 0)
            return -1;
    return 0;
}

static int open_records(int inherited, struct failure *failure)
{
    char text[FAILURE_TEXT_SIZE];

    if (inherited >= 0) {
        if (records_open(inherited, failure) == 0)
            return 0;
        if (failure->code == IRDORD_ERR_SYSTEM)
            return -1;
        log_message(LOG_ERR, "the last daemon's connections end: %s",
                    failure_format(text, failure));
        service_discard_records(inherited);
    }

    int fd = records_create();
    if (fd < 0)
        return failure_system(failure, "memfd_create", errno);
    return service_store_records(fd, failure) < 0 ? -1 : records_open(fd, failure);
}

int adopt_all(struct inheritance *inheritance, struct failure *failure)
{
    uint64_t start = clock_now();

    if (open_records(inheritance->records, failure) < 0 || adopt_records(inheritance, failure) < 0)
        return -1;
    service_discard_channels(inheritance);
    counters.adoption_us = (clock_now() - start) / NS_PER_US;
    if (inheritance->records >= 0)
        log_message(LOG_INFO, "adopted %u connections in %ju ms", counters.adopted,
                    (uintmax_t)(counters.adoption_us / 1000));
    return 0;
}
