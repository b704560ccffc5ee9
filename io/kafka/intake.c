#include "io/kafka/intake.h"

#define FULL_LOAD 1000000

typedef rd_kafka_message_t *message_pointer;

/* One of librdkafka's threads, when the queue stops being empty. */
static void on_arrival(HR_UNUSED rd_kafka_t *handle, void *task) { hr_task_wake(task); }

static int64_t load_of_one(const hr_kafka_client *consumer, const char *threshold) {
    const int64_t value = hr_kafka_client_integer(consumer, threshold);
    return (FULL_LOAD + value - 1) / HR_MAX(value, 1);
}

void hr_kafka_intake_open(hr_kafka_intake *intake, hr_kafka_client *consumer, hr_task *task) {
    intake->consumer = consumer;
    intake->queue = rd_kafka_queue_new(consumer->handle);
    intake->message_load = load_of_one(consumer, "queued.min.messages");
    intake->kilobyte_load = load_of_one(consumer, "queued.max.messages.kbytes");
    rd_kafka_queue_cb_event_enable(intake->queue, on_arrival, task);
}

/* From the message `first` on. A NULL `topic` means every partition. */
static void drop(hr_buffer *list, size_t first, const rd_kafka_topic_t *topic, int32_t partition,
                 int64_t offset) {
    message_pointer *messages = HR_BUFFER_ITEMS(list, message_pointer);
    size_t kept = first;
    for (size_t i = first; i < HR_BUFFER_COUNT(list, message_pointer); i++) {
        const bool is_spared = messages[i]->err == 0 && messages[i]->offset < offset;
        if (topic == NULL ||
            (messages[i]->rkt == topic && messages[i]->partition == partition && !is_spared))
            rd_kafka_message_destroy(messages[i]);
        else
            messages[kept++] = messages[i];
    }
    list->size = kept * sizeof(message_pointer);
}

void hr_kafka_intake_forget(hr_kafka_intake *intake, const rd_kafka_topic_t *topic,
                            int32_t partition, int64_t offset) {
    drop(&intake->ready, intake->next, topic, partition, offset);
    drop(&intake->held, 0, topic, partition, offset);
}

void hr_kafka_intake_close(hr_kafka_intake *intake) {
    hr_kafka_intake_forget(intake, NULL, 0, 0);
    hr_buffer_free(&intake->ready);
    hr_buffer_free(&intake->held);
    if (intake->queue == NULL) return;
    rd_kafka_queue_cb_event_enable(intake->queue, NULL, NULL);
    rd_kafka_queue_destroy(intake->queue);
}

/* A consumer that has found its queue full sleeps for up to a second. We cannot see that, so wake
 * it as the queue goes down, and when the queue is empty after holding enough to have stopped it.
 */
static void keep_fetching(hr_kafka_intake *intake, size_t messages, size_t bytes) {
    const int64_t load = HR_MAX((int64_t)messages * intake->message_load,
                                (int64_t)((bytes + 999) / 1000) * intake->kilobyte_load);
    intake->load_since_empty += load;
    intake->load_since_wake += load;
    if (intake->is_drained ? intake->load_since_empty >= FULL_LOAD
                           : intake->load_since_wake >= FULL_LOAD / 4) {
        hr_kafka_client_wake(intake->consumer);
        intake->load_since_wake = 0;
    }
    if (intake->is_drained) intake->load_since_empty = intake->load_since_wake = 0;
}

bool hr_kafka_intake_refill(hr_kafka_intake *intake) {
    if (hr_kafka_intake_count(intake) > 0) return true;
    intake->ready.size = intake->next = 0;
    intake->is_drained = true;
    const size_t queued = intake->queue == NULL ? 0 : rd_kafka_queue_length(intake->queue);
    if (queued == 0) return true;
    if (hr_buffer_reserve(&intake->ready, HR_BATCH_ROWS * sizeof(message_pointer)) == NULL)
        return false;

    message_pointer *messages = HR_BUFFER_ITEMS(&intake->ready, message_pointer);
    const ssize_t result = rd_kafka_consume_batch_queue(intake->queue, 0, messages, HR_BATCH_ROWS);
    const size_t count = (size_t)HR_MAX(result, 0);
    intake->ready.size = count * sizeof(message_pointer);
    /* The queue also holds markers, and messages from before a restart, which are not returned. */
    size_t removed = HR_MAX(queued, count);
    if (count == HR_BATCH_ROWS) {
        const size_t left = rd_kafka_queue_length(intake->queue);
        intake->is_drained = left == 0;
        removed = HR_MAX(queued - HR_MIN(left, queued), count);
    }
    intake->skipped |= removed > count;

    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += messages[i]->len + messages[i]->key_len;
    keep_fetching(intake, removed, bytes);
    return true;
}

bool hr_kafka_intake_hold(hr_kafka_intake *intake, rd_kafka_message_t *message) {
    if (hr_buffer_reserve(&intake->held, sizeof(message_pointer)) == NULL) {
        rd_kafka_message_destroy(message);
        return false;
    }
    hr_buffer_append(&intake->held, &message, sizeof(message_pointer));
    return true;
}

bool hr_kafka_intake_release(hr_kafka_intake *intake) {
    if (intake->held.size == 0) return true;
    while (hr_kafka_intake_count(intake) > 0)
        if (!hr_kafka_intake_hold(intake, hr_kafka_intake_take(intake))) return false;
    const hr_buffer spare = intake->ready;
    intake->ready = intake->held;
    intake->held = spare;
    intake->held.size = intake->next = 0;
    return true;
}
