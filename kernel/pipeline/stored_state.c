/* The stored layout gives an aggregate node. Its operator is restored as one lane, and then told
 * that the input has ended, so that it gives out every group, a batch at a time. A flow in parts
 * has one for each shard. */
#include "kernel/pipeline/stored_state.h"

#include "kernel/pipeline/inspect.h"
#include "kernel/pipeline/storage.h"

struct hr_stored_state {
    const hr_registry *registry;
    const hr_operator_vtable *vtable;
    hr_arena arena;
    hr_inspection inspection; /* The node's names and types live in its manifest. */
    hr_disk *disk;
    hr_node *scan;
    void *operations[HR_MAX_SHARDS];
    uint32_t segment, shard_count; /* The count is 0 until an aggregate is found. */
    uint32_t next_shard;           /* To be read. */
    hr_eval eval;
};

static hr_status open_rows(const hr_source_context *context, void **self, HR_UNUSED hr_error *err) {
    hr_stored_state *state = *self = (void *)context->connector.config;
    for (uint32_t i = 0; i < state->shard_count; i++)
        (void)state->vtable->advance(state->operations[i], HR_END_OF_TIME);
    return HR_OK;
}

static hr_status plan_rows(HR_UNUSED void *self, bool *has_input, HR_UNUSED hr_error *err) {
    *has_input = true;
    return HR_OK;
}

static hr_status read_rows(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                           hr_read_state *read_state, hr_error *err) {
    hr_stored_state *state = self;
    *read_state = HR_READ_DONE;
    if (lane > 0 || state->next_shard == state->shard_count) return HR_OK;
    state->eval.arena = arena;
    state->eval.err = err;
    bool has_more = false;
    HR_TRY(state->vtable->emit(state->operations[state->next_shard], &state->eval, false, out,
                               &has_more));
    state->next_shard += !has_more;
    if (state->next_shard < state->shard_count) *read_state = HR_READ_AGAIN;
    return HR_OK;
}

static void close_rows(HR_UNUSED void *self) {}

static const hr_source_vtable state_source = {
    .name = "state",
    .open = open_rows,
    .plan = plan_rows,
    .read = read_rows,
    .close = close_rows,
};

/* Its arguments are never evaluated. Their types choose the accumulator. */
static hr_status bind_call(hr_binding *binding, const hr_layout_item *item, hr_expr **out) {
    const uint32_t count = item->type->field_count;
    hr_expr **args = HR_ARENA_ARRAY(binding->arena, hr_expr *, count);
    if (args == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < count; i++)
        args[i] = hr_expr_column(binding, i, item->type->fields[i].type, hr_nowhere());
    *out = hr_expr_call(binding, item->function, args, count, hr_nowhere());
    if (*out == NULL) return binding->err->status;
    const hr_accumulator *accumulator = (*out)->data;
    if ((*out)->kind == HR_EXPR_CALL && ((*out)->function->flags & HR_AGGREGATE) != 0 &&
        item->state_size == (accumulator->save != NULL ? 0 : accumulator->size))
        return HR_OK;
    return HR_FAIL(binding->err, HR_ERR_CHECKPOINT,
                   "the stored state of \"%s\" does not fit this engine's \"%s\"", item->name,
                   item->function);
}

static hr_status build_node(hr_binding *binding, const hr_layout *layout, hr_node **out) {
    hr_arena *arena = binding->arena;
    const hr_aggregate aggregate = {
        .key_count = layout->key_count,
        .calls = HR_ARENA_NEW(arena, hr_expr *, layout->call_count),
        .filters = HR_ARENA_NEW(arena, hr_expr *, layout->call_count),
        .call_count = layout->call_count,
        .time = layout->time,
        .size_us = layout->size_us,
        .slide_us = layout->slide_us,
        .offset_us = layout->offset_us,
        .expires = layout->expires,
    };
    hr_field *fields = HR_ARENA_NEW(arena, hr_field, 1 + layout->key_count + layout->call_count);
    if (fields == NULL || arena->failed) return HR_FAIL_MEMORY(binding->err);
    uint32_t count = 0;
    if (layout->time == HR_TIME_WINDOW) {
        const hr_field ends[] = {{"start", layout->time_key.type}, {"end", layout->time_key.type}};
        fields[count++] = (hr_field){"window", hr_type_struct(arena, ends, 2)};
    }
    if (layout->time == HR_TIME_SESSION)
        fields[count++] = (hr_field){"session_window", layout->time_key.type};
    for (uint32_t i = 0; i < layout->key_count; i++)
        fields[count++] = (hr_field){layout->keys[i].name, layout->keys[i].type};
    for (uint32_t i = 0; i < layout->call_count; i++) {
        HR_TRY(bind_call(binding, &layout->calls[i], &aggregate.calls[i]));
        fields[count++] = (hr_field){layout->calls[i].name, aggregate.calls[i]->type};
    }
    *out = hr_node_new(arena, HR_NODE_AGGREGATE, NULL, hr_type_struct(arena, fields, count),
                       hr_nowhere());
    if (*out == NULL) return HR_FAIL_MEMORY(binding->err);
    (*out)->aggregate = aggregate;
    return HR_OK;
}

