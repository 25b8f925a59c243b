/* The configuration in force, and its replacement: all or nothing, and read off the loop. */
#pragma once

#include "core/policy.h"

struct client;

extern struct policy *policy;

/*
 * path may be NULL for the default. fallback_dir, unless NULL, keeps a copy of the last good
 * configuration; with may_fall_back, that copy holds if the file has errors.
 */
int settings_open(const char *path, const char *fallback_dir, bool may_fall_back);
void settings_close(void);

uint64_t settings_loaded_ns(void);

/* asker, unless NULL, gets the errors and the outcome under id. */
void settings_reload(struct client *asker, uint64_t id);
void settings_forget(const struct client *asker);
