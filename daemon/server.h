/* The socket that clients connect to, and who may use it. */
#pragma once

#include "client.h"

/* inherited is the last daemon's socket, or -1. */
int server_open(const char *path, int inherited, struct failure *failure);
void server_close(void);

/* Fails for a client in another network namespace, or outside socket_group. */
int server_admit(const struct client *client, struct failure *failure);
