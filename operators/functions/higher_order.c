/* Functions that apply a lambda to the elements of arrays, or to the entries of maps. */
#include "kernel/plan/lambda.h"
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/ranks.h"

enum { TRANSFORM, FILTER, EXISTS, FORALL, TRANSFORM_KEYS, TRANSFORM_VALUES, MAP_FILTER };

/* ---- All the elements at once ---- */

static bool reads_position(const hr_expr *expr) {
    if (expr->function == &hr_variable_function)
        return hr_column_integer(expr->args[0]->value, 0) == 1;
    for (uint32_t i = 0; i < expr->arg_count; i++)
        if (reads_position(expr->args[i])) return true;
    return false;
}

/* Runs the call's lambda over `variables`, which lie in lists at `offsets`. */
static hr_status apply(const hr_call *call, const int32_t *offsets, hr_frame frame,
                       const hr_column **out) {
    if (offsets == NULL || call->arena->failed) return HR_FAIL_MEMORY(call->eval->err);
    const uint32_t count = frame.variables[0]->length;
    uint32_t *owners = HR_ARENA_NEW(call->arena, uint32_t, count);
    if (owners == NULL) return HR_FAIL_MEMORY(call->eval->err);
    bool is_all_active = (uint32_t)offsets[call->rows] == count;
    for (uint32_t row = 0; row < call->rows; row++) {
        for (int32_t i = offsets[row], end = offsets[row + 1]; i < end; i++) owners[i] = row;
        is_all_active &= hr_mask_has(call->valid, row) || offsets[row] == offsets[row + 1];
    }
    uint64_t *active = is_all_active ? NULL : hr_bitmap_new(call->arena, count, false);
    for (int32_t i = 0; active != NULL && i < offsets[call->rows]; i++)
        hr_bit_put(active, (size_t)i, hr_mask_has(call->valid, owners[i]));
    frame.outer = call->batch;
    frame.owners = owners;
    return hr_evaluate_lambda(call->eval, call->expr->args[call->expr->arg_count - 1], &frame,
                              count, active, out);
}

static const hr_column *positions_in(hr_arena *arena, const hr_column *array) {
    void *values = NULL;
    const uint32_t count = hr_list_elements(array)->length;
    const hr_column *positions = hr_column_new(arena, hr_type_of(HR_INT), count, NULL, &values);
    if (positions == NULL) return NULL;
    memset(values, 0, count * sizeof(int32_t));
    for (uint32_t row = 0; row < array->length; row++) HR_FOR_EACH_ELEMENT(element, array, row)
    ((uint32_t *)values)[element] = element - hr_list_first(array, row);
    return positions;
}

/* Runs the lambda over the first argument: (element, position) or (key, value). */
static hr_status apply_to_list(const hr_call *call, const hr_column **out) {
    const hr_column *list = call->args[0];
    hr_frame frame = {.variables = {hr_list_elements(list)}};
    if (list->type->id == HR_MAP)
        frame = (hr_frame){.variables = {hr_map_keys(list), hr_map_values(list)}};
    else if (reads_position(call->expr->args[1]))
        frame.variables[1] = positions_in(call->arena, list);
    return apply(call, list->offsets, frame, out);
}

static hr_status transform(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    const hr_column *results = NULL;
    HR_TRY(hr_evaluate_lists(lazy, 1, &call));
    HR_TRY(apply_to_list(&call, &results));
    const hr_column *list = call.args[0];
    const int variant = call.expr->function->variant;
    if (variant == TRANSFORM_KEYS) results = hr_entries_new(&call, results, hr_map_values(list));
    if (variant == TRANSFORM_VALUES) results = hr_entries_new(&call, hr_map_keys(list), results);
    *out = hr_list_new(&call, list->offsets, results);
    call.args = NULL; /* The lambda has no value for an error to show. */
    return variant == TRANSFORM_KEYS ? hr_check_map_keys(&call, *out) : HR_OK;
}

/* `state` is a bitmap of the elements to keep. */
static inline const hr_fault *pick_kept(hr_picker *picker, uint32_t row) {
    const uint64_t *const *kept = picker->state;
    HR_FOR_EACH_ELEMENT(element, picker->args[0], row)
    hr_pick_if(picker, element, hr_bit(*kept, element));
    return NULL;
}

