/* glob.h: Hadoop's patterns for names: *, ?, [a-z], [^a], {a,b}, and \ before any of these. */
#pragma once

#include "kernel/base/buffer.h"
#include "kernel/base/error.h"

#define HR_GLOB_CHARACTERS "*?[{"
#define HR_MOST_GLOB_CHOICES 10000

/* What a pattern stands for once its braces are multiplied out. */
typedef struct hr_glob {
    const char *const *choices;
    size_t count;
} hr_glob;

hr_status hr_glob_new(hr_arena *arena, const char *pattern, hr_place place, hr_glob *out,
                      hr_error *err);
/* `choice` has no braces. Neither has a slash. */
bool hr_glob_matches(hr_text choice, hr_text name);

/* Takes the next name off a path. It is empty at the end. */
hr_text hr_path_next(hr_text *path);
