#include "io/kafka/offsets.h"

#include <stdlib.h>

int hr_kafka_offset_compare(const void *left, const void *right) {
    const hr_kafka_offset *a = left, *b = right;
    const int order = strcmp(a->topic, b->topic);
    return order != 0 ? order : (a->partition > b->partition) - (a->partition < b->partition);
}

bool hr_kafka_offsets_sort(hr_kafka_offsets list) {
    if (list.count > 1) qsort(list.items, list.count, sizeof *list.items, hr_kafka_offset_compare);
    for (size_t i = 1; i < list.count; i++)
        if (hr_kafka_offset_compare(&list.items[i - 1], &list.items[i]) == 0) return false;
    return true;
}

hr_kafka_offset *hr_kafka_offsets_find(hr_kafka_offsets list, const char *topic,
                                       int32_t partition) {
    const hr_kafka_offset wanted = {topic, partition};
    return list.count == 0
               ? NULL
               : bsearch(&wanted, list.items, list.count, sizeof wanted, hr_kafka_offset_compare);
}

hr_kafka_offsets hr_kafka_offsets_like(hr_arena *arena, hr_kafka_offsets list, int64_t offset) {
    hr_kafka_offset *items = HR_ARENA_ARRAY(arena, hr_kafka_offset, list.count);
    if (items == NULL) return (hr_kafka_offsets){0};
    for (size_t i = 0; i < list.count; i++)
        items[i] = (hr_kafka_offset){list.items[i].topic, list.items[i].partition, offset};
    return (hr_kafka_offsets){items, list.count};
}

hr_kafka_offsets hr_kafka_offsets_in(const hr_buffer *buffer) {
    return (hr_kafka_offsets){HR_BUFFER_ITEMS(buffer, hr_kafka_offset),
                              HR_BUFFER_COUNT(buffer, hr_kafka_offset)};
}
