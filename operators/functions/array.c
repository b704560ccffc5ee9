/* Functions that measure, cut, extend or reshape arrays, without comparing their elements. */
#include "kernel/base/machine.h"
#include "kernel/data/key.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/rows.h"

enum { ARRAYS_AND_MAPS, ARRAYS_ONLY };
enum { APPEND, PREPEND, INSERT };

static hr_status count_elements(const hr_call *call, const hr_column **out) {
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, call->rows, NULL, &values);
    if (*out == NULL) return HR_OK;
    int32_t *restrict const sizes = values;
    const int32_t *const offsets = call->args[0]->offsets;
    for (size_t row = 0, rows = call->rows; row < rows; row++)
        sizes[row] = offsets[row + 1] - offsets[row];
    return HR_OK;
}

static hr_status bind_size(hr_binding *binding, hr_expr *call) {
    if (call->function->variant == ARRAYS_ONLY || call->args[0]->type->id != HR_MAP)
        HR_TRY(hr_coerce_list(binding, call, 0, HR_ARRAY));
    return hr_bind_kernel(binding, call, hr_type_of(HR_INT), HR_ARGS_STRICT, count_elements);
}

static inline const hr_fault *slice(hr_picker *picker, uint32_t row) {
    static const hr_fault zero = {"INVALID_PARAMETER_VALUE", "a start of 0",
                                  "The first element is at 1, and the last at -1."},
                          negative = {"INVALID_PARAMETER_VALUE", "a negative length"};
    const int64_t size = hr_list_size(picker->args[0], row);
    const int64_t start = HR_VALUES(picker->args[1], int32_t)[row];
    const int64_t length = HR_VALUES(picker->args[2], int32_t)[row];
    if (start == 0) return &zero;
    if (length < 0) return &negative;
    const int64_t skipped = start > 0 ? start - 1 : size + start;
    if (skipped >= 0 && skipped < size)
        hr_pick_run(picker, hr_list_first(picker->args[0], row) + (uint32_t)skipped,
                    (uint32_t)HR_MIN(length, size - skipped));
    return NULL;
}
HR_PICK_KERNEL(slice)

static inline const hr_fault *reverse(hr_picker *picker, uint32_t row) {
    const hr_column *array = picker->args[0];
    for (uint32_t end = hr_list_end(array, row), first = hr_list_first(array, row); end > first;)
        hr_pick(picker, --end);
    return NULL;
}
HR_PICK_KERNEL(reverse)

static inline const hr_fault *compact(hr_picker *picker, uint32_t row) {
    const uint64_t *validity = hr_list_elements(picker->args[0])->validity;
    HR_FOR_EACH_ELEMENT(element, picker->args[0], row)
    hr_pick_if(picker, element, hr_mask_has(validity, element));
    return NULL;
}
HR_PICK_KERNEL(compact)

/* `state` is a random number, drawn for each batch. */
static inline const hr_fault *shuffle(hr_picker *picker, uint32_t row) {
    uint32_t *picks = picker->picks + picker->count;
    const uint32_t size = hr_list_size(picker->args[0], row);
    hr_pick_run(picker, hr_list_first(picker->args[0], row), size);
    for (uint32_t i = 1; i < size; i++) {
        const uint64_t random = hr_key_hash_mix(*(const uint64_t *)picker->state, picks[i]);
        const uint32_t other = (uint32_t)(random % (i + 1)), moved = picks[i];
        picks[i] = picks[other];
        picks[other] = moved;
    }
    return NULL;
}

static hr_status shuffle_kernel(const hr_call *call, const hr_column **out) {
    uint64_t seed = 0;
    HR_TRY(hr_machine_random(&seed, sizeof seed, call->eval->err));
    return hr_pick_lists(call, shuffle, &seed, hr_list_elements(call->args[0]), out);
}

enum { SLICE, REVERSE, COMPACT, SHUFFLE };

static hr_status bind_reshape(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[] = {slice_kernel, reverse_kernel, compact_kernel,
                                        shuffle_kernel};
    if (call->function->variant == SHUFFLE && call->arg_count > 1)
        return HR_FAIL_QUERY(binding->err, call->place, "UNSUPPORTED_FEATURE",
                             "a seed for \"shuffle\" is not supported");
    HR_TRY(hr_coerce_list(binding, call, 0, HR_ARRAY));
    for (uint32_t i = 1; i < call->arg_count; i++)
        HR_TRY(hr_coerce_argument(binding, call, i, hr_type_of(HR_INT)));
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_STRICT,
                          kernels[call->function->variant]);
}

static void pick_repeated(hr_picker *picker, uint32_t element, int64_t count) {
    for (int64_t i = 0; i < count; i++) hr_pick(picker, element);
}

