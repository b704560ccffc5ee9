#include "kernel/pipeline/regroup.h"

#include <inttypes.h>

#include "kernel/base/machine.h"
#include "kernel/runtime/definition.h"
#include "kernel/runtime/term.h"

typedef hr_status settling(hr_flow *flow, hr_disk *disk, hr_store *store, hr_error *err);

static hr_status settle(hr_regrouping self, settling *how, hr_flow_spec spec, hr_store *store,
                        hr_error *err) {
    spec.is_continuous = false;
    spec.feed = NULL;
    hr_flow *flow = hr_flow_new(&spec, self.home, 0);
    if (flow == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = how(flow, self.disk, store, err);
    hr_flow_free(flow);
    return status;
}

hr_status hr_regroup_settle(hr_regrouping self, hr_store *whole, hr_error *err) {
    return settle(self, hr_flow_settle, self.flow->spec, whole, err);
}

/* Copies keyed operators' blocks from one log to another, where they have other numbers. */
typedef struct copier {
    hr_store *to;
    const hr_segment *segment;
    bool is_to_part;
} copier;

static hr_status copy_block(void *context, uint32_t owner, hr_text block, hr_error *err) {
    const copier *self = context;
    for (uint32_t i = 0; i < self->segment->spec.outline.keyed_count; i++) {
        const uint32_t in_part = hr_log_keyed_owner(i),
                       in_whole = hr_log_keyed_owner(self->segment->keyed[i]);
        if (owner == (self->is_to_part ? in_whole : in_part))
            return hr_store_append(self->to, self->is_to_part ? in_part : in_whole, block, err);
    }
    return HR_OK;
}

/* Under a new flow id, as sinks remember the checkpoint numbers of an old one. */
static hr_status commit(hr_store *store, hr_manifest *manifest, hr_error *err) {
    HR_TRY(hr_machine_random(&manifest->flow_id, sizeof manifest->flow_id, err));
    HR_TRY(hr_store_commit(store, manifest, &(bool){false}, err));
    return hr_store_settle(store, false, err);
}

static hr_status clear(hr_regrouping self, hr_error *err) {
    hr_store *store;
    HR_TRY(hr_store_open(self.disk, self.flow->folder, HR_STORE_SALVAGE, self.home->host, &store,
                         err));
    const hr_status status = hr_store_clear(store, err);
    hr_store_close(store);
    return status;
}

/* ---- Splitting ---- */

static hr_status define_part(const hr_spread *spread, const hr_segment *segment, hr_shard shard,
                             const hr_manifest *whole, hr_arena *arena, hr_manifest *out,
                             hr_error *err) {
    static int64_t no_watermark = HR_NO_WATERMARK;
    *out = hr_manifest_blank();
    HR_TRY(hr_manifest_define(arena, &segment->spec, out, err));
    out->epochs = HR_MAX(whole->epochs, 1); /* So that its layouts count. */
    out->watermark_us = whole->watermark_us;
    out->fastest_us = whole->fastest_us;
    for (uint32_t i = 0; i < out->source_count; i++) {
        if (segment->scans[i] == HR_NOT_IN_FLOW) continue;
        const hr_stored_source *source = &whole->sources[segment->scans[i]];
        hr_buffer position = {.arena = arena};
        HR_TRY(spread->spreading->select(&source->position, 1, shard, &position, err));
        out->sources[i].origin = source->origin;
        out->sources[i].position = hr_buffer_text(&position);
        out->sources[i].fastest_us = source->fastest_us;
    }
    for (uint32_t i = 0; i < out->layout_count; i++) {
        out->layouts[i].lane_count = 1;
        out->layouts[i].watermarks_us = &no_watermark;
        if (whole->layout_count > 0) out->layouts[i] = whole->layouts[segment->keyed[i]];
    }
    if (segment->sends != NULL || shard.index > 0) return HR_OK;
    out->totals = whole->totals;
    out->state_rows = whole->state_rows;
    out->tallies = whole->tallies;
    out->tally_count = whole->tally_count;
    return HR_OK;
}

/* All shards of a segment get one log, from which each takes its own keys when it first runs. */
static hr_status seed_part(hr_regrouping self, const hr_spread *spread, const hr_segment *segment,
                           uint32_t shard, hr_store *whole, hr_store **stores, hr_arena *arena,
                           hr_error *err) {
    const char *folder =
        hr_part_folder(arena, self.flow->folder, (uint32_t)(segment - spread->segments), shard);
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_make_folders(self.disk, folder, err));
    HR_TRY(hr_store_open(self.disk, folder, HR_STORE_ALL, self.home->host, &stores[shard], err));
    hr_store *store = stores[shard];
    (void)hr_store_begin(store, true);
    if (shard > 0)
        HR_TRY(hr_store_share_log(store, stores[0], err));
    else if (segment->spec.outline.keyed_count > 0)
        HR_TRY(hr_store_replay(whole, copy_block, &(copier){store, segment, true}, err));
    hr_manifest manifest;
    HR_TRY(define_part(spread, segment, (hr_shard){shard, segment->spec.part.shard.count},
                       hr_store_current(whole), arena, &manifest, err));
    return commit(store, &manifest, err);
}

