#include "guesses.h"

#include "util/hash.h"

#define GUESSES_MAX 16384

/* Each user has guesses of its own, since an app that owns its id reports the answers itself. */
struct key {
    struct address peer;
    uint32_t uid;
};

struct guess_entry {
    UT_hash_handle hh;
    struct key key;
    uint32_t serves;
};

static struct guess_entry *guesses; /* oldest first */

static struct guess_entry *find(const struct policy_subject *subject)
{
    struct key key = {.peer = subject->peer, .uid = subject->uid};
    struct guess_entry *entry;

    HASH_FIND(hh, guesses, &key, sizeof(key), entry);
    return entry;
}

uint32_t guess_recall(const struct policy_subject *subject)
{
    const struct guess_entry *entry = find(subject);

    return entry ? entry->serves : UNSET;
}

void guess_remember(const struct policy_subject *subject, uint32_t serves)
{
    struct guess_entry *entry = find(subject);

    if (entry) {
        entry->serves = serves;
        return;
    }
    if (serves == UNSET)
        return;
    if (HASH_COUNT(guesses) == GUESSES_MAX) {
        entry = guesses;
        HASH_DELETE(hh, guesses, entry);
    } else if (!(entry = malloc(sizeof(*entry)))) {
        return;
    }
    *entry = (struct guess_entry){.key = {subject->peer, subject->uid}, .serves = serves};
    HASH_ADD(hh, guesses, key, sizeof(entry->key), entry);
    if (!HASH_WAS_ADDED(hh, entry))
        free(entry);
}