static hr_status filter(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    const hr_column *verdicts = NULL;
    HR_TRY(hr_evaluate_lists(lazy, 1, &call));
    HR_TRY(apply_to_list(&call, &verdicts));
    const uint64_t *kept =
        hr_mask_and(call.arena, verdicts->values, verdicts->validity, verdicts->length);
    return hr_pick_lists(&call, pick_kept, (void *)&kept, hr_list_elements(call.args[0]), out);
}

static hr_status zip_with(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    hr_frame frame = {0};
    const hr_column *results = NULL;
    HR_TRY(hr_evaluate_lists(lazy, 2, &call));
    const int32_t *offsets = hr_zip_lists(&call, 2, frame.variables);
    HR_TRY(apply(&call, offsets, frame, &results));
    *out = hr_list_new(&call, offsets, results);
    return HR_OK;
}

/* Lists the keys of either map, with each map's value. False if out of memory. */
static bool match_keys(const hr_call *call, int32_t *offsets, const hr_column **variables) {
    const hr_column *left = call->args[0], *right = call->args[1];
    const hr_column *keys = hr_column_concat(
        call->arena, (const hr_column *[]){hr_map_keys(left), hr_map_keys(right)}, 2);
    hr_element_set set;
    if (keys == NULL || !hr_element_set_open(call->arena, keys, false, &set)) return false;
    const size_t most = keys->length;
    uint32_t *picks = HR_ARENA_ARRAY(call->arena, uint32_t, 4 * most);
    if (picks == NULL) return false;
    uint32_t *const values[] = {picks + most, picks + 2 * most}, *places = picks + 3 * most;
    uint32_t count = 0;
    offsets[0] = 0;
    for (uint32_t row = 0; row < call->rows; row++) {
        if (!hr_element_set_clear(&set, (size_t)hr_list_size(left, row) + hr_list_size(right, row)))
            return false;
        for (uint32_t side = 0; side < 2 && hr_mask_has(call->valid, row); side++) {
            HR_FOR_EACH_ELEMENT(entry, call->args[side], row) {
                const uint32_t key = entry + side * hr_map_keys(left)->length;
                const uint32_t member = hr_element_set_add(&set, key);
                if (member == key) {
                    picks[count] = key;
                    values[0][count] = values[1][count] = HR_NULL_ROW;
                    places[key] = count++;
                }
                if (values[side][places[member]] == HR_NULL_ROW)
                    values[side][places[member]] = entry;
            }
        }
        offsets[row + 1] = (int32_t)count;
    }
    variables[0] = hr_column_gather(call->arena, keys, picks, count);
    variables[1] = hr_column_gather(call->arena, hr_map_values(left), values[0], count);
    variables[2] = hr_column_gather(call->arena, hr_map_values(right), values[1], count);
    return !call->arena->failed;
}

static hr_status map_zip_with(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    hr_frame frame = {0};
    const hr_column *results = NULL;
    HR_TRY(hr_evaluate_lists(lazy, 2, &call));
    int32_t *offsets = HR_ARENA_ARRAY(call.arena, int32_t, (size_t)call.rows + 1);
    if (offsets == NULL || !match_keys(&call, offsets, frame.variables))
        return HR_FAIL_MEMORY(call.eval->err);
    HR_TRY(apply(&call, offsets, frame, &results));
    *out = hr_list_new(&call, offsets, hr_entries_new(&call, frame.variables[0], results));
    return HR_OK;
}

/* ---- One position at a time, in all the rows that have it ---- */

typedef struct march {
    const hr_call *call;
    uint32_t position, count;
    uint32_t *rows; /* Those that are still going. */
    /* For aggregate: each going row's state; those of the others, and where each one's is. */
    const hr_column *states;
    hr_builder *finished;
    uint32_t *places;
    /* For exists and forall. */
    uint64_t *decided, *unsure;
} march;

static const hr_column *next_elements(march *at) {
    const hr_column *array = at->call->args[0];
    hr_arena *arena = at->call->eval->arena;
    uint32_t *picks = HR_ARENA_ARRAY(arena, uint32_t, at->count);
    if (picks == NULL) return NULL;
    for (uint32_t i = 0; i < at->count; i++)
        picks[i] = hr_list_first(array, at->rows[i]) + at->position;
    at->position++;
    return hr_column_gather(arena, hr_list_elements(array), picks, at->count);
}

