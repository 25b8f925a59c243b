/* libfabric's verbs provider, with message endpoints that share a domain, an EQ and a CQ. */
#include "via.h"

#include <err.h>
#include <poll.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(call) check(call, #call)

union cm_event {
    struct fi_eq_cm_entry entry;
    char room[sizeof(struct fi_eq_cm_entry) + UINT8_MAX];
};

static struct fi_info *info;
static struct fid_fabric *fabric;
static struct fid_domain *domain;
static struct fid_eq *eq;
static struct fid_cq *cq;

static void check(ssize_t result, const char *call)
{
    if (result < 0)
        errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int)-result));
}

static void open_fabric(uint64_t flags)
{
    struct fi_info *hints = fi_allocinfo();
    struct fi_eq_attr eq_attr = {.wait_obj = FI_WAIT_UNSPEC};
    struct fi_cq_attr cq_attr = {.size = SHARED_CQ_ENTRIES, .format = FI_CQ_FORMAT_CONTEXT};
    char service[16];

    need(hints, "fi_allocinfo");
    hints->caps = FI_MSG | FI_RMA;
    hints->mode = FI_RX_CQ_DATA;
    hints->ep_attr->type = FI_EP_MSG;
    hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    hints->fabric_attr->prov_name = strdup("verbs");
    hints->tx_attr->size = hints->rx_attr->size = settings.queue;
    hints->tx_attr->iov_limit = hints->rx_attr->iov_limit = 1;
    snprintf(service, sizeof(service), "%u", settings.port);
    CHECK(fi_getinfo(FI_VERSION(1, 17), settings.host, service, flags, hints, &info));
    fi_freeinfo(hints);
    CHECK(fi_fabric(info->fabric_attr, &fabric, NULL));
    CHECK(fi_eq_open(fabric, &eq_attr, &eq, NULL));
    CHECK(fi_domain(fabric, info, &domain, NULL));
    CHECK(fi_cq_open(domain, &cq_attr, &cq, NULL));
}

static struct fid_ep *make_endpoint(struct fi_info *from)
{
    struct fid_ep *endpoint;

    from->tx_attr->size = from->rx_attr->size = settings.queue;
    from->tx_attr->iov_limit = from->rx_attr->iov_limit = 1;
    from->tx_attr->inject_size = 0;
    CHECK(fi_endpoint(domain, from, &endpoint, NULL));
    CHECK(fi_ep_bind(endpoint, &eq->fid, 0));
    CHECK(fi_ep_bind(endpoint, &cq->fid, FI_TRANSMIT | FI_RECV));
    CHECK(fi_enable(endpoint));
    return endpoint;
}

static uint32_t next_event(union cm_event *event)
{
    uint32_t type;

    CHECK(fi_eq_sread(eq, &type, event, sizeof(*event), -1, 0));
    return type;
}

void via_aim(unsigned port)
{
    if (settings.ports > 1 || settings.warm)
        errx(EXIT_FAILURE, "--ports and --warm are not for libfabric");
    if (!fabric)
        open_fabric(0);
}

void via_connect(struct connection **connections, unsigned count)
{
    union cm_event event;

    for (unsigned i = 0; i < count; i++) {
        struct fid_ep *endpoint = make_endpoint(info);

        CHECK(fi_connect(endpoint, info->dest_addr, NULL, 0));
        connections[i] = (struct connection *)endpoint;
    }
    while (count)
        count -= next_event(&event) == FI_CONNECTED;
}

void via_close(struct connection *connection)
{
    struct fid_ep *endpoint = (struct fid_ep *)connection;

    fi_shutdown(endpoint, 0);
    fi_close(&endpoint->fid);
}

void via_pause(unsigned ms)
{
    poll(NULL, 0, (int)ms);
}

struct ibv_qp *via_qp(struct connection *connection, struct region *region)
{
    errx(EXIT_FAILURE, "libfabric does not show its QPs");
}

void via_serve(void)
{
    struct region nothing = {0};
    struct fid_pep *listener;
    union cm_event event;

    open_fabric(FI_SOURCE);
    CHECK(fi_passive_ep(fabric, info, &listener, NULL));
    CHECK(fi_pep_bind(listener, &eq->fid, 0));
    CHECK(fi_listen(listener));
    say_listening();

    for (;;) {
        uint32_t type = next_event(&event);

        if (type == FI_CONNREQ) {
            CHECK(fi_accept(make_endpoint(event.entry.info), &nothing, sizeof(nothing)));
            fi_freeinfo(event.entry.info);
        } else if (type == FI_SHUTDOWN) {
            fi_close(event.entry.fid);
        }
    }
}
