#include "io/formats/csv/writer.h"

#include "io/formats/csv/options.h"
#include "io/formats/json/text.h"
#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"

typedef struct field_writer {
    hr_formatter format;
    const hr_time_pattern *pattern;
    bool is_bare; /* No value of its type can need quotes. */
} field_writer;

struct hr_csv_writer {
    hr_csv_options options;
    bool writes_files;
    uint32_t field_count;
    field_writer *fields;
    hr_text header;
    bool is_notable[256]; /* Bytes that a value can't simply be copied with. */
};

static bool is_blank(char c) { return (uint8_t)c <= ' '; }

static bool has_notable(const hr_csv_writer *writer, hr_text text) {
    bool found = false;
    for (size_t i = 0; i < text.size; i++) found |= writer->is_notable[(uint8_t)text.data[i]];
    return found;
}

static bool needs_quotes(const hr_csv_options *options, hr_text text) {
    const hr_csv_dialect *dialect = &options->dialect;
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (c == '\n' || c == '\r' || c == dialect->line_ends[0] ||
            (c == dialect->quote && options->escapes_quotes))
            return true;
    }
    return memmem(text.data, text.size, dialect->separator.data, dialect->separator.size) != NULL;
}

static void write_escaped(const hr_csv_dialect *dialect, hr_text text, hr_buffer *out) {
    size_t start = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != dialect->quote && text.data[i] != dialect->escape) continue;
        hr_json_copy_valid(out, (hr_text){text.data + start, i - start});
        hr_buffer_char(out, (char)dialect->escape);
        start = i;
    }
    hr_json_copy_valid(out, (hr_text){text.data + start, text.size - start});
}

/* As in Spark, blanks that are trimmed off still count towards the need for quotes. */
static void write_text(const hr_csv_writer *writer, hr_text whole, bool is_first, hr_buffer *out) {
    const hr_csv_options *options = &writer->options;
    const hr_csv_dialect *dialect = &options->dialect;
    hr_text text = whole;
    for (; dialect->trims_leading && text.size > 0 && is_blank(text.data[0]); text.size--)
        text.data++;
    while (dialect->trims_trailing && text.size > 0 && is_blank(text.data[text.size - 1]))
        text.size--;
    if (text.size == 0) {
        hr_buffer_append(out, options->empty_value.data, options->empty_value.size);
        return;
    }
    const bool is_notable = has_notable(writer, whole);
    const bool is_quoted =
        dialect->quote != HR_CSV_NONE && (options->quotes_all || text.data[0] == dialect->quote ||
                                          (is_first && text.data[0] == dialect->comment) ||
                                          (is_notable && needs_quotes(options, whole)));
    if (is_quoted) hr_buffer_char(out, (char)dialect->quote);
    if (!is_notable)
        hr_buffer_append(out, text.data, text.size);
    else if (is_quoted)
        write_escaped(dialect, text, out);
    else
        hr_json_copy_valid(out, text);
    if (is_quoted) hr_buffer_char(out, (char)dialect->quote);
}

static void write_null(const hr_csv_writer *writer, bool is_first, hr_buffer *out) {
    const hr_csv_options *options = &writer->options;
    /* An empty line would be read as no row at all. */
    const bool is_alone = writer->writes_files && writer->field_count == 1;
    if (options->null_value.size > 0)
        write_text(writer, options->null_value, is_first, out);
    else if ((options->quotes_all || is_alone) && options->dialect.quote != HR_CSV_NONE)
        hr_buffer_append(out, (char[]){(char)options->dialect.quote, (char)options->dialect.quote},
                         2);
}

static void write_formatted(const hr_csv_writer *writer, uint32_t index, const hr_column *column,
                            uint32_t row, hr_buffer *out) {
    const field_writer *field = &writer->fields[index];
    const size_t start = out->size;
    if (field->pattern != NULL)
        hr_time_pattern_format(field->pattern, out, hr_column_integer(column, row));
    else if (column->type->id == HR_TIMESTAMP)
        hr_format_instant_iso(out, writer->options.shared.zone, HR_VALUES(column, int64_t)[row]);
    else
        field->format(out, column, row);
    if (field->is_bare) return;
    /* Quotes a copy and moves that back. With room for it, the buffer stays where it is. */
    const size_t size = out->size - start;
    if (hr_buffer_reserve(out, 3 * size + 2 + writer->options.empty_value.size) == NULL) return;
    write_text(writer, (hr_text){out->data + start, size}, index == 0, out);
    out->size -= size;
    memmove(out->data + start, out->data + start + size, out->size - start);
}

