/* tape.h: a JSON value parsed once, for any number of functions to take parts of.
 * A tape is the bytes of a BINARY value: a count, that many nodes in the order of the text, and the
 * text. Only hr_json_bind_tape makes a call that gives one, so no query can forge it. */
#pragma once

#include "io/formats/json/syntax.h"
#include "kernel/plan/function.h"

/* A container's members follow it. In an object, each value has a string before it, as its key. */
typedef struct hr_json_node {
    uint32_t start; /* In the text; for a string, after the quote. */
    uint32_t size;  /* In bytes; for a container, the nodes inside it at any depth. */
    uint8_t kind;   /* An hr_json_kind. */
    bool is_object, has_escapes;
} hr_json_node;

typedef struct hr_json_tape {
    const hr_json_node *root;
    const char *text;
} hr_json_tape;

/* Replaces the call's first argument, a string, with its tape. Malformed JSON has a NULL tape. */
hr_status hr_json_bind_tape(hr_binding *binding, hr_expr *call);

static inline hr_json_tape hr_json_tape_at(const hr_column *tapes, uint32_t row) {
    const uint32_t *count = (const void *)hr_column_text(tapes, row).data;
    const hr_json_node *root = (const void *)(count + 1);
    return (hr_json_tape){root, (const char *)(root + *count)};
}

static inline bool hr_json_is_array(const hr_json_node *node) {
    return node->kind == HR_JSON_CONTAINER && !node->is_object;
}
static inline const hr_json_node *hr_json_after(const hr_json_node *node) {
    return node + 1 + (node->kind == HR_JSON_CONTAINER ? node->size : 0);
}

#define HR_JSON_FOR_EACH_ELEMENT(element, array)                                        \
    for (const hr_json_node *element = (array) + 1; element <= (array) + (array)->size; \
         element = hr_json_after(element))
/* The value is at `key + 1`. */
#define HR_JSON_FOR_EACH_KEY(key, object)                                         \
    for (const hr_json_node *key = (object) + 1; key < (object) + (object)->size; \
         key = hr_json_after(key + 1))

/* A string's value, or another scalar as it was written. It may replace what `scratch` held. */
hr_text hr_json_unescaped(hr_text body, hr_buffer *scratch);
static inline hr_text hr_json_scalar(hr_json_tape tape, const hr_json_node *node,
                                     hr_buffer *scratch) {
    const hr_text text = {tape.text + node->start, node->size};
    return node->has_escapes ? hr_json_unescaped(text, scratch) : text;
}

typedef enum hr_json_style {
    HR_JSON_AS_SPARK,  /* Reals as doubles, and characters past U+FFFF as escapes. */
    HR_JSON_UNESCAPED, /* The same, but those characters as they are. */
    HR_JSON_AS_WRITTEN,
} hr_json_style;

/* Appends the value as JSON without white space. */
void hr_json_append_node(hr_buffer *out, hr_json_tape tape, const hr_json_node *node,
                         hr_json_style style, hr_buffer *scratch);
