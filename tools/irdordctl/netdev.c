/* Verbs names a netdev only through a GID, which an iWARP port or one that is down may lack. */
#include "netdev.h"

#include <netlink/attr.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>
#include <rdma/rdma_netlink.h>

static int take_name(struct nl_msg *reply, void *out)
{
    const struct nlattr *name = nlmsg_find_attr(nlmsg_hdr(reply), 0, RDMA_NLDEV_ATTR_NDEV_NAME);

    if (name)
        nla_strlcpy(out, name, IF_NAMESIZE);
    return NL_STOP;
}

char *netdev_of_port(char out[IF_NAMESIZE], int device, unsigned port)
{
    struct nl_sock *sock = nl_socket_alloc();
    struct nl_msg *request =
        nlmsg_alloc_simple(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET), 0);

    *out = '\0';
    if (sock && request && nl_connect(sock, NETLINK_RDMA) == 0 &&
        nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, take_name, out) == 0 &&
        nla_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, (uint32_t)device) == 0 &&
        nla_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, port) == 0 &&
        nl_send_auto(sock, request) >= 0)
        nl_recvmsgs_default(sock);
    nlmsg_free(request);
    nl_socket_free(sock);
    return out;
}
