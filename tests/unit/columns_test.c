/* The conformance queries are mostly constants, which are computed once, as one row. Here each of
 * their calls gets columns instead: its own arguments, mixed with NULLs and with the other queries'
 * values. Every row must give what the same call gives for those values as constants, and a row
 * that would fail must be harmless when it is masked out. */
#include "check.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/data/key.h"
#include "kernel/plan/registry.h"
#include "kernel/sql/rewrite.h"
#include "kernel/sql/spelling.h"
#include "model.h"

/* The rows repeat a few tuples of arguments, and pass the end of a word of validity. */
enum { TUPLES = 6, ROWS = 70, MOST_ARGS = 16, LARGEST_COUNT = 1000, LARGEST_BYTES = 65536 };

typedef struct pool {
    const hr_type *type;
    hr_buffer values; /* Columns of one row. */
} pool;

typedef struct sample {
    const hr_expr *call;
    const hr_column *values[TUPLES][MOST_ARGS];
    uint32_t tuples[ROWS];
} sample;

static hr_registry registry;
static model source = {.random = 1};
static hr_buffer calls = {.arena = &source.arena}, pools = {.arena = &source.arena};
static size_t compared, differences;

static hr_binding binding_in(hr_arena *arena) {
    static hr_error err;
    return hr_planner_new(&(hr_query_context){arena, &registry}, &err).binding;
}

/* NULL if it is not constant, or fails. */
static const hr_column *value_of(hr_arena *arena, const hr_expr *expr) {
    hr_binding binding = binding_in(arena);
    const hr_column *value;
    return expr != NULL && hr_expr_constant(&binding, expr, "it", &value) == HR_OK ? value : NULL;
}

/* ---- Gathering ---- */

static hr_buffer *pool_of(const hr_type *type) {
    HR_FOR_EACH_ITEM (pool, each, &pools)
        if (hr_type_equal(each->type, type)) return &each->values;
    hr_buffer_append(&pools, &(pool){type, {.arena = &source.arena}}, sizeof(pool));
    return pool_of(type);
}

/* A large integer would make functions such as repeat slow. */
static void offer(const hr_column *value) {
    if (value == NULL || !hr_column_is_valid(value, 0) ||
        (hr_type_is_integer(value->type) && (hr_column_integer(value, 0) > LARGEST_COUNT ||
                                             hr_column_integer(value, 0) < -LARGEST_COUNT)))
        return;
    hr_buffer_append(pool_of(value->type), (const void *)&value, sizeof(hr_column *));
}

static hr_expr *gather_calls(hr_planner *planner, hr_expr *expr, void *context) {
    if (expr->kind == HR_EXPR_CALL && expr->arg_count > 0 && expr->arg_count <= MOST_ARGS &&
        !(expr->function->flags & (HR_VOLATILE | HR_READS_SIDE)) &&
        expr->function->name[0] != '#') /* Those trust the binder's arguments. */
        hr_buffer_append(&calls, (const void *)&expr, sizeof(hr_expr *));
    for (uint32_t i = 0; i < expr->arg_count; i++) offer(value_of(&source.arena, expr->args[i]));
    return hr_rewrite_args(planner, expr, gather_calls, context);
}

static void gather_plan(hr_node *node) {
    hr_planner planner = {binding_in(&source.arena)};
    for (; node != NULL; node = node->input) {
        assert_int_equal(hr_rewrite_node(&planner, node, gather_calls, NULL), HR_OK);
        gather_plan(node->second);
    }
}

static void gather_case(hr_text line) {
    hr_binding binding = binding_in(&source.arena);
    const hr_place nowhere = {0};
    hr_expr *args[] = {hr_expr_string(&binding, line, nowhere),
                       hr_expr_string(&binding, hr_text_of("$.sql"), nowhere)};
    const hr_column *sql =
        value_of(&source.arena, hr_expr_call(&binding, "get_json_object", args, 2, nowhere));
    assert_true(sql != NULL && hr_column_is_valid(sql, 0));
    const hr_statement *statement;
    hr_plan plan;
    if (hr_sql_parse(&source.arena, "case", hr_column_text(sql, 0), NULL, &statement,
                     binding.err) != HR_OK)
        return;
    while (statement->next != NULL) statement = statement->next; /* Past any SET. */
    if (hr_sql_bind(&(hr_query_context){&source.arena, &registry}, statement->query, &plan,
                    binding.err) == HR_OK)
        gather_plan(plan.root);
}

static void gather_file(const char *path) {
    FILE *file = fopen(path, "r");
    if (file == NULL) {
        fail_msg("can't open %s", path);
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, file) > 0) gather_case(hr_text_of(line));
    free(line);
    fclose(file);
}

/* ---- Comparing ---- */

/* The first tuple is the query's own. Only the arguments in `columns` vary. */
static void draw(hr_arena *arena, sample *self, uint32_t columns) {
    for (uint32_t i = 0; i < self->call->arg_count; i++) {
        const hr_type *type = self->call->args[i]->type;
        const hr_buffer *others = pool_of(type);
        const uint32_t count = (uint32_t)HR_BUFFER_COUNT(others, hr_column *);
        const hr_column *own = value_of(arena, self->call->args[i]);
        for (uint32_t tuple = 0; tuple < TUPLES; tuple++) {
            const uint32_t roll = tuple > 0 ? model_below(&source, 6) : 0;
            const hr_column **value = &self->values[tuple][i];
            if (tuple > 0 && !(columns >> i & 1))
                *value = self->values[0][i];
            else if (roll < 3 && own != NULL)
                *value = own;
            else if (roll == 5 || count == 0)
                *value = hr_column_nulls(arena, type, 1);
            else
                *value = HR_BUFFER_ITEMS(others, const hr_column *)[model_below(&source, count)];
        }
    }
    for (uint32_t row = 0; row < ROWS; row++) self->tuples[row] = model_below(&source, TUPLES);
}

