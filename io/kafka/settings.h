/* settings.h: turns the `kafka.*` options of a source or a sink into librdkafka's properties.
 * Only properties in a fixed table pass, so no option can load code or run a command. */
#pragma once

#include "kernel/base/options.h"

typedef enum hr_kafka_role { HR_KAFKA_CONSUMER = 1, HR_KAFKA_PRODUCER = 2 } hr_kafka_role;

/* Immutable, in the arena that it was read into. */
typedef struct hr_kafka_settings {
    hr_kafka_role role;
    /* Under librdkafka's names, each once, and the highest in rank last. `secret` marks all that
     * must not be shown. */
    const hr_option *properties;
    const char *brokers; /* For messages. */
    const char *unused;  /* The options that were accepted but have no effect here, or NULL. */
    const char *idle_security; /* An option for TLS or SASL, which the protocol lacks; or NULL. */
    /* What one lane of a sink may have undelivered. */
    int64_t buffer_records, buffer_bytes;
} hr_kafka_settings;

/* Reads `options`, with defaults from `settings`, which may also hold the other role's. */
hr_status hr_kafka_settings_read(hr_arena *arena, hr_kafka_role role, const hr_option *options,
                                 const hr_option *settings, hr_place place, hr_kafka_settings *out,
                                 hr_error *err);

/* Gives a property a value that outranks the user's. Check `arena` for failure. */
void hr_kafka_settings_force(hr_arena *arena, hr_kafka_settings *settings, const char *name,
                             const char *value);

/* Whether a property is for the stores or the OAuth tokens, and so not for librdkafka. */
bool hr_kafka_is_own_property(const char *name);

#define HR_KAFKA_TOPIC_RULE "1 to 249 letters, digits, dots, underscores and hyphens"
bool hr_kafka_is_topic_name(hr_text name);
/* The name for messages, given whether its option came from the environment. */
const char *hr_kafka_topic_shown(const char *name, bool secret);
