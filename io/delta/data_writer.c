/* Rows go straight to their partitions' files while those can all be open. Otherwise they are piled
 * up, grouped by partition, and held until there are enough to write each partition's in one go. */
#include "io/delta/data_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "io/delta/partition.h"
#include "io/delta/pending.h"
#include "io/delta/stats.h"
#include "kernel/data/key.h"
#include "kernel/data/pile.h"

#define MOST_OPEN_FILES 16
/* Syncs that run side by side share the file system's journal commit. */
#define MOST_SYNCS 16
#define MOST_HELD_BYTES ((size_t)64 << 20)
/* Each open file keeps a row group in memory. */
#define PARTITION_ROW_GROUP_BYTES ((size_t)8 << 20)
/* Rows are grouped, and held ones are handed to a file, in batches of about this size. */
#define COPY_BYTES ((size_t)2 << 20)

typedef struct open_file {
    hr_arena arena;
    hr_text key;
    char *path;
    hr_delta_file entry;
    hr_parquet_writer *parquet;

} open_file;

/* Neighbouring rows of a held batch. */
typedef struct run {
    const hr_column *const *columns;
    uint32_t first, count;
    uint32_t row_bytes; /* The batch's average. */
    struct run *next;
} run;

typedef struct partition {
    hr_text key;
    uint64_t hash;
    run *runs, **tail;
    uint32_t cursor; /* While a batch is grouped: its count of rows, and then where they go. */
    struct partition *next;
} partition;

typedef struct held_rows {
    hr_arena arena;
    size_t bytes;
    partition **slots, *partitions;
    size_t slot_count, count;
} held_rows;

struct hr_delta_data_writer {
    hr_delta_destination *destination;
    hr_arena arena, copies;
    const hr_type *file_schema;
    uint32_t *file_columns;               /* Indexes into the table's schema. */
    open_file files[MOST_OPEN_FILES + 1]; /* The one more is never kept open. */
    size_t open_count;
    hr_pile pile;
    held_rows held;
    hr_buffer finished;
    hr_io syncs[MOST_SYNCS]; /* Their descriptors are open. */
    size_t sync_count;
    hr_arena sync_paths;
};

/* ---- Durability ---- */

static void drop_syncs(hr_delta_data_writer *self, hr_disk *disk) {
    for (size_t i = 0; i < self->sync_count; i++)
        hr_file_close(disk, &(hr_file){self->syncs[i].path, self->syncs[i].fd});
    self->sync_count = 0;
    hr_arena_free(&self->sync_paths);
}

static hr_status run_syncs(hr_delta_data_writer *self, hr_disk *disk, hr_error *err) {
    hr_disk_run(disk, self->syncs, self->sync_count);
    for (size_t i = 0; i < self->sync_count; i++) HR_TRY(hr_io_status(&self->syncs[i], err));
    drop_syncs(self, disk);
    return HR_OK;
}

/* `name` is that of a file or a folder, within the table. */
static hr_status sync_soon(hr_delta_data_writer *self, hr_disk *disk, hr_text name, hr_error *err) {
    const char *path = hr_arena_printf(&self->sync_paths, "%s%s%.*s", self->destination->folder,
                                       name.size > 0 ? "/" : "", (int)name.size, name.data);
    if (path == NULL) return HR_FAIL_MEMORY(err);
    hr_file file;
    HR_TRY(hr_file_open(disk, path, O_RDONLY, &file, err));
    self->syncs[self->sync_count++] = (hr_io){HR_IO_SYNC, file.fd, .path = path};
    return self->sync_count < MOST_SYNCS ? HR_OK : run_syncs(self, disk, err);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const hr_delta_file *)a)->path, ((const hr_delta_file *)b)->path);
}

