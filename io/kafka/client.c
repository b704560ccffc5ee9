#include "io/kafka/client.h"

#include "kernel/base/thread.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "io/kafka/login.h"

#define QUIET_OUTAGE_US (2 * HR_SECOND) /* A change of leader is over sooner. */
#define ADMISSION_POLL_MS 100
#define FIRST_REMINDER_US HR_MINUTE
#define LONGEST_REMINDER_US HR_HOUR

/* A default applies to a client that has all of its traits. */
enum {
    CONSUMER = HR_KAFKA_CONSUMER,
    PRODUCER = HR_KAFKA_PRODUCER,
    CONTINUOUS = 4,
    REAL_TIME = 8,
    REPORTS_ENDS = 16,
    PACED = 32,
    SEES_UNCOMMITTED = 64,
    SHARD = 128,
};

/* Later rows outrank earlier ones, and the user's properties outrank them all. */
static const struct {
    int traits;
    const char *name, *value;
    int since_version;
} defaults[] = {
    {0, "client.id", "headrace"},
    {0, "log.thread.name", "false"},
    {0, "socket.nagle.disable", "true"},
    {0, "socket.keepalive.enable", "true"},
    {0, "reconnect.backoff.ms", "20"},
    {0, "reconnect.backoff.max.ms", "1000"},
    {0, "topic.metadata.refresh.fast.interval.ms", "50"},
    /* Anything else makes librdkafka pass a kinit command, with options in it, to a shell. */
    {0, "sasl.kerberos.min.time.before.relogin", "0"},
    {0, "enable.metrics.push", "false", 0x020500ff},

    {CONSUMER, "isolation.level", "read_committed"},
    {CONSUMER, "allow.auto.create.topics", "false"},
    {CONSUMER, "auto.offset.reset", "error"},
    {CONSUMER, "enable.auto.commit", "false"},
    {CONSUMER, "auto.commit.enable", "false"},
    {CONSUMER, "enable.auto.offset.store", "false"},
    {CONSUMER, "check.crcs", "true"},
    {CONSUMER, "fetch.error.backoff.ms", "100"},
    /* Newer versions may wait this long, as they start, before they look for a leader. */
    {CONSUMER, "retry.backoff.ms", "20"},
    /* Enough to work on while the next fetch is under way; more only costs memory and cache misses.
     * The size also caps one fetch. */
    {CONSUMER, "queued.min.messages", "10000"},
    {CONSUMER, "queued.max.messages.kbytes", "2048"},
    /* A worker takes turns at several. */
    {CONSUMER | SHARD, "queued.min.messages", "2500"},
    {CONSUMER | SHARD, "queued.max.messages.kbytes", "1024"},
    /* No timer: a full queue stops fetching until hr_kafka_client_wake, in every version. */
    {CONSUMER, "fetch.queue.backoff.ms", "0", 0x020200ff},
    /* An empty fetch in flight delays the partitions that are not in it, and news of an end. */
    {CONSUMER, "fetch.wait.max.ms", "10"},
    {CONSUMER | CONTINUOUS, "fetch.wait.max.ms", "100"},
    {CONSUMER | REPORTS_ENDS, "enable.partition.eof", "true"},
    {CONSUMER | SEES_UNCOMMITTED, "isolation.level", "read_uncommitted"},
    /* Every partition holds what it fetched until its turn comes. */
    {CONSUMER | PACED, "max.partition.fetch.bytes", "65536"},

    {PRODUCER, "enable.idempotence", "true"},
    {PRODUCER, "message.max.bytes", "1048576"},
    /* Each writer bounds its own share, so that one flow cannot block another. */
    {PRODUCER, "queue.buffering.max.messages", "2147483647"},
    {PRODUCER, "queue.buffering.max.kbytes", "2147483647"},
    /* Our partitioner then places the records without a key too. */
    {PRODUCER, "sticky.partitioning.linger.ms", "0"},
    {PRODUCER, "topic.metadata.propagation.max.ms", "5000"},
    {PRODUCER, "message.timeout.ms", "120000"},
    {PRODUCER | CONTINUOUS, "message.timeout.ms", "0"},
    /* Long enough for a tray's records to leave in one request. */
    {PRODUCER, "linger.ms", "1"},
    {PRODUCER | REAL_TIME, "linger.ms", "0"},
};

