/* Functions that choose among their arguments. Each argument is computed only for the rows that
 * reach it, so a branch that is not taken never fails. */
#include "operators/functions/functions.h"
#include "operators/functions/list.h"

enum { CASE, IF };
enum { NVL2, NULL_IF_ZERO, ZERO_IF_NULL, EQUAL_NULL };

/* Values, and the rows that take them. No row is in two branches; one in none is NULL. */
typedef struct branch {
    const hr_column *values;
    const uint64_t *taken;
} branch;

typedef struct choice {
    branch *branches;
    uint32_t count;
    uint64_t *open; /* The rows that no branch has taken yet. */
} choice;

static bool choice_start(const hr_call *call, choice *chosen) {
    *chosen = (choice){HR_ARENA_ARRAY(call->arena, branch, call->expr->arg_count), 0,
                       hr_mask_copy(call->arena, call->valid, call->rows)};
    if (chosen->branches == NULL || chosen->open == NULL) return false;
    if (call->rows % 64 != 0) chosen->open[call->rows / 64] &= ~(~UINT64_C(0) << call->rows % 64);
    return true;
}

/* Removes from `open`, and returns, the rows that both masks have. NULL if out of memory. */
static const uint64_t *take(const hr_call *call, uint64_t *open, const uint64_t *a,
                            const uint64_t *b) {
    const size_t words = hr_bitmap_words(call->rows);
    uint64_t *taken = HR_ARENA_ARRAY(call->arena, uint64_t, words);
    for (size_t word = 0; taken != NULL && word < words; word++) {
        taken[word] = open[word] & hr_mask_word(a, word) & hr_mask_word(b, word);
        open[word] &= ~taken[word];
    }
    return taken;
}

static inline void copy_rows(char *to, const char *from, uint64_t rows, size_t width) {
    for (; rows != 0; rows &= rows - 1) {
        const size_t offset = (size_t)__builtin_ctzll(rows) * width;
        memcpy(to + offset, from + offset, width);
    }
}

/* Copies the `taken` rows among the 64 of `word`. A constant width makes each a single move. */
static void blend_word(void *values, const hr_column *from, size_t width, size_t word,
                       uint64_t taken) {
    char *to = (char *)values + word * 64 * width;
    const char *source = HR_VALUES(from, char) + word * 64 * width;
    switch (width) {
    case 0: ((uint64_t *)values)[word] |= HR_VALUES(from, uint64_t)[word] & taken; break;
    case 1: copy_rows(to, source, taken, 1); break;
    case 2: copy_rows(to, source, taken, 2); break;
    case 4: copy_rows(to, source, taken, 4); break;
    case 8: copy_rows(to, source, taken, 8); break;
    default: copy_rows(to, source, taken, sizeof(hr_int128));
    }
}

/* For booleans and fixed-width types. */
static const hr_column *blend(const hr_call *call, const choice *chosen) {
    const size_t width = hr_type_width(call->expr->type);
    void *values = NULL;
    uint64_t *validity = hr_bitmap_new(call->arena, call->rows, false);
    const hr_column *column =
        hr_column_new(call->arena, call->expr->type, call->rows, validity, &values);
    if (validity == NULL || column == NULL) return NULL;
    memset(values, 0, call->rows * width);
    for (const branch *from = chosen->branches; from < chosen->branches + chosen->count; from++) {
        for (size_t word = 0; word < hr_bitmap_words(call->rows); word++) {
            validity[word] |= from->taken[word] & hr_mask_word(from->values->validity, word);
            blend_word(values, from->values, width, word, from->taken[word]);
        }
    }
    return column;
}

/* For the types whose rows must be written in order. */
static const hr_column *interleave(const hr_call *call, const choice *chosen) {
    const hr_column **sources = HR_ARENA_NEW(call->arena, const hr_column *, call->rows);
    hr_builder *builder = hr_result_builder(call);
    if (sources == NULL || builder == NULL) return NULL;
    for (const branch *from = chosen->branches; from < chosen->branches + chosen->count; from++)
        for (size_t word = 0; word < hr_bitmap_words(call->rows); word++)
            for (uint64_t rows = from->taken[word] & hr_mask_word(from->values->validity, word);
                 rows != 0; rows &= rows - 1)
                sources[word * 64 + (size_t)__builtin_ctzll(rows)] = from->values;

    const bool is_bytes = hr_type_is_bytes(call->expr->type);
    for (uint32_t row = 0; row < call->rows; row++) {
        if (sources[row] == NULL) {
            hr_builder_null(builder);
        } else if (is_bytes) {
            const hr_text text = hr_column_text(sources[row], row);
            hr_builder_bytes(builder, text.data, text.size);
        } else {
            hr_builder_copy(builder, sources[row], row);
        }
    }
    return hr_builder_finish(builder);
}

static const hr_column *choice_finish(const hr_call *call, const choice *chosen) {
    const hr_type *type = call->expr->type;
    if (chosen->count == 1)
        return hr_column_view(call->arena, chosen->branches[0].values, type,
                              chosen->branches[0].taken);
    const bool is_flat = type->id == HR_BOOLEAN || hr_type_width(type) != 0;
    return is_flat ? blend(call, chosen) : interleave(call, chosen);
}

