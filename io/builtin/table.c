#include "io/builtin/table.h"

#include <inttypes.h>
#include <locale.h>
#include <wchar.h>

#include "kernel/data/display.h"

#define MAX_HELD_BYTES ((size_t)1 << 20)
#define PRINT_BYTES ((size_t)1 << 20)
#define MIN_WIDTH 3
/* A wider cell sticks out, so that one huge value does not pad every row. */
#define MAX_WIDTH 1024
#define TRUNCATED_LENGTH 20
#define ELLIPSIS "..."
#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* Comes before the text of each cell. The width is known once the text is made printable. */
typedef struct cell_header {
    size_t size, width;
} cell_header;

struct hr_text_table {
    const hr_host *host;
    locale_t utf8; /* The process's own locale is the host's business. */
    bool truncate;
    bool has_batch, has_rows, is_started, has_widened;
    uint64_t batch;
    hr_buffer names, held, text; /* The first two hold printable cells. */
    size_t held_rows;
    uint32_t column_count;
    size_t widths[];
};

hr_status hr_print_lines(const hr_host *host, hr_text lines, hr_error *err) {
    if (host->print == NULL || host->print(host->context, lines.data, lines.size)) return HR_OK;
    return HR_FAIL(err, HR_ERR_IO, "the console's rows could not be printed");
}

static size_t begin_cell(hr_buffer *out) {
    const cell_header unknown = {0};
    hr_buffer_append(out, &unknown, sizeof unknown);
    return out->size;
}

static void end_cell(hr_buffer *out, size_t start, size_t width) {
    const cell_header header = {out->size - start, width};
    if (!out->failed) memcpy(out->data + start - sizeof header, &header, sizeof header);
}

static hr_text next_cell(const char **cursor, size_t *width) {
    cell_header header;
    memcpy(&header, *cursor, sizeof header);
    const hr_text text = {*cursor + sizeof header, header.size};
    *cursor = text.data + text.size;
    *width = header.width;
    return text;
}

void hr_text_table_encode_row(const hr_batch *batch, uint32_t row, hr_buffer *out) {
    for (uint32_t i = 0; i < batch->column_count; i++) {
        const size_t start = begin_cell(out);
        hr_format_shown(out, batch->columns[i], row);
        end_cell(out, start, 0);
    }
}

/* A cell's text as it grows, with the place where it would be cut. */
typedef struct cell_writer {
    hr_buffer *out;
    size_t length, width, cut_size, cut_width;
} cell_writer;

static void put_character(cell_writer *cell, const char *bytes, size_t size, size_t width) {
    hr_buffer_append(cell->out, bytes, size);
    cell->width += width;
    if (++cell->length != TRUNCATED_LENGTH - strlen(ELLIPSIS)) return;
    cell->cut_size = cell->out->size;
    cell->cut_width = cell->width;
}

static void put_escape(cell_writer *cell, wchar_t control) {
    static const char digits[] = "0123456789ABCDEF";
    char escape[] = {'\\', 'u', '0', '0', digits[control >> 4], digits[control & 15], '\0'};
    if (control >= '\a' && control <= '\r') {
        escape[1] = "abtnvfr"[control - '\a'];
        escape[2] = '\0';
    }
    for (const char *c = escape; *c != '\0'; c++) put_character(cell, c, 1, 1);
}

/* Puts the first character of `text`, and returns its size. The thread's locale is UTF-8. */
static size_t put_printable(cell_writer *cell, hr_text text) {
    wchar_t character = (unsigned char)text.data[0];
    mbstate_t state = {0};
    /* NOLINTNEXTLINE(concurrency-mt-unsafe): it is safe with a state of its own. */
    const size_t size = character < 0x80 ? 1 : mbrtowc(&character, text.data, text.size, &state);
    if (size > text.size) {
        put_character(cell, REPLACEMENT_CHARACTER, strlen(REPLACEMENT_CHARACTER), 1);
        return 1;
    }
    if (character < ' ' || (character >= 0x7F && character < 0xA0)) {
        put_escape(cell, character);
    } else {
        const int width = size == 1 ? 1 : wcwidth(character);
        put_character(cell, text.data, size, width < 0 ? 1 : (size_t)width);
    }
    return size;
}

static void add_cell(hr_text_table *table, uint32_t column, hr_text text, hr_buffer *out) {
    const size_t start = begin_cell(out);
    const size_t max_length = table->truncate && out != &table->names ? TRUNCATED_LENGTH : SIZE_MAX;
    cell_writer cell = {.out = out};
    for (size_t at = 0; at < text.size && cell.length <= max_length;)
        at += put_printable(&cell, (hr_text){text.data + at, text.size - at});
    if (cell.length > max_length) {
        out->size = cell.cut_size;
        hr_buffer_string(out, ELLIPSIS);
        cell.width = cell.cut_width + strlen(ELLIPSIS);
    }
    end_cell(out, start, cell.width);
    const size_t width = HR_MIN(cell.width, MAX_WIDTH);
    table->has_widened |= width > table->widths[column];
    table->widths[column] = HR_MAX(width, table->widths[column]);
}