/* Calls `step` until it has dropped every row. */
static hr_status march_on(march *at, hr_status (*step)(march *at)) {
    const hr_call *call = at->call;
    hr_scratch scratch = hr_scratch_start(call->eval);
    hr_status status = HR_OK;
    while (status == HR_OK && at->count > 0) {
        status = hr_scratch_step(&scratch, at->states != NULL ? &at->states : NULL);
        if (status == HR_OK) status = step(at);
    }
    hr_scratch_end(&scratch);
    return status;
}

static hr_status fold_position(march *at) {
    const hr_call *call = at->call;
    hr_arena *arena = call->eval->arena;
    uint32_t *kept = HR_ARENA_ARRAY(arena, uint32_t, 2 * (size_t)at->count), going = 0, ended = 0;
    if (kept == NULL) return HR_FAIL_MEMORY(call->eval->err);
    uint32_t *const ending = kept + at->count;
    for (uint32_t i = 0; i < at->count; i++) {
        const uint32_t row = at->rows[i];
        if (at->position < hr_list_size(call->args[0], row)) {
            at->rows[going] = row;
            kept[going++] = i;
        } else {
            at->places[row] = at->finished->length + ended;
            ending[ended++] = i;
        }
    }
    if (ended > 0) {
        hr_builder_copy_rows(at->finished, hr_column_gather(arena, at->states, ending, ended), 0,
                             ended);
        at->states = hr_column_gather(arena, at->states, kept, going);
        at->count = going;
    }
    const hr_frame frame = {call->batch, at->rows, {at->states, next_elements(at)}};
    return hr_evaluate_lambda(call->eval, call->expr->args[2], &frame, going, NULL, &at->states);
}

static hr_status aggregate(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    const hr_column *start = NULL;
    HR_TRY(hr_evaluate_lists(lazy, 1, &call));
    HR_TRY(hr_evaluate_argument(&call, 1, call.valid, &start));
    const hr_type *type = call.expr->args[1]->type;
    march at = {&call, .rows = HR_ARENA_ARRAY(call.arena, uint32_t, call.rows),
                .finished = hr_builder_new(call.arena, type, &hr_usage_all, call.rows),
                .places = HR_ARENA_ARRAY(call.arena, uint32_t, call.rows)};
    if (at.rows == NULL || at.finished == NULL || at.places == NULL)
        return HR_FAIL_MEMORY(call.eval->err);
    for (uint32_t row = 0; row < call.rows; row++) at.places[row] = HR_NULL_ROW;
    at.count = hr_mask_rows(call.valid, call.rows, at.rows);
    at.states = hr_column_gather(call.arena, start, at.rows, at.count);
    if (at.states == NULL) return HR_FAIL_MEMORY(call.eval->err);
    HR_TRY(march_on(&at, fold_position));

    const hr_column *results = hr_builder_finish(at.finished);
    if (results == NULL) return HR_FAIL_MEMORY(call.eval->err);
    results = hr_column_gather(call.arena, results, at.places, call.rows);
    if (call.expr->arg_count > 3) {
        hr_mask_rows(NULL, call.rows, at.rows);
        const hr_frame frame = {call.batch, at.rows, {results}};
        HR_TRY(hr_evaluate_lambda(call.eval, call.expr->args[3], &frame, call.rows, call.valid,
                                  &results));
    }
    *out = hr_column_view(call.arena, results, call.expr->type, call.valid);
    return HR_OK;
}

/* Notes the verdict on one of the row's elements. True if it decides the row. */
static inline bool decides(march *at, uint32_t row, const hr_column *verdicts, uint32_t i) {
    if (!hr_column_is_valid(verdicts, i)) {
        hr_bit_set(at->unsure, row);
        return false;
    }
    if (hr_column_bool(verdicts, i) != (at->call->expr->function->variant == EXISTS)) return false;
    hr_bit_set(at->decided, row);
    return true;
}

