// Round trips, size limits and buffer bounds. tests/system/test_compression.py compares with zlib.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#include <cmocka.h>

#include "base/gzip.h"
#include "base/memory.h"

static const struct format {
    void (*compress)(struct buffer *, const void *, size_t);
    enum gzip_result (*decompress)(struct buffer *, const void *, size_t, size_t);
} formats[] = {{gzip_compress, gzip_decompress}, {zlib_compress, zlib_decompress}};

static char *generate_data(size_t length, int alphabet_size, unsigned *seed) {
    char *data = memory_allocate(length, 1);
    for (size_t i = 0; i < length; i++) {
        data[i] = (char)(rand_r(seed) % alphabet_size);
    }
    return data;
}

static void check_round_trip(size_t length, int alphabet_size, unsigned *seed) {
    char *data = generate_data(length, alphabet_size, seed);
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        struct buffer compressed = {};
        struct buffer output = {};
        format->compress(&compressed, data, length);
        if (length) {
            assert_int_equal(
                format->decompress(&output, compressed.data, compressed.length, length - 1),
                GZIP_TOO_LARGE);
        }
        assert_int_equal(format->decompress(&output, compressed.data, compressed.length, length),
                         GZIP_OK);
        assert_int_equal(output.length, length);
        assert_memory_equal(output.data, data, length);
        buffer_free(&output);
        buffer_free(&compressed);
    }
    free(data);
}

// Random bytes need the largest output buffer; constant bytes take a separate path in ISA-L.
static void test_round_trip_succeeds_at_max_bytes_and_fails_below(void **) {
    static const size_t lengths[] = {0, 1, 2, 7, 8, 65534, 65535, 65536, 131070, 131071, 3 << 20};
    static const int alphabet_sizes[] = {1, 4, 200, 256};
    unsigned seed = 1;
    for (size_t i = 0; i < COUNT_OF(alphabet_sizes); i++) {
        for (size_t j = 0; j < COUNT_OF(lengths); j++) {
            check_round_trip(lengths[j], alphabet_sizes[i], &seed);
        }
        for (size_t length = 0; length < 5000; length += 1 + (size_t)rand_r(&seed) % 20) {
            check_round_trip(length, alphabet_sizes[i], &seed);
        }
    }
}

static void test_reader_accepts_any_input_and_output_chunk_size(void **) {
    static const size_t chunk_sizes[] = {1, 2, 3, 7, 8, 9, 300, 32768, 65536, 1 << 20};
    static const size_t member_lengths[] = {0, 1, 70000, 0, 65536, 300, 140000};
    unsigned seed = 1;
    struct buffer expected = {};
    struct buffer compressed = {};
    for (size_t i = 0; i < COUNT_OF(member_lengths); i++) {
        char *data = generate_data(member_lengths[i], (int[]){4, 1, 256, 20}[i % 4], &seed);
        buffer_append(&expected, data, member_lengths[i]);
        gzip_compress(&compressed, data, member_lengths[i]);
        free(data);
    }
    for (size_t i = 0; i < COUNT_OF(chunk_sizes) * COUNT_OF(chunk_sizes); i++) {
        struct gzip_reader *reader = gzip_reader_create();
        struct buffer output = {};
        const char *end = compressed.data + compressed.length;
        for (const char *input = compressed.data; input < end;) {
            size_t length = MIN(chunk_sizes[i / COUNT_OF(chunk_sizes)], (size_t)(end - input));
            while (length || gzip_reader_has_pending_output(reader)) {
                assert_true(gzip_reader_read(reader, &input, &length, &output,
                                             chunk_sizes[i % COUNT_OF(chunk_sizes)]));
            }
        }
        assert_false(gzip_reader_is_in_member(reader));
        assert_int_equal(output.length, expected.length);
        assert_true(memcmp(output.data, expected.data, expected.length) == 0);
        buffer_free(&output);
        free(reader);
    }
    buffer_free(&compressed);
    buffer_free(&expected);
}

enum {
    GUARDED_BYTES = 64 * 1024 // a multiple of the page size
};

// Returns GUARDED_BYTES of memory between two inaccessible regions.
static char *map_guarded(void) {
    char *region =
        mmap(nullptr, (size_t)3 * GUARDED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(region + GUARDED_BYTES, GUARDED_BYTES, PROT_READ | PROT_WRITE), 0);
    return region + GUARDED_BYTES;
}

// AddressSanitizer does not instrument ISA-L's assembly, so guard pages detect overruns.
static void test_damaged_input_stays_within_buffers(void **) {
    char *input_region = map_guarded();
    char *output_region = map_guarded();
    unsigned seed = 1;
    for (size_t i = 0; i < 20000; i++) {
        const struct format *format = &formats[i % 2];
        size_t length = 1 + (size_t)rand_r(&seed) % 2000;
        char *data = generate_data(length, 1 + rand_r(&seed) % 30, &seed);
        struct buffer damaged = {};
        format->compress(&damaged, data, length);
        for (int count = rand_r(&seed) % 4; count; count--) {
            damaged.data[(size_t)rand_r(&seed) % damaged.length] = (char)rand_r(&seed);
        }
        size_t input_length = i % 5 ? damaged.length : (size_t)rand_r(&seed) % damaged.length;
        bool is_at_end = i % 4 < 2;
        const char *input = memcpy(input_region + (is_at_end ? GUARDED_BYTES - input_length : 0),
                                   damaged.data, input_length);
        struct buffer output = {.data =
                                    output_region + (is_at_end ? GUARDED_BYTES - length - 1 : 0),
                                .capacity = length + 1};
        if (format->decompress(&output, input, input_length, length) == GZIP_OK) {
            assert_int_equal(output.length, length);
            // The Adler-32 of a zlib stream misses some of these changes; CRC-32 does not.
            assert_true(format->compress == zlib_compress || !memcmp(output.data, data, length));
        }
        struct gzip_reader *reader = gzip_reader_create();
        do {
            output.length = 0;
        } while (gzip_reader_read(reader, &input, &input_length, &output, length) && input_length);
        free(reader);
        buffer_free(&damaged);
        free(data);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_round_trip_succeeds_at_max_bytes_and_fails_below),
        cmocka_unit_test(test_reader_accepts_any_input_and_output_chunk_size),
        cmocka_unit_test(test_damaged_input_stays_within_buffers),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