/* The source is the array's elements, and then each row's new one. */
static inline const hr_fault *insert(hr_picker *picker, uint32_t row) {
    const hr_column *array = picker->args[0];
    const int variant = picker->call->expr->function->variant;
    const int64_t size = hr_list_size(array, row);
    const int64_t position = variant == INSERT   ? HR_VALUES(picker->args[1], int32_t)[row]
                             : variant == APPEND ? -1
                                                 : 1;
    if (position == 0) return &hr_index_of_zero;
    const int64_t at = position > 0 ? position - 1 : size + position + 1;
    const uint32_t before = (uint32_t)HR_MIN(HR_MAX(at, 0), size);
    if (!hr_picker_reserve(picker, (size_t)(HR_MAX(at, size) - HR_MIN(at, 0) + 1)))
        return &hr_too_many_elements;
    hr_pick_run(picker, hr_list_first(array, row), before);
    pick_repeated(picker, HR_NULL_ROW, at - size);
    hr_pick(picker, hr_list_elements(array)->length + row);
    pick_repeated(picker, HR_NULL_ROW, -at);
    hr_pick_run(picker, hr_list_first(array, row) + before, (uint32_t)size - before);
    return NULL;
}

static hr_status insert_kernel(const hr_call *call, const hr_column **out) {
    const uint32_t last = call->expr->arg_count - 1;
    hr_call present = *call;
    for (uint32_t i = 0; i < last; i++)
        present.valid =
            hr_mask_and(call->arena, present.valid, call->args[i]->validity, call->rows);
    const hr_column *const parts[] = {hr_list_elements(call->args[0]), call->args[last]};
    return hr_pick_lists(&present, insert, NULL, hr_column_concat(call->arena, parts, 2), out);
}

static hr_status bind_insert(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
    if (call->function->variant == INSERT) HR_TRY(hr_require_int(binding, call, 1));
    HR_TRY(hr_coerce_elements(binding, call, call->arg_count - 1, HR_WITH_VALUE));
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_NULLABLE, insert_kernel);
}

/* `state` counts the bytes that are repeated. */
static inline const hr_fault *repeat(hr_picker *picker, uint32_t row) {
    const int32_t count = HR_VALUES(picker->args[1], int32_t)[row];
    size_t *bytes = picker->state;
    if (!hr_column_is_valid(picker->args[1], row)) return &hr_null_list;
    if (count <= 0) return NULL;
    *bytes += hr_column_row_bytes(picker->args[0], row) * (size_t)count;
    if (*bytes > HR_MAX_RESULT_BYTES || !hr_picker_reserve(picker, (size_t)count))
        return &hr_too_many_elements;
    pick_repeated(picker, row, count);
    return NULL;
}

static hr_status repeat_kernel(const hr_call *call, const hr_column **out) {
    size_t bytes = 0;
    return hr_pick_lists(call, repeat, &bytes, call->args[0], out);
}

static hr_status bind_repeat(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_int(binding, call, 1));
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, call->args[0]->type),
                          HR_ARGS_NULLABLE, repeat_kernel);
}

/* The inner arrays of a row lie end to end already, so no element moves. */
static hr_status flatten(const hr_call *call, const hr_column **out) {
    const hr_column *outer = call->args[0], *inner = hr_list_elements(outer);
    int32_t *offsets = HR_ARENA_ARRAY(call->arena, int32_t, (size_t)call->rows + 1);
    uint64_t *whole = hr_bitmap_new(call->arena, call->rows, true);
    if (offsets == NULL || whole == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (size_t row = 0; row <= call->rows; row++)
        offsets[row] = inner->offsets[outer->offsets[row]];
    for (uint32_t row = 0; inner->validity != NULL && row < call->rows; row++)
        HR_FOR_EACH_ELEMENT(element, outer, row)
    if (!hr_bit(inner->validity, element)) hr_bit_clear(whole, row);
    *out = hr_column_view(call->arena, hr_list_new(call, offsets, hr_list_elements(inner)),
                          call->expr->type, inner->validity != NULL ? whole : NULL);
    return HR_OK;
}

static hr_status bind_flatten(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id != HR_ARRAY || hr_type_element(type)->id != HR_ARRAY)
        return hr_refuse_argument(binding, call, 0, "an array of arrays");
    return hr_bind_kernel(binding, call, hr_type_element(type), HR_ARGS_STRICT, flatten);
}

static hr_status zip(const hr_call *call, const hr_column **out) {
    const hr_column **fields = NULL;
    hr_column *structs =
        hr_column_new_struct(call->arena, hr_type_element(call->expr->type), 0, NULL, &fields);
    const int32_t *offsets =
        structs == NULL ? NULL : hr_zip_lists(call, call->expr->arg_count, fields);
    if (offsets == NULL) return HR_FAIL_MEMORY(call->eval->err);
    structs->length = (uint32_t)offsets[call->rows];
    *out = hr_list_new(call, offsets, structs);
    return HR_OK;
}

