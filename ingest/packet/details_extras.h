// Serialises and compares the DETAILS_EXTRA sections of details. The writer knows only the size and
// hash of uploaded details, so it finds added sections by hashing the packet's details without
// them. Any thread.
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "ingest/packet/fight.h"

constexpr size_t DETAILS_SUBSET_LIMIT = 32;

// Appends the members of `extras`, sorted by key, to the open object in `json`.
void details_append_extras(struct buffer *json, const json_t *extras);

bool details_are_equal(const struct details *first, const struct details *second);
// Returns true if `other` has an extra section whose name `details` does not list.
bool details_lack_extra_section(const struct details *details, const struct details *other);

// Sets the size and hash that a packet's `details` would have with extra sections removed, and
// returns the number of such subsets.
size_t details_list_subsets(const struct details *details,
                            struct details subsets[static DETAILS_SUBSET_LIMIT]);
// Returns true if `subset` is one of those.
bool details_are_subset(const struct details *subset, const struct details *details);