typedef struct restoring {
    const hr_stored_state *state;
    uint32_t index; /* Of the aggregate, among the keyed operators. */
    hr_restoration restoration;
    hr_shard shard;
    hr_placement placement;
    hr_node keyed, input; /* As much of them as a placement looks at. */
    hr_arena scratch;
} restoring;

/* Until a part has made a checkpoint of its own, its log has the keys of all shards. */
static bool is_in_shard(void *context, uint64_t hash, hr_text key) {
    restoring *self = context;
    if (!self->scratch.failed) hr_arena_reset(&self->scratch);
    return hr_shard_of_key(&self->placement, self->shard.count, self->index, &self->keyed, hash,
                           key, &self->scratch) == self->shard.index;
}

static hr_status keep_to_shard(restoring *self, const hr_inspected_part *part, hr_arena *arena,
                               hr_error *err) {
    const hr_manifest *stored = hr_store_current(part->store);
    const hr_layout *layout = &stored->layouts[self->index];
    hr_placement *placement = &self->placement;
    self->restoration.keeps = is_in_shard;
    self->restoration.context = self;
    *placement = part->record->placement;
    if (placement->partition_count == 0) return HR_OK;
    if (stored->source_count > 0)
        placement->spreading = hr_stored_spreading(self->state->registry, stored->sources);
    if (placement->spreading == NULL || self->index >= part->record->key_count ||
        placement->keys[self->index] >= layout->key_count)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "this engine can't tell which keys \"%s\" has",
                       hr_store_folder(part->store));
    hr_field *keys = HR_ARENA_NEW(arena, hr_field, layout->key_count);
    if (keys == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < layout->key_count; i++)
        keys[i] = (hr_field){layout->keys[i].name, layout->keys[i].type};
    self->keyed.input = &self->input;
    self->input.schema = hr_type_struct(arena, keys, layout->key_count);
    return self->input.schema == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status restore_block(void *context, uint32_t owner, hr_text block, hr_error *err) {
    const restoring *self = context;
    if (owner != hr_log_keyed_owner(self->index)) return HR_OK;
    HR_TRY(self->state->vtable->restore(&self->restoration, block, err));
    return self->scratch.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* `layout_count` if there is none. */
static uint32_t first_aggregate(const hr_manifest *stored) {
    uint32_t index = 0;
    while (index < stored->layout_count && stored->layouts[index].kind != HR_NODE_AGGREGATE)
        index++;
    return index;
}

/* Why the flow has no state to show, or NULL if it has. */
static const char *lack_of_state(const hr_manifest *stored) {
    if (stored == NULL || stored->epochs == 0) return "it has made no checkpoint yet";
    if (stored->is_complete) return "it is complete";
    return first_aggregate(stored) == stored->layout_count ? "it does not aggregate" : NULL;
}

static void close_operations(hr_stored_state *state, uint32_t first) {
    for (void **each = state->operations + first; each < state->operations + HR_MAX_SHARDS;
         each++) {
        if (*each != NULL) state->vtable->close(*each);
        *each = NULL;
    }
}

static bool has_same_columns(const hr_type *a, const hr_type *b) {
    bool is_same = a->field_count == b->field_count;
    for (uint32_t i = 0; is_same && i < a->field_count; i++)
        is_same = hr_type_equal(a->fields[i].type, b->fields[i].type);
    return is_same;
}

/* The first shard gives the scan its columns. */
static hr_status open_operation(hr_stored_state *state, const hr_inspected_part *part,
                                const hr_layout *layout, hr_error *err) {
    hr_node *node;
    HR_TRY(build_node(&(hr_binding){&state->arena, state->registry, err}, layout, &node));
    const hr_operator_vtable *vtable =
        hr_registry_find(state->registry, HR_ENTRY_OPERATOR, hr_node_operator(node));
    if (vtable == NULL)
        return HR_FAIL(err, HR_ERR_USAGE, "the engine has no \"%s\" operator",
                       hr_node_operator(node));
    if (part->shard.index == 0) {
        state->vtable = vtable;
        state->segment = part->segment;
        state->scan = hr_node_new(&state->arena, HR_NODE_SCAN, NULL, node->schema, hr_nowhere());
        if (state->scan == NULL) return HR_FAIL_MEMORY(err);
        state->scan->scan = (hr_scan){.source = &state_source, .config = state};
    } else if (state->shard_count != part->shard.index || vtable != state->vtable ||
               !has_same_columns(node->schema, state->scan->schema)) {
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "\"%s\" has other columns than the shards before it",
                       hr_store_folder(part->store));
    }
    return vtable->open(&(hr_operator_context){node, .lane_count = 1},
                        &state->operations[part->shard.index], err);
}