/* Once for each folder that leads to a finished file. */
static hr_status sync_folders(hr_delta_data_writer *self, hr_disk *disk, hr_error *err) {

    hr_delta_pending list = {.partition_count = self->destination->metadata.partition_count};
    HR_TRY(
        hr_delta_pending_decode_files(&self->copies, hr_buffer_text(&self->finished), &list, err));
    if (list.file_count == 0) return HR_OK;
    qsort(list.files, list.file_count, sizeof *list.files, compare_paths);
    for (size_t i = 0; i < list.file_count; i++) {
        const char *path = list.files[i].path;
        for (const char *end = path; (end = strchr(end, '/')) != NULL; end++) {
            const hr_text folder = {path, (size_t)(end - path)};
            if (i == 0 || strncmp(list.files[i - 1].path, path, folder.size + 1) != 0)
                HR_TRY(sync_soon(self, disk, folder, err));
        }
    }
    return sync_soon(self, disk, hr_text_of(""), err);
}

/* ---- Files ---- */

static open_file *find_file(hr_delta_data_writer *self, hr_text key) {
    for (size_t i = 0; i < self->open_count; i++)
        if (hr_text_equal(self->files[i].key, key)) return &self->files[i];
    return NULL;
}

/* False if out of memory. */
static bool name_file(hr_delta_destination *destination, open_file *file) {
    const hr_delta_metadata *metadata = &destination->metadata;
    hr_arena *arena = &file->arena;
    const char **values = HR_ARENA_ARRAY(arena, const char *, metadata->partition_count);
    if (values == NULL) return false;
    hr_buffer path = {.arena = arena};
    const char *key = file->key.data;
    for (uint32_t i = 0; i < metadata->partition_count; i++) {
        const hr_field *field = &metadata->schema->fields[metadata->partition_columns[i]];
        hr_builder *builder = hr_builder_new(arena, field->type, &hr_usage_all, 1);
        if (builder == NULL) return false;
        key = hr_key_decode(key, builder);
        const hr_column *value = hr_builder_finish(builder);
        if (value == NULL) return false;
        values[i] = hr_delta_partition_spell(arena, value, 0);
        hr_delta_partition_folder(&path, field->name, values[i]);
    }
    char name[HR_DELTA_NAME_SIZE];
    hr_delta_file_name(destination->writer, destination->file_count++, name);
    hr_buffer_string(&path, name);
    file->entry = (hr_delta_file){hr_buffer_terminate(&path), values};
    if (arena->failed) return false;
    file->path = hr_arena_printf(arena, "%s/%s", destination->folder, file->entry.path);
    return file->path != NULL;
}

/* Those of `path` from `start` on. sync_folders makes them durable. */
static hr_status make_folders(hr_disk *disk, char *path, size_t start, hr_error *err) {
    for (char *end = path + start; (end = strchr(end, '/')) != NULL; *end++ = '/') {
        *end = '\0';
        hr_io make = {HR_IO_MAKE_FOLDER, .path = path};
        hr_disk_run(disk, &make, 1);
        if (make.result < 0 && make.result != -EEXIST) {
            const hr_status status = hr_io_status(&make, err);
            *end = '/';
            return status;
        }
    }
    return HR_OK;
}

static hr_status start_file(hr_delta_data_writer *self, hr_disk *disk, hr_text key, open_file **out,
                            hr_error *err) {
    assert(self->open_count < HR_COUNT_OF(self->files));
    open_file *file = *out = &self->files[self->open_count++];
    *file = (open_file){0};
    file->key = (hr_text){hr_arena_string(&file->arena, key), key.size};
    if (file->key.data == NULL || !name_file(self->destination, file)) return HR_FAIL_MEMORY(err);
    HR_TRY(make_folders(disk, file->path, strlen(self->destination->folder) + 1, err));
    const hr_parquet_settings settings = {
        self->destination->codec, key.size > 0 ? PARTITION_ROW_GROUP_BYTES : 0, .skips_sync = true};
    return hr_parquet_create(disk, file->path, self->file_schema, &settings, &file->parquet, err);
}

