#include "client/link.h"

#include "client/connect.h"
#include "client/context.h"
#include "client/dispatch.h"
#include "client/listen.h"
#include "client/resume.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

void link_send(struct irdord *ctx, struct message *message, int passed_fd)
{
    struct link *link = &ctx->link;

    link->mail.messages_sent++;
    if (link->fd < 0 || outbox_put(&link->outbox, message, passed_fd) == 0)
        return;

    /* With no memory for the queue, wait for the socket: the order must hold. */
    struct pollfd socket = {.fd = link->fd, .events = POLLOUT};
    while (poll(&socket, 1, LINK_WAIT_MS) > 0 && outbox_flush(&link->outbox, link->fd) == 0)
        if (link->outbox.size == 0 &&
            (socket_send(link->fd, message, message_seal(message), passed_fd) == 0 ||
             errno != EAGAIN))
            return;
}

void link_send_bare(struct irdord *ctx, enum message_type type, uint64_t id)
{
    struct message message;

    link_send(ctx, message_init(&message, type, id), -1);
}

bool link_notify(struct irdord *ctx, struct message *message)
{
    struct link *link = &ctx->link;

    if (mail_notify(&link->mail, message, link->fd))
        return true;
    link_send(ctx, message, -1);
    link_flush(ctx);
    return link->fd >= 0 && link->outbox.size == 0 && !link->has_lost_output;
}

static int watch(struct irdord *ctx, int operation, bool for_writing)
{
    struct epoll_event event = {.events = EPOLLIN | (for_writing ? EPOLLOUT : 0),
                                .data.fd = ctx->link.fd};

    ctx->link.waits_to_write = for_writing;
    return epoll_ctl(ctx->epoll_fd, operation, ctx->link.fd, &event);
}

static void drop_socket(struct irdord *ctx)
{
    struct link *link = &ctx->link;

    if (link->fd < 0)
        return;
    /* A forked child shares the epoll set, and can keep the socket open. */
    if (ctx->pid == getpid()) {
        watch(ctx, EPOLL_CTL_DEL, false);
        shutdown(link->fd, SHUT_RDWR);
    }
    close(link->fd);
    mail_close(&link->mail);
    outbox_clear(&link->outbox);
    link->fd = -1;
    link->is_welcome = link->has_lost_output = false;
}

static int greet(struct irdord *ctx)
{
    struct link *link = &ctx->link;
    struct message message;

    /* This comes first: hanging up after HELLO would end the session. */
    if (watch(ctx, EPOLL_CTL_ADD, false) < 0)
        return failure_system(&link->failure, "epoll_ctl", errno);

    int proof = open(RDMA_CM_PATH, O_RDWR | O_CLOEXEC), result = 0;
    memcpy(socket_hello(&message)->hello.token, link->token, sizeof(link->token));
    link->mail.messages_sent = 1;
    /* If the daemon has hung up, its reason or its absence is there to be read. */
    if (socket_send(link->fd, &message, message_seal(&message), proof) < 0 && errno != EPIPE &&
        errno != ECONNRESET)
        result = failure_system(&link->failure, "sendmsg", errno);
    if (proof >= 0)
        close(proof);
    return result;
}

static int link_connect(struct irdord *ctx)
{
    struct link *link = &ctx->link;

    link->fd = socket_connect(&link->address, &link->failure);
    if (link->fd >= 0 && greet(ctx) < 0)
        drop_socket(ctx);
    if (link->fd < 0)
        return -1;
    link->failure.code = IRDORD_OK;
    link->retry_at = NEVER;
    link->generation++;
    return 0;
}

static void stay_down(struct irdord *ctx)
{
    const struct failure *failure = &ctx->link.failure;

    if (failure->code != IRDORD_OK)
        resume_give_up(ctx, failure, failure->code == IRDORD_ERR_NO_DAEMON || !failure->retryable);
    ctx->link.retry_at = deadline_after(LINK_RETRY_MS);
}

void link_retry(struct irdord *ctx)
{
    ctx->link.retry_at = NEVER;
    if (ctx->link.fd >= 0)
        listeners_resend(ctx, false);
    else if (!resume_is_needed(ctx))
        return;
    else if (link_connect(ctx) == 0)
        resume_begin(ctx);
    else
        stay_down(ctx);
}

