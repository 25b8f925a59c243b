/* The data path: plain verbs, whoever made the connection. */
#include "via.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define WAIT_MS 60000

static const char exposed[READ_SIZE] = "what every read fetches";

struct region region_expose(struct ibv_pd *pd)
{
    static char memory[READ_SIZE];
    static struct ibv_mr *mr;

    if (!mr) {
        memcpy(memory, exposed, sizeof(memory));
        mr = ibv_reg_mr(pd, memory, sizeof(memory), IBV_ACCESS_REMOTE_READ);
        need(mr, "ibv_reg_mr");
    }
    return (struct region){(uintptr_t)mr->addr, mr->rkey};
}

static unsigned take_completions(struct ibv_cq *cq)
{
    struct ibv_wc completions[32];
    int count = ibv_poll_cq(cq, sizeof(completions) / sizeof(*completions), completions);

    need(count >= 0, "ibv_poll_cq");
    for (int i = 0; i < count; i++)
        if (completions[i].status != IBV_WC_SUCCESS)
            errx(EXIT_FAILURE, "a read failed: %s", ibv_wc_status_str(completions[i].status));
    return (unsigned)count;
}

/* It sleeps, since a soft device needs the CPU that spinning would take. */
static unsigned await_completions(struct ibv_cq *cq)
{
    struct pollfd channel = {.fd = cq->channel->fd, .events = POLLIN};
    unsigned count;
    void *context;

    while (!(count = take_completions(cq))) {
        need(ibv_req_notify_cq(cq, 0) == 0, "ibv_req_notify_cq");
        if ((count = take_completions(cq)))
            break;
        need(poll(&channel, 1, WAIT_MS) == 1 && ibv_get_cq_event(cq->channel, &cq, &context) == 0,
             "waiting for a completion");
        ibv_ack_cq_events(cq, 1);
    }
    return count;
}

void reads_run(struct ibv_qp *qp, const struct region *region, unsigned count)
{
    static char sink[READ_SIZE];
    static struct ibv_mr *mr;

    /* iWARP places a read's data as if the peer wrote it. */
    if (!mr)
        mr = ibv_reg_mr(qp->pd, sink, sizeof(sink),
                        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
    need(mr, "ibv_reg_mr");

    struct ibv_sge sge = {(uintptr_t)sink, sizeof(sink), mr->lkey};
    struct ibv_send_wr *bad, read = {.sg_list = &sge,
                                     .num_sge = 1,
                                     .opcode = IBV_WR_RDMA_READ,
                                     .send_flags = IBV_SEND_SIGNALED,
                                     .wr.rdma = {region->address, (uint32_t)region->rkey}};

    memset(sink, 0, sizeof(sink));
    for (unsigned posted = 0, done = 0; done < count; done += await_completions(qp->send_cq))
        for (; posted < count && posted - done < settings.queue; posted++)
            need(ibv_post_send(qp, &read, &bad) == 0, "ibv_post_send");
    if (memcmp(sink, exposed, sizeof(sink)) != 0)
        errx(EXIT_FAILURE, "the reads fetched other bytes");
}