/* These outrank the user's, which are meant for reading in bulk. */
static const struct {
    const char *name, *value;
} probing[] = {
    {"enable.partition.eof", "true"},
    {"fetch.wait.max.ms", "1"},
    {"fetch.min.bytes", "1"},
    {"max.partition.fetch.bytes", "4096"},
};

static const char *sayable(const hr_kafka_client *client, const char *reason) {
    for (const hr_option *each = client->properties; each != NULL; each = each->next)
        if (each->secret && each->value[0] != '\0' && strstr(reason, each->value) != NULL)
            return "the reason would show a secret";
    return reason;
}

static const hr_option *servers(const hr_kafka_client *client) {
    return hr_option_find(client->properties, "bootstrap.servers");
}

/* librdkafka always names a broker as host:port. */
static bool holds_address(hr_text word) {
    for (size_t i = 0; i + 1 < word.size; i++)
        if (word.data[i] == ':' && word.data[i + 1] >= '0' && word.data[i + 1] <= '9') return true;
    return false;
}

static void copy_words(const char *text, bool hides_addresses, char *out, size_t size) {
    for (size_t used = 0; *text != '\0' && used < size; text += *text == ' ') {
        hr_text word = {text, strcspn(text, " ")};
        text += word.size;
        if (hides_addresses && holds_address(word)) word = hr_text_of("[redacted]");
        used += (size_t)snprintf(out + used, size - used, "%s%.*s", used > 0 ? " " : "",
                                 (int)word.size, word.data);
    }
}

/* Any of librdkafka's threads. */
static void on_log(const rd_kafka_t *handle, HR_UNUSED int level, const char *facility,
                   const char *text) {
    if (strcmp(facility, "FAIL") != 0) return;
    hr_kafka_client *client = rd_kafka_opaque(handle);
    char failure[sizeof client->failure] = "";
    copy_words(text, servers(client)->secret, failure, sizeof failure);
    const char *shown = sayable(client, failure);
    hr_kafka_access_note_failure(client->access, text, shown);
    pthread_mutex_lock(&client->lock);
    (void)snprintf(client->failure, sizeof client->failure, "%s", shown);
    pthread_mutex_unlock(&client->lock);
}

static bool configure(const hr_kafka_client_config *config, rd_kafka_conf_t *conf, char *reason,
                      size_t size) {
    const int traits = (int)config->settings->role | (config->continuous ? CONTINUOUS : 0) |
                       (config->real_time ? REAL_TIME : 0) |
                       (config->reports_ends ? REPORTS_ENDS : 0) | (config->is_paced ? PACED : 0) |
                       (config->sees_uncommitted ? SEES_UNCOMMITTED : 0) |
                       (config->is_shard ? SHARD : 0);
    for (size_t i = 0; i < HR_COUNT_OF(defaults); i++) {
        if ((defaults[i].traits & ~traits) != 0 || rd_kafka_version() < defaults[i].since_version)
            continue;
        if (rd_kafka_conf_set(conf, defaults[i].name, defaults[i].value, reason, size) != 0)
            return false;
    }
    for (const hr_option *each = config->settings->properties; each != NULL; each = each->next)
        if (!hr_kafka_is_own_property(each->key) &&
            rd_kafka_conf_set(conf, each->key, each->value, reason, size) != 0)
            return false;
    for (size_t i = 0; config->probes && i < HR_COUNT_OF(probing); i++)
        if (rd_kafka_conf_set(conf, probing[i].name, probing[i].value, reason, size) != 0)
            return false;

    rd_kafka_conf_set_log_cb(conf, on_log);
    if (config->rebalanced != NULL) rd_kafka_conf_set_rebalance_cb(conf, config->rebalanced);
    if (config->settings->role == HR_KAFKA_PRODUCER) {
        rd_kafka_conf_set_dr_msg_cb(conf, config->delivered);
        rd_kafka_topic_conf_set_partitioner_cb(rd_kafka_conf_get_default_topic_conf(conf),
                                               config->partitioner);
    }
    return true;
}

