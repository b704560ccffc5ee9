/* pipeline.h: a pipeline's declarations, and the flows that validation makes of them.
 * Threads: one at a time until it is validated; read-only afterwards. */
#pragma once

#include "kernel/pipeline/record.h"
#include "kernel/pipeline/settings.h"
#include "kernel/sql/sql.h"

/* What flows write to: a sink, or a dataset, which is a streaming table or a materialized view. */
typedef struct hr_pipeline_target {
    const hr_statement *statement;
    const hr_sink_vtable *vtable;
    const hr_option *options;     /* The connector's. */
    const hr_option *settings;    /* Those among its options that are settings for its flows. */
    struct hr_callback *callback; /* NULL unless it is a callback sink. */
    hr_table *table;              /* A dataset's, or the one that a sink names. */
    bool is_protected;            /* No full refresh clears it. */
    bool is_cleared;              /* By this run's full refresh. */

    /* From validation. */
    hr_buffer writers;       /* The flows' indexes. */
    const hr_type *declared; /* A dataset's columns, less those that only its stored table has. */
    hr_table_facts stored;
    const hr_error *misfit; /* Why its stored table can't take the new definition, or NULL. */
} hr_pipeline_target;

/* A table that a flow reads. */
typedef struct hr_pipeline_read {
    hr_name name;
    hr_pipeline_target *dataset; /* NULL unless the pipeline declares it. */
} hr_pipeline_read;

/* A flow that comes before another. */
typedef struct hr_pipeline_edge {
    size_t flow;
    hr_place place;
    const hr_pipeline_target
        *dataset; /* What it writes and the other reads; NULL for DEPENDS ON. */
} hr_pipeline_edge;

typedef struct hr_pipeline_flow {
    const hr_statement *statement;
    hr_node *scan; /* What it reads, if its statement has no query. */
    bool is_selected, is_reset;

    /* From validation. */
    const char *folder; /* Of its checkpoints; NULL for a query, which stores nothing. */
    hr_pipeline_target *target;
    const hr_pipeline_target *dead_letter_target; /* NULL if it has none. */
    const hr_option *settings, *memos;
    const hr_option *views; /* The keys name those that it reads. */
    hr_buffer reads, tallies;
    hr_plan plan;
    bool is_volatile; /* The same input may give other rows. */
    hr_flow_spec spec;
    int64_t max_retries;
    hr_buffer predecessors; /* Edges. */
} hr_pipeline_flow;

typedef struct hr_pipeline {
    const hr_registry *registry;
    const hr_host *host;
    bool is_continuous;

    hr_arena arena;
    const hr_option *settings; /* The host's. */
    hr_engine_settings engine; /* Read from those. */
    const hr_option *ignored;  /* Cluster settings met so far, for one notice. */
    hr_buffer targets, flows;
    hr_buffer views; /* Of hr_statement. */
    struct hr_input *inputs;
    bool has_selection;

    /* For validation. */
    hr_disk *disk;
    hr_record record;
    const hr_host *warned;      /* Where its warnings go: nowhere, once they have been given. */
    const hr_option *described; /* The memos that hr_engine_describe has gone by. */

    /* For a draft (draft.h). */
    bool is_draft;
    hr_buffer *looked_up; /* See hr_query_context. */
    size_t bind_count;
} hr_pipeline;

void hr_pipeline_init(hr_pipeline *pipeline, const hr_registry *registry, const hr_host *host,
                      bool is_continuous);
void hr_pipeline_free(hr_pipeline *pipeline);

hr_status hr_pipeline_set(hr_pipeline *pipeline, const char *key, const char *value, hr_error *err);
/* Each adds nothing if it fails. */
hr_status hr_pipeline_declare(hr_pipeline *pipeline, const char *file, hr_text sql, hr_error *err);
hr_status hr_pipeline_query(hr_pipeline *pipeline, hr_text sql, hr_print_format format,
                            hr_error *err);

/* The steps of a declaration, for what the host declares without SQL. Only the last adds to it. */
hr_status hr_pipeline_parse(hr_pipeline *pipeline, const char *file, hr_text sql,
                            const hr_statement **first, hr_error *err);
hr_status hr_pipeline_check_set(hr_pipeline *pipeline, const hr_statement *statement,
                                hr_error *err);
hr_status hr_pipeline_make_sink(hr_pipeline *pipeline, const hr_statement *statement,
                                hr_pipeline_target *out, hr_error *err);
