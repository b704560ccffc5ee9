/* lambda.h: lambdas, which run over many elements at once.
 *
 * A lambda's body is an ordinary argument of its call, so the optimiser needs no special case. It
 * is evaluated over a batch with an hr_frame, whose rows are elements. Three calls in no registry
 * take part: lambda (body)      marks where the frame begins; `data` is its parameters, as text
 *   variable (number)  a parameter of the innermost frame; `data` is its name
 *   outer (value)      computed outside the innermost frame, once for all of a row's elements
 * So a variable is known by its position alone, and moving an expression renames nothing. */
#pragma once

#include "kernel/plan/function.h"

#define HR_MAX_LAMBDA_PARAMETERS 3

typedef struct hr_frame {
    const hr_batch *outer;
    const uint32_t *owners; /* For each element, its row of `outer`. */
    const hr_column *variables[HR_MAX_LAMBDA_PARAMETERS];
} hr_frame;

extern const hr_function hr_lambda_function, hr_variable_function, hr_outer_function;

/* Each returns NULL with binding->err set, and passes a NULL argument on as that failure. */
hr_expr *hr_expr_lambda(hr_binding *binding, hr_expr *body, const char *parameters);
hr_expr *hr_expr_variable(hr_binding *binding, uint32_t number, const hr_field *variable,
                          hr_place place);
hr_expr *hr_expr_outer(hr_binding *binding, hr_expr *value);

/* A lambda as written. It waits in the `data` of an argument without a body, until the function's
 * bind knows the types of its parameters. */
typedef struct hr_written_lambda {
    uint32_t parameter_count;
    hr_expr *(*bind)(const struct hr_written_lambda *self, const hr_type *const *types);
} hr_written_lambda;

hr_expr *hr_expr_written_lambda(hr_binding *binding, const hr_written_lambda *written,
                                hr_place place);
static inline bool hr_is_written_lambda(const hr_expr *expr) {
    return expr->function == &hr_lambda_function && expr->arg_count == 0;
}

/* For the bind of an HR_TAKES_LAMBDAS function: binds the argument, which may leave out the
 * parameters after the first `required`. A plain value serves as a lambda that gives it. */
hr_status hr_bind_lambda(hr_binding *binding, hr_expr *call, uint32_t arg,
                         const hr_type *const *types, uint32_t required, uint32_t count);

/* Computes `lambda` for the `active` ones of `count` elements. An error blames the owner's row. */
hr_status hr_evaluate_lambda(hr_eval *eval, const hr_expr *lambda, const hr_frame *frame,
                             uint32_t count, const uint64_t *active, const hr_column **out);

/* As hr_evaluate outside the frame of `batch`, with each element getting its owner's value. */
hr_status hr_evaluate_outer(hr_eval *eval, const hr_expr *expr, const hr_batch *batch,
                            const uint64_t *active, const hr_column **out);

/* As hr_evaluate, but does not copy a value that rows share: a constant, or one from outside a
 * lambda. Row i's value is then row `(*rows)[i]` of `*out`; otherwise `*rows` is NULL. */
hr_status hr_evaluate_shared(hr_eval *eval, const hr_expr *expr, const hr_batch *batch,
                             const uint64_t *active, const hr_column **out, const uint32_t **rows);

/* Keeps a loop that runs a lambda many times from piling up memory: from time to time it gives the
 * evaluator an empty arena. */
typedef struct hr_scratch {
    hr_eval *eval;
    hr_arena *original;
    hr_arena arenas[2];
    size_t steps;
} hr_scratch;

static inline hr_scratch hr_scratch_start(hr_eval *eval) { return (hr_scratch){eval, eval->arena}; }
/* Call it before each round. Of what earlier rounds made, only `*kept`, if given, survives. */
hr_status hr_scratch_step(hr_scratch *scratch, const hr_column **kept);
void hr_scratch_end(hr_scratch *scratch);
