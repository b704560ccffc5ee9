#include "io/file/sink_options.h"

#include "io/file/common.h"
#include "io/formats/json/options.h"

/* Each list ends with NULL. */
typedef struct option_names {
    const char *owner;
    const char *const *own;
    const char *const *unsupported; /* Spark's and Databricks' other options. */
} option_names;

static const option_names sink_names = {
    "the json sink",
    (const char *const[]){"path", NULL},
    (const char *const[]){"compression", "maxRecordsPerFile", "partitionBy", "retention", NULL},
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

static hr_status configure_sink(hr_arena *arena, const hr_option *options, const hr_type *schema,
                                hr_place place, hr_file_sink_config *config, hr_error *err) {
    const hr_option *of_format, *path = hr_option_find(options, "path");
    HR_TRY(split_options(arena, options, &sink_names, &of_format, err));
    if (path == NULL) {
        hr_error_set(err, HR_ERR_QUERY, place, NULL, "the json sink needs the option \"path\"");
        return hr_error_hint(err, "Write USING json OPTIONS (path = 'folder').");
    }
    HR_TRY(hr_file_parse_path(arena, path->value, path->place, &config->path, err));
    HR_TRY(hr_file_check_distinct(schema, place, err));
    if (hr_json_writer_new(arena, schema, of_format, &config->writer, err) != HR_OK)
        return hr_error_locate(err, place);
    return HR_OK;
}

hr_status hr_file_sink_check(const hr_option *options, HR_UNUSED const hr_option *settings,
                             hr_place place, hr_error *err) {
    static const hr_type no_columns = {.id = HR_STRUCT};
    hr_arena arena = {0};
    hr_file_sink_config config;
    const hr_status status = configure_sink(&arena, options, &no_columns, place, &config, err);
    hr_arena_free(&arena);
    return status;
}

hr_status hr_file_sink_bind(hr_sink_binding *binding, hr_error *err) {
    hr_file_sink_config *config = HR_ARENA_NEW(binding->arena, hr_file_sink_config, 1);
    if (config == NULL) return HR_FAIL_MEMORY(err);
    binding->config = config;
    binding->is_exactly_once = true;
    return configure_sink(binding->arena, binding->options, binding->schema, binding->place, config,
                          err);
}
