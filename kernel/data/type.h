/* type.h: Spark's types. A type is immutable, and is static or lives in the plan's arena. */
#pragma once

#include "kernel/base/buffer.h"

typedef enum hr_type_id {
    HR_VOID, /* The type of a bare NULL. */
    HR_BOOLEAN,
    HR_TINYINT,
    HR_SMALLINT,
    HR_INT,
    HR_BIGINT,
    HR_FLOAT,
    HR_DOUBLE,
    HR_DECIMAL,       /* hr_int128, unscaled. */
    HR_DATE,          /* int32_t days since 1970. */
    HR_TIMESTAMP,     /* int64_t microseconds since 1970, UTC. */
    HR_TIMESTAMP_NTZ, /* The same, read off a wall clock. */
    HR_DAY_TIME,      /* An interval of int64_t microseconds. */
    HR_YEAR_MONTH,    /* An interval of int32_t months. */
    HR_STRING,        /* Usually UTF-8; as in Spark, a cast from binary does not check. */
    HR_BINARY,
    HR_ARRAY, /* One field: the element. */
    HR_MAP,   /* One field: a struct of key and value. Laid out as an array of those. */
    HR_STRUCT,
} hr_type_id;

typedef enum hr_interval_unit {
    HR_UNIT_YEAR,
    HR_UNIT_MONTH,
    HR_UNIT_DAY,
    HR_UNIT_HOUR,
    HR_UNIT_MINUTE,
    HR_UNIT_SECOND,
} hr_interval_unit;

#define HR_MAX_PRECISION 38
/* Code that walks a type or a column recurses; the SQL front end refuses types deeper than this. */
#define HR_MAX_TYPE_DEPTH 100

typedef struct hr_field {
    const char *name;
    const struct hr_type *type;
} hr_field;

/* A schema is a struct type. Every value may be NULL. */
typedef struct hr_type {
    hr_type_id id;
    uint8_t precision, scale;     /* Decimals. */
    hr_interval_unit first, last; /* Intervals. */
    uint32_t depth;               /* 0 without fields, else one more than the deepest field's. */
    uint32_t field_count;
    const hr_field *fields;
} hr_type;

/* For ids up to HR_BINARY. Gives decimal(10,0), day to second and year to month. */
const hr_type *hr_type_of(hr_type_id id);

/* Each returns NULL if out of memory or given a NULL type. */
const hr_type *hr_type_decimal(hr_arena *arena, int precision, int scale);
const hr_type *hr_type_interval(hr_arena *arena, hr_interval_unit first, hr_interval_unit last);
const hr_type *hr_type_array(hr_arena *arena, const hr_type *element);
const hr_type *hr_type_map(hr_arena *arena, const hr_type *key, const hr_type *value);
/* Copies the array, but not the names. */
const hr_type *hr_type_struct(hr_arena *arena, const hr_field *fields, uint32_t count);

static inline const hr_type *hr_type_element(const hr_type *list) { return list->fields[0].type; }
static inline bool hr_type_is_integer(const hr_type *type) {
    return type->id >= HR_TINYINT && type->id <= HR_BIGINT;
}
static inline bool hr_type_is_floating(const hr_type *type) {
    return type->id == HR_FLOAT || type->id == HR_DOUBLE;
}
static inline bool hr_type_is_numeric(const hr_type *type) {
    return type->id >= HR_TINYINT && type->id <= HR_DECIMAL;
}
static inline bool hr_type_is_datetime(const hr_type *type) {
    return type->id >= HR_DATE && type->id <= HR_TIMESTAMP_NTZ;
}
static inline bool hr_type_is_interval(const hr_type *type) {
    return type->id == HR_DAY_TIME || type->id == HR_YEAR_MONTH;
}
static inline bool hr_type_is_bytes(const hr_type *type) {
    return type->id == HR_STRING || type->id == HR_BINARY;
}
static inline bool hr_type_is_list(const hr_type *type) {
    return type->id == HR_ARRAY || type->id == HR_MAP;
}

/* Bytes in one value; 0 for void, booleans (which are bits), bytes and nested types. */
size_t hr_type_width(const hr_type *type);
bool hr_type_equal(const hr_type *a, const hr_type *b);    /* Field names count. */
bool hr_type_contains(const hr_type *type, hr_type_id id); /* Itself, or at any depth. */

#define HR_NO_FIELD UINT32_MAX
/* The first field from `from` on that has this name, in any letter case. */
uint32_t hr_type_find_field(const hr_type *type, const char *name, uint32_t from);

/* As typeof() spells it: "bigint", "decimal(10,2)", "struct<a:int,b:array<string>>". */
void hr_type_format(hr_buffer *out, const hr_type *type);
const char *hr_type_name(hr_arena *arena, const hr_type *type); /* "?" if out of memory. */