/* The last open file takes its place. */
static hr_status finish_file(hr_delta_data_writer *self, hr_disk *disk, open_file *file,
                             hr_error *err) {
    const hr_delta_metadata *metadata = &self->destination->metadata;
    uint64_t size_bytes;
    HR_TRY(hr_parquet_finish(file->parquet, disk, &size_bytes, err));
    /* Opened before the writer closes it, so that no failure to write it back goes unseen. */
    HR_TRY(sync_soon(self, disk, hr_text_of(file->entry.path), err));

    HR_TRY(hr_delta_stats_of(file->parquet, self->file_schema, file->entry.rows,
                             metadata->properties, &file->arena, &file->entry.stats, err));
    file->entry.size_bytes = (int64_t)size_bytes;
    file->entry.modified_ms = hr_wall_us() / HR_MILLISECOND;
    hr_delta_pending_put_file(&self->finished, &file->entry, metadata->partition_count);
    if (self->finished.failed) return HR_FAIL_MEMORY(err);
    hr_parquet_writer_close(file->parquet, disk);
    hr_arena_free(&file->arena);
    *file = self->files[--self->open_count];
    return HR_OK;
}

/* `rows` has the files' columns. */
static hr_status write_rows(hr_delta_data_writer *self, hr_disk *disk, hr_text key,
                            const hr_batch *rows, hr_arena *scratch, hr_error *err) {
    const hr_delta_destination *destination = self->destination;
    for (uint32_t done = 0; done < rows->rows;) {
        open_file *file = find_file(self, key);
        if (file == NULL) HR_TRY(start_file(self, disk, key, &file, err));
        const uint32_t count =
            (uint32_t)HR_MIN(rows->rows - done, destination->file_rows - file->entry.rows);
        hr_batch part = *rows;
        if (count < rows->rows && !hr_batch_slice(scratch, rows, done, count, &part))
            return HR_FAIL_MEMORY(err);
        HR_TRY(hr_parquet_write(file->parquet, disk, &part, err));
        done += count;
        file->entry.rows += count;

        if (file->entry.rows == destination->file_rows ||
            hr_parquet_size_bytes(file->parquet) >= destination->file_bytes)
            HR_TRY(finish_file(self, disk, file, err));
    }
    return HR_OK;
}

/* ---- Held rows ---- */

/* Where the partition is, or belongs. */
static partition **find_slot(const held_rows *held, hr_text key, uint64_t hash) {
    for (size_t at = hash;; at++) {
        partition **slot = &held->slots[at & (held->slot_count - 1)];
        if (*slot == NULL || ((*slot)->hash == hash && hr_text_equal((*slot)->key, key)))
            return slot;
    }
}

static bool is_held(const held_rows *held, hr_text key) {
    return held->count > 0 && *find_slot(held, key, hr_key_hash_one(key)) != NULL;
}

/* NULL if out of memory. */
static partition *get_partition(held_rows *held, hr_text key, uint64_t hash) {
    if (2 * held->count >= held->slot_count) {
        held->slot_count = HR_MAX(64, 2 * held->slot_count);
        held->slots = HR_ARENA_NEW(&held->arena, partition *, held->slot_count);
        if (held->slots == NULL) return NULL;
        for (partition *each = held->partitions; each != NULL; each = each->next)
            *find_slot(held, each->key, each->hash) = each;
    }
    partition **slot = find_slot(held, key, hash);
    if (*slot != NULL) return *slot;
    partition *added = HR_ARENA_ARRAY(&held->arena, partition, 1);
    key.data = hr_arena_string(&held->arena, key);
    if (added == NULL || key.data == NULL) return NULL;
    *added = (partition){key, hash, NULL, &added->runs, 0, held->partitions};
    held->count++;
    held->bytes += 2 * sizeof *added + key.size;
    return *slot = held->partitions = added;
}

