#include "kernel/pipeline/spread_record.h"

#include <inttypes.h>

#include "kernel/pipeline/stored_file.h"

#define RECORD "spread"
#define PARTS "parts"

static uint32_t *get_numbers(hr_decoder *in, hr_arena *arena, uint32_t *count) {
    *count = (uint32_t)hr_get_count(in);
    uint32_t *numbers = HR_ARENA_ARRAY(arena, uint32_t, *count);
    for (uint32_t i = 0; numbers != NULL && i < *count; i++) numbers[i] = (uint32_t)hr_get_u64(in);
    return numbers;
}

static void put_numbers(hr_buffer *out, const uint32_t *numbers, uint32_t count) {
    hr_put_u64(out, count);
    for (uint32_t i = 0; i < count; i++) hr_put_u64(out, numbers[i]);
}

static bool is_shard_count(uint32_t count) { return count >= 1 && count <= HR_MAX_SHARDS; }

hr_status hr_spread_record_load(hr_disk *disk, hr_arena *arena, const char *folder,
                                hr_spread_record **out, hr_error *err) {
    hr_stored_file file;
    *out = NULL;
    HR_TRY(hr_stored_file_load(disk, arena, folder, RECORD, &file, err));
    if (!file.exists) return HR_OK;
    hr_spread_record *record = HR_ARENA_NEW(arena, hr_spread_record, 1);
    if (record == NULL) return HR_FAIL_MEMORY(err);
    hr_decoder *in = &file.body;
    record->id = hr_get_u64(in);
    record->seed = hr_get_u64(in);
    record->definition = hr_get_u64(in);
    record->group_shard_count = (uint32_t)hr_get_u64(in);
    record->shard_counts = get_numbers(in, arena, &record->segment_count);
    record->placement.partitioner = (hr_partitioner)hr_get_u64(in);
    record->placement.partition_count = (uint32_t)hr_get_u64(in);
    record->placement.keys = get_numbers(in, arena, &record->key_count);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    in->failed |= record->segment_count == 0 || !is_shard_count(record->group_shard_count);
    for (uint32_t i = 0; i < record->segment_count; i++)
        in->failed |= !is_shard_count(record->shard_counts[i]);
    HR_TRY(hr_stored_file_finish(&file, err));
    *out = record;
    return HR_OK;
}

hr_status hr_spread_record_save(hr_disk *disk, hr_arena *arena, const char *folder,
                                const hr_spread_record *record, hr_error *err) {
    hr_buffer out = {.arena = arena};
    const size_t start = hr_stored_begin(&out);
    hr_put_u64(&out, record->id);
    hr_put_u64(&out, record->seed);
    hr_put_u64(&out, record->definition);
    hr_put_u64(&out, record->group_shard_count);
    put_numbers(&out, record->shard_counts, record->segment_count);
    hr_put_u64(&out, record->placement.partitioner);
    hr_put_u64(&out, record->placement.partition_count);
    put_numbers(&out, record->placement.keys, record->key_count);
    hr_stored_end(&out, start);
    if (out.failed) return HR_FAIL_MEMORY(err);
    return hr_disk_save(disk, folder, RECORD, hr_buffer_text(&out), err);
}

hr_status hr_spread_record_remove(hr_disk *disk, hr_arena *arena, const char *folder,
                                  hr_error *err) {
    const char *record = hr_arena_printf(arena, "%s/" RECORD, folder);
    const char *parts = hr_arena_printf(arena, "%s/" PARTS, folder);
    if (record == NULL || parts == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_remove(disk, record, err));
    HR_TRY(hr_disk_sync_folder(disk, folder, err));
    return hr_disk_remove_tree(disk, parts, err);
}

const char *hr_part_folder(hr_arena *arena, const char *folder, uint32_t segment, uint32_t shard) {
    return hr_arena_printf(arena, "%s/" PARTS "/%" PRIu32 "-%" PRIu32, folder, segment, shard);
}

void hr_spread_record_mention_topics(const hr_spread_record *record, const char *flow,
                                     const hr_host *host) {
    if (record->segment_count > 1)
        hr_log(host, HR_LOG_NOTICE,
               "flow \"%s\" no longer needs the topics _headrace-*-%016" PRIx64 "-*", flow,
               record->id);
}