static hr_status copy_properties(hr_kafka_client *client, const hr_option *from, hr_error *err) {
    for (const hr_option **link = &client->properties; from != NULL; from = from->next) {
        hr_option *copy = hr_option_push(&client->arena, NULL, from->key, from->value, from->place);
        if (copy == NULL) return HR_FAIL_MEMORY(err);
        copy->secret = from->secret;
        if (from->place.file != NULL)
            copy->place.file = hr_arena_string(&client->arena, hr_text_of(from->place.file));
        *link = copy;
        link = &copy->next;
    }
    return HR_OK;
}

static hr_status make_handle(hr_kafka_client *client, const hr_kafka_client_config *config,
                             rd_kafka_conf_t *conf, hr_error *err) {
    const rd_kafka_type_t type =
        config->settings->role == HR_KAFKA_PRODUCER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER;
    char reason[512];
    rd_kafka_conf_set_opaque(conf, client);
    if (configure(config, conf, reason, sizeof reason)) {
        HR_TRY(hr_kafka_access_open(client->properties, conf, &client->access, err));
        client->handle = rd_kafka_new(type, conf, reason, sizeof reason);
    }
    if (client->handle != NULL) return HR_OK;
    (void)HR_FAIL(err, HR_ERR_QUERY, "cannot make a Kafka client from these options: %s",
                  sayable(client, reason));
    if (strstr(reason, "ssl.cipher.suites") != NULL)
        hr_error_hint(err, "It takes OpenSSL's names for TLS 1.2, not Java's. `openssl ciphers "
                           "-stdname` lists both.");
    return HR_ERR_QUERY;
}

static hr_status start(hr_kafka_client *client, const hr_kafka_client_config *config,
                       hr_error *err) {
    HR_TRY(copy_properties(client, config->settings->properties, err));
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    const hr_status status = make_handle(client, config, conf, err);
    if (status == HR_OK) return hr_kafka_access_start(client->access, client->handle, err);
    rd_kafka_conf_destroy(conf);
    return status;
}

hr_status hr_kafka_client_open(const hr_kafka_client_config *config, hr_kafka_client **out,
                               hr_error *err) {
    hr_kafka_client *client = HR_NEW(hr_kafka_client, 1);
    if (client == NULL) return HR_FAIL_MEMORY(err);
    pthread_mutex_init(&client->lock, NULL);
    const hr_status status = start(client, config, err);
    if (status == HR_OK)
        *out = client;
    else
        hr_kafka_client_close(client);
    return status;
}

void hr_kafka_client_close(hr_kafka_client *client) {
    if (client == NULL) return;
    hr_kafka_access_cancel(client->access);
    if (client->handle != NULL) rd_kafka_destroy(client->handle);
    hr_kafka_access_close(client->access);
    pthread_mutex_destroy(&client->lock);
    hr_arena_free(&client->arena);
    hr_free(client);
}

hr_status hr_kafka_client_topic(hr_kafka_client *client, const char *name, rd_kafka_topic_t **out,
                                hr_error *err) {
    *out = rd_kafka_topic_new(client->handle, name, NULL);
    if (*out != NULL) return HR_OK;
    return HR_FAIL(err, HR_ERR_IO, "cannot use a Kafka topic: %s",
                   rd_kafka_err2str(rd_kafka_last_error()));
}

void hr_kafka_client_find_leaders(hr_kafka_client *client, rd_kafka_topic_t *topic) {
    const rd_kafka_metadata_t *metadata;
    if (rd_kafka_metadata(client->handle, 0, topic, &metadata, 1000) == 0)
        rd_kafka_metadata_destroy(metadata);
}

static bool is_unanswered(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR__TIMED_OUT ||
           code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN ||
           code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL;
}

