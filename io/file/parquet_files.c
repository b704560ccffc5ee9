/* parquet_files.c: Parquet, which each lane reads on a thread of its own. A position is a row. */
#include <inttypes.h>

#include "io/file/format.h"
#include "io/file/stream.h"
#include "io/formats/json/text.h"
#include "io/formats/json/writer.h"
#include "io/formats/parquet/parquet.h"
#include "io/formats/rescue.h"
#include "io/lanes/read_ahead.h"
#include "kernel/data/arrow.h"
#include "kernel/data/builder.h"

#define MAGIC "PAR1"
/* Lanes share a file in runs of row groups of about this size or more. */
#define PIECE_BYTES ((uint64_t)2 << 20)

/* ---- Types ---- */

static bool can_be_read_as(hr_arena *arena, const hr_type *stored, const hr_type *wanted) {
    if (hr_type_equal(stored, wanted)) return true;
    const hr_type *from = hr_type_struct(arena, &(hr_field){"", stored}, 1);
    const hr_type *to = hr_type_struct(arena, &(hr_field){"", wanted}, 1);
    hr_error ignored;
    struct ArrowSchema schema;
    if (from == NULL || to == NULL || hr_arrow_export_schema(from, &schema, &ignored) != HR_OK)
        return false;
    const hr_arrow_importer *importer;
    const hr_status status =
        hr_arrow_importer_new(arena, &schema, to, &hr_usage_all, &importer, &ignored);
    schema.release(&schema);
    return status == HR_OK;
}

/* A type for the values of both. Where there is none it is that of `a`, and `*clash` says where. */
static const hr_type *merge(hr_arena *arena, const hr_type *a, const hr_type *b, const char *name,
                            const char **clash) {
    if (hr_type_equal(a, b)) return a;
    if (a->id != b->id || a->id < HR_ARRAY) {
        if (can_be_read_as(arena, b, a)) return a;
        if (can_be_read_as(arena, a, b)) return b;
        *clash = name;
        return a;
    }
    if (hr_type_is_list(a)) {
        const hr_type *item = merge(arena, hr_type_element(a), hr_type_element(b), name, clash);
        if (item == NULL || a->id == HR_ARRAY) return hr_type_array(arena, item);
        return hr_type_map(arena, item->fields[0].type, item->fields[1].type);
    }
    hr_buffer fields = {.arena = arena};
    for (uint32_t i = 0; i < a->field_count; i++) {
        hr_field field = a->fields[i];
        const hr_field *other = hr_field_named(b, field.name);
        if (other != NULL) field.type = merge(arena, field.type, other->type, field.name, clash);
        if (field.type == NULL) return NULL;
        hr_buffer_append(&fields, &field, sizeof field);
    }
    for (uint32_t i = 0; i < b->field_count; i++)
        if (hr_field_named(a, b->fields[i].name) == NULL)
            hr_buffer_append(&fields, &b->fields[i], sizeof(hr_field));
    return hr_struct_of(&fields);
}

/* ---- Before reading ---- */

static bool ends_in_magic(hr_text tail) {
    return tail.size > 2 * strlen(MAGIC) &&
           memcmp(tail.data + tail.size - strlen(MAGIC), MAGIC, strlen(MAGIC)) == 0;
}

/* The footer is written last, and ends as the file starts. */
static hr_status examine(hr_probe *probe, hr_error *err) {
    const bool starts_right =
        memcmp(probe->bytes.data, MAGIC, HR_MIN(probe->bytes.size, strlen(MAGIC))) == 0;
    hr_text tail;
    HR_TRY(hr_probe_tail(probe, 3 * strlen(MAGIC), &tail, err));
    probe->marks_end = true;
    /* A download may fill in a file of the right size in any order, so it has to be closed too. */
    probe->required = starts_right && !ends_in_magic(tail) ? HR_CALM_ABANDONED : HR_CALM_QUIET;
    return HR_OK;
}

