#include "io/delta/schema.h"

#include "io/delta/table.h"
#include "kernel/data/scan.h"

static const char *const primitives[] = {
    [HR_VOID] = "void",
    [HR_BOOLEAN] = "boolean",
    [HR_TINYINT] = "byte",
    [HR_SMALLINT] = "short",
    [HR_INT] = "integer",
    [HR_BIGINT] = "long",
    [HR_FLOAT] = "float",
    [HR_DOUBLE] = "double",
    [HR_DATE] = "date",
    [HR_TIMESTAMP] = "timestamp",
    [HR_TIMESTAMP_NTZ] = "timestamp_ntz",
    [HR_STRING] = "string",
    [HR_BINARY] = "binary",
};

uint32_t hr_delta_find_field(const hr_type *type, const char *name) {
    uint32_t index = 0;
    while (index < type->field_count && strcasecmp(type->fields[index].name, name) != 0) index++;
    return index;
}

/* ---- Reading ---- */

typedef struct reading {
    hr_arena *arena;
    bool is_physical;
    const char *field; /* The last that was entered. */
    hr_error *err;
} reading;

static hr_status read_type(reading *self, const hr_tree *tree, const hr_type **out);

static hr_status refuse_type(const reading *self, const char *name) {
    return HR_FAIL_QUERY(self->err, hr_nowhere(), "DELTA_UNSUPPORTED_DATA_TYPES",
                         "column \"%s\" has the type %s, which is not supported", self->field,
                         name);
}

static hr_status read_primitive(const reading *self, hr_text name, const hr_type **out) {
    for (size_t id = 0; id < HR_COUNT_OF(primitives); id++) {
        if (primitives[id] == NULL || !hr_scan_is_word(name, primitives[id])) continue;
        *out = hr_type_of((hr_type_id)id);
        return HR_OK;
    }
    hr_text rest = name;
    int64_t precision = 0, scale = 0;
    if (!hr_scan_word(&rest, "decimal(") || !hr_scan_digits(&rest, 1, 2, &precision) ||
        !(hr_scan_word(&rest, ", ") || hr_scan_char(&rest, ',')) ||
        !hr_scan_digits(&rest, 1, 2, &scale) || !hr_scan_is_word(rest, ")") || precision < 1 ||
        precision > HR_MAX_PRECISION || scale > precision)
        return refuse_type(self, name.data);
    *out = hr_type_decimal(self->arena, (int)precision, (int)scale);
    return HR_OK;
}

static hr_status read_struct(reading *self, const hr_tree *fields, const hr_type **out) {
    hr_buffer found = {.arena = self->arena};
    HR_FOR_EACH_CHILD (each, fields) {
        hr_field field = {hr_tree_string(each, "name")};
        if (self->is_physical)
            field.name =
                hr_tree_string(hr_tree_get(each, "metadata"), "delta.columnMapping.physicalName");
        if (field.name == NULL) return HR_FAIL(self->err, HR_ERR_DATA, "a field has no name");
        self->field = field.name;
        HR_TRY(read_type(self, hr_tree_get(each, "type"), &field.type));
        hr_buffer_append(&found, &field, sizeof field);
    }
    if (found.failed) return HR_FAIL_MEMORY(self->err);
    if (found.size == 0) return HR_FAIL(self->err, HR_ERR_DATA, "a struct has no fields");
    *out = hr_type_struct(self->arena, HR_BUFFER_ITEMS(&found, hr_field),
                          (uint32_t)HR_BUFFER_COUNT(&found, hr_field));
    return HR_OK;
}

