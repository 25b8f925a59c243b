#include "client/dispatch.h"

#include "client/accept.h"
#include "client/connect.h"
#include "client/device.h"
#include "client/listen.h"
#include "client/own_id.h"
#include "client/resume.h"

static void dispatch_to_conn(struct irdord_conn *conn, const struct message *message)
{
    enum message_type type = message->type;

    if (conn->state == CONN_OWN_ID) {
        own_id_on_message(conn, message);
    } else if (conn->state == CONN_ENDED || conn->state == CONN_PARKED) {
        /* Each of these is the last word on a QP that the daemon was given. */
        if (type == MSG_RELEASED || type == MSG_AGAIN || type == MSG_REPLY ||
            type == MSG_ESTABLISHED || (type == MSG_ENDED && !message->ending.qp_in_use))
            conn_release_qp(conn);
    } else if (type == MSG_ENDED) {
        conn->qp_is_lent = message->ending.qp_in_use;
        if (conn->state == CONN_CONNECTING)
            conn_set_peer_data(conn, &message->ending.data);
        conn_end(conn, &message->ending.failure);
    } else if (type == MSG_RESOLVED && conn->state == CONN_RESOLVING) {
        connect_on_resolved(conn, &message->resolved);
    } else if (type == MSG_AGAIN && conn_is_connecting(conn)) {
        connect_on_again(conn, &message->again);
    } else if (type == MSG_REPLY && conn->state == CONN_CONNECTING) {
        connect_on_reply(conn, &message->reply);
    } else if (type == MSG_REQUEST && conn->state == CONN_LENT) {
        accept_on_lent_taken(conn, &message->request);
    } else if (type == MSG_ESTABLISHED && conn->state == CONN_ACCEPTING) {
        conn_establish(conn);
    }
}

void dispatch(struct irdord *ctx, const struct message *message)
{
    struct irdord_conn *conn = conn_find(ctx, message->id);

    if (message->type == MSG_KEPT)
        resume_on_kept(ctx, message->id);
    else if (message->type == MSG_WELCOME)
        resume_on_welcome(ctx, message->welcome.epoch);
    else if (message->type == MSG_DEVICE_GONE)
        device_on_gone(ctx, message->device.device);
    else if (conn)
        dispatch_to_conn(conn, message);
    else if (message->type == MSG_REQUEST)
        accept_on_request(ctx, message->id, &message->request);
    else
        listener_on_message(ctx, message);
}
