/* headrace.h: runs declarative streaming pipelines inside a program.
 *
 * Life of an engine: open, set and declare, start, wait, close.
 * Threads: unless a call says otherwise, one thread at a time uses an engine. Engines share
 * nothing. Ownership: text passed in is copied. Text passed to a callback lives until the callback
 * returns. The library never exits, prints or takes signals.
 * Every call accepts a NULL `err`. For a NULL that it can't do without, it gives HR_ERR_USAGE; or,
 * if it has no status, it does nothing and gives an empty answer. */
#ifndef HEADRACE_H
#define HEADRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HR_API __attribute__((visibility("default")))

/* Apache Arrow's C data and stream interfaces. The guards are the specification's, so that this
 * header can be included with any other that declares them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format;
    const char *name;
    const char *metadata;
    int64_t flags;
    int64_t n_children;
    struct ArrowSchema **children;
    struct ArrowSchema *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length;
    int64_t null_count;
    int64_t offset;
    int64_t n_buffers;
    int64_t n_children;
    const void **buffers;
    struct ArrowArray **children;
    struct ArrowArray *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

#endif
#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *out);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *out);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};

#endif

typedef enum hr_status {
    HR_OK = 0,
    HR_ERR_USAGE,      /* The host called the library wrongly. */
    HR_ERR_QUERY,      /* The SQL, an option or a setting is wrong, or is not supported. */
    HR_ERR_DATA,       /* A row could not be computed or written. */
    HR_ERR_IO,         /* A broker, a file or the system failed. */
    HR_ERR_MEMORY,     /* An allocation failed, or state passed the memory limit. */
    HR_ERR_OUTAGE,     /* A broker can't be reached for now. A continuous flow waits for it. */
    HR_ERR_CHECKPOINT, /* A checkpoint is damaged, too new, or does not fit the query. */
    HR_ERR_FULL,       /* An input has no room, and this thread must not wait. Try again later. */
} hr_status;

/* Filled in by a call that fails, and untouched otherwise. Absent parts are empty or 0. */
typedef struct hr_error {
    hr_status status;
    char error_class[96]; /* Spark's name for the error, where Spark has one. */
    char file[256];
    uint32_t line, column; /* From 1; columns count characters. */
    char message[1024];
    char hint[512];
} hr_error;

/* Writes "file:line:column: [CLASS] message", and "hint: ..." on a second line, cut to `size`. */
HR_API void hr_error_format(const hr_error *err, char *text, size_t size);

/* The one of `names` that was likeliest meant by `typed`, or NULL if none is near. Any thread. */
HR_API const char *hr_nearest_name(const char *typed, const char *const *names, size_t count);

HR_API const char *hr_version(void);

typedef struct hr_allocator {
    void *(*allocate)(size_t size);
    void *(*reallocate)(void *memory, size_t size);
    void (*release)(void *memory);
} hr_allocator;

/* Replaces malloc for all engines; NULL restores it. Call it while no engine is open. */
HR_API void hr_set_allocator(const hr_allocator *allocator);

/* What an engine knows: operators, SQL functions, sources and sinks. */
typedef struct hr_registry hr_registry;
typedef hr_status (*hr_module)(hr_registry *registry, hr_error *err);
HR_API hr_status hr_register_operators(hr_registry *registry, hr_error *err);
HR_API hr_status hr_register_io(hr_registry *registry, hr_error *err);

typedef enum hr_log_level { HR_LOG_NOTICE, HR_LOG_WARNING, HR_LOG_ERROR } hr_log_level;

/* The engine's ways out. Either may be NULL. Any thread may call them, several at once. */
typedef struct hr_host {
    void *context;
    /* One message, without a final newline. Must not block for long. */
    void (*log)(void *context, hr_log_level level, const char *message);
    /* Whole lines from `console` sinks and queries. May block. Returning false fails the flow. */
    bool (*print)(void *context, const char *text, size_t size);
} hr_host;

