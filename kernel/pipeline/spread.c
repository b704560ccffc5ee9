#include "kernel/pipeline/spread.h"

#include <inttypes.h>
#include <strings.h>

#include "kernel/base/machine.h"
#include "kernel/runtime/definition.h"

/* Between a sender's commits, each of which costs a checkpoint and a Kafka transaction. */
#define REAL_TIME_INTERVAL_US (100 * HR_MILLISECOND)
#define MICRO_BATCH_INTERVAL_US HR_SECOND

/* NULL unless all of its inputs are streams of one such system. */
static const hr_spreading *spreading_of(const hr_outline *outline) {
    const hr_spreading *spreading = outline->scans[0].node->scan.source->spreading;
    for (uint32_t i = 0; i < outline->scan_count; i++) {
        const hr_node *scan = outline->scans[i].node;
        if (!scan->streaming || scan->scan.source->spreading != spreading) return NULL;
    }
    return spreading;
}

const char *hr_spread_obstacle(const hr_pipeline_flow *flow) {
    const hr_flow_spec *spec = &flow->spec;
    const hr_sink_vtable *letters = spec->dead_letters.sink;
    if (spec->replaces) return "it refreshes a materialized view";
    if (!spec->is_continuous) return "it runs once";
    if (spreading_of(&spec->outline) == NULL) return "not all of its input is a Kafka stream";
    if (!spec->sink->takes_shards) return "its sink takes one writer";
    if (letters != NULL && !letters->takes_shards) return "its dead-letter sink takes one writer";
    return NULL;
}

static uint32_t partitions_of(const hr_pipeline_flow *flow, const hr_manifest *stored,
                              uint32_t scan) {
    return spreading_of(&flow->spec.outline)->count_partitions(stored->sources[scan].position);
}

uint32_t hr_spread_count_partitions(const hr_pipeline_flow *flow, const hr_manifest *stored) {
    uint32_t most = 0;
    for (uint32_t i = 0; i < stored->source_count; i++) {
        const uint32_t count = partitions_of(flow, stored, i);
        most = HR_MAX(most, count);
    }
    return most;
}

/* ---- A declared partitioning ---- */

static hr_status find_key(hr_arena *arena, const hr_flow_spec *spec, const hr_node *keyed,
                          const hr_option *declared, uint32_t *out, hr_error *err) {
    hr_layout layout;
    if (!hr_layout_of(arena, spec->root, keyed, spec->emits_updates, &layout))
        return HR_FAIL_MEMORY(err);
    hr_buffer names = {.arena = arena};
    for (uint32_t i = 0; i < layout.key_count; i++) {
        if (!hr_can_place(layout.keys[i].type)) continue;
        hr_buffer_printf(&names, "%s\"%s\"", names.size > 0 ? ", " : "", layout.keys[i].name);
        if (strcasecmp(layout.keys[i].name, declared->value) != 0) continue;
        *out = i % hr_node_key_count(keyed); /* A join lists those of both inputs. */
        return HR_OK;
    }
    (void)HR_FAIL_QUERY(err, declared->place.line > 0 ? declared->place : keyed->place, NULL,
                        "flow \"%s\" is declared to be partitioned by \"%s\", which is no string, "
                        "binary or integer key of its %s step",
                        spec->name, hr_option_shown(declared), hr_node_name(keyed->kind));
    if (names.size == 0 || hr_buffer_terminate(&names) == NULL)
        return hr_error_hint(err, "Remove %s.", declared->key);
    return hr_error_hint(err, "That has %s.", names.data);
}

/* `*keys` is NULL if none is declared, or the flow has no state. */
static hr_status read_declaration(hr_arena *arena, const hr_pipeline_flow *flow,
                                  hr_spread_settings *settings, uint32_t **keys, hr_error *err) {
    const hr_outline *outline = &flow->spec.outline;
    *keys = NULL;
    HR_TRY(hr_settings_of_spread(flow->settings, settings, err));
    if (settings->key == NULL || outline->keyed_count == 0) return HR_OK;
    if ((*keys = HR_ARENA_NEW(arena, uint32_t, outline->keyed_count)) == NULL)
        return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < outline->keyed_count; i++)
        HR_TRY(find_key(arena, &flow->spec, outline->keyed[i], settings->key, &(*keys)[i], err));
    return HR_OK;
}

