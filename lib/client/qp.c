#include "client/qp.h"

#include "client/cq.h"
#include "client/sizes.h"

#include <errno.h>

static int modify(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask,
                  struct failure *failure)
{
    attr->qp_state = state;

    int error = ibv_modify_qp(qp, attr, mask | IBV_QP_STATE);
    return error ? failure_system(failure, "ibv_modify_qp", error) : 0;
}

/* On IB and RoCE, remote access comes with the terms. On iWARP it cannot be changed later. */
static int to_init(const struct irdord_conn *conn, struct ibv_qp *qp, struct failure *failure)
{
    struct ibv_qp_attr attr = {.port_num = conn->place.port_num,
                               .pkey_index = conn->place.pkey_index};

    if (qp->state != IBV_QPS_RESET)
        return 0;
    if (conn->place.iwarp)
        attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    return modify(qp, &attr, IBV_QPS_INIT,
                  IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | (conn->place.iwarp ? 0 : IBV_QP_PKEY_INDEX),
                  failure);
}

/* Drivers write their rounded sizes back, but a CQ has room only for those that were asked. */
static struct ibv_qp *try_create(struct ibv_pd *pd, const struct ibv_qp_init_attr *attr)
{
    struct ibv_qp_init_attr copy = *attr;

    return ibv_create_qp(pd, &copy);
}

/* Finds the largest inline size below the one that was refused. Fails if even 0 is. */
static int find_inline_limit(struct device *device, struct ibv_pd *pd, struct ibv_qp_init_attr attr)
{
    int works = -1, fails = (int)attr.cap.max_inline_data;

    while (works + 1 < fails) {
        int trial = works < 0 ? 0 : (works + fails) / 2;
        struct ibv_qp *qp;

        attr.cap.max_inline_data = (uint32_t)trial;
        qp = try_create(pd, &attr);
        if (qp)
            ibv_destroy_qp(qp);
        else if (errno != EINVAL)
            return -1;
        *(qp ? &works : &fails) = trial;
    }
    if (works >= 0)
        device->inline_limit = (uint32_t)works;
    return works;
}

static int supply_cq(struct irdord_conn *conn, struct ibv_qp_init_attr *attr,
                     struct failure *failure)
{
    if (attr->send_cq && attr->recv_cq)
        return 0;
    if (conn->cq || (attr->srq && !attr->recv_cq))
        return failure_detail(failure, IRDORD_ERR_INVALID,
                              "a QP on an SRQ, or a second QP, needs the app's own CQ");
    if (sizes_fit_cq(conn, &attr->cap, failure) < 0)
        return -1;
    conn->cq = cq_take(conn->device,
                       (attr->send_cq ? 0 : attr->cap.max_send_wr) +
                           (attr->recv_cq ? 0 : attr->cap.max_recv_wr),
                       conn->shape.shares_cq, failure);
    if (!conn->cq)
        return -1;
    if (!conn->shape.shares_cq)
        conn->cq->verbs->cq_context = conn;
    attr->send_cq = attr->send_cq ? attr->send_cq : conn->cq->verbs;
    attr->recv_cq = attr->recv_cq ? attr->recv_cq : conn->cq->verbs;
    return 0;
}

static struct ibv_qp *create(struct irdord_conn *conn, struct ibv_pd *pd,
                             struct ibv_qp_init_attr *attr, struct failure *failure)
{
    struct device *device = conn->device;

    if (!pd && !device->pd && !(device->pd = ibv_alloc_pd(device->verbs))) {
        failure_system(failure, "ibv_alloc_pd", errno);
        return NULL;
    }
    pd = pd ? pd : device->pd;
    if (supply_cq(conn, attr, failure) < 0 || sizes_fit_inline(conn, &attr->cap, failure) < 0)
        return NULL;

    struct ibv_qp *qp = try_create(pd, attr);
    if (!qp && errno == EINVAL && find_inline_limit(device, pd, *attr) >= 0) {
        if (sizes_fit_inline(conn, &attr->cap, failure) < 0)
            return NULL;
        qp = try_create(pd, attr);
    }
    if (!qp) {
        failure_system(failure, "ibv_create_qp", errno);
    } else if (to_init(conn, qp, failure) < 0) {
        ibv_destroy_qp(qp);
        qp = NULL;
    }
    return qp;
}

static int check_in_callback(const struct irdord_conn *conn)
{
    return conn->device && !conn->qp ? 0 : error_raise_invalid("this is for a create callback");
}