/* The depth of a tree is bounded, and so is this recursion. */
static hr_status read_type(reading *self, const hr_tree *tree, const hr_type **out) {
    const char *kind = hr_tree_string(tree, "type");
    const hr_type *first = NULL, *second = NULL;
    if (tree != NULL && tree->kind == HR_TREE_STRING) {
        HR_TRY(read_primitive(self, tree->text, out));
    } else if (kind == NULL) {
        return HR_FAIL(self->err, HR_ERR_DATA, "a field has no type");
    } else if (strcmp(kind, "struct") == 0) {
        HR_TRY(read_struct(self, hr_tree_get(tree, "fields"), out));
    } else if (strcmp(kind, "array") == 0) {
        HR_TRY(read_type(self, hr_tree_get(tree, "elementType"), &first));
        *out = hr_type_array(self->arena, first);
    } else if (strcmp(kind, "map") == 0) {
        HR_TRY(read_type(self, hr_tree_get(tree, "keyType"), &first));
        HR_TRY(read_type(self, hr_tree_get(tree, "valueType"), &second));
        *out = hr_type_map(self->arena, first, second);
    } else {
        return refuse_type(self, kind);
    }
    if (*out == NULL) return HR_FAIL_MEMORY(self->err);
    if ((*out)->depth <= HR_MAX_TYPE_DEPTH) return HR_OK;
    return HR_FAIL(self->err, HR_ERR_QUERY, "its types nest more than %d deep", HR_MAX_TYPE_DEPTH);
}

hr_status hr_delta_schema_read(hr_arena *arena, const hr_tree *schema, bool is_physical,
                               const hr_type **out, hr_error *err) {
    HR_TRY(read_type(&(reading){arena, is_physical, "", err}, schema, out));
    return (*out)->id == HR_STRUCT ? HR_OK : HR_FAIL(err, HR_ERR_DATA, "it is not a struct");
}

/* ---- Writing ---- */

static void write_nullability(const char *key, const hr_tree *old, hr_buffer *out) {
    hr_buffer_printf(out, ",\"%s\":%s", key, hr_tree_bool(old, key, true) ? "true" : "false");
}

static void write_field(const hr_field *field, const hr_tree *old_fields,
                        const char *const *comment, hr_buffer *out) {
    const hr_tree *old = NULL;
    HR_FOR_EACH_CHILD (each, old_fields) {
        const char *name = hr_tree_string(each, "name");
        if (name != NULL && strcasecmp(name, field->name) == 0) old = each;
    }
    hr_tree_write_comma(out);
    hr_buffer_char(out, '{');
    hr_tree_write_string("name", field->name, out);
    hr_buffer_string(out, ",\"type\":");
    hr_delta_schema_write(field->type, hr_tree_get(old, "type"), NULL, out);
    write_nullability("nullable", old, out);
    hr_buffer_string(out, ",\"metadata\":{");
    const hr_tree *metadata = hr_tree_get(old, "metadata");
    HR_FOR_EACH_CHILD (each, metadata)
        if (each->key != NULL && (comment == NULL || strcmp(each->key, "comment") != 0))
            hr_tree_write_member(each, out);
    if (comment != NULL && *comment != NULL) hr_tree_write_string("comment", *comment, out);
    hr_buffer_string(out, "}}");
}

void hr_delta_schema_write(const hr_type *type, const hr_tree *old, const char *const *comments,
                           hr_buffer *out) {
    switch (type->id) {
    case HR_STRUCT:
        hr_buffer_string(out, "{\"type\":\"struct\",\"fields\":[");
        for (uint32_t i = 0; i < type->field_count; i++)
            write_field(&type->fields[i], hr_tree_get(old, "fields"),
                        comments != NULL ? &comments[i] : NULL, out);
        hr_buffer_string(out, "]}");
        break;
    case HR_ARRAY:
        hr_buffer_string(out, "{\"type\":\"array\",\"elementType\":");
        hr_delta_schema_write(hr_type_element(type), hr_tree_get(old, "elementType"), NULL, out);
        write_nullability("containsNull", old, out);
        hr_buffer_char(out, '}');
        break;
    case HR_MAP:
        hr_buffer_string(out, "{\"type\":\"map\",\"keyType\":");
        hr_delta_schema_write(hr_type_element(type)->fields[0].type, hr_tree_get(old, "keyType"),
                              NULL, out);
        hr_buffer_string(out, ",\"valueType\":");
        hr_delta_schema_write(hr_type_element(type)->fields[1].type, hr_tree_get(old, "valueType"),
                              NULL, out);
        write_nullability("valueContainsNull", old, out);
        hr_buffer_char(out, '}');
        break;
    case HR_DECIMAL:
        hr_buffer_printf(out, "\"decimal(%d,%d)\"", type->precision, type->scale);
        break;
    default: hr_buffer_printf(out, "\"%s\"", primitives[type->id]);
    }
}