hr_status hr_spread_check(hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_error *err) {
    if (hr_spread_obstacle(flow) != NULL) return HR_OK;
    return read_declaration(&pipeline->arena, flow, &(hr_spread_settings){0}, &(uint32_t *){NULL},
                            err);
}

/* Shards with watermarks of their own have closed different windows of a pane, which one checkpoint
 * could not say when the flow goes back to one process. */
static bool shares_panes(const hr_node *node, const void *spec) {
    return node->kind == HR_NODE_AGGREGATE && node->aggregate.time == HR_TIME_WINDOW &&
           node->aggregate.slide_us < node->aggregate.size_us &&
           !((const hr_flow_spec *)spec)->emits_updates;
}

bool hr_spread_shares_panes(const hr_pipeline_flow *flow) {
    return hr_node_find(flow->spec.root, shares_panes, &flow->spec) != NULL;
}

static hr_status plan_placement(hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                                const hr_manifest *stored, hr_spread_record *record,
                                hr_error *err) {
    const hr_flow_spec *spec = &flow->spec;
    hr_spread_settings settings;
    uint32_t *keys;
    HR_TRY(read_declaration(&pipeline->arena, flow, &settings, &keys, err));
    if (keys == NULL) return HR_OK;
    const uint32_t count = hr_spread_count_partitions(flow, stored);
    for (uint32_t i = 0; i < stored->source_count; i++) {
        const uint32_t own = partitions_of(flow, stored, i);
        if (own == 0 || own == count) continue;
        (void)HR_FAIL_QUERY(err, spec->outline.scans[i].node->place, NULL,
                            "flow \"%s\" is declared to be partitioned by \"%s\", but one input "
                            "has %" PRIu32 " partitions and another %" PRIu32,
                            spec->name, hr_option_shown(settings.key), own, count);
        return hr_error_hint(err, "Remove %s.", settings.key->key);
    }
    if (count == 0 || hr_spread_shares_panes(flow)) {
        hr_log(pipeline->host, HR_LOG_NOTICE, "flow \"%s\" is repartitioned in spite of %s, as %s",
               spec->name, settings.key->key,
               count == 0 ? "its topics do not exist yet" : "it appends sliding windows");
        return HR_OK;
    }
    record->placement = (hr_placement){NULL, settings.partitioner, count, .keys = keys};
    record->key_count = spec->outline.keyed_count;
    return HR_OK;
}

/* ---- Cutting ---- */

typedef struct cutter {
    hr_arena *arena;
    const hr_flow_spec *whole;
    bool repartitions;
    hr_buffer segments;
} cutter;

/* The outline of one segment, as it is found. */
typedef struct finding {
    hr_buffer scans, keyed, scan_places, keyed_places;
} finding;

static void add_scan(finding *found, hr_outline_scan scan, uint32_t place) {
    hr_buffer_append(&found->scans, &scan, sizeof scan);
    hr_buffer_append(&found->scan_places, &place, sizeof place);
}

static void cut_segment(cutter *self, const hr_node *root, hr_shuffle *sends);

static void cut_input(cutter *self, const hr_node *keyed, const hr_node *input, finding *found) {
    hr_shuffle *shuffle = HR_ARENA_NEW(self->arena, hr_shuffle, 1);
    hr_node *scan = hr_node_new(self->arena, HR_NODE_SCAN, NULL, input->schema, keyed->place);
    if (shuffle == NULL || scan == NULL) return;
    *shuffle =
        (hr_shuffle){keyed, input,
                     /* A late row's dead letter needs the row. */
                     .is_combined = keyed->kind == HR_NODE_AGGREGATE &&
                                    keyed->aggregate.time != HR_TIME_SESSION &&
                                    self->whole->dead_letters.sink == NULL,
                     .has_watermark = self->whole->outline.uses_watermark &&
                                      hr_node_find(input, hr_node_is_watermark, NULL) != NULL,
                     .is_followed = self->whole->feed != NULL};
    scan->usage = input->usage;
    scan->streaming = true;
    scan->scan = (hr_scan){&hr_shuffle_source, .config = shuffle};
    add_scan(found, (hr_outline_scan){scan, .replaced = input}, HR_NOT_IN_FLOW);
    cut_segment(self, input, shuffle);
}

