/* group_parts.c: the parts of a flow, and the thread that runs one for as long as it is here. */
#include "kernel/pipeline/group.h"
#include "kernel/runtime/term.h"

static void ignore_change(HR_UNUSED hr_job *job) {}

static hr_status add_part(hr_group *group, hr_group_flow *flow, const hr_segment *segment,
                          uint32_t index, hr_error *err) {
    const hr_pipeline *pipeline = group->agenda->pipeline;
    const hr_pipeline_flow *whole = flow->job->definition;
    const hr_spread *spread = flow->job->assignment->spread;
    const uint32_t flow_index = (uint32_t)(flow - group->flows);
    hr_part *part = &flow->parts[flow->part_count++];
    part->job = (hr_job){pipeline,      &part->definition,  &part->assignment,
                         group->home,   group->pins,        ignore_change,
                         ignore_change, ++group->job_count, flow_index + index};
    hr_job_init(&part->job);
    part->definition = *whole;
    part->segment = segment;
    /* So that flows with few parts do not all fall to the first shards. */
    part->shard = (flow_index + index) % group->agenda->charter.shard_count;
    hr_flow_spec *spec = &part->definition.spec;
    if (segment != NULL) {
        *spec = segment->spec;
        part->definition.folder = hr_part_folder(&group->arena, whole->folder,
                                                 (uint32_t)(segment - spread->segments), index);
    }
    spec->part.is_part = true;
    spec->part.shard.index = index;
    spec->part.lease_us = &group->lease_us;
    if (spec->part.placement != NULL) spec->part.leading_us = &flow->leading_us;
    /* The table's own feed hears from the notices, so that all members hear the same. */
    spec->feed = whole->spec.feed != NULL ? hr_feed_new(1) : NULL;
    spec->feed_writer = 0;
    return part->definition.folder == NULL || (whole->spec.feed != NULL && spec->feed == NULL)
               ? HR_FAIL_MEMORY(err)
               : HR_OK;
}

hr_status hr_group_make_parts(hr_group *group, hr_group_flow *flow, hr_error *err) {
    const hr_spread *spread = flow->job->assignment->spread;
    size_t count = spread == NULL;
    flow->leading_us = HR_NO_WATERMARK;
    for (uint32_t i = 0; spread != NULL && i < spread->record.segment_count; i++)
        count += spread->record.shard_counts[i];
    if ((flow->parts = HR_NEW(hr_part, count)) == NULL) return HR_FAIL_MEMORY(err);
    if (spread == NULL) return add_part(group, flow, NULL, 0, err);
    HR_FOR_EACH_SEGMENT (each, spread)
        for (uint32_t i = 0; i < each->spec.part.shard.count; i++)
            HR_TRY(add_part(group, flow, each, i, err));
    return HR_OK;
}

void hr_group_free_parts(hr_group_flow *flow) {
    HR_FOR_EACH_PART (each, flow) {
        hr_job_destroy(&each->job);
        hr_feed_free(each->definition.spec.feed);
    }
    hr_free(flow->parts);
}

static void *run_part(void *argument) {
    hr_part *part = argument;
    hr_job *job = &part->job;
    hr_disk **disk = &part->assignment.disk;
    hr_job_enter(job, HR_FLOW_STARTING, NULL);
    part->status = hr_disk_open(job->pipeline->engine.loop, disk, &part->error);
    if (part->status == HR_OK) part->status = hr_job_perform(job, true, &part->error);
    part->was_replaced = part->status != HR_OK && job->term.size > 0 && *disk != NULL &&
                         hr_term_is_over(*disk, job->term.data);
    hr_disk_close(*disk);
    *disk = NULL;
    part->has_ended = true;
    return NULL;
}

hr_status hr_part_start(hr_part *part, hr_error *err) {
    part->is_stopping = part->is_lost = false;
    part->has_ended = false;
    hr_job_rearm(&part->job);
    HR_TRY(hr_thread_start(&part->thread, "hr-part", run_part, part, err));
    part->has_thread = true;
    return HR_OK;
}