struct ibv_qp *irdord_conn_create_qp(struct irdord_conn *conn, struct ibv_pd *pd,
                                     struct ibv_qp_init_attr *attr)
{
    if (check_in_callback(conn) < 0)
        return NULL;

    struct ibv_qp *qp = create(conn, pd, attr, &conn->failure);
    if (!qp)
        error_raise(&conn->failure, NULL);
    return qp;
}

int irdord_conn_init_qp(struct irdord_conn *conn, struct ibv_qp *qp)
{
    if (check_in_callback(conn) < 0)
        return -1;
    return to_init(conn, qp, &conn->failure) < 0 ? error_raise(&conn->failure, NULL) : 0;
}

static int have_app_create(struct irdord_conn *conn, struct ibv_qp_init_attr *attr,
                           struct failure *failure)
{
    struct ibv_context *verbs = conn->device->verbs;

    conn->device->has_app_objects = true;
    conn->failure.code = IRDORD_OK;
    errno = 0;
    conn->qp = conn->shape.create(conn, verbs, attr, conn->shape.arg);
    if (!conn->qp && conn->failure.code != IRDORD_OK) {
        *failure = conn->failure;
        return -1;
    }
    if (!conn->qp)
        return failure_system(failure, "the create callback", errno);
    if (conn->qp->context != verbs || conn->qp->qp_type != IBV_QPT_RC)
        return failure_detail(failure, IRDORD_ERR_INVALID,
                              "the create callback must make an RC QP on the device it is given");
    return to_init(conn, conn->qp, failure);
}

int qp_make(struct irdord_conn *conn, struct failure *failure)
{
    struct ibv_qp_init_attr attr = {.qp_type = IBV_QPT_RC};

    conn->device = device_get(conn->ctx, conn->place.device, failure);
    if (!conn->device)
        return -1;
    conn->device->qps++;

    int result = sizes_choose(conn, &attr.cap, failure);
    if (result == 0 && conn->shape.create)
        result = have_app_create(conn, &attr, failure);
    else if (result == 0 && !(conn->qp = create(conn, NULL, &attr, failure)))
        result = -1;
    if (result < 0)
        qp_destroy(conn);
    else
        sizes_report(conn, &attr.cap);
    return result;
}

void qp_name(struct irdord_conn *conn, struct qp_name *name)
{
    struct ibv_ece ece = {0};

    if (conn->place.iwarp)
        device_have_held(conn->ctx, conn->device);
    else if (ibv_query_ece(conn->qp, &ece) != 0)
        ece = (struct ibv_ece){0};
    *name = (struct qp_name){conn->qp->qp_num, conn->qp->srq != NULL, ece.vendor_id, ece.options};
}

/*
 * ECE lets two adapters of one vendor agree on options of their own. With any other, all are off.
 */
static int take_remote_ece(struct irdord_conn *conn, struct failure *failure)
{
    struct ibv_ece ece = {0};

    if (ibv_query_ece(conn->qp, &ece) != 0 || !ece.vendor_id)
        return 0;
    ece.options = ece.vendor_id == conn->recipe.ece_vendor ? conn->recipe.ece_options : 0;

    int error = ibv_set_ece(conn->qp, &ece);
    return error && error != EOPNOTSUPP ? failure_system(failure, "ibv_set_ece", error) : 0;
}

int qp_to_rtr(struct irdord_conn *conn, struct failure *failure)
{
    if (take_remote_ece(conn, failure) < 0)
        return -1;
    return modify(conn->qp, &conn->recipe.attr, IBV_QPS_RTR, conn->recipe.rtr_mask, failure);
}

int qp_to_rts(struct irdord_conn *conn, struct failure *failure)
{
    return modify(conn->qp, &conn->recipe.attr, IBV_QPS_RTS, conn->recipe.rts_mask, failure);
}

void qp_to_error(struct irdord_conn *conn)
{
    struct ibv_qp_attr attr = {0};
    struct failure ignored;

    if (conn->qp)
        modify(conn->qp, &attr, IBV_QPS_ERR, 0, &ignored);
}

void qp_destroy(struct irdord_conn *conn)
{
    if (conn->qp && conn->shape.destroy)
        conn->shape.destroy(conn, conn->qp, conn->shape.arg);
    else if (conn->qp)
        ibv_destroy_qp(conn->qp);
    if (conn->cq)
        cq_give_back(conn->device, conn->cq);
    if (conn->device)
        conn->device->qps--;
    conn->qp = NULL;
    conn->cq = NULL;
    conn->device = NULL;
    conn->terms.warm = false;
}
