#include "io/kafka/transaction.h"

#include <inttypes.h>
#include <stdio.h>

/* For each step. A stop waits for it, and a flow that gives up loses only the open epoch. */
#define STEP_TIMEOUT_US (10 * HR_SECOND)
#define ABORT_TIMEOUT_MS 1000
#define FIRST_SLICE_MS 5
#define LONGEST_SLICE_MS 200
/* librdkafka may not ask again for a group's coordinator that was not ready. */
#define MARKER_ATTEMPT_US (2 * HR_SECOND)
/* Kafka forgets a group's offsets after offsets.retention.minutes. */
#define MARKER_TRUSTED_US HR_MINUTE

enum { NEXT, PREVIOUS, TOKEN_COUNT };

/* The user's value outranks it. */
static void set_default(hr_kafka_transactions *self, size_t slot, const char *key,
                        const char *value) {
    if (hr_option_find(self->settings.properties, key) != NULL) return;
    self->properties[slot] = (hr_option){key, value, .next = self->settings.properties};
    self->settings.properties = &self->properties[slot];
}

void hr_kafka_transactions_init(hr_kafka_transactions *self, const hr_connector_context *context) {
    self->context = context;
    self->options = context->config;
    self->settings = self->options->settings;
    const int64_t timeout_us = self->options->transaction_timeout_us;
    char *timeout = self->numbers[0], *step = self->numbers[1];
    (void)snprintf(self->id, sizeof self->id, "headrace-%016" PRIx64, context->flow_id);
    (void)snprintf(timeout, sizeof self->numbers[0], "%" PRId64, timeout_us / HR_MILLISECOND);
    (void)snprintf(step, sizeof self->numbers[1], "%" PRId64,
                   HR_MIN(timeout_us, STEP_TIMEOUT_US) / HR_MILLISECOND);
    set_default(self, 0, "transactional.id", self->id);
    set_default(self, 1, "transaction.timeout.ms", timeout);
    set_default(self, 2, "message.timeout.ms", context->continuous ? "0" : timeout);
    /* Only this bounds the wait for a request that attaches the marker. */
    set_default(self, 3, "socket.timeout.ms", step);
    /* A transaction can't begin until the one before has settled, and is told to try again. */
    set_default(self, 4, "retry.backoff.ms", "5");
}

static bool is_passing(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE:
    case RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN:
    case RD_KAFKA_RESP_ERR__WAIT_COORD:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_UNSTABLE_OFFSET_COMMIT: return true;
    default: return false;
    }
}

static hr_status refuse_timeout(const hr_kafka_transactions *self, hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, self->options->delivery->place, NULL,
                 "delivery = 'exactly_once' needs Kafka transactions of up to %" PRId64
                 " seconds here, which is more than the broker allows",
                 self->options->transaction_timeout_us / HR_SECOND);
    return hr_error_hint(err, "Shorten pipelines.trigger.interval or kafka.transaction.timeout.ms, "
                              "or raise the broker's transaction.max.timeout.ms.");
}

hr_status hr_kafka_transactions_explain(const hr_kafka_transactions *self, rd_kafka_resp_err_t code,
                                        hr_error *err) {
    if (code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT) return refuse_timeout(self, err);
    if (code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return hr_error_hint(
            err,
            "This client needs the rights to read and write the topic, to write "
            "with the transactional id \"%s\", and to read the group of that name.",
            self->id);
    const bool is_fenced = code == RD_KAFKA_RESP_ERR__FENCED ||
                           code == RD_KAFKA_RESP_ERR_PRODUCER_FENCED ||
                           code == RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH;
    if (!is_fenced && code != RD_KAFKA_RESP_ERR_INVALID_TXN_STATE) return err->status;

    /* A broker that ends a transaction fences its producer, just as a rival would. */
    const int64_t first_row_us = self->first_row_us;
    const int64_t timeout_us = self->options->transaction_timeout_us;
    if (first_row_us != 0 && hr_now_us() - first_row_us >= timeout_us)
        return HR_FAIL(err, HR_ERR_OUTAGE,
                       "Kafka aborted the transaction, which was open for longer than "
                       "kafka.transaction.timeout.ms, %" PRId64 " ms",
                       timeout_us / HR_MILLISECOND);
    if (!is_fenced) return err->status;
    /* The group says which of the two goes on. */
    if (self->context->may_be_replaced)
        return HR_FAIL(err, HR_ERR_OUTAGE, "another member has fenced its Kafka transactions");
    /* A retry would fence the rival in turn, and both would go on writing the same rows. */
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT,
                  "another process has taken over the Kafka transactional id \"%s\"", self->id);
    return hr_error_hint(err,
                         "The id is the flow's own, so a copy of the storage folder is in use. "
                         "Run only one of the two.");
}

