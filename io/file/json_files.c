/* json_files.c: JSON Lines, and files of documents: objects over any number of lines, on their own
 * or as the elements of an array. */
#include "io/file/records.h"
#include "io/formats/csv/scan.h"
#include "io/formats/json/decoder.h"
#include "io/formats/json/options.h"
#include "io/formats/json/syntax.h"

/* A first line that is an array is a line like any other up to this size, and then a document. */
#define LONGEST_ARRAY_LINE_BYTES ((size_t)1 << 20)

typedef struct json_reading {
    const hr_json_decoder *decoder;
    bool is_multi_line;
} json_reading;

/* ---- Finding records ---- */

/* After the string that starts at `at`. One that is not closed ends with its line. */
static inline size_t pass_string(hr_text text, size_t at) {
    const char quote = text.data[at++];
    const hr_csv_stops stops = {{hr_csv_spread(quote), hr_csv_spread('\\'), hr_csv_spread('\n')}};
    while (at < text.size) {
        const uint64_t found = hr_csv_match(text.data + at, &stops, 3);
        at += found != 0 ? (size_t)__builtin_ctzll(found) : sizeof(hr_csv_block);
        if (found == 0) continue;
        if (at >= text.size || text.data[at] != '\\') break;
        at += 2;
    }
    return HR_MIN(at + 1, text.size);
}

/* After the object or array that starts at `at`, or 0 if it has not ended. If `resyncs`, it also
 * ends before an object that can't be part of it, so that a lost brace spoils only one record. */
static size_t pass_brackets(hr_text text, size_t at, bool resyncs) {
    size_t depth = 0, arrays = 0;
    for (char last = ':'; at < text.size;) {
        const char c = text.data[at];
        if (c == '{' && resyncs && arrays == 0 && last != ':') return at;
        at = c == '"' || c == '\'' ? pass_string(text, at) : at + 1;
        if ((uint8_t)c > ' ') last = c;
        if ((c | 0x20) == '{') {
            depth++;
            arrays += c == '[';
        } else if ((c | 0x20) == '}') {
            if (--depth == 0) return at;
            arrays -= c == ']' && arrays > 0;
        }
    }
    return 0;
}

static hr_text trim_start(hr_text text) {
    hr_scan_skip(&text, hr_mark_size(text));
    while (text.size > 0 && hr_json_is_blank(text.data[0])) hr_scan_skip(&text, 1);
    return text;
}

static bool is_left_open(hr_text text) {
    return text.size > 0 && hr_json_opens(text.data[0]) && pass_brackets(text, 0, false) == 0;
}

/* A file has documents if its first line breaks off where a printer would, and what follows is not
 * simply the next record. More text never changes the answer. */
static hr_text_layout layout_of(const hr_text_head *head, bool is_multi_line) {
    const hr_text_layout documents = {true}, lines = {true, true}, unknown = {false};
    const hr_text_layout so_far = head->is_all && head->calm >= HR_CALM_ABANDONED ? lines : unknown;
    if (is_multi_line) return documents;
    hr_line_finder finder = {trim_start(head->text)};
    hr_text rest = finder.text;
    if (rest.size == 0 || hr_may_become_mark(head->text)) return head->is_all ? lines : unknown;
    const size_t size = hr_find_line_end(&finder, 0);
    const hr_text first =
        hr_scan_trim((hr_text){rest.data, HR_MIN(size, LONGEST_ARRAY_LINE_BYTES)});
    if (!is_left_open(first)) return lines;
    const bool is_array = first.data[0] == '[';
    if (size >= LONGEST_ARRAY_LINE_BYTES) return is_array ? documents : lines;
    if (size == rest.size) return head->is_all ? lines : unknown;
    const char last = first.data[first.size - 1];
    const bool goes_on = hr_json_opens(last) || last == ',' || last == ':';
    if (!goes_on && !is_array) return lines;
    hr_scan_skip(&rest, size);
    while (rest.size > 0 && hr_ends_line(rest.data[0])) hr_scan_skip(&rest, 1);
    if (trim_start(rest).size == 0) return so_far;
    const char next = trim_start(rest).data[0];
    if (is_array) return goes_on || next == ',' || next == ']' ? documents : lines;
    return rest.data[0] != '{' ? documents : lines;
}

static bool is_blank(const char *text, size_t from, size_t end) {
    while (from < end && (text[from] == ' ' || text[from] == '\t')) from++;
    return from == end;
}

