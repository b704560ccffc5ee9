/* shuffle_source.c: reads one shard's partition of a repartition topic, and trims it. */
#include "kernel/runtime/shuffle.h"

#define TRIM_PERIOD_US (5 * HR_SECOND)

typedef struct source {
    const hr_shuffle *shuffle;
    uint64_t signature;
    hr_source_context context; /* The conduit's. */
    const hr_source_vtable *vtable;
    void *inner;

    hr_arena arena; /* Of the records. */
    hr_batch records;
    hr_read_state state; /* Of their read. */
    uint32_t next_record;
    hr_decoder items; /* The rest of the record before that. */

    /* The last two different positions that were saved. A flow may fall back to the earlier. */
    hr_buffer latest, earlier;
    bool can_trim, has_warned;
    int64_t trimmed_us;

    hr_progress progress;
    hr_split split;
    hr_sender_progress senders[];
} source;

static void close_source(void *opened) {
    source *self = opened;
    if (self->inner != NULL) self->vtable->close(self->inner);
    hr_arena_free(&self->arena);
    hr_buffer_free(&self->latest);
    hr_buffer_free(&self->earlier);
    hr_free(self);
}

static void sum_up(source *self) {
    self->progress = HR_TIMELESS_PROGRESS;
    self->split.caught_up_us = HR_NEVER;
    uint32_t slowest = 0;
    for (uint32_t i = 0; i < self->shuffle->sender_count; i++) {
        const hr_sender_progress *sender = &self->senders[i];
        if (self->shuffle->has_watermark)
            self->progress = hr_progress_merge(self->progress, sender->event_time);
        self->split.caught_up_us = HR_MIN(self->split.caught_up_us, sender->caught_up_us);
        if (sender->event_time.slowest_us < self->senders[slowest].event_time.slowest_us)
            slowest = i;
    }
    self->progress.slowest_split = slowest; /* Reports name that sender. */
}

static hr_status open_source(const hr_source_context *context, void **out, hr_error *err) {
    const hr_shuffle *shuffle = context->connector.config;
    source *self =
        hr_alloc_zeroed(1, sizeof(source) + shuffle->sender_count * sizeof(hr_sender_progress));
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->shuffle = shuffle;
    self->signature = hr_shuffle_signature(shuffle);
    self->context = *context;
    self->context.connector.config = shuffle->conduit.source_config;
    self->context.usage = shuffle->conduit.usage;
    self->context.tracks_idleness = false;
    self->vtable = shuffle->conduit.source;
    for (uint32_t i = 0; i < shuffle->sender_count; i++)
        self->senders[i].event_time = HR_NO_PROGRESS;
    sum_up(self);
    const hr_status status = self->vtable->open(&self->context, &self->inner, err);
    if (status == HR_OK)
        *out = self;
    else
        close_source(self);
    return status;
}

static bool has_items(const source *self) {
    return self->items.rest.size > 0 || self->next_record < self->records.rows;
}

static hr_status read_rows(void *opened, uint32_t lane, hr_arena *arena, hr_batch *out,
                           hr_read_state *state, hr_error *err) {
    source *self = opened;
    if (!has_items(self)) {
        hr_arena_reset(&self->arena);
        self->records = (hr_batch){0};
        self->next_record = 0;
        HR_TRY(
            self->vtable->read(self->inner, lane, &self->arena, &self->records, &self->state, err));
    }
    bool has_news = false;
    while (has_items(self) && out->rows == 0) {
        if (self->items.rest.size == 0)
            self->items = (hr_decoder){hr_column_text(
                self->records.columns[self->shuffle->conduit.content_column], self->next_record++)};
        HR_TRY(hr_shuffle_take(self->shuffle, self->signature, &self->items, arena, out,
                               self->senders, err));
        has_news |= out->rows == 0;
    }
    if (has_news) sum_up(self);
    *state = has_items(self) ? HR_READ_PARTWAY : self->state;
    return HR_OK;
}

hr_progress hr_shuffle_source_progress(const void *self) {
    return ((const source *)self)->progress;
}

static uint32_t splits(void *self, HR_UNUSED uint32_t lane, const hr_split **out) {
    *out = &((source *)self)->split;
    return 1;
}

static void mark(void *opened, uint32_t lane) {
    const source *self = opened;
    self->vtable->mark(self->inner, lane);
}

static hr_status save(void *opened, bool rewrites, hr_buffer *position, hr_buffer *journal,
                      hr_error *err) {
    source *self = opened;
    HR_TRY(self->vtable->save(self->inner, rewrites, position, journal, err));
    if (hr_text_equal(hr_buffer_text(position), hr_buffer_text(&self->latest))) return HR_OK;
    const hr_buffer spent = self->earlier;
    self->earlier = self->latest;
    self->latest = spent;
    self->latest.size = 0;
    hr_buffer_append(&self->latest, position->data, position->size);
    self->can_trim = self->earlier.size > 0;
    return self->latest.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void committed(void *opened) {
    source *self = opened;
    const hr_shuffle *shuffle = self->shuffle;
    self->vtable->committed(self->inner);
    if (!self->can_trim || hr_now_us() - self->trimmed_us < TRIM_PERIOD_US) return;
    hr_error err;
    self->can_trim = shuffle->spreading->trim_conduit(
                         &shuffle->conduit, hr_buffer_text(&self->earlier), &err) != HR_OK;
    self->trimmed_us = hr_now_us();
    if (self->can_trim && !self->has_warned)
        hr_log(self->context.connector.host, HR_LOG_WARNING,
               "the repartition topic of flow \"%s\" grows until it can be trimmed: %s",
               self->context.connector.flow, err.message);
    self->has_warned = self->can_trim;
}

static int64_t written_us(void *opened, uint32_t lane) {
    const source *self = opened;
    return self->vtable->written_us(self->inner, lane);
}

static void backlogs(void *opened, hr_arena *arena, hr_buffer *out) {
    const source *self = opened;
    self->vtable->backlogs(self->inner, arena, out);
}

const hr_source_vtable hr_shuffle_source = {
    .name = "repartition",
    .open = open_source,
    .read = read_rows,
    .splits = splits,
    .mark = mark,
    .save = save,
    .written_us = written_us,
    .committed = committed,
    .backlogs = backlogs,
    .close = close_source,
};
