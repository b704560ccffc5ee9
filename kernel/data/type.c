#include "kernel/data/type.h"

#include <strings.h>

static const struct {
    hr_type type;
    const char *name;
    size_t width;
} kinds[] = {
    [HR_VOID] = {{HR_VOID}, "void", 0},
    [HR_BOOLEAN] = {{HR_BOOLEAN}, "boolean", 0},
    [HR_TINYINT] = {{HR_TINYINT}, "tinyint", 1},
    [HR_SMALLINT] = {{HR_SMALLINT}, "smallint", 2},
    [HR_INT] = {{HR_INT}, "int", 4},
    [HR_BIGINT] = {{HR_BIGINT}, "bigint", 8},
    [HR_FLOAT] = {{HR_FLOAT}, "float", 4},
    [HR_DOUBLE] = {{HR_DOUBLE}, "double", 8},
    [HR_DECIMAL] = {{HR_DECIMAL, .precision = 10}, "decimal", 16},
    [HR_DATE] = {{HR_DATE}, "date", 4},
    [HR_TIMESTAMP] = {{HR_TIMESTAMP}, "timestamp", 8},
    [HR_TIMESTAMP_NTZ] = {{HR_TIMESTAMP_NTZ}, "timestamp_ntz", 8},
    [HR_DAY_TIME] = {{HR_DAY_TIME, .first = HR_UNIT_DAY, .last = HR_UNIT_SECOND}, "interval", 8},
    [HR_YEAR_MONTH] = {{HR_YEAR_MONTH, .first = HR_UNIT_YEAR, .last = HR_UNIT_MONTH},
                       "interval",
                       4},
    [HR_STRING] = {{HR_STRING}, "string", 0},
    [HR_BINARY] = {{HR_BINARY}, "binary", 0},
    [HR_ARRAY] = {{HR_ARRAY}, "array", 0},
    [HR_MAP] = {{HR_MAP}, "map", 0},
    [HR_STRUCT] = {{HR_STRUCT}, "struct", 0},
};

const hr_type *hr_type_of(hr_type_id id) {
    assert(id <= HR_BINARY);
    return &kinds[id].type;
}

size_t hr_type_width(const hr_type *type) { return kinds[type->id].width; }

static const hr_type *copy_type(hr_arena *arena, hr_type value) {
    hr_type *type = HR_ARENA_ARRAY(arena, hr_type, 1);
    if (type != NULL) *type = value;
    return type;
}

const hr_type *hr_type_decimal(hr_arena *arena, int precision, int scale) {
    return copy_type(arena, (hr_type){HR_DECIMAL, (uint8_t)precision, (uint8_t)scale});
}

const hr_type *hr_type_interval(hr_arena *arena, hr_interval_unit first, hr_interval_unit last) {
    const hr_type_id id = first <= HR_UNIT_MONTH ? HR_YEAR_MONTH : HR_DAY_TIME;
    return copy_type(arena, (hr_type){id, .first = first, .last = last});
}

static const hr_type *nested(hr_arena *arena, hr_type_id id, const hr_field *fields,
                             uint32_t count) {
    hr_field *copies = HR_ARENA_ARRAY(arena, hr_field, count);
    if (copies == NULL) return NULL;
    uint32_t depth = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (fields[i].type == NULL || fields[i].name == NULL) return NULL;
        copies[i] = fields[i];
        depth = HR_MAX(depth, fields[i].type->depth + 1);
    }
    return copy_type(arena, (hr_type){id, .depth = depth, .field_count = count, .fields = copies});
}

const hr_type *hr_type_array(hr_arena *arena, const hr_type *element) {
    return nested(arena, HR_ARRAY, &(hr_field){"element", element}, 1);
}

const hr_type *hr_type_map(hr_arena *arena, const hr_type *key, const hr_type *value) {
    const hr_field entry[] = {{"key", key}, {"value", value}};
    return nested(arena, HR_MAP, &(hr_field){"entries", hr_type_struct(arena, entry, 2)}, 1);
}

const hr_type *hr_type_struct(hr_arena *arena, const hr_field *fields, uint32_t count) {
    return nested(arena, HR_STRUCT, fields, count);
}

bool hr_type_equal(const hr_type *a, const hr_type *b) {
    if (a == b) return true;
    if (a->id != b->id || a->precision != b->precision || a->scale != b->scale ||
        a->first != b->first || a->last != b->last || a->field_count != b->field_count)
        return false;
    for (uint32_t i = 0; i < a->field_count; i++) {
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            !hr_type_equal(a->fields[i].type, b->fields[i].type))
            return false;
    }
    return true;
}

bool hr_type_contains(const hr_type *type, hr_type_id id) {
    /* A map's entries are a struct only in their layout. */
    const hr_type *holder = type->id == HR_MAP ? hr_type_element(type) : type;
    for (uint32_t i = 0; i < holder->field_count; i++)
        if (hr_type_contains(holder->fields[i].type, id)) return true;
    return type->id == id;
}

void hr_type_format(hr_buffer *out, const hr_type *type) {
    static const char *const units[] = {"year", "month", "day", "hour", "minute", "second"};
    hr_buffer_string(out, kinds[type->id].name);
    if (type->id == HR_DECIMAL) {
        hr_buffer_printf(out, "(%d,%d)", type->precision, type->scale);
    } else if (type->id == HR_DAY_TIME || type->id == HR_YEAR_MONTH) {
        hr_buffer_printf(out, " %s", units[type->first]);
        if (type->last != type->first) hr_buffer_printf(out, " to %s", units[type->last]);
    } else if (type->id >= HR_ARRAY) {
        const hr_type *holder = type->id == HR_MAP ? hr_type_element(type) : type;
        hr_buffer_char(out, '<');
        for (uint32_t i = 0; i < holder->field_count; i++) {
            if (i > 0) hr_buffer_char(out, ',');
            if (type->id == HR_STRUCT) hr_buffer_printf(out, "%s:", holder->fields[i].name);
            hr_type_format(out, holder->fields[i].type);
        }
        hr_buffer_char(out, '>');
    }
}

const char *hr_type_name(hr_arena *arena, const hr_type *type) {
    hr_buffer text = {.arena = arena};
    hr_type_format(&text, type);
    const char *name = hr_buffer_terminate(&text);
    return name != NULL ? name : "?";
}

uint32_t hr_type_find_field(const hr_type *type, const char *name, uint32_t from) {
    for (uint32_t i = from; i < type->field_count; i++)
        if (strcasecmp(type->fields[i].name, name) == 0) return i;
    return HR_NO_FIELD;
}
