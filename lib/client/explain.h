/* Says why a work request failed, from the four fields that are valid then. */
#pragma once

#include "client/conn.h"

/* Remembers the connection's first error, which explains the flushes after it. */
void explain_note(struct irdord_conn *conn, const struct ibv_wc *wc);
