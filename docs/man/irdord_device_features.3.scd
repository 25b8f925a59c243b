irdord_device_features(3)

# NAME

irdord_device_features - which optional capabilities a device has

# SYNOPSIS

```
#include <irdord.h>

int irdord_device_features(struct ibv_context *verbs);
```

# DESCRIPTION

*irdord_device_features*() returns the mask of the features that _verbs_ has. It
takes any open device, and needs neither a context nor the daemon.

[[ *IRDORD_FEATURE\_*
:[ *Capability*
:[ *Needs*
|  ATOMICS
:  fetch-and-add, compare-and-swap
:  both ends
|  SEND_INVALIDATE
:  send with invalidate
:  both ends
|  SRQ
:  shared receive queues
:  this device
|  MEMORY_WINDOWS
:  memory windows
:  this device
|  FAST_REGISTRATION
:  fast registration of memory
:  this device

For a feature that needs both ends, go by the connection's _features_; see
*irdord_conn_terms*(3).

# RETURN VALUE

The mask, or -1.

# ERRORS

*system*
	*ibv_query_device*(3) failed, and errno is its own.

# EXAMPLES

```
int features = irdord_device_features(irdord_conn_qp(conn)->context);

if (features >= 0 && (features & IRDORD_FEATURE_SRQ))
    puts("this device has shared receive queues");
```

# SEE ALSO

*irdord*(7), *irdord_options_set_features*(3)
