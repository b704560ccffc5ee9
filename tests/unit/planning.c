#include "planning.h"

#include <stdio.h>

static hr_registry registry;

static hr_status bind_events(hr_source_binding *binding, hr_error *err) {
    const hr_field fields[] = {{"k", hr_type_of(HR_STRING)},
                               {"n", hr_type_of(HR_INT)},
                               {"ts", hr_type_of(HR_TIMESTAMP)},
                               {"value", hr_type_of(HR_STRING)}};
    binding->schema = hr_type_struct(binding->arena, fields, HR_COUNT_OF(fields));
    return binding->schema == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

int planning_setup(HR_UNUSED void **state) {
    static const hr_source_vtable events = {.name = "events", .bind = bind_events};
    hr_error err;
    return hr_register_operators(&registry, &err) != HR_OK ||
           hr_register_io(&registry, &err) != HR_OK ||
           hr_registry_add(&registry, HR_ENTRY_SOURCE, &events, &err) != HR_OK;
}

int planning_teardown(HR_UNUSED void **state) {
    hr_registry_free(&registry);
    return 0;
}

static hr_status plan_query(hr_arena *arena, const hr_statement *statement, hr_plan *plan,
                            hr_error *err) {
    const hr_query_context context = {arena, &registry, statement->settings};
    HR_TRY(hr_sql_bind(&context, statement->query, plan, err));
    return hr_sql_optimize(&context, plan, &hr_usage_all, err);
}

hr_status planning_plan(hr_arena *arena, const char *query, hr_plan *plan, hr_error *err) {
    const hr_statement *statement;
    HR_TRY(hr_sql_parse(arena, "test.sql", hr_text_of(query), NULL, &statement, err));
    return plan_query(arena, statement, plan, err);
}

hr_status planning_explain(hr_arena *arena, hr_text sql, hr_buffer *out, hr_error *err) {
    static const hr_option password = {"my.password", "hunter2-xyz"};
    static const hr_option settings = {"brokers", "b:1", .next = &password};
    const hr_statement *statement;
    HR_TRY(hr_sql_parse(arena, "test.sql", sql, &settings, &statement, err));
    for (; statement != NULL; statement = statement->next) {
        if (statement->query == NULL) continue;
        hr_plan plan;
        HR_TRY(plan_query(arena, statement, &plan, err));
        hr_sql_explain(plan.root, plan.sides, plan.side_count, 0, out);
    }
    return hr_buffer_terminate(out) == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

const char *planning_run(hr_text sql, hr_error *err) {
    static char text[4096];
    hr_arena arena = {0};
    hr_buffer out = {0};
    *err = (hr_error){0};
    const hr_status status = planning_explain(&arena, sql, &out, err);
    (void)snprintf(text, sizeof text, "%s", status == HR_OK ? out.data : "");
    hr_buffer_free(&out);
    hr_arena_free(&arena);
    return text;
}
