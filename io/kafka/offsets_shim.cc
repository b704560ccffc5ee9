// Reads the JSON of partition and offset options with simdjson, which here throws nothing.
#include <simdjson.h>

#include <charconv>

extern "C" {
#include "io/kafka/offsets.h"
}

namespace {

using simdjson::dom::element;

bool append(hr_buffer *out, const char *topic, int64_t partition, int64_t offset) {
    if (partition < 0 || partition > INT32_MAX) return false;
    const hr_kafka_offset item = {topic, static_cast<int32_t>(partition), offset};
    hr_buffer_append(out, &item, sizeof item);
    return true;
}

bool read_partitions(element value, const char *topic, hr_buffer *out) {
    simdjson::dom::array partitions;
    if (value.get(partitions) != simdjson::SUCCESS) return false;
    for (const element each : partitions) {
        int64_t partition = 0;
        if (each.get(partition) != simdjson::SUCCESS || !append(out, topic, partition, 0))
            return false;
    }
    return true;
}

bool read_offsets(element value, const char *topic, hr_buffer *out) {
    simdjson::dom::object offsets;
    if (value.get(offsets) != simdjson::SUCCESS) return false;
    for (const auto field : offsets) {
        const std::string_view key = field.key;
        int64_t partition = -1;
        int64_t offset = 0;
        if (std::from_chars(key.data(), key.data() + key.size(), partition).ptr !=
                key.data() + key.size() ||
            field.value.get(offset) != simdjson::SUCCESS || !append(out, topic, partition, offset))
            return false;
    }
    return true;
}

} // namespace

bool hr_kafka_offsets_parse(hr_arena *arena, const char *text, bool bare, hr_kafka_offsets *out) {
    simdjson::dom::parser parser;
    simdjson::dom::object topics;
    if (parser.parse(text, strlen(text)).get(topics) != simdjson::SUCCESS) return false;

    hr_buffer items = {};
    items.arena = arena;
    for (const auto field : topics) {
        const char *topic = hr_arena_string(arena, {field.key.data(), field.key.size()});
        if (topic == nullptr || strlen(topic) != field.key.size() ||
            !(bare ? read_partitions : read_offsets)(field.value, topic, &items))
            return false;
    }
    *out = hr_kafka_offsets_in(&items);
    return !items.failed;
}
