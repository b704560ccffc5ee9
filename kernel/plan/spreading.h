/* spreading.h: what a group (docs/groups.md) needs of the system that holds a source's input. That
 * system deals the shards out to the members, and carries rows between them.
 * Threads: `place` is for any. The rest may block. */
#pragma once

#include "kernel/plan/connector.h"
#include "kernel/plan/node.h"

#define HR_MAX_SHARDS 128

/* How the writers of a topic chose each record's partition. Stored by number. */
typedef enum hr_partitioner {
    HR_PARTITIONER_MURMUR2,
    HR_PARTITIONER_CRC32,
    HR_PARTITIONER_FNV1A,
} hr_partitioner;

/* A topic of our own. It lives in an arena. */
typedef struct hr_conduit {
    const char *flow;
    uint64_t id;     /* With `number`, it names the topic. */
    uint32_t number; /* Among the flow's. */
    uint32_t partition_count;
    int64_t interval_us;    /* Between commits. */
    hr_flow_output letters; /* The flow's dead-letter sink. Bind makes it fit beside `writer`. */

    /* Set by bind. */
    const char *topic;
    /* Exactly once. It takes a binary column, and an integer one that gives the partition. */
    hr_flow_output writer;
    /* Shard i reads partition i. The bytes are in column `content_column`. */
    const hr_source_vtable *source;
    const void *source_config;
    const hr_usage *usage;
    uint32_t content_column;
} hr_conduit;

typedef enum hr_tenure {
    HR_TENURE_NONE,
    HR_TENURE_HELD,
    HR_TENURE_RECALLED, /* Another member gets it once this one has let go. */
    HR_TENURE_LOST,     /* Another member may have it already. */
} hr_tenure;

typedef struct hr_membership {
    const char *group, *member;
    uint64_t storage_id; /* Members that differ in it do not share a folder. */
    uint32_t shard_count;
    int64_t session_us;
    const hr_option *options, *settings; /* Of a scan, or only settings: they name the cluster. */
    const hr_host *host;
    /* The calls keep these. */
    bool is_admitted; /* It has been dealt its shards, if only none. */
    hr_tenure tenures[HR_MAX_SHARDS];
} hr_membership;

typedef struct hr_spreading {
    /* One more than the highest partition in a position. */
    uint32_t (*count_partitions)(hr_text position);
    /* Appends one position, of all that `positions` have of the shard's partitions. */
    hr_status (*select)(const hr_text *positions, size_t count, hr_shard shard, hr_buffer *out,
                        hr_error *err);
    uint32_t (*place)(hr_partitioner partitioner, hr_text key, uint32_t partition_count);

    /* In the cluster that `scan` reads. Reaches nothing outside. */
    hr_status (*bind_conduit)(hr_arena *arena, const hr_scan *scan, hr_conduit *conduit,
                              hr_error *err);
    hr_status (*create_conduit)(const hr_conduit *conduit, hr_error *err);
    hr_status (*remove_conduit)(const hr_conduit *conduit, hr_error *err);
    /* Deletes what lies before a position of its source. */
    hr_status (*trim_conduit)(const hr_conduit *conduit, hr_text position, hr_error *err);

    /* These four are for one thread at a time. `membership` outlives `self`, and has no tenures
     * yet. */
    hr_status (*join)(hr_membership *membership, void **self, hr_error *err);
    hr_status (*poll)(void *self, int64_t timeout_us, hr_error *err);
    void (*release)(void *self); /* Lets go of all that is recalled or lost. */
    void (*leave)(void *self);
} hr_spreading;
