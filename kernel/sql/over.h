/* over.h: window functions between their binding and their plan.
 *
 * Until hr_plan_overs, a call with OVER stands in the SELECT's expressions as a *marker*, so that
 * grouping rewrites its parts like any others. The marker's `index` is that of its shape in the
 * select. Its arguments are the call, the partition's keys, the sort keys, and then the key and the
 * limit of each HR_EDGE_VALUE. */
#pragma once

#include "kernel/sql/binder.h"

typedef struct hr_over_shape {
    uint32_t key_count;
    hr_ast_order_list order; /* Only for the directions. */
    hr_row_frame frame;      /* Without its columns. */
} hr_over_shape;

typedef enum hr_own_frame {
    HR_FRAME_ANY,
    HR_FRAME_ROWS_SO_FAR,
    HR_FRAME_RANGE_SO_FAR,
    HR_FRAME_LAG,
    HR_FRAME_LEAD
} hr_own_frame;

/* A function that OVER computes without an accumulator. */
typedef struct hr_window_function {
    const char *name;
    hr_own_frame frame;
    bool can_ignore_nulls;
    const char *internal; /* If the name is an aggregate's: the function that stands in for it. */
} hr_window_function;

const hr_window_function *hr_find_window_function(const char *name); /* NULL if it is none. */
bool hr_is_over(const hr_expr *expr, const void *unused);
bool hr_same_directions(hr_ast_order_list a, hr_ast_order_list b);

/* The window that `call` is over, once names are followed. */
const hr_ast_window *hr_window_of(const hr_scope *scope, const hr_ast *call);
hr_expr *hr_bind_over(const hr_scope *scope, const hr_ast *ast);
/* Makes the condition, if there is one, the last of the select's extras. */
hr_status hr_bind_qualify(const hr_scope *scope, const hr_ast_query *query);
/* Puts the window functions and QUALIFY on top of `*relation`, which is the select's input after
 * any grouping and generators, and makes the items and the extras read the results. */
hr_status hr_plan_overs(const hr_scope *scope, const hr_ast_query *query,
                        const hr_correlation *correlation, hr_relation *relation);
