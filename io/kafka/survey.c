#include "io/kafka/survey.h"

#include "kernel/base/shared.h"

#include <inttypes.h>

/* A topic made just now may not have reached the broker that we ask. */
#define NEW_TOPIC_GRACE_US HR_SECOND

/* The first of `wanted` that `list` lacks, or NULL. */
static const hr_kafka_offset *first_absent(hr_kafka_offsets wanted, hr_kafka_offsets list) {
    for (size_t i = 0; i < wanted.count; i++)
        if (hr_kafka_offsets_find(list, wanted.items[i].topic, wanted.items[i].partition) == NULL)
            return &wanted.items[i];
    return NULL;
}

static hr_status fail_absent(const hr_kafka_survey *self, const hr_kafka_offset *absent,
                             hr_error *err) {
    hr_kafka_client *client = self->cluster->client;
    rd_kafka_topic_t *topic;
    HR_TRY(hr_kafka_client_topic(client, absent->topic, &topic, err));
    const rd_kafka_metadata_t *metadata;
    int partition_count = 0;
    if (rd_kafka_metadata(client->handle, 0, topic, &metadata, 1000) == 0) {
        partition_count = metadata->topic_cnt == 1 ? metadata->topics[0].partition_cnt : 0;
        rd_kafka_metadata_destroy(metadata);
    }
    rd_kafka_topic_destroy(topic);
    if (partition_count == 0)
        return hr_kafka_client_fail_topic(client, absent->topic, self->judge.options->secret_topics,
                                          RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, err);
    hr_error_set(err, HR_ERR_IO, hr_nowhere(), NULL, "Kafka topic \"%s\" has no partition %" PRId32,
                 hr_kafka_topic_shown(absent->topic, self->judge.options->secret_topics),
                 absent->partition);
    return hr_error_hint(err, "Its partitions are 0 to %d.", partition_count - 1);
}

/* A named topic or partition that has to exist and does not, or NULL. */
static const hr_kafka_offset *first_mistaken(const hr_kafka_survey *self,
                                             const hr_kafka_position *stored) {
    const hr_kafka_source_options *options = self->judge.options;
    if (self->awaits_topics || (stored != NULL && stored->subscription == options->subscription))
        return NULL;
    for (size_t i = 0; i < options->named.count; i++) {
        const hr_kafka_offset *named = &options->named.items[i];
        if (hr_shard_has_partition(options->shard, named->partition) &&
            hr_kafka_offsets_find(self->partitions, named->topic, named->partition) == NULL &&
            (stored == NULL ||
             hr_kafka_position_find(stored, named->topic, named->partition) == NULL))
            return named;
    }
    return NULL;
}

static bool lacks_any(const hr_kafka_survey *self, const hr_kafka_position *stored) {
    if (stored == NULL || stored->subscription != self->judge.options->subscription) return false;
    size_t found = 0;
    for (size_t i = 0; i < self->partitions.count; i++) {
        const hr_kafka_offset *item = &self->partitions.items[i];
        found += hr_kafka_position_find(stored, item->topic, item->partition) != NULL;
    }
    return found < stored->count;
}

hr_status hr_kafka_survey_list(hr_kafka_survey *self, const hr_kafka_position *stored,
                               hr_error *err) {
    hr_kafka_client *client = self->cluster->client;
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    int64_t grace_ends_us = 0;
    for (;;) {
        hr_kafka_listing listing;
        HR_TRY(hr_kafka_cluster_list(self->cluster, &self->arena, deadline_us, &listing, err));
        if (listing.problem != 0) {
            if (listing.problem != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
                hr_kafka_pause(deadline_us))
                continue;
            if (listing.topic == NULL)
                return hr_kafka_client_fail_unreachable(client, listing.problem, err);
            return hr_kafka_client_fail_topic(
                client, listing.topic, self->judge.options->secret_topics, listing.problem, err);
        }
        self->partitions = listing.partitions;
        const hr_kafka_offset *absent = first_mistaken(self, stored);
        if (absent == NULL && !lacks_any(self, stored)) return HR_OK;
        if (grace_ends_us == 0) grace_ends_us = hr_now_us() + NEW_TOPIC_GRACE_US;
        if (!hr_kafka_pause(HR_MIN(grace_ends_us, deadline_us)))
            return absent == NULL ? HR_OK : fail_absent(self, absent, err);
    }
}

