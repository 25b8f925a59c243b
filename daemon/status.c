#include "status.h"

#include "log.h"
#include "service.h"
#include "settings.h"
#include "users.h"
#include "util/clock.h"

#include <string.h>
#include <unistd.h>

struct status_row counters = {.version = IRDORD_VERSION};

static uint64_t started_ns;

void status_open(void)
{
    started_ns = clock_now();
}

void status_fill(struct status_row *status)
{
    *status = counters;
    status->pid = (uint32_t)getpid();
    status->uptime_ms = (clock_now() - started_ns) / NS_PER_MS;
    status->config_age_ms = (clock_now() - settings_loaded_ns()) / NS_PER_MS;
    status->suppressed_logs = log_suppressed();
    status->survives_restart = service_keeps_state();
    status->rules = policy_host(policy)->rule_count;
    status->clients = users_total(USER_CLIENTS);
    status->listeners = users_total(USER_LISTENERS);
    status->pending = users_total(USER_PENDING) + users_total(USER_REQUESTS);
    status->prepared = users_total(USER_PREPARED);
}
