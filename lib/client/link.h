/*
 * The socket to the daemon. When it breaks, the library connects again under the same token, and
 * the daemon lists the connections that it still has. systemd holds the daemon's socket over a
 * restart, so only a refused connect means that they are gone for good.
 */
#pragma once

#include "client/mail.h"
#include "ipc/outbox.h"
#include "ipc/socket.h"

struct irdord;

#define LINK_WAIT_MS 10000
#define LINK_RETRY_MS 200

struct link {
    int fd; /* -1 while down */
    struct sockaddr_un address;
    struct outbox outbox;
    struct mail mail;
    uint8_t token[16];
    uint64_t epoch;
    uint64_t retry_at;
    uint32_t generation;    /* counts the sockets */
    struct failure failure; /* why it is down, or IRDORD_OK if nobody said */
    bool is_welcome;
    bool has_lost_output;
    bool waits_to_write;
};

/* These two raise their errors. */
int link_open(struct irdord *ctx, const char *path);
int link_require(struct irdord *ctx);

/* Sees to it that the daemon, or its successor, ends all that the context had. */
void link_end_session(struct irdord *ctx, uint64_t deadline);
void link_close(struct irdord *ctx);

/* Queues the message. While the link is down it is dropped, and resuming sets things right. */
void link_send(struct irdord *ctx, struct message *message, int passed_fd);
void link_send_bare(struct irdord *ctx, enum message_type type, uint64_t id);

/* Sends at once, and if it can, without waking the daemon. False if the message may be lost. */
bool link_notify(struct irdord *ctx, struct message *message);

void link_flush(struct irdord *ctx);
void link_receive(struct irdord *ctx);
void link_retry(struct irdord *ctx);
