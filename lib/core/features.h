/* The optional capabilities of a device, as masks of enum irdord_feature. */
#pragma once

#include "core/base.h"

#include <irdord.h>

#define FEATURES_SHARED (IRDORD_FEATURE_ATOMICS | IRDORD_FEATURE_SEND_INVALIDATE)
#define FEATURES_LOCAL \
    (IRDORD_FEATURE_SRQ | IRDORD_FEATURE_MEMORY_WINDOWS | IRDORD_FEATURE_FAST_REGISTRATION)
#define FEATURES_ALL (FEATURES_SHARED | FEATURES_LOCAL)
#define FEATURES_TEXT_SIZE 80

struct ibv_device_attr;

unsigned features_of_device(const struct ibv_device_attr *attr);

/* The name of one feature, or NULL. */
const char *feature_name(unsigned feature);

/* Names with commas between, or "none". Returns out. */
char *features_format(char out[FEATURES_TEXT_SIZE], unsigned features);
