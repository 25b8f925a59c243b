#include "conn.h"

#include "active.h"
#include "adopt.h"
#include "devices.h"
#include "history.h"
#include "passive.h"
#include "service.h"
#include "session.h"
#include "status.h"
#include "users.h"
#include "util/clock.h"
#include "util/payload.h"

#include <assert.h>
#include <errno.h>
#include <utlist.h>

/* Long enough for the IB CM to repeat a disconnect thrice, and for any iWARP driver to give up. */
#define DISCONNECT_WAIT_MS 15000
#define IWARP_WAIT_MS 70000

#define STATE(name) (1U << CONN_##name)
#define EVENT(name) (1U << RDMA_CM_EVENT_##name)
#define ENDINGS                                                                           \
    (EVENT(ADDR_ERROR) | EVENT(ROUTE_ERROR) | EVENT(CONNECT_ERROR) | EVENT(UNREACHABLE) | \
     EVENT(REJECTED) | EVENT(DISCONNECTED) | EVENT(DEVICE_REMOVAL))

static const struct {
    unsigned next;           /* the states that may follow, besides CLOSING */
    enum irdord_stage stage; /* named if the time runs out here */
    unsigned events;         /* that advance() takes; any other of ENDINGS fails the connection */
    void (*advance)(struct conn *conn, struct cm_event *event);
} states[CONN_STATES] = {
    [CONN_NEW] = {.next = STATE(ADDRESS) | STATE(LENT) | STATE(REQUESTED) | STATE(ESTABLISHED)},
    [CONN_ADDRESS] = {.next = STATE(ROUTE),
                      .stage = IRDORD_STAGE_ADDRESS,
                      .events = EVENT(ADDR_RESOLVED) | EVENT(ADDR_ERROR),
                      .advance = active_on_address},
    [CONN_ROUTE] = {.next = STATE(RESOLVED),
                    .stage = IRDORD_STAGE_ROUTE,
                    .events = EVENT(ROUTE_RESOLVED),
                    .advance = active_on_route},
    [CONN_RESOLVED] = {.next = STATE(CONNECTING), .stage = IRDORD_STAGE_QP},
    [CONN_CONNECTING] = {.next = STATE(REPLIED) | STATE(ESTABLISHED),
                         .stage = IRDORD_STAGE_CONNECT,
                         .events = EVENT(CONNECT_RESPONSE) | EVENT(ESTABLISHED) | EVENT(REJECTED) |
                                   EVENT(CONNECT_ERROR),
                         .advance = active_on_answer},
    [CONN_REPLIED] = {.next = STATE(ESTABLISHED), .stage = IRDORD_STAGE_QP},
    [CONN_LENT] = {.next = STATE(REQUESTED)},
    [CONN_REQUESTED] = {.next = STATE(ACCEPTING), .stage = IRDORD_STAGE_LISTENER},
    [CONN_ACCEPTING] = {.next = STATE(ESTABLISHED),
                        .stage = IRDORD_STAGE_ACCEPT,
                        .events = EVENT(ESTABLISHED),
                        .advance = passive_on_established},
};

static struct record *slot_of(struct conn_record *record)
{
    return container_of(record, struct record, conn);
}

void conn_enter(struct conn *conn, enum conn_state state, uint32_t timeout_ms)
{
    assert(state == CONN_CLOSING || (states[conn->state].next & 1U << state));
    conn->state = state;
    if (timeout_ms)
        timer_start(&conn->timer, timeout_ms);
}

/* An id that nobody asked for must not be the reason for a refusal. */
static int make_room(const struct user *user, enum user_limit limit, struct failure *failure)
{
    while (user_check(user, limit, failure) < 0)
        if ((limit != USER_CONNECTIONS && limit != USER_PREPARED) || !active_drop_hunch(user))
            return -1;
    return 0;
}

int conn_count_as(struct conn *conn, enum user_limit limit, struct failure *failure)
{
    struct user *user = conn->session->user;

    if (limit == conn->counted_as)
        return 0;
    if (limit != USER_LIMITS && make_room(user, limit, failure) < 0)
        return -1;
    if (conn->counted_as != USER_LIMITS)
        user_count(user, conn->counted_as, -1);
    if (limit != USER_LIMITS)
        user_count(user, limit, 1);
    conn->counted_as = limit;
    return 0;
}

