/* node.h: the plan of a query, as a tree. It lives in an arena and is immutable once optimised.
 * Pruning renumbers nothing: it records what is read, and the rest is never made. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/plan/expr.h"

typedef enum hr_node_kind {
    HR_NODE_SCAN,
    HR_NODE_PROJECT,
    HR_NODE_FILTER,
    HR_NODE_EXPECT,
    HR_NODE_WATERMARK,
    HR_NODE_AGGREGATE,
} hr_node_kind;

typedef struct hr_scan {
    const struct hr_source_vtable *source;
    const hr_option *options;  /* As the user gave them, for explain. */
    const void *config;        /* From the source's bind. */
    const hr_option *settings; /* Those that the source was bound under. */
    const hr_option *views; /* The keys name the views that it is read through, outermost first. */
    uint32_t hidden_count;  /* See hr_source_binding. */
    const struct hr_table *table; /* If the query names one. */
} hr_scan;

/* What becomes of a row for which a constraint is false or NULL. */
typedef enum hr_violation {
    HR_VIOLATION_KEEP,
    HR_VIOLATION_DROP,
    HR_VIOLATION_FAIL,
    HR_VIOLATION_REQUIRED, /* It fails the flow, if it is not dropped: NOT NULL. It has no tally. */
} hr_violation;

typedef struct hr_expectation {
    const char *dataset, *name;
    hr_expr *condition;
    hr_violation action;
    uint32_t tally; /* In hr_eval.tallies. */
} hr_expectation;

/* Each sees every row of the input. */
typedef struct hr_expect_list {
    hr_expectation *items;
    uint32_t count;
} hr_expect_list;

/* Passes its input on unchanged. Only stateless operators lie below it. */
typedef struct hr_watermark {
    uint32_t column; /* A timestamp. */
    int64_t delay_us;
} hr_watermark;

typedef enum hr_grouping_time {
    HR_TIME_NONE,
    HR_TIME_WINDOW,  /* Groups are also split by a window over `time_column`. */
    HR_TIME_INSTANT, /* `time_column` is one of the keys, and carries the watermark. */
} hr_grouping_time;

/* A row is in at most this many sliding windows. */
#define HR_MAX_WINDOW_OVERLAP 10000

/* Input: the keys come first, and then any other columns.
 * Output: under HR_TIME_WINDOW a struct<start, end>; then the keys; then the calls' results. */
typedef struct hr_aggregate {
    uint32_t key_count;
    /* Calls of aggregate functions, over the input. They are evaluated after the exchange, so their
     * arguments are plain columns, none of which is among the first `key_count`. */
    hr_expr **calls;
    hr_expr **filters; /* For each call, a boolean column in the same way, or NULL. */
    uint32_t call_count;
    hr_grouping_time time;
    uint32_t time_column; /* A timestamp, with or without zone. */
    /* 0 < slide <= size and 0 <= offset < slide. Windows start at offset + n * slide. */
    int64_t size_us, slide_us, offset_us;
    bool expires; /* The watermark is on `time_column`, so it closes groups. */
} hr_aggregate;

typedef struct hr_node {
    hr_node_kind kind;
    hr_place place;
    const hr_type *schema;
    const hr_usage *usage; /* What is read of the output. Never NULL. */
    bool streaming;        /* Some source below it has no end. */
    struct hr_node *input; /* NULL for a scan. */
    union {
        hr_scan scan;
        hr_expr **outputs;  /* PROJECT: one a column. One that is not read is not evaluated. */
        hr_expr *condition; /* FILTER: a boolean. */
        hr_expect_list expect;
        hr_watermark watermark;
        hr_aggregate aggregate;
    };
} hr_node;

/* A node that is wholly read, and streams if its input does. NULL if out of memory. */
hr_node *hr_node_new(hr_arena *arena, hr_node_kind kind, hr_node *input, const hr_type *schema,
                     hr_place place);
/* A scan of rows that the plan itself holds, such as VALUES. NULL if out of memory. */
hr_node *hr_node_values(hr_arena *arena, const hr_type *schema, const hr_batch *rows,
                        hr_place place);
/* "scan", "project" and so on: the name under which its operator is registered. */
const char *hr_node_name(hr_node_kind kind);
const hr_node *hr_node_scan(const hr_node *node); /* The one at the bottom of the plan. */
