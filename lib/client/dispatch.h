/* Which message of the daemon's goes where. One that crossed a change of state is ignored. */
#pragma once

#include "client/context.h"

void dispatch(struct irdord *ctx, const struct message *message);
