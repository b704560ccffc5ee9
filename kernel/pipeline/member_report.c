/* A part's job lasts as long as the member does, so its counts stay when its shard leaves. What is
 * true only of a running part, as its lag and its state are, goes with the shard. */
#include "kernel/pipeline/member_report.h"

#include <inttypes.h>

#include "kernel/pipeline/roster.h"

/* With the group's lock held. */
static hr_roster roster_of(const hr_group *group) {
    const hr_membership *membership = &group->membership;
    return (hr_roster){membership->group, membership->member, group->notices,
                       membership->shard_count, group->spares};
}

const hr_group_report *hr_member_report_group(hr_group *group, hr_arena *arena) {
    pthread_mutex_lock(&group->lock);
    const hr_roster roster = roster_of(group);
    const hr_group_report *report = hr_roster_group(&roster, arena);
    pthread_mutex_unlock(&group->lock);
    return arena->failed ? NULL : report;
}

const char *hr_member_describe_shard(hr_group *group, uint32_t shard, hr_arena *arena) {
    pthread_mutex_lock(&group->lock);
    const char *owner = hr_notice_owner(&group->notices[shard]);
    const char *text =
        owner == NULL
            ? hr_arena_printf(arena, "shard %" PRIu32 ", which has no owner now", shard)
            : hr_arena_printf(arena, "shard %" PRIu32 ", which member \"%s\" has", shard, owner);
    pthread_mutex_unlock(&group->lock);
    return text;
}

static void report_shards(hr_group *group, const hr_group_flow *flow, hr_arena *arena,
                          hr_flow_report *out) {
    bool has_part[HR_MAX_SHARDS] = {0};
    HR_FOR_EACH_PART (each, flow) has_part[each->shard] = true;
    pthread_mutex_lock(&group->lock);
    const hr_roster roster = roster_of(group);
    out->shards = hr_roster_shards(&roster, out->name, has_part, arena, &out->shard_count);
    pthread_mutex_unlock(&group->lock);
}

/* ---- Counts ---- */

static void add_counts(hr_flow_report *sum, const hr_flow_report *part) {
    sum->retries += part->retries;
    sum->rows_in += part->rows_in;
    sum->rows_out += part->rows_out;
    sum->late_rows += part->late_rows;
    sum->malformed_rows += part->malformed_rows;
    sum->dead_letter_rows += part->dead_letter_rows;
    sum->future_rows += part->future_rows;
    sum->repartition_rows_sent += part->repartition_rows_sent;
}

static void count_parts(const hr_group_flow *flow, hr_arena *arena, hr_flow_report *out) {
    int64_t least_us = INT64_MAX;
    bool has_watermark = false;
    HR_FOR_EACH_PART (each, flow) {
        hr_flow_report own;
        hr_job_report(&each->job, arena, &own);
        add_counts(out, &own);
        if (!each->has_thread) continue;
        out->state_rows += own.state_rows;
        out->state_bytes += own.state_bytes;
        if (out->state == HR_FLOW_STARTING && own.state == HR_FLOW_STARTING && out->error == NULL) {
            out->error = own.error;
            out->state_name = own.state_name;
        }
        if (each->definition.spec.outline.keyed_count == 0) continue;
        has_watermark = true;
        least_us = HR_MIN(least_us, own.watermark_us);
    }
    out->watermark_us = has_watermark ? least_us : HR_NO_WATERMARK;
}

void hr_member_measure(const hr_group_flow *flow, hr_flow_metrics *out) {
    hr_flow_report sum;
    hr_job_report(flow->job, NULL, &sum);
    count_parts(flow, NULL, &sum);
    *out = (hr_flow_metrics){.state = sum.state,
                             .rows_in = sum.rows_in,
                             .rows_out = sum.rows_out,
                             .late_rows = sum.late_rows,
                             .malformed_rows = sum.malformed_rows,
                             .future_rows = sum.future_rows,
                             .state_rows = sum.state_rows,
                             .state_bytes = sum.state_bytes,
                             .watermark_us = sum.watermark_us};
    HR_FOR_EACH_PART (each, flow)
        if (each->definition.spec.part.sends == NULL)
            out->epochs += hr_meter_checkpoint_count(&each->job.meter);
}

