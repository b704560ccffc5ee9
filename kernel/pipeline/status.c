#include "kernel/pipeline/status.h"

#include <stdlib.h>
#include <strings.h>

#include "kernel/pipeline/inspect.h"
#include "kernel/pipeline/storage.h"

typedef struct entry {
    hr_flow_status flow;
    hr_inspection inspection;
} entry;

typedef struct survey {
    const hr_pipeline *pipeline;
    hr_disk *disk;
    hr_arena arena;
    entry *entries;
    size_t count;
    const hr_group_report *group;
} survey;

static void explain_sources(survey *self, hr_flow_status *flow) {
    hr_buffer names = {.arena = &self->arena}, positions = names;
    for (uint32_t i = 0; i < flow->stored->source_count; i++) {
        const hr_stored_source *stored = &flow->stored->sources[i];
        const hr_source_vtable *source =
            hr_registry_find(self->pipeline->registry, HR_ENTRY_SOURCE, stored->name);
        hr_buffer_printf(&names, "%s%s", i > 0 ? "; " : "", stored->name);
        if (i > 0) hr_buffer_string(&positions, "; ");
        if (source != NULL && source->explain_position != NULL)
            source->explain_position(stored->position, &positions);
    }
    flow->source = hr_buffer_terminate(&names);
    flow->position = hr_buffer_terminate(&positions);
}

static const hr_open_window *open_window(hr_arena *arena, const hr_manifest *stored) {
    const int64_t end_us = stored->due_us;
    hr_open_window *window = end_us == HR_END_OF_TIME || stored->layout_count > 1 ||
                                     stored->layouts[0].kind != HR_NODE_AGGREGATE
                                 ? NULL
                                 : HR_ARENA_NEW(arena, hr_open_window, 1);
    if (window == NULL) return NULL;
    /* A watermark is in whole milliseconds. */
    const int64_t short_us =
        (HR_MILLISECOND - hr_floor_mod(end_us, HR_MILLISECOND)) % HR_MILLISECOND;
    *window = (hr_open_window){
        .start_us = hr_add_saturating(end_us, -stored->layouts[0].size_us),
        .end_us = end_us,
        .closing_time_us = hr_add_saturating(hr_add_saturating(end_us, short_us), stored->delay_us),
        .has_closing_row = stored->fastest_us >= end_us,
    };
    return window;
}

static void read_manifest(survey *self, const hr_inspection *found, hr_flow_status *flow) {
    const hr_manifest *stored = flow->stored =
        found->record != NULL ? hr_inspection_sum(found, self->pipeline->registry, &self->arena)
                              : hr_store_current(found->parts->store);
    flow->spread = found->record;
    flow->standing = HR_STANDING_NOT_RUN;
    if (stored == NULL) return;
    flow->name = stored->flow;
    explain_sources(self, flow);
    const uint32_t last_segment = found->parts[found->part_count - 1].segment;
    HR_FOR_EACH_INSPECTED (each, found)
        flow->is_in_doubt |= each->segment == last_segment && hr_store_is_in_doubt(each->store);
    if (stored->epochs == 0) return;
    flow->standing = stored->is_complete ? HR_STANDING_COMPLETE : HR_STANDING_IN_PROGRESS;
    if (stored->is_complete) return;
    /* Until it has seen an event time, a micro-batch flow's watermark is only a placeholder. */
    if (stored->fastest_us != HR_NO_WATERMARK) flow->watermark_us = stored->watermark_us;
    if (stored->layout_count == 0) return;
    flow->layout = &stored->layouts[0];
    flow->state_bytes = stored->log.size - stored->log.journal_bytes;
    flow->window = open_window(&self->arena, stored);
}

/* Any manifest that is left knows the flow's name better than its folder does. */
static void salvage_name(survey *self, const char *folder, hr_flow_status *flow) {
    hr_store *store = NULL;
    if (hr_store_open(self->disk, folder, HR_STORE_SALVAGE, self->pipeline->host, &store,
                      &(hr_error){0}) == HR_OK &&
        hr_store_current(store) != NULL)
        flow->name = hr_arena_string(&self->arena, hr_text_of(hr_store_current(store)->flow));
    hr_store_close(store);
}

static hr_status add_flow(survey *self, const char *folder, hr_error *err) {
    hr_error *failure = HR_ARENA_NEW(&self->arena, hr_error, 1);
    if (failure == NULL) return HR_FAIL_MEMORY(err);
    entry *added = &self->entries[self->count++];
    *added = (entry){{strrchr(folder, '/') + 1, .watermark_us = HR_NO_WATERMARK}};
    if (hr_inspect(self->disk, folder, NULL, NULL, &added->inspection, failure) == HR_OK) {
        read_manifest(self, &added->inspection, &added->flow);
        added->flow.trouble = hr_inspection_damage(&added->inspection);
    } else {
        added->flow.trouble = failure;
        salvage_name(self, folder, &added->flow);
    }
    return self->arena.failed || failure->status == HR_ERR_MEMORY ? HR_FAIL_MEMORY(err) : HR_OK;
}

