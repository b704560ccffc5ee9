/* agenda.h: what one run of a pipeline is to do, decided before any flow starts: from which
 * checkpoints the flows go on, into which tables. Threads: one at a time; afterwards each
 * assignment belongs to its flow's thread. */
#pragma once

#include "kernel/pipeline/charter.h"
#include "kernel/pipeline/spread.h"

typedef struct hr_assignment {
    hr_disk *disk;
    hr_store *store; /* NULL if it could not be opened, and then: */
    hr_error *failure;
    /* If the flow's checkpoint is in parts, it has no store, but these. Only a group has both. */
    hr_spread_record *record;
    bool was_spread; /* It had such a record, if only a damaged one. */
    hr_spread *spread;
} hr_assignment;

typedef struct hr_agenda {
    hr_pipeline *pipeline;
    hr_assignment *flows;

    hr_arena arena;
    hr_disk *disk;
    hr_file lock;
    const hr_flow_home *home;
    hr_charter charter; /* Under a group. */
} hr_agenda;

static inline hr_assignment *hr_agenda_assignment(const hr_agenda *agenda,
                                                  const hr_pipeline_flow *flow) {
    return &agenda->flows[hr_pipeline_flow_index(agenda->pipeline, flow)];
}

bool hr_agenda_init(hr_agenda *agenda, hr_pipeline *pipeline); /* False if out of memory. */
void hr_agenda_free(hr_agenda *agenda);                        /* Gives up the storage lock. */

/* Reads the checkpoints, and fails if any is unusable. Takes no lock and changes nothing. */
hr_status hr_agenda_check(hr_agenda *agenda, hr_error *err);
/* Takes the lock and opens the stores. A damaged one fails its flow alone. Only if every flow fits
 * its checkpoint, and every reset is possible, does it carry the resets out, define the tables and
 * connect their feeds. In a group only the founder does all that, and no store stays open. */
hr_status hr_agenda_prepare(hr_agenda *agenda, const hr_flow_home *home, hr_error *err);

/* ---- Its steps that concern groups (agenda_forms.c) ---- */

/* Makes each flow whole, unless its parts fit this run. */
hr_status hr_agenda_gather(hr_agenda *agenda, hr_error *err);
/* Pins the flows, settles on a number of shards, and splits those that can be spread. */
hr_status hr_agenda_split(hr_agenda *agenda, hr_error *err);
hr_status hr_agenda_find_spreads(hr_agenda *agenda, hr_error *err);          /* After the feeds. */
void hr_agenda_drop_topics(hr_agenda *agenda, const hr_pipeline_flow *flow); /* After its reset. */