static void reset_widths(hr_text_table *table) {
    const char *cursor = table->names.data;
    for (uint32_t i = 0; i < table->column_count; i++) {
        size_t width = 0;
        next_cell(&cursor, &width);
        table->widths[i] = HR_MAX(width, MIN_WIDTH);
    }
}

hr_status hr_text_table_open(const hr_type *schema, bool truncate, const hr_host *host,
                             hr_text_table **out, hr_error *err) {
    hr_text_table *table = hr_alloc_zeroed(1, sizeof *table + schema->field_count * sizeof(size_t));
    if (table == NULL) return HR_FAIL_MEMORY(err);
    table->host = host;
    table->truncate = truncate;
    table->column_count = schema->field_count;
    table->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (table->utf8 == (locale_t)0) {
        hr_free(table);
        return HR_FAIL(err, HR_ERR_IO, "tables need the locale C.UTF-8, which cannot be loaded");
    }
    locale_t previous = uselocale(table->utf8);
    for (uint32_t i = 0; i < schema->field_count; i++)
        add_cell(table, i, hr_text_of(schema->fields[i].name), &table->names);
    uselocale(previous);
    if (table->names.failed) {
        hr_text_table_close(table);
        return HR_FAIL_MEMORY(err);
    }
    reset_widths(table);
    *out = table;
    return HR_OK;
}

void hr_text_table_close(hr_text_table *table) {
    if (table == NULL) return;
    freelocale(table->utf8);
    hr_buffer_free(&table->names);
    hr_buffer_free(&table->held);
    hr_buffer_free(&table->text);
    hr_free(table);
}

void hr_text_table_set_batch(hr_text_table *table, uint64_t batch) {
    table->has_batch = true;
    table->batch = batch;
}

bool hr_text_table_is_empty(const hr_text_table *table) { return !table->has_rows; }

static void draw_run(hr_buffer *out, char c, size_t count) {
    char *end = hr_buffer_reserve(out, count);
    if (end == NULL) return;
    memset(end, c, count);
    out->size += count;
}

static void draw_rule(hr_text_table *table) {
    for (uint32_t i = 0; i < table->column_count; i++) {
        hr_buffer_char(&table->text, '+');
        draw_run(&table->text, '-', table->widths[i]);
    }
    hr_buffer_string(&table->text, "+\n");
}

/* Returns where the next row starts. */
static const char *draw_row(hr_text_table *table, const char *cursor) {
    for (uint32_t i = 0; i < table->column_count; i++) {
        size_t width = 0;
        const hr_text text = next_cell(&cursor, &width);
        const size_t padding = table->widths[i] - HR_MIN(width, table->widths[i]);
        hr_buffer_char(&table->text, '|');
        if (table->truncate) draw_run(&table->text, ' ', padding);
        hr_buffer_append(&table->text, text.data, text.size);
        if (!table->truncate) draw_run(&table->text, ' ', padding);
    }
    hr_buffer_string(&table->text, "|\n");
    return cursor;
}

static void draw_header(hr_text_table *table) {
    static const char line[] = "-------------------------------------------";
    if (table->has_batch && !table->is_started)
        hr_buffer_printf(&table->text, "%s\nBatch: %" PRIu64 "\n%s\n", line, table->batch, line);
    draw_rule(table);
    draw_row(table, table->names.data);
    draw_rule(table);
    table->is_started = true;
    table->has_widened = false;
}

static hr_status print_text(hr_text_table *table, hr_error *err) {
    if (table->text.failed) return HR_FAIL_MEMORY(err);
    const hr_text lines = {table->text.data, table->text.size};
    table->text.size = 0;
    return lines.size > 0 ? hr_print_lines(table->host, lines, err) : HR_OK;
}

static hr_status draw_held(hr_text_table *table, hr_error *err) {
    if (table->held.failed) return HR_FAIL_MEMORY(err);
    if (!table->is_started || table->has_widened) draw_header(table);
    const size_t rows = table->held_rows;
    const char *cursor = table->held.data;
    table->held_rows = table->held.size = 0;
    for (size_t row = 0; row < rows; row++) {
        cursor = draw_row(table, cursor);
        if (table->text.size >= PRINT_BYTES) HR_TRY(print_text(table, err));
    }
    return HR_OK;
}

hr_status hr_text_table_add(hr_text_table *table, hr_text rows, bool at_once, hr_error *err) {
    locale_t previous = uselocale(table->utf8);
    for (const char *cursor = rows.data; cursor < rows.data + rows.size; table->held_rows++) {
        size_t unknown_width = 0;
        for (uint32_t i = 0; i < table->column_count; i++)
            add_cell(table, i, next_cell(&cursor, &unknown_width), &table->held);
    }
    uselocale(previous);
    table->has_rows = true;
    if (!at_once && table->held.size < MAX_HELD_BYTES && !table->held.failed) return HR_OK;
    HR_TRY(draw_held(table, err));
    return print_text(table, err);
}

hr_status hr_text_table_end(hr_text_table *table, const char *footer, hr_error *err) {
    HR_TRY(draw_held(table, err));
    draw_rule(table);
    hr_buffer_string(&table->text, footer);
    table->has_rows = table->is_started = false;
    reset_widths(table);
    return print_text(table, err);
}
