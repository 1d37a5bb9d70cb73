#include "ingest/packet/details_extras.h"

#include "base/gzip.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "ingest/packet/json_text.h"

enum {
    MAX_MASK_BITS = 5 // log2(DETAILS_SUBSET_LIMIT)
};

void details_append_extras(struct buffer *json, const json_t *extras) {
    struct buffer object = {};
    json_text_dump(extras, &object);
    write_raw(json, object.data + 1, object.length - 2); // without the braces
    buffer_free(&object);
}

bool details_are_equal(const struct details *first, const struct details *second) {
    return first->size == second->size &&
           (!first->size || memcmp(&first->hash, &second->hash, sizeof first->hash) == 0);
}

static bool contains_name(const char *names, const char *name, size_t length) {
    for (; names; names = strchr(names, ',')) {
        names += *names == ',';
        if (strcspn(names, ",") == length && memcmp(names, name, length) == 0) {
            return true;
        }
    }
    return false;
}

bool details_lack_extra_section(const struct details *details, const struct details *other) {
    for (const char *name = other->extra_sections; name; name = strchr(name, ',')) {
        name += *name == ',';
        if (!contains_name(details->extra_sections, name, strcspn(name, ","))) {
            return true;
        }
    }
    return false;
}

// Up to MAX_MASK_BITS sections, `subset_index` is a bit mask of the included ones. With more,
// subset 0 is empty and subset n omits only section n - 1.
static bool is_in_subset(size_t subset_index, size_t section_index, size_t section_count) {
    return section_count <= MAX_MASK_BITS ? subset_index >> section_index & 1
                                          : subset_index && subset_index != section_index + 1;
}

static json_t *create_subset(json_t *extras, size_t subset_index) {
    json_t *subset = abort_if_null(json_object());
    size_t section_index = 0;
    const char *name;
    json_t *value;
    json_object_foreach(extras, name, value) {
        if (is_in_subset(subset_index, section_index++, json_object_size(extras))) {
            json_object_set(subset, name, value);
        }
    }
    return subset;
}

size_t details_list_subsets(const struct details *details,
                            struct details subsets[static DETAILS_SUBSET_LIMIT]) {
    struct buffer json = {};
    if (!details->extra_sections || !details->compressed ||
        gzip_decompress(&json, details->compressed, details->compressed_length, details->size) !=
            GZIP_OK) {
        buffer_free(&json);
        return 0;
    }
    // Parses only the extra sections: their opening brace overwrites the preceding comma.
    size_t offset = details->extras_offset;
    size_t brace_offset = json.data[offset] == ',' ? offset : 0;
    json.data[brace_offset] = '{';
    json_t *extras = abort_if_null(
        json_loadb(json.data + brace_offset, json.length - brace_offset, JSON_ALLOW_NUL, nullptr));
    size_t section_count = json_object_size(extras);
    size_t count =
        section_count <= MAX_MASK_BITS ? ((size_t)1 << section_count) - 1 : section_count + 1;
    count = count < DETAILS_SUBSET_LIMIT ? count : DETAILS_SUBSET_LIMIT;
    for (size_t i = 0; i < count; i++) {
        json.length = offset;
        json_t *subset = create_subset(extras, i);
        if (json_object_size(subset)) {
            details_append_extras(&json, subset);
        }
        json_decref(subset);
        write_close(&json, '}');
        subsets[i] = json.length == strlen("{}")
                         ? (struct details){}
                         : (struct details){json.length, compute_digest(json.data, json.length)};
    }
    json_decref(extras);
    buffer_free(&json);
    return count;
}

bool details_are_subset(const struct details *subset, const struct details *details) {
    struct details subsets[DETAILS_SUBSET_LIMIT];
    size_t count = subset->size < details->size ? details_list_subsets(details, subsets) : 0;
    for (size_t i = 0; i < count; i++) {
        if (details_are_equal(&subsets[i], subset)) {
            return true;
        }
    }
    return false;
}
