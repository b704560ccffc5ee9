/* What SQL can't see of functions: masks, blamed rows, merged states and the memory they own. */
#include "check.h"

#include "kernel/data/display.h"
#include "model.h"
#include "operators/functions/functions.h"

#define ROWS 150
#define GROUPS 7
#define SHARDS 3
#define SEEDS 300

static model source;
static hr_registry registry;
static hr_error err;
static hr_binding binding = {&source.arena, &registry, &err};
static hr_eval eval = {.arena = &source.arena, .err = &err};

static hr_expr *input(uint32_t index, const hr_type *type) {
    return hr_expr_column(&binding, index, type, hr_nowhere());
}

static hr_expr *bind_call(const char *name, uint32_t count, hr_expr *const *args) {
    hr_expr *expr = hr_expr_call(&binding, name, args, count, hr_nowhere());
    check_ok(expr == NULL ? err.status : HR_OK, &err);
    return expr;
}

/* The function on two columns. */
static hr_status run(const char *name, const hr_column *a, const hr_column *b,
                     const uint64_t *active, const hr_column **out) {
    const hr_expr *expr = bind_call(name, 2, (hr_expr *[]){input(0, a->type), input(1, b->type)});
    const hr_batch batch = {a->length, 2, (const hr_column *[]){a, b}};
    return hr_evaluate(&eval, expr, &batch, active, out);
}

static const hr_type *orderable_type(uint64_t seed) {
    hr_arena_reset(&source.arena);
    source.random = seed;
    for (;;) {
        const hr_type *type = model_type(&source, 2);
        if (!hr_type_contains(type, HR_MAP)) return type;
    }
}

static void test_comparisons_and_choices_follow_the_model(HR_UNUSED void **state) {
    static const struct {
        const char *name;
        bool holds[3]; /* When `a` is less, equal and greater. */
    } tests[] = {{"=", {0, 1, 0}}, {"!=", {1, 0, 1}}, {"<", {1, 0, 0}}, {"<=", {1, 1, 0}},
                 {">", {0, 0, 1}}, {">=", {0, 1, 1}}, {"in", {0, 1, 0}}};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const hr_type *type = orderable_type(seed);
        const uint32_t rows = 1 + model_below(&source, ROWS);
        const model_value *a = model_values(&source, type, rows);
        const model_value *b = model_values(&source, type, rows);
        const hr_column *left = model_column(&source.arena, type, a, rows);
        const hr_column *right = model_column(&source.arena, type, b, rows), *out = NULL;
        for (size_t i = 0; i < HR_COUNT_OF(tests); i++) {
            check_ok(run(tests[i].name, left, right, NULL, &out), &err);
            for (uint32_t row = 0; row < rows; row++) {
                const bool known = !a[row].is_null && !b[row].is_null;
                const bool holds = tests[i].holds[model_compare(type, &a[row], &b[row]) + 1];
                if (hr_column_is_valid(out, row) != known ||
                    (known && hr_column_bool(out, row) != holds))
                    fail_msg("seed %d: %s is wrong in row %u", (int)seed, tests[i].name, row);
            }
        }
        model_value first[ROWS];
        for (uint32_t row = 0; row < rows; row++) first[row] = a[row].is_null ? b[row] : a[row];
        check_ok(run("coalesce", left, right, NULL, &out), &err);
        model_check(out, first, rows);
    }
}

static void test_only_rows_that_matter_fail(HR_UNUSED void **state) {
    static const struct {
        const char *name, *message;
        int64_t a, b;
    } cases[] = {
        {"+", "overflow in \"+\", which gives bigint, on 9223372036854775807 and 1", INT64_MAX, 1},
        {"-", "overflow", INT64_MIN, 1},
        {"*", "overflow", INT64_MIN, -1},
        {"div", "overflow", INT64_MIN, -1},
        {"%", "division by zero", 1, 0},
        {"/", "division by zero", 1, 0},
    };
    const uint32_t bad_row = 70;
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        int64_t a[ROWS], b[ROWS];
        for (uint32_t row = 0; row < ROWS; row++) a[row] = b[row] = 1;
        a[bad_row] = cases[i].a;
        b[bad_row] = cases[i].b;
        hr_column left = {hr_type_of(HR_BIGINT), ROWS, .values = a};
        const hr_column right = {left.type, ROWS, .values = b}, *out = NULL;
        assert_int_equal(run(cases[i].name, &left, &right, NULL, &out), HR_ERR_DATA);
        assert_int_equal(eval.failed_row, bad_row);
        check_contains(err.message, cases[i].message);

        uint64_t *others = hr_bitmap_new(&source.arena, ROWS, true);
        hr_bit_clear(others, bad_row);
        check_ok(run(cases[i].name, &left, &right, others, &out), &err);
        left.validity = others;
        check_ok(run(cases[i].name, &left, &right, NULL, &out), &err);
        assert_int_equal(hr_mask_count(out->validity, ROWS), ROWS - 1);
    }
}

