irdord_open(3)

# NAME

irdord_open, irdord_shutdown, irdord_close, irdord_cancel - open and close a
context, and cancel its wait

# SYNOPSIS

```
#include <irdord.h>

struct irdord *irdord_open(const char *socket_path);
void irdord_shutdown(struct irdord *ctx);
void irdord_close(struct irdord *ctx);
void irdord_cancel(struct irdord *ctx);
```

# DESCRIPTION

*irdord_open*() connects to *irdordd*(8) and returns a context, which owns the
connections and listeners made from it. A NULL _socket_path_ means
*$IRDORD_SOCKET* (ignored in a set-user-ID program), else
_/run/irdord/irdord.sock_. It waits up to 10 seconds for a daemon that is
restarting, and fails at once if there is none. No device is opened until a QP
is needed.

*irdord_shutdown*() closes the context's listeners, connections and prepared
connects, and returns once all their QPs are destroyed. That can wait while an
iWARP handshake is in flight, as its QP outlives *irdord_conn_close*(3). The
devices stay open, so this is the time to deregister memory and to free the app's
own PDs and CQs.

*irdord_close*() does the same, and then closes the devices and frees the context.
Both take NULL, and leave errno as it was.

*irdord_cancel*() makes the context's current wait fail with *ECANCELED*, or its
next wait if there is none now. It may be called from any thread and from a
signal handler, until *irdord_close*() begins. A signal alone ends no wait.

# RETURN VALUE

*irdord_open*() returns NULL on failure; see *irdord_last_error*(3).

# ERRORS

*no-daemon* (ENOTCONN)
	Nothing listens on the socket.

*not-permitted* (EACCES)
	The user is not in the daemon's *socket_group*, or the process is in
	another network namespace.

*overloaded* (ENOBUFS)
	The user has reached *max_clients_per_user*.

*version* (EPROTONOSUPPORT)
	The library and the daemon speak different protocols.

*timed-out* (ETIMEDOUT)
	The daemon did not answer.

*invalid* (EINVAL)
	The path is longer than 107 bytes.

# EXAMPLES

```
ctx = irdord_open(NULL);
if (!ctx)
    errx(1, "%s", irdord_last_error()->message);
/* ... */
irdord_close(ctx);
```

# SEE ALSO

*irdord*(7), *irdord_connect*(3), *irdord_listen*(3), *irdord_next_event*(3)
