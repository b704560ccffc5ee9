#include "io/delta/partition.h"

#include <strings.h>

#include "io/formats/json/text.h"
#include "kernel/base/codec.h"
#include "kernel/data/builder.h"
#include "kernel/data/datetime.h"
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"
#include "kernel/data/number.h"

/* Of a name or a value in a folder's name, which stays under NAME_MAX. */
#define MOST_PART_BYTES 120
/* A path that is this long gets no further folders, and so stays far under PATH_MAX. */
#define MOST_PATH_BYTES 700

/* As in Spark, what is not UTF-8 becomes U+FFFD. */
static void append_as_utf8(hr_buffer *out, hr_text text) {
    for (size_t at = 0; at < text.size;) {
        if ((uint8_t)text.data[at] < 0x80)
            hr_buffer_char(out, text.data[at++]);
        else
            at += hr_json_copy_character(out, (hr_text){text.data + at, text.size - at});
    }
}

hr_status hr_delta_partition_check(const char *name, const hr_column *column, uint32_t *row,
                                   hr_error *err) {
    if (!hr_type_is_bytes(column->type)) return HR_OK;
    const bool is_binary = column->type->id == HR_BINARY;
    if (!is_binary && memchr(column->values, 0, (size_t)column->offsets[column->length]) == NULL)
        return HR_OK;
    hr_buffer copy = {0};
    const char *flaw = NULL;
    for (uint32_t at = *row; flaw == NULL && at < column->length; at++) {
        if (!hr_column_is_valid(column, at)) continue;
        const hr_text value = hr_column_text(column, at);
        copy.size = 0;
        if (is_binary) append_as_utf8(&copy, value);
        if (is_binary && !hr_text_equal(hr_buffer_text(&copy), value)) flaw = "is not UTF-8";
        if (memchr(value.data, 0, value.size) != NULL) flaw = "has a zero byte";
        if (flaw != NULL) *row = at;
    }
    const bool has_failed = copy.failed;
    hr_buffer_free(&copy);
    if (has_failed) return HR_FAIL_MEMORY(err);
    if (flaw == NULL) return HR_OK;
    (void)HR_FAIL(err, HR_ERR_DATA,
                  "a value of the partition column \"%s\" %s, which a Delta log can't hold", name,
                  flaw);
    return hr_error_hint(err, "Clean or encode the value, or partition by another column.");
}

static void spell_timestamp(hr_buffer *out, hr_type_id id, int64_t time_us) {
    hr_format_timestamp_iso(out, time_us);
    hr_buffer_printf(out, "%03d", (int)hr_floor_mod(time_us, HR_MILLISECOND));
    if (id == HR_TIMESTAMP)
        hr_buffer_char(out, 'Z');
    else if (!out->failed)
        *(char *)memchr(out->data, 'T', out->size) = ' ';
}

const char *hr_delta_partition_spell(hr_arena *arena, const hr_column *column, uint32_t row) {
    if (!hr_column_is_valid(column, row)) return NULL;
    const hr_type_id id = column->type->id;
    hr_buffer text = {.arena = arena};
    if (hr_type_is_bytes(column->type))
        append_as_utf8(&text, hr_column_text(column, row));
    else if (id == HR_TIMESTAMP || id == HR_TIMESTAMP_NTZ)
        spell_timestamp(&text, id, hr_column_integer(column, row));
    else
        hr_format_value(&text, column, row);
    return text.size > 0 ? hr_buffer_terminate(&text) : NULL;
}

static bool parse_floating(hr_builder *builder, const char *text) {
    /* As delta-rs spells them. */
    if (strcmp(text, "inf") == 0) text = "Infinity";
    if (strcmp(text, "-inf") == 0) text = "-Infinity";
    union {
        float narrow;
        double wide;
    } value;
    if (!(builder->type->id == HR_DOUBLE ? hr_parse_java_double(hr_text_of(text), &value.wide)
                                         : hr_parse_java_float(hr_text_of(text), &value.narrow)))
        return false;
    hr_builder_fixed(builder, &value, hr_type_width(builder->type));
    return true;
}

static bool parse_whole(const hr_type *type, hr_text text, hr_zone zone, int64_t *value) {
    if (type->id == HR_DATE) {
        int32_t days = 0;
        const bool is_date = hr_parse_date(text, &days);
        *value = days;
        return is_date;
    }
    if (hr_type_is_datetime(type)) return hr_parse_timestamp_in(text, type->id, zone, value);
    if (!hr_type_is_integer(type) || !hr_parse_int(text, value)) return false;
    const int64_t excess = *value >> (8 * hr_type_width(type) - 1);
    return excess == 0 || excess == -1;
}

static bool parse_value(hr_builder *builder, const char *string, hr_zone zone) {
    const hr_type *type = builder->type;
    const hr_text text = hr_text_of(string);
    if (hr_type_is_floating(type)) return parse_floating(builder, string);
    if (hr_type_is_bytes(type)) {
        hr_builder_bytes(builder, text.data, text.size);
    } else if (type->id == HR_BOOLEAN) {
        const bool is_true = strcasecmp(string, "true") == 0;
        if (!is_true && strcasecmp(string, "false") != 0) return false;
        hr_builder_bool(builder, is_true);
    } else if (type->id == HR_DECIMAL) {
        hr_int128 value;
        if (hr_parse_decimal(text, type, &value) != HR_DECIMAL_OK) return false;
        hr_builder_fixed(builder, &value, sizeof value);
    } else {
        int64_t value;
        if (!parse_whole(type, text, zone, &value)) return false;
        hr_builder_integer(builder, value);
    }
    return true;
}

hr_status hr_delta_partition_parse(hr_arena *arena, const hr_field *field, const char *text,
                                   hr_zone zone, const hr_column **out, hr_error *err) {
    hr_builder *builder = hr_builder_new(arena, field->type, &hr_usage_all, 1);
    if (builder == NULL) return HR_FAIL_MEMORY(err);
    if (text == NULL)
        hr_builder_null(builder);
    else if (!parse_value(builder, text, zone))
        return HR_FAIL(err, HR_ERR_DATA,
                       "the log gives \"%.100s\" for the partition column \"%s\", which is %s",
                       text, field->name, hr_type_name(arena, field->type));
    *out = hr_builder_finish(builder);
    return *out != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

static void append_escaped(hr_buffer *path, const char *text) {
    const size_t end = path->size + MOST_PART_BYTES;
    for (; *text != '\0' && path->size < end && !path->failed; text++) {
        const char letter = (char)(*text | 0x20);
        if ((letter >= 'a' && letter <= 'z') || strchr("0123456789-_.", *text) != NULL)
            hr_buffer_char(path, *text);
        else
            hr_buffer_printf(path, "%%%02X", (uint8_t)*text);
    }
}

void hr_delta_partition_folder(hr_buffer *path, const char *name, const char *value) {
    if (path->size >= MOST_PATH_BYTES) return;
    append_escaped(path, name);
    hr_buffer_char(path, '=');
    append_escaped(path, value != NULL ? value : "__HIVE_DEFAULT_PARTITION__");
    hr_buffer_char(path, '/');
}
