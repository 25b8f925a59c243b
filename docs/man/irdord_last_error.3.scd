irdord_last_error(3)

# NAME

irdord_last_error - why a call failed

# SYNOPSIS

```
#include <irdord.h>

const struct irdord_error *irdord_last_error(void);
```

# DESCRIPTION

*irdord_last_error*() describes this thread's last failed call. It never returns
NULL. The result and what it points to are valid until the thread's next failing
call, and *again* counts as a failure. A call that succeeds does not clear it.
An ENDED event carries the same struct.

```
struct irdord_error {
    enum irdord_code code;
    const char *name;
    const char *message;
    int errnum;
    bool retryable;
    enum irdord_side side;
    enum irdord_stage stage;
    enum irdord_quantity quantity;
    enum irdord_limit limit;
    uint32_t needed;
    uint32_t available;
    uint32_t limit_value;
    unsigned features;
    const void *data;
    size_t data_len;
};
```

_code_, _name_, _errnum_
	The error, its stable name, and the errno that the call set. *irdord*(7)
	lists them.

_message_
	One printable sentence, for people. Its wording may change.

_retryable_
	The same call may succeed later, with nothing changed by hand.

_side_
	Where the cause lies: *IRDORD_SIDE_LOCAL* or *IRDORD_SIDE_REMOTE*.

_stage_
	For *timed-out*, what was being waited for. After *IRDORD_STAGE\_*:
	*DAEMON*, the local daemon; *ADDRESS* and *ROUTE*, their resolution; *QP*,
	the local app's QP; *CONNECT*, the peer's reply; *LISTENER*, the listening
	app's answer; *ACCEPT*, the initiator's confirmation.

_quantity_, _needed_, _available_
	For *unsatisfiable* and *queue-limit*, what fell short and by how much. The
	quantity is named as this end sees it: a peer that serves too few reads
	gives *IRDORD_ORD*. For *data-too-long*, the data's length and the room.

_limit_, _limit_value_
	Which limit bound, and its value before rounding. After *IRDORD_LIMIT\_*:
	*DEVICE*; *POLICY*, a cap in the configuration; *POOL*, a device's IRD pool;
	*QUOTA*, a rule's *ird_quota*; *PEER_WANT*, one end wants less than the
	other's minimum.

_features_
	For *missing-feature*, the mask of those that are missing.

_data_, _data_len_
	For *rejected-by-app*, the private data of the reject.

# EXAMPLES

```
const struct irdord_error *error = irdord_last_error();

if (error->code == IRDORD_ERR_UNSATISFIABLE && !error->retryable)
    printf("ask for at most %u\\n", error->available);
else
    printf("%s: %s\\n", error->name, error->message);
```

# SEE ALSO

*irdord*(7), *irdord_next_event*(3), *irdord_conn_explain*(3)
