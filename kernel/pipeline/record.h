/* record.h: what a storage folder remembers apart from checkpoints: the datasets that its pipeline
 * has declared, and its sources' memos. It lives in an arena. Threads: one at a time. Only the
 * holder of the storage lock may save it. */
#pragma once

#include "kernel/base/options.h"
#include "kernel/loop/disk.h"

typedef struct hr_recorded_dataset {
    const char *name;
    bool is_view;
    const char *id; /* Of its table; empty until that is known to exist. */
    /* A full refresh or a prune has begun, so its rows and its flows' checkpoints may disagree. */
    bool must_clear;
} hr_recorded_dataset;

typedef struct hr_recorded_flow {
    const char *name;
    const hr_option *memos;
} hr_recorded_flow;

typedef struct hr_record {
    hr_arena *arena;
    hr_buffer datasets, flows;
    hr_buffer stored; /* The file, as last read or written. */
} hr_record;

/* A folder without one has an empty record. */
hr_status hr_record_load(hr_disk *disk, hr_arena *arena, const char *storage, hr_record *out,
                         hr_error *err);
/* Fails if the file is no longer the one that was loaded. */
hr_status hr_record_confirm(hr_disk *disk, const char *storage, const hr_record *record,
                            hr_error *err);
/* Writes nothing if nothing has changed. Leaves out datasets without a name, and empty memos. */
hr_status hr_record_save(hr_disk *disk, const char *storage, hr_record *record, hr_error *err);

/* NULL if there is none. The pointer lasts until the next is added. */
hr_recorded_dataset *hr_record_dataset(const hr_record *record, const char *name);
hr_recorded_flow *hr_record_flow(const hr_record *record, const char *name);

#define HR_FOR_EACH_RECORDED(each, record) \
    HR_FOR_EACH_ITEM (hr_recorded_dataset, each, &(record)->datasets)
