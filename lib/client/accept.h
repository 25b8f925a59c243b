/* The responder's side. */
#pragma once

#include "client/conn.h"

void accept_on_request(struct irdord *ctx, uint64_t id, const struct msg_request *body);
void accept_on_lent_taken(struct irdord_conn *conn, const struct msg_request *body);

/* Fails if conn's data does not fit in an answer of this type. */
int accept_check_room(const struct irdord_conn *conn, const struct app_data *data,
                      enum trailer_type type, struct failure *failure);
