/* connector.h: what a source or a sink implements.
 *
 * Threads: `bind` runs at validation, changes nothing, and reaches nothing outside but the files
 * that a schema has to come from. Calls marked "control" come from the flow's own thread and may
 * block. Calls marked "worker" take a lane, come from that lane's worker, and never block. Control
 * and worker calls may overlap, unless noted. */
#pragma once

#include "kernel/base/codec.h"
#include "kernel/base/options.h"
#include "kernel/data/column.h"
#include "kernel/data/zone.h"
#include "kernel/loop/disk.h"
#include "kernel/plan/feed.h"

typedef struct hr_shared hr_shared; /* See kernel/base/shared.h, which C++ cannot include. */

typedef struct hr_table hr_table; /* catalog.h */

/* A lane is one of a flow's parallel readers or writers. Each lane is on a different worker. */
typedef struct hr_lane {
    hr_task *task; /* Wake it when the lane can go on. It outlives the connector. */
    uint32_t worker;
    struct hr_rejects *rejects; /* rejects.h. NULL unless the flow has a dead-letter sink. */
} hr_lane;

/* One of the parts that a group runs a flow in. Zeroed stands for all of the flow. */
typedef struct hr_shard {
    uint32_t index, count;
} hr_shard;

static inline bool hr_shard_has_partition(hr_shard shard, int32_t partition) {
    return shard.count == 0 || (uint32_t)partition % shard.count == shard.index;
}

/* Outlives the connector that is opened with it. */
typedef struct hr_connector_context {
    const char *flow; /* Its name, for log messages. */
    const void *config;
    const hr_lane *lanes;
    uint32_t lane_count;
    bool continuous; /* The flow has no end, so it waits out an outage instead of failing. */
    bool real_time;
    int64_t interval_us; /* The trigger's. */
    const hr_host *host;
    hr_shared *shared;
    hr_disk *disk;          /* For control calls. */
    hr_loop_kind loop_kind; /* For the disk of a thread of its own. */
    const char *folder;     /* The flow's, which holds its checkpoints. NULL for a query. */
    /* Random, and the same for as long as the flow has checkpoints, through resets too. 0 for a
     * query, which stores nothing. */
    uint64_t flow_id;
    /* The barriers that the newest checkpoint counts, so what is pending is of the epoch before. */
    uint64_t stored_epochs;
    /* The sink was last opened under this `flow_id` by this run, and committed all that it wrote.
     * So `recover` has nothing to search for. */
    bool is_tidy;
    const struct hr_flow_home *home; /* For the kernel's own connectors, which run flows. */
    void *beside; /* For a dead-letter sink: the flow's own sink, which is open. */
    hr_shard shard;
    /* Another process may take the flow over, with its `flow_id`. It removes `folder` first. */
    bool may_be_replaced;
} hr_connector_context;

/* ---- Sources ---- */

typedef struct hr_source_binding {
    hr_arena *arena;
    hr_place place;
    const hr_option *options;  /* Named arguments. */
    const char *const *values; /* Arguments without a name, as text. */
    size_t value_count;
    /* The flow's, its target's and the pipeline's. Only the time zone and those named after the
     * source, such as "kafka.", may sway it: scans that agree in all else are opened once. */
    const hr_option *settings;
    bool streaming;
    /* For its parse_schema (function.h). NULL when stored options are bound for check_replay. */
    struct hr_binding *sql;
    const hr_table *table; /* Set if the query names a table. Its schema is then the one to give. */
    hr_disk *disk;
    /* What was found out once and must not change, such as an inferred schema. Push what is
     * missing, under a key that names the input. It is stored before the flow first reads, and
     * forgotten by a full refresh. NULL where `sql` is. */
    const hr_option **memos;
    const hr_option *described; /* Memos that the host has been told of: push one of these first. */
    const struct hr_source_vtable *vtable; /* The one that is being bound. */
    /* Set by bind. */
    const hr_type *schema;
    uint32_t hidden_count; /* So many last columns, such as _metadata, are no part of `*`. */
    const void *config;
    hr_zone zone; /* If it reads timestamps from text that may have no zone: the one it assumes. */
    /* Its rows, or their values, may differ with which columns are read. */
    bool depends_on_usage;
} hr_source_binding;

typedef struct hr_source_context {
    hr_connector_context connector;
    const hr_usage *usage; /* Columns that are not read are left as NULL pointers. */
    bool tracks_idleness;  /* Someone reads hr_split.caught_up_us, so keep it fresh. */
    /* Where to go on: what `pin` or `save` gave, perhaps under other options or another number of
     * lanes. If it is empty, start where the options say. Both are borrowed during `open` only. */
    hr_text position;
    hr_text
        journal; /* What `save` has added to the journal since it last rewrote it, end to end. */
} hr_source_context;