static void find_heads(cutter *self, const hr_node *node, finding *found) {
    const hr_outline *outline = &self->whole->outline;
    const hr_node *const inputs[] = {node->input, node->second};
    for (size_t i = 0; i < HR_COUNT_OF(inputs) && inputs[i] != NULL; i++) {
        if (self->repartitions && hr_node_is_keyed(node))
            cut_input(self, node, inputs[i], found);
        else
            find_heads(self, inputs[i], found);
    }
    for (uint32_t i = 0; i < outline->scan_count; i++)
        if (outline->scans[i].node == node) add_scan(found, outline->scans[i], i);
    for (uint32_t i = 0; i < outline->keyed_count; i++) {
        if (outline->keyed[i] != node) continue;
        hr_buffer_append(&found->keyed, (const void *)&node, sizeof(hr_node *));
        hr_buffer_append(&found->keyed_places, &i, sizeof i);
    }
}

static void cut_segment(cutter *self, const hr_node *root, hr_shuffle *sends) {
    const hr_buffer empty = {.arena = self->arena};
    finding found = {empty, empty, empty, empty};
    find_heads(self, root, &found);
    hr_segment segment = {*self->whole, sends, HR_BUFFER_ITEMS(&found.scan_places, uint32_t),
                          HR_BUFFER_ITEMS(&found.keyed_places, uint32_t)};
    hr_outline *outline = &segment.spec.outline;
    segment.spec.root = root;
    outline->scans = HR_BUFFER_ITEMS(&found.scans, hr_outline_scan);
    outline->scan_count = (uint32_t)HR_BUFFER_COUNT(&found.scans, hr_outline_scan);
    outline->keyed = HR_BUFFER_ITEMS(&found.keyed, const hr_node *);
    outline->keyed_count = (uint32_t)HR_BUFFER_COUNT(&found.keyed, const hr_node *);
    hr_buffer_append(&self->segments, &segment, sizeof segment);
}

static hr_status cut(hr_arena *arena, const hr_pipeline_flow *flow, const hr_spread_record *record,
                     hr_spread **out, uint32_t *segment_count, hr_error *err) {
    cutter self = {arena, &flow->spec, record->placement.partition_count == 0, {.arena = arena}};
    cut_segment(&self, flow->spec.root, NULL);
    *out = HR_ARENA_NEW(arena, hr_spread, 1);
    if (*out == NULL || arena->failed) return HR_FAIL_MEMORY(err);
    **out = (hr_spread){*record, spreading_of(&flow->spec.outline),
                        HR_BUFFER_ITEMS(&self.segments, hr_segment)};
    *segment_count = (uint32_t)HR_BUFFER_COUNT(&self.segments, hr_segment);
    return HR_OK;
}

/* ---- Making the segments run ---- */

static uint32_t receivers_of(const hr_spread *spread, const hr_shuffle *shuffle) {
    HR_FOR_EACH_SEGMENT (each, spread)
        for (uint32_t i = 0; i < each->spec.outline.scan_count; i++)
            if (each->spec.outline.scans[i].node->scan.config == shuffle)
                return spread->record.shard_counts[each - spread->segments];
    return 0;
}

static hr_status bind_sender(hr_arena *arena, const hr_pipeline_flow *flow, const hr_spread *spread,
                             hr_segment *segment, hr_error *err) {
    const hr_flow_spec *whole = &flow->spec;
    hr_flow_spec *spec = &segment->spec;
    hr_shuffle *shuffle = segment->sends;
    hr_spread_settings settings;
    HR_TRY(hr_settings_of_spread(flow->settings, &settings, err));
    const int64_t usual_us = whole->is_real_time ? REAL_TIME_INTERVAL_US : MICRO_BATCH_INTERVAL_US;
    spec->interval_us =
        settings.interval_us != 0 ? settings.interval_us : HR_MIN(usual_us, spec->interval_us);
    shuffle->spreading = spread->spreading;
    shuffle->seed = spread->record.seed;
    shuffle->sender_count = spec->part.shard.count;
    shuffle->conduit = (hr_conduit){whole->name,
                                    spread->record.id,
                                    (uint32_t)(segment - spread->segments),
                                    receivers_of(spread, shuffle),
                                    spec->interval_us,
                                    {whole->dead_letters.sink, whole->dead_letters.config}};
    HR_TRY(spread->spreading->bind_conduit(arena, &whole->outline.scans[0].node->scan,
                                           &shuffle->conduit, err));
    spec->sink = &hr_shuffle_sink;
    spec->sink_config = spec->part.sends = shuffle;
    spec->is_exactly_once = true;
    spec->dead_letters.config = shuffle->conduit.letters.config;
    spec->dead_letters.decides_commit = false;
    return HR_OK;
}

