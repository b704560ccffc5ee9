#include "io/delta/compaction.h"

#include <stdlib.h>

#include "io/delta/stats.h"
#include "io/formats/parquet/parquet.h"
#include "kernel/base/machine.h"

/* Tier 0 is the files under the first size, and each later tier is eight times as large. */
enum { FIRST_TIER_BYTES = 16 << 10, TIER_BITS = 3, FILES_FOR_MERGE = 16 };
/* A partition that has had no news for so long gets its tiers merged too. */
#define IDLE_US HR_DAY
enum { IDLE_FILES_FOR_MERGE = 4 };
/* A round starts no merge beyond these. */
enum { ROUND_FILES = 4096, ROUND_BYTES = 128 << 20 };
/* The application whose version changes when the rounds that have begun are made void. */
#define VOIDED_AT "headrace-voided-at"

typedef struct candidate {
    hr_delta_entry *entry;
    int tier;
} candidate;

typedef struct merge {
    size_t first, count;         /* Of the round's inputs. */
    hr_delta_file output;        /* Its path is NULL until the file may exist. */
    bool is_written, is_offered; /* Once it is offered to a commit, it may be in the table. */
} merge;

typedef struct pass {
    hr_delta_table *table;
    hr_disk *disk;
    hr_buffer *unreadable; /* Of entries' hashes. */
    hr_arena arena, batch;
    hr_delta_snapshot snapshot;
    hr_buffer inputs, merges;
    int64_t target_bytes, input_bytes;
    const hr_type *file_schema;
    hr_delta_writer writer;
    int64_t voided_at; /* As of the plan. */
    hr_buffer marks;
    bool is_beaten;
} pass;

static hr_delta_entry *input_at(const pass *self, size_t index) {
    return HR_BUFFER_ITEMS(&self->inputs, hr_delta_entry *)[index];
}

/* ---- Planning. The table is locked. ---- */

#define ORDER_BY(a, b) \
    if ((a) != (b)) return (a) < (b) ? -1 : 1

static int compare_candidates(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    ORDER_BY(a->entry->partition, b->entry->partition);
    ORDER_BY(a->tier, b->tier);
    ORDER_BY(a->entry->number, b->entry->number);
    return strcmp(a->entry->key, b->entry->key);
}

static bool is_full(const pass *self) {
    return self->input_bytes >= ROUND_BYTES ||
           HR_BUFFER_COUNT(&self->inputs, hr_delta_entry *) >= ROUND_FILES;
}

static void plan_tier(pass *self, const candidate *files, size_t count, size_t enough) {
    for (size_t taken; !is_full(self); files += taken, count -= taken) {
        int64_t bytes = 0;
        for (taken = 0; taken < HR_MIN(count, ROUND_FILES) && bytes < self->target_bytes; taken++)
            bytes += files[taken].entry->size_bytes;
        if (taken < enough && bytes < self->target_bytes) return;
        const merge planned = {HR_BUFFER_COUNT(&self->inputs, hr_delta_entry *), taken};
        hr_buffer_append(&self->merges, &planned, sizeof planned);
        for (size_t i = 0; i < taken; i++) hr_delta_hold(&self->inputs, files[i].entry);
        self->input_bytes += bytes;
    }
}

static void plan_partition(pass *self, candidate *files, size_t count) {
    int64_t newest_ms = INT64_MIN;
    for (size_t i = 0; i < count; i++) newest_ms = HR_MAX(newest_ms, files[i].entry->number);
    const bool is_idle = newest_ms < (hr_wall_us() - IDLE_US) / HR_MILLISECOND;
    if (is_idle) {
        for (size_t i = 0; i < count; i++) files[i].tier = 0;
        qsort(files, count, sizeof *files, compare_candidates);
    }
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && files[end].tier == files[first].tier) end++;
        plan_tier(self, files + first, end - first,
                  is_idle ? IDLE_FILES_FOR_MERGE : FILES_FOR_MERGE);
    }
}

