/* The responder's side of a brokered connection. */
#pragma once

#include "conn.h"

/* listener is NULL if it has been closed. */
void passive_on_request(struct listener *listener, struct rdma_cm_id *id, struct cm_event *event);
void passive_on_established(struct conn *conn, struct cm_event *event);
void passive_on_call_failed(struct conn *conn, int error);

/* The app's messages. */
void passive_lend_qp(struct session *session, const struct message *message);
void passive_accept(struct conn *conn, const struct message *message);

/* Stops counting the connection as one of its listener's pending requests. */
void passive_leave_listener(struct conn *conn);
