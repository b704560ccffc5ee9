/* pipeline.h: a pipeline's declarations, and the flows that validation makes of them.
 * Threads: one at a time until it is validated; read-only afterwards. */
#pragma once

#include "kernel/pipeline/settings.h"
#include "kernel/sql/sql.h"

typedef struct hr_pipeline_sink {
    const hr_statement *statement;
    const hr_sink_vtable *vtable;
    const hr_option *options;  /* The connector's. */
    const hr_option *settings; /* Those among its options that are settings for its flows. */
} hr_pipeline_sink;

typedef struct hr_pipeline_flow {
    const hr_statement *statement;
    const hr_option *memos;
    hr_node *scan; /* What it reads, if its statement has no query. */
    const hr_pipeline_sink *target;
    hr_flow_spec spec;
    int64_t max_retries;
    size_t *predecessors; /* The flows that must complete before it starts, by index. */
    size_t predecessor_count;
} hr_pipeline_flow;

typedef struct hr_pipeline {
    const hr_registry *registry;
    const hr_host *host;
    bool is_continuous;

    hr_arena arena;
    const hr_option *settings; /* The host's. */
    hr_engine_settings engine; /* Read from those. */
    const hr_option *ignored;  /* Cluster settings met so far, for one notice. */
    hr_disk *disk;             /* For validation. */
    hr_buffer sinks, flows;
    hr_buffer views; /* Of hr_statement. */
} hr_pipeline;

void hr_pipeline_init(hr_pipeline *pipeline, const hr_registry *registry, const hr_host *host,
                      bool is_continuous);
void hr_pipeline_free(hr_pipeline *pipeline);

hr_status hr_pipeline_set(hr_pipeline *pipeline, const char *key, const char *value, hr_error *err);
/* Each adds nothing if it fails. */
hr_status hr_pipeline_declare(hr_pipeline *pipeline, const char *file, hr_text sql, hr_error *err);
hr_status hr_pipeline_query(hr_pipeline *pipeline, hr_text sql, hr_print_format format,
                            hr_error *err);

/* As hr_pipeline_query, for the rows of a scan that outlives the pipeline's flows. */
hr_status hr_pipeline_print(hr_pipeline *pipeline, hr_node *scan, hr_print_format format,
                            hr_error *err);

/* Binds every flow and fills in its spec. */
hr_status hr_pipeline_validate(hr_pipeline *pipeline, hr_error *err);
hr_status hr_pipeline_order(hr_pipeline *pipeline, hr_error *err); /* The last step of that. */
void hr_pipeline_explain(const hr_pipeline *pipeline, hr_buffer *out);

static inline size_t hr_pipeline_flow_count(const hr_pipeline *pipeline) {
    return HR_BUFFER_COUNT(&pipeline->flows, hr_pipeline_flow);
}
static inline hr_pipeline_flow *hr_pipeline_flow_at(const hr_pipeline *pipeline, size_t index) {
    return &HR_BUFFER_ITEMS(&pipeline->flows, hr_pipeline_flow)[index];
}
static inline size_t hr_pipeline_sink_count(const hr_pipeline *pipeline) {
    return HR_BUFFER_COUNT(&pipeline->sinks, hr_pipeline_sink);
}
static inline hr_pipeline_sink *hr_pipeline_sink_at(const hr_pipeline *pipeline, size_t index) {
    return &HR_BUFFER_ITEMS(&pipeline->sinks, hr_pipeline_sink)[index];
}

static inline hr_views hr_pipeline_views(const hr_pipeline *pipeline) {
    return (hr_views){HR_BUFFER_ITEMS(&pipeline->views, hr_statement),
                      HR_BUFFER_COUNT(&pipeline->views, hr_statement)};
}
/* Once the flows are bound: true if rows reach some flow through the view. */
bool hr_pipeline_reads_view(const hr_pipeline *pipeline, const hr_statement *view);

/* Names ignore letter case. NULL if there is none. */
const hr_pipeline_sink *hr_pipeline_find_sink(const hr_pipeline *pipeline, const char *name);
const hr_pipeline_flow *hr_pipeline_find_flow(const hr_pipeline *pipeline, const char *name);