static hr_status fail(const hr_kafka_transactions *self, const char *what, rd_kafka_resp_err_t code,
                      hr_error *err) {
    hr_error_set(err, is_passing(code) ? HR_ERR_OUTAGE : HR_ERR_IO, hr_nowhere(), NULL,
                 "cannot %s at %s: %s", what, self->settings.brokers,
                 hr_kafka_client_cause(self->marker.client, code).text);
    return hr_kafka_transactions_explain(self, code, err);
}

/* Destroys `error`, which may be NULL. Its text could name a secret topic. */
static hr_status check(const hr_kafka_transactions *self, const char *what, rd_kafka_error_t *error,
                       hr_error *err) {
    if (error == NULL) return HR_OK;
    const rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(self->marker.client->handle, NULL, 0);
    const rd_kafka_resp_err_t code = fatal != 0 ? fatal : rd_kafka_error_code(error);
    rd_kafka_error_destroy(error);
    return fail(self, what, code, err);
}

/* If so, destroys `error`. */
static bool is_worth_repeating(rd_kafka_error_t *error, int64_t deadline_us) {
    if (!rd_kafka_error_is_retriable(error) || !hr_kafka_pause(deadline_us)) return false;
    rd_kafka_error_destroy(error);
    return true;
}

/* Tells no broker, so an epoch without rows costs nothing and no timeout runs. */
static hr_status begin(const hr_kafka_transactions *self, hr_error *err) {
    return check(self, "begin a Kafka transaction",
                 rd_kafka_begin_transaction(self->marker.client->handle), err);
}

hr_status hr_kafka_transactions_start(hr_kafka_transactions *self, hr_kafka_client *producer,
                                      hr_error *err) {
    self->marker = (hr_kafka_marker){producer, &self->options->settings, self->id};
    HR_TRY(hr_kafka_token_new(&self->tokens[PREVIOUS], err));
    const int64_t deadline_us = hr_now_us() + STEP_TIMEOUT_US;
    /* Each call asks again at once. Left to itself librdkafka waits half a second after a refusal,
     * and the first request is always refused if it has a transaction to abort. */
    for (int slice_ms = FIRST_SLICE_MS;; slice_ms = HR_MIN(slice_ms * 3 / 2, LONGEST_SLICE_MS)) {
        rd_kafka_error_t *error = rd_kafka_init_transactions(producer->handle, slice_ms);
        if (!rd_kafka_error_is_retriable(error) || hr_now_us() >= deadline_us) {
            HR_TRY(check(self, "start Kafka transactions", error, err));
            return begin(self, err);
        }
        rd_kafka_error_destroy(error);
    }
}

void hr_kafka_transactions_end(hr_kafka_transactions *self) {
    if (self->first_row_us == 0 || self->is_committing) return;
    rd_kafka_t *handle = self->marker.client->handle;
    if (rd_kafka_fatal_error(handle, NULL, 0) == 0)
        rd_kafka_error_destroy(rd_kafka_abort_transaction(handle, ABORT_TIMEOUT_MS));
}

static int64_t attempt_deadline(int64_t deadline_us) {
    const int64_t soon_us = hr_now_us() + MARKER_ATTEMPT_US;
    return HR_MIN(soon_us, deadline_us);
}

