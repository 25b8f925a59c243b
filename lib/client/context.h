/*
 * The library has no thread: all of its work happens in context_turn(), inside the app's calls.
 * A public call starts with context_enter() and ends with context_leave().
 */
#pragma once

#include "client/error.h"
#include "client/link.h"
#include "client/routes.h"

#include <poll.h>
#include <stdatomic.h>

#define NEVER UINT64_MAX

struct irdord {
    pid_t pid;
    struct link link;
    uint64_t last_id;
    uint64_t patient_until; /* own-id calls wait this long for an absent daemon; 0 if it is there */

    int epoll_fd; /* over the socket and the two below */
    int wake_fd;
    int timer_fd;
    uint64_t timer_armed_for;
    bool is_polled; /* the app has asked for epoll_fd */
    bool wake_is_set;
    atomic_bool is_cancelled;

    struct irdord_conn *conns;      /* all */
    struct irdord_conn *by_id;      /* those that the daemon may name */
    struct irdord_conn *timed;      /* with a deadline */
    struct irdord_conn *confirming; /* whose READY is still to be sent */
    struct irdord_conn *eventful;   /* with an event for the app */
    uint64_t next_deadline;         /* no deadline of a timed connection is earlier */

    uint64_t burst_until; /* a connect that is started before then is part of a burst */

    struct irdord_listener *listeners;
    struct device *devices;
    struct pool *pools;
    struct pool *hunch;       /* one of them, or NULL */
    struct address last_peer; /* of a connect that was not prepared */
    uint64_t last_peer_until; /* when that stops being a reason for a hunch */
    uint64_t refill_at;
    uint64_t busy_until; /* with a run of connections, which a refill would slow */

    struct irdord_event event;
    struct error event_error;
    struct route routes[ROUTES_KEPT];
};

uint64_t deadline_after(int timeout_ms);

/* Fails in a forked child. */
int context_enter(const struct irdord *ctx);

/* Sends what is queued, and makes the app's descriptor tell the truth. Keeps errno. */
void context_leave(struct irdord *ctx);

/* The same, but a little may stay queued for the next call, which the descriptor asks for. */
void context_leave_unsent(struct irdord *ctx);

/* Takes in what has come, without waiting. */
void context_poll(struct irdord *ctx);

/*
 * Takes turns until is_done(arg). Fails with AGAIN at the deadline, or CANCELLED. It also wakes for
 * up to two more descriptors, whose revents is_done() can read.
 */
int context_wait(struct irdord *ctx, bool (*is_done)(void *), void *arg, uint64_t deadline,
                 struct pollfd *more, size_t more_count);
