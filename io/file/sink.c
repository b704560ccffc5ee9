/* sink.c: writes files, exactly once. Each lane writes an epoch's rows to a hidden file (part.h).
 * `prepare` makes those durable and picks their final names, and `commit` renames them.
 *
 * Pending is the folder, and then each file's hidden and final name, all as text. A file that
 * an overwrite removes, once the new ones are in place, has "" as its second name. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "io/file/common.h"
#include "io/file/file.h"
#include "io/file/part.h"
#include "kernel/base/machine.h"

#define HIDDEN_PREFIX ".%016" PRIx64 "-" /* Of the flow's id. */
#define FINAL_PREFIX "part-"
#define STAMP_DIGITS 18

typedef struct file_sink {
    const hr_connector_context *context;
    const hr_file_sink_config *config;
    const hr_part_vtable *parts;
    hr_buffer folder; /* Absolute. */
    uint64_t run_id;  /* Random, so that no name is ever used twice. */
    int64_t stamp_us; /* Of the last commit. Stamps only grow, even if the clock is set back. */
    hr_buffer pending;
    hr_arena arena, scratch;
    hr_part_lane *lanes[]; /* NULL from the first that was not made. */
} file_sink;

/* ---- Workers ---- */

static hr_status sink_write(void *self, uint32_t lane, const hr_batch *batch, uint32_t *row,
                            HR_UNUSED hr_arena *scratch, hr_error *err) {
    const file_sink *sink = self;
    return sink->parts->write(sink->lanes[lane], batch, row, err);
}

static void sink_seal(void *self, uint32_t lane) {
    const file_sink *sink = self;
    sink->parts->seal(sink->lanes[lane]);
}

static hr_status sink_poll(void *self, uint32_t lane, bool *settled, hr_error *err) {
    const file_sink *sink = self;
    return sink->parts->poll(sink->lanes[lane], settled, err);
}

/* ---- Commits ---- */

static hr_status run_all(hr_disk *disk, hr_io *ios, size_t count, hr_error *err) {
    hr_disk_run(disk, ios, count);
    for (size_t i = 0; i < count; i++) HR_TRY(hr_io_status(&ios[i], err));
    return HR_OK;
}

static hr_status sync_sealed(file_sink *sink, hr_error *err) {
    const hr_connector_context *context = sink->context;
    hr_io *syncs = HR_ARENA_ARRAY(&sink->scratch, hr_io, context->lane_count + 1);
    if (syncs == NULL) return HR_FAIL_MEMORY(err);
    size_t count = 0;
    bool has_files = false;
    for (uint32_t i = 0; i < context->lane_count; i++) {
        const hr_file_part *file = &sink->lanes[i]->sealed;
        has_files |= file->exists;
        if (file->fd >= 0) syncs[count++] = (hr_io){HR_IO_SYNC, file->fd, .path = file->path.data};
    }
    if (!has_files) return HR_OK;
    hr_file folder;
    HR_TRY(hr_file_open(context->disk, sink->folder.data, O_RDONLY | O_DIRECTORY, &folder, err));
    syncs[count++] = (hr_io){HR_IO_SYNC, folder.fd, .path = folder.path};
    const hr_status status = run_all(context->disk, syncs, count, err);
    hr_file_close(context->disk, &folder);
    return status;
}

static void close_part(hr_disk *disk, hr_file_part *file) {
    hr_file_close(disk, &(hr_file){file->path.data, file->fd});
    file->fd = -1;
    file->exists = false;
}

static void add_pending(file_sink *sink, const char *name, const char *new_name) {
    if (sink->pending.size == 0) hr_put_text(&sink->pending, hr_buffer_text(&sink->folder));
    hr_put_text(&sink->pending, hr_text_of(name));
    hr_put_text(&sink->pending, hr_text_of(new_name));
}

static hr_status add_replaced(file_sink *sink, hr_error *err) {
    hr_buffer names = {.arena = &sink->scratch};
    HR_TRY(hr_disk_list(sink->context->disk, sink->folder.data, &names, err));
    HR_FOR_EACH_NAME (name, &names)
        if (strncmp(name, FINAL_PREFIX, strlen(FINAL_PREFIX)) == 0) add_pending(sink, name, "");
    return HR_OK;
}

