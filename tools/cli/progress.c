#include "progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "screen.h"

#define REFRESH_MS 250
#define RATE_SAMPLES 8 /* Rates are taken over this many refreshes. */
#define SECONDS_A_DAY 86400

static const char *const state_names[] = {
    [HR_FLOW_WAITING] = "waiting", [HR_FLOW_STARTING] = "starting", [HR_FLOW_RUNNING] = "running",
    [HR_FLOW_DONE] = "done",       [HR_FLOW_FAILED] = "failed",     [HR_FLOW_SKIPPED] = "skipped",
    [HR_FLOW_BLOCKED] = "blocked",
};

/* The sum of all flows at one moment. */
typedef struct sample {
    double time_s;
    size_t flows, flows_in_state[HR_FLOW_BLOCKED + 1];
    hr_flow_metrics total; /* With the lowest watermark of the flows that still run. */
} sample;

typedef struct short_text {
    char text[32];
} short_text;

typedef struct progress_line {
    char text[PROGRESS_BYTES];
    size_t size, room;
    bool is_cut;
} progress_line;

static sample take_sample(hr_engine *engine) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sample result = {.time_s = (double)now.tv_sec + (double)now.tv_nsec / 1e9,
                     .flows = hr_engine_flow_count(engine),
                     .total.watermark_us = HR_NO_WATERMARK};
    hr_flow_metrics *total = &result.total;
    for (size_t i = 0; i < result.flows; i++) {
        hr_flow_metrics flow;
        hr_engine_flow_metrics(engine, i, &flow);
        result.flows_in_state[flow.state]++;
        total->rows_in += flow.rows_in;
        total->rows_out += flow.rows_out;
        total->late_rows += flow.late_rows;
        total->malformed_rows += flow.malformed_rows;
        total->state_rows += flow.state_rows;
        total->state_bytes += flow.state_bytes;
        if (flow.state == HR_FLOW_RUNNING && flow.watermark_us != HR_NO_WATERMARK &&
            (total->watermark_us == HR_NO_WATERMARK || flow.watermark_us < total->watermark_us))
            total->watermark_us = flow.watermark_us;
    }
    return result;
}

/* "9876", "12.3k", "123k", "1.2M". */
static short_text abbreviate(uint64_t count) {
    short_text result;
    if (count < 10000) {
        (void)snprintf(result.text, sizeof result.text, "%" PRIu64, count);
        return result;
    }
    const char *unit = "kMGTPE";
    double value = (double)count / 1000;
    for (; value >= 999.5; unit++) value /= 1000;
    (void)snprintf(result.text, sizeof result.text, "%.*f%c", value < 99.95, value, *unit);
    return result;
}

static short_text rate_of(uint64_t rows, double seconds) {
    return abbreviate(seconds > 0 ? (uint64_t)((double)rows / seconds + 0.5) : 0);
}

/* In UTC. The date is left out if it is today's. */
static short_text time_of(int64_t time_us) {
    const time_t seconds = time_us / 1000000;
    const bool today = seconds / SECONDS_A_DAY == time(NULL) / SECONDS_A_DAY;
    struct tm parts;
    short_text result = {"?"};
    if (gmtime_r(&seconds, &parts) != NULL)
        (void)strftime(result.text, sizeof result.text, today ? "%T" : "%F %T", &parts);
    return result;
}

