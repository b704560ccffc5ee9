/* properties.h: the table properties that we honour, accept or refuse. Threads: any. */
#pragma once

#include "kernel/base/options.h"

/* We set it on the tables that we create. */
#define HR_DELTA_AUTO_MAINTAIN "headrace.autoMaintain"

typedef struct hr_delta_policy {
    bool is_append_only;
    bool checkpoints;            /* Ours are of the kind that the table asks for. */
    int64_t checkpoint_interval; /* 0 unless it is set. */
    bool compacts, cleans_files, cleans_log;
    int64_t log_retention_us;
    int64_t file_retention_us; /* -1 unless it is set. */
    uint64_t target_file_bytes;
} hr_delta_policy;

/* Another program may have stored a value that we can't read. Then nothing is deleted. */
hr_delta_policy hr_delta_policy_of(const hr_option *properties);

/* Refuses, as HR_ERR_QUERY, a bad value, or a property that would be stored but not honoured. */
hr_status hr_delta_check_properties(const hr_option *properties, hr_place place, hr_error *err);
/* The key as Delta spells it. NULL for one of Delta's that a pipeline can't set. */
const char *hr_delta_property_key(const char *key);
