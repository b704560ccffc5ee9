#include "io/kafka/topics.h"

#include "io/kafka/errand.h"

#define CHANGE_TIMEOUT_US (15 * HR_SECOND)
#define TRIM_TIMEOUT_US HR_SECOND /* A flow's next checkpoint waits for it. */

static hr_status refuse(const hr_kafka_errand *errand, hr_kafka_own_topic topic, const char *verb,
                        rd_kafka_resp_err_t code, hr_error *err) {
    if (code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT ||
        code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
        return hr_kafka_client_fail_unreachable(errand->client, code, err);
    (void)HR_FAIL(err, HR_ERR_IO, "cannot %s Kafka topic \"%s\" at %s: %s", verb, topic.name,
                  topic.settings->brokers, rd_kafka_err2str(code));
    return hr_error_hint(err, "A group needs all rights on the topics whose names start with "
                              "\"" HR_KAFKA_OWN_PREFIX "\".");
}

static rd_kafka_resp_err_t outcome_of(const rd_kafka_topic_result_t **results, size_t count) {
    return count == 1 ? rd_kafka_topic_result_error(results[0]) : RD_KAFKA_RESP_ERR__BAD_MSG;
}

/* 0 if it has its partitions, and each has a leader. */
static rd_kafka_resp_err_t examine(hr_kafka_client *client, hr_kafka_own_topic topic,
                                   int64_t deadline_us) {
    rd_kafka_topic_t *handle = rd_kafka_topic_new(client->handle, topic.name, NULL);
    if (handle == NULL) return rd_kafka_last_error();
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t code =
        hr_kafka_client_metadata(client, false, handle, deadline_us, &metadata);
    rd_kafka_topic_destroy(handle);
    if (code != 0) return code;
    const rd_kafka_metadata_topic_t *found = metadata->topics;
    code = metadata->topic_cnt == 1 ? found->err : RD_KAFKA_RESP_ERR__BAD_MSG;
    if (code == 0 && (uint32_t)found->partition_cnt != topic.partition_count)
        code = RD_KAFKA_RESP_ERR_INVALID_PARTITIONS;
    for (int i = 0; code == 0 && i < found->partition_cnt; i++)
        if (found->partitions[i].leader < 0) code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    rd_kafka_metadata_destroy(metadata);
    return code;
}

static rd_kafka_resp_err_t create(hr_kafka_errand *errand, hr_kafka_own_topic topic,
                                  int64_t deadline_us) {
    static const char *const configs[][2] = {{"cleanup.policy", "delete"},
                                             {"retention.ms", "-1"},
                                             {"retention.bytes", "-1"},
                                             /* Only whole segments free their disk space. */
                                             {"segment.bytes", "67108864"},
                                             {"max.message.bytes", HR_KAFKA_OWN_RECORD_BYTES}};
    /* With as many replicas as the cluster's default. */
    rd_kafka_NewTopic_t *wanted =
        rd_kafka_NewTopic_new(topic.name, (int)topic.partition_count, -1, NULL, 0);
    for (size_t i = 0; i < HR_COUNT_OF(configs); i++)
        rd_kafka_NewTopic_set_config(wanted, configs[i][0], configs[i][1]);
    rd_kafka_CreateTopics(errand->client->handle, &wanted, 1, errand->options, errand->queue);
    rd_kafka_NewTopic_destroy(wanted);
    rd_kafka_resp_err_t code = hr_kafka_errand_await(errand, deadline_us);
    if (code != 0) return code;
    size_t count;
    const rd_kafka_topic_result_t **results = rd_kafka_CreateTopics_result_topics(
        rd_kafka_event_CreateTopics_result(errand->answer), &count);
    code = outcome_of(results, count);
    if (code != 0 && code != RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return code;
    while ((code = examine(errand->client, topic, deadline_us)) != 0 && hr_kafka_pause(deadline_us))
        continue;
    return code;
}

hr_status hr_kafka_topic_create(hr_kafka_own_topic topic, hr_error *err) {
    hr_kafka_errand errand;
    HR_TRY(hr_kafka_errand_begin(topic.settings, &errand, err));
    rd_kafka_resp_err_t code =
        examine(errand.client, topic, hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
        code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE)
        code = create(&errand, topic, hr_now_us() + CHANGE_TIMEOUT_US);
    const hr_status status = code == 0 ? HR_OK : refuse(&errand, topic, "create", code, err);
    hr_kafka_errand_end(&errand);
    return status;
}

hr_status hr_kafka_topic_delete(hr_kafka_own_topic topic, hr_error *err) {
    hr_kafka_errand errand;
    HR_TRY(hr_kafka_errand_begin(topic.settings, &errand, err));
    rd_kafka_DeleteTopic_t *unwanted = rd_kafka_DeleteTopic_new(topic.name);
    rd_kafka_DeleteTopics(errand.client->handle, &unwanted, 1, errand.options, errand.queue);
    rd_kafka_DeleteTopic_destroy(unwanted);
    rd_kafka_resp_err_t code = hr_kafka_errand_await(&errand, hr_now_us() + CHANGE_TIMEOUT_US);
    if (code == 0) {
        size_t count;
        const rd_kafka_topic_result_t **results = rd_kafka_DeleteTopics_result_topics(
            rd_kafka_event_DeleteTopics_result(errand.answer), &count);
        code = outcome_of(results, count);
    }
    const hr_status status = code == 0 || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
                                 ? HR_OK
                                 : refuse(&errand, topic, "delete", code, err);
    hr_kafka_errand_end(&errand);
    return status;
}

hr_status hr_kafka_topic_trim(hr_kafka_own_topic topic, int32_t partition, int64_t offset,
                              hr_error *err) {
    hr_kafka_errand errand;
    HR_TRY(hr_kafka_errand_begin(topic.settings, &errand, err));
    rd_kafka_topic_partition_list_t *before = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(before, topic.name, partition)->offset = offset;
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(before);
    rd_kafka_DeleteRecords(errand.client->handle, &request, 1, errand.options, errand.queue);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(before);
    rd_kafka_resp_err_t code = hr_kafka_errand_await(&errand, hr_now_us() + TRIM_TIMEOUT_US);
    if (code == 0) {
        const rd_kafka_topic_partition_list_t *after = rd_kafka_DeleteRecords_result_offsets(
            rd_kafka_event_DeleteRecords_result(errand.answer));
        code = after->cnt == 1 ? after->elems[0].err : RD_KAFKA_RESP_ERR__BAD_MSG;
    }
    const hr_status status = code == 0 ? HR_OK : refuse(&errand, topic, "trim", code, err);
    hr_kafka_errand_end(&errand);
    return status;
}
