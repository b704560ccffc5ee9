#include "model.h"

#include <math.h>
#include <stdlib.h>

#include "check.h"

uint32_t model_below(model *source, uint32_t limit) {
    source->random = source->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    const uint64_t mixed = (source->random ^ source->random >> 31) * UINT64_C(0x9E3779B97F4A7C15);
    return (uint32_t)((mixed >> 32) * limit >> 32);
}

const hr_type *model_type(model *source, int max_depth) {
    hr_arena *arena = &source->arena;
    if (max_depth == 0 || model_below(source, 3) == 0) {
        const hr_type_id id = model_below(source, HR_BINARY + 1);
        return id == HR_DECIMAL ? hr_type_decimal(arena, HR_MAX_PRECISION, 2) : hr_type_of(id);
    }
    hr_field fields[] = {{"a"}, {"b"}, {"c"}};
    for (size_t i = 0; i < HR_COUNT_OF(fields); i++)
        fields[i].type = model_type(source, max_depth - 1);
    switch (model_below(source, 4)) {
    case 0: return hr_type_array(arena, fields[0].type);
    case 1: return hr_type_map(arena, fields[0].type, fields[1].type);
    default: return hr_type_struct(arena, fields, model_below(source, HR_COUNT_OF(fields) + 1));
    }
}

static hr_int128 random_integer(model *source, size_t width) {
    const hr_int128 max = (hr_int128)(~(hr_uint128)0 >> (129 - 8 * width));
    const hr_int128 choices[] = {0, 1, -1, max, -max - 1, max >> model_below(source, 8 * width)};
    const hr_int128 choice = choices[model_below(source, HR_COUNT_OF(choices))];
    return model_below(source, 2) ? ~choice : choice;
}

static hr_text random_text(model *source) {
    static const char letters[] = {'\0', '\1', 'a', (char)0x80, (char)0xff};
    /* A shared start takes the differences across word boundaries. */
    const size_t shared = model_below(source, 3) == 0 ? 7 * model_below(source, 4) : 0;
    const size_t size = shared + model_below(source, 4);
    char *bytes = hr_arena_alloc(&source->arena, size);
    memset(bytes, 'a', shared);
    for (size_t i = shared; i < size; i++) bytes[i] = letters[model_below(source, sizeof letters)];
    return (hr_text){bytes, size};
}

static int compare_items(const void *a, const void *b, void *type) {
    return model_compare(type, a, b);
}

static model_value random_value(model *source, const hr_type *type, bool has_nulls) {
    static const double reals[] = {0.0, 1.5, 0x1p-149, 0x1p127, 0x1.fffffep0, INFINITY, NAN};
    model_value value = {.is_null = type->id == HR_VOID || (has_nulls && !model_below(source, 5))};
    if (value.is_null) return value;
    if (type->id == HR_BOOLEAN) {
        value.integer = model_below(source, 2);
    } else if (hr_type_is_floating(type)) {
        value.real = reals[model_below(source, HR_COUNT_OF(reals))];
        if (model_below(source, 2)) value.real = -value.real;
    } else if (hr_type_is_bytes(type)) {
        value.text = random_text(source);
    } else if (type->id < HR_ARRAY) {
        value.integer = random_integer(source, hr_type_width(type));
    } else {
        const bool is_struct = type->id == HR_STRUCT;
        value.item_count = is_struct ? type->field_count : model_below(source, 4);
        value.items = HR_ARENA_NEW(&source->arena, model_value, value.item_count);
        for (uint32_t i = 0; i < value.item_count; i++)
            value.items[i] = random_value(source, type->fields[is_struct ? i : 0].type, has_nulls);
        /* A key does not keep the order of a map's entries. */
        if (type->id == HR_MAP)
            qsort_r(value.items, value.item_count, sizeof value, compare_items,
                    (void *)hr_type_element(type));
    }
    return value;
}

