/* Three-valued logic and tests for NULL, 64 rows at a time. */
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"

enum { AND, OR, NOT };
enum { IS_NULL, IS_NOT_NULL };

/* One false operand settles AND, and one true operand settles OR. Later operands are computed only
 * for the rows that are still open. */
static hr_status combine(const hr_call *call, const hr_column **out) {
    const size_t words = hr_bitmap_words(call->rows);
    const uint64_t flip = call->expr->function->variant == AND ? ~UINT64_C(0) : 0;
    uint64_t *open = hr_mask_copy(call->arena, call->valid, call->rows);
    uint64_t *known = hr_bitmap_new(call->arena, call->rows, true), *bits = NULL;
    *out = open == NULL || known == NULL ? NULL : hr_booleans_new(call, known, &bits);
    if (*out == NULL) return HR_OK;

    for (uint32_t i = 0; i < call->expr->arg_count && !hr_mask_is_empty(open, call->rows); i++) {
        const hr_column *operand = NULL;
        HR_TRY(hr_evaluate_argument(call, i, i == 0 ? call->valid : open, &operand));
        for (size_t word = 0; word < words; word++) {
            const uint64_t present = hr_mask_word(operand->validity, word);
            open[word] &= ~(present & (HR_VALUES(operand, uint64_t)[word] ^ flip));
            known[word] &= present;
        }
    }
    for (size_t word = 0; word < words; word++) {
        bits[word] = ~open[word] ^ flip;
        known[word] |= ~open[word];
    }
    return HR_OK;
}

/* A column without NULLs of the bits in `mask`, or of their opposites. */
static const hr_column *from_mask(const hr_call *call, const uint64_t *mask, bool flipped) {
    uint64_t *bits = NULL;
    const hr_column *column = hr_booleans_new(call, NULL, &bits);
    for (size_t word = 0; column != NULL && word < hr_bitmap_words(call->rows); word++)
        bits[word] = flipped ? ~hr_mask_word(mask, word) : hr_mask_word(mask, word);
    return column;
}

static hr_status negate(const hr_call *call, const hr_column **out) {
    *out = from_mask(call, call->args[0]->values, true);
    return HR_OK;
}

static hr_status test_null(const hr_call *call, const hr_column **out) {
    *out = from_mask(call, call->args[0]->validity, call->expr->function->variant == IS_NULL);
    return HR_OK;
}

static hr_status bind_logic(hr_binding *binding, hr_expr *call) {
    const hr_type *boolean = hr_type_of(HR_BOOLEAN);
    for (uint32_t arg = 0; arg < call->arg_count; arg++)
        HR_TRY(hr_coerce_argument(binding, call, arg, boolean));
    if (call->function->variant == NOT)
        return hr_bind_kernel(binding, call, boolean, HR_ARGS_STRICT, negate);
    return hr_bind_kernel(binding, call, boolean, HR_ARGS_LAZY, combine);
}

static hr_status bind_null_test(hr_binding *binding, hr_expr *call) {
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_NULLABLE, test_null);
}

const hr_function hr_logic_functions[] = {
    {"and", 2, HR_MANY_ARGS, bind_logic, AND, 0, "a AND b",
     "False if either is, else NULL if either is. `b` is not computed where `a` is false."},
    {"or", 2, HR_MANY_ARGS, bind_logic, OR, 0, "a OR b",
     "True if either is, else NULL if either is. `b` is not computed where `a` is true."},
    {"not", 1, 1, bind_logic, NOT, 0, "NOT a", "The opposite truth value."},
    {"isnull", 1, 1, bind_null_test, IS_NULL, 0, "a IS NULL, isnull(a)", "Whether it is NULL."},
    {"isnotnull", 1, 1, bind_null_test, IS_NOT_NULL, 0, "a IS NOT NULL, isnotnull(a)",
     "Whether it is not NULL."},
    {NULL},
};
