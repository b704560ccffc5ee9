/* planner.h: follows a table's log, and hands out the files that a source is to read.
 * Threads: one at a time, which may block. Pieces may be used and released on any. */
#pragma once

#include <stdatomic.h>

#include "io/delta/projection.h"
#include "io/delta/source_options.h"

/* The files of a snapshot, or those that one commit added. It lives while a piece refers to it. */
typedef struct hr_delta_step {
    atomic_size_t references;
    hr_arena arena;
    int64_t version;
    const hr_delta_file *files;
    size_t file_count;
    hr_delta_sources sources;
} hr_delta_step;

/* A lane's unit of work: one of so many equal parts of a file. */
typedef struct hr_delta_piece {
    hr_delta_step *step;
    size_t file;
    uint32_t part, part_count;
} hr_delta_piece;

void hr_delta_piece_release(hr_delta_piece *piece); /* Zeroes it, and accepts that. */
hr_delta_span hr_delta_file_span(const hr_delta_step *step, size_t file);

/* A look at the log: the table had `version`, which holds all that came before `as_of_us`. */
typedef struct hr_delta_sighting {
    int64_t version, as_of_us;
} hr_delta_sighting;

typedef struct hr_delta_planner {
    /* These do not change once it is open. */
    const hr_connector_context *context;
    const hr_delta_source_config *config;
    hr_feed *feed;
    hr_delta_table *table;
    hr_delta_projection projection;
    hr_delta_position resumed;
    hr_arena arena;
    int64_t opened_version;

    hr_disk *disk;
    hr_arena scratch, metadata_arena;
    const hr_delta_metadata *metadata; /* Of the last version that was read. */
    int64_t next_version;
    hr_delta_piece next; /* Its step is NULL between versions. */
    /* A reader that never catches up still passes what it saw a while ago. */
    hr_delta_sighting newest, awaited;
    int64_t as_of_us; /* As hr_source_vtable.planned_as_of. */
} hr_delta_planner;

/* `self` is zeroed. Close it even after a failure. */
hr_status hr_delta_planner_open(hr_delta_planner *self, const hr_source_context *context,
                                hr_error *err);
void hr_delta_planner_close(hr_delta_planner *self);

/* Appends pieces of at most `most_files` files, and the spans of versions with nothing to read. A
 * commit that stops the flow is reported only once all before it has been handed out. */
hr_status hr_delta_planner_next(hr_delta_planner *self, int64_t most_files, hr_buffer *pieces,
                                hr_buffer *passed, hr_error *err);
bool hr_delta_planner_is_caught_up(const hr_delta_planner *self);
