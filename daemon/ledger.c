#include "ledger.h"

#include "conn.h"
#include "devices.h"
#include "session.h"
#include "settings.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static struct usage *usages;

struct usage ledger_usage(const struct policy_budget *budget)
{
    return usages[budget->index];
}

struct policy_subject ledger_subject(const struct conn *conn)
{
    const struct conn_record *record = conn->record;

    return (struct policy_subject){
        .device = conn->device->name,
        .peer = record->peer,
        .uid = conn->session->owner->uid,
        .port = record->role == ROLE_INITIATOR ? record->peer.port : record->local.port,
    };
}

static void add_to_budget(const struct policy_budget *budget, void *arg)
{
    const struct usage *change = arg;

    usages[budget->index].ird += change->ird;
    usages[budget->index].connections += change->connections;
}

/* A change wraps around to subtract. */
static void add(const struct conn *conn, struct usage change)
{
    struct policy_subject subject = ledger_subject(conn);

    conn->device->ird_charged += change.ird;
    conn->device->connections += change.connections;
    policy_each_budget(policy, &subject, add_to_budget, &change);
}

static void set_charge(struct conn *conn, struct usage charge)
{
    struct usage change = {charge.ird - conn->charge.ird,
                           charge.connections - conn->charge.connections};

    if (change.ird || change.connections)
        add(conn, change);
    conn->charge = charge;
}

void ledger_charge(struct conn *conn, uint32_t ird)
{
    set_charge(conn, (struct usage){.ird = ird, .connections = 1});
}

void ledger_refund(struct conn *conn)
{
    set_charge(conn, (struct usage){0});
}

int ledger_resize(uint32_t budget_count)
{
    struct usage *next = calloc(budget_count + 1, sizeof(*next));

    if (!next)
        return -1;
    free(usages);
    usages = next;
    return 0;
}

static void recount(struct conn *conn, void *arg)
{
    if (conn->charge.connections)
        add(conn, conn->charge);
}

void ledger_rebuild(void)
{
    memset(usages, 0, policy_host(policy)->budget_count * sizeof(*usages));
    for (struct device *device = devices; device; device = device->next) {
        device->pool = policy_pool(policy, device->name, device->reported_pool);
        device->ird_charged = device->connections = 0;
    }
    sessions_each_conn(recount, NULL);
}

void ledger_close(void)
{
    for (const struct device *device = devices; device; device = device->next)
        assert(device->ird_charged == 0 && device->connections == 0);
    for (uint32_t i = 0; i < policy_host(policy)->budget_count; i++)
        assert(usages[i].ird == 0 && usages[i].connections == 0);
    free(usages);
    usages = NULL;
}

/* After a reload, more may be in use than there is. */
static uint32_t left(uint32_t size, uint32_t used)
{
    return size - MIN(size, used);
}

struct survey {
    struct view *view;
    struct usage own;
};

static void survey_budget(const struct policy_budget *budget, void *arg)
{
    const struct survey *survey = arg;
    struct view *view = survey->view;
    struct usage used = usages[budget->index];
    uint32_t size = budget->ird_quota.value;
    uint32_t spare = left(size, used.ird - survey->own.ird);

    if (size != UNSET && (!view->quota_rule || spare < view->host.quota.free)) {
        view->host.quota = (struct budget){.size = size, .free = spare};
        view->quota_rule = budget->ird_quota.source;
    }
    if (!survey->own.connections && used.connections >= budget->max_connections.value)
        view->full = &budget->max_connections;
}

void ledger_view(const struct device *device, const struct policy_subject *subject,
                 struct usage own, struct view *view)
{
    struct host *host = &view->host;

    *view = (struct view){
        .host =
            host_default(device->limit[IRDORD_IRD], device->limit[IRDORD_ORD], device->features),
        .device = device,
    };
    policy_decide(policy, subject, &view->verdict);
    for (int direction = IRDORD_IRD; direction <= IRDORD_ORD; direction++) {
        host->policy[direction] = view->verdict.cap[direction].value;
        host->defaults[direction] = policy_host(policy)->defaults[direction];
        host->peer[direction] = view->verdict.peer[direction];
    }
    host->iwarp = device->iwarp;
    host->held = own.ird;
    host->pool = (struct budget){.size = device->pool.size,
                                 .free = left(device->pool.size, device->ird_charged - own.ird),
                                 .reserve = device->pool.reserve};
    policy_each_budget(policy, subject, survey_budget, &(struct survey){view, own});
}

int view_admit(const struct view *view, struct failure *failure)
{
    if (!view->full)
        return 0;
    failure_detail(failure, IRDORD_ERR_CONNECTION_LIMIT, "%s", view->full->source);
    failure->limit_value = view->full->value;
    failure->retryable = view->full->value > 0;
    return -1;
}

void view_name_cause(const struct view *view, struct failure *failure)
{
    const char *name = view->device->name;

    if (failure->side != IRDORD_SIDE_LOCAL ||
        (failure->code != IRDORD_ERR_UNSATISFIABLE && failure->code != IRDORD_ERR_MISSING_FEATURE))
        return;
    if (failure->limit == IRDORD_LIMIT_POLICY)
        name = view->verdict.cap[failure->quantity].source;
    else if (failure->limit == IRDORD_LIMIT_QUOTA && view->quota_rule)
        name = view->quota_rule;
    (void)stpncpy(failure->detail, name, sizeof(failure->detail) - 1);
}
