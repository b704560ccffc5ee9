#include "kernel/runtime/outlet.h"

#include "kernel/data/key.h"

/* Progress alone wakes another worker at most this often. With rows it travels for free. */
#define PROGRESS_PERIOD_US (5 * HR_MILLISECOND)

/* A channel, and what its receiver was last told. */
typedef struct hr_route {
    hr_channel *channel;
    hr_progress progress;
    bool has_more;
    int64_t next_progress_us;
} route;

bool hr_outlet_connect(hr_outlet *outlet, hr_channel *channels, uint32_t count, uint32_t lane) {
    outlet->routes = HR_NEW(route, count);
    if (outlet->routes == NULL) return false;
    outlet->route_count = count;
    outlet->lane = count == 1 ? 0 : lane;
    for (uint32_t i = 0; i < count; i++) outlet->routes[i] = (route){&channels[i], HR_NO_PROGRESS};
    return true;
}

void hr_outlet_free(hr_outlet *outlet) {
    hr_free(outlet->routes);
    hr_arena_free(&outlet->scratch);
}

void hr_outlet_hand_over(hr_outlet *outlet, hr_task *task) {
    for (uint32_t i = 0; i < outlet->route_count; i++) outlet->routes[i].channel->sender = task;
}

/* With one channel the batch is built in place. An exchange copies each lane's share. */
static hr_arena *building_arena(hr_outlet *outlet) {
    return outlet->route_count > 1 ? &outlet->scratch
                                   : &hr_channel_claim(outlet->routes[0].channel)->arena;
}

hr_arena *hr_outlet_begin(hr_outlet *outlet) {
    for (uint32_t i = 0; i < outlet->route_count; i++)
        if (hr_channel_claim(outlet->routes[i].channel) == NULL) return NULL;
    hr_arena *arena = building_arena(outlet);
    hr_arena_reset(arena);
    return arena;
}

/* Replaces the key columns with their encoding and its hash. */
static bool add_keys(const hr_outlet *outlet, hr_arena *arena, hr_batch *batch) {
    const uint32_t key_count = outlet->key_count;
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, batch->column_count);
    batch->keys = hr_key_encode(arena, batch->columns, key_count, batch->rows);
    if (columns == NULL || batch->keys == NULL) return false;
    const uint64_t *can_match =
        outlet->matches_null == NULL
            ? NULL
            : hr_key_matchable(arena, batch, key_count, outlet->matches_null);
    for (uint32_t i = 0; i < batch->column_count; i++)
        columns[i] = i < key_count ? NULL : batch->columns[i];
    batch->columns = columns;
    batch->hashes = hr_key_hash(arena, batch->keys);
    if (can_match != NULL)
        batch->keys = hr_column_view(arena, batch->keys, batch->keys->type, can_match);
    return !arena->failed;
}

const uint32_t *hr_sort_by_owner(hr_arena *arena, const hr_batch *batch, uint32_t owners,
                                 uint32_t *ends) {
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, batch->rows);
    if (rows == NULL) return NULL;
    memset(ends, 0, (owners + 1) * sizeof *ends);
    for (uint32_t row = 0; row < batch->rows; row++)
        ends[hr_key_owner(batch->hashes[row], owners) + 1]++;
    for (uint32_t owner = 1; owner < owners; owner++) ends[owner] += ends[owner - 1];
    for (uint32_t row = 0; row < batch->rows; row++)
        rows[ends[hr_key_owner(batch->hashes[row], owners)]++] = row;
    return rows;
}

static bool is_news(const hr_outlet *outlet, route *to, const hr_message *message) {
    if (message->batch.rows > 0 || message->is_barrier) return true;
    if (to->has_more && !message->has_more) return true;
    if (!outlet->is_keyed) return false;
    if (hr_progress_equal(to->progress, message->progress)) return false;
    if (to == &outlet->routes[outlet->lane]) return true;
    const int64_t now_us = hr_now_us();
    if (now_us < to->next_progress_us) {
        hr_task_wake_at(to->channel->sender, to->next_progress_us);
        return false;
    }
    to->next_progress_us = now_us + PROGRESS_PERIOD_US;
    return true;
}

static void offer(const hr_outlet *outlet, route *to, const hr_message *message) {
    if (!is_news(outlet, to, message)) return;
    to->progress = message->progress;
    to->has_more = message->has_more;
    hr_channel_claim(to->channel)->message = *message;
    hr_channel_push(to->channel);
}

/* Gives a share its own copy of the records that its rows come from. */
static bool copy_records(hr_arena *arena, hr_message *share) {
    hr_origin *origins = (hr_origin *)share->batch.origins;
    uint32_t *used = HR_ARENA_ARRAY(arena, uint32_t, share->batch.rows), count = 0;
    hr_records *copy = HR_ARENA_ARRAY(arena, hr_records, 1);
    if (used == NULL || copy == NULL) return false;
    for (uint32_t row = 0; row < share->batch.rows; row++) {
        if (count == 0 || used[count - 1] != origins[row].record)
            used[count++] = origins[row].record;
        origins[row].record = count - 1;
    }
    *copy = *share->records;
    share->records = copy;
    return hr_batch_gather(arena, &copy->rows, used, count, &copy->rows);
}

static bool exchange(hr_outlet *outlet, const hr_message *message) {
    uint32_t ends[HR_MAX_WORKERS + 1];
    const uint32_t *rows =
        hr_sort_by_owner(&outlet->scratch, &message->batch, outlet->route_count, ends);
    if (rows == NULL) return false;
    for (uint32_t lane = 0, first = 0; lane < outlet->route_count; first = ends[lane++]) {
        route *to = &outlet->routes[lane];
        hr_message share = *message;
        share.batch = (hr_batch){0};
        if (!outlet->passes_records) share.records = NULL;
        if (ends[lane] > first) {
            hr_arena *arena = &hr_channel_claim(to->channel)->arena;
            hr_arena_reset(arena);
            if (!hr_batch_gather(arena, &message->batch, rows + first, ends[lane] - first,
                                 &share.batch))
                return false;
            /* This worker's share is used up before the next read. */
            if (share.records != NULL && lane != outlet->lane && !copy_records(arena, &share))
                return false;
        }
        offer(outlet, to, &share);
    }
    return true;
}

hr_status hr_outlet_send(hr_outlet *outlet, hr_message *message, hr_error *err) {
    if (outlet->is_keyed && !outlet->is_encoded && message->batch.rows > 0 &&
        !add_keys(outlet, building_arena(outlet), &message->batch))
        return HR_FAIL_MEMORY(err);
    if (outlet->route_count > 1) return exchange(outlet, message) ? HR_OK : HR_FAIL_MEMORY(err);
    offer(outlet, &outlet->routes[0], message);
    return HR_OK;
}
