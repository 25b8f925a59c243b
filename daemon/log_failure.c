#include "log_failure.h"

#include "log.h"
#include "util/address_text.h"
#include "util/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define LOGGED_KEPT 16
#define REPEAT_NS (10 * NS_PER_S)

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

void log_failure(const struct history_row *row)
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
