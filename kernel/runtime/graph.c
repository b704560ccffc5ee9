#include "kernel/runtime/graph.h"

#include "kernel/data/key.h"
#include "kernel/runtime/shuffle.h"

static uint32_t worker_of(const hr_graph *graph, uint32_t lane) {
    return (graph->first_worker + lane) % hr_workers_count(graph->home->workers);
}

/* The stateless nodes between a node and the level that takes their rows, nearest first. */
typedef struct fused {
    const hr_node *node;
    const struct fused *above;
    size_t count;
} fused;

static hr_status fill_step(const hr_graph *graph, const hr_node *node, hr_step *step,
                           hr_error *err) {
    step->node = node;
    if (node->kind == HR_NODE_SCAN || node->kind == HR_NODE_WATERMARK) return HR_OK;
    const char *name = hr_node_operator(node);
    step->vtable = hr_registry_find(graph->home->registry, HR_ENTRY_OPERATOR, name);
    return step->vtable != NULL ? HR_OK
                                : HR_FAIL_QUERY(err, node->place, "UNSUPPORTED_FEATURE",
                                                "the engine has no \"%s\" operator", name);
}

static hr_level *level_of(const hr_graph *graph, const hr_node *head) {
    const hr_outline *outline = &graph->commons.spec->outline;
    uint32_t index = 0;
    if (head->kind == HR_NODE_SCAN) {
        while (outline->scans[index].node != head) index++;
        return &graph->levels[index];
    }
    while (outline->keyed[index] != head) index++;
    return &graph->keyed[index];
}

/* A keyed operator's input, or the scan of the repartition topic that carries it. */
static const hr_node *inlet_of(const hr_graph *graph, const hr_node *input) {
    const hr_outline *outline = &graph->commons.spec->outline;
    for (uint32_t i = 0; i < outline->scan_count; i++)
        if (outline->scans[i].replaced == input) return outline->scans[i].node;
    return input;
}

/* A union is no level: what lies above it is fused into each of its branches. */
static hr_status cut_levels(hr_graph *graph, const hr_node *node, const fused *above,
                            hr_level *receiver, uint32_t side, hr_error *err) {
    if (node->kind == HR_NODE_UNION) {
        HR_TRY(cut_levels(graph, node->input, above, receiver, side, err));
        return cut_levels(graph, node->second, above, receiver, side, err);
    }
    const fused path = {node, above, above != NULL ? above->count + 1 : 1};
    if (node->kind != HR_NODE_SCAN && !hr_node_is_keyed(node))
        return cut_levels(graph, node->input, &path, receiver, side, err);

    hr_level *level = level_of(graph, node);
    hr_step *steps = HR_ARENA_NEW(&graph->arena, hr_step, path.count);
    if (steps == NULL) return HR_FAIL_MEMORY(err);
    level->steps = steps;
    level->step_count = path.count;
    level->receiver = receiver;
    level->side = side;
    receiver->sender_count++;
    for (const fused *each = &path; each != NULL; each = each->above)
        HR_TRY(fill_step(graph, each->node, steps++, err));
    if (node->kind == HR_NODE_SCAN) {
        if (node->scan.source == &hr_shuffle_source) level->shuffle = node->scan.config;
        return HR_OK;
    }
    level->keyed_index = (uint32_t)(level - graph->keyed);
    level->placement = graph->commons.spec->part.placement;
    HR_TRY(cut_levels(graph, inlet_of(graph, node->input), NULL, level, 0, err));
    if (node->second == NULL) return HR_OK;
    return cut_levels(graph, inlet_of(graph, node->second), NULL, level, 1, err);
}

/* Each lane sends to every lane of a keyed operator, and to its own of the writers. */
static uint32_t fan_into(const hr_graph *graph, const hr_level *receiver) {
    return receiver == graph->writer || receiver->writes_letters ? 1 : graph->commons.lane_count;
}

