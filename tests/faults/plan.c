#include "plan.h"

#include <fcntl.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITES 1021

struct site {
    _Atomic unsigned long key;
    atomic_uint calls; /* in this round */
    atomic_uint struck;
};

static struct plan {
    _Atomic enum blow blow;
    atomic_uint victims;
    struct strike strike;
    struct site sites[SITES];
} * plan;

extern const char __executable_start[];

const char *const party_names[PARTY_NONE] = {"app-a", "app-b", "daemon-a", "daemon-b"};
enum party plan_party = PARTY_NONE;

static bool was_armed;

__attribute__((constructor)) static void plan_open(void)
{
    const char *path = getenv("FAULT_PLAN"), *name = getenv("FAULT_PARTY");
    int fd = path ? openat(AT_FDCWD, path, O_RDWR | O_CLOEXEC) : -1;

    if (fd < 0 || posix_fallocate(fd, 0, sizeof(*plan)) != 0 ||
        (plan = mmap64(NULL, sizeof(*plan), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
            MAP_FAILED) {
        perror("the file that $FAULT_PLAN names");
        exit(2);
    }
    close(fd);
    for (enum party party = 0; name && party < PARTY_NONE; party++)
        if (strcmp(name, party_names[party]) == 0)
            plan_party = party;
}

void plan_restart(void)
{
    memset(plan->sites, 0, sizeof(plan->sites));
}

void plan_arm(enum blow blow, unsigned victims)
{
    for (size_t i = 0; i < SITES; i++)
        plan->sites[i].calls = 0;
    plan->strike.pid = 0;
    plan->victims = victims;
    plan->blow = blow;
    was_armed = blow != BLOW_NONE;
}

bool plan_is_armed(void)
{
    return plan->blow != BLOW_NONE;
}

const struct strike *plan_disarm(void)
{
    bool has_struck = atomic_exchange(&plan->blow, BLOW_NONE) == BLOW_NONE && was_armed;

    was_armed = false;
    while (has_struck && !plan->strike.pid)
        sched_yield();
    return has_struck ? &plan->strike : NULL;
}

static struct site *site_of(unsigned long key)
{
    for (size_t i = 0; i < SITES; i++) {
        struct site *site = &plan->sites[(key + i) % SITES];
        unsigned long found = 0;

        if (atomic_compare_exchange_strong(&site->key, &found, key) || found == key)
            return site;
    }
    abort();
}

bool plan_strikes(enum blow blow, enum moment moment, const char *call, const void *caller)
{
    if (!plan || plan->blow != blow || !(plan->victims & 1U << plan_party))
        return false;

    unsigned long place = (unsigned long)caller - (unsigned long)__executable_start;
    struct site *site = site_of(place << 3 | plan_party << 1 | moment);
    if (++site->calls <= site->struck ||
        !atomic_compare_exchange_strong(&plan->blow, &blow, BLOW_NONE))
        return false;

    (void)snprintf(plan->strike.call, sizeof(plan->strike.call), "%s", call);
    plan->strike.place = place;
    plan->strike.count = ++site->struck;
    plan->strike.party = plan_party;
    plan->strike.moment = moment;
    plan->strike.pid = getpid();
    return true;
}
