#include "kernel/pipeline/agenda.h"

#include "kernel/pipeline/reset.h"
#include "kernel/pipeline/storage.h"
#include "kernel/runtime/definition.h"

bool hr_agenda_init(hr_agenda *agenda, const hr_pipeline *pipeline) {
    *agenda = (hr_agenda){pipeline, .lock = HR_NO_FILE};
    agenda->flows = HR_ARENA_NEW(&agenda->arena, hr_assignment, hr_pipeline_flow_count(pipeline));
    for (size_t i = 0; agenda->flows != NULL && i < hr_pipeline_flow_count(pipeline); i++) {
        const hr_pipeline_flow *flow = hr_pipeline_flow_at(pipeline, i);
        if (flow->statement->kind == HR_STATEMENT_FLOW)
            agenda->flows[i].folder =
                hr_storage_flow_folder(&agenda->arena, pipeline->engine.storage, flow->spec.name);
    }
    return !agenda->arena.failed;
}

void hr_agenda_free(hr_agenda *agenda) {
    for (size_t i = 0; agenda->flows != NULL && i < hr_pipeline_flow_count(agenda->pipeline); i++) {
        hr_store_close(agenda->flows[i].store);
        hr_disk_close(agenda->flows[i].disk);
    }
    hr_file_close(agenda->disk, &agenda->lock);
    hr_disk_close(agenda->disk);
    hr_arena_free(&agenda->arena);
}

static hr_status refuse_name(const hr_pipeline *pipeline, const char *name, hr_error *err) {
    hr_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++) {
        hr_suggestion_offer(&suggestion, hr_pipeline_flow_at(pipeline, i)->spec.target);
        hr_suggestion_offer(&suggestion, hr_pipeline_flow_at(pipeline, i)->spec.name);
    }
    (void)HR_FAIL(err, HR_ERR_QUERY,
                  "can't refresh \"%s\": the pipeline has no sink or flow of that name", name);
    return hr_error_suggest(err, &suggestion);
}

hr_status hr_agenda_select(hr_agenda *agenda, const char *name, bool is_full, hr_error *err) {
    const hr_pipeline *pipeline = agenda->pipeline;
    const hr_pipeline_sink *sink = name == NULL ? NULL : hr_pipeline_find_sink(pipeline, name);
    const hr_pipeline_flow *named =
        name == NULL || sink != NULL ? NULL : hr_pipeline_find_flow(pipeline, name);
    if (name != NULL && sink == NULL && named == NULL) return refuse_name(pipeline, name, err);
    /* A full refresh rebuilds a target, so it replays all that writes there. `reset` is for one
     * flow. */
    if (named != NULL && is_full) sink = named->target;
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++) {
        const hr_pipeline_flow *flow = hr_pipeline_flow_at(pipeline, i);
        if (name != NULL && flow != named && flow->target != sink) continue;
        agenda->flows[i].is_selected = true;
        agenda->flows[i].is_reset |= is_full;
    }
    agenda->has_selection = true;
    return HR_OK;
}

static void select_predecessors(hr_agenda *agenda) {
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = hr_pipeline_flow_count(agenda->pipeline); i-- > 0;) {
            const hr_pipeline_flow *flow = hr_pipeline_flow_at(agenda->pipeline, i);
            agenda->flows[i].is_selected |= !agenda->has_selection;
            for (size_t j = 0; agenda->flows[i].is_selected && j < flow->predecessor_count; j++) {
                has_grown |= !agenda->flows[flow->predecessors[j]].is_selected;
                agenda->flows[flow->predecessors[j]].is_selected = true;
            }
        }
    }
}

static hr_status open_disks(hr_agenda *agenda, hr_error *err) {
    const hr_loop_kind kind = agenda->pipeline->engine.loop;
    for (size_t i = 0; i < hr_pipeline_flow_count(agenda->pipeline); i++) {
        hr_assignment *flow = &agenda->flows[i];
        if (flow->disk == NULL) HR_TRY(hr_disk_open(kind, &flow->disk, err));
        if (flow->folder != NULL && agenda->disk == NULL)
            HR_TRY(hr_disk_open(kind, &agenda->disk, err));
    }
    return HR_OK;
}

