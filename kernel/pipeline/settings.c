#include "kernel/pipeline/settings.h"

#include <stdio.h>
#include <strings.h>

#include "kernel/base/machine.h"

#define TRIGGER "pipelines.trigger"
#define TRIGGER_INTERVAL "pipelines.trigger.interval"
#define IDLE_TIMEOUT "headrace.idleTimeout"
#define FUTURE_GUARD "headrace.futureGuard"
#define EVENT_LOOP "headrace.eventLoop"
#define EVENT_LOG "headrace.eventLog"
#define EVENT_LOG_INTERVAL "headrace.eventLog.interval"
#define GROUP "headrace.group"
#define SHARDS "headrace.shards"
#define SESSION_TIMEOUT "headrace.sessionTimeout"
#define MEMBER "headrace.member"
#define PARTITIONED_BY "headrace.partitionedBy"
#define PARTITIONER "headrace.partitioner"
#define REPARTITION_INTERVAL "headrace.repartitionInterval"
#define SPIN "headrace.spin"
#define STORAGE "headrace.storage"
#define MEMORY_LIMIT "headrace.memoryLimit"
#define NAME "headrace.name"
#define CATALOG "headrace.catalog"
#define DATABASE "headrace.database"
#define MAX_RETRIES "pipelines.maxFlowRetryAttempts"

typedef enum treatment {
    PER_FLOW,
    PER_PIPELINE,
    IGNORED, /* It tunes a cluster, and changes no result. */
    FIXED,   /* It changes results, and only `values` are what Headrace does. */
    UNSUPPORTED,
} treatment;

/* The first match wins. A name that ends in "." is a prefix. */
static const struct rule {
    const char *name;
    treatment treatment;
    const char *values[6];
} rules[] = {
    {TRIGGER, PER_FLOW},
    {TRIGGER_INTERVAL, PER_FLOW},
    {IDLE_TIMEOUT, PER_FLOW},
    {FUTURE_GUARD, PER_FLOW},
    {HR_DEAD_LETTER_SETTING, PER_FLOW},
    {MAX_RETRIES, PER_FLOW},
    {HR_ZONE_SETTING, PER_FLOW},
    {PARTITIONED_BY, PER_FLOW},
    {PARTITIONER, PER_FLOW},
    {REPARTITION_INTERVAL, PER_FLOW},
    {GROUP, PER_PIPELINE},
    {SHARDS, PER_PIPELINE},
    {SESSION_TIMEOUT, PER_PIPELINE},
    {MEMBER, PER_PIPELINE},
    {EVENT_LOOP, PER_PIPELINE},
    {EVENT_LOG, PER_PIPELINE},
    {EVENT_LOG_INTERVAL, PER_PIPELINE},
    {SPIN, PER_PIPELINE},
    {STORAGE, PER_PIPELINE},
    {MEMORY_LIMIT, PER_PIPELINE},
    {NAME, PER_PIPELINE},
    {CATALOG, PER_PIPELINE},
    {DATABASE, PER_PIPELINE},

    {"spark.sql.ansi.enabled", FIXED, {"true"}},
    {"spark.sql.caseSensitive", FIXED, {"false"}},
    {"spark.sql.timestampType", FIXED, {"TIMESTAMP_LTZ"}},
    {"spark.sql.storeAssignmentPolicy", FIXED, {"ANSI"}},
    {"spark.sql.mapKeyDedupPolicy", FIXED, {"EXCEPTION"}},
    {"spark.sql.legacy.timeParserPolicy", FIXED, {"CORRECTED"}},
    {"spark.sql.decimalOperations.allowPrecisionLoss", FIXED, {"true"}},
    {"spark.sql.jsonGenerator.ignoreNullFields", FIXED, {"true"}},
    {"spark.sql.streaming.multipleWatermarkPolicy", FIXED, {"min"}},
    {"spark.sql.streaming.noDataMicroBatches.enabled", FIXED, {"true"}},

    {"spark.sql.shuffle.partitions", IGNORED},
    {"spark.sql.autoBroadcastJoinThreshold", IGNORED},
    {"spark.sql.files.maxPartitionBytes", IGNORED},
    {"spark.sql.adaptive.", IGNORED},
    {"spark.sql.codegen.", IGNORED},
    {"spark.sql.execution.", IGNORED},
    {"spark.sql.streaming.stateStore.", IGNORED},
    {"spark.sql.streaming.realTimeMode.", IGNORED},
    {"spark.sql.streaming.metricsEnabled", IGNORED},
    {"spark.sql.", UNSUPPORTED},
    {"spark.", IGNORED},
    {"channel", IGNORED},
    {"pipelines.channel", IGNORED},
    {"pipelines.autoOptimize.", IGNORED},
    {"pipelines.clusterShutdown.", IGNORED},
    {"pipelines.enzyme.", IGNORED},
    {"pipelines.numUpdateRetryAttempts", IGNORED},
};

