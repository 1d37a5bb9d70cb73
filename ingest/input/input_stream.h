// The bytes of a file or a request body, decompressed if they are gzip. Private to packet_splitter.
#pragma once

#include "base/gzip.h"
#include "ingest/input/packet_splitter.h"

struct input_stream {
    int file;            // -1 for a request body
    int64_t max_bytes;   // after decompression
    int64_t total_bytes; // after decompression
    const char *input;   // the unconsumed part of `read_buffer` or of the request body
    size_t input_length;
    struct buffer read_buffer;
    bool is_format_detected;
    struct gzip_reader *gzip; // nullptr for plain input
    enum input_status status; // INPUT_PACKET until the end or an error
    struct error error;
};

struct input_stream input_stream_from_file(int file);
struct input_stream input_stream_from_body(const char *body, size_t length);

// Appends at least one byte to `output`. Otherwise returns false and sets `stream->status`.
bool input_stream_read(struct input_stream *stream, struct buffer *output);
// Returns true if no input is buffered and none arrives within 100 ms.
bool input_stream_is_idle(const struct input_stream *stream);
void input_stream_free(struct input_stream *stream);
