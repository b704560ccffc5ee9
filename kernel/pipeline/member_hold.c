/* member_hold.c: a repartitioned flow's watermark waits for every shard that reads its input, so
 * what holds it back on this member may be on another. */
#include "kernel/pipeline/member_report.h"

typedef struct laggard {
    const hr_part *part; /* NULL if there is none. */
    int64_t watermark_us;
} laggard;

static bool reads_input(const hr_segment *segment) {
    for (uint32_t i = 0; i < segment->spec.outline.scan_count; i++)
        if (segment->scans[i] != HR_NOT_IN_FLOW) return true;
    return false;
}

/* The sender that has told this member's parts of the least event time. */
static laggard find_laggard(const hr_parts_reading *reading) {
    const hr_group_flow *flow = reading->flow;
    laggard found = {NULL, INT64_MAX};
    HR_FOR_EACH_PART (part, flow) {
        for (uint32_t i = 0; i < part->segment->spec.outline.scan_count; i++) {
            const hr_source_reading *topic = &reading->parts[part - flow->parts].sources[i];
            if (part->segment->scans[i] != HR_NOT_IN_FLOW ||
                topic->progress.slowest_us >= found.watermark_us)
                continue;
            const hr_segment *sender =
                hr_sender_of(flow->job->assignment->spread, part->segment, i);
            if (reads_input(sender))
                found = (laggard){hr_group_flow_part(flow, sender, topic->slowest.split),
                                  topic->progress.slowest_us};
        }
    }
    return found;
}

/* Its last transaction may be open, and then the receivers hear from no other sender either. */
static const hr_part *find_deserted(const hr_group_flow *flow, const hr_flow_report *report) {
    HR_FOR_EACH_PART (part, flow) {
        const hr_shuffle *sends = part->segment->sends;
        if (part->has_thread || sends == NULL || !sends->has_watermark) continue;
        for (size_t i = 0; i < report->shard_count; i++)
            if (report->shards[i]->number == part->shard && report->shards[i]->member == NULL)
                return part;
    }
    return NULL;
}

static const hr_watermark_hold *blame(const hr_parts_reading *reading, const hr_part *sender,
                                      const char *what, hr_arena *arena) {
    const char *shard = hr_member_describe_shard(reading->group, sender->shard, arena);
    hr_watermark_hold *hold = HR_ARENA_NEW(arena, hr_watermark_hold, 1);
    if (shard == NULL || hold == NULL) return NULL;
    *hold =
        (hr_watermark_hold){"shard", reading->first_topic + sender->segment->sends->conduit.number,
                            .text = hr_arena_printf(arena, "%s, %s", shard, what)};
    return hold;
}

const hr_watermark_hold *hr_member_report_hold(const hr_parts_reading *reading,
                                               const hr_flow_report *flow, hr_arena *arena) {
    if (!reading->whole.is_live) return NULL;
    const hr_part *deserted = find_deserted(reading->flow, flow);
    if (deserted != NULL) return blame(reading, deserted, "sends nothing", arena);
    const laggard found = find_laggard(reading);
    if (found.part == NULL || found.part->has_thread)
        return hr_report_hold(reading->flow->job->pipeline, &reading->definition, &reading->whole,
                              reading->places, flow, arena);
    return blame(reading, found.part,
                 found.watermark_us == HR_NO_WATERMARK ? "has sent no event time yet"
                                                       : "is furthest behind in event time",
                 arena);
}
