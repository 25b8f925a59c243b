/* uthash, made to report a shortage of memory instead of exiting. */
#pragma once

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define HASH_WAS_ADDED(handle, item) ((item)->handle.tbl != NULL)
