/* collector.h: the sink that builds a side's table. Its config is an hr_collector. */
#pragma once

#include "kernel/runtime/sides.h"

typedef struct hr_collector {
    hr_sides *sides;
    hr_side_table *table; /* Open. */
    pthread_mutex_t lock; /* Lanes take turns. */
} hr_collector;

extern const hr_sink_vtable hr_collector_sink;
