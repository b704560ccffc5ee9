#include "io/kafka/errand.h"

hr_status hr_kafka_errand_begin(const hr_kafka_settings *settings, hr_kafka_errand *self,
                                hr_error *err) {
    hr_kafka_settings own = *settings;
    own.role = HR_KAFKA_CONSUMER; /* A producer would ask for an id. */
    *self = (hr_kafka_errand){0};
    HR_TRY(hr_kafka_client_open(&(hr_kafka_client_config){&own}, &self->client, err));
    self->options = hr_kafka_client_admin_options(self->client, hr_now_us() + HR_HOUR / 2);
    self->queue = rd_kafka_queue_new(self->client->handle);
    return HR_OK;
}

rd_kafka_resp_err_t hr_kafka_errand_await(hr_kafka_errand *self, int64_t deadline_us) {
    const rd_kafka_resp_err_t code =
        hr_kafka_await_answer(self->queue, hr_kafka_timeout_ms(deadline_us), &self->answer);
    self->queue = NULL;
    if (code != 0) self->answer = NULL;
    return code;
}

void hr_kafka_errand_end(hr_kafka_errand *self) {
    if (self->queue != NULL) rd_kafka_queue_destroy(self->queue);
    rd_kafka_event_destroy(self->answer);
    rd_kafka_AdminOptions_destroy(self->options);
    hr_kafka_client_close(self->client);
}
