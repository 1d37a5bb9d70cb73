// The gzip (RFC 1952) and zlib (RFC 1950) formats, on ISA-L. The functions are thread-safe; one
// thread at a time uses a gzip_reader.
#pragma once

#include "base/buffer.h"

enum gzip_result {
    GZIP_OK,
    GZIP_DAMAGED,
    GZIP_TOO_LARGE,
};

bool gzip_has_signature(const void *data, size_t length);

// Each appends one gzip member, or one zlib stream, to `output`.
void gzip_compress(struct buffer *output, const void *data, size_t length);
void zlib_compress(struct buffer *output, const void *data, size_t length);

// Each appends the decompressed `data` to `output`, unless that exceeds `max_bytes`. `data` must be
// exactly one gzip member, or one zlib stream. zlib_decompress reserves `max_bytes` in `output`,
// because its format does not state the size.
enum gzip_result gzip_decompress(struct buffer *output, const void *data, size_t length,
                                 size_t max_bytes);
enum gzip_result zlib_decompress(struct buffer *output, const void *data, size_t length,
                                 size_t max_bytes);

// Decompresses concatenated gzip members that arrive in chunks of any size. Release with free().
struct gzip_reader;
struct gzip_reader *gzip_reader_create(void);

// Appends 0 to `max_bytes` bytes to `output`, and advances `input` and `input_length` past the
// consumed bytes. Returns false, and appends nothing, if the data is damaged.
bool gzip_reader_read(struct gzip_reader *reader, const char **input, size_t *input_length,
                      struct buffer *output, size_t max_bytes);
// Returns true if gzip_reader_read may produce output without further input.
bool gzip_reader_has_pending_output(const struct gzip_reader *reader);
// Returns true if the input so far ends inside a member.
bool gzip_reader_is_in_member(const struct gzip_reader *reader);
