#include "prometheus.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "exposition.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* What a field of a report holds, which also says when it is absent. */
typedef enum unit { TOTAL, AMOUNT, OFFSETS, MICROSECONDS, WATERMARK } unit;

typedef struct figure {
    const char *name;
    unit unit;
    size_t offset;
    const char *help;
} figure;

#define FLOW(field) offsetof(hr_flow_report, field)
#define SOURCE(field) offsetof(hr_source_report, field)
#define PARTITION(field) offsetof(hr_partition_report, field)

static const figure pipeline_figures[] = {
    {"headrace_start_time_seconds", MICROSECONDS, offsetof(hr_report, started_us),
     "When the flows were started, since 1970."},
    {"headrace_state_limit_bytes", AMOUNT, offsetof(hr_report, memory_limit_bytes),
     "The most memory that the state of all flows may take."},
};

static const figure flow_figures[] = {
    {"headrace_flow_rows_in_total", TOTAL, FLOW(rows_in), "Rows read."},
    {"headrace_flow_rows_out_total", TOTAL, FLOW(rows_out), "Rows written."},
    {"headrace_flow_late_rows_total", TOTAL, FLOW(late_rows),
     "Rows dropped because their window had closed."},
    {"headrace_flow_malformed_rows_total", TOTAL, FLOW(malformed_rows),
     "Rows that did not parse, or did not fit their schema."},
    {"headrace_flow_dead_letter_rows_total", TOTAL, FLOW(dead_letter_rows),
     "Rows sent to the dead-letter target."},
    {"headrace_flow_future_rows_total", TOTAL, FLOW(future_rows),
     "Rows too far ahead of the clock to move the watermark."},
    {"headrace_flow_retries_total", TOTAL, FLOW(retries), "Attempts after a failure or an outage."},
    {"headrace_flow_lag_offsets", OFFSETS, FLOW(lag), "Offsets that no checkpoint covers yet."},
    {"headrace_flow_unread_offsets", OFFSETS, FLOW(unread), "Offsets that have not been read."},
    {"headrace_flow_watermark_timestamp_seconds", WATERMARK, FLOW(watermark_us),
     "The watermark, since 1970."},
    {"headrace_flow_state_rows", AMOUNT, FLOW(state_rows), "Entries held in state."},
    {"headrace_flow_state_bytes", AMOUNT, FLOW(state_bytes), "Memory taken by state."},
    {"headrace_flow_last_checkpoint_duration_seconds", MICROSECONDS, FLOW(checkpoint_duration_us),
     "How long the last checkpoint took."},
    {"headrace_flow_last_checkpoint_timestamp_seconds", MICROSECONDS, FLOW(checkpoint_time_us),
     "When the last checkpoint ended, since 1970."},
};

static const figure repartition_figures[] = {
    {"headrace_flow_repartition_rows_sent_total", TOTAL, FLOW(repartition_rows_sent),
     "Rows bound for repartition topics, before partial aggregation."},
    {"headrace_flow_repartition_rows_received_total", TOTAL, FLOW(repartition_rows_received),
     "Rows and partial aggregates read from repartition topics."},
};

static const figure source_figures[] = {
    {"headrace_source_rows_in_total", TOTAL, SOURCE(rows_in), "Rows read from one source."},
    {"headrace_source_lag_offsets", OFFSETS, SOURCE(lag),
     "Offsets of one source that no checkpoint covers yet."},
    {"headrace_source_unread_offsets", OFFSETS, SOURCE(unread),
     "Offsets of one source that have not been read."},
    {"headrace_source_watermark_timestamp_seconds", WATERMARK, SOURCE(watermark_us),
     "The watermark that one source alone would allow, since 1970."},
};

static const figure partition_figures[] = {
    {"headrace_partition_lag_offsets", OFFSETS, PARTITION(lag),
     "Offsets of one partition that no checkpoint covers yet."},
    {"headrace_partition_unread_offsets", OFFSETS, PARTITION(unread),
     "Offsets of one partition that have not been read."},
};

static int64_t value_of(const figure *wanted, const void *report) {
    int64_t value = 0;
    memcpy(&value, (const char *)report + wanted->offset, sizeof value);
    return value;
}

static web_series begin(const figure *wanted, FILE *out) {
    return hr_web_metric(out, wanted->name, wanted->unit == TOTAL ? "counter" : "gauge",
                         wanted->help);
}

static void write_known(web_series series, unit kind, int64_t value) {
    if (value == (kind == WATERMARK ? HR_NO_WATERMARK : HR_UNKNOWN)) return;
    if (kind == MICROSECONDS || kind == WATERMARK)
        hr_web_sample_seconds(series, value);
    else
        hr_web_sample(series, (uint64_t)value);
}

