#include "io/kafka/ledger.h"

hr_status hr_kafka_ledger_open(hr_kafka_ledger *ledger, const hr_source_context *context,
                               hr_error *err) {
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->context = context;
    ledger->options = context->connector.config;
    ledger->judge =
        (hr_kafka_judge){ledger->options, context->connector.host, context->connector.flow};
    ledger->bounded = !context->connector.continuous || !ledger->options->streaming;
    ledger->lanes = HR_NEW(hr_kafka_lane, context->connector.lane_count);
    return ledger->lanes == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_kafka_ledger_close(hr_kafka_ledger *ledger) {
    for (uint32_t i = 0; ledger->lanes != NULL && i < ledger->context->connector.lane_count; i++)
        hr_kafka_client_close(ledger->lanes[i].consumer);
    hr_free(ledger->lanes);
    hr_buffer_free(&ledger->partitions);
    hr_arena_free(&ledger->names);
    pthread_mutex_destroy(&ledger->lock);
}

hr_kafka_partition *hr_kafka_ledger_split(const hr_kafka_ledger *ledger, uint32_t lane,
                                          uint32_t split) {
    const size_t index = (size_t)split * ledger->context->connector.lane_count + lane;
    return index < hr_kafka_ledger_count(ledger) ? hr_kafka_ledger_at(ledger, index) : NULL;
}

hr_status hr_kafka_ledger_draft(hr_kafka_ledger *ledger, const hr_kafka_offset *which,
                                hr_kafka_partition *out, hr_error *err) {
    const hr_kafka_label label = hr_kafka_label_of(which, ledger->options->secret_topics);
    *out = (hr_kafka_partition){
        .topic = hr_arena_string(&ledger->names, hr_text_of(which->topic)),
        .label = hr_arena_string(&ledger->names, hr_text_of(label.text)),
        .id = which->partition,
        .identity.witness = HR_KAFKA_NO_WITNESS,
        .starts = 1,
        .last = HR_KAFKA_NO_LIMIT,
        .rejected = -1,
        .headway = HR_ARENA_NEW(&ledger->names, hr_kafka_headway, 1),
    };
    return ledger->names.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void reset_headway(const hr_kafka_partition *partition) {
    hr_kafka_headway *headway = partition->headway;
    headway->read = headway->marked = headway->committed = partition->start;
}

hr_status hr_kafka_ledger_next_consumer(hr_kafka_ledger *ledger, hr_kafka_client **out,
                                        hr_error *err) {
    const hr_connector_context *connector = &ledger->context->connector;
    hr_kafka_lane *lane = &ledger->lanes[hr_kafka_ledger_count(ledger) % connector->lane_count];
    const hr_kafka_client_config config = {
        .settings = &ledger->options->settings,
        .continuous = connector->continuous,
        .real_time = connector->real_time,
        .reports_ends =
            !connector->real_time || ledger->bounded || ledger->context->tracks_idleness,
        .is_paced = !connector->real_time && ledger->options->max_offsets != INT64_MAX,
        .is_shard = connector->shard.count > 1,
    };
    /* The lane's reader looks at this only once it has seen a partition, under the lock. */
    if (lane->consumer == NULL) HR_TRY(hr_kafka_client_open(&config, &lane->consumer, err));
    *out = lane->consumer;
    return HR_OK;
}

hr_status hr_kafka_ledger_add(hr_kafka_ledger *ledger, const hr_kafka_partition *partition,
                              hr_error *err) {
    hr_kafka_client *consumer;
    HR_TRY(hr_kafka_ledger_next_consumer(ledger, &consumer, err));
    hr_kafka_partition added = *partition;
    added.limit = ledger->context->connector.real_time ? added.last : added.start;
    reset_headway(&added);

    pthread_mutex_lock(&ledger->lock);
    hr_buffer_append(&ledger->partitions, &added, sizeof added);
    pthread_mutex_unlock(&ledger->lock);
    return ledger->partitions.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_kafka_ledger_restart(hr_kafka_ledger *ledger, size_t index, int64_t offset, bool rewound) {
    pthread_mutex_lock(&ledger->lock);
    hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, index);
    partition->start = offset;
    partition->starts++;
    reset_headway(partition);
    partition->rejected = -1;
    partition->deleted = false;
    if (rewound) partition->end = offset;
    if (rewound) partition->identity = (hr_kafka_identity){.witness = HR_KAFKA_NO_WITNESS};
    if (rewound && ledger->bounded) partition->last = offset;
    if (partition->limit != HR_KAFKA_NO_LIMIT)
        partition->limit = rewound ? offset : HR_MAX(partition->limit, offset);
    pthread_mutex_unlock(&ledger->lock);
    hr_kafka_ledger_announce(ledger, true);
}

static int64_t unplanned(const hr_kafka_ledger *ledger, const hr_kafka_partition *partition) {
    const int64_t end = ledger->bounded ? partition->last : partition->end;
    return partition->deleted ? 0 : HR_MAX(end - partition->limit, 0);
}

/* As in Spark: a share in proportion, rounded down, but never to nothing. */
static int64_t share(int64_t size, int64_t total, int64_t allowed) {
    if (total <= allowed || size == 0) return size;
    const int64_t part = (int64_t)((double)allowed * ((double)size / (double)total));
    return HR_MIN(HR_MAX(part, 1), size);
}

static bool plan(hr_kafka_ledger *ledger) {
    const hr_kafka_source_options *options = ledger->options;
    int64_t total = 0;
    for (size_t i = 0; i < hr_kafka_ledger_count(ledger); i++)
        total = hr_add_saturating(total, unplanned(ledger, hr_kafka_ledger_at(ledger, i)));

    const int64_t now_us = hr_now_us();
    const bool overdue = ledger->bounded || ledger->planned_us == 0 ||
                         now_us - ledger->planned_us >= options->max_delay_us;
    if (total < options->min_offsets && !overdue) return false;

    ledger->planned_us = now_us;
    int64_t sampled_us = now_us;
    for (size_t i = 0; i < hr_kafka_ledger_count(ledger); i++) {
        hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        partition->limit += share(unplanned(ledger, partition), total, options->max_offsets);
        if (!partition->deleted) sampled_us = HR_MIN(sampled_us, partition->sampled_us);
    }
    if (total <= options->max_offsets) ledger->planned_as_of_us = sampled_us;
    return total > 0;
}

hr_status hr_kafka_ledger_plan(hr_kafka_ledger *ledger, bool *has_input, hr_error *err) {
    pthread_mutex_lock(&ledger->lock);
    const hr_status status = ledger->failure.status;
    if (status == HR_OK)
        *has_input = plan(ledger);
    else
        *err = ledger->failure;
    pthread_mutex_unlock(&ledger->lock);
    hr_kafka_ledger_announce(ledger, false);
    return status;
}

void hr_kafka_ledger_fail(hr_kafka_ledger *ledger, const hr_error *failure) {
    pthread_mutex_lock(&ledger->lock);
    ledger->failure = *failure;
    pthread_mutex_unlock(&ledger->lock);
    hr_kafka_ledger_announce(ledger, true);
}

void hr_kafka_ledger_commit(hr_kafka_ledger *ledger) {
    pthread_mutex_lock(&ledger->lock);
    HR_FOR_EACH_ITEM (hr_kafka_partition, each, &ledger->partitions)
        each->headway->committed = each->headway->marked;
    pthread_mutex_unlock(&ledger->lock);
}

void hr_kafka_ledger_backlogs(hr_kafka_ledger *ledger, hr_arena *arena, hr_buffer *out) {
    const uint32_t lane_count = ledger->context->connector.lane_count;
    pthread_mutex_lock(&ledger->lock);
    for (uint32_t i = 0; i < hr_kafka_ledger_count(ledger); i++) {
        const hr_kafka_partition *partition = hr_kafka_ledger_at(ledger, i);
        if (partition->deleted) continue;
        const char *topic = hr_kafka_topic_shown(partition->topic, ledger->options->secret_topics);
        const int64_t committed = partition->headway->committed, read = partition->headway->read;
        /* The reader may be past the last sample of the end. */
        const int64_t end = HR_MIN(partition->end, partition->last);
        const hr_backlog backlog = {
            i % lane_count,   i / lane_count,          hr_arena_string(arena, hr_text_of(topic)),
            partition->id,    HR_MIN(committed, read), read,
            HR_MAX(end, read)};
        hr_buffer_append(out, &backlog, sizeof backlog);
    }
    pthread_mutex_unlock(&ledger->lock);
}

void hr_kafka_ledger_announce(hr_kafka_ledger *ledger, bool wake) {
    const hr_connector_context *connector = &ledger->context->connector;
    for (uint32_t i = 0; i < connector->lane_count; i++) {
        atomic_store(&ledger->lanes[i].has_news, true);
        if (wake) hr_task_wake(connector->lanes[i].task);
    }
}