typedef struct hr_engine_config {
    const hr_module *modules; /* Usually hr_register_operators and hr_register_io. */
    size_t module_count;
    hr_host host;
    uint32_t workers; /* At most HR_MAX_WORKERS; 0 takes a quarter of the usable cores. */
    bool continuous;  /* Any RealTime flow or streaming query implies it. */
} hr_engine_config;

#define HR_MAX_WORKERS 128

typedef struct hr_engine hr_engine;

HR_API hr_status hr_engine_open(const hr_engine_config *config, hr_engine **out, hr_error *err);
/* Stops what still runs, waits for it, and frees the engine. Accepts NULL. Not from one of its
 * callbacks. */
HR_API void hr_engine_close(hr_engine *engine);

/* Sets pipeline configuration for the SQL that is declared afterwards. */
HR_API hr_status hr_engine_set(hr_engine *engine, const char *key, const char *value,
                               hr_error *err);

#define HR_MAX_SQL_BYTES ((size_t)16 << 20)

/* Adds the statements in `sql` to the pipeline. Errors call the text `file`. */
HR_API hr_status hr_engine_declare(hr_engine *engine, const char *file, const char *sql,
                                   size_t size, hr_error *err);

typedef enum hr_print_format { HR_PRINT_JSON, HR_PRINT_TABLE } hr_print_format;

/* Adds one query, which SET and views may precede, as a flow that prints through the host. */
HR_API hr_status hr_engine_query(hr_engine *engine, const char *sql, size_t size,
                                 hr_print_format format, hr_error *err);

/* Binds and checks all that was declared, without reaching any source or sink, but for the
 * tables and files that a schema has to come from. It changes nothing. Afterwards nothing
 * more can be declared. hr_engine_explain and hr_engine_start imply it. */
HR_API hr_status hr_engine_validate(hr_engine *engine, hr_error *err);
/* The flow graph and each flow's plan. The text lives as long as the engine. */
HR_API hr_status hr_engine_explain(hr_engine *engine, const char **text, hr_error *err);

/* Limits the run to the named flow, or to the flows into the named dataset or sink, together with
 * those of other calls and whatever they depend on. `is_full` first resets every flow into that
 * target, and rebuilds it and all downstream of it if it is a dataset. A NULL name means all flows.
 * Afterwards nothing more can be declared. Call it before validation, which otherwise sees the
 * stored schemas that a full refresh forgets. */
HR_API hr_status hr_engine_refresh(hr_engine *engine, const char *name, bool is_full,
                                   hr_error *err);
/* Validates, and fails as hr_engine_start would if a checkpoint does not fit its flow. Writes
 * nothing. */
HR_API hr_status hr_engine_check(hr_engine *engine, hr_error *err);

/* Forgets one flow's checkpoint, so that it replays from where it first started; or fails if its
 * source no longer has those rows. The pipeline need only be declared if the source has secrets. */
HR_API hr_status hr_engine_reset(hr_engine *engine, const char *flow, hr_error *err);

/* Deletes the datasets that the pipeline once declared, and now neither declares nor reads. */
HR_API hr_status hr_engine_prune(hr_engine *engine, hr_error *err);

/* The next two need no declarations. They read the storage folder without locking or changing it,
 * so another engine may be running on it. */

/* Each flow's last checkpoint, as JSON Lines or else as readable text, which lives until the next
 * call. If some flow's can't be read, it sets `*text` all the same, and fails with that error. */
HR_API hr_status hr_engine_status(hr_engine *engine, hr_print_format format, const char **text,
                                  hr_error *err);
/* As hr_engine_query, for the rows of a flow's aggregation state, which it loads. If the flow keeps
 * none, it adds nothing, clears `*has_state`, and logs the reason as a notice. */
HR_API hr_status hr_engine_query_state(hr_engine *engine, const char *flow, hr_print_format format,
                                       bool *has_state, hr_error *err);

/* Locks the storage folder (headrace.storage, by default ".headrace") or joins headrace.group,
 * reads the checkpoints, starts the flows on the engine's own threads, and returns. Only once. */