/* ---- Comparing ---- */

const hr_type *hr_delta_schema_widen(hr_arena *arena, const hr_type *stored,
                                     const hr_type *offered) {
    if (stored->id != offered->id || stored->field_count == 0) return stored;
    if (stored->id == HR_ARRAY)
        return hr_type_array(
            arena, hr_delta_schema_widen(arena, hr_type_element(stored), hr_type_element(offered)));
    if (stored->id == HR_MAP) {
        const hr_field *old = hr_type_element(stored)->fields,
                       *new = hr_type_element(offered)->fields;
        return hr_type_map(arena, hr_delta_schema_widen(arena, old[0].type, new[0].type),
                           hr_delta_schema_widen(arena, old[1].type, new[1].type));
    }
    uint32_t count = stored->field_count;
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, (size_t)count + offered->field_count);
    if (fields == NULL) return NULL;
    memcpy(fields, stored->fields, count * sizeof *fields);
    for (uint32_t i = 0; i < offered->field_count; i++) {
        const uint32_t at = hr_delta_find_field(stored, offered->fields[i].name);
        if (at == stored->field_count) {
            fields[count++] = offered->fields[i];
            continue;
        }
        fields[at].type = hr_delta_schema_widen(arena, fields[at].type, offered->fields[i].type);
        if (fields[at].type == NULL) return NULL;
    }
    return hr_type_struct(arena, fields, count);
}

bool hr_delta_schema_covers(const hr_type *stored, const hr_type *written) {
    if (stored->id != written->id || written->field_count == 0)
        return hr_type_equal(stored, written);
    if (hr_type_is_list(stored))
        return hr_delta_schema_covers(hr_type_element(stored), hr_type_element(written));
    for (uint32_t i = 0; i < written->field_count; i++) {
        const hr_field *field = &written->fields[i];
        const bool is_in_place =
            i < stored->field_count && strcmp(stored->fields[i].name, field->name) == 0;
        const uint32_t at = is_in_place ? i : hr_delta_find_field(stored, field->name);
        if (at == stored->field_count ||
            !hr_delta_schema_covers(stored->fields[at].type, field->type))
            return false;
    }
    return true;
}

const char *hr_delta_schema_find_mark(const hr_tree *schema, const char *prefix) {
    const hr_tree *metadata = hr_tree_get(schema, "metadata");
    HR_FOR_EACH_CHILD (each, metadata)
        if (each->key != NULL && strncmp(each->key, prefix, strlen(prefix)) == 0)
            return hr_tree_string(schema, "name");
    HR_FOR_EACH_CHILD (each, schema) {
        const char *name = each != metadata ? hr_delta_schema_find_mark(each, prefix) : NULL;
        if (name != NULL) return name;
    }
    return NULL;
}

static bool forbids_null(const hr_tree *tree) {
    if (!hr_tree_bool(tree, "nullable", true) || !hr_tree_bool(tree, "containsNull", true) ||
        !hr_tree_bool(tree, "valueContainsNull", true))
        return true;
    const hr_tree *metadata = hr_tree_get(tree, "metadata");
    HR_FOR_EACH_CHILD (each, tree)
        if (each != metadata && forbids_null(each)) return true;
    return false;
}

const char *hr_delta_schema_find_nested_not_null(const hr_tree *schema) {
    const hr_tree *columns = hr_tree_get(schema, "fields");
    HR_FOR_EACH_CHILD (column, columns)
        if (forbids_null(hr_tree_get(column, "type"))) return hr_tree_string(column, "name");
    return NULL;
}

