/* rows.h: the loop for functions of strings and binaries, whose work differs from row to row.
 *
 * A function is a step that reads one row's arguments and appends one result. HR_ROW_FUNCTION makes
 * its kernel and its bind. A signature has a letter for each argument, to which it is converted:
 *   s string    b binary    x a binary as it is, and all else a string    i int    l bigint
 *   r double    d date      t timestamp    n timestamp_ntz    ? boolean
 * The last letter serves any further arguments. */
#pragma once

#include "kernel/data/scan.h"
#include "kernel/data/utf8.h"
#include "operators/functions/loops.h"

/* What one call may make for one batch. */
#define HR_MAX_RESULT_BYTES ((size_t)1 << 30)

/* For a result: the type of the first argument. */
#define HR_AS_FIRST HR_VOID

typedef struct hr_row {
    const hr_call *call;
    const hr_column *const *args;
    uint32_t index, arg_count;
    hr_builder *out;
    hr_buffer *bytes; /* Those of `out`, or of its elements. */
    void *state;      /* The kernel's own. */
    /* Both last for the batch. */
    hr_buffer scratch, mended;
} hr_row;

/* Appends one value to `row->out` and returns NULL, or returns why there is none. */
typedef const hr_fault *hr_step(hr_row *row);

extern const hr_fault hr_too_long;

/* Returns the fault that `call` yields, if any. */
#define HR_PASS_FAULT(call)                    \
    do {                                       \
        const hr_fault *const passed = (call); \
        if (passed != NULL) return passed;     \
    } while (0)

static inline hr_text hr_row_text(const hr_row *row, uint32_t arg) {
    return hr_column_text(row->args[arg], row->index);
}
/* As the JVM reads it. The text lasts until the next call. */
static inline hr_text hr_row_valid_text(hr_row *row, uint32_t arg) {
    return hr_utf8_mend(&row->mended, hr_row_text(row, arg), HR_AS_JVM);
}
static inline int32_t hr_row_int(const hr_row *row, uint32_t arg) {
    return HR_VALUES(row->args[arg], int32_t)[row->index];
}
static inline int32_t hr_row_int_or(const hr_row *row, uint32_t arg, int32_t if_absent) {
    return arg < row->arg_count ? hr_row_int(row, arg) : if_absent;
}
static inline int64_t hr_row_bigint(const hr_row *row, uint32_t arg) {
    return HR_VALUES(row->args[arg], int64_t)[row->index];
}
static inline bool hr_row_is_null(const hr_row *row, uint32_t arg) {
    return !hr_column_is_valid(row->args[arg], row->index);
}

/* A step whose result can be far longer than its arguments asks this before it appends. */
static inline bool hr_row_fits(const hr_row *row, size_t extra) {
    return row->bytes->size + extra <= HR_MAX_RESULT_BYTES;
}

/* Appends text that lies in an arena, where a short one can be copied with its padding. */
static inline void hr_append_padded(hr_buffer *out, hr_text text) {
    enum { SHORT_BYTES = 32 };
    char *to = hr_buffer_reserve(out, text.size + SHORT_BYTES);
    if (to == NULL || text.size == 0) return;
    if (text.size <= SHORT_BYTES)
        memmove(to, text.data, SHORT_BYTES);
    else
        memcpy(to, text.data, text.size);
    out->size += text.size;
}

/* Each ends a step. */
static inline const hr_fault *hr_give_appended(hr_row *row) {
    hr_builder_end_bytes(row->out);
    return NULL;
}
/* `text` is empty or lies in an arena. */
static inline const hr_fault *hr_give_text(hr_row *row, hr_text text) {
    hr_append_padded(row->bytes, text);
    return hr_give_appended(row);
}
static inline const hr_fault *hr_give_int(hr_row *row, int64_t value) {
    hr_builder_int32(row->out, (int32_t)value);
    return NULL;
}
static inline const hr_fault *hr_give_bool(hr_row *row, bool value) {
    hr_builder_bool(row->out, value);
    return NULL;
}
static inline const hr_fault *hr_give_null(hr_row *row) {
    hr_builder_null(row->out);
    return NULL;
}

