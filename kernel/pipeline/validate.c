/* validate.c: binds each flow, after those that give it its tables' columns. */
#include <strings.h>

#include "kernel/pipeline/charter.h"
#include "kernel/pipeline/hosted.h"
#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/validation.h"

/* A copy of `upper` that goes on into `lower`. */
static hr_status overlay(hr_arena *arena, const hr_option *upper, const hr_option **lower,
                         hr_error *err) {
    for (; upper != NULL; upper = upper->next) {
        *lower = hr_option_copy(arena, *lower, upper);
        if (*lower == NULL) return HR_FAIL_MEMORY(err);
    }
    return HR_OK;
}

static hr_status find_target(const hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_name *target = &flow->statement->target;
    flow->target = hr_pipeline_find_target(pipeline, target->text);
    if (flow->target != NULL && (flow->spec.replaces || !hr_target_is_view(flow->target)))
        return HR_OK;
    if (flow->target != NULL || hr_views_find(hr_pipeline_views(pipeline), target->text) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, target->place, NULL,
                     "flow \"%s\" writes to \"%s\", which is a view", flow->spec.name,
                     target->text);
        return hr_error_hint(
            err,
            "A view holds only the rows of its own query. Write to a streaming table or a sink.");
    }
    hr_suggestion suggestion = {.typed = target->text};
    HR_FOR_EACH_TARGET (each, pipeline) hr_suggestion_offer(&suggestion, hr_target_name(each));
    hr_error_set(err, HR_ERR_QUERY, target->place, "TABLE_OR_VIEW_NOT_FOUND",
                 "flow \"%s\" writes to \"%s\", which the pipeline does not declare",
                 flow->spec.name, target->text);
    hr_error_hint(err, "Declare it with CREATE SINK or CREATE STREAMING TABLE.");
    return hr_error_suggest(err, &suggestion);
}

hr_status hr_target_place_table(hr_pipeline *pipeline, hr_pipeline_target *target, hr_error *err) {
    hr_table *table = target->table;
    const hr_place place = target->statement->name.place;
    HR_TRY(hr_storage_table_folder(&pipeline->arena, pipeline->engine.storage,
                                   (hr_name){table->name, place}, false, &table->folder, err));
    HR_FOR_EACH_TARGET (other, pipeline) {
        if (other == target || other->table == NULL) continue;
        HR_TRY(hr_dataset_check_nesting(target, other->table->name, err));
        if (!hr_target_is_dataset(other) || strcasecmp(table->name, other->table->name) != 0)
            continue;
        hr_error_set(err, HR_ERR_QUERY, place, NULL,
                     "sink \"%s\" writes to \"%s\", which is a %s of the pipeline",
                     hr_target_name(target), table->name, hr_target_kind(other));
        return hr_error_hint(err, "Only the flows that are declared for a dataset write to it.");
    }
    const hr_recorded_dataset *recorded = hr_record_dataset(&pipeline->record, table->name);
    target->is_cleared |= hr_target_is_dataset(target) && recorded != NULL && recorded->must_clear;
    return HR_OK;
}

hr_status hr_flow_connect(hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_statement *statement = flow->statement;
    const hr_buffer empty = {.arena = &pipeline->arena};
    const bool is_view = statement->kind == HR_STATEMENT_MATERIALIZED_VIEW;
    flow->spec = (hr_flow_spec){statement->name.text, .is_once = statement->once || is_view,
                                .replaces = is_view};
    flow->plan.root = NULL;
    flow->dead_letter_target = NULL;
    flow->reads = flow->tallies = flow->predecessors = empty;
    if (statement->kind != HR_STATEMENT_QUERY)
        flow->folder =
            hr_storage_flow_folder(&pipeline->arena, pipeline->engine.storage, flow->spec.name);
    HR_TRY(find_target(pipeline, flow, err));
    const size_t index = hr_pipeline_flow_index(pipeline, flow);
    hr_buffer_append(&flow->target->writers, &index, sizeof index);
    flow->spec.target = hr_target_name(flow->target);
    flow->spec.sink = flow->target->vtable;
    flow->settings = statement->settings;
    HR_TRY(overlay(&pipeline->arena, flow->target->settings, &flow->settings, err));
    HR_TRY(overlay(&pipeline->arena, statement->options, &flow->settings, err));
    return hr_settings_of_flow(flow->settings, &flow->spec, &flow->max_retries, err);
}

