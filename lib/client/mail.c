#include "client/mail.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

void mail_close(struct mail *mail)
{
    mailbox_unmap(mail->box);
    if (mail->doorbell >= 0)
        close(mail->doorbell);
    *mail = MAIL_NONE;
}

/* A daemon that could not send the doorbell starts again with another page. */
void mail_take_page(struct mail *mail, int fd)
{
    if (mail->doorbell < 0) {
        mailbox_unmap(mail->box);
        mail->box = mailbox_map(fd);
    }
}

void mail_take_doorbell(struct mail *mail, int *fd)
{
    if (mail->box && mail->doorbell < 0) {
        mail->doorbell = *fd;
        *fd = -1;
    }
}

bool mail_ask(struct mail *mail, struct message *question)
{
    struct mailbox *box = mail->box;

    if (mail->doorbell < 0 || box->taken != mail->messages_sent || box->answered != box->asked)
        return false;
    mailbox_write(&box->question, question);
    box->asked++;
    eventfd_write(mail->doorbell, 1);
    return true;
}

bool mail_notify(struct mail *mail, struct message *notice, int socket_fd)
{
    struct mailbox *box = mail->box;
    struct pollfd hang_up = {.fd = socket_fd};

    if (mail->doorbell < 0 || box->posted - box->collected == MAILBOX_NOTICES ||
        poll(&hang_up, 1, 0) != 0)
        return false;
    mailbox_write(&box->notices[box->posted % MAILBOX_NOTICES], notice);
    box->posted++;
    if (box->wants_ring)
        eventfd_write(mail->doorbell, 1);
    return true;
}
