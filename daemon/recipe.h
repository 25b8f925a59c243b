/* What an app must be told about its QP, and what the daemon must know before it names one. */
#pragma once

#include "conn.h"

#define RETRY_COUNT_DEFAULT 7 /* for RNR retries, 7 means without end */

bool recipe_is_infiniband(const struct conn *conn);
int recipe_place(const struct conn *conn, struct place *place, struct failure *failure);

/* IB and RoCE: the way from INIT to RTS, with the agreed terms. */
int recipe_make(const struct conn *conn, struct qp_recipe *recipe, struct failure *failure);

/* Takes the app's QP for the attempt. It must be the app's own. */
int recipe_take_qp(struct conn *conn, const struct qp_name *qp, struct failure *failure);

/* For the attempt's connect or accept. */
struct rdma_conn_param recipe_conn_param(const struct attempt *attempt);
