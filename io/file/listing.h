/* listing.h: finds the files under a source's path. It blocks, so it never runs on a worker. */
#pragma once

#include "io/file/options.h"

#define HR_MOST_FOLDER_DEPTH 100

/* `path` is borrowed. */
typedef hr_status hr_file_visitor(void *context, hr_text path, const struct stat *facts,
                                  hr_error *err);

/* Visits each regular file that is not hidden, in no order. What vanishes meanwhile is passed over;
 * `*exists` is about the source's path itself. */
hr_status hr_list_files(hr_disk *disk, const hr_file_source_config *config, hr_file_visitor *visit,
                        void *context, bool *exists, hr_error *err);
