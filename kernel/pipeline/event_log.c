#include "kernel/pipeline/event_log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "kernel/data/key.h"
#include "kernel/pipeline/event_files.h"
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/report.h"
#include "kernel/plan/event_log.h"

#define MOST_PENDING_BYTES                                                             \
    ((size_t)8 << 20)             /* Beyond this the disk is stuck: lines are dropped. \
                                   */
#define QUIET_US (10 * HR_MINUTE) /* How often a running flow is logged if nothing has changed. */

/* What was last logged of a flow's progress. */
typedef struct last_logged {
    uint64_t digest;
    int64_t time_us;
} last_logged;

struct hr_event_log {
    const hr_pipeline *pipeline;
    const char *member;
    hr_flow_reporter reporter;
    void *context;
    int64_t started_us;
    char update_id[17];
    hr_thread thread;

    pthread_mutex_t lock; /* Guards this group. */
    hr_cond changed;
    hr_buffer pending;
    uint64_t sequence;
    size_t failed_flows;
    bool is_finished;

    /* The thread's own. */
    hr_buffer folder;
    hr_event_files files;
    bool has_warned;
    last_logged flows[];
};

typedef struct event {
    const char *type, *level, *message;
    const hr_flow_report *flow; /* NULL for the run's own. */
    const char *details;        /* Their JSON. */
} event;

static void spell_event(const hr_event_log *log, const event *what, hr_buffer *out) {
    const hr_flow_report *flow = what->flow;
    const int64_t now_us = hr_wall_us();
    hr_out_open(out, NULL, '{');
    hr_out_time(out, "timestamp", now_us, HR_UNKNOWN);
    hr_out_count(out, "sequence", log->sequence);
    hr_out_text(out, "level", what->level);
    hr_out_text(out, "event_type", what->type);
    hr_out_open(out, "origin", '{');
    hr_out_text(out, "pipeline_name", log->pipeline->engine.name);
    hr_out_text(out, "update_id", log->update_id);
    hr_out_text(out, "flow_name", flow != NULL ? flow->name : NULL);
    hr_out_text(out, "dataset_name", flow != NULL ? flow->target : NULL);
    hr_out_text(out, "member", log->member);
    hr_buffer_char(out, '}');
    hr_out_text(out, "message", what->message);
    hr_out_text(out, "error", flow != NULL ? flow->error : NULL);
    if (flow != NULL)
        hr_report_spell_flow(flow, "details", now_us, true, out);
    else
        hr_buffer_printf(out, ",\"details\":%s", what->details);
    hr_buffer_string(out, "}\n");
}

static void add(hr_event_log *log, event what) {
    pthread_mutex_lock(&log->lock);
    hr_buffer *pending = &log->pending;
    const size_t size = pending->size;
    log->sequence++;
    if (size < MOST_PENDING_BYTES) spell_event(log, &what, pending);
    if (pending->failed) pending->size = size;
    pending->failed = false;
    log->failed_flows += what.flow != NULL && what.flow->state == HR_FLOW_FAILED;
    hr_cond_wake(&log->changed);
    pthread_mutex_unlock(&log->lock);
}

void hr_event_log_note(hr_event_log *log, size_t index) {
    if (log == NULL) return;
    hr_arena arena = {0};
    const hr_flow_report *flow = log->reporter(log->context, index, &arena);
    if (flow != NULL) {
        const bool has_failed = flow->state == HR_FLOW_FAILED;
        const bool warns = flow->error != NULL || flow->state == HR_FLOW_BLOCKED;
        const char *message = hr_arena_printf(&arena, "flow \"%s\" %s %s", flow->name,
                                              has_failed ? "has" : "is", flow->state_name);
        add(log, (event){"flow_state",
                         has_failed ? "ERROR"
                         : warns    ? "WARN"
                                    : "INFO",
                         message, flow});
    }
    hr_arena_free(&arena);
}

static uint64_t hash_owners(const hr_flow_report *flow) {
    uint64_t hash = 0;
    for (size_t i = 0; i < flow->shard_count; i++) {
        const char *member = flow->shards[i]->member;
        hash = hr_key_hash_mix(hash, hr_key_hash_one(hr_text_of(member != NULL ? member : "")));
    }
    return hash;
}

static uint64_t digest_of(const hr_flow_report *flow) {
    const uint64_t figures[] = {flow->rows_in,       flow->rows_out,
                                (uint64_t)flow->lag, (uint64_t)flow->watermark_us,
                                flow->state_rows,    hash_owners(flow)};
    return hr_key_hash_one((hr_text){(const char *)figures, sizeof figures});
}

static void note_progress(hr_event_log *log, int64_t now_us) {
    hr_arena arena = {0};
    for (size_t i = 0; i < hr_pipeline_flow_count(log->pipeline); i++) {
        hr_arena_reset(&arena);
        const hr_flow_report *flow = log->reporter(log->context, i, &arena);
        if (flow == NULL || flow->state != HR_FLOW_RUNNING) continue;
        const last_logged now = {digest_of(flow), now_us};
        if (now.digest == log->flows[i].digest && now_us - log->flows[i].time_us < QUIET_US)
            continue;
        log->flows[i] = now;
        const char *message =
            hr_arena_printf(&arena, "flow \"%s\" has read %" PRIu64 " rows and written %" PRIu64,
                            flow->name, flow->rows_in, flow->rows_out);
        add(log, (event){"flow_progress", "METRICS", message, flow});
    }
    hr_arena_free(&arena);
}

