#include "kernel/pipeline/upkeep.h"

#include <strings.h>

#include "kernel/pipeline/storage.h"
#include "kernel/pipeline/validation.h"

/* Sets `*writes` if the checkpoint in `folder` is of a flow into the table `name`. */
static hr_status writes_table(const hr_pipeline *pipeline, hr_disk *disk, const char *folder,
                              const char *name, bool *writes, hr_error *err) {
    hr_store *store;

    HR_TRY(hr_store_open(disk, folder, HR_STORE_SALVAGE, pipeline->host, &store, err));
    const hr_manifest *stored = hr_store_current(store);
    *writes |= stored != NULL && strcasecmp(stored->target, name) == 0 &&
               strcmp(stored->sink, hr_pipeline_catalog(pipeline)->sink->name) == 0;
    hr_store_close(store);
    return HR_OK;
}

/* If the record was lost, a checkpoint can still vouch for the table. */
static hr_status check_unrecorded(hr_pipeline *pipeline, hr_disk *disk,
                                  const hr_pipeline_target *dataset, hr_error *err) {
    bool is_own = !dataset->stored.exists;
    HR_FOR_EACH_ITEM (size_t, index, &dataset->writers) {
        if (is_own) break;
        const char *folder = hr_pipeline_flow_at(pipeline, *index)->folder;
        HR_TRY(writes_table(pipeline, disk, folder, hr_target_name(dataset), &is_own, err));
    }
    if (is_own) return HR_OK;
    hr_error_set(
        err, HR_ERR_CHECKPOINT, dataset->statement->name.place, "TABLE_OR_VIEW_ALREADY_EXISTS",
        "\"%s\" holds a table that this pipeline did not declare before", dataset->table->folder);
    return hr_error_hint(err,
                         "Give the %s another name, or move that table away. To append to it, "
                         "declare a sink USING delta with the option tableName.",
                         hr_target_kind(dataset));
}

static hr_status check_recorded(const hr_pipeline_target *dataset,
                                const hr_recorded_dataset *recorded, hr_error *err) {
    const hr_table_facts *stored = &dataset->stored;
    const char *trouble = NULL;
    if (recorded->is_view != hr_target_is_view(dataset))
        trouble = recorded->is_view ? "was a materialized view" : "was a streaming table";
    else if (recorded->id[0] != '\0' && stored->exists && strcmp(recorded->id, stored->id) != 0)
        trouble = "has been replaced by another table";
    else if (recorded->id[0] != '\0' && !stored->exists && !recorded->is_view)
        trouble = "has been deleted, and its flows would not write its rows again";
    if (trouble == NULL || dataset->is_cleared) return HR_OK;
    hr_error_set(err, HR_ERR_CHECKPOINT, dataset->statement->name.place, NULL, "%s \"%s\" %s",
                 hr_target_kind(dataset), hr_target_name(dataset), trouble);
    return hr_error_hint(err, "Undo that; or rebuild it with --full-refresh %s.",
                         hr_target_name(dataset));
}

hr_status hr_upkeep_check(hr_pipeline *pipeline, hr_disk *disk, hr_error *err) {
    HR_FOR_EACH_TARGET (each, pipeline) {
        if (each->table == NULL) continue;
        HR_FOR_EACH_RECORDED (other, &pipeline->record)
            HR_TRY(hr_dataset_check_nesting(each, other->name, err));
        if (!hr_target_is_dataset(each)) continue;
        const hr_recorded_dataset *recorded =
            hr_record_dataset(&pipeline->record, hr_target_name(each));
        HR_TRY(recorded != NULL ? check_recorded(each, recorded, err)
                                : check_unrecorded(pipeline, disk, each, err));
        if (each->misfit == NULL) continue;
        *err = *each->misfit;
        return err->status;
    }
    return HR_OK;
}

hr_status hr_upkeep_begin(hr_pipeline *pipeline, hr_disk *disk, hr_error *err) {
    hr_record *record = &pipeline->record;
    HR_FOR_EACH_TARGET (each, pipeline) {
        if (!hr_target_is_dataset(each)) continue;
        hr_recorded_dataset *recorded = hr_record_dataset(record, hr_target_name(each));
        const hr_recorded_dataset added = {hr_target_name(each), hr_target_is_view(each), "",
                                           each->is_cleared};
        if (recorded == NULL) hr_buffer_append(&record->datasets, &added, sizeof added);
        if (recorded != NULL) recorded->must_clear = each->is_cleared;
        if (recorded != NULL && !each->stored.exists) recorded->id = "";
    }
    HR_FOR_EACH_FLOW (each, pipeline) {
        hr_recorded_flow *recorded = hr_record_flow(record, each->spec.name);
        if (recorded != NULL)
            recorded->memos = each->memos;
        else if (each->memos != NULL)
            hr_buffer_append(&record->flows, &(hr_recorded_flow){each->spec.name, each->memos},
                             sizeof *recorded);
    }
    return hr_record_save(disk, pipeline->engine.storage, record, err);
}

