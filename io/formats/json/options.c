#include "io/formats/json/options.h"

static const char *const supported[] = {"ignoreNullFields", NULL};

static const hr_fixed_option fixed[] = {
    {"allowBackslashEscapingAnyCharacter", "false"},
    {"allowComments", "false"},
    {"allowNonNumericNumbers", "true"},
    {"allowNumericLeadingZeros", "false"},
    {"allowSingleQuotes", "true"},
    {"allowUnquotedControlChars", "false"},
    {"allowUnquotedFieldNames", "false"},
    {"dropFieldIfAllNull", "false"},
    {"inferTimestamp", "false"},
    {"lineSep", NULL},
    {"maxNestingDepth", "1000"},
    {"maxNumLen", "1000"},
    {"multiLine", "false"},
    {"prefersDecimal", "false"},
    {"pretty", "false"},
    {"primitivesAsString", "false"},
    {"writeNonAsciiCharacterAsCodePoint", "false"},
    {NULL},
};

static const hr_option_set json_options = {"JSON", supported, fixed};

void hr_json_option_names(hr_buffer *names) { hr_option_set_names(&json_options, names); }

hr_status hr_json_options_parse(hr_arena *arena, const hr_option *list, hr_pattern_use use,
                                hr_json_options *out, hr_error *err) {
    HR_TRY(hr_format_options_parse(arena, &json_options, list, use, &out->shared, err));
    out->ignore_null_fields = true;
    return hr_option_bool(list, "ignoreNullFields", &out->ignore_null_fields, err);
}
