#include "config/accounts.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

/* A group's record lists all its members. */
#define RECORD_MAX (64 << 20)

static int find_user(const char *name, uint32_t *id, char *buffer, size_t size)
{
    struct passwd record, *found;
    int error = getpwnam_r(name, &record, buffer, size, &found);

    if (error || !found)
        return error ?: ENOENT;
    *id = found->pw_uid;
    return 0;
}

static int find_group(const char *name, uint32_t *id, char *buffer, size_t size)
{
    struct group record, *found;
    int error = getgrnam_r(name, &record, buffer, size, &found);

    if (error || !found)
        return error ?: ENOENT;
    *id = found->gr_gid;
    return 0;
}

int account_find(bool is_group, const char *name, uint32_t *id)
{
    int error = ERANGE;

    for (size_t size = 4096; error == ERANGE && size <= RECORD_MAX; size *= 4) {
        char *buffer = malloc(size);

        if (!buffer)
            return ENOMEM;
        error = (is_group ? find_group : find_user)(name, id, buffer, size);
        free(buffer);
    }
    return error;
}
