/* errand.h: one administrative request, from a client that ends with it.
 *
 * If librdkafka times a request to a coordinator out, it still sends it when the coordinator
 * appears, and then aborts the process. So a request gets a timeout that is never reached, and we
 * give up by closing the client. Threads: one at a time. */
#pragma once

#include "io/kafka/client.h"

/* The request is sent with these options, to this queue. */
typedef struct hr_kafka_errand {
    hr_kafka_client *client;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *answer; /* Once it has been awaited without an error. */
} hr_kafka_errand;

hr_status hr_kafka_errand_begin(const hr_kafka_settings *settings, hr_kafka_errand *self,
                                hr_error *err);
rd_kafka_resp_err_t hr_kafka_errand_await(hr_kafka_errand *self, int64_t deadline_us);
void hr_kafka_errand_end(hr_kafka_errand *self);
