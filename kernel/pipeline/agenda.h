/* agenda.h: what one run of a pipeline is to do, decided before any flow starts: from which
 * checkpoints the flows go on, into which tables. Threads: one at a time; afterwards each
 * assignment belongs to its flow's thread. */
#pragma once

#include "kernel/pipeline/pipeline.h"

typedef struct hr_assignment {

    hr_disk *disk;
    hr_store *store; /* NULL if it could not be opened, and then: */
    hr_error *failure;
} hr_assignment;

typedef struct hr_agenda {
    hr_pipeline *pipeline;
    hr_assignment *flows;

    hr_arena arena;
    hr_disk *disk;
    hr_file lock;
} hr_agenda;

bool hr_agenda_init(hr_agenda *agenda, hr_pipeline *pipeline); /* False if out of memory. */
void hr_agenda_free(hr_agenda *agenda);                        /* Gives up the storage lock. */

/* Reads the checkpoints, and fails if any is unusable. Takes no lock and changes nothing. */
hr_status hr_agenda_check(hr_agenda *agenda, hr_error *err);
/* Takes the lock and opens the stores. A damaged one fails its flow alone. Only if every flow fits
 * its checkpoint, and every reset is possible, does it carry the resets out, define the tables and
 * connect their feeds. */
hr_status hr_agenda_prepare(hr_agenda *agenda, hr_error *err);