static hr_status test_position(march *at) {
    const hr_call *call = at->call;
    uint32_t going = 0;
    for (uint32_t i = 0; i < at->count; i++)
        if (at->position < hr_list_size(call->args[0], at->rows[i]) &&
            !hr_bit(at->decided, at->rows[i]))
            at->rows[going++] = at->rows[i];
    at->count = going;
    const hr_frame frame = {call->batch, at->rows, {next_elements(at)}};
    const hr_column *verdicts = NULL;
    HR_TRY(hr_evaluate_lambda(call->eval, call->expr->args[1], &frame, going, NULL, &verdicts));
    for (uint32_t i = 0; i < going; i++) decides(at, at->rows[i], verdicts, i);
    return HR_OK;
}

/* Tests all the elements at once. Only if that fails does it go by position, since an element after
 * the one that decides its row must raise no error. */
static hr_status quantify(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    HR_TRY(hr_evaluate_lists(lazy, 1, &call));
    march at = {&call, .rows = HR_ARENA_ARRAY(call.arena, uint32_t, call.rows),
                .unsure = hr_bitmap_new(call.arena, call.rows, false)};
    *out = hr_booleans_new(&call, at.unsure, &at.decided);
    if (*out == NULL || at.rows == NULL || at.unsure == NULL) return HR_FAIL_MEMORY(call.eval->err);
    const hr_column *verdicts = NULL;
    const hr_status status = apply_to_list(&call, &verdicts);
    if (status == HR_ERR_DATA) {
        at.count = hr_mask_rows(call.valid, call.rows, at.rows);
        HR_TRY(march_on(&at, test_position));
    } else {
        HR_TRY(status);
        HR_FOR_EACH_SET (row, call.valid, call.rows) HR_FOR_EACH_ELEMENT(element, call.args[0], row)
        if (decides(&at, row, verdicts, element)) break;
    }
    /* The two bitmaps become the result's validity and values. */
    for (size_t word = 0; word < hr_bitmap_words(call.rows); word++) {
        at.unsure[word] = (at.decided[word] | ~at.unsure[word]) & hr_mask_word(call.valid, word);
        if (call.expr->function->variant == FORALL) at.decided[word] = ~at.decided[word];
    }
    return HR_OK;
}

/* ---- Binding ---- */

static hr_status bind_list_lambda(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    const bool is_map = variant >= TRANSFORM_KEYS;
    HR_TRY(hr_require_list(binding, call, 0, is_map ? HR_MAP : HR_ARRAY));
    const hr_type *list = call->args[0]->type;
    const hr_type *const types[] = {is_map ? hr_key_type(list) : hr_type_element(list),
                                    is_map ? hr_value_type(list) : hr_type_of(HR_INT)};
    const bool is_test = variant == EXISTS || variant == FORALL;
    HR_TRY(hr_bind_lambda(binding, call, 1, types, is_map ? 2 : 1, is_test ? 1 : 2));
    const hr_type *result = call->args[1]->type;
    if (is_test || variant == FILTER || variant == MAP_FILTER) {
        HR_TRY(hr_require_boolean(binding, call, 1));
        return hr_bind_kernel(binding, call, is_test ? hr_type_of(HR_BOOLEAN) : list, HR_ARGS_LAZY,
                              is_test ? quantify : filter);
    }
    if (variant == TRANSFORM_KEYS) HR_TRY(hr_require_order(binding, call, 1));
    const hr_type *type = variant == TRANSFORM ? hr_type_array(binding->arena, result)
                          : variant == TRANSFORM_KEYS
                              ? hr_type_map(binding->arena, result, types[1])
                              : hr_type_map(binding->arena, types[0], result);
    return hr_bind_kernel(binding, call, type, HR_ARGS_LAZY, transform);
}

static hr_status bind_zip_with(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
    HR_TRY(hr_require_list(binding, call, 1, HR_ARRAY));
    const hr_type *const types[] = {hr_type_element(call->args[0]->type),
                                    hr_type_element(call->args[1]->type)};
    HR_TRY(hr_bind_lambda(binding, call, 2, types, 2, 2));
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, call->args[2]->type),
                          HR_ARGS_LAZY, zip_with);
}