static void cut(HR_UNUSED const hr_file_source_config *config, hr_disk *disk,
                const hr_file_piece *piece, hr_buffer *positions) {
    hr_error ignored;
    hr_parquet_reader *file;
    if (piece->extent.end <= PIECE_BYTES ||
        hr_parquet_open(disk, piece->file->path, &file, &ignored) != HR_OK)
        return;
    const uint64_t least_rows =
        (uint64_t)hr_parquet_rows(file) / (piece->extent.end / PIECE_BYTES + 1);
    uint64_t at = piece->span.start;
    for (uint32_t group = 1; group < hr_parquet_row_groups(file); group++) {
        const uint64_t start = (uint64_t)hr_parquet_row_group_start(file, group);
        if (start <= at + least_rows) continue;
        at = start;
        hr_put_u64(positions, at);
    }
    hr_parquet_close(file, disk);
}

static void name_position(HR_UNUSED const hr_file_source_config *config, HR_UNUSED hr_disk *disk,
                          HR_UNUSED const char *path, uint64_t position, HR_UNUSED bool is_hurried,
                          hr_buffer *out) {
    hr_buffer_printf(out, "row %" PRIu64, position + 1);
}

static hr_status read_schema(hr_disk *disk, const char *path, hr_arena *arena, const hr_type **out,
                             hr_error *err) {
    hr_parquet_reader *file;
    HR_TRY(hr_parquet_open(disk, path, &file, err));
    const hr_status status = hr_parquet_schema(file, arena, out, err);
    hr_parquet_close(file, disk);
    return status;
}

static hr_status infer(const hr_file_sample *sample, const hr_type **schema, hr_error *err) {
    const hr_file_source_config *config = sample->config;
    hr_arena *arena = sample->binding->arena;
    HR_TRY(hr_parquet_require("a Parquet file", err));
    hr_arena scratch = {0};
    hr_status status = HR_OK;
    *schema = hr_struct_of(&(hr_buffer){0});
    for (size_t i = 0; i < sample->count; i++) {
        const char *path = sample->files[i].path.data, *clash = NULL;
        const hr_type *own;
        hr_arena_reset(&scratch);
        status = read_schema(sample->binding->disk, path, &scratch, &own, err);
        /* In a stream it may be unfinished. If it is not, its reader will say so. */
        if (status == HR_ERR_DATA && (config->is_streaming || config->ignores_corrupt)) continue;
        if (status != HR_OK) break;
        /* Most files add nothing, and then leave nothing in the plan's arena either. */
        const hr_type *merged = merge(&scratch, *schema, own, NULL, &clash);
        if (clash != NULL && config->rescued_column == NULL) {
            hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), "CANNOT_MERGE_SCHEMAS",
                         "the type of \"%s\" in the file \"%s\" does not agree with earlier files",
                         clash, path);
            status = hr_error_hint(err, "Set rescuedDataColumn to keep such values apart.");
            break;
        }
        if (merged != NULL && hr_type_equal(merged, *schema)) continue;
        status = read_schema(sample->binding->disk, path, arena, &own, err);
        if (status == HR_OK) *schema = merge(arena, *schema, own, NULL, &clash);
        if (status == HR_OK && *schema == NULL) status = HR_FAIL_MEMORY(err);
        if (status != HR_OK) break;
    }
    hr_arena_free(&scratch);
    const bool is_excused =
        status == HR_ERR_DATA && (config->is_streaming || config->ignores_corrupt);
    return is_excused && (*schema)->field_count > 0 ? HR_OK : status;
}

/* ---- Reading ---- */

/* One of the file's columns that does not fit the schema. */
typedef struct misfit {
    const char *name;
    uint32_t column; /* In what is selected. */
    const hr_json_writer *writer;
} misfit;

typedef struct parquet_reader {
    const hr_file_reader_context *context;
    hr_read_ahead *ahead;
    const hr_file_piece *piece;
    uint64_t reached; /* The lane's. */

    /* The producer's. */
    hr_parquet_reader *file;
    uint64_t row;
    hr_arena arena;
    hr_buffer misfits;
    const hr_type *selected;
    int32_t rescued_field; /* Or -1. */
} parquet_reader;

/* Selects the schema's columns, and then the file's others, each with its own type. A column whose
 * type does not fit is among those, and has a stand-in that no file has in its own place. */