static bool add_stages(hr_graph *graph, hr_level *level) {
    const hr_stage_vtable *vtable = level == graph->writer || level->writes_letters
                                        ? &hr_writer_stage
                                    : level >= graph->keyed ? &hr_keyed_stage
                                                            : &hr_reader_stage;
    level->lanes = HR_ARENA_NEW(&graph->arena, hr_stage *, graph->commons.lane_count + 1);
    for (uint32_t lane = 0; level->lanes != NULL && lane < graph->commons.lane_count; lane++) {
        if (hr_buffer_reserve(&graph->stages, sizeof(hr_stage *)) == NULL) return false;
        hr_stage *stage = level->lanes[lane] =
            hr_stage_new(vtable, &graph->commons, level, &graph->arena,
                         hr_workers_loop(graph->home->workers, worker_of(graph, lane)));
        if (stage == NULL) return false;
        hr_buffer_append(&graph->stages, (const void *)&stage, sizeof(hr_stage *));
        stage->lane = lane;
        stage->counters = &graph->counters[lane];
        stage->inputs = HR_ARENA_NEW(&graph->arena, hr_stage_input,
                                     (size_t)level->sender_count * fan_into(graph, level));
    }
    return !graph->arena.failed;
}

/* Every other stage may reject rows, and sends them to its own lane's. */
static bool add_letter_writers(hr_graph *graph) {
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages) {
        (*each)->letters = hr_letters_new(*each, graph->home->registry);
        if ((*each)->letters == NULL) return false;
        (*each)->eval.rejects = hr_letters_rejects((*each)->letters);
    }
    graph->letter_writer.writes_letters = true;
    graph->letter_writer.sender_count = (uint32_t)(graph->writer - graph->levels) + 1;
    return add_stages(graph, &graph->letter_writer);
}

static bool may_find_rows_late(const hr_node *node) {
    return node->kind == HR_NODE_AGGREGATE ? node->aggregate.expires
                                           : hr_node_find(node, hr_node_is_watermark, NULL) != NULL;
}

static bool connect_stages(hr_graph *graph, const hr_level *level) {
    const hr_level *to = level->receiver;
    const uint32_t fan = fan_into(graph, to);
    const hr_shuffle *sends = graph->commons.spec->part.sends;
    const hr_node *keyed = to != graph->writer ? to->steps[0].node
                           : sends != NULL     ? sends->keyed
                                               : NULL;
    HR_FOR_EACH_STAGE (sender, level) {
        hr_channel *channels = HR_ARENA_NEW(&graph->arena, hr_channel, fan);
        if (channels == NULL) return false;
        for (uint32_t i = 0; i < fan; i++) {
            hr_stage *receiver = to->lanes[to == graph->writer ? sender->lane : i];
            hr_channel *channel = &channels[i];
            receiver->inputs[receiver->input_count++] = (hr_stage_input){channel, sender};
            hr_channel_init(channel, sender->task, receiver->task, receiver->lane != sender->lane);
            hr_buffer_append(&graph->channels, (const void *)&channel, sizeof(hr_channel *));
        }
        if (keyed != NULL)
            sender->outlet = (hr_outlet){
                .is_keyed = true,
                .is_encoded = level->shuffle != NULL,
                .key_count = hr_node_key_count(keyed),
                .matches_null = keyed->kind == HR_NODE_JOIN ? keyed->join.matches_null : NULL,
                .passes_records = may_find_rows_late(keyed)};
        if (!hr_outlet_connect(&sender->outlet, channels, fan, sender->lane)) return false;
    }
    return !graph->channels.failed;
}

static hr_status describe_lanes(hr_graph *graph, const hr_level *level, const void *config,
                                hr_connector_context *out, hr_error *err) {
    const hr_flow_spec *spec = graph->commons.spec;
    const uint32_t count = graph->commons.lane_count;
    hr_lane *lanes = HR_ARENA_ARRAY(&graph->arena, hr_lane, count);
    if (lanes == NULL) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_STAGE (stage, level)
        lanes[stage->lane] =
            (hr_lane){stage->task, graph->home->worker_offset + worker_of(graph, stage->lane),
                      stage->eval.rejects};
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
                                  .home = graph->home,
                                  .shard = spec->part.shard,
                                  .may_be_replaced = spec->part.lease_us != NULL};
    return HR_OK;
}

