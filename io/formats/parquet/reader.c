/* reader.c: has the module decode a row group at a time, and imports what it gives. */
#include <fcntl.h>
#include <inttypes.h>

#include "io/formats/parquet/calendar.h"
#include "io/formats/parquet/module.h"
#include "io/formats/parquet/parquet.h"
#include "kernel/data/arrow.h"

/* A file up to this size is read with one call, not one for each column. */
#define SMALL_FILE_BYTES ((int64_t)128 << 10)

struct hr_parquet_reader {
    const hr_parquet_module *module;
    hr_parquet_decoder *decoder;
    hr_arena arena;
    hr_file file;
    hr_buffer contents; /* Of a small file. */
    hr_disk *disk;      /* That of the call in progress. */
    hr_error io_failure;
    struct ArrowSchema schema;
    hr_parquet_calendar calendar;
    uint32_t group_count;
    int64_t *group_starts;

    /* The selection, and how far it has come. */
    hr_arena selection;
    const hr_type *wanted;
    const hr_usage *usage;
    hr_buffer leaves; /* Of int32_t. */
    const hr_arrow_importer *importer;
    int64_t row;    /* The next to give. */
    uint32_t group; /* The one being decoded, if `is_started`. */
    bool is_started;
    struct ArrowArray decoded;
    int64_t decoded_end; /* The row after its last. */
};

static int64_t read_bytes(void *context, int64_t offset, int64_t size, void *out) {
    hr_parquet_reader *reader = context;
    if (size == 0) return 0;
    if (reader->contents.size > 0) {
        memcpy(out, reader->contents.data + offset, (size_t)size);
        return size;
    }
    hr_io io = {HR_IO_READ,  reader->file.fd,      .path = reader->file.path,
                .data = out, .size = (size_t)size, .offset = (uint64_t)offset};
    return hr_disk_do(reader->disk, &io, &reader->io_failure) == HR_OK ? io.result : -1;
}

static hr_status name_file(const hr_parquet_reader *reader, hr_error *err) {
    if (err->status != HR_ERR_DATA) return err->status;
    return hr_error_prefix(err, "can't read the Parquet file %s: ", reader->file.path);
}

static hr_status fail_corrupt(const hr_parquet_reader *reader, const char *cause, hr_error *err) {
    /* The library's message may quote the file's bytes. */
    char plain[256];
    size_t size = 0;
    for (; cause[size] != '\0' && cause[size] != '\n' && size < sizeof plain - 1; size++)
        plain[size] = cause[size] >= ' ' && cause[size] <= '~' ? cause[size] : '?';
    plain[size] = '\0';
    hr_error_set(err, HR_ERR_DATA, hr_nowhere(), "FAILED_READ_FILE.NO_HINT",
                 "%s is corrupt, cut short or not a Parquet file: %s", reader->file.path, plain);
    return HR_ERR_DATA;
}

/* Completes what the module left in `err`. */
static hr_status explain(const hr_parquet_reader *reader, hr_error *err) {
    const hr_error cause = *err;
    if (reader->io_failure.status != HR_OK) {
        *err = reader->io_failure;
        return err->status;
    }
    if (cause.status == HR_ERR_MEMORY)
        return HR_FAIL(err, HR_ERR_MEMORY, "out of memory while reading %s", reader->file.path);
    return fail_corrupt(reader, cause.message, err);
}

static hr_status count_rows(hr_parquet_reader *reader, hr_error *err) {
    const uint32_t count = (uint32_t)reader->module->group_count(reader->decoder);
    int64_t *starts = HR_ARENA_NEW(&reader->arena, int64_t, (size_t)count + 1);
    if (starts == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < count; i++) {
        const int64_t rows = reader->module->group_rows(reader->decoder, (int32_t)i);
        if (rows < 0 || __builtin_add_overflow(starts[i], rows, &starts[i + 1]))
            return fail_corrupt(reader, "a row count is impossible", err);
    }
    reader->group_count = count;
    reader->group_starts = starts;
    return HR_OK;
}

