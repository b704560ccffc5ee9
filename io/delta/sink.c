/* sink.c: writes a Delta table, exactly once. Each lane's thread writes an epoch's rows to data
 * files, which nothing refers to yet. `prepare` lists them in the checkpoint, under the flow's next
 * transaction number, and `commit` adds them to the log unless that number is there already. */
#include <inttypes.h>
#include <stdio.h>

#include "io/delta/data_writer.h"
#include "io/delta/delta.h"
#include "io/delta/partition.h"
#include "io/delta/pending.h"
#include "io/delta/properties.h"
#include "io/delta/sink_options.h"
#include "io/lanes/write_behind.h"
#include "kernel/base/machine.h"
#include "kernel/plan/rejects.h"

/* Compaction may aim lower, but a flow with enough rows need not wait for it. */
#define FILE_BYTES ((uint64_t)128 << 20)

typedef struct lane_writer {
    const struct delta_sink *sink;
    hr_write_behind *behind;
    hr_delta_data_writer *data;
    hr_buffer sealed; /* The control thread's, from when the barrier settles until `prepare`. */
} lane_writer;

typedef struct delta_sink {
    const hr_connector_context *context;
    const hr_delta_sink_config *config;
    hr_arena arena, scratch;
    hr_delta_table *table;
    hr_delta_destination destination;
    const hr_delta_conformer *conformer;
    char app_id[32];
    hr_delta_pending head;
    hr_buffer pending;
    lane_writer lanes[];
} delta_sink;

/* ---- The lanes' threads ---- */

static hr_status consume(void *context, hr_disk *disk, const hr_batch *batch, hr_arena *scratch,
                         hr_error *err) {
    lane_writer *lane = context;
    hr_batch rows;
    if (!hr_delta_conform(lane->sink->conformer, batch, scratch, &rows)) return HR_FAIL_MEMORY(err);
    return hr_delta_data_write(lane->data, disk, &rows, scratch, err);
}

static hr_status finish_epoch(void *context, hr_disk *disk, hr_error *err) {
    lane_writer *lane = context;
    return hr_delta_data_finish(lane->data, disk, &lane->sealed, err);
}

/* ---- Workers ---- */

/* In a partition column an empty value is stored as NULL. */
static hr_status check_required(const delta_sink *sink, const hr_batch *batch, uint32_t index,
                                bool is_partition, uint32_t *row, hr_error *err) {
    const hr_delta_metadata *metadata = &sink->destination.metadata;
    const hr_column *column = hr_delta_conformer_input(sink->conformer, batch, index);
    uint32_t at = *row;
    if (column != NULL) {
        const bool refuses_empty = is_partition && hr_type_is_bytes(column->type);
        if (column->validity == NULL && !refuses_empty) return HR_OK;
        while (at < batch->rows && hr_column_is_valid(column, at) &&
               !(refuses_empty && hr_column_text(column, at).size == 0))
            at++;
    }
    if (at == batch->rows) return HR_OK;
    *row = at;
    hr_error_set(err, HR_ERR_DATA, sink->config->place, "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
                 "the column \"%s\" of the Delta table \"%s\" is NOT NULL, but a row has %s",
                 metadata->schema->fields[index].name, sink->destination.folder,
                 is_partition ? "an empty partition value" : "NULL");
    return hr_error_hint(err, "Filter such rows out, or give them a value with coalesce.");
}

/* Here rather than on the lane's thread, because a bad row still has its origin. */
static hr_status check_rows(const delta_sink *sink, const hr_batch *batch, uint32_t *row,
                            hr_error *err) {
    const hr_delta_metadata *metadata = &sink->destination.metadata;
    for (uint32_t i = 0; i < metadata->schema->field_count; i++)
        if (metadata->is_required[i]) HR_TRY(check_required(sink, batch, i, false, row, err));
    for (uint32_t i = 0; i < metadata->partition_count; i++) {
        const uint32_t index = metadata->partition_columns[i];
        const hr_column *column = hr_delta_conformer_input(sink->conformer, batch, index);
        if (column == NULL) continue;
        if (metadata->is_required[index])
            HR_TRY(check_required(sink, batch, index, true, row, err));
        HR_TRY(hr_delta_partition_check(metadata->schema->fields[index].name, column, row, err));
    }
    return HR_OK;
}

