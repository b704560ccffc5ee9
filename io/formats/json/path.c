#include "io/formats/json/path.h"

#include <utf8proc.h>

#include "kernel/data/scan.h"
#include "kernel/data/utf8.h"

/* ---- Reading paths ---- */

static hr_text take_until(hr_text *text, char one, char other) {
    hr_text taken = {text->data, 0};
    while (taken.size < text->size && text->data[taken.size] != one &&
           text->data[taken.size] != other)
        taken.size++;
    hr_scan_skip(text, taken.size);
    return taken;
}

/* From after the bracket. */
static bool take_subscript(hr_text *text, hr_json_step *step) {
    step->kind = hr_scan_char(text, '*') ? HR_STEP_EACH : HR_STEP_INDEX;
    if (step->kind == HR_STEP_INDEX) hr_scan_blanks(text);
    return (step->kind == HR_STEP_EACH || hr_scan_digits(text, 1, 18, &step->index)) &&
           hr_scan_char(text, ']');
}

/* Spark allows white space in some places only. Its .* and ['*'] match nothing. */
static bool take_spark_step(hr_text *text, hr_json_step *step) {
    const bool is_spaced = hr_scan_blanks(text);
    if (hr_scan_word(text, ".*") || hr_scan_word(text, "['*']")) return false;
    const bool is_quoted = hr_scan_word(text, "['");
    if (!is_quoted && is_spaced) return false;
    if (!is_quoted && !hr_scan_char(text, '.'))
        return hr_scan_char(text, '[') && take_subscript(text, step);
    hr_scan_blanks(text);
    step->kind = HR_STEP_KEY;
    step->key = is_quoted ? take_until(text, '\'', '?') : take_until(text, '.', '[');
    return step->key.size > 0 && (!is_quoted || hr_scan_word(text, "']"));
}

static bool end_path(hr_buffer *steps) {
    hr_buffer_append(steps, &(hr_json_step){HR_STEP_END}, sizeof(hr_json_step));
    return !steps->arena->failed;
}

bool hr_json_parse_spark_path(hr_text text, hr_buffer *steps) {
    steps->size = 0;
    if (!hr_scan_char(&text, '$')) return false;
    while (hr_scan_trim(text).size > 0) {
        hr_json_step step = {0};
        if (!take_spark_step(&text, &step)) return false;
        hr_buffer_append(steps, &step, sizeof step);
    }
    return end_path(steps);
}

static hr_text take_escaped_key(hr_text *text, hr_arena *arena) {
    hr_buffer key = {.arena = arena};
    while (text->size > 0 && text->data[0] != '.' && text->data[0] != '[' &&
           text->data[0] != '\'') {
        if (hr_scan_char(text, '\\') && text->size == 0) break;
        hr_buffer_char(&key, text->data[0]);
        hr_scan_skip(text, 1);
    }
    return key.size > 0 ? (hr_text){key.data, key.size} : hr_text_of("");
}

bool hr_json_parse_colon_path(hr_text text, hr_buffer *steps) {
    steps->size = 0;
    while (text.size > 0) {
        hr_json_step step = {HR_STEP_KEY_IN_ANY_CASE};
        if (hr_scan_char(&text, '.')) {
            step.key = take_escaped_key(&text, steps->arena);
        } else if (hr_scan_word(&text, "['")) {
            step = (hr_json_step){HR_STEP_KEY, take_escaped_key(&text, steps->arena)};
            if (!hr_scan_word(&text, "']")) return false;
        } else if (!hr_scan_char(&text, '[') || !take_subscript(&text, &step)) {
            return false;
        }
        hr_buffer_append(steps, &step, sizeof step);
    }
    return end_path(steps);
}

/* ---- What both languages do. Each step goes a level down, so the JSON's depth bounds them. ----
 */

static void append_json(hr_json_selection *selection, const hr_json_node *node) {
    hr_json_append_node(selection->out, selection->tape, node, selection->style,
                        &selection->scratch);
}

void hr_json_append_selected(hr_json_selection *selection, const hr_json_node *node) {
    if (node->kind != HR_JSON_STRING) {
        append_json(selection, node);
        return;
    }
    const hr_text text = hr_json_scalar(selection->tape, node, &selection->scratch);
    hr_buffer_append(selection->out, text.data, text.size);
}

static const hr_json_node *element_at(const hr_json_node *array, int64_t index) {
    HR_JSON_FOR_EACH_ELEMENT (element, array)
        if (index-- == 0) return element;
    return NULL;
}

/* `*count` is that of the values in the array being written. */
static void separate(hr_json_selection *selection, size_t *count) {
    if ((*count)++ > 0) hr_buffer_char(selection->out, ',');
}

/* ---- get_json_object ---- */

typedef enum manner { BARE, QUOTED, FLATTENED } manner;

static bool select_node(hr_json_selection *selection, const hr_json_node *node,
                        const hr_json_step *path, manner how, size_t *count);

/* Writes an array of what the elements give, and returns how many of them gave something. */
static size_t select_each(hr_json_selection *selection, const hr_json_node *array,
                          const hr_json_step *path, manner how) {
    size_t count = 0, matches = 0;
    hr_buffer_char(selection->out, '[');
    HR_JSON_FOR_EACH_ELEMENT (element, array)
        matches += select_node(selection, element, path, how, &count);
    hr_buffer_char(selection->out, ']');
    return matches;
}

