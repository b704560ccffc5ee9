/* planner.h: decides what is read next: lists files, oldest first, and cuts what is new in them
 * into pieces. Threads: one at a time, which may block. */
#pragma once

#include "io/file/catalog.h"
#include "io/file/options.h"

typedef struct hr_file_planner {
    const hr_connector_context *context;
    hr_file_catalog *catalog;
    hr_disk *disk;
    hr_buffer backlog; /* What the last listing found to have changed. */
    size_t taken;
    int64_t listed_us, next_listing_us;
    int64_t covered_us; /* When the last listing that has been used up began. */
    int64_t as_of_us;   /* All that had been written by then has been planned. */
    hr_buffer watched;  /* Files that are being read to their end, or that have a rest. */
    hr_buffer cuts, scratch;
    bool has_warned_of_path;
} hr_file_planner;

/* Makes the first listing, which is the only one unless the flow is continuous. The planner starts
 * out zeroed, and is closed even if this fails. */
hr_status hr_file_planner_open(hr_file_planner *self, const hr_connector_context *context,
                               hr_file_catalog *catalog, hr_error *err);
void hr_file_planner_close(hr_file_planner *self);

/* Appends the hr_file_pieces of up to `most_files`. Lists again first, if the last listing is used
 * up and `next_listing_us` has come. */
hr_status hr_file_planner_next(hr_file_planner *self, int64_t most_files, hr_buffer *pieces,
                               hr_error *err);
bool hr_file_planner_is_caught_up(const hr_file_planner *self); /* The listing is used up. */