static hr_status choose_by_condition(const hr_call *call, const hr_column **out) {
    const uint32_t arg_count = call->expr->arg_count;
    choice chosen;
    if (!choice_start(call, &chosen)) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t i = 0; i < arg_count && !hr_mask_is_empty(chosen.open, call->rows); i += 2) {
        const bool is_else = i + 1 == arg_count;
        branch *next = &chosen.branches[chosen.count];
        next->taken = chosen.open;
        if (!is_else) {
            const hr_column *condition = NULL;
            HR_TRY(hr_evaluate_argument(call, i, chosen.open, &condition));
            next->taken = take(call, chosen.open, condition->validity, condition->values);
            if (next->taken == NULL) return HR_FAIL_MEMORY(call->eval->err);
            if (hr_mask_is_empty(next->taken, call->rows)) continue;
        }
        HR_TRY(hr_evaluate_argument(call, is_else ? i : i + 1, next->taken, &next->values));
        chosen.count++;
    }
    *out = choice_finish(call, &chosen);
    return HR_OK;
}

static hr_status choose_first_present(const hr_call *call, const hr_column **out) {
    choice chosen;
    if (!choice_start(call, &chosen)) return HR_FAIL_MEMORY(call->eval->err);
    for (uint32_t i = 0; i < call->expr->arg_count && !hr_mask_is_empty(chosen.open, call->rows);
         i++) {
        branch *next = &chosen.branches[chosen.count];
        const uint64_t *reached = hr_mask_copy(call->arena, chosen.open, call->rows);
        if (reached == NULL) return HR_FAIL_MEMORY(call->eval->err);
        HR_TRY(hr_evaluate_argument(call, i, reached, &next->values));
        next->taken = take(call, chosen.open, next->values->validity, NULL);
        if (next->taken == NULL) return HR_FAIL_MEMORY(call->eval->err);
        if (!hr_mask_is_empty(next->taken, call->rows)) chosen.count++;
    }
    *out = choice_finish(call, &chosen);
    return HR_OK;
}

static hr_status bind_case(hr_binding *binding, hr_expr *call) {
    /* Shifts the ELSE value along, so that every second entry is a result. */
    const uint32_t count = call->arg_count, padded = count + count % 2;
    hr_expr **args = HR_ARENA_ARRAY(binding->arena, hr_expr *, padded);
    if (args == NULL) return HR_FAIL_MEMORY(binding->err);
    for (uint32_t i = 0; i < padded; i++) args[i] = call->args[HR_MIN(i, count - 1)];
    const hr_type *type = NULL;
    HR_TRY(hr_coerce_together(binding, args + 1, padded - 1, 2, "the branches", &type));
    args[count - 1] = args[padded - 1];
    call->args = args;

    for (uint32_t i = 0; i + 1 < count; i += 2) {
        if (args[i]->type->id == HR_VOID && call->function->variant == IF)
            HR_TRY(hr_coerce_to(binding, &args[i], hr_type_of(HR_BOOLEAN)));
        if (args[i]->type->id != HR_BOOLEAN) return hr_refuse_argument(binding, call, i, "boolean");
    }
    return hr_bind_kernel(binding, call, type, HR_ARGS_LAZY, choose_by_condition);
}

static hr_status bind_coalesce(hr_binding *binding, hr_expr *call) {
    const hr_type *type = NULL;
    HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the arguments", &type));
    return hr_bind_kernel(binding, call, type, HR_ARGS_LAZY, choose_first_present);
}

/* `data` is `a = b` over a batch of the two arguments, so neither is computed twice. */
static hr_status null_if_equal(const hr_call *call, const hr_column **out) {
    const hr_batch arguments = {call->rows, 2, call->args};
    const hr_column *equal = NULL;
    HR_TRY(hr_evaluate(call->eval, call->expr->data, &arguments, call->valid, &equal));
    uint64_t *kept = hr_bitmap_new(call->arena, call->rows, true);
    if (kept == NULL || take(call, kept, equal->validity, equal->values) == NULL)
        return HR_FAIL_MEMORY(call->eval->err);
    *out = hr_column_view(call->arena, call->args[0], call->expr->type, kept);
    return HR_OK;
}

static hr_status bind_nullif(hr_binding *binding, hr_expr *call) {
    hr_expr *operands[2];
    for (uint32_t i = 0; i < 2; i++) {
        hr_expr *arg = call->args[i];
        operands[i] =
            arg->kind == HR_EXPR_LITERAL ? arg : hr_expr_column(binding, i, arg->type, arg->place);
    }
    call->data = hr_expr_call(binding, "=", operands, 2, call->place);
    if (call->data == NULL) return binding->err->status;
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_NULLABLE, null_if_equal);
}

