#include "client/device.h"

#include "client/connect.h"
#include "client/cq.h"
#include "client/warm.h"
#include "core/features.h"

#include <errno.h>
#include <stdlib.h>
#include <utlist.h>

/*
 * siw's library takes one mmap offset, 0x90000, for "invalid", and fails the queue that lands on
 * it. A CQ of this many 32-byte entries, made first, covers that offset.
 */
#define SIW_FILLER_ENTRIES 32767

static struct ibv_device *find_in(struct ibv_device **list, uint32_t index)
{
    while (*list && (uint32_t)ibv_get_device_index(*list) != index)
        list++;
    return *list;
}

static int open_verbs(struct device *device, struct failure *failure)
{
    struct ibv_device **list = ibv_get_device_list(NULL);

    if (!list)
        return failure_system(failure, "ibv_get_device_list", errno);

    struct ibv_device *found = find_in(list, device->index);
    if (!found)
        failure_detail(failure, IRDORD_ERR_NO_DEVICE, "this process cannot see the device");
    else if (!(device->verbs = ibv_open_device(found)))
        failure_system(failure, "ibv_open_device", errno);
    ibv_free_device_list(list);
    if (!device->verbs)
        return -1;

    int error = ibv_query_device(device->verbs, &device->attr);
    if (error)
        return failure_system(failure, "ibv_query_device", error);
    if (device->attr.vendor_id == VENDOR_SIW &&
        !(device->filler = ibv_create_cq(device->verbs, SIW_FILLER_ENTRIES, NULL, NULL, 0)))
        return failure_system(failure, "ibv_create_cq", errno);
    return 0;
}

static void device_free(struct device *device)
{
    cqs_close(device);
    if (device->filler)
        ibv_destroy_cq(device->filler);
    if (device->pd)
        ibv_dealloc_pd(device->pd);
    if (device->verbs)
        ibv_close_device(device->verbs);
    free(device);
}

struct device *device_find(const struct irdord *ctx, uint32_t index)
{
    struct device *device = ctx->devices;

    while (device && (device->index != index || device->is_gone))
        device = device->next;
    return device;
}

struct device *device_get(struct irdord *ctx, uint32_t index, struct failure *failure)
{
    struct device *device = device_find(ctx, index);

    if (device)
        return device;
    device = calloc(1, sizeof(*device));
    if (!device) {
        failure_system(failure, "calloc", ENOMEM);
        return NULL;
    }
    device->index = index;
    device->inline_limit = UNSET;
    if (open_verbs(device, failure) < 0) {
        device_free(device);
        return NULL;
    }
    LL_PREPEND(ctx->devices, device);
    return device;
}

const char *device_name(const struct device *device)
{
    return ibv_get_device_name(device->verbs->device);
}

void device_have_held(struct irdord *ctx, struct device *device)
{
    struct message message;

    if (device->is_held)
        return;
    message_init(&message, MSG_HOLD_DEVICE, 0)->device.device = device->index;
    link_send(ctx, &message, device->verbs->cmd_fd);
    device->is_held = true;
}

void devices_forget_holds(struct irdord *ctx)
{
    for (struct device *device = ctx->devices; device; device = device->next)
        device->is_held = false;
}

void device_on_gone(struct irdord *ctx, uint32_t index)
{
    connect_lose_device(ctx, index);
    warm_lose_device(ctx, index);
    for (struct device *device = ctx->devices; device; device = device->next)
        device->is_gone |= device->index == index;
}

void devices_find_gone(struct irdord *ctx)
{
    struct ibv_device **list = ctx->devices ? ibv_get_device_list(NULL) : NULL;

    if (!list)
        return;
    for (struct device *device = ctx->devices; device; device = device->next) {
        if (!find_in(list, device->index)) {
            warm_lose_device(ctx, device->index);
            device->is_gone = true;
        }
    }
    ibv_free_device_list(list);
}

/* The app could not yet free the CQ or PD of such a QP. */
static bool has_parked_qp(const struct irdord *ctx, const struct device *device)
{
    for (const struct irdord_conn *conn = ctx->timed; conn; conn = conn->next)
        if (conn->state == CONN_PARKED && conn->device == device)
            return true;
    return false;
}

struct device *device_to_announce(const struct irdord *ctx)
{
    struct device *device = ctx->devices;

    while (device && (!device->is_gone || device->was_announced || has_parked_qp(ctx, device)))
        device = device->next;
    return device;
}

void devices_close_gone(struct irdord *ctx, bool app_has_acted)
{
    struct device *device, *next;

    LL_FOREACH_SAFE(ctx->devices, device, next) {
        device->has_app_objects &= !(device->was_announced && app_has_acted);
        if (!device->is_gone || device->qps || device->has_app_objects)
            continue;
        /* The app still has memory registered. */
        if (device->pd && ibv_dealloc_pd(device->pd) == EBUSY)
            continue;
        device->pd = NULL;
        LL_DELETE(ctx->devices, device);
        device_free(device);
    }
}

void devices_close_all(struct irdord *ctx)
{
    struct device *device, *next;

    LL_FOREACH_SAFE(ctx->devices, device, next)
        device_free(device);
    ctx->devices = NULL;
}

void devices_disown(struct irdord *ctx)
{
    /* They stay allocated: destroying a verbs object here would destroy the parent's. */
    ctx->devices = NULL;
}

int irdord_device_features(struct ibv_context *verbs)
{
    struct ibv_device_attr attr;
    int error = ibv_query_device(verbs, &attr);

    return error ? error_raise_system("ibv_query_device", error) : (int)features_of_device(&attr);
}
