/* expect.c: counts the rows that meet each of a dataset's constraints, and drops or refuses others.
 */
#include "operators/operators.h"

static hr_status refuse_row(hr_eval *eval, const hr_expectation *item, const uint64_t *met) {
    uint32_t row = 0;
    while (hr_mask_has(met, row)) row++;
    if (item->action == HR_VIOLATION_REQUIRED)
        return HR_FAIL_ROW(eval, item->condition, row, "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
                           "column \"%s\" of \"%s\" is NOT NULL, but a row has none", item->name,
                           item->dataset);
    return HR_FAIL_ROW(eval, item->condition, row, "EXPECTATION_VIOLATION",
                       "a row violates the expectation \"%s\" of \"%s\"", item->name,
                       item->dataset);
}

static hr_status expect(const hr_node *node, hr_eval *eval, hr_batch *batch) {
    hr_arena *arena = eval->arena;
    const uint64_t *kept = NULL;
    for (uint32_t i = 0; i < node->expect.count; i++) {
        const hr_expectation *item = &node->expect.items[i];
        const hr_column *verdicts;
        /* As in a table, NOT NULL only concerns the rows that get there. */
        const bool is_counted = item->action != HR_VIOLATION_REQUIRED;
        HR_TRY(hr_evaluate(eval, item->condition, batch, NULL, &verdicts));
        const uint64_t *met = hr_mask_and(arena, verdicts->values, verdicts->validity, batch->rows);
        if (!is_counted && kept != NULL) {
            uint64_t *excused = hr_bitmap_new(arena, batch->rows, false);
            for (size_t word = 0; excused != NULL && met != NULL && word * 64 < batch->rows; word++)
                excused[word] = met[word] | ~kept[word];
            met = excused;
        }
        if (arena->failed) return HR_FAIL_MEMORY(eval->err);
        const uint32_t passed = hr_mask_count(met, batch->rows);
        if (is_counted) {
            eval->tallies[item->tally].passed += passed;
            eval->tallies[item->tally].failed += batch->rows - passed;
        }
        if (passed == batch->rows || item->action == HR_VIOLATION_KEEP) continue;
        if (item->action != HR_VIOLATION_DROP) return refuse_row(eval, item, met);
        kept = hr_mask_and(arena, kept, met, batch->rows);
    }
    return kept == NULL && !arena->failed ? HR_OK : hr_keep_rows(node, eval, kept, batch);
}

const hr_operator_vtable hr_expect_operator = {.name = "expect", .transform = expect};
