/* report_json.c: a report as the JSON status. docs/metrics.md has its shape. */
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/report.h"
#include "kernel/pipeline/roster.h"

#define BRIEF_PARTITIONS 100

static void spell_hold(const hr_watermark_hold *hold, hr_buffer *out) {
    if (hold == NULL) {
        hr_out_null(out, "watermark_hold");
        return;
    }
    hr_out_open(out, "watermark_hold", '{');
    hr_out_text(out, "cause", hold->cause);
    hr_out_count(out, "source", hold->source);
    hr_out_text(out, "topic", hold->partition != NULL ? hold->partition->topic : NULL);
    hr_out_figure(out, "partition",
                  hold->partition != NULL ? hold->partition->partition : HR_UNKNOWN);
    hr_out_text(out, "flow", hold->flow);
    hr_out_text(out, "text", hold->text);
    hr_buffer_char(out, '}');
}

static void spell_latency(const hr_latency_report *latency, const char *name, hr_buffer *out) {
    if (latency->max_us == HR_UNKNOWN) {
        hr_out_null(out, name);
        return;
    }
    hr_out_open(out, name, '{');
    hr_out_milliseconds(out, "p50", latency->p50_us);
    hr_out_milliseconds(out, "p95", latency->p95_us);
    hr_out_milliseconds(out, "p99", latency->p99_us);
    hr_out_milliseconds(out, "max", latency->max_us);
    hr_buffer_char(out, '}');
}

static void spell_source(const hr_source_report *source, bool is_brief, hr_buffer *out) {
    hr_out_open(out, NULL, '{');
    hr_out_text(out, "format", source->format);
    hr_out_text(out, "name", source->name);
    hr_out_count(out, "rows_in", source->rows_in);
    hr_out_figure(out, "lag", source->lag);
    hr_out_figure(out, "unread", source->unread);
    hr_out_time(out, "watermark", source->watermark_us, HR_NO_WATERMARK);
    hr_out_open(out, "partitions", '[');
    for (size_t i = 0, listed = 0; i < source->partition_count; i++) {
        const hr_partition_report *partition = source->partitions[i];
        if (is_brief && (partition->lag == 0 || listed++ >= BRIEF_PARTITIONS)) continue;
        hr_out_open(out, NULL, '{');
        hr_out_text(out, "topic", partition->topic);
        hr_out_figure(out, "partition", partition->partition);
        hr_out_figure(out, "lag", partition->lag);
        hr_out_figure(out, "unread", partition->unread);
        hr_out_figure(out, "end", partition->end);
        hr_buffer_char(out, '}');
    }
    hr_buffer_string(out, "]}");
}

static void spell_state(const hr_flow_report *flow, hr_buffer *out) {
    hr_out_text(out, "state", flow->state_name);
    hr_out_time(out, "state_since", flow->state_since_us, HR_UNKNOWN);
    hr_out_bool(out, "ready", flow->is_ready);
    hr_out_open(out, "waits_for", '[');
    for (size_t i = 0; i < flow->waits_for_count; i++) hr_out_text(out, NULL, flow->waits_for[i]);
    hr_buffer_char(out, ']');
    hr_out_text(out, "error", flow->error);
    hr_out_count(out, "retries", flow->retries);
}

static void spell_figures(const hr_flow_report *flow, int64_t now_us, hr_buffer *out) {
    hr_out_count(out, "rows_in", flow->rows_in);
    hr_out_count(out, "rows_out", flow->rows_out);
    hr_out_count(out, "late_rows", flow->late_rows);
    hr_out_count(out, "malformed_rows", flow->malformed_rows);
    hr_out_count(out, "dead_letter_rows", flow->dead_letter_rows);
    hr_out_count(out, "future_rows", flow->future_rows);
    hr_out_figure(out, "lag", flow->lag);
    hr_out_figure(out, "unread", flow->unread);
    hr_out_time(out, "watermark", flow->watermark_us, HR_NO_WATERMARK);
    spell_hold(flow->watermark_hold, out);
    hr_out_count(out, "state_rows", flow->state_rows);
    hr_out_count(out, "state_bytes", flow->state_bytes);
    hr_out_count(out, "checkpoints", flow->checkpoints);
    hr_out_time(out, "checkpoint_time", flow->checkpoint_time_us, HR_UNKNOWN);
    hr_out_milliseconds(out, "checkpoint_age_ms",
                        flow->checkpoints > 0 ? HR_MAX(now_us - flow->checkpoint_time_us, 0)
                                              : HR_UNKNOWN);
    hr_out_milliseconds(out, "checkpoint_duration_ms", flow->checkpoint_duration_us);
    spell_latency(flow->latency, "latency_ms", out);
    spell_latency(flow->end_to_end_latency, "end_to_end_latency_ms", out);
}

static void spell_repartition(const hr_flow_report *flow, hr_buffer *out) {
    if (!flow->is_repartitioned) {
        hr_out_null(out, "repartition");
        return;
    }
    hr_out_open(out, "repartition", '{');
    hr_out_count(out, "rows_sent", flow->repartition_rows_sent);
    hr_out_count(out, "rows_received", flow->repartition_rows_received);
    spell_latency(flow->repartition_latency, "latency_ms", out);
    hr_buffer_char(out, '}');
}

void hr_report_spell_flow(const hr_flow_report *flow, const char *name, int64_t now_us,
                          bool is_brief, hr_buffer *out) {
    hr_out_open(out, name, '{');
    hr_out_text(out, "name", flow->name);
    hr_out_text(out, "target", flow->target);
    spell_state(flow, out);
    spell_figures(flow, now_us, out);
    spell_repartition(flow, out);
    hr_roster_spell_shards(flow->shards, flow->shard_count, out);
    hr_out_open(out, "sources", '[');
    for (size_t i = 0; i < flow->source_count; i++) spell_source(flow->sources[i], is_brief, out);
    hr_buffer_char(out, ']');
    hr_out_open(out, "expectations", '[');
    for (size_t i = 0; i < flow->expectation_count; i++) {
        const hr_expectation_report *each = flow->expectations[i];
        hr_out_open(out, NULL, '{');
        hr_out_text(out, "dataset", each->dataset);
        hr_out_text(out, "name", each->name);
        hr_out_count(out, "passed", each->passed);
        hr_out_count(out, "failed", each->failed);
        hr_buffer_char(out, '}');
    }
    hr_buffer_string(out, "]}");
}

hr_status hr_report_json(const hr_report *report, hr_json_receiver receiver, void *context,
                         hr_error *err) {
    HR_CHECK_CALL(report != NULL && receiver != NULL);
    hr_buffer out = {0};
    hr_out_open(&out, NULL, '{');
    hr_out_text(&out, "pipeline", report->pipeline);
    hr_out_text(&out, "version", HR_VERSION);
    hr_out_time(&out, "time", report->time_us, HR_UNKNOWN);
    hr_out_time(&out, "started", report->started_us, HR_UNKNOWN);
    hr_out_bool(&out, "healthy", report->is_healthy);
    hr_out_bool(&out, "ready", report->is_ready);
    hr_out_bool(&out, "stopping", report->is_stopping);
    hr_out_count(&out, "memory_limit_bytes", report->memory_limit_bytes);
    hr_roster_spell_group(report->group, &out);
    hr_out_open(&out, "flows", '[');
    for (size_t i = 0; i < report->flow_count; i++)
        hr_report_spell_flow(report->flows[i], NULL, report->time_us, false, &out);
    hr_buffer_string(&out, "]}");
    return hr_out_deliver(&out, receiver, context, err);
}
