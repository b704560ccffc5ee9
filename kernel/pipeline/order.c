/* order.c: turns DEPENDS ON into edges between flows, and refuses an order that can't be kept. */
#include "kernel/pipeline/pipeline.h"

static hr_status refuse_unknown(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                                const hr_name *name, hr_error *err) {
    if (hr_views_find(hr_pipeline_views(pipeline), name->text) != NULL) {
        hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                     "flow \"%s\" depends on \"%s\", which is a view", flow->spec.name, name->text);
        return hr_error_hint(err, "A view runs as part of each flow that reads it, and never "
                                  "completes by itself. Name one of those flows.");
    }
    hr_error_set(err, HR_ERR_QUERY, name->place, NULL,
                 "flow \"%s\" depends on the unknown flow \"%s\"", flow->spec.name, name->text);
    if (hr_pipeline_find_sink(pipeline, name->text) != NULL)
        return hr_error_hint(err, "\"%s\" is a sink. Name the flows that write to it.", name->text);
    hr_suggestion suggestion = {.typed = name->text};
    for (size_t i = 0; i < hr_pipeline_flow_count(pipeline); i++)
        if (hr_pipeline_flow_at(pipeline, i) != flow)
            hr_suggestion_offer(&suggestion, hr_pipeline_flow_at(pipeline, i)->spec.name);
    hr_error_hint(err, "DEPENDS ON names flows of the same pipeline.");
    return hr_error_suggest(err, &suggestion);
}

static hr_status resolve_names(hr_pipeline *pipeline, hr_pipeline_flow *flow, hr_error *err) {
    const hr_statement *statement = flow->statement;
    flow->predecessor_count = statement->depends_on_count;
    flow->predecessors = HR_ARENA_ARRAY(&pipeline->arena, size_t, flow->predecessor_count);
    if (flow->predecessors == NULL) return HR_FAIL_MEMORY(err);
    flow->spec.depends_on = NULL;
    for (size_t i = 0; i < flow->predecessor_count; i++) {
        const hr_pipeline_flow *named =
            hr_pipeline_find_flow(pipeline, statement->depends_on[i].text);
        if (named == NULL) return refuse_unknown(pipeline, flow, &statement->depends_on[i], err);
        flow->predecessors[i] = (size_t)(named - hr_pipeline_flow_at(pipeline, 0));
    }
    for (size_t i = flow->predecessor_count; i-- > 0;) {
        const hr_option name = {hr_pipeline_flow_at(pipeline, flow->predecessors[i])->spec.name,
                                ""};
        flow->spec.depends_on = hr_option_copy(&pipeline->arena, flow->spec.depends_on, &name);
    }
    return pipeline->arena.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* A flow's place in the search for cycles. */
typedef struct visit {
    size_t next_edge;
    bool is_on_path, is_done;
} visit;

/* Each of `path` depends on the next, and the last on `first`, which is among them. */
static hr_status refuse_cycle(const hr_pipeline *pipeline, const size_t *path, size_t length,
                              size_t first, hr_place place, hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, place, NULL, "flows depend on each other in a cycle: ");
    size_t at = 0;
    while (path[at] != first) at++;
    for (; at < length; at++)
        hr_error_suffix(err, "%s -> ", hr_pipeline_flow_at(pipeline, path[at])->spec.name);
    hr_error_suffix(err, "%s", hr_pipeline_flow_at(pipeline, first)->spec.name);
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
            here->is_done = here->next_edge == flow->predecessor_count;
            here->is_on_path = !here->is_done;
            if (here->is_done) {
                length--;
                continue;
            }
            const size_t edge = here->next_edge++, next = flow->predecessors[edge];
            if (visits[next].is_on_path)
                return refuse_cycle(pipeline, path, length, next,
                                    flow->statement->depends_on[edge].place, err);
            if (!visits[next].is_done) path[length++] = next;
        }
    }
    return HR_OK;
}

static hr_status check_ends(const hr_pipeline *pipeline, const hr_pipeline_flow *flow,
                            hr_error *err) {
    for (size_t i = 0; i < flow->predecessor_count; i++) {
        const hr_flow_spec *named = &hr_pipeline_flow_at(pipeline, flow->predecessors[i])->spec;
        if (!named->is_continuous) continue;
        hr_error_set(err, HR_ERR_QUERY, flow->statement->depends_on[i].place, NULL,
                     "flow \"%s\" depends on \"%s\", which is not a ONCE flow, and so never "
                     "completes in a continuous pipeline",
                     flow->spec.name, named->name);
        return hr_error_hint(err, "Write it as INSERT INTO ONCE; or run the pipeline triggered, "
                                  "without --continuous or RealTime.");
    }
    return HR_OK;
}

hr_status hr_pipeline_order(hr_pipeline *pipeline, hr_error *err) {
    const size_t count = hr_pipeline_flow_count(pipeline);
    for (size_t i = 0; i < count; i++)
        HR_TRY(resolve_names(pipeline, hr_pipeline_flow_at(pipeline, i), err));
    HR_TRY(check_cycles(pipeline, err));
    for (size_t i = 0; i < count; i++)
        HR_TRY(check_ends(pipeline, hr_pipeline_flow_at(pipeline, i), err));
    return HR_OK;
}
