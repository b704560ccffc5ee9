/* status_text.c: one flow's status, for people. */
#include <inttypes.h>

#include "kernel/data/datetime.h"
#include "kernel/pipeline/status.h"

static void put_time(hr_buffer *out, const char *before, int64_t time_us, const char *after) {
    hr_buffer_string(out, before);
    hr_format_timestamp(out, time_us);
    hr_buffer_string(out, after);
}

static int64_t whole_seconds(int64_t time_us) { return time_us - hr_floor_mod(time_us, HR_SECOND); }

static void put_heading(const hr_flow_status *flow, hr_buffer *out) {
    static const char *const standings[] = {
        [HR_STANDING_UNREADABLE] = "damaged",
        [HR_STANDING_NOT_RUN] = "has not run, or has made no checkpoint yet",
        [HR_STANDING_WAITING] = "waits for",
        [HR_STANDING_IN_PROGRESS] = "in progress",
        [HR_STANDING_COMPLETE] = "complete",
    };
    hr_buffer_printf(out, "\nflow \"%s\": %s", flow->name, standings[flow->standing]);
    for (const hr_option *each = flow->awaited; each != NULL; each = each->next)
        hr_buffer_printf(out, " \"%s\"%s", each->key, each->next != NULL ? "," : "");
    hr_buffer_char(out, '\n');
    if (flow->trouble != NULL) hr_buffer_printf(out, "  error: %s\n", flow->trouble->message);
}

static void put_progress(const hr_flow_status *flow, hr_buffer *out) {
    const hr_manifest *stored = flow->stored;
    const hr_spread_record *spread = flow->spread;
    if (spread != NULL)
        hr_buffer_printf(out, "  spread: over %" PRIu32 " shards%s\n",
                         spread->shard_counts[spread->segment_count - 1],
                         spread->segment_count > 1 ? ", and repartitioned" : "");
    hr_buffer_printf(out, "  checkpoint: %" PRIu64, stored->number);
    put_time(out, ", written ", whole_seconds(stored->written_us),
             flow->is_in_doubt ? " UTC; the sink's commit is not confirmed yet\n" : " UTC\n");
    if (stored->source_count == 0) return; /* A reset found nothing to keep. */
    hr_buffer_printf(out, "  source: %s%s%s\n", flow->source, flow->position[0] != '\0' ? ", " : "",
                     flow->position);
    hr_buffer_printf(out, "  sink: %s (%s, %s)\n", stored->target, stored->sink,
                     stored->is_exactly_once ? "exactly once" : "at least once");
    if (stored->epochs == 0) return;
    const hr_totals *rows = &stored->totals;
    hr_buffer_printf(out,
                     "  rows: %" PRIu64 " in, %" PRIu64 " out, %" PRIu64 " late, %" PRIu64
                     " malformed, %" PRIu64 " future\n",
                     rows->rows_in, rows->rows_out, rows->late_rows, rows->malformed_rows,
                     rows->future_rows);
    if (stored->letters.target[0] != '\0')
        hr_buffer_printf(out, "  dead letters: %" PRIu64 ", into %s (%s)\n", rows->dead_letter_rows,
                         stored->letters.target, stored->letters.sink);
    for (uint32_t i = 0; i < stored->tally_count; i++)
        hr_buffer_printf(out,
                         "  expectation \"%s\" of \"%s\": %" PRIu64 " passed, %" PRIu64 " failed\n",
                         stored->tallies[i].name, stored->tallies[i].dataset,
                         stored->tallies[i].passed, stored->tallies[i].failed);
    if (flow->watermark_us != HR_NO_WATERMARK)
        put_time(out, "  watermark: ", flow->watermark_us, " UTC\n");
}

