/* rate.c: Spark's rate source: the values 0, 1, 2 and so on, each with the time that it was due.
 * The lanes that read take the values in turn, and each is one split.
 *
 * Each run has a schedule of its own, which counts values from the level that it resumes at. */
#include <inttypes.h>

#include "io/builtin/builtin.h"
#include "io/builtin/strands.h"
#include "kernel/data/number.h"

#define MAX_ROWS_PER_SECOND INT64_C(1000000000000)
#define MAX_RAMP_SECONDS (365 * HR_DAY / HR_SECOND)
/* Leaves room to step past it without overflow. */
#define MAX_VALUE (INT64_MAX - 2 * MAX_ROWS_PER_SECOND)
#define IDLE_REFRESH_US (200 * HR_MILLISECOND)

enum { COLUMN_TIMESTAMP, COLUMN_VALUE, COLUMN_COUNT };

typedef struct rate_config {
    int64_t rows_per_second, ramp_seconds, partitions;
} rate_config;

/* The second of the schedule that a value was last looked up in. */
typedef struct rate_cursor {
    int64_t second, first_value, rows;
} rate_cursor;

typedef struct rate_lane {
    rate_cursor cursor;
    hr_split split;
    hr_task *task;
} rate_lane;

typedef struct rate_source {
    const rate_config *config;
    const hr_usage *usage;
    bool continuous, real_time, tracks_idleness;
    hr_strands strands;
    rate_cursor saved; /* The control thread's. */
    int64_t start_us, start_wall_us;
    int64_t planned_seconds; /* Micro-batches, as in Spark, hold whole seconds. */
    rate_lane lanes[];
} rate_source;

/* How many rows the first `seconds` hold. Second n of the ramp has n + 1 times the increment. */
static int64_t rows_before(const rate_config *config, int64_t seconds) {
    const hr_int128 ramp = HR_MIN(seconds, config->ramp_seconds);
    const int64_t increment = config->rows_per_second / (config->ramp_seconds + 1);
    const hr_int128 rows =
        ramp * (ramp + 1) / 2 * increment + (seconds - ramp) * config->rows_per_second;
    return (int64_t)HR_MIN(rows, MAX_VALUE);
}

static void enter_second(const rate_config *config, rate_cursor *cursor, int64_t second) {
    cursor->second = second;
    cursor->first_value = rows_before(config, second);
    cursor->rows = rows_before(config, second + 1) - cursor->first_value;
}

/* The time of `value` since the start, rounded to a millisecond. A cursor's values only rise. */
static int64_t due_after_us(const rate_config *config, rate_cursor *cursor, int64_t value) {
    while (cursor->rows == 0 || value >= cursor->first_value + cursor->rows) {
        const int64_t past_ramp = value - rows_before(config, config->ramp_seconds);
        if (value >= MAX_VALUE) return HR_NEVER;
        enter_second(config, cursor,
                     past_ramp >= 0 ? config->ramp_seconds + past_ramp / config->rows_per_second
                                    : cursor->second + 1);
    }
    const int64_t time_ms =
        (2000 * (value - cursor->first_value) + cursor->rows) / (2 * cursor->rows);
    return cursor->second * HR_SECOND + time_ms * HR_MILLISECOND;
}

/* The inverse of due_after_us: how many values are due by then. */
static int64_t rows_due(const rate_config *config, int64_t elapsed_us) {
    const int64_t second = elapsed_us / HR_SECOND;
    const int64_t time_ms = elapsed_us % HR_SECOND / HR_MILLISECOND;
    const int64_t first = rows_before(config, second);
    const int64_t rows = rows_before(config, second + 1) - first;
    return first + ((2 * time_ms + 1) * rows + 1999) / 2000;
}

static hr_status read_ramp(const hr_option *options, int64_t *seconds, hr_error *err) {
    const hr_option *option = hr_option_find(options, "rampUpTime");
    if (option == NULL) return HR_OK;
    int64_t time_us = 0;
    if (!hr_parse_int(hr_text_of(option->value), seconds))
        *seconds =
            hr_parse_duration(option->value, &time_us) ? hr_floor_div(time_us, HR_SECOND) : -1;
    if (*seconds >= 0 && *seconds <= MAX_RAMP_SECONDS) return HR_OK;
    return hr_option_refuse(option, "a time from 0 seconds to 365 days, such as \"10s\"", err);
}

