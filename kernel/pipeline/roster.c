#include "kernel/pipeline/roster.h"

#include <stdlib.h>

#include "kernel/pipeline/charter.h"
#include "kernel/pipeline/job.h"

hr_status hr_roster_load(hr_disk *disk, hr_arena *arena, const char *storage, bool is_locked,
                         hr_roster *out, hr_error *err) {
    hr_charter charter;
    *out = (hr_roster){""};
    /* The next founder passes over a damaged one too. */
    if (hr_charter_load(disk, arena, storage, &charter, &(hr_error){0}) != HR_OK ||
        charter.group[0] == '\0')
        return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
    hr_notice *notices = HR_ARENA_NEW(arena, hr_notice, charter.shard_count);
    if (notices == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t shard = 0; shard < charter.shard_count; shard++) {
        notices[shard] = hr_notice_load(disk, arena, storage, shard);
        notices[shard].is_stale |= !is_locked;
    }
    *out = (hr_roster){charter.group, NULL, notices, charter.shard_count};
    if (is_locked) out->spares = hr_spares_load(disk, arena, storage);
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static const char *copy(hr_arena *arena, const char *text) {
    return text == NULL ? NULL : hr_arena_string(arena, hr_text_of(text));
}

static bool is_signed(const hr_notice *notice) {
    return notice->member != NULL && notice->member[0] != '\0';
}

static void note_member(hr_buffer *members, const hr_notice *notice) {
    if (!is_signed(notice)) return;
    HR_FOR_EACH_ITEM (hr_member_report, each, members) {
        if (strcmp(each->name, notice->member) != 0) continue;
        each->is_alive |= !notice->is_stale;
        each->heard_us = HR_MAX(each->heard_us, notice->written_us);
        return;
    }
    const hr_member_report member = {notice->member, !notice->is_stale, notice->written_us};
    hr_buffer_append(members, &member, sizeof member);
}

/* One that has come back under its name does not have what it had before. */
static void list_shards(const hr_roster *roster, hr_member_report *member, hr_arena *arena) {
    hr_buffer shards = {.arena = arena};
    for (uint32_t shard = 0; shard < roster->shard_count; shard++) {
        const hr_notice *notice = &roster->notices[shard];
        if (is_signed(notice) && strcmp(notice->member, member->name) == 0 &&
            notice->is_stale != member->is_alive)
            hr_buffer_append(&shards, &shard, sizeof shard);
    }
    member->shards = HR_BUFFER_ITEMS(&shards, uint32_t);
    member->shard_count = HR_BUFFER_COUNT(&shards, uint32_t);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const hr_member_report *)a)->name, ((const hr_member_report *)b)->name);
}

static hr_shard_report *report_shard(const hr_roster *roster, uint32_t shard, hr_arena *arena) {
    const hr_notice *notice = &roster->notices[shard];
    hr_shard_report *report = HR_ARENA_NEW(arena, hr_shard_report, 1);
    if (report != NULL) *report = (hr_shard_report){shard, copy(arena, hr_notice_owner(notice))};
    return report;
}

const hr_group_report *hr_roster_group(const hr_roster *roster, hr_arena *arena) {
    hr_buffer found = {.arena = arena};
    note_member(&found, &(hr_notice){roster->member, hr_wall_us()});
    for (uint32_t i = 0; i < roster->shard_count; i++) note_member(&found, &roster->notices[i]);
    for (size_t i = 0; i < roster->spares.count; i++)
        if (!roster->spares.items[i].is_stale) note_member(&found, &roster->spares.items[i]);
    const size_t count = HR_BUFFER_COUNT(&found, hr_member_report);
    hr_group_report *group = HR_ARENA_NEW(arena, hr_group_report, 1);
    const hr_member_report **members = HR_ARENA_NEW(arena, const hr_member_report *, count);
    const hr_shard_report **shards =
        HR_ARENA_NEW(arena, const hr_shard_report *, roster->shard_count);
    if (group == NULL || members == NULL || shards == NULL) return NULL;
    if (count > 0) qsort(found.data, count, sizeof(hr_member_report), by_name);
    *group = (hr_group_report){
        copy(arena, roster->group), copy(arena, roster->member), members, 0, shards,
        roster->shard_count};
    HR_FOR_EACH_ITEM (hr_member_report, each, &found) {
        list_shards(roster, each, arena);
        each->name = copy(arena, each->name);
        members[group->member_count++] = each;
    }
    for (uint32_t i = 0; i < roster->shard_count; i++) shards[i] = report_shard(roster, i, arena);
    return group;
}

const hr_shard_report *const *hr_roster_shards(const hr_roster *roster, const char *flow,
                                               const bool *has_part, hr_arena *arena,
                                               size_t *count) {
    const hr_shard_report **list =
        HR_ARENA_NEW(arena, const hr_shard_report *, roster->shard_count);
    *count = 0;
    for (uint32_t shard = 0; list != NULL && shard < roster->shard_count; shard++) {
        const hr_posting *posting = hr_notice_find(&roster->notices[shard], flow);
        if (has_part != NULL ? !has_part[shard] : posting == NULL) continue;
        hr_shard_report *report = report_shard(roster, shard, arena);
        if (report == NULL) break;
        if (report->member != NULL && posting != NULL)
            report->state_name = hr_flow_state_name(posting->state);
        list[(*count)++] = report;
    }
    return list;
}
