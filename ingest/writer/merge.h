// The rules that decide whether two reports describe one fight, and that make them one. Pure
// functions; any thread.
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "ingest/packet/fight.h"

// Applies to two reports that share a world and a key.
bool is_different_fight(const struct fight *stored, const struct fight *arrived);

struct merge_result {
    struct fight fight; // points into both reports and into the arena
    // The names of the conflicting fields, each followed by a NUL. The caller frees the buffer.
    struct buffer conflicts;
    bool discards_arrived_values; // a conflict was decided against the arrived report
    bool discards_stored_values;
};

// Merges reports of equal revision, and otherwise keeps the higher revision. The result has the id,
// world, start and `unranked` of `stored`.
struct merge_result merge_reports(const struct fight *stored, const struct fight *arrived,
                                  struct arena *memory);

// For `import --replace`: returns `arrived` as a correction of `stored`, or `stored` if their
// content is equal.
struct fight replace_fight(const struct fight *stored, const struct fight *arrived);
