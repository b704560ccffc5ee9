#include "io/kafka/monitor.h"

#include <inttypes.h>

#include "kernel/base/thread.h"

#define REQUEST_TIMEOUT_US (2 * HR_SECOND)
#define FAST_ROUND_US (200 * HR_MILLISECOND)
#define SLOW_ROUND_US HR_SECOND
#define LISTING_INTERVAL_US HR_SECOND
#define PATTERN_LISTING_INTERVAL_US (2 * HR_SECOND) /* It takes in all of the cluster's topics. */
/* One broker's word is not enough: its metadata may be stale. */
#define DELETED_AFTER_US (2 * HR_SECOND)

struct hr_kafka_monitor {
    hr_kafka_cluster *cluster;
    hr_kafka_ledger *ledger;
    hr_thread thread;

    pthread_mutex_t lock; /* Guards this group. */
    hr_cond changed;
    bool stopping, nudged, troubled;
    uint64_t rounds_begun, rounds_ended;

    /* The thread's own. */
    hr_arena scratch;
    rd_kafka_resp_err_t problem; /* Of this round. */
    int64_t next_listing_us;
    hr_kafka_outage outage;
};

static int64_t request_deadline(void) { return hr_now_us() + REQUEST_TIMEOUT_US; }

static bool look_up(hr_kafka_monitor *monitor, hr_kafka_offsets list) {
    const rd_kafka_resp_err_t problem =
        hr_kafka_cluster_look_up(monitor->cluster, list, request_deadline());
    if (problem != 0) monitor->problem = problem;
    return problem == 0;
}

static bool look_up_one(hr_kafka_monitor *monitor, const hr_kafka_partition *partition,
                        int64_t which, int64_t *offset) {
    hr_kafka_offset item = {partition->topic, partition->id, which};
    const bool found = look_up(monitor, (hr_kafka_offsets){&item, 1});
    *offset = item.offset;
    return found;
}

/* Left to itself, a lane's consumer takes up to ten seconds to learn of a new partition. */
static hr_status introduce(hr_kafka_client *consumer, const char *name, hr_error *err) {
    rd_kafka_topic_t *topic;
    HR_TRY(hr_kafka_client_topic(consumer, name, &topic, err));
    hr_kafka_client_find_leaders(consumer, topic);
    rd_kafka_topic_destroy(topic);
    return HR_OK;
}

/* `added` is sorted. Whatever cannot be added now turns up in the next listing. */
static hr_status add_partitions(hr_kafka_monitor *monitor, hr_kafka_offsets added, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    const uint32_t lane_count = ledger->context->connector.lane_count;
    if (added.count == 0 || !look_up(monitor, added)) return HR_OK;
    for (size_t i = 0; i < added.count; i++) {
        const hr_kafka_offset *item = &added.items[i];
        hr_kafka_partition partition;
        HR_TRY(hr_kafka_ledger_draft(ledger, item, &partition, err));
        partition.start = partition.end = item->offset;
        HR_TRY(hr_kafka_check_added(&ledger->judge, partition.label, item->offset, err));
        hr_kafka_client *consumer;
        HR_TRY(hr_kafka_ledger_next_consumer(ledger, &consumer, err));
        const bool has_met = i >= lane_count && added.items[i - lane_count].topic == item->topic;
        if (!has_met) HR_TRY(introduce(consumer, item->topic, err));
        HR_TRY(hr_kafka_ledger_add(ledger, &partition, err));
    }
    hr_kafka_ledger_announce(ledger, true);
    return HR_OK;
}

/* The log is a new one, or has lost its tail. Reading it from its start loses nothing more. */
static hr_status start_over(hr_kafka_monitor *monitor, size_t index, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, index);
    int64_t earliest;
    if (!look_up_one(monitor, partition, HR_KAFKA_EARLIEST, &earliest)) return HR_OK;
    const hr_kafka_lane *lane = &ledger->lanes[index % ledger->context->connector.lane_count];
    HR_TRY(introduce(lane->consumer, partition->topic, err));
    hr_kafka_ledger_restart(ledger, index, earliest, true);
    return HR_OK;
}

