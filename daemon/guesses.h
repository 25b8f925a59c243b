/* What each iWARP listener last said it serves: the ORD to try first next time. */
#pragma once

#include "core/policy.h"

/* UNSET if nothing is known. */
uint32_t guess_recall(const struct policy_subject *subject);

/* UNSET forgets. */
void guess_remember(const struct policy_subject *subject, uint32_t serves);