HR_API hr_status hr_engine_start(hr_engine *engine, hr_error *err);
/* The same without threads. The flows run, and call back, only inside this call, hr_engine_step,
 * hr_engine_wait, hr_engine_look_up and hr_engine_close, on this thread. No other thread may step
 * or close it, and another's hr_engine_wait only waits. It can't join a group. */
HR_API hr_status hr_engine_start_stepped(hr_engine *engine, hr_error *err);

typedef enum hr_step_result {
    HR_STEP_ENDED, /* Every flow has ended, or the engine was not started for stepping. */
    HR_STEP_IDLE,  /* All that had arrived is processed. */
    HR_STEP_BUSY,  /* There is more to do at once. */
} hr_step_result;

/* Works until nothing is left, or for about a millisecond. With nothing to do, it first waits up to
 * `timeout_us` for work; a negative one waits without limit. Not from a callback. */
HR_API hr_step_result hr_engine_step(hr_engine *engine, int64_t timeout_us);
/* Asks the flows to deliver what they have read, checkpoint and end. Any thread; does not wait. */
HR_API void hr_engine_stop(hr_engine *engine);
/* True once every flow has ended. A negative timeout waits without limit. Any thread. */
HR_API bool hr_engine_wait(hr_engine *engine, int64_t timeout_ms);
/* The error of the first flow that failed, if any did. Each failure is also logged, at
 * HR_LOG_ERROR, when it happens. Any thread. */
HR_API hr_status hr_engine_result(hr_engine *engine, hr_error *err);

/* ---- Callback sinks ---- */

/* The rows that a flow wrote between two checkpoints. It, and all that the calls below lend of it,
 * lives until the callback returns. One thread at a time uses it, in a stepped engine only the
 * callback's; those calls block. */
typedef struct hr_micro_batch hr_micro_batch;

/* Runs on the thread of the flow, which is never a worker, and may block. Calls into one sink never
 * overlap. Of the engine it may use what is for any thread, but for hr_engine_wait.
 * Any status but HR_OK fails the flow with `err`, which starts out zeroed, and the batch comes
 * again, with the same id and rows. So it may after a crash. */
typedef hr_status (*hr_sink_callback)(void *context, hr_micro_batch *batch, hr_error *err);

/* Declares a sink that flows write INTO. `context` must outlive the engine. */
HR_API hr_status hr_engine_declare_callback(hr_engine *engine, const char *name,
                                            hr_sink_callback callback, void *context,
                                            hr_error *err);

HR_API const char *hr_micro_batch_flow(const hr_micro_batch *batch);
/* Each flow counts from 0, and again after a reset. RealTime leaves out the ids of empty ones. */
HR_API uint64_t hr_micro_batch_id(const hr_micro_batch *batch);
HR_API uint64_t hr_micro_batch_rows(const hr_micro_batch *batch);

/* Below, `sql` is one batch query, in which the name `batch` means the rows. It may also read views
 * and tables. NULL stands for "SELECT * FROM batch". A call that fails leaves the batch usable. */

typedef struct hr_result_column {
    const char *name;
    const char *type; /* As typeof() spells it. */
} hr_result_column;

/* The columns of a query, which is not run. They live until this is next called. */
HR_API hr_status hr_micro_batch_describe(hr_micro_batch *batch, const char *sql,
                                         const hr_result_column **columns, size_t *count,
                                         hr_error *err);
/* The same as a struct type, which the caller releases, at any time and on any thread. */
HR_API hr_status hr_micro_batch_arrow_schema(hr_micro_batch *batch, const char *sql,
                                             struct ArrowSchema *out, hr_error *err);

/* A receiver gets a query's rows piece by piece, on the thread that asked for them, and may use the
 * batch itself. Returning false ends the query early, which is no error. */

/* `rows` is a struct array, and is released on return unless the receiver has moved it. Then it may
 * outlive the engine. */
typedef bool (*hr_arrow_receiver)(void *context, struct ArrowArray *rows);
HR_API hr_status hr_micro_batch_read_arrow(hr_micro_batch *batch, const char *sql,
                                           hr_arrow_receiver receiver, void *context,
                                           hr_error *err);