/* Where a flow writes. */
typedef struct hr_flow_output {
    const struct hr_sink_vtable *sink;
    const void *config;
} hr_flow_output;

/* For the calls that a source takes without being open. */
typedef struct hr_pin_context {
    const char *flow;
    const void *config;
    bool starts_later; /* It waits for other flows, which may yet create or add to its input. */
    const hr_host *host;
    hr_disk *disk;
    /* Lasts while a pipeline's flows are pinned, so that they can agree on what "latest" is. What
     * is acquired from it need not be released. */
    hr_shared *shared;
    /* For `pin`: of all the flows that it waits for, directly or not. */
    const hr_flow_output *earlier_outputs;
    size_t earlier_output_count;
    hr_flow_output own_outputs[2]; /* For `pin`. The second takes dead letters, or is zeroed. */
} hr_pin_context;

/* A part of the input that is ordered in itself, such as a partition. One lane reads it. */
typedef struct hr_split {
    /* A time on hr_now_us's clock such that everything written to the split before it has been
     * returned by `read`; 0 if none is known. It needs evidence, so it stands still during a
     * backlog or an outage. At the split's end it should move several times a second. */
    int64_t caught_up_us;
    /* Its rows are in no order after all, so it counts as idle at all times: the watermark passes a
     * row only when all that had been written by the time that row was read has been read too. */
    bool is_unordered;
    /* Changes when the split is handed to another part of the input, such as a new client, whose
     * event time starts afresh. */
    uint32_t tenant;
} hr_split;

/* How far a source has come in a split whose records are numbered. */
typedef struct hr_backlog {
    uint32_t lane, split;
    const char *topic; /* Without secrets. */
    int32_t partition;
    int64_t committed, read, end; /* Each is one past a record, and none is above the next. */
} hr_backlog;

enum { HR_RECORD_CONTENT, HR_RECORD_KEY, HR_RECORD_LINE, HR_RECORD_PARTS };

/* What the rows of one read were made from, for dead letters. */
typedef struct hr_records {
    hr_batch rows;         /* A column for each of those parts. Any may be a NULL pointer. */
    const hr_type *schema; /* Unless NULL, there are no records, and these are the rows as read. */
} hr_records;

/* Where a row is to be found. What does not apply is left as it is. */
typedef struct hr_whereabouts {
    const char *topic, *file;
    int64_t partition, offset, line;
} hr_whereabouts;

/* What a `read` leaves behind. */
typedef enum hr_read_state {
    HR_READ_AGAIN,   /* More is waiting: call again at once. */
    HR_READ_PARTWAY, /* The same, in the middle of one record's rows: no barrier comes first. */
    HR_READ_BEHIND,  /* A backlog is being fetched. The source will wake the lane. */
    HR_READ_WAITING, /* Nothing is waiting. The source will wake the lane. */
    HR_READ_DONE,    /* The lane has returned all of the planned micro-batch. */
    HR_READ_ENDED,   /* Lane 0, under RealTime: nothing more will come to any lane. */
} hr_read_state;

