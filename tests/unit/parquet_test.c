/* Writes Parquet files on the simulated disk, and reads them back, whole and damaged. */
#include "io/formats/parquet/parquet.h"

#include <errno.h>
#include <math.h>

#include "allocator.h"
#include "check.h"
#include "kernel/data/decimal.h"
#include "kernel/data/display.h"
#include "kernel/sql/parser.h"
#include "sim_disk.h"

#define PATH "/t/f.parquet"

static sim_disk *files;
static hr_disk *disk;
static model source;
static hr_error err;

static int set_up(HR_UNUSED void **state) {
    source = (model){.random = 20240611};
    files = sim_new();
    sim_put(files, PATH, hr_text_of(""));
    sim_mount(files, (sim_script){0});
    return hr_disk_open(HR_LOOP_EPOLL, &disk, &err);
}

static int tear_down(HR_UNUSED void **state) {
    hr_disk_close(disk);
    sim_unmount();
    sim_free(files);
    hr_arena_free(&source.arena);
    return 0;
}

static const hr_type *parse(const char *ddl) {
    hr_binding binding = {.arena = &source.arena, .err = &err};
    const hr_type *schema = hr_parse_schema(&binding, hr_text_of(ddl), hr_nowhere());
    assert_non_null(schema);
    return schema;
}

/* The model's values need not fit a decimal's digits, or be UTF-8; nor need its keys be there. */
static void tame(const hr_type *type, model_value *value) {
    if (value->is_null) return;
    if (type->id == HR_DECIMAL) value->integer %= hr_decimal_power(type->precision);
    for (size_t i = 0; type->id == HR_STRING && i < value->text.size; i++)
        ((char *)value->text.data)[i] &= 0x7F;
    for (uint32_t i = 0; i < value->item_count; i++) {
        if (type->id == HR_MAP && (value->items[i].is_null || value->items[i].items[0].is_null))
            value->items[i--] = value->items[--value->item_count];
        else
            tame(type->fields[type->id == HR_STRUCT ? i : 0].type, &value->items[i]);
    }
}

static model_value *random_rows(const hr_type *schema, uint32_t count) {
    model_value *rows = HR_ARENA_ARRAY(&source.arena, model_value, count);
    for (uint32_t i = 0; i < count; i++) {
        do rows[i] = *model_values(&source, schema, 1);
        while (rows[i].is_null);
        tame(schema, &rows[i]);
    }
    return rows;
}

static hr_batch batch_of(const hr_type *schema, const model_value *rows, uint32_t count) {
    return (hr_batch){count, schema->field_count,
                      model_column(&source.arena, schema, rows, count)->children};
}

static hr_status try_write(const hr_type *schema, const hr_batch *batches, size_t count,
                           const hr_parquet_settings *settings,
                           const hr_parquet_statistics **statistics) {
    hr_parquet_writer *writer = NULL;
    uint64_t size = 0;
    hr_status status = hr_parquet_create(disk, PATH, schema, settings, &writer, &err);
    for (size_t i = 0; status == HR_OK && i < count; i++)
        status = hr_parquet_write(writer, disk, &batches[i], &err);
    if (status == HR_OK) status = hr_parquet_finish(writer, disk, &size, &err);
    if (status == HR_OK && statistics != NULL)
        status = hr_parquet_statistics_of(writer, &source.arena, statistics, &err);
    hr_parquet_writer_close(writer, disk);
    if (status == HR_OK) assert_int_equal(size, sim_get(files, PATH).size);
    return status;
}

/* In batches of all sizes. */
static const hr_parquet_statistics *write_rows(const hr_type *schema, const model_value *rows,
                                               uint32_t count, hr_parquet_settings settings) {
    hr_batch *batches = HR_ARENA_ARRAY(&source.arena, hr_batch, count);
    size_t batch_count = 0;
    for (uint32_t row = 0; row < count; row += batches[batch_count++].rows) {
        const uint32_t size = 1 + model_below(&source, model_below(&source, 2) ? 3 : 1500);
        batches[batch_count] = batch_of(schema, rows + row, HR_MIN(size, count - row));
    }
    const hr_parquet_statistics *statistics = NULL;
    check_ok(try_write(schema, batches, batch_count, &settings, &statistics), &err);
    return statistics;
}

static hr_parquet_reader *open_at(const hr_type *wanted, const hr_usage *usage, int64_t row) {
    hr_parquet_reader *reader = NULL;
    check_ok(hr_parquet_open(disk, PATH, &reader, &err), &err);
    check_ok(hr_parquet_select(reader, wanted, usage, row, &err), &err);
    return reader;
}

