#include "devices.h"

#include "cm.h"
#include "core/features.h"
#include "core/text.h"
#include "ledger.h"
#include "listener.h"
#include "log.h"
#include "loop.h"
#include "qp_probe.h"
#include "service.h"
#include "session.h"
#include "settings.h"
#include "status.h"
#include "util/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

#define RESCAN_AGAIN_MS 500
#define LOOK_EVERY_MS 100

struct device *devices;

/* Holding the list keeps librdmacm's contexts open, and its PDs from one id to the next. */
static struct ibv_context **held;
static struct event rescan_timer;
static uint64_t last_look_ns;

static struct device *find(uint32_t index)
{
    struct device *device;

    LL_SEARCH_SCALAR(devices, device, index, index);
    return device;
}

/* udev can rename a device at any time, and libibverbs keeps the name that it first saw. */
static void read_name(struct device *device)
{
    char path[sizeof(device->verbs->device->dev_path) + sizeof("/ibdev")], name[NAME_SIZE];

    (void)snprintf(path, sizeof(path), "%s/ibdev", device->verbs->device->dev_path);

    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%63[^\n]", name) == 1)
        text_printable(device->name, sizeof(device->name), name);
    if (file)
        (void)fclose(file);
}

static bool may_have_infiniband(struct ibv_context *verbs, unsigned port_count)
{
    struct ibv_port_attr port;

    for (unsigned number = 1; number <= port_count; number++)
        if (ibv_query_port(verbs, (uint8_t)number, &port) != 0 ||
            port.link_layer != IBV_LINK_LAYER_ETHERNET)
            return true;
    return false;
}

static int add(struct ibv_context *verbs)
{
    struct ibv_device_attr attr;
    struct device *device;

    if (qp_probe_open() < 0 || ibv_query_device(verbs, &attr) != 0 ||
        !(device = calloc(1, sizeof(*device))))
        return -1;
    device->verbs = verbs;
    device->index = (uint32_t)ibv_get_device_index(verbs->device);
    device->limit[IRDORD_IRD] = (uint32_t)MAX(attr.max_qp_rd_atom, 0);
    device->limit[IRDORD_ORD] = (uint32_t)MAX(attr.max_qp_init_rd_atom, 0);
    device->reported_pool = (uint32_t)MAX(attr.max_res_rd_atom, 0);
    device->features = (uint8_t)features_of_device(&attr);
    if (verbs->device->transport_type == IBV_TRANSPORT_IWARP)
        device->iwarp = iwarp_driver_find(attr.vendor_id);
    else
        device->has_infiniband = may_have_infiniband(verbs, attr.phys_port_cnt);
    text_printable(device->name, sizeof(device->name), ibv_get_device_name(verbs->device));
    device->pool = policy_pool(policy, device->name, device->reported_pool);
    LL_APPEND(devices, device);
    counters.devices++;
    service_status_changed();
    log_message(LOG_INFO, "device %s: IRD %u, ORD %u", device->name, device->limit[IRDORD_IRD],
                device->limit[IRDORD_ORD]);
    return 0;
}

/*
 * Some drivers cannot be removed until every descriptor on them is closed, and librdmacm never
 * closes the host's last device. So the descriptors are swapped from under it, at the price of
 * the few bytes of a PD that it then fails to free.
 */
static void let_go(struct ibv_context *verbs)
{
    int null = open("/dev/null", O_RDONLY | O_CLOEXEC);

    if (null < 0)
        return;
    dup3(null, verbs->cmd_fd, O_CLOEXEC);
    dup3(null, verbs->async_fd, O_CLOEXEC);
    close(null);
}

static void drop(struct device *device)
{
    log_message(LOG_WARNING, "device %s was removed, with %u connections", device->name,
                device->connections);
    listeners_lose_device(device);
    sessions_lose_device(device);
    LL_DELETE(devices, device);
    counters.devices--;
    service_status_changed();
    free(device);
}

static int drop_missing(void)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    struct device *device, *next;

    if (!list)
        return errno == ENOSYS ? 0 : -1;
    LL_FOREACH_SAFE(devices, device, next) {
        struct ibv_device **entry = list;

        while (*entry && (uint32_t)ibv_get_device_index(*entry) != device->index)
            entry++;
        if (!*entry)
            drop(device);
    }
    ibv_free_device_list(list);
    return 0;
}

static bool is_listed(struct ibv_context **list, const struct ibv_context *verbs)
{
    while (*list && *list != verbs)
        list++;
    return *list;
}

static int add_new(void)
{
    struct ibv_context **list = rdma_get_devices(NULL);
    struct device *device;
    int result = 0;

    if (!list) {
        result = errno == ENODEV || errno == ENOSYS ? 0 : -1;
        for (struct ibv_context **verbs = held; !devices && verbs && *verbs; verbs++)
            let_go(*verbs);
        return result;
    }
    /* The old list must stay while it alone keeps a context that we use. */
    LL_FOREACH(devices, device) {
        if (!is_listed(list, device->verbs)) {
            rdma_free_devices(list);
            return -1;
        }
    }
    for (struct ibv_context **verbs = list; *verbs; verbs++)
        if (!find((uint32_t)ibv_get_device_index((*verbs)->device)) && add(*verbs) < 0)
            result = -1;
    if (held)
        rdma_free_devices(held);
    held = list;
    return result;
}

static void rescan(int fd, short what, void *arg)
{
    if (drop_missing() < 0 || add_new() < 0)
        timer_start(&rescan_timer, RESCAN_AGAIN_MS);
    for (struct device *device = devices; device; device = device->next)
        read_name(device);
    ledger_rebuild();
    listeners_review_soon();
}

void devices_rescan_soon(void)
{
    timer_start(&rescan_timer, 0);
}

int devices_open(void)
{
    timer_init(&rescan_timer, rescan, NULL);
    return add_new();
}

void devices_close(void)
{
    struct device *device, *next;

    LL_FOREACH_SAFE(devices, device, next)
        free(device);
    devices = NULL;
    if (held)
        rdma_free_devices(held);
}

/* A new device can be in use before its announcement has been read. */
static struct device *find_afresh(uint32_t index, bool may_look, struct failure *failure)
{
    if (!find(index) && may_look) {
        last_look_ns = clock_now();
        if (add_new() < 0)
            devices_rescan_soon();
    }

    struct device *device = find(index);
    if (!device)
        failure_set(failure, IRDORD_ERR_NO_DEVICE);
    return device;
}

/* A client can name any index, as often as it likes. */
struct device *device_by_index(uint32_t index, struct failure *failure)
{
    return find_afresh(index, clock_now() - last_look_ns > LOOK_EVERY_MS * NS_PER_MS, failure);
}

struct device *device_by_verbs(struct ibv_context *verbs, struct failure *failure)
{
    uint32_t index = verbs ? (uint32_t)ibv_get_device_index(verbs->device) : UNSET;

    return find_afresh(index, verbs != NULL, failure);
}

struct device *device_for_address(const struct address *address, struct failure *failure)
{
    struct rdma_cm_id *id = cm_create_id(CM_FOR_LISTENER, NULL, failure);
    struct address any_port = *address;
    struct device *device = NULL;

    if (!id)
        return NULL;
    any_port.port = 0;
    if (cm_bind(id, &any_port, failure) == 0)
        device = device_by_verbs(id->verbs, failure);
    cm_destroy_id(id, false);
    return device;
}

bool device_may_block(const struct device *device)
{
    for (const struct device *each = devices; each; each = each->next)
        if ((!device || each == device) && each->iwarp && !each->iwarp->only_connect_blocks)
            return true;
    return false;
}