static void link_lost(struct irdord *ctx)
{
    struct link *link = &ctx->link;
    bool is_sudden = link->is_welcome && link->failure.code == IRDORD_OK;
    struct failure cause;

    drop_socket(ctx);
    bool is_back = is_sudden && link_connect(ctx) == 0;
    if (link->failure.code == IRDORD_OK)
        failure_set(&cause, IRDORD_ERR_DAEMON_RESTARTED);
    else
        cause = link->failure;
    resume_interrupt(ctx, &cause);
    if (is_back)
        resume_begin(ctx);
    else
        stay_down(ctx);
}

static int take_packet(struct irdord *ctx, struct packet *packet, int *passed_fd)
{
    struct link *link = &ctx->link;
    struct message message;
    int result;

    while ((result = packet_next(packet, true, &message, &link->failure)) > 0) {
        if (message.type == MSG_GOODBYE) {
            link->failure = message.failure;
            return -1;
        }
        link->is_welcome |= message.type == MSG_WELCOME;
        if (message.type == MSG_MAILBOX)
            mail_take_page(&link->mail, *passed_fd);
        else if (message.type == MSG_DOORBELL)
            mail_take_doorbell(&link->mail, passed_fd);
        else
            dispatch(ctx, &message);
    }
    return result;
}

static int receive_one(struct irdord *ctx)
{
    struct link *link = &ctx->link;
    struct packet packet;
    int passed_fd = -1;
    int result = link->fd < 0 ? 0 : socket_receive(link->fd, &packet, &passed_fd);

    if (result > 0)
        result = take_packet(ctx, &packet, &passed_fd);
    if (passed_fd >= 0)
        close(passed_fd);
    return result;
}

void link_receive(struct irdord *ctx)
{
    if (receive_one(ctx) < 0)
        link_lost(ctx);
}

void link_flush(struct irdord *ctx)
{
    struct link *link = &ctx->link;

    if (link->fd < 0)
        return;
    /* Most likely the daemon has gone. If not, it must not go on without what was lost. */
    if (outbox_flush(&link->outbox, link->fd) < 0) {
        shutdown(link->fd, SHUT_WR);
        outbox_clear(&link->outbox);
        link->has_lost_output = true;
    }
    if (link->waits_to_write != (link->outbox.size > 0))
        watch(ctx, EPOLL_CTL_MOD, !link->waits_to_write);
    if (link->outbox.size == 0 && link->is_welcome && !link->has_lost_output)
        connect_confirm_sent(ctx);
}

int link_require(struct irdord *ctx)
{
    if (ctx->link.fd >= 0)
        return 0;
    if (link_connect(ctx) < 0)
        return error_raise(&ctx->link.failure, NULL);
    resume_begin(ctx);
    return 0;
}

static bool is_settled(void *arg)
{
    const struct link *link = arg;

    return link->is_welcome || link->fd < 0;
}

int link_open(struct irdord *ctx, const char *path)
{
    struct link *link = &ctx->link;
    uint64_t deadline = deadline_after(LINK_WAIT_MS);

    if (socket_address(&link->address, path, &link->failure) < 0)
        return error_raise(&link->failure, NULL);
    if (getrandom(link->token, sizeof(link->token), GRND_INSECURE) < 0)
        return error_raise_system("getrandom", errno);

    /* A daemon that dies without a word may have a successor. */
    while (!link->is_welcome && link->failure.code == IRDORD_OK) {
        if (link_connect(ctx) == 0 && (context_wait(ctx, is_settled, link, deadline, NULL, 0) < 0 ||
                                       (!link->is_welcome && clock_now() > deadline)))
            failure_timed_out(&link->failure, IRDORD_STAGE_DAEMON);
    }
    return link->is_welcome ? 0 : error_raise(&link->failure, NULL);
}

static bool is_unwelcome(void *link)
{
    return !((const struct link *)link)->is_welcome;
}

void link_end_session(struct irdord *ctx, uint64_t deadline)
{
    struct link *link = &ctx->link;

    /*
     * Should the daemon die first, its successor is greeted here, and then sees that socket close.
     */
    if (link->is_welcome && shutdown(link->fd, SHUT_WR) == 0)
        context_wait(ctx, is_unwelcome, link, deadline, NULL, 0);
    /* One that hung up for a shortage keeps the session until it hears from us. */
    if (link->fd < 0 && link->failure.code != IRDORD_ERR_DISCONNECTED)
        link_connect(ctx);
}

void link_close(struct irdord *ctx)
{
    drop_socket(ctx);
}