static void check_rows(const hr_type *schema, const model_value *rows, uint32_t row,
                       uint32_t count) {
    hr_parquet_reader *reader = open_at(schema, &hr_usage_all, row);
    assert_int_equal(hr_parquet_rows(reader), count);
    for (hr_batch batch = {1}; batch.rows > 0; row += batch.rows) {
        check_ok(hr_parquet_read(reader, disk, &source.arena, &batch, &err), &err);
        assert_in_range(batch.rows, 0, HR_MIN(HR_BATCH_ROWS, count - row));
        const hr_column read = {schema, batch.rows, .children = batch.columns};
        if (batch.rows > 0) model_check(&read, rows + row, batch.rows);
    }
    assert_int_equal(row, count);
    hr_parquet_close(reader, disk);
}

/* Appends the rows as text, to `out` unless that is NULL. */
static hr_status try_read(const hr_type *wanted, hr_buffer *out) {
    hr_parquet_reader *reader = NULL;
    hr_arena arena = {0};
    hr_status status = hr_parquet_open(disk, PATH, &reader, &err);
    if (status == HR_OK) status = hr_parquet_select(reader, wanted, &hr_usage_all, 0, &err);
    for (hr_batch batch = {1}; status == HR_OK && batch.rows > 0; hr_arena_reset(&arena)) {
        status = hr_parquet_read(reader, disk, &arena, &batch, &err);
        const hr_column read = {wanted, batch.rows, .children = batch.columns};
        for (uint32_t row = 0; status == HR_OK && out != NULL && row < batch.rows; row++)
            hr_format_value(out, &read, row);
    }
    hr_arena_free(&arena);
    hr_parquet_close(reader, disk);
    return status;
}

static const char *read_as(const char *ddl) {
    hr_buffer out = {.arena = &source.arena};
    check_ok(try_read(parse(ddl), &out), &err);
    return hr_buffer_terminate(&out);
}

static void check_statistics(const hr_type *type, const hr_parquet_statistics *got,
                             const model_value *values, uint32_t count) {
    model_value bounds[2] = {{.is_null = true}, {.is_null = true}};
    int64_t nulls = 0;
    for (const model_value *value = values; value < values + count; value++) {
        nulls += value->is_null;
        if (value->is_null) continue;
        if (bounds[0].is_null || model_compare(type, value, &bounds[0]) < 0) bounds[0] = *value;
        if (model_compare(type, value, &bounds[1]) > 0) bounds[1] = *value;
    }
    assert_int_equal(got->null_count, nulls);
    if (type->id >= HR_ARRAY || bounds[0].is_null || isnan(bounds[1].real))
        assert_null(got->bounds);
    else
        model_check(got->bounds, bounds, 2);
    for (uint32_t i = 0; type->id == HR_STRUCT && i < type->field_count; i++) {
        model_value *inner = HR_ARENA_ARRAY(&source.arena, model_value, count);
        for (uint32_t row = 0; row < count; row++)
            inner[row] = values[row].is_null ? values[row] : values[row].items[i];
        check_statistics(type->fields[i].type, &got->fields[i], inner, count);
    }
}

static void round_trip(const hr_type *schema, uint32_t count, hr_parquet_settings settings) {
    const model_value *rows = random_rows(schema, count);
    const hr_parquet_statistics all = {.fields = write_rows(schema, rows, count, settings)};
    check_statistics(schema, &all, rows, count);
    check_rows(schema, rows, 0, count);
    check_rows(schema, rows, model_below(&source, count + 1), count);
}

static const char all_types[] =
    "a boolean, b tinyint, c smallint, d int, e bigint, f float, g double, h decimal(5,2), "
    "i decimal(18,0), j decimal(19,3), k decimal(38,38), l date, m timestamp, n timestamp_ntz, "
    "o string, p binary, q array<array<string>>, r map<string,struct<x:int,y:array<double>>>, "
    "s struct<u:struct<v:string>,w:bigint>";

static void test_all_types_and_codecs(HR_UNUSED void **state) {
    const hr_type *schema = parse(all_types), *found;
    for (int codec = HR_PARQUET_SNAPPY; codec <= HR_PARQUET_BROTLI; codec++)
        round_trip(schema, (uint32_t)codec * 3, (hr_parquet_settings){codec});
    round_trip(schema, 6000, (hr_parquet_settings){.row_group_bytes = 1});

    hr_parquet_reader *reader = open_at(schema, &hr_usage_all, 0);
    check_ok(hr_parquet_schema(reader, &source.arena, &found, &err), &err);
    assert_true(hr_type_equal(found, schema));
    assert_in_range(hr_parquet_row_groups(reader), 3, 20);
    assert_int_equal(hr_parquet_row_group_start(reader, hr_parquet_row_groups(reader)), 6000);
    hr_parquet_close(reader, disk);
}

