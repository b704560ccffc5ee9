#include "io/kafka/source_options.h"

#include <strings.h>
#include <xxhash.h>

#include "io/kafka/columns.h"

static const char *const known[] = {
    "bootstrapServers", "subscribe", "subscribePattern", "assign", "startingOffsets",
    "startingTimestamp", "startingOffsetsByTimestamp", "startingOffsetsByTimestampStrategy",
    "endingOffsets", "endingTimestamp", "endingOffsetsByTimestamp", "failOnDataLoss",
    "includeHeaders", "maxOffsetsPerTrigger", "minOffsetsPerTrigger", "maxTriggerDelay",
    "kafkaConsumer.pollTimeoutMs", "kafka.",
    /* These shape Spark's tasks and consumers, and change no result. */
    "groupIdPrefix", "minPartitions", "maxRecordsPerPartition", "fetchOffset.numRetries",
    "fetchOffset.retryIntervalMs", NULL};

/* The options that can set one bound, from the one that outranks the others. */
typedef struct bound_names {
    const char *timestamp, *timestamps, *offsets;
} bound_names;

static const bound_names starting = {"startingTimestamp", "startingOffsetsByTimestamp",
                                     "startingOffsets"};
static const bound_names ending = {"endingTimestamp", "endingOffsetsByTimestamp", "endingOffsets"};

hr_status hr_kafka_compile_pattern(const hr_option *pattern, pcre2_code **out, hr_error *err) {
    int code;
    PCRE2_SIZE position;
    *out =
        pcre2_compile((PCRE2_SPTR)pattern->value, PCRE2_ZERO_TERMINATED, 0, &code, &position, NULL);
    if (*out != NULL) return HR_OK;
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    hr_option_refuse(pattern, "a regular expression", err);
    return hr_error_suffix(err, ": %s at position %zu", (const char *)reason, position);
}

static hr_status read_json(hr_arena *arena, const hr_option *option, bool bare, int64_t least,
                           const char *wanted, hr_kafka_offsets *out, hr_error *err) {
    bool valid = hr_kafka_offsets_parse(arena, option->value, bare, out);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; valid && i < out->count; i++)
        valid = out->items[i].offset >= least &&
                hr_kafka_is_topic_name(hr_text_of(out->items[i].topic));
    if (!valid || out->count == 0) return hr_option_refuse(option, wanted, err);
    if (hr_kafka_offsets_sort(*out)) return HR_OK;
    return HR_FAIL_QUERY(err, option->place, NULL, "option \"%s\" names a partition twice",
                         option->key);
}

static hr_status read_topics(hr_arena *arena, const hr_option *option, hr_kafka_offsets *out,
                             hr_error *err) {
    static const char wanted[] = "topic names between commas, each of " HR_KAFKA_TOPIC_RULE;
    static const char blanks[] = " \t\r\n";
    hr_buffer topics = {.arena = arena};
    for (const char *next = option->value; *next != '\0'; next += *next == ',') {
        next += strspn(next, blanks);
        hr_text name = {next, strcspn(next, ",")};
        next += name.size;
        while (name.size > 0 && strchr(blanks, name.data[name.size - 1]) != NULL) name.size--;
        if (name.size == 0) continue;
        if (!hr_kafka_is_topic_name(name)) return hr_option_refuse(option, wanted, err);

        const hr_kafka_offset topic = {hr_arena_string(arena, name)};
        if (topic.topic == NULL) return HR_FAIL_MEMORY(err);
        if (hr_kafka_offsets_find(hr_kafka_offsets_in(&topics), topic.topic, 0) != NULL) continue;
        hr_buffer_append(&topics, &topic, sizeof topic);
        hr_kafka_offsets_sort(hr_kafka_offsets_in(&topics));
    }
    if (topics.failed) return HR_FAIL_MEMORY(err);
    *out = hr_kafka_offsets_in(&topics);
    return out->count > 0 ? HR_OK : hr_option_refuse(option, wanted, err);
}

