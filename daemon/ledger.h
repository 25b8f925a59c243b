/*
 * The totals of pools, quotas and max_connections. A charge lives in the connection that it pays
 * for, and the totals are only ever the sum of those: a reload or a restart adds them up afresh.
 */
#pragma once

#include "core/policy.h"
#include "core/rule.h"

struct conn;
struct conn_record;
struct device;

struct usage {
    uint32_t ird;
    uint32_t connections;
};

/* What this host brings to one connection, and the entries behind the figures. */
struct view {
    struct host host;
    struct policy_verdict verdict;
    const struct device *device;
    const char *quota_rule;
    const struct policy_cap *full; /* a max_connections that has been reached, or NULL */
};

/* Makes room for another policy's budgets. ledger_rebuild() must follow. */
int ledger_resize(uint32_t budget_count);
void ledger_rebuild(void);
void ledger_close(void);

struct usage ledger_usage(const struct policy_budget *budget);

struct policy_subject ledger_subject(const struct conn *conn);

/* own is what the connection in question is charged already; it is counted as free. */
void ledger_view(const struct device *device, const struct policy_subject *subject,
                 struct usage own, struct view *view);

/* Fails if a rule's max_connections has been reached. */
int view_admit(const struct view *view, struct failure *failure);

/* Adds the name of the device or rule to a refusal that this host caused. */
void view_name_cause(const struct view *view, struct failure *failure);

/* Sets the connection's charge. */
void ledger_charge(struct conn *conn, uint32_t ird);
void ledger_refund(struct conn *conn);
