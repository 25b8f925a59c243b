/* Waiting for a completion or the end of the connection, whichever comes first. */
#include "client/events.h"
#include "client/explain.h"

#include <errno.h>

struct waiter {
    struct irdord_conn *conn;
    struct ibv_wc *wc;
    struct ibv_cq *cqs[2];
    struct pollfd channels[2];
    size_t cq_count, channel_count;
    bool is_armed;
    bool has_completion;
    const char *failed_call;
};

static bool poll_cqs(struct waiter *waiter)
{
    for (size_t i = 0; i < waiter->cq_count && !waiter->has_completion; i++) {
        int count = ibv_poll_cq(waiter->cqs[i], 1, waiter->wc);

        if (count < 0)
            waiter->failed_call = "ibv_poll_cq";
        waiter->has_completion = count > 0;
    }
    return waiter->has_completion || waiter->failed_call;
}

static void take_notifications(struct waiter *waiter)
{
    struct ibv_cq *cq;
    void *context;

    for (size_t i = 0; i < waiter->channel_count; i++) {
        if (!waiter->channels[i].revents)
            continue;
        waiter->channels[i].revents = 0;
        waiter->is_armed = false;
        if (ibv_get_cq_event(waiter->cqs[i]->channel, &cq, &context) == 0)
            ibv_ack_cq_events(cq, 1);
    }
}

static bool is_over(void *arg)
{
    struct waiter *waiter = arg;

    take_notifications(waiter);
    if (poll_cqs(waiter) || waiter->conn->state == CONN_ENDED)
        return true;
    if (waiter->is_armed)
        return false;
    for (size_t i = 0; i < waiter->cq_count; i++)
        if (ibv_req_notify_cq(waiter->cqs[i], 0) != 0)
            waiter->failed_call = "ibv_req_notify_cq";
    waiter->is_armed = true;
    /* A completion that came just before the arming gives no notification. */
    return poll_cqs(waiter);
}

static int add_cq(struct waiter *waiter, struct ibv_cq *cq)
{
    if (waiter->cq_count && waiter->cqs[0] == cq)
        return 0;
    if (!cq->channel)
        return error_raise_invalid("the CQ has no completion channel to wait on");
    if (!waiter->cq_count || waiter->cqs[0]->channel != cq->channel)
        waiter->channels[waiter->channel_count++] =
            (struct pollfd){.fd = cq->channel->fd, .events = POLLIN};
    waiter->cqs[waiter->cq_count++] = cq;
    return 0;
}

static int wait_on(struct irdord_conn *conn, struct ibv_wc *wc, int timeout_ms)
{
    struct waiter waiter = {.conn = conn, .wc = wc};

    if (conn->state != CONN_ACCEPTING && conn->state != CONN_ESTABLISHED &&
        conn->state != CONN_ENDED)
        return error_raise_invalid("the connection is not established through the library");
    if (wc && conn->qp &&
        (add_cq(&waiter, conn->qp->send_cq) < 0 || add_cq(&waiter, conn->qp->recv_cq) < 0))
        return -1;
    if (context_wait(conn->ctx, is_over, &waiter, deadline_after(timeout_ms), waiter.channels,
                     waiter.channel_count) < 0)
        return -1;
    if (wc && waiter.has_completion) {
        explain_note(conn, wc);
        return 0;
    }
    if (waiter.failed_call)
        return error_raise_system(waiter.failed_call, EIO);
    events_withdraw_all(conn);
    return error_raise(&conn->failure, conn_reject_data(conn));
}

int irdord_conn_wait(struct irdord_conn *conn, struct ibv_wc *wc, int timeout_ms)
{
    if (context_enter(conn->ctx) < 0)
        return -1;

    int result = wait_on(conn, wc, timeout_ms);
    context_leave(conn->ctx);
    return result;
}