static web_series of_flow(web_series series, const hr_flow_report *flow) {
    return hr_web_labelled(series, "flow", flow->name);
}

/* Two sources of a flow may have the same name. */
static web_series of_source(web_series series, const hr_source_report *source, const char *index) {
    return hr_web_labelled(hr_web_labelled(series, "source", source->name), "index", index);
}

static web_series of_partition(web_series series, const char *topic, const char *number) {
    return hr_web_labelled(hr_web_labelled(series, "topic", topic), "partition", number);
}

static void write_process(FILE *out) {
    struct timespec used = {0};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    hr_web_sample_seconds(
        hr_web_metric(out, "process_cpu_seconds_total", "counter", "Processor time used."),
        (int64_t)used.tv_sec * 1000000 + used.tv_nsec / 1000);
    FILE *file = fopen("/proc/self/statm", "re");
    if (file == NULL) return;
    char line[128];
    const char *second = fgets(line, sizeof line, file) != NULL ? strchr(line, ' ') : NULL;
    (void)fclose(file);
    if (second != NULL)
        hr_web_sample(
            hr_web_metric(out, "process_resident_memory_bytes", "gauge", "Resident memory."),
            strtoull(second, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE));
}

static void write_pipeline(const hr_report *report, FILE *out) {
    web_series info = hr_web_metric(out, "headrace_info", "gauge", "Always 1.");
    info = hr_web_labelled(info, "version", hr_version());
    hr_web_sample(hr_web_labelled(info, "pipeline", report->pipeline), 1);
    hr_web_sample(hr_web_metric(out, "headrace_healthy", "gauge", "1 unless a flow has failed."),
                  report->is_healthy);
    hr_web_sample(hr_web_metric(out, "headrace_ready", "gauge", "1 if every flow is ready."),
                  report->is_ready);
    for (const figure *each = pipeline_figures;
         each < pipeline_figures + COUNT_OF(pipeline_figures); each++)
        write_known(begin(each, out), each->unit, value_of(each, report));
}

static void write_states(const hr_report *report, FILE *out) {
    static const char *const states[] = {"waiting", "starting", "running", "retrying",
                                         "done",    "failed",   "skipped", "blocked"};
    const web_series series =
        hr_web_metric(out, "headrace_flow_status", "gauge", "1 for the flow's status, else 0.");
    for (size_t i = 0; i < report->flow_count; i++)
        for (size_t s = 0; s < COUNT_OF(states); s++)
            hr_web_sample(hr_web_labelled(of_flow(series, report->flows[i]), "status", states[s]),
                          strcmp(report->flows[i]->state_name, states[s]) == 0);
}

static void write_flows(const hr_report *report, const figure *wanted, FILE *out) {
    const web_series series = begin(wanted, out);
    for (size_t i = 0; i < report->flow_count; i++)
        write_known(of_flow(series, report->flows[i]), wanted->unit,
                    value_of(wanted, report->flows[i]));
}

static void write_holds(const hr_report *report, FILE *out) {
    const web_series all = hr_web_metric(out, "headrace_flow_watermark_hold", "gauge",
                                         "1 for what keeps the watermark from moving on.");
    for (size_t i = 0; i < report->flow_count; i++) {
        const hr_flow_report *flow = report->flows[i];
        const hr_watermark_hold *hold = flow->watermark_hold;
        if (hold == NULL) continue;
        const web_number index = hr_web_integer_text((int64_t)hold->source);
        const web_number number =
            hr_web_integer_text(hold->partition != NULL ? hold->partition->partition : 0);
        web_series series = hr_web_labelled(of_flow(all, flow), "cause", hold->cause);
        series = of_source(series, flow->sources[hold->source], index.text);
        if (hold->partition != NULL)
            series = of_partition(series, hold->partition->topic, number.text);
        hr_web_sample(hr_web_labelled(series, "upstream", hold->flow), 1);
    }
}

static void write_checkpoints(const hr_report *report, FILE *out) {
    const web_series all = hr_web_metric(out, "headrace_flow_checkpoint_duration_seconds",
                                         "summary", "How long checkpoints took.");
    for (size_t i = 0; i < report->flow_count; i++) {
        const hr_flow_report *flow = report->flows[i];
        const web_series series = of_flow(all, flow);
        hr_web_sample_seconds(hr_web_suffixed(series, "_sum"), flow->checkpoint_total_us);
        hr_web_sample(hr_web_suffixed(series, "_count"), flow->checkpoints);
    }
}