static hr_status sink_prepare(void *self, HR_UNUSED uint64_t checkpoint, hr_buffer *pending,
                              hr_error *err) {
    file_sink *sink = self;
    hr_arena_reset(&sink->scratch);
    HR_TRY(sync_sealed(sink, err));
    const int64_t now_us = hr_wall_us();
    sink->stamp_us = HR_MAX(sink->stamp_us + 1, now_us);
    sink->pending.size = 0;
    if (sink->config->overwrites) HR_TRY(add_replaced(sink, err));
    for (uint32_t i = 0; i < sink->context->lane_count; i++) {
        hr_file_part *file = &sink->lanes[i]->sealed;
        if (!file->exists) continue;
        close_part(sink->context->disk, file);
        char name[96];
        (void)snprintf(name, sizeof name, FINAL_PREFIX "%0*" PRId64 "-%016" PRIx64 "-%03u%s",
                       STAMP_DIGITS, sink->stamp_us, sink->run_id, i, sink->config->extension);
        add_pending(sink, file->path.data + sink->folder.size + 1, name);
    }
    hr_buffer_append(pending, sink->pending.data, sink->pending.size);
    return sink->pending.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

typedef struct renaming {
    const char *folder;
    hr_io *ios;
    size_t count;
    hr_buffer removals; /* Of hr_io. */
} renaming;

static const char *path_in(hr_arena *arena, const char *folder, hr_text name) {
    return hr_arena_printf(arena, "%s/%.*s", folder, (int)name.size, name.data);
}

/* The files are in `folder` or, if that is NULL, where they were written. */
static hr_status decode_pending(hr_arena *arena, hr_text pending, const char *folder, renaming *out,
                                hr_error *err) {
    hr_decoder in = {pending};
    const hr_text written_in = hr_get_text(&in);
    if (folder == NULL) folder = hr_arena_string(arena, written_in);
    hr_buffer ios = {.arena = arena}, removals = ios;
    while (folder != NULL && in.rest.size > 0) {
        hr_io io = {HR_IO_REMOVE, .path = path_in(arena, folder, hr_get_text(&in))};
        const hr_text new_name = hr_get_text(&in);
        if (new_name.size > 0)
            io = (hr_io){HR_IO_RENAME, .path = io.path,
                         .new_path = path_in(arena, folder, new_name)};
        hr_buffer_append(new_name.size > 0 ? &ios : &removals, &io, sizeof io);
    }
    if (folder == NULL || arena->failed) return HR_FAIL_MEMORY(err);
    if (in.failed)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's list of output files is damaged");
    *out = (renaming){folder, HR_BUFFER_ITEMS(&ios, hr_io), HR_BUFFER_COUNT(&ios, hr_io), removals};
    return HR_OK;
}

/* The new files are durable before any old one goes. */
static hr_status settle(hr_disk *disk, const renaming *renames, hr_error *err) {
    HR_TRY(hr_disk_sync_folder(disk, renames->folder, err));
    hr_io *removals = HR_BUFFER_ITEMS(&renames->removals, hr_io);
    const size_t count = HR_BUFFER_COUNT(&renames->removals, hr_io);
    if (count == 0) return HR_OK;
    hr_disk_run(disk, removals, count);
    for (size_t i = 0; i < count; i++)
        if (removals[i].result != -ENOENT) HR_TRY(hr_io_status(&removals[i], err));
    return hr_disk_sync_folder(disk, renames->folder, err);
}

static hr_status sink_commit(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    file_sink *sink = self;
    if (sink->pending.size == 0) return HR_OK;
    renaming renames;
    HR_TRY(decode_pending(&sink->scratch, hr_buffer_text(&sink->pending), NULL, &renames, err));
    HR_TRY(run_all(sink->context->disk, renames.ios, renames.count, err));
    return settle(sink->context->disk, &renames, err);
}

/* Removes this flow's hidden files, and moves the stamp past those of all final names. A writer
 * without a flow can't tell its own files from those that another is still writing. */
static hr_status tidy_folder(file_sink *sink, const char *folder, hr_error *err) {
    const hr_connector_context *context = sink->context;
    const char *prefix = hr_arena_printf(&sink->scratch, HIDDEN_PREFIX, context->flow_id);
    if (prefix == NULL) return HR_FAIL_MEMORY(err);
    hr_buffer names = {0};
    hr_status status = hr_disk_list(context->disk, folder, &names, err);
    if (status == HR_OK && context->flow_id != 0)
        status = hr_file_check_owner(context->disk, context->folder, err);
    HR_FOR_EACH_NAME (name, &names) {
        if (strncmp(name, FINAL_PREFIX, strlen(FINAL_PREFIX)) == 0) {
            const char *stamp = name + strlen(FINAL_PREFIX);
            if (strspn(stamp, "0123456789") == STAMP_DIGITS && stamp[0] == '0')
                sink->stamp_us = HR_MAX(sink->stamp_us, strtoll(stamp, NULL, 10));
        } else if (status == HR_OK && context->flow_id != 0 &&
                   strncmp(name, prefix, strlen(prefix)) == 0) {
            const char *path = hr_arena_printf(&sink->scratch, "%s/%s", folder, name);
            status = path == NULL ? HR_FAIL_MEMORY(err) : hr_disk_remove(context->disk, path, err);
        }
    }
    hr_buffer_free(&names);
    return status;
}

/* The sink's folder may have been moved or copied since the crash, with the files in it. Otherwise
 * they are in the folder that the sink had then. */
static hr_status locate_pending(file_sink *sink, hr_text pending, renaming *out, hr_error *err) {
    HR_TRY(decode_pending(&sink->scratch, pending, sink->folder.data, out, err));
    for (size_t i = 0; i < out->count; i++) {
        const char *paths[] = {out->ios[i].path, out->ios[i].new_path};
        for (size_t j = 0; j < HR_COUNT_OF(paths); j++) {
            struct stat facts;
            hr_io examine = {HR_IO_STAT, .path = paths[j], .data = &facts};
            hr_disk_run(sink->context->disk, &examine, 1);
            if (examine.result != -ENOENT) return hr_io_status(&examine, err);
        }
    }
    return decode_pending(&sink->scratch, pending, NULL, out, err);
}

/* A hidden file was durable before its checkpoint was, so one that is gone has been renamed. A
 * reader may have taken it away since, so its rows are never written again. */
static hr_status finish_commit(file_sink *sink, hr_text pending, hr_error *err) {
    hr_disk *disk = sink->context->disk;
    renaming renames;
    HR_TRY(locate_pending(sink, pending, &renames, err));
    hr_disk_run(disk, renames.ios, renames.count);
    struct stat facts;
    for (size_t i = 0; i < renames.count; i++) {
        hr_io *io = &renames.ios[i];
        if (io->result == -ENOENT) {
            *io = (hr_io){HR_IO_STAT, .path = io->new_path, .data = &facts};
            hr_disk_run(disk, io, 1);
        }
        if (io->result != -ENOENT)
            HR_TRY(hr_io_status(io, err));
        else
            hr_log(sink->context->host, HR_LOG_WARNING,
                   "flow \"%s\" committed \"%s\", which has been moved or deleted since; its rows "
                   "are not written again",
                   sink->context->flow, io->path);
    }
    hr_io examine = {HR_IO_STAT, .path = renames.folder, .data = &facts};
    hr_disk_run(disk, &examine, 1);
    if (examine.result == -ENOENT) return HR_OK;
    HR_TRY(hr_io_status(&examine, err));
    HR_TRY(settle(disk, &renames, err));
    return strcmp(renames.folder, sink->folder.data) == 0 ? HR_OK
                                                          : tidy_folder(sink, renames.folder, err);
}

static hr_status sink_recover(void *self, hr_text pending, HR_UNUSED bool *is_lost, hr_error *err) {
    file_sink *sink = self;
    if (pending.size > 0) HR_TRY(finish_commit(sink, pending, err));
    return sink->context->is_tidy ? HR_OK : tidy_folder(sink, sink->folder.data, err);
}

/* ---- Opening and closing ---- */

/* What can't be removed now is removed by the next `recover`. */
static void discard_part(hr_disk *disk, hr_file_part *file) {
    if (file->exists) {
        close_part(disk, file);
        hr_disk_run(disk, &(hr_io){HR_IO_REMOVE, .path = file->path.data}, 1);
    }
    hr_buffer_free(&file->path);
}

static void sink_close(void *self) {
    file_sink *sink = self;
    for (uint32_t i = 0; i < sink->context->lane_count && sink->lanes[i] != NULL; i++) {
        sink->parts->close(sink->lanes[i], sink->context->disk);
        discard_part(sink->context->disk, &sink->lanes[i]->current);
        discard_part(sink->context->disk, &sink->lanes[i]->sealed);
    }
    hr_arena_free(&sink->arena);
    hr_buffer_free(&sink->folder);
    hr_buffer_free(&sink->pending);
    hr_arena_free(&sink->scratch);
    hr_free(sink);
}

static hr_status open_lane(file_sink *sink, uint32_t index, hr_error *err) {
    const hr_connector_context *context = sink->context;
    const char *stem = hr_arena_printf(&sink->arena, "%s/" HIDDEN_PREFIX "%016" PRIx64 "-%u",
                                       sink->folder.data, context->flow_id, sink->run_id, index);
    hr_part_lane *lane =
        hr_arena_alloc_zeroed(&sink->arena, sink->parts->lane_size + HR_CACHE_LINE);
    if (stem == NULL || lane == NULL) return HR_FAIL_MEMORY(err);
    *lane = (hr_part_lane){sink->config, context->lanes[index].task, stem, .current.fd = -1,
                           .sealed.fd = -1};
    sink->lanes[index] = lane;
    return sink->parts->open != NULL ? sink->parts->open(lane, context->loop_kind, err) : HR_OK;
}

static hr_status start_sink(file_sink *sink, hr_error *err) {
    HR_TRY(hr_machine_random(&sink->run_id, sizeof sink->run_id, err));
    HR_TRY(hr_path_absolute(sink->config->path, &sink->folder, err));
    HR_TRY(hr_disk_make_folders(sink->context->disk, sink->folder.data, err));
    for (uint32_t i = 0; i < sink->context->lane_count; i++) HR_TRY(open_lane(sink, i, err));
    return HR_OK;
}

static hr_status sink_open(const hr_connector_context *context, void **self, hr_error *err) {
    file_sink *sink =
        hr_alloc_zeroed(1, sizeof *sink + context->lane_count * sizeof(hr_part_lane *));
    if (sink == NULL) return HR_FAIL_MEMORY(err);
    sink->context = context;
    sink->config = context->config;
    sink->parts = sink->config->format == HR_SINK_PARQUET ? &hr_parquet_parts : &hr_text_parts;
    const hr_status status = start_sink(sink, err);
    if (status == HR_OK)
        *self = sink;
    else
        sink_close(sink);
    return status;
}

#define DEFINE_SINK(format, FORMAT)                                                                \
    static hr_status check_##format(const hr_option *options, HR_UNUSED const hr_option *settings, \
                                    hr_place place, hr_error *err) {                               \
        return hr_file_sink_check(FORMAT, options, place, err);                                    \
    }                                                                                              \
    static hr_status bind_##format(hr_sink_binding *binding, hr_error *err) {                      \
        return hr_file_sink_bind(FORMAT, binding, err);                                            \
    }                                                                                              \
    const hr_sink_vtable hr_##format##_sink = {                                                    \
        .name = #format,                                                                           \
        .takes_shards = true,                                                                      \
        .check = check_##format,                                                                   \
        .bind = bind_##format,                                                                     \
        .open = sink_open,                                                                         \
        .recover = sink_recover,                                                                   \
        .write = sink_write,                                                                       \
        .seal = sink_seal,                                                                         \
        .poll = sink_poll,                                                                         \
        .prepare = sink_prepare,                                                                   \
        .commit = sink_commit,                                                                     \
        .close = sink_close,                                                                       \
    }

DEFINE_SINK(json, HR_SINK_JSON);
DEFINE_SINK(csv, HR_SINK_CSV);
DEFINE_SINK(parquet, HR_SINK_PARQUET);
