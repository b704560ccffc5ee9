/* shuffle_sink.c: gathers each shard's rows, or their partial aggregates, into large records. None
 * shows before the commit, so none has to leave before the barrier. */
#include "kernel/data/key.h"
#include "kernel/runtime/flow.h"
#include "kernel/runtime/outlet.h"
#include "kernel/runtime/shuffle.h"

#define RECORD_BYTES ((size_t)256 << 10)
/* Past this, the table of partial aggregates would leave the processor's cache. */
#define COMBINED_BYTES ((uint64_t)2 << 20)
/* A shard without news still says so this often, for the receivers' idle timeouts. */
#define HEARTBEAT_US HR_SECOND

typedef struct sink {
    const hr_shuffle *shuffle;
    uint64_t signature;
    hr_connector_context context; /* The conduit's. */
    hr_lane lane;
    const hr_sink_vtable *vtable;
    void *inner;

    const hr_operator_vtable *aggregate;
    void *combiner;
    hr_eval eval;
    hr_arena scratch;
    bool is_spilling;

    hr_sender_progress progress;
    hr_progress told;
    int64_t told_us;
    bool is_sealing, has_told;
    bool has_full;       /* Some shard's items fill a record. */
    hr_buffer waiting[]; /* Each shard's items. */
} sink;

static void close_sink(void *self) {
    sink *out = self;
    if (out->inner != NULL) out->vtable->close(out->inner);
    if (out->combiner != NULL) out->aggregate->close(out->combiner);
    for (uint32_t i = 0; i < out->shuffle->conduit.partition_count; i++)
        hr_buffer_free(&out->waiting[i]);
    hr_eval_free(&out->eval);
    hr_arena_free(&out->scratch);
    hr_free(out);
}

static hr_status open_parts(sink *self, hr_error *err) {
    const hr_shuffle *shuffle = self->shuffle;
    if (shuffle->is_combined) {
        self->aggregate = hr_registry_find(self->context.home->registry, HR_ENTRY_OPERATOR,
                                           hr_node_operator(shuffle->keyed));
        const hr_operator_context context = {shuffle->keyed, .lane_count = 1, .is_partial = true};
        HR_TRY(self->aggregate->open(&context, &self->combiner, err));
    }
    return self->vtable->open(&self->context, &self->inner, err);
}

static hr_status open_sink(const hr_connector_context *context, void **out, hr_error *err) {
    const hr_shuffle *shuffle = context->config;
    sink *self =
        hr_alloc_zeroed(1, sizeof(sink) + shuffle->conduit.partition_count * sizeof(hr_buffer));
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->shuffle = shuffle;
    self->signature = hr_shuffle_signature(shuffle);
    /* Without rejects: one of its records is no row that could be set aside. */
    self->lane = (hr_lane){context->lanes->task, context->lanes->worker};
    self->context = *context;
    self->context.config = shuffle->conduit.writer.config;
    self->context.lanes = &self->lane;
    self->vtable = shuffle->conduit.writer.sink;
    const hr_status status = open_parts(self, err);
    if (status == HR_OK)
        *out = self;
    else
        close_sink(self);
    return status;
}

void *hr_shuffle_sink_inner(void *self) { return ((sink *)self)->inner; }

static bool put_share(sink *self, const hr_batch *batch, const uint32_t *rows, uint32_t count,
                      hr_buffer *out) {
    hr_batch share = *batch;
    if (count < batch->rows && !hr_batch_gather(&self->scratch, batch, rows, count, &share))
        return false;
    const size_t start = out->size;
    hr_shuffle_put_rows(self->shuffle, self->signature, &share, &self->scratch, out);
    if (out->failed || self->scratch.failed) return false;
    self->has_full |= out->size >= RECORD_BYTES;
    if (count == 1 || out->size - start <= 2 * RECORD_BYTES) return true;
    out->size = start;
    return put_share(self, batch, rows, count / 2, out) &&
           put_share(self, batch, rows + count / 2, count - count / 2, out);
}

static hr_status deal(sink *self, hr_batch batch, hr_error *err) {
    const uint32_t count = self->shuffle->conduit.partition_count;
    uint32_t ends[HR_MAX_SHARDS + 1];
    const uint32_t *rows = hr_sort_by_owner(&self->scratch, &batch, count, ends);
    if (rows == NULL) return HR_FAIL_MEMORY(err);
    batch.origins = NULL;
    for (uint32_t shard = 0, first = 0; shard < count; first = ends[shard++])
        if (ends[shard] > first &&
            !put_share(self, &batch, rows + first, ends[shard] - first, &self->waiting[shard]))
            return HR_FAIL_MEMORY(err);
    return HR_OK;
}

/* One record, of the items at the start of `items`. `*size` stays 0 if the conduit has no room. */
static hr_status send_record(sink *self, uint32_t shard, hr_text items, size_t *size,
                             hr_error *err) {
    size_t end = 0;
    while (end < items.size && end < RECORD_BYTES) end += hr_shuffle_item_size(items.data + end);
    const int32_t offsets[] = {0, (int32_t)end}, partition = (int32_t)shard;
    const hr_column content = {hr_type_of(HR_BINARY), 1, .values = items.data, .offsets = offsets},
                    place = {hr_type_of(HR_INT), 1, .values = &partition};
    const hr_column *const columns[] = {&content, &place};
    uint32_t taken = 0;
    if (self->vtable->write(self->inner, 0, &(hr_batch){1, 2, columns}, &taken, &self->scratch,
                            err) != HR_OK)
        return hr_error_prefix(err, "cannot repartition: ");
    *size = taken * end;
    return HR_OK;
}

