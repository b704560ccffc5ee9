/* client.h: a librdkafka handle with our defaults, which prints nothing and remembers why its last
 * connection failed. It keeps no pointer to its settings. Threads: any. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "io/kafka/access.h"
#include "io/kafka/settings.h"
#include "kernel/plan/connector.h"

/* How long an open waits for a broker, and for one that answers to learn of a new topic. */
#define HR_KAFKA_OPEN_TIMEOUT_US (5 * HR_SECOND)
#define HR_KAFKA_RETRY_PAUSE_US (25 * HR_MILLISECOND)

typedef struct hr_kafka_client {
    hr_kafka_access *access; /* First, as its callbacks take the client's address for this one's. */
    rd_kafka_t *handle;
    void *owner; /* For `rebalanced`. */
    hr_arena arena;
    const hr_option *properties;
    pthread_mutex_t lock;
    char failure[512]; /* Under the lock. */
} hr_kafka_client;

typedef struct hr_kafka_client_config {
    const hr_kafka_settings *settings;
    bool continuous, real_time;
    bool reports_ends; /* A consumer gets a message at each partition's end. */
    bool is_paced;     /* A consumer reads a backlog a little at a time, from all its partitions. */
    bool is_shard;     /* A consumer has one of a flow's several shards. */
    bool sees_uncommitted; /* A consumer's log ends lie past open transactions. */
    bool probes;           /* A consumer that only ever wants one record of a partition, at once. */
    /* A producer's callbacks. */
    void (*delivered)(rd_kafka_t *handle, const rd_kafka_message_t *message, void *client);
    int32_t (*partitioner)(const rd_kafka_topic_t *topic, const void *key, size_t key_size,
                           int32_t partition_count, void *topic_opaque, void *message_opaque);
    /* A consumer's, in a group. */
    void (*rebalanced)(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                       rd_kafka_topic_partition_list_t *partitions, void *client);
} hr_kafka_client_config;

/* Does not wait for a connection. */
hr_status hr_kafka_client_open(const hr_kafka_client_config *config, hr_kafka_client **out,
                               hr_error *err);
void hr_kafka_client_close(hr_kafka_client *client); /* After its topics. Accepts NULL. */

/* A handle for a valid topic name. Starts to look the topic up, without waiting. */
hr_status hr_kafka_client_topic(hr_kafka_client *client, const char *name, rd_kafka_topic_t **out,
                                hr_error *err);
/* Refreshes what the client knows of `topic`, or if that is NULL of all that have handles. It only
 * hastens what would happen anyway, so it gives up quietly after a second. */
void hr_kafka_client_find_leaders(hr_kafka_client *client, rd_kafka_topic_t *topic);

/* As rd_kafka_metadata, but it gives up early if the client is denied. */
rd_kafka_resp_err_t hr_kafka_client_metadata(hr_kafka_client *client, bool all_topics,
                                             rd_kafka_topic_t *topic, int64_t deadline_us,
                                             const rd_kafka_metadata_t **out);
/* For a client that gets no answers: fails if that is because its credentials, or the broker's, are
 * refused. Does not block. */
hr_status hr_kafka_client_check(hr_kafka_client *client, hr_error *err);

/* The value of an integer property. */
int64_t hr_kafka_client_integer(const hr_kafka_client *client, const char *name);
/* Makes the threads that talk to brokers look again at whether to fetch. Does not block. */
void hr_kafka_client_wake(hr_kafka_client *client);

/* Waits for the answer to the one administrative request that was sent to `queue`, and destroys the
 * queue. Unless it returns an error, the caller destroys `*answer`. */
rd_kafka_resp_err_t hr_kafka_await_answer(rd_kafka_queue_t *queue, int timeout_ms,
                                          rd_kafka_event_t **answer);
/* Options under which such a request is answered by `deadline_us`. The caller destroys them. */
rd_kafka_AdminOptions_t *hr_kafka_client_admin_options(hr_kafka_client *client,
                                                       int64_t deadline_us);

/* The milliseconds left until `deadline_us`, as a timeout for librdkafka. */
int hr_kafka_timeout_ms(int64_t deadline_us);
/* Sleeps before another attempt. False, at once, if there is no time for one. */
bool hr_kafka_pause(int64_t deadline_us);

typedef struct hr_kafka_cause {
    char text[512];
} hr_kafka_cause;

/* Why a request ended in `code`, without secrets. */
hr_kafka_cause hr_kafka_client_cause(hr_kafka_client *client, rd_kafka_resp_err_t code);
/* With HR_ERR_OUTAGE, unless the client was turned away. */
hr_status hr_kafka_client_fail_unreachable(hr_kafka_client *client, rd_kafka_resp_err_t code,
                                           hr_error *err);
/* For a topic whose metadata holds `code`. May ask the broker for a name to suggest. */
hr_status hr_kafka_client_fail_topic(hr_kafka_client *client, const char *topic, bool secret,
                                     rd_kafka_resp_err_t code, hr_error *err);

/* Logs the start of an outage, reminders of it, and its end. Zeroed means that all is well. */
typedef struct hr_kafka_outage {
    int64_t since_us, remind_us; /* The second is 0 until something has been logged. */
} hr_kafka_outage;

/* `what` has been failing since `since_us` at least. Returns how long the outage has lasted. */
int64_t hr_kafka_outage_note(hr_kafka_outage *outage, const hr_connector_context *context,
                             int64_t since_us, const char *what, const char *brokers,
                             const char *cause);
void hr_kafka_outage_end(hr_kafka_outage *outage, const hr_connector_context *context,
                         const char *what, const char *brokers);

/* Logs the options that have no effect, if there are any. */
void hr_kafka_note_unused(const hr_kafka_settings *settings, const hr_connector_context *context);
