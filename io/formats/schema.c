#include "io/formats/schema.h"

#include "kernel/data/scan.h"

#define MOST_PATH_PARTS 40

/* ---- Writing ---- */

static bool is_word_character(char c) {
    return c == '_' || hr_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static void write_name(hr_buffer *out, const char *name) {
    const char *end = name;
    while (is_word_character(*end)) end++;
    if (*end == '\0' && end > name && !hr_is_digit(name[0])) {
        hr_buffer_string(out, name);
        return;
    }
    hr_buffer_char(out, '`');
    for (; *name != '\0'; name++) {
        if (*name == '`') hr_buffer_char(out, '`');
        hr_buffer_char(out, *name);
    }
    hr_buffer_char(out, '`');
}

void hr_schema_write(hr_buffer *out, const hr_type *type) {
    if (type->id < HR_ARRAY) {
        const size_t start = out->size;
        hr_type_format(out, type);
        for (size_t i = start; i < out->size; i++)
            if (out->data[i] >= 'a' && out->data[i] <= 'z') out->data[i] -= 'a' - 'A';
        return;
    }
    hr_buffer_string(out, type->id == HR_ARRAY ? "ARRAY<"
                          : type->id == HR_MAP ? "MAP<"
                                               : "STRUCT<");
    const hr_type *parts = type->id == HR_MAP ? hr_type_element(type) : type;
    for (uint32_t i = 0; i < parts->field_count; i++) {
        if (i > 0) hr_buffer_string(out, ", ");
        if (type->id == HR_STRUCT) {
            write_name(out, parts->fields[i].name);
            hr_buffer_string(out, ": ");
        }
        hr_schema_write(out, parts->fields[i].type);
    }
    hr_buffer_char(out, '>');
}

/* ---- Amending ---- */

const hr_type *hr_schema_add_string(hr_arena *arena, const hr_type *schema, const char *name) {
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, schema->field_count + 1);
    if (fields == NULL) return NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < schema->field_count; i++)
        if (strcasecmp(schema->fields[i].name, name) != 0) fields[count++] = schema->fields[i];
    fields[count++] = (hr_field){name, hr_type_of(HR_STRING)};
    return hr_type_struct(arena, fields, count);
}

typedef struct hint {
    hr_binding *sql;
    hr_place place;
    hr_text text;
    const char *path[MOST_PATH_PARTS];
    size_t part_count;
    const hr_type *type;
} hint;

static hr_status refuse_hint(const hint *self, const char *cause) {
    hr_error_set(self->sql->err, HR_ERR_QUERY, self->place, "INVALID_SCHEMA.PARSE_ERROR",
                 "the schema hint \"%.*s\" %s", (int)HR_MIN(self->text.size, 200), self->text.data,
                 cause);
    return hr_error_hint(self->sql->err, "Write hints as 'id BIGINT, user.dob DATE, `unit price` "
                                         "DOUBLE, tags.element INT'.");
}

/* Eats up to the first comma that is outside brackets and quotes. */
static hr_text take_hint(hr_text *rest) {
    size_t size = 0;
    int depth = 0;
    for (char quote = '\0'; size < rest->size; size++) {
        const char c = rest->data[size];
        if (quote != '\0') {
            if (c == quote) quote = '\0';
        } else if (c == '`' || c == '\'' || c == '"') {
            quote = c;
        } else if (c == ',' && depth == 0) {
            break;
        } else {
            depth += (c == '<' || c == '(') - (c == '>' || c == ')');
        }
    }
    const hr_text taken = {rest->data, size};
    hr_scan_skip(rest, size);
    return hr_scan_trim(taken);
}

/* NULL if there is none, or if out of memory. */
static const char *take_name(hr_arena *arena, hr_text *text) {
    hr_buffer name = {.arena = arena};
    const bool is_quoted = hr_scan_char(text, '`');
    for (; text->size > 0; hr_scan_skip(text, 1)) {
        const char c = text->data[0];
        if (!is_quoted && !is_word_character(c) && (uint8_t)c < 0x80) break;
        if (hr_scan_char(text, '`') && (text->size == 0 || text->data[0] != '`')) break;
        hr_buffer_char(&name, c);
    }
    return name.size > 0 ? hr_buffer_terminate(&name) : NULL;
}