/* Sends each shard's items until fewer than `least` bytes are left. */
static hr_status send_waiting(sink *self, size_t least, bool *is_sent, hr_error *err) {
    *is_sent = false;
    for (uint32_t shard = 0; shard < self->shuffle->conduit.partition_count; shard++) {
        hr_buffer *items = &self->waiting[shard];
        while (items->size >= least) {
            size_t size = 0;
            HR_TRY(send_record(self, shard, hr_buffer_text(items), &size, err));
            if (size == 0) return HR_OK;
            items->size -= size;
            memmove(items->data, items->data + size, items->size);
        }
    }
    self->has_full = false;
    *is_sent = true;
    return HR_OK;
}

static hr_eval *begin_step(sink *self, hr_error *err) {
    hr_arena_reset(&self->scratch);
    self->eval.arena = &self->scratch;
    self->eval.err = err;
    self->eval.failed_row = HR_NULL_ROW;
    return &self->eval;
}

/* A bounded step. Unless it `has_room` afterwards, the lane will be woken. */
static hr_status make_room(sink *self, bool *has_room, hr_error *err) {
    *has_room = true;
    if (self->has_full) HR_TRY(send_waiting(self, RECORD_BYTES, has_room, err));
    if (!*has_room || !self->is_spilling) return HR_OK;
    hr_batch partials = {0};
    HR_TRY(self->aggregate->spill(self->combiner, begin_step(self, err), &partials,
                                  &self->is_spilling));
    *has_room = !self->is_spilling;
    if (!*has_room) hr_task_wake(self->lane.task);
    return partials.rows > 0 ? deal(self, partials, err) : HR_OK;
}

static hr_status write_rows(void *opened, HR_UNUSED uint32_t lane, const hr_batch *batch,
                            uint32_t *row, HR_UNUSED hr_arena *scratch, hr_error *err) {
    sink *self = opened;
    bool has_room = false;
    if (!self->is_sealing) HR_TRY(make_room(self, &has_room, err));
    if (!has_room) return HR_OK;
    hr_eval *eval = begin_step(self, err);
    if (self->combiner == NULL) {
        *row = batch->rows;
        return deal(self, *batch, err);
    }
    const hr_status status = self->aggregate->consume(self->combiner, eval, 0, batch);
    *row = status == HR_OK ? batch->rows : eval->failed_row;
    hr_operator_stats stats;
    self->aggregate->stats(self->combiner, &stats);
    self->is_spilling = stats.saved_bytes >= COMBINED_BYTES;
    return status;
}

void hr_shuffle_sink_note(void *self, hr_sender_progress progress) {
    ((sink *)self)->progress = progress;
}

static void seal(void *opened, HR_UNUSED uint32_t lane) {
    sink *self = opened;
    self->is_sealing = true;
    self->is_spilling = self->combiner != NULL;
    self->has_told = false;
}

static hr_status tell_progress(sink *self, hr_error *err) {
    const hr_shuffle *shuffle = self->shuffle;
    const hr_progress *now = &self->progress.event_time;
    const int64_t now_us = hr_now_us();
    self->has_told = true;
    if ((!shuffle->has_watermark && !shuffle->is_followed) ||
        (now->slowest_us == self->told.slowest_us && now->fastest_us == self->told.fastest_us &&
         now_us - self->told_us < HEARTBEAT_US))
        return HR_OK;
    self->told = *now;
    self->told_us = now_us;
    for (uint32_t shard = 0; shard < shuffle->conduit.partition_count; shard++) {
        hr_shuffle_put_progress(shuffle, self->context.shard.index, self->progress,
                                &self->waiting[shard]);
        if (self->waiting[shard].failed) return HR_FAIL_MEMORY(err);
    }
    return HR_OK;
}

static hr_status go_on_sealing(sink *self, hr_error *err) {
    bool is_clear;
    HR_TRY(make_room(self, &is_clear, err));
    if (is_clear && !self->has_told) HR_TRY(tell_progress(self, err));
    if (is_clear) HR_TRY(send_waiting(self, 1, &is_clear, err));
    if (!is_clear) return HR_OK;
    self->vtable->seal(self->inner, 0);
    self->is_sealing = false;
    hr_task_wake(self->lane.task);
    return HR_OK;
}

static hr_status poll_sink(void *opened, uint32_t lane, bool *settled, hr_error *err) {
    sink *self = opened;
    if (self->is_sealing) HR_TRY(go_on_sealing(self, err));
    HR_TRY(self->vtable->poll(self->inner, lane, settled, err));
    *settled &= !self->is_sealing;
    return HR_OK;
}

static hr_status recover(void *opened, hr_text pending, bool *is_lost, hr_error *err) {
    const sink *self = opened;
    return self->vtable->recover(self->inner, pending, is_lost, err);
}

static hr_status prepare(void *opened, uint64_t checkpoint, hr_buffer *pending, hr_error *err) {
    const sink *self = opened;
    return self->vtable->prepare(self->inner, checkpoint, pending, err);
}

static hr_status commit(void *opened, uint64_t epoch, hr_error *err) {
    const sink *self = opened;
    return self->vtable->commit(self->inner, epoch, err);
}

const hr_sink_vtable hr_shuffle_sink = {
    .name = "repartition",
    .open = open_sink,
    .recover = recover,
    .write = write_rows,
    .seal = seal,
    .poll = poll_sink,
    .prepare = prepare,
    .commit = commit,
    .close = close_sink,
};
