/* view.h: what the demo prints. A terminal gets colour and a block that is redrawn in place;
 * anything else gets a line a second. Threads: one. */
#pragma once

#include "bench/demo/pipeline.h"
#include "bench/harness/checker.h"

typedef struct hr_view {
    bool on_terminal, drawn;
    int64_t next_draw_us;
    char latest[128]; /* The last update read. */
} hr_view;

/* Shows the pipeline and an input record. */
hr_view hr_view_open(const char *sql_path, const hr_schedule *schedule);
/* Draws when it is time to, and when the checker is done. */
void hr_view_update(hr_view *view, const hr_schedule *schedule, const hr_checker *checker);
void hr_view_close(const hr_view *view, const hr_checker *checker, hr_child_usage usage);
