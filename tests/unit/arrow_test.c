/* Exports and imports random columns, and imports the layouts that we never export. */
#include "kernel/data/arrow.h"

#include "allocator.h"
#include "check.h"
#include "kernel/data/display.h"
#include "kernel/sql/parser.h"
#include "model.h"

static model source = {.random = 7};
static hr_error err;

static void test_round_trip_at_any_offset(HR_UNUSED void **state) {
    for (int done = 0; done < 300;) {
        const hr_field field = {"x", model_type(&source, 3)};
        /* The model's map keys may be NULL, and its decimals too long. */
        if (hr_type_contains(field.type, HR_MAP) || hr_type_contains(field.type, HR_DECIMAL))
            continue;
        const hr_type *schema = hr_type_struct(&source.arena, &field, 1), *found;
        const uint32_t count = 1 + model_below(&source, ++done % 50 == 0 ? 3000 : 100);
        const model_value *values = model_values(&source, field.type, count);

        hr_arena given = {0};
        const hr_column *column = model_column(&given, field.type, values, count);
        struct ArrowSchema description;
        struct ArrowArray array;
        const hr_arrow_importer *importer;
        check_ok(hr_arrow_export_schema(schema, &description, &err), &err);
        check_ok(hr_arrow_give_batch(&given, schema, &(hr_batch){count, 1, &column}, &array, &err),
                 &err);
        check_ok(hr_arrow_import_type(&source.arena, &description, &found, &err), &err);
        assert_true(hr_type_equal(found, schema));
        check_ok(hr_arrow_importer_new(&source.arena, &description, schema, &hr_usage_all,
                                       &importer, &err),
                 &err);
        description.release(&description);

        array.offset = model_below(&source, count);
        array.length -= array.offset;
        hr_batch batch;
        for (int64_t row = 0; row < array.length; row += batch.rows) {
            check_ok(hr_arrow_import(importer, &array, row, &source.arena, &batch, &err), &err);
            assert_int_equal(batch.rows, HR_MIN(array.length - row, HR_BATCH_ROWS));
            model_check(batch.columns[0], values + array.offset + row, batch.rows);
        }
        array.release(&array);
        hr_arena_free(&source.arena);
    }
}

static void test_child_outlives_its_parent(HR_UNUSED void **state) {
    allocator_install(0, false);
    hr_arena arena = {0};
    const hr_field field = {"x", hr_type_of(HR_BIGINT)};
    const hr_type schema = {HR_STRUCT, .depth = 1, .field_count = 1, .fields = &field};
    const hr_column *column = model_column(&arena, field.type, &(model_value){.integer = 42}, 1);
    struct ArrowArray parent;
    check_ok(hr_arrow_give_batch(&arena, &schema, &(hr_batch){1, 1, &column}, &parent, &err), &err);
    assert_null(arena.chunks);
    struct ArrowArray child = *parent.children[0];
    parent.children[0]->release = NULL;
    parent.release(&parent);
    assert_null(parent.release);
    assert_int_equal(*(const int64_t *)child.buffers[1], 42);
    child.release(&child);
    allocator_remove();
}

typedef struct foreign {
    const char *format;
    int64_t length, offset, buffer_count;
    const void *buffers[4];
    const struct foreign *child, *dictionary;
} foreign;

static void build(const foreign *from, struct ArrowSchema **schema, struct ArrowArray **array) {
    *schema = HR_ARENA_NEW(&source.arena, struct ArrowSchema, 1);
    *array = HR_ARENA_NEW(&source.arena, struct ArrowArray, 1);
    **schema =
        (struct ArrowSchema){from->format, "c", .n_children = from->child != NULL,
                             .children = HR_ARENA_NEW(&source.arena, struct ArrowSchema *, 1)};
    **array = (struct ArrowArray){from->length,
                                  -1,
                                  from->offset,
                                  from->buffer_count,
                                  from->child != NULL,
                                  (const void **)from->buffers,
                                  HR_ARENA_NEW(&source.arena, struct ArrowArray *, 1)};
    if (from->child != NULL) build(from->child, (*schema)->children, (*array)->children);
    if (from->dictionary != NULL)
        build(from->dictionary, &(*schema)->dictionary, &(*array)->dictionary);
}

/* The values as text, or the error's message. */
static const char *import(const foreign *column, const char *type) {
    struct ArrowSchema *schema;
    struct ArrowArray *array;
    const foreign root = {"+s", column->length, 0, 1, .child = column};
    build(&root, &schema, &array);
    hr_binding binding = {.arena = &source.arena, .err = &err};
    const hr_type *wanted = hr_parse_schema(
        &binding, hr_text_of(hr_arena_printf(&source.arena, "C %s", type)), hr_nowhere());
    const hr_arrow_importer *importer;
    hr_batch batch;
    if (hr_arrow_importer_new(&source.arena, schema, wanted, &hr_usage_all, &importer, &err) ||
        hr_arrow_import(importer, array, 0, &source.arena, &batch, &err))
        return err.message;
    hr_buffer out = {.arena = &source.arena};
    for (uint32_t row = 0; row < batch.rows; row++) {
        if (row > 0) hr_buffer_char(&out, '|');
        hr_format_value(&out, batch.columns[0], row);
    }
    return hr_buffer_terminate(&out);
}