static hr_status note_presence(hr_kafka_monitor *monitor, size_t index, bool listed,
                               hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, index);
    const int64_t now_us = hr_now_us();
    const int64_t since_us =
        partition->missing_since_us != 0 ? partition->missing_since_us : now_us;
    const bool deleted = !listed && !partition->deleted && now_us - since_us >= DELETED_AFTER_US;
    if (deleted) HR_TRY(hr_kafka_lose_partition(&ledger->judge, partition->label, err));

    pthread_mutex_lock(&ledger->lock);
    partition->missing_since_us = listed ? 0 : since_us;
    partition->deleted |= deleted;
    pthread_mutex_unlock(&ledger->lock);
    if (deleted) hr_kafka_ledger_announce(ledger, true);
    return listed && partition->deleted ? start_over(monitor, index, err) : HR_OK;
}

static hr_status note_topic_id(hr_kafka_monitor *monitor, size_t index, int64_t topic_id,
                               hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, index);
    if (topic_id == 0 || topic_id == partition->identity.topic_id) return HR_OK;
    if (partition->identity.topic_id != 0) {
        HR_TRY(hr_kafka_lose_topic(&ledger->judge, partition->label, err));
        return start_over(monitor, index, err);
    }
    pthread_mutex_lock(&ledger->lock);
    partition->identity.topic_id = topic_id;
    pthread_mutex_unlock(&ledger->lock);
    return HR_OK;
}

static hr_status review_partitions(hr_kafka_monitor *monitor, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    hr_kafka_listing listing;
    HR_TRY(hr_kafka_cluster_list(monitor->cluster, &monitor->scratch, request_deadline(), &listing,
                                 err));
    if (listing.problem == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED && listing.topic != NULL)
        return hr_kafka_client_fail_topic(monitor->cluster->client, listing.topic,
                                          ledger->options->secret_topics, listing.problem, err);
    if ((monitor->problem = listing.problem) != 0) return HR_OK;

    for (size_t i = 0; i < hr_kafka_ledger_count(ledger); i++) {
        const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        hr_kafka_offset *listed =
            hr_kafka_offsets_find(listing.partitions, partition->topic, partition->id);
        HR_TRY(note_presence(monitor, i, listed != NULL, err));
        if (listed == NULL) continue;
        HR_TRY(note_topic_id(monitor, i, listed->offset, err));
        listed->offset = HR_KAFKA_NO_ANSWER; /* Marks it as known. */
    }
    if (ledger->bounded) return HR_OK;

    hr_kafka_offsets added = {listing.partitions.items, 0};
    for (size_t i = 0; i < listing.partitions.count; i++) {
        const hr_kafka_offset item = listing.partitions.items[i];
        if (item.offset != HR_KAFKA_NO_ANSWER)
            added.items[added.count++] =
                (hr_kafka_offset){item.topic, item.partition, HR_KAFKA_EARLIEST};
    }
    return add_partitions(monitor, added, err);
}

static bool is_present(const hr_kafka_partition *partition) {
    return partition->missing_since_us == 0 && !partition->deleted;
}

static hr_status go_backwards(hr_kafka_monitor *monitor, size_t index, int64_t from, int64_t to,
                              hr_error *err) {
    const char *label = hr_kafka_ledger_at(monitor->ledger, index)->label;
    HR_TRY(hr_kafka_lose_tail(&monitor->ledger->judge, label, from, to, err));
    return start_over(monitor, index, err);
}

static hr_status sample_ends(hr_kafka_monitor *monitor, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    const size_t count = hr_kafka_ledger_count(ledger);
    hr_kafka_offsets ends = {HR_ARENA_ARRAY(&monitor->scratch, hr_kafka_offset, count), 0};
    if (ends.items == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++) {
        const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        if (is_present(partition))
            ends.items[ends.count++] =
                (hr_kafka_offset){partition->topic, partition->id, HR_KAFKA_LATEST};
    }
    const int64_t requested_us = hr_now_us();
    look_up(monitor, ends);

    for (size_t i = 0, next = 0; i < count; i++) {
        hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        int64_t end = partition->deleted ? partition->end : HR_KAFKA_NO_ANSWER;
        if (next < ends.count && is_present(partition)) end = ends.items[next++].offset;
        if (end == HR_KAFKA_NO_ANSWER) continue;
        if (end < partition->end) {
            HR_TRY(go_backwards(monitor, i, partition->end, end, err));
            continue;
        }
        pthread_mutex_lock(&ledger->lock);
        partition->end = end;
        partition->sampled_us = requested_us;
        pthread_mutex_unlock(&ledger->lock);
    }
    hr_kafka_ledger_announce(ledger, ledger->context->tracks_idleness);
    return HR_OK;
}

