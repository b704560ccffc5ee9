#include "kernel/pipeline/reset.h"

#include "kernel/base/machine.h"
#include "kernel/base/shared.h"
#include "kernel/pipeline/spread_record.h"
#include "kernel/pipeline/storage.h"
#include "kernel/runtime/definition.h"
#include "kernel/runtime/term.h"

static bool is_obsolete(const hr_pipeline_flow *flow, const hr_manifest *stored, uint32_t index) {
    const hr_scan *scan = &flow->spec.outline.scans[index].node->scan;
    return scan->source->is_pin_obsolete != NULL &&
           scan->source->is_pin_obsolete(scan->config, stored->sources[index].position);
}

bool hr_needs_pin(const hr_pipeline_flow *flow, const hr_store *store) {
    const hr_manifest *stored = hr_store_current(store);
    if (stored == NULL) return true;
    if (!hr_manifest_has_sources(stored, &flow->spec)) return stored->epochs == 0;
    if (stored->totals.rows_in > 0 || stored->is_complete || hr_store_is_in_doubt(store))
        return false;
    for (uint32_t i = 0; i < stored->source_count; i++)
        if (is_obsolete(flow, stored, i)) return true;
    return false;
}

/* Each of its sources has an origin. It keeps its flow id, unless it is given one. */
static hr_status start_at(hr_store *store, hr_manifest first, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    if (first.flow_id == 0 && stored != NULL) first.flow_id = stored->flow_id;
    if (first.flow_id == 0) HR_TRY(hr_machine_random(&first.flow_id, sizeof first.flow_id, err));
    for (uint32_t i = 0; i < first.source_count; i++) {
        first.sources[i].position = first.sources[i].origin;
        first.sources[i].fastest_us = HR_NO_WATERMARK;
    }
    first.layout_count = 0;
    return hr_store_restart(store, &first, err);
}

/* False if out of memory. */
static bool list_earlier_outputs(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                                 hr_arena *arena, hr_pin_context *context) {
    const size_t flow_count = hr_pipeline_flow_count(pipeline);
    bool *is_found = HR_ARENA_NEW(arena, bool, flow_count);
    size_t *found = HR_ARENA_ARRAY(arena, size_t, flow_count);
    hr_flow_output *outputs = HR_ARENA_ARRAY(arena, hr_flow_output, flow_count);
    if (is_found == NULL || found == NULL || outputs == NULL) return false;
    context->own_outputs[0] = (hr_flow_output){flow->spec.sink, flow->spec.sink_config};
    context->own_outputs[1] =
        (hr_flow_output){flow->spec.dead_letters.sink, flow->spec.dead_letters.config};
    size_t count = 0;
    for (size_t next = 0;; next++) {
        HR_FOR_EACH_EDGE (edge, flow) {
            if (is_found[edge->flow]) continue;
            is_found[edge->flow] = true;
            found[count++] = edge->flow;
        }
        if (next == count) break;
        flow = hr_pipeline_flow_at(pipeline, found[next]);
        outputs[next] = (hr_flow_output){flow->spec.sink, flow->spec.sink_config};
    }
    context->earlier_outputs = outputs;
    context->earlier_output_count = count;
    return true;
}

hr_status hr_pin_flow(const hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_store *store,
                      hr_shared *pins, hr_error *err) {
    return hr_needs_pin(flow, store) ? hr_pin_anew(pipeline, flow, store, pins, 0, err)
                                     : hr_store_sync(store, err);
}

static hr_text first_origin(const hr_pipeline_flow *flow, const hr_manifest *first,
                            const hr_shared_read *read) {
    uint32_t index = 0;
    while (flow->spec.outline.scans[index].node != read->first_scan) index++;
    return first->sources[index].origin;
}