#define I32(...) ((const int32_t[]){__VA_ARGS__})
#define I64(...) ((const int64_t[]){__VA_ARGS__})
#define SECOND_IS_NULL "\xFD"

static void test_foreign_layouts(HR_UNUSED void **state) {
    const foreign ints = {"i", 5, 1, 2, {NULL, I32(9, 1, 2, 3, 4, 5)}};
    const foreign words = {"U", 3, 0, 3, {SECOND_IS_NULL, I64(2, 3, 5, 7), "..a??bc"}};
    const foreign lists = {"+l", 2, 0, 2, {NULL, I32(0, 1, 3)}, &words};
    const int32_t views[] = {2, 'h' | 'i' << 8, 0, 0, 99, 0, 99, 99, 13, 0, 0, 1};
    const struct {
        foreign column;
        const char *type, *want;
    } cases[] = {
        {words, "string", "a|null|bc"},
        {{"vu", 3, 0, 4, {SECOND_IS_NULL, views, ".thirteen long", I64(14)}},
         "string",
         "hi|null|thirteen long"},
        {{"w:2", 2, 1, 2, {NULL, "aabbcc"}}, "binary", "bb|cc"},
        {{"c", 4, 0, 2, {SECOND_IS_NULL, "\2\77\1\0"}, .dictionary = &words},
         "string",
         "bc|null|null|a"},
        {{"C", 2, 0, 2, {NULL, "\1\0"}, .dictionary = &lists}, "array<string>", "[null, bc]|[a]"},
        {{"c", 1, 0, 2, {NULL, "\3"}, .dictionary = &words}, "string", "are malformed"},
        {{"+L", 3, 0, 2, {SECOND_IS_NULL, I64(0, 1, 3, 5)}, &ints},
         "array<bigint>",
         "[1]|null|[4, 5]"},
        {{"+vl", 2, 0, 3, {NULL, I32(3, 0), I32(2, 4)}, &ints},
         "array<int>",
         "[4, 5]|[1, 2, 3, 4]"},
        {{"+w:2", 1, 1, 1, {NULL}, &ints}, "array<double>", "[3.0, 4.0]"},
        {{"+l", 1, 0, 2, {NULL, I32(0, 6)}, &ints}, "array<int>", "are malformed"},
        {{"u", 2, 0, 3, {NULL, I32(0, 2, 1), "ab"}}, "string", "are malformed"},
        {{"b", 2, 7, 2, {NULL, "\x80\0"}}, "boolean", "true|false"},
        {{"n", 2}, "map<int,int>", "null|null"},
        {{"C", 1, 0, 2, {NULL, "\xFF"}}, "smallint", "255"},
        {{"C", 1, 0, 2, {NULL, "\xFF"}}, "tinyint", "is smallint, which can't be read as tinyint"},
        {{"L", 1, 0, 2, {NULL, I64(-1)}}, "decimal(21,1)", "18446744073709551615.0"},
        {{"f", 1, 0, 2, {NULL, (const float[]){1.5F}}}, "double", "1.5"},
        {{"l", 1, 0, 2, {NULL, I64(1)}}, "double", "can't be read as double"},
        {{"d:5,2,32", 1, 0, 2, {NULL, I32(-12345)}}, "decimal(7,3)", "-123.450"},
        {{"d:5,2,64", 1, 0, 2, {NULL, I64(100000)}}, "decimal(5,2)", "out of range"},
        {{"d:5,2", 1, 0, 2, {NULL, I64(1, 0)}}, "decimal(5,3)", "can't be read as decimal(5,3)"},
        {{"d:9,0,256", 1, 1, 2, {NULL, I64(1, 0, 0, 0, -2, -1, -1, -1)}}, "decimal(9,0)", "-2"},
        {{"tdm", 1, 0, 2, {NULL, I64(-86400000)}}, "date", "1969-12-31"},
        {{"tdD", 1, 0, 2, {NULL, I32(1)}}, "timestamp_ntz", "1970-01-02 00:00:00"},
        {{"tss:", 2, 0, 2, {SECOND_IS_NULL, I64(1, INT64_MAX)}},
         "timestamp",
         "1970-01-01 00:00:01|null"},
        {{"tss:UTC", 1, 0, 2, {NULL, I64(INT64_MAX)}}, "timestamp", "out of range for timestamp"},
        {{"tsn:UTC", 1, 0, 2, {NULL, I64(-1)}}, "timestamp", "1969-12-31 23:59:59.999999"},
        {{"+us:0", 1, 0, 1, {NULL}, &ints}, "int", "column \"C\" is a union"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        const char *got = import(&cases[i].column, cases[i].type);
        if (got == err.message)
            check_contains(got, cases[i].want);
        else
            assert_string_equal(got, cases[i].want);
    }
    hr_arena_free(&source.arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_round_trip_at_any_offset),
        cmocka_unit_test(test_child_outlives_its_parent),
        cmocka_unit_test(test_foreign_layouts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
