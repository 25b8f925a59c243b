#include "preload/shortcut.h"

#define RTR_CAN_CARRY (IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)

/* STEP_IDLE unless the QP is in INIT as rdma_cm put it there: RTR cannot change its port. */
static enum step step_in_init(const struct rdma_cm_id *id)
{
    if (id->qp->state != IBV_QPS_INIT || !state_lock())
        return STEP_IDLE;

    const struct wrapped *wrapped = wrapped_find(id);
    enum step step = wrapped && wrapped->has_fetched_init ? wrapped->step : STEP_IDLE;

    state_unlock();
    return step;
}

static int carry_init(struct rdma_cm_id *id, struct ibv_qp_attr *rtr, int *rtr_mask)
{
    struct ibv_qp_attr init = {.qp_state = IBV_QPS_INIT};
    int init_mask;

    if (real()->rdma_init_qp_attr(id, &init, &init_mask) != 0)
        return -1;
    rtr->qp_access_flags = init.qp_access_flags;
    rtr->pkey_index = init.pkey_index;
    *rtr_mask |= init_mask & RTR_CAN_CARRY;
    return 0;
}

int shortcut_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
    enum ibv_qp_state to = attr->qp_state;
    enum step step = to >= IBV_QPS_INIT && to <= IBV_QPS_RTS ? step_in_init(id) : STEP_IDLE;

    if ((step == STEP_OFFERED || step == STEP_AGREED) && (to == IBV_QPS_INIT || id_is_iwarp(id))) {
        *mask = 0;
        return 0;
    }

    int result = real()->rdma_init_qp_attr(id, attr, mask);
    return result == 0 && step == STEP_OFFERED && to == IBV_QPS_RTR ? carry_init(id, attr, mask)
                                                                    : result;
}