static hr_status pin_sources(const hr_pipeline_flow *flow, const hr_manifest *stored,
                             hr_pin_context context, hr_arena *arena, hr_manifest *first,
                             hr_error *err) {
    const bool keeps_others =
        stored != NULL && !flow->spec.replaces && hr_manifest_has_sources(stored, &flow->spec);
    for (uint32_t i = 0; i < first->source_count; i++) {
        const hr_node *scan = flow->spec.outline.scans[i].node;
        hr_buffer origin = {.arena = arena};
        context.config = scan->scan.config;
        const bool is_kept = keeps_others && !is_obsolete(flow, stored, i);
        if (is_kept || hr_node_is_later_scan(scan)) {
            const hr_text known =
                is_kept ? stored->sources[i].origin : first_origin(flow, first, scan->share.read);
            hr_buffer_append(&origin, known.data, known.size);
        } else if (scan->scan.source->pin != NULL &&
                   scan->scan.source->pin(&context, &origin, err) != HR_OK) {
            return hr_error_locate(err, scan->place);
        }
        first->sources[i].origin = hr_buffer_text(&origin);
    }
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_pin_anew(const hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_store *store,
                      hr_shared *pins, uint64_t fingerprint, hr_error *err) {
    hr_pin_context context = {
        flow->spec.name,      NULL, flow->spec.depends_on != NULL, pipeline->host,
        hr_store_disk(store), pins};
    hr_arena arena = {0};
    hr_manifest first = hr_manifest_blank();
    first.fingerprint = fingerprint;
    hr_status status =
        list_earlier_outputs(pipeline, flow, &arena, &context) ? HR_OK : HR_FAIL_MEMORY(err);
    if (status == HR_OK) status = hr_manifest_define(&arena, &flow->spec, &first, err);
    if (status == HR_OK)
        status = pin_sources(flow, hr_store_current(store), context, &arena, &first, err);
    if (status == HR_OK) status = start_at(store, first, err);
    hr_arena_free(&arena);
    return status;
}

static hr_status bind_stored(const hr_pipeline *pipeline, const hr_source_vtable *source,
                             const hr_stored_source *stored, hr_arena *arena,
                             hr_pin_context *context, hr_error *err) {
    for (const hr_option *option = stored->options; option != NULL; option = option->next) {
        if (!option->secret) continue;
        (void)HR_FAIL(err, HR_ERR_QUERY,
                      "its source can't be checked without the option \"%s\", which may be secret "
                      "and so is not stored",
                      option->key);
        return hr_error_hint(
            err, "Give the pipeline's files and settings too: headrace reset %s FILE...",
            context->flow);
    }
    hr_source_binding binding = {arena,
                                 .options = stored->options,
                                 .settings = pipeline->settings,
                                 .streaming = stored->is_streaming,
                                 .disk = context->disk,
                                 .vtable = source};
    HR_TRY(source->bind(&binding, err));
    context->config = binding.config;
    return HR_OK;
}

static hr_status check_replays(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                               const hr_manifest *stored, hr_arena *arena, hr_pin_context *context,
                               hr_error *err) {
    for (uint32_t i = 0; i < stored->source_count; i++) {
        const hr_stored_source *each = &stored->sources[i];
        const hr_source_vtable *source =
            hr_registry_find(pipeline->registry, HR_ENTRY_SOURCE, each->name);
        /* Only the pipeline knows where a table that is read by name is. */
        if (source == NULL || source->check_replay == NULL ||
            (flow == NULL && hr_option_find(each->options, "table") != NULL))
            continue;
        if (flow != NULL)
            context->config = flow->spec.outline.scans[i].node->scan.config;
        else
            HR_TRY(bind_stored(pipeline, source, each, arena, context, err));
        HR_TRY(source->check_replay(context, each->origin, err));
    }
    return HR_OK;
}

hr_status hr_reset_check(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                         const hr_store *store, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    if (stored == NULL || stored->is_view ||
        (flow != NULL && !hr_manifest_has_sources(stored, &flow->spec)))
        return HR_OK;
    hr_arena arena = {0};
    hr_shared shared;
    hr_shared_init(&shared);
    hr_pin_context context = {stored->flow, .starts_later = stored->depends_on != NULL,
                              .host = pipeline->host, .disk = hr_store_disk(store),
                              .shared = &shared};
    const hr_status status = check_replays(pipeline, flow, stored, &arena, &context, err);
    hr_shared_destroy(&shared);
    hr_arena_free(&arena);
    if (status == HR_OK) return HR_OK;
    if (flow == NULL && status == HR_ERR_CHECKPOINT)
        hr_error_hint(err,
                      "To replay what is left, set failOnDataLoss to false, and give the "
                      "pipeline's files: headrace reset %s FILE...",
                      stored->flow);
    return hr_error_prefix(err,
                           "flow \"%s\" can't be replayed, so nothing was reset: ", stored->flow);
}

static hr_status start_over(const hr_pipeline *pipeline, hr_manifest first, hr_store *store,
                            bool is_rebuilt, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    const char *flow = first.flow;
    if (stored == NULL) {
        HR_TRY(start_at(store, first, err));
        hr_log(pipeline->host, HR_LOG_WARNING,
               "flow \"%s\" is reset; no record of where it first started is left, so it starts "
               "where its options say, and its sink may hold rows twice",
               flow);
        return HR_OK;
    }
    is_rebuilt |= stored->is_view;
    first.is_once = stored->is_once;
    first.is_view = stored->is_view;
    first.depends_on = stored->depends_on;
    first.sources = stored->sources;
    first.source_count = stored->source_count;
    first.target = stored->target;
    first.sink = stored->sink;
    first.is_exactly_once = stored->is_exactly_once;
    first.letters = (hr_stored_letters){stored->letters.target, stored->letters.sink};
    const bool has_letters =
        stored->letters.target[0] != '\0' && stored->totals.dead_letter_rows > 0;
    HR_TRY(start_at(store, first, err));
    if (has_letters)
        hr_log(pipeline->host, HR_LOG_NOTICE,
               "sink \"%s\" is not cleared, so it will hold the dead letters of flow \"%s\" twice",
               hr_store_current(store)->letters.target, flow);
    if (is_rebuilt)
        hr_log(pipeline->host, HR_LOG_NOTICE, "flow \"%s\" is reset, and \"%s\" is rebuilt", flow,
               hr_store_current(store)->target);
    else
        hr_log(
            pipeline->host, HR_LOG_NOTICE,
            "flow \"%s\" is reset, and replays from where it first started, whatever its starting "
            "options now say; sink \"%s\" is not cleared, so it will hold the flow's rows twice",
            flow, hr_store_current(store)->target);
    return HR_OK;
}

hr_status hr_reset_store(const hr_pipeline *pipeline, const char *flow, hr_store *store,
                         bool is_rebuilt, bool is_spread, hr_error *err) {
    hr_manifest first = hr_manifest_blank();
    first.flow = flow;
    if (!is_spread)
        return hr_store_has_files(store) ? start_over(pipeline, first, store, is_rebuilt, err)
                                         : HR_OK;
    /* Its checkpoints are numbered anew, and sinks remember the numbers of the old id. */
    HR_TRY(hr_machine_random(&first.flow_id, sizeof first.flow_id, err));
    HR_TRY(start_over(pipeline, first, store, is_rebuilt, err));
    hr_arena arena = {0};
    const hr_status status =
        hr_spread_record_remove(hr_store_disk(store), &arena, hr_store_folder(store), err);
    hr_arena_free(&arena);
    return status;
}

static hr_status reset_locked(const hr_pipeline *pipeline, const char *name, hr_disk *disk,
                              hr_arena *arena, hr_store **store, hr_error *err) {
    const char *storage = pipeline->engine.storage;
    const char *folder = hr_storage_flow_folder(arena, storage, name);
    hr_spread_record *record;
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_terms_end(disk, folder, err));
    const hr_status status = hr_spread_record_load(disk, arena, folder, &record, err);
    if (status != HR_OK && status != HR_ERR_CHECKPOINT) return status;
    HR_TRY(hr_storage_open_flow(disk, arena, storage, name, HR_STORE_SALVAGE, pipeline->host, store,
                                err));
    HR_TRY(hr_reset_check(pipeline, hr_pipeline_find_flow(pipeline, name), *store, err));
    HR_TRY(hr_reset_store(pipeline, name, *store, false, record != NULL || status != HR_OK, err));
    if (record != NULL) hr_spread_record_mention_topics(record, name, pipeline->host);
    return HR_OK;
}

hr_status hr_reset_flow(const hr_pipeline *pipeline, const char *name, hr_error *err) {
    const char *storage = pipeline->engine.storage;
    hr_arena arena = {0};
    hr_disk *disk = NULL;
    hr_store *store = NULL;
    hr_file lock = HR_NO_FILE;
    hr_status status = hr_disk_open(pipeline->engine.loop, &disk, err);
    /* It is read twice, so that a mistyped name or folder creates nothing. */
    if (status == HR_OK)
        status = hr_storage_open_flow(disk, &arena, storage, name, HR_STORE_SALVAGE, pipeline->host,
                                      &store, err);
    hr_store_close(store);
    store = NULL;
    if (status == HR_OK) status = hr_storage_lock(disk, &arena, storage, &lock, err);
    if (status == HR_OK) status = reset_locked(pipeline, name, disk, &arena, &store, err);
    hr_store_close(store);
    hr_file_close(disk, &lock);
    hr_disk_close(disk);
    hr_arena_free(&arena);
    return status;
}
