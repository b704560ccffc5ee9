#include "kernel/data/display.h"

#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/number.h"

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
                          const char *separator) {
    for (uint32_t i = 0; i < column->type->field_count; i++) {
        if (i > 0) hr_buffer_string(out, separator);
        hr_format_value(out, column->children[i], row);
    }
}

static void format_list(hr_buffer *out, const hr_column *column, uint32_t row) {
    const bool is_map = column->type->id == HR_MAP;
    hr_buffer_char(out, is_map ? '{' : '[');
    for (int32_t item = column->offsets[row]; item < column->offsets[row + 1]; item++) {
        if (item > column->offsets[row]) hr_buffer_string(out, ", ");
        if (is_map)
            format_fields(out, column->children[0], (uint32_t)item, " -> ");
        else
            hr_format_value(out, column->children[0], (uint32_t)item);
    }
    hr_buffer_char(out, is_map ? '}' : ']');
}

static void format_struct(hr_buffer *out, const hr_column *column, uint32_t row) {
    hr_buffer_char(out, '{');
    format_fields(out, column, row, ", ");
    hr_buffer_char(out, '}');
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
        [HR_ARRAY] = format_list,
        [HR_MAP] = format_list,
        [HR_STRUCT] = format_struct,
    };
    return formatters[type->id];
}

void hr_format_value(hr_buffer *out, const hr_column *column, uint32_t row) {
    if (column == NULL || !hr_column_is_valid(column, row))
        format_void(out, column, row);
    else
        hr_formatter_of(column->type)(out, column, row);
}