static void test_an_error_shows_no_secret(HR_UNUSED void **state) {
    const hr_type *type = hr_type_of(HR_INT);
    hr_expr *secret = hr_expr_integer(&binding, type, 4711, hr_nowhere());
    secret->secret = true;
    const hr_expr *expr = bind_call("*", 2, (hr_expr *[]){input(0, type), secret});
    const hr_column *large = &(hr_column){type, 1, .values = &(int32_t){INT32_MAX}}, *out = NULL;
    assert_int_equal(hr_evaluate(&eval, expr, &(hr_batch){1, 1, &large}, NULL, &out), HR_ERR_DATA);
    assert_null(strstr(err.message, "4711"));
}

static void test_an_unread_field_is_not_computed(HR_UNUSED void **state) {
    const hr_type *type = hr_type_of(HR_INT);
    hr_expr *name = hr_expr_string(&binding, hr_text_of("a"), hr_nowhere());
    hr_expr *expr =
        bind_call("named_struct", 4, (hr_expr *[]){name, input(0, type), name, input(1, type)});
    expr->usage = &(hr_usage){(const hr_usage *[]){NULL, &hr_usage_all}};
    const hr_column *columns[] = {NULL, hr_column_nulls(&source.arena, type, 3)}, *out = NULL;
    check_ok(hr_evaluate(&eval, expr, &(hr_batch){3, 2, columns}, NULL, &out), &err);
    assert_null(out->children[0]);
    assert_ptr_equal(out->children[1], columns[1]);
}

/* Row i belongs to group i % GROUPS. The rows may be dealt to several sets of states that are then
 * merged. States start 8 bytes past a 16-byte boundary. */
static const hr_column *aggregate(const char *name, const hr_column *values, bool merged) {
    const size_t offset = 8;
    const uint32_t shards = merged ? SHARDS : 1;
    const hr_expr *expr = bind_call(name, 1, (hr_expr *[]){input(0, values->type)});
    const hr_accumulator *accumulator = expr->data;
    assert_int_equal(accumulator->size % 8, 0);
    char *states[ROWS], *entries[ROWS];
    const uint32_t state_count = GROUPS * shards;
    for (uint32_t i = 0; i < state_count; i++)
        states[i] = hr_arena_alloc_zeroed(&source.arena, offset + accumulator->size);
    for (uint32_t row = 0; row < values->length; row++) entries[row] = states[row % state_count];

    size_t heap_bytes = 0;
    hr_call call;
    const hr_batch batch = {values->length, 1, &values};
    check_ok(hr_call_prepare(&eval, expr, &batch, NULL, &call), &err);
    check_ok(accumulator->update(&call, entries, offset, &heap_bytes), &err);
    call = (hr_call){expr, &eval, &source.arena, .rows = GROUPS};
    for (size_t shard = 1; shard < shards; shard++)
        check_ok(accumulator->merge(&call, states, states + shard * GROUPS, offset, &heap_bytes),
                 &err);
    const hr_column *out = NULL;
    check_ok(accumulator->finish(&call, states, offset, &out), &err);
    for (uint32_t i = 0; i < state_count && accumulator->release != NULL; i++)
        heap_bytes -= accumulator->release(states[i] + offset);
    assert_int_equal(heap_bytes, 0);
    return out;
}

static void check_extreme(const char *name, int sign, const hr_type *type, uint32_t rows) {
    const model_value *values = model_values(&source, type, rows);
    model_value best[GROUPS];
    for (uint32_t group = 0; group < GROUPS; group++) best[group] = (model_value){.is_null = true};
    for (uint32_t row = 0; row < rows; row++) {
        model_value *held = &best[row % GROUPS];
        if (!values[row].is_null &&
            (held->is_null || model_compare(type, &values[row], held) == sign))
            *held = values[row];
    }
    const hr_column *got = aggregate(name, model_column(&source.arena, type, values, rows), true);
    const hr_column *same = NULL;
    check_ok(run("<=>", got, model_column(&source.arena, type, best, GROUPS), NULL, &same), &err);
    assert_int_equal(hr_mask_count(same->values, GROUPS), GROUPS);
}

