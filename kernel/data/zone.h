/* zone.h: time zones, named as Spark names them.
 * Ownership: a zone is a plain value; a region's rules last as long as the process.
 * Threads: any. The first use of a region reads the system's time zone database. */
#pragma once

#include "kernel/base/clock.h"

/* The years from 1970 to 2106 are cut into spans of 24 days, which are looked up in a table. */
#define HR_ZONE_SPAN_BITS 21
#define HR_ZONE_SPANS 2048
#define HR_ZONE_SPAN_IS_BUSY INT64_MIN

/* The one change of the clocks in or near a span. With none, the offsets are equal. */
typedef struct hr_zone_span {
    int64_t change_s; /* HR_ZONE_SPAN_IS_BUSY if there are several. */
    int32_t before_s, after_s;
} hr_zone_span;

typedef struct hr_region {
    const char *name;
    const void *rules;
    bool is_utc; /* Under another name. */
    hr_zone_span spans[HR_ZONE_SPANS];
} hr_region;

/* Zeroed, it is UTC. */
typedef struct hr_zone {
    const hr_region *region; /* NULL for a fixed offset. */
    int32_t offset_s;        /* East of Greenwich. */
} hr_zone;

static inline bool hr_zone_equal(hr_zone a, hr_zone b) {
    return a.region == b.region && a.offset_s == b.offset_s;
}
static inline bool hr_zone_is_utc(hr_zone zone) {
    return zone.region == NULL && zone.offset_s == 0;
}

/* Reads "Z", "+01:00", "-0330", "GMT+8", "PST" or "Europe/Berlin". Letter case counts. */
bool hr_parse_zone(hr_text name, hr_zone *zone);

/* The setting that names the session time zone. */
#define HR_ZONE_SETTING "spark.sql.session.timeZone"
#define HR_ZONE_WANTED "a time zone, such as UTC, Europe/Berlin or +05:30"
/* As hr_parse_zone, for that or an option. These take the names of UTC in any letter case. */
bool hr_parse_zone_setting(const char *name, hr_zone *zone);
/* The zone in `settings`, which have been checked. */
struct hr_option;
hr_zone hr_session_zone(const struct hr_option *settings);

/* NULL unless the database lists exactly this name. */
const hr_region *hr_region_find(hr_text name);
int32_t hr_region_offset_s(const hr_region *region, int64_t time_s, bool is_local);

/* The offset at an instant, or at a wall clock's reading, in seconds since 1970. A reading that the
 * clock skipped or repeated takes the offset from before the change. */
static inline int32_t hr_zone_offset_s(hr_zone zone, int64_t time_s, bool is_local) {
    if (zone.region == NULL) return zone.offset_s;
    const uint64_t index = (uint64_t)time_s >> HR_ZONE_SPAN_BITS;
    if (HR_UNLIKELY(index >= HR_ZONE_SPANS ||
                    zone.region->spans[index].change_s == HR_ZONE_SPAN_IS_BUSY))
        return hr_region_offset_s(zone.region, time_s, is_local);
    const hr_zone_span *span = &zone.region->spans[index];
    if (is_local) time_s -= HR_MAX(span->before_s, span->after_s);
    return time_s < span->change_s ? span->before_s : span->after_s;
}

static inline int64_t hr_zone_offset_us(hr_zone zone, int64_t time_us, bool is_local) {
    return hr_zone_offset_s(zone, hr_floor_div(time_us, HR_SECOND), is_local) * HR_SECOND;
}

/* An instant as the zone's clocks show it, and back. Both stop at the ends of time. */
static inline int64_t hr_zone_to_local(hr_zone zone, int64_t instant_us) {
    return hr_add_saturating(instant_us, hr_zone_offset_us(zone, instant_us, false));
}
static inline int64_t hr_zone_to_instant(hr_zone zone, int64_t local_us) {
    return hr_add_saturating(local_us, -hr_zone_offset_us(zone, local_us, true));
}

/* The instant that a clock moved from `from_us` to `local_us` shows. As in Java, a reading that
 * comes twice keeps the offset that the move began with. */
static inline int64_t hr_zone_move(hr_zone zone, int64_t from_us, int64_t local_us) {
    const int64_t offset_us = hr_zone_offset_us(zone, from_us, false);
    const int64_t kept_us = hr_add_saturating(local_us, -offset_us);
    return hr_zone_offset_us(zone, kept_us, false) == offset_us
               ? kept_us
               : hr_zone_to_instant(zone, local_us);
}
