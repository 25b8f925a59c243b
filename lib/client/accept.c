#include "client/accept.h"

#include "client/events.h"
#include "client/listen.h"
#include "client/own_id.h"
#include "client/qp.h"
#include "client/warm.h"

/* A little longer than the daemon waits for the initiator to confirm. */
#define CONFIRM_WAIT_MS 61000

int accept_check_room(const struct irdord_conn *conn, const struct app_data *data,
                      enum trailer_type type, struct failure *failure)
{
    return app_data_check(data, trailer_room(type, conn->place.iwarp, !conn->terms.plain_peer),
                          failure);
}

static void learn(struct irdord_conn *conn, struct irdord_listener *listener,
                  const struct msg_request *body)
{
    conn->listener = listener;
    conn->peer = body->peer;
    conn->place = body->place;
    conn_set_terms(conn, &body->terms);
    conn_set_peer_data(conn, &body->data);
}

static void await_confirmation(struct irdord_conn *conn)
{
    conn->state = CONN_ACCEPTING;
    conn_set_deadline(conn, deadline_after(CONFIRM_WAIT_MS));
}

/* The QP can receive before the peer hears of it. It need only be able to send by our return. */
static int send_accept(struct irdord_conn *conn, struct failure *failure)
{
    struct message message;
    struct msg_accept *body = &message_init(&message, MSG_ACCEPT, conn->id)->accept;

    if (!conn->place.iwarp && qp_to_rtr(conn, failure) < 0)
        return -1;
    qp_name(conn, &body->qp);
    blob_set(&body->data, conn->data.blob.bytes, conn->data.blob.length);
    conn->qp_is_lent = conn->place.iwarp;
    await_confirmation(conn);
    link_send(conn->ctx, &message, -1);
    if (conn->place.iwarp)
        return 0;
    link_flush(conn->ctx);
    return qp_to_rts(conn, failure);
}

void accept_on_request(struct irdord *ctx, uint64_t id, const struct msg_request *body)
{
    struct irdord_listener *listener = listener_find(ctx, body->listener);
    struct irdord_conn *conn = NULL;
    struct failure failure;

    failure_set(&failure, IRDORD_ERR_NO_LISTENER);
    if (listener && !(conn = warm_take_spare(listener, &body->place)))
        conn = conn_new(ctx, &listener->options, &failure);
    if (conn && conn_set_id(conn, id, &failure) < 0) {
        conn_close(conn);
        conn = NULL;
    }
    if (!conn) {
        conn_send_reject(ctx, id, &failure, NULL);
        return;
    }

    learn(conn, listener, body);
    conn->recipe = body->recipe;
    conn->state = CONN_REQUESTED;
    if ((!conn->qp && qp_make(conn, &failure) < 0) ||
        (listener->options.auto_accept &&
         (accept_check_room(conn, &conn->data, TRAILER_REPLY, &failure) < 0 ||
          send_accept(conn, &failure) < 0))) {
        conn_fail(conn, &failure);
    } else if (conn->state == CONN_REQUESTED) {
        event_post(conn, IRDORD_EVENT_REQUEST);
        listener_note_arrival(conn);
    }
}

void accept_on_lent_taken(struct irdord_conn *conn, const struct msg_request *body)
{
    warm_leave_pool(conn, NULL);
    learn(conn, listener_find(conn->ctx, body->listener), body);
    await_confirmation(conn);
}

static int check_answerable(const struct irdord_conn *conn)
{
    if (conn->state == CONN_ENDED)
        return error_raise(&conn->failure, NULL);
    return conn->state == CONN_REQUESTED ? 0 : error_raise_invalid("this is not an open request");
}

static int start_accept(struct irdord_conn *conn, const void *data, size_t len)
{
    struct failure failure;

    if (check_answerable(conn) < 0 || ((data || len) && app_data_set(&conn->data, data, len) < 0))
        return -1;
    if (accept_check_room(conn, &conn->data, TRAILER_REPLY, &failure) < 0)
        return error_raise(&failure, NULL);
    if (send_accept(conn, &failure) < 0)
        conn_fail(conn, &failure);
    return 0;
}

int irdord_accept_start(struct irdord_conn *conn, const void *data, size_t len)
{
    if (context_enter(conn->ctx) < 0)
        return -1;

    /* The ENDED event of a request that has lapsed is on its way. */
    int result = conn->state == CONN_ENDED && conn->events ? 0 : start_accept(conn, data, len);
    context_leave(conn->ctx);
    return result;
}

int irdord_accept(struct irdord_conn *conn, const void *data, size_t len)
{
    if (context_enter(conn->ctx) < 0)
        return -1;

    int result = conn->state == CONN_REQUESTED ? start_accept(conn, data, len) : 0;
    if (result == 0 && (conn->state == CONN_OWN_ID || conn_is_connecting(conn)))
        result = check_answerable(conn);
    if (result == 0)
        result = conn_await(conn);
    context_leave(conn->ctx);
    return result;
}

int irdord_reject(struct irdord_conn *conn, const void *data, size_t len)
{
    struct app_data reason;
    struct failure failure;

    if (context_enter(conn->ctx) < 0 || app_data_set(&reason, data, len) < 0)
        return -1;
    if (conn->state != CONN_ENDED && !own_id_is_request(conn) && check_answerable(conn) < 0)
        return -1;
    if (accept_check_room(conn, &reason, TRAILER_REFUSAL, &failure) < 0)
        return error_raise(&failure, NULL);

    failure_set(&failure, IRDORD_ERR_REJECTED_BY_APP);
    if (conn->state == CONN_OWN_ID)
        own_id_reject(conn, &failure, &reason.blob);
    if (conn->state != CONN_ENDED)
        conn_send_reject(conn->ctx, conn->id, &failure, &reason.blob);
    irdord_conn_close(conn);
    return 0;
}
