#include "io/formats/csv/options.h"

#include <strings.h>

#include "io/formats/csv/decoder.h"

static const char *const supported[] = {"sep",
                                        "delimiter",
                                        "quote",
                                        "escape",
                                        "comment",
                                        "header",
                                        "enforceSchema",
                                        "skipRows",
                                        "multiLine",
                                        "lineSep",
                                        "inferSchema",
                                        "preferDate",
                                        "nullValue",
                                        "emptyValue",
                                        "nanValue",
                                        "positiveInf",
                                        "negativeInf",
                                        "ignoreLeadingWhiteSpace",
                                        "ignoreTrailingWhiteSpace",
                                        "quoteAll",
                                        "escapeQuotes",
                                        NULL};

static const hr_fixed_option fixed[] = {
    {"charset", "UTF-8"},
    {"charToEscapeQuoteEscaping", NULL},
    {"columnPruning", "true"},
    {"maxCharsPerColumn", "-1"},
    {"maxColumns", "20480"},
    {"readerCaseSensitive", NULL},
    {"unescapedQuoteHandling", "STOP_AT_DELIMITER"},
    {NULL},
};

static const hr_option_set csv_options = {"CSV", supported, fixed};

void hr_csv_option_names(hr_buffer *names) { hr_option_set_names(&csv_options, names); }

/* An empty value turns the character off. */
static hr_status parse_character(const hr_option *list, const char *key, int *value,
                                 hr_error *err) {
    const hr_option *option = hr_option_find(list, key);
    if (option == NULL) return HR_OK;
    const char c = option->value[0];
    if (strlen(option->value) > 1 || (uint8_t)c >= 0x80 || c == '\n' || c == '\r')
        return hr_option_refuse(option, "one ASCII character, or empty for none", err);
    *value = c == '\0' ? HR_CSV_NONE : c;
    return HR_OK;
}

/* As in Spark, a backslash and a letter may stand for a tab and the like. */
static hr_status parse_separator(hr_arena *arena, const hr_option *list, hr_csv_options *out,
                                 hr_error *err) {
    static const char letters[] = "tbf\"'\\", meanings[] = "\t\b\f\"'\\";
    const hr_option *option = hr_option_find(list, "sep");
    if (option == NULL) option = hr_option_find(list, "delimiter");
    out->has_separator = option != NULL;
    hr_buffer separator = {.arena = arena};
    for (const char *at = option != NULL ? option->value : ","; *at != '\0'; at++) {
        const char *letter = at[0] == '\\' && at[1] != '\0' ? strchr(letters, at[1]) : NULL;
        hr_buffer_char(&separator, letter != NULL ? meanings[letter - letters] : *at);
        at += letter != NULL;
    }
    const char *text = hr_buffer_terminate(&separator);
    if (text == NULL) return HR_FAIL_MEMORY(err);
    const hr_csv_dialect *dialect = &out->dialect;
    const char taken[] = {'\n', '\r', dialect->line_ends[0], (char)dialect->quote, '\0'};
    out->dialect.separator = hr_text_of(text);
    if (separator.size > 0 && strpbrk(text, taken) == NULL) return HR_OK;
    if (option == NULL) option = hr_option_find(list, dialect->quote == ',' ? "quote" : "lineSep");
    return hr_option_refuse(
        option, "some text that sets the separator, the quote and the line end apart", err);
}

static hr_status parse_lines(const hr_option *list, bool is_for_files, hr_csv_options *out,
                             hr_error *err) {
    hr_csv_dialect *dialect = &out->dialect;
    bool is_multi_line = true;
    HR_TRY(hr_option_bool(list, "multiLine", &is_multi_line, err));
    const bool is_given = hr_option_find(list, "multiLine") != NULL;
    dialect->has_lines = is_for_files;
    dialect->most_quoted_bytes = !is_multi_line ? 0 : is_given ? INT32_MAX : HR_CSV_QUOTED_BYTES;
    dialect->prefers_escape = (is_given && is_multi_line) || hr_option_find(list, "escape") != NULL;

    const hr_option *option = hr_option_find(list, "lineSep");
    out->line_end = hr_text_of(option != NULL ? option->value : "\n");
    const char first = out->line_end.data[0];
    if (option != NULL && (out->line_end.size != 1 || first == dialect->quote) &&
        strcmp(option->value, "\r\n") != 0)
        return hr_option_refuse(option, "one ASCII character other than the quote, or CR and LF",
                                err);
    const bool is_usual = first == '\n' || first == '\r';
    dialect->line_ends[0] = (char)(is_usual ? '\n' : first);
    dialect->line_ends[1] = (char)(is_usual ? '\r' : first);
    return HR_OK;
}