static hr_status read_subscription(const hr_source_binding *binding, hr_kafka_source_options *out,
                                   hr_error *err) {
    const hr_option *topics = hr_option_find(binding->options, "subscribe");
    const hr_option *pattern = hr_option_find(binding->options, "subscribePattern");
    const hr_option *partitions = hr_option_find(binding->options, "assign");
    const hr_option *given = topics != NULL ? topics : pattern != NULL ? pattern : partitions;
    if (given == NULL || (topics != NULL) + (pattern != NULL) + (partitions != NULL) > 1)
        return HR_FAIL_QUERY(err, binding->place, NULL,
                             "the kafka source needs exactly one of the options subscribe, "
                             "subscribePattern and assign");

    out->secret_topics = given->secret;
    out->subscription = XXH3_64bits_withSeed(given->value, strlen(given->value), pattern != NULL);
    out->pattern = pattern;
    out->assigned = partitions != NULL;
    if (topics != NULL) return read_topics(binding->arena, topics, &out->named, err);
    if (partitions != NULL)
        return read_json(binding->arena, partitions, true, 0, "JSON such as {\"topic\":[0,1]}",
                         &out->named, err);
    if (given->value[0] == '\0') return hr_option_refuse(given, "a regular expression", err);
    pcre2_code *compiled;
    HR_TRY(hr_kafka_compile_pattern(given, &compiled, err));
    pcre2_code_free(compiled);
    return HR_OK;
}

static hr_status read_bound(const hr_source_binding *binding, const bound_names *names,
                            int64_t fallback, hr_kafka_bound *out, hr_error *err) {
    const hr_option *options = binding->options;
    *out = (hr_kafka_bound){.everywhere = fallback, .by_time = true};
    if ((out->option = hr_option_find(options, names->timestamp)) != NULL)
        return hr_option_int(options, names->timestamp, 0, INT64_MAX, &out->everywhere, err);
    if ((out->option = hr_option_find(options, names->timestamps)) != NULL) {
        out->by_partition = true;
        return read_json(binding->arena, out->option, false, HR_KAFKA_EARLIEST,
                         "JSON such as {\"topic\":{\"0\":1700000000000}}", &out->listed, err);
    }
    out->by_time = false;
    if ((out->option = hr_option_find(options, names->offsets)) == NULL) return HR_OK;
    if (strcasecmp(out->option->value, "earliest") == 0) {
        out->everywhere = HR_KAFKA_EARLIEST;
    } else if (strcasecmp(out->option->value, "latest") == 0) {
        out->everywhere = HR_KAFKA_LATEST;
    } else {
        out->by_partition = true;
        return read_json(binding->arena, out->option, false, HR_KAFKA_EARLIEST,
                         "earliest, latest or JSON such as {\"topic\":{\"0\":23,\"1\":-2}}",
                         &out->listed, err);
    }
    return HR_OK;
}

static bool mentions(const hr_kafka_bound *bound, int64_t offset) {
    for (size_t i = 0; i < bound->listed.count; i++)
        if (bound->listed.items[i].offset == offset) return true;
    return !bound->by_partition && bound->everywhere == offset;
}

static hr_status read_range(const hr_source_binding *binding, hr_kafka_source_options *out,
                            hr_error *err) {
    HR_TRY(read_bound(binding, &starting, binding->streaming ? HR_KAFKA_LATEST : HR_KAFKA_EARLIEST,
                      &out->start, err));
    HR_TRY(read_bound(binding, &ending, HR_KAFKA_LATEST, &out->end, err));
    const hr_option *start = out->start.option, *end = out->end.option;
    if (binding->streaming && end != NULL) {
        hr_error_set(err, HR_ERR_QUERY, end->place, NULL,
                     "option \"%s\" is for batch reads, but this read streams", end->key);
        return hr_error_hint(err, "Leave out STREAM, in a query or a ONCE flow.");
    }
    if (!binding->streaming && start != NULL && mentions(&out->start, HR_KAFKA_LATEST))
        return HR_FAIL_QUERY(err, start->place, NULL,
                             "a batch read cannot start at the latest offset (option \"%s\")",
                             start->key);
    if (end != NULL && mentions(&out->end, HR_KAFKA_EARLIEST))
        return HR_FAIL_QUERY(err, end->place, NULL,
                             "a read cannot end at the earliest offset (option \"%s\")", end->key);

    static const char *const strategies[] = {"error", "latest", NULL};
    int strategy = 0;
    HR_TRY(hr_option_choice(binding->options, "startingOffsetsByTimestampStrategy", strategies,
                            &strategy, err));
    out->latest_if_no_time = strategy == 1;
    return HR_OK;
}

