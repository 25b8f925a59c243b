/* The one event loop. Events are embedded in their owners, so setting one up cannot fail. */
#pragma once

#include "core/base.h"

#include <event2/event.h>
#include <event2/event_struct.h>

extern struct event_base *loop;

int loop_open(void);

/* Waits for events, and runs their callbacks. */
void loop_turn(void);

/*
 * How many items a descriptor's callback should take. One, unless it ran in the last turn and the
 * loop has not had to wait since. So a lone item costs no empty read. last_turn is the caller's.
 */
unsigned loop_batch(uint64_t *last_turn);

/* An urgent descriptor is served before all others that are ready with it. */
int loop_watch(struct event *event, int fd, bool urgent, event_callback_fn callback, void *arg);

void timer_init(struct event *timer, event_callback_fn callback, void *arg);

/* With no memory to keep the time, the timer fires at once, and without EV_TIMEOUT. */
void timer_start(struct event *timer, uint32_t ms);

/* The same, but a timer that is running keeps its time. */
void timer_ensure(struct event *timer, uint32_t ms);
