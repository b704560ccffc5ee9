#include "kernel/runtime/graph.h"

static size_t stage_count(const hr_graph *graph) {
    return HR_BUFFER_COUNT(&graph->stages, hr_stage *);
}

static hr_stage *stage_at(const hr_graph *graph, size_t index) {
    return HR_BUFFER_ITEMS(&graph->stages, hr_stage *)[index];
}

static uint32_t worker_of(const hr_graph *graph, uint32_t lane) {
    return (graph->first_worker + lane) % hr_workers_count(graph->home->workers);
}

/* The plan's nodes from the scan up. */
static hr_status list_steps(hr_graph *graph, hr_step **out, size_t *count, hr_error *err) {
    const hr_node *node = graph->commons.spec->root;
    *count = 1;
    for (const hr_node *below = node->input; below != NULL; below = below->input) ++*count;
    hr_step *steps = *out = HR_ARENA_NEW(&graph->arena, hr_step, *count);
    if (steps == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = *count - 1; node->input != NULL; node = node->input, i--) {
        steps[i].node = node;
        if (node->kind == HR_NODE_WATERMARK) continue;
        const char *name = hr_node_name(node->kind);
        steps[i].vtable = hr_registry_find(graph->home->registry, HR_ENTRY_OPERATOR, name);
        if (steps[i].vtable == NULL)
            return HR_FAIL(err, HR_ERR_USAGE, "the engine has no \"%s\" operator", name);
        graph->closes_state |= node->kind == HR_NODE_AGGREGATE && node->aggregate.expires;
    }
    steps[0].node = node;
    return HR_OK;
}

static bool add_stages(hr_graph *graph, const hr_stage_vtable *vtable, const hr_step *steps,
                       size_t step_count) {
    for (uint32_t lane = 0; lane < graph->commons.lane_count; lane++) {
        if (hr_buffer_reserve(&graph->stages, sizeof(hr_stage *)) == NULL) return false;
        hr_stage *stage =
            hr_stage_new(vtable, hr_workers_loop(graph->home->workers, worker_of(graph, lane)));
        if (stage == NULL) return false;
        hr_buffer_append(&graph->stages, (const void *)&stage, sizeof(hr_stage *));
        stage->commons = &graph->commons;
        stage->lane = lane;
        stage->counters = &graph->counters[lane];
        stage->steps = steps;
        stage->step_count = step_count;
        const uint32_t tally_count = graph->commons.spec->tally_count;
        stage->eval.tallies = HR_ARENA_NEW(&graph->arena, hr_tally, 2 * (size_t)tally_count);
        if (stage->eval.tallies == NULL) return false;
        stage->tallies_at_barrier = stage->eval.tallies + tally_count;
    }
    return true;
}

/* Joins the newest lanes to those before: each to each into a keyed operator, else lane to lane. */
static bool connect_stages(hr_graph *graph, const hr_step *keyed) {
    const uint32_t lanes = graph->commons.lane_count, fan = keyed != NULL ? lanes : 1;
    const size_t receivers = stage_count(graph) - lanes, senders = receivers - lanes;
    for (uint32_t lane = 0; lane < lanes; lane++) {
        hr_stage *receiver = stage_at(graph, receivers + lane);
        receiver->input_count = fan;
        receiver->inputs = HR_ARENA_NEW(&graph->arena, hr_channel *, fan);
        if (receiver->inputs == NULL) return false;
    }
    for (uint32_t lane = 0; lane < lanes; lane++) {
        hr_stage *sender = stage_at(graph, senders + lane);
        hr_channel *channels = HR_ARENA_NEW(&graph->arena, hr_channel, fan);
        if (channels == NULL) return false;
        for (uint32_t i = 0; i < fan; i++) {
            hr_stage *receiver = stage_at(graph, receivers + (keyed != NULL ? i : lane));
            hr_channel *channel = receiver->inputs[keyed != NULL ? lane : 0] = &channels[i];
            hr_channel_init(channel, sender->task, receiver->task, receiver->lane != lane);
            hr_buffer_append(&graph->channels, (const void *)&channel, sizeof(hr_channel *));
        }
        sender->outlet.is_keyed = keyed != NULL;
        if (keyed != NULL) sender->outlet.key_count = keyed->vtable->key_count(keyed->node);
        if (!hr_outlet_connect(&sender->outlet, channels, fan, lane)) return false;
    }
    return !graph->channels.failed;
}

static bool build_stages(hr_graph *graph, const hr_step *steps, size_t count) {
    for (size_t head = 0, end; head < count; head = end) {
        for (end = head + 1; end < count; end++)
            if (steps[end].vtable != NULL && steps[end].vtable->transform == NULL) break;
        if (!add_stages(graph, head == 0 ? &hr_reader_stage : &hr_keyed_stage, &steps[head],
                        end - head))
            return false;
        if (head > 0 && !connect_stages(graph, &steps[head])) return false;
    }
    return add_stages(graph, &hr_writer_stage, NULL, 0) && connect_stages(graph, NULL);
}

