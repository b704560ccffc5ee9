/* arrow_schema.c: reads Arrow schemas, and matches them with ours. */
#include <stdlib.h>
#include <strings.h>

#include "kernel/base/clock.h"
#include "kernel/data/arrow_layout.h"
#include "kernel/data/decimal.h"

/* A format that ends in a colon takes parameters. */
static const struct {
    const char *format;
    hr_arrow_layout layout;
} layouts[] = {
    {"n", {HR_VOID, HR_ARROW_NULLS}},
    {"b", {HR_BOOLEAN, HR_ARROW_BITS}},
    {"c", {HR_TINYINT, HR_ARROW_SIGNED, 1, .precision = 3}},
    {"s", {HR_SMALLINT, HR_ARROW_SIGNED, 2, .precision = 5}},
    {"i", {HR_INT, HR_ARROW_SIGNED, 4, .precision = 10}},
    {"l", {HR_BIGINT, HR_ARROW_SIGNED, 8, .precision = 19}},
    {"C", {HR_SMALLINT, HR_ARROW_UNSIGNED, 1, .precision = 3}},
    {"S", {HR_INT, HR_ARROW_UNSIGNED, 2, .precision = 5}},
    {"I", {HR_BIGINT, HR_ARROW_UNSIGNED, 4, .precision = 10}},
    {"L", {HR_DECIMAL, HR_ARROW_UNSIGNED, 8, .precision = 20}},
    {"f", {HR_FLOAT, HR_ARROW_FLOATING, 4}},
    {"g", {HR_DOUBLE, HR_ARROW_FLOATING, 8}},
    {"d:", {HR_DECIMAL, HR_ARROW_SIGNED, 16}},
    {"tdD", {HR_DATE, HR_ARROW_SIGNED, 4}},
    {"tdm", {HR_DATE, HR_ARROW_SIGNED, 8, .divisor = HR_DAY / HR_MILLISECOND}},
    {"tss:", {HR_TIMESTAMP, HR_ARROW_SIGNED, 8, .multiplier = HR_SECOND}},
    {"tsm:", {HR_TIMESTAMP, HR_ARROW_SIGNED, 8, .multiplier = HR_MILLISECOND}},
    {"tsu:", {HR_TIMESTAMP, HR_ARROW_SIGNED, 8}},
    {"tsn:", {HR_TIMESTAMP, HR_ARROW_SIGNED, 8, .divisor = 1000}},
    {"tDs", {HR_DAY_TIME, HR_ARROW_SIGNED, 8, .multiplier = HR_SECOND}},
    {"tDm", {HR_DAY_TIME, HR_ARROW_SIGNED, 8, .multiplier = HR_MILLISECOND}},
    {"tDu", {HR_DAY_TIME, HR_ARROW_SIGNED, 8}},
    {"tDn", {HR_DAY_TIME, HR_ARROW_SIGNED, 8, .divisor = 1000}},
    {"tiM", {HR_YEAR_MONTH, HR_ARROW_SIGNED, 4}},
    {"u", {HR_STRING, HR_ARROW_OFFSETS, 4}},
    {"U", {HR_STRING, HR_ARROW_OFFSETS, 8}},
    {"vu", {HR_STRING, HR_ARROW_BYTE_VIEWS}},
    {"z", {HR_BINARY, HR_ARROW_OFFSETS, 4}},
    {"Z", {HR_BINARY, HR_ARROW_OFFSETS, 8}},
    {"vz", {HR_BINARY, HR_ARROW_BYTE_VIEWS}},
    {"w:", {HR_BINARY, HR_ARROW_FIXED}},
    {"+l", {HR_ARRAY, HR_ARROW_OFFSETS, 4}},
    {"+L", {HR_ARRAY, HR_ARROW_OFFSETS, 8}},
    {"+vl", {HR_ARRAY, HR_ARROW_LIST_VIEWS, 4}},
    {"+vL", {HR_ARRAY, HR_ARROW_LIST_VIEWS, 8}},
    {"+w:", {HR_ARRAY, HR_ARROW_FIXED}},
    {"+m", {HR_MAP, HR_ARROW_OFFSETS, 4}},
    {"+s", {HR_STRUCT, HR_ARROW_FIELDS}},
};

