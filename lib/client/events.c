#include "client/events.h"

#include "client/device.h"
#include "client/listen.h"

#include <utlist.h>

static void set_events(struct irdord_conn *conn, unsigned events)
{
    if (events && !conn->events)
        DL_APPEND2(conn->ctx->eventful, conn, event_prev, event_next);
    else if (!events && conn->events)
        DL_DELETE2(conn->ctx->eventful, conn, event_prev, event_next);
    conn->events = events;
}

void event_post(struct irdord_conn *conn, enum irdord_event_type type)
{
    set_events(conn, conn->events | 1U << type);
}

void event_withdraw(struct irdord_conn *conn, enum irdord_event_type type)
{
    set_events(conn, conn->events & ~(1U << type));
}

void events_withdraw_all(struct irdord_conn *conn)
{
    set_events(conn, 0);
}

bool events_are_waiting(const struct irdord *ctx)
{
    return ctx->eventful || device_to_announce(ctx);
}

static bool has_event(void *ctx)
{
    return events_are_waiting(ctx);
}

static void take_event(struct irdord *ctx)
{
    struct irdord_conn *conn = ctx->eventful;

    if (!conn) {
        struct device *device = device_to_announce(ctx);

        device->was_announced = true;
        ctx->event = (struct irdord_event){IRDORD_EVENT_DEVICE_REMOVED, .verbs = device->verbs};
        return;
    }

    /* The types are numbered in the order in which they happen. */
    enum irdord_event_type type = (enum irdord_event_type)__builtin_ctz(conn->events);
    ctx->event = (struct irdord_event){.type = type, .conn = conn, .listener = conn->listener};
    event_withdraw(conn, type);
    listener_hand_over(conn);
    if (type == IRDORD_EVENT_ENDED) {
        error_fill(&ctx->event_error, &conn->failure, conn_reject_data(conn));
        ctx->event.error = error_publish(&ctx->event_error);
    }
}

const struct irdord_event *irdord_next_event(struct irdord *ctx, int timeout_ms)
{
    if (context_enter(ctx) < 0)
        return NULL;
    devices_close_gone(ctx, true);

    int result = context_wait(ctx, has_event, ctx, deadline_after(timeout_ms), NULL, 0);
    if (result == 0)
        take_event(ctx);
    context_leave(ctx);
    return result == 0 ? &ctx->event : NULL;
}
