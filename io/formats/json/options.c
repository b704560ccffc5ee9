#include "io/formats/json/options.h"

#include <strings.h>

static const char *const supported[] = {
    "mode",       "columnNameOfCorruptRecord", "ignoreNullFields",
    "dateFormat", "timestampFormat",           "timestampNTZFormat"};

/* Spark's other options, each with the one value that it may have here, if there is one. */
static const struct {
    const char *key, *value;
} fixed[] = {
    {"allowBackslashEscapingAnyCharacter", "false"},
    {"allowComments", "false"},
    {"allowNonNumericNumbers", "true"},
    {"allowNumericLeadingZeros", "false"},
    {"allowSingleQuotes", "true"},
    {"allowUnquotedControlChars", "false"},
    {"allowUnquotedFieldNames", "false"},
    {"dropFieldIfAllNull", "false"},
    {"enableDateTimeParsingFallback", NULL},
    {"encoding", "UTF-8"},
    {"inferTimestamp", "false"},
    {"lineSep", NULL},
    {"locale", "en-US"},
    {"maxNestingDepth", "1000"},
    {"maxNumLen", "1000"},
    {"multiLine", "false"},
    {"prefersDecimal", "false"},
    {"pretty", "false"},
    {"primitivesAsString", "false"},
    {"samplingRatio", "1.0"},
    {"singleVariantColumn", NULL},
    {"timeZone", "UTC"},
    {"writeNonAsciiCharacterAsCodePoint", "false"},
};

static hr_status check_keys(const hr_option *list, hr_error *err) {
    const char *known[HR_COUNT_OF(supported) + HR_COUNT_OF(fixed) + 1] = {NULL};
    memcpy(known, supported, sizeof supported);
    for (size_t i = 0; i < HR_COUNT_OF(fixed); i++) {
        known[HR_COUNT_OF(supported) + i] = fixed[i].key;
        const hr_option *option = hr_option_find(list, fixed[i].key);
        if (option == NULL) continue;
        if (fixed[i].value == NULL)
            return HR_FAIL_QUERY(err, option->place, "UNSUPPORTED_FEATURE",
                                 "the JSON option \"%s\" is not supported", fixed[i].key);
        if (strcasecmp(option->value, fixed[i].value) != 0)
            return HR_FAIL_QUERY(err, option->place, "UNSUPPORTED_FEATURE",
                                 "the JSON option \"%s\" is only supported at its default, \"%s\"",
                                 fixed[i].key, fixed[i].value);
    }
    return hr_options_check(list, known, "JSON", err);
}

static hr_status parse_mode(const hr_option *list, hr_json_options *out, hr_error *err) {
    static const char *const modes[] = {"PERMISSIVE", "FAILFAST", "DROPMALFORMED", NULL};
    int mode = 0;
    HR_TRY(hr_option_choice(list, "mode", modes, &mode, err));
    out->fail_fast = mode == 1;
    out->drops_malformed = mode == 2;
    return HR_OK;
}

void hr_json_option_names(hr_buffer *names) {
    hr_buffer_append(names, (const void *)supported, sizeof supported);
    for (size_t i = 0; i < HR_COUNT_OF(fixed); i++)
        hr_buffer_append(names, (const void *)&fixed[i].key, sizeof fixed[i].key);
}

hr_status hr_json_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                                hr_json_options *out, hr_error *err) {
    *out = (hr_json_options){
        .ignore_null_fields = true,
        .corrupt_column = hr_option_text(list, "columnNameOfCorruptRecord", "_corrupt_record")};
    HR_TRY(check_keys(list, err));
    HR_TRY(parse_mode(list, out, err));
    HR_TRY(hr_option_bool(list, "ignoreNullFields", &out->ignore_null_fields, err));

    const struct {
        const char *key;
        hr_type_id id;
        const hr_time_pattern **pattern;
    } formats[] = {{"dateFormat", HR_DATE, &out->date},
                   {"timestampFormat", HR_TIMESTAMP, &out->timestamp},
                   {"timestampNTZFormat", HR_TIMESTAMP_NTZ, &out->timestamp_ntz}};
    for (size_t i = 0; i < HR_COUNT_OF(formats); i++) {
        const hr_option *option = hr_option_find(list, formats[i].key);
        if (option != NULL && hr_time_pattern_new(arena, hr_text_of(option->value), formats[i].id,
                                                  use, formats[i].pattern, err) != HR_OK) {
            hr_error_prefix(err, "option \"%s\": ", formats[i].key);
            return hr_error_locate(err, option->place);
        }
    }
    return HR_OK;
}

const hr_time_pattern *hr_json_pattern_for(const hr_json_options *options, const hr_type *type) {
    switch (type->id) {
    case HR_DATE: return options->date;
    case HR_TIMESTAMP: return options->timestamp;
    case HR_TIMESTAMP_NTZ: return options->timestamp_ntz;
    default: return NULL;
    }
}
