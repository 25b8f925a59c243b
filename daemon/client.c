#include "client.h"

#include "commands.h"
#include "history.h"
#include "ipc/socket.h"
#include "log.h"
#include "mailboxes.h"
#include "queries.h"
#include "service.h"
#include "session.h"
#include "settings.h"
#include "users.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

/* Past this much queued output, a client is neither read from nor given new work. */
#define OUTBOX_LIMIT ((size_t)256 * 1024)

static struct client *clients, *to_flush;

static int peer_credentials(int fd, struct ucred *credentials)
{
    socklen_t length = sizeof(*credentials);

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, &length);
}

void client_say_goodbye(int fd, const struct failure *failure)
{
    struct ucred credentials = {0};
    char text[FAILURE_TEXT_SIZE];
    struct message message;

    message_init(&message, MSG_GOODBYE, 0)->failure = *failure;
    (void)socket_send(fd, &message, message_seal(&message), -1);
    (void)peer_credentials(fd, &credentials);
    if (log_admits())
        log_message(LOG_WARNING, "hung up on pid %d, uid %u: %s", credentials.pid, credentials.uid,
                    failure_format(text, failure));
}

static void client_free(struct client *client)
{
    struct session *session = client->session;

    if (session && client->ran_short && (session->conns || session->listeners)) {
        session_detach(session);
    } else if (session) {
        session->client = NULL;
        session_end(session);
    }
    if (client->needs_flush)
        LL_DELETE2(to_flush, client, next_to_flush);
    mailboxes_forget(client);
    settings_forget(client);
    history_unsubscribe(client);
    event_del(&client->readable);
    event_del(&client->writable);
    outbox_clear(&client->outbox);
    /* Unread packets can carry descriptors whose last close waits. */
    workers_close_fd(client->fd);
    user_count(client->user, USER_CLIENTS, -1);
    user_put(client->user);
    DL_DELETE(clients, client);
    service_status_changed();
    free(client);
}

void client_lose_session(struct client *client)
{
    client->session = NULL;
    client_free(client);
}

/* A passing shortage costs the client its socket, but not its connections: it will resume. */
static void hang_up(struct client *client, const struct failure *failure)
{
    (void)outbox_flush(&client->outbox, client->fd);
    client_say_goodbye(client->fd, failure);
    client->ran_short = failure->retryable;
    client_free(client);
}

/* A library that closes waits for this, to know that no successor will adopt its connections. */
static void see_off(struct client *client)
{
    struct session *session = client->session;
    struct message message;

    if (session && session_is_resumable(session->record)) {
        client->session = NULL;
        session->client = NULL;
        session_end(session);
        failure_set(&message_init(&message, MSG_GOODBYE, 0)->failure, IRDORD_ERR_DISCONNECTED);
        (void)socket_send(client->fd, &message, message_seal(&message), -1);
    }
    client_free(client);
}

/* Returns its size, or 0 if there was none or the client has gone. */
static size_t take_packet(struct client *client)
{
    static struct packet packet;
    struct message message;
    struct failure failure;
    int passed_fd;
    int result = socket_receive(client->fd, &packet, &passed_fd);
    bool was_there = result > 0;
    bool has_gone = result < 0 && errno != EMSGSIZE;

    /* Only now have all that were sent before this packet surely come. */
    if (result != 0)
        mailboxes_serve(client);
    if (result < 0)
        failure_detail(&failure, IRDORD_ERR_PROTOCOL, "a packet has at most %d bytes", PACKET_SIZE);
    while (result > 0 && (result = packet_next(&packet, false, &message, &failure)) > 0) {
        if (command_run(client, &message, &passed_fd, &failure) < 0)
            result = -1;
        mailboxes_count_message(client);
    }
    workers_close_fd(passed_fd);

    if (has_gone)
        see_off(client);
    else if (result < 0)
        hang_up(client, &failure);
    return was_there && result == 0 ? packet.size : 0;
}

static void on_readable(int fd, short what, void *arg)
{
    struct client *client = arg;
    unsigned left = loop_batch(&client->last_read_turn);

    /* A turn is worth about one full packet, however it is cut up. */
    for (size_t taken = 0, size; left && taken < PACKET_SIZE / 2; left--, taken += size)
        if (!(size = take_packet(client)) || client_is_behind(client))
            return;
}

static void flush_soon(struct client *client)
{
    if (!client->needs_flush)
        LL_PREPEND2(to_flush, client, next_to_flush);
    client->needs_flush = true;
}

static void on_writable(int fd, short what, void *arg)
{
    struct client *client = arg;

    if (client->listing_next && !client_is_behind(client))
        query_continue_listing(client);
    flush_soon(client);
}

int client_new(int fd, struct failure *failure)
{
    struct client *client = calloc(1, sizeof(*client));

    failure_system(failure, "calloc", ENOMEM);
    if (!client)
        return -1;
    if (peer_credentials(fd, &client->credentials) < 0 ||
        !(client->user = user_get(client->credentials.uid)) ||
        user_check(client->user, USER_CLIENTS, failure) < 0 ||
        loop_watch(&client->readable, fd, false, on_readable, client) < 0) {
        user_put(client->user);
        free(client);
        return -1;
    }
    client->fd = fd;
    event_assign(&client->writable, loop, fd, EV_WRITE, on_writable, client);
    user_count(client->user, USER_CLIENTS, 1);
    DL_APPEND(clients, client);
    service_status_changed();
    return 0;
}

void client_send(struct client *client, struct message *message)
{
    if (!client || client->ran_short)
        return;
    client->ran_short = outbox_put(&client->outbox, message, -1) < 0;
    flush_soon(client);
}

void client_send_done(struct client *client, uint64_t id, const struct failure *outcome)
{
    struct message message;

    message_init(&message, MSG_DONE, id);
    if (outcome)
        message.failure = *outcome;
    client_send(client, &message);
}

bool client_is_behind(const struct client *client)
{
    return !client || client->outbox.size > OUTBOX_LIMIT;
}

bool client_may_see(const struct client *client, uint32_t uid)
{
    return uid == client->credentials.uid || uid_is_operator(client->credentials.uid);
}

static int flush(struct client *client)
{
    /* If the other end has gone, its last packets are still to be read. */
    if (outbox_flush(&client->outbox, client->fd) < 0) {
        outbox_clear(&client->outbox);
        client->listing_next = 0;
    }
    if (client->is_paused != client_is_behind(client)) {
        client->is_paused = !client->is_paused;
        if ((client->is_paused ? event_del(&client->readable)
                               : event_add(&client->readable, NULL)) < 0)
            return -1;
    }
    if ((client->outbox.size || client->listing_next) && event_add(&client->writable, NULL) < 0)
        return -1;
    return client->ran_short ? -1 : 0;
}

void clients_flush(void)
{
    struct failure failure;

    while (to_flush) {
        struct client *client = to_flush;

        to_flush = client->next_to_flush;
        client->needs_flush = false;
        if (flush(client) < 0) {
            failure_system(&failure, "malloc", ENOMEM);
            hang_up(client, &failure);
        }
    }
}

void clients_close_all(void)
{
    struct client *client, *next;

    DL_FOREACH_SAFE(clients, client, next)
        client_free(client);
}
