/* common.h: checks that the file source and the file sinks share. */
#pragma once

#include "kernel/plan/connector.h"

/* Gives a local path without "file:", a leading "./" or a trailing slash. */
hr_status hr_file_parse_path(hr_arena *arena, const char *given, hr_place place, const char **out,
                             hr_error *err);
/* Sets `*is_below` if `path` is `folder` or lies in it, whether each is relative or absolute, and
 * then appends the names that lead from there to `rest`, each after a slash. Links are not
 * followed. */
hr_status hr_path_below(const char *folder, const char *path, bool *is_below, hr_buffer *rest,
                        hr_error *err);
hr_status hr_file_check_distinct(const hr_type *schema, hr_place place, hr_error *err);
/* Fails once another process has taken over the flow whose hr_connector_context.folder this is. So
 * no file that was listed before it succeeds is a later owner's. */
hr_status hr_file_check_owner(hr_disk *disk, const char *flow_folder, hr_error *err);
