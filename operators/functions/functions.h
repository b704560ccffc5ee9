/* functions.h: the built-in SQL functions, a table for each family. */
#pragma once

#include "kernel/plan/registry.h"

hr_status hr_register_functions(hr_registry *registry, hr_error *err);

extern const hr_function hr_by_name_functions[];
extern const hr_function hr_arithmetic_functions[];
extern const hr_function hr_bitwise_functions[];
extern const hr_function hr_collection_functions[];
extern const hr_function hr_array_functions[];
extern const hr_function hr_array_set_functions[];
extern const hr_function hr_array_sort_functions[];
extern const hr_function hr_higher_order_functions[];
extern const hr_function hr_list_lookup_functions[];
extern const hr_function hr_map_functions[];
extern const hr_function hr_sequence_functions[];
extern const hr_function hr_comparison_functions[];
extern const hr_function hr_conditional_functions[];
extern const hr_function hr_extreme_functions[];
extern const hr_function hr_approx_count_functions[];
extern const hr_function hr_collect_functions[];
extern const hr_function hr_distinct_functions[];
extern const hr_function hr_moment_functions[];
extern const hr_function hr_percentile_functions[];
extern const hr_function hr_percentile_approx_functions[];
extern const hr_function hr_pick_functions[];
extern const hr_function hr_truth_functions[];
extern const hr_function hr_window_functions[];
extern const hr_function hr_logic_functions[];
extern const hr_function hr_string_functions[];
extern const hr_function hr_format_number_functions[];
extern const hr_function hr_format_string_functions[];
extern const hr_function hr_number_picture_functions[];
extern const hr_function hr_url_functions[];
extern const hr_function hr_hash_functions[];
extern const hr_function hr_digest_functions[];
extern const hr_function hr_charset_functions[];
extern const hr_function hr_binary_functions[];
extern const hr_function hr_regexp_functions[];
extern const hr_function hr_string_case_functions[];
extern const hr_function hr_string_character_functions[];
extern const hr_function hr_string_list_functions[];
extern const hr_function hr_string_search_functions[];
extern const hr_function hr_string_slice_functions[];
extern const hr_function hr_sum_functions[];
extern const hr_function hr_time_functions[];
extern const hr_function hr_time_window_functions[];
extern const hr_function hr_time_field_functions[];
extern const hr_function hr_time_trunc_functions[];
extern const hr_function hr_time_distance_functions[];
extern const hr_function hr_time_text_functions[];
extern const hr_function hr_time_make_functions[];
extern const hr_function hr_maths_functions[];
extern const hr_function hr_rounding_functions[];
extern const hr_function hr_greatest_functions[];
extern const hr_function hr_random_functions[];