/* False if out of memory. */
static bool hold(held_rows *held, const hr_column *keys, const hr_batch *rows, hr_arena *scratch) {
    const uint64_t *hashes = hr_key_hash(scratch, keys);
    partition **of_row = HR_ARENA_ARRAY(scratch, partition *, rows->rows);
    partition **met = HR_ARENA_ARRAY(scratch, partition *, rows->rows);
    uint32_t *order = HR_ARENA_ARRAY(scratch, uint32_t, rows->rows);
    if (scratch->failed) return false;
    uint32_t met_count = 0;
    for (uint32_t row = 0; row < rows->rows; row++) {
        of_row[row] = get_partition(held, hr_column_text(keys, row), hashes[row]);
        if (of_row[row] == NULL) return false;
        if (of_row[row]->cursor++ == 0) met[met_count++] = of_row[row];
    }
    run *runs = HR_ARENA_ARRAY(&held->arena, run, met_count);
    if (runs == NULL) return false;
    for (uint32_t i = 0, first = 0; i < met_count; first += runs[i++].count) {
        runs[i] = (run){.first = first, .count = met[i]->cursor};
        met[i]->cursor = first;
    }
    for (uint32_t row = 0; row < rows->rows; row++) order[of_row[row]->cursor++] = row;
    hr_batch grouped;
    if (!hr_batch_gather(&held->arena, rows, order, rows->rows, &grouped)) return false;
    const size_t bytes = hr_batch_bytes(&grouped);
    held->bytes += bytes + met_count * sizeof(run);
    for (uint32_t i = 0; i < met_count; i++) {
        runs[i].columns = grouped.columns;
        runs[i].row_bytes = (uint32_t)(bytes / rows->rows);
        *met[i]->tail = &runs[i];
        met[i]->tail = &runs[i].next;
        met[i]->cursor = 0;
    }
    return true;
}

/* Copies the next few runs into one batch. False if out of memory. */
static bool join_runs(hr_arena *arena, const hr_type *schema, const run **runs, hr_batch *out) {
    const run *first = *runs;
    uint32_t rows = 0;
    for (size_t bytes = 0; *runs != NULL && bytes < COPY_BYTES; *runs = (*runs)->next) {
        rows += (*runs)->count;
        bytes += (size_t)(*runs)->count * (*runs)->row_bytes;
    }
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, schema->field_count);
    for (uint32_t i = 0; columns != NULL && i < schema->field_count; i++) {
        hr_builder *builder = hr_builder_new(arena, schema->fields[i].type, &hr_usage_all, rows);
        if (builder == NULL) return false;
        for (const run *each = first; each != *runs; each = each->next)
            hr_builder_copy_rows(builder, each->columns[i], each->first, each->count);
        columns[i] = hr_builder_finish(builder);
        if (columns[i] == NULL) return false;
    }
    *out = (hr_batch){rows, schema->field_count, columns};
    return columns != NULL;
}

static hr_status write_partition(hr_delta_data_writer *self, hr_disk *disk, const partition *rows,
                                 hr_error *err) {
    for (const run *runs = rows->runs; runs != NULL;) {
        hr_arena_reset(&self->copies);
        hr_batch batch;
        if (!join_runs(&self->copies, self->file_schema, &runs, &batch)) return HR_FAIL_MEMORY(err);
        HR_TRY(write_rows(self, disk, rows->key, &batch, &self->copies, err));
    }
    return HR_OK;
}

static hr_status write_held(hr_delta_data_writer *self, hr_disk *disk, size_t most_open,
                            hr_error *err) {
    /* Partitions that the input has left behind make room for those that it has reached. */
    for (size_t i = self->open_count; i-- > 0;)
        if (!is_held(&self->held, self->files[i].key))
            HR_TRY(finish_file(self, disk, &self->files[i], err));
    for (const partition *each = self->held.partitions; each != NULL; each = each->next) {
        HR_TRY(write_partition(self, disk, each, err));
        open_file *file = find_file(self, each->key);
        if (file != NULL && self->open_count > most_open)
            HR_TRY(finish_file(self, disk, file, err));
    }

    hr_arena_free(&self->held.arena);
    self->held = (held_rows){0};
    return HR_OK;
}

/* ---- The writer ---- */

static hr_batch pick_columns(hr_arena *arena, const hr_batch *batch, const uint32_t *indexes,
                             uint32_t count) {
    const hr_column **columns = HR_ARENA_ARRAY(arena, const hr_column *, count);
    for (uint32_t i = 0; columns != NULL && i < count; i++) columns[i] = batch->columns[indexes[i]];
    return (hr_batch){batch->rows, count, columns};
}

