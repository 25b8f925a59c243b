#include "census.h"

#include <dirent.h>
#include <err.h>
#include <netlink/attr.h>
#include <netlink/msg.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>

struct tally {
    struct witness *witness;
    struct daemon_census *census;
};

static void add_row(const struct message *row, void *arg)
{
    const struct tally *tally = arg;
    struct daemon_census *census = tally->census;

    if (row->type == MSG_STATUS_ROW) {
        const struct status_row *status = &row->status_row;

        tally->witness->pid = (pid_t)status->pid;
        *census = (struct daemon_census){.clients = status->clients,
                                         .listeners = status->listeners,
                                         .connections = status->connections,
                                         .pending = status->pending,
                                         .prepared = status->prepared};
    } else if (row->type == MSG_DEVICE_ROW) {
        census->pool_ird += row->device_row.ird_charged;
        census->pool_connections += row->device_row.connections;
    } else if (row->type == MSG_BUDGET_ROW) {
        census->quota_ird += row->budget_row.ird_charged;
        census->quota_connections += row->budget_row.connections;
    }
}

int census_of_daemon(struct witness *witness, struct daemon_census *census)
{
    struct tally tally = {witness, census};
    struct query *query = &witness->query;

    if ((query->fd < 0 && query_open(query, witness->socket) < 0) ||
        query_get(query, MSG_GET_STATUS, add_row, &tally) < 0 ||
        query_get(query, MSG_GET_DEVICES, add_row, &tally) < 0 ||
        query_get(query, MSG_GET_BUDGETS, add_row, &tally) < 0)
        return -1;
    census->descriptors = census_of_descriptors(witness->pid);
    return 0;
}

void census_print(const char *title, const struct daemon_census *census)
{
    warnx("%s: %u clients, %u listeners, %u connections, %u pending, %u prepared, pool %u/%u, "
          "quota %u/%u, %u descriptors",
          title, census->clients, census->listeners, census->connections, census->pending,
          census->prepared, census->pool_ird, census->pool_connections, census->quota_ird,
          census->quota_connections, census->descriptors);
}

unsigned census_of_descriptors(pid_t pid)
{
    char path[32];
    unsigned count = 0;

    (void)snprintf(path, sizeof(path), "/proc/%d/fd", pid);

    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

static int take_summary(struct nl_msg *reply, void *arg)
{
    struct nlattr *summary = nlmsg_find_attr(nlmsg_hdr(reply), 0, RDMA_NLDEV_ATTR_RES_SUMMARY);
    struct kernel_census *census = arg;
    int left = nla_len(summary);

    for (struct nlattr *entry = nla_data(summary); nla_ok(entry, left);
         entry = nla_next(entry, &left)) {
        struct nlattr *name =
            nla_find(nla_data(entry), nla_len(entry), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME);
        unsigned count = (unsigned)nla_get_u64(
            nla_find(nla_data(entry), nla_len(entry), RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR));

        if (nla_strcmp(name, "cm_id") == 0)
            census->cm_ids = count;
        else if (nla_strcmp(name, "qp") == 0)
            census->qps = count;
    }
    return NL_OK;
}

struct kernel_census census_of_kernel(uint32_t device)
{
    static struct nl_sock *netlink;
    static struct kernel_census census;
    struct nl_msg *request =
        nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET), 0);

    if (!netlink) {
        netlink = nl_socket_alloc();
        nl_socket_disable_auto_ack(netlink);
        nl_socket_modify_cb(netlink, NL_CB_VALID, NL_CB_CUSTOM, take_summary, &census);
        nl_connect(netlink, NETLINK_RDMA);
    }
    if (nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device) < 0 ||
        nl_send_auto(netlink, request) < 0 || nl_recvmsgs_default(netlink) < 0)
        errx(1, "the kernel does not count its RDMA resources");
    nlmsg_free(request);
    return census;
}
