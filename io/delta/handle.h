/* handle.h: the inside of an hr_delta_table, for the files that implement table.h. */
#pragma once

#include <stdatomic.h>

#include "io/delta/log.h"
#include "kernel/base/turn.h"

typedef struct hr_delta_upkeep hr_delta_upkeep;

/* A writer's latest run in this process. */
typedef struct hr_delta_claimant {
    hr_delta_writer writer;
    hr_buffer flow_folder;
} hr_delta_claimant;

struct hr_delta_table {
    hr_shared *shared;
    const hr_host *host;
    hr_loop_kind kind;
    hr_buffer folder;
    hr_delta_upkeep *upkeep;
    atomic_bool is_kept;

    pthread_mutex_t queue_lock; /* Nothing else is locked under it. */
    struct hr_delta_request *queue;

    hr_turn lock; /* For the rest. It is held while a commit is written. */
    hr_delta_log log;
    bool is_overwritten; /* By this engine. */
    hr_buffer claims;    /* Of hr_delta_claimant. */
};

/* Keeps a shared handle until the end of its hr_shared, for writers that come one after another,
 * as a callback's batches do. The lock is not held. */
hr_status hr_delta_keep(hr_delta_table *table, hr_error *err);
/* How long a removed file is kept. The lock is held, and the state is settled. */
int64_t hr_delta_file_retention_us(const hr_delta_table *table);
/* NULL if that writer has made no claim. The lock is held. */
hr_delta_claimant *hr_delta_find_claim(const hr_delta_table *table, uint64_t id);
/* The inverse of hr_delta_file_name. False for any other name. */
bool hr_delta_file_writer(const char *name, hr_delta_writer *out);
