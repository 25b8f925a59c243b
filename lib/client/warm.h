/*
 * Work moved earlier: pools of resolved connects, and of listeners' spare QPs. They are refilled a
 * step at a time, once the context has been quiet for a moment.
 */
#pragma once

#include "client/listen.h"

/* A prepared connect to this address and of this shape, with the options taken on, or NULL. */
struct irdord_conn *warm_take_connect(struct irdord *ctx, const char *address,
                                      const struct irdord_options *options);

/*
 * An app that connects to one peer twice in a short time is likely to again, so one id is resolved
 * ahead for it. Returns that connect, which has no QP yet, or NULL.
 */
struct irdord_conn *warm_take_hunch(struct irdord *ctx, const char *address,
                                    const struct address *peer,
                                    const struct irdord_options *options);
void warm_drop_hunch(struct irdord *ctx);

void warm_on_resolved(struct irdord_conn *conn);

struct irdord_conn *warm_take_spare(struct irdord_listener *listener, const struct place *place);
void warm_add_place(struct irdord_listener *listener, const struct place *place);
void warm_fill_listener(struct irdord_listener *listener);
void warm_close_listener(struct irdord_listener *listener);

/*
 * Does nothing for a connection in no pool. With a failure, the pool pauses before it tries again.
 */
void warm_leave_pool(struct irdord_conn *conn, const struct failure *failure);

void warm_refill(struct irdord *ctx);

/* A handshake is under way or just done. */
void warm_postpone(struct irdord *ctx);

/*
 * An app without an event loop may never wait in the library, so a close is its moment to refill.
 */
void warm_use_pause(struct irdord *ctx);

/* After a restart, no earlier failure counts. */
void warm_start_over(struct irdord *ctx);

void warm_lose_device(struct irdord *ctx, uint32_t device);
void pools_close_all(struct irdord *ctx);