static hr_status select_for_rescue(parquet_reader *self, const hr_usage **usage, hr_error *err) {
    const hr_type *schema = self->selected, *own;
    hr_arena *arena = &self->arena;
    HR_TRY(hr_parquet_schema(self->file, arena, &own, err));
    hr_buffer fields = {.arena = arena}, usages = {.arena = arena};
    hr_buffer_append(&fields, schema->fields, schema->field_count * sizeof(hr_field));
    hr_buffer_append(&usages, (const void *)(*usage)->fields, schema->field_count * sizeof(void *));
    const bool is_read = (*usage)->fields[self->rescued_field] != NULL;
    for (uint32_t i = 0; i < own->field_count && !arena->failed; i++) {
        const hr_field *field = &own->fields[i], *wanted = hr_field_named(schema, field->name);
        if (wanted != NULL && can_be_read_as(arena, field->type, wanted->type)) continue;
        if (wanted != NULL)
            HR_BUFFER_ITEMS(&fields, hr_field)[wanted - schema->fields].name = "\x7F";
        if (!is_read) continue;
        misfit added = {field->name, (uint32_t)HR_BUFFER_COUNT(&fields, hr_field)};
        HR_TRY(hr_json_writer_new(arena, field->type, NULL, &added.writer, err));
        hr_buffer_append(&self->misfits, &added, sizeof added);
        hr_buffer_append(&fields, field, sizeof *field);
        hr_buffer_append(&usages, (const void *)&(const hr_usage *){&hr_usage_all}, sizeof(void *));
    }
    hr_usage *all = HR_ARENA_NEW(arena, hr_usage, 1);
    self->selected = hr_struct_of(&fields);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    all->fields = HR_BUFFER_ITEMS(&usages, const hr_usage *);
    *usage = all;
    return HR_OK;
}

static hr_status open_file(parquet_reader *self, hr_disk *disk, hr_error *err) {
    const hr_usage *usage = self->context->usage;
    hr_arena_reset(&self->arena);
    self->misfits = (hr_buffer){.arena = &self->arena};
    self->selected = self->context->config->schema;
    HR_TRY(hr_parquet_open(disk, self->piece->file->path, &self->file, err));
    if (self->rescued_field >= 0) HR_TRY(select_for_rescue(self, &usage, err));
    const int64_t first_row = HR_MIN((int64_t)self->row, hr_parquet_rows(self->file));
    return hr_parquet_select(self->file, self->selected, usage, first_row, err);
}

static bool rescue(const parquet_reader *self, hr_arena *arena, hr_batch *batch) {
    const size_t count = self->context->config->schema->field_count;
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, count);
    hr_builder *rescued = hr_builder_new(arena, hr_type_of(HR_STRING), &hr_usage_all, batch->rows);
    if (columns == NULL || rescued == NULL) return false;
    hr_buffer *out = &rescued->bytes;
    for (uint32_t row = 0; row < batch->rows; row++) {
        const size_t start = out->size;
        for (size_t i = 0; i < HR_BUFFER_COUNT(&self->misfits, misfit); i++) {
            const misfit *each = &HR_BUFFER_ITEMS(&self->misfits, misfit)[i];
            if (!hr_column_is_valid(batch->columns[each->column], row)) continue;
            hr_buffer_char(out, ',');
            hr_json_quote(out, hr_text_of(each->name));
            hr_buffer_char(out, ':');
            hr_json_write(each->writer, batch->columns[each->column], row, out);
        }
        hr_rescue_end_row(rescued, start, self->piece->file->path);
    }
    memcpy((void *)columns, (const void *)batch->columns, count * sizeof(void *));
    columns[self->rescued_field] = hr_builder_finish(rescued);
    batch->columns = columns;
    return columns[self->rescued_field] != NULL;
}

static hr_status read_rows(parquet_reader *self, hr_disk *disk, hr_arena *arena, hr_batch *batch,
                           hr_error *err) {
    if (self->file == NULL) HR_TRY(open_file(self, disk, err));
    HR_TRY(hr_parquet_read(self->file, disk, arena, batch, err));
    if (batch->rows == 0) return HR_OK;
    if (self->misfits.size > 0 && !rescue(self, arena, batch)) return HR_FAIL_MEMORY(err);
    batch->column_count = self->context->config->schema->field_count;
    hr_origin *origins = HR_ARENA_ARRAY(arena, hr_origin, batch->rows);
    if (origins == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < batch->rows; i++)
        origins[i] = hr_file_origin(self->piece, self->row + i);
    batch->origins = origins;
    /* An earlier run may have stopped, and so cut the file, in the middle of a row group. */
    const uint64_t wanted = self->piece->span.end - self->row;
    if (wanted < batch->rows && !hr_file_copy_rows(arena, batch, 0, (uint32_t)wanted, batch))
        return HR_FAIL_MEMORY(err);
    self->row += batch->rows;
    return HR_OK;
}

