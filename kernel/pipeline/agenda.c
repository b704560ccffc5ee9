#include "kernel/pipeline/agenda.h"

#include <strings.h>

#include "kernel/pipeline/reset.h"
#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/upkeep.h"
#include "kernel/runtime/definition.h"
#include "kernel/runtime/term.h"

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

static hr_status open_disks(hr_agenda *agenda, hr_error *err) {
    const hr_loop_kind kind = agenda->pipeline->engine.loop;
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        hr_assignment *assignment = hr_agenda_assignment(agenda, each);
        if (assignment->disk == NULL) HR_TRY(hr_disk_open(kind, &assignment->disk, err));
        if (each->folder != NULL && agenda->disk == NULL)
            HR_TRY(hr_disk_open(kind, &agenda->disk, err));
    }
    return HR_OK;
}

static hr_status open_store(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_store_care care,
                            hr_error *err) {
    hr_assignment *assignment = hr_agenda_assignment(agenda, flow);
    hr_store_close(assignment->store);
    assignment->store = NULL;
    const hr_status status = hr_spread_record_load(assignment->disk, &agenda->arena, flow->folder,
                                                   &assignment->record, err);
    assignment->was_spread = assignment->record != NULL || status == HR_ERR_CHECKPOINT;
    if (status == HR_ERR_CHECKPOINT && !flow->is_reset)
        return hr_error_hint(err,
                             "Restore the flow's folder from a backup; or start the flow over, "
                             "which writes its rows again, with `headrace reset %s`.",
                             flow->spec.name);
    if (status != HR_OK && status != HR_ERR_CHECKPOINT) return status;
    if (assignment->was_spread && !flow->is_reset) return HR_OK;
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

static hr_status check_part(hr_agenda *agenda, const hr_pipeline_flow *flow,
                            const hr_segment *segment, const char *folder, hr_error *err) {
    hr_store *store;
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_store_open(agenda->disk, folder, HR_STORE_MANIFESTS, agenda->pipeline->host, &store,
                         err));
    hr_status status = hr_manifest_match(store, &segment->spec, err);
    if (status == HR_OK && segment->sends == NULL)
        status = check_target(flow, hr_store_current(store), err);
    hr_store_close(store);
    return status;
}

static hr_status check_parts(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    hr_spread *spread;
    HR_TRY(hr_spread_restore(agenda->pipeline, flow, hr_agenda_assignment(agenda, flow)->record,
                             &spread, err));
    HR_FOR_EACH_SEGMENT (each, spread) {
        for (uint32_t shard = 0; shard < each->spec.part.shard.count; shard++) {
            const char *folder = hr_part_folder(&agenda->arena, flow->folder,
                                                (uint32_t)(each - spread->segments), shard);
            /* A part may have been left halfway between two terms. */
            if (folder != NULL && agenda->lock.fd >= 0)
                HR_TRY(hr_terms_end(agenda->disk, folder, err));
            HR_TRY(check_part(agenda, flow, each, folder, err));
        }
    }
    return HR_OK;
}

static hr_status check_whole(hr_agenda *agenda, const hr_pipeline_flow *flow, const hr_store *store,
                             hr_error *err) {
    if (!hr_store_has_files(store))
        HR_TRY(hr_upkeep_warn_of_renaming(agenda->pipeline, agenda->disk, flow, err));
    HR_TRY(hr_manifest_match(store, &flow->spec, err));
    return check_target(flow, hr_store_current(store), err);
}

static hr_status check_fit(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    const hr_assignment *assignment = hr_agenda_assignment(agenda, flow);
    if (flow->folder == NULL || flow->is_reset || !hr_pipeline_runs(agenda->pipeline, flow))
        return HR_OK;
    const hr_status status = assignment->record != NULL
                                 ? check_parts(agenda, flow, err)
                                 : check_whole(agenda, flow, assignment->store, err);
    return status == HR_OK ? HR_OK : hr_error_locate(err, flow->statement->name.place);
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
    if (flow->folder == NULL || (hr_terms_end(agenda->disk, flow->folder, &failure) == HR_OK &&
                                 open_store(agenda, flow, care, &failure) == HR_OK))
        return check_fit(agenda, flow, err);
    hr_error *kept = flow->is_reset ? err : HR_ARENA_ARRAY(&agenda->arena, hr_error, 1);
    if (kept == NULL) return HR_FAIL_MEMORY(err);
    *kept = failure;
    if (flow->is_reset) return failure.status;
    hr_agenda_assignment(agenda, flow)->failure = kept;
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

/* With the storage folder to itself. */
static hr_status prepare_storage(hr_agenda *agenda, hr_error *err) {
    hr_pipeline *pipeline = agenda->pipeline;
    const char *storage = pipeline->engine.storage;
    HR_TRY(hr_record_confirm(agenda->disk, storage, &pipeline->record, err));
    HR_TRY(hr_upkeep_check(pipeline, agenda->disk, err));
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(open_checked(agenda, each, err));
    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->is_reset && each->folder != NULL)
            HR_TRY(hr_reset_check(pipeline, each, hr_agenda_assignment(agenda, each)->store, err));
    HR_TRY(hr_upkeep_begin(pipeline, agenda->disk, err));
    HR_FOR_EACH_FLOW (each, pipeline) {
        if (!each->is_reset || each->folder == NULL) continue;
        const hr_assignment *assignment = hr_agenda_assignment(agenda, each);
        HR_TRY(hr_reset_store(pipeline, each->spec.name, assignment->store,
                              hr_target_is_dataset(each->target), assignment->was_spread, err));
        hr_agenda_drop_topics(agenda, each);
    }
    HR_TRY(hr_upkeep_finish(pipeline, agenda->disk, err));
    return hr_agenda_gather(agenda, err);
}

static hr_status enter_group(hr_agenda *agenda, hr_error *err) {
    const hr_pipeline *pipeline = agenda->pipeline;
    bool is_founder;
    HR_TRY(hr_charter_enter(pipeline, agenda->disk, &agenda->arena, &agenda->lock, &agenda->charter,
                            &is_founder, err));
    if (is_founder) {
        HR_TRY(prepare_storage(agenda, err));
        HR_TRY(hr_agenda_split(agenda, err));
        HR_TRY(hr_charter_found(pipeline, agenda->disk, &agenda->arena, agenda->lock,
                                &agenda->charter, err));
    } else {
        HR_TRY(hr_upkeep_follow(agenda->pipeline, agenda->disk, err));
    }
    HR_TRY(connect_feeds(pipeline, err));
    return hr_agenda_find_spreads(agenda, err);
}

hr_status hr_agenda_prepare(hr_agenda *agenda, const hr_flow_home *home, hr_error *err) {
    const hr_pipeline *pipeline = agenda->pipeline;
    agenda->home = home;
    HR_TRY(open_disks(agenda, err));
    if (agenda->disk == NULL) return HR_OK;
    if (pipeline->engine.group != NULL) return enter_group(agenda, err);
    HR_TRY(hr_storage_lock(agenda->disk, &agenda->arena, pipeline->engine.storage, &agenda->lock,
                           err));
    HR_TRY(prepare_storage(agenda, err));
    return connect_feeds(pipeline, err);
}