/* Whole lines of JSON, as Spark's toJSON gives. The text is not terminated. */
typedef bool (*hr_json_receiver)(void *context, const char *lines, size_t size);
HR_API hr_status hr_micro_batch_read_json(hr_micro_batch *batch, const char *sql,
                                          hr_json_receiver receiver, void *context, hr_error *err);

typedef struct hr_write_option {
    const char *key, *value;
} hr_write_option;

typedef struct hr_destination {
    const char *table;  /* Such as "t" or "c.s.t", in the storage folder; created if missing. */
    const char *format; /* Or else a sink's format, such as "json", "delta" or "kafka". */
    const char *path;   /* Short for the option of that name. May be NULL. */
    const hr_write_option *options; /* As in CREATE SINK. */
    size_t option_count;
    bool overwrites; /* Replaces all rows, instead of appending. For Delta tables and files. */
} hr_destination;

/* Writes a query's rows, and returns when they are durable. When a batch comes again, the nth write
 * to a destination is skipped if the nth was done before, whatever its query. If a write fails so
 * late that it may have been done, the flow fails, whatever the callback returns. */
HR_API hr_status hr_micro_batch_write(hr_micro_batch *batch, const char *sql,
                                      const hr_destination *destination, hr_error *err);
/* Whether an earlier attempt at this batch began to commit the next write to `destination`. If so,
 * what is there may be that write's own rows, so don't clear it, or take it for another's. */
HR_API hr_status hr_micro_batch_has_written(hr_micro_batch *batch,
                                            const hr_destination *destination, bool *has_written,
                                            hr_error *err);

/* ---- Queries before the start ----
 * `sql` is one query over what has been declared so far, which need not be a valid pipeline yet.
 * SET statements may precede it. More can be declared afterwards. */

typedef struct hr_description {
    const hr_result_column *columns;
    size_t column_count;
    bool is_streaming;
    /* Set even if the call fails: the names of tables that were looked up, found or not, also for
     * views and for the flows that give a dataset its columns (unless an earlier call has worked
     * those out), some more than once. A host that declares lazily declares what it has for them,
     * and asks again. */
    const char *const *tables;
    size_t table_count;
} hr_description;

/* Binds the query, but does not run it. `out` lives until this is next called. `schema` may be
 * NULL; else the caller releases it. A schema that is inferred from files is the one that a new
 * flow on them will store. */
HR_API hr_status hr_engine_describe(hr_engine *engine, const char *sql, hr_description *out,
                                    struct ArrowSchema *schema, hr_error *err);
/* Tells hr_engine_describe of a full refresh that hr_engine_refresh will be asked for once all is
 * declared, so that it passes over the schemas that this forgets. A NULL name means all. */
HR_API hr_status hr_engine_foresee_full_refresh(hr_engine *engine, const char *name, hr_error *err);
/* What hr_engine_set last gave for `key`, or NULL; a SET holds only within its own text. It lives
 * as long as the engine. Any thread, once the engine is validated. */
HR_API const char *hr_engine_setting(const hr_engine *engine, const char *key);
/* Runs a batch query to its end, on tables as they are stored. The receiver runs on this thread.
 * It gets an empty array after each half second without rows, so that it can end a slow query.
 * Any thread, several at once, when the engine is validated. */
HR_API hr_status hr_engine_read_arrow(hr_engine *engine, const char *sql,
                                      hr_arrow_receiver receiver, void *context, hr_error *err);

/* ---- Rows to and from the host ---- */

/* One value of a type that is not nested. */
typedef struct hr_value {
    bool is_null;
    int64_t integer;   /* Booleans, integers, days since 1970, microseconds, months. */
    double real;       /* FLOAT and DOUBLE. */
    const char *bytes; /* STRING and BINARY. Not terminated. */
    size_t size;
} hr_value;

/* Rows that are lent for one call: a struct array and its schema. Release, move and change neither.
 * No array in it has an offset. */
