#include "io/delta/sink_options.h"

#include <strings.h>

#include "io/delta/schema.h"
#include "io/file/common.h"

#define OWNER "the delta sink"

static const char *const known[] = {
    "path", "tableName", "partitionBy", "mergeSchema", "compression", "maxRecordsPerFile", NULL};
/* Spark's other options. */
static const char *const unsupported[] = {"dataChange",
                                          "optimizeWrite",
                                          "overwriteSchema",
                                          "partitionOverwriteMode",
                                          "replaceWhere",
                                          "txnAppId",
                                          "txnVersion",
                                          "userMetadata",
                                          NULL};

/* Reads "a, b" from its end, so that the list is in order. */
static hr_status parse_names(hr_arena *arena, const hr_option *option, const hr_option **out,
                             hr_error *err) {
    char *text = hr_arena_string(arena, hr_text_of(option->value));
    if (text == NULL) return HR_FAIL_MEMORY(err);
    for (char *comma = text; comma != NULL;) {
        comma = strrchr(text, ',');
        char *name = comma != NULL ? comma + 1 : text;
        name += strspn(name, " `");
        for (char *end = name + strlen(name); end > name && strchr(" `", end[-1]) != NULL;)
            *--end = '\0';
        if (*name == '\0') return hr_option_refuse(option, "column names with commas between", err);
        *out = hr_option_push(arena, *out, name, "", option->place);
        if (*out == NULL) return HR_FAIL_MEMORY(err);
        if (comma != NULL) *comma = '\0';
    }
    return HR_OK;
}

static hr_status read_options(hr_arena *arena, const hr_option *options,
                              hr_delta_sink_config *config, hr_error *err) {
    HR_TRY(hr_options_refuse(options, unsupported, OWNER, err));
    HR_TRY(hr_options_check(options, known, OWNER, err));
    /* The kernel has turned tableName into a folder. */
    const hr_option *path = hr_option_find(options, "path");
    if ((path != NULL) == (config->folder != NULL)) {
        (void)HR_FAIL_QUERY(err, config->place, NULL,
                            OWNER " needs either the option \"path\" or \"tableName\"");
        return hr_error_hint(err, "Write USING delta OPTIONS (path = 'folder').");
    }
    if (path != NULL)
        HR_TRY(hr_file_parse_path(arena, path->value, path->place, &config->folder, err));
    const hr_option *names = hr_option_find(options, "partitionBy");
    if (names != NULL) HR_TRY(parse_names(arena, names, &config->partitioned_by, err));
    const hr_option *codec = hr_option_find(options, "compression");
    if (codec != NULL)
        HR_TRY(hr_parquet_codec_parse(codec->value, codec->place, &config->codec, err));
    HR_TRY(hr_option_int(options, "maxRecordsPerFile", 0, INT64_MAX, &config->file_rows, err));
    if (config->file_rows == 0) config->file_rows = INT64_MAX;
    return hr_option_bool(options, "mergeSchema", &config->merges_schema, err);
}

hr_status hr_delta_sink_check(const hr_option *options, HR_UNUSED const hr_option *settings,
                              hr_place place, hr_error *err) {
    hr_arena arena = {0};
    const hr_status status =
        read_options(&arena, options, &(hr_delta_sink_config){.place = place}, err);
    hr_arena_free(&arena);
    return status;
}

static hr_status match_partitioning(const hr_option *wanted, const hr_delta_metadata *metadata,
                                    hr_arena *arena, hr_error *err) {
    if (wanted == NULL) return HR_OK;
    const hr_place place = wanted->place;
    hr_buffer stored = {.arena = arena};
    bool is_same = true;
    for (uint32_t i = 0; i < metadata->partition_count; i++) {
        const char *name = metadata->schema->fields[metadata->partition_columns[i]].name;
        hr_buffer_printf(&stored, "%s%s", i > 0 ? ", " : "", name);
        is_same = is_same && wanted != NULL && strcasecmp(wanted->key, name) == 0;
        if (is_same) wanted = wanted->next;
    }
    if (is_same && wanted == NULL) return HR_OK;
    if (hr_buffer_terminate(&stored) == NULL) return HR_FAIL_MEMORY(err);
    (void)HR_FAIL_QUERY(err, place, "DELTA_METADATA_MISMATCH",
                        "partitionBy differs from the table's partition columns, which are (%s)",
                        stored.data);
    return hr_error_hint(err, "Leave partitionBy out, or write to a new table.");
}

