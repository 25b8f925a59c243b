/*
 * The initiator's side of a brokered connection. A prepared connect is an ordinary one that pauses
 * once resolved: every decision is made when the app goes on, so warm and cold give the same terms.
 */
#pragma once

#include "conn.h"

struct user;

/* The app's messages. */
void active_resolve(struct session *session, const struct message *message);
void active_register_qp(struct conn *conn, const struct message *message);
void active_connect(struct conn *conn, const struct message *message);
void active_ready(struct conn *conn, const struct message *message);

/* Whether CONNECT may come now, and wait for the route. */
bool active_can_connect_early(const struct conn *conn);

void active_on_address(struct conn *conn, struct cm_event *event);
void active_on_route(struct conn *conn, struct cm_event *event);
void active_on_answer(struct conn *conn, struct cm_event *event);
void active_on_call_failed(struct conn *conn, int error);

/* Ends this try, and has the app make another. decision is NULL if the peer heard nothing. */
void active_again(struct conn *conn, const struct decision *decision);

/* After a change of route, address, link or rule. */
void active_drop_prepared(void);

/* Returns whether the user had one. */
bool active_drop_hunch(const struct user *user);