static hr_status bind_map_zip_with(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_list(binding, call, 0, HR_MAP));
    HR_TRY(hr_require_list(binding, call, 1, HR_MAP));
    HR_TRY(hr_coerce_elements(binding, call, 1, HR_WITH_LIST | HR_WIDEN_DECIMALS));
    const hr_type *left = call->args[0]->type;
    const hr_type *const types[] = {hr_key_type(left), hr_value_type(left),
                                    hr_value_type(call->args[1]->type)};
    HR_TRY(hr_bind_lambda(binding, call, 2, types, 3, 3));
    return hr_bind_kernel(binding, call, hr_type_map(binding->arena, types[0], call->args[2]->type),
                          HR_ARGS_LAZY, map_zip_with);
}

static hr_status bind_aggregate(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
    const hr_type *state = call->args[1]->type;
    const hr_type *const types[] = {state, hr_type_element(call->args[0]->type)};
    HR_TRY(hr_bind_lambda(binding, call, 2, types, 2, 2));
    if (!hr_same_shape(state, call->args[2]->type)) {
        hr_error_set(binding->err, HR_ERR_QUERY, call->args[2]->place, "DATATYPE_MISMATCH",
                     "the lambda of \"%s\" gives %s, but its start is %s", call->function->name,
                     hr_type_name(binding->arena, call->args[2]->type),
                     hr_type_name(binding->arena, state));
        return hr_error_hint(binding->err, "Bring them to one type with CAST.");
    }
    HR_TRY(hr_coerce_to(binding, &call->args[2], state));
    if (call->arg_count > 3) HR_TRY(hr_bind_lambda(binding, call, 3, types, 1, 1));
    return hr_bind_kernel(binding, call, call->args[call->arg_count - 1]->type, HR_ARGS_LAZY,
                          aggregate);
}

const hr_function hr_higher_order_functions[] = {
    {"transform", 2, 2, bind_list_lambda, TRANSFORM, HR_TAKES_LAMBDAS,
     "transform(array, (e[, index]) -> value)",
     "An array of the lambda's value for each element. `index` counts from 0."},
    {"filter", 2, 2, bind_list_lambda, FILTER, HR_TAKES_LAMBDAS,
     "filter(array, (e[, index]) -> condition)", "The elements for which the condition is true."},
    {"exists", 2, 2, bind_list_lambda, EXISTS, HR_TAKES_LAMBDAS, "exists(array, e -> condition)",
     "The conditions of all the elements, joined by `OR`."},
    {"forall", 2, 2, bind_list_lambda, FORALL, HR_TAKES_LAMBDAS, "forall(array, e -> condition)",
     "The conditions of all the elements, joined by `AND`."},
    {"aggregate", 3, 4, bind_aggregate, 0, HR_TAKES_LAMBDAS,
     "aggregate(array, start, (state, e) -> state[, state -> result])",
     "Folds the elements, in order, into a state of the type of `start`."},
    {"reduce", 3, 4, bind_aggregate, 0, HR_TAKES_LAMBDAS,
     "reduce(array, start, (state, e) -> state[, state -> result])", "The same as `aggregate`."},
    {"zip_with", 3, 3, bind_zip_with, 0, HR_TAKES_LAMBDAS, "zip_with(a, b, (x, y) -> value)",
     "An array of the lambda's value for each position. NULLs pad the shorter array."},
    {"transform_keys", 2, 2, bind_list_lambda, TRANSFORM_KEYS, HR_TAKES_LAMBDAS,
     "transform_keys(map, (k, v) -> key)",
     "The map with new keys. A NULL or repeated key is an error."},
    {"transform_values", 2, 2, bind_list_lambda, TRANSFORM_VALUES, HR_TAKES_LAMBDAS,
     "transform_values(map, (k, v) -> value)", "The map with new values."},
    {"map_filter", 2, 2, bind_list_lambda, MAP_FILTER, HR_TAKES_LAMBDAS,
     "map_filter(map, (k, v) -> condition)", "The entries for which the condition is true."},
    {"map_zip_with", 3, 3, bind_map_zip_with, 0, HR_TAKES_LAMBDAS,
     "map_zip_with(a, b, (k, x, y) -> value)",
     "A map of the keys of either map. `x` or `y` is NULL where its map lacks the key."},
    {NULL},
};
