#include "recipe.h"

#include "devices.h"
#include "qp_owner.h"
#include "util/payload.h"

#include <errno.h>

#define MIN_RNR_TIMER 12 /* 0.64 ms, where the CM would choose 655 ms */

/* The kernel sets bits for RoCE's addresses that verbs on InfiniBand does not know. */
#define KERNEL_ONLY_MASK 0xe00000

static int query(const struct conn *conn, enum ibv_qp_state state, struct ibv_qp_attr *attr,
                 int *mask, struct failure *failure)
{
    attr->qp_state = state;
    if (rdma_init_qp_attr(conn->id, attr, mask) < 0)
        return failure_system(failure, "rdma_init_qp_attr", errno);
    return 0;
}

/* Only an InfiniBand path has LIDs. */
bool recipe_is_infiniband(const struct conn *conn)
{
    const struct rdma_route *route = &conn->id->route;

    return !conn->is_iwarp && route->num_paths > 0 && route->path_rec->dlid != 0;
}

int recipe_place(const struct conn *conn, struct place *place, struct failure *failure)
{
    struct ibv_qp_attr attr = {0};
    int mask;

    if (recipe_is_infiniband(conn) && query(conn, IBV_QPS_INIT, &attr, &mask, failure) < 0)
        return -1;
    *place = (struct place){.device = conn->device->index,
                            .pkey_index = attr.pkey_index,
                            .port_num = conn->record->port_num,
                            .iwarp = conn->is_iwarp};
    return 0;
}

static uint8_t tuned(uint32_t by_rule, uint8_t otherwise)
{
    return by_rule == UNSET ? otherwise : (uint8_t)by_rule;
}

/* The CM's own flags follow the peer's request, not what was agreed. */
static unsigned access_flags(const struct terms *terms)
{
    unsigned flags = IBV_ACCESS_REMOTE_WRITE;

    if (terms->depth[IRDORD_IRD] == 0)
        return flags;
    if ((terms->features | terms->features_unknown) & IRDORD_FEATURE_ATOMICS)
        flags |= IBV_ACCESS_REMOTE_ATOMIC;
    return flags | IBV_ACCESS_REMOTE_READ;
}

int recipe_make(const struct conn *conn, struct qp_recipe *recipe, struct failure *failure)
{
    const struct tuning *tuning = &conn->attempt->tuning;
    const struct terms *terms = &conn->record->terms;
    struct ibv_qp_attr *attr = &recipe->attr, rts = {0};
    struct ibv_ece ece = {0};

    if (query(conn, IBV_QPS_RTR, attr, &recipe->rtr_mask, failure) < 0 ||
        query(conn, IBV_QPS_RTS, &rts, &recipe->rts_mask, failure) < 0)
        return -1;
    if (rdma_get_remote_ece(conn->id, &ece) < 0)
        return failure_system(failure, "rdma_get_remote_ece", errno);
    recipe->ece_vendor = ece.vendor_id;
    recipe->ece_options = ece.options;

    recipe->rtr_mask = (recipe->rtr_mask | IBV_QP_ACCESS_FLAGS) & ~KERNEL_ONLY_MASK;
    attr->qp_access_flags = access_flags(terms);
    attr->max_dest_rd_atomic = terms->programmed[IRDORD_IRD];
    attr->min_rnr_timer = MIN_RNR_TIMER;
    attr->ah_attr.grh.traffic_class = tuned(tuning->tos, attr->ah_attr.grh.traffic_class);

    attr->max_rd_atomic = terms->programmed[IRDORD_ORD];
    attr->sq_psn = rts.sq_psn;
    attr->path_mig_state = rts.path_mig_state;
    attr->timeout = tuned(tuning->ack_timeout, rts.timeout);
    attr->retry_cnt = tuned(tuning->retry_count, rts.retry_cnt);
    attr->rnr_retry = tuned(tuning->rnr_retry_count, rts.rnr_retry);
    return 0;
}

int recipe_take_qp(struct conn *conn, const struct qp_name *qp, struct failure *failure)
{
    struct attempt *attempt = conn->attempt;
    struct ibv_ece ece = {.vendor_id = qp->ece_vendor, .options = qp->ece_options};

    if (qp_owner_check(conn, qp->number, failure) < 0)
        return -1;
    if (!conn->is_iwarp && ece.vendor_id && rdma_set_local_ece(conn->id, &ece) < 0)
        return failure_system(failure, "rdma_set_local_ece", errno);
    attempt->qp = *qp;
    attempt->qp_was_checked = true;
    conn->record->qp_number = qp->number;
    return 0;
}

struct rdma_conn_param recipe_conn_param(const struct attempt *attempt)
{
    struct rdma_conn_param param = {
        .flow_control = 1,
        .retry_count = tuned(attempt->tuning.retry_count, RETRY_COUNT_DEFAULT),
        .rnr_retry_count = tuned(attempt->tuning.rnr_retry_count, RETRY_COUNT_DEFAULT),
        .srq = attempt->qp.has_srq != 0,
        .qp_num = attempt->qp.number,
    };

    payload_to_param(&attempt->payload, &param);
    return param;
}