/* Gives the files' columns of a batch, and each row's partition. False if out of memory. */
static bool split_columns(const hr_delta_data_writer *self, const hr_batch *batch,
                          hr_arena *scratch, hr_batch *rows, const hr_column **keys) {
    const hr_delta_metadata *metadata = &self->destination->metadata;
    *rows = pick_columns(scratch, batch, self->file_columns, self->file_schema->field_count);
    const hr_batch values =
        pick_columns(scratch, batch, metadata->partition_columns, metadata->partition_count);
    if (scratch->failed) return false;
    *keys = hr_key_encode(scratch, values.columns, values.column_count, batch->rows);
    return *keys != NULL;
}

/* A batch's partitions. */
typedef struct few_partitions {
    hr_text keys[MOST_OPEN_FILES];
    uint64_t hashes[MOST_OPEN_FILES];
    uint32_t *rows[MOST_OPEN_FILES], row_counts[MOST_OPEN_FILES];
    size_t count;
} few_partitions;

/* False if their files can't all be open, or `scratch` has failed. */
static bool find_few(hr_delta_data_writer *self, const hr_column *keys, hr_arena *scratch,
                     few_partitions *out) {
    const uint64_t *hashes = hr_key_hash(scratch, keys);
    if (hashes == NULL) return false;
    size_t open_count = self->open_count;
    for (uint32_t row = 0; row < keys->length; row++) {
        const hr_text key = hr_column_text(keys, row);
        size_t at = 0;
        while (at < out->count &&
               (out->hashes[at] != hashes[row] || !hr_text_equal(out->keys[at], key)))
            at++;
        if (at == out->count) {
            open_count += find_file(self, key) == NULL;
            if (open_count > MOST_OPEN_FILES) return false;
            out->keys[out->count++] = key;
            out->hashes[at] = hashes[row];
            out->rows[at] = HR_ARENA_ARRAY(scratch, uint32_t, keys->length - row);
            if (out->rows[at] == NULL) return false;
        }
        out->rows[at][out->row_counts[at]++] = row;
    }
    return true;
}

static hr_status write_few(hr_delta_data_writer *self, hr_disk *disk, const few_partitions *few,
                           const hr_batch *rows, hr_arena *scratch, hr_error *err) {
    for (size_t i = 0; i < few->count; i++) {
        hr_batch part = *rows;
        if (few->count > 1 &&
            !hr_batch_gather(scratch, rows, few->rows[i], few->row_counts[i], &part))
            return HR_FAIL_MEMORY(err);
        HR_TRY(write_rows(self, disk, few->keys[i], &part, scratch, err));
    }
    return HR_OK;
}

/* False if out of memory. */
static bool hold_pile(hr_delta_data_writer *self) {
    if (self->pile.rows == 0) return true;
    hr_arena_reset(&self->copies);
    hr_batch piled, rows;
    const hr_column *keys;
    const bool is_done = hr_pile_finish(&self->pile, &piled) &&
                         split_columns(self, &piled, &self->copies, &rows, &keys) &&
                         hold(&self->held, keys, &rows, &self->copies);
    hr_pile_clear(&self->pile);
    return is_done;
}

hr_status hr_delta_data_write(hr_delta_data_writer *self, hr_disk *disk, const hr_batch *batch,
                              hr_arena *scratch, hr_error *err) {
    const hr_delta_metadata *metadata = &self->destination->metadata;
    if (metadata->partition_count == 0)
        return write_rows(self, disk, hr_text_of(""), batch, scratch, err);
    if (self->pile.rows == 0 && self->held.count == 0) {
        hr_batch rows;
        const hr_column *keys;
        few_partitions few = {0};
        if (!split_columns(self, batch, scratch, &rows, &keys)) return HR_FAIL_MEMORY(err);
        if (find_few(self, keys, scratch, &few))
            return write_few(self, disk, &few, &rows, scratch, err);
    }
    if (!hr_pile_add(&self->pile, metadata->schema, &hr_usage_all, batch) ||
        (self->pile.bytes >= COPY_BYTES && !hold_pile(self)))
        return HR_FAIL_MEMORY(err);
    return self->held.bytes < MOST_HELD_BYTES ? HR_OK
                                              : write_held(self, disk, MOST_OPEN_FILES, err);
}

