/* Operators on the bits of integers. */
#include "operators/functions/arithmetic.h"
#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

enum { AND, OR, XOR, NOT };

#define KERNELS(suffix, id, T, U)                     \
    HR_TOTAL_BINARY(and_##suffix, T, T, T, (a) & (b)) \
    HR_TOTAL_BINARY(or_##suffix, T, T, T, a | b)      \
    HR_TOTAL_BINARY(xor_##suffix, T, T, T, a ^ b)     \
    HR_TOTAL_UNARY(not_##suffix, T, T, ~a)

HR_INTEGERS(KERNELS)

static hr_status bind_bitwise(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[][HR_TYPE_IDS] = {
        [AND] = {HR_BY_INTEGER(and)},
        [OR] = {HR_BY_INTEGER(or)},
        [XOR] = {HR_BY_INTEGER(xor)},
        [NOT] = {HR_BY_INTEGER(not )},
    };
    const hr_type *type =
        hr_common_type(binding->arena, call->args[0]->type, call->args[call->arg_count - 1]->type);
    if (type != NULL && type->id == HR_VOID) type = hr_type_of(HR_INT);
    if (type == NULL || !hr_type_is_integer(type))
        return call->arg_count == 1 ? hr_refuse_argument(binding, call, 0, "an integer")
                                    : hr_refuse_operands(binding, call);
    for (uint32_t arg = 0; arg < call->arg_count; arg++)
        HR_TRY(hr_coerce_to(binding, &call->args[arg], type));
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT,
                          kernels[call->function->variant][type->id]);
}

enum { LEFT, RIGHT, RIGHT_UNSIGNED };

/* As in Java, only the low bits of the distance count. */
#define SHIFTS(suffix, T, U)                                                        \
    HR_TOTAL_BINARY(left_##suffix, T, int32_t, T, (U)a << (b & (sizeof a * 8 - 1))) \
    HR_TOTAL_BINARY(right_##suffix, T, int32_t, T, a >> (b & (sizeof a * 8 - 1)))   \
    HR_TOTAL_BINARY(unsigned_##suffix, T, int32_t, T, (U)a >> (b & (sizeof a * 8 - 1)))

SHIFTS(i32, int32_t, uint32_t)
SHIFTS(i64, int64_t, uint64_t)

static hr_status bind_shift(hr_binding *binding, hr_expr *call) {
    static const hr_kernel kernels[][2] = {
        {left_i32, left_i64}, {right_i32, right_i64}, {unsigned_i32, unsigned_i64}};
    const bool is_wide = call->args[0]->type->id == HR_BIGINT;
    return hr_bind_rows(binding, call, is_wide ? "li" : "i", HR_AS_FIRST,
                        kernels[call->function->variant][is_wide]);
}

HR_TOTAL_UNARY(count_bits, int64_t, int32_t, __builtin_popcountll((uint64_t)a))

static hr_status bind_bit_count(hr_binding *binding, hr_expr *call) {
    if (call->args[0]->type->id > HR_BIGINT)
        return hr_refuse_argument(binding, call, 0, "an integer or a boolean");
    HR_TRY(hr_coerce_to(binding, &call->args[0], hr_type_of(HR_BIGINT)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_INT), HR_ARGS_STRICT, count_bits);
}

static const hr_fault *get_bit(hr_row *row) {
    static const hr_fault no_bit = {"INVALID_PARAMETER_VALUE.BIT_POSITION_RANGE",
                                    "a position outside the integer"};
    const hr_column *integers = row->args[0];
    const uint32_t position = (uint32_t)hr_row_int(row, 1);
    if (position >= 8 * hr_type_width(integers->type)) return &no_bit;
    hr_builder_integer(row->out, hr_column_integer(integers, row->index) >> position & 1);
    return NULL;
}

HR_ROW_KERNEL(get_bit)

static hr_status bind_get_bit(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (!hr_type_is_integer(type) && type->id != HR_VOID)
        return hr_refuse_argument(binding, call, 0, "an integer");
    HR_TRY(hr_coerce_argument(binding, call, 1, hr_type_of(HR_INT)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_TINYINT), HR_ARGS_STRICT, get_bit_kernel);
}

const hr_function hr_bitwise_functions[] = {
    {"&", 2, 2, bind_bitwise, AND, 0, "a & b", "The bits set in both integers."},
    {"|", 2, 2, bind_bitwise, OR, 0, "a | b", "The bits set in either integer."},
    {"^", 2, 2, bind_bitwise, XOR, 0, "a ^ b", "The bits set in just one integer."},
    {"~", 1, 1, bind_bitwise, NOT, 0, "~a", "The integer with every bit flipped."},
    {"<<", 2, 2, bind_shift, LEFT, 0, "a << n, shiftleft(a, n)",
     "An int or a bigint moved left by `n` bits, modulo its width."},
    {">>", 2, 2, bind_shift, RIGHT, 0, "a >> n, shiftright(a, n)",
     "Moved right, keeping its sign."},
    {">>>", 2, 2, bind_shift, RIGHT_UNSIGNED, 0, "a >>> n, shiftrightunsigned(a, n)",
     "Moved right, with zeros coming in."},
    {"shiftleft", 2, 2, bind_shift, LEFT},
    {"shiftright", 2, 2, bind_shift, RIGHT},
    {"shiftrightunsigned", 2, 2, bind_shift, RIGHT_UNSIGNED},
    {"bit_count", 1, 1, bind_bit_count, 0, 0, "bit_count(a)",
     "The bits that are set in it as a bigint."},
    {"getbit", 2, 2, bind_get_bit, 0, 0, "getbit(a, n), bit_get(a, n)",
     "Bit `n`, from 0 for the lowest."},
    {"bit_get", 2, 2, bind_get_bit},
    {NULL},
};
