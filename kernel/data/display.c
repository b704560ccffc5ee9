#include "kernel/data/display.h"

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/number.h"

const hr_column *hr_column_in_zone(hr_arena *arena, const hr_column *column, hr_zone zone) {
    const hr_type *type = column->type;
    if (hr_zone_is_utc(zone) || !hr_type_contains(type, HR_TIMESTAMP)) return column;
    if (type->id == HR_TIMESTAMP) {
        void *values = NULL;
        hr_column *local = hr_column_new(arena, type, column->length, column->validity, &values);
        for (uint32_t row = 0; local != NULL && row < column->length; row++)
            ((int64_t *)values)[row] = hr_zone_to_local(zone, HR_VALUES(column, int64_t)[row]);
        return local;
    }
    const hr_column **children;
    hr_column *local =
        hr_column_new_struct(arena, type, column->length, column->validity, &children);
    if (local == NULL) return NULL;
    local->offsets = column->offsets;
    for (uint32_t i = 0; i < type->field_count; i++)
        if (column->children[i] != NULL)
            children[i] = hr_column_in_zone(arena, column->children[i], zone);
    return arena->failed ? NULL : local;
}

static void format_void(hr_buffer *out, HR_UNUSED const hr_column *column, HR_UNUSED uint32_t row) {
    hr_buffer_string(out, "null");
}

static void format_boolean(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_buffer_string(out, hr_column_bool(column, row) ? "true" : "false");
}

#define FORMAT_PLAIN(name, T, format)                                                  \
    static void format_##name(hr_buffer *out, const hr_column *column, uint32_t row) { \
        format(out, HR_VALUES(column, T)[row]);                                        \
    }

FORMAT_PLAIN(tinyint, int8_t, hr_format_int)
FORMAT_PLAIN(smallint, int16_t, hr_format_int)
FORMAT_PLAIN(int, int32_t, hr_format_int)
FORMAT_PLAIN(bigint, int64_t, hr_format_int)
FORMAT_PLAIN(float, float, hr_format_float)
FORMAT_PLAIN(double, double, hr_format_double)
FORMAT_PLAIN(date, int32_t, hr_format_date)
FORMAT_PLAIN(timestamp, int64_t, hr_format_timestamp)

static void format_decimal(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_format_decimal(out, HR_VALUES(column, hr_int128)[row], column->type->scale);
}

static void format_interval(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_format_interval(out, column->type, hr_column_integer(column, row));
}

static void format_bytes(hr_buffer *out, const hr_column *column, uint32_t row) {
    const hr_text text = hr_column_text(column, row);
    hr_buffer_append(out, text.data, text.size);
}

static void format_fields(hr_buffer *out, const hr_column *column, uint32_t row,
                          const char *separator, hr_formatter format_part) {
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        if (i > 0) hr_buffer_string(out, separator);
        format_part(out, column->children[i], row);
    }
}

static void format_list(hr_buffer *out, const hr_column *column, uint32_t row,
                        hr_formatter format_part) {
    const bool is_map = column->type->id == HR_MAP;
    hr_buffer_char(out, is_map ? '{' : '[');
    for (int32_t item = column->offsets[row]; item < column->offsets[row + 1]; item++) {
        if (item > column->offsets[row]) hr_buffer_string(out, ", ");
        if (is_map)
            format_fields(out, column->children[0], (uint32_t)item, " -> ", format_part);
        else
            format_part(out, column->children[0], (uint32_t)item);
    }
    hr_buffer_char(out, is_map ? '}' : ']');
}

static void format_parts(hr_buffer *out, const hr_column *column, uint32_t row,
                         hr_formatter format_part) {
    if (hr_type_is_list(column->type)) {
        format_list(out, column, row, format_part);
        return;
    }
    hr_buffer_char(out, '{');
    format_fields(out, column, row, ", ", format_part);
    hr_buffer_char(out, '}');
}

static void format_nested(hr_buffer *out, const hr_column *column, uint32_t row) {
    format_parts(out, column, row, hr_format_value);
}

hr_formatter hr_formatter_of(const hr_type *type) {
    static const hr_formatter formatters[] = {
        [HR_VOID] = format_void,
        [HR_BOOLEAN] = format_boolean,
        [HR_TINYINT] = format_tinyint,
        [HR_SMALLINT] = format_smallint,
        [HR_INT] = format_int,
        [HR_BIGINT] = format_bigint,
        [HR_FLOAT] = format_float,
        [HR_DOUBLE] = format_double,
        [HR_DECIMAL] = format_decimal,
        [HR_DATE] = format_date,
        [HR_TIMESTAMP] = format_timestamp,
        [HR_TIMESTAMP_NTZ] = format_timestamp,
        [HR_DAY_TIME] = format_interval,
        [HR_YEAR_MONTH] = format_interval,
        [HR_STRING] = format_bytes,
        [HR_BINARY] = format_bytes,
        [HR_ARRAY] = format_nested,
        [HR_MAP] = format_nested,
        [HR_STRUCT] = format_nested,
    };
    return formatters[type->id];
}

void hr_format_value(hr_buffer *out, const hr_column *column, uint32_t row) {
    if (column == NULL || !hr_column_is_valid(column, row))
        format_void(out, column, row);
    else
        hr_formatter_of(column->type)(out, column, row);
}

static void format_hex(hr_buffer *out, hr_text bytes) {
    static const char digits[] = "0123456789ABCDEF";
    hr_buffer_char(out, '[');
    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char byte = (unsigned char)bytes.data[i];
        if (i > 0) hr_buffer_char(out, ' ');
        hr_buffer_append(out, (const char[]){digits[byte >> 4], digits[byte & 15]}, 2);
    }
    hr_buffer_char(out, ']');
}

void hr_format_shown(hr_buffer *out, const hr_column *column, uint32_t row) {
    if (column == NULL || !hr_column_is_valid(column, row))
        hr_buffer_string(out, "NULL");
    else if (column->type->id == HR_BINARY)
        format_hex(out, hr_column_text(column, row));
    else if (column->type->id >= HR_ARRAY)
        format_parts(out, column, row, hr_format_shown);
    else
        hr_format_value(out, column, row);
}
