#include "client/context.h"

#include "client/conn.h"
#include "client/device.h"
#include "client/events.h"
#include "client/listen.h"
#include "client/warm.h"
#include "util/clock.h"

#include <errno.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define CLOSE_WAIT_MS 1000
#define LONG_WAIT_MS 1000
#define POLL_PACKETS_MAX 512 /* more than a socket holds */
#define UNSENT_MAX (PACKET_SIZE / 2)

uint64_t deadline_after(int timeout_ms)
{
    return timeout_ms < 0 ? NEVER : timeout_ms ? clock_now() + (uint64_t)timeout_ms * NS_PER_MS : 0;
}

int context_enter(const struct irdord *ctx)
{
    return ctx->pid == getpid() ? 0 : error_raise_code(IRDORD_ERR_FORKED);
}

static uint64_t next_chore(const struct irdord *ctx)
{
    return MIN(MIN(ctx->next_deadline, ctx->refill_at), ctx->link.retry_at);
}

static void clear_wake(struct irdord *ctx)
{
    eventfd_t count;

    eventfd_read(ctx->wake_fd, &count);
    ctx->wake_is_set = false;
}

/* A timer that is set too early is harmless, so it is only ever brought forward. */
static bool arm_timer(struct irdord *ctx, uint64_t when)
{
    struct itimerspec spec = {.it_value = {.tv_sec = (time_t)(when / NS_PER_S),
                                           .tv_nsec = (long)(MAX(when, 1) % NS_PER_S)}};

    if (when < ctx->timer_armed_for &&
        timerfd_settime(ctx->timer_fd, TFD_TIMER_ABSTIME, &spec, NULL) == 0)
        ctx->timer_armed_for = when;
    return ctx->timer_armed_for <= when;
}

static void update_fd(struct irdord *ctx, bool has_work)
{
    if (!ctx->is_polled)
        return;
    if (has_work && !ctx->wake_is_set)
        ctx->wake_is_set = eventfd_write(ctx->wake_fd, 1) == 0;
    arm_timer(ctx, next_chore(ctx));
}

void context_leave(struct irdord *ctx)
{
    int saved = errno;

    ctx->burst_until = 0;
    link_flush(ctx);
    update_fd(ctx, events_are_waiting(ctx));
    errno = saved;
}

void context_leave_unsent(struct irdord *ctx)
{
    int saved = errno;

    if (ctx->link.outbox.size >= UNSENT_MAX)
        link_flush(ctx);
    update_fd(ctx, true);
    errno = saved;
}

static int milliseconds_until(uint64_t when)
{
    if (when == NEVER || when == 0)
        return when ? -1 : 0;

    uint64_t now = clock_now();
    return when <= now ? 0 : (int)MIN((when - now + NS_PER_MS - 1) / NS_PER_MS, INT_MAX);
}

/* Returns whether the socket had anything. */
static bool take_in(struct irdord *ctx, int timeout_ms)
{
    struct epoll_event ready[3];
    int count = epoll_wait(ctx->epoll_fd, ready, ARRAY_SIZE(ready), timeout_ms);
    uint64_t expirations;
    bool has_received = false;

    for (int i = 0; i < count; i++) {
        if (ready[i].data.fd == ctx->wake_fd) {
            clear_wake(ctx);
        } else if (ready[i].data.fd == ctx->timer_fd) {
            if (read(ctx->timer_fd, &expirations, sizeof(expirations)) > 0)
                ctx->timer_armed_for = NEVER;
        } else {
            link_receive(ctx);
            has_received = true;
        }
    }
    return has_received;
}

/* A restart shows only behind the last daemon's last packet. */
void context_poll(struct irdord *ctx)
{
    for (int i = 0; i < POLL_PACKETS_MAX && take_in(ctx, 0); i++)
        continue;
}

static void do_chores(struct irdord *ctx)
{
    uint64_t now = next_chore(ctx) == NEVER ? 0 : clock_now();

    if (ctx->link.retry_at <= now)
        link_retry(ctx);
    if (ctx->next_deadline <= now)
        conns_expire(ctx, now);
    if (ctx->refill_at <= now)
        warm_refill(ctx);
}

