/*
 * Before RTR, librdmacm takes an id's QP from INIT to INIT again, for attributes that RTR can carry
 * as well. On iWARP none of its moves is needed, since the driver goes from INIT to RTS by itself.
 * Each move is a command to the adapter, so these are left out.
 */
#pragma once

#include "preload/state.h"

/* Whether this is a move of the handshake's, for an id whose QP is in INIT. Takes the lock. */
bool shortcut_applies(const struct rdma_cm_id *id, enum ibv_qp_state to);

/* In place of rdma_init_qp_attr(). A move to leave out has a mask of 0. */
int shortcut_attrs(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask);
