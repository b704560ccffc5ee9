/* coerce.h: the types that Spark, in ANSI mode, brings values to without being asked. */
#pragma once

#include "kernel/plan/function.h"

/* The digits before and after the point when an integer or a decimal is read as a decimal. */
static inline int hr_whole_digits(const hr_type *type) {
    switch (type->id) {
    case HR_TINYINT: return 3;
    case HR_SMALLINT: return 5;
    case HR_INT: return 10;
    case HR_BIGINT: return 20;
    default: return type->precision - type->scale;
    }
}
static inline int hr_fraction_digits(const hr_type *type) {
    return type->id == HR_DECIMAL ? type->scale : 0;
}

/* The type that both can be brought to, or NULL if there is none (or the arena has failed). */
const hr_type *hr_common_type(hr_arena *arena, const hr_type *a, const hr_type *b);

/* Casts every `stride`th of `count` expressions to their common type, which it gives in `*type`.
 * Fails with DATATYPE_MISMATCH, naming `what`, if they have none. */
hr_status hr_coerce_together(hr_binding *binding, hr_expr **exprs, uint32_t count, uint32_t stride,
                             const char *what, const hr_type **type);

/* Casts an argument to `type` if Spark would do so for a function that wants it; else refuses. */
hr_status hr_coerce_argument(hr_binding *binding, hr_expr *call, uint32_t arg, const hr_type *type);

/* Replaces `*expr` with its cast to `type`. A NULL `type` is reported as out of memory. */
hr_status hr_coerce_to(hr_binding *binding, hr_expr **expr, const hr_type *type);

/* Whether INSERT would cast `from` to `to`, with struct fields matched by name. */
bool hr_can_store(const hr_type *from, const hr_type *to);
/* `a` with the struct fields, at any depth, that only `b` has. Void yields to any type. NULL if the
 * two clash, or the arena has failed. */
const hr_type *hr_merge_types(hr_arena *arena, const hr_type *a, const hr_type *b);