/* What `bound` asks for in each partition. */
static hr_status spread(hr_kafka_survey *self, const hr_kafka_bound *bound, hr_kafka_offsets *out,
                        hr_error *err) {
    *out = hr_kafka_offsets_like(&self->arena, self->partitions, bound->everywhere);
    if (self->arena.failed) return HR_FAIL_MEMORY(err);
    if (!bound->by_partition) return HR_OK;

    const hr_kafka_offset *unlisted = first_absent(self->partitions, bound->listed);
    const hr_kafka_offset *odd = unlisted;
    if (odd == NULL && !self->awaits_topics) odd = first_absent(bound->listed, self->partitions);
    if (odd != NULL) {
        const bool secret = self->judge.options->secret_topics || bound->option->secret;
        hr_error_set(err, HR_ERR_QUERY, bound->option->place,
                     bound->by_time ? "KAFKA_TIMESTAMP_OFFSET_DOES_NOT_MATCH_ASSIGNED"
                                    : "KAFKA_START_OFFSET_DOES_NOT_MATCH_ASSIGNED",
                     "option \"%s\" %s topic \"%s\" partition %" PRId32, bound->option->key,
                     unlisted != NULL ? "leaves out" : "names, but the source does not read,",
                     hr_kafka_topic_shown(odd->topic, secret), odd->partition);
        return hr_error_hint(err, "List exactly the partitions that are read.");
    }
    for (hr_kafka_offset *item = out->items; item < out->items + out->count; item++)
        item->offset = hr_kafka_offsets_find(bound->listed, item->topic, item->partition)->offset;
    return HR_OK;
}

/* Retries, since the leaders of a new topic take a moment to be ready. */
static hr_status look_up(hr_kafka_survey *self, const hr_kafka_bound *bound, hr_kafka_offsets *out,
                         hr_error *err) {
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    for (;;) {
        HR_TRY(spread(self, bound, out, err));
        const rd_kafka_resp_err_t problem =
            hr_kafka_cluster_look_up(self->cluster, *out, deadline_us);
        if (problem == 0) return HR_OK;
        if (!hr_kafka_pause(deadline_us))
            return hr_kafka_client_fail_unreachable(self->cluster->client, problem, err);
        hr_kafka_listing refreshed;
        HR_TRY(hr_kafka_cluster_list(self->cluster, &self->arena, deadline_us, &refreshed, err));
    }
}

static hr_status await_ends(hr_kafka_survey *self, hr_kafka_offsets wanted, hr_error *err) {
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    size_t reached = 0;
    do {
        hr_kafka_offsets ends;
        HR_TRY(look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_LATEST}, &ends, err));
        while (reached < wanted.count && ends.items[reached].offset >= wanted.items[reached].offset)
            reached++;
        if (reached == wanted.count) return HR_OK;
    } while (hr_kafka_pause(deadline_us));
    (void)HR_FAIL(
        err, HR_ERR_OUTAGE,
        "an open transaction in Kafka %s may hide rows that the flows before this one wrote",
        hr_kafka_label_of(&wanted.items[reached], self->judge.options->secret_topics).text);
    return hr_error_hint(err, "Run again when it has been committed, or has timed out.");
}

hr_status hr_kafka_survey_await_transactions(hr_kafka_survey *self, hr_error *err) {
    hr_kafka_cluster *usual = self->cluster, eager = {0};
    hr_kafka_offsets wanted;
    hr_status status = hr_kafka_cluster_open(&eager, usual->options, true, err);
    self->cluster = &eager;
    if (status == HR_OK)
        status = look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_LATEST}, &wanted, err);
    self->cluster = usual;
    hr_kafka_cluster_close(&eager);
    return status == HR_OK ? await_ends(self, wanted, err) : status;
}

