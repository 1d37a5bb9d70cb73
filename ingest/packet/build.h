// A deck, a talent set or a gear set in its stored form, with its fingerprint. Any thread.
#pragma once

#include "base/arena.h"
#include "ingest/packet/fight.h"

// Sorts `items`, which must be UTF-8 and at least one. The build lives in `memory`.
struct build build_create(const char **items, size_t count, struct arena *memory);
