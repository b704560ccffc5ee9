#include "io/delta/state.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/delta/actions.h"
#include "io/delta/protocol.h"
#include "kernel/base/codec.h"
#include "kernel/data/key.h"

const char *const hr_delta_kind_names[HR_DELTA_KINDS] = {"protocol",       "metaData", "txn",
                                                         "domainMetadata", "add",      "remove"};

/* ---- Sets ---- */

static void release(hr_delta_entry *entry) {
    if (--entry->holders == 0) hr_free(entry);
}

void hr_delta_hold(hr_buffer *held, hr_delta_entry *entry) {
    const size_t size = held->size;
    hr_buffer_append(held, (const void *)&entry, sizeof(hr_delta_entry *));
    entry->holders += held->size > size;
}

void hr_delta_let_go(hr_buffer *held) {
    for (size_t i = 0; i < HR_BUFFER_COUNT(held, hr_delta_entry *); i++)
        release(HR_BUFFER_ITEMS(held, hr_delta_entry *)[i]);
    hr_buffer_free(held);
}

static hr_text key_of(const hr_delta_entry *entry) {
    return (hr_text){entry->key, entry->key_size};
}

static hr_delta_entry **link_to(const hr_delta_set *set, hr_text key, uint32_t hash) {
    hr_delta_entry **link = &set->buckets[hash & (set->bucket_count - 1)];
    while (*link != NULL && ((*link)->hash != hash || !hr_text_equal(key_of(*link), key)))
        link = &(*link)->next;
    return link;
}

hr_delta_entry *hr_delta_set_find(const hr_delta_set *set, hr_text key) {
    return set->count > 0 ? *link_to(set, key, (uint32_t)hr_key_hash_one(key)) : NULL;
}

hr_delta_entry *hr_delta_set_next(const hr_delta_set *set, const hr_delta_entry *entry) {
    if (entry != NULL && entry->next != NULL) return entry->next;
    size_t bucket = entry != NULL ? (entry->hash & (set->bucket_count - 1)) + 1 : 0;
    while (bucket < set->bucket_count && set->buckets[bucket] == NULL) bucket++;
    return bucket < set->bucket_count ? set->buckets[bucket] : NULL;
}

