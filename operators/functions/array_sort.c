/* Functions that go by the order of an array's elements. Every sort is stable. */
#include "kernel/plan/lambda.h"
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/ranks.h"

enum { LEAST, GREATEST, SORT_ARRAY, ARRAY_SORT };

static hr_status extreme(const hr_call *call, const hr_column **out) {
    const hr_column *array = call->args[0], *elements = hr_list_elements(array);
    const bool is_greatest = call->expr->function->variant == GREATEST;
    uint32_t *picks = HR_ARENA_ARRAY(call->arena, uint32_t, call->rows);
    hr_ranks ranks;
    if (picks == NULL || !hr_rank(call->arena, elements, false, &ranks))
        return HR_FAIL_MEMORY(call->eval->err);
    const uint64_t flip = is_greatest ? UINT64_MAX : 0;
    for (uint32_t row = 0; row < call->rows; row++) {
        uint32_t best = HR_NULL_ROW;
        uint64_t best_word = UINT64_MAX;
        HR_FOR_EACH_ELEMENT(element, array, row) {
            if (!hr_mask_has(ranks.validity, element)) continue;
            const uint64_t word = ranks.words[element] ^ flip;
            bool is_better = word < best_word;
            if (HR_UNLIKELY(word == best_word))
                is_better =
                    best == HR_NULL_ROW || (is_greatest ? hr_ranks_less(&ranks, best, element)
                                                        : hr_ranks_less(&ranks, element, best));
            best = is_better ? element : best;
            best_word = HR_MIN(word, best_word);
        }
        picks[row] = best;
    }
    *out = hr_column_gather(call->arena, elements, picks, call->rows);
    return HR_OK;
}

/* ---- By value ---- */

typedef struct sorting {
    hr_ranks ranks;
    uint32_t *spare; /* As long as the elements. */
    bool is_descending;
} sorting;

static inline bool precedes(const sorting *sort, uint32_t a, uint32_t b) {
    return sort->is_descending ? hr_ranks_less(&sort->ranks, b, a)
                               : hr_ranks_less(&sort->ranks, a, b);
}

static void sort_picks(const sorting *sort, uint32_t *picks, size_t count) {
    enum { SHORT_RUN = 12 };
    if (count <= SHORT_RUN) {
        for (size_t i = 1; i < count; i++) {
            const uint32_t moved = picks[i];
            size_t at = i;
            for (; at > 0 && precedes(sort, moved, picks[at - 1]); at--) picks[at] = picks[at - 1];
            picks[at] = moved;
        }
        return;
    }
    const size_t half = count / 2;
    sort_picks(sort, picks, half);
    sort_picks(sort, picks + half, count - half);
    memcpy(sort->spare, picks, half * sizeof *picks);
    for (size_t left = 0, right = half, to = 0; left < half; to++)
        picks[to] = right < count && precedes(sort, picks[right], sort->spare[left])
                        ? picks[right++]
                        : sort->spare[left++];
}

static inline const hr_fault *sort_row(hr_picker *picker, uint32_t row) {
    sorting *sort = picker->state;
    const hr_expr *expr = picker->call->expr;
    sort->is_descending = expr->arg_count > 1 && !hr_column_bool(picker->args[1], row);
    uint32_t *picks = picker->picks + picker->count;
    const size_t size = hr_list_size(picker->args[0], row);
    size_t count = 0;
    HR_FOR_EACH_ELEMENT(element, picker->args[0], row) {
        picks[count] = element;
        count += hr_mask_has(sort->ranks.validity, element);
    }
    sort_picks(sort, picks, count);
    const size_t nulls = size - count;
    const bool has_nulls_first = expr->function->variant == SORT_ARRAY && !sort->is_descending;
    if (nulls > 0 && has_nulls_first) memmove(picks + nulls, picks, count * sizeof *picks);
    for (size_t i = 0; i < nulls; i++) picks[has_nulls_first ? i : count + i] = HR_NULL_ROW;
    picker->count += size;
    return NULL;
}

static hr_status sort_kernel(const hr_call *call, const hr_column **out) {
    const hr_column *elements = hr_list_elements(call->args[0]);
    sorting sort = {.spare = HR_ARENA_ARRAY(call->arena, uint32_t, elements->length)};
    if (sort.spare == NULL || !hr_rank(call->arena, elements, false, &sort.ranks))
        return HR_FAIL_MEMORY(call->eval->err);
    return hr_pick_lists(call, sort_row, &sort, elements, out);
}

/* ---- By a comparator ---- */

/* Two sorted runs that are becoming one. All the merges of a pass advance in step, so that the
 * comparator runs over many pairs at once. */
typedef struct merge {
    uint32_t left, middle, right, end, row;
} merge;

typedef struct merging {
    const hr_call *call;
    const hr_column *array;
    uint32_t *from, *to; /* The order of the elements before the pass, and after it. */
    merge *merges;
    uint32_t count;
} merging;

static void start_pass(merging *pass, uint64_t width) {
    const hr_column *array = pass->array;
    memcpy(pass->to, pass->from, hr_list_elements(array)->length * sizeof *pass->to);
    pass->count = 0;
    HR_FOR_EACH_SET (row, pass->call->valid, pass->call->rows) {
        const uint64_t end = hr_list_end(array, row);
        for (uint64_t left = hr_list_first(array, row); left + width < end; left += 2 * width)
            pass->merges[pass->count++] =
                (merge){(uint32_t)left, (uint32_t)(left + width), (uint32_t)(left + width),
                        (uint32_t)HR_MIN(left + 2 * width, end), row};
    }
}

