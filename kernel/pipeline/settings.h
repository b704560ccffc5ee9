/* settings.h: the settings that the kernel itself reads, and which others it lets pass. */
#pragma once

#include "kernel/plan/spreading.h"
#include "kernel/runtime/flow.h"

#define HR_DEAD_LETTER_SETTING "headrace.deadLetter"

/* Refuses a setting that is unknown or can't be honoured, and a bad value. `*is_ignored` says that
 * it only concerns clusters. Any name outside headrace., pipelines. and spark. is the user's own.
 */
hr_status hr_setting_check(const hr_option *setting, bool *is_ignored, hr_error *err);
/* True if the name is in one of those three families, so that it is no option of a connector. */
bool hr_is_setting(const hr_option *option);
bool hr_is_flow_setting(const hr_option *option); /* One that the kernel reads for each flow. */
/* Refuses, among a flow's or sink's own options, a setting that holds for a whole pipeline. */
hr_status hr_setting_check_local(const hr_option *setting, hr_error *err);

/* Sets the trigger, its interval and the event-time settings in `spec`. */
hr_status hr_settings_of_flow(const hr_option *settings, hr_flow_spec *spec, int64_t *max_retries,
                              hr_error *err);

bool hr_settings_name_trigger(const hr_option *settings);

/* A flow's, for a group. */
typedef struct hr_spread_settings {
    const hr_option *key; /* That its input is declared to be partitioned by, or NULL. */
    hr_partitioner partitioner;
    int64_t interval_us; /* Between commits to its repartition topics; 0 if it is not set. */
} hr_spread_settings;

hr_status hr_settings_of_spread(const hr_option *settings, hr_spread_settings *out, hr_error *err);

#define HR_PLAIN_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
#define HR_LONGEST_PLAIN_NAME 100

/* Those that hold for a whole pipeline. */
typedef struct hr_engine_settings {
    hr_loop_kind loop;
    int64_t spin_us;
    const char *storage;
    uint64_t memory_limit_bytes;    /* 0 if it is not set. */
    const char *catalog, *database; /* Each NULL if it is not set. */
    const char *name;               /* Likewise. */
    uint64_t event_log_bytes;       /* 0 if it is off. */
    int64_t event_log_interval_us;
    const char *group, *member; /* Each NULL if it is not set. */
    uint32_t shard_count;       /* 0 if it is not set. */
    int64_t session_us;
} hr_engine_settings;

/* Longer than any table's name may be, so one that is cut to it is still refused. */
typedef struct hr_full_name {
    char text[1024];
} hr_full_name;

/* A table's name with the default catalog and database: `name` itself, or else it is in `room`. */
const char *hr_settings_qualify(const hr_engine_settings *settings, const char *name,
                                hr_full_name *room);

uint64_t hr_settings_memory_bytes(const hr_engine_settings *settings); /* Or the default. */
hr_status hr_settings_of_engine(const hr_option *settings, hr_engine_settings *out, hr_error *err);
