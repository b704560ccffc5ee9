/* part.h: how one lane of a file sink fills a hidden file for each epoch. sink.c commits them.
 * Threads: as for the sink's calls of the same names. */
#pragma once

#include "io/file/sink_options.h"

typedef struct hr_file_part {
    hr_buffer path;
    bool exists; /* A file is created by its first row. */
    int fd;      /* -1 unless it is open, and so has yet to be synced. */
} hr_file_part;

/* A format's lane starts with this. */
typedef struct hr_part_lane {
    const hr_file_sink_config *config;
    hr_task *task;
    const char *stem; /* Of its paths. */
    uint64_t part_count;
    hr_file_part current;
    hr_file_part sealed; /* The control thread's, from when the barrier settles until `prepare`. */
} hr_part_lane;

/* Gives the current part a path that has never been used. */
hr_status hr_part_name(hr_part_lane *lane, hr_error *err);
void hr_part_seal(hr_part_lane *lane);

typedef struct hr_part_vtable {
    size_t lane_size; /* All but the start is zeroed. */
    hr_status (*open)(hr_part_lane *lane, hr_loop_kind kind, hr_error *err); /* May be NULL. */
    hr_status (*write)(hr_part_lane *lane, const hr_batch *batch, uint32_t *row, hr_error *err);
    void (*seal)(hr_part_lane *lane);
    hr_status (*poll)(hr_part_lane *lane, bool *settled, hr_error *err);
    void (*close)(hr_part_lane *lane, hr_disk *disk); /* Even if not opened. The files stay. */
} hr_part_vtable;

extern const hr_part_vtable hr_text_parts, hr_parquet_parts;
