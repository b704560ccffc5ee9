#include "io/delta/properties.h"

#include <strings.h>

#include "kernel/base/clock.h"

#define APPEND_ONLY "delta.appendOnly"
#define AUTO_COMPACT "delta.autoOptimize.autoCompact"
#define CHECKPOINT_INTERVAL "delta.checkpointInterval"
#define CHECKPOINT_POLICY "delta.checkpointPolicy"
#define CLEANS_LOG "delta.enableExpiredLogCleanup"
#define FILE_RETENTION "delta.deletedFileRetentionDuration"
#define LOG_RETENTION "delta.logRetentionDuration"
#define STATS_AS_JSON "delta.checkpoint.writeStatsAsJson"
#define TARGET_SIZE "delta.targetFileSize"

static const struct {
    const char *key;
    const char *only; /* The one value that it may have, if there is just one. */
} known[] = {
    {HR_DELTA_AUTO_MAINTAIN},
    {APPEND_ONLY},
    {AUTO_COMPACT},
    {CHECKPOINT_INTERVAL},
    {CLEANS_LOG},
    {FILE_RETENTION},
    {LOG_RETENTION},
    {TARGET_SIZE},
    /* These tune other engines, and change no result. */
    {"delta.autoOptimize"},
    {"delta.autoOptimize.optimizeWrite"},
    {"delta.checkpoint.writeStatsAsStruct"},
    {"delta.dataSkippingNumIndexedCols"},
    {"delta.dataSkippingStatsColumns"},
    {"delta.isolationLevel"},
    {"delta.randomizeFilePrefixes"},
    {"delta.randomPrefixLength"},
    {"delta.tuneFileSizesForRewrites"},
    /* Features that we lack. */
    {CHECKPOINT_POLICY, "classic"},
    {STATS_AS_JSON, "true"},
    {"delta.columnMapping.mode", "none"},
    {"delta.enableChangeDataFeed", "false"},
    {"delta.enableDeletionVectors", "false"},
    {"delta.enableInCommitTimestamps", "false"},
    {"delta.enableRowTracking", "false"},
    {"delta.enableTypeWidening", "false"},
    {"delta.feature.timestampNtz", "supported"},
};

static size_t index_of(const char *key) {
    size_t index = 0;
    while (index < HR_COUNT_OF(known) && strcasecmp(known[index].key, key) != 0) index++;
    return index;
}

const char *hr_delta_property_key(const char *key) {
    const size_t index = index_of(key);
    if (index < HR_COUNT_OF(known)) return known[index].key;
    const hr_option option = {key};
    return hr_option_has_prefix(&option, "delta.") || hr_option_has_prefix(&option, "headrace.")
               ? NULL
               : key;
}

static hr_status read_retention(const hr_option *list, const char *key, int64_t *value_us,
                                hr_error *err) {
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL || (hr_parse_duration(option->value, value_us) && *value_us >= 0))
        return HR_OK;
    return hr_option_refuse(option, "a duration, such as \"interval 7 days\"", err);
}

static bool is_set_to(const hr_option *list, const char *key, const char *value) {
    return strcasecmp(hr_option_text(list, key, ""), value) == 0;
}

static hr_status read_policy(const hr_option *list, hr_delta_policy *out, hr_error *err) {
    *out = (hr_delta_policy){.checkpoints = !is_set_to(list, CHECKPOINT_POLICY, "v2") &&
                                            !is_set_to(list, STATS_AS_JSON, "false"),
                             .log_retention_us = 30 * HR_DAY,
                             .file_retention_us = -1,
                             .target_file_bytes = (uint64_t)128 << 20};
    bool maintains = false, cleans_log = true;
    HR_TRY(hr_option_bool(list, APPEND_ONLY, &out->is_append_only, err));
    HR_TRY(hr_option_int(list, CHECKPOINT_INTERVAL, 1, INT32_MAX, &out->checkpoint_interval, err));
    HR_TRY(hr_option_size(list, TARGET_SIZE, &out->target_file_bytes, err));
    HR_TRY(read_retention(list, LOG_RETENTION, &out->log_retention_us, err));
    HR_TRY(read_retention(list, FILE_RETENTION, &out->file_retention_us, err));
    HR_TRY(hr_option_bool(list, CLEANS_LOG, &cleans_log, err));
    HR_TRY(hr_option_bool(list, HR_DELTA_AUTO_MAINTAIN, &maintains, err));
    out->cleans_files = maintains;
    out->cleans_log = maintains && cleans_log;
    out->compacts = maintains && !is_set_to(list, AUTO_COMPACT, "false");
    return HR_OK;
}

hr_delta_policy hr_delta_policy_of(const hr_option *properties) {
    hr_delta_policy policy;
    hr_error ignored;
    (void)read_policy(properties, &policy, &ignored);
    return policy;
}

static hr_status check_property(const hr_option *option, hr_error *err) {
    const size_t index = index_of(option->key);
    if (option->secret)
        return HR_FAIL_QUERY(err, option->place, NULL,
                             "the table property \"%s\" comes from the environment, so it may be a "
                             "secret, and can't be stored",
                             option->key);
    if (hr_delta_property_key(option->key) == NULL) {
        hr_suggestion suggestion = {option->key};
        for (size_t i = 0; i < HR_COUNT_OF(known); i++)
            hr_suggestion_offer(&suggestion, known[i].key);
        hr_error_set(err, HR_ERR_QUERY, option->place, "DELTA_UNKNOWN_CONFIGURATION",
                     "the table property \"%s\" is not supported", option->key);
        return hr_error_suggest(err, &suggestion);
    }
    const char *only = index < HR_COUNT_OF(known) ? known[index].only : NULL;
    if (only == NULL || strcasecmp(option->value, only) == 0) return HR_OK;
    return HR_FAIL_QUERY(err, option->place, "UNSUPPORTED_FEATURE",
                         "the table property \"%s\" is only supported as \"%s\"", option->key,
                         only);
}

hr_status hr_delta_check_properties(const hr_option *properties, hr_place place, hr_error *err) {
    for (const hr_option *option = properties; option != NULL; option = option->next)
        if (check_property(option, err) != HR_OK) return hr_error_locate(err, place);
    hr_delta_policy policy;
    return read_policy(properties, &policy, err) == HR_OK ? HR_OK : hr_error_locate(err, place);
}
