#include "io/kafka/producer.h"

#include <inttypes.h>
#include <stdatomic.h>

#define REPORT_INTERVAL_US (100 * HR_MILLISECOND)
#define MAX_ROUTES 10000

typedef struct producer {
    hr_kafka_client *client;
    rd_kafka_queue_t *reports;
    /* Guards the list and each writer's `task`. No call to librdkafka is made under it. */
    pthread_mutex_t lock;
    hr_kafka_writer *writers;
    atomic_uint waiting_count, closed_count;
    /* If it is, its writers are on different workers, and `counting` guards what reports change. */
    bool is_transactional;
    pthread_mutex_t counting;
} producer;

/* What each message points to. A route has one for each side of a barrier. */
typedef struct ticket {
    hr_kafka_route *route;
    int side;
} ticket;

struct hr_kafka_route {
    hr_kafka_writer *writer;
    hr_text name; /* Terminated. */
    rd_kafka_topic_t *topic;
    ticket tickets[2];
    _Atomic int32_t pinned_count; /* Of partitions; 0 until the first key is placed. */
};

/* Reports point into a writer, so after its close it is the producer that frees it. */
struct hr_kafka_writer {
    producer *producer;
    hr_shared *shared;
    hr_kafka_writer *next;
    hr_task *task; /* NULL once closed. */
    atomic_bool is_waiting;
    bool pins_keys, secret_topic;
    int64_t max_records, max_bytes;

    hr_arena arena;
    hr_buffer routes; /* Pointers, sorted by name. */

    int side;
    int64_t undelivered[2], undelivered_bytes;
    bool wants_room, has_heard;
    int64_t silent_since_us;
    hr_error failure;
    rd_kafka_resp_err_t refusal;
};

typedef struct producer_config {
    hr_kafka_client_config client;
    bool is_transactional;
} producer_config;

static void lock_counts(const hr_kafka_writer *writer) {
    if (writer->producer->is_transactional) pthread_mutex_lock(&writer->producer->counting);
}

static void unlock_counts(const hr_kafka_writer *writer) {
    if (writer->producer->is_transactional) pthread_mutex_unlock(&writer->producer->counting);
}

static int64_t undelivered(const hr_kafka_writer *writer) {
    return writer->undelivered[0] + writer->undelivered[1];
}

static const char *hint_for(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE:
        return "A record must fit kafka.max.request.size, and both it and kafka.batch.size must "
               "fit the topic's max.message.bytes.";
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        return "The column \"partition\" must name a partition that the topic has.";
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART: return "Create the topic, or check its name.";
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
        return "This client needs the right to write to the topic.";
    case RD_KAFKA_RESP_ERR_INVALID_RECORD: return "A compacted topic needs a key in each record.";
    case RD_KAFKA_RESP_ERR__MSG_TIMED_OUT:
        return "The option kafka.delivery.timeout.ms sets how long a record waits for a broker.";
    default: return NULL;
    }
}

/* After an error that ends the producer or its transaction, records fail only as a consequence. */
static rd_kafka_resp_err_t root_cause(const producer *self, rd_kafka_resp_err_t code,
                                      bool *is_consequence) {
    rd_kafka_resp_err_t root = rd_kafka_fatal_error(self->client->handle, NULL, 0);
    if (root == 0 && self->is_transactional &&
        (code == RD_KAFKA_RESP_ERR__STATE || code == RD_KAFKA_RESP_ERR__PURGE_QUEUE ||
         code == RD_KAFKA_RESP_ERR__PURGE_INFLIGHT)) {
        /* It can't succeed, and asks no broker. No other call gives the transaction's error. */
        rd_kafka_error_t *error = rd_kafka_begin_transaction(self->client->handle);
        root = rd_kafka_error_txn_requires_abort(error) ? rd_kafka_error_code(error) : code;
        rd_kafka_error_destroy(error);
    }
    *is_consequence = root != 0;
    return *is_consequence ? root : code;
}

