/* membership.h: a place in a consumer group. The members subscribe to an empty topic, and whoever
 * is assigned its partition i has shard i. The calls are as in hr_spreading. */
#pragma once

#include "kernel/plan/spreading.h"

hr_status hr_kafka_join(hr_membership *membership, void **out, hr_error *err);
hr_status hr_kafka_poll_group(void *opened, int64_t timeout_us, hr_error *err);
void hr_kafka_release_shards(void *opened);
void hr_kafka_leave(void *opened);
