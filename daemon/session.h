/*
 * All that one context of one process holds. A session outlives its socket when the daemon
 * restarts, and then waits for the library to come back, for as long as the process lives.
 */
#pragma once

#include "conn.h"

struct client;

struct session {
    UT_hash_handle hh; /* by index */
    uint32_t index;    /* of its record */
    struct record *record;
    const struct owner *owner;
    struct user *user;
    struct client *client; /* NULL while the library is away, and once ended */

    struct conn *conns;
    struct listener *listeners;
    struct hold *holds;
    struct event exit_watch;
    struct event reaper;
    bool has_ended;
};

struct session *session_new(const struct owner *owner, const uint8_t token[16],
                            struct failure *failure);

/* For a record that outlived the last daemon. Fails with errnum ESRCH if its process has gone. */
struct session *session_restore(struct record *record, struct failure *failure);

/* Only the library gives a token; irdordctl has nothing to come back for. */
bool session_is_resumable(const struct record *record);

/* The session that waits for this process and token, or NULL. */
struct session *session_find_waiting(uint32_t pid, const uint8_t token[16]);
struct session *session_at(uint32_t index);

/* Gives the session a socket, and tells the library which connections it still has. */
void session_attach(struct session *session, struct client *client);

/* Takes the socket away, and keeps what a restart would keep. */
void session_detach(struct session *session);

/* Ends all that the session holds, a slice at a time, and then frees it. */
void session_end(struct session *session);
void session_lost_conn(struct session *session);

void session_send(struct session *session, struct message *message);
void session_send_ended(struct session *session, uint64_t id, const struct failure *failure);

/* Whether the client has shown that it could make any rdma_cm call by itself. */
bool session_can_open_cm(const struct session *session);

/* visit may end the one that it is given. */
void sessions_each_conn(void (*visit)(struct conn *, void *), void *arg);
void sessions_each_listener(void (*visit)(struct listener *, void *), void *arg);

void sessions_lose_device(const struct device *device);
void sessions_end_all(void);
bool sessions_are_gone(void);