/* With the counts locked. */
static hr_status refuse(const hr_kafka_route *route, int32_t partition, size_t size,
                        rd_kafka_resp_err_t code, hr_error *err) {
    hr_kafka_writer *writer = route->writer;
    bool is_consequence;
    code = root_cause(writer->producer, code, &is_consequence);
    if (writer->refusal == 0) writer->refusal = code;
    hr_status status = is_consequence ? HR_ERR_IO : HR_ERR_DATA;
    if (code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT)
        status = HR_ERR_OUTAGE;
    hr_error_set(err, status, hr_nowhere(), NULL,
                 "cannot write a record of %zu bytes to Kafka topic \"%s\"", size,
                 hr_kafka_topic_shown(route->name.data, writer->secret_topic));
    if (partition >= 0) hr_error_suffix(err, " partition %" PRId32, partition);
    if (hint_for(code) != NULL) hr_error_hint(err, "%s", hint_for(code));
    return hr_error_suffix(err, ": %s", rd_kafka_err2str(code));
}

/* The worker, inside the poll of any of the producer's writers. */
static void on_report(HR_UNUSED rd_kafka_t *handle, const rd_kafka_message_t *message,
                      HR_UNUSED void *client) {
    const ticket *stub = message->_private;
    hr_kafka_writer *writer = stub->route->writer;
    const size_t size = message->key_len + message->len;
    writer->undelivered[stub->side]--;
    writer->undelivered_bytes -= (int64_t)size;
    writer->has_heard = true;
    if (HR_UNLIKELY(message->err != 0) && writer->failure.status == HR_OK)
        refuse(stub->route, message->partition, size, message->err, &writer->failure);
}

/* One of librdkafka's threads, when the queue of reports stops being empty. */
static void on_reports_queued(HR_UNUSED rd_kafka_t *handle, void *argument) {
    producer *self = argument;
    if (atomic_load(&self->waiting_count) == 0) return;
    pthread_mutex_lock(&self->lock);
    for (hr_kafka_writer *writer = self->writers; writer != NULL; writer = writer->next)
        if (writer->task != NULL && atomic_load(&writer->is_waiting)) hr_task_wake(writer->task);
    pthread_mutex_unlock(&self->lock);
}

/* The worker or librdkafka's main thread. Records without a key do not come here. */
static int32_t place_key(const rd_kafka_topic_t *topic, const void *key, size_t key_size,
                         int32_t partition_count, void *topic_opaque, void *message_opaque) {
    hr_kafka_route *route = ((const ticket *)message_opaque)->route;
    if (route->writer->pins_keys) {
        if (atomic_load(&route->pinned_count) == 0)
            atomic_compare_exchange_strong(&route->pinned_count, &(int32_t){0}, partition_count);
        partition_count = atomic_load(&route->pinned_count);
    }
    return rd_kafka_msg_partitioner_murmur2(topic, key, key_size, partition_count, topic_opaque,
                                            message_opaque);
}

static void free_writer(hr_kafka_writer *writer) {
    hr_buffer_free(&writer->routes);
    hr_arena_free(&writer->arena);
    hr_free(writer);
}

static hr_status create_producer(const void *argument, void **object, hr_error *err) {
    const producer_config *config = argument;
    producer *self = HR_NEW(producer, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    const hr_status status = hr_kafka_client_open(&config->client, &self->client, err);
    if (status != HR_OK) {
        hr_free(self);
        return status;
    }
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->counting, NULL);
    self->is_transactional = config->is_transactional;
    self->reports = rd_kafka_queue_get_main(self->client->handle);
    rd_kafka_queue_cb_event_enable(self->reports, on_reports_queued, self);
    *object = self;
    return HR_OK;
}

static void destroy_producer(void *object) {
    producer *self = object;
    rd_kafka_queue_cb_event_enable(self->reports, NULL, NULL);
    rd_kafka_queue_destroy(self->reports);
    if (rd_kafka_outq_len(self->client->handle) > 0) {
        rd_kafka_purge(self->client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        rd_kafka_poll(self->client->handle, 0);
    }
    hr_kafka_client_close(self->client);
    while (self->writers != NULL) {
        hr_kafka_writer *writer = self->writers;
        self->writers = writer->next;
        free_writer(writer);
    }
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->counting);
    hr_free(self);
}