static hr_query_context context_of(hr_table_search *search, hr_pipeline_flow *flow) {
    hr_pipeline *pipeline = search->pipeline;
    search->reads = &flow->reads;
    const bool wants_stream = flow->statement->kind != HR_STATEMENT_QUERY && !flow->spec.is_once;
    return (hr_query_context){&pipeline->arena,
                              pipeline->registry,
                              flow->settings,
                              wants_stream,
                              hr_pipeline_views(pipeline),
                              pipeline->disk,
                              &flow->memos,
                              hr_table_search_finder(search),
                              &flow->tallies,
                              &flow->views,
                              .described = flow->is_reset ? NULL : pipeline->described,
                              .looked_up = pipeline->looked_up,
                              .has_dead_letters =
                                  hr_flow_letter_setting(flow) != NULL && !flow->spec.replaces};
}

static hr_status bind_query(hr_table_search *search, hr_pipeline_flow *flow, hr_error *err) {
    hr_pipeline *pipeline = search->pipeline;
    const hr_statement *statement = flow->statement;
    const hr_query_context context = context_of(search, flow);
    flow->reads.size = flow->tallies.size = 0;
    flow->views = NULL;
    pipeline->bind_count++;
    if (flow->scan == NULL) {
        HR_TRY(hr_sql_bind(&context, statement->query, &flow->plan, err));
    } else {
        flow->plan = (hr_plan){flow->scan,
                               HR_ARENA_NEW(context.arena, bool, flow->scan->schema->field_count)};
        if (flow->plan.grouping == NULL) return HR_FAIL_MEMORY(err);
    }
    hr_flow_spec *spec = &flow->spec;
    const bool is_query = statement->kind == HR_STATEMENT_QUERY,
               is_streaming = flow->plan.root->streaming;
    spec->root = flow->plan.root;
    spec->emits_updates =
        is_streaming && (statement->update || (is_query && !hr_needs_final_rows(spec->root)));
    /* Someone is watching a query, so its rows come at once unless it asks for micro-batches. */
    if (is_query && !hr_settings_name_trigger(flow->settings)) spec->is_real_time = true;
    spec->is_real_time &= is_streaming && !spec->is_once;
    pipeline->is_continuous |= spec->is_real_time || (is_query && is_streaming);
    return hr_flow_check_mode(pipeline, flow, err);
}

/* A flow that is being bound, and the dataset whose columns it needs first. */
typedef struct binding_step {
    hr_pipeline_flow *flow;
    hr_pipeline_target *awaited;
} binding_step;

static hr_pipeline_flow *unbound_writer(const hr_pipeline *pipeline,
                                        const hr_pipeline_target *dataset) {
    HR_FOR_EACH_ITEM (size_t, index, &dataset->writers)
        if (hr_pipeline_flow_at(pipeline, *index)->plan.root == NULL)
            return hr_pipeline_flow_at(pipeline, *index);
    return NULL;
}

static hr_status refuse_cycle(hr_pipeline *pipeline, const hr_pipeline_flow *flow, hr_error *err) {
    if (!pipeline->is_draft) return hr_pipeline_order(pipeline, err);
    return HR_FAIL_QUERY(err, flow->statement->name.place, NULL,
                         "flow \"%s\" reads, in a cycle, what it writes to \"%s\"", flow->spec.name,
                         hr_target_name(flow->target));
}

/* A chain of tables can be long, so this keeps a stack of its own. */
static hr_status bind_with_inputs(hr_pipeline *pipeline, hr_pipeline_flow *first,
                                  binding_step *stack, hr_error *err) {
    stack[0] = (binding_step){first};
    for (size_t depth = first->plan.root == NULL; depth > 0;) {
        binding_step *top = &stack[depth - 1];
        hr_pipeline_flow *writer =
            top->awaited == NULL ? NULL : unbound_writer(pipeline, top->awaited);
        if (writer != NULL) {
            /* Then the reads that are known so far hold a cycle. */
            for (size_t i = 0; i < depth; i++)
                if (stack[i].flow == writer) return refuse_cycle(pipeline, writer, err);
            stack[depth++] = (binding_step){writer};
            continue;
        }
        if (top->awaited != NULL && top->awaited->declared == NULL)
            HR_TRY(hr_dataset_resolve(pipeline, top->awaited, err));
        hr_table_search search = {pipeline};
        hr_error failure;
        const hr_status status = bind_query(&search, top->flow, &failure);
        top->awaited = search.awaited;
        if (status == HR_OK) depth--;
        if (status == HR_OK || (search.awaited != NULL && status != HR_ERR_MEMORY)) continue;
        *err = failure;
        return status;
    }
    return HR_OK;
}

