/*
 * Before RTR, librdmacm takes an id's QP from INIT to INIT again. That changes nothing for a
 * responder, and for an initiator only what RTR can carry as well. On iWARP no move is needed,
 * since the driver goes from INIT to RTS by itself. Each move is a command to the adapter.
 */
#pragma once

#include "preload/state.h"

/* rdma_init_qp_attr() for an id with a QP. A move to leave out gets a mask of 0. Takes the lock. */
int shortcut_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask);
