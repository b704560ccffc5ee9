#include "kernel/runtime/definition.h"

hr_manifest hr_manifest_blank(void) {
    return (hr_manifest){
        .watermark_us = HR_NO_WATERMARK, .fastest_us = HR_NO_WATERMARK, .due_us = HR_END_OF_TIME};
}

/* The source's options, over the settings that are named after it, such as "kafka.". */
static const hr_option *source_options(hr_arena *arena, const hr_scan *scan) {
    const hr_option *options = scan->options, *settings = scan->settings;
    if (scan->table != NULL)
        options = hr_option_copy(arena, options, &(hr_option){"table", scan->table->name});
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
    const hr_outline *outline = &spec->outline;
    manifest->flow = spec->name;
    manifest->is_once = spec->is_once;
    manifest->is_view = spec->replaces;
    manifest->depends_on = spec->depends_on;
    manifest->target = spec->target;
    manifest->sink = spec->sink->name;
    manifest->is_exactly_once = spec->is_exactly_once;
    const hr_letter_spec *letters = &spec->dead_letters;
    if (letters->sink != NULL)
        manifest->letters = (hr_stored_letters){letters->target, letters->sink->name,
                                                letters->is_exactly_once, letters->decides_commit};
    manifest->sources = HR_ARENA_NEW(arena, hr_stored_source, outline->scan_count);
    manifest->layouts = HR_ARENA_NEW(arena, hr_layout, outline->keyed_count);
    if (manifest->sources == NULL || manifest->layouts == NULL) return HR_FAIL_MEMORY(err);
    manifest->source_count = outline->scan_count;
    manifest->layout_count = outline->keyed_count;
    for (uint32_t i = 0; i < outline->scan_count; i++) {
        const hr_node *scan = outline->scans[i].node, *watermark = outline->scans[i].watermark;
        manifest->sources[i] =
            (hr_stored_source){scan->scan.source->name, scan->streaming,
                               source_options(arena, &scan->scan), .fastest_us = HR_NO_WATERMARK};
        if (watermark != NULL)
            manifest->delay_us = HR_MAX(manifest->delay_us, watermark->watermark.delay_us);
    }
    for (uint32_t i = 0; i < outline->keyed_count; i++)
        (void)hr_layout_of(arena, spec->root, outline->keyed[i], spec->emits_updates,
                           &manifest->layouts[i]);
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* The first source that is of another kind than the stored one, or NULL. There are as many. */
static const hr_stored_source *changed_source(const hr_manifest *stored, const hr_flow_spec *spec) {
    for (uint32_t i = 0; i < stored->source_count; i++) {
        const hr_node *scan = spec->outline.scans[i].node;
        const hr_stored_source *source = &stored->sources[i];
        if (strcmp(source->name, scan->scan.source->name) != 0 ||
            source->is_streaming != scan->streaming)
            return source;
    }
    return NULL;
}

bool hr_manifest_has_sources(const hr_manifest *stored, const hr_flow_spec *spec) {
    return stored->source_count == spec->outline.scan_count && changed_source(stored, spec) == NULL;
}

static bool has_same_options(const hr_option *a, const hr_option *b) {
    for (; a != NULL && b != NULL && strcmp(a->key, b->key) == 0 &&
           (a->secret || strcmp(a->value, b->value) == 0);
         b = b->next)
        a = a->next;
    return a == NULL && b == NULL;
}

/* Each would take the other's position for its own, and read its input again. */
static bool has_swapped_sources(const hr_manifest *stored, const hr_manifest *wanted) {
    for (uint32_t i = 0; i < stored->source_count; i++) {
        const hr_option *options = stored->sources[i].options;
        if (has_same_options(options, wanted->sources[i].options)) continue;
        for (uint32_t j = 0; j < wanted->source_count; j++)
            if (has_same_options(options, wanted->sources[j].options) &&
                !has_same_options(stored->sources[j].options, wanted->sources[j].options))
                return true;
    }
    return false;
}

static hr_status match_query(hr_arena *arena, const hr_manifest *stored, const hr_flow_spec *spec,
                             hr_error *err) {
    if (stored->is_complete)
        return spec->is_once ? HR_OK
                             : HR_FAIL(err, HR_ERR_CHECKPOINT, "it has finished as a ONCE flow");
    if (stored->source_count != spec->outline.scan_count)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "a source was %s",
                       stored->source_count < spec->outline.scan_count ? "added" : "removed");
    const hr_stored_source *changed = changed_source(stored, spec);
    if (changed != NULL)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "its source was a %s of %s",
                       changed->is_streaming ? "stream" : "batch", changed->name);
    hr_manifest wanted = hr_manifest_blank();
    HR_TRY(hr_manifest_define(arena, spec, &wanted, err));
    if (has_swapped_sources(stored, &wanted))
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "its sources are in another order");
    if (wanted.layout_count != stored->layout_count)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "a join, a deduplication or an aggregation was %s",
                       wanted.layout_count > stored->layout_count ? "added" : "removed");
    for (uint32_t i = 0; i < wanted.layout_count; i++) {
        uint32_t *stored_calls = HR_ARENA_ARRAY(arena, uint32_t, wanted.layouts[i].call_count);
        if (stored_calls == NULL) return HR_FAIL_MEMORY(err);
        HR_TRY(hr_layout_match(&stored->layouts[i], &wanted.layouts[i], stored_calls, err));
    }
    return HR_OK;
}

/* Whether the flow's dead-letter sink can settle what the stored one left pending. */
static bool can_settle(const hr_stored_letters *stored, const hr_letter_spec *now) {
    return stored->pending.size == 0 ||
           (now->is_exactly_once && now->decides_commit == stored->decides_commit &&
            strcmp(now->sink->name, stored->sink) == 0);
}

hr_status hr_manifest_match(const hr_store *store, const hr_flow_spec *spec, hr_error *err) {
    const hr_manifest *stored = hr_store_current(store);
    if (stored == NULL || stored->epochs == 0 || spec->replaces) return HR_OK;
    if (hr_store_is_in_doubt(store) && !can_settle(&stored->letters, &spec->dead_letters)) {
        (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                      "flow \"%s\" ended in the middle of a commit to the dead-letter sink \"%s\" "
                      "(%s), and no longer writes to it in that way",
                      spec->name, stored->letters.target, stored->letters.sink);
        return hr_error_hint(err, "Run it once more as it was, stop it, and then make the change.");
    }
    if (hr_store_is_in_doubt(store) && stored->pending.size > 0 &&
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
    return status == HR_ERR_CHECKPOINT ? hr_manifest_explain_misfit(spec, err) : status;
}

hr_status hr_manifest_explain_misfit(const hr_flow_spec *spec, hr_error *err) {
    hr_error_prefix(err, "flow \"%s\" no longer fits its checkpoint: ", spec->name);
    return hr_error_hint(err,
                         "Undo the change; or start the flow over with `headrace reset %s` or "
                         "--full-refresh %s; or give it a new name.",
                         spec->name, spec->target);
}
