#include "client/resume.h"

#include "client/connect.h"
#include "client/device.h"
#include "client/listen.h"
#include "client/own_id.h"
#include "client/warm.h"

#include <utlist.h>

/* By then siw has given up on a connect, and destroying its QP no longer waits. */
#define ORPHANED_QP_WAIT_MS 12000

void resume_interrupt(struct irdord *ctx, const struct failure *cause)
{
    struct irdord_conn *conn, *next;

    devices_forget_holds(ctx);
    warm_drop_hunch(ctx);
    DL_FOREACH_SAFE2(ctx->conns, conn, next, all_next) {
        if (conn->state == CONN_LENT)
            conn->qp_is_lent = false;

        if (conn->state == CONN_CONFIRMING || conn->state == CONN_ACCEPTING ||
            conn->state == CONN_ESTABLISHED) {
            conn->is_in_doubt = true;
        } else if (conn->qp_is_lent) {
            if (conn->state == CONN_CONNECTING)
                conn_end(conn, cause);
            conn_set_deadline(conn, deadline_after(ORPHANED_QP_WAIT_MS));
        } else if (conn->pool ? conn->state != CONN_SPARE
                              : conn->state == CONN_CONNECTING || conn->state == CONN_REQUESTED) {
            conn_end(conn, cause);
        }
    }
}

static void end_doubtful(struct irdord *ctx, const struct failure *cause)
{
    struct irdord_conn *conn, *next;

    DL_FOREACH_SAFE2(ctx->conns, conn, next, all_next) {
        if (conn->is_in_doubt) {
            conn->qp_is_lent = false;
            conn_end(conn, cause);
        }
    }
}

void resume_give_up(struct irdord *ctx, const struct failure *cause, bool is_final)
{
    struct irdord_conn *conn, *next;

    DL_FOREACH_SAFE2(ctx->conns, conn, next, all_next)
        if (conn->state == CONN_RESOLVING)
            conn_end(conn, cause);
    if (is_final)
        end_doubtful(ctx, cause);
    listeners_give_up(ctx, cause);
}

bool resume_is_needed(const struct irdord *ctx)
{
    /* A passing refusal leaves the daemon with connections that only we can have it end. */
    return ctx->conns || ctx->listeners || ctx->pools ||
           ctx->link.failure.code != IRDORD_ERR_NO_DAEMON;
}

void resume_begin(struct irdord *ctx)
{
    struct irdord_conn *conn, *next;

    listeners_resend(ctx, true);
    DL_FOREACH_SAFE2(ctx->conns, conn, next, all_next)
        if (conn->state == CONN_RESOLVING)
            connect_resolve(conn);
}

void resume_on_kept(struct irdord *ctx, uint64_t id)
{
    struct irdord_conn *conn = conn_find(ctx, id);

    if (conn && conn->state == CONN_OWN_ID) {
        own_id_on_kept(conn);
        return;
    }
    if (!conn || !conn->is_in_doubt) {
        link_send_bare(ctx, MSG_CLOSE, id);
        return;
    }
    conn->is_in_doubt = false;
    if (conn->state != CONN_ESTABLISHED)
        conn_establish(conn);
}

void resume_on_welcome(struct irdord *ctx, uint64_t epoch)
{
    struct irdord_conn *conn, *next;
    struct failure cause;

    /* The state survived, so what is missing from it was ended by the peer or with its device. */
    devices_find_gone(ctx);
    if (epoch == ctx->link.epoch) {
        DL_FOREACH_SAFE2(ctx->conns, conn, next, all_next) {
            if (!conn->is_in_doubt || conn->state != CONN_ESTABLISHED)
                continue;
            failure_set(&cause, conn->device->is_gone ? IRDORD_ERR_DEVICE_REMOVED
                                                      : IRDORD_ERR_DISCONNECTED);
            cause.side = conn->device->is_gone ? IRDORD_SIDE_LOCAL : IRDORD_SIDE_REMOTE;
            conn_end(conn, &cause);
        }
    }
    failure_set(&cause, IRDORD_ERR_DAEMON_RESTARTED);
    end_doubtful(ctx, &cause);
    ctx->link.epoch = epoch;
    warm_start_over(ctx);
}
