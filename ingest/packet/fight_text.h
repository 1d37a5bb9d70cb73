// Serializes a fight as a packet. Any thread.
#pragma once

#include "base/buffer.h"
#include "base/hash_map.h"
#include "ingest/packet/fight.h"

// Omits the id, the details and default values. `builds` maps each fingerprint to its struct build.
void write_fight_as_packet(struct buffer *json, const struct fight *fight, const char *key,
                           const struct hash_map *builds);
