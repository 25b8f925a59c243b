/* Events wait in their connection, so queueing one cannot fail, and closing it takes them back. */
#pragma once

#include "client/conn.h"

void event_post(struct irdord_conn *conn, enum irdord_event_type type);

/* For an event that a blocking call has reported in its own way. */
void event_withdraw(struct irdord_conn *conn, enum irdord_event_type type);
void events_withdraw_all(struct irdord_conn *conn);

bool events_are_waiting(const struct irdord *ctx);
