/* sql.h: text to statements, and a query to a bound, pruned plan. All results live in the arena. */
#pragma once

#include "kernel/plan/registry.h"

typedef struct hr_ast_query hr_ast_query;

typedef struct hr_name {
    const char *text; /* The parts of a longer name are joined with dots. */
    hr_place place;
} hr_name;

typedef enum hr_statement_kind {
    HR_STATEMENT_SET,
    HR_STATEMENT_SINK,
    HR_STATEMENT_FLOW,
    HR_STATEMENT_VIEW,
    HR_STATEMENT_QUERY,
} hr_statement_kind;

typedef struct hr_statement {
    hr_statement_kind kind;
    hr_place place;
    /* The settings given to the parser, under the text's SET statements up to this one. For a SET,
     * the head is what it sets. */
    const hr_option *settings;
    hr_name name;             /* SINK, FLOW, VIEW. */
    const hr_option *options; /* SINK, FLOW. No key is there twice. */
    const char *comment;      /* NULL if there is none. */
    hr_name format;           /* SINK. */
    /* FLOW. */
    hr_name target;
    const hr_name *depends_on;
    size_t depends_on_count;
    bool update, once, by_name;
    const hr_ast_query *query; /* FLOW, VIEW, QUERY. */
    const struct hr_statement *next;
} hr_statement;

/* Parses statements separated by semicolons, replacing ${key} from `settings` and ${env:NAME} from
 * the environment. `*first` is NULL if there are none. Keeps `file`, but not `sql`. */
hr_status hr_sql_parse(hr_arena *arena, const char *file, hr_text sql, const hr_option *settings,
                       const hr_statement **first, hr_error *err);

typedef struct hr_views {
    const hr_statement *items;
    size_t count;
} hr_views;

const hr_statement *hr_views_find(hr_views views, const char *name); /* NULL if there is none. */

typedef struct hr_query_context {
    hr_arena *arena;
    const hr_registry *registry;
    const hr_option *settings;
    bool wants_stream; /* A flow that is not `once`: see hr_source_vtable.streams_by_default. */
    hr_views views;
    hr_disk *disk;
    const hr_option **memos; /* See hr_source_binding. */
} hr_query_context;

typedef struct hr_plan {
    hr_node *root;
    const bool *grouping; /* For each output column: it is computed from grouping keys alone. */
} hr_plan;

/* Resolves names and types. Whether the plan can run in a flow's mode is the pipeline's question.
 */
hr_status hr_sql_bind(const hr_query_context *context, const hr_ast_query *query, hr_plan *plan,
                      hr_error *err);
/* Folds constants, moves filters down, and records in each node and expression what is read of it,
 * given that `usage` is read of the result. */
hr_status hr_sql_optimize(const hr_query_context *context, hr_plan *plan, const hr_usage *usage,
                          hr_error *err);
/* Appends a line for each node, from the root down, indented by at least `indent` spaces. */
void hr_sql_explain(const hr_node *root, int indent, hr_buffer *out);