/* ---- What a table can have ---- */

static hr_status check_name(const hr_type *parent, uint32_t index, hr_place place, hr_error *err) {
    const char *name = parent->fields[index].name;
    if (name[0] == '\0' || strpbrk(name, " ,;{}()\n\t=") != NULL) {
        hr_error_set(err, HR_ERR_QUERY, place, "DELTA_INVALID_CHARACTERS_IN_COLUMN_NAMES",
                     "a table can't have a column or field named \"%s\"", name);
        return hr_error_hint(err, "Use AS to give it a name without blanks or any of ,;{}()=.");
    }
    if (hr_delta_find_field(parent, name) == index) return HR_OK;
    return HR_FAIL_QUERY(err, place, "DELTA_DUPLICATE_COLUMNS_FOUND",
                         "a table can't have two columns or fields named \"%s\"", name);
}

static hr_status check_type(const hr_type *type, const char *name, hr_place place, hr_error *err) {
    const char *lacking = NULL;
    if (type->id == HR_VOID) lacking = "a NULL without a type";
    if (hr_type_is_interval(type)) lacking = "an interval";
    if (type->id == HR_STRUCT && type->field_count == 0) lacking = "a struct without fields";
    if (lacking != NULL) {
        hr_error_set(err, HR_ERR_QUERY, place, "DELTA_UNSUPPORTED_DATA_TYPES",
                     "column \"%s\" holds %s, which a Delta table can't store", name, lacking);
        return hr_error_hint(err, "CAST it to another type.");
    }
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (type->id == HR_STRUCT) HR_TRY(check_name(type, i, place, err));
        HR_TRY(check_type(type->fields[i].type, name, place, err));
    }
    return HR_OK;
}

static hr_status check_partition_column(const hr_type *schema, const hr_option *column,
                                        hr_place place, hr_error *err) {
    const uint32_t at = hr_delta_find_field(schema, column->key);
    if (at == schema->field_count) {
        hr_suggestion suggestion = {column->key};
        for (uint32_t i = 0; i < schema->field_count; i++)
            hr_suggestion_offer(&suggestion, schema->fields[i].name);
        hr_error_set(err, HR_ERR_QUERY, place, "DELTA_PARTITION_COLUMN_NOT_FOUND",
                     "the partition column \"%s\" is not one of the table's columns", column->key);
        return hr_error_suggest(err, &suggestion);
    }
    if (hr_option_find(column->next, column->key) != NULL)
        return HR_FAIL_QUERY(err, place, "DELTA_DUPLICATE_COLUMNS_FOUND",
                             "the partition column \"%s\" is named twice", column->key);
    if (schema->fields[at].type->field_count == 0) return HR_OK;
    return HR_FAIL_QUERY(err, place, "DELTA_INVALID_PARTITION_COLUMN_TYPE",
                         "the partition column \"%s\" is an array, a map or a struct", column->key);
}

hr_status hr_delta_check_columns(const hr_type *schema, const hr_option *partitioned_by,
                                 hr_place place, hr_error *err) {
    if (schema->field_count == 0)
        return HR_FAIL_QUERY(err, place, "DELTA_EMPTY_DATA", "a table needs at least one column");
    for (uint32_t i = 0; i < schema->field_count; i++) {
        HR_TRY(check_name(schema, i, place, err));
        HR_TRY(check_type(schema->fields[i].type, schema->fields[i].name, place, err));
    }
    uint32_t count = 0;
    for (const hr_option *column = partitioned_by; column != NULL; column = column->next, count++)
        HR_TRY(check_partition_column(schema, column, place, err));
    if (count < schema->field_count) return HR_OK;
    return HR_FAIL_QUERY(err, place, "DELTA_CANNOT_USE_ALL_COLUMNS_FOR_PARTITION",
                         "a table can't be partitioned by all of its columns");
}
