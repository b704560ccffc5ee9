/* pipeline.h: the `headrace` program as the demo's child. It dies with the thread that starts it.
 * Any failure ends the process. Threads: one. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

typedef struct hr_child {
    pid_t pid;
    FILE *log; /* Its standard error, in an unnamed file. */
} hr_child;

typedef struct hr_child_usage {
    double cpu_s, peak_mb;
} hr_child_usage;

/* Returns once a flow is running. `argv` starts with the program's path and ends with NULL. */
hr_child hr_child_start(const char *const *argv);
/* Shows the child's log and fails. */
_Noreturn void hr_child_blame(hr_child *child, const char *why);
/* Fails if the child has ended. */
void hr_child_require_running(hr_child *child);
/* Stops the child, and fails unless it stops cleanly. */
hr_child_usage hr_child_stop(hr_child *child);
