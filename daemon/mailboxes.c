#include "mailboxes.h"

#include "client.h"
#include "ipc/mailbox.h"
#include "ipc/socket.h"
#include "own_id.h"
#include "session.h"

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>
#include <utlist.h>

/* The longest that a notice waits when nothing else happens. */
#define UNRUNG_MS 50

/* Notices that may still come for connections that the daemon has ended. */
#define STRAYS_MAX 4096

struct mailbox_end {
    struct mailbox_end *prev, *next; /* in `unrung`, or NULL */
    struct client *client;
    struct mailbox *shared;
    int doorbell; /* the client could make it block, so it is neither read nor written */
    struct event rung;
    uint32_t answered, collected;
};

static struct mailbox_end *unrung;
static struct event unrung_timer;

static void unlist(struct mailbox_end *end)
{
    if (end->prev)
        DL_DELETE(unrung, end);
    end->prev = NULL;
}

void mailboxes_forget(struct client *client)
{
    struct mailbox_end *end = client->mailbox;

    if (!end)
        return;
    unlist(end);
    event_del(&end->rung);
    close(end->doorbell);
    mailbox_unmap(end->shared);
    free(end);
    client->mailbox = NULL;
}

/* The caller may be serving this very client, so the loop is left to free it. */
static void expel(struct client *client, const struct failure *failure)
{
    client_say_goodbye(client->fd, failure);
    shutdown(client->fd, SHUT_RDWR);
    mailboxes_forget(client);
}

static int read_slot(const struct mailbox_slot *slot, bool is_notice, struct message *message,
                     struct failure *failure)
{
    if (mailbox_read(slot, false, message, failure) < 0)
        return -1;

    bool type_fits = message->type == MSG_ID_JUDGE || message->type == MSG_ID_CONCLUDE ||
                     (message->type == MSG_ID_OFFER && !is_notice);
    if (!type_fits || message->own_id.is_notice != is_notice || !id_is_from_client(message->id))
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "that is not for a mailbox");
    return 0;
}

static int take_notices(struct mailbox_end *end, struct failure *failure)
{
    uint32_t posted = end->shared->posted;
    struct message notice;

    if (posted - end->collected > MAILBOX_NOTICES)
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "a mailbox holds %d notices",
                              MAILBOX_NOTICES);
    while (end->collected != posted) {
        const struct mailbox_slot *slot = &end->shared->notices[end->collected % MAILBOX_NOTICES];

        if (read_slot(slot, true, &notice, failure) < 0)
            return -1;
        if (!end->client->notices_due)
            return failure_detail(failure, IRDORD_ERR_PROTOCOL, "no notice is due");
        if (--end->client->notices_due == 0)
            unlist(end);
        end->shared->collected = ++end->collected;
        own_id_decide(end->client->session, &notice);
    }
    return 0;
}

static void collect_from(struct mailbox_end *end)
{
    struct failure failure;

    if (take_notices(end, &failure) < 0)
        expel(end->client, &failure);
}

void mailboxes_collect(void)
{
    struct mailbox_end *end, *next;

    DL_FOREACH_SAFE(unrung, end, next)
        collect_from(end);
}

static int take_question(struct mailbox_end *end, uint32_t asked, struct failure *failure)
{
    struct message question, answer;

    if (asked == end->answered)
        return 0;
    if (read_slot(&end->shared->question, false, &question, failure) < 0)
        return -1;
    own_id_answer(end->client->session, &question, &answer);
    mailbox_write(&end->shared->answer, &answer);
    end->answered = asked;
    mailbox_wake(end->shared, asked);
    return 0;
}

void mailboxes_serve(struct client *client)
{
    /* Read first, so that the notices from before the question have surely come. */
    uint32_t asked = client->mailbox ? client->mailbox->shared->asked : 0;
    struct failure failure;

    mailboxes_collect();

    struct mailbox_end *end = client->mailbox;
    if (end && (take_notices(end, &failure) < 0 || take_question(end, asked, &failure) < 0))
        expel(client, &failure);
}

void mailboxes_count_message(struct client *client)
{
    client->messages_taken++;
    if (client->mailbox)
        client->mailbox->shared->taken = client->messages_taken;
}

static void on_rung(int fd, short what, void *client)
{
    mailboxes_serve(client);
}

/* A client posts and then looks at wants_ring, so either it rings or its notice is found here. */
static void on_unrung_timer(int fd, short what, void *arg)
{
    while (unrung) {
        struct mailbox_end *end = unrung;

        unlist(end);
        end->shared->wants_ring = true;
        collect_from(end);
    }
}

static int pass(const struct client *client, enum message_type type, int fd)
{
    struct message message;

    return socket_send(client->fd, &message, message_seal(message_init(&message, type, 0)), fd);
}

/* The seals keep the client from shrinking the file under us, or growing it at our expense. */
static int share_page(struct mailbox_end *end)
{
    int fd = memfd_create("irdord-mailbox", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool is_shared = fd >= 0 && fallocate(fd, 0, 0, sizeof(struct mailbox)) == 0 &&
                     fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0 &&
                     (end->shared = mailbox_map(fd)) && pass(end->client, MSG_MAILBOX, fd) == 0;

    if (fd >= 0)
        close(fd);
    return is_shared ? 0 : -1;
}

/* A client that gets none goes on with its socket. */
static void give_mailbox(struct client *client)
{
    struct mailbox_end *end = calloc(1, sizeof(*end));

    if (!end || (end->doorbell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) < 0) {
        free(end);
        return;
    }
    end->client = client;
    client->mailbox = end;
    event_assign(&end->rung, loop, end->doorbell, EV_READ | EV_PERSIST | EV_ET, on_rung, client);
    if (event_add(&end->rung, NULL) < 0 || share_page(end) < 0 ||
        pass(client, MSG_DOORBELL, end->doorbell) < 0)
        mailboxes_forget(client);
}

void mailboxes_expect(struct client *client)
{
    client->notices_due =
        MIN(client->notices_due + 1, HASH_COUNT(client->session->conns) + STRAYS_MAX);
    if (!client->mailbox)
        give_mailbox(client);

    struct mailbox_end *end = client->mailbox;
    if (!end || end->prev)
        return;
    end->shared->wants_ring = false;
    DL_APPEND(unrung, end);
    timer_ensure(&unrung_timer, UNRUNG_MS);
}

void mailboxes_open(void)
{
    timer_init(&unrung_timer, on_unrung_timer, NULL);
}