static hr_status restore(void *context, const hr_inspected_part *part, hr_error *err) {
    hr_stored_state *state = context;
    const uint32_t shard = part->shard.index;
    if (state->shard_count > 0 && part->segment > state->segment) return HR_OK;
    close_operations(state, shard);
    state->shard_count = HR_MIN(state->shard_count, shard);
    const hr_manifest *stored = hr_store_current(part->store);
    if (lack_of_state(stored) != NULL) return HR_OK;

    restoring task = {state, first_aggregate(stored), .shard = part->shard};
    const hr_layout *layout = &stored->layouts[task.index];
    HR_TRY(open_operation(state, part, layout, err));
    state->shard_count = shard + 1;
    uint32_t *stored_calls = HR_ARENA_ARRAY(&state->arena, uint32_t, layout->call_count);
    if (stored_calls == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < layout->call_count; i++) stored_calls[i] = i;
    task.restoration = (hr_restoration){&state->operations[shard], 1, layout, stored_calls};
    if (part->record != NULL) HR_TRY(keep_to_shard(&task, part, &state->arena, err));
    const hr_status status = hr_store_replay(part->store, restore_block, &task, err);
    hr_arena_free(&task.scratch);
    return status;
}

static hr_status load(hr_stored_state *state, const hr_pipeline *pipeline, const char *flow,
                      hr_error *err) {
    const char *storage = pipeline->engine.storage;
    state->registry = pipeline->registry;
    const char *folder = hr_storage_flow_folder(&state->arena, storage, flow);
    if (folder == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_disk_open(pipeline->engine.loop, &state->disk, err));
    const hr_inspection *found = &state->inspection;
    HR_TRY(hr_inspect(state->disk, folder, restore, state, &state->inspection, err));
    if (!hr_store_has_files(found->parts->store))
        return hr_storage_refuse_flow(state->disk, &state->arena, storage, flow, err);
    HR_FOR_EACH_INSPECTED (each, found)
        if (each->damage.status != HR_OK)
            hr_log(pipeline->host, HR_LOG_WARNING, "%s", each->damage.message);
    if (state->shard_count == 0)
        hr_log(pipeline->host, HR_LOG_NOTICE, "flow \"%s\" has no state to show: %s", flow,
               lack_of_state(hr_store_current(found->parts->store)));
    return HR_OK;
}

hr_status hr_stored_state_load(const hr_pipeline *pipeline, const char *flow, hr_stored_state **out,
                               hr_error *err) {
    hr_stored_state *state = HR_NEW(hr_stored_state, 1);
    if (state == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = load(state, pipeline, flow, err);
    *out = status == HR_OK && state->shard_count > 0 ? state : NULL;
    if (*out == NULL) hr_stored_state_free(state);
    return status;
}

void hr_stored_state_free(hr_stored_state *state) {
    if (state == NULL) return;
    close_operations(state, 0);
    hr_eval_free(&state->eval);
    hr_inspection_close(&state->inspection);
    hr_disk_close(state->disk);
    hr_arena_free(&state->arena);
    hr_free(state);
}

hr_node *hr_stored_state_scan(const hr_stored_state *state) { return state->scan; }
