/* What the parts of the scriptable app share. See app.c. */
#pragma once

#include "core/base.h"

#include <infiniband/verbs.h>
#include <irdord.h>
#include <jansson.h>

struct peer {
    struct peer *prev, *next;
    struct irdord_conn *conn;
    bool is_established;
    unsigned posted;
};

enum maker {
    MAKER_LIBRARY,  /* no callbacks */
    MAKER_EXPOSING, /* the library's PD and CQ, and private data that offers the pattern */
    MAKER_OWN,      /* the same on the app's own PD and CQ, with a receive posted */
    MAKER_SRQ,      /* the same on a shared receive queue */
    MAKER_FAILING,
};

extern struct irdord *ctx;
extern struct peer *peers;

extern struct qp_script {
    enum maker maker;
    uint32_t claimed_qp; /* passed off as the QP's number, unless 0 */
    unsigned made, destroyed;
} qp_script;

/* app_report.c */
void say(const char *event, json_t *fields);
void say_error(const char *event, const struct irdord_error *error);
void say_conn(const char *event, struct irdord_conn *conn);
size_t from_hex(uint8_t *bytes, size_t size, const char *hex);

/* app_verbs.c */
void verbs_choose_maker(struct irdord_options *options, const char *name);
void verbs_release(const struct ibv_context *verbs);

/* Posts count requests on every established connection, and waits for all. Returns the failures. */
unsigned verbs_exercise(const char *operation, unsigned count, bool is_quiet);
