/* guess.h: the tree of types that an inference (inference.h) widens as it sees values. */
#pragma once

#include "io/formats/inference.h"

/* Below this many structs and arrays a value is a string, so that DDL can hold the result. */
#define HR_MOST_INFERRED_DEPTH 40

/* Zeroed has seen only NULLs. */
typedef struct hr_guess {
    hr_type_id id;
    int precision; /* Of a decimal, whose scale is 0. */
    const char *name;
    const struct hr_guess *parent;
    struct hr_guess *first, *last; /* A struct's fields, as they were met; an array's element. */
    struct hr_guess *next;
} hr_guess;

/* A format's inference starts with this. */
struct hr_inference {
    hr_arena *arena;
    hr_status (*add)(hr_inference *self, hr_text text, bool is_final, hr_error *err);
    bool infers_types, sorts_fields, is_case_sensitive;
    hr_guess root;
    uint32_t field_count;
    hr_guess **slots; /* All fields, by parent and name. */
};

/* Makes the field if it is new. NULL if there are too many, if no column can have that name, or if
 * out of memory. A field that is found may be spelt in another case. */
hr_guess *hr_guess_field(hr_inference *self, hr_guess *parent, hr_text name);

/* Widens the guess to hold values of this kind too, as Spark does; a string holds all. */
void hr_guess_merge(hr_guess *guess, hr_type_id id, int precision);

/* NULL for a struct without fields or an array of those, which Spark leaves out, and if the arena
 * has failed. */
const hr_type *hr_guess_type(const hr_inference *self, const hr_guess *guess);
