#include "storage/postgres/pg_decoder.h"

#include "base/memory.h"

int64_t value_get_integer(struct value value) {
    uint64_t bits = 0;
    if (value.length == sizeof bits) {
        memcpy(&bits, value.data, sizeof bits);
        return (int64_t)be64toh(bits);
    }
    bits = value.length && (value.data[0] & 0x80) ? UINT64_MAX : 0;
    for (size_t i = 0; i < value.length; i++) {
        bits = bits << 8 | (unsigned char)value.data[i];
    }
    return (int64_t)bits;
}

bool value_get_boolean(struct value value) {
    return value.length && value.data[0];
}

double value_get_double(struct value value) {
    int64_t bits = value_get_integer(value);
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

int64_t value_get_time(struct value value) {
    return value.data ? value_get_integer(value) / 1000 + POSTGRES_EPOCH_MS : 0;
}

char *value_copy_text(struct value value) {
    return value.data ? memory_copy(value.data, value.length) : nullptr;
}

struct value_reader value_read_fields(struct value record) {
    struct value_reader reader = {.next = record.data};
    if (record.data) {
        reader.remaining = value_read_uint32(&reader);
    }
    return reader;
}

struct value_reader value_read_items(struct value array) {
    struct value_reader reader = {.next = array.data};
    // An empty array has no dimensions.
    if (array.data && value_read_uint32(&reader) == 1) {
        value_read_uint32(&reader); // whether it holds nulls
        reader.item_type = value_read_uint32(&reader);
        reader.remaining = value_read_uint32(&reader);
        value_read_uint32(&reader); // the lower bound
    }
    return reader;
}

void value_split(struct value record, struct value *fields, size_t count) {
    struct value_reader reader = value_read_fields(record);
    for (size_t i = 0; i < count; i++) {
        fields[i] = value_read_next(&reader);
    }
}

int64_t value_get_integer_at(struct value_reader items, size_t index) {
    items.next += index * (sizeof(uint32_t) + sizeof(int64_t));
    return value_get_integer(value_read_next(&items));
}