static bool is_candidate(const pass *self, const hr_delta_entry *entry) {
    for (size_t i = 0; i < HR_BUFFER_COUNT(self->unreadable, uint32_t); i++)
        if (HR_BUFFER_ITEMS(self->unreadable, uint32_t)[i] == entry->hash) return false;
    return entry->is_plain && entry->size_bytes >= 0 && entry->size_bytes < self->target_bytes / 2;
}

static hr_status plan(pass *self, hr_error *err) {
    hr_delta_state *state = &self->table->log.state;
    if (!state->is_settled) return HR_OK;
    self->voided_at = hr_delta_state_app_version(state, VOIDED_AT);
    self->target_bytes = (int64_t)HR_MIN(state->policy.target_file_bytes, (uint64_t)1 << 30);
    candidate *files = HR_ARENA_ARRAY(&self->arena, candidate, state->sets[HR_DELTA_ADD].count);
    if (files == NULL) return HR_FAIL_MEMORY(err);
    size_t count = 0;
    HR_FOR_EACH_ENTRY (entry, &state->sets[HR_DELTA_ADD]) {
        if (!is_candidate(self, entry)) continue;
        int tier = 0;
        for (int64_t size = entry->size_bytes; size >= FIRST_TIER_BYTES; size >>= TIER_BITS) tier++;
        files[count++] = (candidate){entry, tier};
    }
    qsort(files, count, sizeof *files, compare_candidates);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && files[end].entry->partition == files[first].entry->partition) end++;
        plan_partition(self, files + first, end - first);
    }
    if (self->inputs.failed || self->merges.failed) return HR_FAIL_MEMORY(err);
    return self->merges.size > 0
               ? hr_delta_state_snapshot(state, false, &self->arena, &self->snapshot, err)
               : HR_OK;
}

/* ---- Rewriting ---- */

static hr_status prepare(pass *self, hr_error *err) {
    const hr_delta_metadata *metadata = &self->snapshot.metadata;
    hr_field *fields = HR_ARENA_ARRAY(&self->arena, hr_field, metadata->schema->field_count);
    if (fields == NULL) return HR_FAIL_MEMORY(err);
    uint32_t count = 0;
    for (uint32_t i = 0; i < metadata->schema->field_count; i++) {
        bool is_stored = true;
        for (uint32_t j = 0; j < metadata->partition_count; j++)
            is_stored &= metadata->partition_columns[j] != i;
        if (is_stored) fields[count++] = metadata->schema->fields[i];
    }
    self->file_schema = hr_type_struct(&self->arena, fields, count);
    if (self->file_schema == NULL) return HR_FAIL_MEMORY(err);
    return hr_machine_random(&self->writer.run, sizeof self->writer.run, err);
}

static hr_status read_input(pass *self, const hr_delta_entry *entry, hr_arena *arena,
                            hr_delta_file *out, hr_error *err) {
    const hr_tree *add = NULL;
    HR_TRY(hr_tree_parse(NULL, &self->batch, hr_delta_entry_body(entry), &add, err));
    return hr_delta_add_read(NULL, arena, &self->batch, add, &self->snapshot.metadata, out, err);
}

/* Only a hash has said so, until now. */
static hr_status check_partition(pass *self, const hr_delta_entry *entry,
                                 const hr_delta_file *output, hr_error *err) {
    hr_delta_file input;
    if (self->snapshot.metadata.partition_count > 0)
        HR_TRY(read_input(self, entry, &self->batch, &input, err));
    for (uint32_t i = 0; i < self->snapshot.metadata.partition_count; i++) {
        const char *a = input.partition_values[i], *b = output->partition_values[i];
        if (a == NULL || b == NULL ? a != b : strcmp(a, b) != 0)
            return HR_FAIL(err, HR_ERR_DATA, "\"%s\" is of another partition", entry->key);
    }
    return HR_OK;
}