static int by_name(const void *a, const void *b) {
    return strcasecmp(((const entry *)a)->flow.name, ((const entry *)b)->flow.name);
}

static void find_awaited(survey *self, hr_flow_status *flow) {
    if (flow->stored == NULL || flow->standing == HR_STANDING_COMPLETE) return;
    const hr_option **link = &flow->awaited;
    for (const hr_option *name = flow->stored->depends_on; name != NULL; name = name->next) {
        const entry *before =
            bsearch(&(entry){{name->key}}, self->entries, self->count, sizeof(entry), by_name);
        const hr_manifest *stored = before == NULL ? NULL : before->flow.stored;
        if (stored != NULL && (stored->is_complete || !stored->is_once)) continue;
        hr_option *awaited = hr_option_push(&self->arena, NULL, name->key, "", hr_nowhere());
        if (awaited == NULL) return;
        *link = awaited;
        link = &awaited->next;
        flow->standing = HR_STANDING_WAITING;
    }
}

static hr_status read_flows(survey *self, hr_error *err) {
    hr_buffer folders = {.arena = &self->arena};
    HR_TRY(hr_storage_list(self->disk, self->pipeline->engine.storage, &folders, err));
    size_t count = 0;
    HR_FOR_EACH_NAME (folder, &folders) count++;
    self->entries = HR_ARENA_NEW(&self->arena, entry, count);
    if (self->entries == NULL) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_NAME (folder, &folders) HR_TRY(add_flow(self, folder, err));
    qsort(self->entries, self->count, sizeof(entry), by_name);
    for (size_t i = 0; i < self->count; i++) find_awaited(self, &self->entries[i].flow);
    return self->arena.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* After the flows, which can take a while, so that it is fresh when it is printed. */
static hr_status read_group(survey *self, bool is_locked, hr_error *err) {
    hr_roster roster;
    HR_TRY(hr_roster_load(self->disk, &self->arena, self->pipeline->engine.storage, is_locked,
                          &roster, err));
    if (roster.group[0] == '\0') return HR_OK;
    self->group = hr_roster_group(&roster, &self->arena);
    for (size_t i = 0; i < self->count; i++) {
        hr_flow_status *flow = &self->entries[i].flow;
        flow->group = self->group;
        flow->shards =
            hr_roster_shards(&roster, flow->name, NULL, &self->arena, &flow->shard_count);
    }
    return self->arena.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status report(survey *self, hr_print_format format, hr_buffer *out, hr_error *err) {
    const char *storage = self->pipeline->engine.storage;
    HR_TRY(hr_disk_open(self->pipeline->engine.loop, &self->disk, err));
    const bool is_locked = hr_storage_is_locked(self->disk, &self->arena, storage);
    HR_TRY(read_flows(self, err));
    HR_TRY(read_group(self, is_locked, err));
    if (self->count == 0 && !is_locked) {
        (void)HR_FAIL(err, HR_ERR_IO, "no flow has a checkpoint in \"%s\"", storage);
        return hr_error_hint(err, "Run the pipeline first, or name its folder with --storage.");
    }
    if (format != HR_PRINT_JSON)
        hr_buffer_printf(out, "storage \"%s\": %s\n", storage,
                         is_locked ? "in use by a running process" : "not in use");
    if (format != HR_PRINT_JSON && self->group != NULL) hr_status_group_as_text(self->group, out);
    hr_binding binding = {&self->arena, self->pipeline->registry, err};
    for (size_t i = 0; i < self->count; i++) {
        if (format == HR_PRINT_JSON)
            HR_TRY(hr_status_as_json(&binding, &self->entries[i].flow, is_locked, out));
        else
            hr_status_as_text(&self->entries[i].flow, out);
    }
    for (size_t i = 0; i < self->count; i++) {
        const hr_flow_status *flow = &self->entries[i].flow;
        if (flow->trouble == NULL) continue;
        *err = *flow->trouble;
        return hr_error_prefix(err, "flow \"%s\": ", flow->name);
    }
    return HR_OK;
}

hr_status hr_status_report(const hr_pipeline *pipeline, hr_print_format format, hr_buffer *out,
                           hr_error *err) {
    survey self = {pipeline};
    const hr_status status = report(&self, format, out, err);
    for (size_t i = 0; i < self.count; i++) hr_inspection_close(&self.entries[i].inspection);
    hr_disk_close(self.disk);
    hr_arena_free(&self.arena);
    return status;
}
