// Fuzzes packets as a request body and as a file, plain and gzipped.
#include <sys/mman.h>
#include <unistd.h>

#include "base/gzip.h"
#include "ingest/input/packet_splitter.h"
#include "ingest/writer/dead_letter_content.h"
#include "tests/fuzz/fuzz.h"

static const struct packet_options options = {.details_extra = "loot", .imported = true};

// Returns 1 for a valid packet, and 0 for a rejected one.
static size_t check_packet(struct packet *packet) {
    // The dead letter of a valid packet is valid, and that of an invalid one is not.
    dead_letter_encode(packet, options.details_extra);
    struct packet *retried = dead_letter_parse(&packet->source, options.details_extra);
    assert(retried ? retried->status == packet->status : packet->status == PACKET_REJECTED);
    packet_free(retried);
    if (packet->status == PACKET_REJECTED) {
        assert(*packet->error && !strchr(packet->error, '\n'));
        return 0;
    }
    assert(packet->status == PACKET_PENDING);
    return 1;
}

static size_t read_as_body(const char *data, size_t length) {
    struct packet_list list = {};
    parse_request_body(data, length, &options, &list, &(struct error){});
    size_t valid_count = 0;
    for (size_t i = 0; i < list.count; i++) {
        valid_count += check_packet(list.packets[i]);
    }
    packet_list_free(&list);
    return valid_count;
}

static size_t read_as_file(const char *data, size_t length) {
    int file = memfd_create("packets", MFD_CLOEXEC);
    ssize_t written = pwrite(file, data, length, 0);
    assert(written == (ssize_t)length);
    struct packet_splitter *splitter = packet_splitter_create(file);
    size_t valid_count = 0;
    struct packet_text text;
    while (packet_splitter_next(splitter, &text, &(struct error){}) == INPUT_PACKET) {
        struct packet *packet = parse_packet_text(&text, &options);
        valid_count += check_packet(packet);
        packet_free(packet);
    }
    packet_splitter_free(splitter);
    close(file);
    return valid_count;
}

void fuzz(const char *text, size_t length) {
    size_t valid_count = read_as_body(text, length);
    if (!gzip_has_signature(text, length)) {
        struct buffer compressed = {};
        gzip_compress(&compressed, text, length);
        size_t file_valid_count = read_as_file(compressed.data, compressed.length);
        assert(file_valid_count == valid_count);
        buffer_free(&compressed);
    }
}