hr_status hr_kafka_survey_resolve(hr_kafka_survey *self, const hr_kafka_bound *bound,
                                  hr_kafka_offsets *out, hr_error *err) {
    return bound->by_time ? look_up(self, bound, out, err) : spread(self, bound, out, err);
}

hr_status hr_kafka_survey_measure(hr_kafka_survey *self, hr_error *err) {
    HR_TRY(look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_EARLIEST}, &self->earliest, err));
    self->sampled_us = hr_now_us();
    return look_up(self, &(hr_kafka_bound){.everywhere = HR_KAFKA_LATEST}, &self->ends, err);
}

/* The ends in one cluster that some flow has been pinned with. */
typedef struct agreement {
    pthread_mutex_t lock;
    hr_arena arena;
    /* Sorted. HR_KAFKA_ANY_PARTITION says that the topic had no partitions but those here. */
    hr_buffer ends;
} agreement;

static hr_status create_agreement(HR_UNUSED const void *argument, void **object, hr_error *err) {
    agreement *agreed = HR_NEW(agreement, 1);
    if (agreed == NULL) return HR_FAIL_MEMORY(err);
    pthread_mutex_init(&agreed->lock, NULL);
    agreed->ends.arena = &agreed->arena;
    *object = agreed;
    return HR_OK;
}

static void destroy_agreement(void *object) {
    agreement *agreed = object;
    pthread_mutex_destroy(&agreed->lock);
    hr_arena_free(&agreed->arena);
    hr_free(agreed);
}

static bool merge(agreement *agreed, hr_kafka_offsets ends, bool has_whole_topics) {
    const size_t known_count = hr_kafka_offsets_in(&agreed->ends).count;
    for (hr_kafka_offset *end = ends.items; end < ends.items + ends.count; end++) {
        const hr_kafka_offsets known = {hr_kafka_offsets_in(&agreed->ends).items, known_count};
        const hr_kafka_offset *first = hr_kafka_offsets_find(known, end->topic, end->partition);
        const bool is_whole =
            hr_kafka_offsets_find(known, end->topic, HR_KAFKA_ANY_PARTITION) != NULL;
        if (first != NULL || is_whole) end->offset = first != NULL ? first->offset : 0;
        if (is_whole) continue;

        hr_kafka_offset added = *end;
        added.topic = hr_arena_string(&agreed->arena, hr_text_of(end->topic));
        if (added.topic == NULL) return false;
        if (first == NULL) hr_buffer_append(&agreed->ends, &added, sizeof added);
        added.partition = HR_KAFKA_ANY_PARTITION;
        if (has_whole_topics && end->partition == 0)
            hr_buffer_append(&agreed->ends, &added, sizeof added);
    }
    hr_kafka_offsets_sort(hr_kafka_offsets_in(&agreed->ends));
    return !agreed->ends.failed;
}

hr_status hr_kafka_survey_agree(hr_kafka_survey *self, hr_shared *shared, hr_kafka_offsets *out,
                                hr_error *err) {
    static const hr_shared_kind kind = {create_agreement, destroy_agreement};
    *out = hr_kafka_offsets_like(&self->arena, self->ends, 0);
    if (self->arena.failed) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < out->count; i++) out->items[i].offset = self->ends.items[i].offset;

    /* Two flows may spell one cluster's address differently. */
    rd_kafka_t *handle = self->cluster->client->handle;
    char *cluster_id = rd_kafka_clusterid(handle, 0);
    const char *servers =
        hr_option_text(self->cluster->client->properties, "bootstrap.servers", "");
    void *object;
    const hr_status status = hr_shared_acquire(
        shared, &kind, hr_text_of(cluster_id != NULL ? cluster_id : servers), NULL, &object, err);
    if (cluster_id != NULL) rd_kafka_mem_free(handle, cluster_id);
    HR_TRY(status);

    agreement *agreed = object;
    pthread_mutex_lock(&agreed->lock);
    const bool is_merged =
        !agreed->arena.failed && merge(agreed, *out, !self->judge.options->assigned);
    pthread_mutex_unlock(&agreed->lock);
    return is_merged ? HR_OK : HR_FAIL_MEMORY(err);
}
