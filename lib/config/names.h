/* A map from a name to a number. NULL is the empty one. */
#pragma once

#include "core/base.h"

struct names;

/* Returns NULL when the name is not in the map. */
const uint32_t *names_find(const struct names *names, const char *name);

/* name must outlive the map. Returns -1 when out of memory. */
int names_add(struct names **names, const char *name, uint32_t number);
void names_free(struct names *names);
