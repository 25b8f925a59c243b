/* A connection's QP, whoever makes it: from nothing to INIT, on to RTS, and away. */
#pragma once

#include "client/conn.h"

/* Makes it at conn's place, in INIT. */
int qp_make(struct irdord_conn *conn, struct failure *failure);

/* Describes it for a message to the daemon. */
void qp_name(struct irdord_conn *conn, struct qp_name *name);

/* IB and RoCE, by conn's recipe. */
int qp_to_rtr(struct irdord_conn *conn, struct failure *failure);
int qp_to_rts(struct irdord_conn *conn, struct failure *failure);

/* These do nothing without a QP. */
void qp_to_error(struct irdord_conn *conn);
void qp_destroy(struct irdord_conn *conn);
