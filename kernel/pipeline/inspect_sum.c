/* inspect_sum.c: adds the manifests of a flow's parts up, without the flow's query. */
#include "kernel/pipeline/inspect.h"
#include "kernel/runtime/shuffle.h"

typedef struct summing {
    const hr_registry *registry;
    hr_arena *arena;
    hr_manifest *sum;
    hr_buffer sources, layouts, tallies;
} summing;

const hr_spreading *hr_stored_spreading(const hr_registry *registry,
                                        const hr_stored_source *source) {
    const hr_source_vtable *vtable = hr_registry_find(registry, HR_ENTRY_SOURCE, source->name);
    return vtable != NULL ? vtable->spreading : NULL;
}

static const hr_manifest *manifest_of(const hr_inspected_part *part) {
    return hr_store_current(part->store);
}

static void add_source(summing *self, const hr_inspected_part *shards, uint32_t index) {
    hr_stored_source source = manifest_of(shards)->sources[index];
    if (strcmp(source.name, hr_shuffle_source.name) == 0) return;
    hr_text positions[HR_MAX_SHARDS];
    size_t count = 0;
    for (uint32_t i = 0; i < shards->shard.count; i++)
        if (index < manifest_of(&shards[i])->source_count)
            positions[count++] = manifest_of(&shards[i])->sources[index].position;
    const hr_spreading *spreading = hr_stored_spreading(self->registry, &source);
    hr_buffer merged = {.arena = self->arena};
    if (spreading == NULL ||
        spreading->select(positions, count, (hr_shard){0}, &merged, &(hr_error){0}) != HR_OK)
        merged.size = 0;
    source.position = hr_buffer_text(&merged);
    hr_buffer_append(&self->sources, &source, sizeof source);
}

/* A part that has not run yet has none, or those of an earlier query. */
static void add_tallies(summing *self, const hr_manifest *part) {
    size_t next = 0;
    for (const hr_tally *own = part->tallies;
         own != NULL && own < part->tallies + part->tally_count; own++, next++) {
        hr_tally *sums = HR_BUFFER_ITEMS(&self->tallies, hr_tally);
        const size_t count = HR_BUFFER_COUNT(&self->tallies, hr_tally);
        size_t at = next;
        while (at < count && (strcmp(sums[at].name, own->name) != 0 ||
                              strcmp(sums[at].dataset, own->dataset) != 0))
            at++;
        if (at >= count) {
            hr_buffer_append(&self->tallies, own, sizeof *own);
            continue;
        }
        sums[at].passed += own->passed;
        sums[at].failed += own->failed;
    }
}

/* Until they have run, the shards of a segment have one log between them. */
static bool shares_log(const hr_inspected_part *shards, uint32_t shard) {
    const hr_log_extent own = manifest_of(&shards[shard])->log;
    for (uint32_t i = 0; i < shard; i++) {
        const hr_log_extent other = manifest_of(&shards[i])->log;
        if (other.size == own.size && other.checksum == own.checksum) return true;
    }
    return false;
}

static void add_segment(summing *self, const hr_inspected_part *shards) {
    hr_manifest *sum = self->sum;
    const hr_manifest *first = manifest_of(shards);
    const size_t earlier_sources = self->sources.size;
    for (uint32_t i = 0; i < first->source_count; i++) add_source(self, shards, i);
    hr_buffer_append(&self->layouts, first->layouts, first->layout_count * sizeof(hr_layout));
    int64_t fastest_us = HR_NO_WATERMARK;
    for (uint32_t shard = 0; shard < shards->shard.count; shard++) {
        const hr_manifest *part = manifest_of(&shards[shard]);
        sum->number = HR_MAX(sum->number, part->number);
        sum->written_us = HR_MAX(sum->written_us, part->written_us);
        sum->delay_us = HR_MAX(sum->delay_us, part->delay_us);
        sum->due_us = HR_MIN(sum->due_us, part->due_us);
        fastest_us = HR_MAX(fastest_us, part->fastest_us);
        hr_totals_add(&sum->totals, &part->totals);
        add_tallies(self, part);
        sum->state_rows += part->state_rows;
        if (!shares_log(shards, shard)) sum->log.size += part->log.size - part->log.journal_bytes;
    }
    if (self->sources.size > earlier_sources && fastest_us != HR_NO_WATERMARK)
        sum->fastest_us =
            sum->fastest_us == HR_NO_WATERMARK ? fastest_us : HR_MIN(sum->fastest_us, fastest_us);
}

/* A part that only sends has no watermark, and one that has seen no event time a placeholder. */
static int64_t least_watermark(const hr_inspection *inspection) {
    const bool is_repartitioned = inspection->record->segment_count > 1;
    int64_t least_us = INT64_MAX;
    HR_FOR_EACH_INSPECTED (each, inspection) {
        const hr_manifest *part = manifest_of(each);
        if (!is_repartitioned && part->fastest_us == HR_NO_WATERMARK) return HR_NO_WATERMARK;
        if (!is_repartitioned || part->layout_count > 0)
            least_us = HR_MIN(least_us, part->watermark_us);
    }
    return least_us;
}

const hr_manifest *hr_inspection_sum(const hr_inspection *inspection, const hr_registry *registry,
                                     hr_arena *arena) {
    const hr_buffer empty = {.arena = arena};
    hr_manifest *sum = HR_ARENA_NEW(arena, hr_manifest, 1);
    if (sum == NULL) return NULL;
    /* The last segment writes the flow's sink. */
    *sum = *manifest_of(&inspection->parts[inspection->part_count - 1]);
    sum->totals = (hr_totals){0};
    sum->log = (hr_log_extent){0};
    sum->state_rows = 0;
    sum->fastest_us = HR_NO_WATERMARK;
    sum->watermark_us = least_watermark(inspection);
    summing self = {registry, arena, sum, empty, empty, empty};
    HR_FOR_EACH_INSPECTED (each, inspection)
        if (each->shard.index == 0) add_segment(&self, each);
    sum->sources = HR_BUFFER_ITEMS(&self.sources, hr_stored_source);
    sum->source_count = (uint32_t)HR_BUFFER_COUNT(&self.sources, hr_stored_source);
    sum->layouts = HR_BUFFER_ITEMS(&self.layouts, hr_layout);
    sum->layout_count = (uint32_t)HR_BUFFER_COUNT(&self.layouts, hr_layout);
    sum->tallies = HR_BUFFER_ITEMS(&self.tallies, hr_tally);
    sum->tally_count = (uint32_t)HR_BUFFER_COUNT(&self.tallies, hr_tally);
    return arena->failed ? NULL : sum;
}