static hr_status match_required(const hr_type *schema, const hr_delta_metadata *metadata,
                                hr_error *err) {
    for (uint32_t i = 0; i < metadata->schema->field_count; i++) {
        const char *name = metadata->schema->fields[i].name;
        if (metadata->is_required[i] && hr_type_find_field(schema, name, 0) == HR_NO_FIELD)
            return HR_FAIL_QUERY(err, hr_nowhere(), "DELTA_MISSING_NOT_NULL_COLUMN_VALUE",
                                 "the flow lacks the column \"%s\", which is NOT NULL", name);
    }
    return HR_OK;
}

hr_status hr_delta_sink_match(const hr_delta_sink_config *config, const hr_delta_metadata *metadata,
                              hr_arena *arena, const hr_delta_conformer **out, hr_error *err) {
    if (hr_delta_conformer_new(arena, config->schema, metadata->schema, config->merges_schema, out,
                               err) == HR_OK &&
        match_required(config->schema, metadata, err) == HR_OK &&
        match_partitioning(config->partitioned_by, metadata, arena, err) == HR_OK)
        return HR_OK;
    hr_error_prefix(err, "can't write the Delta table \"%s\": ", config->folder);
    return hr_error_locate(err, config->place);
}

/* Against the table that is there, or else as the table that will be created. */
static hr_status check_columns(const hr_delta_sink_config *config,
                               const hr_connector_context *caller, hr_arena *arena, hr_error *err) {
    hr_disk *disk = NULL;
    hr_delta_table *table = NULL;
    hr_delta_snapshot stored;
    hr_status status = hr_disk_open(HR_LOOP_EPOLL, &disk, err);
    if (status == HR_OK)
        status = caller != NULL
                     ? hr_delta_acquire(caller->shared, config->folder, caller->host,
                                        caller->loop_kind, &table, err)
                     : hr_delta_acquire(NULL, config->folder, NULL, HR_LOOP_EPOLL, &table, err);
    if (status == HR_OK) status = hr_delta_latest_writable(table, disk, arena, &stored, err);
    hr_delta_release(table);
    hr_disk_close(disk);
    if (status != HR_OK) return hr_error_locate(err, config->place);
    if (stored.version == HR_DELTA_NO_VERSION)
        return hr_delta_check_columns(config->schema, config->partitioned_by, config->place, err);
    HR_TRY(hr_file_check_distinct(config->schema, config->place, err));
    const hr_delta_conformer *conformer;
    HR_TRY(hr_delta_sink_match(config, &stored.metadata, arena, &conformer, err));
    if (!config->merges_schema) return HR_OK;
    const hr_type *merged = hr_delta_schema_widen(arena, stored.metadata.schema, config->schema);
    return merged == NULL ? HR_FAIL_MEMORY(err)
                          : hr_delta_check_columns(merged, NULL, config->place, err);
}

hr_status hr_delta_sink_bind(hr_sink_binding *binding, hr_error *err) {
    hr_delta_sink_config *config = HR_ARENA_NEW(binding->arena, hr_delta_sink_config, 1);
    if (config == NULL) return HR_FAIL_MEMORY(err);
    const hr_table *table = binding->table;
    *config = (hr_delta_sink_config){table != NULL ? table->folder : NULL, binding->place,
                                     binding->schema, .overwrites = binding->replaces};
    if (binding->replaces && table != NULL && table->schema != NULL) config->replaced = table;
    binding->config = config;
    binding->is_exactly_once = true;
    binding->takes_whole_batches = binding->replaces;
    HR_TRY(read_options(binding->arena, binding->options, config, err));
    if (hr_parquet_require("a Delta table", err) != HR_OK)
        return hr_error_locate(err, binding->place);
    /* The kernel defines its own tables. */
    return table != NULL && table->schema != NULL
               ? HR_OK
               : check_columns(config, binding->caller, binding->arena, err);
}