static bool parse_parameters(const char *text, hr_arrow_layout *layout) {
    if (layout->id == HR_TIMESTAMP) {
        if (*text == '\0') layout->id = HR_TIMESTAMP_NTZ;
        return true;
    }
    char *end;
    const long first = strtol(text, &end, 10);
    if (layout->storage == HR_ARROW_FIXED) {
        layout->width = (int32_t)first;
        return *end == '\0' && first >= 0 && first <= INT32_MAX;
    }
    const long scale = *end == ',' ? strtol(end + 1, &end, 10) : -1;
    const long bits = *end == ',' ? strtol(end + 1, &end, 10) : 128;
    layout->precision = (uint8_t)first;
    layout->scale = (uint8_t)scale;
    layout->width = (int32_t)(bits / 8);
    return *end == '\0' && first >= 1 && first <= HR_MAX_PRECISION && scale >= 0 &&
           scale <= first && (bits == 32 || bits == 64 || bits == 128 || bits == 256);
}

static bool parse_format(const char *format, hr_arrow_layout *out) {
    for (size_t i = 0; i < HR_COUNT_OF(layouts); i++) {
        const size_t size = strlen(layouts[i].format);
        if (strncmp(format, layouts[i].format, size) != 0) continue;
        *out = layouts[i].layout;
        return format[size - 1] == ':' ? parse_parameters(format + size, out)
                                       : format[size] == '\0';
    }
    return false;
}

