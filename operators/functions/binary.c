/* Bytes and integers to and from digits: Base64, hexadecimal and other bases. */
#include <openssl/evp.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

/* In lines of 76 characters, as in MIME. */
static const hr_fault *base64(hr_row *row) {
    enum { LINE_BYTES = 57, LINE_CHARACTERS = 76 };
    for (hr_text bytes = hr_row_text(row, 0); bytes.size > 0;) {
        const size_t size = HR_MIN(bytes.size, LINE_BYTES);
        char *to = hr_buffer_reserve(row->bytes, LINE_CHARACTERS + 1);
        if (to == NULL) break;
        row->bytes->size +=
            (size_t)EVP_EncodeBlock((uint8_t *)to, (const uint8_t *)bytes.data, (int)size);
        hr_scan_skip(&bytes, size);
        if (bytes.size > 0) hr_buffer_string(row->bytes, "\r\n");
    }
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(base64, "b", HR_STRING)

static const hr_fault not_base64 = {"CONVERSION_INVALID_INPUT", "text that is not Base64",
                                    "try_to_binary(s, 'base64') gives NULL instead."};

/* Skips whatever is not a digit, as Java's MIME decoder does. Padding is optional, but must be
 * whole and last. */
static const hr_fault *unbase64(hr_row *row) {
    hr_text text = hr_row_text(row, 0);
    char *restrict to = hr_buffer_reserve(row->bytes, text.size);
    if (to == NULL) return hr_give_null(row);
    const int8_t *values = row->state;
    uint32_t group = 0;
    size_t digits = 0, size = 0;
    for (; text.size > 0 && text.data[0] != '='; hr_scan_skip(&text, 1)) {
        const uint8_t byte = (uint8_t)text.data[0];
        const int value = values != NULL ? values[byte] : hr_base64_digit((char)byte);
        if (value < 0) continue;
        group = group << 6 | (uint32_t)value;
        if (digits++ % 4 != 0) to[size++] = (char)(group >> (2 * (-digits % 4)));
    }
    if (digits % 4 == 1) return &not_base64;
    if (hr_scan_char(&text, '=') && digits % 4 != 3 &&
        (digits % 4 == 0 || !hr_scan_char(&text, '=')))
        return &not_base64;
    for (size_t i = 0; i < text.size; i++)
        if (hr_base64_digit(text.data[i]) >= 0) return &not_base64;
    row->bytes->size += size;
    return hr_give_appended(row);
}

/* A table spares a mispredicted branch for each digit, but is not worth making for a few. */
static inline hr_status decode_digits(const hr_call *call, hr_step *step, int (*value_of)(char),
                                      const hr_column **out) {
    int8_t values[256];
    const bool is_long = hr_column_bytes(call->args[0]).size > sizeof values;
    for (size_t i = 0; is_long && i < sizeof values; i++) values[i] = (int8_t)value_of((char)i);
    return hr_each_row(call, step, is_long ? values : NULL, out);
}

static hr_status unbase64_kernel(const hr_call *call, const hr_column **out) {
    return decode_digits(call, unbase64, hr_base64_digit, out);
}

static hr_status bind_unbase64(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "s", HR_BINARY, unbase64_kernel);
}

/* Takes only digits and white space, and then any padding. */
static const hr_fault *unbase64_strictly(hr_row *row) {
    hr_text text = hr_row_text(row, 0);
    size_t digits = 0, padding = 0;
    for (; text.size > 0 && text.data[text.size - 1] == '='; text.size--) padding++;
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (hr_base64_digit(c) >= 0)
            digits++;
        else if (!hr_is_java_space(c))
            return &not_base64;
    }
    return padding > 0 && padding != -digits % 4 ? &not_base64 : unbase64(row);
}

static hr_status unbase64_strictly_kernel(const hr_call *call, const hr_column **out) {
    return decode_digits(call, unbase64_strictly, hr_base64_digit, out);
}

