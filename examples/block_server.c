/*
 * Serves a file or a disk to any number of example-block-clients, until SIGINT or SIGTERM.
 * It brings its own PD and CQ, and registers the file once on each device that a client arrives on.
 */
#include "region.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

struct device {
    LIST_ENTRY(device) link;
    struct ibv_context *verbs;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
    struct ibv_mr *mr;
};

struct server {
    void *bytes;
    size_t size;
    LIST_HEAD(, device) devices;
};

static struct irdord *ctx; /* global for the signal handler */

static void device_free(struct device *device)
{
    if (device->mr)
        ibv_dereg_mr(device->mr);
    if (device->cq)
        ibv_destroy_cq(device->cq);
    if (device->pd)
        ibv_dealloc_pd(device->pd);
    free(device);
}

static struct device *device_find(const struct server *server, const struct ibv_context *verbs)
{
    struct device *device = LIST_FIRST(&server->devices);

    while (device && device->verbs != verbs)
        device = LIST_NEXT(device, link);
    return device;
}

static struct device *device_add(struct server *server, struct ibv_context *verbs)
{
    struct device *device = malloc(sizeof(*device));

    if (!device)
        return NULL;
    *device = (struct device){.verbs = verbs};
    /* This end posts nothing, so the smallest CQ does for all its QPs. */
    if (!(device->pd = ibv_alloc_pd(verbs)) ||
        !(device->cq = ibv_create_cq(verbs, 1, NULL, NULL, 0)) ||
        !(device->mr =
              ibv_reg_mr(device->pd, server->bytes, server->size, IBV_ACCESS_REMOTE_READ))) {
        warn("cannot use %s", ibv_get_device_name(verbs->device));
        device_free(device);
        return NULL;
    }
    LIST_INSERT_HEAD(&server->devices, device, link);
    return device;
}

static void device_remove(struct device *device)
{
    if (!device)
        return;
    LIST_REMOVE(device, link);
    device_free(device);
}

static struct ibv_qp *create_qp(struct irdord_conn *conn, struct ibv_context *verbs,
                                struct ibv_qp_init_attr *attr, void *server)
{
    struct device *device = device_find(server, verbs);

    if (!device && !(device = device_add(server, verbs)))
        return NULL;

    /* The key differs from device to device, so the reply's data is set here. */
    struct region region = region_of(device->mr);
    irdord_conn_set_data(conn, &region, sizeof(region));

    attr->send_cq = attr->recv_cq = device->cq;
    return irdord_conn_create_qp(conn, device->pd, attr);
}

static void destroy_qp(struct irdord_conn *conn, struct ibv_qp *qp, void *server)
{
    ibv_destroy_qp(qp);
}

static void map_file(struct server *server, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

    if (size == 0)
        errx(1, "%s is empty", path);
    if (size < 0 || (server->bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0)) == MAP_FAILED)
        err(1, "%s", path);
    server->size = size;
    close(fd);
}

static struct irdord_listener *start_listening(struct server *server, const char *address)
{
    struct irdord_options *options = irdord_options_new();

    if (!options)
        return NULL;
    /* Serve as many reads at once as each client wants and this host allows, and issue none. */
    irdord_options_set_range(options, IRDORD_IRD, IRDORD_MOST, 1);
    irdord_options_set_range(options, IRDORD_ORD, 0, 0);
    irdord_options_set_range(options, IRDORD_SEND_QUEUE, 1, 1);
    irdord_options_set_range(options, IRDORD_RECV_QUEUE, 1, 1);
    irdord_options_set_qp_callbacks(options, create_qp, destroy_qp, server);
    irdord_options_set_auto_accept(options, true);

    struct irdord_listener *listener = irdord_listen(ctx, address, options);
    irdord_options_free(options);
    return listener;
}

static void handle(struct server *server, const struct irdord_event *event)
{
    if (event->type == IRDORD_EVENT_ESTABLISHED) {
        printf("%s: serving %u reads at once\n", irdord_conn_peer(event->conn),
               irdord_conn_terms(event->conn)->ird);
    } else if (event->type == IRDORD_EVENT_ENDED) {
        printf("%s: %s\n", irdord_conn_peer(event->conn), event->error->message);
        irdord_conn_close(event->conn);
    } else if (event->type == IRDORD_EVENT_DEVICE_REMOVED) {
        device_remove(device_find(server, event->verbs));
    }
}

static void on_signal(int number)
{
    irdord_cancel(ctx);
}

int main(int argc, char **argv)
{
    struct sigaction stop = {.sa_handler = on_signal};
    struct server server = {0};
    const struct irdord_event *event;

    if (argc != 3)
        errx(2, "usage: %s HOST:PORT FILE", argv[0]);
    setlinebuf(stdout);
    map_file(&server, argv[2]);

    ctx = irdord_open(NULL);
    struct irdord_listener *listener = ctx ? start_listening(&server, argv[1]) : NULL;
    if (!listener)
        errx(1, "%s", irdord_last_error()->message);
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    printf("listening on %s\n", irdord_listener_address(listener));

    while ((event = irdord_next_event(ctx, -1)))
        handle(&server, event);

    /* First the QPs, then what they used, and last the context, which closes the devices. */
    stop.sa_handler = SIG_DFL;
    sigaction(SIGINT, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    irdord_shutdown(ctx);
    for (struct device *device = LIST_FIRST(&server.devices), *next; device; device = next) {
        next = LIST_NEXT(device, link);
        device_remove(device);
    }
    irdord_close(ctx);
    return 0;
}