static hr_status open_store(hr_agenda *agenda, hr_assignment *flow, hr_store_care care,
                            hr_error *err) {
    hr_store_close(flow->store);
    flow->store = NULL;
    return hr_store_open(flow->disk, flow->folder, flow->is_reset ? HR_STORE_SALVAGE : care,
                         agenda->pipeline->host, &flow->store, err);
}

static hr_status check_fit(hr_agenda *agenda, size_t index, hr_error *err) {
    const hr_assignment *assignment = &agenda->flows[index];
    const hr_pipeline_flow *flow = hr_pipeline_flow_at(agenda->pipeline, index);
    if (assignment->store == NULL || assignment->is_reset || !assignment->is_selected) return HR_OK;
    if (hr_manifest_match(assignment->store, &flow->spec, err) == HR_OK) return HR_OK;
    return hr_error_locate(err, flow->statement->name.place);
}

hr_status hr_agenda_check(hr_agenda *agenda, hr_error *err) {
    select_predecessors(agenda);
    HR_TRY(open_disks(agenda, err));
    for (size_t i = 0; i < hr_pipeline_flow_count(agenda->pipeline); i++) {
        if (agenda->flows[i].folder == NULL) continue;
        HR_TRY(open_store(agenda, &agenda->flows[i], HR_STORE_MANIFESTS, err));
        HR_TRY(check_fit(agenda, i, err));
    }
    return HR_OK;
}

static hr_status report_orphans(hr_agenda *agenda, hr_error *err) {
    hr_buffer folders = {.arena = &agenda->arena};
    HR_TRY(hr_storage_list(agenda->disk, agenda->pipeline->engine.storage, &folders, err));
    HR_FOR_EACH_NAME (folder, &folders) {
        bool is_declared = false;
        for (size_t i = 0; !is_declared && i < hr_pipeline_flow_count(agenda->pipeline); i++)
            is_declared =
                agenda->flows[i].folder != NULL && strcmp(agenda->flows[i].folder, folder) == 0;
        if (!is_declared)
            hr_log(agenda->pipeline->host, HR_LOG_NOTICE,
                   "keeping the checkpoint \"%s\", whose flow is no longer declared", folder);
    }
    return HR_OK;
}

hr_status hr_agenda_prepare(hr_agenda *agenda, hr_error *err) {
    const hr_pipeline *pipeline = agenda->pipeline;
    const size_t count = hr_pipeline_flow_count(pipeline);
    select_predecessors(agenda);
    HR_TRY(open_disks(agenda, err));
    if (agenda->disk == NULL) return HR_OK;
    HR_TRY(hr_storage_lock(agenda->disk, &agenda->arena, pipeline->engine.storage, &agenda->lock,
                           err));
    for (size_t i = 0; i < count; i++) {
        hr_assignment *flow = &agenda->flows[i];
        hr_error failure;
        if (flow->folder != NULL &&
            open_store(agenda, flow, flow->is_selected ? HR_STORE_ALL : HR_STORE_MANIFESTS,
                       &failure) != HR_OK) {
            if (flow->is_reset) {
                *err = failure;
                return failure.status;
            }
            flow->failure = HR_ARENA_ARRAY(&agenda->arena, hr_error, 1);
            if (flow->failure == NULL) return HR_FAIL_MEMORY(err);
            *flow->failure = failure;
        }
        HR_TRY(check_fit(agenda, i, err));
    }
    for (size_t i = 0; i < count; i++)
        if (agenda->flows[i].is_reset && agenda->flows[i].store != NULL)
            HR_TRY(hr_reset_check(pipeline, hr_pipeline_flow_at(pipeline, i),
                                  agenda->flows[i].store, err));
    for (size_t i = 0; i < count; i++)
        if (agenda->flows[i].is_reset && agenda->flows[i].store != NULL)
            HR_TRY(hr_reset_store(pipeline, hr_pipeline_flow_at(pipeline, i)->spec.name,
                                  agenda->flows[i].store, err));
    return report_orphans(agenda, err);
}
