/* Listeners, and the connections that wait in them until the app takes them. */
#pragma once

#include "client/conn.h"

struct irdord_listener {
    struct irdord_listener *prev, *next;
    struct irdord *ctx;
    uint64_t id;
    struct address address;
    struct irdord_options options;
    struct irdord_conn *arrivals;
    struct failure failure; /* why the daemon would not listen, or IRDORD_OK */
    bool has_listened;
    char address_text[ADDRESS_TEXT_SIZE];
};

struct irdord_listener *listener_find(const struct irdord *ctx, uint64_t id);
void listener_on_message(struct irdord *ctx, const struct message *message);

/* conn now has an event that brings it to the app. These two ignore one that has no listener. */
void listener_note_arrival(struct irdord_conn *conn);
void listener_hand_over(struct irdord_conn *conn);

/* After a restart, all; else those that the daemon could not take back at the time. */
void listeners_resend(struct irdord *ctx, bool all);
void listeners_give_up(struct irdord *ctx, const struct failure *cause);
void listeners_close_all(struct irdord *ctx);
void listeners_disown(struct irdord *ctx);
