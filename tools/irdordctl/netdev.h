#pragma once

#include <net/if.h>

/* The netdev under a port of the device with this kernel index, or "". Returns out. */
char *netdev_of_port(char out[IF_NAMESIZE], int device, unsigned port);