static hr_status check_one(const delta_sink *sink, const hr_batch *batch, uint32_t row,
                           hr_arena *scratch, hr_error *err) {
    hr_batch alone;
    if (!hr_batch_slice(scratch, batch, row, 1, &alone)) return HR_FAIL_MEMORY(err);
    return check_rows(sink, &alone, &(uint32_t){0}, err);
}

/* The others are rejected only once these are taken, as until then the batch comes again. */
static hr_status write_fit_rows(const delta_sink *sink, uint32_t lane, const hr_batch *batch,
                                uint32_t *row, hr_arena *scratch, hr_error *err) {
    hr_arena_reset(scratch);
    uint32_t *fit = HR_ARENA_ARRAY(scratch, uint32_t, batch->rows), count = 0, taken = 0;
    if (fit == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < batch->rows; i++)
        if (check_one(sink, batch, i, scratch, err) == HR_OK) fit[count++] = i;
    hr_batch rows;
    if (!hr_batch_gather(scratch, batch, fit, count, &rows)) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_write_behind_write(sink->lanes[lane].behind, &rows, &taken, err));
    *row = 0;
    if (taken < count) return HR_OK;
    hr_rejects *rejects = sink->context->lanes[lane].rejects;
    for (uint32_t next = 0; *row < batch->rows; ++*row) {
        if (next < count && fit[next] == *row)
            next++;
        else if (check_one(sink, batch, *row, scratch, err) == HR_ERR_DATA)
            rejects->take_refused(rejects, *row, err);
        else
            return HR_FAIL_MEMORY(err);
    }
    return HR_OK;
}

static hr_status sink_write(void *self, uint32_t lane, const hr_batch *batch, uint32_t *row,
                            hr_arena *scratch, hr_error *err) {
    delta_sink *sink = self;
    const hr_status status = *row == 0 ? check_rows(sink, batch, row, err) : HR_OK;
    if (status == HR_ERR_DATA && sink->context->lanes[lane].rejects != NULL)
        return write_fit_rows(sink, lane, batch, row, scratch, err);
    HR_TRY(status);
    return hr_write_behind_write(sink->lanes[lane].behind, batch, row, err);
}

static void sink_seal(void *self, uint32_t lane) {
    hr_write_behind_seal(((delta_sink *)self)->lanes[lane].behind);
}

static hr_status sink_poll(void *self, uint32_t lane, bool *settled, hr_error *err) {
    return hr_write_behind_poll(((delta_sink *)self)->lanes[lane].behind, settled, err);
}

/* ---- Commits ---- */