static hr_status bind_segments(hr_arena *arena, const hr_pipeline_flow *flow, hr_spread *spread,
                               hr_error *err) {
    hr_spread_record *record = &spread->record;
    const bool is_repartitioned = record->segment_count > 1;
    record->placement.spreading = spread->spreading;
    record->placement.shard_count = record->shard_counts[0];
    for (uint32_t i = 0; i < record->segment_count; i++) {
        hr_flow_spec *spec = &spread->segments[i].spec;
        spec->part = (hr_part_spec){true,
                                    {0, record->shard_counts[i]},
                                    record->key_count > 0 ? &record->placement : NULL,
                                    .is_repartitioned = is_repartitioned};
        /* Shards have no micro-batches in common, so only the slowest can move the watermark. */
        if (is_repartitioned && !spec->is_real_time) {
            spec->is_real_time = spec->part.emits_at_barriers = true;
            spec->interval_us = HR_MAX(spec->interval_us, REAL_TIME_INTERVAL_US);
        }
        if (spread->segments[i].sends != NULL)
            HR_TRY(bind_sender(arena, flow, spread, &spread->segments[i], err));
    }
    return HR_OK;
}

/* One that only reads needs no more shards than its inputs have partitions. */
static uint32_t count_shards(const hr_pipeline_flow *flow, const hr_manifest *stored,
                             const hr_segment *segment, uint32_t most) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < segment->spec.outline.scan_count; i++) {
        const uint32_t own = segment->scans[i] == HR_NOT_IN_FLOW
                                 ? 0
                                 : partitions_of(flow, stored, segment->scans[i]);
        count = HR_MAX(count, own == 0 ? most : own);
    }
    return HR_MIN(count, most);
}

hr_status hr_spread_plan(hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                         const hr_manifest *stored, uint32_t group_shard_count, hr_spread **out,
                         hr_error *err) {
    hr_arena *arena = &pipeline->arena;
    hr_spread_record wanted = {.group_shard_count = group_shard_count};
    hr_spread *spread;
    *out = NULL;
    HR_TRY(hr_machine_random(&wanted.id, sizeof wanted.id, err));
    HR_TRY(hr_machine_random(&wanted.seed, sizeof wanted.seed, err));
    HR_TRY(plan_placement(pipeline, flow, stored, &wanted, err));
    uint32_t count;
    HR_TRY(cut(arena, flow, &wanted, &spread, &count, err));
    uint32_t *shard_counts = HR_ARENA_NEW(arena, uint32_t, count);
    if (shard_counts == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < count; i++)
        shard_counts[i] = count_shards(flow, stored, &spread->segments[i], group_shard_count);
    if (shard_counts[count - 1] == 1) return HR_OK;
    spread->record.segment_count = count;
    spread->record.shard_counts = shard_counts;
    *out = spread;
    return bind_segments(arena, flow, spread, err);
}

static bool has_keys_of(const hr_outline *outline, const hr_spread_record *record) {
    bool fits = record->key_count == 0 || record->key_count == outline->keyed_count;
    for (uint32_t i = 0; fits && i < record->key_count; i++)
        fits = record->placement.keys[i] < hr_node_key_count(outline->keyed[i]);
    return fits;
}

hr_status hr_spread_restore(hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                            const hr_spread_record *record, hr_spread **out, hr_error *err) {
    const hr_flow_spec *spec = &flow->spec;
    uint32_t count = 0;
    const bool has_sources = spreading_of(&spec->outline) != NULL;
    if (has_sources) HR_TRY(cut(&pipeline->arena, flow, record, out, &count, err));
    if (count == record->segment_count && has_keys_of(&spec->outline, record))
        return bind_segments(&pipeline->arena, flow, *out, err);
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "%s",
                  has_sources ? "a join, a deduplication or an aggregation was added or removed"
                              : "its sources were all Kafka streams");
    return hr_manifest_explain_misfit(spec, err);
}
