#include "filter.h"

#include <fnmatch.h>
#include <string.h>

bool filter_device(const struct args *args, const char *name)
{
    return !args->device || fnmatch(args->device, name, 0) == 0;
}

static bool filter_service(const struct args *args, const struct owner *owner, uint16_t port)
{
    return (!args->pid || owner->pid == (uint32_t)args->pid) &&
           (args->uid == UNSET || owner->uid == args->uid) && (!args->port || port == args->port);
}

static bool filter_peer(const struct address *wanted, const struct address *peer)
{
    return wanted->family == AF_UNSPEC ||
           (wanted->family == peer->family && memcmp(wanted->ip, peer->ip, sizeof(peer->ip)) == 0 &&
            wanted->scope == peer->scope && (!wanted->port || wanted->port == peer->port));
}

bool filter_connection(const struct args *args, const struct connection_row *row)
{
    const struct address *service = row->role == ROLE_INITIATOR ? &row->peer : &row->local;

    return filter_service(args, &row->owner, service->port) && filter_device(args, row->device) &&
           filter_peer(&args->peer, &row->peer);
}

/* A wildcard listener is on every device. */
bool filter_listener(const struct args *args, const struct listener_row *row)
{
    return filter_service(args, &row->owner, row->address.port) &&
           (!*row->device || filter_device(args, row->device));
}
