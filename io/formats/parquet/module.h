/* module.h: what the loadable module offers. It alone is linked with libparquet, calls nothing of
 * ours but the callbacks given here, and works on the caller's thread. */
#pragma once

#include "kernel/base/common.h"

#define HR_PARQUET_MODULE_FILE "headrace-parquet.so"
/* The number changes with anything in this file. */
#define HR_PARQUET_MODULE_SYMBOL hr_parquet_module_1

typedef struct hr_parquet_input {
    void *context;
    int64_t size_bytes;
    /* Gives how many bytes there were, or -1. */
    int64_t (*read)(void *context, int64_t offset, int64_t size, void *out);
} hr_parquet_input;

/* The caller keeps failures to itself, so that the library never unwinds through a half-closed
 * file. */
typedef struct hr_parquet_output {
    void *context;
    void (*append)(void *context, const void *bytes, size_t size);
} hr_parquet_output;

typedef struct hr_parquet_encoding {
    const char *codec; /* As Arrow calls it. */
    int64_t row_group_bytes;
    const bool *repeats; /* For each leaf: whether to give it a dictionary. */
} hr_parquet_encoding;

typedef struct hr_parquet_decoder hr_parquet_decoder;
typedef struct hr_parquet_encoder hr_parquet_encoder;

/* A leaf is one of the file's physical columns; they are numbered depth first. A failure is
 * HR_ERR_MEMORY or HR_ERR_DATA, and sets only the status and message of `err`. */
typedef struct hr_parquet_module {
    /* The caller releases `schema`. */
    hr_status (*open)(hr_parquet_input input, hr_parquet_decoder **out, struct ArrowSchema *schema,
                      hr_error *err);
    int32_t (*group_count)(const hr_parquet_decoder *decoder);
    int64_t (*group_rows)(const hr_parquet_decoder *decoder, int32_t group);
    /* From the footer's keys and values, or NULL. */
    const char *(*property)(const hr_parquet_decoder *decoder, const char *key);
    bool (*has_int96)(const hr_parquet_decoder *decoder);
    /* Begins to decode some leaves of one row group. The caller releases `schema`. */
    hr_status (*start)(hr_parquet_decoder *decoder, int32_t group, const int32_t *leaves,
                       size_t count, struct ArrowSchema *schema, hr_error *err);
    /* A few MiB of rows at most, which the caller releases before the close. Fails at the end. */
    hr_status (*decode)(hr_parquet_decoder *decoder, struct ArrowArray *out, hr_error *err);
    void (*close)(hr_parquet_decoder *decoder);

    /* These two release what they are given. */
    hr_status (*create)(hr_parquet_output output, struct ArrowSchema *schema,
                        const hr_parquet_encoding *encoding, hr_parquet_encoder **out,
                        hr_error *err);
    hr_status (*encode)(hr_parquet_encoder *encoder, struct ArrowArray *batch, hr_error *err);
    uint64_t (*held_bytes)(const hr_parquet_encoder *encoder);
    uint64_t (*expected_bytes)(const hr_parquet_encoder *encoder);
    hr_status (*finish)(hr_parquet_encoder *encoder, hr_error *err);
    /* After the finish. A leaf's least and greatest values, in Parquet's plain encoding, until the
     * next call. False unless they are known exactly. */
    bool (*bounds)(hr_parquet_encoder *encoder, int32_t leaf, hr_text out[2]);
    void (*destroy)(hr_parquet_encoder *encoder);
} hr_parquet_module;

/* Any thread. As hr_parquet_require. The module stays loaded. */
hr_status hr_parquet_load(const char *what, const hr_parquet_module **out, hr_error *err);