static const char *describe_unsupported(const char *format) {
    static const char *const names[][2] = {
        {"e", "a 16-bit float"},
        {"d:", "a decimal of more than 38 digits, or with a scale outside them"},
        {"tt", "a time of day"},
        {"ti", "a calendar interval"},
        {"+u", "a union"},
        {"+r", "run-end encoded"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        if (strncmp(format, names[i][0], strlen(names[i][0])) == 0) return names[i][1];
    return "of an unknown type";
}

static hr_status find_layout(const struct ArrowSchema *schema, const char *name, uint32_t depth,
                             hr_arrow_layout *out, hr_error *err) {
    if (depth > HR_MAX_TYPE_DEPTH)
        return HR_FAIL(err, HR_ERR_DATA, "a column is nested more than %d deep: \"%s\"",
                       HR_MAX_TYPE_DEPTH, name);
    if (!parse_format(schema->format, out))
        return HR_FAIL(err, HR_ERR_DATA,
                       "column \"%s\" is %s (Arrow format \"%s\"), which is not supported", name,
                       describe_unsupported(schema->format), schema->format);
    bool is_sound = schema->n_children >= 0 && schema->n_children <= INT32_MAX;
    if (out->id == HR_ARRAY || out->id == HR_MAP) is_sound = schema->n_children == 1;
    if (is_sound && out->id == HR_MAP)
        is_sound =
            strcmp(schema->children[0]->format, "+s") == 0 && schema->children[0]->n_children == 2;
    if (schema->dictionary != NULL) is_sound = out->precision > 0 && out->width <= 8;
    if (!is_sound)
        return HR_FAIL(err, HR_ERR_DATA, "the Arrow schema of column \"%s\" is malformed", name);
    return HR_OK;
}

static const char *name_of(const struct ArrowSchema *schema) {
    return schema->name != NULL ? schema->name : "";
}

static const char *join_names(hr_arena *arena, const char *outer, const char *inner) {
    const char *joined = *outer == '\0' ? hr_arena_string(arena, hr_text_of(inner))
                                        : hr_arena_printf(arena, "%s.%s", outer, inner);
    return joined != NULL ? joined : "?";
}

static hr_status find_type(hr_arena *arena, const struct ArrowSchema *schema, const char *name,
                           uint32_t depth, const hr_type **out, hr_error *err) {
    hr_arrow_layout layout;
    HR_TRY(find_layout(schema, name, depth, &layout, err));
    if (schema->dictionary != NULL)
        return find_type(arena, schema->dictionary, name, depth + 1, out, err);
    const hr_type *inner = NULL;
    if (layout.id == HR_ARRAY || layout.id == HR_MAP)
        HR_TRY(find_type(arena, schema->children[0], name, depth + 1, &inner, err));

    if (layout.id == HR_STRUCT) {
        hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, (size_t)schema->n_children);
        if (fields == NULL) return HR_FAIL_MEMORY(err);
        for (int64_t i = 0; i < schema->n_children; i++) {
            const char *field = name_of(schema->children[i]);
            fields[i].name = hr_arena_string(arena, hr_text_of(field));
            HR_TRY(find_type(arena, schema->children[i], join_names(arena, name, field), depth + 1,
                             &fields[i].type, err));
        }
        *out = hr_type_struct(arena, fields, (uint32_t)schema->n_children);
    } else if (layout.id == HR_MAP) {
        *out = hr_type_map(arena, inner->fields[0].type, inner->fields[1].type);
    } else if (layout.id == HR_ARRAY) {
        *out = hr_type_array(arena, inner);
    } else if (layout.id == HR_DECIMAL) {
        *out = hr_type_decimal(arena, layout.precision, layout.scale);
    } else {
        *out = hr_type_of(layout.id);
    }
    return *out == NULL || arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_arrow_import_type(hr_arena *arena, const struct ArrowSchema *schema,
                               const hr_type **out, hr_error *err) {
    return find_type(arena, schema, "", 0, out, err);
}

static bool widens(const hr_arrow_layout *from, const hr_type *to) {
    const bool is_integer = from->id >= HR_TINYINT && from->id <= HR_BIGINT;
    if (to->id == HR_DECIMAL)
        return (is_integer || from->id == HR_DECIMAL) && from->scale <= to->scale &&
               from->precision - from->scale <= to->precision - to->scale;
    if (from->id == to->id) return true;
    switch (to->id) {
    case HR_SMALLINT:
    case HR_INT:
    case HR_BIGINT: return is_integer && from->id < to->id;
    case HR_DOUBLE: return from->id == HR_FLOAT || (is_integer && from->precision <= 10);
    /* As in Spark, either kind of timestamp is read as the other, in UTC whatever the zone. */
    case HR_TIMESTAMP: return from->id == HR_TIMESTAMP_NTZ;
    case HR_TIMESTAMP_NTZ: return from->id == HR_TIMESTAMP || from->id == HR_DATE;
    /* Parquet holds intervals as plain integers, and some writers leave strings unmarked. */
    case HR_DAY_TIME: return from->id == HR_BIGINT;
    case HR_YEAR_MONTH: return from->id == HR_INT;
    case HR_STRING: return from->id == HR_BINARY;
    case HR_BINARY: return from->id == HR_STRING;
    default: return false;
    }
}

static hr_status fail_mismatch(hr_arena *arena, const struct ArrowSchema *schema,
                               const hr_arrow_importer *node, hr_error *err) {
    const hr_type *found;
    HR_TRY(find_type(arena, schema, node->name, 0, &found, err));
    hr_error_set(err, HR_ERR_DATA, hr_nowhere(), NULL,
                 "column \"%s\" is %s, which can't be read as %s", node->name,
                 hr_type_name(arena, found), hr_type_name(arena, node->type));
    hr_error_hint(err, "Give the column its own type or a wider one, and cast it in the query.");
    return HR_ERR_DATA;
}

/* `usual` is where it is likeliest to be, which keeps wide schemas from taking quadratic time. */
static hr_status find_field(const struct ArrowSchema *schema, const char *field, int64_t usual,
                            hr_arrow_importer *node, hr_error *err) {
    int64_t similar = 0;
    node->position = -1;
    for (int64_t step = 0; step < schema->n_children; step++) {
        const int64_t i = (usual + step) % schema->n_children;
        if (strcasecmp(name_of(schema->children[i]), field) != 0) continue;
        node->position = i;
        if (strcmp(name_of(schema->children[i]), field) == 0) return HR_OK;
        similar++;
    }
    if (similar <= 1) return HR_OK;
    return HR_FAIL(err, HR_ERR_DATA, "column \"%s\" matches several that differ only in case",
                   node->name);
}

static hr_status match(hr_arena *arena, const struct ArrowSchema *schema, const hr_usage *usage,
                       uint32_t depth, bool is_entry, hr_arrow_importer *node, hr_error *err);

/* A list's element, and an entry's key and value, match whatever they are called. */
static hr_status match_children(hr_arena *arena, const struct ArrowSchema *schema,
                                const hr_usage *usage, uint32_t depth, bool is_entry,
                                hr_arrow_importer *node, hr_error *err) {
    const hr_type *type = node->type;
    node->children = HR_ARENA_NEW(arena, const hr_arrow_importer *, type->field_count);
    if (node->children == NULL) return HR_FAIL_MEMORY(err);
    int64_t usual = 0;
    for (uint32_t i = 0; i < type->field_count; i++) {
        const hr_field *field = &type->fields[i];
        const hr_usage *read = type->id == HR_STRUCT ? hr_usage_field(usage, i) : &hr_usage_all;
        if (read == NULL) continue;
        hr_arrow_importer *child = HR_ARENA_NEW(arena, hr_arrow_importer, 1);
        if (child == NULL) return HR_FAIL_MEMORY(err);
        node->children[i] = child;
        child->type = field->type;
        child->position = i;
        child->name = type->id == HR_MAP     ? node->name
                      : type->id == HR_ARRAY ? join_names(arena, node->name, "element")
                                             : join_names(arena, node->name, field->name);
        if (type->id == HR_STRUCT && !is_entry)
            HR_TRY(find_field(schema, field->name, usual, child, err));
        if (child->position < 0) continue;
        usual = child->position + 1;
        HR_TRY(match(arena, schema->children[child->position], read, depth + 1, type->id == HR_MAP,
                     child, err));
    }
    return HR_OK;
}

static hr_status match(hr_arena *arena, const struct ArrowSchema *schema, const hr_usage *usage,
                       uint32_t depth, bool is_entry, hr_arrow_importer *node, hr_error *err) {
    const hr_arrow_layout *from = &node->layout;
    HR_TRY(find_layout(schema, node->name, depth, &node->layout, err));
    if (schema->dictionary != NULL) {
        hr_arrow_importer *values = HR_ARENA_ARRAY(arena, hr_arrow_importer, 1);
        if (values == NULL) return HR_FAIL_MEMORY(err);
        *values = (hr_arrow_importer){.type = node->type, .name = node->name};
        node->dictionary = values;
        return match(arena, schema->dictionary, usage, depth + 1, false, values, err);
    }
    if (from->id == HR_VOID) return HR_OK;
    if (!widens(from, node->type)) return fail_mismatch(arena, schema, node, err);

    node->factor = HR_MAX(from->multiplier, 1);
    if (node->type->id == HR_DECIMAL)
        node->factor = hr_decimal_power(node->type->scale - from->scale);
    else if (from->id == HR_DATE && node->type->id != HR_DATE)
        node->factor = HR_DAY;
    if (node->type->id < HR_ARRAY) return HR_OK;
    return match_children(arena, schema, usage, depth, is_entry, node, err);
}

hr_status hr_arrow_importer_new(hr_arena *arena, const struct ArrowSchema *schema,
                                const hr_type *wanted, const hr_usage *usage,
                                const hr_arrow_importer **out, hr_error *err) {
    if (strcmp(schema->format, "+s") != 0 || schema->dictionary != NULL)
        return HR_FAIL(err, HR_ERR_DATA, "an Arrow batch must be a struct, not of format \"%s\"",
                       schema->format);
    hr_arrow_importer *root = HR_ARENA_ARRAY(arena, hr_arrow_importer, 1);
    if (root == NULL) return HR_FAIL_MEMORY(err);
    *root = (hr_arrow_importer){.type = wanted, .name = ""};
    HR_TRY(match(arena, schema, usage, 0, false, root, err));
    *out = root;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

const hr_arrow_importer *hr_arrow_importer_child(const hr_arrow_importer *importer,
                                                 int64_t position) {
    const uint32_t count = importer->children == NULL ? 0 : importer->type->field_count;
    for (uint32_t step = 0; step < count; step++) {
        const hr_arrow_importer *child = importer->children[(position + step) % count];
        if (child != NULL && child->position == position) return child;
    }
    return NULL;
}