static void write_lines(hr_event_log *log, hr_text lines) {
    hr_error err;
    /* Plain calls suit so few writes, and need no ring to be set up. */
    hr_status status =
        log->files.disk != NULL ? HR_OK : hr_disk_open(HR_LOOP_EPOLL, &log->files.disk, &err);
    if (status == HR_OK) status = hr_event_files_append(&log->files, lines, &err);
    if (status != HR_OK && !log->has_warned)
        hr_log(log->pipeline->host, HR_LOG_WARNING, "the event log is losing events: %s",
               err.message);
    log->has_warned = status != HR_OK;
}

static void *run(void *argument) {
    hr_event_log *log = argument;
    const int64_t interval_us = log->pipeline->engine.event_log_interval_us;
    int64_t progress_us = hr_add_saturating(hr_now_us(), interval_us);
    for (bool is_finished = false; !is_finished;) {
        pthread_mutex_lock(&log->lock);
        while (log->pending.size == 0 && !log->is_finished &&
               hr_cond_wait_until(&log->changed, &log->lock, progress_us))
            continue;
        hr_buffer lines = log->pending;
        log->pending = (hr_buffer){0};
        is_finished = log->is_finished;
        pthread_mutex_unlock(&log->lock);
        if (lines.size > 0) write_lines(log, (hr_text){lines.data, lines.size});
        hr_buffer_free(&lines);
        const int64_t now_us = hr_now_us();
        if (is_finished || now_us < progress_us) continue;
        note_progress(log, now_us);
        progress_us = hr_add_saturating(now_us, interval_us);
    }
    return NULL;
}

static void release(hr_event_log *log) {
    hr_event_files_close(&log->files);
    hr_disk_close(log->files.disk);
    hr_buffer_free(&log->folder);
    hr_buffer_free(&log->pending);
    hr_cond_destroy(&log->changed);
    pthread_mutex_destroy(&log->lock);
    hr_free(log);
}

hr_status hr_event_log_start(const hr_pipeline *pipeline, const char *member,
                             hr_flow_reporter reporter, void *context, hr_event_log **out,
                             hr_error *err) {
    const hr_engine_settings *settings = &pipeline->engine;
    if (settings->event_log_bytes == 0) return HR_OK;
    const size_t count = hr_pipeline_flow_count(pipeline);
    hr_event_log *log = hr_alloc_zeroed(1, sizeof *log + count * sizeof(last_logged));
    if (log == NULL) return HR_FAIL_MEMORY(err);
    *log = (hr_event_log){pipeline, member, reporter, context, hr_now_us()};
    /* The time tells runs apart, and sorts them. */
    (void)snprintf(log->update_id, sizeof log->update_id, "%016" PRIx64, (uint64_t)hr_wall_us());
    pthread_mutex_init(&log->lock, NULL);
    hr_cond_init(&log->changed);
    hr_buffer_printf(&log->folder, "%s/" HR_EVENT_LOG_FOLDER, settings->storage);
    log->files = (hr_event_files){NULL, hr_buffer_terminate(&log->folder),
                                  settings->event_log_bytes, HR_NO_FILE, member};

    char details[160];
    (void)snprintf(details, sizeof details,
                   "{\"version\":\"" HR_VERSION "\",\"pid\":%d,\"continuous\":%s,\"flows\":%zu}",
                   (int)getpid(), pipeline->is_continuous ? "true" : "false", count);
    add(log, (event){"run_start", "INFO", "the run has started", .details = details});
    const hr_status status = log->folder.failed
                                 ? HR_FAIL_MEMORY(err)
                                 : hr_thread_start(&log->thread, "hr-events", run, log, err);
    if (status == HR_OK)
        *out = log;
    else
        release(log);
    return status;
}

void hr_event_log_finish(hr_event_log *log, bool was_stopped) {
    if (log == NULL) return;
    pthread_mutex_lock(&log->lock);
    const size_t failed_flows = log->failed_flows;
    pthread_mutex_unlock(&log->lock);
    const char *outcome = failed_flows > 0 ? "failed" : was_stopped ? "stopped" : "completed";
    char message[32], details[128];
    (void)snprintf(message, sizeof message, "the run has %s", outcome);
    (void)snprintf(details, sizeof details,
                   "{\"outcome\":\"%s\",\"failed_flows\":%zu,\"duration_ms\":%" PRId64 "}", outcome,
                   failed_flows, (hr_now_us() - log->started_us) / HR_MILLISECOND);
    add(log, (event){"run_end", failed_flows > 0 ? "ERROR" : "INFO", message, .details = details});

    pthread_mutex_lock(&log->lock);
    log->is_finished = true;
    hr_cond_wake(&log->changed);
    pthread_mutex_unlock(&log->lock);
    hr_thread_join(log->thread);
    release(log);
}