/* The functions that are short for other calls. */
static hr_status bind_shorthand(hr_binding *binding, hr_expr *call) {
    static const char *const targets[] = {[NVL2] = "if",
                                          [NULL_IF_ZERO] = "nullif",
                                          [ZERO_IF_NULL] = "coalesce",
                                          [EQUAL_NULL] = "<=>"};
    const int variant = call->function->variant;
    hr_expr *args[3] = {0};
    for (uint32_t i = 0; i < call->arg_count; i++) args[i] = call->args[i];
    if (variant == NVL2) args[0] = hr_expr_call(binding, "isnotnull", args, 1, call->place);
    if (call->arg_count == 1)
        args[1] = hr_expr_integer(binding, hr_type_of(HR_INT), 0, call->place);
    return hr_bind_as(
        binding, call,
        hr_expr_call(binding, targets[variant], args, HR_MAX(call->arg_count, 2), call->place));
}

static hr_status bind_decode(hr_binding *binding, hr_expr *call) {
    hr_expr **branches = call->args + 1;
    for (uint32_t i = 0; i + 2 < call->arg_count; i += 2) {
        branches[i] = hr_expr_call(binding, "<=>", (hr_expr *[]){call->args[0], branches[i]}, 2,
                                   branches[i]->place);
        if (branches[i] == NULL) return binding->err->status;
    }
    return hr_bind_as(binding, call,
                      hr_expr_call(binding, "case", branches, call->arg_count - 1, call->place));
}

static hr_status raise_error(const hr_call *call, const hr_column **out) {
    enum { SHOWN_BYTES = 1000 };
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        const hr_text message = hr_holds_secret(call->expr) ? hr_text_of("[redacted]")
                                : hr_column_is_valid(call->args[0], row)
                                    ? hr_column_text(call->args[0], row)
                                    : hr_text_of("null");
        return HR_FAIL_ROW(call->eval, call->expr, row, "USER_RAISED_EXCEPTION", "%.*s",
                           (int)HR_MIN(message.size, SHOWN_BYTES), message.data);
    }
    *out = hr_column_nulls(call->arena, call->expr->type, call->rows);
    return HR_OK;
}

static hr_status bind_raise_error(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_coerce_argument(binding, call, 0, hr_type_of(HR_STRING)));
    return hr_bind_kernel(binding, call, hr_type_of(HR_VOID), HR_ARGS_NULLABLE, raise_error);
}

static hr_status bind_assert_true(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_boolean(binding, call, 0));
    hr_expr *message =
        call->arg_count > 1
            ? call->args[1]
            : hr_expr_string(binding, hr_text_of("the condition of assert_true is not true"),
                             call->place);
    hr_expr *const args[] = {call->args[0], hr_expr_null(binding, hr_type_of(HR_VOID), call->place),
                             hr_expr_call(binding, "raise_error", &message, 1, call->place)};
    return hr_bind_as(binding, call, hr_expr_call(binding, "if", args, 3, call->place));
}

const hr_function hr_conditional_functions[] = {
    {"case", 2, HR_MANY_ARGS, bind_case, CASE, 0, "CASE [a] WHEN b THEN c ... [ELSE d] END",
     "The value of the first branch that holds. The other branches are not computed."},
    {"if", 3, 3, bind_case, IF, 0, "if(condition, a, b)",
     "`a` where the condition is true, else `b`. The other is not computed."},
    {"coalesce", 1, HR_MANY_ARGS, bind_coalesce, 0, 0, "coalesce(a, ...)",
     "The first argument that is not NULL. Later ones are not computed."},
    {"nvl", 2, 2, bind_coalesce, 0, 0, "nvl(a, b)", "The same as `coalesce(a, b)`."},
    {"ifnull", 2, 2, bind_coalesce, 0, 0, "ifnull(a, b)", "The same as `coalesce(a, b)`."},
    {"nullif", 2, 2, bind_nullif, 0, 0, "nullif(a, b)", "NULL where `a = b`, else `a`."},
    {"nvl2", 3, 3, bind_shorthand, NVL2, 0, "nvl2(a, b, c)",
     "`b` where `a` is not NULL, else `c`."},
    {"nullifzero", 1, 1, bind_shorthand, NULL_IF_ZERO, 0, "nullifzero(a)",
     "The same as `nullif(a, 0)`."},
    {"zeroifnull", 1, 1, bind_shorthand, ZERO_IF_NULL, 0, "zeroifnull(a)",
     "The same as `coalesce(a, 0)`."},
    {"equal_null", 2, 2, bind_shorthand, EQUAL_NULL, 0, "equal_null(a, b)",
     "The same as `a <=> b`."},
    {"decode_search", 3, HR_MANY_ARGS, bind_decode},
    {"raise_error", 1, 1, bind_raise_error, 0, 0, "raise_error(message)",
     "Fails with `USER_RAISED_EXCEPTION` and the message, in any row that reaches it."},
    {"assert_true", 1, 2, bind_assert_true, 0, 0, "assert_true(condition[, message])",
     "NULL where the condition is true; elsewhere as `raise_error`."},
    {NULL},
};
