/* list.h: what the functions of arrays and maps share.
 *
 * Most of them only choose elements. Such a function is a step that lists one row's picks, which
 * are rows of a source column, and one gather then copies the values, whatever their type. */
#pragma once

#include "operators/functions/loops.h"

/* How many elements one call may add to those that it is given, in one batch. */
#define HR_MAX_NEW_ELEMENTS ((size_t)1 << 26)

extern const hr_fault hr_too_many_elements, hr_index_of_zero;
extern const hr_fault hr_null_list; /* A step's way to say that its row is NULL. */

static inline uint32_t hr_list_first(const hr_column *list, uint32_t row) {
    return (uint32_t)list->offsets[row];
}
static inline uint32_t hr_list_end(const hr_column *list, uint32_t row) {
    return (uint32_t)list->offsets[row + 1];
}
static inline uint32_t hr_list_size(const hr_column *list, uint32_t row) {
    return hr_list_end(list, row) - hr_list_first(list, row);
}
static inline const hr_column *hr_list_elements(const hr_column *list) { return list->children[0]; }
static inline const hr_column *hr_map_keys(const hr_column *map) {
    return map->children[0]->children[0];
}
static inline const hr_column *hr_map_values(const hr_column *map) {
    return map->children[0]->children[1];
}
static inline const hr_type *hr_key_type(const hr_type *map) {
    return hr_type_element(map)->fields[0].type;
}
static inline const hr_type *hr_value_type(const hr_type *map) {
    return hr_type_element(map)->fields[1].type;
}

#define HR_FOR_EACH_ELEMENT(element, list, row)                                                  \
    for (uint32_t element = hr_list_first(list, row), end_of_##element = hr_list_end(list, row); \
         element < end_of_##element; element++)

/* ---- Making columns. Each returns NULL if out of memory, or given a NULL column. ---- */

/* A list of the call's type, NULL in the rows that the call's mask lacks. */
const hr_column *hr_list_new(const hr_call *call, const int32_t *offsets,
                             const hr_column *elements);
/* The entries of a map of the call's type. */
const hr_column *hr_entries_new(const hr_call *call, const hr_column *keys,
                                const hr_column *values);
/* The elements of all the call's arguments, which are lists of one type, end to end. */
const hr_column *hr_all_elements(const hr_call *call);
/* Pads each row's lists with NULLs to its longest. Gives the offsets, and each one's elements. */
const int32_t *hr_zip_lists(const hr_call *call, uint32_t count, const hr_column **zipped);

/* For a lazy kernel: `call` is `lazy` as if it were strict, and had only `count` arguments. */
hr_status hr_evaluate_lists(const hr_call *lazy, uint32_t count, hr_call *call);
/* The kernel of concat, for arrays or maps. */
hr_status hr_concat_lists(const hr_call *call, const hr_column **out);
/* Fails if a row of `map` that matters has a NULL or repeated key. A NULL `map` is out of memory.
 */
hr_status hr_check_map_keys(const hr_call *call, const hr_column *map);

/* ---- Picking ---- */

typedef struct hr_picker {
    const hr_call *call;
    const hr_column *const *args;
    void *state;     /* The kernel's own. */
    uint32_t *picks; /* Rows of the source, or HR_NULL_ROW. */
    size_t count, capacity, limit;
    int32_t *offsets;
    uint64_t *validity;
} hr_picker;

/* Appends one row's picks and returns NULL, or returns why there are none. */
typedef const hr_fault *hr_pick_step(hr_picker *picker, uint32_t row);

bool hr_picker_grow(hr_picker *picker, size_t more);
/* There is room from the start for each row of the source once. A step that may pick more asks. */
static inline bool hr_picker_reserve(hr_picker *picker, size_t more) {
    return more <= picker->capacity - picker->count || hr_picker_grow(picker, more);
}
static inline void hr_pick(hr_picker *picker, uint32_t element) {
    picker->picks[picker->count++] = element;
}
static inline void hr_pick_if(hr_picker *picker, uint32_t element, bool is_picked) {
    picker->picks[picker->count] = element;
    picker->count += is_picked;
}
static inline void hr_pick_run(hr_picker *picker, uint32_t first, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) picker->picks[picker->count + i] = first + i;
    picker->count += count;
}

bool hr_picker_start(const hr_call *call, const hr_column *source, void *state, hr_picker *picker);
hr_status hr_picker_fault(hr_picker *picker, uint32_t row, const hr_fault *fault);
const hr_column *hr_picker_finish(const hr_picker *picker, const hr_column *source);

/* Runs `step` over the rows that matter. A NULL `source` is reported as out of memory. */
static inline __attribute__((always_inline)) hr_status
hr_pick_lists(const hr_call *call, hr_pick_step *step, void *state, const hr_column *source,
              const hr_column **out) {
    hr_picker picker;
    if (!hr_picker_start(call, source, state, &picker)) return HR_FAIL_MEMORY(call->eval->err);
    const uint64_t *const valid = call->valid;
    for (uint32_t row = 0, rows = call->rows; row < rows; row++) {
        const hr_fault *fault = hr_mask_has(valid, row) ? step(&picker, row) : NULL;
        if (HR_UNLIKELY(fault != NULL)) HR_TRY(hr_picker_fault(&picker, row, fault));
        picker.offsets[row + 1] = (int32_t)picker.count;
    }
    *out = hr_picker_finish(&picker, source);
    return HR_OK;
}

/* Makes `step`_kernel, which picks among the first argument's elements. */
#define HR_PICK_KERNEL(step)                                                          \
    static hr_status step##_kernel(const hr_call *call, const hr_column **out) {      \
        return hr_pick_lists(call, step, NULL, hr_list_elements(call->args[0]), out); \
    }

/* ---- Binding ---- */

/* Refuses an argument that is not an HR_ARRAY, or not an HR_MAP. */
hr_status hr_require_list(hr_binding *binding, const hr_expr *call, uint32_t arg, hr_type_id id);
/* The same, but takes a bare NULL as one. */
hr_status hr_coerce_list(hr_binding *binding, hr_expr *call, uint32_t arg, hr_type_id id);

typedef enum hr_element_coercion {
    HR_WITH_VALUE = 0,
    HR_WITH_LIST = 1,      /* The other argument is a list too. */
    HR_WIDEN_DECIMALS = 2, /* Spark's other functions want a decimal to hold both already. */
} hr_element_coercion;

/* Brings the elements of the first argument, or its keys, to one type with argument `arg`. Unlike a
 * comparison, this never parses a string. `how` is a set of hr_element_coercion. */
hr_status hr_coerce_elements(hr_binding *binding, hr_expr *call, uint32_t arg, unsigned how);
/* Refuses an argument that is neither a boolean nor a bare NULL. */
hr_status hr_require_boolean(hr_binding *binding, hr_expr *call, uint32_t arg);
/* Casts to INT an argument that is an integer no wider than that, and refuses any other. */
hr_status hr_require_int(hr_binding *binding, hr_expr *call, uint32_t arg);
