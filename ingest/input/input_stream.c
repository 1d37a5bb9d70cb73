#include "ingest/input/input_stream.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 * 1024,
    SIGNATURE_BYTES = 2,
    IDLE_TIMEOUT_MS = 100,
};

struct input_stream input_stream_from_file(int file) {
    return (struct input_stream){.file = file, .max_bytes = INT64_MAX};
}

struct input_stream input_stream_from_body(const char *body, size_t length) {
    return (struct input_stream){
        .file = -1, .max_bytes = BODY_SIZE_LIMIT, .input = body, .input_length = length};
}

// Keeps the first status and cause. Returns false.
static bool end_stream(struct input_stream *stream, enum input_status status, const char *cause) {
    if (stream->status == INPUT_PACKET) {
        stream->status = status;
        set_error(&stream->error, "%s", cause);
    }
    return false;
}

// If no input is buffered, reads `min_bytes` or more, or to end of file. Returns true if any is.
static bool fill_input(struct input_stream *stream, size_t min_bytes) {
    if (stream->file < 0 || stream->input_length) {
        return stream->input_length > 0;
    }
    char *chunk = buffer_reserve(&stream->read_buffer, CHUNK_BYTES);
    stream->input = chunk;
    while (stream->input_length < min_bytes) {
        ssize_t byte_count =
            read(stream->file, chunk + stream->input_length, CHUNK_BYTES - stream->input_length);
        if (byte_count > 0) {
            stream->input_length += (size_t)byte_count;
        } else if (byte_count == 0) {
            break;
        } else if (errno != EINTR) {
            return end_stream(stream, INPUT_UNREADABLE, strerror(errno));
        }
    }
    return stream->input_length > 0;
}

static void detect_format(struct input_stream *stream) {
    stream->is_format_detected = true;
    if (fill_input(stream, SIGNATURE_BYTES) &&
        gzip_has_signature(stream->input, stream->input_length)) {
        stream->gzip = gzip_reader_create();
    }
}

static bool has_pending_output(const struct input_stream *stream) {
    return stream->gzip && gzip_reader_has_pending_output(stream->gzip);
}

// Appends 0 to CHUNK_BYTES bytes to `output`, or ends the stream.
static void read_chunk(struct input_stream *stream, struct buffer *output) {
    if (!has_pending_output(stream) && !fill_input(stream, 1)) {
        if (stream->gzip && gzip_reader_is_in_member(stream->gzip)) {
            end_stream(stream, INPUT_UNREADABLE, "the gzip data is truncated");
        } else {
            end_stream(stream, INPUT_END, "");
        }
    } else if (!stream->gzip) {
        size_t byte_count = MIN(stream->input_length, CHUNK_BYTES);
        buffer_append(output, stream->input, byte_count);
        stream->input += byte_count;
        stream->input_length -= byte_count;
    } else if (!gzip_reader_read(stream->gzip, &stream->input, &stream->input_length, output,
                                 CHUNK_BYTES)) {
        end_stream(stream, INPUT_UNREADABLE, "the gzip data is damaged");
    }
}

bool input_stream_read(struct input_stream *stream, struct buffer *output) {
    if (!stream->is_format_detected) {
        detect_format(stream);
    }
    size_t start = output->length;
    while (output->length == start && stream->status == INPUT_PACKET) {
        read_chunk(stream, output);
    }
    stream->total_bytes += (int64_t)(output->length - start);
    if (stream->total_bytes > stream->max_bytes) {
        output->length = start;
        return end_stream(stream, INPUT_TOO_LARGE, "the decompressed body is larger than 64 MiB");
    }
    return output->length > start;
}

bool input_stream_is_idle(const struct input_stream *stream) {
    return stream->status == INPUT_PACKET && !stream->input_length && !has_pending_output(stream) &&
           poll(&(struct pollfd){.fd = stream->file, .events = POLLIN}, 1, IDLE_TIMEOUT_MS) == 0;
}

void input_stream_free(struct input_stream *stream) {
    free(stream->gzip);
    buffer_free(&stream->read_buffer);
}
