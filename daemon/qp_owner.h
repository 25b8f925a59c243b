/* The kernel takes any QP number, so a client's must be shown to be its own, and kept alive. */
#pragma once

#include "session.h"

/* Keeps fd, the client's handle on a device, so that its QPs outlast our calls that name them. */
int qp_owner_hold_device(struct session *session, uint32_t device, int fd, struct failure *failure);

/* UNSET stands for every device. */
void qp_owner_release_device(struct session *session, uint32_t device);

/* Fails unless the session's process may have the daemon use this QP for the attempt. */
int qp_owner_check(const struct conn *conn, uint32_t qp_number, struct failure *failure);