typedef struct hr_lent_rows {
    const struct ArrowSchema *schema;
    const struct ArrowArray *array;
} hr_lent_rows;

/* Its bytes are lent as the rows are. Of a decimal or a nested value it tells only `is_null`. Past
 * the last column or row it is NULL. Any thread. */
HR_API hr_value hr_lent_value(const hr_lent_rows *rows, size_t column, size_t row);

/* Takes rows from the host: for an input, from a source, or as a function's results. An input's is
 * for any thread, several at once; the others are lent for one call. An append that fails adds
 * nothing. An input that is full makes it wait. But on the thread that steps the engine, and in an
 * output, source or sink that may not block, it gives HR_ERR_FULL instead. */
typedef struct hr_appender hr_appender;

/* One value for each column. Copies them. */
HR_API hr_status hr_append_row(hr_appender *appender, const hr_value *values, hr_error *err);
/* A struct array, whose fields match the columns by name; a column without one is NULL. `schema` is
 * borrowed. Moves `array`, also if it fails, unless with HR_ERR_FULL. Any thread may release it,
 * at the latest in hr_engine_close; until then its buffers must not change. */
HR_API hr_status hr_append_arrow(hr_appender *appender, const struct ArrowSchema *schema,
                                 struct ArrowArray *array, hr_error *err);

/* Declares a stream that the host appends to, before or after the start. `columns` is as in
 * "id BIGINT, name STRING". Each flow that reads STREAM name gets every row. It can't replay.
 * `*out` lives as long as the engine, so no append may be under way in hr_engine_close. */
HR_API hr_status hr_engine_declare_input(hr_engine *engine, const char *name, const char *columns,
                                         hr_appender **out, hr_error *err);
/* No more rows will come, so the flows that read the input can end. Triggered flows and batch
 * queries wait for this. Any thread; does not wait. */
HR_API void hr_input_end(hr_appender *input);

/* Gets rows as soon as they are computed. Any status but HR_OK fails the flow with `err`, which
 * starts out empty. Calls into one output never overlap. Of the engine it may use what is for any
 * thread, but for hr_engine_wait. */
typedef hr_status (*hr_output_callback)(void *context, const hr_lent_rows *rows, hr_error *err);

/* Declares a sink that flows write INTO. `context` must outlive the engine. The callback runs on a
 * worker, unless it `may_block`. */
HR_API hr_status hr_engine_declare_output(hr_engine *engine, const char *name,
                                          hr_output_callback callback, void *context,
                                          bool may_block, hr_error *err);

/* ---- The host's sources and sinks ----
 * Each use in a flow is opened by itself, and again for a retry. The calls for one use never
 * overlap, but come from several threads. `open`, `flush` and `close` may always block. What they
 * are given is lent for the call. Errors are as an output's. */

typedef struct hr_host_options {
    const hr_write_option *items;
    size_t count;
} hr_host_options;

/* Ignores letter case. NULL if it is absent. Any thread. */
HR_API const char *hr_host_option(const hr_host_options *options, const char *key);

typedef struct hr_source_waker hr_source_waker;

/* Says that `read` has something new. Any thread, until `close` returns; does not wait. */
HR_API void hr_source_wake(hr_source_waker *waker);

typedef struct hr_source_start {
    const char *flow;
    hr_host_options options;
    const void *position;   /* Where to go on: what `position` gave for the last checkpoint. */
    size_t position_size;   /* 0 for a new flow. */
    hr_source_waker *waker; /* To keep. */
} hr_source_start;

typedef enum hr_source_state {
    HR_SOURCE_CAUGHT_UP, /* The default. A triggered flow or a batch ends; RealTime awaits a wake.
                          */
    HR_SOURCE_MORE,      /* Call again at once. */
    HR_SOURCE_ENDED,     /* Nothing more will come in this run. */
} hr_source_state;

