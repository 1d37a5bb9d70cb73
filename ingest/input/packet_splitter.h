// Splits a file or a request body into packets: NDJSON, an array or pretty-printed packets, plain
// or gzip. A malformed packet does not affect the others. One thread at a time uses a splitter.
#pragma once

#include "base/error.h"
#include "ingest/packet/packet.h"

enum {
    BODY_PACKET_LIMIT = 5000,
    BODY_SIZE_LIMIT = 64 * 1024 * 1024, // after decompression
};

enum input_status {
    INPUT_PACKET,
    INPUT_END,
    INPUT_UNREADABLE, // damaged gzip, binary data, UTF-16, or a read error
    INPUT_TOO_LARGE,  // only for a request body
};

struct packet_text {
    const char *text; // valid until the next call on the splitter
    size_t length;
    int64_t line;          // of the first byte, from 1
    int64_t stated_id;     // the top-level `id`, not validated; or ABSENT
    const char *rejection; // a static error message if parsing is pointless; otherwise nullptr
};

// Reads in constant memory. The caller closes the file.
struct packet_splitter *packet_splitter_create(int file);
enum input_status packet_splitter_next(struct packet_splitter *splitter, struct packet_text *text,
                                       struct error *error);
// Returns true if no input is buffered and none arrives within 100 ms, as on a paused pipe.
bool packet_splitter_is_idle(struct packet_splitter *splitter);
void packet_splitter_free(struct packet_splitter *splitter);

struct packet *parse_packet_text(const struct packet_text *text,
                                 const struct packet_options *options);

struct packet_list {
    struct packet **packets;
    size_t count;
};

// Parses a request body. With INPUT_END, `list` holds zero or more pending or rejected packets.
// With any other status, `list` is empty and `error` is set.
enum input_status parse_request_body(const char *body, size_t length,
                                     const struct packet_options *options, struct packet_list *list,
                                     struct error *error);
// Frees the packets too.
void packet_list_free(struct packet_list *list);