rd_kafka_resp_err_t hr_kafka_client_metadata(hr_kafka_client *client, bool all_topics,
                                             rd_kafka_topic_t *topic, int64_t deadline_us,
                                             const rd_kafka_metadata_t **out) {
    /* It waits for a connection in slices. Once it has one, the request gets all the time left. */
    for (bool polls = hr_kafka_access_is_pending(client->access);;) {
        const int left_ms = hr_kafka_timeout_ms(deadline_us);
        polls &= left_ms > ADMISSION_POLL_MS;
        const rd_kafka_resp_err_t code = rd_kafka_metadata(client->handle, all_topics, topic, out,
                                                           polls ? ADMISSION_POLL_MS : left_ms);
        if (code == 0) hr_kafka_access_note_answer(client->access);
        if (!polls || !is_unanswered(code) || hr_kafka_access_is_denied(client->access))
            return code;
        polls = code != RD_KAFKA_RESP_ERR__TIMED_OUT;
    }
}

hr_status hr_kafka_client_check(hr_kafka_client *client, hr_error *err) {
    if (!hr_kafka_access_is_denied(client->access)) return HR_OK;
    return hr_kafka_client_fail_unreachable(client, RD_KAFKA_RESP_ERR__TRANSPORT, err);
}

int64_t hr_kafka_client_integer(const hr_kafka_client *client, const char *name) {
    char text[32] = "";
    size_t size = sizeof text;
    rd_kafka_conf_get(rd_kafka_conf(client->handle), name, text, &size);
    return strtoll(text, NULL, 10);
}

void hr_kafka_client_wake(hr_kafka_client *client) {
    /* librdkafka has no call for this, and otherwise looks again only after a second. Setting the
     * credentials, to what they already are, wakes its threads and touches no connection. */
    rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(
        client->handle, hr_option_text(client->properties, "sasl.username", ""),
        hr_option_text(client->properties, "sasl.password", "")));
}

rd_kafka_resp_err_t hr_kafka_await_answer(rd_kafka_queue_t *queue, int timeout_ms,
                                          rd_kafka_event_t **answer) {
    *answer = rd_kafka_queue_poll(queue, timeout_ms);
    const rd_kafka_resp_err_t code =
        *answer != NULL ? rd_kafka_event_error(*answer) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    if (code != 0) rd_kafka_event_destroy(*answer);
    rd_kafka_queue_destroy(queue);
    return code;
}

rd_kafka_AdminOptions_t *hr_kafka_client_admin_options(hr_kafka_client *client,
                                                       int64_t deadline_us) {
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(client->handle, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, hr_kafka_timeout_ms(deadline_us), NULL, 0);
    return options;
}

int hr_kafka_timeout_ms(int64_t deadline_us) {
    const int64_t left_ms = (deadline_us - hr_now_us()) / HR_MILLISECOND;
    return (int)HR_MAX(left_ms, 1);
}

bool hr_kafka_pause(int64_t deadline_us) {
    if (hr_now_us() + 4 * HR_KAFKA_RETRY_PAUSE_US >= deadline_us) return false;
    hr_sleep_us(HR_KAFKA_RETRY_PAUSE_US);
    return true;
}

hr_kafka_cause hr_kafka_client_cause(hr_kafka_client *client, rd_kafka_resp_err_t code) {
    const bool unanswered = is_unanswered(code);
    hr_kafka_cause cause;
    hr_error obstacle;
    if (unanswered && hr_kafka_access_obstacle(client->access, &obstacle) != HR_OK) {
        (void)snprintf(cause.text, sizeof cause.text, "%.*s", (int)sizeof cause.text - 1,
                       obstacle.message);
        return cause;
    }
    pthread_mutex_lock(&client->lock);
    const char *failure = client->failure[0] != '\0' ? client->failure : "no broker answers";
    (void)snprintf(cause.text, sizeof cause.text, "%s",
                   unanswered ? failure : rd_kafka_err2str(code));
    pthread_mutex_unlock(&client->lock);
    return cause;
}

