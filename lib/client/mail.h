/* The library's end of ipc/mailbox.h. It lasts as long as one socket to the daemon. */
#pragma once

#include "ipc/mailbox.h"

struct mail {
    struct mailbox *box;    /* NULL until the daemon gives one */
    int doorbell;           /* -1 likewise */
    uint32_t messages_sent; /* on the socket */
};

#define MAIL_NONE ((struct mail){.doorbell = -1})

/* For MAILBOX and DOORBELL. The descriptor may be -1. Keeping it sets *fd to -1. */
void mail_take_page(struct mail *mail, int fd);
void mail_take_doorbell(struct mail *mail, int *fd);
void mail_close(struct mail *mail);

/* These are false if the message must go by the socket instead. */
bool mail_ask(struct mail *mail, struct message *question);
bool mail_notify(struct mail *mail, struct message *notice, int socket_fd);
