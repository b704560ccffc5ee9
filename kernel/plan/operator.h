/* operator.h: what runs a plan node. Each lane opens its own instance.
 * Threads: open and close come from the flow's control thread, the rest from the lane's worker.
 * Results, scratch memory and errors go through `eval`. */
#pragma once

#include "kernel/plan/layout.h"

typedef struct hr_operator_context {
    const hr_node *node;
    bool emits_updates; /* Changed rows are output. Otherwise only final ones are. */
    bool is_real_time;  /* Otherwise changes are only asked for at the end of a micro-batch. */
    bool is_saved;      /* The flow takes checkpoints. */
    uint32_t lane, lane_count;
    bool is_partial; /* It is only there to `spill`. */
} hr_operator_context;

typedef struct hr_operator_stats {
    uint64_t late_rows, state_rows, state_bytes;
    uint64_t saved_bytes; /* About what saving all of the state would take. */
    int64_t due_us;       /* The watermark that would close something next, or HR_END_OF_TIME. */
    bool is_satisfied;    /* It wants no more rows, as after a LIMIT. */
} hr_operator_stats;

/* State on its way back from a checkpoint. */
typedef struct hr_restoration {
    void *const *lanes; /* The instances, opened and not yet used. */
    uint32_t lane_count;
    const hr_layout *stored;
    /* For each call of the node's own layout, its index in the stored one, or HR_NEW_CALL. */
    const uint32_t *stored_calls;
    /* Unless NULL, the keys that it refuses are left out: they belong to other shards. */
    bool (*keeps)(void *context, uint64_t hash, hr_text key);
    void *context;
} hr_restoration;

static inline bool hr_restoration_keeps(const hr_restoration *self, uint64_t hash, hr_text key) {
    return self->keeps == NULL || self->keeps(self->context, hash, key);
}

/* The watermark after the last row of an input that ends. It closes everything. */
#define HR_END_OF_TIME INT64_MAX

/* One input batch on its way through an operator that may give many rows for each. */
typedef struct hr_expansion {
    hr_batch input;
    hr_arena arena; /* It lasts as long as the input does. */
    void *state;    /* The operator's, in that arena; NULL at the first step. */
    bool has_more;  /* Set by the operator, to get another step. */
} hr_expansion;

/* Builds the table of an hr_side. One thread at a time until `finish`; read-only afterwards. */
typedef struct hr_side_vtable {
    hr_status (*open)(const hr_side *side, void **table, hr_error *err);
    hr_status (*add)(void *table, const hr_batch *borrowed, hr_arena *scratch, hr_error *err);
    hr_status (*finish)(void *table, hr_error *err); /* Control. */
    uint64_t (*bytes)(const void *table);
    void (*close)(void *table); /* Any thread. */
} hr_side_vtable;

typedef struct hr_operator_vtable {
    const char *name;

    /* A stateless operator has only this. It replaces `*batch`, which may become empty. */
    hr_status (*transform)(const hr_node *node, hr_eval *eval, hr_batch *batch);

    /* An expanding one has only this: a bounded step of output into the zeroed `out`, which keeps
     * each row's origin and shares no memory with the input or a side. A step may give no rows. */
    hr_status (*expand)(const hr_node *node, hr_eval *eval, hr_expansion *expansion, hr_batch *out);
    const hr_side_vtable *sides; /* And "lookup" has this too. */

    /* A keyed operator has all the rest. It gets the rows of its lane's key groups, with `keys` and
     * `hashes` in the place of the first hr_node_key_count columns; for a join, `keys` is NULL in
     * the rows that can't match. Its output has no origins, and shares no memory with its input or
     * state. */

    /* `emit` is run dry after each `consume`, and until then the batch stays borrowed. */
    bool is_eager;
    hr_status (*open)(const hr_operator_context *context, void **self, hr_error *err);
    /* `input` is 0, or 1 for a join's second. The evaluator's arena lasts until the next `consume`.
     */
    hr_status (*consume)(void *self, hr_eval *eval, uint32_t input, const hr_batch *borrowed);
    /* The watermark has risen. Returns true if that closes something, in which case `emit` is run
     * dry before the next `consume`. */
    bool (*advance)(void *self, int64_t watermark_us);
    /* A bounded step of output into the zeroed `out`: of what has closed and, if `changes`, of what
     * has changed. `*more` asks for another step; a step may give no rows. */
    hr_status (*emit)(void *self, hr_eval *eval, bool changes, hr_batch *out, bool *more);
    /* These three are NULL for a sort and for window functions, whose flow has a single epoch.
     * At a barrier, with `emit` run dry: fixes a snapshot of what changed since the last one or, if
     * `is_whole`, of everything. Rows go on arriving while it is saved, and do not alter it. */
    void (*freeze)(void *self, bool is_whole);
    /* A bounded step: swaps the next part of the snapshot, which may be empty, into the empty
     * `block`. */
    hr_status (*save)(void *self, hr_buffer *block, bool *more, hr_error *err);
    /* Control. Deals one block out to the lanes. A later block replaces what an earlier one said.
     */
    hr_status (*restore)(const hr_restoration *restoration, hr_text block, hr_error *err);
    /* Only for an aggregate, and between any two other calls. Changes nothing. Gives the rows that
     * one key's open windows would have now, the earliest first: at most HR_MAX_LOOK_UP_ROWS, and
     * no more than a bounded step finds. `*is_partial` says that there may be others. */
    hr_status (*peek)(void *self, hr_eval *eval, uint64_t hash, hr_text key, hr_batch *out,
                      bool *is_partial);
    /* Only for an aggregate without sessions. A bounded step of giving up all of its state, as keys
     * and one binary column. It is run dry before the next `consume`. */
    hr_status (*spill)(void *self, hr_eval *eval, hr_batch *out, bool *more);
    /* As `consume`, of what another instance has spilled under the layout in `spilled`. */
    hr_status (*absorb)(void *self, hr_eval *eval, const hr_restoration *spilled,
                        const hr_batch *borrowed);
    void (*stats)(const void *self, hr_operator_stats *out);
    void (*close)(void *self);
} hr_operator_vtable;