static hr_status parse_flags(const hr_option *list, hr_csv_options *out, hr_error *err) {
    bool enforces_schema = false, infers_schema = false;
    const struct {
        const char *key;
        bool *value;
    } flags[] = {{"header", &out->has_header},
                 {"preferDate", &out->prefers_date},
                 {"quoteAll", &out->quotes_all},
                 {"escapeQuotes", &out->escapes_quotes},
                 {"ignoreLeadingWhiteSpace", &out->dialect.trims_leading},
                 {"ignoreTrailingWhiteSpace", &out->dialect.trims_trailing},
                 {"enforceSchema", &enforces_schema},
                 {"inferSchema", &infers_schema}};
    out->guesses_header = strcasecmp(hr_option_text(list, "header", ""), "auto") == 0;
    out->has_header = out->guesses_header;
    for (size_t i = out->guesses_header; i < HR_COUNT_OF(flags); i++)
        HR_TRY(hr_option_bool(list, flags[i].key, flags[i].value, err));
    if (hr_option_find(list, "enforceSchema") != NULL)
        out->matching = enforces_schema ? HR_CSV_BY_POSITION : HR_CSV_BY_NAME;
    return hr_option_int(list, "skipRows", 0, INT32_MAX, &out->skipped_rows, err);
}

hr_status hr_csv_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                               bool is_for_files, hr_csv_options *out, hr_error *err) {
    const bool writes = use == HR_PATTERN_FORMAT;
    *out = (hr_csv_options){.dialect = {.quote = '"',
                                        .escape = '\\',
                                        .comment = writes ? '#' : HR_CSV_NONE,
                                        .trims_leading = writes,
                                        .trims_trailing = writes},
                            .prefers_date = true,
                            .escapes_quotes = true};
    HR_TRY(hr_format_options_parse(arena, &csv_options, list, use, &out->shared, err));
    HR_TRY(parse_character(list, "quote", &out->dialect.quote, err));
    HR_TRY(parse_character(list, "escape", &out->dialect.escape, err));
    HR_TRY(parse_character(list, "comment", &out->dialect.comment, err));
    if (out->dialect.escape == HR_CSV_NONE) out->dialect.escape = out->dialect.quote;
    HR_TRY(parse_lines(list, is_for_files, out, err));
    HR_TRY(parse_separator(arena, list, out, err));
    HR_TRY(parse_flags(list, out, err));
    /* Spark writes "" whatever the quote is, which in a file would be read back as those two. */
    const char quote = (char)(is_for_files ? out->dialect.quote : '"');
    const char two_quotes[] = {quote, quote, '\0'};
    const bool quotes_empty = writes && out->dialect.quote != HR_CSV_NONE;
    const struct {
        const char *key, *fallback;
        hr_text *value;
    } texts[] = {{"nullValue", "", &out->null_value},
                 {"emptyValue", quotes_empty ? two_quotes : "", &out->empty_value},
                 {"nanValue", "NaN", &out->nan_value},
                 {"positiveInf", "Inf", &out->positive_infinity},
                 {"negativeInf", "-Inf", &out->negative_infinity}};
    for (size_t i = 0; i < HR_COUNT_OF(texts); i++) {
        const hr_text given = hr_text_of(hr_option_text(list, texts[i].key, texts[i].fallback));
        *texts[i].value = (hr_text){hr_arena_string(arena, given), given.size};
    }
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
