/* The same service as server.c for any number of clients at once, from the app's own epoll loop. */
#include "region.h"

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>

struct visitor {
    uint32_t number;
    struct ibv_mr *mr;
};

static void dismiss(struct irdord_conn *conn)
{
    struct visitor *visitor = irdord_conn_context(conn);

    if (visitor && visitor->mr)
        ibv_dereg_mr(visitor->mr);
    free(visitor);
    irdord_conn_close(conn);
}

static int admit(struct irdord_conn *conn)
{
    static uint32_t count;
    struct visitor *visitor = calloc(1, sizeof(*visitor));

    if (!visitor)
        return -1;
    irdord_conn_set_context(conn, visitor);
    visitor->number = htobe32(++count);
    visitor->mr = ibv_reg_mr(irdord_conn_qp(conn)->pd, &visitor->number, sizeof(visitor->number),
                             IBV_ACCESS_REMOTE_READ);
    if (!visitor->mr)
        return -1;

    struct region region = region_of(visitor->mr);
    return irdord_accept_start(conn, &region, sizeof(region));
}

static void handle(const struct irdord_event *event)
{
    struct irdord_conn *conn = event->conn;

    switch (event->type) {
    case IRDORD_EVENT_REQUEST:
        if (admit(conn) < 0) {
            warn("%s", irdord_conn_peer(conn));
            dismiss(conn);
        }
        break;
    case IRDORD_EVENT_ESTABLISHED:
        printf("%s: IRD %u, ORD %u\n", irdord_conn_peer(conn), irdord_conn_terms(conn)->ird,
               irdord_conn_terms(conn)->ord);
        break;
    case IRDORD_EVENT_ENDED:
        printf("%s: %s\n", irdord_conn_peer(conn), event->error->message);
        dismiss(conn);
        break;
    default:
        /* A removed device needs nothing more: all that we make on one goes with a connection. */
        break;
    }
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: %s HOST:PORT", argv[0]);
    setlinebuf(stdout);

    struct irdord *ctx = irdord_open(NULL);
    struct irdord_listener *listener = ctx ? irdord_listen(ctx, argv[1], NULL) : NULL;
    if (!listener)
        errx(1, "%s", irdord_last_error()->message);
    printf("listening on %s\n", irdord_listener_address(listener));

    /* The app's other descriptors would go into the same set. */
    struct epoll_event ready = {.events = EPOLLIN};
    int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0 || epoll_ctl(epoll_fd, EPOLL_CTL_ADD, irdord_fd(ctx), &ready) < 0)
        err(1, "epoll");

    while (epoll_wait(epoll_fd, &ready, 1, -1) >= 0 || errno == EINTR) {
        const struct irdord_event *event;

        while ((event = irdord_next_event(ctx, 0)))
            handle(event);
    }
    err(1, "epoll_wait");
}
