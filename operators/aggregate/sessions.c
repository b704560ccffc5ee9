/* sessions.c: one lane of an aggregate over session windows. It only gives final rows.
 *
 * Each session is in one of three rings: saved, changed since the barrier, or frozen for the
 * snapshot. A frozen one saves itself before it changes or goes. Sessions only grow, so a restore
 * lets a record replace the earlier ones that it covers, and merges need no record. */
#include "kernel/plan/rejects.h"
#include "operators/aggregate/harvest.h"
#include "operators/aggregate/session_set.h"
#include "operators/operators.h"

enum { STEP_SESSIONS = 1024 };
#define BLOCK_BYTES ((size_t)256 << 10)

typedef struct lane {
    const hr_aggregate *plan;
    hr_slots slots;
    hr_session_set set;
    hr_session_link saved, changed, frozen;
    hr_session_link taken; /* Out of the set, and to be freed at the end of the call. */
    /* A session's stamp is this while it is saved, plus 1 once it changes. It goes up by 2. */
    uint64_t epoch;
    bool is_saving_all;
    hr_buffer block;
    int64_t watermark_us;
    uint64_t late_rows;
    size_t heap_bytes;
} lane;

static void clear_ring(hr_session_link *ring) { ring->previous = ring->next = ring; }

static hr_session *first_of(const hr_session_link *ring) {
    return ring->next == ring ? NULL : (hr_session *)ring->next;
}

static void leave_ring(const hr_session *session) {
    if (session->link.next == NULL) return;
    session->link.previous->next = session->link.next;
    session->link.next->previous = session->link.previous;
}

static void move_to(hr_session_link *ring, hr_session *session) {
    leave_ring(session);
    session->link = (hr_session_link){ring->previous, ring};
    ring->previous = ring->previous->next = &session->link;
}

static void move_all(hr_session_link *ring, hr_session_link *from) {
    if (first_of(from) == NULL) return;
    from->next->previous = ring->previous;
    ring->previous->next = from->next;
    from->previous->next = ring;
    ring->previous = from->previous;
    clear_ring(from);
}

static void free_ring(lane *self, hr_session_link *ring) {
    for (hr_session_link *link = ring->next, *next; link != ring; link = next) {
        next = link->next;
        hr_slots_release(&self->slots, ((hr_session *)link)->states, &self->heap_bytes);
        hr_session_free(&self->set, (hr_session *)link);
    }
    clear_ring(ring);
}

static hr_status open_lane(const hr_operator_context *context, void **out, hr_error *err) {
    lane *self = HR_NEW(lane, 1);
    if (self == NULL || !hr_slots_open(&self->slots, context->node)) {
        hr_free(self);
        return HR_FAIL_MEMORY(err);
    }
    self->plan = &context->node->aggregate;
    self->set.state_size = self->slots.state_size;
    self->watermark_us = HR_NO_WATERMARK;
    hr_session_link *rings[] = {&self->saved, &self->changed, &self->frozen, &self->taken};
    for (size_t i = 0; i < HR_COUNT_OF(rings); i++) clear_ring(rings[i]);
    *out = self;
    return HR_OK;
}

static void close_lane(void *operation) {
    lane *self = operation;
    hr_session_link *rings[] = {&self->saved, &self->changed, &self->frozen, &self->taken};
    for (size_t i = 0; i < HR_COUNT_OF(rings); i++) free_ring(self, rings[i]);
    hr_session_set_free(&self->set);
    hr_buffer_free(&self->block);
    hr_slots_close(&self->slots);
    hr_free(self);
}

/* ---- Snapshots ---- */

static void save_if_frozen(lane *self, const hr_session_key *key, const hr_session *session) {
    if (session->stamp >= self->epoch || !(self->is_saving_all || session->stamp % 2 == 1)) return;
    hr_put_varint(&self->block, key->size);
    hr_buffer_append(&self->block, key->bytes, key->size);
    hr_put_i64(&self->block, session->bounds.start_us);
    hr_put_i64(&self->block, session->bounds.end_us);
    hr_slots_save(&self->slots, session->states, &self->block);
}

static void will_change(lane *self, const hr_session_key *key, hr_session *session) {
    if (session->stamp == self->epoch + 1) return;
    save_if_frozen(self, key, session);
    session->stamp = self->epoch + 1;
    move_to(&self->changed, session);
}

static void freeze(void *operation, bool is_whole) {
    lane *self = operation;
    self->epoch += 2;
    self->is_saving_all = is_whole;
    if (is_whole) move_all(&self->frozen, &self->saved);
    move_all(&self->frozen, &self->changed);
}

static hr_status save(void *operation, hr_buffer *block, bool *more, hr_error *err) {
    lane *self = operation;
    for (size_t work = 0; work < STEP_SESSIONS && self->block.size < BLOCK_BYTES; work++) {
        hr_session *session = first_of(&self->frozen);
        if (session == NULL) break;
        save_if_frozen(self, session->key, session);
        session->stamp = self->epoch;
        move_to(&self->saved, session);
    }
    if (self->block.failed) return HR_FAIL_MEMORY(err);
    *more = first_of(&self->frozen) != NULL;
    if (!*more || self->block.size >= BLOCK_BYTES) {
        const hr_buffer empty = *block;
        *block = self->block;
        self->block = empty;
    }
    return HR_OK;
}