typedef struct hr_source_vtable {
    /* In SQL the source is the table function read_NAME(...), or NAME(...). */
    const char *name;
    /* Without the STREAM keyword it still streams, in a flow that has no other streaming source. */
    bool streams_by_default;
    /* Its rows come in no order of event time. So under micro-batches too, the watermark passes a
     * row only once `planned_as_of` has passed the time at which that row was read. */
    bool gates_watermark;
    /* If a group can share its partitions out. It then reads those of its context's shard. */
    const struct hr_spreading *spreading;
    hr_status (*bind)(hr_source_binding *binding, hr_error *err);

    /* Control; may be NULL. Appends where a new flow starts, before any flow runs. */
    hr_status (*pin)(const hr_pin_context *context, hr_buffer *position, hr_error *err);
    /* Any thread; may be NULL. Whether `config` now reads something else than `position` is in, so
     * that a flow that has read nothing yet is pinned anew. */
    bool (*is_pin_obsolete)(const void *config, hr_text position);
    /* Control; may be NULL. Before a reset: fails if reading can no longer start at what `pin`
     * gave. */
    hr_status (*check_replay)(const hr_pin_context *context, hr_text position, hr_error *err);
    /* Control; for a batch. Gives a number that differs whenever the rows may, so that a
     * materialized view can be skipped. NULL if that can't be told. */
    hr_status (*fingerprint)(const hr_pin_context *context, uint64_t *out, hr_error *err);
    /* Any thread; may be NULL. Appends a position as one line for `status`. */
    void (*explain_position)(hr_text position, hr_buffer *out);

    /* Control, before any worker call. Fixes where reading starts, and, unless the flow is
     * continuous, where it ends. A failed open leaves nothing to close. */
    hr_status (*open)(const hr_source_context *context, void **self, hr_error *err);
    /* Control, while no lane reads; never under RealTime, where lanes read without limit. Fixes the
     * next micro-batch and says whether it holds anything. A flow that is not continuous ends after
     * the first that does not. */
    hr_status (*plan)(void *self, bool *has_input, hr_error *err);
    /* Control, after `plan`. As hr_split.caught_up_us, for all that has been planned; HR_NEVER if
     * no more can come in this run. NULL if a plan always takes all that was there when it began.
     */
    int64_t (*planned_as_of)(void *self);
    /* Control, after `plan`; may be NULL. All has been read, and nothing more will come. A
     * continuous flow ends when that, or HR_READ_ENDED, holds for each of its sources. */
    bool (*has_ended)(void *self);

    /* Worker. Builds at most HR_BATCH_ROWS rows and about HR_BATCH_BYTES in `arena`, in the zeroed
     * `out`. Each origin's split is an index into the lane's `splits`. Under micro-batches it is
     * called only from a `plan` until it answers HR_READ_DONE. With HR_ERR_DATA, `out` may hold one
     * row without columns, whose origin is that of the bad record. `out` may also point to the
     * source's memory, as no one uses it after the lane's next `read` begins, or a `plan`. */
    hr_status (*read)(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                      hr_read_state *state, hr_error *err);
    /* Worker; may be NULL if the source never streams. The lane's splits as of its last `read`.
     * The list only grows. A source wakes the lane when it has news for this list. */
    uint32_t (*splits)(void *self, uint32_t lane, const hr_split **splits);
    /* Worker; only for a source that a group shares out. That list had all splits that existed at
     * this time, or 0. */
    int64_t (*listed_us)(void *self, uint32_t lane);
    /* Worker; may be NULL. How many malformed records the lane's last `read` met, less those that
     * it rejected. */
    uint32_t (*malformed)(void *self, uint32_t lane);
    /* Control, after the last worker call; may be NULL. Appends where the row that failed the flow
     * came from: say, `topic "a" partition 1 offset 7`. */
    void (*describe)(void *self, uint32_t lane, hr_origin origin, hr_buffer *out);

    /* Worker; for a source that can't replay, else NULL. The flow is stopping. From now on, under
     * any trigger and without a `plan`, `read` gives what has arrived, and then HR_READ_DONE. It
     * may be called again. */
    void (*drain)(void *self, uint32_t lane);
    /* Worker; may be NULL. A barrier follows what the lane has returned so far: remember that
     * point. It may come in the middle of a micro-batch, which then goes on, or the flow stops. */
    void (*mark)(void *self, uint32_t lane);
    /* Control, after every lane's `mark`, while RealTime lanes read on. Appends the marked
     * position, which is small, and the same bytes while nothing moves. What keeps growing, such as
     * the names of files, goes to `journal`: the news since the last call or, if `rewrites`, all of
     * it. NULL if the source can't replay. */
    hr_status (*save)(void *self, bool rewrites, hr_buffer *position, hr_buffer *journal,
                      hr_error *err);

    /* These are for dead letters, and may be NULL. */

    const char *content_column, *key_column; /* If each row is a record: those that hold it. */
    /* Worker, after a `read` that gave rows. Otherwise, what their origins' `record` counts in; or
     * NULL. It lasts as the rows do. */
    const hr_records *(*records)(void *self, uint32_t lane);
    /* Any lane's worker, soon after the read. Text that does not last goes into `arena`. */
    void (*locate)(void *self, uint32_t lane, hr_origin origin, hr_arena *arena,
                   hr_whereabouts *out);

    /* These are for metrics, and may be NULL. */

    /* Worker, after a `read` that gave rows. When the first was written, since 1970; or 0. */
    int64_t (*written_us)(void *self, uint32_t lane);
    void (*committed)(void *self); /* Control. A checkpoint now covers what was marked. */
    /* Any thread; does not wait. Appends an hr_backlog for each split, with text in `arena`. */
    void (*backlogs)(void *self, hr_arena *arena, hr_buffer *out);

    void (*close)(void *self); /* Control, after the last worker call. */
} hr_source_vtable;

/* The `fingerprint` of a source whose rows follow from the query alone. */
hr_status hr_fixed_fingerprint(const hr_pin_context *context, uint64_t *out, hr_error *err);

struct hr_node;
/* Mixes those of a plan's scans into `*out`, with `context` but for its config. Clears `*is_known`
 * if one has none. */
hr_status hr_fingerprint_of(const struct hr_node *root, hr_pin_context context, uint64_t *out,
                            bool *is_known, hr_error *err);

/* ---- Sinks ---- */