/* The outermost [*] leaves no array around a single match, and nothing at all for none. */
static bool select_outermost(hr_json_selection *selection, const hr_json_node *array,
                             const hr_json_step *path, manner how, size_t *count) {
    hr_buffer *out = selection->out;
    const size_t before = out->size;
    const hr_json_style style = selection->style;
    separate(selection, count);
    const size_t start = out->size;
    selection->style = HR_JSON_UNESCAPED;
    const size_t matches = select_each(selection, array, path, how == BARE ? QUOTED : how);
    selection->style = style;
    if (matches == 0) {
        out->size = before;
        (*count)--;
    } else if (matches == 1 && !out->failed) {
        out->size -= 2;
        memmove(out->data + start, out->data + start + 1, out->size - start);
    }
    return matches > 0;
}

static bool select_last(hr_json_selection *selection, const hr_json_node *node, manner how,
                        size_t *count) {
    if (how == FLATTENED && hr_json_is_array(node)) {
        bool found = false;
        HR_JSON_FOR_EACH_ELEMENT (element, node)
            found |= select_last(selection, element, how, count);
        return found;
    }
    separate(selection, count);
    (how == BARE ? hr_json_append_selected : append_json)(selection, node);
    return true;
}

static bool select_node(hr_json_selection *selection, const hr_json_node *node,
                        const hr_json_step *path, manner how, size_t *count) {
    if (path->kind == HR_STEP_END) return select_last(selection, node, how, count);
    if (path->kind == HR_STEP_KEY) {
        if (!node->is_object) return false;
        HR_JSON_FOR_EACH_KEY (key, node)
            if (hr_text_equal(hr_json_scalar(selection->tape, key, &selection->scratch),
                              path->key) &&
                key[1].kind != HR_JSON_NULL &&
                select_node(selection, key + 1, path + 1, how, count))
                return true;
        return false;
    }
    if (!hr_json_is_array(node)) return false;
    const bool then_each = path[1].kind == HR_STEP_EACH;
    if (path->kind == HR_STEP_INDEX) {
        node = element_at(node, path->index);
        return node != NULL &&
               select_node(selection, node, path + 1, then_each ? QUOTED : how, count);
    }
    if (!then_each && how != QUOTED) return select_outermost(selection, node, path + 1, how, count);
    separate(selection, count);
    return select_each(selection, node, path + 1 + then_each, then_each ? FLATTENED : QUOTED) > 0;
}

bool hr_json_select_as_spark(hr_json_selection *selection, const hr_json_step *path) {
    selection->style = HR_JSON_AS_SPARK;
    return select_node(selection, selection->tape.root, path, BARE, &(size_t){0});
}

/* ---- The : operator ---- */

static int32_t take_folded(hr_text *text) {
    const int32_t point = (int32_t)hr_utf8_take(text);
    return point >= 0x80               ? utf8proc_tolower(point)
           : hr_is_letter((char)point) ? point | 0x20
                                       : point;
}

static bool equal_in_any_case(hr_text a, hr_text b) {
    while (a.size > 0 && b.size > 0)
        if (take_folded(&a) != take_folded(&b)) return false;
    return a.size == b.size;
}

static const hr_json_node *value_of(hr_json_selection *selection, const hr_json_node *object,
                                    const hr_json_step *step) {
    const hr_json_node *found = NULL;
    const char *text = selection->tape.text;
    HR_JSON_FOR_EACH_KEY (key, object) {
        const hr_text name = hr_json_scalar(selection->tape, key, &selection->scratch);
        if (!(step->kind == HR_STEP_KEY ? hr_text_equal : equal_in_any_case)(name, step->key))
            continue;
        if (step->kind == HR_STEP_KEY) return key + 1;
        if (found == NULL) found = key;
        selection->is_ambiguous |= !hr_text_equal((hr_text){text + key->start, key->size},
                                                  (hr_text){text + found->start, found->size});
    }
    return found != NULL ? found + 1 : NULL;
}

/* Follows `*path` up to its end or its next [*]. NULL if that leads nowhere. */
static const hr_json_node *follow(hr_json_selection *selection, const hr_json_node *node,
                                  const hr_json_step **path) {
    for (; node != NULL && (*path)->kind != HR_STEP_END; ++*path) {
        const hr_json_step *step = *path;
        if (step->kind == HR_STEP_EACH) return hr_json_is_array(node) ? node : NULL;
        if (step->kind == HR_STEP_INDEX)
            node = hr_json_is_array(node) ? element_at(node, step->index) : NULL;
        else
            node = node->is_object ? value_of(selection, node, step) : NULL;
    }
    return node;
}

/* All the [*] of a path fill one array, with null for an element that lacks the rest. */
static void list_each(hr_json_selection *selection, const hr_json_node *array,
                      const hr_json_step *path, size_t *count) {
    HR_JSON_FOR_EACH_ELEMENT (element, array) {
        const hr_json_step *rest = path;
        const hr_json_node *node = follow(selection, element, &rest);
        if (node != NULL && rest->kind == HR_STEP_EACH) {
            list_each(selection, node, rest + 1, count);
            continue;
        }
        separate(selection, count);
        if (node != NULL)
            append_json(selection, node);
        else
            hr_buffer_string(selection->out, "null");
    }
}

bool hr_json_select_as_colon(hr_json_selection *selection, const hr_json_step *path) {
    selection->style = HR_JSON_AS_WRITTEN;
    const hr_json_node *node = follow(selection, selection->tape.root, &path);
    if (node == NULL || node->kind == HR_JSON_NULL) return false;
    if (path->kind == HR_STEP_END) {
        hr_json_append_selected(selection, node);
        return true;
    }
    hr_buffer_char(selection->out, '[');
    list_each(selection, node, path + 1, &(size_t){0});
    hr_buffer_char(selection->out, ']');
    return true;
}
