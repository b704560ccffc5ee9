#include "bench/harness/sender.h"

#include "bench/harness/system.h"

void hr_send(hr_writer *writer, const hr_schedule *schedule) {
    int64_t now_us = 0;
    for (uint32_t id = 0; id < schedule->count; id++) {
        const hr_payment payment = hr_payment_at(schedule, id);
        hr_payment_text text;
        hr_payment_format(schedule, &payment, &text);
        if (payment.due_us > now_us) {
            hr_sleep_until(payment.due_us);
            now_us = hr_wall_us();
        }
        hr_writer_write(writer, &(rd_kafka_message_t){.partition = RD_KAFKA_PARTITION_UA,
                                                      .key = text.key,
                                                      .key_len = text.key_size,
                                                      .payload = text.value,
                                                      .len = text.value_size});
    }
}
