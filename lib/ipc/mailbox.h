/*
 * A page that the daemon shares with one client that owns its ids. Such a client waits for each
 * answer, and a socket would be most of that wait. It puts a question in the page, rings an eventfd
 * and sleeps on `answered`. A notice needs no answer, and mostly no ring.
 *
 * The socket can always be used instead. The daemon trusts nothing in the page.
 */
#pragma once

#include "ipc/protocol.h"

#include <stdatomic.h>

#define MAILBOX_NOTICES 4

struct mailbox_slot {
    uint8_t bytes[640];
};

/* Each count has one writer, and wraps around. */
struct mailbox {
    _Atomic uint32_t asked, posted;       /* by the client: questions and notices */
    _Atomic uint32_t answered, collected; /* by the daemon: the same */
    _Atomic uint32_t taken;      /* messages from the socket. A question must not overtake one. */
    _Atomic uint32_t wants_ring; /* the daemon has stopped looking for notices */
    _Atomic uint32_t sleeps;     /* the client does, and must be woken */
    struct mailbox_slot question, answer, notices[MAILBOX_NOTICES];
};

/* NULL on failure. */
struct mailbox *mailbox_map(int fd);
void mailbox_unmap(struct mailbox *mailbox);

/* For ID_OFFER, ID_JUDGE, ID_CONCLUDE and ID_DECISION. Reading checks a copy, as for a packet. */
void mailbox_write(struct mailbox_slot *slot, struct message *message);
int mailbox_read(const struct mailbox_slot *slot, bool from_daemon, struct message *message,
                 struct failure *failure);

/* Tells the client that this question has its answer. */
void mailbox_wake(struct mailbox *mailbox, uint32_t question);

/* Whether the last question has its answer, after a wait of less than a second. */
bool mailbox_wait(struct mailbox *mailbox, long timeout_ms);