static hr_status split(hr_regrouping self, const hr_spread *spread, hr_store *whole,
                       hr_arena *arena, hr_error *err) {
    HR_TRY(hr_spread_record_remove(self.disk, arena, self.flow->folder, err));
    HR_FOR_EACH_SEGMENT (each, spread) {
        hr_store *stores[HR_MAX_SHARDS] = {0};
        hr_status status = HR_OK;
        for (uint32_t i = 0; status == HR_OK && i < each->spec.part.shard.count; i++)
            status = seed_part(self, spread, each, i, whole, stores, arena, err);
        for (size_t i = 0; i < HR_COUNT_OF(stores); i++) hr_store_close(stores[i]);
        HR_TRY(status);
    }
    HR_FOR_EACH_SEGMENT (each, spread)
        if (each->sends != NULL)
            HR_TRY(spread->spreading->create_conduit(&each->sends->conduit, err));
    HR_TRY(hr_spread_record_save(self.disk, arena, self.flow->folder, &spread->record, err));
    return hr_store_clear(whole, err);
}

hr_status hr_regroup_split(hr_regrouping self, const hr_spread *spread, hr_store *whole,
                           hr_error *err) {
    hr_arena arena = {0};
    const hr_status status = split(self, spread, whole, &arena, err);
    hr_arena_free(&arena);
    return status;
}

/* ---- Gathering ---- */

typedef struct gathering {
    hr_regrouping task;
    const hr_spread *spread;
    hr_arena arena;
    hr_store *whole;
    hr_manifest manifest;
    hr_store *parts[HR_MAX_SHARDS]; /* Of one segment. */
} gathering;

static hr_status settle_part(gathering *self, settling *how, const hr_segment *segment,
                             uint32_t shard, hr_error *err) {
    const hr_regrouping task = self->task;
    const char *folder = hr_part_folder(&self->arena, task.flow->folder,
                                        (uint32_t)(segment - self->spread->segments), shard);
    hr_buffer term = {.arena = &self->arena};
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_term_begin(task.disk, folder, &term, err));
    HR_TRY(hr_store_open(task.disk, term.data, HR_STORE_ALL, task.home->host, &self->parts[shard],
                         err));
    HR_TRY(hr_store_check_exists(self->parts[shard], err));
    hr_flow_spec spec = segment->spec;
    spec.part.shard.index = shard;
    return settle(task, how, spec, self->parts[shard], err);
}

static void close_parts(gathering *self) {
    for (size_t i = 0; i < HR_COUNT_OF(self->parts); i++) {
        hr_store_close(self->parts[i]);
        self->parts[i] = NULL;
    }
}

