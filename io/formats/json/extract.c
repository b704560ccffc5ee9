/* Each function reads a tape (tape.h) in the place of its text, so equal texts can share a parse.
 */
#include "io/formats/json/extract.h"

#include "io/formats/json/path.h"
#include "kernel/plan/coerce.h"

enum { SPARK_PATH, COLON_PATH };

typedef struct extraction {
    const hr_call *call;
    hr_builder *result;
    hr_json_selection selection;
    hr_buffer scratch;
} extraction;

/* Appends the row's result, or returns false for a NULL. */
typedef bool extractor(extraction *state, uint32_t row);

static inline hr_status extract(const hr_call *call, extractor *step, const hr_column **out) {
    extraction state = {call,
                        hr_builder_new(call->arena, call->expr->type, &hr_usage_all, call->rows),
                        .selection.scratch.arena = call->arena, .scratch.arena = call->arena};
    if (state.result == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        const bool matters = hr_mask_has(call->valid, row);
        const bool has_tape = matters && hr_column_is_valid(call->args[0], row);
        state.selection.tape = has_tape ? hr_json_tape_at(call->args[0], row) : (hr_json_tape){0};
        if (!matters || !step(&state, row)) hr_builder_null(state.result);
        if (!state.selection.is_ambiguous) continue;
        const hr_status status =
            HR_FAIL_ROW(call->eval, call->expr, row, "AMBIGUOUS_REFERENCE_TO_FIELDS",
                        "a name in the JSON path matches two keys that differ in letter case");
        hr_error_hint(call->eval->err, "Write it in brackets, as in value:['Name'].");
        return status;
    }
    *out = hr_builder_finish(state.result);
    return HR_OK;
}

#define KERNEL(step)                                                             \
    static hr_status step##_kernel(const hr_call *call, const hr_column **out) { \
        return extract(call, step, out);                                         \
    }

static hr_status bind_extractor(hr_binding *binding, hr_expr *call, const hr_type *type,
                                hr_kernel kernel) {
    if (type == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < call->arg_count; i++) {
        const hr_type_id id = call->args[i]->type->id;
        if (id == HR_STRING || id == HR_VOID) {
            HR_TRY(hr_coerce_to(binding, &call->args[i], hr_type_of(HR_STRING)));
            continue;
        }
        const hr_status status = hr_refuse_argument(binding, call, i, "string");
        if (id == HR_BINARY) hr_error_hint(binding->err, "Cast it first, as in value::string.");
        return status;
    }
    call->type = type;
    call->kernel = kernel;
    return hr_json_bind_tape(binding, call);
}

static bool at_path(extraction *state, uint32_t row) {
    const hr_expr *expr = state->call->expr;
    const hr_buffer *steps = expr->data;
    if (steps == NULL) {
        if (!hr_json_parse_spark_path(hr_column_text(state->call->args[1], row), &state->scratch))
            return false;
        steps = &state->scratch;
    }
    state->selection.out = &state->result->bytes;
    if (!(expr->function->variant == COLON_PATH
              ? hr_json_select_as_colon
              : hr_json_select_as_spark)(&state->selection, HR_BUFFER_ITEMS(steps, hr_json_step)))
        return false;
    hr_builder_end_bytes(state->result);
    return true;
}
KERNEL(at_path)

static hr_status bind_path(hr_binding *binding, hr_expr *call) {
    const bool is_colon = call->function->variant == COLON_PATH;
    HR_TRY(bind_extractor(binding, call, hr_type_of(HR_STRING), at_path_kernel));
    if (!is_colon && !hr_expr_is_constant(call->args[1])) return HR_OK;
    const hr_column *path = NULL;
    HR_TRY(hr_expr_constant(binding, call->args[1], "the path", &path));
    hr_buffer *steps = HR_ARENA_NEW(binding->arena, hr_buffer, 1);
    if (steps == NULL) return HR_FAIL_MEMORY(binding->err);
    steps->arena = binding->arena;
    if ((is_colon ? hr_json_parse_colon_path : hr_json_parse_spark_path)(hr_column_text(path, 0),
                                                                         steps))
        call->data = steps;
    else if (is_colon)
        return hr_refuse_argument(binding, call, 1, "a JSON path");
    return HR_OK;
}

