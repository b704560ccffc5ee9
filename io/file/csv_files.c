/* csv_files.c: CSV, by way of io/formats/csv. */
#include "io/file/records.h"
#include "io/formats/csv/decoder.h"

static bool is_plain_end(HR_UNUSED const void *decoder, char last) { return hr_ends_line(last); }

static hr_status read_head(const void *decoder, const hr_text_head *head, hr_arena *arena,
                           hr_text_layout *out, hr_error *err) {
    const hr_text text = head->text;
    const bool has_line_end = text.size > 0 && hr_ends_line(text.data[text.size - 1]);
    hr_csv_head found;
    HR_TRY(hr_csv_read_head(decoder, text, false, arena, &found, err));
    if (found.layout == NULL && head->is_all && (has_line_end || head->calm >= HR_CALM_QUIET)) {
        const hr_status status = hr_csv_read_head(decoder, text, true, arena, &found, err);
        /* Half a header suits no schema. */
        if (status == HR_ERR_DATA && !has_line_end && head->calm < HR_CALM_ABANDONED) return HR_OK;
        HR_TRY(status);
    }
    if (found.layout == NULL) return HR_OK;
    *out = (hr_text_layout){true,         hr_csv_has_line_records(decoder),
                            true,         hr_csv_line_separator(decoder),
                            found.size,   found.layout,
                            found.warning};
    return HR_OK;
}

static uint32_t split(const hr_text_layout *layout, hr_text text, bool is_final, int32_t *offsets) {
    size_t cursor = 0;
    const uint32_t count =
        hr_csv_split(layout->details, text, is_final, &cursor, offsets, HR_BATCH_ROWS);
    /* Reading has to go on at the start of a line, which is before its mark. */
    if (layout->has_line_records && !is_final && cursor >= HR_MARK_BYTES)
        offsets[count] -=
            (int32_t)hr_mark_size((hr_text){text.data + cursor - HR_MARK_BYTES, HR_MARK_BYTES});
    return count;
}

static hr_calm rest_needs(const hr_text_layout *layout, hr_text rest) {
    return hr_csv_is_cut(layout->details, rest) ? HR_CALM_ABANDONED : HR_CALM_QUIET;
}

static hr_status decode(const void *decoder, const hr_text_layout *layout, HR_UNUSED void **memory,
                        const hr_decode_input *input, hr_arena *arena, hr_decode_output *output,
                        hr_error *err) {
    return hr_csv_decode(decoder, layout->details, input, arena, output, err);
}

/* Databricks takes a header for granted only when it infers the schema. */
static bool add_defaults(hr_arena *arena, const hr_file_source_config *config,
                         const hr_option **options) {
    const char *header = config->has_given_schema ? NULL : "true";
    if (config->spelling == HR_READ_FILES && header == NULL) header = "auto";
    if (config->spelling == HR_SPARK_FILES) header = NULL;
    *options = config->format_options;
    return hr_option_default(arena, options, "header", header);
}

static hr_status bind(hr_arena *arena, hr_file_source_config *config, hr_error *err) {
    const hr_option *options;
    if (!add_defaults(arena, config, &options) ||
        !hr_option_default(arena, &options, "rescuedDataColumn", config->rescued_column))
        return HR_FAIL_MEMORY(err);
    const hr_csv_decoder *decoder;
    HR_TRY(hr_csv_file_decoder_new(arena, config->schema, options, &decoder, err));
    config->decoder = decoder;
    return HR_OK;
}

static hr_status add_sample(hr_inference *inference, HR_UNUSED const hr_option *options,
                            const hr_text_head *head, bool *needs_more, hr_error *err) {
    const hr_text text = head->text;
    hr_line_finder finder = {text};
    const size_t second_line = hr_find_next_line(&finder, 0, (hr_text){0});
    *needs_more =
        !head->is_all &&
        (second_line == 0 || hr_find_next_line(&finder, second_line, (hr_text){0}) == 0) &&
        text.size < HR_LONGEST_LINE_BYTES / 2;
    const bool is_final =
        head->is_all &&
        (head->calm >= HR_CALM_QUIET || (text.size > 0 && hr_ends_line(text.data[text.size - 1])));
    return *needs_more ? HR_OK : hr_inference_add(inference, text, is_final, err);
}

static hr_status infer(const hr_file_sample *sample, const hr_type **schema, hr_error *err) {
    const hr_file_source_config *config = sample->config;
    hr_arena *arena = sample->binding->arena;
    const hr_option *options;
    if (!add_defaults(arena, config, &options)) return HR_FAIL_MEMORY(err);
    hr_inference *inference;
    const bool infers_types = config->infers_types && config->spelling != HR_SPARK_FILES;
    HR_TRY(hr_csv_inference_new(arena, options, infers_types, &inference, err));
    return hr_text_infer(sample, inference, add_sample, schema, err);
}

const hr_file_format hr_csv_files = {
    "csv",
    (const char *const[]){"csv", "tsv", NULL},
    hr_csv_option_names,
    .infer = infer,
    .bind = bind,
    .reading = &hr_text_reading,
    .syntax = &(const hr_text_syntax){is_plain_end, read_head, split, rest_needs, decode, NULL,
                                      hr_csv_explain_malformed},
};
