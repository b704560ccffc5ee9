/* What SQL can't see of a cast: the row that it blames, the rows that it skips, and its buffers. */
#include "check.h"

#include "operators/functions/cast.h"

static hr_arena arena;
static hr_error err;
static hr_eval eval = {.arena = &arena, .err = &err};

static hr_status cast(const hr_column *from, const hr_type *to, const uint64_t *active,
                      const hr_column **out) {
    hr_binding binding = {.arena = &arena, .err = &err};
    hr_expr *args[] = {hr_expr_column(&binding, 0, from->type, hr_nowhere()),
                       hr_expr_null(&binding, to, hr_nowhere())};
    hr_expr call = {HR_EXPR_CALL, .args = args, .arg_count = 2, .function = &hr_cast_functions[0]};
    check_ok(call.function->bind(&binding, &call), &err);
    return hr_evaluate(&eval, &call, &(hr_batch){from->length, 1, &from}, active, out);
}

/* One string for each character. */
static const hr_column *strings(const char *characters) {
    hr_builder *builder = hr_builder_new(&arena, hr_type_of(HR_STRING), &hr_usage_all, 1);
    for (; *characters != 0; characters++) hr_builder_bytes(builder, characters, 1);
    return hr_builder_finish(builder);
}

static void test_a_bad_element_blames_its_row_unless_the_row_is_left_out(HR_UNUSED void **state) {
    const hr_column *items = strings("123x5"), *out;
    hr_column lists = {hr_type_array(&arena, items->type), 4,
                       .offsets = (const int32_t[]){0, 3, 3, 4, 5}, .children = &items};
    const hr_type *to = hr_type_array(&arena, hr_type_of(HR_INT));
    assert_int_equal(cast(&lists, to, NULL, &out), HR_ERR_DATA);
    assert_int_equal(eval.failed_row, 2);

    const uint64_t all_but_third = ~UINT64_C(4);
    check_ok(cast(&lists, to, &all_but_third, &out), &err);
    lists.validity = &all_but_third;
    check_ok(cast(&lists, to, NULL, &out), &err);
    assert_false(hr_column_is_valid(out, 2));
    assert_int_equal(hr_column_integer(out->children[0], 4), 5);
}

static const hr_type *pair_of(hr_type_id id) {
    const hr_field fields[] = {{"a", hr_type_of(id)}, {"b", hr_type_of(id)}};
    return hr_type_struct(&arena, fields, 2);
}

static void test_unread_fields_and_those_of_a_null_struct_are_skipped(HR_UNUSED void **state) {
    const hr_column *fields[] = {NULL, strings("x7")}, *out;
    const hr_column pairs = {pair_of(HR_STRING), 2, &(uint64_t){2}, .children = fields};
    check_ok(cast(&pairs, pair_of(HR_BIGINT), NULL, &out), &err);
    assert_null(out->children[0]);
    assert_int_equal(hr_column_integer(out->children[1], 1), 7);
}

static void test_bytes_are_not_copied(HR_UNUSED void **state) {
    const hr_column *from = strings("abc"), *out;
    check_ok(cast(from, hr_type_of(HR_BINARY), NULL, &out), &err);
    assert_int_equal(out->type->id, HR_BINARY);
    assert_ptr_equal(out->values, from->values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_bad_element_blames_its_row_unless_the_row_is_left_out),
        cmocka_unit_test(test_unread_fields_and_those_of_a_null_struct_are_skipped),
        cmocka_unit_test(test_bytes_are_not_copied),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    hr_arena_free(&arena);
    return failed;
}