static bool array_length(extraction *state, HR_UNUSED uint32_t row) {
    const hr_json_node *root = state->selection.tape.root;
    if (root == NULL || !hr_json_is_array(root)) return false;
    int32_t count = 0;
    HR_JSON_FOR_EACH_ELEMENT (element, root) count++;
    hr_builder_int32(state->result, count);
    return true;
}
KERNEL(array_length)

static hr_status bind_array_length(hr_binding *binding, hr_expr *call) {
    return bind_extractor(binding, call, hr_type_of(HR_INT), array_length_kernel);
}

static bool object_keys(extraction *state, HR_UNUSED uint32_t row) {
    const hr_json_tape tape = state->selection.tape;
    if (tape.root == NULL || !tape.root->is_object) return false;
    HR_JSON_FOR_EACH_KEY (key, tape.root) {
        const hr_text name = hr_json_scalar(tape, key, &state->scratch);
        hr_builder_bytes(state->result->children[0], name.data, name.size);
    }
    hr_builder_end_list(state->result);
    return true;
}
KERNEL(object_keys)

static hr_status bind_object_keys(hr_binding *binding, hr_expr *call) {
    return bind_extractor(binding, call, hr_type_array(binding->arena, hr_type_of(HR_STRING)),
                          object_keys_kernel);
}

/* The last value of that key that is not null. */
static const hr_json_node *last_value(extraction *state, hr_text wanted) {
    const hr_json_tape tape = state->selection.tape;
    const hr_json_node *value = NULL;
    if (tape.root == NULL || !tape.root->is_object) return NULL;
    HR_JSON_FOR_EACH_KEY (key, tape.root)
        if (hr_text_equal(hr_json_scalar(tape, key, &state->scratch), wanted) &&
            key[1].kind != HR_JSON_NULL)
            value = key + 1;
    return value;
}

static bool tuple(extraction *state, uint32_t row) {
    for (uint32_t arg = 1; arg < state->call->expr->arg_count; arg++) {
        const hr_column *keys = state->call->args[arg];
        hr_builder *field = state->result->children[arg - 1];
        const hr_json_node *value =
            hr_column_is_valid(keys, row) ? last_value(state, hr_column_text(keys, row)) : NULL;
        if (value == NULL) {
            hr_builder_null(field);
            continue;
        }
        state->selection.out = &field->bytes;
        hr_json_append_selected(&state->selection, value);
        hr_builder_end_bytes(field);
    }
    hr_builder_end_struct(state->result);
    return true;
}
KERNEL(tuple)

static hr_status bind_tuple(hr_binding *binding, hr_expr *call) {
    const uint32_t count = call->arg_count - 1;
    hr_field *fields = HR_ARENA_NEW(binding->arena, hr_field, count);
    if (fields == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < count; i++)
        fields[i] = (hr_field){hr_arena_printf(binding->arena, "c%u", i), hr_type_of(HR_STRING)};
    call->mode = HR_ARGS_NULLABLE;
    return bind_extractor(binding, call, hr_type_struct(binding->arena, fields, count),
                          tuple_kernel);
}

const hr_function hr_json_extract_functions[] = {
    {"get_json_object", 2, 2, bind_path, SPARK_PATH, 0, "get_json_object(text, path)",
     "The part of JSON text at a [path](strings.md#json-paths) such as `$.a[0].b`, as a string."},
    {":", 2, 2, bind_path, COLON_PATH, 0, "text:a[0].b",
     "The part of JSON text at that [path](strings.md#json-paths), as a string."},
    {"json_array_length", 1, 1, bind_array_length, 0, 0, "json_array_length(text)",
     "The number of elements of a JSON array; NULL for any other text."},
    {"json_object_keys", 1, 1, bind_object_keys, 0, 0, "json_object_keys(text)",
     "The keys of a JSON object, in their order; NULL for any other text."},
    /* The one row of the generator json_tuple, as struct<c0, c1, ...>. It is never NULL. */
    {"json_tuple_row", 2, HR_MANY_ARGS, bind_tuple},
    {NULL},
};
