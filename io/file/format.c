#include "io/file/format.h"

#include "kernel/data/scan.h"

static const hr_file_format *const formats[] = {&hr_json_files, &hr_csv_files, &hr_text_files,
                                                &hr_parquet_files};

hr_status hr_file_format_named(const hr_option *name, const hr_file_format **out, hr_error *err) {
    static const char *const others[] = {"avro", "binaryFile", "orc", "xml", "excel"};
    for (size_t i = 0; i < HR_COUNT_OF(others); i++)
        if (strcasecmp(name->value, others[i]) == 0)
            return HR_FAIL_QUERY(err, name->place, "UNSUPPORTED_FEATURE",
                                 "the file format \"%s\" is not supported", others[i]);
    if (strcasecmp(name->value, "delta") == 0) {
        (void)HR_FAIL_QUERY(err, name->place, "DELTA_INVALID_FORMAT",
                            "a Delta table is not read as files");
        return hr_error_hint(err, "Write read_delta('folder').");
    }
    const char *names[HR_COUNT_OF(formats) + 1] = {NULL};
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) names[i] = formats[i]->name;
    int index = 0;
    HR_TRY(hr_option_choice(name, name->key, names, &index, err));
    *out = formats[index];
    return HR_OK;
}

static const hr_file_format *find_by_extension(hr_text extension) {
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++)
        for (const char *const *known = formats[i]->extensions; *known != NULL; known++)
            if (hr_scan_is_word(extension, *known)) return formats[i];
    return NULL;
}

/* The last known one counts, so that of a compression is passed over. */
const hr_file_format *hr_file_format_of(const char *path) {
    const hr_file_format *format = NULL;
    for (const char *dot = hr_file_name(path); (dot = strchr(dot, '.')) != NULL;) {
        dot++;
        const hr_file_format *found = find_by_extension((hr_text){dot, strcspn(dot, ".")});
        if (found != NULL) format = found;
    }
    return format;
}

hr_status hr_file_excuse_corrupt(const hr_file_reader_context *context, hr_error *err) {
    if (!context->config->ignores_corrupt)
        return hr_error_hint(err,
                             "Replace or remove the file; or, to go on without the rest of it, "
                             "set ignoreCorruptFiles => true.");
    hr_log(context->connector->host, HR_LOG_WARNING, "flow \"%s\" ignores the rest of a file: %s",
           context->connector->flow, err->message);
    return HR_OK;
}

bool hr_file_copy_rows(hr_arena *arena, const hr_batch *batch, uint32_t first, uint32_t count,
                       hr_batch *out) {
    uint32_t *rows = HR_ARENA_ARRAY(arena, uint32_t, count);
    if (rows == NULL) return false;
    for (uint32_t i = 0; i < count; i++) rows[i] = first + i;
    return hr_batch_gather(arena, batch, rows, count, out);
}
