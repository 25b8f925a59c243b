#include "commands.h"

#include "active.h"
#include "core/text.h"
#include "listener.h"
#include "own_id.h"
#include "passive.h"
#include "qp_owner.h"
#include "queries.h"
#include "server.h"
#include "session.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

/* The device that fd is open on, or 0. The file is a client's, so its file system is not asked. */
static dev_t character_device(int fd)
{
    struct statx status;

    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0 ||
        !S_ISCHR(status.stx_mode) || (fcntl(fd, F_GETFL) & (O_ACCMODE | O_PATH)) != O_RDWR)
        return 0;
    return makedev(status.stx_rdev_major, status.stx_rdev_minor);
}

static int hello(struct client *client, const struct msg_hello *body, int passed_fd,
                 struct failure *failure)
{
    struct owner owner = {.pid = (uint32_t)client->credentials.pid, .uid = client->credentials.uid};
    struct stat cm;

    if (body->version != PROTOCOL_VERSION)
        return failure_detail(failure, IRDORD_ERR_VERSION, "the client speaks %u, and irdordd %u",
                              body->version, PROTOCOL_VERSION);

    /* A process keeps its connections even if it has since given up the rights that made them. */
    struct session *session = session_find_waiting(owner.pid, body->token);
    if (!session) {
        text_printable(owner.name, sizeof(owner.name), body->name);
        if (server_admit(client, failure) < 0)
            return -1;
        session = session_new(&owner, body->token, failure);
    }
    if (!session)
        return -1;
    client->can_open_cm =
        passed_fd >= 0 && stat(RDMA_CM_PATH, &cm) == 0 && cm.st_rdev == character_device(passed_fd);
    client->session = session;
    session_attach(session, client);
    return 0;
}

static int hold_device(struct session *session, uint32_t device, int *passed_fd,
                       struct failure *failure)
{
    /* The kernel drops a descriptor that we have no room for. The connect can do without. */
    if (*passed_fd < 0)
        return 0;
    if (!character_device(*passed_fd))
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "the descriptor is not a device's");
    if (qp_owner_hold_device(session, device, *passed_fd, failure) < 0)
        return failure->code == IRDORD_ERR_NO_DEVICE ? 0 : -1;
    *passed_fd = -1;
    return 0;
}

static int step(struct conn *conn, enum conn_state expected,
                void (*take)(struct conn *, const struct message *), const struct message *message,
                struct failure *failure)
{
    /* The message crossed the end of its connection, of which the app has been told. */
    if (!conn || conn->state == CONN_CLOSING)
        return 0;
    if (conn->state != expected)
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "type %u came out of turn",
                              message->type);
    take(conn, message);
    return 0;
}

static int begin(struct session *session, bool is_taken,
                 void (*take)(struct session *, const struct message *),
                 const struct message *message, struct failure *failure)
{
    if (is_taken || !id_is_from_client(message->id))
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "the id is not a new one");
    take(session, message);
    return 0;
}

int command_run(struct client *client, const struct message *message, int *passed_fd,
                struct failure *failure)
{
    struct session *session = client->session;

    if ((message->type == MSG_HELLO) != (session == NULL))
        return failure_detail(failure, IRDORD_ERR_PROTOCOL, "HELLO must come first, and once");
    if (!session)
        return hello(client, &message->hello, *passed_fd, failure);

    struct conn *conn = conn_find(session, message->id);
    struct listener *listener;

    switch (message->type) {
    case MSG_HOLD_DEVICE:
        return hold_device(session, message->device.device, passed_fd, failure);
    case MSG_RESOLVE:
        return begin(session, conn, active_resolve, message, failure);
    case MSG_LEND_QP:
        return begin(session, conn, passive_lend_qp, message, failure);
    case MSG_LISTEN:
        return begin(session, listener_find(session, message->id), listener_open, message, failure);
    case MSG_ID_OFFER:
    case MSG_ID_JUDGE:
    case MSG_ID_CONCLUDE:
        return begin(session, false, own_id_decide, message, failure);
    case MSG_REGISTER_QP:
        return step(conn, CONN_RESOLVED, active_register_qp, message, failure);
    case MSG_CONNECT:
        return step(conn, conn && active_can_connect_early(conn) ? conn->state : CONN_RESOLVED,
                    active_connect, message, failure);
    case MSG_READY:
        return step(conn, CONN_REPLIED, active_ready, message, failure);
    case MSG_ACCEPT:
        return step(conn, CONN_REQUESTED, passive_accept, message, failure);
    case MSG_REJECT:
        if (conn)
            conn_close(conn, &message->ending.failure, &message->ending.data);
        return 0;
    case MSG_CLOSE:
        if (conn)
            conn_close(conn, NULL, NULL);
        return 0;
    case MSG_UNLISTEN:
        listener = listener_find(session, message->id);
        if (listener)
            listener_close(listener);
        return 0;
    default:
        query_run(client, message);
        return 0;
    }
}
