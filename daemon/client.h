/*
 * One socket from a library or from irdordctl. Output is queued, and sent once a turn of the loop.
 */
#pragma once

#include "ipc/outbox.h"
#include "loop.h"

struct client {
    struct client *prev, *next;
    struct client *next_to_flush;
    int fd;
    struct ucred credentials;
    struct user *user;
    struct session *session; /* NULL until HELLO */
    struct event readable, writable;
    uint64_t last_read_turn;
    struct outbox outbox;
    bool needs_flush;
    bool is_paused; /* not read from, until it has taken its output */
    bool ran_short; /* the daemon did, so it loses its socket and keeps its session */
    bool can_open_cm;

    struct mailbox_end *mailbox; /* or NULL */
    uint32_t messages_taken;
    uint32_t notices_due; /* one may follow each answer */

    /* A listing of connections, which goes out a slice at a time. */
    uint64_t listing_id;
    uint32_t listing_next; /* the next record, or 0 */

    /* A monitor. */
    struct client *prev_monitor, *next_monitor;
    uint64_t monitor_id;
    uint32_t missed;
};

/* Takes fd on success. */
int client_new(int fd, struct failure *failure);

/* These take NULL for a client that has gone. */
void client_send(struct client *client, struct message *message);
void client_send_done(struct client *client, uint64_t id, const struct failure *outcome);
bool client_is_behind(const struct client *client);

bool client_may_see(const struct client *client, uint32_t uid);

/* Its process has exited. */
void client_lose_session(struct client *client);

/* Tells a socket why it is being closed, and logs that. */
void client_say_goodbye(int fd, const struct failure *failure);

void clients_flush(void);
void clients_close_all(void);