hr_status hr_graph_build(hr_graph *graph, hr_error *err) {
    const hr_outline *outline = &graph->commons.spec->outline;
    graph->levels =
        HR_ARENA_NEW(&graph->arena, hr_level, outline->scan_count + outline->keyed_count + 1);
    if (graph->levels == NULL) return HR_FAIL_MEMORY(err);
    graph->keyed = graph->levels + outline->scan_count;
    graph->writer = graph->keyed + outline->keyed_count;
    HR_TRY(cut_levels(graph, graph->commons.spec->root, NULL, graph->writer, 0, err));
    for (hr_level *level = graph->levels; level <= graph->writer; level++)
        if (!add_stages(graph, level)) return HR_FAIL_MEMORY(err);
    if (graph->commons.spec->dead_letters.sink != NULL && !add_letter_writers(graph))
        return HR_FAIL_MEMORY(err);
    for (hr_level *level = graph->levels; level < graph->writer; level++)
        if (!connect_stages(graph, level)) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages)
        if ((*each)->vtable->open != NULL) HR_TRY((*each)->vtable->open(*each, err));
    return HR_OK;
}

hr_status hr_graph_open_sinks(hr_graph *graph, hr_error *err) {
    hr_stage_commons *commons = &graph->commons;
    const hr_flow_spec *spec = commons->spec;
    HR_TRY(describe_lanes(graph, graph->writer, spec->sink_config, &graph->sink_context, err));
    HR_TRY(spec->sink->open(&graph->sink_context, &commons->sink, err));
    graph->has_sink = true;
    const hr_letter_spec *letters = &spec->dead_letters;
    if (letters->sink == NULL) return HR_OK;
    hr_connector_context *context = &graph->letter_context;
    HR_TRY(describe_lanes(graph, &graph->letter_writer, letters->config, context, err));
    context->beside =
        spec->part.sends != NULL ? hr_shuffle_sink_inner(commons->sink) : commons->sink;
    /* Sinks tell their own files and transactions by it. */
    context->flow_id =
        hr_key_hash_one((hr_text){(const char *)&graph->flow_id, sizeof graph->flow_id});
    if (letters->sink->open(context, &commons->letter_sink, err) != HR_OK)
        return hr_error_prefix(err, "the dead-letter sink \"%s\": ", letters->target);
    graph->has_letter_sink = true;
    return HR_OK;
}

hr_status hr_graph_share_read(hr_graph *graph, hr_level *lead, hr_level *reader, hr_error *err) {
    hr_level *last = lead;
    while (last->next_branch != NULL) last = last->next_branch;
    last->next_branch = reader;
    reader->lead = lead;
    HR_FOR_EACH_STAGE (stage, reader) {
        const hr_stage *runner = lead->lanes[stage->lane];
        hr_outlet_hand_over(&stage->outlet, runner->task);
        hr_letters_free(stage->letters);
        stage->letters = NULL;
        stage->eval.rejects = runner->eval.rejects;
    }
    if (lead->shared_steps != NULL) return HR_OK;

    const hr_buffer *shared = &lead->steps[0].node->share.read->steps;
    hr_step *steps = HR_ARENA_NEW(&graph->arena, hr_step, HR_BUFFER_COUNT(shared, hr_shared_step));
    if (steps == NULL) return HR_FAIL_MEMORY(err);
    lead->shared_steps = steps;
    HR_FOR_EACH_ITEM (hr_shared_step, each, shared)
        HR_TRY(fill_step(graph, &each->node, steps++, err));
    return HR_OK;
}

