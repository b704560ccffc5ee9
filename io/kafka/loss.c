#include "io/kafka/loss.h"

#include <inttypes.h>
#include <stdio.h>

hr_kafka_label hr_kafka_label_of(const hr_kafka_offset *which, bool secret) {
    hr_kafka_label label;
    (void)snprintf(label.text, sizeof label.text, "topic \"%s\" partition %" PRId32,
                   hr_kafka_topic_shown(which->topic, secret), which->partition);
    return label;
}

hr_status hr_kafka_lose(const hr_kafka_judge *judge, const char *kind, hr_error *err,
                        const char *format, ...) {
    char error_class[sizeof err->error_class];
    (void)snprintf(error_class, sizeof error_class, "KAFKA_DATA_LOSS.%s", kind);
    hr_error loss;
    va_list args;
    va_start(args, format);
    /* Not a status that is retried: the last checkpoint may be too old to show the loss again. */
    hr_error_vset(&loss, HR_ERR_CHECKPOINT, hr_nowhere(), error_class, format, args);
    va_end(args);

    if (judge->options->fail_on_data_loss) {
        *err = loss;
        if (judge->options->is_conduit)
            return hr_error_hint(err, "Rows on their way between shards are lost. Reset the flow, "
                                      "and let nothing else delete or trim its topics.");
        return hr_error_hint(err, "Records may be lost. To go on without them, set the option "
                                  "failOnDataLoss to false.");
    }
    hr_log(judge->host, HR_LOG_WARNING, "flow \"%s\" goes on, as failOnDataLoss is false: %s",
           judge->flow, loss.message);
    return HR_OK;
}

hr_status hr_kafka_lose_range(const hr_kafka_judge *judge, const char *kind, const char *label,
                              int64_t from, int64_t earliest, hr_error *err) {
    return hr_kafka_lose(judge, kind, err,
                         "offsets %" PRId64 " to %" PRId64 " of %s are no longer in Kafka", from,
                         earliest - 1, label);
}

hr_status hr_kafka_check_added(const hr_kafka_judge *judge, const char *label, int64_t earliest,
                               hr_error *err) {
    if (earliest == 0) return HR_OK;
    return hr_kafka_lose_range(judge, "ADDED_PARTITION_DOES_NOT_START_FROM_OFFSET_ZERO", label, 0,
                               earliest, err);
}

hr_status hr_kafka_lose_partition(const hr_kafka_judge *judge, const char *label, hr_error *err) {
    return hr_kafka_lose(judge, "PARTITIONS_DELETED", err, "%s has been deleted", label);
}

hr_status hr_kafka_lose_topic(const hr_kafka_judge *judge, const char *label, hr_error *err) {
    return hr_kafka_lose(judge, "PARTITION_OFFSET_CHANGED", err,
                         "%s is not the one that the flow has offsets in: the topic was deleted "
                         "and made again",
                         label);
}

hr_status hr_kafka_lose_tail(const hr_kafka_judge *judge, const char *label, int64_t old_end,
                             int64_t end, hr_error *err) {
    return hr_kafka_lose(judge, "PARTITION_OFFSET_CHANGED", err,
                         "the end of %s went back from offset %" PRId64 " to %" PRId64
                         ", so it was truncated, or deleted and made again",
                         label, old_end, end);
}