static hr_status read_footer(hr_parquet_reader *reader, hr_disk *disk, const char *given,
                             hr_error *err) {
    HR_TRY(hr_parquet_load("a Parquet file", &reader->module, err));
    const char *path = hr_arena_string(&reader->arena, hr_text_of(given));
    if (path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_file_open(disk, path, O_RDONLY, &reader->file, err));
    struct stat facts;
    hr_io examine = {HR_IO_STAT, .path = path, .data = &facts};
    HR_TRY(hr_disk_do(disk, &examine, err));
    hr_parquet_input input = {reader, facts.st_size, read_bytes};
    if (input.size_bytes <= SMALL_FILE_BYTES) {
        HR_TRY(hr_file_read(disk, reader->file, 0, (size_t)facts.st_size, &reader->contents, err));
        input.size_bytes = (int64_t)reader->contents.size;
    }
    reader->disk = disk;
    if (reader->module->open(input, &reader->decoder, &reader->schema, err) != HR_OK)
        return explain(reader, err);
    reader->calendar = hr_parquet_calendar_of(reader->module, reader->decoder);
    return count_rows(reader, err);
}

hr_status hr_parquet_open(hr_disk *disk, const char *path, hr_parquet_reader **out, hr_error *err) {
    hr_parquet_reader *reader = HR_NEW(hr_parquet_reader, 1);
    if (reader == NULL) return HR_FAIL_MEMORY(err);
    reader->file = HR_NO_FILE;
    const hr_status status = read_footer(reader, disk, path, err);
    if (status != HR_OK) {
        hr_parquet_close(reader, disk);
        return status;
    }
    *out = reader;
    return HR_OK;
}

static void drop_decoded(hr_parquet_reader *reader) {
    if (reader->decoded.release != NULL) reader->decoded.release(&reader->decoded);
}

void hr_parquet_close(hr_parquet_reader *reader, hr_disk *disk) {
    if (reader == NULL) return;
    drop_decoded(reader);
    if (reader->schema.release != NULL) reader->schema.release(&reader->schema);
    if (reader->decoder != NULL) reader->module->close(reader->decoder);
    hr_file_close(disk, &reader->file);
    hr_buffer_free(&reader->contents);
    hr_arena_free(&reader->selection);
    hr_arena_free(&reader->arena);
    hr_free(reader);
}

hr_status hr_parquet_schema(hr_parquet_reader *reader, hr_arena *arena, const hr_type **out,
                            hr_error *err) {
    return hr_arrow_import_type(arena, &reader->schema, out, err) == HR_OK ? HR_OK
                                                                           : name_file(reader, err);
}

int64_t hr_parquet_rows(const hr_parquet_reader *reader) {
    return reader->group_starts[reader->group_count];
}

uint32_t hr_parquet_row_groups(const hr_parquet_reader *reader) { return reader->group_count; }

int64_t hr_parquet_row_group_start(const hr_parquet_reader *reader, uint32_t group) {
    return reader->group_starts[group];
}

/* Lists the leaves that `importer` reads. Where it needs a struct but none of its fields, one is
 * read all the same, as only a leaf can tell whether the struct is NULL. */
static void pick_leaves(const struct ArrowSchema *schema, const hr_arrow_importer *importer,
                        bool is_needed, int32_t *leaf, hr_buffer *leaves) {
    if (schema->format[0] != '+') {
        if (is_needed) hr_buffer_append(leaves, leaf, sizeof *leaf);
        ++*leaf;
        return;
    }
    const size_t before = leaves->size;
    for (int64_t i = 0; i < schema->n_children; i++) {
        const hr_arrow_importer *child =
            importer == NULL ? NULL : hr_arrow_importer_child(importer, i);
        const bool stands_in = is_needed && i == schema->n_children - 1 && leaves->size == before;
        pick_leaves(schema->children[i], child, child != NULL || stands_in, leaf, leaves);
    }
}

static const hr_usage *copy_usage(hr_arena *arena, const hr_type *type, const hr_usage *usage) {
    if (usage == NULL) return NULL;
    if (usage->fields == NULL) return &hr_usage_all;
    hr_usage *copy = HR_ARENA_ARRAY(arena, hr_usage, 1);
    const hr_usage **fields = HR_ARENA_ARRAY(arena, const hr_usage *, type->field_count);
    if (copy == NULL || fields == NULL) return NULL;
    for (uint32_t i = 0; i < type->field_count; i++)
        fields[i] = copy_usage(arena, type->fields[i].type, usage->fields[i]);
    copy->fields = fields;
    return copy;
}

