/* Aggregates of booleans and of bits. */
#include "operators/functions/accumulator.h"
#include "operators/functions/functions.h"

enum { AND, OR, XOR };

/* Every row is true if the least is. */
static hr_status bind_boolean(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_BOOLEAN)));
    const char *name = call->function->variant == AND ? "min" : "max";
    return hr_bind_as(binding, call, hr_expr_call(binding, name, call->args, 1, call->place));
}

typedef struct bits {
    int64_t value, count;
} bits;

static inline void combine(bits *state, int variant, int64_t value, int64_t count) {
    state->value = variant == XOR                       ? state->value ^ value
                   : variant == AND && state->count > 0 ? state->value & value
                                                        : state->value | value;
    state->count += count;
}

HR_UPDATE(update_bits, bits, int64_t, combine(state, call->expr->function->variant, value, 1))
HR_MERGE(merge_bits, bits,
         if (other->count > 0)
             combine(state, call->expr->function->variant, other->value, other->count))

static hr_status finish_bits(const hr_call *call, char *const *entries, size_t offset,
                             const hr_column **out) {
    hr_builder *builder = hr_result_builder(call);
    if (builder == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t row = 0; row < call->rows; row++) {
        const bits *state = HR_STATE(bits, entries[row], offset);
        if (state->count == 0)
            hr_builder_null(builder);
        else
            hr_builder_integer(builder, state->value);
    }
    *out = hr_builder_finish(builder);
    return HR_OK;
}

static hr_status bind_bits(hr_binding *binding, hr_expr *call) {
    static const hr_accumulator accumulator = {sizeof(bits), update_bits, merge_bits, finish_bits};
    const hr_type *type = call->args[0]->type;
    if (type->id == HR_VOID) type = hr_type_of(HR_INT);
    if (!hr_type_is_integer(type)) return hr_refuse_argument(binding, call, 0, "an integer");
    HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_BIGINT)));
    return hr_bind_accumulator(binding, call, type, &accumulator);
}

const hr_function hr_truth_functions[] = {
    {"bool_and", 1, 1, bind_boolean, AND, HR_AGGREGATE, "bool_and(condition)",
     "Whether it is true in every row where it is not NULL."},
    {"every", 1, 1, bind_boolean, AND, HR_AGGREGATE, "every(condition)", "The same as `bool_and`."},
    {"bool_or", 1, 1, bind_boolean, OR, HR_AGGREGATE, "bool_or(condition)",
     "Whether it is true in some row."},
    {"any", 1, 1, bind_boolean, OR, HR_AGGREGATE, "any(condition)", "The same as `bool_or`."},
    {"some", 1, 1, bind_boolean, OR, HR_AGGREGATE, "some(condition)", "The same as `bool_or`."},
    {"bit_and", 1, 1, bind_bits, AND, HR_AGGREGATE, "bit_and(a)", "The bitwise AND of integers."},
    {"bit_or", 1, 1, bind_bits, OR, HR_AGGREGATE, "bit_or(a)", "The bitwise OR of integers."},
    {"bit_xor", 1, 1, bind_bits, XOR, HR_AGGREGATE, "bit_xor(a)", "The bitwise XOR of integers."},
    {NULL},
};
