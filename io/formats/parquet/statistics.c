#include "io/formats/parquet/statistics.h"

#include <math.h>

#include "kernel/data/builder.h"

struct hr_parquet_tally {
    int64_t null_count;
    bool has_nan;
    hr_parquet_tally *fields; /* A struct's. */
};

hr_parquet_tally *hr_parquet_tally_new(hr_arena *arena, const hr_type *schema) {
    hr_parquet_tally *tally = HR_ARENA_NEW(arena, hr_parquet_tally, schema->field_count);
    for (uint32_t i = 0; tally != NULL && i < schema->field_count; i++)
        if (schema->fields[i].type->id == HR_STRUCT)
            tally[i].fields = hr_parquet_tally_new(arena, schema->fields[i].type);
    return arena->failed ? NULL : tally;
}

static bool has_nan(const hr_column *column, const uint64_t *mask, uint32_t rows) {
    bool found = false;
    HR_FOR_EACH_SET (row, mask, rows) {
        found |= column->type->id == HR_FLOAT ? isnan(HR_VALUES(column, float)[row])
                                              : isnan(HR_VALUES(column, double)[row]);
    }
    return found;
}

static void add(hr_parquet_tally *tally, const hr_column *column, const uint64_t *outer,
                uint32_t rows, hr_arena *scratch) {
    const uint64_t *mask = hr_mask_and(scratch, outer, column->validity, rows);
    tally->null_count += rows - hr_mask_count(mask, rows);
    if (hr_type_is_floating(column->type)) tally->has_nan |= has_nan(column, mask, rows);
    for (uint32_t i = 0; tally->fields != NULL && i < column->type->field_count; i++)
        add(&tally->fields[i], column->children[i], mask, rows, scratch);
}

void hr_parquet_tally_add(hr_parquet_tally *tally, const hr_batch *batch, hr_arena *scratch) {
    for (uint32_t i = 0; i < batch->column_count; i++)
        add(&tally[i], batch->columns[i], NULL, batch->rows, scratch);
}

static void append_plain(hr_builder *builder, hr_text bytes) {
    const hr_type *type = builder->type;
    if (hr_type_is_bytes(type)) {
        hr_builder_bytes(builder, bytes.data, bytes.size);
    } else if (type->id == HR_BOOLEAN) {
        hr_builder_bool(builder, bytes.data[0] & 1);
    } else if (type->id == HR_DECIMAL) {
        /* Up to 18 digits it is an integer, and otherwise a big-endian string of 9 bytes or more.
         */
        const bool is_big_endian = bytes.size > sizeof(int64_t);
        const uint8_t *digits = (const uint8_t *)bytes.data;
        hr_uint128 value = digits[is_big_endian ? 0 : bytes.size - 1] < 0x80 ? 0 : ~(hr_uint128)0;
        for (size_t i = 0; i < bytes.size; i++)
            value = value << 8 | digits[is_big_endian ? i : bytes.size - 1 - i];
        hr_builder_fixed(builder, &value, sizeof value);
    } else {
        hr_builder_fixed(builder, bytes.data, hr_type_width(type)); /* The low bytes come first. */
    }
}

static int32_t count_leaves(const hr_type *type) {
    int32_t count = type->id < HR_ARRAY;
    for (uint32_t i = 0; i < type->field_count; i++) count += count_leaves(type->fields[i].type);
    return count;
}

static const hr_parquet_statistics *collect(const hr_parquet_tally *tally, const hr_type *schema,
                                            int32_t leaf, const hr_parquet_module *module,
                                            hr_parquet_encoder *encoder, hr_arena *arena) {
    hr_parquet_statistics *fields = HR_ARENA_NEW(arena, hr_parquet_statistics, schema->field_count);
    for (uint32_t i = 0; fields != NULL && i < schema->field_count; i++) {
        const hr_type *type = schema->fields[i].type;
        hr_text bounds[2];
        fields[i].null_count = tally[i].null_count;
        if (type->id == HR_STRUCT) {
            fields[i].fields = collect(tally[i].fields, type, leaf, module, encoder, arena);
        } else if (type->id < HR_ARRAY && !tally[i].has_nan &&
                   module->bounds(encoder, leaf, bounds)) {
            hr_builder *builder = hr_builder_new(arena, type, &hr_usage_all, 2);
            if (builder == NULL) return NULL;
            append_plain(builder, bounds[0]);
            append_plain(builder, bounds[1]);
            fields[i].bounds = hr_builder_finish(builder);
        }
        leaf += count_leaves(type);
    }
    return arena->failed ? NULL : fields;
}

const hr_parquet_statistics *hr_parquet_tally_finish(const hr_parquet_tally *tally,
                                                     const hr_type *schema,
                                                     const hr_parquet_module *module,
                                                     hr_parquet_encoder *encoder, hr_arena *arena) {
    return collect(tally, schema, 0, module, encoder, arena);
}