hr_status hr_dataset_work_out(hr_pipeline *pipeline, hr_pipeline_target *dataset, hr_error *err) {
    binding_step *stack = HR_NEW(binding_step, hr_pipeline_flow_count(pipeline) + 1);
    hr_status status = stack == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
    HR_FOR_EACH_ITEM (size_t, index, &dataset->writers)
        if (status == HR_OK)
            status = bind_with_inputs(pipeline, hr_pipeline_flow_at(pipeline, *index), stack, err);
    hr_free(stack);
    return status == HR_OK ? hr_dataset_resolve(pipeline, dataset, err) : status;
}

static hr_status bind_queries(hr_pipeline *pipeline, hr_error *err) {
    HR_FOR_EACH_TARGET (each, pipeline) {
        each->writers = (hr_buffer){.arena = &pipeline->arena};
        each->declared = NULL;
        if (each->table != NULL) HR_TRY(hr_target_place_table(pipeline, each, err));
    }
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(hr_flow_connect(pipeline, each, err));
    (void)hr_pipeline_spread_refresh(pipeline);
    HR_FOR_EACH_FLOW (each, pipeline) {
        const hr_recorded_flow *recorded = hr_record_flow(&pipeline->record, each->spec.name);
        each->memos = recorded != NULL && !each->is_reset ? recorded->memos : NULL;
    }
    binding_step *stack =
        HR_ARENA_ARRAY(&pipeline->arena, binding_step, hr_pipeline_flow_count(pipeline));
    if (stack == NULL || pipeline->arena.failed) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(bind_with_inputs(pipeline, each, stack, err));
    HR_FOR_EACH_TARGET (each, pipeline)
        if (hr_target_is_dataset(each) && each->declared == NULL)
            HR_TRY(hr_dataset_resolve(pipeline, each, err));
    return HR_OK;
}

hr_status hr_spec_take_plan(hr_flow_spec *spec, const hr_query_context *context, hr_plan *plan,
                            const hr_usage *usage, hr_error *err) {
    HR_TRY(hr_sql_optimize(context, plan, usage, err));
    spec->root = plan->root;
    spec->may_block = plan->may_block;
    spec->may_pause = plan->may_pause;
    spec->sides = plan->sides;
    spec->side_count = plan->side_count;
    spec->tallies = HR_BUFFER_ITEMS(context->tallies, hr_tally);
    spec->tally_count = (uint32_t)HR_BUFFER_COUNT(context->tallies, hr_tally);
    return hr_outline_of(context->arena, plan->root, &spec->outline) ? HR_OK : HR_FAIL_MEMORY(err);
}

static hr_status bind_sink(hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_pipeline_target *target = flow->target;
    const hr_place place = flow->statement->name.place;
    hr_flow_spec *spec = &flow->spec;
    hr_table_search search = {pipeline};
    const hr_query_context context = context_of(&search, flow);
    hr_plan plan = flow->plan;
    if (hr_target_is_dataset(target))
        HR_TRY(hr_sql_conform(&context, &plan, target->statement,
                              target->statement->column_count > 0 ? target->declared
                                                                  : target->table->schema,
                              target->table->schema, place, err));
    hr_sink_binding sink = {
        .arena = &pipeline->arena,
        .place = place,
        .options = target->options,
        .settings = flow->settings,
        .schema = plan.root->schema,
        .grouping = plan.grouping,
        .updating = spec->emits_updates && hr_streaming_aggregate(plan.root) != NULL,
        .streaming = plan.root->streaming,
        .real_time = spec->is_real_time,
        .interval_us = spec->interval_us,
        .table = target->table,
        .replaces = spec->replaces,
        .vtable = spec->sink,
        .config = target->callback,
        .usage = &hr_usage_all,
    };
    if (target->table == NULL)
        HR_TRY(spec->sink->check(sink.options, sink.settings, target->statement->name.place, err));
    HR_TRY(spec->sink->bind(&sink, err));
    HR_TRY(hr_flow_bind_dead_letters(pipeline, flow, &sink, err));
    spec->sink_config = sink.config;
    spec->is_exactly_once = sink.is_exactly_once;
    spec->takes_whole_batches = sink.takes_whole_batches || spec->replaces;
    HR_TRY(hr_spec_take_plan(spec, &context, &plan, sink.usage, err));
    flow->is_volatile = plan.is_volatile;
    hr_buffer tables = {.arena = &pipeline->arena};
    HR_FOR_EACH_ITEM (hr_pipeline_read, read, &flow->reads)
        if (read->dataset != NULL)
            hr_buffer_append(&tables, (const void *)&read->dataset->table, sizeof(hr_table *));
    spec->tables = HR_BUFFER_ITEMS(&tables, const hr_table *);
    spec->table_count = (uint32_t)HR_BUFFER_COUNT(&tables, const hr_table *);

    hr_flow_warn_of_state(pipeline, flow);
    spec->is_continuous = pipeline->is_continuous && spec->root->streaming && !spec->is_once;

    return HR_OK;
}

