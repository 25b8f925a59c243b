#include "server.h"

#include "ipc/socket.h"
#include "service.h"
#include "settings.h"
#include "users.h"
#include "workers.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 32
#define ACCEPT_AGAIN_MS 100

static struct sockaddr_un address;
static int listening = -1;
static int spare = -1; /* given up to tell a client that the descriptors have run out */
static uint64_t our_namespace;
static struct event readable, pause_timer;

static int namespace_of(int fd, uint64_t *cookie)
{
    socklen_t length = sizeof(*cookie);

    return getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, cookie, &length);
}

static bool is_in_group(const struct client *client, gid_t group)
{
    static gid_t groups[NGROUPS_MAX];
    socklen_t size = sizeof(groups);

    if (getsockopt(client->fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    for (size_t i = 0; i < size / sizeof(gid_t); i++)
        if (groups[i] == group)
            return true;
    return client->credentials.gid == group;
}

int server_admit(const struct client *client, struct failure *failure)
{
    uint32_t group = policy_host(policy)->socket_gid;
    uint64_t theirs;

    /* Ids resolve in the daemon's namespace, which would be a way out of the client's. */
    if (namespace_of(client->fd, &theirs) < 0 || theirs != our_namespace)
        return failure_detail(failure, IRDORD_ERR_NOT_PERMITTED,
                              "irdordd serves only its own network namespace");
    if (group != UNSET && !uid_is_operator(client->credentials.uid) && !is_in_group(client, group))
        return failure_detail(failure, IRDORD_ERR_NOT_PERMITTED,
                              "irdordd serves only the members of its socket_group");
    return 0;
}

static void on_pause_over(int fd, short what, void *arg)
{
    if (event_add(&readable, NULL) < 0)
        timer_start(&pause_timer, ACCEPT_AGAIN_MS);
}

/* The spare is taken back at once, before anything else can have its place. */
static bool refuse_with_spare(int error)
{
    struct failure failure;

    close(spare);

    int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), saved = errno;
    if (fd >= 0) {
        failure_system(&failure, "irdordd", error);
        client_say_goodbye(fd, &failure);
        close(fd);
    }
    spare = fcntl(listening, F_DUPFD_CLOEXEC, 0);
    errno = saved;
    return fd >= 0;
}

static bool accept_one(void)
{
    int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    struct failure failure;

    if (fd < 0)
        return (errno == EMFILE || errno == ENFILE) && spare >= 0 && refuse_with_spare(errno);
    if (client_new(fd, &failure) < 0) {
        client_say_goodbye(fd, &failure);
        workers_close_fd(fd);
    }
    return true;
}

static void on_readable(int fd, short what, void *arg)
{
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        if (spare < 0)
            spare = fcntl(listening, F_DUPFD_CLOEXEC, 0);
        if (accept_one())
            continue;
        if (errno != EAGAIN) {
            event_del(&readable);
            timer_start(&pause_timer, ACCEPT_AGAIN_MS);
        }
        return;
    }
}

static int bind_socket(struct failure *failure)
{
    struct sockaddr_un directory = address;
    struct stat status;
    int other = socket_connect(&address, failure);

    if (other >= 0) {
        close(other);
        return failure_detail(failure, IRDORD_ERR_ADDRESS_IN_USE, "another irdordd is running");
    }
    if (lstat(address.sun_path, &status) == 0 && S_ISSOCK(status.st_mode))
        unlink(address.sun_path);

    /* Like rdma_cm itself, the socket is open to all. */
    mode_t mask = umask(0);
    (void)mkdir(dirname(directory.sun_path), 0755);
    umask(0111);
    listening = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool is_bound =
        listening >= 0 && bind(listening, (struct sockaddr *)&address, sizeof(address)) == 0;
    umask(mask);
    if (!is_bound || listen(listening, SOMAXCONN) < 0)
        return failure_system(failure, "bind", errno);
    /* While systemd holds the socket, a client that connects waits for the next daemon. */
    return service_store_socket(listening, failure);
}

int server_open(const char *path, int inherited, struct failure *failure)
{
    listening = inherited;
    if (socket_address(&address, path, failure) < 0 || (listening < 0 && bind_socket(failure) < 0))
        return -1;
    if (namespace_of(listening, &our_namespace) < 0)
        return failure_system(failure, "SO_NETNS_COOKIE (Linux 5.14)", errno);
    timer_init(&pause_timer, on_pause_over, NULL);
    spare = fcntl(listening, F_DUPFD_CLOEXEC, 0);
    if (fcntl(listening, F_SETFL, O_NONBLOCK) < 0 ||
        loop_watch(&readable, listening, false, on_readable, NULL) < 0)
        return failure_system(failure, "event_add", errno);
    return 0;
}

void server_close(void)
{
    event_del(&readable);
    event_del(&pause_timer);
    unlink(address.sun_path);
    close(listening);
    close(spare);
}
