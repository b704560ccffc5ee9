/* ledger.h: a source's partitions, and the positions in them that its threads agree on. The monitor
 * writes what Kafka says, `plan` sets the limits, and each lane's reader copies its share.
 * Threads: `lock` guards all that changes, and is never held while waiting for Kafka. Only one
 * thread adds partitions (first `open`, then the monitor); it reads the rest without the lock,
 * except for `limit` and `rejected`. */
#pragma once

#include <stdatomic.h>

#include "io/kafka/client.h"
#include "io/kafka/loss.h"
#include "io/kafka/position.h"

/* How far a partition's reader has come, for metrics. It never moves, and needs no lock. */
typedef struct hr_kafka_headway {
    _Atomic int64_t read, marked, committed;
} hr_kafka_headway;

/* Offsets that end something are one past its last record. */
typedef struct hr_kafka_partition {
    const char *topic;
    const char *label; /* `topic "a" partition 1`, without secrets. */
    int32_t id;
    hr_kafka_identity identity; /* Its witness is as of `start`. */

    int64_t start;   /* Where the reader is to go each time that `starts` rises. */
    uint32_t starts; /* From 1. */
    int64_t limit;   /* The end of the planned micro-batch. */
    int64_t last;    /* The end of the whole read. */

    int64_t end;        /* Of the committed records, */
    int64_t sampled_us; /* as asked for at this time. */

    int64_t rejected;         /* A reader's position that Kafka no longer has, or -1. */
    int64_t missing_since_us; /* 0 while Kafka lists it. */
    bool deleted;
    hr_kafka_headway *headway;
} hr_kafka_partition;

typedef struct hr_kafka_lane {
    hr_kafka_client *consumer; /* NULL until the lane has a partition. */
    atomic_bool has_news;      /* The reader should take the lock and look. */
} hr_kafka_lane;

typedef struct hr_kafka_ledger {
    const hr_source_context *context;
    const hr_kafka_source_options *options;
    hr_kafka_judge judge;
    bool bounded; /* The read has an end. */
    hr_kafka_lane *lanes;
    hr_arena names;

    pthread_mutex_t lock;
    hr_buffer partitions; /* Dealt in turn: see hr_kafka_ledger_split. */
    int64_t listed_us;    /* They are all that existed at this time, or it is 0. */
    bool in_outage;
    hr_error failure;         /* Ends the flow, once its status is set. */
    int64_t planned_us;       /* When a micro-batch was last let through, or 0. */
    int64_t planned_as_of_us; /* See hr_source_vtable.planned_as_of. */
} hr_kafka_ledger;

/* Fills in a zeroed `ledger`, which must be closed even if this fails. */
hr_status hr_kafka_ledger_open(hr_kafka_ledger *ledger, const hr_source_context *context,
                               hr_error *err);
void hr_kafka_ledger_close(hr_kafka_ledger *ledger); /* After the readers. */

static inline size_t hr_kafka_ledger_count(const hr_kafka_ledger *ledger) {
    return HR_BUFFER_COUNT(&ledger->partitions, hr_kafka_partition);
}
static inline hr_kafka_partition *hr_kafka_ledger_at(const hr_kafka_ledger *ledger, size_t index) {
    return &HR_BUFFER_ITEMS(&ledger->partitions, hr_kafka_partition)[index];
}
/* NULL past the lane's last split. */
hr_kafka_partition *hr_kafka_ledger_split(const hr_kafka_ledger *ledger, uint32_t lane,
                                          uint32_t split);

/* The calls below take the lock. */

/* Fills in the names of a partition that is yet to be added, and the defaults of its offsets. */
hr_status hr_kafka_ledger_draft(hr_kafka_ledger *ledger, const hr_kafka_offset *which,
                                hr_kafka_partition *out, hr_error *err);
/* The consumer of the lane that gets the next partition, made if need be. */
hr_status hr_kafka_ledger_next_consumer(hr_kafka_ledger *ledger, hr_kafka_client **out,
                                        hr_error *err);
hr_status hr_kafka_ledger_add(hr_kafka_ledger *ledger, const hr_kafka_partition *partition,
                              hr_error *err);
/* Sends the partition's reader to `offset`. If `rewound`, the log is not the one that was planned
 * for, and the micro-batch, or a bounded read, takes no more from it. */
void hr_kafka_ledger_restart(hr_kafka_ledger *ledger, size_t index, int64_t offset, bool rewound);
/* Sets the limits of the next micro-batch from the ends last sampled. */
hr_status hr_kafka_ledger_plan(hr_kafka_ledger *ledger, bool *has_input, hr_error *err);
void hr_kafka_ledger_fail(hr_kafka_ledger *ledger, const hr_error *failure);
/* As `committed` and `backlogs` in connector.h. */
void hr_kafka_ledger_commit(hr_kafka_ledger *ledger);
void hr_kafka_ledger_backlogs(hr_kafka_ledger *ledger, hr_arena *arena, hr_buffer *out);

/* Has the readers look at their next `read`, and with `wake` brings that about. Needs no lock. */
void hr_kafka_ledger_announce(hr_kafka_ledger *ledger, bool wake);
