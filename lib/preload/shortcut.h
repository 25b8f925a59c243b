/*
 * Right before RTR, librdmacm takes an id's QP from INIT to INIT again. That is a command to the
 * adapter, for attributes that the move to RTR can carry as well. So it is left out.
 */
#pragma once

#include "preload/state.h"

/* Needs the lock. These attributes were fetched for a QP that may become the id's. */
void shortcut_note_fetch(struct wrapped *wrapped, const struct ibv_qp_attr *attr, int mask);

/* rdma_init_qp_attr() for an id with a QP. The move to leave out gets a mask of 0. */
int shortcut_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask);
