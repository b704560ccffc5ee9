/* term.h: fences the former owner of a store that several processes take turns at.
 *
 * Each owner keeps the store's files in a folder of its own, a term. The next moves them to a new
 * one and removes the old, after which no name can be made or removed there. So whatever checkpoint
 * the former owner commits, the next has it. Threads: any that may block. */
#pragma once

#include "kernel/loop/disk.h"

uint64_t hr_term_latest(const hr_buffer *names); /* Among a folder's; 0 if there is none. */
void hr_term_path(const char *folder, uint64_t term, hr_buffer *out); /* Appends and terminates. */
bool hr_path_is_term(const char *path);

/* Begins the next term in `folder`, and replaces `path` with its own. */
hr_status hr_term_begin(hr_disk *disk, const char *folder, hr_buffer *path, hr_error *err);
bool hr_term_is_over(hr_disk *disk, const char *path);
/* For a process that has the storage folder to itself: moves the files back into `folder`, which
 * need not exist. */
hr_status hr_terms_end(hr_disk *disk, const char *folder, hr_error *err);