static hr_status acquire_producer(const hr_connector_context *context, uint32_t lane,
                                  const hr_kafka_writer_config *wanted, producer **out,
                                  hr_error *err) {
    static const hr_shared_kind kind = {create_producer, destroy_producer};
    const hr_kafka_settings *settings = wanted->settings;
    const producer_config config = {{.settings = settings,
                                     .continuous = context->continuous,
                                     .real_time = context->real_time,
                                     .delivered = on_report,
                                     .partitioner = place_key},
                                    wanted->is_transactional};
    hr_buffer key = {0};
    hr_buffer_printf(&key, "%" PRIu32 " %d %d",
                     wanted->is_transactional ? 0 : context->lanes[lane].worker,
                     context->continuous, context->real_time);
    for (const hr_option *each = settings->properties; each != NULL; each = each->next)
        hr_buffer_printf(&key, " %s %d %zu %s", each->key, each->secret, strlen(each->value),
                         each->value);
    void *object = NULL;
    const hr_status status =
        key.failed ? HR_FAIL_MEMORY(err)
                   : hr_shared_acquire(context->shared, &kind, (hr_text){key.data, key.size},
                                       &config, &object, err);
    hr_buffer_free(&key);
    *out = object;
    return status;
}

hr_status hr_kafka_writer_open(const hr_connector_context *context, uint32_t lane,
                               const hr_kafka_writer_config *config, hr_kafka_writer **out,
                               hr_error *err) {
    hr_kafka_writer *writer = HR_NEW(hr_kafka_writer, 1);
    if (writer == NULL) return HR_FAIL_MEMORY(err);
    hr_status status = acquire_producer(context, lane, config, &writer->producer, err);
    if (status != HR_OK) {
        free_writer(writer);
        return status;
    }
    writer->shared = context->shared;
    writer->task = context->lanes[lane].task;
    writer->pins_keys = config->pins_keys;
    writer->secret_topic = config->secret_topic;
    writer->max_records = config->settings->buffer_records;
    writer->max_bytes = config->settings->buffer_bytes;

    producer *self = writer->producer;
    pthread_mutex_lock(&self->lock);
    writer->next = self->writers;
    self->writers = writer;
    pthread_mutex_unlock(&self->lock);

    /* Knowing the topic this early also spares the first record a wait of up to a second. */
    hr_kafka_route *route;
    if (config->topic != NULL)
        status = hr_kafka_writer_route(writer, hr_text_of(config->topic), &route, err);
    if (status == HR_OK)
        *out = writer;
    else
        hr_kafka_writer_close(writer);
    return status;
}

hr_kafka_client *hr_kafka_writer_client(const hr_kafka_writer *writer) {
    return writer->producer->client;
}

static const hr_kafka_route *first_route(const hr_kafka_writer *writer) {
    return writer->routes.size > 0 ? HR_BUFFER_ITEMS(&writer->routes, hr_kafka_route *)[0] : NULL;
}

const char *hr_kafka_writer_any_topic(const hr_kafka_writer *writer) {
    const hr_kafka_route *route = first_route(writer);
    return route != NULL ? route->name.data : NULL;
}

static hr_status await_metadata(hr_kafka_writer *writer, hr_error *err) {
    hr_kafka_client *client = writer->producer->client;
    const hr_kafka_route *route = first_route(writer);
    const int64_t deadline_us = hr_now_us() + HR_KAFKA_OPEN_TIMEOUT_US;
    rd_kafka_resp_err_t problem, topic_problem = RD_KAFKA_RESP_ERR_NO_ERROR;
    /* A broker that creates topics on demand first answers that there is none. */
    do {
        const rd_kafka_metadata_t *metadata;
        problem = rd_kafka_metadata(client->handle, route == NULL, route ? route->topic : NULL,
                                    &metadata, hr_kafka_timeout_ms(deadline_us));
        if (problem != 0) continue;
        if (route != NULL && metadata->topic_cnt == 1) topic_problem = metadata->topics[0].err;
        rd_kafka_metadata_destroy(metadata);
        if (topic_problem == 0) return HR_OK;
    } while (topic_problem != RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
             hr_kafka_pause(deadline_us));

    if (route == NULL || topic_problem == 0)
        return hr_kafka_client_fail_unreachable(client, problem, err);
    return hr_kafka_client_fail_topic(client, route->name.data, writer->secret_topic, topic_problem,
                                      err);
}

hr_status hr_kafka_writer_await(hr_kafka_writer *writer, hr_error *err) {
    /* Each answer prompts librdkafka to get a producer id, or else a timer does, half a second on.
     * The first is too early for versions that drop the connection on which it came. */
    HR_TRY(await_metadata(writer, err));
    return await_metadata(writer, err);
}

static void set_waiting(hr_kafka_writer *writer, bool is_waiting) {
    if (atomic_load(&writer->is_waiting) == is_waiting) return;
    atomic_store(&writer->is_waiting, is_waiting);
    if (is_waiting)
        atomic_fetch_add(&writer->producer->waiting_count, 1);
    else
        atomic_fetch_sub(&writer->producer->waiting_count, 1);
}

