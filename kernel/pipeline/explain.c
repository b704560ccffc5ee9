/* explain.c: the flow graph and each flow's plan, as text. */
#include "kernel/pipeline/pipeline.h"
#include "kernel/pipeline/spread.h"

static void explain_trigger(const hr_flow_spec *spec, hr_buffer *out) {
    hr_buffer_string(out, "  trigger: ");
    if (spec->replaces) {
        hr_buffer_string(out, "a refresh, if its inputs or its definition have changed");
    } else if (!spec->root->streaming) {
        hr_buffer_string(out, "one batch");
    } else if (!spec->is_continuous) {
        hr_buffer_string(out, "micro-batches, until what is available is read");
    } else {
        hr_buffer_string(out, spec->is_real_time ? "RealTime, a checkpoint every "
                                                 : "a micro-batch every ");
        hr_format_duration(out, spec->interval_us);
    }
    hr_buffer_char(out, '\n');
}

static bool cannot_replay(const hr_node *node, HR_UNUSED const void *unused) {
    return node->kind == HR_NODE_SCAN && node->scan.source->save == NULL &&
           (node->streaming || node->scan.source->drain != NULL);
}

static const char *guarantee(bool is_exactly_once) {
    return is_exactly_once ? "exactly once" : "at least once";
}

static void explain_delivery(const hr_flow_spec *spec, hr_buffer *out) {
    const hr_node *scan = hr_node_find(spec->root, cannot_replay, NULL);
    if (scan != NULL)
        hr_buffer_printf(out,
                         "  delivery: the %s source can't replay, so a crash or a failure loses "
                         "what arrived since the last checkpoint\n",
                         scan->scan.source->name);
    else
        hr_buffer_printf(out, "  delivery: %s\n", guarantee(spec->is_exactly_once));
}

static void explain_target(const hr_pipeline_target *target, hr_buffer *out) {
    hr_buffer_printf(out, " into %s: %s", hr_target_name(target), target->vtable->name);
    for (const hr_option *option = target->options; option != NULL; option = option->next)
        hr_buffer_printf(out, "%s%s = %s%s", option == target->options ? " (" : ", ", option->key,
                         hr_option_shown(option), option->next == NULL ? ")" : "");
    if (target->table != NULL) hr_buffer_printf(out, ", in %s", target->table->folder);
    hr_buffer_char(out, '\n');
}

void hr_pipeline_explain_flow(const hr_pipeline_flow *flow, hr_buffer *out) {
    const hr_flow_spec *spec = &flow->spec;
    hr_buffer_printf(out, "flow %s\n", spec->name);
    if (flow->statement->comment != NULL)
        hr_buffer_printf(out, "  comment: %s\n", flow->statement->comment);
    explain_trigger(spec, out);
    explain_delivery(spec, out);
    hr_buffer_string(out, spec->replaces        ? "  overwrite"
                          : spec->emits_updates ? "  update"
                                                : "  append");
    explain_target(flow->target, out);
    if (flow->dead_letter_target != NULL) {
        hr_buffer_printf(out, "  dead letters, %s,", guarantee(spec->dead_letters.is_exactly_once));
        explain_target(flow->dead_letter_target, out);
    }
    hr_sql_explain(spec->root, spec->sides, spec->side_count, 4, out);
}

/* The list runs from the reader to the source. Views nest only so deep, which bounds this. */
static void explain_views(const hr_option *view, hr_buffer *out) {
    if (view == NULL) return;
    explain_views(view->next, out);
    hr_buffer_printf(out, " -> (%s)", view->key);
}

static void explain_paths(const hr_flow_spec *spec, const hr_node *node, hr_buffer *out) {
    if (node->input != NULL) explain_paths(spec, node->input, out);
    if (node->second != NULL) explain_paths(spec, node->second, out);
    if (node->kind != HR_NODE_SCAN) return;
    const hr_scan *scan = &node->scan;
    hr_buffer_printf(out, "    %s", scan->table != NULL ? scan->table->name : scan->source->name);
    explain_views(scan->views, out);
    hr_buffer_printf(out, " -> [%s] -> %s%s\n", spec->name, spec->target,
                     spec->is_once && !spec->replaces ? ", once" : "");
}

static void explain_data_edges(const hr_pipeline *pipeline, hr_buffer *out) {
    hr_buffer_string(out, "  data:\n");
    HR_FOR_EACH_FLOW (each, pipeline) {
        explain_paths(&each->spec, each->spec.root, out);
        for (uint32_t i = 0; i < each->spec.side_count; i++)
            explain_paths(&each->spec, each->spec.sides[i]->root, out);
        if (each->dead_letter_target != NULL)
            hr_buffer_printf(out, "    [%s] -> %s, dead letters\n", each->spec.name,
                             each->spec.dead_letters.target);
    }
}

