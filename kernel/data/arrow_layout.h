/* arrow_layout.h: what arrow_schema.c works out from an Arrow schema, for arrow_import.c. */
#pragma once

#include "kernel/data/arrow.h"

typedef enum hr_arrow_storage {
    HR_ARROW_NULLS,
    HR_ARROW_BITS,
    HR_ARROW_SIGNED,
    HR_ARROW_UNSIGNED,
    HR_ARROW_FLOATING,
    HR_ARROW_OFFSETS, /* Bytes or lists, as are the next. `width` is an offset's. */
    HR_ARROW_FIXED,   /* `width` is each value's length. */
    HR_ARROW_LIST_VIEWS,
    HR_ARROW_BYTE_VIEWS,
    HR_ARROW_FIELDS,
} hr_arrow_storage;

typedef struct hr_arrow_layout {
    hr_type_id id; /* The type that Spark would give it. */
    hr_arrow_storage storage;
    int32_t width;
    int64_t multiplier, divisor; /* To our unit of time; 0 for none. */
    uint8_t precision, scale;    /* Of a decimal, or of the least decimal that holds an integer. */
} hr_arrow_layout;

struct hr_arrow_importer {
    const hr_type *type;
    const char *name; /* With those of the structs around it. */
    int64_t position; /* Among its parent's children; -1 if it is missing there. */
    hr_arrow_layout layout;
    hr_int128 factor; /* What integers are multiplied by, after the layout's divisor. */
    /* Set if the array holds indexes, of `layout`, into values that this imports. */
    const struct hr_arrow_importer *dictionary;
    const struct hr_arrow_importer **children; /* One a field; NULL if that is not read. */
};