void hr_kafka_writer_close(hr_kafka_writer *writer) {
    if (writer == NULL) return;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&writer->routes, hr_kafka_route *); i++)
        rd_kafka_topic_destroy(HR_BUFFER_ITEMS(&writer->routes, hr_kafka_route *)[i]->topic);
    set_waiting(writer, false);
    producer *self = writer->producer;
    hr_shared *shared = writer->shared;

    pthread_mutex_lock(&self->lock);
    writer->task = NULL; /* From here on, the worker may free it. */
    atomic_fetch_add(&self->closed_count, 1);
    pthread_mutex_unlock(&self->lock);
    hr_shared_release(shared, self);
}

static void free_closed_writers(producer *self) {
    pthread_mutex_lock(&self->lock);
    for (hr_kafka_writer **link = &self->writers; *link != NULL;) {
        hr_kafka_writer *writer = *link;
        if (writer->task != NULL || undelivered(writer) > 0) {
            link = &writer->next;
            continue;
        }
        *link = writer->next;
        free_writer(writer);
        atomic_fetch_sub(&self->closed_count, 1);
    }
    pthread_mutex_unlock(&self->lock);
}

static hr_status add_route(hr_kafka_writer *writer, hr_text name, size_t index,
                           hr_kafka_route **out, hr_error *err) {
    const size_t count = HR_BUFFER_COUNT(&writer->routes, hr_kafka_route *);
    if (!hr_kafka_is_topic_name(name))
        return HR_FAIL(err, HR_ERR_DATA,
                       "the column \"topic\" is \"%.*s\", but must be " HR_KAFKA_TOPIC_RULE,
                       (int)HR_MIN(name.size, 250), name.data);
    if (count == MAX_ROUTES)
        return HR_FAIL(err, HR_ERR_DATA, "a flow can write to at most %d Kafka topics", MAX_ROUTES);
    hr_kafka_route *route = HR_ARENA_NEW(&writer->arena, hr_kafka_route, 1);
    const char *copy = hr_arena_string(&writer->arena, name);
    if (route == NULL || copy == NULL ||
        hr_buffer_reserve(&writer->routes, sizeof(hr_kafka_route *)) == NULL)
        return HR_FAIL_MEMORY(err);
    HR_TRY(hr_kafka_client_topic(writer->producer->client, copy, &route->topic, err));
    route->writer = writer;
    route->name = (hr_text){copy, name.size};
    for (int side = 0; side < 2; side++) route->tickets[side] = (ticket){route, side};

    hr_kafka_route **routes = HR_BUFFER_ITEMS(&writer->routes, hr_kafka_route *);
    for (size_t i = count; i > index; i--) routes[i] = routes[i - 1];
    writer->routes.size += sizeof(hr_kafka_route *);
    *out = routes[index] = route;
    return HR_OK;
}