static bool restore_session(const hr_restoration *restoration, uint64_t hash, hr_text name,
                            hr_bounds bounds, hr_text states) {
    lane *self = restoration->lanes[hr_key_owner(hash, restoration->lane_count)];
    hr_session_key *key = hr_session_key_of(&self->set, hash, name);
    if (key == NULL) return false;
    for (hr_session *covered; (covered = hr_session_find(key, bounds)) != NULL;) {
        hr_session_take(&self->set, covered);
        move_to(&self->taken, covered);
    }
    free_ring(self, &self->taken);
    hr_session *session = hr_session_add(&self->set, key, bounds);
    if (session == NULL) return false;
    session->weight = states.size / sizeof(int64_t);
    move_to(&self->saved, session);
    return hr_slots_load(&self->slots, restoration, states, session->states, &self->heap_bytes);
}

static hr_status restore(const hr_restoration *restoration, hr_text block, hr_error *err) {
    const hr_layout *stored = restoration->stored;
    const hr_slots *slots = &((const lane *)restoration->lanes[0])->slots;
    for (hr_decoder in = {block}; in.rest.size > 0;) {
        const hr_text name = hr_get_bytes(&in, hr_get_varint(&in));
        hr_bounds bounds;
        bounds.start_us = hr_get_i64(&in);
        bounds.end_us = hr_get_i64(&in);
        const hr_text states = hr_slots_take_saved(stored, &in);
        if (in.failed || bounds.start_us > bounds.end_us ||
            !hr_slots_are_sound(slots, restoration, name, states))
            return HR_FAIL(err, HR_ERR_CHECKPOINT, "a session is damaged");
        const uint64_t hash = hr_key_hash_one(name);
        /* Lanes may have stood at different watermarks, and each had emitted what its own closed.
         */
        const bool has_left =
            stored->expires &&
            bounds.end_us <= stored->watermarks_us[hr_key_owner(hash, stored->lane_count)];
        if (!has_left && hr_restoration_keeps(restoration, hash, name) &&
            !restore_session(restoration, hash, name, bounds, states))
            return HR_FAIL_MEMORY(err);
    }
    return HR_OK;
}

/* ---- Rows in ---- */

static void widen(hr_bounds *bounds, hr_bounds by) {
    bounds->start_us = HR_MIN(bounds->start_us, by.start_us);
    bounds->end_us = HR_MAX(bounds->end_us, by.end_us);
}

static void swap_states(const lane *self, hr_session *a, hr_session *b) {
    for (uint32_t i = 0; i < self->slots.state_size; i++) {
        const char byte = a->states[i];
        a->states[i] = b->states[i];
        b->states[i] = byte;
    }
}

/* The later is added to the earlier, unless it is so much larger that copying it each time would
 * make a long session quadratic. Rows of this batch that were bound for `other` follow its first
 * side. */
static hr_status absorb(lane *self, hr_eval *eval, hr_session *session, hr_session *other,
                        bool is_other_later) {
    enum { SMALL = 256 };
    save_if_frozen(self, session->key, other);
    move_to(&self->taken, other);
    other->sides[0] = session;
    const hr_session *earlier = is_other_later ? session : other,
                     *later = is_other_later ? other : session;
    const bool keeps_later = self->slots.owns_memory && later->weight > 2 * earlier->weight + SMALL;
    if ((keeps_later ? later : earlier) == other) swap_states(self, session, other);
    session->weight += other->weight;
    widen(&session->bounds, other->bounds);
    return hr_slots_merge(&self->slots, eval, &(char *){session->states}, &(char *){other->states},
                          1, &self->heap_bytes);
}

static hr_status place_row(lane *self, hr_eval *eval, uint64_t hash, hr_text name, hr_bounds bounds,
                           hr_session **out) {
    hr_session_key *key = hr_session_key_of(&self->set, hash, name);
    hr_session *session = key == NULL ? NULL : hr_session_find(key, bounds);
    if (key != NULL && session == NULL) {
        session = hr_session_add(&self->set, key, bounds);
        if (session != NULL) session->stamp = self->epoch;
    }
    if (session == NULL) return HR_FAIL_MEMORY(eval->err);
    *out = session;
    will_change(self, key, session);
    session->weight++;
    const int64_t start_us = session->bounds.start_us;
    const bool may_reach = (bounds.start_us < start_us && session->sides[0]) ||
                           (bounds.end_us > session->bounds.end_us && session->sides[1]);
    widen(&session->bounds, bounds);
    for (hr_session *other; may_reach && (other = hr_session_take_reached(&self->set, session));)
        HR_TRY(absorb(self, eval, session, other, other->bounds.start_us > start_us));
    return HR_OK;
}

/* The session that has absorbed it, in the end. The way there is halved for the next row. */
static hr_session *heir_of(hr_session *session) {
    for (; session->key == NULL; session = session->sides[0])
        if (session->sides[0]->key == NULL) session->sides[0] = session->sides[0]->sides[0];
    return session;
}

