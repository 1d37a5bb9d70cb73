// Digests and comparisons of a fight's content. The merge key and the report hash are stored, so
// the value for a given packet must never change. Any thread.
#pragma once

#include "ingest/packet/fight.h"

// The digest by which two packets are found to report one fight. It covers the world and `key`, or,
// if `key` is nullptr, all the content except `id`, `unranked` and `revision`.
struct digest compute_merge_key(const struct fight *fight, const char *key);

// Covers all that a packet states except its world, key, id and `unranked`. A default counts as
// stated, except for `difficulty`.
int64_t compute_report_hash(const struct fight *fight);

// These also compare which values are defaults.
bool fighters_are_equal(const struct fight *first, const struct fight *second);
bool fights_are_equal(const struct fight *first, const struct fight *second);