static const hr_fault *hex_of_bytes(hr_row *row) {
    hr_append_hex(row->bytes, hr_row_text(row, 0), HR_UPPER_DIGITS);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(hex_of_bytes, "x", HR_STRING)

static const hr_fault *in_base(hr_row *row) {
    hr_append_in_base(row->bytes, (uint64_t)hr_row_bigint(row, 0),
                      (unsigned)row->call->expr->function->variant, HR_UPPER_DIGITS);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(in_base, "l", HR_STRING)

static hr_status bind_hex(hr_binding *binding, hr_expr *call) {
    return (hr_type_is_numeric(call->args[0]->type) ? bind_in_base : bind_hex_of_bytes)(binding,
                                                                                        call);
}

/* An odd first digit is a byte by itself. */
static const hr_fault *unhex(hr_row *row) {
    static const hr_fault not_hex = {"CONVERSION_INVALID_INPUT", "text that is not hexadecimal",
                                     "try_to_binary gives NULL instead."};
    const hr_text text = hr_row_text(row, 0);
    char *restrict to = hr_buffer_reserve(row->bytes, text.size);
    if (to == NULL) return hr_give_null(row);
    const int8_t *values = row->state;
    uint8_t last_two = 0;
    for (size_t i = 0; i < text.size; i++) {
        const int value =
            values != NULL ? values[(uint8_t)text.data[i]] : hr_hex_digit(text.data[i]);
        if (value < 0) return &not_hex;
        last_two = (uint8_t)(last_two << 4 | value);
        to[(i + text.size % 2) / 2] = (char)last_two;
    }
    row->bytes->size += (text.size + 1) / 2;
    return hr_give_appended(row);
}

static hr_status unhex_kernel(const hr_call *call, const hr_column **out) {
    return decode_digits(call, unhex, hr_hex_digit, out);
}

static hr_status bind_unhex(hr_binding *binding, hr_expr *call) {
    return hr_bind_rows(binding, call, "s", HR_BINARY, unhex_kernel);
}

static hr_status bind_to_binary(hr_binding *binding, hr_expr *call) {
    static const hr_fault unknown = {"DATATYPE_MISMATCH", "an unknown format",
                                     "The formats are 'hex', 'base64' and 'utf-8'."};
    HR_TRY(bind_unhex(binding, call));
    hr_text format = hr_text_of("hex");
    if (call->arg_count == 2) {
        HR_TRY(hr_constant_text(binding, call, 1, &format));
        if (format.data == NULL) return HR_OK;
    }
    if (hr_scan_is_word(format, "hex")) return HR_OK;
    if (hr_scan_is_word(format, "base64")) {
        call->kernel = unbase64_strictly_kernel;
        return HR_OK;
    }
    if (hr_scan_is_word(format, "utf-8") || hr_scan_is_word(format, "utf8")) {
        hr_expr *const args[] = {call->args[0],
                                 hr_expr_string(binding, hr_text_of("UTF-8"), call->place)};
        return hr_bind_as(binding, call, hr_expr_call(binding, "encode", args, 2, call->place));
    }
    if (!(call->function->flags & HR_NULL_ON_FAULT))
        return hr_refuse_fault(binding, call, 1, &unknown);
    return hr_bind_as(binding, call, hr_expr_null(binding, call->type, call->place));
}

/* Reads digits up to the first that is not one, as an unsigned 64-bit number. */
static const hr_fault *conv(hr_row *row) {
    static const hr_fault overflow = {"ARITHMETIC_OVERFLOW", "a number of more than 64 bits"};
    hr_text text = hr_row_text(row, 0);
    const int32_t from = hr_row_int(row, 1), to = hr_row_int(row, 2);
    while (hr_scan_char(&text, ' ')) continue;
    if (text.size == 0 || from < 2 || from > 36 || to < -36 || to > 36 || (to > -2 && to < 2))
        return hr_give_null(row);
    bool negative = hr_scan_char(&text, '-');
    uint64_t value = 0;
    for (size_t i = 0; i < text.size; i++) {
        const int digit = hr_base36_digit(text.data[i]);
        if (digit < 0 || digit >= from) break;
        if (__builtin_mul_overflow(value, from, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return &overflow;
    }
    if (negative && to > 0) value = value > INT64_MAX ? UINT64_MAX : -value;
    if (to < 0 && value > INT64_MAX) {
        value = -value;
        negative = true;
    }
    if (negative && to < 0) hr_buffer_char(row->bytes, '-');
    hr_append_in_base(row->bytes, value, (unsigned)(to < 0 ? -to : to), HR_UPPER_DIGITS);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(conv, "si", HR_STRING)

const hr_function hr_binary_functions[] = {
    {"base64", 1, 1, bind_base64, 0, 0, "base64(bytes)",
     "Base64, in lines of 76 characters with CR LF between them."},
    {"unbase64", 1, 1, bind_unbase64, 0, 0, "unbase64(s)",
     "The bytes of Base64 text. Skips other characters."},
    {"hex", 1, 1, bind_hex, 16, 0, "hex(a)", "Bytes or a bigint in hexadecimal."},
    {"unhex", 1, 1, bind_unhex, 0, HR_NULL_ON_FAULT, "unhex(s)",
     "The bytes of hexadecimal text, or NULL."},
    {"bin", 1, 1, bind_in_base, 2, 0, "bin(n)", "A bigint in base 2."},
    {"conv", 3, 3, bind_conv, 0, 0, "conv(s, from, to)",
     "A 64-bit number in another base, from 2 to 36. It is signed if `to` is negative."},
    {"to_binary", 1, 2, bind_to_binary, 0, 0, "to_binary(s[, format])",
     "The bytes of text in the constant format `'hex'` (unless given), `'base64'` or `'utf-8'`."},
    {"try_to_binary", 1, 2, bind_to_binary, 0, HR_NULL_ON_FAULT, "try_to_binary(s[, format])",
     "As `to_binary`, but NULL for malformed text."},
    {NULL},
};