hr_status hr_parquet_select(hr_parquet_reader *reader, const hr_type *wanted, const hr_usage *usage,
                            int64_t first_row, hr_error *err) {
    if (first_row < 0 || first_row > hr_parquet_rows(reader))
        return HR_FAIL(err, HR_ERR_DATA, "can't read %s from row %" PRId64 ": it has %" PRId64,
                       reader->file.path, first_row, hr_parquet_rows(reader));
    hr_arena *arena = &reader->selection;
    drop_decoded(reader);
    hr_arena_reset(arena);
    reader->wanted = wanted;
    reader->usage = copy_usage(arena, wanted, usage);
    reader->leaves = (hr_buffer){.arena = arena};
    reader->row = first_row;
    reader->group = 0;
    reader->is_started = false;
    if (hr_arrow_importer_new(arena, &reader->schema, wanted, usage, &reader->importer, err) !=
        HR_OK)
        return name_file(reader, err);
    int32_t leaf = 0;
    pick_leaves(&reader->schema, reader->importer, false, &leaf, &reader->leaves);
    /* What is decoded lacks the other leaves, so it needs an importer of its own. */
    if (reader->leaves.size > 0) reader->importer = NULL;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status start_group(hr_parquet_reader *reader, hr_error *err) {
    struct ArrowSchema schema;
    if (reader->module->start(reader->decoder, (int32_t)reader->group,
                              HR_BUFFER_ITEMS(&reader->leaves, int32_t),
                              HR_BUFFER_COUNT(&reader->leaves, int32_t), &schema, err) != HR_OK)
        return explain(reader, err);
    hr_status status = HR_OK;
    if (reader->importer == NULL)
        status = hr_arrow_importer_new(&reader->selection, &schema, reader->wanted, reader->usage,
                                       &reader->importer, err);
    schema.release(&schema);
    reader->is_started = true;
    reader->decoded_end = reader->group_starts[reader->group];
    return status == HR_OK ? HR_OK : name_file(reader, err);
}

/* Leaves `row` among the decoded rows. */
static hr_status decode_to_row(hr_parquet_reader *reader, hr_error *err) {
    if (!reader->is_started) HR_TRY(start_group(reader, err));
    while (reader->decoded_end <= reader->row) {
        drop_decoded(reader);
        if (reader->module->decode(reader->decoder, &reader->decoded, err) != HR_OK)
            return explain(reader, err);
        reader->decoded_end += reader->decoded.length;
    }
    if (reader->decoded_end > reader->group_starts[reader->group + 1])
        return fail_corrupt(reader, "a row group has more rows than the footer says", err);
    return HR_OK;
}

hr_status hr_parquet_read(hr_parquet_reader *reader, hr_disk *disk, hr_arena *arena, hr_batch *out,
                          hr_error *err) {
    *out = (hr_batch){0};
    if (reader->row == hr_parquet_rows(reader)) return HR_OK;
    for (; reader->row >= reader->group_starts[reader->group + 1]; reader->group++)
        reader->is_started = false;

    const void *no_validity = NULL;
    const struct ArrowArray bare_rows = {
        .length = reader->group_starts[reader->group + 1] - reader->row,
        .n_buffers = 1,
        .buffers = &no_validity,
    };
    const struct ArrowArray *rows = &bare_rows;
    int64_t first = 0;
    if (reader->leaves.size > 0) {
        reader->disk = disk;
        HR_TRY(decode_to_row(reader, err));
        rows = &reader->decoded;
        first = rows->length - (reader->decoded_end - reader->row);
    }
    if (hr_arrow_import(reader->importer, rows, first, arena, out, err) != HR_OK ||
        hr_parquet_rebase(reader->calendar, out, err) != HR_OK)
        return name_file(reader, err);
    reader->row += out->rows;
    return HR_OK;
}
