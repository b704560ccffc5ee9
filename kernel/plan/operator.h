/* operator.h: what runs a plan node. Each lane opens its own instance.
 * Threads: open and close come from the flow's control thread, the rest from the lane's worker.
 * Results, scratch memory and errors go through `eval`. */
#pragma once

#include "kernel/plan/node.h"

typedef struct hr_operator_context {
    const hr_node *node;
    bool emits_updates; /* Changed rows are output. Otherwise only final ones are. */
    bool is_real_time;  /* Otherwise changes are only asked for at the end of a micro-batch. */
    uint32_t lane, lane_count;
} hr_operator_context;

typedef struct hr_operator_stats {
    uint64_t late_rows, state_rows, state_bytes;
} hr_operator_stats;

/* The watermark after the last row of an input that ends. It closes everything. */
#define HR_END_OF_TIME INT64_MAX

typedef struct hr_operator_vtable {
    const char *name;

    /* A stateless operator has only this. It replaces `*batch`, which may become empty. */
    hr_status (*transform)(const hr_node *node, hr_eval *eval, hr_batch *batch);

    /* A keyed operator has all the rest. It gets the rows of its lane's key groups, with `keys` and
     * `hashes` made from the first key_count(node) columns, which it need not be given. */
    uint32_t (*key_count)(const hr_node *node);
    hr_status (*open)(const hr_operator_context *context, void **self, hr_error *err);
    hr_status (*consume)(void *self, hr_eval *eval, const hr_batch *borrowed);
    /* The watermark has risen. Returns true if that closes something, in which case `emit` is run
     * dry before the next `consume`. */
    bool (*advance)(void *self, int64_t watermark_us);
    /* A bounded step of output into the zeroed `out`: of what has closed and, if `changes`, of what
     * has changed. `*more` asks for another step; a step may give no rows. */
    hr_status (*emit)(void *self, hr_eval *eval, bool changes, hr_batch *out, bool *more);
    void (*stats)(const void *self, hr_operator_stats *out);
    void (*close)(void *self);
} hr_operator_vtable;