static hr_status rate_bind(hr_source_binding *binding, hr_error *err) {
    static const char *const known[] = {"rowsPerSecond", "rampUpTime", "numPartitions", NULL};
    if (binding->value_count > 0) {
        hr_error_set(err, HR_ERR_QUERY, binding->place, NULL, "rate takes only named arguments");
        return hr_error_hint(err, "Write, for example, rate(rowsPerSecond => 10).");
    }
    if (!binding->streaming) {
        hr_error_set(err, HR_ERR_QUERY, binding->place, NULL, "rate can only be read as a stream");
        return hr_error_hint(err, "Write STREAM rate(...), or use range(...) for a batch of rows.");
    }
    HR_TRY(hr_options_check(binding->options, known, "the rate source", err));

    const hr_field fields[] = {{"timestamp", hr_type_of(HR_TIMESTAMP)},
                               {"value", hr_type_of(HR_BIGINT)}};
    rate_config *config = HR_ARENA_NEW(binding->arena, rate_config, 1);
    binding->schema = hr_type_struct(binding->arena, fields, COLUMN_COUNT);
    if (config == NULL || binding->schema == NULL) return HR_FAIL_MEMORY(err);
    *config = (rate_config){.rows_per_second = 1, .partitions = HR_MAX_WORKERS};
    binding->config = config;
    HR_TRY(hr_option_int(binding->options, "rowsPerSecond", 1, MAX_ROWS_PER_SECOND,
                         &config->rows_per_second, err));
    HR_TRY(
        hr_option_int(binding->options, "numPartitions", 1, INT32_MAX, &config->partitions, err));
    return read_ramp(binding->options, &config->ramp_seconds, err);
}

static hr_status rate_open(const hr_source_context *context, void **self, hr_error *err) {
    const hr_connector_context *connector = &context->connector;
    rate_source *source =
        hr_alloc_zeroed(1, sizeof *source + connector->lane_count * sizeof(rate_lane));
    if (source == NULL) return HR_FAIL_MEMORY(err);
    source->config = connector->config;
    source->usage = context->usage;
    source->continuous = connector->continuous;
    source->real_time = connector->real_time;
    source->tracks_idleness = context->tracks_idleness;
    const uint32_t readers = (uint32_t)HR_MIN(source->config->partitions, connector->lane_count);
    hr_decoder position = {context->position};
    const hr_status status =
        hr_strands_open(&source->strands, &position, readers, INT64_MAX, true, err);
    if (status != HR_OK) {
        hr_free(source);
        return status;
    }
    /* A triggered flow takes what is there when it starts, so it is given the second before. */
    const int64_t head_start_us = connector->continuous ? 0 : HR_SECOND;
    source->start_us = hr_now_us() - head_start_us;
    /* Times never go back, or a run that follows closely on another would have late rows. */
    const int64_t last_wall_us = hr_get_i64(&position);
    const int64_t wall_us = hr_wall_us() / HR_MILLISECOND * HR_MILLISECOND - head_start_us;
    source->start_wall_us = HR_MAX(wall_us, last_wall_us);
    for (uint32_t lane = 0; lane < readers; lane++) {
        source->lanes[lane].task = connector->lanes[lane].task;
        enter_second(source->config, &source->lanes[lane].cursor, 0);
    }
    enter_second(source->config, &source->saved, 0);
    *self = source;
    return HR_OK;
}

/* The time of `value` since the start. What the last run left behind is due at once. */
static int64_t value_due_us(const rate_source *source, rate_cursor *cursor, uint64_t value) {
    const uint64_t level = source->strands.level;
    return value < level ? 0 : due_after_us(source->config, cursor, (int64_t)(value - level));
}

static uint64_t planned_end(const rate_source *source) {
    return source->strands.level + (uint64_t)rows_before(source->config, source->planned_seconds);
}

static hr_status rate_plan(void *self, bool *has_input, HR_UNUSED hr_error *err) {
    rate_source *source = self;
    source->planned_seconds = source->continuous ? (hr_now_us() - source->start_us) / HR_SECOND : 1;
    *has_input = hr_strands_have_rows(&source->strands, planned_end(source));
    return HR_OK;
}

/* NULL if the column is not read, or the arena has failed. */
static int64_t *add_column(const rate_source *source, const hr_column **columns, size_t index,
                           uint32_t rows, hr_arena *arena) {
    if (hr_usage_field(source->usage, index) == NULL) return NULL;
    const hr_type *type = hr_type_of(index == COLUMN_TIMESTAMP ? HR_TIMESTAMP : HR_BIGINT);
    void *values = NULL;
    columns[index] = hr_column_new(arena, type, rows, NULL, &values);
    return values;
}