/* The context of a connector whose lanes are the stages from `first` on. */
static hr_status describe_lanes(hr_graph *graph, size_t first, const void *config,
                                hr_connector_context *out, hr_error *err) {
    const hr_flow_spec *spec = graph->commons.spec;
    const uint32_t count = graph->commons.lane_count;
    hr_lane *lanes = HR_ARENA_ARRAY(&graph->arena, hr_lane, count);
    if (lanes == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t lane = 0; lane < count; lane++)
        lanes[lane] = (hr_lane){stage_at(graph, first + lane)->task, worker_of(graph, lane)};
    *out = (hr_connector_context){.flow = spec->name,
                                  .config = config,
                                  .lanes = lanes,
                                  .lane_count = count,
                                  .continuous = spec->is_continuous,
                                  .real_time = spec->is_real_time,
                                  .interval_us = spec->interval_us,
                                  .host = graph->home->host,
                                  .shared = graph->home->shared,
                                  .disk = graph->disk,
                                  .loop_kind = graph->home->loop_kind,
                                  .folder = graph->folder,
                                  .flow_id = graph->flow_id,
                                  .stored_epochs = graph->stored_epochs,
                                  .home = graph->home};
    return HR_OK;
}

hr_status hr_graph_build(hr_graph *graph, hr_error *err) {
    hr_step *steps;
    size_t count;
    HR_TRY(list_steps(graph, &steps, &count, err));
    if (!build_stages(graph, steps, count)) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < stage_count(graph); i++) {
        hr_stage *stage = stage_at(graph, i);
        if (stage->vtable->open != NULL) HR_TRY(stage->vtable->open(stage, err));
    }
    return HR_OK;
}

hr_status hr_graph_open_sink(hr_graph *graph, hr_error *err) {
    hr_stage_commons *commons = &graph->commons;
    const hr_flow_spec *spec = commons->spec;
    HR_TRY(describe_lanes(graph, stage_count(graph) - commons->lane_count, spec->sink_config,
                          &graph->sink_context, err));
    HR_TRY(spec->sink->open(&graph->sink_context, &commons->sink, err));
    graph->has_sink = true;
    return HR_OK;
}

hr_status hr_graph_open_source(hr_graph *graph, hr_text position, hr_text journal, hr_error *err) {
    hr_stage_commons *commons = &graph->commons;
    const hr_node *scan = hr_node_scan(commons->spec->root);
    hr_source_context *context = &graph->source_context;
    *context =
        (hr_source_context){.usage = scan->usage,
                            .tracks_idleness = commons->spec->is_real_time &&
                                               (graph->closes_state || commons->spec->feed != NULL),
                            .position = position,
                            .journal = journal};
    HR_TRY(describe_lanes(graph, 0, scan->scan.config, &context->connector, err));
    if (scan->scan.source->open(context, &commons->source, err) != HR_OK)
        return hr_error_locate(err, scan->place);
    commons->source_vtable = scan->scan.source;
    return HR_OK;
}

void hr_graph_start(hr_graph *graph) {
    for (size_t i = 0; i < stage_count(graph); i++) hr_task_start(stage_at(graph, i)->task);
}

static void stop_stages(hr_graph *graph) {
    for (size_t i = 0; i < stage_count(graph); i++) hr_task_stop(stage_at(graph, i)->task);
}

void hr_graph_name_culprit(hr_graph *graph, hr_error *err) {
    const hr_source_vtable *source = graph->commons.source_vtable;
    if (source == NULL || source->describe == NULL) return;
    stop_stages(graph);
    for (size_t i = 0; i < stage_count(graph); i++) {
        const hr_stage *stage = stage_at(graph, i);
        /* Several stages may have failed, each in its own way. */
        if (!stage->culprit.is_known || strcmp(stage->error.message, err->message) != 0) continue;
        hr_buffer text = {0};
        source->describe(graph->commons.source, stage->culprit.lane, stage->culprit.origin, &text);
        if (hr_buffer_terminate(&text) != NULL) hr_error_suffix(err, " (at %s)", text.data);
        hr_buffer_free(&text);
        return;
    }
}

void hr_graph_close(hr_graph *graph) {
    const hr_stage_commons *commons = &graph->commons;
    stop_stages(graph);
    if (graph->has_sink) commons->spec->sink->close(commons->sink);
    if (commons->source_vtable != NULL) commons->source_vtable->close(commons->source);
    for (size_t i = 0; i < stage_count(graph); i++) hr_stage_free(stage_at(graph, i));
    for (size_t i = 0; i < HR_BUFFER_COUNT(&graph->channels, hr_channel *); i++)
        hr_channel_free(HR_BUFFER_ITEMS(&graph->channels, hr_channel *)[i]);
    hr_buffer_free(&graph->stages);
    hr_buffer_free(&graph->channels);
    hr_arena_free(&graph->arena);
}

void hr_graph_wake_readers(const hr_graph *graph) {
    for (uint32_t lane = 0; lane < graph->commons.lane_count; lane++)
        hr_task_wake(stage_at(graph, lane)->task);
}

uint32_t hr_graph_keyed_count(const hr_graph *graph) {
    return (uint32_t)(stage_count(graph) / graph->commons.lane_count) - 2;
}

hr_stage *const *hr_graph_lanes(const hr_graph *graph, uint32_t level) {
    return HR_BUFFER_ITEMS(&graph->stages, hr_stage *) + (size_t)level * graph->commons.lane_count;
}
