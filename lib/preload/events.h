/* Turns rdma_cm events into what the program is to see. */
#pragma once

#include "preload/state.h"

/* Makes event the reject that a listener's rdma_reject() with no data would have caused. */
void event_make_reject(struct rdma_cm_event *event);

/*
 * For the event that a synchronous call left in its id, which some builds of librdmacm fetch
 * behind our back. Returns 0, or the errno that the event stands for.
 */
int event_filter_completion(struct rdma_cm_event *event);
