#include "io/kafka/marker.h"

#include "io/kafka/errand.h"

#include <inttypes.h>
#include <stdio.h>

#include "kernel/base/machine.h"

hr_status hr_kafka_token_new(hr_kafka_token *out, hr_error *err) {
    uint64_t bits[2];
    HR_TRY(hr_machine_random(bits, sizeof bits, err));
    (void)snprintf(out->text, sizeof out->text, "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    return HR_OK;
}

static rd_kafka_topic_partition_list_t *as_offsets(const hr_kafka_marker *marker,
                                                   const hr_kafka_token *token) {
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_t *entry =
        rd_kafka_topic_partition_list_add(offsets, marker->topic, 0);
    entry->offset = 0;
    entry->metadata_size = strlen(token->text);
    entry->metadata = rd_kafka_mem_malloc(NULL, entry->metadata_size); /* The list frees it. */
    memcpy(entry->metadata, token->text, entry->metadata_size);
    return offsets;
}

/* The offsets in the answer about one group, and the first error among them. */
static rd_kafka_resp_err_t open_result(const rd_kafka_group_result_t **groups, size_t count,
                                       const rd_kafka_topic_partition_list_t **out) {
    if (count != 1) return RD_KAFKA_RESP_ERR__BAD_MSG;
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_group_result_error(groups[0]));
    *out = rd_kafka_group_result_partitions(groups[0]);
    for (int i = 0; code == 0 && *out != NULL && i < (*out)->cnt; i++) code = (*out)->elems[i].err;
    return code;
}

rd_kafka_resp_err_t hr_kafka_marker_set(const hr_kafka_marker *marker, const hr_kafka_token *token,
                                        int64_t deadline_us) {
    hr_kafka_errand trip;
    if (hr_kafka_errand_begin(marker->settings, &trip, &(hr_error){0}) != HR_OK)
        return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    rd_kafka_topic_partition_list_t *offsets = as_offsets(marker, token);
    rd_kafka_AlterConsumerGroupOffsets_t *request =
        rd_kafka_AlterConsumerGroupOffsets_new(marker->group, offsets);
    rd_kafka_AlterConsumerGroupOffsets(trip.client->handle, &request, 1, trip.options, trip.queue);
    rd_kafka_AlterConsumerGroupOffsets_destroy(request);
    rd_kafka_topic_partition_list_destroy(offsets);

    rd_kafka_resp_err_t code = hr_kafka_errand_await(&trip, deadline_us);
    if (code == 0) {
        size_t count;
        const rd_kafka_group_result_t **groups = rd_kafka_AlterConsumerGroupOffsets_result_groups(
            rd_kafka_event_AlterConsumerGroupOffsets_result(trip.answer), &count);
        const rd_kafka_topic_partition_list_t *altered;
        code = open_result(groups, count, &altered);
    }
    hr_kafka_errand_end(&trip);
    return code;
}

rd_kafka_error_t *hr_kafka_marker_attach(const hr_kafka_marker *marker, const hr_kafka_token *token,
                                         int64_t deadline_us) {
    rd_kafka_topic_partition_list_t *offsets = as_offsets(marker, token);
    rd_kafka_consumer_group_metadata_t *group = rd_kafka_consumer_group_metadata_new(marker->group);
    rd_kafka_error_t *error = rd_kafka_send_offsets_to_transaction(
        marker->client->handle, offsets, group, hr_kafka_timeout_ms(deadline_us));
    rd_kafka_consumer_group_metadata_destroy(group);
    rd_kafka_topic_partition_list_destroy(offsets);
    return error;
}

static bool holds(const rd_kafka_topic_partition_list_t *offsets, const hr_kafka_token *token) {
    for (int i = 0; offsets != NULL && i < offsets->cnt; i++) {
        const hr_text metadata = {offsets->elems[i].metadata, offsets->elems[i].metadata_size};
        if (hr_text_equal(metadata, hr_text_of(token->text))) return true;
    }
    return false;
}

rd_kafka_resp_err_t hr_kafka_marker_find(const hr_kafka_marker *marker,
                                         const hr_kafka_token *tokens, size_t count,
                                         int64_t deadline_us, size_t *found) {
    hr_kafka_errand trip;
    if (hr_kafka_errand_begin(marker->settings, &trip, &(hr_error){0}) != HR_OK)
        return RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    rd_kafka_ListConsumerGroupOffsets_t *request =
        rd_kafka_ListConsumerGroupOffsets_new(marker->group, NULL);
    rd_kafka_error_destroy(rd_kafka_AdminOptions_set_require_stable_offsets(trip.options, 1));
    rd_kafka_ListConsumerGroupOffsets(trip.client->handle, &request, 1, trip.options, trip.queue);
    rd_kafka_ListConsumerGroupOffsets_destroy(request);

    rd_kafka_resp_err_t code = hr_kafka_errand_await(&trip, deadline_us);
    if (code == 0) {
        size_t group_count;
        const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
            rd_kafka_event_ListConsumerGroupOffsets_result(trip.answer), &group_count);
        const rd_kafka_topic_partition_list_t *offsets = NULL;
        code = open_result(groups, group_count, &offsets);
        for (*found = 0; *found < count && !holds(offsets, &tokens[*found]);) ++*found;
    }
    hr_kafka_errand_end(&trip);
    return code;
}