typedef struct hr_host_source {
    const char *name;           /* SQL calls it read_NAME(key => value, ...). */
    const char *columns;        /* As "id BIGINT, name STRING". */
    const char *const *options; /* The keys that it takes, and then NULL. NULL admits any. */
    bool may_block;             /* `read` then runs off the workers. */
    void *context;
    /* May be NULL. `*reader` starts out as `context`. If it fails, `close` is not called. */
    hr_status (*open)(void *context, const hr_source_start *start, void **reader, hr_error *err);
    /* Appends the next rows, if any: best some thousands at most. */
    hr_status (*read)(void *reader, hr_appender *rows, hr_source_state *state, hr_error *err);
    /* Follows `open` and each `read`. A few bytes, which are copied at once, from which `open` can
     * go on after the rows so far. NULL if the source can't replay. */
    const void *(*position)(void *reader, size_t *size);
    void (*close)(void *reader); /* May be NULL. */
} hr_host_source;

/* Copies `source`. Its context must outlive the engine. */
HR_API hr_status hr_engine_add_source(hr_engine *engine, const hr_host_source *source,
                                      hr_error *err);

typedef struct hr_sink_start {
    const char *flow;
    hr_host_options options;
    const struct ArrowSchema *schema;
    bool is_updating; /* A later row of a group replaces an earlier one. */
} hr_sink_start;

typedef struct hr_host_sink {
    const char *name;           /* CREATE SINK s USING name OPTIONS (...). */
    const char *const *options; /* As a source's. */
    bool may_block;             /* `write` then runs off the workers. */
    void *context;
    /* May be NULL. `*writer` starts out as `context`. If it fails, `close` is not called. */
    hr_status (*open)(void *context, const hr_sink_start *start, void **writer, hr_error *err);
    hr_output_callback write; /* Its context is the writer. */
    /* May be NULL. Makes all that was written durable, as a checkpoint will now move past it. */
    hr_status (*flush)(void *writer, hr_error *err);
    void (*close)(void *writer); /* May be NULL. */
} hr_host_sink;

/* Copies `sink`. Its context must outlive the engine. Add it before the SQL that uses it. */
HR_API hr_status hr_engine_add_sink(hr_engine *engine, const hr_host_sink *sink, hr_error *err);

/* ---- The host's functions ---- */

typedef struct hr_host_function {
    const char *name;
    const char
        *parameters;    /* As "a BIGINT, b STRING", to which arguments are cast; NULL for any. */
    const char *result; /* A type. */
    bool is_volatile;   /* Equal arguments may give different results. */
    bool may_block;     /* Flows that call it are kept off the other flows' workers. */
    void *context;
    /* Appends one row, with the one column "result", for each row of arguments. */
    hr_status (*call)(void *context, const hr_lent_rows *arguments, hr_appender *results,
                      hr_error *err);
    const char *label; /* What messages and default column names call it; NULL for `name`. */
} hr_host_function;

/* Copies `function`. Its context must outlive the engine. It takes the place of the host's earlier
 * one of that name, in the queries that are bound from now on. Any thread, at any time, once the
 * engine is validated; so also in a callback. `call` runs on workers, several at once. */
HR_API hr_status hr_engine_add_function(hr_engine *engine, const hr_host_function *function,
                                        hr_error *err);

typedef struct hr_function_info {
    const char *name, *usage, *summary;
    uint32_t min_arguments, max_arguments; /* UINT32_MAX for any number. */
    bool is_aggregate;
} hr_function_info;

/* Lists the functions that SQL can call by name. False past the last. */
HR_API bool hr_engine_function_at(const hr_engine *engine, size_t index, hr_function_info *out);

/* ---- Metrics ---- */

typedef enum hr_flow_state {
    HR_FLOW_WAITING,  /* For the flows that it depends on. */
    HR_FLOW_STARTING, /* Finding its starting offsets and reaching its sink. */
    HR_FLOW_RUNNING,
    HR_FLOW_DONE,
    HR_FLOW_FAILED,
    HR_FLOW_SKIPPED, /* It did not run: a finished ONCE flow, a current view, or not in a refresh.
                      */
    HR_FLOW_BLOCKED, /* It did not run: a flow that it depends on failed, or the engine stopped. */
} hr_flow_state;

#define HR_NO_WATERMARK INT64_MIN