hr_status hr_kafka_client_fail_unreachable(hr_kafka_client *client, rd_kafka_resp_err_t code,
                                           hr_error *err) {
    if (hr_kafka_access_obstacle(client->access, err) != HR_OK)
        return hr_error_prefix(err,
                               "cannot connect to Kafka at %s: ", hr_option_shown(servers(client)));
    const hr_kafka_cause cause = hr_kafka_client_cause(client, code);
    hr_error_set(err, HR_ERR_OUTAGE, hr_nowhere(), NULL, "cannot reach Kafka at %s: %s",
                 hr_option_shown(servers(client)), cause.text);
    return hr_error_hint(err, "Check that the broker is running, its address, and "
                              "kafka.security.protocol with its credentials.");
}

hr_status hr_kafka_client_fail_topic(hr_kafka_client *client, const char *topic, bool secret,
                                     rd_kafka_resp_err_t code, hr_error *err) {
    const char *shown = hr_kafka_topic_shown(topic, secret);
    const char *brokers = hr_option_shown(servers(client));
    const hr_status status =
        code == RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE ? HR_ERR_OUTAGE : HR_ERR_IO;
    if (code != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return HR_FAIL(err, status, "cannot use Kafka topic \"%s\" at %s: %s", shown, brokers,
                       rd_kafka_err2str(code));

    hr_error_set(err, HR_ERR_IO, hr_nowhere(), NULL, "Kafka topic \"%s\" does not exist at %s",
                 shown, brokers);
    hr_error_hint(err, "Create the topic, or check its name.");
    const rd_kafka_metadata_t *all;
    if (secret || rd_kafka_metadata(client->handle, 1, NULL, &all, 1000) != 0) return HR_ERR_IO;
    hr_suggestion suggestion = {.typed = topic};
    for (int i = 0; i < all->topic_cnt; i++) hr_suggestion_offer(&suggestion, all->topics[i].topic);
    hr_error_suggest(err, &suggestion);
    rd_kafka_metadata_destroy(all);
    return HR_ERR_IO;
}

int64_t hr_kafka_outage_note(hr_kafka_outage *outage, const hr_connector_context *context,
                             int64_t since_us, const char *what, const char *brokers,
                             const char *cause) {
    if (outage->since_us == 0) outage->since_us = since_us;
    const int64_t now_us = hr_now_us();
    const int64_t lasted_us = now_us - outage->since_us;
    if (lasted_us < QUIET_OUTAGE_US || now_us < outage->remind_us) return lasted_us;

    hr_log(context->host, HR_LOG_WARNING,
           "flow \"%s\" has been unable to %s Kafka at %s for %" PRId64 " seconds, and keeps "
           "trying: %s",
           context->flow, what, brokers, lasted_us / HR_SECOND, cause);
    outage->remind_us = now_us + HR_MIN(HR_MAX(lasted_us, FIRST_REMINDER_US), LONGEST_REMINDER_US);
    return lasted_us;
}

void hr_kafka_outage_end(hr_kafka_outage *outage, const hr_connector_context *context,
                         const char *what, const char *brokers) {
    if (outage->remind_us != 0)
        hr_log(context->host, HR_LOG_NOTICE,
               "flow \"%s\" can %s Kafka at %s again, after %" PRId64 " seconds", context->flow,
               what, brokers, (hr_now_us() - outage->since_us) / HR_SECOND);
    *outage = (hr_kafka_outage){0};
}

static const char *what_it_lacks(const hr_option *properties) {
    if (hr_kafka_uses_tls(properties)) return "without a SASL login";
    const bool logs_in = hr_kafka_mechanism_of(properties)[0] != '\0';
    return logs_in ? "in plain text" : "in plain text and without a login";
}

void hr_kafka_note_unused(const hr_kafka_settings *settings, const hr_connector_context *context) {
    if (settings->idle_security != NULL)
        hr_log(context->host, HR_LOG_WARNING,
               "flow \"%s\" reaches Kafka %s: \"%s\" has no effect, as kafka.security.protocol "
               "does not ask for it",
               context->flow, what_it_lacks(settings->properties), settings->idle_security);
    if (settings->unused != NULL)
        hr_log(context->host, HR_LOG_NOTICE,
               "flow \"%s\": no effect, as there is no Java client and no consumer group: %s",
               context->flow, settings->unused);
}
