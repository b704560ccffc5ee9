/* upkeep.h: a table's maintenance, on a thread that starts with the first write. A chore that fails
 * is logged and tried again later; it fails no flow. Threads: any, without the table's locks. */
#pragma once

#include "io/delta/handle.h"

hr_delta_upkeep *hr_delta_upkeep_new(hr_delta_table *table); /* NULL if out of memory. */
void hr_delta_upkeep_free(hr_delta_upkeep *self);            /* Accepts NULL. */

/* These count the table's users. The last to leave waits for what is due. */
void hr_delta_upkeep_enter(hr_delta_upkeep *self);
void hr_delta_upkeep_leave(hr_delta_upkeep *self);

/* After a commit, or after a claim, which may have left orphans. */
void hr_delta_upkeep_wake(hr_delta_upkeep *self, bool has_claim);