void conn_enlist(struct conn *conn, struct attempt **list)
{
    struct attempt *attempt = conn->attempt;

    if (attempt->list)
        DL_DELETE(*attempt->list, attempt);
    if (list)
        DL_APPEND(*list, attempt);
    attempt->list = list;
}

static void conn_free(struct conn *conn)
{
    struct session *session = conn->session;
    struct message message;

    if (conn->owes_release)
        session_send(session, message_init(&message, MSG_RELEASED, conn->record->id));
    if (conn->id)
        cm_destroy_id(conn->id, conn->calls_may_block);
    else if (conn->is_adopted)
        adopted_destroy(conn);
    conn_count_as(conn, USER_LIMITS, NULL);
    user_count(session->user, USER_CONNECTIONS, -1);
    event_del(&conn->timer);
    HASH_DELETE(hh, session->conns, conn);
    record_free(slot_of(conn->record));
    free(conn->attempt);
    free(conn);
    session_lost_conn(session);
}

/* Frees what is no longer needed, unless a thread or the kernel still works with it. */
static void tidy(struct conn *conn)
{
    if (conn->attempt && conn->attempt->job.is_active)
        return;
    if (conn->state == CONN_CLOSING && !conn->awaits_event) {
        conn_free(conn);
    } else if (conn->state == CONN_ESTABLISHED) {
        free(conn->attempt);
        conn->attempt = NULL;
    }
}

static void on_timer(int fd, short what, void *arg)
{
    struct conn *conn = arg;
    struct failure failure;

    if (conn->state == CONN_CLOSING) {
        conn_abandon(conn);
    } else if (conn->state == CONN_RESOLVED && conn->attempt->is_prepared) {
        active_again(conn, NULL);
    } else if (!(what & EV_TIMEOUT)) {
        failure_system(&failure, "event_add", ENOMEM);
        conn_fail(conn, &failure, NULL);
    } else {
        failure_timed_out(&failure, states[conn->state].stage);
        conn_fail(conn, &failure, NULL);
    }
}

struct conn *conn_restore(struct session *session, struct conn_record *record)
{
    struct conn *conn = calloc(1, sizeof(*conn));

    if (!conn)
        return NULL;
    conn->session = session;
    conn->record = record;
    conn->counted_as = USER_LIMITS;
    HASH_ADD_KEYPTR(hh, session->conns, &record->id, sizeof(record->id), conn);
    if (!HASH_WAS_ADDED(hh, conn)) {
        free(conn);
        return NULL;
    }
    timer_init(&conn->timer, on_timer, conn);
    user_count(session->user, USER_CONNECTIONS, 1);
    return conn;
}

/* Ids follow the clock, so none meets one that an earlier daemon gave out. */
static uint64_t next_id(uint64_t now)
{
    static uint64_t last;

    last = MAX(last + 1, now);
    return last | ID_FROM_DAEMON;
}

struct conn *conn_new(struct session *session, uint64_t id, enum role role, struct failure *failure)
{
    if (make_room(session->user, USER_CONNECTIONS, failure) < 0)
        return NULL;

    struct record *slot = record_new();
    if (!slot) {
        failure_system(failure, "fallocate", errno);
        return NULL;
    }
    slot->conn.since_ns = clock_now();
    slot->conn.id = id ? id : next_id(slot->conn.since_ns);
    slot->conn.session = record_index(session->record);
    slot->conn.role = role;
    slot->kind = RECORD_CONNECTION;

    struct conn *conn = conn_restore(session, &slot->conn);
    if (!conn) {
        record_free(slot);
        failure_system(failure, "calloc", ENOMEM);
    }
    return conn;
}

struct conn *conn_find(const struct session *session, uint64_t id)
{
    struct conn *conn;

    HASH_FIND(hh, session->conns, &id, sizeof(id), conn);
    return conn;
}