static void write_short(hr_buffer *out, hr_text text) {
    if (HR_LIKELY(text.size == 1))
        hr_buffer_char(out, text.data[0]);
    else
        hr_buffer_append(out, text.data, text.size);
}

void hr_csv_write_row(const hr_csv_writer *writer, const hr_column *const *columns, uint32_t row,
                      hr_buffer *out) {
    for (uint32_t i = 0; i < writer->field_count; i++) {
        if (i > 0) write_short(out, writer->options.dialect.separator);
        if (!hr_column_is_valid(columns[i], row))
            write_null(writer, i == 0, out);
        else if (columns[i]->type->id == HR_STRING)
            write_text(writer, hr_column_text(columns[i], row), i == 0, out);
        else
            write_formatted(writer, i, columns[i], row, out);
    }
    if (writer->writes_files) write_short(out, writer->options.line_end);
}

hr_text hr_csv_header(const hr_csv_writer *writer) { return writer->header; }

static void format_decimal(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_format_decimal_scientific(out, HR_VALUES(column, hr_int128)[row], column->type->scale);
}

static void format_timestamp(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_format_timestamp_iso(out, HR_VALUES(column, int64_t)[row]);
}

static hr_formatter formatter_of(const hr_type *type) {
    switch (type->id) {
    case HR_DECIMAL: return format_decimal;
    case HR_TIMESTAMP_NTZ: return format_timestamp;
    case HR_VOID:
    case HR_BINARY: return hr_format_shown;
    default: return hr_formatter_of(type);
    }
}

/* A file's binary would be read back as the text that spells it. */
static hr_status check_field(hr_arena *arena, const hr_field *field, bool writes_files,
                             hr_error *err) {
    const hr_type_id id = field->type->id;
    if (id < HR_ARRAY && (id != HR_BINARY || !writes_files)) return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, hr_nowhere(),
                 writes_files ? "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE" : "UNSUPPORTED_FEATURE",
                 "writing \"%s\", of type %s, as CSV is not supported", field->name,
                 hr_type_name(arena, field->type));
    return hr_error_hint(err, "Make a string of it first, with %s.",
                         id == HR_BINARY ? "CAST(... AS STRING)" : "to_json");
}

static void note_bytes(hr_csv_writer *writer) {
    const hr_csv_dialect *dialect = &writer->options.dialect;
    const int notable[] = {'\n',
                           '\r',
                           dialect->line_ends[0],
                           dialect->quote,
                           dialect->escape,
                           dialect->separator.data[0]};
    for (size_t i = 0; i < HR_COUNT_OF(notable); i++)
        writer->is_notable[(uint8_t)notable[i]] = true;
    for (size_t i = 0x80; i < HR_COUNT_OF(writer->is_notable); i++) writer->is_notable[i] = true;
}

hr_status hr_csv_writer_new(hr_arena *arena, const hr_type *type, const hr_option *options,
                            bool writes_files, const hr_csv_writer **out, hr_error *err) {
    hr_csv_writer *writer = HR_ARENA_NEW(arena, hr_csv_writer, 1);
    field_writer *fields = HR_ARENA_NEW(arena, field_writer, type->field_count);
    if (writer == NULL || fields == NULL) return HR_FAIL_MEMORY(err);
    *writer = (hr_csv_writer){.writes_files = writes_files, type->field_count, fields};
    const hr_csv_options *parsed = &writer->options;
    HR_TRY(hr_csv_options_parse(arena, options, HR_PATTERN_FORMAT, writes_files, &writer->options,
                                err));
    note_bytes(writer);
    const bool are_numbers_bare =
        !parsed->quotes_all && parsed->dialect.comment == '#' &&
        !has_notable(writer, hr_text_of("0123456789+-.:ETZNaInfitytruefals"));
    hr_buffer header = {.arena = arena};
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_field *field = &type->fields[i];
        HR_TRY(check_field(arena, field, writes_files, err));
        const hr_time_pattern *pattern = hr_format_pattern_for(&parsed->shared, field->type);
        fields[i] =
            (field_writer){formatter_of(field->type), pattern,
                           are_numbers_bare && pattern == NULL && field->type->id < HR_DAY_TIME};
        if (!parsed->has_header) continue;
        write_text(writer, hr_text_of(field->name), i == 0, &header);
        write_short(&header,
                    i + 1 < type->field_count ? parsed->dialect.separator : parsed->line_end);
    }
    writer->header = (hr_text){header.data, header.size};
    *out = writer;
    return header.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
