/* order.c: turns DEPENDS ON and reads of datasets into edges between flows, and refuses an order
 * that can't be kept. */
#include "kernel/pipeline/validation.h"

static hr_status refuse_unknown(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                                const hr_name *name, hr_error *err) {
    const hr_pipeline_target *target = hr_pipeline_find_target(pipeline, name->text);
    if (hr_views_find(hr_pipeline_views(pipeline), name->text) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                     "flow \"%s\" depends on \"%s\", which is a view", flow->spec.name, name->text);
        return hr_error_hint(err, "A view runs as part of each flow that reads it, and never "
                                  "completes by itself. Name one of those flows.");
    }
    hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                 "flow \"%s\" depends on the unknown flow \"%s\"", flow->spec.name, name->text);
    if (target != NULL)
        return hr_error_hint(err, "\"%s\" is a %s. Name the flows that write to it.", name->text,
                             hr_target_kind(target));
    hr_suggestion suggestion = {.typed = name->text};
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++)
        if (hr_pipeline_flow_at(pipeline, i) != flow)
            hr_suggestion_offer(&suggestion, hr_pipeline_flow_at(pipeline, i)->spec.name);
    hr_error_hint(err, "DEPENDS ON names flows of the same pipeline.");
    return hr_error_suggest(err, &suggestion);
}

static void add_edge(hr_pipeline_flow *flow, size_t before, hr_place place,
                     const hr_pipeline_target *dataset) {
    hr_buffer_append(&flow->predecessors, &(hr_pipeline_edge){before, place, dataset},
                     sizeof(hr_pipeline_edge));
}

static hr_status make_edges(hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_statement *statement = flow->statement;
    const hr_option **link = &flow->spec.depends_on;
    for (size_t i = 0; i < statement->depends_on_count; i++) {
        const hr_name *name = &statement->depends_on[i];
        const hr_pipeline_flow *named = hr_pipeline_find_flow(pipeline, name->text);
        if (named == NULL) return refuse_unknown(pipeline, flow, name, err);
        if (named->spec.replaces) {
            hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                         "flow \"%s\" depends on \"%s\", which is a materialized view",
                         flow->spec.name, name->text);
            return hr_error_hint(err, "A flow that reads a view runs after it anyway. DEPENDS ON "
                                      "names flows into tables and sinks.");
        }
        add_edge(flow, hr_pipeline_flow_index(pipeline, named), name->place, NULL);
        hr_option *listed =
            hr_option_push(&pipeline->arena, NULL, named->spec.name, "", hr_nowhere());
        if (listed == NULL) return HR_FAIL_MEMORY(err);
        *link = listed;
        link = &listed->next;
    }
    HR_FOR_EACH_ITEM (hr_pipeline_read, read, &flow->reads) {
        if (read->dataset == NULL) continue;
        HR_FOR_EACH_ITEM (size_t, writer, &read->dataset->writers)
            add_edge(flow, *writer, read->name.place, read->dataset);
    }
    return pipeline->arena.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* A flow's place in the search for cycles. */
typedef struct visit {
    size_t next_edge;
    bool is_on_path, is_done;
} visit;

static const hr_pipeline_edge *edge_at(const hr_pipeline_flow *flow, size_t index) {
    return &HR_BUFFER_ITEMS(&flow->predecessors, hr_pipeline_edge)[index];
}

/* The edge that each of `path` last took leads to the next, and from the last to one among them. */
static hr_status refuse_cycle(const hr_pipeline *pipeline, const size_t *path, size_t length,
                              const visit *visits, const hr_pipeline_edge *last, hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, last->place, NULL, "flows depend on each other in a cycle: ");
    size_t at = 0;
    while (path[at] != last->flow) at++;
    for (; at < length; at++) {
        const hr_pipeline_flow *flow = hr_pipeline_flow_at(pipeline, path[at]);
        const hr_pipeline_edge *edge = edge_at(flow, visits[path[at]].next_edge - 1);
        hr_error_suffix(err, "%s -> ", flow->spec.name);
        if (edge->dataset != NULL)
            hr_error_suffix(err, "(reads %s) -> ", hr_target_name(edge->dataset));
    }
    hr_error_suffix(err, "%s", hr_pipeline_flow_at(pipeline, last->flow)->spec.name);
    return hr_error_hint(err, "None of them could ever start. Remove one of these edges.");
}

static hr_status check_cycles(hr_pipeline *pipeline, hr_error *err) {
    const size_t count = hr_pipeline_flow_count(pipeline);
    visit *visits = HR_ARENA_NEW(&pipeline->arena, visit, count);
    size_t *path = HR_ARENA_NEW(&pipeline->arena, size_t, count);
    if (visits == NULL || path == NULL) return HR_FAIL_MEMORY(err);
    for (size_t start = 0; start < count; start++) {
        path[0] = start;
        for (size_t length = !visits[start].is_done; length > 0;) {
            const hr_pipeline_flow *flow = hr_pipeline_flow_at(pipeline, path[length - 1]);
            visit *here = &visits[path[length - 1]];
            here->is_done =
                here->next_edge == HR_BUFFER_COUNT(&flow->predecessors, hr_pipeline_edge);
            here->is_on_path = !here->is_done;
            if (here->is_done) {
                length--;
                continue;
            }
            const hr_pipeline_edge *edge = edge_at(flow, here->next_edge++);
            if (visits[edge->flow].is_on_path)
                return refuse_cycle(pipeline, path, length, visits, edge, err);
            if (!visits[edge->flow].is_done) path[length++] = edge->flow;
        }
    }
    return HR_OK;
}

static hr_status check_ends(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                            hr_error *err) {
    HR_FOR_EACH_EDGE (edge, flow) {
        const hr_flow_spec *named = &hr_pipeline_flow_at(pipeline, edge->flow)->spec;
        if (edge->dataset != NULL || !named->is_continuous) continue;
        hr_error_set(err, HR_ERR_QUERY, edge->place, NULL,
                     "flow \"%s\" depends on \"%s\", which is not a ONCE flow, and so never "
                     "completes in a continuous pipeline",
                     flow->spec.name, named->name);
        return hr_error_hint(err, "Write it as INSERT INTO ONCE; or run the pipeline triggered, "
                                  "without --continuous or RealTime.");
    }
    return HR_OK;
}

hr_status hr_pipeline_order(hr_pipeline *pipeline, hr_error *err) {
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(make_edges(pipeline, each, err));
    return check_cycles(pipeline, err);
}

hr_status hr_pipeline_check_ends(const hr_pipeline *pipeline, hr_error *err) {
    HR_FOR_EACH_FLOW (each, pipeline) HR_TRY(check_ends(pipeline, each, err));
    return HR_OK;
}