/* A record runs up to the next, so it takes in line ends and blank lines. */
static uint32_t split_lines(hr_text text, bool is_final, int32_t *offsets) {
    hr_line_finder finder = {text};
    uint32_t count = 0;
    size_t at = 0;
    while (count < HR_BATCH_ROWS && at < text.size) {
        size_t start = at;
        const size_t end = hr_find_line_end(&finder, at);
        if (end == text.size && !is_final) break;
        at = HR_MIN(end + 1, text.size);
        if (HR_UNLIKELY(text.data[start] != '{')) {
            /* Files that were joined have marks in the middle. */
            start += hr_mark_size((hr_text){text.data + start, end - start});
            if (is_blank(text.data, start, end)) continue;
        }
        offsets[count++] = (int32_t)start;
    }
    offsets[count] = (int32_t)at;
    return count;
}

/* Passes over all that may lie between two objects, so that reading can go on before any. */
static size_t pass_punctuation(hr_text text, size_t at) {
    for (; at < text.size; at++) {
        const char c = text.data[at];
        if (hr_json_is_blank(c) || c == ',' || c == '[' || c == ']') continue;
        if (hr_mark_size((hr_text){text.data + at, text.size - at}) == 0) break;
        at += HR_MARK_BYTES - 1;
    }
    return at;
}

/* After what is no object, and so makes a malformed record; or 0 if it has not ended. */
static size_t pass_stray(hr_text text, size_t at) {
    do at = text.data[at] == '"' ? pass_string(text, at) : at + 1;
    while (at < text.size && (text.data[at] == '\0' || strchr(",]{\r\n", text.data[at]) == NULL));
    return at < text.size ? at : 0;
}

static uint32_t split_documents(hr_text text, bool is_final, int32_t *offsets) {
    uint32_t count = 0;
    size_t at = pass_punctuation(text, 0);
    while (count < HR_BATCH_ROWS && at < text.size) {
        const size_t end =
            text.data[at] == '{' ? pass_brackets(text, at, true) : pass_stray(text, at);
        if (end == 0 && !is_final) break;
        offsets[count++] = (int32_t)at;
        at = end == 0 ? text.size : pass_punctuation(text, end);
    }
    offsets[count] = (int32_t)at;
    return count;
}

static uint32_t split(const hr_text_layout *layout, hr_text text, bool is_final, int32_t *offsets) {
    return layout->has_line_records ? split_lines(text, is_final, offsets)
                                    : split_documents(text, is_final, offsets);
}

/* A last line is read at once if nothing that may follow can change its rows: it is a closed object
 * or array, or it can never be one. */
static hr_calm rest_needs(const hr_text_layout *layout, hr_text rest) {
    const hr_text value = trim_start(rest);
    const bool waits = !layout->has_line_records || hr_may_become_mark(rest) || value.size == 0 ||
                       is_left_open(value);
    return waits ? HR_CALM_FINAL : HR_CALM_NONE;
}

static bool is_plain_end(HR_UNUSED const void *decoder, HR_UNUSED char last) { return true; }

static hr_status read_head(const void *decoder, const hr_text_head *head, HR_UNUSED hr_arena *arena,
                           hr_text_layout *out, HR_UNUSED hr_error *err) {
    *out = layout_of(head, ((const json_reading *)decoder)->is_multi_line);
    return HR_OK;
}

/* ---- Decoding ---- */

/* Appends a record of a file of documents as one line, without the punctuation after it. */
static void append_as_line(hr_buffer *out, hr_text record) {
    const size_t end =
        record.data[0] == '{' ? pass_brackets(record, 0, true) : pass_stray(record, 0);
    record = hr_scan_trim((hr_text){record.data, end > 0 ? end : record.size});
    for (size_t i = 0; i < record.size; i++)
        hr_buffer_char(out, (char)(hr_ends_line(record.data[i]) ? ' ' : record.data[i]));
    hr_buffer_char(out, '\n');
}