/* `*is_readable` tells whose fault a failure is. */
static hr_status copy_rows(pass *self, const hr_delta_entry *entry, hr_parquet_writer *writer,
                           int64_t *rows, bool *is_readable, hr_error *err) {
    hr_parquet_reader *reader = NULL;
    const char *path = hr_delta_file_path(self->table, &self->batch, &(hr_delta_file){entry->key});
    hr_status status =
        path != NULL ? hr_parquet_open(self->disk, path, &reader, err) : HR_FAIL_MEMORY(err);
    if (status == HR_OK)
        status = hr_parquet_select(reader, self->file_schema, &hr_usage_all, 0, err);
    while (status == HR_OK) {
        hr_batch batch = {0};
        hr_arena_reset(&self->batch);
        status = hr_parquet_read(reader, self->disk, &self->batch, &batch, err);
        if (status != HR_OK || batch.rows == 0) break;
        *rows += batch.rows;
        status = hr_parquet_write(writer, self->disk, &batch, err);
        *is_readable = status != HR_OK;
    }
    hr_parquet_close(reader, self->disk);
    return status;
}

/* Leaves the merge unwritten, without failing, if it finds an input that can't be read. */
static hr_status fill_output(pass *self, merge *job, hr_parquet_writer *writer, hr_error *err) {
    int64_t rows = 0;
    for (size_t i = job->first; i < job->first + job->count; i++) {
        const hr_delta_entry *entry = input_at(self, i);
        bool is_readable = false;
        hr_status status = check_partition(self, entry, &job->output, err);
        if (status == HR_OK) status = copy_rows(self, entry, writer, &rows, &is_readable, err);
        /* So that it sorts where its rows did. */
        job->output.modified_ms = HR_MAX(job->output.modified_ms, entry->number);
        if (status == HR_OK) continue;
        if (is_readable || (status != HR_ERR_DATA && status != HR_ERR_IO)) return status;
        hr_buffer_append(self->unreadable, &entry->hash, sizeof entry->hash);
        if (self->table->host != NULL)
            hr_log(self->table->host, HR_LOG_WARNING, "compaction leaves a file out: %s",
                   err->message);
        return self->unreadable->failed ? HR_FAIL_MEMORY(err) : HR_OK;
    }
    uint64_t size_bytes = 0;
    HR_TRY(hr_parquet_finish(writer, self->disk, &size_bytes, err));
    HR_TRY(hr_delta_stats_of(writer, self->file_schema, rows, self->snapshot.metadata.properties,
                             &self->arena, &job->output.stats, err));
    job->output.size_bytes = (int64_t)size_bytes;
    job->is_written = true;
    return HR_OK;
}

/* The output goes beside the first input. */
static hr_status rewrite(pass *self, merge *job, hr_error *err) {
    hr_delta_file first;
    HR_TRY(read_input(self, input_at(self, job->first), &self->arena, &first, err));
    const char *slash = strrchr(first.path, '/');
    const int prefix_size = slash != NULL ? (int)(slash + 1 - first.path) : 0;
    char name[HR_DELTA_NAME_SIZE];
    hr_delta_file_name(self->writer, job->first, name);
    const char *folder =
        hr_arena_printf(&self->arena, "%s/%.*s", self->table->folder.data, prefix_size, first.path);
    const char *path = folder != NULL ? hr_arena_printf(&self->arena, "%s%s", folder, name) : NULL;
    if (path == NULL) return HR_FAIL_MEMORY(err);
    job->output = (hr_delta_file){path + self->table->folder.size + 1, first.partition_values};

    hr_parquet_writer *writer = NULL;
    hr_status status = hr_parquet_create(self->disk, path, self->file_schema, NULL, &writer, err);
    if (status == HR_OK) status = fill_output(self, job, writer, err);
    hr_parquet_writer_close(writer, self->disk);
    return status == HR_OK && job->is_written ? hr_disk_sync_folder(self->disk, folder, err)
                                              : status;
}

/* ---- Committing ---- */

static bool are_inputs_live(const pass *self, const merge *job, const hr_delta_state *state) {
    for (size_t i = job->first; i < job->first + job->count; i++)
        if (hr_delta_set_find(&state->sets[HR_DELTA_ADD], hr_text_of(input_at(self, i)->key)) ==
            NULL)
            return false;
    return true;
}

/* Says that the commit after `state` changes no rows. */
static void write_marks(const hr_delta_state *state, hr_buffer *actions) {
    hr_delta_txn_write(HR_DELTA_COMPACTED_AT, state->version + 1, actions);
    hr_delta_txn_write(HR_DELTA_CHANGED_AT, hr_delta_state_changed_version(state), actions);
}

