/* commit.c: writing through the handle. Whoever gets the lock commits the appends of all who wait
 * for it, so many flows share the cost of a commit and never race each other. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "io/delta/alter.h"
#include "io/delta/handle.h"
#include "io/delta/layout.h"
#include "io/delta/schema.h"
#include "io/delta/upkeep.h"

#define NAME_PREFIX "part-"
enum { ID_DIGITS = 16 };

void hr_delta_file_name(hr_delta_writer writer, uint64_t number, char name[HR_DELTA_NAME_SIZE]) {
    (void)snprintf(name, HR_DELTA_NAME_SIZE,
                   NAME_PREFIX "%016" PRIx64 "-%016" PRIx64 "-%06" PRIu64 ".parquet", writer.id,
                   writer.run, number);
}

bool hr_delta_file_writer(const char *name, hr_delta_writer *out) {
    const size_t run_at = strlen(NAME_PREFIX) + ID_DIGITS + 1, number_at = run_at + ID_DIGITS + 1;
    if (strlen(name) <= number_at) return false;
    *out = (hr_delta_writer){strtoull(name + strlen(NAME_PREFIX), NULL, 16),
                             strtoull(name + run_at, NULL, 16)};
    char again[HR_DELTA_NAME_SIZE];
    hr_delta_file_name(*out, strtoull(name + number_at, NULL, 10), again);
    return strcmp(name, again) == 0;
}

/* Maintenance, which only a writer sets off, needs the removed files that a reader leaves out. */
static void lock_for_writing(hr_delta_table *table) {
    hr_turn_take(&table->lock);
    if (table->log.state.kind_limit == HR_DELTA_KINDS) return;
    hr_delta_log_free(&table->log);
    table->log.state.kind_limit = HR_DELTA_KINDS;
}

hr_delta_claimant *hr_delta_find_claim(const hr_delta_table *table, uint64_t id) {
    HR_FOR_EACH_ITEM (hr_delta_claimant, each, &table->claims)
        if (each->writer.id == id) return each;
    return NULL;
}

/* False if out of memory. */
static bool put_claim(hr_delta_table *table, hr_delta_writer writer, const char *flow_folder) {
    hr_delta_claimant claim = {writer};
    hr_buffer_string(&claim.flow_folder, flow_folder);
    if (hr_buffer_terminate(&claim.flow_folder) == NULL ||
        hr_buffer_reserve(&table->claims, sizeof claim) == NULL) {
        table->claims.failed = false;
        hr_buffer_free(&claim.flow_folder);
        return false;
    }
    hr_delta_claimant *earlier = hr_delta_find_claim(table, writer.id);
    if (earlier == NULL) {
        hr_buffer_append(&table->claims, &claim, sizeof claim);
    } else {
        hr_buffer_free(&earlier->flow_folder);
        *earlier = claim;
    }
    return true;
}

hr_status hr_delta_claim(hr_delta_table *table, hr_delta_writer writer, const char *flow_folder,
                         hr_error *err) {
    HR_TRY(hr_delta_keep(table, err));
    lock_for_writing(table);
    const bool is_put = writer.id == 0 || put_claim(table, writer, flow_folder);
    hr_turn_give(&table->lock);
    if (!is_put) return HR_FAIL_MEMORY(err);
    hr_delta_upkeep_wake(table->upkeep, !writer.is_tidy);
    return HR_OK;
}

/* ---- Creating and widening ---- */

typedef struct preparation {
    hr_table wanted;
    bool adds_columns;
    hr_arena *arena;
} preparation;

static hr_status compose_preparation(void *context, hr_delta_state *state, int64_t now_ms,
                                     hr_buffer *actions, hr_error *err) {
    const preparation *self = context;
    hr_table wanted = self->wanted;
    if (state->version != HR_DELTA_NO_VERSION) {
        if (!self->adds_columns) return HR_OK;
        wanted = (hr_table){
            .schema = hr_delta_schema_widen(self->arena, state->metadata.schema, wanted.schema)};
        if (wanted.schema == NULL) return HR_FAIL_MEMORY(err);
        if (hr_type_equal(wanted.schema, state->metadata.schema)) return HR_OK;
    }
    HR_TRY(hr_delta_check_columns(wanted.schema, wanted.partitioned_by, hr_nowhere(), err));
    return hr_delta_alter(state, &wanted, true, now_ms, actions, err);
}

hr_status hr_delta_prepare(hr_delta_table *table, hr_disk *disk, const hr_type *schema,
                           const hr_option *partitioned_by, bool adds_columns, hr_arena *arena,
                           hr_delta_snapshot *out, hr_error *err) {
    preparation self = {{.schema = schema, .partitioned_by = partitioned_by}, adds_columns, arena};
    /* The writer's last run may have been on another machine, and none of its commits may be
     * missed: their numbers would be used again, and their files taken for orphans. */
    hr_delta_revalidate_log(disk, table->folder.data);
    lock_for_writing(table);
    hr_status status =
        hr_delta_log_commit(&table->log, disk, "ADD COLUMNS", compose_preparation, &self, err);
    if (status == HR_OK)
        status = hr_delta_state_snapshot(&table->log.state, false, arena, out, err);
    hr_turn_give(&table->lock);
    return hr_delta_name_table(table->folder.data, status, err);
}

