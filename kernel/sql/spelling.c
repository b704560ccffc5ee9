#include "kernel/sql/spelling.h"

#include "kernel/data/display.h"

static void spell_string(hr_buffer *out, hr_text text) {
    hr_buffer_char(out, '\'');
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (c == '\n')
            hr_buffer_string(out, "\\n");
        else if ((unsigned char)c < ' ')
            hr_buffer_printf(out, "\\u%04X", (unsigned)c);
        else
            hr_buffer_printf(out, "%s%c", c == '\'' || c == '\\' ? "\\" : "", c);
    }
    hr_buffer_char(out, '\'');
}

void hr_spell_literal(hr_buffer *out, const hr_column *value, bool quoted) {
    const hr_type_id id = value->type->id;
    if (!hr_column_is_valid(value, 0)) {
        hr_buffer_string(out, "NULL");
    } else if (id == HR_STRING && quoted) {
        spell_string(out, hr_column_text(value, 0));
    } else if (id == HR_BINARY) {
        const hr_text bytes = hr_column_text(value, 0);
        hr_buffer_string(out, "X'");
        for (size_t i = 0; i < bytes.size; i++)
            hr_buffer_printf(out, "%02X", (unsigned char)bytes.data[i]);
        hr_buffer_char(out, '\'');
    } else if (id == HR_DATE || id == HR_TIMESTAMP || id == HR_TIMESTAMP_NTZ) {
        hr_buffer_string(out, id == HR_DATE        ? "DATE '"
                              : id == HR_TIMESTAMP ? "TIMESTAMP '"
                                                   : "TIMESTAMP_NTZ '");
        hr_format_value(out, value, 0);
        hr_buffer_char(out, '\'');
    } else {
        hr_format_value(out, value, 0);
    }
}

#define INFIX(symbol) \
    { symbol, "(", " " symbol " ", ")" }

static const hr_spelling spellings[] = {
    INFIX("+"),
    INFIX("-"),
    INFIX("*"),
    INFIX("/"),
    INFIX("%"),
    INFIX("div"),
    INFIX("&"),
    INFIX("|"),
    INFIX("^"),
    INFIX("<<"),
    INFIX(">>"),
    INFIX(">>>"),
    INFIX("="),
    INFIX("!="),
    INFIX("<"),
    INFIX("<="),
    INFIX(">"),
    INFIX(">="),
    INFIX("<=>"),
    {"and", "(", " AND ", ")"},
    {"or", "(", " OR ", ")"},
    {"not", "(NOT ", "", ")"},
    {"negative", "(- ", "", ")"},
    {"positive", "(+ ", "", ")"},
    {"~", "~", "", ""},
    {"isnull", "(", "", " IS NULL)"},
    {"isnotnull", "(", "", " IS NOT NULL)"},
    {"in", "(", ", ", "))", " IN ("},
    {"like", "", " ESCAPE ", "", " LIKE "},
    {":", "", ":", ""},
    {"extract", "extract(", " FROM ", ")"},
    {"datepart", "datepart(", " FROM ", ")"},
    {"rlike", "RLIKE(", ", ", ")"},
    {"if", "(IF(", ", ", "))"},
    {"subscript", "", "[", "]"},
    {"case", "CASE WHEN ", NULL, " END"},
};

const hr_spelling *hr_spelling_of(const char *function) {
    for (size_t i = 0; i < HR_COUNT_OF(spellings); i++)
        if (strcmp(spellings[i].function, function) == 0) return &spellings[i];
    return NULL;
}

const char *hr_spelling_before(const hr_spelling *spelling, uint32_t index, uint32_t count) {
    if (spelling == NULL) return index == 0 ? "" : ", ";
    if (index == 0) return spelling->open;
    if (spelling->separator == NULL)
        return index % 2 == 1 ? " THEN " : index + 1 == count ? " ELSE " : " WHEN ";
    return index == 1 && spelling->first_separator != NULL ? spelling->first_separator
                                                           : spelling->separator;
}
