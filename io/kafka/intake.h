/* intake.h: the messages that one lane's consumer has fetched, in order, and those that the lane
 * has put off to a later micro-batch. Ownership: it owns each message until the lane takes it.
 * Threads: one at a time. Nothing here blocks. */
#pragma once

#include "io/kafka/client.h"

/* Zeroed is empty, and stays so until it is opened. */
typedef struct hr_kafka_intake {
    hr_kafka_client *consumer;
    rd_kafka_queue_t *queue;

    hr_buffer ready; /* Message pointers, of which `next` have been taken. */
    size_t next;
    hr_buffer held;

    /* Amounts of queued input, in millionths of what stops the consumer from fetching. */
    int64_t message_load, kilobyte_load;
    int64_t load_since_empty, load_since_wake;

    bool is_drained; /* The queue was empty at the last refill, so its next message wakes the lane.
                      */
    bool skipped;    /* Transaction markers have gone by unseen. The lane clears this. */
} hr_kafka_intake;

void hr_kafka_intake_open(hr_kafka_intake *intake, hr_kafka_client *consumer, hr_task *task);
void hr_kafka_intake_close(hr_kafka_intake *intake); /* After fetching has stopped. */

static inline size_t hr_kafka_intake_count(const hr_kafka_intake *intake) {
    return HR_BUFFER_COUNT(&intake->ready, rd_kafka_message_t *) - intake->next;
}
static inline rd_kafka_message_t *hr_kafka_intake_take(hr_kafka_intake *intake) {
    return HR_BUFFER_ITEMS(&intake->ready, rd_kafka_message_t *)[intake->next++];
}

/* The calls that return a bool return false if out of memory. */

/* If nothing is ready, makes up to HR_BATCH_ROWS messages from the queue ready. */
bool hr_kafka_intake_refill(hr_kafka_intake *intake);
/* Gives back a message, to be ready again after the next release. */
bool hr_kafka_intake_hold(hr_kafka_intake *intake, rd_kafka_message_t *message);
/* Puts the held messages ahead of those that are ready. */
bool hr_kafka_intake_release(hr_kafka_intake *intake);
/* Drops what is ready or held of one partition, except its records before `offset`. */
void hr_kafka_intake_forget(hr_kafka_intake *intake, const rd_kafka_topic_t *topic,
                            int32_t partition, int64_t offset);
