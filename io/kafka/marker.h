/* marker.h: the note in Kafka that says which of a flow's transactions committed last. It is the
 * metadata of an offset of a consumer group that has no members, so a transaction can carry it.
 * Threads: one at a time. The calls block until their deadline. */
#pragma once

#include "io/kafka/client.h"

/* Random text. Checkpoint numbers would not do, as one whose commit fails is used again. */
typedef struct hr_kafka_token {
    char text[33];
} hr_kafka_token;

hr_status hr_kafka_token_new(hr_kafka_token *out, hr_error *err);

typedef struct hr_kafka_marker {
    hr_kafka_client *client;           /* A transactional producer. */
    const hr_kafka_settings *settings; /* Its own, without those for transactions. */
    const char *group;
    const char *topic; /* Whose partition 0 the offset is of. Reading needs none. */
} hr_kafka_marker;

/* Sets the marker at once, outside any transaction. */
rd_kafka_resp_err_t hr_kafka_marker_set(const hr_kafka_marker *marker, const hr_kafka_token *token,
                                        int64_t deadline_us);
/* Has the open transaction set it, if it commits. The caller destroys the error, if any. */
rd_kafka_error_t *hr_kafka_marker_attach(const hr_kafka_marker *marker, const hr_kafka_token *token,
                                         int64_t deadline_us);
/* `*found` is the first of `tokens` that the group has for any topic, or `count` for none. */
rd_kafka_resp_err_t hr_kafka_marker_find(const hr_kafka_marker *marker,
                                         const hr_kafka_token *tokens, size_t count,
                                         int64_t deadline_us, size_t *found);