static bool is_prefix(const struct rule *rule) { return rule->name[strlen(rule->name) - 1] == '.'; }

static const struct rule *rule_for(const hr_option *setting) {
    for (const struct rule *rule = rules; rule < rules + HR_COUNT_OF(rules); rule++) {
        if (is_prefix(rule) ? hr_option_has_prefix(setting, rule->name)
                            : strcasecmp(setting->key, rule->name) == 0)
            return rule;
    }
    return NULL;
}

bool hr_is_setting(const hr_option *option) {
    return hr_option_has_prefix(option, "headrace.") ||
           hr_option_has_prefix(option, "pipelines.") || hr_option_has_prefix(option, "spark.");
}

bool hr_is_flow_setting(const hr_option *option) {
    const struct rule *rule = rule_for(option);
    return rule != NULL && rule->treatment == PER_FLOW;
}

static hr_suggestion nearest_setting(const hr_option *setting) {
    hr_suggestion suggestion = {.typed = setting->key};
    for (const struct rule *rule = rules; rule < rules + HR_COUNT_OF(rules); rule++)
        if (!is_prefix(rule) && strcasecmp(rule->name, setting->key) != 0)
            hr_suggestion_offer(&suggestion, rule->name);
    return suggestion;
}

/* Such as "pipeline.trigger", which would otherwise pass as a name of the user's own. */
static bool is_mistyped(const hr_option *setting) {
    const hr_suggestion nearest = nearest_setting(setting);
    return nearest.best != NULL && nearest.distance == 1 && strchr(nearest.best, '.') != NULL;
}

static hr_status suggest_setting(const hr_option *setting, hr_error *err) {
    const hr_suggestion suggestion = nearest_setting(setting);
    hr_error_hint(err, "docs/pipelines.md lists the settings.");
    return hr_error_suggest(err, &suggestion);
}

static hr_status refuse_unknown(const hr_option *setting, hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, setting->place, NULL, "there is no setting \"%s\"",
                 setting->key);
    return suggest_setting(setting, err);
}

hr_status hr_setting_check(const hr_option *setting, bool *is_ignored, hr_error *err) {
    const struct rule *rule = rule_for(setting);
    *is_ignored = rule != NULL && rule->treatment == IGNORED;
    if (rule == NULL)
        return hr_is_setting(setting) || is_mistyped(setting) ? refuse_unknown(setting, err)
                                                              : HR_OK;
    if (rule->treatment == UNSUPPORTED) {
        hr_error_set(err, HR_ERR_QUERY, setting->place, "UNSUPPORTED_FEATURE",
                     "the setting \"%s\" is not supported", setting->key);
        return suggest_setting(setting, err);
    }
    int choice;
    if (rule->treatment == FIXED &&
        hr_option_choice(setting, rule->name, rule->values, &choice, err) != HR_OK) {
        hr_error_set(err, HR_ERR_QUERY, setting->place, "UNSUPPORTED_FEATURE",
                     "the setting \"%s\" is only supported as \"%s\"", rule->name, rule->values[0]);
        return HR_ERR_QUERY;
    }
    const hr_option alone = {setting->key, setting->value, setting->place, setting->secret};
    HR_TRY(hr_settings_of_flow(&alone, &(hr_flow_spec){0}, &(int64_t){0}, err));
    HR_TRY(hr_settings_of_spread(&alone, &(hr_spread_settings){0}, err));
    return hr_settings_of_engine(&alone, &(hr_engine_settings){0}, err);
}

