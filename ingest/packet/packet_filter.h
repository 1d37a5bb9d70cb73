// Applies the parser's allow-list to a JSON tree without reading its values, so that it also works
// on a packet that the parser rejects. Any thread.
#pragma once

#include "ingest/packet/packet.h"

// Deletes the members that the field tables lack. An invalid packet remains invalid.
void packet_filter_json(json_t *json, const struct packet_options *options);
// The same for a feed's envelope, which keeps `$schemaRef` and `message` too.
void packet_filter_envelope(json_t *json, const struct packet_options *options);
