#include "io/kafka/cluster.h"

#include <stdlib.h>

#include "io/kafka/topics.h"

#define PROBE_POLL_MS 5
#define HAS_TOPIC_IDS (RD_KAFKA_VERSION >= 0x020300ff)

hr_status hr_kafka_cluster_open(hr_kafka_cluster *cluster, const hr_kafka_source_options *options,
                                bool sees_uncommitted, hr_error *err) {
    cluster->options = options;
    const hr_kafka_client_config config = {
        .settings = &options->settings, .sees_uncommitted = sees_uncommitted, .probes = true};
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
           strcmp(topic, "__share_group_state") == 0 ||
           strncmp(topic, HR_KAFKA_OWN_PREFIX, strlen(HR_KAFKA_OWN_PREFIX)) == 0;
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
            if (!hr_shard_has_partition(options->shard, item.partition)) continue;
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

#if HAS_TOPIC_IDS
static void note_topic_id(const rd_kafka_TopicDescription_t *topic, hr_kafka_offsets partitions) {
    const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(topic);
    if (rd_kafka_TopicDescription_error(topic) != NULL || id == NULL) return;
    const int64_t hash =
        (rd_kafka_Uuid_most_significant_bits(id) ^ rd_kafka_Uuid_least_significant_bits(id)) &
        INT64_MAX;
    size_t count = 0;
    rd_kafka_TopicDescription_partitions(topic, &count);
    for (size_t i = 0; i < count; i++) {
        hr_kafka_offset *item =
            hr_kafka_offsets_find(partitions, rd_kafka_TopicDescription_name(topic), (int32_t)i);
        if (item != NULL) item->offset = hash;
    }
}

/* Without an answer the ids stay unknown, as they are for older brokers. */
static hr_status identify(hr_kafka_client *client, const rd_kafka_metadata_t *metadata,
                          hr_arena *arena, hr_kafka_offsets partitions, int64_t deadline_us,
                          hr_error *err) {
    const char **names = HR_ARENA_ARRAY(arena, const char *, partitions.count);
    if (names == NULL) return HR_FAIL_MEMORY(err);
    size_t count = 0;
    for (size_t i = 0; i < partitions.count; i++)
        if (count == 0 || names[count - 1] != partitions.items[i].topic)
            names[count++] = partitions.items[i].topic;
    if (count == 0 || metadata->broker_cnt == 0) return HR_OK;

    rd_kafka_TopicCollection_t *topics = rd_kafka_TopicCollection_of_topic_names(names, count);
    rd_kafka_AdminOptions_t *options = hr_kafka_client_admin_options(client, deadline_us);
    /* Any broker knows, and the default is to wait for a controller, which a cluster may not name.
     */
    const int32_t answering = metadata->orig_broker_id; /* Negative for a bootstrap address. */
    rd_kafka_AdminOptions_set_broker(options, answering >= 0 ? answering : metadata->brokers[0].id,
                                     NULL, 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->handle);
    rd_kafka_DescribeTopics(client->handle, topics, options, queue);
    rd_kafka_AdminOptions_destroy(options);
    rd_kafka_TopicCollection_destroy(topics);
    rd_kafka_event_t *answer;
    if (hr_kafka_await_answer(queue, -1, &answer) != 0) return HR_OK;
    const rd_kafka_TopicDescription_t **described =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(answer), &count);
    for (size_t i = 0; i < count; i++) note_topic_id(described[i], partitions);
    rd_kafka_event_destroy(answer);
    return HR_OK;
}
#endif

hr_status hr_kafka_cluster_list(hr_kafka_cluster *cluster, hr_arena *arena, int64_t deadline_us,
                                hr_kafka_listing *out, hr_error *err) {
    const rd_kafka_metadata_t *metadata;
    *out = (hr_kafka_listing){0};
    out->problem = hr_kafka_client_metadata(cluster->client, cluster->pattern != NULL, NULL,
                                            deadline_us, &metadata);
    if (out->problem != 0) return hr_kafka_client_check(cluster->client, err);
    hr_status status = collect(cluster, metadata, arena, out, err);
#if HAS_TOPIC_IDS
    if (status == HR_OK)
        status = identify(cluster->client, metadata, arena, out->partitions, deadline_us, err);
#endif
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

typedef struct probe {
    hr_kafka_client *client;
    rd_kafka_queue_t *queue;
    hr_kafka_point *points;
    rd_kafka_topic_t **topics; /* For each point, while it is being fetched. */
    size_t count, unanswered;
} probe;

static void stop_fetching(probe *self, size_t index) {
    if (self->topics[index] == NULL) return;
    rd_kafka_consume_stop(self->topics[index], self->points[index].next.partition);
    rd_kafka_topic_destroy(self->topics[index]);
    self->topics[index] = NULL;
    self->unanswered--;
}

/* False if the message answers nothing that is open. */
static bool take_answer(probe *self, const rd_kafka_message_t *message) {
    if (message->rkt == NULL) return false;
    const hr_kafka_offset which = {rd_kafka_topic_name(message->rkt), message->partition};
    hr_kafka_point *point =
        bsearch(&which, self->points, self->count, sizeof *point, hr_kafka_offset_compare);
    if (point == NULL || self->topics[point - self->points] == NULL) return false;
    /* An error that lasts is for the partition's reader to report. */
    point->identity.witness = message->err == 0 ? message->offset : HR_KAFKA_NO_WITNESS;
    point->identity.fingerprint = message->err == 0 ? hr_kafka_fingerprint(message) : 0;
    stop_fetching(self, (size_t)(point - self->points));
    return true;
}

static hr_status run_probe(probe *self, hr_error *err) {
    for (size_t i = 0; i < self->count; i++) {
        const hr_kafka_point *point = &self->points[i];
        if (point->identity.witness == HR_KAFKA_NO_WITNESS) continue;
        HR_TRY(hr_kafka_client_topic(self->client, point->next.topic, &self->topics[i], err));
        self->unanswered++;
        if (rd_kafka_consume_start_queue(self->topics[i], point->next.partition,
                                         point->identity.witness, self->queue) != 0)
            return HR_FAIL(err, HR_ERR_IO, "cannot read from Kafka: %s",
                           rd_kafka_err2str(rd_kafka_last_error()));
    }
    for (int64_t heard_us = hr_now_us(); self->unanswered > 0;) {
        rd_kafka_message_t *message = rd_kafka_consume_queue(self->queue, PROBE_POLL_MS);
        if (message != NULL) {
            if (take_answer(self, message)) heard_us = hr_now_us();
            rd_kafka_message_destroy(message);
        } else {
            hr_kafka_client_wake(self->client); /* It may have found the queue full. */
        }
        if (hr_now_us() - heard_us >= HR_KAFKA_OPEN_TIMEOUT_US)
            return hr_kafka_client_fail_unreachable(self->client, RD_KAFKA_RESP_ERR__TIMED_OUT,
                                                    err);
    }
    return HR_OK;
}

hr_status hr_kafka_cluster_probe(hr_kafka_cluster *cluster, hr_kafka_point *points, size_t count,
                                 hr_error *err) {
    if (count == 0) return HR_OK;
    probe self = {cluster->client, NULL, points, HR_NEW(rd_kafka_topic_t *, count), count};
    if (self.topics == NULL) return HR_FAIL_MEMORY(err);
    self.queue = rd_kafka_queue_new(cluster->client->handle);
    const hr_status status = run_probe(&self, err);
    for (size_t i = 0; i < count; i++) stop_fetching(&self, i);
    rd_kafka_queue_destroy(self.queue);
    hr_free((void *)self.topics);
    return status;
}