hr_status hr_setting_check_local(const hr_option *setting, hr_error *err) {
    const struct rule *rule = rule_for(setting);
    if (rule == NULL && !hr_option_has_prefix(setting, "kafka."))
        return refuse_unknown(setting, err);
    if (rule == NULL || rule->treatment != PER_PIPELINE) return HR_OK;
    hr_error_set(err, HR_ERR_QUERY, setting->place, NULL,
                 "\"%s\" holds for the whole pipeline, so it can't be set here", rule->name);
    return hr_error_hint(err, "Give it as --conf %s=VALUE.", rule->name);
}

hr_status hr_settings_of_flow(const hr_option *settings, hr_flow_spec *spec, int64_t *max_retries,
                              hr_error *err) {
    static const char *const triggers[] = {"MicroBatch", "RealTime", NULL};
    const hr_option *zone = hr_option_find(settings, HR_ZONE_SETTING);
    if (zone != NULL && !hr_parse_zone_setting(zone->value, &(hr_zone){0}))
        return hr_option_refuse(zone, HR_ZONE_WANTED, err);
    int trigger = 0;
    HR_TRY(hr_option_choice(settings, TRIGGER, triggers, &trigger, err));
    spec->is_real_time = trigger == 1;
    spec->interval_us = 5 * HR_SECOND;
    spec->idle_timeout_us = 10 * HR_SECOND;
    spec->guards_future = true;
    *max_retries = 2;
    HR_TRY(hr_option_int(settings, MAX_RETRIES, 0, INT64_MAX, max_retries, err));
    HR_TRY(hr_option_duration(settings, TRIGGER_INTERVAL, &spec->interval_us, err));
    if (spec->is_real_time && spec->interval_us < HR_MILLISECOND)
        return hr_option_refuse(hr_option_find(settings, TRIGGER_INTERVAL),
                                "at least 1 millisecond under RealTime", err);
    HR_TRY(hr_option_duration(settings, IDLE_TIMEOUT, &spec->idle_timeout_us, err));
    return hr_option_bool(settings, FUTURE_GUARD, &spec->guards_future, err);
}

hr_status hr_settings_of_spread(const hr_option *settings, hr_spread_settings *out, hr_error *err) {
    static const char *const partitioners[] = {[HR_PARTITIONER_MURMUR2] = "murmur2",
                                               [HR_PARTITIONER_CRC32] = "crc32",
                                               [HR_PARTITIONER_FNV1A] = "fnv1a",
                                               NULL};
    int partitioner = HR_PARTITIONER_MURMUR2;
    HR_TRY(hr_option_choice(settings, PARTITIONER, partitioners, &partitioner, err));
    *out =
        (hr_spread_settings){hr_option_find(settings, PARTITIONED_BY), (hr_partitioner)partitioner};
    if (out->key != NULL && out->key->value[0] == '\0') out->key = NULL;
    HR_TRY(hr_option_duration(settings, REPARTITION_INTERVAL, &out->interval_us, err));
    const hr_option *interval = hr_option_find(settings, REPARTITION_INTERVAL);
    if (interval == NULL || (out->interval_us >= HR_MILLISECOND && out->interval_us <= HR_MINUTE))
        return HR_OK;
    return hr_option_refuse(interval, "from 1 millisecond to 1 minute", err);
}

/* Both go into names in Kafka and in the storage folder. */
static hr_status read_plain_name(const hr_option *settings, const char *key, const char **out,
                                 hr_error *err) {
    *out = hr_option_text(settings, key, NULL);
    const size_t size = *out == NULL ? 0 : strspn(*out, HR_PLAIN_NAME_CHARACTERS);
    if (*out == NULL ||
        (size > 0 && size <= HR_LONGEST_PLAIN_NAME && (*out)[size] == '\0' && **out != '.'))
        return HR_OK;
    return hr_option_refuse(
        hr_option_find(settings, key),
        "1 to 100 letters, digits, dots, underscores and hyphens, with no dot first", err);
}

