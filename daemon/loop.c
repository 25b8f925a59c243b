#include "loop.h"

#include "util/clock.h"

#define BATCH_MAX 64
#define NO_WAIT_NS (50 * NS_PER_US)

struct event_base *loop;
static uint64_t turns, turn_began, first_batch_at;

int loop_open(void)
{
    loop = event_base_new();
    /* An event starts at the middle priority, which of two is the lower. */
    return loop ? event_base_priority_init(loop, 2) : -1;
}

void loop_turn(void)
{
    turns++;
    turn_began = clock_now();
    first_batch_at = 0;
    event_base_loop(loop, EVLOOP_ONCE);
}

unsigned loop_batch(uint64_t *last_turn)
{
    /* Settled by the turn's first caller, so that one's work does not pass for a wait. */
    if (!first_batch_at)
        first_batch_at = clock_now();

    bool has_backlog = *last_turn + 1 == turns && first_batch_at - turn_began < NO_WAIT_NS;
    *last_turn = turns;
    return has_backlog ? BATCH_MAX : 1;
}

int loop_watch(struct event *event, int fd, bool urgent, event_callback_fn callback, void *arg)
{
    event_assign(event, loop, fd, EV_READ | EV_PERSIST, callback, arg);
    if (urgent)
        event_priority_set(event, 0);
    return event_add(event, NULL);
}

void timer_init(struct event *timer, event_callback_fn callback, void *arg)
{
    evtimer_assign(timer, loop, callback, arg);
}

void timer_start(struct event *timer, uint32_t ms)
{
    struct timeval delay = {.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000L};

    if (evtimer_add(timer, &delay) < 0)
        event_active(timer, 0, 0);
}

void timer_ensure(struct event *timer, uint32_t ms)
{
    if (!evtimer_pending(timer, NULL))
        timer_start(timer, ms);
}