/* A dead letter has its whole record, whatever the query reads of it. NULL if out of memory. */
static const hr_usage *usage_of(hr_graph *graph, const hr_node *scan) {
    const hr_source_vtable *source = scan->scan.source;
    if (!graph->has_letter_sink || source->content_column == NULL) return scan->usage;
    const hr_type *schema = scan->schema;
    hr_usage *usage = HR_ARENA_NEW(&graph->arena, hr_usage, 1);
    const hr_usage **fields = HR_ARENA_ARRAY(&graph->arena, const hr_usage *, schema->field_count);
    if (usage == NULL || fields == NULL) return NULL;
    for (uint32_t i = 0; i < schema->field_count; i++) fields[i] = hr_usage_field(scan->usage, i);
    fields[hr_type_find_field(schema, source->content_column, 0)] = &hr_usage_all;
    if (source->key_column != NULL)
        fields[hr_type_find_field(schema, source->key_column, 0)] = &hr_usage_all;
    usage->fields = fields;
    return usage;
}

hr_status hr_graph_open_source(hr_graph *graph, hr_level *reader, hr_text position, hr_text journal,
                               hr_error *err) {
    const hr_flow_spec *spec = graph->commons.spec;
    const hr_node *scan =
        (reader->next_branch != NULL ? reader->shared_steps : reader->steps)->node;
    hr_source_context *context = &reader->source_context;
    *context =
        (hr_source_context){.usage = usage_of(graph, scan),
                            .tracks_idleness = spec->is_real_time &&
                                               (spec->outline.uses_watermark || spec->feed != NULL),
                            .position = position,
                            .journal = journal};
    if (context->usage == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(describe_lanes(graph, reader, scan->scan.config, &context->connector, err));
    if (scan->scan.source->open(context, &reader->source, err) != HR_OK)
        return hr_error_locate(err, scan->place);
    reader->source_vtable = scan->scan.source;
    return HR_OK;
}

void hr_graph_start(hr_graph *graph) {
    /* Only now is it known which readers share a read. */
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages)
        if ((*each)->letters != NULL)
            hr_letters_connect((*each)->letters, graph->letter_writer.lanes[(*each)->lane]);
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages)
        if ((*each)->level->lead == NULL) hr_task_start((*each)->task);
}

static void stop_stages(hr_graph *graph) {
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages) hr_task_stop((*each)->task);
}

void hr_graph_name_culprit(hr_graph *graph, hr_error *err) {
    stop_stages(graph);
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages) {
        const hr_culprit *culprit = &(*each)->culprit;
        /* Several stages may have failed, each in its own way. */
        if (culprit->reader == NULL || strcmp((*each)->error.message, err->message) != 0) continue;
        const hr_level *level = culprit->reader->level;
        if (level->lead != NULL) level = level->lead;
        if (level->source_vtable == NULL || level->source_vtable->describe == NULL) return;
        hr_buffer text = {0};
        level->source_vtable->describe(level->source, culprit->reader->lane, culprit->origin,
                                       &text);
        if (hr_buffer_terminate(&text) != NULL) hr_error_suffix(err, " (at %s)", text.data);
        hr_buffer_free(&text);
        return;
    }
}

void hr_graph_close(hr_graph *graph) {
    const hr_stage_commons *commons = &graph->commons;
    stop_stages(graph);
    if (graph->has_sink) commons->spec->sink->close(commons->sink);
    if (graph->has_letter_sink) commons->spec->dead_letters.sink->close(commons->letter_sink);
    HR_FOR_EACH_READER (level, graph)
        if (level->source_vtable != NULL) level->source_vtable->close(level->source);
    HR_FOR_EACH_ITEM (hr_stage *, each, &graph->stages) hr_stage_free(*each);
    HR_FOR_EACH_ITEM (hr_channel *, each, &graph->channels) hr_channel_free(*each);
    hr_buffer_free(&graph->stages);
    hr_buffer_free(&graph->channels);
    hr_arena_free(&graph->arena);
    hr_arena_free(&graph->scratch);
}

void hr_graph_wake_readers(const hr_graph *graph) {
    HR_FOR_EACH_SOURCE (level, graph)
        HR_FOR_EACH_STAGE (stage, level) hr_task_wake(stage->task);
}