static hr_status settle_segment(gathering *self, settling *how, const hr_segment *segment,
                                hr_error *err) {
    hr_status status = HR_OK;
    for (uint32_t shard = 0; status == HR_OK && shard < segment->spec.part.shard.count; shard++)
        status = settle_part(self, how, segment, shard, err);
    close_parts(self);
    return status;
}

static bool is_receiver(const hr_segment *segment) { return segment->spec.outline.keyed_count > 0; }

/* A receiver that also sends does so in the present definition's form, while its topic may hold
 * rows of an earlier one. So the topics are emptied from the last back, and after each step those
 * behind it again, even if it failed: none ever holds both forms. */
static hr_status empty_chain(gathering *self, hr_error *err) {
    const hr_segment *first = self->spread->segments,
                     *end = first + self->spread->record.segment_count;
    bool is_chain = false;
    HR_FOR_EACH_SEGMENT (each, self->spread) is_chain |= is_receiver(each) && each->sends != NULL;
    if (!is_chain) return HR_OK;
    HR_FOR_EACH_SEGMENT (each, self->spread)
        if (each->sends != NULL) HR_TRY(settle_segment(self, hr_flow_recover, each, err));
    for (const hr_segment *from = end; from > first;) {
        if (!is_receiver(--from)) continue;
        hr_status status = HR_OK;
        for (const hr_segment *each = from; each < end; each++) {
            if (!is_receiver(each)) continue;
            const hr_status own =
                settle_segment(self, hr_flow_settle, each, status == HR_OK ? err : &(hr_error){0});
            if (status == HR_OK) status = own;
        }
        HR_TRY(status);
    }
    return HR_OK;
}

static hr_status merge_source(gathering *self, const hr_segment *segment, uint32_t index,
                              hr_error *err) {
    const uint32_t count = segment->spec.part.shard.count;
    hr_stored_source *merged = &self->manifest.sources[segment->scans[index]];
    hr_text positions[HR_MAX_SHARDS];
    for (uint32_t shard = 0; shard < count; shard++) {
        const hr_stored_source *own = &hr_store_current(self->parts[shard])->sources[index];
        positions[shard] = own->position;
        merged->origin = own->origin;
        merged->fastest_us = HR_MAX(merged->fastest_us, own->fastest_us);
    }
    merged->origin.data = hr_arena_string(&self->arena, merged->origin);
    hr_buffer position = {.arena = &self->arena};
    HR_TRY(self->spread->spreading->select(positions, count, (hr_shard){0}, &position, err));
    merged->position = hr_buffer_text(&position);
    return HR_OK;
}

/* Shards own keys as lanes do, so each becomes a lane with its own watermark. Where they own them
 * by partition instead, only the least watermark is true of all. */
static hr_status merge_layout(gathering *self, const hr_segment *segment, uint32_t index,
                              hr_error *err) {
    const uint32_t count = segment->spec.part.shard.count;
    hr_layout *merged = &self->manifest.layouts[segment->keyed[index]];
    merged->lane_count = segment->spec.part.placement != NULL ? 1 : count;
    merged->watermarks_us = HR_ARENA_ARRAY(&self->arena, int64_t, count);
    if (merged->watermarks_us == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t shard = 0; shard < count; shard++) {
        const hr_layout *own = &hr_store_current(self->parts[shard])->layouts[index];
        int64_t *lane_us = &merged->watermarks_us[shard % merged->lane_count];
        if (shard < merged->lane_count || own->watermarks_us[0] < *lane_us)
            *lane_us = own->watermarks_us[0];
        for (uint32_t i = 0; i < merged->call_count; i++)
            merged->calls[i].since_us = own->calls[i].since_us;
    }
    return HR_OK;
}

static void add_progress(hr_manifest *sum, const hr_manifest *part) {
    sum->epochs = HR_MAX(sum->epochs, part->epochs);
    hr_totals_add(&sum->totals, &part->totals);
    for (uint32_t i = 0; i < sum->tally_count && i < part->tally_count; i++) {
        sum->tallies[i].passed += part->tallies[i].passed;
        sum->tallies[i].failed += part->tallies[i].failed;
    }
    if (part->layout_count == 0) return;
    sum->watermark_us = HR_MIN(sum->watermark_us, part->watermark_us);
    sum->due_us = HR_MIN(sum->due_us, part->due_us);
    sum->state_rows += part->state_rows;
}

