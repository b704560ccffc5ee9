#include "io/file/options.h"

#include "io/file/common.h"
#include "io/formats/json/options.h"
#include "kernel/plan/function.h"

#define EXAMPLE "read_files('folder', format => 'json', schema => 'id BIGINT, name STRING')"

/* Each list ends with NULL. */
typedef struct option_names {
    const char *owner;
    const char *const *own;
    const char *const *unsupported; /* Spark's and Databricks' other options. */
} option_names;

static const option_names source_names = {
    "read_files",
    (const char *const[]){"path", "format", "schema", "maxFilesPerTrigger", "ignoreMissingFiles",
                          "recursiveFileLookup", NULL},
    (const char *const[]){"allowOverwrites",
                          "basePath",
                          "cleanSource",
                          "compression",
                          "fileNameOnly",
                          "fileNamePattern",
                          "ignoreCorruptFiles",
                          "includeExistingFiles",
                          "inferColumnTypes",
                          "latestFirst",
                          "maxBytesPerTrigger",
                          "maxFileAge",
                          "modifiedAfter",
                          "modifiedBefore",
                          "partitionColumns",
                          "pathGlobFilter",
                          "rescuedDataColumn",
                          "schemaEvolutionMode",
                          "schemaHints",
                          "schemaLocation",
                          NULL},
};

static bool is_among(const char *const *names, const char *name) {
    while (*names != NULL && strcasecmp(*names, name) != 0) names++;
    return *names != NULL;
}

/* Checks every name, and gives the options that are the format's. */
static hr_status split_options(hr_arena *arena, const hr_option *all, const option_names *names,
                               const hr_option **of_format, hr_error *err) {
    *of_format = NULL;
    for (const hr_option *option = all; option != NULL; option = option->next) {
        if (is_among(names->unsupported, option->key))
            return HR_FAIL_QUERY(err, option->place, "UNSUPPORTED_FEATURE",
                                 "the option \"%s\" of %s is not supported", option->key,
                                 names->owner);
        if (!is_among(names->own, option->key))
            *of_format = hr_option_copy(arena, *of_format, option);
    }
    hr_buffer known = {.arena = arena};
    const char *const *own = names->own;
    for (; *own != NULL; own++) hr_buffer_append(&known, (const void *)own, sizeof *own);
    hr_json_option_names(&known);
    hr_buffer_append(&known, (const void *)own, sizeof *own);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    return hr_options_check(all, HR_BUFFER_ITEMS(&known, const char *), names->owner, err);
}

static hr_status refuse_source(hr_place place, const char *error_class, const char *cause,
                               hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, place, error_class, "%s", cause);
    return hr_error_hint(err, "Write " EXAMPLE ".");
}

static hr_status bind_path(const hr_source_binding *binding, const char **path, hr_error *err) {
    const char *named = hr_option_text(binding->options, "path", NULL);
    if (binding->value_count + (named != NULL) != 1)
        return refuse_source(binding->place, "WRONG_NUM_ARGS.WITHOUT_SUGGESTION",
                             "read_files takes one path, and options by name", err);
    const char *given = named != NULL ? named : binding->values[0];
    if (strpbrk(given, "*?[{") == NULL)
        return hr_file_parse_path(binding->arena, given, binding->place, path, err);
    hr_error_set(err, HR_ERR_QUERY, binding->place, "UNSUPPORTED_FEATURE",
                 "a glob (a path with *, ?, [ or {) is not supported");
    return hr_error_hint(err, "Give a folder, all of whose files are read, or one file.");
}

static hr_status check_format(const hr_source_binding *binding, hr_error *err) {
    static const char *const others[] = {"avro",    "binaryFile", "csv", "orc",
                                         "parquet", "text",       "xml", NULL};
    const hr_option *format = hr_option_find(binding->options, "format");
    if (format == NULL)
        return refuse_source(binding->place, "UNSUPPORTED_FEATURE",
                             "read_files needs a format: detecting it is not supported", err);
    if (strcasecmp(format->value, "json") == 0) return HR_OK;
    if (!is_among(others, format->value)) return hr_option_refuse(format, "json", err);
    return HR_FAIL_QUERY(err, format->place, "UNSUPPORTED_FEATURE",
                         "the file format \"%s\" is not supported, only \"json\"", format->value);
}

static hr_status bind_schema(hr_source_binding *binding, hr_error *err) {
    const hr_option *ddl = hr_option_find(binding->options, "schema");
    if (ddl == NULL)
        return refuse_source(binding->place, "UNSUPPORTED_FEATURE",
                             "read_files needs a schema: inferring it is not supported", err);
    binding->schema = binding->sql->parse_schema(binding->sql, hr_text_of(ddl->value), ddl->place);
    if (binding->schema == NULL) return err->status;
    if (binding->schema->id != HR_STRUCT || binding->schema->field_count == 0)
        return refuse_source(ddl->place, "INVALID_SCHEMA.NON_STRUCT_TYPE",
                             "the schema of a file must be a list of columns", err);
    return hr_file_check_distinct(binding->schema, ddl->place, err);
}

hr_status hr_file_source_bind(hr_source_binding *binding, hr_error *err) {
    hr_file_source_config *config = HR_ARENA_NEW(binding->arena, hr_file_source_config, 1);
    if (config == NULL) return HR_FAIL_MEMORY(err);
    *config = (hr_file_source_config){.is_streaming = binding->streaming, .most_files = INT64_MAX};
    binding->config = config;
    const hr_option *options = binding->options, *of_format;
    HR_TRY(bind_path(binding, &config->path, err));
    HR_TRY(check_format(binding, err));
    HR_TRY(split_options(binding->arena, options, &source_names, &of_format, err));
    HR_TRY(bind_schema(binding, err));
    config->schema = binding->schema;
    HR_TRY(hr_option_int(options, "maxFilesPerTrigger", 1, INT32_MAX, &config->most_files, err));
    if (!binding->streaming) config->most_files = INT64_MAX; /* A batch has no triggers. */
    HR_TRY(hr_option_bool(options, "ignoreMissingFiles", &config->ignores_missing, err));
    bool is_recursive = true;
    HR_TRY(hr_option_bool(options, "recursiveFileLookup", &is_recursive, err));
    if (!is_recursive)
        return HR_FAIL_QUERY(err, binding->place, "UNSUPPORTED_FEATURE",
                             "recursiveFileLookup => false is not supported: nested folders are "
                             "always read");
    return hr_json_line_decoder_new(binding->arena, config->schema, of_format, &config->decoder,
                                    err);
}