/* ---- Readings ---- */

static void add_source(hr_source_reading *sum, const hr_source_reading *own, const hr_part *part) {
    const uint32_t lane = part->definition.spec.part.shard.index;
    sum->rows_in += own->rows_in;
    sum->is_shared &= own->is_shared;
    if (!part->has_thread) return;
    sum->has_backlogs |= own->has_backlogs;
    /* A whole flow has lanes of its own. */
    HR_FOR_EACH_ITEM (hr_backlog, each, &own->backlogs) {
        each->lane += lane;
        hr_buffer_append(&sum->backlogs, each, sizeof *each);
    }
    if (own->progress.slowest_us < sum->progress.slowest_us)
        sum->slowest = (hr_split_place){own->slowest.lane + lane, own->slowest.split};
    if (own->progress.idle_as_of_us < sum->progress.idle_as_of_us)
        sum->stalest = (hr_split_place){own->stalest.lane + lane, own->stalest.split};
    sum->progress = hr_progress_merge(sum->progress, own->progress);
}

/* The repartition topics come after the flow's own scans. */
static size_t place_of(const hr_group_flow *flow, const hr_part *part, uint32_t scan) {
    const hr_spread *spread = flow->job->assignment->spread;
    if (part->segment == NULL) return scan;
    if (part->segment->scans[scan] != HR_NOT_IN_FLOW) return part->segment->scans[scan];
    return flow->job->definition->spec.outline.scan_count +
           (size_t)(hr_sender_of(spread, part->segment, scan) - spread->segments);
}

/* Under RealTime every part keeps making checkpoints, so the one that has gone longest without
 * tells of a stall. Otherwise that one is merely idle. */
static hr_checkpoint_times sum_checkpoints(const hr_parts_reading *reading) {
    hr_checkpoint_times sum = {0};
    const hr_checkpoint_times *latest = &sum, *stalest = NULL;
    HR_FOR_EACH_PART (each, reading->flow) {
        const hr_checkpoint_times *own = &reading->parts[each - reading->flow->parts].checkpoints;
        sum.count += own->count;
        sum.total_us += own->total_us;
        if (own->ended_us > latest->ended_us) latest = own;
        if (each->has_thread && each->definition.spec.is_real_time && own->count > 0 &&
            (stalest == NULL || own->ended_us < stalest->ended_us))
            stalest = own;
    }
    const hr_checkpoint_times shown = stalest != NULL ? *stalest : *latest;
    return (hr_checkpoint_times){sum.count, sum.total_us, shown.last_us, shown.ended_us};
}

static bool read_parts(hr_parts_reading *self, size_t topic_count, hr_arena *arena) {
    const hr_group_flow *flow = self->flow;
    const hr_flow_spec *spec = &self->definition.spec;
    const size_t source_count = spec->outline.scan_count + topic_count;
    hr_reading *whole = &self->whole, *parts = HR_ARENA_NEW(arena, hr_reading, flow->part_count);
    whole->sources = HR_ARENA_NEW(arena, hr_source_reading, source_count);
    whole->tallies = HR_ARENA_NEW(arena, hr_tally, spec->tally_count);
    if (parts == NULL || arena->failed) return false;
    self->parts = parts;
    for (size_t i = 0; i < source_count; i++)
        whole->sources[i] = (hr_source_reading){.is_shared = topic_count == 0,
                                                .backlogs = {.arena = arena},
                                                .progress = HR_TIMELESS_PROGRESS};
    HR_FOR_EACH_PART (each, flow) {
        hr_reading *own = &parts[each - flow->parts];
        if (!hr_meter_read(&each->job.meter, &each->definition.spec, arena, own)) return false;
        whole->is_live |= own->is_live;
        for (uint32_t i = 0; i < each->definition.spec.outline.scan_count; i++)
            add_source(&whole->sources[place_of(flow, each, i)], &own->sources[i], each);
        for (uint32_t i = 0; i < spec->tally_count; i++) {
            const hr_tally *tally = &own->tallies[i];
            hr_tally *sum = &whole->tallies[i];
            *sum = (hr_tally){tally->dataset, tally->name, sum->passed + tally->passed,
                              sum->failed + tally->failed};
        }
    }
    whole->checkpoints = sum_checkpoints(self);
    return !arena->failed;
}

