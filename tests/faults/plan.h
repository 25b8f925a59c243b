/*
 * Which call goes wrong next. The plan is a file that every process of a walk maps, $FAULT_PLAN.
 * Each round strikes the first call that no earlier round has struck. A call is known by its
 * process, its place in the code and its count there, so threads and races cannot hide one.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* Side a initiates, and side b responds. */
enum party {
    PARTY_APP_A,
    PARTY_APP_B,
    PARTY_DAEMON_A,
    PARTY_DAEMON_B,
    PARTY_NONE,
};

enum blow {
    BLOW_NONE,
    BLOW_FAIL,
    BLOW_KILL,
};

enum moment {
    MOMENT_BEFORE,
    MOMENT_AFTER,
};

struct strike {
    char call[40];
    unsigned long place; /* for addr2line */
    unsigned count;
    enum party party;
    enum moment moment;
    _Atomic pid_t pid;
};

extern const char *const party_names[PARTY_NONE];

/* Whose calls this process makes. It starts as $FAULT_PARTY. */
extern enum party plan_party;

/* Forgets which calls have been struck. */
void plan_restart(void);

/* victims is a mask of parties. A strike disarms the plan. */
void plan_arm(enum blow blow, unsigned victims);
bool plan_is_armed(void);

/* Returns this round's strike, or NULL. */
const struct strike *plan_disarm(void);

/* Whether this call is the one. */
bool plan_strikes(enum blow blow, enum moment moment, const char *call, const void *caller);
