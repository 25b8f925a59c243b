/*
 * An app that owns its id reports a certain outcome without waiting for an answer. Waking the
 * daemon would cost it more than the message does, so these notices have a socket of their own,
 * which is not watched while they are due. They are collected before anything that they could bear
 * on.
 */
#pragma once

struct client;

int notices_open(void);

/* The client is being given an answer that a notice may follow. */
void notices_expect(struct client *client);

void notices_collect(void);
void notices_forget(struct client *client);
