#include "kernel/pipeline/look_up.h"

#include <inttypes.h>

#include "kernel/data/key.h"
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/member_report.h"
#include "kernel/runtime/question.h"
#include "kernel/sql/parser.h"

uint32_t hr_looked_up_operator(const hr_flow_spec *spec) {
    const hr_outline *outline = &spec->outline;
    uint32_t index = 0;
    while (index < outline->keyed_count && outline->keyed[index]->kind != HR_NODE_AGGREGATE)
        index++;
    return index;
}

/* No string can be cast to a nested type, so that is written as JSON. */
static hr_expr *read_as(hr_binding *binding, const char *text, const hr_type *type) {
    if (text == NULL) return hr_expr_null(binding, type, hr_nowhere());
    hr_expr *value = hr_expr_string(binding, hr_text_of(text), hr_nowhere());
    if (type->id != HR_STRUCT && !hr_type_is_list(type)) return hr_expr_cast(binding, value, type);
    const hr_text schema = hr_text_of(hr_type_name(binding->arena, type));
    hr_expr *const args[] = {value, hr_expr_string(binding, schema, hr_nowhere())};
    return hr_expr_call(binding, "from_json", args, 2, hr_nowhere());
}

static hr_status encode_key(hr_binding *binding, const hr_layout *layout, const char *const *texts,
                            hr_text *out) {
    hr_error *err = binding->err;
    const hr_column **values = HR_ARENA_ARRAY(binding->arena, const hr_column *, layout->key_count);
    if (values == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < layout->key_count; i++) {
        const hr_expr *value = read_as(binding, texts[i], layout->keys[i].type);
        if (value != NULL && hr_expr_constant(binding, value, "a key", &values[i]) == HR_OK)
            continue;
        if (err->status == HR_ERR_MEMORY) return HR_ERR_MEMORY;
        err->status = HR_ERR_QUERY;
        err->hint[0] = '\0';
        return hr_error_prefix(err, "the key's \"%s\" does not fit: ", layout->keys[i].name);
    }
    const hr_column *key = hr_key_encode(binding->arena, values, layout->key_count, 1);
    if (key == NULL) return HR_FAIL_MEMORY(err);
    *out = hr_column_text(key, 0);
    return HR_OK;
}

/* The columns that were made, under the names that the query gives them. NULL if out of memory. */
static const hr_column *name_columns(hr_arena *arena, const hr_node *node, const hr_layout *layout,
                                     const hr_batch *rows) {
    hr_field *fields = HR_ARENA_NEW(arena, hr_field, rows->column_count);
    if (fields == NULL) return NULL;
    uint32_t count = 0;
    if (hr_has_window(layout->time))
        fields[count++].name = layout->time == HR_TIME_SESSION ? "session_window" : "window";
    for (uint32_t i = 0; i < layout->key_count; i++) fields[count++].name = layout->keys[i].name;
    for (uint32_t i = 0; i < layout->call_count; i++) fields[count++].name = layout->calls[i].name;
    for (uint32_t i = 0, made = 0; i < rows->column_count; i++)
        if (rows->columns[i] != NULL) fields[made++].type = node->schema->fields[i].type;

    const hr_type *type = hr_type_struct(arena, fields, count);
    const hr_column **children;
    const hr_column *all =
        type == NULL ? NULL : hr_column_new_struct(arena, type, rows->rows, NULL, &children);
    for (uint32_t i = 0, made = 0; all != NULL && i < rows->column_count; i++)
        if (rows->columns[i] != NULL) children[made++] = rows->columns[i];
    return all;
}

static hr_status spell_rows(hr_binding *binding, const hr_column *rows, hr_buffer *out) {
    if (rows == NULL) return HR_FAIL_MEMORY(binding->err);
    hr_expr *row = hr_expr_column(binding, 0, rows->type, hr_nowhere());
    const hr_expr *json = hr_expr_call(binding, "to_json", &row, 1, hr_nowhere());
    if (json == NULL) return binding->err->status;
    hr_eval eval = {binding->arena, binding->err};
    const hr_column *lines;
    const hr_status status =
        hr_evaluate(&eval, json, &(hr_batch){rows->length, 1, &rows}, NULL, &lines);
    hr_eval_free(&eval);
    for (uint32_t i = 0; status == HR_OK && i < rows->length; i++) {
        hr_out_name(out, NULL);
        hr_buffer_append(out, hr_column_text(lines, i).data, hr_column_text(lines, i).size);
    }
    return status;
}

