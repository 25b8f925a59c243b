/*
 * Takes over the last daemon's connections. Their ids move to a channel of our own, which is in
 * systemd's store before the first one moves: a kill at any point leaves each id on some stored
 * channel. They stay apart from librdmacm, because their events carry the dead process's pointers.
 */
#pragma once

#include "conn.h"
#include "service.h"

/* Opens the records, new or inherited. On failure nothing is lost, and the daemon should exit. */
int adopt_all(struct inheritance *inheritance, struct failure *failure);

int adopted_disconnect(const struct conn *conn);
void adopted_destroy(struct conn *conn);
