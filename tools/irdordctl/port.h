/* A device's port, in the terms of its own transport. */
#pragma once

#include "output.h"

#include <infiniband/verbs.h>

/* netdev is empty where the port has none. */
json_t *port_describe(enum ibv_transport_type transport, unsigned number,
                      const struct ibv_port_attr *attr, const char *netdev);

void port_print(const json_t *port);
