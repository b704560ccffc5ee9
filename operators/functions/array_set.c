/* Functions that take arrays as sets. Results keep the order in which their elements first come. */
#include "operators/functions/comparison.h"
#include "operators/functions/functions.h"
#include "operators/functions/list.h"
#include "operators/functions/ranks.h"

enum { UNION, EXCEPT, INTERSECT, OVERLAP };

/* The set is over hr_all_elements, where the second array's come after the first's. */
typedef struct set_work {
    hr_element_set set;
    uint64_t *given; /* For INTERSECT: the members that are in the result. */
} set_work;

/* Empties the set, and adds the second array's elements. */
static inline bool start_with_second(hr_element_set *set, const hr_column *const *args,
                                     uint32_t row, size_t more) {
    const uint32_t base = hr_list_elements(args[0])->length;
    if (!hr_element_set_clear(set, hr_list_size(args[1], row) + more)) return false;
    HR_FOR_EACH_ELEMENT(element, args[1], row) hr_element_set_add(set, base + element);
    return true;
}

static inline void pick_new(hr_picker *picker, const hr_column *array, uint32_t row,
                            uint32_t base) {
    set_work *work = picker->state;
    HR_FOR_EACH_ELEMENT(element, array, row)
    hr_pick_if(picker, base + element,
               hr_element_set_add(&work->set, base + element) == base + element);
}

static inline const hr_fault *combine(hr_picker *picker, uint32_t row) {
    set_work *work = picker->state;
    const hr_expr *expr = picker->call->expr;
    const hr_column *first = picker->args[0];
    const size_t size = hr_list_size(first, row);
    if (expr->function->variant == UNION) {
        const bool has_second = expr->arg_count > 1;
        if (!hr_element_set_clear(&work->set,
                                  size + (has_second ? hr_list_size(picker->args[1], row) : 0)))
            return &hr_too_many_elements;
        pick_new(picker, first, row, 0);
        if (has_second) pick_new(picker, picker->args[1], row, hr_list_elements(first)->length);
    } else if (expr->function->variant == EXCEPT) {
        if (!start_with_second(&work->set, picker->args, row, size)) return &hr_too_many_elements;
        pick_new(picker, first, row, 0);
    } else {
        if (!start_with_second(&work->set, picker->args, row, 0)) return &hr_too_many_elements;
        HR_FOR_EACH_ELEMENT(element, first, row) {
            const uint32_t member = hr_element_set_find(&work->set, element);
            if (member == HR_NULL_ROW || hr_bit(work->given, member)) continue;
            hr_bit_set(work->given, member);
            hr_pick(picker, element);
        }
    }
    return NULL;
}

static hr_status combine_kernel(const hr_call *call, const hr_column **out) {
    const hr_column *elements = hr_all_elements(call);
    set_work work;
    if (elements == NULL || !hr_element_set_open(call->arena, elements, true, &work.set))
        return HR_FAIL_MEMORY(call->eval->err);
    work.given = hr_bitmap_new(call->arena, elements->length, false);
    return hr_pick_lists(call, combine, &work, work.given == NULL ? NULL : elements, out);
}

static hr_status overlap(const hr_call *call, const hr_column **out) {
    hr_element_set set;
    uint64_t *known = hr_bitmap_new(call->arena, call->rows, true), *bits = NULL;
    *out = hr_booleans_new(call, known, &bits);
    if (known == NULL || *out == NULL ||
        !hr_element_set_open(call->arena, hr_all_elements(call), true, &set))
        return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, call->valid, call->rows) {
        if (hr_list_size(call->args[0], row) == 0 || hr_list_size(call->args[1], row) == 0)
            continue;
        if (!start_with_second(&set, call->args, row, 0)) return HR_FAIL_MEMORY(call->eval->err);
        bool has_null = set.null_member != HR_NULL_ROW, is_found = false;
        HR_FOR_EACH_ELEMENT(element, call->args[0], row) {
            const bool is_null = !hr_mask_has(set.ranks.validity, element);
            has_null |= is_null;
            is_found = !is_null && hr_element_set_find(&set, element) != HR_NULL_ROW;
            if (is_found) break;
        }
        hr_bit_put(bits, row, is_found);
        hr_bit_put(known, row, is_found || !has_null);
    }
    return HR_OK;
}

static hr_status bind_set(hr_binding *binding, hr_expr *call) {
    if (call->arg_count == 1) {
        HR_TRY(hr_coerce_list(binding, call, 0, HR_ARRAY));
    } else {
        HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
        HR_TRY(hr_require_list(binding, call, 1, HR_ARRAY));
        HR_TRY(hr_coerce_elements(binding, call, 1, HR_WITH_LIST));
    }
    HR_TRY(hr_require_order(binding, call, 0));
    if (call->function->variant == OVERLAP)
        return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_STRICT, overlap);
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_STRICT, combine_kernel);
}

/* `state` is the ranks of the elements, and those of the unwanted values. */
static inline const hr_fault *remove_equal(hr_picker *picker, uint32_t row) {
    const hr_ranks *ranks = picker->state;
    HR_FOR_EACH_ELEMENT(element, picker->args[0], row)
    hr_pick_if(picker, element,
               !hr_ranks_equal(&ranks[0], element, &ranks[1], row) ||
                   !hr_mask_has(ranks[0].validity, element));
    return NULL;
}

static hr_status remove_kernel(const hr_call *call, const hr_column **out) {
    const hr_column *elements = hr_list_elements(call->args[0]);
    hr_ranks ranks[2];
    if (!hr_rank(call->arena, elements, false, &ranks[0]) ||
        !hr_rank(call->arena, call->args[1], false, &ranks[1]))
        return HR_FAIL_MEMORY(call->eval->err);
    return hr_pick_lists(call, remove_equal, ranks, elements, out);
}

static hr_status bind_remove(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_require_list(binding, call, 0, HR_ARRAY));
    HR_TRY(hr_coerce_elements(binding, call, 1, HR_WITH_VALUE));
    HR_TRY(hr_require_order(binding, call, 1));
    return hr_bind_kernel(binding, call, call->args[0]->type, HR_ARGS_STRICT, remove_kernel);
}

const hr_function hr_array_set_functions[] = {
    {"array_distinct", 1, 1, bind_set, UNION, 0, "array_distinct(array)",
     "The first of each value, NULL included. As in all functions of sets, -0.0 differs from 0.0."},
    {"array_union", 2, 2, bind_set, UNION, 0, "array_union(a, b)",
     "The distinct elements that are in either array."},
    {"array_intersect", 2, 2, bind_set, INTERSECT, 0, "array_intersect(a, b)",
     "The distinct elements of `a` that are in `b`."},
    {"array_except", 2, 2, bind_set, EXCEPT, 0, "array_except(a, b)",
     "The distinct elements of `a` that are not in `b`."},
    {"arrays_overlap", 2, 2, bind_set, OVERLAP, 0, "arrays_overlap(a, b)",
     "Whether they share a value. NULL if they do not, neither is empty and one holds a NULL."},
    {"array_remove", 2, 2, bind_remove, 0, 0, "array_remove(array, a)",
     "The array without the elements that equal `a`."},
    {NULL},
};
