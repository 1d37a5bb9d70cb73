// Records and merges packets, a batch in one transaction. It keeps no state between calls, so any
// thread may call it with a database of its own; a lock in PostgreSQL serializes writers.
#pragma once

#include "ingest/packet/packet.h"
#include "storage/postgres/database.h"

// Sets the final status of each pending packet, as if they had arrived separately in this order,
// and skips other packets. If PostgreSQL rejects the batch, each packet is retried in its own.
//
// A status other than DATABASE_OK is not caused by a packet, and database_get_error gives the
// cause. Packets that are not known to be committed then stay pending, and are safe to retry.
enum database_status writer_write(struct database *database, struct packet *const *packets,
                                  size_t count);

// Advances the id sequence past `id`, which is yet to be imported.
enum database_status writer_reserve_id(struct database *database, int64_t id);
// Larger ids can be imported, but do not advance the sequence, which would soon overflow.
constexpr int64_t WRITER_LARGEST_RESERVED_ID = INT64_C(1) << 62;
