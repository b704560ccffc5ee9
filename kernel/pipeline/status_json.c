/* status_json.c: one flow's status, as a line of JSON. */
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/status.h"

/* The arguments of named_struct or array. A NULL among them fails the call that is made of them. */
typedef struct members {
    hr_binding *binding;
    hr_buffer args;
} members;

static members members_of(hr_binding *binding) {
    return (members){binding, {.arena = binding->arena}};
}

static hr_expr *text(const members *self, const char *value) {
    return hr_expr_string(self->binding, hr_text_of(value), hr_nowhere());
}

static void push(members *self, hr_expr *value) {
    hr_buffer_append(&self->args, (const void *)&value, sizeof(hr_expr *));
}

static void add(members *self, const char *name, hr_expr *value) {
    push(self, text(self, name));
    push(self, value);
}

static void add_text(members *self, const char *name, const char *value) {
    if (value != NULL && value[0] != '\0') add(self, name, text(self, value));
}

static void add_number(members *self, const char *name, hr_type_id type, int64_t value) {
    add(self, name, hr_expr_integer(self->binding, hr_type_of(type), value, hr_nowhere()));
}

static void add_count(members *self, const char *name, uint64_t value) {
    add_number(self, name, HR_BIGINT, (int64_t)value);
}

static hr_expr *call(const members *self, const char *function) {
    if (!self->args.failed)
        return hr_expr_call(self->binding, function, HR_BUFFER_ITEMS(&self->args, hr_expr *),
                            (uint32_t)HR_BUFFER_COUNT(&self->args, hr_expr *), hr_nowhere());
    (void)HR_FAIL_MEMORY(self->binding->err);
    return NULL;
}

static void add_progress(members *row, const hr_flow_status *flow) {
    const hr_manifest *stored = flow->stored;
    members awaited = members_of(row->binding);
    for (const hr_option *each = flow->awaited; each != NULL; each = each->next)
        push(&awaited, text(row, each->key));
    if (flow->awaited != NULL) add(row, "waits_for", call(&awaited, "array"));
    add_number(row, "once", HR_BOOLEAN, stored->is_once);
    add_count(row, "checkpoint", stored->number);
    add_number(row, "checkpoint_time", HR_TIMESTAMP, stored->written_us);
    add_number(row, "commit_pending", HR_BOOLEAN, flow->is_in_doubt);
    add_text(row, "source", flow->source);
    add_text(row, "position", flow->position);
    add_text(row, "target", stored->target);
    add_text(row, "sink", stored->sink);
    add_number(row, "exactly_once", HR_BOOLEAN, stored->is_exactly_once);
    add_count(row, "rows_in", stored->totals.rows_in);
    add_count(row, "rows_out", stored->totals.rows_out);
    add_count(row, "late_rows", stored->totals.late_rows);
    add_count(row, "malformed_rows", stored->totals.malformed_rows);
    add_count(row, "future_rows", stored->totals.future_rows);
    if (stored->letters.target[0] != '\0')
        add_text(row, "dead_letter_target", stored->letters.target);
    if (stored->letters.target[0] != '\0' || stored->totals.dead_letter_rows > 0)
        add_count(row, "dead_letter_rows", stored->totals.dead_letter_rows);
    if (flow->watermark_us != HR_NO_WATERMARK)
        add_number(row, "watermark", HR_TIMESTAMP, flow->watermark_us);
}

static void add_expectations(members *row, const hr_manifest *stored) {
    members all = members_of(row->binding);
    for (uint32_t i = 0; i < stored->tally_count; i++) {
        members one = members_of(row->binding);
        add(&one, "name", text(row, stored->tallies[i].name));
        add(&one, "dataset", text(row, stored->tallies[i].dataset));
        add_count(&one, "passed", stored->tallies[i].passed);
        add_count(&one, "failed", stored->tallies[i].failed);
        push(&all, call(&one, "named_struct"));
    }
    if (stored->tally_count > 0) add(row, "expectations", call(&all, "array"));
}

static void add_state(members *row, const hr_flow_status *flow) {
    add_count(row, "state_rows", flow->stored->state_rows);
    add_count(row, "state_bytes", flow->state_bytes);
    members added = members_of(row->binding);
    for (uint32_t i = 0; i < flow->layout->call_count; i++) {
        const hr_layout_item *item = &flow->layout->calls[i];
        if (item->since_us == 0) continue;
        members aggregate = members_of(row->binding);
        add(&aggregate, "name", text(row, item->name));
        add_number(&aggregate, "counts_from", HR_TIMESTAMP, item->since_us);
        push(&added, call(&aggregate, "named_struct"));
    }
    if (added.args.size > 0) add(row, "added_aggregates", call(&added, "array"));
    if (flow->window == NULL) return;
    members window = members_of(row->binding);
    add_number(&window, "start", HR_TIMESTAMP, flow->window->start_us);
    add_number(&window, "end", HR_TIMESTAMP, flow->window->end_us);
    add_number(&window, "waits_for_event_time", HR_TIMESTAMP, flow->window->closing_time_us);
    add_number(&window, "event_time_seen", HR_BOOLEAN, flow->window->has_closing_row);
    add(row, "open_window", call(&window, "named_struct"));
}

hr_status hr_status_as_json(hr_binding *binding, const hr_flow_status *flow, bool is_locked,
                            hr_buffer *out) {
    static const char *const standings[] = {
        [HR_STANDING_UNREADABLE] = "damaged", [HR_STANDING_NOT_RUN] = "not_run",
        [HR_STANDING_WAITING] = "waiting",    [HR_STANDING_IN_PROGRESS] = "in_progress",
        [HR_STANDING_COMPLETE] = "complete",
    };
    members row = members_of(binding);
    add(&row, "flow", text(&row, flow->name));
    add_text(&row, "status", standings[flow->standing]);
    add_number(&row, "storage_in_use", HR_BOOLEAN, is_locked);
    if (flow->trouble != NULL) add_text(&row, "error", flow->trouble->message);
    if (flow->stored != NULL) add_progress(&row, flow);
    if (flow->stored != NULL) add_expectations(&row, flow->stored);
    if (flow->stored != NULL && flow->layout != NULL) add_state(&row, flow);

    hr_expr *object = call(&row, "named_struct");
    const hr_expr *json = hr_expr_call(binding, "to_json", &object, 1, hr_nowhere());
    if (json == NULL) return binding->err->status;
    const hr_column *line;
    HR_TRY(hr_expr_constant(binding, json, "a status", &line));
    /* Without its closing brace, as the group is spelt as in a running member's status. */
    hr_buffer_append(out, hr_column_text(line, 0).data, hr_column_text(line, 0).size - 1);
    if (flow->spread != NULL) hr_out_bool(out, "repartitioned", flow->spread->segment_count > 1);
    if (flow->group != NULL) {
        hr_roster_spell_shards(flow->shards, flow->shard_count, out);
        hr_roster_spell_group(flow->group, out);
    }
    hr_buffer_string(out, "}\n");
    return binding->arena->failed ? HR_FAIL_MEMORY(binding->err) : HR_OK;
}
