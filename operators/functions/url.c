/* URLs: their parts, by the rules of java.net.URI, and the encoding of HTML forms. */
#include <arpa/inet.h>
#include <utf8proc.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

static bool is_alphanumeric(char c) { return hr_base36_digit(c) >= 0; }
static bool is_one_of(char c, const char *set) { return c != '\0' && strchr(set, c) != NULL; }

/* The byte that starts `text` as a percent sign and two digits, or -1. */
static int escaped_byte(hr_text text) {
    if (text.size < 3 || hr_hex_digit(text.data[1]) < 0 || hr_hex_digit(text.data[2]) < 0)
        return -1;
    return hr_hex_digit(text.data[1]) * 16 + hr_hex_digit(text.data[2]);
}

static const hr_fault *url_encode(hr_row *row) {
    const hr_text text = hr_row_valid_text(row, 0);
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (is_alphanumeric(c) || c == '-' || c == '_' || c == '.' || c == '*' || c == ' ') {
            hr_buffer_char(row->bytes, (char)(c == ' ' ? '+' : c));
        } else {
            hr_buffer_char(row->bytes, '%');
            hr_append_hex(row->bytes, (hr_text){&c, 1}, HR_UPPER_DIGITS);
        }
    }
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(url_encode, "s", HR_STRING)

/* Java reads the two characters as an integer, which may have a sign. */
static int lenient_byte(hr_text text) {
    if (text.size >= 3 && text.data[1] == '+') return hr_hex_digit(text.data[2]);
    return text.size >= 3 && memcmp(text.data, "%-0", 3) == 0 ? 0 : escaped_byte(text);
}

static const hr_fault *url_decode(hr_row *row) {
    static const hr_fault malformed = {"CANNOT_DECODE_URL", "a % without two hexadecimal digits",
                                       "try_url_decode gives NULL instead."};
    hr_text text = hr_row_valid_text(row, 0);
    char *to = hr_buffer_reserve(&row->scratch, text.size);
    if (to == NULL) return hr_give_null(row);
    size_t size = 0;
    while (text.size > 0) {
        const char c = text.data[0];
        const int byte = c == '%' ? lenient_byte(text) : c == '+' ? ' ' : (uint8_t)c;
        if (byte < 0) return &malformed;
        to[size++] = (char)byte;
        hr_scan_skip(&text, c == '%' ? 3 : 1);
    }
    hr_utf8_append_valid(row->bytes, (hr_text){to, size}, HR_AS_JVM);
    return hr_give_appended(row);
}
HR_ROW_FUNCTION(url_decode, "s", HR_STRING)

/* A part that is absent has no `data`. */
typedef struct url {
    hr_text protocol, authority, user, host, path, query, fragment, file;
} url;

/* Whether `text` has only what any part may have, and the characters in `extra`. */
static bool is_made_of(hr_text text, const char *extra) {
    while (text.size > 0) {
        const char c = text.data[0];
        if (c == '%' && escaped_byte(text) < 0) return false;
        const uint32_t point = hr_utf8_take(&text);
        if (point >= 0x80) {
            const utf8proc_category_t category = utf8proc_category((int32_t)point);
            if (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_CC) return false;
        } else if (!is_alphanumeric(c) && !is_one_of(c, extra) &&
                   !is_one_of(c, ".-_%=&:+,;$!~*'()")) {
            return false;
        }
    }
    return true;
}

/* Cuts `*text` at its first `mark`, and returns what came after that. */
static hr_text cut_at(hr_text *text, char mark) {
    const size_t at = hr_text_find(*text, 0, (hr_text){&mark, 1});
    if (at == HR_NOT_FOUND) return (hr_text){0};
    const hr_text after = hr_text_from(*text, at + 1);
    text->size = at;
    return after;
}

static bool is_number_up_to(hr_text text, int64_t limit) {
    int64_t value;
    return hr_scan_digits(&text, 1, 18, &value) && text.size == 0 && value <= limit;
}

/* Four numbers, or labels of which the last of several starts with a letter. */
static bool is_host_name(hr_text rest) {
    size_t labels = 0, numbers = 0;
    bool ends_in_name = false;
    for (; rest.size > 0; labels++) {
        hr_text label = rest;
        rest = cut_at(&label, '.');
        if (label.size == 0 || label.data[0] == '-' || label.data[label.size - 1] == '-')
            return false;
        for (size_t i = 0; i < label.size; i++)
            if (!is_alphanumeric(label.data[i]) && label.data[i] != '-') return false;
        numbers += is_number_up_to(label, 255);
        ends_in_name = hr_is_letter(label.data[0]);
    }
    return labels == 1 || ends_in_name || (labels == 4 && numbers == 4 && rest.data == NULL);
}

static bool is_ipv6_address(hr_text text) {
    const hr_text scope = cut_at(&text, '%');
    char address[INET6_ADDRSTRLEN] = {0};
    if (text.size >= sizeof address || (scope.data != NULL && scope.size == 0)) return false;
    memcpy(address, text.data, text.size);
    return strlen(address) == text.size && inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1;
}

