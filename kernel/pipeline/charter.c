#include "kernel/pipeline/charter.h"

#include <inttypes.h>

#include "kernel/base/machine.h"
#include "kernel/base/thread.h"
#include "kernel/data/key.h"
#include "kernel/pipeline/spread.h"
#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/stored_file.h"

#define CHARTER "charter"
#define POLL_US (20 * HR_MILLISECOND)
#define QUIET_WAIT_US (5 * HR_SECOND)

static uint64_t mix_text(uint64_t hash, hr_text text) {
    return hr_key_hash_mix(hash, hr_key_hash_one(text));
}

/* In any order. Only the one that outranks the others of its name counts. */
static uint64_t hash_settings(const hr_option *settings) {
    uint64_t sum = 0;
    for (const hr_option *each = settings; each != NULL; each = each->next)
        if (hr_is_flow_setting(each) && hr_option_find(settings, each->key) == each)
            sum += mix_text(mix_text(0, hr_text_of(each->key)), hr_text_of(hr_option_shown(each)));
    return sum;
}

/* Frees `plan`, which is as `explain` gives it. */
static hr_status hash_plan(const hr_pipeline *pipeline, hr_buffer *plan, uint64_t *out,
                           hr_error *err) {
    hr_buffer place = {0};
    hr_buffer_printf(&place, ", in %s/", pipeline->engine.storage);
    const char *text = hr_buffer_terminate(plan), *skipped = hr_buffer_terminate(&place);
    const bool is_whole = text != NULL && skipped != NULL;
    *out = 0;
    for (const char *end; is_whole && (end = strstr(text, skipped)) != NULL;
         text = end + place.size)
        *out = mix_text(*out, (hr_text){text, (size_t)(end - text)});
    if (is_whole) *out = mix_text(*out, hr_text_of(text));
    hr_buffer_free(&place);
    hr_buffer_free(plan);
    return is_whole ? HR_OK : HR_FAIL_MEMORY(err);
}

hr_status hr_flow_definition(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                             uint64_t *out, hr_error *err) {
    hr_buffer plan = {0};
    hr_pipeline_explain_flow(flow, &plan);
    HR_TRY(hash_plan(pipeline, &plan, out, err));
    *out = hr_key_hash_mix(*out, hash_settings(flow->settings));
    return HR_OK;
}

static hr_status pipeline_definition(const hr_pipeline *pipeline, uint64_t *out, hr_error *err) {
    hr_buffer plan = {0};
    hr_pipeline_explain(pipeline, &plan);
    HR_TRY(hash_plan(pipeline, &plan, out, err));
    HR_FOR_EACH_FLOW (each, pipeline) *out = hr_key_hash_mix(*out, hash_settings(each->settings));
    return HR_OK;
}

hr_status hr_charter_check(hr_pipeline *pipeline, hr_error *err) {
    HR_FOR_EACH_FLOW (each, pipeline) {
        if (each->folder == NULL)
            return HR_FAIL(err, HR_ERR_QUERY, "a query can't run as a group; only flows can");
        HR_TRY(hr_spread_check(pipeline, each, err));
        if (hr_pipeline_runs(pipeline, each)) continue;
        (void)HR_FAIL(err, HR_ERR_QUERY, "a group runs all flows, but \"%s\" is not selected",
                      each->spec.name);
        return hr_error_hint(err, "Refresh some of the flows in a run without --group.");
    }
    if (pipeline->inputs != NULL)
        return HR_FAIL(err, HR_ERR_QUERY,
                       "a pipeline that its host pushes rows into can't run as a group");
    if (pipeline->is_continuous) return HR_OK;
    (void)HR_FAIL(err, HR_ERR_QUERY, "a triggered pipeline can't run as a group");
    return hr_error_hint(err, "Add --continuous, or leave out --group.");
}

hr_status hr_charter_load(hr_disk *disk, hr_arena *arena, const char *storage, hr_charter *out,
                          hr_error *err) {
    const char *folder = hr_storage_group_folder(arena, storage);
    hr_stored_file file;
    *out = (hr_charter){""};
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_stored_file_load(disk, arena, folder, CHARTER, &file, err));
    if (!file.exists) return HR_OK;
    if ((out->group = hr_arena_string(arena, hr_get_text(&file.body))) == NULL)
        return HR_FAIL_MEMORY(err);
    out->storage_id = hr_get_u64(&file.body);
    out->definition = hr_get_u64(&file.body);
    out->shard_count = (uint32_t)hr_get_u64(&file.body);
    file.body.failed |= out->shard_count > HR_MAX_SHARDS;
    return hr_stored_file_finish(&file, err);
}