struct conn *conn_of_record(const struct record *record)
{
    if (record->kind != RECORD_CONNECTION)
        return NULL;
    return conn_find(session_at(record->conn.session), record->conn.id);
}

int conn_begin_attempt(struct conn *conn, struct failure *failure)
{
    conn->attempt = calloc(1, sizeof(*conn->attempt));
    if (!conn->attempt)
        return failure_system(failure, "calloc", ENOMEM);
    conn->attempt->conn = conn;
    return 0;
}

void conn_set_device(struct conn *conn, struct device *device, uint8_t port_num)
{
    conn->device = device;
    conn->is_iwarp = device->iwarp != NULL;
    conn->calls_may_block = device_may_block(device);
    conn->record->device = device->index;
    conn->record->port_num = port_num;
}

void conn_explain_event(const struct cm_event *event, enum irdord_stage stage,
                        struct failure *failure)
{
    int error = abs(event->status);

    if (event->type == RDMA_CM_EVENT_DEVICE_REMOVAL) {
        failure_set(failure, IRDORD_ERR_DEVICE_REMOVED);
    } else if (event->type == RDMA_CM_EVENT_DISCONNECTED || event->type == RDMA_CM_EVENT_REJECTED) {
        failure_set(failure, IRDORD_ERR_DISCONNECTED);
        failure->side = IRDORD_SIDE_REMOTE;
    } else if (error == ETIMEDOUT && stage >= IRDORD_STAGE_CONNECT) {
        failure_timed_out(failure, stage);
    } else if (error == ENODEV) {
        failure_set(failure, IRDORD_ERR_NO_DEVICE);
    } else if (event->type == RDMA_CM_EVENT_CONNECT_ERROR) {
        failure_system(failure, "the driver's handshake", error);
        failure->retryable = true;
    } else {
        failure_detail(failure, IRDORD_ERR_UNREACHABLE, "%s: %s", stage_name(stage),
                       strerror(error));
        failure->stage = stage;
    }
}

void conn_on_event(struct conn *conn, struct cm_event *event)
{
    unsigned bit = event->type < 32 ? 1U << event->type : 0;
    struct decision decision;

    /* On RoCE, UNREACHABLE also reports a changed MAC, while a disconnect is still outstanding. */
    if (bit & (conn->is_iwarp ? ENDINGS | EVENT(ESTABLISHED) : ENDINGS & ~EVENT(UNREACHABLE)))
        conn->awaits_event = false;

    if (conn->state == CONN_CLOSING) {
        tidy(conn);
    } else if (bit & states[conn->state].events) {
        states[conn->state].advance(conn, event);
    } else if (bit & ENDINGS) {
        conn_explain_event(event, states[conn->state].stage, &decision.failure);
        /* An initiator that refuses our reply may say why. */
        if (conn->state == CONN_ACCEPTING && event->type == RDMA_CM_EVENT_REJECTED)
            handshake_rejected(&conn->attempt->request, false, event->status, &event->payload.data,
                               &decision);
        conn->peer_has_ended = event->type != RDMA_CM_EVENT_UNREACHABLE;
        conn_fail(conn, &decision.failure, NULL);
    }
}

static void on_call_done(struct job *job)
{
    struct attempt *attempt = container_of(job, struct attempt, job);
    struct conn *conn = attempt->conn;

    if (attempt->job_errno)
        conn->awaits_event = false;
    if (!attempt->job_errno || conn->state == CONN_CLOSING || conn->state == CONN_ESTABLISHED)
        tidy(conn);
    else if (conn->record->role == ROLE_INITIATOR)
        active_on_call_failed(conn, attempt->job_errno);
    else
        passive_on_call_failed(conn, attempt->job_errno);
}

int conn_call_blocking(struct conn *conn, bool (*call)(struct job *), struct failure *failure)
{
    conn->attempt->job = (struct job){.run = call, .done = on_call_done};
    conn->attempt->job_errno = EINTR; /* if it is interrupted before it starts */
    if (job_start(&conn->attempt->job) < 0)
        return failure_system(failure, "pthread_create", errno);
    conn->awaits_event = conn->is_iwarp;
    return 0;
}