static void test_random_types(HR_UNUSED void **state) {
    for (int done = 0; done < 150;) {
        const hr_field fields[] = {{"x", model_type(&source, 3)}, {"y", model_type(&source, 1)}};
        const hr_type *schema = hr_type_struct(&source.arena, fields, 2);
        if (hr_parquet_check_schema(schema, hr_nowhere(), &err) != HR_OK) continue;
        round_trip(schema, model_below(&source, ++done % 25 == 0 ? 5000 : 12),
                   (hr_parquet_settings){.row_group_bytes = model_below(&source, 2)});
        hr_arena_reset(&source.arena);
    }
}

/* A filter's CASE or a cast can hide a list under a NULL without emptying it. */
static void test_hidden_and_absent_values(HR_UNUSED void **state) {
    const hr_type *schema = parse("l array<int>, s struct<m:map<int,array<int>>>, gone string");
    model_value *rows = random_rows(schema, 64);
    const hr_batch full = batch_of(schema, rows, 64);
    const uint64_t mask = UINT64_C(0x35A5F0C3963C55AA);
    const hr_column *columns[3] = {NULL};
    for (int i = 0; i < 2; i++)
        columns[i] = hr_column_view(&source.arena, full.columns[i], schema->fields[i].type, &mask);
    for (int row = 0; row < 64; row++)
        for (int i = 0; i < 3; i++) rows[row].items[i].is_null |= i == 2 || !hr_bit(&mask, row);
    check_ok(try_write(schema, &(hr_batch){64, 3, columns}, 1, NULL, NULL), &err);
    check_rows(schema, rows, 0, 64);
}

static const hr_parquet_statistics *write_strings(const hr_text *texts, uint32_t count) {
    model_value *values = HR_ARENA_NEW(&source.arena, model_value, count);
    for (uint32_t i = 0; i < count; i++) values[i].text = texts[i];
    const hr_column *column = model_column(&source.arena, hr_type_of(HR_STRING), values, count);
    const hr_parquet_statistics *statistics = NULL;
    check_ok(try_write(parse("s string"), &(hr_batch){count, 1, &column}, 1, NULL, &statistics),
             &err);
    return statistics;
}

static void test_invalid_utf8(HR_UNUSED void **state) {
    write_strings((hr_text[]){hr_text_of("é"), hr_text_of("a\xFFz")}, 2);
    assert_string_equal(read_as("s string"), "{é}{a\uFFFDz}");
    write_strings((hr_text[]){hr_text_of("\xC3"), hr_text_of("\xA9")}, 2);
    assert_string_equal(read_as("s string"), "{\uFFFD}{\uFFFD}");
}

static void test_long_strings(HR_UNUSED void **state) {
    enum { SIZE = 100000, COUNT = 40 };
    hr_text texts[COUNT] = {hr_text_of("a")};
    char *bytes = memset(hr_arena_alloc(&source.arena, SIZE), 'z', SIZE);
    for (int i = 1; i < COUNT; i++) texts[i] = (hr_text){bytes, SIZE};
    assert_null(write_strings(texts, COUNT)->bounds);

    hr_parquet_reader *reader = open_at(parse("s string"), &hr_usage_all, 0);
    hr_batch batch;
    for (uint32_t row = 0; row < COUNT; row += batch.rows) {
        check_ok(hr_parquet_read(reader, disk, &source.arena, &batch, &err), &err);
        assert_in_range(batch.columns[0]->offsets[batch.rows], 1, HR_BATCH_BYTES);
    }
    hr_parquet_close(reader, disk);
}

