/* What a configuration says, entry by entry, and how it becomes a policy. */
#pragma once

#include "core/policy.h"

/* The first two are indexed by IRDORD_IRD and IRDORD_ORD. A boolean is 0 or 1. */
enum setting {
    SETTING_MAX_IRD,
    SETTING_MAX_ORD,
    SETTING_IRD_POOL,
    SETTING_POOL_RESERVE,
    SETTING_IRD_QUOTA,
    SETTING_MAX_CONNECTIONS,
    SETTING_TRAILER,
    SETTING_PEER_IRD,
    SETTING_PEER_ORD,
    SETTING_TOS,
    SETTING_ACK_TIMEOUT,
    SETTING_RETRY_COUNT,
    SETTING_RNR_RETRY_COUNT,
    SETTING_ALLOW_LOW_PORT,
    SETTINGS,
};

/* The bits of ip past length are 0. AF_UNSPEC stands for every peer. */
struct subnet {
    uint8_t family;
    uint8_t ip[16];
    uint8_t length;
};

/* The limits, a device entry or a rule. A number that it does not give is UNSET, a string empty. */
struct policy_rule {
    enum policy_section section;
    uint32_t line;
    char name[NAME_SIZE];

    char device[NAME_SIZE];
    struct subnet peer;
    uint32_t port;
    uint32_t uid;
    char user[NAME_SIZE]; /* the name that gave uid */

    uint32_t settings[SETTINGS];
};

struct policy_draft {
    struct policy_host host; /* policy_build() fills in the counts */
    char socket_group[NAME_SIZE];
    struct policy_rule limits;
    struct policy_rule *rules; /* device entries too; from malloc() */
    size_t count;
};

/* An entry that selects everything and sets nothing. */
struct policy_rule policy_rule_empty(enum policy_section section);

/* What holds when there is no file. */
struct policy_draft policy_draft_default(void);

/* Takes draft->rules, even when it fails. Returns NULL when out of memory. */
struct policy *policy_build(const struct policy_draft *draft);

/* The entries are in an order that does not depend on the one they were given in. */
const struct policy_draft *policy_draft(const struct policy *policy);
