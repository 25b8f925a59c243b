#include "users.h"

#include "settings.h"
#include "util/hash.h"

#include <assert.h>
#include <unistd.h>

struct user {
    UT_hash_handle hh;
    uint32_t uid;
    uint32_t references;
    uint32_t held[USER_LIMITS];
};

static struct user *users;
static uint32_t totals[USER_LIMITS];

struct user *user_get(uint32_t uid)
{
    struct user *user;

    HASH_FIND(hh, users, &uid, sizeof(uid), user);
    if (!user) {
        user = calloc(1, sizeof(*user));
        if (!user)
            return NULL;
        user->uid = uid;
        HASH_ADD(hh, users, uid, sizeof(uid), user);
        if (!HASH_WAS_ADDED(hh, user)) {
            free(user);
            return NULL;
        }
    }
    user->references++;
    return user;
}

void user_put(struct user *user)
{
    if (!user || --user->references > 0)
        return;
    for (int limit = 0; limit < USER_LIMITS; limit++)
        assert(user->held[limit] == 0);
    HASH_DELETE(hh, users, user);
    free(user);
}

int user_check(const struct user *user, enum user_limit limit, struct failure *failure)
{
    uint32_t most = policy_host(policy)->per_user[limit];

    /* The operator must be able to look into a daemon that is full. */
    if (user->held[limit] < most || (limit == USER_CLIENTS && uid_is_operator(user->uid)))
        return 0;
    failure_detail(failure, IRDORD_ERR_OVERLOADED, "%s", user_limit_key(limit));
    failure->limit_value = most;
    return -1;
}

void user_count(struct user *user, enum user_limit limit, int change)
{
    user->held[limit] += (uint32_t)change;
    totals[limit] += (uint32_t)change;
}

uint32_t users_total(enum user_limit limit)
{
    return totals[limit];
}

bool uid_is_operator(uint32_t uid)
{
    return uid == 0 || uid == geteuid();
}
