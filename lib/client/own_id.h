/* For an app that makes its own rdma_cm calls: each decision is one question to the daemon. */
#pragma once

#include "client/conn.h"

void own_id_on_message(struct irdord_conn *conn, const struct message *message);

/* The last daemon may have died with the notice unread. */
void own_id_on_kept(struct irdord_conn *conn);

/* Finds out about a restart. An app that owns its ids need not run the event loop, which would. */
void own_id_catch_up(struct irdord *ctx);

/* Whether conn is such an app's request that has not been answered. */
bool own_id_is_request(const struct irdord_conn *conn);
void own_id_reject(struct irdord_conn *conn, const struct failure *failure,
                   const struct blob *data);