static hr_status parse_hint(hint *self) {
    hr_binding *sql = self->sql;
    hr_text rest = self->text;
    do {
        if (self->part_count == MOST_PATH_PARTS) return refuse_hint(self, "is nested too deeply");
        const char *name = take_name(sql->arena, &rest);
        if (sql->arena->failed) return HR_FAIL_MEMORY(sql->err);
        if (name == NULL || rest.size == 0) return refuse_hint(self, "needs a name and a type");
        self->path[self->part_count++] = name;
    } while (hr_scan_char(&rest, '.'));
    const char *column = hr_arena_printf(sql->arena, "`hint` %.*s", (int)rest.size, rest.data);
    if (column == NULL) return HR_FAIL_MEMORY(sql->err);
    const hr_type *parsed = sql->parse_schema(sql, hr_text_of(column), self->place);
    if (parsed == NULL)
        return hr_error_prefix(sql->err, "the schema hint for \"%s\": ", self->path[0]);
    self->type = parsed->fields[0].type;
    if (self->type->depth + self->part_count > MOST_PATH_PARTS)
        return refuse_hint(self, "is nested too deeply");
    return HR_OK;
}

static hr_status apply_hint(const hint *self, size_t part, const hr_type **type);

/* A field keeps the spelling that the files have. */
static hr_status amend_struct(const hint *self, size_t part, const hr_type **type) {
    hr_arena *arena = self->sql->arena;
    const uint32_t count = (*type)->field_count;
    hr_field *fields = HR_ARENA_ARRAY(arena, hr_field, count + 1);
    if (fields == NULL) return HR_FAIL_MEMORY(self->sql->err);
    fields[count] = (hr_field){self->path[part], hr_type_of(HR_STRING)};
    uint32_t found = count;
    for (uint32_t i = 0; i < count; i++) {
        fields[i] = (*type)->fields[i];
        if (strcasecmp(fields[i].name, self->path[part]) == 0) found = i;
    }
    HR_TRY(apply_hint(self, part + 1, &fields[found].type));
    *type = hr_type_struct(arena, fields, count + (found == count));
    return HR_OK;
}

static hr_status apply_hint(const hint *self, size_t part, const hr_type **type) {
    static const hr_type no_fields = {.id = HR_STRUCT};
    if (part == self->part_count) {
        *type = self->type;
        return HR_OK;
    }
    hr_arena *arena = self->sql->arena;
    const char *name = self->path[part];
    const hr_type_id id = (*type)->id;
    /* A string may stand for anything that was not inferred. */
    if (strcasecmp(name, "element") == 0 && (id == HR_ARRAY || id == HR_STRING)) {
        const hr_type *element = id == HR_ARRAY ? hr_type_element(*type) : *type;
        HR_TRY(apply_hint(self, part + 1, &element));
        *type = hr_type_array(arena, element);
    } else if (id == HR_MAP && (strcasecmp(name, "key") == 0 || strcasecmp(name, "value") == 0)) {
        const hr_type *entry = hr_type_element(*type);
        HR_TRY(amend_struct(self, part, &entry));
        *type =
            entry == NULL ? NULL : hr_type_map(arena, entry->fields[0].type, entry->fields[1].type);
    } else if (id == HR_STRUCT || id == HR_STRING) {
        if (id == HR_STRING) *type = &no_fields;
        HR_TRY(amend_struct(self, part, type));
    } else {
        const char *cause = hr_arena_printf(arena, "looks for \"%s\" in a value of type %s", name,
                                            hr_type_name(arena, *type));
        return cause != NULL ? refuse_hint(self, cause) : HR_FAIL_MEMORY(self->sql->err);
    }
    return *type != NULL ? HR_OK : HR_FAIL_MEMORY(self->sql->err);
}

hr_status hr_schema_apply_hints(hr_binding *sql, const hr_option *hints, const hr_type **schema) {
    if (hints == NULL) return HR_OK;
    hr_text rest = hr_scan_trim(hr_text_of(hints->value));
    if (rest.size == 0) return HR_OK;
    do {
        hint next = {sql, hints->place, take_hint(&rest)};
        HR_TRY(parse_hint(&next));
        HR_TRY(apply_hint(&next, 0, schema));
    } while (hr_scan_char(&rest, ','));
    return HR_OK;
}
