#include "notices.h"

#include "client.h"
#include "ipc/socket.h"
#include "own_id.h"
#include "session.h"

#include <sys/epoll.h>
#include <unistd.h>

/* The longest that a notice waits when nothing else happens. */
#define UNWATCHED_MS 50

/* Notices that may still come for connections that the daemon has ended. */
#define STRAYS_MAX 4096

static int sockets = -1; /* an epoll set */
static uint64_t all_due;
static struct event readable, watch_again;

static void collect(void);

static void set_due(struct client *client, unsigned count)
{
    all_due = all_due - client->notices_due + count;
    client->notices_due = count;
}

static void on_readable(int fd, short what, void *arg)
{
    collect();
}

static void on_watch_again(int fd, short what, void *arg)
{
    /* With no memory for that, they are still collected before they matter. */
    (void)event_add(&readable, NULL);
}

int notices_open(void)
{
    timer_init(&watch_again, on_watch_again, NULL);
    sockets = epoll_create1(EPOLL_CLOEXEC);
    return sockets < 0 ? -1 : loop_watch(&readable, sockets, false, on_readable, NULL);
}

void notices_forget(struct client *client)
{
    set_due(client, 0);
    if (client->notices_fd < 0)
        return;
    epoll_ctl(sockets, EPOLL_CTL_DEL, client->notices_fd, NULL);
    workers_close_fd(client->notices_fd);
    client->notices_fd = -1;
}

/* A client that gets none sends its notices the ordinary way. */
static void give_socket(struct client *client)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
    struct message message;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return;
    client->notices_fd = ends[0];
    message_init(&message, MSG_NOTICE_SOCKET, 0);
    if (epoll_ctl(sockets, EPOLL_CTL_ADD, ends[0], &event) < 0 ||
        socket_send(client->fd, &message, message_seal(&message), ends[1]) < 0)
        notices_forget(client);
    close(ends[1]);
}

void notices_expect(struct client *client)
{
    if (client->notices_fd < 0)
        give_socket(client);
    set_due(client, MIN(client->notices_due + 1, HASH_COUNT(client->session->conns) + STRAYS_MAX));
    event_del(&readable);
    timer_start(&watch_again, UNWATCHED_MS);
}

static int take_notice(struct client *client, struct packet *packet, struct failure *failure)
{
    struct message message;

    if (packet_next(packet, false, &message, failure) < 0)
        return -1;
    if ((message.type != MSG_ID_JUDGE && message.type != MSG_ID_CONCLUDE) ||
        !message.own_id.is_notice || packet->offset != packet->size || !client->notices_due)
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "no such notice is due");
    set_due(client, client->notices_due - 1);
    own_id_decide(client->session, &message);
    return 0;
}

static void collect_from(struct client *client)
{
    static struct packet packet;
    struct failure failure;
    int result, passed_fd;

    do {
        result = socket_receive(client->notices_fd, &packet, &passed_fd);
        workers_close_fd(passed_fd);
        if (result > 0 && take_notice(client, &packet, &failure) < 0) {
            /* The caller may be serving this very client, so the loop is left to free it. */
            client_say_goodbye(client->fd, &failure);
            shutdown(client->fd, SHUT_RDWR);
            result = -1;
        }
    } while (result > 0);
    if (result < 0)
        notices_forget(client);
}

static void collect(void)
{
    struct epoll_event ready[64];

    for (int count = ARRAY_SIZE(ready); count == ARRAY_SIZE(ready);) {
        count = epoll_wait(sockets, ready, ARRAY_SIZE(ready), 0);
        for (int i = 0; i < count; i++)
            collect_from(ready[i].data.ptr);
    }
}

void notices_collect(void)
{
    if (all_due)
        collect();
}
