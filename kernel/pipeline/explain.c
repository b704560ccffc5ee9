/* explain.c: the flow graph and each flow's plan, as text. */
#include "kernel/pipeline/pipeline.h"

static void explain_trigger(const hr_flow_spec *spec, hr_buffer *out) {
    hr_buffer_string(out, "  trigger: ");
    if (!spec->root->streaming) {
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

static void explain_flow(const hr_pipeline_flow *flow, hr_buffer *out) {
    const hr_flow_spec *spec = &flow->spec;
    hr_buffer_printf(out, "\nflow %s\n", spec->name);
    if (flow->statement->comment != NULL)
        hr_buffer_printf(out, "  comment: %s\n", flow->statement->comment);
    explain_trigger(spec, out);
    hr_buffer_printf(out, "  delivery: %s\n",
                     spec->is_exactly_once ? "exactly once" : "at least once");
    hr_buffer_printf(out, "  %s into %s: %s", spec->emits_updates ? "update" : "append",
                     flow->target->statement->name.text, spec->sink->name);
    for (const hr_option *option = flow->target->options; option != NULL; option = option->next)
        hr_buffer_printf(out, "%s%s = %s%s", option == flow->target->options ? " (" : ", ",
                         option->key, hr_option_shown(option), option->next == NULL ? ")" : "");
    hr_buffer_char(out, '\n');
    hr_sql_explain(spec->root, 4, out);
}

void hr_pipeline_explain(const hr_pipeline *pipeline, hr_buffer *out) {
    hr_buffer_printf(out, "%s pipeline\n", pipeline->is_continuous ? "continuous" : "triggered");
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++) {
        const hr_pipeline_flow *flow = hr_pipeline_flow_at(pipeline, i);
        hr_buffer_printf(out, "  %s -> [%s] -> %s%s",
                         hr_node_scan(flow->spec.root)->scan.source->name, flow->spec.name,
                         flow->spec.target, flow->spec.is_once ? ", once" : "");
        for (const hr_option *before = flow->spec.depends_on; before != NULL; before = before->next)
            hr_buffer_printf(out, "%s%s", before == flow->spec.depends_on ? ", depends on " : ", ",
                             before->key);
        hr_buffer_char(out, '\n');
    }
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++)
        explain_flow(hr_pipeline_flow_at(pipeline, i), out);
}
