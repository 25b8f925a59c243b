/* What each user holds in the daemon, so that no user can use it up. */
#pragma once

#include "core/failure.h"
#include "core/policy.h"

struct user;

struct user *user_get(uint32_t uid);
void user_put(struct user *user);

int user_check(const struct user *user, enum user_limit limit, struct failure *failure);
void user_count(struct user *user, enum user_limit limit, int change);
uint32_t users_total(enum user_limit limit);

/* Root and the daemon's own user may reload, and see what other users hold. */
bool uid_is_operator(uint32_t uid);