static hr_status sink_prepare(void *self, HR_UNUSED uint64_t checkpoint, hr_buffer *pending,
                              hr_error *err) {
    delta_sink *sink = self;
    const hr_connector_context *context = sink->context;
    bool has_news = sink->head.overwrites;
    for (uint32_t i = 0; i < context->lane_count; i++) has_news |= sink->lanes[i].sealed.size > 0;
    if (!has_news) return HR_OK;
    if (context->flow_id != 0) {
        /* Counted by the table and not by the checkpoint, which a reset takes back. */
        HR_TRY(hr_delta_app_version(sink->table, context->disk, sink->app_id,
                                    &sink->head.app_version, err));
        sink->head.app_version++;
    }
    hr_delta_pending_put_head(&sink->pending, &sink->head);
    for (lane_writer *lane = sink->lanes; lane < sink->lanes + context->lane_count; lane++) {
        hr_buffer_append(&sink->pending, lane->sealed.data, lane->sealed.size);
        hr_buffer_free(&lane->sealed);
    }
    hr_buffer_append(pending, sink->pending.data, sink->pending.size);
    return sink->pending.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status commit_files(const delta_sink *sink, hr_delta_table *table,
                              const hr_delta_metadata *metadata, const hr_delta_pending *pending,
                              hr_error *err) {
    const hr_delta_write write = {metadata,
                                  pending->files,
                                  pending->file_count,
                                  pending->overwrites,
                                  sink->context->flow_id != 0 ? sink->app_id : NULL,
                                  pending->app_version,
                                  pending->overwrites ? sink->config->replaced : NULL};
    return hr_delta_commit(table, sink->context->disk, &write, err);
}

static hr_status sink_commit(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    delta_sink *sink = self;
    if (sink->pending.size == 0) return HR_OK;
    hr_arena_reset(&sink->scratch);
    hr_delta_pending pending;
    HR_TRY(hr_delta_pending_decode(&sink->scratch, hr_buffer_text(&sink->pending), &pending, err));
    hr_buffer_free(&sink->pending);
    return commit_files(sink, sink->table, &sink->destination.metadata, &pending, err);
}

/* Sets `*obstacle` to why the files can't be committed, if they were not and can't be. */
static hr_status finish_commit(delta_sink *sink, hr_delta_table *table,
                               const hr_delta_pending *pending, const char **obstacle,
                               hr_error *err) {
    hr_disk *disk = sink->context->disk;
    hr_delta_snapshot stored;
    HR_TRY(hr_delta_latest(table, disk, false, &sink->scratch, &stored, err));
    if (stored.version == HR_DELTA_NO_VERSION ||
        strcmp(stored.metadata.id, pending->table_id) != 0) {
        *obstacle = "the table is gone";
        return HR_OK;
    }
    const hr_delta_metadata *metadata =
        pending->overwrites ? &sink->destination.metadata : &stored.metadata;
    const bool fits =
        pending->overwrites == sink->head.overwrites && hr_delta_pending_fits(pending, metadata);
    if (!fits) *obstacle = "the table's definition has changed";
    for (size_t i = 0; i < pending->file_count; i++) {
        const char *path = hr_delta_file_path(table, &sink->scratch, &pending->files[i]);
        if (path == NULL) return HR_FAIL_MEMORY(err);
        struct stat facts;
        bool exists;
        HR_TRY(hr_disk_examine(disk, path, &facts, &exists, err));
        if (!exists) *obstacle = "its files have been deleted";
    }
    /* Asked last, as the flow's former owner may have committed them meanwhile. */
    int64_t app_version;
    HR_TRY(hr_delta_app_version(table, disk, sink->app_id, &app_version, err));
    if (app_version >= pending->app_version) *obstacle = NULL;
    /* Even a commit that is in the log may not be durable yet. */
    return *obstacle != NULL ? HR_OK : commit_files(sink, table, metadata, pending, err);
}

/* The table may have been moved since the crash, with the files in it. Or the sink may now write
 * another, and then they belong to the one that it wrote before. */
static hr_status recover_commit(delta_sink *sink, hr_text bytes, bool *is_lost, hr_error *err) {
    const hr_connector_context *context = sink->context;
    hr_delta_pending pending;
    HR_TRY(hr_delta_pending_decode(&sink->scratch, bytes, &pending, err));
    const bool is_here = strcmp(pending.table_id, sink->head.table_id) == 0;
    hr_delta_table *table;
    HR_TRY(hr_delta_acquire(context->shared, is_here ? sink->head.folder : pending.folder,
                            context->host, context->loop_kind, &table, err));
    const char *obstacle = NULL;
    const hr_status status = finish_commit(sink, table, &pending, &obstacle, err);
    hr_delta_release(table);
    *is_lost = obstacle != NULL;
    if (status == HR_OK && *is_lost)
        hr_log(context->host, HR_LOG_WARNING,
               "flow \"%s\" can't finish its last commit to \"%s\", because %s; it writes those "
               "rows again",
               context->flow, pending.folder, obstacle);
    return status;
}

static hr_status sink_recover(void *self, hr_text pending, bool *is_lost, hr_error *err) {
    delta_sink *sink = self;
    if (pending.size > 0) HR_TRY(recover_commit(sink, pending, is_lost, err));
    return hr_delta_claim(sink->table, sink->destination.writer, sink->context->folder, err);
}

/* ---- Opening and closing ---- */

static void sink_close(void *self) {
    delta_sink *sink = self;
    hr_disk *disk = sink->context->disk;
    for (lane_writer *lane = sink->lanes; lane < sink->lanes + sink->context->lane_count; lane++) {
        hr_write_behind_close(lane->behind);
        hr_delta_data_writer_free(lane->data, disk);
        hr_delta_data_discard(&sink->destination, disk, hr_buffer_text(&lane->sealed));
        hr_buffer_free(&lane->sealed);
    }
    hr_delta_release(sink->table);
    hr_buffer_free(&sink->pending);
    hr_arena_free(&sink->scratch);
    hr_arena_free(&sink->arena);
    hr_free(sink);
}

/* Keeps the id. False if out of memory. */
static bool redefine(hr_arena *arena, const hr_table *table, hr_delta_metadata *metadata) {
    hr_buffer columns = {.arena = arena};
    for (const hr_option *name = table->partitioned_by; name != NULL; name = name->next)
        hr_buffer_append(&columns, &(uint32_t){hr_type_find_field(table->schema, name->key, 0)},
                         sizeof(uint32_t));
    *metadata = (hr_delta_metadata){metadata->id,
                                    table->schema,
                                    NULL,
                                    HR_BUFFER_ITEMS(&columns, uint32_t),
                                    (uint32_t)HR_BUFFER_COUNT(&columns, uint32_t),
                                    table->properties,
                                    HR_ARENA_NEW(arena, bool, table->schema->field_count)};
    return !arena->failed;
}

static hr_status open_table(delta_sink *sink, hr_error *err) {
    const hr_connector_context *context = sink->context;
    const hr_delta_sink_config *config = sink->config;
    HR_TRY(hr_delta_acquire(context->shared, config->folder, context->host, context->loop_kind,
                            &sink->table, err));
    hr_delta_snapshot stored;
    HR_TRY(hr_delta_prepare(sink->table, context->disk, config->schema, config->partitioned_by,
                            config->merges_schema, &sink->arena, &stored, err));
    if (config->replaced != NULL && !redefine(&sink->arena, config->replaced, &stored.metadata))
        return HR_FAIL_MEMORY(err);
    HR_TRY(hr_delta_sink_match(config, &stored.metadata, &sink->arena, &sink->conformer, err));

    const hr_option *properties = stored.metadata.properties;
    hr_delta_destination *destination = &sink->destination;
    destination->folder = hr_delta_folder(sink->table);
    destination->metadata = stored.metadata;
    destination->codec = config->codec;
    destination->file_bytes = hr_option_find(properties, "delta.targetFileSize") != NULL
                                  ? hr_delta_policy_of(properties).target_file_bytes
                                  : FILE_BYTES;
    destination->file_rows = config->file_rows;
    destination->writer.id = context->flow_id;
    destination->writer.is_tidy = context->is_tidy;
    HR_TRY(hr_machine_random(&destination->writer.run, sizeof destination->writer.run, err));
    sink->head = (hr_delta_pending){destination->folder, .overwrites = config->overwrites};
    return hr_delta_pending_describe(&sink->head, &stored.metadata) ? HR_OK : HR_FAIL_MEMORY(err);
}

static hr_status open_lane(delta_sink *sink, uint32_t index, hr_error *err) {
    const hr_connector_context *context = sink->context;
    lane_writer *lane = &sink->lanes[index];
    lane->sink = sink;
    lane->data = hr_delta_data_writer_new(&sink->destination);
    if (lane->data == NULL) return HR_FAIL_MEMORY(err);
    return hr_write_behind_open(
        context->lanes[index].task, context->loop_kind, sink->config->schema, &hr_usage_all,
        (hr_batch_consumer){consume, finish_epoch, lane}, &lane->behind, err);
}

static hr_status sink_open(const hr_connector_context *context, void **self, hr_error *err) {
    delta_sink *sink = hr_alloc_zeroed(1, sizeof *sink + context->lane_count * sizeof(lane_writer));
    if (sink == NULL) return HR_FAIL_MEMORY(err);
    sink->context = context;
    sink->config = context->config;
    (void)snprintf(sink->app_id, sizeof sink->app_id, "headrace-%016" PRIx64, context->flow_id);
    hr_status status = open_table(sink, err);
    for (uint32_t i = 0; status == HR_OK && i < context->lane_count; i++)
        status = open_lane(sink, i, err);
    if (status == HR_OK)
        *self = sink;
    else
        sink_close(sink);
    return status;
}

const hr_sink_vtable hr_delta_sink = {
    .name = "delta",
    .takes_shards = true,
    .check = hr_delta_sink_check,
    .bind = hr_delta_sink_bind,
    .open = sink_open,
    .recover = sink_recover,
    .write = sink_write,
    .seal = sink_seal,
    .poll = sink_poll,
    .prepare = sink_prepare,
    .commit = sink_commit,
    .close = sink_close,
};
