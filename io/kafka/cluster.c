#include "io/kafka/cluster.h"

hr_status hr_kafka_cluster_open(hr_kafka_cluster *cluster, const hr_kafka_source_options *options,
                                hr_error *err) {
    cluster->options = options;
    const hr_kafka_client_config config = {.settings = &options->settings};
    HR_TRY(hr_kafka_client_open(&config, &cluster->client, err));
    if (options->pattern != NULL) {
        HR_TRY(hr_kafka_compile_pattern(options->pattern, &cluster->pattern, err));
        cluster->match = pcre2_match_data_create(1, NULL);
        return cluster->match == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
    }

    const hr_kafka_offsets named = options->named;
    if (hr_buffer_reserve(&cluster->topics, named.count * sizeof(rd_kafka_topic_t *)) == NULL)
        return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < named.count; i++) {
        rd_kafka_topic_t *topic;
        HR_TRY(hr_kafka_client_topic(cluster->client, named.items[i].topic, &topic, err));
        hr_buffer_append(&cluster->topics, &topic, sizeof(rd_kafka_topic_t *));
    }
    return HR_OK;
}

void hr_kafka_cluster_close(hr_kafka_cluster *cluster) {
    for (size_t i = 0; i < HR_BUFFER_COUNT(&cluster->topics, rd_kafka_topic_t *); i++)
        rd_kafka_topic_destroy(HR_BUFFER_ITEMS(&cluster->topics, rd_kafka_topic_t *)[i]);
    hr_buffer_free(&cluster->topics);
    hr_kafka_client_close(cluster->client);
    pcre2_match_data_free(cluster->match);
    pcre2_code_free(cluster->pattern);
}

static bool is_internal(const char *topic) {
    return strcmp(topic, "__consumer_offsets") == 0 || strcmp(topic, "__transaction_state") == 0 ||
           strcmp(topic, "__share_group_state") == 0;
}

static hr_status is_wanted(hr_kafka_cluster *cluster, const char *topic, bool *wanted,
                           hr_error *err) {
    if (cluster->pattern == NULL) {
        *wanted = true; /* Only named topics were asked for. */
        return HR_OK;
    }
    const int result = pcre2_match(cluster->pattern, (PCRE2_SPTR)topic, PCRE2_ZERO_TERMINATED, 0, 0,
                                   cluster->match, NULL);
    *wanted = result >= 0 && !is_internal(topic);
    if (result >= PCRE2_ERROR_NOMATCH) return HR_OK;
    return HR_FAIL_QUERY(err, cluster->options->pattern->place, NULL,
                         "subscribePattern takes too much work to match against \"%s\"", topic);
}

static hr_status collect(hr_kafka_cluster *cluster, const rd_kafka_metadata_t *metadata,
                         hr_arena *arena, hr_kafka_listing *out, hr_error *err) {
    const hr_kafka_source_options *options = cluster->options;
    hr_buffer partitions = {.arena = arena};
    for (int i = 0; i < metadata->topic_cnt; i++) {
        const rd_kafka_metadata_topic_t *topic = &metadata->topics[i];
        bool wanted;
        HR_TRY(is_wanted(cluster, topic->topic, &wanted, err));
        if (!wanted || topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
        const char *name = hr_arena_string(arena, hr_text_of(topic->topic));
        if (name == NULL) return HR_FAIL_MEMORY(err);
        if (topic->err != 0) {
            out->problem = topic->err;
            out->topic = name;
        }
        for (int j = 0; j < topic->partition_cnt; j++) {
            const hr_kafka_offset item = {name, topic->partitions[j].id};
            if (!options->assigned ||
                hr_kafka_offsets_find(options->named, name, item.partition) != NULL)
                hr_buffer_append(&partitions, &item, sizeof item);
        }
    }
    if (partitions.failed) return HR_FAIL_MEMORY(err);
    out->partitions = hr_kafka_offsets_in(&partitions);
    hr_kafka_offsets_sort(out->partitions);
    return HR_OK;
}

hr_status hr_kafka_cluster_list(hr_kafka_cluster *cluster, hr_arena *arena, int64_t deadline_us,
                                hr_kafka_listing *out, hr_error *err) {
    const rd_kafka_metadata_t *metadata;
    *out = (hr_kafka_listing){0};
    out->problem = rd_kafka_metadata(cluster->client->handle, cluster->pattern != NULL, NULL,
                                     &metadata, hr_kafka_timeout_ms(deadline_us));
    if (out->problem != 0) return HR_OK;
    const hr_status status = collect(cluster, metadata, arena, out, err);
    rd_kafka_metadata_destroy(metadata);
    return status;
}

rd_kafka_resp_err_t hr_kafka_cluster_look_up(hr_kafka_cluster *cluster, hr_kafka_offsets list,
                                             int64_t deadline_us) {
    if (list.count == 0) return RD_KAFKA_RESP_ERR_NO_ERROR;
    rd_kafka_topic_partition_list_t *query = rd_kafka_topic_partition_list_new((int)list.count);
    for (size_t i = 0; i < list.count; i++) {
        const hr_kafka_offset *item = &list.items[i];
        rd_kafka_topic_partition_list_add(query, item->topic, item->partition)->offset =
            item->offset;
    }
    const rd_kafka_resp_err_t overall = rd_kafka_offsets_for_times(
        cluster->client->handle, query, hr_kafka_timeout_ms(deadline_us));

    rd_kafka_resp_err_t problem = overall;
    for (size_t i = 0; i < list.count; i++) {
        const rd_kafka_topic_partition_t *answer = &query->elems[i];
        rd_kafka_resp_err_t code = overall != 0 ? overall : answer->err;
        if (code == 0 && answer->offset < 0 && list.items[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
        list.items[i].offset = code == 0 ? answer->offset : HR_KAFKA_NO_ANSWER;
        if (code != 0) problem = code;
    }
    rd_kafka_topic_partition_list_destroy(query);
    return problem;
}
