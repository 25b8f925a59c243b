/* What happens to connections, for the counters, the log, the recent rejects and the monitors. */
#pragma once

#include "client.h"
#include "conn.h"

/* failure is NULL for HAPPENED_ESTABLISHED. */
void history_note(const struct conn *conn, enum happening happening, const struct failure *failure);

/* For a request that was refused before it became a connection. */
void history_note_turned_away(const struct session *session, struct rdma_cm_id *id,
                              const struct failure *failure);

void history_describe(const struct conn *conn, struct connection_row *row);

void history_send_rejects(struct client *client, uint64_t id);
void history_subscribe(struct client *client, uint64_t id);
void history_unsubscribe(struct client *client);