static void turn(struct irdord *ctx, uint64_t deadline, struct pollfd *more, size_t more_count)
{
    struct pollfd all[3] = {{.fd = ctx->epoll_fd, .events = POLLIN}};
    uint64_t until = MIN(deadline, next_chore(ctx));
    int timeout_ms = milliseconds_until(until);

    /* A long wait seldom runs out, so one timer serves many. */
    if (timeout_ms > LONG_WAIT_MS && arm_timer(ctx, until))
        timeout_ms = -1;
    if (more_count) {
        memcpy(&all[1], more, more_count * sizeof(*more));
        if (poll(all, 1 + more_count, timeout_ms) > 0)
            memcpy(more, &all[1], more_count * sizeof(*more));
        if (all[0].revents)
            take_in(ctx, 0);
    } else {
        take_in(ctx, timeout_ms);
    }
    do_chores(ctx);
    link_flush(ctx);
}

int context_wait(struct irdord *ctx, bool (*is_done)(void *), void *arg, uint64_t deadline,
                 struct pollfd *more, size_t more_count)
{
    link_flush(ctx);
    for (bool is_late = false; !is_done(arg);) {
        devices_close_gone(ctx, false);
        if (atomic_exchange(&ctx->is_cancelled, false))
            return error_raise_code(IRDORD_ERR_CANCELLED);
        if (is_late)
            return error_raise_code(IRDORD_ERR_AGAIN);
        turn(ctx, deadline, more, more_count);
        is_late = milliseconds_until(deadline) == 0;
    }
    return 0;
}

static int watch(const struct irdord *ctx, int fd)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};

    return fd < 0 ? -1 : epoll_ctl(ctx->epoll_fd, EPOLL_CTL_ADD, fd, &event);
}

static void context_free(struct irdord *ctx)
{
    int saved = errno;

    link_close(ctx);
    close(ctx->timer_fd);
    close(ctx->wake_fd);
    close(ctx->epoll_fd);
    free(ctx);
    errno = saved;
}

struct irdord *irdord_open(const char *socket_path)
{
    struct irdord *ctx = calloc(1, sizeof(*ctx));

    if (!ctx) {
        error_raise_system("calloc", ENOMEM);
        return NULL;
    }
    ctx->pid = getpid();
    ctx->link.fd = ctx->wake_fd = ctx->timer_fd = -1;
    ctx->link.mail = MAIL_NONE;
    ctx->timer_armed_for = ctx->next_deadline = ctx->refill_at = ctx->link.retry_at = NEVER;
    if ((ctx->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        watch(ctx, ctx->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0 ||
        watch(ctx, ctx->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) < 0)
        error_raise_system("making the context's descriptors", errno);
    else if (link_open(ctx, socket_path) == 0)
        return ctx;
    context_free(ctx);
    return NULL;
}

static bool has_no_conns(void *ctx)
{
    return !((struct irdord *)ctx)->conns;
}

void irdord_shutdown(struct irdord *ctx)
{
    if (!ctx || ctx->pid != getpid())
        return;

    int saved = errno;
    /* After a restart that has gone unnoticed, this finds the new daemon. */
    context_poll(ctx);
    listeners_close_all(ctx);
    pools_close_all(ctx);
    conns_close_all(ctx);
    ctx->is_cancelled = false;
    context_wait(ctx, has_no_conns, ctx, deadline_after(CLOSE_WAIT_MS), NULL, 0);
    conns_free_all(ctx);
    context_leave(ctx);
    errno = saved;
}

void irdord_close(struct irdord *ctx)
{
    if (!ctx)
        return;

    int saved = errno;
    if (ctx->pid == getpid()) {
        irdord_shutdown(ctx);
        if (ctx->last_id)
            link_end_session(ctx, deadline_after(CLOSE_WAIT_MS));
    } else {
        /* The verbs objects and the session are the parent's. Only the memory is ours. */
        conns_disown(ctx);
        devices_disown(ctx);
        listeners_disown(ctx);
        pools_close_all(ctx);
    }
    devices_close_all(ctx);
    context_free(ctx);
    errno = saved;
}

int irdord_fd(struct irdord *ctx)
{
    if (context_enter(ctx) < 0)
        return -1;
    ctx->is_polled = true;
    context_leave(ctx);
    return ctx->epoll_fd;
}

void irdord_cancel(struct irdord *ctx)
{
    int saved = errno;

    ctx->is_cancelled = true;
    eventfd_write(ctx->wake_fd, 1);
    errno = saved;
}