static hr_status save(hr_disk *disk, hr_arena *arena, const char *storage,
                      const hr_charter *charter, hr_error *err) {
    const char *folder = hr_storage_group_folder(arena, storage);
    hr_buffer out = {.arena = arena};
    const size_t start = hr_stored_begin(&out);
    hr_put_text(&out, hr_text_of(charter->group));
    hr_put_u64(&out, charter->storage_id);
    hr_put_u64(&out, charter->definition);
    hr_put_u64(&out, charter->shard_count);
    hr_stored_end(&out, start);
    if (folder == NULL || out.failed) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_make_folders(disk, folder, err));
    return hr_disk_save(disk, folder, CHARTER, hr_buffer_text(&out), err);
}

/* The last group's notices go too. Nothing in the charter is needed, so damage is passed over. */
static hr_status begin_founding(const char *storage, hr_disk *disk, hr_arena *arena,
                                hr_charter *charter, hr_error *err) {
    if (hr_charter_load(disk, arena, storage, charter, &(hr_error){0}) != HR_OK)
        *charter = (hr_charter){0};
    charter->group = "";
    if (charter->storage_id == 0)
        HR_TRY(hr_machine_random(&charter->storage_id, sizeof charter->storage_id, err));
    HR_TRY(hr_storage_forget_group(disk, arena, storage, err));
    return save(disk, arena, storage, charter, err);
}

static hr_status agree(const hr_pipeline *pipeline, const hr_charter *charter, hr_error *err) {
    const hr_engine_settings *settings = &pipeline->engine;
    uint64_t definition;
    HR_TRY(pipeline_definition(pipeline, &definition, err));
    bool has_resets = false;
    HR_FOR_EACH_FLOW (each, pipeline) has_resets |= each->is_reset;
    if (strcmp(charter->group, settings->group) != 0) {
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "the storage folder \"%s\" is in use by group \"%s\"",
                      settings->storage, charter->group);
        return hr_error_hint(err, "Join that group, or give this one a folder of its own.");
    }
    if (has_resets)
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "group \"%s\" is running, so this member can't do a full refresh",
                      charter->group);
    else if (definition != charter->definition)
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "group \"%s\" is running with another definition of the pipeline",
                      charter->group);
    else if (settings->shard_count != 0 && settings->shard_count != charter->shard_count)
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "group \"%s\" is running with %" PRIu32 " shards",
                      charter->group, charter->shard_count);
    else
        return HR_OK;
    return hr_error_hint(err,
                         "Give all members the same files and settings. To make a change, stop "
                         "them all, and start them again.");
}

hr_status hr_charter_enter(const hr_pipeline *pipeline, hr_disk *disk, hr_arena *arena,
                           hr_file *lock, hr_charter *charter, bool *is_founder, hr_error *err) {
    const char *storage = pipeline->engine.storage;
    const atomic_bool *is_stopping = pipeline->registry->is_stopping;
    HR_TRY(hr_storage_share(disk, arena, storage, lock, err));
    for (int64_t say_us = hr_now_us() + QUIET_WAIT_US;; hr_sleep_us(POLL_US)) {
        *is_founder = hr_storage_take_role(*lock, HR_ROLE_FOUNDER);
        if (*is_founder) return begin_founding(storage, disk, arena, charter, err);
        if (hr_storage_take_role(*lock, HR_ROLE_MEMBER)) {
            HR_TRY(hr_charter_load(disk, arena, storage, charter, err));
            if (charter->group[0] != '\0') return agree(pipeline, charter, err);
            (void)hr_storage_take_role(*lock, HR_ROLE_NONE); /* The founder has failed. */
        }
        if (is_stopping != NULL && *is_stopping)
            return HR_FAIL(err, HR_ERR_IO, "stopped while another member prepared \"%s\"", storage);
        if (hr_now_us() < say_us) continue;
        hr_log(pipeline->host, HR_LOG_NOTICE, "waiting for another member to prepare \"%s\"",
               storage);
        say_us = HR_NEVER;
    }
}

hr_status hr_charter_found(const hr_pipeline *pipeline, hr_disk *disk, hr_arena *arena,
                           hr_file lock, hr_charter *charter, hr_error *err) {
    charter->group = pipeline->engine.group;
    HR_TRY(pipeline_definition(pipeline, &charter->definition, err));
    HR_TRY(save(disk, arena, pipeline->engine.storage, charter, err));
    if (hr_storage_take_role(lock, HR_ROLE_MEMBER)) return HR_OK;
    return HR_FAIL(err, HR_ERR_IO, "can't share the lock \"%s\"", lock.path);
}
