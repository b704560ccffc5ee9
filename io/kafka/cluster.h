/* cluster.h: asks Kafka which partitions a source reads, and where their logs start and end. It has
 * connections of its own, so that it never queues behind a fetch that is waiting for records.
 * Threads: one at a time. The questions block until their deadline. */
#pragma once

#include "io/kafka/client.h"
#include "io/kafka/position.h"

typedef struct hr_kafka_cluster {
    const hr_kafka_source_options *options;
    hr_kafka_client *client;
    hr_buffer topics; /* Handles of the named topics, which one request then covers. */
    pcre2_code *pattern;
    pcre2_match_data *match;
} hr_kafka_cluster;

/* Fills in a zeroed `cluster`, which must be closed even if this fails. */
hr_status hr_kafka_cluster_open(hr_kafka_cluster *cluster, const hr_kafka_source_options *options,
                                bool sees_uncommitted, hr_error *err);
void hr_kafka_cluster_close(hr_kafka_cluster *cluster);

typedef struct hr_kafka_listing {
    /* Not 0 if there was no answer, or one that leaves open whether `topic` exists. */
    rd_kafka_resp_err_t problem;
    const char *topic;
    /* Those of the subscription that exist, sorted. Each offset is the `topic_id` of an identity.
     */
    hr_kafka_offsets partitions;
} hr_kafka_listing;

hr_status hr_kafka_cluster_list(hr_kafka_cluster *cluster, hr_arena *arena, int64_t deadline_us,
                                hr_kafka_listing *out, hr_error *err);

#define HR_KAFKA_NO_ANSWER INT64_C(-3)

/* Replaces each timestamp, HR_KAFKA_EARLIEST or HR_KAFKA_LATEST with its offset, in one request to
 * each leader. Latest is the end of what is committed. A timestamp that no record has reached gives
 * HR_KAFKA_LATEST. Returns why, if any is left at HR_KAFKA_NO_ANSWER. */
rd_kafka_resp_err_t hr_kafka_cluster_look_up(hr_kafka_cluster *cluster, hr_kafka_offsets list,
                                             int64_t deadline_us);

/* Replaces each witness of the sorted `points` with the first committed record from there on, or
 * with HR_KAFKA_NO_WITNESS. Gives up on a silence of HR_KAFKA_OPEN_TIMEOUT_US. */
hr_status hr_kafka_cluster_probe(hr_kafka_cluster *cluster, hr_kafka_point *points, size_t count,
                                 hr_error *err);
