#include "qp_owner.h"

#include "devices.h"
#include "qp_probe.h"

#include <errno.h>
#include <signal.h>
#include <utlist.h>

struct hold {
    struct hold *next;
    uint32_t device;
    int fd;
};

void qp_owner_release_device(struct session *session, uint32_t device)
{
    for (struct hold **link = &session->holds, *hold; (hold = *link);) {
        if (device != UNSET && hold->device != device) {
            link = &hold->next;
            continue;
        }
        *link = hold->next;
        workers_close_fd(hold->fd);
        free(hold);
    }
}

int qp_owner_hold_device(struct session *session, uint32_t device, int fd, struct failure *failure)
{
    struct hold *hold = NULL;

    if (device_by_index(device, failure) && !(hold = malloc(sizeof(*hold))))
        failure_system(failure, "malloc", ENOMEM);
    if (!hold)
        return -1;
    qp_owner_release_device(session, device);
    *hold = (struct hold){.device = device, .fd = fd};
    LL_PREPEND(session->holds, hold);
    return 0;
}

static int ask_kernel(const struct session *session, const struct device *device, uint8_t port_num,
                      uint32_t qp_number, struct failure *failure)
{
    struct qp_facts facts = {0};
    int error = qp_probe(device->index, port_num, qp_number, &facts) < 0 ? errno : 0;

    /* Nobody can tell whose an unlisted QP is. This client could name it to the kernel itself. */
    if (error == ENOENT && session_can_open_cm(session))
        return 0;
    if (error && error != EAGAIN) {
        failure_system(failure, "looking up the QP's owner", error);
        failure->retryable |= error == ENOENT;
        return -1;
    }
    /* Signal 0 sends nothing. Only ESRCH means that the thread is not one of that process's. */
    if (facts.creator &&
        (tgkill((pid_t)session->owner->pid, (pid_t)facts.creator, 0) == 0 || errno == EPERM))
        return 0;
    /* Nor can anybody tell once the thread that made it has exited, as it may have just now. */
    if (session_can_open_cm(session) && qp_probe(device->index, port_num, qp_number, &facts) == 0 &&
        !facts.creator)
        return 0;
    return failure_detail(failure, IRDORD_ERR_NOT_PERMITTED, "QP %u is not this process's",
                          qp_number);
}

int qp_owner_check(const struct conn *conn, uint32_t qp_number, struct failure *failure)
{
    const struct attempt *attempt = conn->attempt;
    bool was_checked = attempt->qp_was_checked && attempt->qp.number == qp_number;

    /*
     * On IB a false number can only make the peer drop an older connection, and a QP that was
     * checked ahead of time may have been destroyed and its number reused. Neither gives anything
     * new to a client that can open rdma_cm itself.
     */
    if (session_can_open_cm(conn->session) && (!conn->is_iwarp || was_checked))
        return 0;
    return ask_kernel(conn->session, conn->device, conn->record->port_num, qp_number, failure);
}
