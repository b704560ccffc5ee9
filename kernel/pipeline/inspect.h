/* inspect.h: reads a flow's checkpoint without the storage lock, while the flow may be replacing
 * it. Threads: one at a time. */
#pragma once

#include "kernel/runtime/store.h"

/* It stays in place until its store is closed. */
typedef struct hr_inspection {
    hr_store *store; /* The caller closes it. NULL after a failure. */
    hr_error damage; /* Set if the newest checkpoint is damaged, and the one before stands in. */
    hr_host host;
} hr_inspection;

/* Reads more from a store that was just opened. It may be called again, to start over. */
typedef hr_status (*hr_inspector)(void *context, hr_store *store, hr_error *err);

/* Opens and checks the store in `folder`, and hands it to `inspector`, unless that is NULL. */
hr_status hr_inspect(hr_disk *disk, const char *folder, hr_inspector inspector, void *context,
                     hr_inspection *out, hr_error *err);
