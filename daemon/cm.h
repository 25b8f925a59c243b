/*
 * The rdma_cm channels and their events. Connections live on a channel that systemd also holds.
 * Listeners live on one that dies with the daemon, which frees their ports for its successor.
 */
#pragma once

#include "core/address.h"
#include "core/handshake.h"

#include <rdma/rdma_cma.h>

/* All that is needed of an event, which has been acknowledged. */
struct cm_event {
    enum rdma_cm_event_type type;
    int status;
    struct payload payload;
};

enum cm_use {
    CM_FOR_CONNECTION, /* the context is a struct conn */
    CM_FOR_LISTENER,   /* the context is a struct listener, or NULL */
};

/* A non-blocking channel. Fails with ENODEV while the host has no device. */
struct rdma_event_channel *cm_channel_new(void);
void cm_close(void);

struct rdma_cm_id *cm_create_id(enum cm_use use, void *context, struct failure *failure);

/* Readies an id to outlive the daemon, and gives the kernel's handle for it. */
int cm_keep(struct rdma_cm_id *id, uint32_t *handle, struct failure *failure);

int cm_bind(struct rdma_cm_id *id, const struct address *address, struct failure *failure);

/* Does nothing for UNSET. */
int cm_set_option(struct rdma_cm_id *id, int option, uint32_t value, struct failure *failure);

/* No event of the id is delivered after this. */
void cm_destroy_id(struct rdma_cm_id *id, bool may_block);
