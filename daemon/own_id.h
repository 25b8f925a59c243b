/* Decisions for an app that makes its own rdma_cm calls. The daemon keeps only the charge. */
#pragma once

#include "conn.h"

/* Takes ID_OFFER, ID_JUDGE and ID_CONCLUDE. Each can be repeated after a restart. */
void own_id_decide(struct session *session, const struct message *message);

/* The same for a question whose answer the caller delivers. */
void own_id_answer(struct session *session, const struct message *message, struct message *answer);