static bool is_declared(hr_pipeline *pipeline, const char *folder) {

    HR_FOR_EACH_FLOW (each, pipeline)
        if (each->folder != NULL && strcmp(each->folder, folder) == 0) return true;
    return false;
}

/* Appends the folder of each checkpoint whose flow is no longer declared, and a zero. */
static hr_status list_orphans(hr_pipeline *pipeline, hr_disk *disk, hr_buffer *out, hr_error *err) {
    hr_buffer folders = {.arena = &pipeline->arena};
    *out = folders;
    HR_TRY(hr_storage_list(disk, pipeline->engine.storage, &folders, err));
    HR_FOR_EACH_NAME (folder, &folders)
        if (!is_declared(pipeline, folder)) hr_buffer_append(out, folder, strlen(folder) + 1);
    return out->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* Were such a flow declared again, it would not write the rows that the table is losing. */
static hr_status forget_orphans(hr_pipeline *pipeline, hr_disk *disk, const char *table,
                                hr_error *err) {
    HR_TRY(hr_storage_finish_removal(disk, &pipeline->arena, pipeline->engine.storage, err));
    hr_buffer orphans;
    HR_TRY(list_orphans(pipeline, disk, &orphans, err));
    HR_FOR_EACH_NAME (folder, &orphans) {
        bool writes = false;
        HR_TRY(writes_table(pipeline, disk, folder, table, &writes, err));
        if (!writes) continue;
        HR_FOR_EACH_ITEM (hr_recorded_flow, each, &pipeline->record.flows) {
            const char *own =
                hr_storage_flow_folder(&pipeline->arena, pipeline->engine.storage, each->name);
            if (own != NULL && strcmp(own, folder) == 0) each->memos = NULL;
        }
        HR_TRY(
            hr_storage_remove_flow(disk, &pipeline->arena, pipeline->engine.storage, folder, err));
    }
    return HR_OK;
}

hr_status hr_upkeep_warn_of_renaming(hr_pipeline *pipeline, hr_disk *disk,
                                     const hr_pipeline_flow *flow, hr_error *err) {
    const hr_pipeline_target *table = flow->target;
    if (!hr_target_is_dataset(table) || hr_target_is_view(table) || table->is_cleared ||
        !table->stored.exists)
        return HR_OK;
    hr_buffer orphans;
    HR_TRY(list_orphans(pipeline, disk, &orphans, err));
    HR_FOR_EACH_NAME (folder, &orphans) {
        bool writes = false;
        HR_TRY(writes_table(pipeline, disk, folder, hr_target_name(table), &writes, err));
        if (!writes) continue;
        hr_log(pipeline->host, HR_LOG_WARNING,
               "flow \"%s\" is new, so it starts from the beginning; if it is the flow of \"%s\" "
               "under another name, \"%s\" gets its rows twice, which --full-refresh %s puts right",
               flow->spec.name, folder, hr_target_name(table), hr_target_name(table));
        break;
    }
    return HR_OK;
}

static hr_status define(hr_pipeline *pipeline, hr_disk *disk, hr_pipeline_target *dataset,
                        hr_error *err) {
    const hr_catalog_vtable *catalog = hr_pipeline_catalog(pipeline);
    hr_recorded_dataset *recorded = hr_record_dataset(&pipeline->record, hr_target_name(dataset));
    if (dataset->is_cleared) HR_TRY(forget_orphans(pipeline, disk, recorded->name, err));
    /* A view's rows and definition change together, at its next refresh. */
    if (!dataset->stored.exists || !recorded->is_view || !hr_target_is_view(dataset))
        HR_TRY(catalog->define(disk, dataset->table, dataset->is_cleared && dataset->stored.exists,
                               err));
    if (!dataset->stored.exists)
        HR_TRY(catalog->describe(disk, &pipeline->arena, dataset->table->folder, &dataset->stored,
                                 err));
    *recorded =
        (hr_recorded_dataset){recorded->name, hr_target_is_view(dataset), dataset->stored.id};
    return HR_OK;
}

/* A sink may take over a table that a dataset has left. */
static bool is_written(const hr_pipeline *pipeline, const char *name) {
    HR_FOR_EACH_TARGET (each, pipeline)
        if (each->table != NULL && strcasecmp(each->table->name, name) == 0) return true;
    return false;
}

static bool is_read(const hr_pipeline *pipeline, const char *name) {
    HR_FOR_EACH_FLOW (each, pipeline)
        HR_FOR_EACH_ITEM (hr_pipeline_read, read, &each->reads)
            if (strcasecmp(read->name.text, name) == 0) return true;
    return false;
}

hr_status hr_upkeep_finish(hr_pipeline *pipeline, hr_disk *disk, hr_error *err) {
    HR_FOR_EACH_TARGET (each, pipeline)
        if (hr_target_is_dataset(each) && define(pipeline, disk, each, err) != HR_OK)
            return hr_error_locate(err, each->statement->name.place);
    HR_TRY(hr_record_save(disk, pipeline->engine.storage, &pipeline->record, err));
    HR_FOR_EACH_RECORDED (each, &pipeline->record)
        if (!is_written(pipeline, each->name))
            hr_log(pipeline->host, HR_LOG_NOTICE,
                   "keeping the %s \"%s\", which is no longer declared%s",
                   each->is_view ? "materialized view" : "streaming table", each->name,
                   is_read(pipeline, each->name) ? "" : "; `headrace prune` deletes it");
    hr_buffer orphans;
    HR_TRY(list_orphans(pipeline, disk, &orphans, err));
    HR_FOR_EACH_NAME (folder, &orphans)
        hr_log(pipeline->host, HR_LOG_NOTICE,
               "keeping the checkpoint \"%s\", whose flow is no longer declared", folder);
    return HR_OK;
}

hr_status hr_upkeep_follow(hr_pipeline *pipeline, hr_disk *disk, hr_error *err) {
    HR_FOR_EACH_TARGET (each, pipeline)
        if (hr_target_is_dataset(each) && !each->stored.exists)
            HR_TRY(hr_pipeline_catalog(pipeline)->describe(
                disk, &pipeline->arena, each->table->folder, &each->stored, err));
    return HR_OK;
}

static hr_status prune_dataset(hr_pipeline *pipeline, hr_disk *disk, hr_recorded_dataset *recorded,
                               hr_error *err) {
    const hr_catalog_vtable *catalog = hr_pipeline_catalog(pipeline);
    const char *storage = pipeline->engine.storage, *name = recorded->name, *folder;
    hr_table_facts facts = {0};
    HR_TRY(
        hr_storage_table_folder(&pipeline->arena, storage, (hr_name){name}, false, &folder, err));
    /* Only a table that can be read, and is another, is spared: a damaged one has to go too. */
    if (catalog->describe(disk, &pipeline->arena, folder, &facts, err) == HR_ERR_MEMORY)
        return HR_ERR_MEMORY;
    const bool is_foreign =
        facts.exists && recorded->id[0] != '\0' && strcmp(facts.id, recorded->id) != 0;
    recorded->must_clear = true;
    HR_TRY(hr_record_save(disk, storage, &pipeline->record, err));
    HR_TRY(forget_orphans(pipeline, disk, name, err));
    if (!is_foreign) HR_TRY(catalog->drop(disk, folder, err));
    recorded->name = "";
    HR_TRY(hr_record_save(disk, storage, &pipeline->record, err));
    hr_log(pipeline->host, HR_LOG_NOTICE,
           is_foreign ? "keeping \"%s\": another table has taken its place" : "deleted \"%s\"",
           name);
    return HR_OK;
}

static hr_status prune(hr_pipeline *pipeline, hr_disk *disk, hr_error *err) {
    hr_record *record = &pipeline->record;
    const char *storage = pipeline->engine.storage;
    HR_TRY(hr_record_confirm(disk, storage, record, err));
    size_t pruned = 0;
    HR_FOR_EACH_RECORDED (each, record) {
        if (each->name[0] == '\0' || is_written(pipeline, each->name)) continue;
        if (is_read(pipeline, each->name)) {
            hr_log(pipeline->host, HR_LOG_NOTICE, "keeping \"%s\": the pipeline still reads it",
                   each->name);
            continue;
        }
        HR_TRY(prune_dataset(pipeline, disk, each, err));
        pruned++;
    }
    if (pruned == 0) hr_log(pipeline->host, HR_LOG_NOTICE, "there is nothing to prune");
    return HR_OK;
}

hr_status hr_upkeep_prune(hr_pipeline *pipeline, hr_error *err) {
    hr_file lock = HR_NO_FILE;
    if (pipeline->record.datasets.size == 0 || hr_pipeline_catalog(pipeline) == NULL) {
        hr_log(pipeline->host, HR_LOG_NOTICE, "there is nothing to prune: \"%s\" holds no dataset",
               pipeline->engine.storage);
        return HR_OK;
    }
    hr_error failure; /* What is passed over leaves `err` alone. */
    hr_status status = hr_storage_lock(pipeline->disk, &pipeline->arena, pipeline->engine.storage,
                                       &lock, &failure);
    if (status == HR_OK) status = prune(pipeline, pipeline->disk, &failure);
    hr_file_close(pipeline->disk, &lock);
    if (status != HR_OK) *err = failure;
    return status;
}
