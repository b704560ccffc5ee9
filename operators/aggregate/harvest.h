/* harvest.h: the groups of one output batch, and how much work has gone into gathering them. */
#pragma once

#include "operators/aggregate/slots.h"
#include "operators/aggregate/windows.h"

/* Its keys and entries outlive it. */
typedef struct hr_harvest {
    hr_groups groups;
    size_t work;         /* Entries and buckets handled, whether or not they gave rows. */
    size_t bytes;        /* Of keys and, by estimate, of results that are not of fixed size. */
    size_t result_bytes; /* That estimate, for one entry. */
} hr_harvest;

static inline bool hr_harvest_is_full(const hr_harvest *crop) {
    return crop->work >= HR_BATCH_ROWS || crop->bytes >= HR_BATCH_BYTES;
}

static inline void hr_harvest_add(hr_harvest *crop, char *entry, hr_text key, hr_bounds window) {
    hr_groups *groups = &crop->groups;
    groups->entries[groups->count] = entry;
    groups->keys[groups->count] = key.data;
    groups->starts_us[groups->count] = window.start_us;
    groups->ends_us[groups->count++] = window.end_us;
    crop->bytes += key.size + crop->result_bytes;
    crop->work++;
}
