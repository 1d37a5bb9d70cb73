#include "ingest/packet/packet_filter.h"

#include "base/memory.h"
#include "ingest/packet/field_parser.h"

static void filter_value(json_t *json, const struct field *field,
                         const struct packet_options *options);

static bool filter_details_section(const char *name, json_t *value,
                                   const struct packet_options *options) {
    const struct field *columns = find_details_columns(name);
    if (columns) {
        filter_value(value, &(struct field){.members = columns, .is_list = true}, options);
    }
    return columns || is_extra_section(options, name);
}

// Returns whether the member `name` of `parent` is on the allow-list.
static bool filter_member(const struct field *parent, const char *name, json_t *value,
                          const struct packet_options *options) {
    if (parent->read == read_details) {
        return filter_details_section(name, value, options);
    }
    const struct field *field = parent->members ? find_field(parent->members, name) : nullptr;
    if (field) {
        filter_value(value, field, options);
    }
    return field != nullptr;
}

static void filter_value(json_t *json, const struct field *field,
                         const struct packet_options *options) {
    struct field item_field = *field;
    item_field.is_list = false;
    size_t index;
    json_t *value;
    json_array_foreach(json, index, value) {
        filter_value(value, &item_field, options);
    }
    if (!json_object_size(json)) {
        return;
    }
    const char *name;
    void *next;
    json_object_foreach_safe(json, next, name, value) {
        if (!filter_member(field, name, value, options)) {
            json_object_del(json, name);
        }
    }
    // An empty object means "not stated", so a retry would store the fight without this value.
    bool expects_object = !field->is_list && (field->members || field->read == read_details);
    if (!expects_object && !json_object_size(json)) {
        json_object_set_new(json, "(removed)", json_null());
    }
}

void packet_filter_json(json_t *json, const struct packet_options *options) {
    filter_value(json, &(struct field){.members = get_packet_fields(options)}, options);
}

void packet_filter_envelope(json_t *json, const struct packet_options *options) {
    static const char *const member_names[] = {"$schemaRef", "message"};
    json_t *members[COUNT_OF(member_names)];
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        members[i] = json_incref(json_object_get(json, member_names[i]));
    }
    // A publisher may have sent a packet with no envelope.
    packet_filter_json(json, options);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (members[i]) {
            packet_filter_json(members[i], options);
            json_object_set_new(json, member_names[i], members[i]);
        }
    }
}