static hr_status read_pace(const hr_option *options, hr_kafka_source_options *out, hr_error *err) {
    out->max_offsets = INT64_MAX;
    out->max_delay_us = 15 * HR_MINUTE;
    HR_TRY(hr_option_int(options, "maxOffsetsPerTrigger", 1, INT64_MAX, &out->max_offsets, err));
    HR_TRY(hr_option_int(options, "minOffsetsPerTrigger", 0, out->max_offsets, &out->min_offsets,
                         err));
    HR_TRY(hr_option_duration(options, "maxTriggerDelay", &out->max_delay_us, err));
    if (!out->streaming) out->max_offsets = INT64_MAX;

    int64_t number = 120000;
    HR_TRY(hr_option_int(options, "kafkaConsumer.pollTimeoutMs", 1, INT32_MAX, &number, err));
    out->outage_limit_us = number * HR_MILLISECOND;
    HR_TRY(hr_option_int(options, "minPartitions", 1, INT64_MAX, &number, err));
    HR_TRY(hr_option_int(options, "maxRecordsPerPartition", 1, INT64_MAX, &number, err));
    HR_TRY(hr_option_int(options, "fetchOffset.numRetries", 0, INT64_MAX, &number, err));
    return hr_option_int(options, "fetchOffset.retryIntervalMs", 0, INT64_MAX, &number, err);
}

hr_status hr_kafka_source_bind(hr_source_binding *binding, hr_error *err) {
    if (binding->value_count > 0) {
        hr_error_set(err, HR_ERR_QUERY, binding->place, NULL,
                     "read_kafka takes only named arguments");
        return hr_error_hint(err, "Write read_kafka(bootstrapServers => 'host:9092', "
                                  "subscribe => 'topic').");
    }
    HR_TRY(hr_options_check(binding->options, known, "the kafka source", err));
    hr_kafka_source_options *out = HR_ARENA_NEW(binding->arena, hr_kafka_source_options, 1);
    if (out == NULL) return HR_FAIL_MEMORY(err);
    out->streaming = binding->streaming;
    out->fail_on_data_loss = true;

    bool headers = false;
    HR_TRY(hr_kafka_settings_read(binding->arena, HR_KAFKA_CONSUMER, binding->options,
                                  binding->settings, binding->place, &out->settings, err));
    HR_TRY(read_subscription(binding, out, err));
    HR_TRY(read_range(binding, out, err));
    HR_TRY(read_pace(binding->options, out, err));
    HR_TRY(hr_option_bool(binding->options, "failOnDataLoss", &out->fail_on_data_loss, err));
    HR_TRY(hr_option_bool(binding->options, "includeHeaders", &headers, err));

    binding->schema = out->schema = hr_kafka_schema(binding->arena, headers);
    binding->config = out;
    return out->schema == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

static bool matches(const hr_option *pattern, const char *topic) {
    pcre2_code *compiled;
    hr_error ignored;
    if (hr_kafka_compile_pattern(pattern, &compiled, &ignored) != HR_OK) return true;
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    const int result =
        pcre2_match(compiled, (PCRE2_SPTR)topic, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL);
    pcre2_match_data_free(match);
    pcre2_code_free(compiled);
    return result != PCRE2_ERROR_NOMATCH; /* On a failure, nothing is dropped. */
}

bool hr_kafka_may_read(const hr_kafka_source_options *options, const char *topic) {
    if (options->pattern != NULL) return matches(options->pattern, topic);
    for (size_t i = 0; i < options->named.count; i++)
        if (strcmp(options->named.items[i].topic, topic) == 0) return true;
    return false;
}