static void explain_order(const hr_pipeline *pipeline, hr_buffer *out) {
    const char *heading = "  depends on:\n";
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++) {
        const hr_flow_spec *spec = &hr_pipeline_flow_at(pipeline, i)->spec;
        if (spec->depends_on == NULL) continue;
        hr_buffer_printf(out, "%s    [%s] starts after ", heading, spec->name);
        for (const hr_option *before = spec->depends_on; before != NULL; before = before->next)
            hr_buffer_printf(out, "[%s]%s", before->key, before->next != NULL ? ", " : "\n");
        heading = "";
    }
}

static void explain_dataset(const hr_pipeline_target *dataset, hr_buffer *out) {
    const hr_table *table = dataset->table;
    hr_buffer_printf(out, "\n%s %s\n", hr_target_kind(dataset), table->name);
    if (table->comment != NULL) hr_buffer_printf(out, "  comment: %s\n", table->comment);
    for (uint32_t i = 0; i < table->schema->field_count; i++) {
        hr_buffer_printf(out, "%s%s ", i == 0 ? "  columns: " : ", ",
                         table->schema->fields[i].name);
        hr_type_format(out, table->schema->fields[i].type);
    }
    for (const hr_option *each = table->partitioned_by; each != NULL; each = each->next)
        hr_buffer_printf(out, "%s%s", each == table->partitioned_by ? "\n  partitioned by: " : ", ",
                         each->key);
    hr_buffer_char(out, '\n');
}

void hr_pipeline_explain(const hr_pipeline *pipeline, hr_buffer *out) {
    hr_buffer_printf(out, "%s pipeline\n", pipeline->is_continuous ? "continuous" : "triggered");
    explain_data_edges(pipeline, out);
    explain_order(pipeline, out);
    HR_FOR_EACH_TARGET (each, pipeline)
        if (hr_target_is_dataset(each)) explain_dataset(each, out);
    const hr_views views = hr_pipeline_views(pipeline);
    for (size_t i = 0; i < views.count; i++) {
        const hr_statement *view = &views.items[i];
        hr_buffer_printf(out, "\nview %s\n", view->name.text);
        if (view->comment != NULL) hr_buffer_printf(out, "  comment: %s\n", view->comment);
        hr_buffer_string(out, hr_pipeline_reads_view(pipeline, view)
                                  ? "  part of the plan of each flow that reads it\n"
                                  : "  no flow reads it\n");
    }
    HR_FOR_EACH_FLOW (each, pipeline) {
        hr_buffer_char(out, '\n');
        hr_pipeline_explain_flow(each, out);
    }
}

static void explain_share(const hr_pipeline_flow *flow, hr_buffer *out) {
    const hr_outline *outline = &flow->spec.outline;
    const char *obstacle = hr_spread_obstacle(flow);
    hr_spread_settings settings = {0};
    (void)hr_settings_of_spread(flow->settings, &settings, &(hr_error){0}); /* They are valid. */
    uint32_t topic_count = 0;
    for (uint32_t i = 0; i < outline->keyed_count; i++)
        topic_count += outline->keyed[i]->second != NULL ? 2 : 1;
    hr_buffer_printf(out, "  [%s] ", flow->spec.name);
    if (obstacle != NULL) {
        hr_buffer_printf(out, "runs on one member at a time, as %s", obstacle);
    } else if (topic_count == 0) {
        hr_buffer_string(out, "is spread by partition");
    } else if (settings.key != NULL && !hr_spread_shares_panes(flow)) {
        hr_buffer_printf(
            out, "is spread by partition, as its input is declared to be partitioned by \"%s\"",
            hr_option_shown(settings.key));
    } else {
        hr_buffer_printf(out, "is spread, and repartitioned through %u topic%s for its",
                         topic_count, topic_count == 1 ? "" : "s");
        for (uint32_t i = 0; i < outline->keyed_count; i++)
            hr_buffer_printf(out, "%s %s", i > 0 ? "," : "", hr_node_name(outline->keyed[i]->kind));
        if (settings.key != NULL)
            hr_buffer_printf(out, ", in spite of %s, as it appends sliding windows",
                             settings.key->key);
    }
    hr_buffer_char(out, '\n');
}

void hr_pipeline_explain_group(const hr_pipeline *pipeline, hr_buffer *out) {
    if (pipeline->engine.group == NULL) return;
    hr_buffer_printf(out, "\ngroup %s\n", pipeline->engine.group);
    HR_FOR_EACH_FLOW (each, pipeline) explain_share(each, out);
}
