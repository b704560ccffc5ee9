#include "kernel/pipeline/agenda.h"

#include <strings.h>

#include "kernel/pipeline/reset.h"
#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/upkeep.h"
#include "kernel/runtime/definition.h"

bool hr_agenda_init(hr_agenda *agenda, hr_pipeline *pipeline) {
    *agenda = (hr_agenda){pipeline, .lock = HR_NO_FILE};
    agenda->flows = HR_ARENA_NEW(&agenda->arena, hr_assignment, hr_pipeline_flow_count(pipeline));
    return agenda->flows != NULL;
}

void hr_agenda_free(hr_agenda *agenda) {
    for (size_t i = 0; agenda->flows != NULL && i < hr_pipeline_flow_count(agenda->pipeline); i++) {
        hr_store_close(agenda->flows[i].store);
        hr_disk_close(agenda->flows[i].disk);
    }
    HR_FOR_EACH_TARGET (each, agenda->pipeline)
        if (each->table != NULL) hr_feed_free(each->table->feed);
    hr_file_close(agenda->disk, &agenda->lock);
    hr_disk_close(agenda->disk);
    hr_arena_free(&agenda->arena);
}

static hr_assignment *assignment_of(const hr_agenda *agenda, const hr_pipeline_flow *flow) {
    return &agenda->flows[hr_pipeline_flow_index(agenda->pipeline, flow)];
}

static hr_status open_disks(hr_agenda *agenda, hr_error *err) {
    const hr_loop_kind kind = agenda->pipeline->engine.loop;
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        hr_assignment *assignment = assignment_of(agenda, each);
        if (assignment->disk == NULL) HR_TRY(hr_disk_open(kind, &assignment->disk, err));
        if (each->folder != NULL && agenda->disk == NULL)
            HR_TRY(hr_disk_open(kind, &agenda->disk, err));
    }
    return HR_OK;
}

static hr_status open_store(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_store_care care,
                            hr_error *err) {
    hr_assignment *assignment = assignment_of(agenda, flow);
    hr_store_close(assignment->store);
    assignment->store = NULL;
    return hr_store_open(assignment->disk, flow->folder, flow->is_reset ? HR_STORE_SALVAGE : care,
                         agenda->pipeline->host, &assignment->store, err);
}

/* A table is expected to hold all that its flows have read. */
static hr_status check_target(const hr_pipeline_flow *flow, const hr_manifest *stored,
                              hr_error *err) {
    if (stored == NULL || stored->epochs == 0 || flow->spec.replaces ||
        !hr_target_is_dataset(flow->target) ||
        (strcasecmp(stored->target, flow->spec.target) == 0 &&
         strcmp(stored->sink, flow->spec.sink->name) == 0))
        return HR_OK;
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                  "flow \"%s\" has written to \"%s\" (%s) so far, so the table \"%s\" would lack "
                  "its earlier rows",
                  flow->spec.name, stored->target, stored->sink, flow->spec.target);
    return hr_error_hint(err, "Replay it with `headrace reset %s`, or give it a new name.",
                         flow->spec.name);
}

static hr_status check_fit(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    const hr_store *store = assignment_of(agenda, flow)->store;
    if (store == NULL || flow->is_reset || !hr_pipeline_runs(agenda->pipeline, flow)) return HR_OK;
    if (!hr_store_has_files(store))
        HR_TRY(hr_upkeep_warn_of_renaming(agenda->pipeline, agenda->disk, flow, err));
    if (hr_manifest_match(store, &flow->spec, err) == HR_OK &&
        check_target(flow, hr_store_current(store), err) == HR_OK)
        return HR_OK;
    return hr_error_locate(err, flow->statement->name.place);
}

hr_status hr_agenda_check(hr_agenda *agenda, hr_error *err) {
    HR_TRY(open_disks(agenda, err));
    HR_TRY(hr_upkeep_check(agenda->pipeline, agenda->disk, err));
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        if (each->folder == NULL) continue;
        HR_TRY(open_store(agenda, each, HR_STORE_MANIFESTS, err));
        HR_TRY(check_fit(agenda, each, err));
    }
    return HR_OK;
}

static hr_status open_checked(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    const hr_store_care care =
        hr_pipeline_runs(agenda->pipeline, flow) ? HR_STORE_ALL : HR_STORE_MANIFESTS;
    hr_error failure;
    if (flow->folder == NULL || open_store(agenda, flow, care, &failure) == HR_OK)
        return check_fit(agenda, flow, err);
    hr_error *kept = flow->is_reset ? err : HR_ARENA_ARRAY(&agenda->arena, hr_error, 1);
    if (kept == NULL) return HR_FAIL_MEMORY(err);
    *kept = failure;
    if (flow->is_reset) return failure.status;
    assignment_of(agenda, flow)->failure = kept;
    return HR_OK;
}

/* Only a table that some flow reads gets one. */
static hr_status connect_feeds(const hr_pipeline *pipeline, hr_error *err) {
    HR_FOR_EACH_FLOW (reader, pipeline) {
        HR_FOR_EACH_ITEM (hr_pipeline_read, read, &reader->reads) {
            if (read->dataset == NULL || read->dataset->table->feed != NULL) continue;
            const hr_buffer *writers = &read->dataset->writers;
            hr_feed *feed = read->dataset->table->feed =
                hr_feed_new(HR_BUFFER_COUNT(writers, size_t));
            if (feed == NULL) return HR_FAIL_MEMORY(err);
            for (size_t i = 0; i < HR_BUFFER_COUNT(writers, size_t); i++) {
                hr_flow_spec *spec =
                    &hr_pipeline_flow_at(pipeline, HR_BUFFER_ITEMS(writers, size_t)[i])->spec;
                spec->feed = feed;
                spec->feed_writer = i;
            }
        }
    }
    return HR_OK;
}

hr_status hr_agenda_prepare(hr_agenda *agenda, hr_error *err) {
    hr_pipeline *pipeline = agenda->pipeline;
    const char *storage = pipeline->engine.storage;
    HR_TRY(open_disks(agenda, err));
    if (agenda->disk == NULL) return HR_OK;
    HR_TRY(hr_storage_lock(agenda->disk, &agenda->arena, storage, &agenda->lock, err));
    HR_TRY(hr_record_confirm(agenda->disk, storage, &pipeline->record, err));
    HR_TRY(hr_upkeep_check(pipeline, agenda->disk, err));
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(open_checked(agenda, each, err));
    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->is_reset && each->folder != NULL)
            HR_TRY(hr_reset_check(pipeline, each, assignment_of(agenda, each)->store, err));
    HR_TRY(hr_upkeep_begin(pipeline, agenda->disk, err));
    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->is_reset && each->folder != NULL)
            HR_TRY(hr_reset_store(pipeline, each->spec.name, assignment_of(agenda, each)->store,
                                  hr_target_is_dataset(each->target), err));
    HR_TRY(hr_upkeep_finish(pipeline, agenda->disk, err));
    return connect_feeds(pipeline, err);
}