/* ---- Appending and overwriting ---- */

/* It lives on its caller's stack. Once out of the queue, it is under the table's lock. */
typedef struct hr_delta_request {
    struct hr_delta_request *next;
    const hr_delta_write *write;
    hr_error *err;
    hr_status status;
    bool is_done;
} request;

static bool is_partitioned_alike(const hr_delta_metadata *stored,
                                 const hr_delta_metadata *written) {
    if (stored->partition_count != written->partition_count) return false;
    for (uint32_t i = 0; written->schema != NULL && i < stored->partition_count; i++)
        if (strcasecmp(stored->schema->fields[stored->partition_columns[i]].name,
                       written->schema->fields[written->partition_columns[i]].name) != 0)
            return false;
    return true;
}

static hr_status check_fit(const hr_delta_state *state, const hr_delta_write *write,
                           hr_error *err) {
    const hr_delta_metadata *stored = &state->metadata, *written = write->metadata;
    const char *change = NULL;
    if (state->version == HR_DELTA_NO_VERSION)
        change = "it was deleted";
    else if (written->id != NULL && strcmp(written->id, stored->id) != 0)
        change = "it was replaced by another";
    else if (write->definition != NULL)
        return HR_OK;
    else if (!is_partitioned_alike(stored, written))
        change = "its partitioning changed";
    else if (written->schema != NULL && !hr_delta_schema_covers(stored->schema, written->schema))
        change = "its columns changed";
    if (change == NULL) return HR_OK;
    hr_error_set(err, HR_ERR_IO, hr_nowhere(), "DELTA_METADATA_CHANGED",
                 "%s while rows were being written for it", change);
    return HR_ERR_IO;
}

static hr_status compose_writes(void *context, hr_delta_state *state, int64_t now_ms,
                                hr_buffer *actions, hr_error *err) {
    for (request *each = context; each != NULL; each = each->next) {
        const hr_delta_write *write = each->write;
        each->status = HR_OK;
        if (write->app_id != NULL &&
            hr_delta_state_app_version(state, write->app_id) >= write->app_version)
            continue;
        each->status = check_fit(state, write, each->err);
        if (each->status != HR_OK) continue;
        const hr_delta_metadata *metadata =
            write->definition != NULL ? write->metadata : &state->metadata;
        if (write->definition != NULL)
            HR_TRY(hr_delta_alter(state, write->definition, false, now_ms, actions, err));
        if (write->overwrites)
            HR_TRY(hr_delta_remove_all(state, state->policy.is_append_only, now_ms, actions, err));
        for (size_t i = 0; i < write->file_count; i++)
            hr_delta_add_write(&write->files[i], metadata, true, actions);
        if (write->app_id != NULL) hr_delta_txn_write(write->app_id, write->app_version, actions);
    }
    return HR_OK;
}

static void commit_group(hr_delta_table *table, hr_disk *disk, request *group) {
    hr_error err;
    const bool overwrites = group->write->overwrites;
    const hr_status status = hr_delta_log_commit(
        &table->log, disk, overwrites ? "WRITE" : "STREAMING UPDATE", compose_writes, group, &err);
    table->is_overwritten |= overwrites;
    for (request *each = group; each != NULL; each = each->next) {
        each->is_done = true;
        if (status == HR_OK) continue;
        each->status = status;
        *each->err = err;
    }
}

static bool has_app(const request *group, const char *app_id) {
    for (; group != NULL && app_id != NULL; group = group->next)
        if (group->write->app_id != NULL && strcmp(group->write->app_id, app_id) == 0) return true;
    return false;
}

/* Takes all that wait, but for a second one of the same application, which a commit can't hold. */
static request *take_group(hr_delta_table *table) {
    request *group = NULL, **end = &group;
    pthread_mutex_lock(&table->queue_lock);
    for (request **link = &table->queue, *each; (each = *link) != NULL;) {
        if (has_app(group, each->write->app_id)) {
            link = &each->next;
            continue;
        }
        *link = each->next;
        each->next = NULL;
        *end = each;
        end = &each->next;
    }
    pthread_mutex_unlock(&table->queue_lock);
    return group;
}

static void enqueue(hr_delta_table *table, request *added) {
    pthread_mutex_lock(&table->queue_lock);
    request **end = &table->queue;
    while (*end != NULL) end = &(*end)->next;
    *end = added;
    pthread_mutex_unlock(&table->queue_lock);
}

hr_status hr_delta_commit(hr_delta_table *table, hr_disk *disk, const hr_delta_write *write,
                          hr_error *err) {
    request own = {.write = write, .err = err};
    if (!write->overwrites) enqueue(table, &own);
    lock_for_writing(table);
    while (!own.is_done) commit_group(table, disk, write->overwrites ? &own : take_group(table));
    hr_turn_give(&table->lock);
    if (own.status == HR_OK) hr_delta_upkeep_wake(table->upkeep, false);
    return hr_delta_name_table(table->folder.data, own.status, err);
}