hr_status hr_kafka_writer_route(hr_kafka_writer *writer, hr_text topic, hr_kafka_route **out,
                                hr_error *err) {
    size_t low = 0, high = HR_BUFFER_COUNT(&writer->routes, hr_kafka_route *);
    while (low < high) {
        const size_t middle = (low + high) / 2;
        *out = HR_BUFFER_ITEMS(&writer->routes, hr_kafka_route *)[middle];
        const int order = hr_text_compare(topic, (*out)->name);
        if (order == 0) return HR_OK;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return add_route(writer, topic, low, out, err);
}

static bool is_full(const hr_kafka_writer *writer) {
    return undelivered(writer) >= writer->max_records ||
           writer->undelivered_bytes >= writer->max_bytes;
}

bool hr_kafka_writer_has_room(hr_kafka_writer *writer) {
    lock_counts(writer);
    writer->wants_room = is_full(writer);
    unlock_counts(writer);
    return !writer->wants_room;
}

static void count_sent(hr_kafka_writer *writer, const rd_kafka_message_t *record) {
    writer->undelivered[writer->side]++;
    writer->undelivered_bytes += (int64_t)(record->key_len + record->len);
}

hr_status hr_kafka_route_send(hr_kafka_route *route, int32_t partition, rd_kafka_message_t *records,
                              uint32_t count, uint32_t *sent, hr_error *err) {
    hr_kafka_writer *writer = route->writer;
    for (uint32_t i = 0; i < count; i++) records[i]._private = &route->tickets[writer->side];
    rd_kafka_produce_batch(route->topic, partition, RD_KAFKA_MSG_F_COPY, records, (int)count);

    *sent = count;
    lock_counts(writer);
    for (uint32_t i = 0; i < count; i++) {
        if (HR_LIKELY(records[i].err == 0))
            count_sent(writer, &records[i]);
        else
            *sent = HR_MIN(*sent, i);
    }
    const rd_kafka_message_t *bad = &records[*sent];
    const hr_status status =
        *sent == count ? HR_OK : refuse(route, partition, bad->key_len + bad->len, bad->err, err);
    unlock_counts(writer);
    return status;
}

hr_status hr_kafka_route_send_headed(hr_kafka_route *route, int32_t partition,
                                     const rd_kafka_message_t *record, rd_kafka_headers_t *headers,
                                     hr_error *err) {
    hr_kafka_writer *writer = route->writer;
    /* The RD_KAFKA_V_ macros are not ISO C, and rd_kafka_produceva frees headers twice before 2.12.
     */
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        writer->producer->client->handle, RD_KAFKA_VTYPE_RKT, route->topic,
        RD_KAFKA_VTYPE_PARTITION, partition, RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY,
        RD_KAFKA_VTYPE_KEY, record->key, record->key_len, RD_KAFKA_VTYPE_VALUE, record->payload,
        record->len, RD_KAFKA_VTYPE_HEADERS, headers, RD_KAFKA_VTYPE_OPAQUE,
        (void *)&route->tickets[writer->side], RD_KAFKA_VTYPE_END);
    hr_status status = HR_OK;
    lock_counts(writer);
    if (code == 0) {
        count_sent(writer, record);
    } else {
        rd_kafka_headers_destroy(headers);
        status = refuse(route, partition, record->key_len + record->len, code, err);
    }
    unlock_counts(writer);
    return status;
}

void hr_kafka_writer_seal(hr_kafka_writer *writer) {
    lock_counts(writer);
    assert(writer->undelivered[!writer->side] == 0);
    writer->side = !writer->side;
    unlock_counts(writer);
}

static bool waits_for_reports(const hr_kafka_writer *writer) {
    return writer->wants_room || writer->undelivered[!writer->side] > 0;
}

static hr_status serve_reports(hr_kafka_writer *writer, bool *settled, int64_t *silence_us,
                               hr_error *err) {
    producer *self = writer->producer;
    /* Before the queue is emptied, so that the next report after that finds the flag set. */
    set_waiting(writer, waits_for_reports(writer));
    rd_kafka_poll(self->client->handle, 0);
    if (HR_UNLIKELY(atomic_load(&self->closed_count) > 0)) free_closed_writers(self);
    if (HR_UNLIKELY(writer->failure.status != HR_OK)) {
        *err = writer->failure;
        return err->status;
    }

    if (writer->wants_room && !is_full(writer)) {
        writer->wants_room = false;
        hr_task_wake(writer->task);
    }
    set_waiting(writer, waits_for_reports(writer));
    *settled = writer->undelivered[!writer->side] == 0;

    if (undelivered(writer) == 0) {
        *silence_us = writer->silent_since_us = 0;
    } else {
        const int64_t now_us = hr_now_us();
        if (writer->has_heard || writer->silent_since_us == 0) writer->silent_since_us = now_us;
        *silence_us = now_us - writer->silent_since_us;
        hr_task_wake_at(writer->task, now_us + REPORT_INTERVAL_US);
    }
    writer->has_heard = false;
    return HR_OK;
}

hr_status hr_kafka_writer_poll(hr_kafka_writer *writer, bool *settled, int64_t *silence_us,
                               hr_error *err) {
    lock_counts(writer);
    const hr_status status = serve_reports(writer, settled, silence_us, err);
    unlock_counts(writer);
    return status;
}

rd_kafka_resp_err_t hr_kafka_writer_refusal(hr_kafka_writer *writer) {
    lock_counts(writer);
    const rd_kafka_resp_err_t code = writer->refusal;
    unlock_counts(writer);
    return code;
}

hr_kafka_cause hr_kafka_writer_why_silent(hr_kafka_writer *writer) {
    return hr_kafka_client_cause(writer->producer->client, RD_KAFKA_RESP_ERR__TIMED_OUT);
}
