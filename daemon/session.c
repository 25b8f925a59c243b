#include "session.h"

#include "client.h"
#include "devices.h"
#include "listener.h"
#include "qp_owner.h"
#include "users.h"

#include <errno.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define CLOSES_PER_TURN 64

static struct session *sessions;

static void session_free(struct session *session)
{
    HASH_DELETE(hh, sessions, session);
    event_del(&session->reaper);
    record_free(session->record);
    user_put(session->user);
    free(session);
}

static void reap(int fd, short what, void *arg)
{
    struct session *session = arg;
    struct conn *conn, *next;
    unsigned closed = 0;
    bool names_qps = false;

    HASH_ITER(hh, session->conns, conn, next) {
        if (conn->state == CONN_CLOSING) {
            names_qps |= conn->is_iwarp;
            continue;
        }
        conn_close(conn, NULL, NULL);
        if (++closed == CLOSES_PER_TURN)
            break;
    }
    if (closed) {
        timer_start(&session->reaper, 0);
        return;
    }
    if (!names_qps)
        qp_owner_release_device(session, UNSET);
    if (!session->conns)
        session_free(session);
}

void session_lost_conn(struct session *session)
{
    if (session->has_ended)
        timer_ensure(&session->reaper, 0);
}

static void close_listeners(struct session *session)
{
    while (session->listeners)
        listener_close(session->listeners);
}

void session_end(struct session *session)
{
    struct client *client = session->client;

    if (session->has_ended)
        return;
    session->has_ended = true;
    session->client = NULL;
    if (client)
        client_lose_session(client);
    /* No token can resume it now, under this daemon or the next. */
    memset(session->record->session.token, 0, sizeof(session->record->session.token));
    event_del(&session->exit_watch);
    close(event_get_fd(&session->exit_watch));
    close_listeners(session);
    timer_start(&session->reaper, 0);
}

/* The socket alone would not tell: a forked child may hold it, or the library may be away. */
static void on_exit_of_owner(int fd, short what, void *session)
{
    session_end(session);
}

static int watch_owner(struct session *session, struct failure *failure)
{
    struct session_record *record = &session->record->session;
    int fd = (int)syscall(SYS_pidfd_open, record->owner.pid, 0);
    struct stat status;

    if (fd < 0)
        return failure_system(failure, "pidfd_open", errno == EINVAL ? ESRCH : errno);
    if (fstat(fd, &status) < 0 || (record->pid_inode && record->pid_inode != status.st_ino)) {
        close(fd);
        return failure_system(failure, "pidfd_open", ESRCH);
    }
    record->pid_inode = status.st_ino;
    if (loop_watch(&session->exit_watch, fd, false, on_exit_of_owner, session) < 0) {
        close(fd);
        return failure_system(failure, "event_add", ENOMEM);
    }
    return 0;
}

struct session *session_restore(struct record *record, struct failure *failure)
{
    struct session *session = calloc(1, sizeof(*session));

    failure_system(failure, "calloc", ENOMEM);
    if (!session)
        return NULL;
    session->record = record;
    session->index = record_index(record);
    session->owner = &record->session.owner;
    session->user = user_get(session->owner->uid);
    timer_init(&session->reaper, reap, session);
    HASH_ADD(hh, sessions, index, sizeof(session->index), session);
    if (HASH_WAS_ADDED(hh, session)) {
        if (session->user && watch_owner(session, failure) == 0)
            return session;
        HASH_DELETE(hh, sessions, session);
    }
    user_put(session->user);
    free(session);
    return NULL;
}

struct session *session_new(const struct owner *owner, const uint8_t token[16],
                            struct failure *failure)
{
    struct record *record = record_new();

    if (!record) {
        failure_system(failure, "fallocate", errno);
        return NULL;
    }
    record->session.owner = *owner;
    memcpy(record->session.token, token, sizeof(record->session.token));

    struct session *session = session_restore(record, failure);
    if (session)
        record->kind = RECORD_SESSION;
    else
        record_free(record);
    return session;
}

struct session *session_find_waiting(uint32_t pid, const uint8_t token[16])
{
    for (struct session *session = sessions; session; session = session->hh.next)
        if (!session->client && !session->has_ended && session->owner->pid == pid &&
            memcmp(session->record->session.token, token, 16) == 0)
            return session;
    return NULL;
}

struct session *session_at(uint32_t index)
{
    struct session *session;

    HASH_FIND(hh, sessions, &index, sizeof(index), session);
    return session;
}

void session_attach(struct session *session, struct client *client)
{
    struct message message;

    session->client = client;
    for (const struct conn *conn = session->conns; conn; conn = conn->hh.next)
        if (conn->state != CONN_CLOSING)
            session_send(session, message_init(&message, MSG_KEPT, conn->record->id));
    message_init(&message, MSG_WELCOME, 0)->welcome.epoch = records_epoch();
    session_send(session, &message);
}

void session_detach(struct session *session)
{
    struct conn *conn, *next;

    session->client = NULL;
    close_listeners(session);
    HASH_ITER(hh, session->conns, conn, next)
        if (conn->state != CONN_ESTABLISHED && !conn->record->is_own_id)
            conn_end(conn);
}

void session_send(struct session *session, struct message *message)
{
    client_send(session->client, message);
}

void session_send_ended(struct session *session, uint64_t id, const struct failure *failure)
{
    struct message message;

    message_init(&message, MSG_ENDED, id)->ending.failure = *failure;
    session_send(session, &message);
}

bool session_can_open_cm(const struct session *session)
{
    return session->client && session->client->can_open_cm;
}

void sessions_each_conn(void (*visit)(struct conn *, void *), void *arg)
{
    struct conn *conn, *next;

    for (struct session *session = sessions; session; session = session->hh.next)
        HASH_ITER(hh, session->conns, conn, next)
            visit(conn, arg);
}

void sessions_each_listener(void (*visit)(struct listener *, void *), void *arg)
{
    struct listener *listener, *next;

    for (struct session *session = sessions; session; session = session->hh.next)
        DL_FOREACH_SAFE(session->listeners, listener, next)
            visit(listener, arg);
}

static void fail_on_device(struct conn *conn, void *arg)
{
    const struct device *device = arg;
    struct failure failure;

    if (conn->device != device)
        return;
    failure_detail(&failure, IRDORD_ERR_DEVICE_REMOVED, "%s", device->name);
    conn_fail(conn, &failure, NULL);
}

static void abandon_on_device(struct conn *conn, void *device)
{
    if (conn->state == CONN_CLOSING && conn->record->device == ((struct device *)device)->index)
        conn_abandon(conn);
}

void sessions_lose_device(const struct device *device)
{
    struct message message;

    sessions_each_conn(fail_on_device, (void *)device);
    sessions_each_conn(abandon_on_device, (void *)device);
    message_init(&message, MSG_DEVICE_GONE, 0)->device.device = device->index;
    for (struct session *session = sessions; session; session = session->hh.next) {
        qp_owner_release_device(session, device->index);
        if (session_is_resumable(session->record))
            session_send(session, &message);
    }
}

bool session_is_resumable(const struct record *record)
{
    static const uint8_t none[sizeof(record->session.token)];

    return memcmp(record->session.token, none, sizeof(none)) != 0;
}

void sessions_end_all(void)
{
    for (struct session *session = sessions; session; session = session->hh.next)
        session_end(session);
}

bool sessions_are_gone(void)
{
    return !sessions;
}