static hr_status make_batch(const rate_source *source, rate_lane *lane, hr_strand *strand,
                            uint32_t rows, hr_arena *arena, hr_batch *out, hr_error *err) {
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, COLUMN_COUNT);
    hr_origin *origins = HR_ARENA_ARRAY(arena, hr_origin, rows);
    if (columns == NULL || origins == NULL) return HR_FAIL_MEMORY(err);
    int64_t *times = add_column(source, columns, COLUMN_TIMESTAMP, rows, arena);
    int64_t *values = add_column(source, columns, COLUMN_VALUE, rows, arena);
    if (arena->failed) return HR_FAIL_MEMORY(err);

    uint64_t value = strand->next;
    for (uint32_t row = 0; row < rows; row++, value += strand->stride) {
        origins[row] = (hr_origin){.position = (int64_t)value};
        if (values != NULL) values[row] = (int64_t)value;
        if (times != NULL)
            times[row] = source->start_wall_us + value_due_us(source, &lane->cursor, value);
    }
    strand->next = value;
    *out = (hr_batch){
        .rows = rows, .column_count = COLUMN_COUNT, .columns = columns, .origins = origins};
    return HR_OK;
}

static void sleep_until_due(const rate_source *source, rate_lane *lane, uint64_t value,
                            int64_t now_us) {
    int64_t wake_us =
        hr_add_saturating(source->start_us, value_due_us(source, &lane->cursor, value));
    if (source->tracks_idleness) wake_us = HR_MIN(wake_us, now_us + IDLE_REFRESH_US);
    hr_task_wake_at(lane->task, wake_us);
}

static hr_status rate_read(void *self, uint32_t lane_index, hr_arena *arena, hr_batch *out,
                           hr_read_state *state, hr_error *err) {
    rate_source *source = self;
    *state = source->real_time ? HR_READ_WAITING : HR_READ_DONE;
    hr_strand *strand = hr_strands_current(&source->strands, lane_index);
    if (strand == NULL) return HR_OK;

    rate_lane *lane = &source->lanes[lane_index];
    const int64_t until_us =
        source->real_time ? hr_now_us() : source->start_us + source->planned_seconds * HR_SECOND;
    const uint64_t end = source->real_time
                             ? source->strands.level +
                                   (uint64_t)rows_due(source->config, until_us - source->start_us)
                             : planned_end(source);
    const uint64_t waiting = hr_strand_rows(strand, end);
    if (waiting > 0)
        HR_TRY(make_batch(source, lane, strand, (uint32_t)HR_MIN(waiting, HR_BATCH_ROWS), arena,
                          out, err));
    /* It may have come to the end of a gap, and have other rows. */
    if (strand->next < end || strand->next >= strand->end) {
        *state = HR_READ_AGAIN;
        return HR_OK;
    }
    lane->split.caught_up_us = until_us;
    if (source->real_time) sleep_until_due(source, lane, strand->next, until_us);
    return HR_OK;
}

static uint32_t rate_splits(void *self, uint32_t lane, const hr_split **splits) {
    rate_source *source = self;
    *splits = &source->lanes[lane].split;
    return lane < source->strands.readers ? 1 : 0;
}

static void rate_describe(HR_UNUSED void *self, HR_UNUSED uint32_t lane, hr_origin origin,
                          hr_buffer *out) {
    hr_buffer_printf(out, "rate value %" PRId64, origin.position);
}

static void rate_mark(void *self, uint32_t lane) {
    hr_strands_mark(&((rate_source *)self)->strands, lane);
}

/* After the strands comes the time of the highest value so far. */
static hr_status rate_save(void *self, HR_UNUSED bool rewrites, hr_buffer *position,
                           HR_UNUSED hr_buffer *journal, HR_UNUSED hr_error *err) {
    rate_source *source = self;
    const uint64_t level = hr_strands_save(&source->strands, position);
    hr_put_i64(position, source->start_wall_us +
                             (level > 0 ? value_due_us(source, &source->saved, level - 1) : 0));
    return HR_OK;
}

static void rate_close(void *self) {
    hr_strands_close(&((rate_source *)self)->strands);
    hr_free(self);
}

const hr_source_vtable hr_rate_source = {
    .name = "rate",
    .streams_by_default = true,
    .bind = rate_bind,
    .pin = hr_strands_pin,
    .explain_position = hr_strands_explain,
    .open = rate_open,
    .plan = rate_plan,
    .read = rate_read,
    .splits = rate_splits,
    .describe = rate_describe,
    .mark = rate_mark,
    .save = rate_save,
    .close = rate_close,
};