static void put_state(const hr_flow_status *flow, hr_buffer *out) {
    hr_buffer_printf(out, "  state: %" PRIu64 " rows, %" PRIu64 " bytes stored\n",
                     flow->stored->state_rows, flow->state_bytes);
    for (uint32_t i = 0; i < flow->layout->call_count; i++) {
        const hr_layout_item *call = &flow->layout->calls[i];
        if (call->since_us == 0) continue;
        hr_buffer_printf(out, "  added later: \"%s\"", call->name);
        put_time(out, " counts from ", whole_seconds(call->since_us), " UTC\n");
    }
    const hr_open_window *window = flow->window;
    if (window == NULL) return;
    put_time(out, "  earliest open window: ", window->start_us, "");
    if (window->end_us != window->start_us) put_time(out, " to ", window->end_us, "");
    put_time(out, " UTC\n    waits for a row with an event time of ", window->closing_time_us,
             " UTC or later\n");
    if (window->has_closing_row)
        hr_buffer_string(out, "    one has come; it closes with the next micro-batch or, under "
                              "RealTime, when every partition has one or is idle\n");
}

static void put_numbers(const uint32_t *shards, size_t count, hr_buffer *out) {
    hr_buffer_string(out, count == 0 ? "no shard" : count == 1 ? "shard" : "shards");
    for (size_t i = 0; i < count; i++)
        hr_buffer_printf(out, "%s %" PRIu32, i > 0 ? "," : "", shards[i]);
}

void hr_status_group_as_text(const hr_group_report *group, hr_buffer *out) {
    uint32_t unowned[HR_MAX_SHARDS];
    size_t unowned_count = 0, alive_count = 0;
    for (size_t i = 0; i < group->shard_count; i++)
        if (group->shards[i]->member == NULL) unowned[unowned_count++] = group->shards[i]->number;
    for (size_t i = 0; i < group->member_count; i++) alive_count += group->members[i]->is_alive;
    hr_buffer_printf(out, "\ngroup \"%s\": %zu shard%s, %zu member%s running\n", group->name,
                     group->shard_count, group->shard_count == 1 ? "" : "s", alive_count,
                     alive_count == 1 ? "" : "s");
    for (size_t i = 0; i < group->member_count; i++) {
        const hr_member_report *member = group->members[i];
        hr_buffer_printf(out, "  member \"%s\": ", member->name);
        if (!member->is_alive)
            put_time(out, "silent since ", whole_seconds(member->heard_us), " UTC; it had ");
        put_numbers(member->shards, member->shard_count, out);
        hr_buffer_char(out, '\n');
    }
    if (alive_count == 0 || unowned_count == 0) return;
    hr_buffer_string(out, "  without an owner: ");
    put_numbers(unowned, unowned_count, out);
    hr_buffer_char(out, '\n');
}

static bool is_same_text(const char *a, const char *b) {
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* A line for each owner, and each state that the flow has there. */
static void put_shards(const hr_flow_status *flow, hr_buffer *out) {
    bool is_listed[HR_MAX_SHARDS] = {0};
    for (size_t i = 0; i < flow->shard_count; i++) {
        const hr_shard_report *first = flow->shards[i];
        if (is_listed[i]) continue;
        uint32_t numbers[HR_MAX_SHARDS];
        size_t count = 0;
        for (size_t j = i; j < flow->shard_count; j++) {
            if (!is_same_text(flow->shards[j]->member, first->member) ||
                !is_same_text(flow->shards[j]->state_name, first->state_name))
                continue;
            is_listed[j] = true;
            numbers[count++] = flow->shards[j]->number;
        }
        hr_buffer_string(out, "  ");
        put_numbers(numbers, count, out);
        if (first->member == NULL)
            hr_buffer_string(out, ": no owner\n");
        else
            hr_buffer_printf(out, ": %s on member \"%s\"\n", first->state_name, first->member);
    }
}

void hr_status_as_text(const hr_flow_status *flow, hr_buffer *out) {
    put_heading(flow, out);
    if (flow->standing != HR_STANDING_COMPLETE || flow->stored->is_view) put_shards(flow, out);
    if (flow->stored != NULL) put_progress(flow, out);
    if (flow->stored != NULL && flow->layout != NULL) put_state(flow, out);
}
