#include "bench/harness/client.h"

#include "bench/harness/system.h"

#define REQUEST_TIMEOUT_MS 30000

// clang-format off
static const char *const producer_defaults[] = {
    "enable.idempotence", "true",
    "acks", "all",
    "linger.ms", "0",
    "partitioner", "murmur2_random",
    "delivery.report.only.error", "true",
    NULL,
};

static const char *const consumer_defaults[] = {
    "group.id", "headrace-load", /* Needed to assign; the group is never joined. */
    "enable.auto.commit", "false",
    "enable.auto.offset.store", "false",
    "auto.offset.reset", "error",
    "isolation.level", "read_committed",
    "fetch.wait.max.ms", "100",
    /* A full fetch queue suspends fetching for up to a second, so it is never allowed to fill. */
    "queued.min.messages", "10000000",
    "queued.max.messages.kbytes", "2097151",
    NULL,
};
// clang-format on

static void apply(rd_kafka_conf_t *conf, const char *const *settings) {
    char why[512];
    for (; settings != NULL && settings[0] != NULL; settings += 2) {
        if (rd_kafka_conf_set(conf, settings[0], settings[1], why, sizeof why) !=
            RD_KAFKA_CONF_OK) {
            hr_fail("%s", why);
        }
    }
}

static void require(rd_kafka_resp_err_t code, const char *doing) {
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) hr_fail("%s: %s", doing, rd_kafka_err2str(code));
}

static void on_delivery(rd_kafka_t *client, const rd_kafka_message_t *record, void *context) {
    (void)client, (void)context;
    require(record->err, "delivering a record");
}

rd_kafka_t *hr_client_open(rd_kafka_type_t type, const char *brokers, const char *const *settings) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    apply(conf, (const char *[]){"bootstrap.servers", brokers, "socket.nagle.disable", "true",
                                 "log_level", "3", NULL});
    apply(conf, type == RD_KAFKA_PRODUCER ? producer_defaults : consumer_defaults);
    apply(conf, settings);
    if (type == RD_KAFKA_PRODUCER) rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);

    char why[512];
    rd_kafka_t *client = rd_kafka_new(type, conf, why, sizeof why);
    if (client == NULL) hr_fail("%s", why);
    return client;
}

static rd_kafka_topic_t *open_topic(rd_kafka_t *client, const char *name, int *partitions) {
    rd_kafka_topic_t *topic = rd_kafka_topic_new(client, name, NULL);
    if (topic == NULL) hr_fail("%s: %s", name, rd_kafka_err2str(rd_kafka_last_error()));
    const struct rd_kafka_metadata *metadata;
    require(rd_kafka_metadata(client, 0, topic, &metadata, REQUEST_TIMEOUT_MS), name);
    require(metadata->topics[0].err, name);
    *partitions = metadata->topics[0].partition_cnt;
    rd_kafka_metadata_destroy(metadata);
    return topic;
}

hr_writer hr_writer_open(const char *brokers, const char *topic, const char *const *settings) {
    rd_kafka_t *client = hr_client_open(RD_KAFKA_PRODUCER, brokers, settings);
    int partitions;
    return (hr_writer){client, open_topic(client, topic, &partitions)};
}

void hr_writer_write(hr_writer *writer, const rd_kafka_message_t *record) {
    while (rd_kafka_produce(writer->topic, record->partition, RD_KAFKA_MSG_F_COPY, record->payload,
                            record->len, record->key, record->key_len, NULL) != 0) {
        const rd_kafka_resp_err_t code = rd_kafka_last_error();
        if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL) require(code, "producing");
        rd_kafka_poll(writer->client, 1);
    }
}

void hr_writer_close(hr_writer *writer) {
    require(rd_kafka_flush(writer->client, REQUEST_TIMEOUT_MS), "flushing");
    rd_kafka_topic_destroy(writer->topic);
    rd_kafka_destroy(writer->client);
}

void hr_reader_open(hr_reader *reader, const char *brokers, const char *topic,
                    const char *const *settings) {
    reader->client = hr_client_open(RD_KAFKA_CONSUMER, brokers, settings);
    reader->queue = rd_kafka_queue_get_consumer(reader->client);
    reader->count = 0;

    int partitions;
    rd_kafka_topic_t *handle = open_topic(reader->client, topic, &partitions);
    rd_kafka_topic_partition_list_t *all = rd_kafka_topic_partition_list_new(partitions);
    for (int i = 0; i < partitions; i++)
        rd_kafka_topic_partition_list_add(all, topic, i)->offset = 0;
    require(rd_kafka_assign(reader->client, all), topic);
    rd_kafka_topic_partition_list_destroy(all);
    rd_kafka_topic_destroy(handle);
}

static void release_records(hr_reader *reader) {
    for (size_t i = 0; i < reader->count; i++) rd_kafka_message_destroy(reader->records[i]);
    reader->count = 0;
}

size_t hr_reader_read(hr_reader *reader, int timeout_ms) {
    release_records(reader);
    /* With a timeout, the batch call would wait for a full batch. */
    reader->records[0] = rd_kafka_consume_queue(reader->queue, timeout_ms);
    if (reader->records[0] == NULL) return 0;
    const ssize_t more =
        rd_kafka_consume_batch_queue(reader->queue, 0, reader->records + 1, HR_READ_BATCH - 1);
    if (more < 0) hr_fail("consuming: %s", rd_kafka_err2str(rd_kafka_last_error()));
    reader->count = 1 + (size_t)more;
    for (size_t i = 0; i < reader->count; i++) require(reader->records[i]->err, "consuming");
    return reader->count;
}

void hr_reader_close(hr_reader *reader) {
    release_records(reader);
    rd_kafka_queue_destroy(reader->queue);
    rd_kafka_consumer_close(reader->client);
    rd_kafka_destroy(reader->client);
}