static hr_status check_unwritten(const hr_pipeline *pipeline, const hr_pipeline_target *target,
                                 hr_error *err) {
    const hr_statement *statement = target->statement;
    if (target->writers.size > 0) return HR_OK;
    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->dead_letter_target == target) return HR_OK;
    if (target->table == NULL)
        HR_TRY(target->vtable->check(target->options, statement->settings, statement->name.place,
                                     err));
    hr_log(pipeline->warned, HR_LOG_WARNING, "no flow writes to %s \"%s\"", hr_target_kind(target),
           statement->name.text);
    return HR_OK;
}

/* Targets and DEPENDS ON would not say which of the two they mean. */
static hr_status check_view_name(const hr_pipeline *pipeline, const hr_name *name, hr_error *err) {
    const hr_pipeline_target *target = hr_pipeline_find_target(pipeline, name->text);
    const hr_pipeline_flow *flow = hr_pipeline_find_flow(pipeline, name->text);
    if (flow != NULL ? flow->statement->kind == HR_STATEMENT_QUERY : target == NULL) return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, name->place, NULL, "view \"%s\" has the name of a %s",
                 name->text, target != NULL ? hr_target_kind(target) : "flow");
    return hr_error_hint(err, "Rename one of them.");
}

static hr_status check_unread(hr_pipeline *pipeline, const hr_statement *view, hr_error *err) {
    hr_arena arena = {0};
    hr_pipeline_flow reader = {view, .settings = view->settings, .reads.arena = &arena,
                               .tallies.arena = &arena, .spec.is_once = true};
    hr_table_search search = {pipeline};
    hr_query_context context = context_of(&search, &reader);
    context.arena = &arena;
    const hr_status status = hr_sql_bind(&context, view->query, &reader.plan, err);
    hr_arena_free(&arena);
    return status;
}

static void note_ignored_settings(const hr_pipeline *pipeline) {
    hr_buffer names = {0};
    for (const hr_option *each = pipeline->ignored; each != NULL; each = each->next)
        hr_buffer_printf(&names, "%s%s", each->key, each->next != NULL ? ", " : "");
    if (names.size > 0 && hr_buffer_terminate(&names) != NULL)
        hr_log(pipeline->warned, HR_LOG_NOTICE, "ignoring settings that only concern a cluster: %s",
               names.data);
    hr_buffer_free(&names);
}

static hr_status open_storage(hr_pipeline *pipeline, hr_error *err) {
    /* Plain calls: a ring would not pay for the few files that are read. */
    if (pipeline->disk == NULL) HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &pipeline->disk, err));
    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->statement->kind != HR_STATEMENT_QUERY)
            return hr_record_load(pipeline->disk, &pipeline->arena, pipeline->engine.storage,
                                  &pipeline->record, err);
    return HR_OK;
}

hr_status hr_pipeline_validate(hr_pipeline *pipeline, hr_error *err) {
    static const hr_host nowhere = {0};
    if (hr_pipeline_flow_count(pipeline) == 0) {
        hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), NULL, "the pipeline declares no flow");
        return hr_error_hint(
            err, "Add one with CREATE FLOW, or give a table or a materialized view a query.");
    }
    HR_TRY(open_storage(pipeline, err));
    HR_FOR_EACH_ITEM (hr_statement, view, &pipeline->views)
        HR_TRY(check_view_name(pipeline, &view->name, err));
    HR_TRY(hr_inputs_check_names(pipeline, err));
    /* Only binding shows what lies downstream of a full refresh, and that changes what it sees. */
    do HR_TRY(bind_queries(pipeline, err));
    while (hr_pipeline_spread_refresh(pipeline));
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(bind_sink(pipeline, each, err));
    HR_FOR_EACH_ITEM (hr_statement, view, &pipeline->views)
        if (!hr_pipeline_reads_view(pipeline, view)) HR_TRY(check_unread(pipeline, view, err));
    HR_FOR_EACH_TARGET (each, pipeline) HR_TRY(check_unwritten(pipeline, each, err));
    note_ignored_settings(pipeline);
    HR_TRY(hr_pipeline_order(pipeline, err));
    HR_TRY(hr_pipeline_check_ends(pipeline, err));
    hr_pipeline_select_predecessors(pipeline);
    if (pipeline->engine.group != NULL) HR_TRY(hr_charter_check(pipeline, err));
    pipeline->warned = &nowhere;
    return pipeline->arena.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