/* Finds out why Kafka would not serve a reader at `position`. */
static hr_status judge_rejection(hr_kafka_monitor *monitor, size_t index, int64_t position,
                                 hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, index);
    int64_t earliest, end;
    if (!look_up_one(monitor, partition, HR_KAFKA_EARLIEST, &earliest) ||
        !look_up_one(monitor, partition, HR_KAFKA_LATEST, &end))
        return HR_OK;
    if (position > end) return go_backwards(monitor, index, position, end, err);

    if (position < earliest)
        HR_TRY(hr_kafka_lose_range(&ledger->judge, "COULD_NOT_READ_OFFSET_RANGE", partition->label,
                                   position, earliest, err));
    else
        HR_TRY(hr_kafka_lose(&ledger->judge, "PARTITION_OFFSET_CHANGED", err,
                             "%s lost offset %" PRId64 " and has reached it again, so it "
                             "was truncated, or deleted and made again",
                             partition->label, position));
    hr_kafka_ledger_restart(ledger, index, HR_MAX(position, earliest), false);
    return HR_OK;
}

static hr_status judge_rejections(hr_kafka_monitor *monitor, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    for (size_t i = 0; i < hr_kafka_ledger_count(ledger) && monitor->problem == 0; i++) {
        const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        pthread_mutex_lock(&ledger->lock);
        const int64_t position = partition->rejected;
        pthread_mutex_unlock(&ledger->lock);
        if (position >= 0 && is_present(partition))
            HR_TRY(judge_rejection(monitor, i, position, err));
    }
    return HR_OK;
}

static hr_status track_outage(hr_kafka_monitor *monitor, int64_t round_began_us, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    const hr_connector_context *connector = &ledger->context->connector;
    const char *brokers = ledger->options->settings.brokers;
    hr_kafka_client *client = monitor->cluster->client;
    if (monitor->problem == 0) {
        hr_kafka_outage_end(&monitor->outage, connector, "read from", brokers);
    } else {
        const hr_kafka_cause cause = hr_kafka_client_cause(client, monitor->problem);
        const int64_t lasted_us = hr_kafka_outage_note(&monitor->outage, connector, round_began_us,
                                                       "read from", brokers, cause.text);
        if (!connector->continuous && lasted_us >= ledger->options->outage_limit_us) {
            hr_kafka_client_fail_unreachable(client, monitor->problem, err);
            return hr_error_hint(err,
                                 "The option kafkaConsumer.pollTimeoutMs sets how long a "
                                 "triggered flow waits. A continuous one waits without limit.");
        }
    }

    const bool in_outage = monitor->outage.remind_us != 0;
    if (in_outage == ledger->in_outage) return HR_OK;
    pthread_mutex_lock(&ledger->lock);
    ledger->in_outage = in_outage;
    pthread_mutex_unlock(&ledger->lock);
    hr_kafka_ledger_announce(ledger, true);
    return HR_OK;
}

static int64_t listing_interval_us(const hr_kafka_monitor *monitor) {
    return monitor->cluster->pattern != NULL ? PATTERN_LISTING_INTERVAL_US : LISTING_INTERVAL_US;
}

static hr_status run_round(hr_kafka_monitor *monitor, int64_t began_us, hr_error *err) {
    hr_kafka_ledger *ledger = monitor->ledger;
    hr_arena_reset(&monitor->scratch);
    /* A problem may come from a leader that has moved, or a topic that is gone. */
    const bool lists = monitor->problem != 0 || began_us >= monitor->next_listing_us;
    monitor->problem = RD_KAFKA_RESP_ERR_NO_ERROR;
    bool answers = true;
    if (lists) {
        monitor->next_listing_us = began_us + listing_interval_us(monitor);
        HR_TRY(review_partitions(monitor, err));
        pthread_mutex_lock(&ledger->lock);
        if (monitor->problem == 0) ledger->listed_us = began_us;
        pthread_mutex_unlock(&ledger->lock);
        answers = hr_now_us() - began_us < REQUEST_TIMEOUT_US / 2 || monitor->problem == 0;
    }
    if (answers) HR_TRY(sample_ends(monitor, err));
    HR_TRY(judge_rejections(monitor, err));

    /* Notices of failed connections would pile up. */
    rd_kafka_poll(monitor->cluster->client->handle, 0);
    for (uint32_t i = 0; i < ledger->context->connector.lane_count; i++)
        if (ledger->lanes[i].consumer != NULL) rd_kafka_poll(ledger->lanes[i].consumer->handle, 0);
    return track_outage(monitor, began_us, err);
}