/* Adds the field whole, or not at all. */
__attribute__((format(printf, 2, 3))) static void add_field(progress_line *line, const char *format,
                                                            ...) {
    char field[PROGRESS_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(field, sizeof field, format, args);
    va_end(args);
    const char *separator = line->size > 0 ? " | " : "";
    if (line->size + strlen(separator) + strlen(field) > line->room) line->is_cut = true;
    if (line->is_cut) return;
    line->size += (size_t)snprintf(line->text + line->size, sizeof line->text - line->size, "%s%s",
                                   separator, field);
}

/* A terse line leaves out whatever says that all is well. */
static progress_line compose(const sample *now, const sample *before, size_t room, bool terse) {
    progress_line line = {.room = room};
    const hr_flow_metrics *total = &now->total;
    const size_t running = now->flows_in_state[HR_FLOW_RUNNING];

    if (running == 0 && now->flows_in_state[HR_FLOW_STARTING] > 0)
        add_field(&line, "starting");
    else if (now->flows > 1 && (!terse || running < now->flows))
        add_field(&line, "%zu/%zu running", running, now->flows);
    else if (!terse)
        add_field(&line, "running");
    static const hr_flow_state others[] = {HR_FLOW_FAILED, HR_FLOW_BLOCKED, HR_FLOW_WAITING,
                                           HR_FLOW_SKIPPED};
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++) {
        const size_t count = now->flows_in_state[others[i]];
        if (count > 0 && !(terse && others[i] == HR_FLOW_SKIPPED))
            add_field(&line, "%zu %s", count, state_names[others[i]]);
    }

    const double seconds = now->time_s - before->time_s;
    add_field(&line, "in %s (%s/s)", abbreviate(total->rows_in).text,
              rate_of(total->rows_in - before->total.rows_in, seconds).text);
    add_field(&line, "out %s (%s/s)", abbreviate(total->rows_out).text,
              rate_of(total->rows_out - before->total.rows_out, seconds).text);
    if (!terse || total->late_rows > 0)
        add_field(&line, "late %s", abbreviate(total->late_rows).text);
    if (!terse || total->malformed_rows > 0)
        add_field(&line, "malformed %s", abbreviate(total->malformed_rows).text);
    if (total->state_rows > 0 && terse)
        add_field(&line, "state %s", abbreviate(total->state_rows).text);
    else if (total->state_rows > 0)
        add_field(&line, "state %s (%sB)", abbreviate(total->state_rows).text,
                  abbreviate(total->state_bytes).text);
    if (total->watermark_us != HR_NO_WATERMARK)
        add_field(&line, "watermark %s", time_of(total->watermark_us).text);
    return line;
}

void hr_cli_wait_with_progress(hr_engine *engine) {
    if (!isatty(STDERR_FILENO)) {
        hr_engine_wait(engine, -1);
        return;
    }
    sample history[RATE_SAMPLES] = {take_sample(engine)};
    for (size_t tick = 1; !hr_engine_wait(engine, REFRESH_MS); tick++) {
        const sample now = take_sample(engine);
        const sample *before = &history[tick < RATE_SAMPLES ? 0 : tick % RATE_SAMPLES];
        const size_t room = hr_cli_progress_room();
        progress_line line = compose(&now, before, room, false);
        if (line.is_cut) line = compose(&now, before, room, true);
        hr_cli_progress_show(line.text);
        history[tick % RATE_SAMPLES] = now;
    }
    hr_cli_progress_show("");
}

void hr_cli_report_flows(hr_engine *engine) {
    for (size_t i = 0; i < hr_engine_flow_count(engine); i++) {
        hr_flow_metrics flow;
        hr_engine_flow_metrics(engine, i, &flow);
        if (flow.state == HR_FLOW_SKIPPED || flow.state == HR_FLOW_BLOCKED) {
            hr_cli_say(
                "flow \"%s\" %s: %s", flow.name, state_names[flow.state],
                flow.state == HR_FLOW_SKIPPED
                    ? "it has completed before, is up to date, or is not part of this refresh"
                    : "its turn did not come");
            continue;
        }
        hr_cli_say("flow \"%s\" %s: %" PRIu64 " rows in, %" PRIu64 " out, %" PRIu64
                   " late, %" PRIu64 " malformed, %" PRIu64 " future",
                   flow.name, state_names[flow.state], flow.rows_in, flow.rows_out, flow.late_rows,
                   flow.malformed_rows, flow.future_rows);
    }
}

void hr_cli_report_losses(hr_engine *engine) {
    const hr_flow_metrics total = take_sample(engine).total;
    if (total.late_rows > 0 || total.malformed_rows > 0)
        hr_cli_say("warning: of %" PRIu64 " rows in, %" PRIu64 " late, %" PRIu64 " malformed",
                   total.rows_in, total.late_rows, total.malformed_rows);
}
