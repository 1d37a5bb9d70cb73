#include "base/gzip.h"

#include <assert.h>
#include <endian.h>
#include <isa-l/igzip_lib.h>
#include <sys/param.h>

#include "base/memory.h"

enum {
    // On packet JSON it equals zlib's level 1. Level 0 is 20% larger, and level 2 is no smaller.
    COMPRESSION_LEVEL = 1,
    // Header and trailer.
    GZIP_WRAPPER_BYTES = 18,
    ZLIB_WRAPPER_BYTES = 6,
    // Incompressible data is stored in blocks of this size, each with a header.
    STORED_BLOCK_BYTES = 65535,
    STORED_BLOCK_HEADER_BYTES = 5,
    // The RFCs forbid reserved flags and a window over 32 KiB, but ISA-L 2.30 checks neither.
    GZIP_FLAGS_OFFSET = 3,
    GZIP_RESERVED_FLAGS = 0xe0,
    ZLIB_OVERSIZED_WINDOW_BIT = 0x80,
};

bool gzip_has_signature(const void *data, size_t length) {
    return length >= 2 && memcmp(data, "\x1f\x8b", 2) == 0;
}

static void compress_buffer(struct buffer *output, const void *data, size_t length,
                            uint16_t format) {
    size_t capacity =
        length + (length / STORED_BLOCK_BYTES + 1) * STORED_BLOCK_HEADER_BYTES + GZIP_WRAPPER_BYTES;
    assert(capacity <= UINT32_MAX);
    struct isal_zstream stream;
    isal_deflate_stateless_init(&stream);
    stream.level = COMPRESSION_LEVEL;
    stream.gzip_flag = format;
    stream.end_of_stream = true;
    stream.next_in = (uint8_t *)data;
    stream.avail_in = (uint32_t)length;
    stream.next_out = (uint8_t *)buffer_reserve(output, capacity);
    stream.avail_out = (uint32_t)capacity;
    [[maybe_unused]] int result = isal_deflate_stateless(&stream);
    assert(result == COMP_OK);
    output->length += stream.total_out;
}

void gzip_compress(struct buffer *output, const void *data, size_t length) {
    compress_buffer(output, data, length, IGZIP_GZIP);
}

void zlib_compress(struct buffer *output, const void *data, size_t length) {
    compress_buffer(output, data, length, IGZIP_ZLIB);
}

// Uses isal_inflate_stateless, because isal_inflate consumes bytes that follow a zlib stream.
static enum gzip_result decompress_buffer(struct buffer *output, const void *data, size_t length,
                                          size_t capacity, uint32_t format) {
    assert(length <= UINT32_MAX && capacity <= UINT32_MAX);
    struct inflate_state state;
    isal_inflate_init(&state);
    state.crc_flag = format;
    state.next_in = (uint8_t *)data;
    state.avail_in = (uint32_t)length;
    state.next_out = (uint8_t *)buffer_reserve(output, capacity);
    state.avail_out = (uint32_t)capacity;
    int result = isal_inflate_stateless(&state);
    if (result != ISAL_DECOMP_OK || state.avail_in) {
        return result == ISAL_OUT_OVERFLOW ? GZIP_TOO_LARGE : GZIP_DAMAGED;
    }
    output->length += state.total_out;
    return GZIP_OK;
}

enum gzip_result gzip_decompress(struct buffer *output, const void *data, size_t length,
                                 size_t max_bytes) {
    const uint8_t *bytes = data;
    if (length < GZIP_WRAPPER_BYTES || bytes[GZIP_FLAGS_OFFSET] & GZIP_RESERVED_FLAGS) {
        return GZIP_DAMAGED;
    }
    // The trailer states the decompressed size, and ISA-L verifies it.
    uint32_t size;
    memcpy(&size, bytes + length - sizeof size, sizeof size);
    size = le32toh(size);
    if (size > max_bytes) {
        return GZIP_TOO_LARGE;
    }
    enum gzip_result result = decompress_buffer(output, data, length, size, ISAL_GZIP);
    return result == GZIP_OK ? GZIP_OK : GZIP_DAMAGED;
}

enum gzip_result zlib_decompress(struct buffer *output, const void *data, size_t length,
                                 size_t max_bytes) {
    if (length < ZLIB_WRAPPER_BYTES || *(const uint8_t *)data & ZLIB_OVERSIZED_WINDOW_BIT) {
        return GZIP_DAMAGED;
    }
    return decompress_buffer(output, data, length, max_bytes, ISAL_ZLIB);
}

struct gzip_reader {
    enum {
        BETWEEN_MEMBERS,
        IN_HEADER,
        IN_BODY,
    } phase;
    bool has_pending_output;
    // isal_inflate in ISA-L 2.30 loses the header's flags and CRC between calls, so it rejects a
    // valid header that spans two chunks. isal_read_gzip_header keeps them here.
    struct isal_gzip_header header;
    struct inflate_state state;
};

struct gzip_reader *gzip_reader_create(void) {
    struct gzip_reader *reader = memory_resize(nullptr, 1, sizeof *reader);
    reader->phase = BETWEEN_MEMBERS;
    reader->has_pending_output = false;
    return reader;
}

static void begin_member(struct gzip_reader *reader) {
    reader->phase = IN_HEADER;
    reader->header = (struct isal_gzip_header){};
    isal_inflate_init(&reader->state);
    reader->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
}

// Returns false if the data is damaged.
static bool inflate_member(struct gzip_reader *reader) {
    if (reader->phase == IN_HEADER) {
        int result = isal_read_gzip_header(&reader->state, &reader->header);
        if (result != ISAL_DECOMP_OK) {
            return result == ISAL_END_INPUT;
        }
        if (reader->header.flags & GZIP_RESERVED_FLAGS) {
            return false;
        }
        reader->phase = IN_BODY;
    }
    if (isal_inflate(&reader->state) != ISAL_DECOMP_OK) {
        return false;
    }
    if (reader->state.block_state == ISAL_BLOCK_FINISH) {
        reader->phase = BETWEEN_MEMBERS;
    }
    return true;
}

bool gzip_reader_read(struct gzip_reader *reader, const char **input, size_t *input_length,
                      struct buffer *output, size_t max_bytes) {
    assert(max_bytes <= UINT32_MAX);
    if (reader->phase == BETWEEN_MEMBERS) {
        begin_member(reader);
    }
    struct inflate_state *state = &reader->state;
    uint32_t chunk_length = (uint32_t)MIN(*input_length, INT32_MAX);
    state->next_in = (uint8_t *)*input;
    state->avail_in = chunk_length;
    state->next_out = (uint8_t *)buffer_reserve(output, max_bytes);
    state->avail_out = (uint32_t)max_bytes;
    if (!inflate_member(reader)) {
        return false;
    }
    *input += chunk_length - state->avail_in;
    *input_length -= chunk_length - state->avail_in;
    output->length += max_bytes - state->avail_out;
    reader->has_pending_output = reader->phase == IN_BODY && !state->avail_out;
    return true;
}

bool gzip_reader_has_pending_output(const struct gzip_reader *reader) {
    return reader->has_pending_output;
}

bool gzip_reader_is_in_member(const struct gzip_reader *reader) {
    return reader->phase != BETWEEN_MEMBERS;
}
