#include "io/delta/scanner.h"

#include <inttypes.h>

#include "io/delta/partition.h"

static void drop_piece(hr_delta_scanner *self, hr_disk *disk) {
    hr_parquet_close(self->parquet, disk);
    self->parquet = NULL;
    hr_delta_piece_release(&self->piece);
}

void hr_delta_scanner_close(hr_delta_scanner *self, hr_disk *disk) {
    drop_piece(self, disk);
    hr_arena_free(&self->arena);
}

static hr_status open_file(hr_delta_scanner *self, hr_disk *disk, hr_error *err) {
    if (hr_parquet_open(disk, self->path, &self->parquet, err) == HR_OK) {
        self->file_rows = hr_parquet_rows(self->parquet);
        return HR_OK;
    }
    struct stat facts;
    bool exists = true;
    hr_error ignored;
    if (hr_disk_examine(disk, self->path, &facts, &exists, &ignored) != HR_OK) exists = true;
    return exists ? err->status : hr_delta_explain_missing_file(err);
}

static hr_status parse_values(hr_delta_scanner *self, const hr_delta_file *file, hr_error *err) {
    const hr_type *schema = self->planner->projection.schema;
    self->values = HR_ARENA_NEW(&self->arena, const hr_column *, schema->field_count);
    if (self->values == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const uint32_t at = self->piece.step->sources.partitions[i];
        if (at != HR_DELTA_IN_FILE &&
            hr_delta_partition_parse(&self->arena, &schema->fields[i], file->partition_values[at],
                                     self->planner->config->zone, &self->values[i], err) != HR_OK)
            return hr_error_prefix(err, "can't read \"%s\": ", self->path);
    }
    return HR_OK;
}

/* Parts begin where row groups do. */
static int64_t first_row_of(const hr_delta_scanner *self, uint32_t part) {
    if (part == self->piece.part_count) return self->file_rows;
    const int64_t share = self->file_rows / self->piece.part_count * part;
    if (self->parquet == NULL) return share;
    uint32_t group = 0;
    while (hr_parquet_row_group_start(self->parquet, group) < share) group++;
    return hr_parquet_row_group_start(self->parquet, group);
}

static hr_delta_place place_of(const hr_delta_scanner *self, int64_t row) {
    hr_delta_span file = hr_delta_file_span(self->piece.step, self->piece.file);
    file.start.row = row;
    return row < self->file_rows ? file.start : file.end;
}

static int64_t row_of(const hr_delta_scanner *self, hr_delta_place place) {
    const bool is_inside =
        place.version == self->piece.step->version && place.file == (int64_t)self->piece.file;
    return is_inside ? HR_MIN(place.row, self->file_rows) : self->file_rows;
}

hr_status hr_delta_scanner_start(hr_delta_scanner *self, hr_disk *disk, hr_delta_piece piece,
                                 hr_error *err) {
    self->piece = piece;
    self->is_selected = false;
    hr_arena_reset(&self->arena);
    const hr_delta_file *file = &piece.step->files[piece.file];
    self->path = hr_delta_file_path(self->planner->table, &self->arena, file);
    if (self->path == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(parse_values(self, file, err));
    self->file_rows = file->rows;
    if (piece.step->sources.reads_file || file->rows < 0) HR_TRY(open_file(self, disk, err));
    self->rest = (hr_delta_span){place_of(self, first_row_of(self, piece.part)),
                                 place_of(self, first_row_of(self, piece.part + 1))};
    if (self->file_rows == 0) self->rest = hr_delta_file_span(piece.step, piece.file);
    return HR_OK;
}

static hr_status read_file(hr_delta_scanner *self, hr_disk *disk, int64_t first, int64_t most,
                           hr_arena *arena, hr_batch *out, hr_error *err) {
    if (!self->is_selected || self->row != first)
        HR_TRY(hr_parquet_select(self->parquet, self->planner->projection.stored,
                                 &self->piece.step->sources.file_usage, first, err));
    self->is_selected = true;
    if (hr_parquet_read(self->parquet, disk, arena, out, err) != HR_OK)
        return hr_error_suffix(err, " (from row %" PRId64 " on)", first + 1);
    self->row = first + out->rows;
    if (out->rows == 0)
        return HR_FAIL(err, HR_ERR_DATA,
                       "the Parquet file \"%s\" ends after %" PRId64 " of its %" PRId64 " rows",
                       self->path, first, self->file_rows);
    if (out->rows > most && !hr_batch_slice(arena, out, 0, (uint32_t)most, out))
        return HR_FAIL_MEMORY(err);
    return HR_OK;
}

/* Adds the partition columns, and gives the others the flow's names. False if out of memory. */
static bool complete(const hr_delta_scanner *self, hr_arena *arena, hr_batch *batch) {
    const hr_type *schema = self->planner->projection.schema;
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, schema->field_count);
    for (uint32_t i = 0; columns != NULL && i < schema->field_count; i++) {
        if (self->values[i] != NULL)
            columns[i] = hr_column_repeat(arena, self->values[i], 0, batch->rows);
        else if (batch->columns != NULL && batch->columns[i] != NULL)
            columns[i] =
                hr_delta_projection_rename(arena, batch->columns[i], schema->fields[i].type);
        else
            continue;
        if (columns[i] == NULL) return false;
    }
    *batch = (hr_batch){batch->rows, schema->field_count, columns};
    return columns != NULL;
}

hr_status hr_delta_scanner_next(hr_delta_scanner *self, hr_disk *disk, hr_arena *arena,
                                hr_batch *out, hr_delta_span *span, hr_error *err) {
    *out = (hr_batch){0};
    if (!hr_delta_spans_find_gap(&self->planner->resumed.spans, self->rest, span)) {
        *span = self->rest;
    } else if (row_of(self, span->start) < row_of(self, span->end)) {
        const int64_t first = row_of(self, span->start), most = row_of(self, span->end) - first;
        if (self->piece.step->sources.reads_file)
            HR_TRY(read_file(self, disk, first, most, arena, out, err));
        else
            out->rows = (uint32_t)HR_MIN(most, HR_BATCH_ROWS);
        if (!complete(self, arena, out)) return HR_FAIL_MEMORY(err);
        span->end = place_of(self, first + out->rows);
    }
    self->rest.start = span->end;
    if (hr_delta_place_compare(self->rest.start, self->rest.end) >= 0) drop_piece(self, disk);
    return HR_OK;
}
