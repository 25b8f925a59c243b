#include "client/routes.h"

#include "client/conn.h"
#include "client/device.h"

static struct route *slot_for(const struct irdord_conn *conn, uint32_t *key)
{
    struct address ends[] = {conn->shape.source, conn->peer};

    ends[1].port = 0;
    HASH_VALUE(ends, sizeof(ends), *key);

    struct route *route = &conn->ctx->routes[*key % ROUTES_KEPT];
    *key |= 1;
    return route;
}

void route_remember(const struct irdord_conn *conn, const struct msg_resolved *resolved)
{
    uint32_t key;
    struct route *route = slot_for(conn, &key);

    *route = (struct route){key, *resolved};
}

void route_forget(const struct irdord_conn *conn)
{
    uint32_t key;

    slot_for(conn, &key)->key = 0;
}

const struct msg_resolved *route_recall(const struct irdord_conn *conn)
{
    uint32_t key;
    const struct route *route = slot_for(conn, &key);

    return route->key == key && device_find(conn->ctx, route->resolved.place.device)
               ? &route->resolved
               : NULL;
}
