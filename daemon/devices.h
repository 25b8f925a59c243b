/* The host's RDMA devices, as they come and go. */
#pragma once

#include "core/address.h"
#include "core/policy.h"
#include "core/rule.h"

struct ibv_context;

struct device {
    struct device *next;
    struct ibv_context *verbs;
    const struct iwarp_driver *iwarp; /* NULL on IB and RoCE */
    char name[NAME_SIZE];
    uint32_t index;
    uint32_t limit[2];
    uint32_t reported_pool;
    uint8_t features;
    bool has_infiniband; /* on any port */

    /* The ledger's. */
    struct policy_pool pool;
    uint32_t ird_charged;
    uint32_t connections;
};

extern struct device *devices;

/* Fails if a device that is there could not be taken in. */
int devices_open(void);
void devices_close(void);

/* Takes in new devices, and ends all that depends on those that have gone. */
void devices_rescan_soon(void);

struct device *device_by_index(uint32_t index, struct failure *failure);
struct device *device_by_verbs(struct ibv_context *verbs, struct failure *failure);

/* The device that owns a local address. */
struct device *device_for_address(const struct address *address, struct failure *failure);

/* Whether accepting, or destroying an id, can wait for the network. NULL asks of every device. */
bool device_may_block(const struct device *device);
