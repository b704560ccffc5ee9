#include "io/delta/stats.h"

#include <math.h>
#include <strings.h>

#include "io/formats/json/text.h"
#include "kernel/data/datetime.h"
#include "kernel/data/display.h"
#include "kernel/data/number.h"

#define DEFAULT_COLUMNS 32
#define MOST_CHARACTERS 32

/* The years 1 to 9999. Readers disagree on how others are spelled. */
#define FIRST_DAY (-719162)
#define LAST_DAY 2932896

/* The first two are also rows of hr_parquet_statistics.bounds. */
typedef enum statistic { LEAST, MOST, NULL_COUNT } statistic;

typedef struct pass {
    statistic which;
    const char *names; /* A list of dotted names. If it is NULL, the first `budget` are covered. */
    int64_t budget;
    hr_buffer *out, *path;
} pass;

static bool is_listed(const char *names, const char *path) {
    while (*names != '\0') {
        const char *rest = path;
        bool is_same = true;
        for (; *names != '\0' && *names != ','; names++) {
            if (*names == '`' || *names == ' ') continue;
            is_same = is_same && strncasecmp(names, rest++, 1) == 0;
        }
        if (is_same && (*rest == '\0' || *rest == '.')) return true;
        names += *names == ',';
    }
    return false;
}

static bool is_covered(pass *self) {
    if (self->names == NULL) return self->budget-- > 0;
    return hr_buffer_terminate(self->path) != NULL && is_listed(self->names, self->path->data + 1);
}

/* Each of these is false if there is nothing to say. */

static bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/* Cutting a string lowers it, so a maximum then has a character raised. */
static bool format_text(hr_buffer *out, hr_text text, statistic which) {
    char kept[4 * MOST_CHARACTERS];
    size_t size = 0;
    for (int count = 0; size < text.size && size < sizeof kept; size++) {
        if (!is_continuation(text.data[size]) && count++ == MOST_CHARACTERS) break;
        kept[size] = text.data[size];
    }
    if (which == MOST && size < text.size) {
        while (size > 0 && (kept[size - 1] == '\x7f' || kept[size - 1] == '\xbf'))
            for (size--; size > 0 && is_continuation(kept[size]);) size--;
        if (size == 0) return false;
        kept[size - 1]++;
    }
    hr_json_quote(out, (hr_text){kept, size});
    return true;
}

/* Times are in whole milliseconds. Not every reader knows to add one to a maximum. */
static bool format_time(hr_buffer *out, hr_type_id id, int64_t value, statistic which) {
    const int64_t day = id == HR_DATE ? value : hr_floor_div(value, HR_DAY);
    if (day < FIRST_DAY || day > LAST_DAY) return false;
    if (id != HR_DATE && which == MOST) {
        value += hr_floor_mod(-value, HR_MILLISECOND);
        if (value == (LAST_DAY + 1) * HR_DAY) return false;
    }
    hr_buffer_char(out, '"');
    if (id == HR_DATE)
        hr_format_date(out, (int32_t)day);
    else
        hr_format_timestamp_iso(out, value);
    hr_buffer_string(out, id == HR_TIMESTAMP ? "Z\"" : "\"");
    return true;
}

static bool format_bound(hr_buffer *out, const hr_column *bounds, statistic which) {
    const hr_type *type = bounds->type;
    if (type->id == HR_STRING) return format_text(out, hr_column_text(bounds, which), which);
    if (hr_type_is_datetime(type))
        return format_time(out, type->id, hr_column_integer(bounds, which), which);
    if (hr_type_is_floating(type)) {
        const double value = type->id == HR_FLOAT ? HR_VALUES(bounds, float)[which]
                                                  : HR_VALUES(bounds, double)[which];
        /* Readers disagree on whether the two zeros are equal. */
        const double zero = which == LEAST ? -0.0 : 0.0;
        hr_format_double(out, value != 0 ? value : zero);
        return isfinite(value);
    }
    if (!hr_type_is_numeric(type)) return false;
    hr_format_value(out, bounds, which);
    return true;
}

static bool format_leaf(pass *self, const hr_parquet_statistics *facts) {
    if (!is_covered(self)) return false;
    if (self->which != NULL_COUNT)
        return facts->bounds != NULL && format_bound(self->out, facts->bounds, self->which);
    hr_format_int(self->out, facts->null_count);
    return true;
}

static bool format_fields(pass *self, const hr_type *type, const hr_parquet_statistics *fields) {
    hr_buffer *out = self->out;
    const size_t path_size = self->path->size;
    bool has_any = false;
    hr_buffer_char(out, '{');
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_field *field = &type->fields[i];
        const size_t before = out->size;
        if (has_any) hr_buffer_char(out, ',');
        hr_json_quote(out, hr_text_of(field->name));
        hr_buffer_char(out, ':');
        if (self->names != NULL) hr_buffer_printf(self->path, ".%s", field->name);
        if (field->type->id == HR_STRUCT ? format_fields(self, field->type, fields[i].fields)
                                         : format_leaf(self, &fields[i]))
            has_any = true;
        else
            out->size = before;
        self->path->size = path_size;
    }
    hr_buffer_char(out, '}');
    return has_any;
}

hr_status hr_delta_stats_of(hr_parquet_writer *writer, const hr_type *schema, int64_t rows,
                            const hr_option *properties, hr_arena *arena, const char **out,
                            hr_error *err) {
    static const char *const keys[] = {"minValues", "maxValues", "nullCount"};
    const hr_parquet_statistics *columns;
    HR_TRY(hr_parquet_statistics_of(writer, arena, &columns, err));
    const char *names = hr_option_text(properties, "delta.dataSkippingStatsColumns", NULL);
    const char *count = hr_option_text(properties, "delta.dataSkippingNumIndexedCols", "");
    int64_t budget;
    if (!hr_parse_int(hr_text_of(count), &budget)) budget = DEFAULT_COLUMNS;

    hr_buffer json = {.arena = arena}, path = {.arena = arena};
    hr_buffer_string(&json, "{\"numRecords\":");
    hr_format_int(&json, rows);
    for (statistic which = LEAST; which <= NULL_COUNT; which++) {
        hr_buffer_printf(&json, ",\"%s\":", keys[which]);
        pass self = {which, names, budget < 0 ? INT64_MAX : budget, &json, &path};
        (void)format_fields(&self, schema, columns);
    }
    hr_buffer_char(&json, '}');
    *out = hr_buffer_terminate(&json);
    return *out == NULL || path.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