static hr_status consume(void *operation, hr_eval *eval, HR_UNUSED uint32_t input,
                         const hr_batch *batch) {
    lane *self = operation;
    const hr_column *windows = batch->columns[self->plan->time_column];
    uint64_t *active = hr_bitmap_new(eval->arena, batch->rows, false);
    hr_session **sessions = HR_ARENA_ARRAY(eval->arena, hr_session *, batch->rows);
    char **entries = HR_ARENA_ARRAY(eval->arena, char *, batch->rows);
    if (active == NULL || sessions == NULL || entries == NULL) return HR_FAIL_MEMORY(eval->err);
    hr_session_prefetch(&self->set, batch->hashes, batch->rows);
    HR_FOR_EACH_SET (row, windows->validity, batch->rows) {
        const hr_bounds bounds = {HR_VALUES(windows->children[0], int64_t)[row],
                                  HR_VALUES(windows->children[1], int64_t)[row]};
        if (self->plan->expires && bounds.end_us <= self->watermark_us) {
            self->late_rows++;
            hr_reject_late(eval, row, bounds.start_us);
            continue;
        }
        HR_TRY(place_row(self, eval, batch->hashes[row], hr_column_text(batch->keys, (uint32_t)row),
                         bounds, &sessions[row]));
        hr_bit_put(active, row, true);
    }
    HR_FOR_EACH_SET (row, active, batch->rows) entries[row] = heir_of(sessions[row])->states;
    free_ring(self, &self->taken);
    return hr_slots_update(&self->slots, eval, batch, active, entries, false, &self->heap_bytes);
}

/* ---- Rows out ---- */

static hr_session *next_due(lane *self) {
    if (!self->plan->expires && self->watermark_us != HR_END_OF_TIME) return NULL;
    hr_session *session = hr_session_earliest(&self->set);
    return session != NULL && session->bounds.end_us <= self->watermark_us ? session : NULL;
}

static bool advance(void *operation, int64_t watermark_us) {
    lane *self = operation;
    self->watermark_us = watermark_us;
    return next_due(self) != NULL;
}

static hr_status emit(void *operation, hr_eval *eval, HR_UNUSED bool changes, hr_batch *out,
                      bool *more) {
    lane *self = operation;
    hr_harvest crop = {.result_bytes = self->heap_bytes / HR_MAX(self->set.count, 1)};
    hr_session_key **emptied = HR_ARENA_ARRAY(eval->arena, hr_session_key *, HR_BATCH_ROWS);
    if (emptied == NULL || !hr_groups_reserve(&crop.groups, eval->arena))
        return HR_FAIL_MEMORY(eval->err);
    size_t emptied_count = 0;
    for (hr_session *session; !hr_harvest_is_full(&crop) && (session = next_due(self)) != NULL;) {
        hr_session_key *key = session->key;
        save_if_frozen(self, key, session);
        hr_session_take(&self->set, session);
        move_to(&self->taken, session);
        hr_harvest_add(&crop, session->states, (hr_text){key->bytes, key->size}, session->bounds);
        if (key->root == NULL) emptied[emptied_count++] = key;
    }
    const hr_status status = hr_slots_finish(&self->slots, eval, &crop.groups, out);
    free_ring(self, &self->taken);
    for (size_t i = 0; i < emptied_count; i++) hr_session_key_drop(&self->set, emptied[i]);
    *more = next_due(self) != NULL;
    return status;
}

static hr_status peek(void *operation, hr_eval *eval, uint64_t hash, hr_text name, hr_batch *out,
                      bool *is_partial) {
    const lane *self = operation;
    hr_harvest crop = {0};
    if (!hr_groups_reserve(&crop.groups, eval->arena)) return HR_FAIL_MEMORY(eval->err);
    hr_session_key *key = hr_session_key_find(&self->set, hash, name);
    hr_session *session = key != NULL ? hr_session_before(key, INT64_MAX) : NULL;
    for (; session != NULL && crop.groups.count < HR_MAX_LOOK_UP_ROWS;
         session = hr_session_before(key, session->bounds.start_us))
        hr_harvest_add(&crop, session->states, name, session->bounds);
    *is_partial = session != NULL;
    return hr_slots_finish_backwards(&self->slots, eval, &crop.groups, out);
}

static void stats(const void *operation, hr_operator_stats *out) {
    const lane *self = operation;
    const hr_session_set *set = &self->set;
    const size_t record_bytes = 1 + sizeof(hr_bounds) + set->state_size;
    *out = (hr_operator_stats){self->late_rows, set->count,
                               set->bytes + (set->count > 0 ? set->queue.capacity : 0) +
                                   self->heap_bytes,
                               set->count * record_bytes + set->key_bytes + self->heap_bytes,
                               self->plan->expires ? hr_session_due_us(set) : HR_END_OF_TIME};
}

const hr_operator_vtable hr_session_operator = {
    .name = "session",

    .open = open_lane,
    .consume = consume,
    .advance = advance,
    .emit = emit,
    .freeze = freeze,
    .save = save,
    .restore = restore,
    .peek = peek,
    .stats = stats,
    .close = close_lane,
};
