#include "kernel/runtime/definition.h"

hr_manifest hr_manifest_blank(void) {
    return (hr_manifest){
        .watermark_us = HR_NO_WATERMARK, .fastest_us = HR_NO_WATERMARK, .due_us = HR_END_OF_TIME};
}

/* The source's options, over the settings that are named after it, such as "kafka.". */
static const hr_option *source_options(hr_arena *arena, const hr_scan *scan) {
    const hr_option *options = scan->options, *settings = scan->settings;
    const char *prefix = hr_arena_printf(arena, "%s.", scan->source->name);
    for (; prefix != NULL && settings != NULL; settings = settings->next) {
        if (!hr_option_has_prefix(settings, prefix) ||
            hr_option_find(options, settings->key) != NULL)
            continue;
        options = hr_option_copy(arena, options, settings);
    }
    return options;
}

hr_status hr_manifest_define(hr_arena *arena, const hr_flow_spec *spec, hr_manifest *manifest,
                             hr_error *err) {
    const hr_node *scan = hr_node_scan(spec->root);
    manifest->flow = spec->name;
    manifest->is_once = spec->is_once;
    manifest->is_view = spec->replaces;
    manifest->depends_on = spec->depends_on;
    manifest->source = scan->scan.source->name;
    manifest->is_streaming = scan->streaming;
    manifest->source_options = source_options(arena, &scan->scan);
    manifest->target = spec->target;
    manifest->sink = spec->sink->name;
    manifest->is_exactly_once = spec->is_exactly_once;

    uint32_t count = 0;
    for (const hr_node *node = spec->root; node != NULL; node = node->input)
        count += node->kind == HR_NODE_AGGREGATE;
    manifest->layout_count = count;
    manifest->layouts = HR_ARENA_NEW(arena, hr_layout, count);
    for (const hr_node *node = spec->root; node != NULL && manifest->layouts != NULL;
         node = node->input) {
        if (node->kind == HR_NODE_WATERMARK) manifest->delay_us = node->watermark.delay_us;
        if (node->kind == HR_NODE_AGGREGATE)
            (void)hr_layout_of(arena, spec->root, node, spec->emits_updates,
                               &manifest->layouts[--count]);
    }
    return arena->failed || manifest->layouts == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

bool hr_manifest_has_source(const hr_manifest *stored, const hr_flow_spec *spec) {
    const hr_node *scan = hr_node_scan(spec->root);
    return strcmp(stored->source, scan->scan.source->name) == 0 &&
           stored->is_streaming == scan->streaming;
}

static hr_status match_query(hr_arena *arena, const hr_manifest *stored, const hr_flow_spec *spec,
                             hr_error *err) {
    if (stored->is_complete)
        return spec->is_once ? HR_OK
                             : HR_FAIL(err, HR_ERR_CHECKPOINT, "it has finished as a ONCE flow");
    if (!hr_manifest_has_source(stored, spec))
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "its source was a %s of %s",
                       stored->is_streaming ? "stream" : "batch", stored->source);
    hr_manifest wanted = hr_manifest_blank();
    HR_TRY(hr_manifest_define(arena, spec, &wanted, err));
    if (wanted.layout_count != stored->layout_count)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "an aggregation was %s",
                       wanted.layout_count > stored->layout_count ? "added" : "removed");
    for (uint32_t i = 0; i < wanted.layout_count; i++) {
        uint32_t *stored_calls = HR_ARENA_ARRAY(arena, uint32_t, wanted.layouts[i].call_count);
        if (stored_calls == NULL) return HR_FAIL_MEMORY(err);
        HR_TRY(hr_layout_match(&stored->layouts[i], &wanted.layouts[i], stored_calls, err));
    }
    return HR_OK;
}

hr_status hr_manifest_match(const hr_store *store, const hr_flow_spec *spec, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    if (stored == NULL || stored->epochs == 0 || spec->replaces) return HR_OK;
    if (hr_store_is_in_doubt(store) &&
        (!spec->is_exactly_once || strcmp(stored->sink, spec->sink->name) != 0)) {
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "flow \"%s\" ended in the middle of a commit to an exactly-once %s sink, and "
                      "now has another",
                      spec->name, stored->sink);
        return hr_error_hint(
            err, "Run it once more with the old sink, stop it, and then change the sink.");
    }
    hr_arena arena = {0};
    const hr_status status = match_query(&arena, stored, spec, err);
    hr_arena_free(&arena);
    if (status != HR_ERR_CHECKPOINT) return status;
    hr_error_prefix(err, "flow \"%s\" no longer fits its checkpoint: ", spec->name);
    return hr_error_hint(err,
                         "Undo the change; or start the flow over with `headrace reset %s` or "
                         "--full-refresh %s; or give it a new name.",
                         spec->name, spec->target);
}
