#include "io/delta/alter.h"

#include <inttypes.h>

#include "io/delta/actions.h"
#include "io/delta/protocol.h"
#include "io/delta/schema.h"
#include "kernel/base/codec.h"
#include "kernel/base/machine.h"

static hr_status write_identity(int64_t now_ms, hr_buffer *out, hr_error *err) {
    uint16_t random[8];
    HR_TRY(hr_machine_random(random, sizeof random, err));
    hr_buffer_printf(out,
                     "\"id\":\"%04x%04x-%04x-4%03x-%04x-%04x%04x%04x\",\"format\":{\"provider\":"
                     "\"parquet\",\"options\":{}},"
                     "\"createdTime\":%" PRId64,
                     random[0], random[1], random[2], random[3] & 0xfffU,
                     (random[4] & 0x3fffU) | 0x8000U, random[5], random[6], random[7], now_ms);
    return HR_OK;
}

static void write_properties(const hr_tree *old, const hr_option *wanted, hr_buffer *out) {
    hr_buffer_string(out, ",\"configuration\":{");
    HR_FOR_EACH_CHILD (each, old)
        if (each->key != NULL && hr_delta_property_key(each->key) == NULL)
            hr_tree_write_member(each, out);
    for (const hr_option *each = wanted; each != NULL; each = each->next) {
        const char *key = hr_delta_property_key(each->key);
        /* Delta keeps features in the protocol. */
        if (key != NULL && hr_option_find(wanted, key) == each &&
            !hr_option_has_prefix(each, "delta.feature."))
            hr_tree_write_string(key, each->value, out);
    }
    if (hr_option_find(wanted, HR_DELTA_AUTO_MAINTAIN) == NULL)
        hr_tree_write_string(HR_DELTA_AUTO_MAINTAIN, "true", out);
    hr_buffer_char(out, '}');
}

static void write_definition(const hr_tree *old, const hr_table *wanted, hr_buffer *out) {
    if (wanted->comment != NULL) hr_tree_write_string("description", wanted->comment, out);
    hr_buffer_string(out, ",\"partitionColumns\":[");
    for (const hr_option *each = wanted->partitioned_by; each != NULL; each = each->next)
        hr_tree_write_string(
            NULL, wanted->schema->fields[hr_delta_find_field(wanted->schema, each->key)].name, out);
    hr_buffer_char(out, ']');
    write_properties(hr_tree_get(old, "configuration"), wanted->properties, out);
}

static bool is_definition(const char *key) {
    return strcmp(key, "description") == 0 || strcmp(key, "partitionColumns") == 0 ||
           strcmp(key, "configuration") == 0;
}

static hr_status write_metadata(const hr_delta_state *state, const hr_table *wanted,
                                bool only_columns, int64_t now_ms, hr_buffer *out, hr_error *err) {
    const hr_tree *old = state->metadata_action;
    const char *const *comments = wanted->column_comments;
    if (comments == NULL && !only_columns)
        comments = HR_ARENA_NEW(out->arena, const char *, wanted->schema->field_count);
    hr_buffer schema = {.arena = out->arena};
    hr_delta_schema_write(wanted->schema, state->schema, comments, &schema);

    hr_buffer_char(out, '{');
    if (old == NULL) HR_TRY(write_identity(now_ms, out, err));
    HR_FOR_EACH_CHILD (each, old)
        if (each->kind != HR_TREE_NULL && strcmp(each->key, "schemaString") != 0 &&
            (only_columns || !is_definition(each->key)))
            hr_tree_write_member(each, out);
    hr_tree_write_string("schemaString", hr_buffer_terminate(&schema), out);
    if (old == NULL || !only_columns) write_definition(old, wanted, out);
    hr_buffer_char(out, '}');
    return out->arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* Whether `b` has all that `a` has. An object's members may be in any order. */
static bool is_within(const hr_tree *a, const hr_tree *b) {
    if (a->kind == HR_TREE_NULL) return true;
    if (b == NULL || a->kind != b->kind) return false;
    if (a->kind < HR_TREE_ARRAY) return hr_text_equal(a->text, b->text);
    const hr_tree *in_turn = b->first;
    HR_FOR_EACH_CHILD (each, a) {
        if (!is_within(each, each->key != NULL ? hr_tree_get(b, each->key) : in_turn)) return false;
        if (in_turn != NULL) in_turn = in_turn->next;
    }
    return true;
}

hr_status hr_delta_alter(hr_delta_state *state, const hr_table *wanted, bool only_columns,
                         int64_t now_ms, hr_buffer *actions, hr_error *err) {
    hr_arena_reset(&state->scratch);
    hr_buffer body = {.arena = &state->scratch};
    const hr_tree *old = state->metadata_action, *new = NULL;
    HR_TRY(write_metadata(state, wanted, only_columns, now_ms, &body, err));
    HR_TRY(hr_tree_parse(state->index, &state->scratch, hr_buffer_text(&body), &new, err));
    hr_delta_protocol_write(state->protocol, wanted->schema, actions);
    if (is_within(new, old) && is_within(old, new)) return HR_OK;
    hr_buffer_string(actions, "{\"metaData\":");
    hr_buffer_append(actions, body.data, body.size);
    hr_buffer_string(actions, "}\n");
    return HR_OK;
}

hr_status hr_delta_remove_all(hr_delta_state *state, bool is_append_only, int64_t now_ms,
                              hr_buffer *actions, hr_error *err) {
    const hr_delta_set *live = &state->sets[HR_DELTA_ADD];
    if (is_append_only && live->count > 0) {
        hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), "DELTA_CANNOT_MODIFY_APPEND_ONLY",
                     "its rows can't be removed, as it has the property delta.appendOnly");
        return hr_error_hint(err, "Set that property to false first.");
    }
    HR_FOR_EACH_ENTRY (entry, live) {
        const hr_tree *add = NULL;
        HR_TRY(hr_delta_state_parse(state, entry, &add, err));
        hr_delta_remove_write(add, now_ms, true, actions);
    }
    return HR_OK;
}
