/* spool_source.c: reads a spool. Each part goes to one lane, so its rows keep their order. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "kernel/data/column_codec.h"
#include "kernel/pipeline/spool.h"

#define READ_BYTES ((size_t)256 << 10)

typedef struct spool_config {
    const hr_spool *spool;
    const char *folder;
} spool_config;

typedef struct lane_reader {
    size_t part;
    uint64_t offset; /* In the part, of the next block, which is at `taken` in `bytes`. */
    hr_buffer bytes;
    size_t taken;
    hr_io io;
    bool is_busy; /* `io` was submitted, and its result has not been taken. */
    char apart[HR_CACHE_LINE];
} lane_reader;

typedef struct spool_source {
    const hr_source_context *context;
    const hr_spool *spool;
    hr_arena arena;
    hr_file *files; /* One a part. */
    size_t file_count;
    lane_reader lanes[];
} spool_source;

static hr_status refuse_file(const spool_source *source, size_t part, const char *how,
                             hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint file \"%s\" is %s",
                  source->files[part].path, how);
    return hr_error_hint(err,
                         "Restore the flow's folder from a backup; or start the flow over, which "
                         "writes its rows again, with `headrace reset %s`.",
                         source->context->connector.flow);
}

static void source_close(void *self) {
    spool_source *source = self;
    const hr_connector_context *context = &source->context->connector;
    for (size_t i = 0; i < source->file_count; i++) hr_file_close(context->disk, &source->files[i]);
    for (uint32_t i = 0; i < context->lane_count; i++) hr_buffer_free(&source->lanes[i].bytes);
    hr_arena_free(&source->arena);
    hr_free(source);
}

static hr_status open_files(spool_source *source, const char *folder, hr_error *err) {
    source->files = HR_ARENA_ARRAY(&source->arena, hr_file, source->spool->part_count);
    if (source->files == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < source->spool->part_count; i++) {
        const char *name = source->spool->parts[i].file;
        hr_io open = {HR_IO_OPEN, .flags = O_RDONLY,
                      .path = hr_arena_printf(&source->arena, "%s/%s", folder, name)};
        if (open.path == NULL) return HR_FAIL_MEMORY(err);
        source->files[source->file_count++] = (hr_file){open.path, -1};
        if (name[0] == '\0') continue;
        if (hr_disk_do(source->context->connector.disk, &open, err) != HR_OK)
            return open.result == -ENOENT ? refuse_file(source, i, "missing", err) : err->status;
        source->files[i].fd = (int)open.result;
    }
    return HR_OK;
}

static hr_status source_open(const hr_source_context *context, void **self, hr_error *err) {
    const spool_config *config = context->connector.config;
    const uint32_t lane_count = context->connector.lane_count;
    spool_source *source = hr_alloc_zeroed(1, sizeof *source + lane_count * sizeof(lane_reader));
    if (source == NULL) return HR_FAIL_MEMORY(err);
    source->context = context;
    source->spool = config->spool;
    for (uint32_t i = 0; i < lane_count; i++) source->lanes[i].part = i;
    const hr_status status = open_files(source, config->folder, err);
    if (status == HR_OK)
        *self = source;
    else
        source_close(source);
    return status;
}

static hr_status source_plan(void *self, bool *has_input, HR_UNUSED hr_error *err) {
    *has_input = ((const spool_source *)self)->spool->rows > 0;
    return HR_OK;
}

/* What is at hand of the lane's part, from its next block on. */
static hr_text unread(const spool_source *source, const lane_reader *lane) {
    const hr_spool_part *part = &source->spool->parts[lane->part];
    if (part->file[0] == '\0')
        return (hr_text){part->blocks.data + lane->offset, part->blocks.size - lane->offset};
    return (hr_text){hr_buffer_text(&lane->bytes).data + lane->taken,
                     lane->bytes.size - lane->taken};
}

/* The size of the next block with its header or, until that is at hand, of a header. */
static size_t wanted_bytes(hr_text bytes, hr_spool_header *header) {
    *header = (hr_spool_header){0};
    if (bytes.size >= sizeof *header) memcpy(header, bytes.data, sizeof *header);
    return sizeof *header + header->size;
}