typedef struct hr_flow_metrics {
    const char *name; /* Lives as long as the engine. */
    hr_flow_state state;
    uint64_t rows_in, rows_out;
    uint64_t late_rows;      /* Dropped, because their windows had closed. */
    uint64_t malformed_rows; /* Text that did not parse, or did not fit its schema. */
    uint64_t future_rows;    /* Processed, but too far ahead of the clock to move the watermark. */
    uint64_t state_rows, state_bytes;
    uint64_t epochs;      /* Barriers, or micro-batches, whose output is all delivered. */
    int64_t watermark_us; /* Since 1970, or HR_NO_WATERMARK. */
} hr_flow_metrics;

/* Both are valid after validation, from any thread. The counts start again with a retry. Flows are
 * in the order declared. Past the last, the metrics are empty and `name` is NULL. */
HR_API size_t hr_engine_flow_count(const hr_engine *engine);
HR_API void hr_engine_flow_metrics(hr_engine *engine, size_t flow, hr_flow_metrics *out);

/* ---- Reports ----
 * All that is measured, as of one moment; docs/metrics.md says what each figure means. Counts are
 * of this run, and never fall. The library makes these structs, and later versions may add to their
 * ends. Their text is UTF-8, but for names that were not. It holds no secret. */

#define HR_UNKNOWN (-1)

typedef struct hr_partition_report {
    const char *topic;
    int32_t partition;
    int64_t lag;    /* Offsets that no checkpoint covers yet. */
    int64_t unread; /* Those of them that have not been read. */
    int64_t end;    /* One past the last offset. */
} hr_partition_report;

typedef struct hr_source_report {
    const char *format; /* Such as "kafka". */
    const char *name;   /* Its table, topics or path, or else the format. Two may have the same. */
    uint64_t rows_in;
    int64_t lag, unread;  /* Of all its partitions, or HR_UNKNOWN. */
    int64_t watermark_us; /* What it alone would allow, or HR_NO_WATERMARK. */
    const hr_partition_report *const *partitions;
    size_t partition_count;
} hr_source_report;

typedef struct hr_expectation_report {
    const char *dataset, *name;
    uint64_t passed, failed;
} hr_expectation_report;

typedef struct hr_latency_report {
    /* Rows by latency. rows[i] counts those that took at most bounds_us[i], and `count` all. */
    const int64_t *bounds_us;
    const uint64_t *rows;
    size_t bound_count;
    uint64_t count;
    double sum_seconds;
    int64_t p50_us, p95_us, p99_us, max_us; /* Of the last minute at most, or HR_UNKNOWN. */
} hr_latency_report;

/* What keeps a watermark from moving on. */
typedef struct hr_watermark_hold {
    const char *cause; /* "slowest", "no_rows", "unread", "upstream" or "shard". */
    size_t source;     /* Among the flow's. */
    const hr_partition_report *partition; /* NULL unless it is one of that source's. */
    const char *flow;                     /* For "upstream", the one that is behind; else NULL. */
    const char *text;                     /* All of that, for people. */
} hr_watermark_hold;

typedef struct hr_shard_report {
    uint32_t number;
    const char *member;     /* NULL if no one has it, or its owner has fallen silent. */
    const char *state_name; /* In a flow's list, and with a member: the flow's state there. */
} hr_shard_report;

typedef struct hr_member_report {
    const char *name;
    bool is_alive;
    int64_t heard_us;       /* When it last said so, by its own clock, since 1970. */
    const uint32_t *shards; /* Those that it has, or had when it fell silent. */
    size_t shard_count;
} hr_member_report;

/* As the members tell each other through the storage folder, so a second or so behind. */
typedef struct hr_group_report {
    const char *name, *member;              /* The second is this one. */
    const hr_member_report *const *members; /* By name. */
    size_t member_count;
    const hr_shard_report *const *shards;
    size_t shard_count;
} hr_group_report;

