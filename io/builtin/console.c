/* console.c: a sink that prints rows through the host, as tables or as JSON Lines.
 * Lanes turn rows into text; the handover's thread lays it out and prints it. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

#include "io/builtin/builtin.h"
#include "io/builtin/handover.h"
#include "io/builtin/table.h"
#include "io/formats/json/writer.h"
#include "kernel/data/display.h"

#define PUSH_BYTES ((size_t)64 << 10)
#define SPARK_NUM_ROWS 20
#define UNSET (-1)

enum { FORMAT_TABLE, FORMAT_JSON };

typedef struct console_config {
    int format;
    bool truncate, streaming;
    int64_t num_rows; /* 0 for no limit, or UNSET. */
    const hr_type *schema;
    const hr_json_writer *json; /* NULL for tables. */
    hr_zone zone;
} console_config;

typedef struct console_sink {
    const console_config *config;
    const hr_host *host;
    bool real_time;
    uint64_t row_limit;            /* For each epoch; 0 for none. */
    atomic_uint_fast64_t rows_met; /* In this epoch. Counted only under a limit. */
    hr_handover *handover;
    pthread_mutex_t table_lock; /* Between the handover's thread and the control thread. */
    hr_text_table *table;
    uint64_t tables_ended;
    uint32_t lane_count;
    hr_buffer texts[]; /* One a lane. */
} console_sink;

static hr_status read_options(const hr_option *options, console_config *config, hr_error *err) {
    static const char *const known[] = {"format", "numRows", "truncate", NULL};
    static const char *const formats[] = {[FORMAT_TABLE] = "table", [FORMAT_JSON] = "json", NULL};
    HR_TRY(hr_options_check(options, known, "the console sink", err));
    *config = (console_config){.format = FORMAT_TABLE, .num_rows = UNSET};
    HR_TRY(hr_option_choice(options, "format", formats, &config->format, err));
    HR_TRY(hr_option_int(options, "numRows", 0, INT32_MAX, &config->num_rows, err));
    config->truncate = config->format == FORMAT_TABLE;
    HR_TRY(hr_option_bool(options, "truncate", &config->truncate, err));
    if (config->truncate && config->format == FORMAT_JSON)
        return hr_option_refuse(hr_option_find(options, "truncate"), "false with the json format",
                                err);
    return HR_OK;
}

static hr_status console_check(const hr_option *options, HR_UNUSED const hr_option *settings,
                               HR_UNUSED hr_place place, hr_error *err) {
    console_config config;
    return read_options(options, &config, err);
}

