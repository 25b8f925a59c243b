/*
 * Drivers that the lab does not have, made at link time.
 *
 *   FAKE_ECE="VENDOR OPTIONS"  QPs support these ECE options, and print what they are set to
 *   FAKE_VENDOR=ID             the iWARP device's vendor
 *   FAKE_INFINIBAND=1          RoCE ports report InfiniBand as their link layer
 *   /tmp/stuck/CALL-PORT       while this file exists, CALL hangs for ids with that port at either
 *                              end; no signal frees it
 */
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define LOOK_AGAIN_MS 50

// NOLINTBEGIN(bugprone-macro-parentheses)
#define WRAP(name, parameters)    \
    int __real_##name parameters; \
    int __wrap_##name parameters; \
    int __wrap_##name parameters
// NOLINTEND(bugprone-macro-parentheses)

/* Like mlx5, a QP keeps those of the options that it supports, and then reports them. */
static struct {
    uint32_t qp_number, options;
} last_set;

WRAP(ibv_query_ece, (struct ibv_qp * qp, struct ibv_ece *ece))
{
    char *text = getenv("FAKE_ECE");

    if (!text)
        return __real_ibv_query_ece(qp, ece);
    ece->vendor_id = (uint32_t)strtoul(text, &text, 0);
    ece->options =
        qp->qp_num == last_set.qp_number ? last_set.options : (uint32_t)strtoul(text, NULL, 0);
    return 0;
}

WRAP(ibv_set_ece, (struct ibv_qp * qp, struct ibv_ece *ece))
{
    struct ibv_ece own = {0};

    printf("{\"event\":\"set-ece\",\"vendor\":%u,\"options\":%u,\"before_rtr\":%s}\n",
           ece->vendor_id, ece->options, qp->state == IBV_QPS_INIT ? "true" : "false");
    __wrap_ibv_query_ece(qp, &own);
    ece->options &= own.options;
    last_set.qp_number = qp->qp_num;
    last_set.options = ece->options;
    return 0;
}

static int query_infiniband_port(struct ibv_context *verbs, uint8_t port_num,
                                 struct ibv_port_attr *attr, size_t size)
{
    attr->link_layer = IBV_LINK_LAYER_INFINIBAND;
    return 0;
}

WRAP(ibv_query_device, (struct ibv_context * verbs, struct ibv_device_attr *attr))
{
    const char *vendor = getenv("FAKE_VENDOR");
    int error = __real_ibv_query_device(verbs, attr);

    if (vendor && verbs->device->transport_type == IBV_TRANSPORT_IWARP)
        attr->vendor_id = (uint32_t)strtoul(vendor, NULL, 0);
    if (getenv("FAKE_INFINIBAND"))
        verbs_get_ctx(verbs)->query_port = query_infiniband_port;
    return error;
}

static void stick(const char *call, struct rdma_cm_id *id)
{
    uint16_t ports[] = {be16toh(rdma_get_src_port(id)), be16toh(rdma_get_dst_port(id))};
    char path[64];

    for (size_t i = 0; i < 2; i++) {
        (void)snprintf(path, sizeof(path), "/tmp/stuck/%s-%u", call, ports[i]);
        if (access(path, F_OK) == 0)
            (void)fprintf(stderr, "%s is stuck\n", call);
        while (access(path, F_OK) == 0)
            poll(NULL, 0, LOOK_AGAIN_MS);
    }
}

WRAP(rdma_accept, (struct rdma_cm_id * id, struct rdma_conn_param *param))
{
    stick("rdma_accept", id);
    return __real_rdma_accept(id, param);
}

WRAP(rdma_destroy_id, (struct rdma_cm_id * id))
{
    stick("rdma_destroy_id", id);
    return __real_rdma_destroy_id(id);
}

WRAP(rdma_resolve_route, (struct rdma_cm_id * id, int timeout_ms))
{
    stick("rdma_resolve_route", id);
    return __real_rdma_resolve_route(id, timeout_ms);
}