static void test_wanted_schema(HR_UNUSED void **state) {
    const hr_type *schema =
        parse("n int, s struct<a:int,b:string>, m map<int,struct<x:int,y:int>>");
    model_value pair[] = {{.integer = 5}, {.text = hr_text_of("b"), .integer = 6}};
    const model_value both = {.items = pair, .item_count = 2}, none = {.is_null = true};
    model_value entry[] = {{.integer = 1}, both}, entries = {.items = entry, .item_count = 2};
    model_value fields[2][3] = {{{.integer = 7}, both, {.items = &entries, .item_count = 1}},
                                {none, none, none}};
    const model_value rows[] = {{.items = fields[0], .item_count = 3},
                                {.items = fields[1], .item_count = 3}};
    write_rows(schema, rows, 2, (hr_parquet_settings){0});

    assert_string_equal(read_as("S struct<B:string>, N double"), "{{b}, 7.0}{null, null}");
    assert_string_equal(read_as("s struct<other:int>"), "{{null}}{null}");
    assert_string_equal(read_as("m map<bigint,struct<y:bigint>>"), "{{1 -> {6}}}{null}");
    assert_string_equal(read_as("m map<int,struct<z:int>>"), "{{1 -> {null}}}{null}");
    assert_string_equal(read_as("other date"), "{null}{null}");
    assert_int_equal(try_read(parse("s struct<b:int>"), NULL), HR_ERR_DATA);
    check_contains(err.message, PATH ": column \"s.b\" is string, which can't be read as int");

    /* What is not read is not compared, either. */
    const hr_usage *inner[] = {NULL, &hr_usage_all}, part = {inner}, *outer[] = {NULL, &part};
    hr_parquet_reader *reader =
        open_at(parse("n date, s struct<a:date,b:string>"), &(hr_usage){outer}, 0);
    hr_batch batch;
    check_ok(hr_parquet_read(reader, disk, &source.arena, &batch, &err), &err);
    assert_true(batch.columns[0] == NULL && batch.columns[1]->children[0] == NULL);
    assert_true(hr_text_equal(hr_column_text(batch.columns[1]->children[1], 0), pair[1].text));
    assert_int_equal(hr_parquet_select(reader, schema, &hr_usage_all, 3, &err), HR_ERR_DATA);
    hr_parquet_close(reader, disk);
}

static void test_damage(HR_UNUSED void **state) {
    const hr_type *schema = parse(all_types);
    write_rows(schema, random_rows(schema, 50), 50, (hr_parquet_settings){0});
    const hr_text file = sim_get(files, PATH);
    const uint32_t size = (uint32_t)file.size;
    const char *whole = hr_arena_string(&source.arena, file);
    char *bytes = hr_arena_alloc(&source.arena, size);
    int refused = 0;
    for (int trial = 0; trial < 400; trial++) {
        memcpy(bytes, whole, size);
        const bool cuts = trial < 40;
        if (!cuts) bytes[model_below(&source, size)] ^= (char)(1 + model_below(&source, 255));
        const uint32_t kept = !cuts        ? size
                              : trial < 13 ? (uint32_t)trial
                                           : model_below(&source, size);
        sim_put(files, PATH, (hr_text){bytes, kept});
        const hr_status status = try_read(schema, NULL);
        if (status == HR_OK && !cuts) continue;
        assert_int_equal(status, HR_ERR_DATA);
        check_contains(err.message, PATH);
        refused++;
    }
    assert_in_range(refused, 250, 400); /* The rest hit names, statistics and the like. */
}

/* Large enough to be read and written in several operations. */
static hr_batch noise(const hr_type *schema) {
    enum { ROWS = 40000 };
    void *values;
    const hr_column **column = HR_ARENA_ARRAY(&source.arena, const hr_column *, 1);
    *column = hr_column_new(&source.arena, schema->fields[0].type, ROWS, NULL, &values);
    for (size_t i = 0; i < ROWS; i++) ((uint32_t *)values)[i] = model_below(&source, UINT32_MAX);
    return (hr_batch){ROWS, 1, column};
}

static void test_failing_disk(HR_UNUSED void **state) {
    const hr_type *schema = parse("n int");
    const hr_batch batch = noise(schema);
    size_t failures = 0;
    for (size_t failing = 1, operations = 1; failing <= operations; failing++) {
        sim_unmount();
        sim_mount(files, (sim_script){failing, EIO});
        hr_status status = try_write(schema, &batch, 1, NULL, NULL);
        if (status == HR_OK) status = try_read(schema, NULL);
        operations = sim_unmount() + (status != HR_OK);
        sim_mount(files, (sim_script){0});
        if (status == HR_OK) continue; /* Closing. */
        assert_int_equal(status, HR_ERR_IO);
        check_contains(err.message, PATH);
        failures++;
    }
    assert_in_range(failures, 8, 40);
}

static void test_failing_allocations(HR_UNUSED void **state) {
    const hr_type *schema = parse(all_types);
    const hr_batch batch = batch_of(schema, random_rows(schema, 30), 30);
    for (size_t failing = 1;; failing++) {
        allocator_install(failing, true);
        hr_status status = try_write(schema, &batch, 1, NULL, NULL);
        if (status == HR_OK) status = try_read(schema, NULL);
        const bool has_failed = allocator_remove();
        if (status != HR_OK) assert_int_equal(status, HR_ERR_MEMORY);
        if (!has_failed) break;
    }
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_all_types_and_codecs),
        TEST(test_random_types),
        TEST(test_hidden_and_absent_values),
        TEST(test_invalid_utf8),
        TEST(test_long_strings),
        TEST(test_wanted_schema),
        TEST(test_damage),
        TEST(test_failing_disk),
        TEST(test_failing_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