static bool make_room(hr_delta_set *set) {
    if (set->count < set->bucket_count) return true;
    const size_t count = HR_MAX(2 * set->bucket_count, 4);
    hr_delta_entry **buckets = HR_NEW(hr_delta_entry *, count);
    if (buckets == NULL) return false;
    for (size_t i = 0; i < set->bucket_count; i++) {
        for (hr_delta_entry *entry; (entry = set->buckets[i]) != NULL;) {
            set->buckets[i] = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    hr_free((void *)set->buckets);
    *set = (hr_delta_set){buckets, count, set->count};
    return true;
}

static void unlink_entry(hr_delta_state *state, hr_delta_entry **link) {
    hr_delta_entry *entry = *link;
    *link = entry->next;
    state->sets[entry->kind].count--;
    state->odd_files -= entry->kind == HR_DELTA_ADD && !entry->is_plain;
    release(entry);
}

static void forget(hr_delta_state *state, hr_delta_kind kind, const hr_delta_entry *like) {
    if (state->sets[kind].count == 0) return;
    hr_delta_entry **link = link_to(&state->sets[kind], key_of(like), like->hash);
    if (*link != NULL) unlink_entry(state, link);
}

void hr_delta_state_clear(hr_delta_state *state) {
    for (hr_delta_set *set = state->sets; set < state->sets + HR_DELTA_KINDS; set++) {
        for (size_t i = 0; i < set->bucket_count; i++)
            while (set->buckets[i] != NULL) unlink_entry(state, &set->buckets[i]);
        hr_free((void *)set->buckets);
    }
    hr_json_index_free(state->index);
    hr_arena_free(&state->head);
    hr_arena_free(&state->scratch);
    hr_buffer_free(&state->spelling);
    *state = HR_DELTA_NO_STATE(state->kind_limit);
}

void hr_delta_state_expire(hr_delta_state *state, int64_t time_ms, bool only_held) {
    const hr_delta_set *removed = &state->sets[HR_DELTA_REMOVE];
    state->oldest_removal_ms = INT64_MAX;
    for (size_t i = 0; i < removed->bucket_count; i++) {
        for (hr_delta_entry **link = &removed->buckets[i]; *link != NULL;) {
            if ((*link)->number < time_ms &&
                (!only_held || (*link)->holders > 1 || !(*link)->is_plain)) {
                unlink_entry(state, link);
            } else {
                state->oldest_removal_ms = HR_MIN(state->oldest_removal_ms, (*link)->number);
                link = &(*link)->next;
            }
        }
    }
}

/* ---- Applying ---- */

static hr_status spell_file(hr_delta_state *state, const hr_tree *action, hr_delta_entry *facts,
                            hr_error *err) {
    const char *path = NULL;
    HR_TRY(hr_delta_path_read(&state->scratch, action, &path, err));
    hr_buffer_string(&state->spelling, path);
    const hr_tree *vector = hr_tree_get(action, "deletionVector");
    if (vector != NULL) {
        const char *place = hr_tree_string(vector, "pathOrInlineDv");
        hr_buffer_char(&state->spelling, '\0');
        hr_buffer_printf(&state->spelling, "%s@%" PRId64, place != NULL ? place : "",
                         hr_tree_integer(vector, "offset", 0));
    }
    facts->is_plain = vector == NULL && hr_delta_path_is_plain(path);
    facts->number = hr_tree_integer(
        action, facts->kind == HR_DELTA_ADD ? "modificationTime" : "deletionTimestamp", 0);
    facts->size_bytes = hr_tree_integer(action, "size", 0);
    const hr_tree *values = hr_tree_get(action, "partitionValues");
    HR_FOR_EACH_CHILD (each, values) {
        if (each->key == NULL || each->text.size == 0) continue;
        const uint64_t pair[] = {hr_key_hash_one(hr_text_of(each->key)),
                                 hr_key_hash_one(each->text)};
        facts->partition += hr_key_hash_one((hr_text){(const char *)pair, sizeof pair});
    }
    return HR_OK;
}

/* Puts the key in `spelling`, and fills in what `facts` says of the action. */
static hr_status spell_key(hr_delta_state *state, const hr_tree *action, hr_delta_entry *facts,
                           hr_error *err) {
    if (facts->kind >= HR_DELTA_ADD) return spell_file(state, action, facts, err);
    if (facts->kind <= HR_DELTA_METADATA) {
        state->is_settled = false;
        state->metadata_version = state->version;
        return HR_OK;
    }
    const char *name = hr_tree_string(action, facts->kind == HR_DELTA_TXN ? "appId" : "domain");
    if (name == NULL) return HR_FAIL(err, HR_ERR_DATA, "a %s action has no name", action->key);
    hr_buffer_string(&state->spelling, name);
    facts->number = hr_tree_integer(action, "version", HR_DELTA_NO_VERSION);
    return HR_OK;
}

static void insert(hr_delta_state *state, hr_delta_entry *entry) {
    forget(state, entry->kind, entry);
    if (entry->kind == HR_DELTA_ADD) {
        forget(state, HR_DELTA_REMOVE, entry);
        state->files_added++;
        state->odd_files += !entry->is_plain;
    } else if (entry->kind == HR_DELTA_REMOVE) {
        forget(state, HR_DELTA_ADD, entry);
        state->oldest_removal_ms = HR_MIN(state->oldest_removal_ms, entry->number);
    }
    hr_delta_set *set = &state->sets[entry->kind];
    *link_to(set, key_of(entry), entry->hash) = entry;
    set->count++;
}

hr_status hr_delta_state_apply(void *self, const hr_tree *action, hr_error *err) {
    hr_delta_state *state = self;
    hr_delta_entry facts = {.holders = 1};
    while (facts.kind < HR_DELTA_KINDS && strcmp(hr_delta_kind_names[facts.kind], action->key) != 0)
        facts.kind++;
    state->actions++;
    if (facts.kind == HR_DELTA_KINDS ||
        (facts.kind >= HR_DELTA_ADD && state->kind_limit == HR_DELTA_ADD))
        return HR_OK;

    hr_buffer *spelling = &state->spelling;
    spelling->size = 0;
    hr_arena_reset(&state->scratch);
    HR_TRY(spell_key(state, action, &facts, err));
    facts.key_size = (uint32_t)spelling->size;
    facts.hash = (uint32_t)hr_key_hash_one(hr_buffer_text(spelling));
    hr_buffer_char(spelling, '\0');
    if (facts.kind != HR_DELTA_REMOVE || !facts.is_plain) hr_tree_write(action, spelling);
    facts.body_size = (uint32_t)spelling->size - facts.key_size - 1;

    const bool has_room = !spelling->failed && make_room(&state->sets[facts.kind]);
    hr_delta_entry *entry = has_room ? hr_alloc(sizeof facts + spelling->size) : NULL;
    if (entry == NULL) return HR_FAIL_MEMORY(err);
    *entry = facts;
    memcpy(entry->key, spelling->data, spelling->size);
    insert(state, entry);
    if (facts.kind >= state->kind_limit ||
        (facts.kind == HR_DELTA_DOMAIN && hr_tree_bool(action, "removed", false)))
        forget(state, facts.kind, entry);
    return HR_OK;
}

/* ---- Reading ---- */

static hr_status parse_only(hr_delta_state *state, hr_delta_kind kind, hr_arena *arena,
                            const hr_tree **out, hr_error *err) {
    const hr_delta_entry *entry = hr_delta_set_next(&state->sets[kind], NULL);
    if (entry == NULL)
        return HR_FAIL(err, HR_ERR_DATA, "its log has no %s action", hr_delta_kind_names[kind]);
    return hr_tree_parse(state->index, arena, hr_delta_entry_body(entry), out, err);
}

hr_status hr_delta_state_settle(hr_delta_state *state, hr_error *err) {
    if (state->is_settled || state->version == HR_DELTA_NO_VERSION) return HR_OK;
    hr_arena *arena = &state->head;
    hr_arena_reset(arena);
    HR_TRY(parse_only(state, HR_DELTA_PROTOCOL, arena, &state->protocol, err));
    HR_TRY(hr_delta_check_reader(state->protocol, err));
    HR_TRY(parse_only(state, HR_DELTA_METADATA, arena, &state->metadata_action, err));
    HR_TRY(hr_delta_metadata_read(arena, state->metadata_action, &state->metadata, &state->schema,
                                  err));
    state->policy = hr_delta_policy_of(state->metadata.properties);
    state->is_settled = true;
    return HR_OK;
}

hr_status hr_delta_state_parse(hr_delta_state *state, const hr_delta_entry *entry,
                               const hr_tree **out, hr_error *err) {
    hr_arena_reset(&state->scratch);
    return hr_tree_parse(state->index, &state->scratch, hr_delta_entry_body(entry), out, err);
}

size_t hr_delta_state_size(const hr_delta_state *state) {
    size_t size = 0;
    for (size_t kind = 0; kind < HR_DELTA_KINDS; kind++) size += state->sets[kind].count;
    return size;
}

int64_t hr_delta_state_app_version(const hr_delta_state *state, const char *app_id) {
    const hr_delta_entry *entry = hr_delta_set_find(&state->sets[HR_DELTA_TXN], hr_text_of(app_id));
    return entry != NULL ? entry->number : HR_DELTA_NO_VERSION;
}

int64_t hr_delta_state_changed_version(const hr_delta_state *state) {
    if (hr_delta_state_app_version(state, HR_DELTA_COMPACTED_AT) != state->version)
        return state->version;
    return hr_delta_state_app_version(state, HR_DELTA_CHANGED_AT);
}

static int compare_files(const void *left, const void *right) {
    const hr_delta_file *a = left, *b = right;
    if (a->modified_ms != b->modified_ms) return a->modified_ms < b->modified_ms ? -1 : 1;
    return strcmp(a->path, b->path);
}

static hr_status list_files(hr_delta_state *state, hr_arena *arena, hr_delta_snapshot *out,
                            hr_error *err) {
    const hr_delta_set *live = &state->sets[HR_DELTA_ADD];
    hr_delta_file *files = HR_ARENA_ARRAY(arena, hr_delta_file, live->count);
    if (files == NULL) return HR_FAIL_MEMORY(err);
    HR_FOR_EACH_ENTRY (entry, live) {
        const hr_tree *add = NULL;
        HR_TRY(hr_delta_state_parse(state, entry, &add, err));
        HR_TRY(hr_delta_add_read(state->index, arena, &state->scratch, add, &state->metadata,
                                 &files[out->file_count++], err));
    }
    qsort(files, out->file_count, sizeof *files, compare_files);
    out->files = files;
    return HR_OK;
}

hr_status hr_delta_state_snapshot(hr_delta_state *state, bool with_files, hr_arena *arena,
                                  hr_delta_snapshot *out, hr_error *err) {
    *out = (hr_delta_snapshot){state->version};
    if (state->version == HR_DELTA_NO_VERSION) return HR_OK;
    const hr_tree *action = NULL, *schema = NULL;
    HR_TRY(parse_only(state, HR_DELTA_METADATA, arena, &action, err));
    HR_TRY(hr_delta_metadata_read(arena, action, &out->metadata, &schema, err));
    out->content = hr_key_hash_one(hr_text_of(out->metadata.id)) +
                   (uint64_t)hr_delta_state_changed_version(state);
    return with_files ? list_files(state, arena, out, err) : HR_OK;
}