static void write_histogram(web_series series, const hr_latency_report *latency) {
    const web_series bucket = hr_web_suffixed(series, "_bucket");
    for (size_t i = 0; i < latency->bound_count; i++) {
        const web_number bound = hr_web_seconds_text(latency->bounds_us[i]);
        hr_web_sample(hr_web_labelled(bucket, "le", bound.text), latency->rows[i]);
    }
    hr_web_sample(hr_web_labelled(bucket, "le", "+Inf"), latency->count);
    hr_web_sample_large_seconds(hr_web_suffixed(series, "_sum"), latency->sum_seconds);
    hr_web_sample(hr_web_suffixed(series, "_count"), latency->count);
}

static void write_percentiles(web_series series, const hr_latency_report *latency) {
    write_known(hr_web_labelled(series, "percentile", "50"), MICROSECONDS, latency->p50_us);
    write_known(hr_web_labelled(series, "percentile", "95"), MICROSECONDS, latency->p95_us);
    write_known(hr_web_labelled(series, "percentile", "99"), MICROSECONDS, latency->p99_us);
    write_known(hr_web_labelled(series, "percentile", "100"), MICROSECONDS, latency->max_us);
}

static void write_latencies(const hr_report *report, FILE *out) {
    static const struct {
        const char *name, *type, *help;
        size_t offset;
        void (*write)(web_series series, const hr_latency_report *latency);
    } kinds[] = {
        {"headrace_flow_latency_seconds", "histogram",
         "From reading a row until the sink acknowledges it.", FLOW(latency), write_histogram},
        {"headrace_flow_end_to_end_latency_seconds", "histogram",
         "From a record's timestamp until the sink acknowledges it.", FLOW(end_to_end_latency),
         write_histogram},
        {"headrace_flow_repartition_latency_seconds", "histogram",
         "From reading a row until it is committed to a repartition topic.",
         FLOW(repartition_latency), write_histogram},
        {"headrace_flow_recent_latency_seconds", "gauge",
         "Percentiles of the latency, over the last minute at most.", FLOW(latency),
         write_percentiles},
        {"headrace_flow_recent_end_to_end_latency_seconds", "gauge",
         "Percentiles of the end-to-end latency, over the last minute at most.",
         FLOW(end_to_end_latency), write_percentiles},
    };
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        if (kinds[k].offset == FLOW(repartition_latency) && report->group == NULL) continue;
        const web_series series = hr_web_metric(out, kinds[k].name, kinds[k].type, kinds[k].help);
        for (size_t i = 0; i < report->flow_count; i++) {
            const hr_flow_report *flow = report->flows[i];
            const hr_latency_report *latency =
                *(const hr_latency_report *const *)((const char *)flow + kinds[k].offset);
            if (latency != NULL && latency->count > 0)
                kinds[k].write(of_flow(series, flow), latency);
        }
    }
}

typedef void (*source_writer)(web_series series, const figure *wanted,
                              const hr_source_report *source);

static void write_source(web_series series, const figure *wanted, const hr_source_report *source) {
    write_known(hr_web_labelled(series, "format", source->format), wanted->unit,
                value_of(wanted, source));
}

/* Secret topics all have one name. A series must not repeat, so the first stands for their sum. */
static void write_partitions(web_series series, const figure *wanted,
                             const hr_source_report *source) {
    for (size_t i = 0; i < source->partition_count; i++) {
        const hr_partition_report *partition = source->partitions[i];
        int64_t sum = HR_UNKNOWN;
        bool is_first = true;
        for (size_t j = 0; is_first && j < source->partition_count; j++) {
            const hr_partition_report *other = source->partitions[j];
            if (other->partition != partition->partition ||
                strcmp(other->topic, partition->topic) != 0)
                continue;
            is_first = j >= i;
            const int64_t value = value_of(wanted, other);
            if (value != HR_UNKNOWN) sum = sum == HR_UNKNOWN ? value : sum + value;
        }
        const web_number number = hr_web_integer_text(partition->partition);
        if (is_first)
            write_known(of_partition(series, partition->topic, number.text), wanted->unit, sum);
    }
}

static void write_sources(const hr_report *report, const figure *wanted, source_writer write_one,
                          FILE *out) {
    const web_series series = begin(wanted, out);
    for (size_t i = 0; i < report->flow_count; i++) {
        const hr_flow_report *flow = report->flows[i];
        for (size_t s = 0; s < flow->source_count; s++) {
            const web_number index = hr_web_integer_text((int64_t)s);
            write_one(of_source(of_flow(series, flow), flow->sources[s], index.text), wanted,
                      flow->sources[s]);
        }
    }
}