hr_status hr_kafka_transactions_recover(hr_kafka_transactions *self, hr_text pending, bool *is_lost,
                                        hr_error *err) {
    if (pending.size == 0) return HR_OK;
    hr_kafka_token tokens[TOKEN_COUNT] = {0};
    const size_t size = sizeof tokens->text - 1;
    if (pending.size != TOKEN_COUNT * size)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's Kafka transaction can't be read");
    for (size_t i = 0; i < TOKEN_COUNT; i++) memcpy(tokens[i].text, pending.data + i * size, size);

    const int64_t deadline_us = hr_now_us() + STEP_TIMEOUT_US;
    size_t found = TOKEN_COUNT;
    rd_kafka_resp_err_t code;
    do {
        code = hr_kafka_marker_find(&self->marker, tokens, TOKEN_COUNT,
                                    attempt_deadline(deadline_us), &found);
    } while (is_passing(code) && hr_kafka_pause(deadline_us));
    if (code != 0) return fail(self, "find the last Kafka transaction", code, err);
    if (found == TOKEN_COUNT) {
        (void)HR_FAIL(
            err, HR_ERR_CHECKPOINT,
            "the last run ended in the middle of a commit, and Kafka at %s no longer says "
            "how that ended: the offsets of group \"%s\" have expired or were changed",
            self->settings.brokers, self->id);
        return hr_error_hint(err,
                             "The flow's folder has two manifests. Delete the older if the "
                             "topic has the last rows, and else the newer; or reset the flow.");
    }
    /* A power cut could bring the doubt back, so the marker has to go on giving this answer. */
    self->tokens[PREVIOUS] = tokens[found];
    *is_lost = found == PREVIOUS;
    if (*is_lost)
        hr_log(self->context->host, HR_LOG_NOTICE,
               "flow \"%s\" goes on from the checkpoint before its last, whose Kafka transaction "
               "did not commit",
               self->context->flow);
    else
        hr_log(self->context->host, HR_LOG_NOTICE,
               "flow \"%s\" goes on from its last checkpoint, whose Kafka transaction did commit",
               self->context->flow);
    return HR_OK;
}

/* So that recovery finds proof of either outcome, and never reasons from a missing marker. */
static hr_status secure_previous(hr_kafka_transactions *self, hr_error *err) {
    const int64_t now_us = hr_now_us(), deadline_us = now_us + STEP_TIMEOUT_US;
    if (self->marker_written_us != 0 && now_us - self->marker_written_us < MARKER_TRUSTED_US)
        return HR_OK;
    rd_kafka_resp_err_t code;
    do {
        code = hr_kafka_marker_set(&self->marker, &self->tokens[PREVIOUS],
                                   attempt_deadline(deadline_us));
    } while (is_passing(code) && hr_kafka_pause(deadline_us));
    return code == 0 ? HR_OK : fail(self, "prepare a Kafka transaction", code, err);
}

hr_status hr_kafka_transactions_prepare(hr_kafka_transactions *self, const char *topic,
                                        hr_buffer *pending, hr_error *err) {
    if (self->first_row_us == 0) return HR_OK;
    if (self->marker.topic == NULL) self->marker.topic = topic;
    HR_TRY(secure_previous(self, err));
    HR_TRY(hr_kafka_token_new(&self->tokens[NEXT], err));
    const int64_t deadline_us = hr_now_us() + STEP_TIMEOUT_US;
    rd_kafka_error_t *error;
    do {
        error = hr_kafka_marker_attach(&self->marker, &self->tokens[NEXT], deadline_us);
    } while (is_worth_repeating(error, deadline_us));
    HR_TRY(check(self, "prepare a Kafka transaction", error, err));
    for (size_t i = 0; i < TOKEN_COUNT; i++) hr_buffer_string(pending, self->tokens[i].text);
    return HR_OK;
}

hr_status hr_kafka_transactions_commit(hr_kafka_transactions *self, hr_error *err) {
    if (self->first_row_us == 0) return HR_OK;
    const int64_t deadline_us = hr_now_us() + STEP_TIMEOUT_US;
    rd_kafka_error_t *error;
    do {
        error = rd_kafka_commit_transaction(self->marker.client->handle,
                                            hr_kafka_timeout_ms(deadline_us));
    } while (is_worth_repeating(error, deadline_us));
    /* After a timeout the outcome is unknown, and is left for `recover` to find. */
    self->is_committing = rd_kafka_error_is_retriable(error);
    HR_TRY(check(self, "commit a Kafka transaction", error, err));
    self->tokens[PREVIOUS] = self->tokens[NEXT];
    self->marker_written_us = hr_now_us();
    self->first_row_us = 0;
    return begin(self, err);
}