static void test_merged_extremes_follow_the_model(HR_UNUSED void **state) {
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const hr_type *type = orderable_type(seed);
        check_extreme("min", -1, type, 1 + model_below(&source, ROWS));
        check_extreme("max", 1, type, 1 + model_below(&source, ROWS));
    }
}

static const char *spelt(const hr_column *column) {
    hr_buffer text = {.arena = &source.arena};
    for (uint32_t row = 0; row < column->length; row++) {
        hr_format_value(&text, column, row);
        hr_buffer_char(&text, ' ');
    }
    return hr_buffer_terminate(&text);
}

static void test_merging_totals_changes_nothing(HR_UNUSED void **state) {
    static const char *const names[] = {"count", "sum", "avg"};
    static const hr_type_id ids[] = {HR_BIGINT, HR_DOUBLE, HR_DECIMAL, HR_DAY_TIME, HR_YEAR_MONTH};
    hr_builder *builder = hr_builder_new(&source.arena, hr_type_of(HR_INT), &hr_usage_all, ROWS);
    for (int32_t row = 0; row < ROWS; row++) {
        if (row % GROUPS == 0 || row % 3 == 0)
            hr_builder_null(builder);
        else
            hr_builder_int32(builder, row * row - 5000);
    }
    const hr_column *numbers = hr_builder_finish(builder), *values = NULL;
    for (size_t i = 0; i < HR_COUNT_OF(ids); i++) {
        const hr_expr *cast = hr_expr_cast(&binding, input(0, numbers->type), hr_type_of(ids[i]));
        check_ok(hr_evaluate(&eval, cast, &(hr_batch){ROWS, 1, &numbers}, NULL, &values), &err);
        for (size_t j = 0; j < HR_COUNT_OF(names); j++)
            assert_string_equal(spelt(aggregate(names[j], values, true)),
                                spelt(aggregate(names[j], values, false)));
    }
}

/* Spark wraps these around or gives no error class, so they can't be recorded. */
static void test_results_out_of_range_are_errors(HR_UNUSED void **state) {
    static const struct {
        const char *name, *error_class;
        hr_type_id a_id, b_id;
        int64_t a, b;
    } cases[] = {
        {"+", "DATETIME_OVERFLOW", HR_DATE, HR_INT, 1, INT32_MAX},
        {"+", "DATETIME_OVERFLOW", HR_DATE, HR_YEAR_MONTH, 1, INT32_MAX},
        {"-", "DATETIME_OVERFLOW", HR_TIMESTAMP, HR_DAY_TIME, 0, INT64_MIN},
        {"-", "DATETIME_OVERFLOW", HR_TIMESTAMP, HR_YEAR_MONTH, INT64_MIN, 1},
        {"-", "INTERVAL_ARITHMETIC_OVERFLOW", HR_DATE, HR_DATE, INT32_MAX, INT32_MIN},
        {"*", "INTERVAL_ARITHMETIC_OVERFLOW", HR_YEAR_MONTH, HR_INT, INT32_MAX, 2},
        {"/", "INTERVAL_ARITHMETIC_OVERFLOW", HR_DAY_TIME, HR_INT, INT64_MIN, -1},
    };
    for (size_t i = 0; i < HR_COUNT_OF(cases); i++) {
        const hr_expr *a =
            hr_expr_integer(&binding, hr_type_of(cases[i].a_id), cases[i].a, hr_nowhere());
        const hr_expr *b =
            hr_expr_integer(&binding, hr_type_of(cases[i].b_id), cases[i].b, hr_nowhere());
        const hr_column *out = NULL;
        assert_int_equal(run(cases[i].name, a->value, b->value, NULL, &out), HR_ERR_DATA);
        assert_string_equal(err.error_class, cases[i].error_class);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_comparisons_and_choices_follow_the_model),
        cmocka_unit_test(test_only_rows_that_matter_fail),
        cmocka_unit_test(test_an_error_shows_no_secret),
        cmocka_unit_test(test_an_unread_field_is_not_computed),
        cmocka_unit_test(test_merged_extremes_follow_the_model),
        cmocka_unit_test(test_merging_totals_changes_nothing),
        cmocka_unit_test(test_results_out_of_range_are_errors),
    };
    if (hr_register_functions(&registry, &err) != HR_OK) return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    hr_arena_free(&source.arena);
    hr_registry_free(&registry);
    return failures;
}