static hr_status excuse(const parquet_reader *self, hr_disk *disk, hr_error *err) {
    const char *path = self->piece->file->path;
    hr_error ignored;
    struct stat facts;
    bool exists;
    if (hr_disk_examine(disk, path, &facts, &exists, &ignored) == HR_OK &&
        (!exists || (uint64_t)facts.st_size < self->piece->extent.end))
        return self->context->config->ignores_missing
                   ? HR_OK
                   : hr_file_fail_changed(path, exists ? "shrank" : "vanished", err);
    return err->status == HR_ERR_DATA ? hr_file_excuse_corrupt(self->context, err) : err->status;
}

static hr_status produce(void *context, hr_disk *disk, hr_arena *arena, hr_produced *out,
                         hr_error *err) {
    parquet_reader *self = context;
    if (read_rows(self, disk, arena, &out->batch, err) != HR_OK) {
        out->batch = (hr_batch){0};
        HR_TRY(excuse(self, disk, err));
    }
    out->is_last = out->batch.rows == 0 || self->row == self->piece->span.end ||
                   (int64_t)self->row == hr_parquet_rows(self->file);
    if (!out->is_last) return HR_OK;
    hr_parquet_close(self->file, disk);
    self->file = NULL;
    return HR_OK;
}

static hr_status reader_start(void *context, const hr_file_piece *piece, hr_error *err) {
    parquet_reader *self = context;
    self->piece = piece;
    self->reached = self->row = piece->span.start;
    return hr_read_ahead_start(self->ahead, err);
}

static hr_status reader_next(void *context, hr_arena *arena, hr_file_rows *out, hr_error *err) {
    parquet_reader *self = context;
    hr_produced produced = {0};
    bool is_ready;
    HR_TRY(hr_read_ahead_take(self->ahead, arena, &produced, &is_ready, err));
    self->reached += produced.batch.rows;
    if (produced.is_last && self->piece->span.end != HR_FILE_END)
        self->reached = self->piece->span.end;
    *out = (hr_file_rows){produced.batch,
                          self->reached,
                          !is_ready,
                          produced.is_last,
                          {self->piece->extent, self->reached, .unit = HR_IN_ROWS}};
    return HR_OK;
}

static hr_status reader_open(const hr_file_reader_context *context, void **out, hr_error *err) {
    const hr_file_source_config *config = context->config;
    parquet_reader *self = HR_NEW(parquet_reader, 1);
    if (self == NULL) return HR_FAIL_MEMORY(err);
    *out = self;
    self->context = context;
    const hr_field *rescued = config->decoder;
    self->rescued_field = rescued != NULL ? (int32_t)(rescued - config->schema->fields) : -1;
    return hr_read_ahead_open(context->task, context->connector->loop_kind, produce, self,
                              &self->ahead, err);
}

static void reader_close(void *context) {
    parquet_reader *self = context;
    hr_read_ahead_close(self->ahead);
    hr_parquet_close(self->file, self->context->connector->disk);
    hr_arena_free(&self->arena);
    hr_free(self);
}

/* ---- Binding ---- */

static void option_names(HR_UNUSED hr_buffer *names) {}

/* All the decoder that it needs is the rescued-data field, or NULL. */
static hr_status bind(HR_UNUSED hr_arena *arena, hr_file_source_config *config, hr_error *err) {
    const char *name = config->rescued_column;
    const hr_field *rescued = name != NULL ? hr_field_named(config->schema, name) : NULL;
    if (rescued != NULL && rescued->type->id != HR_STRING)
        return HR_FAIL_QUERY(err, hr_nowhere(), NULL,
                             "the rescued-data column \"%s\" must be a string", name);
    config->decoder = rescued;
    return hr_parquet_require("a Parquet file", err);
}

const hr_file_format hr_parquet_files = {
    "parquet",
    (const char *const[]){"parquet", "parq", "pq", NULL},
    option_names,
    .infer = infer,
    .bind = bind,
    .reading = &(const hr_file_reading){examine, cut, name_position, reader_open, reader_start,
                                        reader_next, reader_close},
};
