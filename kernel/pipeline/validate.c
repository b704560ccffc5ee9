/* validate.c: binds each flow, and refuses what can't run in its mode. */
#include "kernel/pipeline/pipeline.h"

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
    flow->target = hr_pipeline_find_sink(pipeline, target->text);
    if (flow->target != NULL) return HR_OK;
    if (hr_views_find(hr_pipeline_views(pipeline), target->text) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, target->place, NULL,
                     "flow \"%s\" writes to \"%s\", which is a view", flow->spec.name,
                     target->text);
        return hr_error_hint(err, "A view holds no rows of its own. Write to a sink.");
    }
    hr_suggestion suggestion = {.typed = target->text};
    for (size_t i = 0; i < hr_pipeline_sink_count(pipeline); i++)
        hr_suggestion_offer(&suggestion, hr_pipeline_sink_at(pipeline, i)->statement->name.text);
    hr_error_set(err, HR_ERR_QUERY, target->place, "TABLE_OR_VIEW_NOT_FOUND",
                 "flow \"%s\" writes to \"%s\", which the pipeline does not declare",
                 flow->spec.name, target->text);
    hr_error_hint(err, "Declare it with CREATE SINK.");
    return hr_error_suggest(err, &suggestion);
}

/* The topmost aggregate at or below `node` that works on a stream, or NULL. */
static const hr_node *streaming_aggregate(const hr_node *node) {
    while (node != NULL && !(node->kind == HR_NODE_AGGREGATE && node->streaming))
        node = node->input;
    return node;
}

/* The column that carries a watermark at or below `node`, or NULL. */
static const char *watermark_name(const hr_node *node) {
    while (node != NULL && node->kind != HR_NODE_WATERMARK) node = node->input;
    return node == NULL ? NULL : node->schema->fields[node->watermark.column].name;
}

/* For an aggregate whose groups never close. */
static hr_status check_endless(const hr_pipeline *pipeline, const hr_flow_spec *spec,
                               const hr_node *aggregate, hr_error *err) {
    const char *time = watermark_name(aggregate);
    if (spec->emits_updates) {
        if (time != NULL)
            hr_log(pipeline->host, HR_LOG_WARNING,
                   "the state of flow \"%s\" never expires: its watermark is on \"%s\", but it "
                   "groups by neither window(%s, ...) nor that column itself",
                   spec->name, time, time);
        return HR_OK;
    }
    hr_error_set(err, HR_ERR_QUERY, aggregate->place, "STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION",
                 "append flow \"%s\" aggregates without a watermark on its grouping time, so no "
                 "row would ever be final",
                 spec->name);
    if (time != NULL)
        return hr_error_hint(
            err, "The watermark is on \"%s\": GROUP BY window(%s, ...). Or use UPDATE INTO.", time,
            time);
    return hr_error_hint(err, "Use UPDATE INTO; or add WATERMARK ts DELAY OF INTERVAL ... after "
                              "the source, and GROUP BY window(ts, ...).");
}

static hr_status check_mode(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                            hr_error *err) {
    const hr_node *root = flow->spec.root, *aggregate = streaming_aggregate(root);
    if (!root->streaming && flow->statement->kind == HR_STATEMENT_FLOW && !flow->spec.is_once) {
        hr_error_set(err, HR_ERR_QUERY, flow->statement->name.place, NULL,
                     "flow \"%s\" reads no stream", flow->spec.name);
        return hr_error_hint(
            err,
            "Put STREAM before its source; or, to run it a single time, write INSERT INTO ONCE.");
    }
    if (aggregate == NULL) return HR_OK;
    if (streaming_aggregate(aggregate->input) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, aggregate->place, "UNSUPPORTED_FEATURE", "%s",
                     flow->spec.emits_updates
                         ? "an aggregate can't follow an updating aggregate: it would count every "
                           "update as a new row"
                         : "chained aggregates over a stream are not supported");
        return hr_error_hint(err,
                             "Write the first to a topic, and aggregate that in another flow.");
    }
    return aggregate->aggregate.expires ? HR_OK
                                        : check_endless(pipeline, &flow->spec, aggregate, err);
}

