#include "preload/shortcut.h"

#define RTR_CAN_CARRY (IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)

bool shortcut_applies(const struct rdma_cm_id *id, enum ibv_qp_state to)
{
    bool is_on_the_way =
        to == IBV_QPS_INIT || to == IBV_QPS_RTR || (to == IBV_QPS_RTS && id->qp && id_is_iwarp(id));

    if (!is_on_the_way || !id->qp || id->qp->state != IBV_QPS_INIT || !state_lock())
        return false;

    const struct wrapped *wrapped = wrapped_find(id);
    /* RTR cannot change the port, so the first INIT must have been rdma_cm's own. */
    bool applies = wrapped && wrapped->has_fetched_init &&
                   (wrapped->step == STEP_OFFERED || wrapped->step == STEP_AGREED);

    state_unlock();
    return applies;
}

int shortcut_attrs(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
    struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT};
    int init_mask;

    if (attr->qp_state == IBV_QPS_INIT || id_is_iwarp(id)) {
        *mask = 0;
        return 0;
    }
    if (real()->rdma_init_qp_attr(id, &init, &init_mask) != 0 ||
        real()->rdma_init_qp_attr(id, attr, mask) != 0)
        return -1;
    attr->qp_access_flags = init.qp_access_flags;
    attr->pkey_index = init.pkey_index;
    *mask |= init_mask & RTR_CAN_CARRY;
    return 0;
}