static hr_status read_group(const hr_option *settings, hr_engine_settings *out, hr_error *err) {
    int64_t shard_count = 0;
    out->session_us = 10 * HR_SECOND;
    HR_TRY(read_plain_name(settings, GROUP, &out->group, err));
    HR_TRY(read_plain_name(settings, MEMBER, &out->member, err));
    HR_TRY(hr_option_int(settings, SHARDS, 1, HR_MAX_SHARDS, &shard_count, err));
    out->shard_count = (uint32_t)shard_count;
    HR_TRY(hr_option_duration(settings, SESSION_TIMEOUT, &out->session_us, err));
    if (out->session_us >= HR_SECOND && out->session_us <= 5 * HR_MINUTE) return HR_OK;
    return hr_option_refuse(hr_option_find(settings, SESSION_TIMEOUT), "from 1 second to 5 minutes",
                            err);
}

static hr_status read_qualifier(const hr_option *settings, const char *key, const char **out,
                                hr_error *err) {
    *out = hr_option_text(settings, key, NULL);
    if (*out == NULL || (**out != '\0' && strchr(*out, '.') == NULL)) return HR_OK;
    return hr_option_refuse(hr_option_find(settings, key), "a name without dots", err);
}

const char *hr_settings_qualify(const hr_engine_settings *settings, const char *name,
                                hr_full_name *room) {
    const char *dot = strchr(name, '.'), *catalog = settings->catalog;
    const char *database = dot != NULL ? NULL : settings->database;
    if (dot != strrchr(name, '.') || (catalog == NULL && database == NULL)) return name;
    if (dot == NULL && database == NULL) database = "default";
    (void)snprintf(room->text, sizeof room->text, "%s%s%s%s%s", catalog != NULL ? catalog : "",
                   catalog != NULL ? "." : "", database != NULL ? database : "",
                   database != NULL ? "." : "", name);
    return room->text;
}

static hr_status read_event_log(const hr_option *settings, hr_engine_settings *out, hr_error *err) {
    static const char *const refusals[] = {"off", "false", "0", NULL};
    out->event_log_bytes = (uint64_t)32 << 20;
    out->event_log_interval_us = 30 * HR_SECOND;
    int refusal = -1;
    if (hr_option_choice(settings, EVENT_LOG, refusals, &refusal, err) != HR_OK &&
        (hr_option_size(settings, EVENT_LOG, &out->event_log_bytes, err) != HR_OK ||
         out->event_log_bytes < 64 << 10))
        return hr_option_refuse(hr_option_find(settings, EVENT_LOG),
                                "\"off\", or a size of at least 64 KiB, such as \"32m\"", err);
    if (refusal >= 0) out->event_log_bytes = 0;
    HR_TRY(hr_option_duration(settings, EVENT_LOG_INTERVAL, &out->event_log_interval_us, err));
    if (out->event_log_interval_us >= 10 * HR_MILLISECOND) return HR_OK;
    return hr_option_refuse(hr_option_find(settings, EVENT_LOG_INTERVAL),
                            "at least 10 milliseconds", err);
}

hr_status hr_settings_of_engine(const hr_option *settings, hr_engine_settings *out, hr_error *err) {
    static const char *const loops[] = {
        [HR_LOOP_AUTO] = "auto", [HR_LOOP_IO_URING] = "io_uring", [HR_LOOP_EPOLL] = "epoll", NULL};
    int loop = HR_LOOP_AUTO;
    HR_TRY(hr_option_choice(settings, EVENT_LOOP, loops, &loop, err));
    *out = (hr_engine_settings){(hr_loop_kind)loop,
                                .storage = hr_option_text(settings, STORAGE, ".headrace")};
    if (out->storage[0] == '\0')
        return hr_option_refuse(hr_option_find(settings, STORAGE), "a folder", err);
    HR_TRY(read_qualifier(settings, CATALOG, &out->catalog, err));
    HR_TRY(read_qualifier(settings, DATABASE, &out->database, err));
    HR_TRY(hr_option_size(settings, MEMORY_LIMIT, &out->memory_limit_bytes, err));
    HR_TRY(read_event_log(settings, out, err));
    HR_TRY(read_group(settings, out, err));
    out->name = hr_option_text(settings, NAME, NULL);
    return hr_option_duration(settings, SPIN, &out->spin_us, err);
}

uint64_t hr_settings_memory_bytes(const hr_engine_settings *settings) {
    return settings->memory_limit_bytes != 0 ? settings->memory_limit_bytes
                                             : hr_machine_memory_bytes() / 4 * 3;
}

bool hr_settings_name_trigger(const hr_option *settings) {
    return hr_option_find(settings, TRIGGER) != NULL;
}
