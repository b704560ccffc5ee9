/* ordeal.h: loses power, kills the process or fails the disk at every storage operation of a
 * command in turn. Whatever happens, the files under /out and the results of the scenario's queries
 * have to end up as after a run that nothing disturbed. */
#pragma once

#include "trial.h"

/* What a reader of the sinks has seen. */
typedef struct witness {
    struct sighting {
        uint64_t path, contents;
    } files[256];
    size_t count;
    size_t present; /* At the last look. */
    bool has_seen_change;
} witness;

/* A disk, and what was seen on it until then. */
typedef struct world {
    sim_disk *disk;
    witness seen;
} world;

typedef struct recorder {
    world *live;
    size_t changes;
    size_t first, last; /* The changes after which the world is copied, from 1. */
    hr_buffer copies;
} recorder;

/* One command, and all the ways in which it is interrupted. */
typedef struct scenario {
    const char *sql, *reset;
    bool is_full_refresh, is_prune;
    hr_sink_callback callback;
    world before;
    const char *const *queries; /* Ends with NULL. May be NULL. */
    /* May be NULL. Says what is wrong with a disk as a fault left it, or gives NULL. */
    const char *(*find_flaw)(sim_disk *disk);
    const char *(*find_final_flaw)(sim_disk *disk); /* The same, after the recovery. */
    size_t samples; /* Each test tries about this many cases; with 0, all. */

    /* Set by ordeal_rehearse. */
    char *rows;          /* At the end. */
    size_t stored_files; /* In the flows' folders, at the end. */
    size_t operations;   /* Of the command. */
    hr_buffer moments;   /* Of `world`: after each change that the command makes. */
    size_t last_repeat;  /* Up to this moment the command has to be given again. */
} scenario;

/* All random choices. The program seeds it. */
extern model ordeal_dice;

/* Runs on the live world of `log`. */
hr_status ordeal_record(trial *run, recorder *log);
/* Runs the pipeline on `before`, as a run that precedes the command. */
void ordeal_prepare(scenario *plan);
void ordeal_rehearse(scenario *plan);
size_t ordeal_moment_count(const scenario *plan);
const world *ordeal_moment(const scenario *plan, size_t index);
/* How far on the next of `count` cases is. */
size_t ordeal_stride(const scenario *plan, size_t count);
/* The lines under /out, and each query's rows. The caller frees it. */
char *ordeal_outcome(const char *const *queries, sim_disk *disk);

/* Tests, and a tear-down, of a group whose state is a rehearsed scenario. */
void ordeal_power_loss_at_each_moment(void **state);
void ordeal_death_at_each_moment(void **state);
void ordeal_each_operation_fails(void **state);
void ordeal_retry_in_the_same_process(void **state);
void ordeal_each_death_then_each_power_loss(void **state);
void ordeal_each_retry_of_a_commit_then_each_power_loss(void **state);
int ordeal_tear_down(void **state);
