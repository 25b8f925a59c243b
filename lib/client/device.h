/* A context's own handle on one device, opened when the daemon first names it. */
#pragma once

#include "client/context.h"

struct device {
    struct device *next;
    uint32_t index;
    struct ibv_context *verbs;
    struct ibv_device_attr attr;
    uint32_t inline_limit; /* UNSET until a QP has been refused */

    struct ibv_pd *pd;
    struct ibv_comp_channel *channel;
    struct ibv_cq *filler;
    struct cq *open_cqs; /* shared ones that have room, and idle ones */
    unsigned idle_cqs;
    unsigned qps;

    bool is_held; /* by the daemon on this link */
    bool has_app_objects;
    bool is_gone;
    bool was_announced;
};

/* One that is open and still there, or NULL. */
struct device *device_find(const struct irdord *ctx, uint32_t index);

/* The same, but opens it if need be. */
struct device *device_get(struct irdord *ctx, uint32_t index, struct failure *failure);
const char *device_name(const struct device *device);

/* Has the daemon keep our QPs alive, should we exit while it names one to the kernel. */
void device_have_held(struct irdord *ctx, struct device *device);
void devices_forget_holds(struct irdord *ctx);

void device_on_gone(struct irdord *ctx, uint32_t index);

/* For removals that happened while the link was down. */
void devices_find_gone(struct irdord *ctx);

/* A removed device that the app has yet to hear of, or NULL. */
struct device *device_to_announce(const struct irdord *ctx);

/*
 * A removal can wait for our descriptor, so each is closed as soon as nothing uses it. An app that
 * asks for another event has acted on the last.
 */
void devices_close_gone(struct irdord *ctx, bool app_has_acted);
void devices_close_all(struct irdord *ctx);
void devices_disown(struct irdord *ctx);
