#include "io/delta/projection.h"

static const hr_type *stored_schema(const hr_delta_metadata *metadata) {
    return metadata->physical_schema != NULL ? metadata->physical_schema : metadata->schema;
}

/* `wanted` with each name in `logical` replaced by its partner in `physical`. */
static const hr_type *map_names(hr_arena *arena, const hr_type *wanted, const hr_type *logical,
                                const hr_type *physical) {
    if (wanted->field_count == 0 || wanted->id != logical->id) return wanted;
    hr_type *mapped = HR_ARENA_ARRAY(arena, hr_type, 1);
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, wanted->field_count);
    if (mapped == NULL || fields == NULL) return wanted;
    *mapped = *wanted;
    mapped->fields = fields;
    for (uint32_t i = 0; i < wanted->field_count; i++) {
        fields[i] = wanted->fields[i];
        const uint32_t at = hr_type_find_field(logical, fields[i].name, 0);
        if (at != HR_NO_FIELD)
            fields[i] = (hr_field){physical->fields[at].name,
                                   map_names(arena, fields[i].type, logical->fields[at].type,
                                             physical->fields[at].type)};
    }
    return mapped;
}

hr_status hr_delta_projection_init(hr_arena *arena, const hr_type *schema, const hr_usage *usage,
                                   const hr_delta_metadata *metadata, hr_delta_projection *out,
                                   hr_error *err) {
    *out = (hr_delta_projection){schema, schema, usage};
    if (metadata->physical_schema != NULL)
        out->stored = map_names(arena, schema, metadata->schema, metadata->physical_schema);
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* The first of the fields in `usage` that `table` lacks, or has as another type; or HR_NO_FIELD. */
static uint32_t find_lost(const hr_type *wanted, const hr_usage *usage, const hr_type *table) {
    for (uint32_t i = 0; i < wanted->field_count; i++) {
        const hr_usage *part = hr_usage_field(usage, i);
        if (part == NULL) continue;
        const uint32_t at = hr_type_find_field(table, wanted->fields[i].name, 0);
        if (at == HR_NO_FIELD) return i;
        const hr_type *a = wanted->fields[i].type, *b = table->fields[at].type;
        if (a->field_count == 0 ? !hr_type_equal(a, b)
                                : a->id != b->id || find_lost(a, part, b) != HR_NO_FIELD)
            return i;
    }
    return HR_NO_FIELD;
}

hr_status hr_delta_projection_check(const hr_delta_projection *projection,
                                    const hr_delta_metadata *metadata, hr_error *err) {
    const uint32_t lost = find_lost(projection->stored, projection->usage, stored_schema(metadata));
    if (lost == HR_NO_FIELD) return HR_OK;
    (void)HR_FAIL_QUERY(err, hr_nowhere(), "DELTA_SCHEMA_CHANGED",
                        "its column \"%s\" has been dropped, or has changed its type",
                        projection->schema->fields[lost].name);
    return hr_error_hint(err, "Start the pipeline again, so that it takes the new columns.");
}

bool hr_delta_projection_locate(const hr_delta_projection *projection,
                                const hr_delta_metadata *metadata, hr_arena *arena,
                                hr_delta_sources *out) {
    const uint32_t count = projection->stored->field_count;
    uint32_t *partitions = HR_ARENA_ARRAY(arena, uint32_t, count);
    const hr_usage **fields = HR_ARENA_ARRAY(arena, const hr_usage *, count);
    if (partitions == NULL || fields == NULL) return false;
    for (uint32_t i = 0; i < count; i++) {
        partitions[i] = HR_DELTA_IN_FILE;
        fields[i] = hr_usage_field(projection->usage, i);
    }
    for (uint32_t i = 0; i < metadata->partition_count; i++) {
        const char *name = stored_schema(metadata)->fields[metadata->partition_columns[i]].name;
        const uint32_t at = hr_type_find_field(projection->stored, name, 0);
        if (at == HR_NO_FIELD || fields[at] == NULL) continue;
        partitions[at] = i;
        fields[at] = NULL;
    }
    *out = (hr_delta_sources){partitions, {fields}};
    for (uint32_t i = 0; i < count; i++) out->reads_file |= fields[i] != NULL;
    return true;
}

const hr_column *hr_delta_projection_rename(hr_arena *arena, const hr_column *column,
                                            const hr_type *type) {
    if (column->type == type || type->field_count == 0) return column;
    hr_column *renamed = HR_ARENA_ARRAY(arena, hr_column, 1);
    const hr_column **children = HR_ARENA_NEW(arena, const hr_column *, type->field_count);
    if (renamed == NULL || children == NULL) return NULL;
    *renamed = *column;
    renamed->type = type;
    renamed->children = children;
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (column->children[i] == NULL) continue;
        children[i] = hr_delta_projection_rename(arena, column->children[i], type->fields[i].type);
        if (children[i] == NULL) return NULL;
    }
    return renamed;
}
