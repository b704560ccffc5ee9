/* event_log.h: the lines that a run adds to its pipeline's event log. A thread of its own writes
 * them, so that no flow waits for the disk, and whatever goes wrong loses only lines.
 * Threads: start and finish by one at a time; notes by any, in between. */
#pragma once

#include "kernel/pipeline/pipeline.h"

typedef struct hr_event_log hr_event_log;

/* NULL if out of memory. */
typedef const hr_flow_report *(*hr_flow_reporter)(void *context, size_t flow, hr_arena *arena);

/* With the storage folder locked. `member` is NULL outside a group, and outlives the log. `*out` is
 * left alone if the log is off. */
hr_status hr_event_log_start(const hr_pipeline *pipeline, const char *member,
                             hr_flow_reporter reporter, void *context, hr_event_log **out,
                             hr_error *err);
/* Both accept NULL. The first notes a flow's new state; the second ends the run, and frees it. */
void hr_event_log_note(hr_event_log *log, size_t index);
void hr_event_log_finish(hr_event_log *log, bool was_stopped);