hr_status hr_pipeline_add_target(hr_pipeline *pipeline, const hr_pipeline_target *target,
                                 hr_error *err);

/* As hr_pipeline_query, for the rows of a scan that outlives the pipeline's flows. */
hr_status hr_pipeline_print(hr_pipeline *pipeline, hr_node *scan, hr_print_format format,
                            hr_error *err);

/* As hr_engine_refresh. Validation has to follow, as a full refresh forgets stored schemas. */
hr_status hr_pipeline_select(hr_pipeline *pipeline, const char *name, bool is_full, hr_error *err);

/* Binds every flow and fills in its spec. It may be called again. */
hr_status hr_pipeline_validate(hr_pipeline *pipeline, hr_error *err);
void hr_pipeline_explain(const hr_pipeline *pipeline, hr_buffer *out);
/* How each flow is shared out; nothing outside a group. It is no part of the definition. */
void hr_pipeline_explain_group(const hr_pipeline *pipeline, hr_buffer *out);
void hr_pipeline_explain_flow(const hr_pipeline_flow *flow, hr_buffer *out);

#define HR_FOR_EACH_FLOW(each, pipeline) \
    HR_FOR_EACH_ITEM (hr_pipeline_flow, each, &(pipeline)->flows)
#define HR_FOR_EACH_TARGET(each, pipeline) \
    HR_FOR_EACH_ITEM (hr_pipeline_target, each, &(pipeline)->targets)
#define HR_FOR_EACH_EDGE(each, flow) \
    HR_FOR_EACH_ITEM (hr_pipeline_edge, each, &(flow)->predecessors)

static inline size_t hr_pipeline_flow_count(const hr_pipeline *pipeline) {
    return HR_BUFFER_COUNT(&pipeline->flows, hr_pipeline_flow);
}
static inline hr_pipeline_flow *hr_pipeline_flow_at(const hr_pipeline *pipeline, size_t index) {
    return &HR_BUFFER_ITEMS(&pipeline->flows, hr_pipeline_flow)[index];
}
static inline size_t hr_pipeline_flow_index(const hr_pipeline *pipeline,
                                            const hr_pipeline_flow *flow) {
    return (size_t)(flow - hr_pipeline_flow_at(pipeline, 0));
}

static inline bool hr_pipeline_runs(const hr_pipeline *pipeline, const hr_pipeline_flow *flow) {
    return flow->is_selected || !pipeline->has_selection;
}

static inline bool hr_target_is_view(const hr_pipeline_target *target) {
    return target->statement->kind == HR_STATEMENT_MATERIALIZED_VIEW;
}
static inline bool hr_target_is_dataset(const hr_pipeline_target *target) {
    return target->statement->kind == HR_STATEMENT_TABLE || hr_target_is_view(target);
}
static inline const char *hr_target_name(const hr_pipeline_target *target) {
    return target->statement->name.text;
}
/* "sink", "streaming table" or "materialized view". */
const char *hr_target_kind(const hr_pipeline_target *target);

static inline hr_views hr_pipeline_views(const hr_pipeline *pipeline) {
    return (hr_views){HR_BUFFER_ITEMS(&pipeline->views, hr_statement),
                      HR_BUFFER_COUNT(&pipeline->views, hr_statement)};
}
/* Once the flows are bound: true if rows reach the flow, or any flow, through the view. */
bool hr_flow_reads_view(const hr_pipeline_flow *flow, const hr_statement *view);
bool hr_pipeline_reads_view(const hr_pipeline *pipeline, const hr_statement *view);

/* Gives a table's name the default catalog and database. A dataset's own name has them already. */
hr_status hr_pipeline_qualify(hr_pipeline *pipeline, const char **name, hr_error *err);
/* Whether two names mean the same table. */
bool hr_pipeline_same_name(const hr_pipeline *pipeline, const char *a, const char *b);
/* Names ignore letter case. NULL if there is none. */
hr_pipeline_target *hr_pipeline_find_target(const hr_pipeline *pipeline, const char *name);
hr_pipeline_flow *hr_pipeline_find_flow(const hr_pipeline *pipeline, const char *name);

/* NULL if the engine has none, and so keeps no tables. */
static inline const hr_catalog_vtable *hr_pipeline_catalog(const hr_pipeline *pipeline) {
    return hr_registry_at(pipeline->registry, HR_ENTRY_CATALOG, 0);
}