typedef struct hr_sink_binding {
    hr_arena *arena;
    hr_place place; /* Of the flow. */
    const hr_option *options;
    const hr_option *settings;
    const hr_type *schema;
    const bool *grouping; /* For each column: it is computed from grouping keys alone. */
    bool updating;        /* A later row of a group replaces an earlier one, so order matters. */
    bool streaming;
    bool real_time;
    int64_t interval_us; /* The trigger's. */
    /* Set if the target is one of the pipeline's tables. It exists by the time of `open`, and
     * `schema` is its own. */
    const hr_table *table;
    /* The flow has a single epoch, whose rows replace all that the target holds, at once. Only the
     * catalog's sink is asked for this. If `table` has a schema, the same commit gives it that
     * definition, as the catalog's `define` would. */
    bool replaces;
    const hr_connector_context *caller; /* For a write in a callback: that of its flow. */
    /* For a dead-letter sink: the flow's own, which is bound. If that is exactly once, so must this
     * be. If it `decides_commit`, this must not: it has to share that commit, or refuse. */
    const struct hr_sink_binding *beside;
    const struct hr_sink_vtable *vtable; /* The one that is being bound. */
    /* Set by bind. */
    bool decides_commit;      /* After a crash, `recover` can only find out how a commit ended. */
    bool limits_rows;         /* It may refuse a row of a megabyte. */
    bool takes_whole_batches; /* A micro-batch is one epoch, however long, unless the flow stops. */
    bool is_exactly_once; /* Rows show only at `commit`, so the flow must never repeat an epoch. */
    const void *config;
    const hr_usage *usage; /* What the sink reads. All of the row, unless bind changes it. */
} hr_sink_binding;

typedef struct hr_sink_vtable {
    const char *name;
    bool takes_shards; /* Several processes may write one flow's rows to it at once. */
    /* Checks a sink's options by themselves; also called for a sink that no flow writes. */
    hr_status (*check)(const hr_option *options, const hr_option *settings, hr_place place,
                       hr_error *err);
    hr_status (*bind)(hr_sink_binding *binding, hr_error *err); /* Once for each flow. */

    /* Control, before any worker call. A failed open leaves nothing to close. */
    hr_status (*open)(const hr_connector_context *context, void **self, hr_error *err);
    /* Control, right after `open`; may be NULL. Unless `pending` is empty, `prepare` gave it for
     * the newest checkpoint, and `commit` may not have ended. Either finishes that commit, or sets
     * `*is_lost`, and the flow goes on from the checkpoint before. Then discards whatever else
     * earlier runs left uncommitted. */
    hr_status (*recover)(void *self, hr_text pending, bool *is_lost, hr_error *err);

    /* Worker. Takes rows from `*row` on, and moves `*row` past them. If it stops early, which is
     * back-pressure, it wakes the lane when it can take more. On an error `*row` is the bad row.
     * A row that it passes to the lane's rejects instead counts as taken.
     * The batch is only borrowed. `scratch` is reset once the whole batch is taken. */
    hr_status (*write)(void *self, uint32_t lane, const hr_batch *batch, uint32_t *row,
                       hr_arena *scratch, hr_error *err);
    /* Worker; may be NULL. Says whether more input is already waiting, so that the sink can gather
     * rows for a short while without adding to anyone's latency. */
    void (*expect_more)(void *self, uint32_t lane, bool has_more);
    /* Worker; may be NULL, with `poll`, if `write` itself delivers. Marks a barrier. Writing goes
     * on after it, unless the sink holds it back. The next barrier comes only when this one has
     * settled. */
    void (*seal)(void *self, uint32_t lane);
    /* Worker, at the end of each step of the lane. Reports failed deliveries. `*settled` says that
     * all rows before the last seal are delivered; until then the sink keeps the lane waking. */
    hr_status (*poll)(void *self, uint32_t lane, bool *settled, hr_error *err);
    /* Worker, after `poll`; may be NULL. For timing: whether all but `later_rows` of the rows that
     * the lane has taken are delivered. If not, deliveries wake the lane until they are. */
    bool (*has_delivered)(void *self, uint32_t lane, uint64_t later_rows);
    /* Control; may be NULL. Every lane has settled. Makes the epoch's rows ready to commit, and
     * appends what `recover` would need; nothing if there is nothing to commit. That goes into
     * checkpoint number `checkpoint`, a number that is used again if the commit fails. */
    hr_status (*prepare)(void *self, uint64_t checkpoint, hr_buffer *pending, hr_error *err);
    /* Control; may be NULL. The checkpoint is durable. `epoch` counts the flow's barriers from 0.
     */
    hr_status (*commit)(void *self, uint64_t epoch, hr_error *err);
    /* Control; may be NULL. After `recover` or `commit`. Once the flow's folder has been synced,
     * `recover` will never be asked about that checkpoint. */
    hr_status (*tidy)(void *self, hr_error *err);

    void (*close)(void *self); /* Control, after the last worker call. Drops what is undelivered. */
} hr_sink_vtable;
