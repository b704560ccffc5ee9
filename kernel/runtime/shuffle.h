/* shuffle.h: the keyed exchange between the shards of a flow, through a repartition topic.
 *
 * What lies below one input of a keyed operator is a flow of its own, whose sink deals the rows out
 * by key. It commits them in transactions, with its checkpoints, so that each counts once. The
 * operator's flow reads them with the source. docs/checkpoint-format.md has the bytes. */
#pragma once

#include "kernel/plan/spreading.h"
#include "kernel/runtime/event_time.h"

/* The config of both ends. It lives in an arena. */
typedef struct hr_shuffle {
    const hr_node *keyed, *input;
    const hr_spreading *spreading;
    hr_conduit conduit;
    uint64_t seed; /* Of its checksums. */
    uint32_t sender_count;
    bool is_combined;   /* It carries an aggregate's partial states instead of rows. */
    bool has_watermark; /* There is one below it. */
    bool is_followed;   /* The flow writes a table whose readers ask how far it has caught up. */
} hr_shuffle;

extern const hr_sink_vtable hr_shuffle_sink;
extern const hr_source_vtable hr_shuffle_source;

/* How far one sender has come, as of the rows before it. Times are on hr_now_us's clock. */
typedef struct hr_sender_progress {
    hr_progress event_time;
    int64_t caught_up_us; /* As in hr_split. */
} hr_sender_progress;

/* Worker, right before `seal`. */
void hr_shuffle_sink_note(void *self, hr_sender_progress progress);
void *hr_shuffle_sink_inner(void *self); /* The conduit's own, which is open. */
/* Worker. Of all senders, as of the last `read`. */
hr_progress hr_shuffle_source_progress(const void *self);

/* ---- The items that a record of the topic is made of (shuffle_items.c) ---- */

uint64_t hr_shuffle_signature(const hr_shuffle *shuffle); /* Of the form that its rows have. */

/* Each appends one. `rows` has its keys encoded. Check `scratch` and `out` for failure. */
void hr_shuffle_put_rows(const hr_shuffle *shuffle, uint64_t signature, const hr_batch *rows,
                         hr_arena *scratch, hr_buffer *out);
void hr_shuffle_put_progress(const hr_shuffle *shuffle, uint32_t sender,
                             hr_sender_progress progress, hr_buffer *out);
size_t hr_shuffle_item_size(const char *item);

/* Takes one from `in`: either into the zeroed `rows`, or into its sender's place in `senders`. */
hr_status hr_shuffle_take(const hr_shuffle *shuffle, uint64_t signature, hr_decoder *in,
                          hr_arena *arena, hr_batch *rows, hr_sender_progress *senders,
                          hr_error *err);
