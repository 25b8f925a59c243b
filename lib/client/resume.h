/* What becomes of connections and listeners when the link to the daemon breaks and comes back. */
#pragma once

#include "client/context.h"

/* The link broke. Ends what no daemon would keep, and puts the rest in doubt. */
void resume_interrupt(struct irdord *ctx, const struct failure *cause);

/* It stays down for now: connects fail, and if is_final, so does all that was in doubt. */
void resume_give_up(struct irdord *ctx, const struct failure *cause, bool is_final);

bool resume_is_needed(const struct irdord *ctx);

/* There is a new link. */
void resume_begin(struct irdord *ctx);
void resume_on_kept(struct irdord *ctx, uint64_t id);
void resume_on_welcome(struct irdord *ctx, uint64_t epoch);
