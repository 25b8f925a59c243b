/*
 * The daemon's end of ipc/mailbox.h. Waking the daemon for a notice would cost an app more than the
 * notice does. So for a while after each answer its mailbox is not rung, and is looked into before
 * anything that a notice could bear on.
 */
#pragma once

struct client;

void mailboxes_open(void);

/* The client is being given an answer that a notice may follow. */
void mailboxes_expect(struct client *client);

/* Takes the notices that nobody rings for. */
void mailboxes_collect(void);

/* The same, and then all that this client has put in its own. */
void mailboxes_serve(struct client *client);

/* A message from the client's socket has been dealt with. */
void mailboxes_count_message(struct client *client);

void mailboxes_forget(struct client *client);