/* In a group, the figures are those of this member's shards. */
typedef struct hr_flow_report {
    const char *name, *target;
    hr_flow_state state;
    /* The state in lower case, as "running"; or "retrying", for HR_FLOW_STARTING after a failure.
     */
    const char *state_name;
    int64_t state_since_us;       /* Since 1970. */
    const char *const *waits_for; /* The flows that keep it waiting, or blocked. */
    size_t waits_for_count;
    const char *error; /* Why it has failed, or is being retried; else NULL. */
    bool is_ready;
    uint64_t retries;

    uint64_t rows_in, rows_out, late_rows, malformed_rows, dead_letter_rows, future_rows;
    int64_t lag, unread; /* Of all its sources that know theirs, or HR_UNKNOWN. */
    int64_t watermark_us;
    const hr_watermark_hold *watermark_hold; /* NULL if nothing holds it, or there is none. */
    uint64_t state_rows, state_bytes;

    uint64_t checkpoints;
    int64_t checkpoint_total_us;    /* How long they all took. */
    int64_t checkpoint_duration_us; /* Of the last, or HR_UNKNOWN. */
    int64_t checkpoint_time_us;     /* When that ended, since 1970, or HR_UNKNOWN. */

    /* Until the sink's acknowledgement: from reading a row, and from its Kafka record's timestamp.
     */
    const hr_latency_report *latency, *end_to_end_latency;

    const hr_source_report *const *sources;
    size_t source_count;
    const hr_expectation_report *const *expectations;
    size_t expectation_count;

    const hr_shard_report *const *shards; /* Those of the group that it has a part in. */
    size_t shard_count;
    bool is_repartitioned;
    /* Into its repartition topics, and out of them, where partial aggregates stand for many. */
    uint64_t repartition_rows_sent, repartition_rows_received;
    const hr_latency_report
        *repartition_latency; /* From reading a row until it is committed there. */
} hr_flow_report;

typedef struct hr_report {
    const char *pipeline;        /* The setting headrace.name, or NULL. */
    int64_t time_us, started_us; /* Since 1970. The second is HR_UNKNOWN before the start. */
    bool is_healthy;             /* No flow has failed for good. */
    bool is_ready;               /* It has started, is not stopping, and every flow is ready. */
    bool is_stopping;
    uint64_t memory_limit_bytes;        /* For all state. 0 before the start. */
    const hr_flow_report *const *flows; /* In the order declared. */
    size_t flow_count;
    const hr_group_report *group; /* NULL for a lone process, and before the start. */
} hr_report;

/* The calls below are for any thread, several at once, from validation until hr_engine_close
 * begins. No flow waits for them. Their receiver gets one JSON object, whole, on one line. */

/* Free `*out` with hr_report_free, before the engine is closed. */
HR_API hr_status hr_engine_report(hr_engine *engine, const hr_report **out, hr_error *err);
HR_API void hr_report_free(const hr_report *report); /* Accepts NULL. */
HR_API hr_status hr_report_json(const hr_report *report, hr_json_receiver receiver, void *context,
                                hr_error *err);

/* What does not change in a run: the graph, and each flow's plan and grouping columns. */
HR_API hr_status hr_engine_graph_json(hr_engine *engine, hr_json_receiver receiver, void *context,
                                      hr_error *err);

#define HR_MAX_LOOK_UP_ROWS 100

/* One key's aggregates as they are now, with a row for each of its open windows, or the latest
 * HR_MAX_LOOK_UP_ROWS. `key` has a text for each grouping column, which is cast to its type; NULL
 * stands for NULL. It waits for the worker that owns the key, so not from a callback. It gives
 *   HR_ERR_QUERY if there is no such flow, it does not aggregate, or the key does not fit;
 *   HR_ERR_OUTAGE if the flow is not running, or has not answered within `timeout_ms`, or if the
 *   key is with another member of the group, which the message names. */
HR_API hr_status hr_engine_look_up(hr_engine *engine, const char *flow, const char *const *key,
                                   size_t key_count, uint32_t timeout_ms, hr_json_receiver receiver,
                                   void *context, hr_error *err);

#ifdef __cplusplus
}
#endif
#endif
