/* Asks the kernel, over RDMA netlink, about a QP in another process. */
#pragma once

#include "core/base.h"

#include <infiniband/verbs.h>

struct qp_facts {
    uint32_t creator; /* a thread's id, or 0 if it has exited */
    enum ibv_qp_state state;
};

/* Fails with ENOENT if the port has no such QP. */
int qp_probe(uint32_t device, uint32_t port, uint32_t qp_number, struct qp_facts *facts);