static hr_status bind_plan(const hr_query_context *context, const hr_pipeline_flow *flow,
                           hr_plan *plan, hr_error *err) {
    if (flow->scan == NULL) return hr_sql_bind(context, flow->statement->query, plan, err);
    *plan =
        (hr_plan){flow->scan, HR_ARENA_NEW(context->arena, bool, flow->scan->schema->field_count)};
    return plan->grouping == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status bind_flow(hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_statement *statement = flow->statement;
    hr_flow_spec *spec = &flow->spec;
    spec->name = statement->name.text;
    spec->is_once = statement->once;
    HR_TRY(find_target(pipeline, flow, err));
    const hr_option *settings = statement->settings;
    HR_TRY(overlay(&pipeline->arena, flow->target->settings, &settings, err));
    HR_TRY(overlay(&pipeline->arena, statement->options, &settings, err));
    HR_TRY(hr_settings_of_flow(settings, spec, &flow->max_retries, err));
    spec->target = flow->target->statement->name.text;

    const bool is_query = statement->kind == HR_STATEMENT_QUERY;
    const hr_query_context context = {&pipeline->arena,
                                      pipeline->registry,
                                      settings,
                                      !is_query && !spec->is_once,
                                      hr_pipeline_views(pipeline),
                                      pipeline->disk,
                                      &flow->memos};
    hr_plan plan;
    HR_TRY(bind_plan(&context, flow, &plan, err));
    const bool is_streaming = plan.root->streaming;
    spec->root = plan.root;
    spec->emits_updates = is_streaming && (statement->update || is_query);
    /* Someone is watching a query, so its rows come at once unless it asks for micro-batches. */
    if (is_query && !hr_settings_name_trigger(settings)) spec->is_real_time = true;
    spec->is_real_time &= is_streaming && !spec->is_once;
    pipeline->is_continuous |= spec->is_real_time || (is_query && is_streaming);
    HR_TRY(check_mode(pipeline, flow, err));

    hr_sink_binding sink = {
        .arena = &pipeline->arena,
        .place = statement->name.place,
        .options = flow->target->options,
        .settings = settings,
        .schema = plan.root->schema,
        .grouping = plan.grouping,
        .updating = spec->emits_updates && streaming_aggregate(plan.root) != NULL,
        .streaming = is_streaming,
        .real_time = spec->is_real_time,
        .interval_us = spec->interval_us,
        .usage = &hr_usage_all,
    };
    spec->sink = flow->target->vtable;
    HR_TRY(spec->sink->check(sink.options, settings, flow->target->statement->name.place, err));
    HR_TRY(spec->sink->bind(&sink, err));
    spec->sink_config = sink.config;
    spec->is_exactly_once = sink.is_exactly_once;
    spec->takes_whole_batches = sink.takes_whole_batches;
    HR_TRY(hr_sql_optimize(&context, &plan, sink.usage, err));
    spec->root = plan.root;
    return HR_OK;
}

static hr_status check_unwritten(const hr_pipeline *pipeline, const hr_pipeline_sink *sink,
                                 hr_error *err) {
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++)
        if (hr_pipeline_flow_at(pipeline, i)->target == sink) return HR_OK;
    const hr_statement *statement = sink->statement;
    HR_TRY(sink->vtable->check(sink->options, statement->settings, statement->name.place, err));
    hr_log(pipeline->host, HR_LOG_WARNING, "no flow writes to sink \"%s\"", statement->name.text);
    return HR_OK;
}

/* Targets and DEPENDS ON would not say which of the two they mean. */
static hr_status check_view_name(const hr_pipeline *pipeline, const hr_name *name, hr_error *err) {
    const bool is_sink = hr_pipeline_find_sink(pipeline, name->text) != NULL;
    const hr_pipeline_flow *flow = hr_pipeline_find_flow(pipeline, name->text);
    if (flow != NULL ? flow->statement->kind == HR_STATEMENT_QUERY : !is_sink) return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, name->place, NULL, "view \"%s\" has the name of a %s",
                 name->text, is_sink ? "sink" : "flow");
    return hr_error_hint(err, "Rename one of them.");
}

static hr_status check_views(hr_pipeline *pipeline, hr_error *err) {
    const hr_views views = hr_pipeline_views(pipeline);
    for (size_t i = 0; i < views.count; i++) {
        const hr_statement *view = &views.items[i];
        HR_TRY(check_view_name(pipeline, &view->name, err));
        if (hr_pipeline_reads_view(pipeline, view)) continue;
        hr_arena arena = {0};
        const hr_option *memos = NULL;
        const hr_query_context context = {&arena, pipeline->registry, view->settings, false,
                                          views,  pipeline->disk,     &memos};
        const hr_status status = hr_sql_bind(&context, view->query, &(hr_plan){0}, err);
        hr_arena_free(&arena);
        HR_TRY(status);
    }
    return HR_OK;
}

static void note_ignored_settings(const hr_pipeline *pipeline) {
    hr_buffer names = {0};
    for (const hr_option *each = pipeline->ignored; each != NULL; each = each->next)
        hr_buffer_printf(&names, "%s%s", each->key, each->next != NULL ? ", " : "");
    if (names.size > 0 && hr_buffer_terminate(&names) != NULL)
        hr_log(pipeline->host, HR_LOG_NOTICE, "ignoring settings that only concern a cluster: %s",
               names.data);
    hr_buffer_free(&names);
}

hr_status hr_pipeline_validate(hr_pipeline *pipeline, hr_error *err) {
    const size_t flow_count = hr_pipeline_flow_count(pipeline);
    if (flow_count == 0) {
        hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), NULL, "the pipeline declares no flow");
        return hr_error_hint(err, "Add one with CREATE FLOW.");
    }
    if (pipeline->disk == NULL) HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &pipeline->disk, err));
    for (size_t i = 0; i < flow_count; i++)
        HR_TRY(bind_flow(pipeline, hr_pipeline_flow_at(pipeline, i), err));
    HR_TRY(check_views(pipeline, err));
    for (size_t i = 0; i < flow_count; i++) {
        hr_flow_spec *spec = &hr_pipeline_flow_at(pipeline, i)->spec;
        spec->is_continuous = pipeline->is_continuous && spec->root->streaming && !spec->is_once;
    }
    for (size_t i = 0; i < hr_pipeline_sink_count(pipeline); i++)
        HR_TRY(check_unwritten(pipeline, hr_pipeline_sink_at(pipeline, i), err));
    note_ignored_settings(pipeline);
    return hr_pipeline_order(pipeline, err);
}