static hr_status gather_segment(gathering *self, const hr_segment *segment, hr_error *err) {
    const hr_outline *outline = &segment->spec.outline;
    for (uint32_t shard = 0; shard < segment->spec.part.shard.count; shard++) {
        HR_TRY(settle_part(self, hr_flow_settle, segment, shard, err));
        HR_TRY(
            hr_store_replay(self->parts[shard], copy_block, &(copier){self->whole, segment}, err));
        add_progress(&self->manifest, hr_store_current(self->parts[shard]));
    }
    for (uint32_t i = 0; i < outline->scan_count; i++)
        if (segment->scans[i] != HR_NOT_IN_FLOW) HR_TRY(merge_source(self, segment, i, err));
    for (uint32_t i = 0; i < outline->keyed_count; i++) HR_TRY(merge_layout(self, segment, i, err));
    return HR_OK;
}

static hr_status begin_whole(gathering *self, hr_error *err) {
    const hr_regrouping task = self->task;
    const hr_flow_spec *spec = &task.flow->spec;
    hr_manifest *manifest = &self->manifest;
    HR_TRY(hr_manifest_define(&self->arena, spec, manifest, err));
    if (spec->outline.keyed_count > 0) manifest->watermark_us = HR_END_OF_TIME;
    hr_buffer tallies = {.arena = &self->arena};
    hr_buffer_append(&tallies, spec->tallies, spec->tally_count * sizeof(hr_tally));
    if (tallies.failed) return HR_FAIL_MEMORY(err);
    manifest->tallies = HR_BUFFER_ITEMS(&tallies, hr_tally);
    manifest->tally_count = spec->tally_count;
    HR_TRY(clear(task, err));
    HR_TRY(hr_store_open(task.disk, task.flow->folder, HR_STORE_SALVAGE, task.home->host,
                         &self->whole, err));
    (void)hr_store_begin(self->whole, true);
    return HR_OK;
}

static hr_status gather(gathering *self, hr_error *err) {
    const hr_regrouping task = self->task;
    /* From here on the parts may be of two definitions, so no group may go on with them. */
    hr_spread_record record = self->spread->record;
    record.definition = 0;
    HR_TRY(hr_spread_record_save(task.disk, &self->arena, task.flow->folder, &record, err));
    HR_TRY(empty_chain(self, err));
    HR_TRY(begin_whole(self, err));
    HR_FOR_EACH_SEGMENT (each, self->spread) {
        const hr_status status = gather_segment(self, each, err);
        close_parts(self);
        HR_TRY(status);
    }
    if (self->arena.failed) return HR_FAIL_MEMORY(err);
    HR_TRY(commit(self->whole, &self->manifest, err));
    return hr_spread_record_remove(task.disk, &self->arena, task.flow->folder, err);
}

hr_status hr_regroup_gather(hr_regrouping task, const hr_spread *spread, hr_error *err) {
    gathering self = {task, spread, .manifest = hr_manifest_blank()};
    const hr_status status = gather(&self, err);
    hr_store_close(self.whole);
    hr_arena_free(&self.arena);
    if (status != HR_OK)
        return hr_error_prefix(err,
                               "cannot gather the shards of flow \"%s\": ", task.flow->spec.name);
    hr_regroup_remove_topics(task, spread);
    return HR_OK;
}

void hr_regroup_remove_topics(hr_regrouping self, const hr_spread *spread) {
    hr_error failure;
    HR_FOR_EACH_SEGMENT (each, spread)
        if (each->sends != NULL &&
            spread->spreading->remove_conduit(&each->sends->conduit, &failure) != HR_OK)
            hr_log(self.home->host, HR_LOG_WARNING, "the topic \"%s\" is no longer needed: %s",
                   each->sends->conduit.topic, failure.message);
}