static hr_status ask(hr_job *job, hr_question *question, uint32_t timeout_ms, hr_error *err) {
    const char *name = job->definition->spec.name;
    hr_question_ask(&job->meter, question, hr_now_us() + timeout_ms * HR_MILLISECOND);
    if (question->state == HR_QUESTION_DISMISSED)
        return HR_FAIL(err, HR_ERR_OUTAGE, "flow \"%s\" is not running", name);
    if (question->state == HR_QUESTION_OPEN)
        return HR_FAIL(err, HR_ERR_OUTAGE,
                       "flow \"%s\" did not answer within %" PRIu32 " ms, as its worker is busy",
                       name, timeout_ms);
    if (question->error.status != HR_OK) *err = question->error;
    return question->error.status;
}

/* The part that has the key. The question is put in the terms of its outline. */
static hr_part *find_part(const hr_group_flow *flow, hr_question *question) {
    const hr_spread *spread = flow->job->assignment->spread;
    if (spread == NULL) return flow->parts;
    HR_FOR_EACH_SEGMENT (each, spread) {
        const hr_part_spec *part = &each->spec.part;
        for (uint32_t i = 0; i < each->spec.outline.keyed_count; i++) {
            if (each->keyed[i] != question->keyed) continue;
            question->keyed = i;
            return hr_group_flow_part(
                flow, each,
                hr_shard_of_key(part->placement, part->shard.count, i, each->spec.outline.keyed[i],
                                hr_key_hash_one(question->key), question->key, question->arena));
        }
    }
    return NULL;
}

static hr_status ask_member(hr_job *job, hr_look_up wanted, hr_question *question, hr_error *err) {
    const hr_group_flow *flow =
        &wanted.group->flows[hr_pipeline_flow_index(job->pipeline, job->definition)];
    hr_part *part = find_part(flow, question);
    if (question->arena->failed) return HR_FAIL_MEMORY(err);
    if (part == NULL || hr_job_state(job) == HR_FLOW_WAITING || hr_job_state(job) == HR_FLOW_DONE)
        return ask(job, question, wanted.timeout_ms, err); /* Which says that it is not running. */
    if (part->has_thread) return ask(&part->job, question, wanted.timeout_ms, err);
    const char *shard = hr_member_describe_shard(wanted.group, part->shard, question->arena);
    if (shard == NULL) return HR_FAIL_MEMORY(err);
    return HR_FAIL(err, HR_ERR_OUTAGE, "flow \"%s\" keeps this key in %s",
                   job->definition->spec.name, shard);
}

static hr_status look_up(hr_job *job, hr_look_up wanted, hr_binding *binding, hr_buffer *out) {
    const hr_flow_spec *spec = &job->definition->spec;
    hr_error *err = binding->err;
    hr_question question = {hr_looked_up_operator(spec), .arena = binding->arena};
    if (question.keyed == spec->outline.keyed_count)
        return HR_FAIL(err, HR_ERR_QUERY, "flow \"%s\" does not aggregate", spec->name);
    const hr_node *node = spec->outline.keyed[question.keyed];
    hr_layout layout;
    if (!hr_layout_of(binding->arena, spec->root, node, false, &layout)) return HR_FAIL_MEMORY(err);
    if (wanted.key_count != layout.key_count)
        return HR_FAIL(err, HR_ERR_QUERY,
                       "a key of flow \"%s\" has %" PRIu32 " value%s, but this has %zu", spec->name,
                       layout.key_count, layout.key_count == 1 ? "" : "s", wanted.key_count);
    HR_TRY(encode_key(binding, &layout, wanted.key, &question.key));
    HR_TRY(wanted.group != NULL ? ask_member(job, wanted, &question, err)
                                : ask(job, &question, wanted.timeout_ms, err));

    hr_out_open(out, NULL, '{');
    hr_out_text(out, "flow", spec->name);
    hr_out_open(out, "rows", '[');
    if (question.rows.rows > 0)
        HR_TRY(
            spell_rows(binding, name_columns(binding->arena, node, &layout, &question.rows), out));
    hr_buffer_char(out, ']');
    hr_out_bool(out, "truncated", question.is_partial);
    hr_buffer_char(out, '}');
    return binding->arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_job_look_up(hr_job *job, hr_look_up wanted, hr_buffer *out, hr_error *err) {
    hr_arena arena = {0};
    hr_binding binding = {&arena, job->pipeline->registry, err, hr_parse_schema,
                          job->definition->settings};
    const hr_status status = look_up(job, wanted, &binding, out);
    hr_arena_free(&arena);
    return status;
}
