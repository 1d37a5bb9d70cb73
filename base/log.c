#include "base/log.h"

#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/json_writer.h"
#include "base/memory.h"

static const char *const level_names[] = {"debug", "info", "warning", "error"};
static enum log_level minimum_level = LOG_INFO;

void log_set_level(enum log_level level) {
    minimum_level = level;
}

bool log_parse_level(const char *name, enum log_level *level) {
    for (size_t i = 0; i < COUNT_OF(level_names); i++) {
        if (strcasecmp(name, level_names[i]) == 0) {
            *level = (enum log_level)i;
            return true;
        }
    }
    return false;
}

void log_fields(enum log_level level, const char *event, const struct log_field *fields) {
    if (level < minimum_level) {
        return;
    }
    struct buffer line = {};
    write_open(&line, '{');
    write_key(&line, "time");
    write_time(&line, get_realtime_ms());
    write_key(&line, "level");
    write_text(&line, level_names[level]);
    write_key(&line, "event");
    write_text(&line, event);
    for (; fields->key; fields++) {
        write_key(&line, fields->key);
        if (fields->is_number) {
            write_integer(&line, fields->number);
        } else {
            write_text(&line, fields->text);
        }
    }
    buffer_append_text(&line, "}\n");
    fwrite(line.data, 1, line.length, stderr);
    buffer_free(&line);
}
