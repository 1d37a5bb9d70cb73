#include "ingest/writer/dead_letters.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/json_writer.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "cli/command.h"
#include "ingest/writer/dead_letter_content.h"

enum {
    OPTION_ID,
    OPTION_FLAG, // --json, --replace or --yes
};

// Sets `*count` to the number of dead letters that match `id`.
typedef enum database_status dead_letter_action(const struct invocation *invocation,
                                                struct database *database, int64_t id,
                                                int64_t *count);

static enum exit_status run_action(const struct invocation *invocation,
                                   dead_letter_action *action) {
    const char *id_text = invocation->options[OPTION_ID];
    int64_t id = DEAD_LETTERS_ALL;
    if (id_text && !text_parse_integer(id_text, 1, INT64_MAX, &id)) {
        return command_fail(EXIT_USAGE, "--id must be an id from `dead-letters list`");
    }
    struct database *database = command_open_database(invocation);
    if (!database) {
        return EXIT_FAILED;
    }
    int64_t count = 0;
    enum database_status status = action(invocation, database, id, &count);
    if (status == DATABASE_OK && id_text && !count) {
        status = database_set_error(database, "there is no dead letter with that id");
    }
    return command_close_database(database, status);
}

struct listing {
    bool is_json;
    int64_t count;
};

static void write_letter(struct buffer *json, const struct dead_letter *letter) {
    write_open(json, '{');
    write_key(json, "id");
    write_id(json, letter->id);
    write_key(json, "received_at");
    write_time(json, letter->received_at);
    write_key(json, "reason");
    write_text(json, letter->reason);
    write_key(json, "origin");
    write_text(json, dead_letter_get_origin_name(letter->content.origin));
    write_key(json, "text");
    struct buffer text = {};
    if (dead_letter_decode_text(&letter->content, &text)) {
        write_string(json, buffer_text(&text), text.length);
    } else {
        write_null(json);
    }
    buffer_free(&text);
    write_close(json, '}');
}

// Replaces control characters: a reason may quote the sender's text, and is printed to a terminal.
static void append_printable(struct buffer *line, const char *text) {
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        bool is_c1_control = next[0] == 0xC2 && next[1] >= 0x80 && next[1] <= 0x9F;
        next += is_c1_control;
        buffer_append_byte(line, (char)(is_c1_control || iscntrl(*next) ? '?' : *next));
    }
}

static void print_letter(const struct dead_letter *letter, void *context) {
    struct listing *listing = context;
    struct buffer line = {};
    if (listing->is_json) {
        write_letter(&line, letter);
    } else {
        char time[TIMESTAMP_SIZE];
        timestamp_format(letter->received_at, time);
        buffer_format(&line, "%" PRId64 "\t%s\t", letter->id, time);
        append_printable(&line, letter->reason);
    }
    puts(buffer_text(&line));
    buffer_free(&line);
    listing->count++;
}

static enum database_status list_letters(const struct invocation *invocation,
                                         struct database *database, int64_t id, int64_t *count) {
    struct listing listing = {.is_json = invocation->options[OPTION_FLAG] != nullptr};
    enum database_status status = dead_letters_visit(database, id, print_letter, &listing);
    *count = listing.count;
    return status;
}

static enum database_status retry_letters(const struct invocation *invocation,
                                          struct database *database, int64_t id, int64_t *count) {
    struct packet_options options = {.details_extra = invocation->settings->details_extra,
                                     .replace = invocation->options[OPTION_FLAG] != nullptr};
    struct retry_report report;
    enum database_status status = dead_letters_retry(database, id, &options, &report);
    if (status == DATABASE_OK) {
        printf("Stored: %" PRId64 ". Still refused: %" PRId64 ".\n", report.stored_count,
               report.remaining_count);
    }
    *count = report.stored_count + report.remaining_count;
    return status;
}

static enum database_status drop_letters(const struct invocation *invocation,
                                         struct database *database, int64_t id, int64_t *count) {
    if (id == DEAD_LETTERS_ALL && !invocation->options[OPTION_FLAG]) {
        enum database_status status = list_letters(invocation, database, id, count);
        if (status == DATABASE_OK) {
            printf("Would drop: %" PRId64 ". Add --yes to do it.\n", *count);
        }
        return status;
    }
    enum database_status status = dead_letters_drop(database, id, count);
    if (status == DATABASE_OK) {
        printf("Dropped: %" PRId64 ".\n", *count);
    }
    return status;
}

static enum exit_status run_list(const struct invocation *invocation) {
    return run_action(invocation, list_letters);
}

static enum exit_status run_retry(const struct invocation *invocation) {
    if (invocation->options[OPTION_FLAG] && !invocation->options[OPTION_ID]) {
        return command_fail(EXIT_USAGE, "--replace overwrites a fight, so it requires --id");
    }
    return run_action(invocation, retry_letters);
}

static enum exit_status run_drop(const struct invocation *invocation) {
    return run_action(invocation, drop_letters);
}

const struct command dead_letters_commands[] = {
    {
        .name = "dead-letters list",
        .summary = "Lists the packets that were rejected or lost a conflict.",
        .help = "Each line has the id, the time of the latest receipt and the reason. `work` "
                "deletes a dead letter 30 days after that time.",
        .options = {{"--id", "ID", "Only the dead letter with this id."},
                    {"--json", nullptr, "Print NDJSON, with each letter's origin and text."}},
        .settings = "DATABASE_URL",
        .run = run_list,
    },
    {
        .name = "dead-letters retry",
        .summary = "Tries to record dead letters again.",
        .help = "A dead letter that is rejected or loses its conflict again is kept. "
                "DETAILS_EXTRA must have the same value as for intake.",
        .options = {{"--id", "ID", "Only the dead letter with this id."},
                    {"--replace", nullptr,
                     "With --id: apply it as a correction of its stored fight."}},
        .settings = "DATABASE_URL DETAILS_EXTRA",
        .run = run_retry,
    },
    {
        .name = "dead-letters drop",
        .summary = "Deletes dead letters.",
        .help = "With neither option, it only lists the dead letters that it would delete.",
        .options = {{"--id", "ID", "Only the dead letter with this id."},
                    {"--yes", nullptr, "Delete all dead letters."}},
        .settings = "DATABASE_URL",
        .run = run_drop,
    },
    {},
};
