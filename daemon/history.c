#include "history.h"

#include "core/text.h"
#include "devices.h"
#include "log_failure.h"
#include "session.h"
#include "status.h"
#include "util/clock.h"

#include <utlist.h>

#define REJECTS_KEPT 256

static struct history_row rejects[REJECTS_KEPT];
static uint64_t reject_count;
static struct client *monitors;
static unsigned monitors_of_all;

void history_describe(const struct conn *conn, struct connection_row *row)
{
    const struct conn_record *record = conn->record;

    row->age_ms = (clock_now() - record->since_ns) / NS_PER_MS;
    row->owner = *conn->session->owner;
    row->local = record->local;
    row->peer = record->peer;
    row->terms = record->terms;
    row->role = record->role;
    row->is_established = conn->state == CONN_ESTABLISHED;
    row->qp_number = record->qp_number;
    row->is_own_id = record->is_own_id;
    if (conn->device)
        memcpy(row->device, conn->device->name, sizeof(row->device));
}

static void publish(struct message *message, enum happening happening,
                    const struct failure *failure)
{
    struct history_row *row = &message->history_row;
    struct client *monitor;

    row->time_ns = clock_read(CLOCK_REALTIME);
    row->happening = happening;
    if (failure) {
        row->failure = *failure;
        /* An app words some failures itself. */
        text_printable(row->failure.detail, sizeof(row->failure.detail), failure->detail);
    }
    if (happening == HAPPENED_FAILED) {
        counters.failures[row->failure.code]++;
        rejects[reject_count++ % REJECTS_KEPT] = *row;
        log_failure(row);
    }
    DL_FOREACH2(monitors, monitor, next_monitor) {
        if (!client_may_see(monitor, row->connection.owner.uid) ||
            (monitor->monitor_id == MONITOR_FAILURES && happening != HAPPENED_FAILED))
            continue;
        if (client_is_behind(monitor)) {
            monitor->missed++;
            continue;
        }
        message->id = monitor->monitor_id;
        row->missed = monitor->missed;
        monitor->missed = 0;
        client_send(monitor, message);
    }
}

void history_note(const struct conn *conn, enum happening happening, const struct failure *failure)
{
    struct message message;

    if (happening == HAPPENED_ESTABLISHED)
        counters.established[conn->record->role]++;
    if (happening != HAPPENED_FAILED && !monitors_of_all)
        return;
    history_describe(conn, &message_init(&message, MSG_HISTORY_ROW, 0)->history_row.connection);
    publish(&message, happening, failure);
}

void history_note_turned_away(const struct session *session, struct rdma_cm_id *id,
                              const struct failure *failure)
{
    struct failure ignored;
    const struct device *device = device_by_verbs(id->verbs, &ignored);
    struct message message;
    struct connection_row *row =
        &message_init(&message, MSG_HISTORY_ROW, 0)->history_row.connection;

    row->owner = *session->owner;
    row->local = address_from_sockaddr(rdma_get_local_addr(id));
    row->peer = address_from_sockaddr(rdma_get_peer_addr(id));
    row->role = ROLE_RESPONDER;
    if (device)
        memcpy(row->device, device->name, sizeof(row->device));
    publish(&message, HAPPENED_FAILED, failure);
}

void history_send_rejects(struct client *client, uint64_t id)
{
    struct message message;

    for (uint64_t i = reject_count - MIN(reject_count, REJECTS_KEPT); i < reject_count; i++) {
        message_init(&message, MSG_HISTORY_ROW, id)->history_row = rejects[i % REJECTS_KEPT];
        if (client_may_see(client, message.history_row.connection.owner.uid))
            client_send(client, &message);
    }
}

void history_subscribe(struct client *client, uint64_t id)
{
    history_unsubscribe(client);
    client->monitor_id = id;
    monitors_of_all += id != MONITOR_FAILURES;
    DL_APPEND2(monitors, client, prev_monitor, next_monitor);
}

void history_unsubscribe(struct client *client)
{
    if (!client->prev_monitor)
        return;
    monitors_of_all -= client->monitor_id != MONITOR_FAILURES;
    DL_DELETE2(monitors, client, prev_monitor, next_monitor);
    client->prev_monitor = NULL;
}
