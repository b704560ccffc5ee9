/* windows.h: numbers the stretches of event time that an aggregate's groups belong to.
 *
 * Window n starts at offset + n * slide. Grouping by the event time itself is treated as a window
 * for each microsecond, which the watermark closes as soon as it reaches it. */
#pragma once

#include "kernel/plan/operator.h"

typedef struct hr_windows {
    int64_t size_us, slide_us, offset_us;
    int64_t closes_after_us; /* From a window's start. */
} hr_windows;

/* A run of window numbers, both ends included. */
typedef struct hr_window_span {
    int64_t first, last;
} hr_window_span;

typedef struct hr_bounds {
    int64_t start_us, end_us;
} hr_bounds;

/* A pane: the times that are in just the same windows. Both ends are included. */
typedef struct hr_pane {
    hr_window_span span;
    int64_t from_us, to_us;
} hr_pane;

static inline hr_windows hr_windows_of(const hr_aggregate *aggregate) {
    const hr_windows instants = {1, 1, 0, 0};
    const hr_windows windows = {aggregate->size_us, aggregate->slide_us, aggregate->offset_us,
                                aggregate->size_us};
    return aggregate->time == HR_TIME_WINDOW ? windows : instants;
}

/* A window that reaches past an end of time stops there. */
static inline int64_t hr_windows_clamp(hr_int128 value) {
    return value > INT64_MAX ? INT64_MAX : value < INT64_MIN ? INT64_MIN : (int64_t)value;
}

/* The time `after_us` past the start of window `number`. */
static inline int64_t hr_window_time(const hr_windows *windows, int64_t number,
                                     hr_int128 after_us) {
    return hr_windows_clamp((hr_int128)number * windows->slide_us + windows->offset_us + after_us);
}

static inline hr_bounds hr_window_bounds(const hr_windows *windows, int64_t number) {
    return (hr_bounds){hr_window_time(windows, number, 0),
                       hr_window_time(windows, number, windows->size_us)};
}

/* The first window that starts less than `within_us` before `time_us`, or later. */
static inline int64_t hr_window_after(const hr_windows *windows, int64_t time_us,
                                      int64_t within_us) {
    const hr_int128 from_us = (hr_int128)time_us - windows->offset_us - within_us;
    if (HR_LIKELY(from_us >= INT64_MIN))
        return hr_add_saturating(hr_floor_div((int64_t)from_us, windows->slide_us), 1);
    return hr_windows_clamp((from_us + 1) / windows->slide_us);
}

static inline hr_pane hr_pane_at(const hr_windows *windows, int64_t time_us) {
    const int64_t size_us = windows->size_us, slide_us = windows->slide_us;
    const int64_t first = hr_window_after(windows, time_us, size_us);
    const int64_t last = hr_window_after(windows, time_us, slide_us);
    const int64_t started_us = hr_window_time(windows, last, 0);
    const int64_t ended_us = hr_window_time(windows, first, size_us - slide_us);
    const int64_t starts_us = hr_window_time(windows, last, slide_us - 1);
    const int64_t ends_us = hr_window_time(windows, first, size_us - 1);
    const hr_pane pane = {{first, last}, HR_MAX(started_us, ended_us), HR_MIN(starts_us, ends_us)};
    return pane;
}
