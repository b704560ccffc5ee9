#include "operators/functions/functions.h"

#include "operators/functions/cast.h"

hr_status hr_register_functions(hr_registry *registry, hr_error *err) {
    static const hr_function *const families[] = {
        hr_arithmetic_functions,
        hr_bitwise_functions,
        hr_by_name_functions,
        hr_cast_functions,
        hr_collection_functions,
        hr_array_functions,
        hr_array_set_functions,
        hr_array_sort_functions,
        hr_higher_order_functions,
        hr_list_lookup_functions,
        hr_map_functions,
        hr_sequence_functions,
        hr_comparison_functions,
        hr_conditional_functions,
        hr_extreme_functions,
        hr_logic_functions,
        hr_window_functions,
        hr_string_functions,
        hr_format_number_functions,
        hr_format_string_functions,
        hr_number_picture_functions,
        hr_url_functions,
        hr_hash_functions,
        hr_digest_functions,
        hr_charset_functions,
        hr_binary_functions,
        hr_regexp_functions,
        hr_string_case_functions,
        hr_string_character_functions,
        hr_string_list_functions,
        hr_string_search_functions,
        hr_string_slice_functions,
        hr_sum_functions,
        hr_approx_count_functions,
        hr_collect_functions,
        hr_distinct_functions,
        hr_moment_functions,
        hr_percentile_functions,
        hr_percentile_approx_functions,
        hr_pick_functions,
        hr_truth_functions,
        hr_time_functions,
        hr_time_window_functions,
    };
    for (size_t i = 0; i < HR_COUNT_OF(families); i++)
        HR_TRY(hr_registry_add_functions(registry, families[i], err));
    return HR_OK;
}
