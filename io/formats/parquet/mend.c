#include "io/formats/parquet/mend.h"

#include "io/formats/json/index.h"
#include "io/formats/json/text.h"
#include "kernel/data/builder.h"

static bool is_utf8(const hr_column *column) {
    const char *bytes = column->values;
    const int32_t size = column->offsets[column->length];
    unsigned char bits = 0;
    for (int32_t i = 0; i < size; i++) bits |= (unsigned char)bytes[i];
    if (bits < 0x80) return true;
    /* The whole may be valid although a character is split between two strings. */
    for (uint32_t row = 1; row < column->length; row++)
        if (column->offsets[row] < size && (bytes[column->offsets[row]] & 0xC0) == 0x80)
            return false;
    return hr_json_is_utf8((hr_text){bytes, (size_t)size});
}

static const hr_column *replace_invalid(hr_arena *arena, const hr_column *column) {
    hr_builder *builder = hr_builder_new(arena, column->type, &hr_usage_all, column->length);
    if (builder == NULL) return NULL;
    for (uint32_t row = 0; row < column->length; row++) {
        if (!hr_column_is_valid(column, row)) {
            hr_builder_null(builder);
            continue;
        }
        const hr_text text = hr_column_text(column, row);
        for (size_t i = 0; i < text.size;) {
            if ((unsigned char)text.data[i] < 0x80)
                hr_buffer_char(&builder->bytes, text.data[i++]);
            else
                i += hr_json_copy_character(&builder->bytes,
                                            (hr_text){text.data + i, text.size - i});
        }
        hr_builder_end_bytes(builder);
    }
    return hr_builder_finish(builder);
}

static const hr_column *drop_hidden_elements(hr_arena *arena, const hr_column *list,
                                             const uint64_t *mask) {
    bool has_hidden = false;
    for (uint32_t row = 0; mask != NULL && row < list->length; row++)
        has_hidden |= !hr_bit(mask, row) && list->offsets[row + 1] > list->offsets[row];
    if (!has_hidden) return list;
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, list->length);
    if (rows == NULL) return NULL;
    for (uint32_t row = 0; row < list->length; row++)
        rows[row] = hr_bit(mask, row) ? row : HR_NULL_ROW;
    return hr_column_gather(arena, list, rows, list->length);
}

/* `outer` has the rows in which no struct around the column is NULL. */
static const hr_column *mend(hr_arena *arena, const hr_type *type, const hr_column *column,
                             uint32_t length, const uint64_t *outer) {
    if (column == NULL || column->type->id == HR_VOID) return hr_column_nulls(arena, type, length);
    if (type->id == HR_STRING) return is_utf8(column) ? column : replace_invalid(arena, column);
    if (type->id < HR_ARRAY) return column;

    const uint64_t *mask = hr_mask_and(arena, outer, column->validity, length);
    if (hr_type_is_list(type)) {
        column = drop_hidden_elements(arena, column, mask);
        if (column == NULL) return NULL;
        length = (uint32_t)column->offsets[length];
        mask = NULL;
    }
    const hr_column **children;
    hr_column *mended =
        hr_column_new_struct(arena, type, column->length, column->validity, &children);
    if (mended == NULL) return NULL;
    mended->offsets = column->offsets;
    for (uint32_t i = 0; i < type->field_count; i++)
        children[i] = mend(arena, type->fields[i].type, column->children[i], length, mask);
    return mended;
}

bool hr_parquet_mend(hr_arena *arena, const hr_type *schema, const hr_batch *batch, hr_batch *out) {
    assert(schema->id == HR_STRUCT);
    const hr_column rows = {.type = schema, .length = batch->rows, .children = batch->columns};
    const hr_column *mended = mend(arena, schema, &rows, batch->rows, NULL);
    if (mended == NULL || arena->failed) return false;
    *out = (hr_batch){batch->rows, schema->field_count, mended->children};
    return true;
}
