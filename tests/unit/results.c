#include "results.h"

#include "allocator.h"
#include "check.h"
#include "planning.h"

#include <stdio.h>

#include "kernel/data/display.h"

/* Gives the value as a string, or the error's class. It lasts until the next call. */
static hr_status evaluate(const char *expression, const char **text) {
    static char result[2048];
    char query[1024];
    snprintf(query, sizeof query, "SELECT %s", expression);
    hr_arena arena = {0};
    hr_error err = {0};
    hr_eval eval = {.arena = &arena, .err = &err};
    hr_plan plan;
    const hr_column *value = NULL;
    hr_status status = planning_plan(&arena, query, &plan, &err);
    if (status == HR_OK)
        status = hr_evaluate(&eval, plan.root->outputs[0], &(hr_batch){.rows = 1}, NULL, &value);
    hr_buffer shown = {.arena = &arena};
    if (status == HR_OK) hr_format_shown(&shown, value, 0);
    if (status == HR_OK && hr_buffer_terminate(&shown) == NULL) status = HR_FAIL_MEMORY(&err);
    if (status == HR_OK)
        snprintf(result, sizeof result, "%s", shown.data);
    else
        snprintf(result, sizeof result, "%s", status == HR_ERR_MEMORY ? "" : err.error_class);
    hr_eval_free(&eval);
    hr_arena_free(&arena);
    *text = result;
    return status;
}

void check_results(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *text;
        evaluate(cases[i][0], &text);
        if (strcmp(text, cases[i][1]) != 0) fail_msg("%s gave %s", cases[i][0], text);
    }
}

void check_failing_allocations(const char *const (*cases)[2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool failed = true;
        for (size_t failing = 1; failed; failing++) {
            const char *text;
            allocator_install(failing, false);
            const hr_status status = evaluate(cases[i][0], &text);
            failed = allocator_remove();
            if (status == HR_ERR_MEMORY ? !failed : strcmp(text, cases[i][1]) != 0)
                fail_msg("%s gave %s with allocation %zu failing", cases[i][0], text, failing);
        }
    }
}