/* Reads until a whole block is at hand, or an operation is pending. */
static hr_status fetch(const spool_source *source, uint32_t index, lane_reader *lane,
                       hr_error *err) {
    const hr_file file = source->files[lane->part];
    const uint64_t left = source->spool->parts[lane->part].size - lane->offset;
    while (!lane->io.is_pending) {
        if (lane->is_busy) {
            lane->is_busy = false;
            HR_TRY(hr_io_status(&lane->io, err));
            if ((size_t)lane->io.result < lane->io.size)
                return refuse_file(source, lane->part, "damaged: it ends too soon", err);
            lane->bytes.size += lane->io.size;
        }
        hr_spool_header header;
        const hr_text bytes = unread(source, lane);
        const size_t wanted = wanted_bytes(bytes, &header);
        if (wanted <= bytes.size) break;
        if (wanted > left)
            return refuse_file(source, lane->part, "damaged: a block is too long", err);
        if (bytes.size > 0) memmove(lane->bytes.data, bytes.data, bytes.size);
        lane->bytes.size = bytes.size;
        lane->taken = 0;
        const size_t size = HR_MIN(HR_MAX(wanted, READ_BYTES), left) - bytes.size;
        lane->io = (hr_io){HR_IO_READ,        file.fd,
                           .path = file.path, .data = hr_buffer_reserve(&lane->bytes, size),
                           .size = size,      .offset = lane->offset + bytes.size};
        if (lane->io.data == NULL) return HR_FAIL_MEMORY(err);
        lane->is_busy = true;
        hr_task_submit(source->context->connector.lanes[index].task, &lane->io);
    }
    return HR_OK;
}

/* Takes the blocks at hand that fit a batch. `pieces` gets the columns of each in turn. */
static hr_status decode_blocks(const spool_source *source, lane_reader *lane, hr_buffer *pieces,
                               uint32_t *rows, hr_error *err) {
    const hr_type *schema = source->spool->schema;
    for (;;) {
        hr_spool_header header;
        const hr_text bytes = unread(source, lane);
        const size_t size = wanted_bytes(bytes, &header);
        if (size > bytes.size || (*rows > 0 && header.rows > HR_BATCH_ROWS - *rows)) return HR_OK;
        hr_decoder in = {{bytes.data + sizeof header, header.size}};
        if (hr_spool_checksum(header, lane->offset, in.rest) != header.checksum)
            return refuse_file(source, lane->part, "damaged: a checksum does not match", err);
        for (uint32_t i = 0; i < schema->field_count; i++) {
            const hr_column *column =
                hr_column_decode(pieces->arena, &in, schema->fields[i].type, header.rows,
                                 hr_usage_field(source->context->usage, i) != NULL);
            hr_buffer_append(pieces, (const void *)&column, sizeof(hr_column *));
        }
        if (pieces->arena->failed) return HR_FAIL_MEMORY(err);
        if (in.failed) return refuse_file(source, lane->part, "of another batch", err);
        *rows += header.rows;
        lane->offset += size;
        lane->taken += size;
    }
}

/* RealTime writes blocks of a row or two, which readers are spared. */
static bool join_pieces(hr_arena *arena, const hr_buffer *pieces, hr_batch *out) {
    const hr_column *const *all = HR_BUFFER_ITEMS(pieces, const hr_column *);
    const size_t total = HR_BUFFER_COUNT(pieces, hr_column *);
    out->columns = all;
    if (total == out->column_count) return true;
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, out->column_count);
    const hr_column **each = HR_ARENA_ARRAY(arena, const hr_column *, total);
    if (columns == NULL || each == NULL) return false;
    for (uint32_t i = 0; i < out->column_count; i++) {
        if (all[i] == NULL) continue;
        size_t count = 0;
        for (size_t at = i; at < total; at += out->column_count) each[count++] = all[at];
        columns[i] = hr_column_concat(arena, each, count);
        if (columns[i] == NULL) return false;
    }
    out->columns = columns;
    return true;
}

static hr_status source_read(void *self, uint32_t index, hr_arena *arena, hr_batch *out,
                             hr_read_state *state, hr_error *err) {
    spool_source *source = self;
    lane_reader *lane = &source->lanes[index];
    *state = HR_READ_DONE;
    if (lane->part >= source->spool->part_count) return HR_OK;
    HR_TRY(fetch(source, index, lane, err));
    *state = lane->is_busy ? HR_READ_BEHIND : HR_READ_AGAIN;
    if (lane->is_busy) return HR_OK;

    hr_buffer pieces = {.arena = arena};
    hr_batch batch = {.column_count = source->spool->schema->field_count};
    HR_TRY(decode_blocks(source, lane, &pieces, &batch.rows, err));
    if (!join_pieces(arena, &pieces, &batch)) return HR_FAIL_MEMORY(err);
    *out = batch;
    if (lane->offset == source->spool->parts[lane->part].size) {
        lane->part += source->context->connector.lane_count;
        lane->offset = lane->taken = lane->bytes.size = 0;
    }
    return HR_OK;
}

static const hr_source_vtable spool_vtable = {
    .name = "batch",
    .open = source_open,
    .plan = source_plan,
    .read = source_read,
    .close = source_close,
};

hr_node *hr_spool_scan(hr_arena *arena, const hr_spool *spool, const char *folder, hr_place place) {
    hr_node *node = hr_node_new(arena, HR_NODE_SCAN, NULL, spool->schema, place);
    spool_config *config = HR_ARENA_ARRAY(arena, spool_config, 1);
    if (node == NULL || config == NULL) return NULL;
    *config = (spool_config){spool, folder};
    node->scan = (hr_scan){.source = &spool_vtable, .config = config};
    return node;
}
