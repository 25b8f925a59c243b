#include "history.h"

#include "core/text.h"
#include "devices.h"
#include "log.h"
#include "session.h"
#include "status.h"
#include "util/address_text.h"
#include "util/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <utlist.h>

#define REJECTS_KEPT 256
#define LOGGED_KEPT 16
#define REPEAT_NS (10 * NS_PER_S)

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

/* Whether the same user and peer failed in the same way a moment ago. */
static bool is_repeat(const struct history_row *row)
{
    static struct {
        struct {
            struct address peer;
            uint32_t uid, code, limit, needed;
        } key;
        uint64_t when;
    } logged[LOGGED_KEPT];
    static unsigned next;
    const struct connection_row *connection = &row->connection;
    uint64_t now = clock_now();
    __typeof__(logged[0].key) key = {connection->peer, connection->owner.uid, row->failure.code,
                                     row->failure.limit, row->failure.needed};

    if (connection->role == ROLE_RESPONDER)
        key.peer.port = connection->local.port;
    for (size_t i = 0; i < LOGGED_KEPT; i++)
        if (now - logged[i].when < REPEAT_NS && memcmp(&logged[i].key, &key, sizeof(key)) == 0)
            return true;
    logged[next].key = key;
    logged[next].when = now;
    next = (next + 1) % LOGGED_KEPT;
    return false;
}

struct fields {
    char text[LOG_FIELDS_MAX][96];
    const char *list[LOG_FIELDS_MAX];
    size_t count;
};

PRINTF_LIKE(2) static void add_field(struct fields *fields, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(fields->text[fields->count], sizeof(fields->text[0]), format, arguments);
    va_end(arguments);
    fields->list[fields->count] = fields->text[fields->count];
    fields->count++;
}

static void log_failure(const struct history_row *row)
{
    const struct connection_row *connection = &row->connection;
    const struct failure *failure = &row->failure;
    char peer[ADDRESS_TEXT_SIZE], why[FAILURE_TEXT_SIZE], message[FAILURE_TEXT_SIZE + 200];
    struct fields fields = {.count = 0};

    if (is_repeat(row)) {
        log_suppress();
        return;
    }
    if (!log_admits())
        return;
    add_field(&fields, "IRDORD_ERROR=%s", code_name(failure->code));
    add_field(&fields, "IRDORD_PEER=%s", address_format(peer, &connection->peer));
    add_field(&fields, "IRDORD_DEVICE=%s", connection->device);
    add_field(&fields, "IRDORD_PID=%u", connection->owner.pid);
    add_field(&fields, "IRDORD_UID=%u", connection->owner.uid);
    add_field(&fields, "IRDORD_COMM=%s", connection->owner.name);
    add_field(&fields, "IRDORD_SIDE=%s", side_name(failure->side));
    if (failure->code == IRDORD_ERR_UNSATISFIABLE) {
        add_field(&fields, "IRDORD_DIRECTION=%s", quantity_name(failure->quantity));
        add_field(&fields, "IRDORD_LIMIT=%s", limit_name(failure->limit));
        add_field(&fields, "IRDORD_NEEDED=%u", failure->needed);
        add_field(&fields, "IRDORD_AVAILABLE=%u", failure->available);
    }
    (void)snprintf(message, sizeof(message), "%s[%u] %s %s: %s", connection->owner.name,
                   connection->owner.pid, connection->role == ROLE_INITIATOR ? "to" : "from", peer,
                   failure_format(why, failure));
    log_fields(LOG_NOTICE, message, fields.list, fields.count);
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
    struct message message;
    struct connection_row *row =
        &message_init(&message, MSG_HISTORY_ROW, 0)->history_row.connection;

    row->owner = *session->owner;
    row->local = address_from_sockaddr(rdma_get_local_addr(id));
    row->peer = address_from_sockaddr(rdma_get_peer_addr(id));
    row->role = ROLE_RESPONDER;
    text_printable(row->device, sizeof(row->device), ibv_get_device_name(id->verbs->device));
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
