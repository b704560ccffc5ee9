/* The stored layout gives an aggregate node. Its operator is restored as one lane, and then told
 * that the input has ended, so that it gives out every group, a batch at a time. */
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
    void *operation;
    uint32_t index; /* Of the aggregate, among the keyed operators. */
    hr_restoration restoration;
    hr_eval eval;
};

static hr_status open_rows(const hr_source_context *context, void **self, HR_UNUSED hr_error *err) {
    hr_stored_state *state = *self = (void *)context->connector.config;
    (void)state->vtable->advance(state->operation, HR_END_OF_TIME);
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
    if (lane > 0) return HR_OK;
    state->eval.arena = arena;
    state->eval.err = err;
    bool has_more = false;
    HR_TRY(state->vtable->emit(state->operation, &state->eval, false, out, &has_more));
    if (has_more) *read_state = HR_READ_AGAIN;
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

static hr_status restore_block(void *context, uint32_t owner, hr_text block, hr_error *err) {
    const hr_stored_state *state = context;
    return owner == hr_log_keyed_owner(state->index)
               ? state->vtable->restore(&state->restoration, block, err)
               : HR_OK;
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

static void close_operation(hr_stored_state *state) {
    if (state->operation != NULL) state->vtable->close(state->operation);
    state->operation = NULL;
}

static hr_status restore(void *context, hr_store *store, hr_error *err) {
    hr_stored_state *state = context;
    close_operation(state);
    const hr_manifest *stored = hr_store_current(store);
    if (lack_of_state(stored) != NULL) return HR_OK;

    state->index = first_aggregate(stored);
    const hr_layout *layout = &stored->layouts[state->index];
    hr_node *node;
    HR_TRY(build_node(&(hr_binding){&state->arena, state->registry, err}, layout, &node));
    state->vtable = hr_registry_find(state->registry, HR_ENTRY_OPERATOR, hr_node_operator(node));
    if (state->vtable == NULL)
        return HR_FAIL(err, HR_ERR_USAGE, "the engine has no \"%s\" operator",
                       hr_node_operator(node));
    uint32_t *stored_calls = HR_ARENA_ARRAY(&state->arena, uint32_t, layout->call_count);
    state->scan = hr_node_new(&state->arena, HR_NODE_SCAN, NULL, node->schema, hr_nowhere());
    if (stored_calls == NULL || state->scan == NULL) return HR_FAIL_MEMORY(err);
    state->scan->scan = (hr_scan){.source = &state_source, .config = state};
    for (uint32_t i = 0; i < layout->call_count; i++) stored_calls[i] = i;
    state->restoration = (hr_restoration){&state->operation, 1, layout, stored_calls};
    HR_TRY(
        state->vtable->open(&(hr_operator_context){node, .lane_count = 1}, &state->operation, err));
    return hr_store_replay(store, restore_block, state, err);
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
    if (!hr_store_has_files(found->store))
        return hr_storage_refuse_flow(state->disk, &state->arena, storage, flow, err);
    if (found->damage.status != HR_OK)
        hr_log(pipeline->host, HR_LOG_WARNING, "%s", found->damage.message);
    const char *lack = lack_of_state(hr_store_current(found->store));
    if (lack != NULL)
        hr_log(pipeline->host, HR_LOG_NOTICE, "flow \"%s\" has no state to show: %s", flow, lack);
    return HR_OK;
}

hr_status hr_stored_state_load(const hr_pipeline *pipeline, const char *flow, hr_stored_state **out,
                               hr_error *err) {
    hr_stored_state *state = HR_NEW(hr_stored_state, 1);
    if (state == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = load(state, pipeline, flow, err);
    *out = status == HR_OK && state->operation != NULL ? state : NULL;
    if (*out == NULL) hr_stored_state_free(state);
    return status;
}

void hr_stored_state_free(hr_stored_state *state) {
    if (state == NULL) return;
    close_operation(state);
    hr_eval_free(&state->eval);
    hr_store_close(state->inspection.store);
    hr_disk_close(state->disk);
    hr_arena_free(&state->arena);
    hr_free(state);
}

hr_node *hr_stored_state_scan(const hr_stored_state *state) { return state->scan; }
