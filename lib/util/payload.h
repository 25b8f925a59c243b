/* Between librdmacm's conn_param and the handshake's payload. */
#pragma once

#include "core/handshake.h"

#include <rdma/rdma_cma.h>

static inline void payload_from_param(struct payload *payload, const struct rdma_conn_param *param)
{
    payload->responder_resources = param->responder_resources;
    payload->initiator_depth = param->initiator_depth;
    blob_set(&payload->data, param->private_data, param->private_data_len);
}

/* param then points into payload. Its other members stay. */
static inline void payload_to_param(const struct payload *payload, struct rdma_conn_param *param)
{
    param->responder_resources = payload->responder_resources;
    param->initiator_depth = payload->initiator_depth;
    param->private_data = payload->data.length ? payload->data.bytes : NULL;
    param->private_data_len = payload->data.length;
}

/* Sends the reject that decision calls for, with the app's data if there is any and it fits. */
static inline void payload_reject(struct rdma_cm_id *id, const struct decision *decision,
                                  const struct blob *data)
{
    bool iwarp = id->verbs && id->verbs->device->transport_type == IBV_TRANSPORT_IWARP;
    struct payload payload;
    struct failure failure;

    blob_set(&payload.data, data ? data->bytes : NULL, data ? data->length : 0);
    /* Should this fail, destroying the id sends a bare reject. */
    if (handshake_answer(decision, iwarp, &payload, &failure) == 0)
        (void)rdma_reject(id, payload.data.bytes, payload.data.length);
}
