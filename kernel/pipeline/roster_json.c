/* roster_json.c: a group and its shards, as both the JSON status and `headrace status` have them.
 */
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/roster.h"

static void spell_member(const hr_member_report *member, hr_buffer *out) {
    hr_out_open(out, NULL, '{');
    hr_out_text(out, "name", member->name);
    hr_out_bool(out, "alive", member->is_alive);
    hr_out_time(out, "last_heard", member->heard_us, HR_UNKNOWN);
    hr_out_open(out, "shards", '[');
    for (size_t i = 0; i < member->shard_count; i++) hr_out_count(out, NULL, member->shards[i]);
    hr_buffer_string(out, "]}");
}

void hr_roster_spell_group(const hr_group_report *group, hr_buffer *out) {
    if (group == NULL) {
        hr_out_null(out, "group");
        return;
    }
    hr_out_open(out, "group", '{');
    hr_out_text(out, "name", group->name);
    if (group->member != NULL) hr_out_text(out, "member", group->member);
    hr_out_open(out, "owners", '[');
    for (size_t i = 0; i < group->shard_count; i++)
        hr_out_text(out, NULL, group->shards[i]->member);
    hr_buffer_char(out, ']');
    hr_out_open(out, "members", '[');
    for (size_t i = 0; i < group->member_count; i++) spell_member(group->members[i], out);
    hr_buffer_string(out, "]}");
}

void hr_roster_spell_shards(const hr_shard_report *const *shards, size_t count, hr_buffer *out) {
    hr_out_open(out, "shards", '[');
    for (size_t i = 0; i < count; i++) {
        hr_out_open(out, NULL, '{');
        hr_out_count(out, "shard", shards[i]->number);
        hr_out_text(out, "member", shards[i]->member);
        hr_out_text(out, "state", shards[i]->state_name);
        hr_buffer_char(out, '}');
    }
    hr_buffer_char(out, ']');
}
