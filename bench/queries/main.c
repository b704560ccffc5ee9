/* headrace-queries ROWS BATCH_ROWS TABLE QUERY...: times queries over rows in memory, on one
 * worker.
 *
 * TABLE is a SELECT list over `id`, which makes the rows of read_memory(). For each query it prints
 * the result, and then the CPU nanoseconds that it took; or else its error, and 0. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "kernel/plan/registry.h"
#include "kernel/sql/sql.h"

static const hr_type *schema;
static hr_batch *blocks;
static uint32_t table_rows, batch_rows;

typedef struct memory_source {
    const hr_usage *usage;
    uint32_t next_row;
} memory_source;

static hr_status bind_memory(hr_source_binding *binding, HR_UNUSED hr_error *err) {
    binding->schema = schema;
    return HR_OK;
}

static hr_status open_memory(const hr_source_context *context, void **out, hr_error *err) {
    memory_source *self = *out = HR_NEW(memory_source, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->usage = context->usage;
    return HR_OK;
}

static hr_status plan_memory(void *source, bool *has_input, HR_UNUSED hr_error *err) {
    *has_input = ((memory_source *)source)->next_row < table_rows;
    return HR_OK;
}

static hr_status read_memory(void *source, HR_UNUSED uint32_t lane, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    memory_source *self = source;
    *state = self->next_row + batch_rows < table_rows ? HR_READ_AGAIN : HR_READ_DONE;
    if (self->next_row >= table_rows) return HR_OK;
    const hr_batch *block = &blocks[self->next_row / HR_BATCH_ROWS];
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, block->column_count);
    if (columns == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < block->column_count; i++)
        if (hr_usage_field(self->usage, i) != NULL) columns[i] = block->columns[i];
    *out = (hr_batch){block->rows, block->column_count, columns};
    const uint32_t first = self->next_row % HR_BATCH_ROWS;
    self->next_row += batch_rows;
    return batch_rows == block->rows || hr_batch_slice(arena, out, first, batch_rows, out)
               ? HR_OK
               : HR_FAIL_MEMORY(err);
}

static hr_status register_memory(hr_registry *registry, hr_error *err) {
    static const hr_source_vtable memory = {.name = "memory",
                                            .bind = bind_memory,
                                            .open = open_memory,
                                            .plan = plan_memory,
                                            .read = read_memory,
                                            .close = hr_free};
    return hr_registry_add(registry, HR_ENTRY_SOURCE, &memory, err);
}

static hr_status make_block(hr_eval *eval, const hr_node *project, uint32_t first, hr_batch *out) {
    void *values = NULL;
    const hr_column *ids =
        hr_column_new(eval->arena, hr_type_of(HR_BIGINT), HR_BATCH_ROWS, NULL, &values);
    const hr_column **columns = HR_ARENA_NEW(eval->arena, const hr_column *, schema->field_count);
    if (ids == NULL || columns == NULL) return HR_FAIL_MEMORY(eval->err);
    for (uint32_t row = 0; row < HR_BATCH_ROWS; row++) ((int64_t *)values)[row] = first + row;
    hr_arena *kept = eval->arena, scratch = {0};
    eval->arena = &scratch;
    hr_status status = HR_OK;
    for (uint32_t i = 0; status == HR_OK && i < schema->field_count; i++) {
        status = hr_evaluate(eval, project->outputs[i], &(hr_batch){HR_BATCH_ROWS, 1, &ids}, NULL,
                             &columns[i]);
        hr_builder *copy = hr_builder_new(kept, schema->fields[i].type, &hr_usage_all, 0);
        if (status == HR_OK && copy != NULL)
            hr_builder_copy_rows(copy, columns[i], 0, HR_BATCH_ROWS);
        columns[i] = hr_builder_finish(copy);
        if (columns[i] == NULL) status = HR_FAIL_MEMORY(eval->err);
    }
    hr_arena_free(&scratch);
    eval->arena = kept;
    *out = (hr_batch){HR_BATCH_ROWS, schema->field_count, columns};
    return status;
}

/* What it makes lasts as long as the process. */
static hr_status make_table(const char *select_list, hr_error *err) {
    static hr_arena arena;
    static hr_registry registry;
    HR_TRY(hr_register_operators(&registry, err));
    HR_TRY(hr_register_io(&registry, err));
    const char *sql = hr_arena_printf(&arena, "SELECT %s FROM range(1)", select_list);
    blocks = HR_ARENA_NEW(&arena, hr_batch, table_rows / HR_BATCH_ROWS);
    if (sql == NULL || blocks == NULL) return HR_FAIL_MEMORY(err);
    const hr_statement *statement;
    hr_plan plan;
    HR_TRY(hr_sql_parse(&arena, "table", hr_text_of(sql), NULL, &statement, err));
    HR_TRY(hr_sql_bind(&(hr_query_context){&arena, &registry}, statement->query, &plan, err));
    schema = plan.root->schema;
    static hr_eval eval;
    eval = (hr_eval){&arena, err};
    for (uint32_t i = 0; i < table_rows / HR_BATCH_ROWS; i++)
        HR_TRY(make_block(&eval, plan.root, i * HR_BATCH_ROWS, &blocks[i]));
    return HR_OK;
}

static bool print(HR_UNUSED void *context, const char *text, size_t size) {
    return fwrite(text, 1, size, stdout) == size;
}

static long long cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static hr_status run(hr_engine *engine, const char *sql, hr_error *err) {
    const long long start_ns = cpu_ns();
    HR_TRY(hr_engine_query(engine, sql, strlen(sql), HR_PRINT_JSON, err));
    HR_TRY(hr_engine_start(engine, err));
    (void)hr_engine_wait(engine, -1);
    HR_TRY(hr_engine_result(engine, err));
    printf("%lld\n", cpu_ns() - start_ns);
    return HR_OK;
}

int main(int argc, char **argv) {
    if (argc > 3) {
        table_rows = (uint32_t)strtoul(argv[1], NULL, 10);
        batch_rows = (uint32_t)strtoul(argv[2], NULL, 10);
    }
    if (batch_rows == 0 || HR_BATCH_ROWS % batch_rows != 0 || table_rows % HR_BATCH_ROWS != 0) {
        fprintf(stderr,
                "Usage: headrace-queries ROWS BATCH_ROWS TABLE QUERY...\n"
                "BATCH_ROWS divides %d, and that divides ROWS.\n",
                HR_BATCH_ROWS);
        return 2;
    }
    hr_error err;
    if (make_table(argv[3], &err) != HR_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }
    const hr_module modules[] = {hr_register_operators, hr_register_io, register_memory};
    const hr_engine_config config = {modules, HR_COUNT_OF(modules), {.print = print}, 1};
    for (int i = 4; i < argc; i++) {
        hr_engine *engine = NULL;
        if (hr_engine_open(&config, &engine, &err) != HR_OK || run(engine, argv[i], &err) != HR_OK)
            printf("%s\n0\n", err.message);
        hr_engine_close(engine);
    }
    return 0;
}
