#include "io/kafka/locate.h"

#include <inttypes.h>

/* A topic made just now may not have reached the broker that we ask. */
#define NEW_TOPIC_GRACE_US HR_SECOND

typedef struct search {
    hr_kafka_cluster *cluster;
    hr_kafka_ledger *ledger;
    const hr_kafka_source_options *options;
    hr_arena arena;
    hr_kafka_offsets partitions;
    hr_error *err;
} search;

static const char *shown(const search *self, const hr_kafka_offset *item) {
    return hr_kafka_topic_shown(item->topic, self->options->secret_topics);
}

/* The first of `wanted` that `list` lacks, or NULL. */
static const hr_kafka_offset *first_absent(hr_kafka_offsets wanted, hr_kafka_offsets list) {
    for (size_t i = 0; i < wanted.count; i++)
        if (hr_kafka_offsets_find(list, wanted.items[i].topic, wanted.items[i].partition) == NULL)
            return &wanted.items[i];
    return NULL;
}

static hr_status fail_absent(const search *self, const hr_kafka_offset *absent) {
    hr_kafka_client *client = self->cluster->client;
    rd_kafka_topic_t *topic;
    HR_TRY(hr_kafka_client_topic(client, absent->topic, &topic, self->err));
    const rd_kafka_metadata_t *metadata;
    int partition_count = 0;
    if (rd_kafka_metadata(client->handle, 0, topic, &metadata, 1000) == 0) {
        partition_count = metadata->topic_cnt == 1 ? metadata->topics[0].partition_cnt : 0;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    if (partition_count == 0)
        return hr_kafka_client_fail_topic(client, absent->topic, self->options->secret_topics,
                                          RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, self->err);
    hr_error_set(self->err, HR_ERR_IO, hr_nowhere(), NULL,
                 "Kafka topic \"%s\" has no partition %" PRId32, shown(self, absent),
                 absent->partition);
    return hr_error_hint(self->err, "Its partitions are 0 to %d.", partition_count - 1);
}

static hr_status find_partitions(search *self) {
    hr_kafka_client *client = self->cluster->client;
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    int64_t grace_ends_us = 0;
    for (;;) {
        hr_kafka_listing listing;
        HR_TRY(
            hr_kafka_cluster_list(self->cluster, &self->arena, deadline_us, &listing, self->err));
        if (listing.problem != 0) {
            if (listing.problem != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
                hr_kafka_pause(deadline_us))
                continue;
            if (listing.topic == NULL)
                return hr_kafka_client_fail_unreachable(client, listing.problem, self->err);
            return hr_kafka_client_fail_topic(client, listing.topic, self->options->secret_topics,
                                              listing.problem, self->err);
        }
        self->partitions = listing.partitions;
        const hr_kafka_offset *absent = first_absent(self->options->named, listing.partitions);
        if (absent == NULL) return HR_OK;
        if (grace_ends_us == 0) grace_ends_us = hr_now_us() + NEW_TOPIC_GRACE_US;
        if (!hr_kafka_pause(HR_MIN(grace_ends_us, deadline_us))) return fail_absent(self, absent);
    }
}

/* What `bound` asks for in each partition. */
static hr_status spread(search *self, const hr_kafka_bound *bound, hr_kafka_offsets *out) {
    *out = hr_kafka_offsets_like(&self->arena, self->partitions, bound->everywhere);
    if (self->arena.failed) return HR_FAIL_MEMORY(self->err);
    if (!bound->by_partition) return HR_OK;

    const hr_kafka_offset *unlisted = first_absent(self->partitions, bound->listed);
    const hr_kafka_offset *odd =
        unlisted != NULL ? unlisted : first_absent(bound->listed, self->partitions);
    if (odd != NULL) {
        const bool secret = self->options->secret_topics || bound->option->secret;
        hr_error_set(self->err, HR_ERR_QUERY, bound->option->place,
                     bound->by_time ? "KAFKA_TIMESTAMP_OFFSET_DOES_NOT_MATCH_ASSIGNED"
                                    : "KAFKA_START_OFFSET_DOES_NOT_MATCH_ASSIGNED",
                     "option \"%s\" %s topic \"%s\" partition %" PRId32, bound->option->key,
                     unlisted != NULL ? "leaves out" : "names, but the source does not read,",
                     hr_kafka_topic_shown(odd->topic, secret), odd->partition);
        return hr_error_hint(self->err, "List exactly the partitions that are read.");
    }
    for (size_t i = 0; i < out->count; i++) out->items[i].offset = bound->listed.items[i].offset;
    return HR_OK;
}

/* Retries, since the leaders of a new topic take a moment to be ready. */
static hr_status look_up(search *self, const hr_kafka_bound *bound, hr_kafka_offsets *out) {
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    for (;;) {
        HR_TRY(spread(self, bound, out));
        const rd_kafka_resp_err_t problem =
            hr_kafka_cluster_look_up(self->cluster, *out, deadline_us);
        if (problem == 0) return HR_OK;
        if (!hr_kafka_pause(deadline_us))
            return hr_kafka_client_fail_unreachable(self->cluster->client, problem, self->err);
        hr_kafka_listing refreshed;
        HR_TRY(
            hr_kafka_cluster_list(self->cluster, &self->arena, deadline_us, &refreshed, self->err));
    }
}

/* Leaves offsets, HR_KAFKA_EARLIEST and HR_KAFKA_LATEST. */
static hr_status resolve(search *self, const hr_kafka_bound *bound, bool needs_match,
                         hr_kafka_offsets *out) {
    if (!bound->by_time) return spread(self, bound, out);
    HR_TRY(look_up(self, bound, out));
    for (size_t i = 0; needs_match && i < out->count; i++) {
        if (out->items[i].offset != HR_KAFKA_LATEST) continue;
        hr_error_set(self->err, HR_ERR_DATA, bound->option->place, NULL,
                     "topic \"%s\" partition %" PRId32 " has no record at or after the time in "
                     "option \"%s\"",
                     shown(self, &out->items[i]), out->items[i].partition, bound->option->key);
        return hr_error_hint(self->err, "To start such a partition at its end, set the option "
                                        "startingOffsetsByTimestampStrategy to latest.");
    }
    return HR_OK;
}

static hr_status check_within(const search *self, const hr_kafka_partition *partition,
                              const char *what, int64_t *offset) {
    if (*offset <= partition->end) return HR_OK;
    const int64_t asked = *offset;
    *offset = partition->end;
    return hr_kafka_ledger_lose(self->ledger, "COULD_NOT_READ_OFFSET_RANGE", self->err,
                                "reading is to %s at offset %" PRId64 ", but %s ends at %" PRId64,
                                what, asked, partition->label, partition->end);
}

static hr_status settle(const search *self, hr_kafka_partition *partition, int64_t earliest,
                        int64_t start, int64_t last) {
    if (start >= 0 && last >= 0 && start > last)
        return HR_FAIL_QUERY(self->err, self->options->end.option->place, NULL,
                             "reading %s is to start at offset %" PRId64
                             ", after its end at %" PRId64,
                             partition->label, start, last);
    if (start < 0) start = start == HR_KAFKA_EARLIEST ? earliest : partition->end;
    if (last < 0) last = partition->end;

    if (start < HR_MIN(earliest, last))
        HR_TRY(hr_kafka_ledger_lose_range(self->ledger, "START_OFFSET_RESET", partition, start,
                                          earliest, self->err));
    HR_TRY(check_within(self, partition, "start", &start));
    HR_TRY(check_within(self, partition, "end", &last));
    partition->start = HR_MAX(start, earliest);
    if (self->ledger->bounded) partition->last = HR_MAX(last, partition->start);
    return HR_OK;
}

static hr_status locate(search *self) {
    const hr_kafka_source_options *options = self->options;
    HR_TRY(find_partitions(self));

    /* The ends come last, so that all that was found before lies within them. */
    hr_kafka_offsets starts, lasts, earliest, ends;
    HR_TRY(resolve(self, &options->start, !options->latest_if_no_time, &starts));
    HR_TRY(resolve(self, &options->end, false, &lasts));
    HR_TRY(look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_EARLIEST}, &earliest));
    const int64_t sampled_us = hr_now_us();
    HR_TRY(look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_LATEST}, &ends));

    for (size_t i = 0; i < ends.count; i++) {
        hr_kafka_partition partition;
        HR_TRY(hr_kafka_ledger_draft(self->ledger, &ends.items[i], &partition, self->err));
        partition.end = ends.items[i].offset;
        partition.sampled_us = sampled_us;
        HR_TRY(settle(self, &partition, earliest.items[i].offset, starts.items[i].offset,
                      lasts.items[i].offset));
        HR_TRY(hr_kafka_ledger_add(self->ledger, &partition, self->err));
    }

    const hr_connector_context *connector = &self->ledger->context->connector;
    if (ends.count == 0)
        hr_log(connector->host, HR_LOG_WARNING, "flow \"%s\": no topic at %s matches \"%s\"%s",
               connector->flow, options->settings.brokers, hr_option_shown(options->pattern),
               self->ledger->bounded ? "" : "; waiting for one");
    return HR_OK;
}

hr_status hr_kafka_locate(hr_kafka_cluster *cluster, hr_kafka_ledger *ledger, hr_error *err) {
    search self = {cluster, ledger, ledger->options, .err = err};
    const hr_status status = locate(&self);
    hr_arena_free(&self.arena);
    return status;
}
