// Parses a file's packets on background threads while the caller writes earlier batches. It holds
// at most 5 batches. One thread calls these functions.
#pragma once

#include "ingest/input/packet_splitter.h"

enum {
    // Amortizes round trips, yet bounds how long import holds the lock that intake also needs.
    PARSED_BATCH_CAPACITY = 1000
};

struct parsed_batch {
    struct packet *packets[PARSED_BATCH_CAPACITY];
    int64_t lines[PARSED_BATCH_CAPACITY];
    size_t count;
    int64_t file_offset;      // bytes read so far, or -1 for a pipe
    enum input_status status; // INPUT_PACKET unless this is the last batch
    struct error error;
};

// `options` must outlive it. The caller closes the file afterwards.
struct parallel_parser *parallel_parser_start(int file, const struct packet_options *options,
                                              int64_t thread_count);
// Returns the next batch in file order, valid until the next call. An idle pipe ends a batch early,
// possibly empty, so that the packets received so far are stored.
const struct parsed_batch *parallel_parser_next(struct parallel_parser *parser);
// May be called before the last batch; it then waits for any read in progress.
void parallel_parser_stop(struct parallel_parser *parser);