/* A view that a flow reads twice brings its expectations twice, and they are summed. */
static void write_expectation(web_series series, const hr_flow_report *flow, size_t index) {
    hr_expectation_report sum = {.dataset = flow->expectations[index]->dataset,
                                 .name = flow->expectations[index]->name};
    for (size_t i = 0; i < flow->expectation_count; i++) {
        const hr_expectation_report *other = flow->expectations[i];
        if (strcmp(other->dataset, sum.dataset) != 0 || strcmp(other->name, sum.name) != 0)
            continue;
        if (i < index) return;
        sum.passed += other->passed;
        sum.failed += other->failed;
    }
    series = hr_web_labelled(of_flow(series, flow), "dataset", sum.dataset);
    series = hr_web_labelled(series, "expectation", sum.name);
    hr_web_sample(hr_web_labelled(series, "result", "passed"), sum.passed);
    hr_web_sample(hr_web_labelled(series, "result", "failed"), sum.failed);
}

static void write_expectations(const hr_report *report, FILE *out) {
    const web_series series = hr_web_metric(out, "headrace_expectation_rows_total", "counter",
                                            "Rows that passed or failed an expectation.");
    for (size_t i = 0; i < report->flow_count; i++)
        for (size_t e = 0; e < report->flows[i]->expectation_count; e++)
            write_expectation(series, report->flows[i], e);
}

static void write_members(const hr_group_report *group, FILE *out) {
    web_series series =
        hr_web_metric(out, "headrace_group_info", "gauge", "Always 1. It names this member.");
    series = hr_web_labelled(series, "group", group->name);
    hr_web_sample(hr_web_labelled(series, "member", group->member), 1);
    size_t alive_count = 0, unowned_count = 0;
    for (size_t i = 0; i < group->member_count; i++) alive_count += group->members[i]->is_alive;
    for (size_t i = 0; i < group->shard_count; i++)
        unowned_count += group->shards[i]->member == NULL;
    hr_web_sample(hr_web_metric(out, "headrace_group_members", "gauge", "Members that are alive."),
                  alive_count);
    hr_web_sample(
        hr_web_metric(out, "headrace_group_shards", "gauge", "All of the group's shards."),
        group->shard_count);
    hr_web_sample(hr_web_metric(out, "headrace_group_unowned_shards", "gauge",
                                "Shards that no living member has."),
                  unowned_count);
    series = hr_web_metric(out, "headrace_group_shard_owner", "gauge", "1 for who has the shard.");
    for (size_t i = 0; i < group->shard_count; i++) {
        const hr_shard_report *shard = group->shards[i];
        const web_number number = hr_web_integer_text(shard->number);
        if (shard->member != NULL)
            hr_web_sample(hr_web_labelled(hr_web_labelled(series, "shard", number.text), "owner",
                                          shard->member),
                          1);
    }
}

/* Each member lists only its own, so that a group's series do not grow with the square of it. */
static void write_own_shards(const hr_report *report, FILE *out) {
    const web_series all = hr_web_metric(out, "headrace_flow_shard", "gauge",
                                         "1 for each shard of the flow that this member has.");
    for (size_t i = 0; i < report->flow_count; i++) {
        const hr_flow_report *flow = report->flows[i];
        for (size_t s = 0; s < flow->shard_count; s++) {
            const hr_shard_report *shard = flow->shards[s];
            const web_number number = hr_web_integer_text(shard->number);
            if (shard->member != NULL && strcmp(shard->member, report->group->member) == 0)
                hr_web_sample(hr_web_labelled(of_flow(all, flow), "shard", number.text), 1);
        }
    }
}

static void write_group(const hr_report *report, FILE *out) {
    write_members(report->group, out);
    write_own_shards(report, out);
    for (const figure *each = repartition_figures;
         each < repartition_figures + COUNT_OF(repartition_figures); each++) {
        const web_series series = begin(each, out);
        for (size_t i = 0; i < report->flow_count; i++)
            if (report->flows[i]->is_repartitioned)
                write_known(of_flow(series, report->flows[i]), each->unit,
                            value_of(each, report->flows[i]));
    }
}

void hr_web_write_metrics(const hr_report *report, FILE *out) {
    write_process(out);
    write_pipeline(report, out);
    write_states(report, out);
    for (size_t i = 0; i < COUNT_OF(flow_figures); i++) write_flows(report, &flow_figures[i], out);
    write_holds(report, out);
    write_checkpoints(report, out);
    write_latencies(report, out);
    for (size_t i = 0; i < COUNT_OF(source_figures); i++)
        write_sources(report, &source_figures[i], write_source, out);
    for (size_t i = 0; i < COUNT_OF(partition_figures); i++)
        write_sources(report, &partition_figures[i], write_partitions, out);
    write_expectations(report, out);
    if (report->group != NULL) write_group(report, out);
}
