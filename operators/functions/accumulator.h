/* accumulator.h: the loops that aggregate functions share.
 *
 * A function gives the work of one row as a statement over `state`, and a macro here makes a member
 * of its hr_accumulator. The statement may return a failure. */
#pragma once

#include "operators/functions/loops.h"

/* States are aligned only to 8 bytes. */
typedef hr_int128 hr_loose_int128 __attribute__((aligned(8)));

#define HR_STATE(S, entry, offset) ((S *)((entry) + (offset)))

/* `step` adds `value`, the first argument in `row`. */
#define HR_UPDATE(name, S, T, step)                                                    \
    static hr_status name(const hr_call *call, char *const *entries, size_t offset,    \
                          HR_UNUSED size_t *heap_bytes) {                              \
        const uint32_t rows = call->rows;                                              \
        const uint64_t *const valid = call->valid;                                     \
        const T *const values = HR_VALUES(call->args[0], T);                           \
        if (call->is_one_group) {                                                      \
            S copy = *HR_STATE(S, entries[0], offset); /* It can stay in registers. */ \
            S *const state = &copy;                                                    \
            HR_FOR_EACH_SET (row, valid, rows) {                                       \
                const T value = values[row];                                           \
                step;                                                                  \
            }                                                                          \
            *HR_STATE(S, entries[0], offset) = copy;                                   \
            return HR_OK;                                                              \
        }                                                                              \
        HR_FOR_EACH_SET (row, valid, rows) {                                           \
            S *const state = HR_STATE(S, entries[row], offset);                        \
            const T value = values[row];                                               \
            step;                                                                      \
        }                                                                              \
        return HR_OK;                                                                  \
    }

/* `step` adds the state `other`. */
#define HR_MERGE(name, S, step)                                                         \
    static hr_status name(const hr_call *call, char *const *entries, char *const *from, \
                          size_t offset, HR_UNUSED size_t *heap_bytes) {                \
        const uint32_t rows = call->rows;                                               \
        for (size_t row = 0; row < rows; row++) {                                       \
            S *const state = HR_STATE(S, entries[row], offset);                         \
            const S *const other = HR_STATE(S, from[row], offset);                      \
            step;                                                                       \
        }                                                                               \
        return HR_OK;                                                                   \
    }

/* `step` sets `*result`, unless `is_null` holds. */
#define HR_FINISH(name, S, R, is_null, step)                                                   \
    static hr_status name(const hr_call *call, char *const *entries, size_t offset,            \
                          const hr_column **out) {                                             \
        const uint32_t rows = call->rows;                                                      \
        void *values = NULL;                                                                   \
        uint64_t *validity = NULL;                                                             \
        hr_column *column = hr_column_new(call->arena, call->expr->type, rows, NULL, &values); \
        if (column == NULL) return HR_FAIL_MEMORY(call->eval->err);                            \
        for (size_t row = 0; row < rows; row++) {                                              \
            const S *const state = HR_STATE(S, entries[row], offset);                          \
            R *const result = (R *)values + row;                                               \
            if (HR_LIKELY(!(is_null))) {                                                       \
                step;                                                                          \
                continue;                                                                      \
            }                                                                                  \
            if (validity == NULL) validity = hr_bitmap_new(call->arena, rows, true);           \
            if (validity == NULL) return HR_FAIL_MEMORY(call->eval->err);                      \
            hr_bit_clear(validity, row);                                                       \
            *result = 0;                                                                       \
        }                                                                                      \
        column->validity = validity;                                                           \
        *out = column;                                                                         \
        return HR_OK;                                                                          \
    }

/* Ends the bind of an aggregate that skips NULLs. */
static inline hr_status hr_bind_accumulator(hr_binding *binding, hr_expr *call, const hr_type *type,
                                            const hr_accumulator *accumulator) {
    call->data = accumulator;
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, NULL);
}

/* The value of an argument that must be a constant. */
static inline hr_status hr_constant_argument(hr_binding *binding, const hr_expr *call, uint32_t arg,
                                             const hr_column **value) {
    if (!hr_expr_is_constant(call->args[arg]))
        return HR_FAIL_QUERY(binding->err, call->args[arg]->place, "DATATYPE_MISMATCH",
                             "argument %u of \"%s\" must be a constant", arg + 1,
                             call->function->name);
    return hr_expr_constant(binding, call->args[arg], "it", value);
}
