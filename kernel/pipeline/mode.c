/* mode.c: refuses a plan that can't run as its kind of flow, into its kind of target. */
#include "kernel/pipeline/validation.h"

const hr_node *hr_streaming_aggregate(const hr_node *node) {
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
            hr_log(pipeline->warned, HR_LOG_WARNING,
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

static hr_status check_target(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                              hr_error *err) {
    const hr_statement *statement = flow->statement;
    const hr_catalog_vtable *catalog = hr_pipeline_catalog(pipeline);
    const hr_name *name = &statement->name;
    if (statement->update && catalog != NULL && flow->target->vtable == catalog->sink) {
        hr_error_set(err, HR_ERR_QUERY, statement->target.place,
                     "STREAMING_OUTPUT_MODE.UNSUPPORTED_DATASOURCE",
                     "update flow \"%s\" writes to \"%s\", but a Delta table only takes appends",
                     name->text, statement->target.text);
        return hr_error_hint(
            err, "Write to another kind of sink; or use INSERT INTO, or a materialized view.");
    }
    if (flow->target->callback != NULL && (flow->spec.is_once || !flow->spec.root->streaming)) {
        hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                     "flow \"%s\" writes to the callback sink \"%s\", so it %s", name->text,
                     statement->target.text,
                     flow->spec.is_once ? "can't be ONCE" : "has to read a stream");
        return hr_error_hint(err, "Read a STREAM, without ONCE. A backfill can go to a streaming "
                                  "table, and a flow from there to the callback.");
    }
    if (flow->spec.root->streaming) {
        if (!flow->spec.replaces) return HR_OK;
        hr_error_set(err, HR_ERR_QUERY, name->place,
                     "INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_MATERIALIZED_VIEW",
                     "materialized view \"%s\" reads a stream", name->text);
        return hr_error_hint(err, "Leave out STREAM, or make it a streaming table.");
    }
    if (statement->kind == HR_STATEMENT_QUERY || flow->spec.is_once) return HR_OK;
    const bool is_table = statement->kind == HR_STATEMENT_TABLE;
    hr_error_set(err, HR_ERR_QUERY, name->place,
                 is_table ? "INVALID_FLOW_QUERY_TYPE.BATCH_RELATION_FOR_STREAMING_TABLE" : NULL,
                 "%s \"%s\" reads no stream", is_table ? "streaming table" : "flow", name->text);
    return hr_error_hint(err, "Put STREAM before its source; or%s.",
                         is_table ? " make it a materialized view"
                                  : ", to run it a single time, write INSERT INTO ONCE");
}

/* Columns are stored by name. */
static hr_status check_names(const hr_pipeline_flow *flow, hr_error *err) {
    const hr_type *schema = flow->spec.root->schema;
    for (uint32_t i = 0; hr_target_is_dataset(flow->target) && i < schema->field_count; i++) {
        if (hr_type_find_field(schema, schema->fields[i].name, i + 1) == HR_NO_FIELD) continue;
        hr_error_set(err, HR_ERR_QUERY, flow->statement->name.place, "COLUMN_ALREADY_EXISTS",
                     "flow \"%s\" gives the column \"%s\" twice", flow->spec.name,
                     schema->fields[i].name);
        return hr_error_hint(err, "Give one of them another name with AS.");
    }
    return HR_OK;
}

hr_status hr_flow_check_mode(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                             hr_error *err) {
    const hr_node *root = flow->spec.root, *aggregate = hr_streaming_aggregate(root);
    HR_TRY(check_target(pipeline, flow, err));
    HR_TRY(check_names(flow, err));
    if (aggregate == NULL) return HR_OK;
    if (hr_streaming_aggregate(aggregate->input) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, aggregate->place, "UNSUPPORTED_FEATURE", "%s",
                     flow->spec.emits_updates
                         ? "an aggregate can't follow an updating aggregate: it would count every "
                           "update as a new row"
                         : "chained aggregates over a stream are not supported");
        return hr_error_hint(
            err, "Write the first to a table or a topic, and aggregate that in another flow.");
    }
    return aggregate->aggregate.expires ? HR_OK
                                        : check_endless(pipeline, &flow->spec, aggregate, err);
}
