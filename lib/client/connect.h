/* The initiator's side. */
#pragma once

#include "client/conn.h"

/* Starts a try under a new id. On failure conn has ended. */
void connect_resolve(struct irdord_conn *conn);

void connect_on_resolved(struct irdord_conn *conn, const struct msg_resolved *body);
void connect_on_again(struct irdord_conn *conn, const struct msg_again *body);
void connect_on_reply(struct irdord_conn *conn, const struct msg_reply *body);

void connect_lose_device(struct irdord *ctx, uint32_t device);

/* All that was queued has reached the daemon's socket. */
void connect_confirm_sent(struct irdord *ctx);

int connect_parse_peer(struct address *peer, const char *text, struct failure *failure);