static void leave_handshake(struct conn *conn)
{
    event_del(&conn->timer);
    if (conn->attempt) {
        passive_leave_listener(conn);
        conn_enlist(conn, NULL);
    }
}

void conn_established(struct conn *conn)
{
    bool is_new = conn->record->phase != PHASE_ESTABLISHED;

    conn->record->phase = PHASE_ESTABLISHED;
    conn_enter(conn, CONN_ESTABLISHED, 0);
    leave_handshake(conn);
    conn_count_as(conn, USER_LIMITS, NULL);
    counters.connections++;
    service_status_changed();
    if (is_new)
        history_note(conn, HAPPENED_ESTABLISHED, NULL);
    tidy(conn);
}

/* Destroying an IB id sends its disconnect only once, and that one may be lost. */
static void disconnect(struct conn *conn)
{
    counters.connections--;
    service_status_changed();
    if (conn->is_iwarp || conn->peer_has_ended || conn->record->is_own_id)
        return;
    conn->awaits_event = (conn->id ? rdma_disconnect(conn->id) : adopted_disconnect(conn)) == 0;
}

static void begin_closing(struct conn *conn)
{
    if (conn->state == CONN_CLOSING)
        return;
    conn->record->phase = PHASE_UNSETTLED;
    ledger_refund(conn);
    leave_handshake(conn);
    if (conn->state == CONN_ESTABLISHED)
        disconnect(conn);
    if (conn->attempt && conn->attempt->job.is_active)
        job_interrupt(&conn->attempt->job);
    conn->device = NULL;
    conn_enter(conn, CONN_CLOSING,
               !conn->awaits_event ? 0
               : conn->is_iwarp    ? IWARP_WAIT_MS
                                   : DISCONNECT_WAIT_MS);
}

void conn_end(struct conn *conn)
{
    begin_closing(conn);
    tidy(conn);
}

void conn_abandon(struct conn *conn)
{
    begin_closing(conn);
    conn->calls_may_block |= conn->is_iwarp && conn->awaits_event;
    conn->awaits_event = false;
    tidy(conn);
}

/* Tells the history, and a peer that waits for our word. */
static void announce(struct conn *conn, const struct failure *failure, const struct blob *data)
{
    struct attempt *attempt = conn->attempt;
    struct failure closed;

    failure_set(&closed, conn->state == CONN_REQUESTED ? IRDORD_ERR_REJECTED_BY_APP
                                                       : IRDORD_ERR_DISCONNECTED);
    if (conn->state == CONN_ESTABLISHED)
        history_note(conn, HAPPENED_ENDED, failure ? failure : &closed);
    else if ((failure || conn->state == CONN_REQUESTED) && !(attempt && attempt->is_prepared))
        history_note(conn, HAPPENED_FAILED, failure ? failure : &closed);

    if (attempt && !conn->peer_has_ended &&
        (conn->state == CONN_REQUESTED || conn->state == CONN_REPLIED)) {
        attempt->decision.verdict = VERDICT_REFUSED;
        attempt->decision.failure = failure ? *failure : closed;
        payload_reject(conn->id, &attempt->decision, data);
    }
}

void conn_close(struct conn *conn, const struct failure *failure, const struct blob *data)
{
    if (conn->state == CONN_CLOSING)
        return;
    conn->owes_release = conn->attempt && conn->state != CONN_ESTABLISHED &&
                         (conn->is_iwarp || conn->attempt->has_early_connect);
    announce(conn, failure, data);
    conn_end(conn);
}

void conn_fail(struct conn *conn, const struct failure *failure, const struct blob *data)
{
    struct message message;

    if (conn->state == CONN_CLOSING)
        return;
    announce(conn, failure, NULL);
    conn->owes_release = conn->is_iwarp && conn->awaits_event;
    message_init(&message, MSG_ENDED, conn->record->id);
    message.ending.failure = *failure;
    message.ending.qp_in_use = conn->owes_release;
    if (data)
        blob_set(&message.ending.data, data->bytes, data->length);
    session_send(conn->session, &message);
    conn_end(conn);
}