static hr_status console_bind(hr_sink_binding *binding, hr_error *err) {
    console_config *config = HR_ARENA_NEW(binding->arena, console_config, 1);
    if (config == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(read_options(binding->options, config, err));
    config->streaming = binding->streaming;
    config->schema = binding->schema;
    config->zone = hr_session_zone(binding->settings);
    binding->config = config;
    if (config->format == FORMAT_TABLE) return HR_OK;
    return hr_json_writer_for_rows(binding->arena, binding->schema, binding->settings,
                                   &config->json, err);
}

static hr_status print_rows(void *context, hr_text rows, hr_error *err) {
    console_sink *sink = context;
    if (sink->table == NULL) return hr_print_lines(sink->host, rows, err);
    pthread_mutex_lock(&sink->table_lock);
    const hr_status status = hr_text_table_add(sink->table, rows, sink->real_time, err);
    pthread_mutex_unlock(&sink->table_lock);
    return status;
}

static void console_close(void *self) {
    console_sink *sink = self;
    hr_handover_close(sink->handover);
    hr_error ignored; /* Only the bottom rule is at stake. */
    if (sink->table != NULL && sink->real_time && !hr_text_table_is_empty(sink->table))
        (void)hr_text_table_end(sink->table, "", &ignored);
    hr_text_table_close(sink->table);
    for (uint32_t lane = 0; lane < sink->lane_count; lane++) hr_buffer_free(&sink->texts[lane]);
    pthread_mutex_destroy(&sink->table_lock);
    hr_free(sink);
}

static bool numbers_batches(const console_sink *sink) {
    return sink->config->streaming && !sink->real_time;
}

static hr_status console_open(const hr_connector_context *context, void **self, hr_error *err) {
    const console_config *config = context->config;
    console_sink *sink = hr_alloc_zeroed(1, sizeof *sink + context->lane_count * sizeof(hr_buffer));
    if (sink == NULL) return HR_FAIL_MEMORY(err);
    sink->config = config;
    sink->host = context->host;
    sink->real_time = context->real_time;
    sink->lane_count = context->lane_count;
    if (config->num_rows != UNSET)
        sink->row_limit = (uint64_t)config->num_rows;
    else if (config->format == FORMAT_TABLE && !context->real_time)
        sink->row_limit = SPARK_NUM_ROWS;
    pthread_mutex_init(&sink->table_lock, NULL);

    hr_status status = HR_OK;
    if (config->format == FORMAT_TABLE)
        status =
            hr_text_table_open(config->schema, config->truncate, sink->host, &sink->table, err);
    if (sink->table != NULL && numbers_batches(sink)) hr_text_table_set_batch(sink->table, 0);
    if (status == HR_OK) status = hr_handover_open(context, print_rows, sink, &sink->handover, err);
    if (status != HR_OK) {
        console_close(sink);
        return status;
    }
    *self = sink;
    return HR_OK;
}

static bool admit_row(console_sink *sink) {
    return sink->row_limit == 0 || atomic_fetch_add(&sink->rows_met, 1) < sink->row_limit;
}

static void encode_row(const console_config *config, const hr_batch *batch, uint32_t row,
                       hr_buffer *out) {
    if (config->format == FORMAT_TABLE) {
        hr_text_table_encode_row(batch, row, out);
    } else {
        hr_json_write_row(config->json, batch->columns, row, out);
        hr_buffer_char(out, '\n');
    }
}

/* NULL if out of memory. */
static const hr_batch *in_zone(hr_arena *arena, const hr_batch *batch, hr_zone zone) {
    hr_batch *local = HR_ARENA_ARRAY(arena, hr_batch, 1);
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, batch->column_count);
    if (local == NULL || columns == NULL) return NULL;
    for (uint32_t i = 0; i < batch->column_count; i++)
        columns[i] = hr_column_in_zone(arena, batch->columns[i], zone);
    *local = (hr_batch){batch->rows, batch->column_count, columns};
    return arena->failed ? NULL : local;
}

static hr_status console_write(void *self, uint32_t lane, const hr_batch *batch, uint32_t *row,
                               hr_arena *scratch, hr_error *err) {
    console_sink *sink = self;
    if (sink->table != NULL) batch = in_zone(scratch, batch, sink->config->zone);
    if (batch == NULL) return HR_FAIL_MEMORY(err);
    hr_buffer *text = &sink->texts[lane];
    while (*row < batch->rows && hr_handover_has_room(sink->handover, lane)) {
        uint32_t next = *row;
        text->size = 0;
        while (next < batch->rows && text->size < PUSH_BYTES) {
            if (admit_row(sink))
                encode_row(sink->config, batch, next++, text);
            else
                next = batch->rows;
        }
        if (text->failed) return HR_FAIL_MEMORY(err);
        if (text->size > 0)
            HR_TRY(hr_handover_push(sink->handover, (hr_text){text->data, text->size}, err));
        *row = next;
    }
    return HR_OK;
}

static void console_seal(void *self, uint32_t lane) {
    hr_handover_seal(((console_sink *)self)->handover, lane);
}

static hr_status console_poll(void *self, uint32_t lane, bool *settled, hr_error *err) {
    return hr_handover_poll(((console_sink *)self)->handover, lane, settled, err);
}

static hr_status console_commit(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    console_sink *sink = self;
    const bool was_cut = atomic_exchange(&sink->rows_met, 0) > sink->row_limit;
    /* A RealTime table goes on across epochs, unless there are missing rows to own up to. */
    if (sink->table == NULL || (sink->real_time && !was_cut)) return HR_OK;

    char footer[64] = "";
    if (was_cut)
        (void)snprintf(footer, sizeof footer, "only showing top %" PRIu64 " row%s\n",
                       sink->row_limit, sink->row_limit == 1 ? "" : "s");
    else if (numbers_batches(sink))
        footer[0] = '\n';
    pthread_mutex_lock(&sink->table_lock);
    const hr_status status = hr_text_table_end(sink->table, footer, err);
    if (numbers_batches(sink)) hr_text_table_set_batch(sink->table, ++sink->tables_ended);
    pthread_mutex_unlock(&sink->table_lock);
    return status;
}

const hr_sink_vtable hr_console_sink = {
    .name = "console",
    .takes_shards = true,
    .check = console_check,
    .bind = console_bind,
    .open = console_open,
    .write = console_write,
    .seal = console_seal,
    .poll = console_poll,
    .commit = console_commit,
    .close = console_close,
};
