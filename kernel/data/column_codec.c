#include "kernel/data/column_codec.h"

void hr_type_encode(const hr_type *type, bool has_names, hr_buffer *out) {
    const uint8_t head[] = {(uint8_t)type->id, type->precision, type->scale, (uint8_t)type->first,
                            (uint8_t)type->last};
    hr_buffer_append(out, head, sizeof head);
    hr_put_u64(out, type->field_count);
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (has_names) hr_put_text(out, hr_text_of(type->fields[i].name));
        hr_type_encode(type->fields[i].type, has_names, out);
    }
}

static const hr_type *decode_type(hr_arena *arena, hr_decoder *in, uint32_t depth) {
    const uint8_t *head = (const uint8_t *)hr_get_bytes(in, 5).data;
    const size_t count = hr_get_count(in);
    hr_type *type = HR_ARENA_NEW(arena, hr_type, 1);
    hr_field *fields = HR_ARENA_NEW(arena, hr_field, count);
    /* The arguments of a call are one struct deeper than any type. */
    in->failed = in->failed || head[0] > HR_STRUCT || depth > HR_MAX_TYPE_DEPTH + 1;
    if (in->failed || type == NULL || fields == NULL) return hr_type_of(HR_VOID);
    *type = (hr_type){head[0], head[1], head[2], head[3], head[4], 0, (uint32_t)count, fields};
    for (size_t i = 0; i < count; i++) {
        fields[i].name = hr_arena_string(arena, hr_get_text(in));
        fields[i].type = decode_type(arena, in, depth + 1);
        type->depth = HR_MAX(type->depth, fields[i].type->depth + 1);
    }
    return type;
}

const hr_type *hr_type_decode(hr_arena *arena, hr_decoder *in) { return decode_type(arena, in, 0); }

enum { ALL_VALID, HAS_BITMAP, LEFT_OUT };

static size_t bitmap_bytes(uint32_t rows) { return ((size_t)rows + 7) / 8; }

static void put_bits(const uint64_t *bits, const uint64_t *mask, uint32_t rows, hr_buffer *out) {
    for (size_t i = 0; i < hr_bitmap_words(rows); i++) {
        const uint32_t count = HR_MIN(rows - (uint32_t)i * 64, 64);
        const uint64_t word = bits[i] & hr_mask_word(mask, i) & (~UINT64_C(0) >> (64 - count));
        hr_buffer_append(out, &word, bitmap_bytes(count));
    }
}

static void put_fixed(const hr_column *column, const uint64_t *mask, uint32_t rows,
                      hr_buffer *out) {
    const size_t width = hr_type_width(column->type), start = out->size;
    hr_buffer_append(out, column->values, rows * width);
    if (mask == NULL || out->failed) return;
    for (uint32_t row = 0; row < rows; row++)
        if (!hr_bit(mask, row)) memset(out->data + start + row * width, 0, width);
}

/* What lies under a NULL may be memory that was never written, so it is stored as zeros. `outer`
 * is the mask of the structs around the column. */
static void encode(hr_arena *scratch, const hr_column *column, const hr_usage *usage,
                   const uint64_t *outer, uint32_t rows, hr_buffer *out) {
    if (column == NULL || usage == NULL) {
        hr_buffer_char(out, LEFT_OUT);
        return;
    }
    const hr_type *type = column->type;
    const uint64_t *mask = hr_mask_and(scratch, column->validity, outer, rows);
    hr_buffer_char(out, mask != NULL ? HAS_BITMAP : ALL_VALID);
    if (mask != NULL) put_bits(mask, NULL, rows, out);
    if (type->id == HR_BOOLEAN) {
        put_bits(column->values, mask, rows, out);
    } else if (hr_type_is_bytes(type) || hr_type_is_list(type)) {
        const uint32_t size = (uint32_t)column->offsets[rows];
        hr_buffer_append(out, column->offsets + 1, rows * sizeof(int32_t));
        if (hr_type_is_bytes(type))
            hr_buffer_append(out, column->values, size);
        else
            encode(scratch, column->children[0], &hr_usage_all, NULL, size, out);
    } else if (type->id == HR_STRUCT) {
        for (uint32_t i = 0; i < type->field_count; i++)
            encode(scratch, column->children[i], hr_usage_field(usage, i), mask, rows, out);
    } else {
        put_fixed(column, mask, rows, out);
    }
}

void hr_column_encode(hr_arena *scratch, const hr_column *column, hr_buffer *out) {
    hr_column_encode_part(scratch, column, &hr_usage_all, out);
}

void hr_column_encode_part(hr_arena *scratch, const hr_column *column, const hr_usage *usage,
                           hr_buffer *out) {
    encode(scratch, column, usage, NULL, column != NULL ? column->length : 0, out);
}

/* The next `size` bytes, after `zeros` zero bytes. NULL without an arena. */
static const void *take(hr_arena *arena, hr_decoder *in, size_t zeros, size_t size) {
    const hr_text bytes = hr_get_bytes(in, size);
    char *copy = arena == NULL ? NULL : hr_arena_alloc(arena, zeros + bytes.size);
    if (copy == NULL) return NULL;
    memset(copy, 0, zeros);
    memcpy(copy + zeros, bytes.data, bytes.size);
    return copy;
}

const hr_column *hr_column_decode(hr_arena *arena, hr_decoder *in, const hr_type *type,
                                  uint32_t rows, bool is_read) {
    hr_arena *kept = is_read ? arena : NULL;
    hr_column column = {type, rows};
    const uint64_t form = hr_get_varint(in);
    if (form == LEFT_OUT) return NULL;
    if (form == HAS_BITMAP) column.validity = take(kept, in, 0, bitmap_bytes(rows));
    uint32_t inner_rows = rows;
    if (type->id == HR_BOOLEAN) {
        column.values = take(kept, in, 0, bitmap_bytes(rows));
    } else if (hr_type_is_bytes(type) || hr_type_is_list(type)) {
        column.offsets = take(kept, in, sizeof(int32_t), rows * sizeof(int32_t));
        if (rows > 0 && !in->failed)
            memcpy(&inner_rows, in->rest.data - sizeof inner_rows, sizeof inner_rows);
        if (hr_type_is_bytes(type)) column.values = take(kept, in, 0, inner_rows);
    } else if (type->id != HR_STRUCT) {
        column.values = take(kept, in, 0, rows * hr_type_width(type));
    }

    const hr_column **children = HR_ARENA_ARRAY(arena, const hr_column *, type->field_count);
    hr_column *out = HR_ARENA_ARRAY(arena, hr_column, 1);
    if (children == NULL || out == NULL) return NULL;
    for (uint32_t i = 0; i < type->field_count; i++)
        children[i] = hr_column_decode(arena, in, type->fields[i].type, inner_rows, is_read);
    column.children = children;
    *out = column;
    return is_read && !in->failed && !arena->failed ? out : NULL;
}
