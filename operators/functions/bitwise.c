/* Operators on the bits of integers. */
#include "operators/functions/arithmetic.h"
#include "operators/functions/functions.h"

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

const hr_function hr_bitwise_functions[] = {
    {"&", 2, 2, bind_bitwise, AND, 0, "a & b", "The bits set in both integers."},
    {"|", 2, 2, bind_bitwise, OR, 0, "a | b", "The bits set in either integer."},
    {"^", 2, 2, bind_bitwise, XOR, 0, "a ^ b", "The bits set in just one integer."},
    {"~", 1, 1, bind_bitwise, NOT, 0, "~a", "The integer with every bit flipped."},
    {NULL},
};