/* ---- What else a repartitioned flow has ---- */

static void report_topics(hr_parts_reading *reading, size_t topic_count, hr_arena *arena,
                          hr_flow_report *out) {
    const hr_segment *senders = reading->flow->job->assignment->spread->segments;
    hr_source_report *items = HR_ARENA_NEW(arena, hr_source_report, topic_count);
    const hr_source_report **list =
        HR_ARENA_NEW(arena, const hr_source_report *, out->source_count + topic_count);
    if (items == NULL || list == NULL) return;
    for (size_t i = 0; i < out->source_count; i++) list[i] = out->sources[i];
    out->sources = list;
    reading->first_topic = out->source_count;
    for (size_t i = 0; i < topic_count; i++) {
        hr_source_reading *topic =
            &reading->whole.sources[reading->definition.spec.outline.scan_count + i];
        const hr_progress *told = &topic->progress;
        items[i] = (hr_source_report){
            hr_shuffle_source.name, senders[i].sends->conduit.topic, topic->rows_in,
            .watermark_us = told->slowest_us != INT64_MAX ? told->slowest_us : told->fastest_us};
        hr_report_partitions(topic, arena, &items[i]);
        out->repartition_rows_received += topic->rows_in;
        list[out->source_count++] = &items[i];
    }
}

/* A row's stamp does not cross a repartition topic, so each side is timed by itself. */
static void report_latencies(const hr_group_flow *flow, hr_arena *arena, hr_flow_report *out) {
    const hr_latency **to_sink = HR_ARENA_NEW(arena, const hr_latency *, flow->part_count),
                     **from_record = HR_ARENA_NEW(arena, const hr_latency *, flow->part_count),
                     **to_topic = HR_ARENA_NEW(arena, const hr_latency *, flow->part_count);
    if (to_sink == NULL || from_record == NULL || to_topic == NULL) return;
    size_t last_count = 0, sender_count = 0;
    HR_FOR_EACH_PART (each, flow) {
        const hr_latencies *own = &each->job.meter.latencies;
        if (each->definition.spec.part.sends != NULL) {
            to_topic[sender_count++] = &own->from_read;
        } else {
            from_record[last_count] = &own->from_record;
            to_sink[last_count++] = &own->from_read;
        }
    }
    const int64_t now_us = hr_now_us();
    out->latency = hr_latency_read_all(to_sink, last_count, now_us, arena);
    out->end_to_end_latency =
        hr_latency_read_all(from_record, sender_count > 0 ? 0 : last_count, now_us, arena);
    if (sender_count > 0)
        out->repartition_latency = hr_latency_read_all(to_topic, sender_count, now_us, arena);
}

hr_flow_report *hr_member_report_flow(hr_group *group, size_t index, hr_arena *arena) {
    const hr_group_flow *flow = &group->flows[index];
    const hr_spread *spread = flow->job->assignment->spread;
    const size_t topic_count = spread != NULL ? spread->record.segment_count - 1 : 0;
    hr_parts_reading reading = {group, flow, .definition = *flow->job->definition};
    hr_flow_spec *spec = &reading.definition.spec;
    spec->is_real_time = flow->parts->definition.spec.is_real_time;
    hr_flow_report *out = hr_report_begin(flow->job, arena);
    if (out == NULL || !read_parts(&reading, topic_count, arena)) return NULL;
    count_parts(flow, arena, out);
    report_latencies(flow, arena, out);
    report_shards(group, flow, arena, out);
    reading.places = hr_report_reading(spec, &reading.whole, arena, out);
    if (reading.places == NULL) return NULL;
    out->is_repartitioned = topic_count > 0;
    if (out->is_repartitioned) report_topics(&reading, topic_count, arena, out);
    if (arena->failed) return NULL;
    out->watermark_hold = out->is_repartitioned
                              ? hr_member_report_hold(&reading, out, arena)
                              : hr_report_hold(flow->job->pipeline, &reading.definition,
                                               &reading.whole, reading.places, out, arena);
    return arena->failed ? NULL : out;
}
