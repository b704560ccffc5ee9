/* agenda_forms.c: brings each flow's checkpoint into the form that this run needs: whole for a lone
 * process, and in parts for a group. */
#include <inttypes.h>

#include "kernel/base/shared.h"
#include "kernel/pipeline/agenda.h"
#include "kernel/pipeline/regroup.h"
#include "kernel/pipeline/reset.h"

/* Each shard has clients, threads and checkpoints of its own, also in a group of one. */
#define MOST_DEFAULT_SHARDS 12

static hr_regrouping regrouping_of(const hr_agenda *agenda, const hr_pipeline_flow *flow) {
    return (hr_regrouping){agenda->home, hr_agenda_assignment(agenda, flow)->disk, flow};
}

/* Whether the parts can go on as they are. */
static hr_status is_current(const hr_agenda *agenda, const hr_pipeline_flow *flow, bool *out,
                            hr_error *err) {
    const hr_spread_record *record = hr_agenda_assignment(agenda, flow)->record;
    uint64_t definition;
    HR_TRY(hr_flow_definition(agenda->pipeline, flow, &definition, err));
    *out = record->definition == definition &&
           record->group_shard_count == agenda->charter.shard_count;
    return HR_OK;
}

static hr_status gather(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    hr_pipeline *pipeline = agenda->pipeline;
    hr_assignment *assignment = hr_agenda_assignment(agenda, flow);
    bool keeps_parts = false;
    if (pipeline->engine.group != NULL) HR_TRY(is_current(agenda, flow, &keeps_parts, err));
    if (keeps_parts || !hr_pipeline_runs(pipeline, flow)) return HR_OK;
    hr_spread *spread;
    HR_TRY(hr_spread_restore(pipeline, flow, assignment->record, &spread, err));
    hr_log(pipeline->host, HR_LOG_NOTICE, "gathering the shards of flow \"%s\"", flow->spec.name);
    HR_TRY(hr_regroup_gather(regrouping_of(agenda, flow), spread, err));
    assignment->record = NULL;
    return hr_store_open(assignment->disk, flow->folder, HR_STORE_ALL, pipeline->host,
                         &assignment->store, err);
}

hr_status hr_agenda_gather(hr_agenda *agenda, hr_error *err) {
    const hr_pipeline *pipeline = agenda->pipeline;
    uint32_t *shard_count = &agenda->charter.shard_count;
    if (pipeline->engine.shard_count != 0) *shard_count = pipeline->engine.shard_count;
    HR_FOR_EACH_FLOW (each, pipeline) {
        const hr_spread_record *record = hr_agenda_assignment(agenda, each)->record;
        if (record != NULL && *shard_count == 0) *shard_count = record->group_shard_count;
        if (record != NULL) HR_TRY(gather(agenda, each, err));
    }
    return HR_OK;
}

/* All start from what they agree is the latest, before any member runs any. */
static hr_status pin_all(hr_agenda *agenda, hr_shared *pins, hr_error *err) {
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        const hr_assignment *assignment = hr_agenda_assignment(agenda, each);
        if (assignment->failure != NULL)
            *err = *assignment->failure;
        else if (assignment->record != NULL || each->spec.replaces ||
                 hr_pin_flow(agenda->pipeline, each, assignment->store, pins, err) == HR_OK)
            continue;
        return hr_error_prefix(err, "flow \"%s\" failed: ", each->spec.name);
    }
    return HR_OK;
}

/* One for each partition of the widest input, or for each flow that is not spread. */
static uint32_t choose_shard_count(const hr_agenda *agenda) {
    uint32_t widest = 0, whole_count = 0;
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        if (hr_spread_obstacle(each) != NULL) {
            whole_count++;
            continue;
        }
        const uint32_t count = hr_spread_count_partitions(
            each, hr_store_current(hr_agenda_assignment(agenda, each)->store));
        whole_count += count <= 1;
        widest = HR_MAX(widest, count);
    }
    return HR_MIN(HR_MAX(widest, whole_count), MOST_DEFAULT_SHARDS);
}

static hr_status split(hr_agenda *agenda, const hr_pipeline_flow *flow, hr_error *err) {
    hr_pipeline *pipeline = agenda->pipeline;
    hr_store *store = hr_agenda_assignment(agenda, flow)->store;
    const char *obstacle = hr_spread_obstacle(flow);
    if (obstacle != NULL && flow->spec.is_continuous)
        hr_log(pipeline->host, HR_LOG_NOTICE, "flow \"%s\" runs on one member at a time, as %s",
               flow->spec.name, obstacle);
    if (obstacle != NULL) return HR_OK;
    hr_spread *spread;
    HR_TRY(hr_spread_plan(pipeline, flow, hr_store_current(store), agenda->charter.shard_count,
                          &spread, err));
    if (spread == NULL) return HR_OK;
    HR_TRY(hr_flow_definition(pipeline, flow, &spread->record.definition, err));
    if (hr_regroup_settle(regrouping_of(agenda, flow), store, err) == HR_OK &&
        hr_regroup_split(regrouping_of(agenda, flow), spread, store, err) == HR_OK)
        return HR_OK;
    return hr_error_prefix(err, "cannot split flow \"%s\" into shards: ", flow->spec.name);
}

hr_status hr_agenda_split(hr_agenda *agenda, hr_error *err) {
    hr_shared pins;
    hr_shared_init(&pins);
    const hr_status status = pin_all(agenda, &pins, err);
    hr_shared_destroy(&pins);
    HR_TRY(status);
    if (agenda->charter.shard_count == 0) agenda->charter.shard_count = choose_shard_count(agenda);
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        hr_assignment *assignment = hr_agenda_assignment(agenda, each);
        if (assignment->record == NULL) HR_TRY(split(agenda, each, err));
        hr_store_close(assignment->store);
        assignment->store = NULL;
    }
    return HR_OK;
}

hr_status hr_agenda_find_spreads(hr_agenda *agenda, hr_error *err) {
    HR_FOR_EACH_FLOW (each, agenda->pipeline) {
        hr_assignment *assignment = hr_agenda_assignment(agenda, each);
        HR_TRY(hr_spread_record_load(agenda->disk, &agenda->arena, each->folder,
                                     &assignment->record, err));
        if (assignment->record != NULL)
            HR_TRY(hr_spread_restore(agenda->pipeline, each, assignment->record,
                                     &assignment->spread, err));
    }
    return HR_OK;
}

void hr_agenda_drop_topics(hr_agenda *agenda, const hr_pipeline_flow *flow) {
    hr_assignment *assignment = hr_agenda_assignment(agenda, flow);
    hr_spread *spread;
    if (assignment->record == NULL) return;
    if (hr_spread_restore(agenda->pipeline, flow, assignment->record, &spread, &(hr_error){0}) ==
        HR_OK)
        hr_regroup_remove_topics(regrouping_of(agenda, flow), spread);
    else
        hr_spread_record_mention_topics(assignment->record, flow->spec.name,
                                        agenda->pipeline->host);
    assignment->record = NULL;
}