static void *run(void *argument) {
    hr_kafka_monitor *monitor = argument;
    const int64_t interval_us =
        monitor->ledger->context->tracks_idleness ? FAST_ROUND_US : SLOW_ROUND_US;
    int64_t next_us = hr_now_us() + interval_us;
    monitor->next_listing_us = hr_now_us() + listing_interval_us(monitor) / 2;

    pthread_mutex_lock(&monitor->lock);
    for (hr_status status = HR_OK; status == HR_OK && !monitor->stopping;) {
        if (!monitor->nudged && hr_cond_wait_until(&monitor->changed, &monitor->lock, next_us))
            continue;
        monitor->nudged = false;
        monitor->rounds_begun++;
        pthread_mutex_unlock(&monitor->lock);

        hr_error failure;
        const int64_t began_us = hr_now_us();
        status = run_round(monitor, began_us, &failure);
        if (status != HR_OK) hr_kafka_ledger_fail(monitor->ledger, &failure);
        next_us = began_us + (monitor->problem != 0 ? FAST_ROUND_US : interval_us);

        pthread_mutex_lock(&monitor->lock);
        monitor->rounds_ended++;
        monitor->troubled = status != HR_OK || monitor->outage.remind_us != 0;
        hr_cond_wake(&monitor->changed);
    }
    pthread_mutex_unlock(&monitor->lock);
    return NULL;
}

static void release(hr_kafka_monitor *monitor) {
    hr_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->lock);
    hr_arena_free(&monitor->scratch);
    hr_free(monitor);
}

hr_status hr_kafka_monitor_start(hr_kafka_cluster *cluster, hr_kafka_ledger *ledger,
                                 hr_kafka_monitor **out, hr_error *err) {
    hr_kafka_monitor *monitor = HR_NEW(hr_kafka_monitor, 1);
    if (monitor == NULL) return HR_FAIL_MEMORY(err);
    monitor->cluster = cluster;
    monitor->ledger = ledger;
    pthread_mutex_init(&monitor->lock, NULL);
    hr_cond_init(&monitor->changed);
    /* It mostly waits in librdkafka, which has threads in any engine, so it is never a fiber. */
    hr_fibers *fibers = hr_fibers_enter(NULL);
    const hr_status status = hr_thread_start(&monitor->thread, "hr-kafka", run, monitor, err);
    hr_fibers_enter(fibers);
    if (status == HR_OK)
        *out = monitor;
    else
        release(monitor);
    return status;
}

void hr_kafka_monitor_stop(hr_kafka_monitor *monitor) {
    if (monitor == NULL) return;
    pthread_mutex_lock(&monitor->lock);
    monitor->stopping = true;
    hr_cond_wake(&monitor->changed);
    pthread_mutex_unlock(&monitor->lock);
    hr_thread_join(monitor->thread);
    release(monitor);
}

void hr_kafka_monitor_nudge(hr_kafka_monitor *monitor) {
    pthread_mutex_lock(&monitor->lock);
    monitor->nudged = true;
    hr_cond_wake(&monitor->changed);
    pthread_mutex_unlock(&monitor->lock);
}

void hr_kafka_monitor_refresh(hr_kafka_monitor *monitor) {
    const int64_t deadline_us = request_deadline();
    pthread_mutex_lock(&monitor->lock);
    const uint64_t wanted = monitor->rounds_begun + 1;
    monitor->nudged = !monitor->troubled;
    hr_cond_wake(&monitor->changed);
    while (monitor->rounds_ended < wanted && !monitor->troubled &&
           hr_cond_wait_until(&monitor->changed, &monitor->lock, deadline_us)) {
    }
    pthread_mutex_unlock(&monitor->lock);
}
