/* zone.h: time zones, named as Spark names them.
 * Ownership: a zone is a plain value; a region's rules last as long as the process.
 * Threads: any. The first use of a region reads the system's time zone database. */
#pragma once

#include "kernel/base/common.h"

typedef struct hr_region hr_region;

typedef struct hr_zone {
    const hr_region *region; /* NULL for a fixed offset. */
    int32_t offset_s;        /* East of Greenwich. */
} hr_zone;

/* Reads "Z", "+01:00", "-0330", "GMT+8", "PST" or "Europe/Berlin". Letter case counts. */
bool hr_parse_zone(hr_text name, hr_zone *zone);

/* The offset at an instant, and that of a wall clock's reading, both in seconds since 1970.
 * A reading that the clock skipped or repeated takes the offset from before the change. */
int32_t hr_zone_offset_at_instant_s(hr_zone zone, int64_t instant_s);
int32_t hr_zone_offset_at_local_s(hr_zone zone, int64_t local_s);

/* NULL unless the database lists exactly this name. */
const hr_region *hr_region_find(hr_text name);
