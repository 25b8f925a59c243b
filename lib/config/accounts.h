#pragma once

#include "core/base.h"

/* Looks up a user or a group, which can block. Returns 0, ENOENT, or why the lookup failed. */
int account_find(bool is_group, const char *name, uint32_t *id);