model_value *model_values(model *source, const hr_type *type, uint32_t count) {
    const bool has_nulls = model_below(source, 4) > 0;
    model_value *values = HR_ARENA_NEW(&source->arena, model_value, count);
    for (uint32_t i = 0; i < count; i++) values[i] = random_value(source, type, has_nulls);
    return values;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int model_compare(const hr_type *type, const model_value *a, const model_value *b) {
    if (a->is_null || b->is_null) return b->is_null - a->is_null;
    if (isnan(a->real) || isnan(b->real)) return !!isnan(a->real) - !!isnan(b->real);
    if (hr_type_is_floating(type)) return ORDER(a->real, b->real);
    if (hr_type_is_bytes(type)) return ORDER(hr_text_compare(a->text, b->text), 0);
    if (type->id < HR_ARRAY) return ORDER(a->integer, b->integer);
    for (uint32_t i = 0; i < HR_MIN(a->item_count, b->item_count); i++) {
        const hr_type *item = type->fields[type->id == HR_STRUCT ? i : 0].type;
        const int order = model_compare(item, &a->items[i], &b->items[i]);
        if (order != 0) return order;
    }
    return ORDER(a->item_count, b->item_count);
}

void model_append(hr_builder *builder, const model_value *value) {
    const hr_type *type = builder->type;
    if (value->is_null) {
        hr_builder_null(builder);
    } else if (type->id == HR_BOOLEAN) {
        hr_builder_bool(builder, value->integer != 0);
    } else if (type->id == HR_FLOAT) {
        hr_builder_fixed(builder, &(float){(float)value->real}, sizeof(float));
    } else if (type->id == HR_DOUBLE) {
        hr_builder_fixed(builder, &value->real, sizeof value->real);
    } else if (type->id == HR_DECIMAL) {
        hr_builder_fixed(builder, &value->integer, sizeof value->integer);
    } else if (hr_type_is_bytes(type)) {
        hr_builder_bytes(builder, value->text.data, value->text.size);
    } else if (hr_type_is_list(type)) {
        for (uint32_t i = 0; i < value->item_count; i++)
            model_append(builder->children[0], &value->items[i]);
        hr_builder_end_list(builder);
    } else if (type->id == HR_STRUCT) {
        for (uint32_t i = 0; i < value->item_count; i++)
            if (builder->children[i] != NULL) model_append(builder->children[i], &value->items[i]);
        hr_builder_end_struct(builder);
    } else {
        hr_builder_integer(builder, (int64_t)value->integer);
    }
}

const hr_column *model_column(hr_arena *arena, const hr_type *type, const model_value *values,
                              uint32_t count) {
    /* Sometimes with room for all the rows, and sometimes growing from nothing. */
    hr_builder *builder = hr_builder_new(arena, type, &hr_usage_all, count % 2 ? count : 0);
    for (uint32_t i = 0; builder != NULL && i < count; i++) model_append(builder, &values[i]);
    return hr_builder_finish(builder);
}

static void check_layout(const hr_column *column, uint32_t length) {
    assert_non_null(column);
    assert_int_equal(column->length, length);
    if (hr_type_is_bytes(column->type) || hr_type_is_list(column->type)) {
        assert_int_equal(column->offsets[0], 0);
        for (uint32_t row = 0; row < length; row++)
            assert_true(column->offsets[row] <= column->offsets[row + 1]);
        length = (uint32_t)column->offsets[length];
    }
    for (uint32_t i = 0; i < column->type->field_count; i++)
        check_layout(column->children[i], length);
}

static void check_value(const hr_column *column, uint32_t row, const model_value *want) {
    const hr_type *type = column->type;
    assert_int_equal(hr_column_is_valid(column, row), !want->is_null);
    if (want->is_null) return;
    model_value got = {0};
    if (type->id == HR_BOOLEAN) {
        got.integer = hr_column_bool(column, row);
    } else if (hr_type_is_floating(type)) {
        got.real =
            type->id == HR_FLOAT ? HR_VALUES(column, float)[row] : HR_VALUES(column, double)[row];
    } else if (type->id == HR_DECIMAL) {
        got.integer = HR_VALUES(column, hr_int128)[row];
    } else if (hr_type_is_bytes(type)) {
        got.text = hr_column_text(column, row);
    } else if (hr_type_is_list(type)) {
        const uint32_t first = (uint32_t)column->offsets[row];
        assert_int_equal((uint32_t)column->offsets[row + 1] - first, want->item_count);
        for (uint32_t i = 0; i < want->item_count; i++)
            check_value(column->children[0], first + i, &want->items[i]);
    } else if (type->id == HR_STRUCT) {
        for (uint32_t i = 0; i < want->item_count; i++)
            check_value(column->children[i], row, &want->items[i]);
    } else {
        got.integer = hr_column_integer(column, row);
    }
    if (type->id < HR_ARRAY) assert_int_equal(model_compare(type, &got, want), 0);
}

void model_check(const hr_column *column, const model_value *values, uint32_t count) {
    check_layout(column, count);
    for (uint32_t row = 0; row < count; row++) check_value(column, row, &values[row]);
}
