#include "preload/shortcut.h"

#define RTR_CAN_CARRY (IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX)

static struct init_attrs init_attrs_of(const struct ibv_qp_attr *attr, int mask)
{
    return (struct init_attrs){mask, attr->qp_access_flags, attr->pkey_index};
}

void shortcut_note_fetch(struct wrapped *wrapped, const struct ibv_qp_attr *attr, int mask)
{
    if (!(mask & IBV_QP_STATE) || attr->qp_state != IBV_QPS_INIT)
        return;
    wrapped->has_fetched_init = true;
    if (wrapped->step == STEP_JUDGED)
        wrapped->responders_init = init_attrs_of(attr, mask);
}

/* RTR cannot change the port, so a QP that did not get its own from rdma_cm is left alone. */
static bool applies(const struct rdma_cm_id *id, struct init_attrs *known)
{
    if (id->qp->state != IBV_QPS_INIT || !state_lock())
        return false;

    const struct wrapped *wrapped = wrapped_find(id);
    bool result = false;

    if (wrapped && wrapped->step == STEP_AGREED) {
        *known = wrapped->responders_init;
        result = known->mask != 0;
    } else if (wrapped && wrapped->step == STEP_OFFERED) {
        result = wrapped->has_fetched_init && !id_is_iwarp(id);
    }
    state_unlock();
    return result;
}

/* An initiator's attributes change with the reply. */
static int fetch_init(struct rdma_cm_id *id, struct init_attrs *init)
{
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT};
    int mask = 0, result = real()->rdma_init_qp_attr(id, &attr, &mask);

    *init = init_attrs_of(&attr, mask);
    return result;
}

int shortcut_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
    struct init_attrs init = {0};

    if ((attr->qp_state != IBV_QPS_INIT && attr->qp_state != IBV_QPS_RTR) || !applies(id, &init))
        return real()->rdma_init_qp_attr(id, attr, mask);
    if (attr->qp_state == IBV_QPS_INIT) {
        *mask = 0;
        return 0;
    }
    if ((!init.mask && fetch_init(id, &init) != 0) ||
        real()->rdma_init_qp_attr(id, attr, mask) != 0)
        return -1;
    attr->qp_access_flags = init.access_flags;
    attr->pkey_index = init.pkey_index;
    *mask |= init.mask & RTR_CAN_CARRY;
    return 0;
}