/* NULL if the function refuses that, or gives another type then. */
static hr_expr *rebind(hr_arena *arena, const sample *self, uint32_t columns, uint32_t tuple) {
    hr_binding binding = binding_in(arena);
    const hr_expr *call = self->call;
    hr_expr *args[MOST_ARGS];
    for (uint32_t i = 0; i < call->arg_count; i++)
        args[i] = columns >> i & 1 ? hr_expr_column(&binding, i, call->args[i]->type, call->place)
                                   : hr_expr_literal(&binding, self->values[tuple][i], call->place);
    hr_expr *bound =
        hr_expr_call(&binding, call->function->name, args, call->arg_count, call->place);
    return bound != NULL && hr_type_equal(bound->type, call->type) ? bound : NULL;
}

static void report(const sample *self, uint32_t columns, uint32_t tuple, const char *trouble) {
    hr_buffer text = {0};
    for (uint32_t i = 0; i < self->call->arg_count; i++) {
        hr_buffer_printf(&text, "%s%s", i > 0 ? ", " : "", columns >> i & 1 ? "a column of " : "");
        hr_spell_literal(&text, self->values[tuple][i], true);
    }
    print_error("%s(%.*s): %s\n", self->call->function->name, (int)text.size, text.data, trouble);
    hr_buffer_free(&text);
    differences++;
}

static hr_text encoded(hr_arena *arena, const hr_column *column, uint32_t row) {
    const hr_column *one = hr_column_gather(arena, column, &row, 1);
    return hr_column_text(hr_row_encode(arena, &one, 1, 1), 0);
}

static void compare(hr_arena *arena, sample *self, uint32_t columns) {
    draw(arena, self, columns);
    const hr_column *wanted[TUPLES], *inputs[MOST_ARGS], *got, *parts[ROWS];
    for (uint32_t tuple = 0; tuple < TUPLES; tuple++) {
        wanted[tuple] = value_of(arena, rebind(arena, self, 0, tuple));
        /* Many rows of a huge value, such as a sequence of centuries, would pass a batch's limit.
         */
        if (wanted[tuple] != NULL && hr_column_row_bytes(wanted[tuple], 0) > LARGEST_BYTES)
            wanted[tuple] = NULL;
    }
    uint64_t *active = hr_bitmap_new(arena, ROWS, false);
    for (uint32_t row = 0; row < ROWS; row++)
        hr_bit_put(active, row, wanted[self->tuples[row]] != NULL);
    for (uint32_t i = 0; i < self->call->arg_count; i++) {
        for (uint32_t row = 0; row < ROWS; row++) parts[row] = self->values[self->tuples[row]][i];
        inputs[i] = hr_column_concat(arena, parts, ROWS);
    }
    const hr_expr *expr = rebind(arena, self, columns, 0);
    if (expr == NULL) return;
    hr_error err;
    hr_eval eval = {arena, &err};
    const hr_status status =
        hr_evaluate(&eval, expr, &(hr_batch){ROWS, self->call->arg_count, inputs}, active, &got);
    if (status != HR_OK) report(self, columns, self->tuples[eval.failed_row % ROWS], err.message);
    for (uint32_t row = 0; status == HR_OK && row < ROWS; row++) {
        const uint32_t tuple = self->tuples[row];
        if (wanted[tuple] == NULL) continue;
        compared++;
        if (hr_text_equal(encoded(arena, got, row), encoded(arena, wanted[tuple], 0))) continue;
        report(self, columns, tuple, "it differs from the constant");
        break;
    }
    hr_eval_free(&eval);
}

/* Once with each argument a column that may be one, and once with only the first of those. */
static void compare_call(hr_arena *arena, const hr_expr *call) {
    sample self = {call};
    draw(arena, &self, 0);
    uint32_t columns = 0;
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (rebind(arena, &self, columns | 1U << i, 0) != NULL) columns |= 1U << i;
    if (columns != 0) compare(arena, &self, columns);
    if ((columns & -columns) != columns) compare(arena, &self, columns & -columns);
}

static void test_columns_give_what_constants_give(HR_UNUSED void **state) {
    hr_error err;
    check_ok(hr_register_operators(&registry, &err), &err);
    check_ok(hr_register_io(&registry, &err), &err);
    glob_t files;
    assert_int_equal(glob(HR_CASES_DIR "/*.jsonl", 0, NULL, &files), // NOLINT(concurrency-*)
                     0);
    for (size_t i = 0; i < files.gl_pathc; i++) gather_file(files.gl_pathv[i]);
    globfree(&files);

    hr_arena scratch = {0};
    HR_FOR_EACH_ITEM (hr_expr *, call, &calls) {
        compare_call(&scratch, *call);
        hr_arena_reset(&scratch);
    }
    print_message("%zu calls, %zu rows compared\n", HR_BUFFER_COUNT(&calls, hr_expr *), compared);
    hr_arena_free(&scratch);
    hr_arena_free(&source.arena);
    hr_registry_free(&registry);
    assert_int_equal(differences, 0);
    assert_true(compared > 100000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_columns_give_what_constants_give)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