hr_status hr_rows_start(const hr_call *call, void *state, hr_row *row);
hr_status hr_rows_fault(hr_row *row, const hr_fault *fault);

/* Runs `step` over the rows that matter. */
static inline __attribute__((always_inline)) hr_status
hr_each_row(const hr_call *call, hr_step *step, void *state, const hr_column **out) {
    hr_row row;
    HR_TRY(hr_rows_start(call, state, &row));
    const uint64_t *const valid = call->valid;
    for (uint32_t index = 0, rows = call->rows; index < rows; index++) {
        row.index = index;
        const hr_fault *fault = hr_mask_has(valid, index) ? step(&row) : hr_give_null(&row);
        if (HR_UNLIKELY(fault != NULL)) HR_TRY(hr_rows_fault(&row, fault));
    }
    *out = hr_builder_finish(row.out);
    return HR_OK;
}

hr_status hr_coerce_signature(hr_binding *binding, hr_expr *call, const char *signature);
/* Binds a strict function. HR_ARRAY stands for an array of strings. */
hr_status hr_bind_rows(hr_binding *binding, hr_expr *call, const char *signature, hr_type_id result,
                       hr_kernel kernel);

/* The value of a constant string argument. Its `data` is NULL if the value is. */
hr_status hr_constant_text(hr_binding *binding, const hr_expr *call, uint32_t arg, hr_text *text);
/* Fails a bind for the reason that a row would fail. */
hr_status hr_refuse_fault(hr_binding *binding, const hr_expr *call, uint32_t arg,
                          const hr_fault *fault);

/* Makes `step`_kernel. */
#define HR_ROW_KERNEL(step)                                                      \
    static hr_status step##_kernel(const hr_call *call, const hr_column **out) { \
        return hr_each_row(call, step, NULL, out);                               \
    }

/* Makes that and bind_`step`. */
#define HR_ROW_FUNCTION(step, signature, result)                              \
    HR_ROW_KERNEL(step)                                                       \
    static hr_status bind_##step(hr_binding *binding, hr_expr *call) {        \
        return hr_bind_rows(binding, call, signature, result, step##_kernel); \
    }

/* ---- Pieces of text ---- */

static inline hr_text hr_text_from(hr_text text, size_t start) {
    return (hr_text){text.data + start, text.size - start};
}
static inline hr_text hr_text_between(hr_text text, size_t start, size_t end) {
    return (hr_text){text.data + start, end - start};
}
static inline hr_text hr_text_in(const hr_buffer *buffer) {
    return buffer->data != NULL ? (hr_text){buffer->data, buffer->size} : (hr_text){"", 0};
}
/* The bytes of all the rows of a column. */
static inline hr_text hr_column_bytes(const hr_column *column) {
    return (hr_text){column->values, (size_t)column->offsets[column->length]};
}

#define HR_NOT_FOUND SIZE_MAX

/* Where `part` first is in `text`, from the offset `from` on, which is at most the size. */
size_t hr_text_find(hr_text text, size_t from, hr_text part);

static inline void hr_append_repeated(hr_buffer *out, char c, size_t count) {
    char *to = hr_buffer_reserve(out, count);
    if (to == NULL) return;
    memset(to, c, count);
    out->size += count;
}

#define HR_UPPER_DIGITS "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HR_LOWER_DIGITS "0123456789abcdefghijklmnopqrstuvwxyz"

/* `digits` is one of those two. */
void hr_append_hex(hr_buffer *out, hr_text bytes, const char *digits);
void hr_append_in_base(hr_buffer *out, uint64_t value, unsigned base, const char *digits);
/* `text` is valid UTF-8. */
void hr_append_upper(hr_buffer *out, hr_text text);