/* Places one element of each merge, and drops the merges that this ends. */
static hr_status advance_merges(merging *pass) {
    static const hr_fault no_order = {"COMPARATOR_RETURNS_NULL", "a comparator that gives NULL",
                                      "It must give a negative number, 0 or a positive one."};
    const hr_call *call = pass->call;
    hr_arena *arena = call->eval->arena;
    const uint32_t count = pass->count;
    uint32_t *owners = HR_ARENA_ARRAY(arena, uint32_t, 3 * (size_t)count);
    if (owners == NULL) return HR_FAIL_MEMORY(call->eval->err);
    uint32_t *lefts = owners + count, *rights = lefts + count;
    for (uint32_t i = 0; i < count; i++) {
        owners[i] = pass->merges[i].row;
        lefts[i] = pass->from[pass->merges[i].left];
        rights[i] = pass->from[pass->merges[i].right];
    }
    /* Asking whether the later one comes first, as Java does, also serves a comparator that never
     * gives 0. */
    const hr_column *elements = hr_list_elements(pass->array), *orders = NULL;
    const hr_frame frame = {call->batch,
                            owners,
                            {hr_column_gather(arena, elements, rights, count),
                             hr_column_gather(arena, elements, lefts, count)}};
    HR_TRY(hr_evaluate_lambda(call->eval, call->expr->args[1], &frame, count, NULL, &orders));
    pass->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        merge at = pass->merges[i];
        if (!hr_column_is_valid(orders, i)) return hr_raise(call, at.row, &no_order);
        uint32_t *to = pass->to + at.left + at.right - at.middle;
        *to = pass->from[HR_VALUES(orders, int32_t)[i] < 0 ? at.right++ : at.left++];
        if (at.left < at.middle && at.right < at.end)
            pass->merges[pass->count++] = at;
        else /* What is left of the second run is in place already. */
            memcpy(to + 1, pass->from + at.left, (at.middle - at.left) * sizeof *to);
    }
    return HR_OK;
}

static hr_status merge_all(merging *pass) {
    hr_eval *eval = pass->call->eval;
    hr_scratch scratch = hr_scratch_start(eval);
    hr_status status = HR_OK;
    for (uint64_t width = 1; status == HR_OK; width *= 2) {
        start_pass(pass, width);
        if (pass->count == 0) break;
        while (status == HR_OK && pass->count > 0) {
            status = hr_scratch_step(&scratch, NULL);
            if (status == HR_OK) status = advance_merges(pass);
        }
        uint32_t *merged = pass->to;
        pass->to = pass->from;
        pass->from = merged;
    }
    hr_scratch_end(&scratch);
    return status;
}

static hr_status sort_by_comparator(const hr_call *lazy, const hr_column **out) {
    hr_call call;
    HR_TRY(hr_evaluate_lists(lazy, 1, &call));
    const hr_column *array = call.args[0], *elements = hr_list_elements(array);
    call.args = NULL; /* The lambda has no value for an error to show. */
    merging pass = {&call, array, HR_ARENA_ARRAY(call.arena, uint32_t, elements->length),
                    HR_ARENA_ARRAY(call.arena, uint32_t, elements->length),
                    HR_ARENA_ARRAY(call.arena, merge, elements->length / 2)};
    if (pass.from == NULL || pass.to == NULL || pass.merges == NULL)
        return HR_FAIL_MEMORY(call.eval->err);
    for (uint32_t i = 0; i < elements->length; i++) pass.from[i] = i;
    HR_TRY(merge_all(&pass));
    *out = hr_list_new(&call, array->offsets,
                       hr_column_gather(call.arena, elements, pass.from, elements->length));
    return HR_OK;
}

static hr_status bind_comparator(hr_binding *binding, hr_expr *call) {
    const hr_type *element = hr_type_element(call->args[0]->type);
    HR_TRY(hr_bind_lambda(binding, call, 1, (const hr_type *[]){element, element}, 2, 2));
    if (call->args[1]->type->id != HR_INT)
        return hr_refuse_argument(binding, call, 1, "a lambda that gives int");
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_LAZY, sort_by_comparator);
}

static hr_status bind_ordered(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    HR_TRY((variant == ARRAY_SORT ? hr_require_list(binding, call, 0, HR_ARRAY)
                                  : hr_coerce_list(binding, call, 0, HR_ARRAY)));
    if (variant == ARRAY_SORT && call->arg_count > 1) return bind_comparator(binding, call);
    HR_TRY(hr_require_order(binding, call, 0));
    const hr_type *type = call->args[0]->type;
    if (variant < SORT_ARRAY)
        return hr_bind_kernel(binding, call, hr_type_element(type), HR_ARGS_STRICT, extreme);
    if (call->arg_count > 1) HR_TRY(hr_require_boolean(binding, call, 1));
    return hr_bind_kernel(binding, call, type, HR_ARGS_STRICT, sort_kernel);
}

const hr_function hr_array_sort_functions[] = {
    {"array_min", 1, 1, bind_ordered, LEAST, 0, "array_min(array)",
     "The least element that is not NULL."},
    {"array_max", 1, 1, bind_ordered, GREATEST, 0, "array_max(array)",
     "The greatest element that is not NULL."},
    {"sort_array", 1, 2, bind_ordered, SORT_ARRAY, 0, "sort_array(array[, ascending])",
     "The elements in order, with NULL as the least."},
    {"array_sort", 1, 2, bind_ordered, ARRAY_SORT, HR_TAKES_LAMBDAS,
     "array_sort(array[, (a, b) -> order])",
     "The elements in ascending order, NULLs last; or with `a` before `b` where `order` is "
     "negative. "
     "Ties keep their order."},
    {NULL},
};