/* The fields are named by position. The binder, which knows the arguments' names, puts those in. */
static hr_status bind_zip(hr_binding *binding, hr_expr *call) {
    hr_field *fields = HR_ARENA_ARRAY(binding->arena, hr_field, call->arg_count);
    if (fields == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < call->arg_count; i++) {
        HR_TRY(hr_coerce_list(binding, call, i, HR_ARRAY));
        fields[i] = (hr_field){hr_arena_printf(binding->arena, "%u", i),
                               hr_type_element(call->args[i]->type)};
    }
    const hr_type *element = hr_type_struct(binding->arena, fields, call->arg_count);
    return hr_bind_kernel(binding, call, hr_type_array(binding->arena, element), HR_ARGS_STRICT,
                          zip);
}

static inline const hr_fault *join(hr_row *row) {
    const hr_column *array = row->args[0], *elements = hr_list_elements(array);
    const hr_text separator = hr_row_text(row, 1);
    const size_t size = hr_list_size(array, row->index);
    if (!hr_row_fits(row,
                     size * (separator.size + (row->arg_count > 2 ? hr_row_text(row, 2).size : 0))))
        return &hr_too_long;
    bool is_first = true;
    HR_FOR_EACH_ELEMENT(element, array, row->index) {
        const bool is_null = !hr_column_is_valid(elements, element);
        if (is_null && row->arg_count == 2) continue;
        if (!is_first) hr_append_padded(row->bytes, separator);
        hr_append_padded(row->bytes,
                         is_null ? hr_row_text(row, 2) : hr_column_text(elements, element));
        is_first = false;
    }
    return hr_give_appended(row);
}
HR_ROW_KERNEL(join)

static hr_status bind_join(hr_binding *binding, hr_expr *call) {
    const hr_type *string = hr_type_of(HR_STRING);
    HR_TRY(hr_coerce_list(binding, call, 0, HR_ARRAY));
    if (hr_type_element(call->args[0]->type)->id > HR_BINARY)
        return hr_refuse_argument(binding, call, 0, "an array of strings");
    HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_array(binding->arena, string)));
    for (uint32_t i = 1; i < call->arg_count; i++) {
        const hr_type_id id = call->args[i]->type->id;
        if (id != HR_STRING && id != HR_VOID) return hr_refuse_argument(binding, call, i, "string");
        HR_TRY(hr_coerce_to(binding, &call->args[i], string));
    }
    return hr_bind_kernel(binding, call, string, HR_ARGS_STRICT, join_kernel);
}

const hr_function hr_array_functions[] = {
    {"size", 1, 1, bind_size, ARRAYS_AND_MAPS, 0, "size(a), cardinality(a)",
     "How many elements an array or a map has. NULL for NULL."},
    {"cardinality", 1, 1, bind_size, ARRAYS_AND_MAPS},
    {"array_size", 1, 1, bind_size, ARRAYS_ONLY, 0, "array_size(array)", "As `size`, for arrays."},
    {"slice", 3, 3, bind_reshape, SLICE, 0, "slice(array, start, length)",
     "Up to `length` elements from `start` on, which counts from 1, or back from -1."},
    {"array_reverse", 1, 1, bind_reshape, REVERSE},
    {"array_compact", 1, 1, bind_reshape, COMPACT, 0, "array_compact(array)",
     "The array without its NULLs."},
    {"shuffle", 1, 2, bind_reshape, SHUFFLE, HR_VOLATILE, "shuffle(array)",
     "The elements in a random order."},
    {"array_append", 2, 2, bind_insert, APPEND, 0, "array_append(array, a)",
     "The array with `a`, even if NULL, at its end."},
    {"array_prepend", 2, 2, bind_insert, PREPEND, 0, "array_prepend(array, a)",
     "The array with `a`, even if NULL, at its start."},
    {"array_insert", 3, 3, bind_insert, INSERT, 0, "array_insert(array, position, a)",
     "The array with `a` at that position, from 1 or back from -1. NULLs fill any gap."},
    {"array_repeat", 2, 2, bind_repeat, 0, 0, "array_repeat(a, count)",
     "An array of `count` copies of `a`."},
    {"flatten", 1, 1, bind_flatten, 0, 0, "flatten(arrays)",
     "The inner arrays end to end. NULL if any is."},
    {"arrays_zip", 0, HR_MANY_ARGS, bind_zip, 0, 0, "arrays_zip(array, ...)",
     "A struct for each position, with NULLs for the shorter arrays. A field is named after its "
     "column, or else numbered from 0."},
    {"array_join", 2, 3, bind_join, 0, 0, "array_join(array, separator[, for_null])",
     "The elements as one string. NULLs are skipped, or written as `for_null`."},
    {NULL},
};
