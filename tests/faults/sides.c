/* The two apps of a walk, which share a thread. */
#include "walk.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#define NAP_MS 5

static struct {
    uint64_t served, landing;
} memory;
static struct ibv_mr *served_mr, *landing_mr;

unsigned next_port(void)
{
    static unsigned port = 10000;

    return ++port;
}

void note_error(const struct irdord_error *error)
{
    if (error->code == IRDORD_OK || error->code == IRDORD_ERR_AGAIN || !error->errnum ||
        error->code == IRDORD_ERR_PROTOCOL)
        give_up("this names no cause: %s", error->message);
    if (walk.blow == BLOW_FAIL &&
        (error->code == IRDORD_ERR_INVALID || error->code == IRDORD_ERR_TIMED_OUT))
        give_up("this names the wrong cause: %s", error->message);
    if (walk.blow == BLOW_KILL && walk.restarts && !error->retryable &&
        !(walk.scenario->outcome && strcmp(error->name, walk.scenario->outcome) == 0))
        give_up("a restart's error is not retryable: %s", error->message);
    if (!*walk.outcome)
        (void)snprintf(walk.outcome, sizeof(walk.outcome), "%s", error->name);
}

void side_close_conn(int side)
{
    struct end *end = &walk.sides[side].end;

    AS_APP(side, (irdord_conn_close(end->conn), 0));
    end->conn = NULL;
}

void side_close_context(int side)
{
    struct side *self = &walk.sides[side];

    if (self->ctx != self->lasting) {
        AS_APP(side, (irdord_close(self->ctx), 0));
        self->end.conn = NULL;
    }
    self->ctx = self->lasting;
}

static void answer(int side)
{
    struct end *end = &walk.sides[side].end;

    if (!walk.scenario->rejects) {
        if (AS_APP(side, irdord_accept_start(end->conn, "yes", 3)) < 0)
            give_up("accept: %s", irdord_last_error()->message);
    } else if (AS_APP(side, irdord_reject(end->conn, "no", 2)) < 0) {
        give_up("reject: %s", irdord_last_error()->message);
    } else {
        *end = (struct end){.has_ended = true};
    }
}

static void take_event(int side, const struct irdord_event *event)
{
    struct side *self = &walk.sides[side];

    if (event->conn == self->elder && self->elder)
        give_up("the older connection ended: %s", event->error ? event->error->message : "");
    if (event->listener && !self->end.conn)
        self->end = (struct end){.conn = event->conn};
    if (!event->conn || event->conn != self->end.conn)
        give_up("event %d is for no connection of ours", event->type);

    if (event->type == IRDORD_EVENT_REQUEST) {
        answer(side);
    } else if (event->type == IRDORD_EVENT_ESTABLISHED) {
        self->end.was_established = true;
    } else {
        /* A listening app has nothing to retry. */
        if (!self->end.was_established && side == A)
            note_error(event->error);
        self->end.has_ended = true;
        side_close_conn(side);
    }
}

/* Only irdord_fd() says when to look, as in an app's own loop. */
void sides_take_events(void)
{
    struct irdord *contexts[2 * SIDES];
    struct pollfd fds[2 * SIDES];
    const struct irdord_event *event;

    for (int i = 0; i < 2 * SIDES; i++) {
        const struct side *side = &walk.sides[i / 2];

        contexts[i] = i % 2 ? side->lasting : side->ctx != side->lasting ? side->ctx : NULL;
        fds[i] = (struct pollfd){.fd = contexts[i] ? irdord_fd(contexts[i]) : -1, .events = POLLIN};
    }
    if (poll(fds, ARRAY_SIZE(fds), NAP_MS) <= 0)
        return;
    for (int i = 0; i < 2 * SIDES; i++) {
        if (!fds[i].revents)
            continue;
        while ((event = AS_APP(i / 2, irdord_next_event(contexts[i], 0))))
            take_event(i / 2, event);
        if (errno != EAGAIN)
            give_up("irdord_next_event: %s", irdord_last_error()->message);
    }
}

void read_post(struct irdord_conn *reader, struct irdord_conn *served)
{
    struct ibv_qp *qp = irdord_conn_qp(reader);
    int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

    memory.served++;
    served_mr = ibv_reg_mr(irdord_conn_qp(served)->pd, &memory, sizeof(memory), access);
    landing_mr = ibv_reg_mr(qp->pd, &memory, sizeof(memory), access);
    if (!served_mr || !landing_mr)
        give_up("ibv_reg_mr: %s", strerror(errno));

    struct ibv_sge entry = {(uintptr_t)&memory.landing, sizeof(memory.landing), landing_mr->lkey};
    struct ibv_send_wr *refused;
    struct ibv_send_wr request = {.sg_list = &entry,
                                  .num_sge = 1,
                                  .opcode = IBV_WR_RDMA_READ,
                                  .send_flags = IBV_SEND_SIGNALED,
                                  .wr.rdma = {(uintptr_t)&memory.served, served_mr->rkey}};
    if (ibv_post_send(qp, &request, &refused) != 0)
        give_up("a read cannot be posted");
}

void read_finish(struct irdord_conn *reader)
{
    int timeout_ms = PATIENCE_NS / NS_PER_MS;
    struct ibv_wc wc;

    if (AS_APP(A, irdord_conn_wait(reader, &wc, timeout_ms)) < 0) {
        note_error(irdord_last_error());
        if (irdord_conn_wait(reader, &wc, timeout_ms) < 0)
            give_up("a read is lost: %s", irdord_last_error()->message);
    }
    if (wc.status != IBV_WC_SUCCESS || memory.landing != memory.served)
        give_up("a read failed: %s", irdord_conn_explain(reader, &wc));
    ibv_dereg_mr(landing_mr);
    ibv_dereg_mr(served_mr);
}
