/* roster.h: who is in a group, and has which shard, as far as the notices tell. roster.c works that
 * out, and roster_json.c spells it. What they give shares no memory with the notices.
 * Threads: any. */
#pragma once

#include "kernel/pipeline/notice.h"

typedef struct hr_roster {
    const char *group;
    const char *member; /* The one that asks, or NULL. */
    const hr_notice *notices;
    uint32_t shard_count;
    hr_spares spares;
} hr_roster;

/* Reads it from a storage folder. `out->group` is empty if no group has run there last. */
hr_status hr_roster_load(hr_disk *disk, hr_arena *arena, const char *storage, bool is_locked,
                         hr_roster *out, hr_error *err);

/* Check `arena` for failure after each. */
const hr_group_report *hr_roster_group(const hr_roster *roster, hr_arena *arena);
/* Those in which the flow has parts: by `has_part`, or if that is NULL by the notices. */
const hr_shard_report *const *hr_roster_shards(const hr_roster *roster, const char *flow,
                                               const bool *has_part, hr_arena *arena,
                                               size_t *count);

/* As the members "group" and "shards" of an object. */
void hr_roster_spell_group(const hr_group_report *group, hr_buffer *out);
void hr_roster_spell_shards(const hr_shard_report *const *shards, size_t count, hr_buffer *out);
