#include "kernel/pipeline/inspect.h"

#include "kernel/base/thread.h"
#include "kernel/runtime/term.h"

#define MOST_ATTEMPTS 100
#define MOVE_PAUSE_US (20 * HR_MILLISECOND)

typedef struct visit {
    hr_disk *disk;
    hr_inspector inspector;
    void *context;
} visit;

static void note_damage(void *context, HR_UNUSED hr_log_level level, const char *message) {
    (void)HR_FAIL(context, HR_ERR_CHECKPOINT, "%s", message);
}

static hr_status attempt(const visit *self, const char *folder, hr_inspected_part *part,
                         hr_error *err) {
    hr_store_close(part->store);
    *part = (hr_inspected_part){part->record, part->segment, part->shard,
                                .host = {&part->damage, note_damage}};
    HR_TRY(hr_store_open(self->disk, folder, HR_STORE_ALL, &part->host, &part->store, err));
    if (part->record != NULL) HR_TRY(hr_store_check_exists(part->store, err));
    return self->inspector == NULL ? HR_OK : self->inspector(self->context, part, err);
}

/* Lists the folder, and then its latest term. Anything beside that term is on its way in or out. */
static hr_status list_store(hr_disk *disk, const char *folder, hr_buffer *names, bool *is_moving,
                            hr_error *err) {
    names->size = 0;
    HR_TRY(hr_disk_list(disk, folder, names, err));
    const uint64_t term = hr_term_latest(names);
    *is_moving = term != 0 && strlen(names->data) + 1 < names->size;
    if (term == 0) return HR_OK;
    hr_buffer path = {0};
    hr_term_path(folder, term, &path);
    const hr_status status =
        path.failed ? HR_FAIL_MEMORY(err) : hr_disk_list(disk, path.data, names, err);
    hr_buffer_free(&path);
    return status;
}

/* Every checkpoint changes the names in the folder. So trouble only counts if they stood still. */
static hr_status inspect_store(const visit *self, const char *folder, hr_inspected_part *part,
                               hr_error *err) {
    hr_buffer before = {0}, after = {0};
    hr_status status = HR_OK;
    bool is_moving = false;
    for (int attempts = 0; attempts < MOST_ATTEMPTS; attempts++) {
        status = list_store(self->disk, folder, &before, &is_moving, err);
        if (status == HR_OK) status = attempt(self, folder, part, err);
        const bool is_sound = status == HR_OK && part->damage.status == HR_OK &&
                              hr_store_current(part->store) != NULL;
        if (is_sound || status == HR_ERR_MEMORY ||
            list_store(self->disk, folder, &after, &is_moving, &(hr_error){0}) != HR_OK) {
            is_moving = false;
            break;
        }
        if (is_moving)
            hr_sleep_us(MOVE_PAUSE_US);
        else if (hr_text_equal(hr_buffer_text(&before), hr_buffer_text(&after)))
            break;
    }
    hr_buffer_free(&before);
    hr_buffer_free(&after);
    if (!is_moving) return status;
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "\"%s\" is halfway from one owner to the next", folder);
    return hr_error_hint(err, "Whoever runs the flow next completes that.");
}

static hr_status inspect_parts(const visit *self, const char *folder, hr_inspection *out,
                               hr_error *err) {
    const hr_spread_record *record = out->record;
    size_t count = record == NULL;
    for (uint32_t i = 0; record != NULL && i < record->segment_count; i++)
        count += record->shard_counts[i];
    out->parts = HR_ARENA_NEW(&out->arena, hr_inspected_part, count);
    if (out->parts == NULL) return HR_FAIL_MEMORY(err);
    if (record == NULL) return inspect_store(self, folder, &out->parts[out->part_count++], err);
    for (uint32_t segment = 0; segment < record->segment_count; segment++) {
        for (uint32_t shard = 0; shard < record->shard_counts[segment]; shard++) {
            hr_inspected_part *part = &out->parts[out->part_count++];
            *part = (hr_inspected_part){record, segment, {shard, record->shard_counts[segment]}};
            const char *own = hr_part_folder(&out->arena, folder, segment, shard);
            HR_TRY(own == NULL ? HR_FAIL_MEMORY(err) : inspect_store(self, own, part, err));
        }
    }
    return HR_OK;
}

/* Whether the flow was split or gathered meanwhile. */
static bool was_regrouped(hr_disk *disk, const char *folder, hr_inspection *found) {
    hr_spread_record *now;
    if (hr_spread_record_load(disk, &found->arena, folder, &now, &(hr_error){0}) != HR_OK)
        return true;
    return now == NULL || found->record == NULL ? now != found->record
                                                : now->id != found->record->id;
}

/* True if it is worth another try. */
static bool try_inspecting(const visit *self, const char *folder, hr_inspection *out,
                           hr_status *status, hr_error *err) {
    hr_spread_record *record;
    *status = hr_spread_record_load(self->disk, &out->arena, folder, &record, err);
    out->record = record;
    if (*status != HR_OK) return *status == HR_ERR_IO; /* It may just have been removed. */
    *status = inspect_parts(self, folder, out, err);
    return *status != HR_ERR_MEMORY && was_regrouped(self->disk, folder, out) && !out->arena.failed;
}

hr_status hr_inspect(hr_disk *disk, const char *folder, hr_inspector inspector, void *context,
                     hr_inspection *out, hr_error *err) {
    const visit self = {disk, inspector, context};
    hr_error failure;
    hr_status status;
    *out = (hr_inspection){0};
    for (int attempts = 1;
         try_inspecting(&self, folder, out, &status, &failure) && attempts < MOST_ATTEMPTS;
         attempts++)
        hr_inspection_close(out);
    if (out->arena.failed) status = HR_FAIL_MEMORY(&failure);
    if (status == HR_OK) return HR_OK;
    hr_inspection_close(out);
    *err = failure;
    return status;
}

void hr_inspection_close(hr_inspection *inspection) {
    HR_FOR_EACH_INSPECTED (each, inspection) hr_store_close(each->store);
    hr_arena_free(&inspection->arena);
    *inspection = (hr_inspection){0};
}

const hr_error *hr_inspection_damage(const hr_inspection *inspection) {
    HR_FOR_EACH_INSPECTED (each, inspection)
        if (each->damage.status != HR_OK) return &each->damage;
    return NULL;
}