/* An authority that is no [user@]host[:port] may still be valid, and then has no host. */
static bool parse_authority(url *parts) {
    hr_text user = parts->authority, host = cut_at(&user, '@'), port;
    if (host.data == NULL) {
        host = user;
        user = (hr_text){0};
    }
    bool is_server = is_made_of(user, "");
    if (host.size > 0 && host.data[0] == '[') {
        hr_text address = hr_text_from(host, 1);
        port = cut_at(&address, ']');
        host.size = address.size + 2;
        is_server &= port.data != NULL && is_ipv6_address(address) &&
                     (port.size == 0 || hr_scan_char(&port, ':'));
    } else {
        port = cut_at(&host, ':');
        is_server &= is_host_name(host);
    }
    if (!is_server || (port.size > 0 && !is_number_up_to(port, INT32_MAX)))
        return is_made_of(parts->authority, "@");
    parts->user = user;
    parts->host = host;
    return true;
}

static bool is_protocol(hr_text text) {
    for (size_t i = 0; i < text.size; i++)
        if (!is_alphanumeric(text.data[i]) && !is_one_of(text.data[i], "+-.")) return false;
    return text.size > 0 && hr_is_letter(text.data[0]);
}

static bool parse_url(hr_text text, url *parts) {
    static const char reserved[] = "/?@[]";
    *parts = (url){.fragment = cut_at(&text, '#')};
    if (!is_made_of(parts->fragment, reserved)) return false;
    size_t at = 0;
    while (at < text.size && !is_one_of(text.data[at], ":/?")) at++;
    if (at < text.size && text.data[at] == ':') {
        parts->protocol = (hr_text){text.data, at};
        hr_scan_skip(&text, at + 1);
        if (!is_protocol(parts->protocol) || text.size == 0) return false;
        if (text.data[0] != '/') return is_made_of(text, reserved); /* Such as mailto:a@b. */
    }
    const char *end = text.data + text.size;
    parts->query = cut_at(&text, '?');
    if (hr_scan_word(&text, "//")) {
        hr_text authority = text;
        cut_at(&authority, '/');
        hr_scan_skip(&text, authority.size);
        if (authority.size > 0) parts->authority = authority;
        if (authority.size > 0 ? !parse_authority(parts)
                               : text.data == end && parts->fragment.data == NULL)
            return false;
    }
    parts->path = text;
    parts->file = (hr_text){text.data, (size_t)(end - text.data)};
    return is_made_of(parts->path, "/@") && is_made_of(parts->query, reserved);
}

static hr_text query_value(hr_text query, hr_text key) {
    while (query.size > 0) {
        hr_text pair = query;
        query = cut_at(&pair, '&');
        if (pair.size > key.size && pair.data[key.size] == '=' &&
            memcmp(pair.data, key.data, key.size) == 0)
            return hr_text_from(pair, key.size + 1);
    }
    return (hr_text){0};
}

static const hr_fault *url_part(hr_row *row) {
    static const hr_fault invalid = {"INVALID_URL", "an invalid URL",
                                     "try_parse_url gives NULL instead."};
    const hr_text wanted = hr_row_text(row, 1);
    if (row->arg_count == 3 && !hr_text_equal(wanted, hr_text_of("QUERY")))
        return hr_give_null(row);
    url parts;
    if (!parse_url(hr_row_valid_text(row, 0), &parts)) return &invalid;
    if (row->arg_count == 3) parts.query = query_value(parts.query, hr_row_text(row, 2));
    const struct {
        const char *name;
        hr_text text;
    } named[] = {{"HOST", parts.host},           {"PATH", parts.path},
                 {"QUERY", parts.query},         {"REF", parts.fragment},
                 {"PROTOCOL", parts.protocol},   {"FILE", parts.file},
                 {"AUTHORITY", parts.authority}, {"USERINFO", parts.user}};
    for (size_t i = 0; i < HR_COUNT_OF(named); i++)
        if (named[i].text.data != NULL && hr_text_equal(wanted, hr_text_of(named[i].name)))
            return hr_give_text(row, named[i].text);
    return hr_give_null(row);
}
HR_ROW_FUNCTION(url_part, "s", HR_STRING)

const hr_function hr_url_functions[] = {
    {"url_encode", 1, 1, bind_url_encode, 0, 0, "url_encode(s)",
     "`s` as an HTML form sends it, with `+` for a space and `%2F` for a slash."},
    {"url_decode", 1, 1, bind_url_decode, 0, 0, "url_decode(s)", "The reverse of `url_encode`."},
    {"try_url_decode", 1, 1, bind_url_decode, 0, HR_NULL_ON_FAULT, "try_url_decode(s)",
     "As `url_decode`, but NULL for malformed text."},
    {"parse_url", 2, 3, bind_url_part, 0, 0, "parse_url(url, part), parse_url(url, 'QUERY', key)",
     "The `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `FILE`, `PATH`, `QUERY` or `REF`, or a "
     "key's "
     "first value. Nothing is decoded."},
    {"try_parse_url", 2, 3, bind_url_part, 0, HR_NULL_ON_FAULT, "try_parse_url(url, part[, key])",
     "As `parse_url`, but NULL for an invalid URL."},
    {NULL},
};