static hr_status compose(void *context, hr_delta_state *state, int64_t now_ms, hr_buffer *actions,
                         hr_error *err) {
    pass *self = context;
    const size_t idle_size = actions->size;
    const bool is_void = hr_delta_state_app_version(state, VOIDED_AT) != self->voided_at;
    for (size_t index = 0; index < HR_BUFFER_COUNT(&self->merges, merge); index++) {
        merge *job = &HR_BUFFER_ITEMS(&self->merges, merge)[index];
        job->is_offered = job->is_written && !is_void && are_inputs_live(self, job, state);
        self->is_beaten |= job->is_written && !job->is_offered;
        if (!job->is_offered) continue;
        for (size_t i = job->first; i < job->first + job->count; i++) {
            const hr_tree *add = NULL;
            HR_TRY(hr_delta_state_parse(state, input_at(self, i), &add, err));
            hr_delta_remove_write(add, now_ms, false, actions);
        }
        hr_delta_add_write(&job->output, &self->snapshot.metadata, false, actions);
    }
    if (actions->size == idle_size) return HR_OK;
    /* After a lost race they are out of date, and so say nothing. New ones would take a new draft,
     * and among busy writers that would lose each race, with the table locked. */
    if (self->marks.size == 0) write_marks(state, &self->marks);
    hr_buffer_append(actions, self->marks.data, self->marks.size);
    return self->marks.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status run(pass *self, hr_error *err) {
    hr_delta_table *table = self->table;
    hr_turn_take(&table->lock);
    hr_status status = plan(self, err);
    hr_turn_give(&table->lock);
    if (status != HR_OK || self->merges.size == 0) return status;

    HR_TRY(prepare(self, err));
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self->merges, merge); i++)
        HR_TRY(rewrite(self, &HR_BUFFER_ITEMS(&self->merges, merge)[i], err));
    hr_turn_take(&table->lock);
    status = hr_delta_log_commit(&table->log, self->disk, "OPTIMIZE", compose, self, err);
    hr_turn_give(&table->lock);
    return status;
}

hr_status hr_delta_compact(hr_delta_table *table, hr_disk *disk, hr_buffer *unreadable,
                           hr_delta_round *outcome, hr_error *err) {
    pass self = {table, disk, unreadable};
    const hr_status status = run(&self, err);
    *outcome = status != HR_OK || self.merges.size == 0 ? HR_DELTA_ROUND_IDLE
               : self.is_beaten                         ? HR_DELTA_ROUND_BEATEN
                                                        : HR_DELTA_ROUND_WORKED;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self.merges, merge); i++) {
        const merge *job = &HR_BUFFER_ITEMS(&self.merges, merge)[i];
        if (job->output.path == NULL || job->is_offered) continue;
        /* What stays is swept later. */
        const char *path = hr_delta_file_path(table, &self.arena, &job->output);
        if (path != NULL) hr_disk_run(disk, &(hr_io){HR_IO_REMOVE, .path = path}, 1);
    }
    hr_turn_take(&table->lock);
    hr_delta_let_go(&self.inputs);
    hr_turn_give(&table->lock);
    hr_buffer_free(&self.merges);
    hr_buffer_free(&self.marks);
    hr_arena_free(&self.arena);
    hr_arena_free(&self.batch);
    return status;
}

static hr_status compose_voiding(HR_UNUSED void *context, hr_delta_state *state,
                                 HR_UNUSED int64_t now_ms, hr_buffer *actions, hr_error *err) {
    if (state->version == HR_DELTA_NO_VERSION) return HR_FAIL(err, HR_ERR_IO, "it was deleted");
    hr_delta_txn_write(VOIDED_AT, state->version + 1, actions);
    write_marks(state, actions);
    return HR_OK;
}

hr_status hr_delta_void_compactions(hr_delta_table *table, hr_disk *disk, hr_error *err) {
    hr_turn_take(&table->lock);
    const hr_status status =
        hr_delta_log_commit(&table->log, disk, "OPTIMIZE", compose_voiding, NULL, err);
    hr_turn_give(&table->lock);
    return status;
}
