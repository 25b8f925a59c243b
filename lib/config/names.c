#include "config/names.h"

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct names {
    uint32_t number;
    UT_hash_handle hh;
};

const uint32_t *names_find(const struct names *names, const char *name)
{
    const struct names *found;

    HASH_FIND_STR(names, name, found);
    return found ? &found->number : NULL;
}

int names_add(struct names **names, const char *name, uint32_t number)
{
    struct names *entry = calloc(1, sizeof(*entry));

    if (!entry)
        return -1;
    entry->number = number;
    HASH_ADD_KEYPTR(hh, *names, name, strlen(name), entry);
    if (entry->hh.tbl)
        return 0;
    free(entry);
    return -1;
}

void names_free(struct names *names)
{
    struct names *entry = names;

    HASH_CLEAR(hh, names);
    while (entry) {
        struct names *next = entry->hh.next;

        free(entry);
        entry = next;
    }
}
