/* path.h: the two languages of paths into JSON: get_json_object's, and that of the : operator. */
#pragma once

#include "io/formats/json/tape.h"

typedef enum hr_json_step_kind {
    HR_STEP_END,
    HR_STEP_KEY,
    HR_STEP_KEY_IN_ANY_CASE,
    HR_STEP_INDEX,
    HR_STEP_EACH,
} hr_json_step_kind;

typedef struct hr_json_step {
    hr_json_step_kind kind;
    hr_text key;
    int64_t index;
} hr_json_step;

/* Each replaces `steps`, which grows in an arena, with a path that HR_STEP_END ends. False if the
 * path is malformed or can match nothing. The keys may point into `text`. */
bool hr_json_parse_spark_path(hr_text text, hr_buffer *steps);
/* The parser's spelling: .key, ['key'], [0] and [*], with a backslash before . [ ' or \ in a key.
 */
bool hr_json_parse_colon_path(hr_text text, hr_buffer *steps);

typedef struct hr_json_selection {
    hr_json_tape tape;
    hr_buffer *out;
    hr_buffer scratch;
    hr_json_style style;
    bool is_ambiguous; /* A key in any case has matched two spellings. */
} hr_json_selection;

/* Each appends what the path selects, a string without its quotes. If there is nothing it returns
 * false, and may have appended anything. */
bool hr_json_select_as_spark(hr_json_selection *selection, const hr_json_step *path);
bool hr_json_select_as_colon(hr_json_selection *selection, const hr_json_step *path);

/* Appends a string without its quotes, and any other value as JSON. */
void hr_json_append_selected(hr_json_selection *selection, const hr_json_node *node);
