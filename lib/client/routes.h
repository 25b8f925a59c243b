/*
 * Where recent peers were reached from, so that a QP can be made before its id is resolved. The
 * daemon checks each guess, so a wrong one costs only that QP.
 */
#pragma once

#include "ipc/protocol.h"

#define ROUTES_KEPT 1024

struct irdord_conn;

struct route {
    uint32_t key; /* a hash of the two addresses, or 0 */
    struct msg_resolved resolved;
};

void route_remember(const struct irdord_conn *conn, const struct msg_resolved *resolved);
void route_forget(const struct irdord_conn *conn);

/* NULL if there is no guess. */
const struct msg_resolved *route_recall(const struct irdord_conn *conn);