static hr_status decode(const void *reading, const hr_text_layout *layout, void **parser,
                        const hr_decode_input *input, hr_arena *arena, hr_decode_output *output,
                        hr_error *err) {
    const hr_json_decoder *decoder = ((const json_reading *)reading)->decoder;
    if (*parser == NULL) *parser = hr_json_parser_new();
    if (*parser == NULL) return HR_FAIL_MEMORY(err);
    HR_TRY(hr_json_decode(decoder, *parser, input, arena, output, err));
    if (layout->has_line_records || output->malformed_rows == 0) return HR_OK;

    /* The corrupt-record column gets a line, so each document has to be one. */
    const uint32_t count = input->records->length;
    hr_builder *lines = hr_builder_new(arena, hr_type_of(HR_STRING), &hr_usage_all, count);
    if (lines == NULL) return HR_FAIL_MEMORY(err);
    for (uint32_t i = 0; i < count; i++) {
        append_as_line(&lines->bytes, hr_column_text(input->records, i));
        hr_builder_end_bytes(lines);
    }
    hr_decode_input again = *input;
    again.records = hr_builder_finish(lines);
    if (again.records == NULL) return HR_FAIL_MEMORY(err);
    return hr_json_decode(decoder, *parser, &again, arena, output, err);
}

static void free_parser(void *parser) { hr_json_parser_free(parser); }

/* ---- Binding ---- */

static hr_status decoder_options(hr_arena *arena, const hr_file_source_config *config,
                                 bool *is_multi_line, const hr_option **out, hr_error *err) {
    *out = NULL;
    for (const hr_option *option = config->format_options; option != NULL; option = option->next)
        if (strcasecmp(option->key, "multiLine") != 0) *out = hr_option_copy(arena, *out, option);
    if (arena->failed) return HR_FAIL_MEMORY(err);
    return hr_option_bool(config->format_options, "multiLine", is_multi_line, err);
}

static hr_status bind(hr_arena *arena, hr_file_source_config *config, hr_error *err) {
    json_reading *reading = HR_ARENA_NEW(arena, json_reading, 1);
    if (reading == NULL) return HR_FAIL_MEMORY(err);
    config->decoder = reading;
    const hr_option *options;
    HR_TRY(decoder_options(arena, config, &reading->is_multi_line, &options, err));
    if (!hr_option_default(arena, &options, "rescuedDataColumn", config->rescued_column))
        return HR_FAIL_MEMORY(err);
    return hr_json_line_decoder_new(arena, config->schema, options, &reading->decoder, err);
}

static hr_status add_documents(hr_inference *inference, hr_text text, bool is_final,
                               bool *needs_more, hr_error *err) {
    hr_buffer lines = {0};
    int32_t offsets[HR_BATCH_ROWS + 1];
    for (uint32_t count; (count = split_documents(text, is_final, offsets)) > 0;) {
        for (uint32_t i = 0; i < count; i++)
            append_as_line(
                &lines, (hr_text){text.data + offsets[i], (size_t)(offsets[i + 1] - offsets[i])});
        hr_scan_skip(&text, (size_t)offsets[count]);
    }
    hr_buffer_reserve(&lines, HR_PADDING);
    *needs_more = lines.size == 0;
    const hr_status status = lines.failed
                                 ? HR_FAIL_MEMORY(err)
                                 : hr_inference_add(inference, hr_buffer_text(&lines), true, err);
    hr_buffer_free(&lines);
    return status;
}

static hr_status add_sample(hr_inference *inference, const hr_option *options,
                            const hr_text_head *head, bool *needs_more, hr_error *err) {
    bool is_multi_line = false;
    HR_TRY(hr_option_bool(options, "multiLine", &is_multi_line, err));
    const hr_text_layout layout = layout_of(head, is_multi_line);
    const bool is_final = head->calm == HR_CALM_FINAL;
    if (layout.is_known && !layout.has_line_records)
        return add_documents(inference, head->text, is_final, needs_more, err);
    hr_line_finder finder = {trim_start(head->text)};
    *needs_more =
        !layout.is_known || (!head->is_all && hr_find_line_end(&finder, 0) == finder.text.size);
    return *needs_more ? HR_OK : hr_inference_add(inference, head->text, is_final, err);
}

static hr_status infer(const hr_file_sample *sample, const hr_type **schema, hr_error *err) {
    hr_arena *arena = sample->binding->arena;
    const hr_option *options;
    hr_inference *inference;
    HR_TRY(decoder_options(arena, sample->config, &(bool){false}, &options, err));
    HR_TRY(hr_json_inference_new(arena, options, sample->config->infers_types, &inference, err));
    return hr_text_infer(sample, inference, add_sample, schema, err);
}

const hr_file_format hr_json_files = {
    "json",
    (const char *const[]){"json", "jsonl", "ndjson", NULL},
    hr_json_option_names,
    .infer = infer,
    .bind = bind,
    .reading = &hr_text_reading,
    .syntax = &(const hr_text_syntax){is_plain_end, read_head, split, rest_needs, decode,
                                      free_parser, hr_json_explain_malformed},
};