hr_status hr_delta_data_finish(hr_delta_data_writer *self, hr_disk *disk, hr_buffer *files,
                               hr_error *err) {
    if (!hold_pile(self)) return HR_FAIL_MEMORY(err);
    HR_TRY(write_held(self, disk, 0, err));
    while (self->open_count > 0) HR_TRY(finish_file(self, disk, &self->files[0], err));
    HR_TRY(sync_folders(self, disk, err));
    HR_TRY(run_syncs(self, disk, err));
    hr_buffer_append(files, self->finished.data, self->finished.size);
    if (files->failed) return HR_FAIL_MEMORY(err);
    hr_buffer_free(&self->finished);
    hr_pile_free(&self->pile);
    hr_arena_free(&self->copies);
    return HR_OK;
}

void hr_delta_data_discard(const hr_delta_destination *destination, hr_disk *disk, hr_text files) {
    hr_arena arena = {0};
    hr_error ignored;
    hr_delta_pending list = {.partition_count = destination->metadata.partition_count};
    if (hr_delta_pending_decode_files(&arena, files, &list, &ignored) != HR_OK) list.file_count = 0;
    for (size_t i = 0; i < list.file_count; i++) {
        const char *path =
            hr_arena_printf(&arena, "%s/%s", destination->folder, list.files[i].path);
        if (path != NULL) (void)hr_disk_remove(disk, path, &ignored);
    }
    hr_arena_free(&arena);
}

void hr_delta_data_writer_free(hr_delta_data_writer *self, hr_disk *disk) {
    if (self == NULL) return;
    for (open_file *file = self->files; file < self->files + self->open_count; file++) {
        hr_error ignored;
        hr_parquet_writer_close(file->parquet, disk);
        if (file->path != NULL) (void)hr_disk_remove(disk, file->path, &ignored);
        hr_arena_free(&file->arena);
    }
    drop_syncs(self, disk);
    hr_delta_data_discard(self->destination, disk, hr_buffer_text(&self->finished));
    hr_buffer_free(&self->finished);
    hr_pile_free(&self->pile);
    hr_arena_free(&self->held.arena);
    hr_arena_free(&self->copies);
    hr_arena_free(&self->arena);
    hr_free(self);
}

static bool list_file_columns(hr_delta_data_writer *self) {
    const hr_delta_metadata *metadata = &self->destination->metadata;
    const uint32_t total = metadata->schema->field_count;
    hr_field *fields = HR_ARENA_ARRAY(&self->arena, hr_field, total);
    bool *is_partition = HR_ARENA_NEW(&self->arena, bool, total);
    self->file_columns = HR_ARENA_ARRAY(&self->arena, uint32_t, total);
    if (fields == NULL || is_partition == NULL || self->file_columns == NULL) return false;
    for (uint32_t i = 0; i < metadata->partition_count; i++)
        is_partition[metadata->partition_columns[i]] = true;
    uint32_t count = 0;
    for (uint32_t i = 0; i < total; i++) {
        if (is_partition[i]) continue;
        fields[count] = metadata->schema->fields[i];
        self->file_columns[count++] = i;
    }
    self->file_schema = hr_type_struct(&self->arena, fields, count);
    return self->file_schema != NULL;
}

hr_delta_data_writer *hr_delta_data_writer_new(hr_delta_destination *destination) {
    hr_delta_data_writer *self = HR_NEW(hr_delta_data_writer, 1);
    if (self == NULL) return NULL;
    self->destination = destination;
    if (list_file_columns(self)) return self;
    hr_delta_data_writer_free(self, NULL);
    return NULL;
}
