/* sink.c: writes JSON Lines files, exactly once. Each lane writes an epoch's rows to a hidden file.
 * `prepare` makes those durable and picks their final names, and `commit` renames them.
 *
 * Pending is the folder, and then each file's hidden and final name, all as text. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "io/file/file.h"
#include "io/file/sink_options.h"
#include "kernel/base/machine.h"

/* A lane fills one buffer of about this size while another is being written. */
#define BUFFER_BYTES ((size_t)256 << 10)

#define HIDDEN_PREFIX ".%016" PRIx64 "-" /* Of the flow's id. */
#define FINAL_PREFIX "part-"
#define STAMP_DIGITS 18

/* A hidden file. It is created by its first row. */
typedef struct part {
    hr_buffer path;
    int fd; /* -1 until then. */
    uint64_t size;
} part;

typedef struct lane_writer {
    hr_task *task;
    hr_buffer filling, writing;
    hr_io io;
    bool is_busy; /* `io` was submitted, and its result has not been taken. */
    part current;
    uint64_t part_count;
    bool is_sealing;
    size_t sealed_bytes; /* How much of `filling` came before the barrier. */
    part sealed;         /* The control thread's, from when the barrier settles until `prepare`. */
    char apart[HR_CACHE_LINE];
} lane_writer;

typedef struct file_sink {
    const hr_connector_context *context;
    const hr_json_writer *writer;
    hr_buffer folder; /* Absolute. */
    uint64_t run_id;  /* Random, so that no name is ever used twice. */
    int64_t stamp_us; /* Of the last commit. Stamps only grow, even if the clock is set back. */
    hr_buffer pending;
    hr_arena scratch;
    lane_writer lanes[];
} file_sink;

/* ---- Workers ---- */

static hr_status take_result(lane_writer *lane, hr_error *err) {
    lane->is_busy = false;
    HR_TRY(hr_io_status(&lane->io, err));
    if (lane->io.op == HR_IO_OPEN) {
        lane->current.fd = (int)lane->io.result;
    } else {
        lane->current.size += lane->writing.size;
        lane->writing.size = 0;
    }
    return HR_OK;
}

static hr_status submit_next(const file_sink *sink, lane_writer *lane, hr_error *err) {
    part *file = &lane->current;
    if (file->fd >= 0) {
        lane->io = (hr_io){HR_IO_WRITE,
                           file->fd,
                           .path = file->path.data,
                           .data = lane->writing.data,
                           .size = lane->writing.size,
                           .offset = file->size};
    } else {
        file->path.size = 0;
        hr_buffer_printf(&file->path, "%s/" HIDDEN_PREFIX "%016" PRIx64 "-%td-%" PRIu64 ".tmp",
                         sink->folder.data, sink->context->flow_id, sink->run_id,
                         lane - sink->lanes, lane->part_count++);
        if (hr_buffer_terminate(&file->path) == NULL) return HR_FAIL_MEMORY(err);
        lane->io =
            (hr_io){HR_IO_OPEN, .flags = O_WRONLY | O_CREAT | O_EXCL, .path = file->path.data};
    }
    lane->is_busy = true;
    hr_task_submit(lane->task, &lane->io);
    return HR_OK;
}

/* Moves the first `size` bytes of `filling` to `writing`, which is empty. */
static void hand_over(lane_writer *lane, size_t size) {
    const hr_buffer full = lane->filling;
    lane->filling = lane->writing;
    lane->writing = full;
    hr_buffer_append(&lane->filling, full.data + size, full.size - size);
    lane->writing.size = size;
    lane->sealed_bytes = 0;
}

/* Goes on until an operation is pending, or there is too little to write. */
static hr_status pump(const file_sink *sink, lane_writer *lane, hr_error *err) {
    while (!lane->io.is_pending) {
        if (lane->filling.failed) return HR_FAIL_MEMORY(err);
        if (lane->is_busy) HR_TRY(take_result(lane, err));
        if (lane->writing.size > 0) {
            HR_TRY(submit_next(sink, lane, err));
        } else if (lane->sealed_bytes > 0) {
            hand_over(lane, lane->sealed_bytes);
        } else if (lane->is_sealing) {
            const hr_buffer spare_path = lane->sealed.path;
            lane->sealed = lane->current;
            lane->current = (part){spare_path, -1};
            lane->is_sealing = false;
        } else if (lane->filling.size >= BUFFER_BYTES) {
            hand_over(lane, lane->filling.size);
        } else {
            break;
        }
    }
    return HR_OK;
}

