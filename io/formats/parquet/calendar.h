/* calendar.h: Spark 2, and later versions in their LEGACY mode, count old dates on the Julian
 * calendar. Spark reads them as the same year, month and day, and so do we. */
#pragma once

#include "io/formats/parquet/module.h"
#include "kernel/data/column.h"

typedef struct hr_parquet_calendar {
    bool has_julian_dates, has_julian_timestamps;
    const char *zone; /* The writer's, unless it is UTC or unknown. It lasts as the decoder does. */
} hr_parquet_calendar;

hr_parquet_calendar hr_parquet_calendar_of(const hr_parquet_module *module,
                                           const hr_parquet_decoder *decoder);
/* Changes the values of a batch that was just imported, in place. Refuses timestamps before 1900
 * from another zone, where the JVM's old and new zone rules also differ. */
hr_status hr_parquet_rebase(hr_parquet_calendar calendar, const hr_batch *batch, hr_error *err);
