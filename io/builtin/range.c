/* range.c: Spark's table function range([start,] end[, step[, numPartitions]]). */
#include <math.h>

#include "io/builtin/builtin.h"
#include "io/builtin/strands.h"
#include "kernel/data/number.h"

enum { START, END, STEP, PARTITIONS, ARGUMENT_COUNT };

typedef struct range_config {
    int64_t start, step, partitions;
    uint64_t rows;
} range_config;

typedef struct range_source {
    const range_config *config;
    bool reads_id;
    hr_strands strands;
} range_source;

static hr_status refuse(const hr_source_binding *binding, const char *error_class,
                        const char *cause, hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, binding->place, error_class, "%s", cause);
    return hr_error_hint(err, "Write range(end) or range(start, end[, step[, numPartitions]]).");
}

/* As in Spark, a fraction is dropped. Past 2^53 a double would not be exact. */
static bool parse_argument(const char *text, int64_t *value) {
    if (text == NULL) return false;
    if (hr_parse_int(hr_text_of(text), value)) return true;
    double number = 0;
    if (!hr_parse_double(hr_text_of(text), &number) || !(fabs(number) < 0x1p53)) return false;
    *value = (int64_t)number;
    return true;
}

static hr_status read_arguments(const hr_source_binding *binding, int64_t arguments[ARGUMENT_COUNT],
                                hr_error *err) {
    if (binding->options != NULL)
        return refuse(binding, "NAMED_PARAMETERS_NOT_SUPPORTED", "range takes no named arguments",
                      err);
    if (binding->value_count < 1 || binding->value_count > ARGUMENT_COUNT)
        return refuse(binding, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "range takes 1 to 4 arguments",
                      err);
    int64_t *argument = &arguments[binding->value_count == 1 ? END : START];
    for (size_t i = 0; i < binding->value_count; i++)
        if (!parse_argument(binding->values[i], argument++))
            return refuse(binding, "UNEXPECTED_INPUT_TYPE",
                          "the arguments of range must be numbers that fit a bigint", err);
    if (arguments[STEP] == 0)
        return refuse(binding, "FAILED_FUNCTION_CALL", "the step of range must not be 0", err);
    if (arguments[PARTITIONS] < 1)
        return refuse(binding, NULL, "range needs at least 1 partition", err);
    return HR_OK;
}

static uint64_t count_rows(int64_t start, int64_t end, int64_t step) {
    const hr_int128 distance = step > 0 ? (hr_int128)end - start : (hr_int128)start - end;
    const hr_int128 stride = step > 0 ? step : -(hr_int128)step;
    return distance > 0 && stride > 0 ? (uint64_t)((distance + stride - 1) / stride) : 0;
}

static hr_status range_bind(hr_source_binding *binding, hr_error *err) {
    if (binding->streaming) {
        hr_error_set(err, HR_ERR_QUERY, binding->place, NULL, "range cannot be read as a stream");
        return hr_error_hint(err, "Leave out STREAM, or read STREAM rate() instead.");
    }
    int64_t arguments[ARGUMENT_COUNT] = {[STEP] = 1, [PARTITIONS] = 1};
    HR_TRY(read_arguments(binding, arguments, err));

    const hr_field id = {"id", hr_type_of(HR_BIGINT)};
    range_config *config = HR_ARENA_NEW(binding->arena, range_config, 1);
    binding->schema = hr_type_struct(binding->arena, &id, 1);
    if (config == NULL || binding->schema == NULL) return HR_FAIL_MEMORY(err);
    *config = (range_config){arguments[START], arguments[STEP], arguments[PARTITIONS],
                             count_rows(arguments[START], arguments[END], arguments[STEP])};
    binding->config = config;
    return HR_OK;
}

static hr_status range_open(const hr_source_context *context, void **self, hr_error *err) {
    const range_config *config = context->connector.config;
    range_source *source = HR_NEW(range_source, 1);
    if (source == NULL) return HR_FAIL_MEMORY(err);
    source->config = config;
    source->reads_id = hr_usage_field(context->usage, 0) != NULL;
    const uint32_t readers = (uint32_t)HR_MIN(config->partitions, context->connector.lane_count);
    const hr_status status = hr_strands_open(&source->strands, &(hr_decoder){context->position},
                                             readers, config->rows, false, err);
    if (status == HR_OK)
        *self = source;
    else
        hr_free(source);
    return status;
}

static hr_status range_plan(void *self, bool *has_input, HR_UNUSED hr_error *err) {
    const range_source *source = self;
    *has_input = hr_strands_have_rows(&source->strands, source->config->rows);
    return HR_OK;
}

static const hr_column *make_ids(const range_config *config, uint64_t first_row, uint32_t rows,
                                 hr_arena *arena) {
    void *values = NULL;
    const hr_column *column = hr_column_new(arena, hr_type_of(HR_BIGINT), rows, NULL, &values);
    if (column == NULL) return NULL;
    /* Unsigned, because the product may wrap although each id fits. */
    const uint64_t step = (uint64_t)config->step;
    uint64_t id = (uint64_t)config->start + first_row * step;
    uint64_t *ids = values;
    for (uint32_t row = 0; row < rows; row++, id += step) ids[row] = id;
    return column;
}

static hr_status range_read(void *self, uint32_t lane, hr_arena *arena, hr_batch *out,
                            hr_read_state *state, hr_error *err) {
    range_source *source = self;
    hr_strand *slice = hr_strands_current(&source->strands, lane);
    if (slice != NULL) {
        const uint32_t rows = (uint32_t)HR_MIN(slice->end - slice->next, HR_BATCH_ROWS);
        const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, 1);
        if (columns != NULL && source->reads_id)
            columns[0] = make_ids(source->config, slice->next, rows, arena);
        if (arena->failed) return HR_FAIL_MEMORY(err);
        *out = (hr_batch){.rows = rows, .column_count = 1, .columns = columns};
        slice->next += rows;
    }
    *state = hr_strands_current(&source->strands, lane) != NULL ? HR_READ_AGAIN : HR_READ_DONE;
    return HR_OK;
}

static void range_mark(void *self, uint32_t lane) {
    hr_strands_mark(&((range_source *)self)->strands, lane);
}

static hr_status range_save(void *self, HR_UNUSED bool rewrites, hr_buffer *position,
                            HR_UNUSED hr_buffer *journal, HR_UNUSED hr_error *err) {
    (void)hr_strands_save(&((const range_source *)self)->strands, position);
    return HR_OK;
}

static void range_close(void *self) {
    hr_strands_close(&((range_source *)self)->strands);
    hr_free(self);
}

const hr_source_vtable hr_range_source = {
    .name = "range",
    .fingerprint = hr_fixed_fingerprint,
    .bind = range_bind,
    .pin = hr_strands_pin,
    .explain_position = hr_strands_explain,
    .open = range_open,
    .plan = range_plan,
    .read = range_read,
    .mark = range_mark,
    .save = range_save,
    .close = range_close,
};