static hr_status sink_write(void *self, uint32_t index, const hr_batch *batch, uint32_t *row,
                            HR_UNUSED hr_arena *scratch, hr_error *err) {
    file_sink *sink = self;
    lane_writer *lane = &sink->lanes[index];
    for (; *row < batch->rows; ++*row) {
        if (HR_UNLIKELY(lane->filling.size >= BUFFER_BYTES)) {
            HR_TRY(pump(sink, lane, err));
            if (lane->filling.size >= BUFFER_BYTES) break; /* The pending write wakes the lane. */
        }
        hr_json_write_row(sink->writer, batch->columns, *row, &lane->filling);
        hr_buffer_char(&lane->filling, '\n');
    }
    return lane->filling.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void sink_seal(void *self, uint32_t index) {
    lane_writer *lane = &((file_sink *)self)->lanes[index];
    lane->is_sealing = true;
    lane->sealed_bytes = lane->filling.size;
}

static hr_status sink_poll(void *self, uint32_t index, bool *settled, hr_error *err) {
    file_sink *sink = self;
    HR_TRY(pump(sink, &sink->lanes[index], err));
    *settled = !sink->lanes[index].is_sealing;
    return HR_OK;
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
    for (uint32_t i = 0; i < context->lane_count; i++) {
        const part *file = &sink->lanes[i].sealed;
        if (file->fd >= 0) syncs[count++] = (hr_io){HR_IO_SYNC, file->fd, .path = file->path.data};
    }
    if (count == 0) return HR_OK;
    hr_file folder;
    HR_TRY(hr_file_open(context->disk, sink->folder.data, O_RDONLY | O_DIRECTORY, &folder, err));
    syncs[count++] = (hr_io){HR_IO_SYNC, folder.fd, .path = folder.path};
    const hr_status status = run_all(context->disk, syncs, count, err);
    hr_file_close(context->disk, &folder);
    return status;
}

static void close_part(hr_disk *disk, part *file) {
    hr_file_close(disk, &(hr_file){file->path.data, file->fd});
    file->fd = -1;
}

static hr_status sink_prepare(void *self, HR_UNUSED uint64_t checkpoint, hr_buffer *pending,
                              hr_error *err) {
    file_sink *sink = self;
    hr_arena_reset(&sink->scratch);
    HR_TRY(sync_sealed(sink, err));
    const int64_t now_us = hr_wall_us();
    sink->stamp_us = HR_MAX(sink->stamp_us + 1, now_us);
    sink->pending.size = 0;
    for (uint32_t i = 0; i < sink->context->lane_count; i++) {
        part *file = &sink->lanes[i].sealed;
        if (file->fd < 0) continue;
        close_part(sink->context->disk, file);
        char name[96];
        (void)snprintf(name, sizeof name, FINAL_PREFIX "%0*" PRId64 "-%016" PRIx64 "-%03u.json",
                       STAMP_DIGITS, sink->stamp_us, sink->run_id, i);
        if (sink->pending.size == 0) hr_put_text(&sink->pending, hr_buffer_text(&sink->folder));
        hr_put_text(&sink->pending, hr_text_of(file->path.data + sink->folder.size + 1));
        hr_put_text(&sink->pending, hr_text_of(name));
    }
    hr_buffer_append(pending, sink->pending.data, sink->pending.size);
    return sink->pending.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

typedef struct renaming {
    const char *folder;
    hr_io *ios;
    size_t count;
} renaming;

static const char *get_path(hr_arena *arena, hr_decoder *in, const char *folder) {
    const hr_text name = hr_get_text(in);
    return hr_arena_printf(arena, "%s/%.*s", folder, (int)name.size, name.data);
}

/* The files are in `folder` or, if that is NULL, where they were written. */
static hr_status decode_pending(hr_arena *arena, hr_text pending, const char *folder, renaming *out,
                                hr_error *err) {
    hr_decoder in = {pending};
    const hr_text written_in = hr_get_text(&in);
    if (folder == NULL) folder = hr_arena_string(arena, written_in);
    hr_buffer ios = {.arena = arena};
    while (folder != NULL && in.rest.size > 0) {
        hr_io rename = {HR_IO_RENAME, .path = get_path(arena, &in, folder)};
        rename.new_path = get_path(arena, &in, folder);
        hr_buffer_append(&ios, &rename, sizeof rename);
    }
    if (folder == NULL || arena->failed) return HR_FAIL_MEMORY(err);
    if (in.failed)
        return HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's list of output files is damaged");
    *out = (renaming){folder, HR_BUFFER_ITEMS(&ios, hr_io), HR_BUFFER_COUNT(&ios, hr_io)};
    return HR_OK;
}

static hr_status sink_commit(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    file_sink *sink = self;
    if (sink->pending.size == 0) return HR_OK;
    renaming renames;
    HR_TRY(decode_pending(&sink->scratch, hr_buffer_text(&sink->pending), NULL, &renames, err));
    HR_TRY(run_all(sink->context->disk, renames.ios, renames.count, err));
    return hr_disk_sync_folder(sink->context->disk, renames.folder, err);
}

/* Removes this flow's hidden files, and moves the stamp past those of all final names. */
static hr_status tidy_folder(file_sink *sink, const char *folder, hr_error *err) {
    const char *prefix = hr_arena_printf(&sink->scratch, HIDDEN_PREFIX, sink->context->flow_id);
    if (prefix == NULL) return HR_FAIL_MEMORY(err);
    hr_buffer names = {0};
    hr_status status = hr_disk_list(sink->context->disk, folder, &names, err);
    HR_FOR_EACH_NAME (name, &names) {
        if (strncmp(name, FINAL_PREFIX, strlen(FINAL_PREFIX)) == 0) {
            const char *stamp = name + strlen(FINAL_PREFIX);
            if (strspn(stamp, "0123456789") == STAMP_DIGITS && stamp[0] == '0')
                sink->stamp_us = HR_MAX(sink->stamp_us, strtoll(stamp, NULL, 10));
        } else if (status == HR_OK && strncmp(name, prefix, strlen(prefix)) == 0) {
            const char *path = hr_arena_printf(&sink->scratch, "%s/%s", folder, name);
            status =
                path == NULL ? HR_FAIL_MEMORY(err) : hr_disk_remove(sink->context->disk, path, err);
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
    HR_TRY(hr_disk_sync_folder(disk, renames.folder, err));
    return strcmp(renames.folder, sink->folder.data) == 0 ? HR_OK
                                                          : tidy_folder(sink, renames.folder, err);
}

static hr_status sink_recover(void *self, hr_text pending, HR_UNUSED bool *is_lost, hr_error *err) {
    file_sink *sink = self;
    if (pending.size > 0) HR_TRY(finish_commit(sink, pending, err));
    return tidy_folder(sink, sink->folder.data, err);
}

/* ---- Opening and closing ---- */

/* What can't be removed now is removed by the next `recover`. */
static void discard_part(hr_disk *disk, part *file) {
    if (file->fd >= 0) {
        close_part(disk, file);
        hr_disk_run(disk, &(hr_io){HR_IO_REMOVE, .path = file->path.data}, 1);
    }
    hr_buffer_free(&file->path);
}

static void sink_close(void *self) {
    file_sink *sink = self;
    for (uint32_t i = 0; i < sink->context->lane_count; i++) {
        lane_writer *lane = &sink->lanes[i];
        hr_error ignored;
        if (lane->is_busy) (void)take_result(lane, &ignored);
        discard_part(sink->context->disk, &lane->current);
        discard_part(sink->context->disk, &lane->sealed);
        hr_buffer_free(&lane->filling);
        hr_buffer_free(&lane->writing);
    }
    hr_buffer_free(&sink->folder);
    hr_buffer_free(&sink->pending);
    hr_arena_free(&sink->scratch);
    hr_free(sink);
}

static hr_status start_sink(file_sink *sink, const char *path, hr_error *err) {
    HR_TRY(hr_machine_random(&sink->run_id, sizeof sink->run_id, err));
    if (path[0] != '/') {
        char here[PATH_MAX];
        if (getcwd(here, sizeof here) == NULL)
            return HR_FAIL(err, HR_ERR_IO, "can't find the working folder: %s", strerror(errno));
        hr_buffer_printf(&sink->folder, "%s/", here);
    }
    hr_buffer_string(&sink->folder, path);
    if (hr_buffer_terminate(&sink->folder) == NULL) return HR_FAIL_MEMORY(err);
    return hr_disk_make_folders(sink->context->disk, sink->folder.data, err);
}

static hr_status sink_open(const hr_connector_context *context, void **self, hr_error *err) {
    const hr_file_sink_config *config = context->config;
    file_sink *sink = hr_alloc_zeroed(1, sizeof *sink + context->lane_count * sizeof(lane_writer));
    if (sink == NULL) return HR_FAIL_MEMORY(err);
    sink->context = context;
    sink->writer = config->writer;
    for (uint32_t i = 0; i < context->lane_count; i++)
        sink->lanes[i] = (lane_writer){context->lanes[i].task, .current.fd = -1, .sealed.fd = -1};
    const hr_status status = start_sink(sink, config->path, err);
    if (status == HR_OK)
        *self = sink;
    else
        sink_close(sink);
    return status;
}

const hr_sink_vtable hr_json_sink = {
    .name = "json",
    .check = hr_file_sink_check,
    .bind = hr_file_sink_bind,
    .open = sink_open,
    .recover = sink_recover,
    .write = sink_write,
    .seal = sink_seal,
    .poll = sink_poll,
    .prepare = sink_prepare,
    .commit = sink_commit,
    .close = sink_close,
};
