#include "ipc/mailbox.h"

#include "util/clock.h"

#include <assert.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static_assert(offsetof(struct message, own_id) +
                      MAX(sizeof(struct msg_own_id), sizeof(struct msg_id_decision)) <=
                  sizeof(struct mailbox_slot),
              "a slot holds any question or answer");

struct mailbox *mailbox_map(int fd)
{
    void *page = mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    return page == MAP_FAILED ? NULL : page;
}

void mailbox_unmap(struct mailbox *mailbox)
{
    if (mailbox)
        munmap(mailbox, sizeof(*mailbox));
}

void mailbox_write(struct mailbox_slot *slot, struct message *message)
{
    memcpy(slot->bytes, message, message_seal(message));
}

int mailbox_read(const struct mailbox_slot *slot, bool from_daemon, struct message *message,
                 struct failure *failure)
{
    struct packet packet;

    memcpy(packet.bytes, slot->bytes, sizeof(slot->bytes));
    packet.size = sizeof(slot->bytes);
    packet.offset = 0;
    return packet_next(&packet, from_daemon, message, failure) > 0 ? 0 : -1;
}

/* Not a semaphore: sem_post() aborts on one that the other process has scribbled on. */
void mailbox_wake(struct mailbox *mailbox, uint32_t question)
{
    mailbox->answered = question;
    if (mailbox->sleeps)
        syscall(SYS_futex, &mailbox->answered, FUTEX_WAKE, 1);
}

bool mailbox_wait(struct mailbox *mailbox, long timeout_ms)
{
    struct timespec timeout = {.tv_nsec = timeout_ms * (long)NS_PER_MS};
    uint32_t answered = mailbox->answered;

    if (answered != mailbox->asked) {
        mailbox->sleeps = true;
        syscall(SYS_futex, &mailbox->answered, FUTEX_WAIT, answered, &timeout);
        mailbox->sleeps = false;
    }
    return mailbox->answered == mailbox->asked;
}
