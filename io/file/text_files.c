/* text_files.c: a string for each line, or for each file. */
#include "io/file/records.h"

typedef struct text_reading {
    const hr_type *schema;
    bool is_whole;
    hr_text separator; /* Empty for LF, CR or both. */
} text_reading;

static bool is_plain_end(const void *decoder, char last) {
    const text_reading *reading = decoder;
    return !reading->is_whole && reading->separator.size == 0 && last == '\n';
}

static hr_status read_head(const void *decoder, const hr_text_head *head, HR_UNUSED hr_arena *arena,
                           hr_text_layout *out, HR_UNUSED hr_error *err) {
    const text_reading *reading = decoder;
    const bool has_lines = !reading->is_whole;
    *out = (hr_text_layout){!hr_may_become_mark(head->text) || head->calm >= HR_CALM_QUIET,
                            has_lines && reading->separator.size == 0,
                            has_lines,
                            reading->separator,
                            hr_mark_size(head->text),
                            reading};
    return HR_OK;
}

static uint32_t split(const hr_text_layout *layout, hr_text text, bool is_final, int32_t *offsets) {
    hr_line_finder finder = {text};
    uint32_t count = 0;
    size_t at = 0;
    while (count < HR_BATCH_ROWS && at < text.size) {
        const size_t next =
            layout->has_lines ? hr_find_next_line(&finder, at, layout->separator) : 0;
        if (next == 0 && !is_final) break;
        offsets[count++] = (int32_t)at;
        at = next > 0 ? next : text.size;
    }
    offsets[count] = (int32_t)at;
    return count;
}

static hr_calm rest_needs(HR_UNUSED const hr_text_layout *layout, HR_UNUSED hr_text rest) {
    return HR_CALM_QUIET;
}

static size_t size_without_end(const text_reading *reading, hr_text line) {
    const hr_text separator = reading->separator;
    if (reading->is_whole) return line.size;
    if (separator.size > 0) {
        const bool has_end =
            line.size >= separator.size &&
            memcmp(line.data + line.size - separator.size, separator.data, separator.size) == 0;
        return has_end ? line.size - separator.size : line.size;
    }
    line.size -= line.data[line.size - 1] == '\n';
    return line.size - (line.size > 0 && line.data[line.size - 1] == '\r');
}

static hr_status decode(const void *decoder, HR_UNUSED const hr_text_layout *layout,
                        HR_UNUSED void **memory, const hr_decode_input *input, hr_arena *arena,
                        hr_decode_output *output, hr_error *err) {
    const text_reading *reading = decoder;
    const hr_column *records = input->records;
    hr_builder *rows = hr_builder_new(arena, reading->schema, input->usage, records->length);
    if (rows == NULL) return HR_FAIL_MEMORY(err);
    hr_builder *values = rows->children[0];
    if (values != NULL)
        hr_buffer_reserve(&values->bytes, (size_t)records->offsets[records->length]);
    for (uint32_t i = 0; i < records->length; i++) {
        const hr_text line = hr_column_text(records, i);
        if (values != NULL) hr_builder_bytes(values, line.data, size_without_end(reading, line));
        hr_builder_end_struct(rows);
    }
    output->column = hr_builder_finish(rows);
    return output->column != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

static void option_names(hr_buffer *names) {
    static const char *const own[] = {"wholetext", "lineSep"};
    hr_buffer_append(names, (const void *)own, sizeof own);
}

static const hr_type *fixed_schema(hr_arena *arena) {
    return hr_type_struct(arena, &(hr_field){"value", hr_type_of(HR_STRING)}, 1);
}

static hr_status bind(hr_arena *arena, hr_file_source_config *config, hr_error *err) {
    const hr_type *schema = config->schema;
    if (schema->field_count != 1 || schema->fields[0].type->id != HR_STRING)
        return HR_FAIL_QUERY(err, hr_nowhere(), "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                             "a text file has one column, of type STRING, but the schema is %s",
                             hr_type_name(arena, schema));
    text_reading *reading = HR_ARENA_NEW(arena, text_reading, 1);
    if (reading == NULL) return HR_FAIL_MEMORY(err);
    config->decoder = reading;
    reading->schema = schema;
    HR_TRY(hr_option_bool(config->format_options, "wholetext", &reading->is_whole, err));
    const hr_option *separator = hr_option_find(config->format_options, "lineSep");
    if (separator == NULL || reading->is_whole) return HR_OK;
    reading->separator = hr_text_of(separator->value);
    return reading->separator.size > 0 ? HR_OK : hr_option_refuse(separator, "some text", err);
}

const hr_file_format hr_text_files = {
    "text",
    (const char *const[]){"txt", "text", "log", NULL},
    option_names,
    .fixed_schema = fixed_schema,
    .bind = bind,
    .reading = &hr_text_reading,
    .syntax = &(const hr_text_syntax){is_plain_end, read_head, split, rest_needs, decode},
};
