#include "io/file/probe.h"

#include <errno.h>
#include <fcntl.h>

#include "io/file/lines.h"
#include "io/formats/json/syntax.h"
#include "kernel/data/key.h"
#include "kernel/data/scan.h"

/* Stored hashes depend on it. */
#define HEAD_BYTES ((size_t)4096)

static bool starts_with(hr_text text, const char *prefix) {
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

static hr_text trim_start(hr_text text) {
    if (starts_with(text, HR_BYTE_ORDER_MARK)) hr_scan_skip(&text, strlen(HR_BYTE_ORDER_MARK));
    while (text.size > 0 && hr_json_is_blank(text.data[0])) hr_scan_skip(&text, 1);
    return text;
}

/* True if `text` starts an object or an array, and does not end it. */
static bool is_left_open(hr_text text) {
    if (text.size == 0 || !hr_json_opens(text.data[0])) return false;
    size_t depth = 0;
    char quote = '\0';
    for (size_t i = 0; i < text.size; i++) {
        const char c = text.data[i];
        if (quote != '\0') {
            if (c == '\\') i++;
            if (c == quote) quote = '\0';
        } else if (c == '"' || c == '\'') {
            quote = c;
        } else if (hr_json_opens(c)) {
            depth++;
        } else if ((c == '}' || c == ']') && --depth == 0) {
            return false;
        }
    }
    return true;
}

/* The first line breaks off where a printer would, and what follows is not simply the next record.
 */
static bool is_pretty_printed(hr_text head) {
    head = trim_start(head);
    size_t size = 0;
    while (size < head.size && !hr_ends_line(head.data[size])) size++;
    const hr_text first = hr_scan_trim((hr_text){head.data, size});
    hr_scan_skip(&head, size);
    while (head.size > 0 && hr_ends_line(head.data[0])) hr_scan_skip(&head, 1);
    if (trim_start(head).size == 0 || !is_left_open(first)) return false;
    const char last = first.data[first.size - 1];
    return (hr_json_opens(last) || last == ',') && (first.data[0] == '[' || head.data[0] != '{');
}

/* Without a mark, the zeros between ASCII characters give these encodings away. */
static bool is_wide_text(hr_text head) {
    const char *bytes = head.data;
    return starts_with(head, "\xFF\xFE") || starts_with(head, "\xFE\xFF") ||
           (head.size >= 4 && ((bytes[0] != 0 && bytes[1] == 0 && bytes[3] == 0) ||
                               (bytes[0] == 0 && bytes[2] != '{' && bytes[3] != 0)));
}

static hr_status refuse_content(const char *path, const char *what, const char *hint,
                                hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), "UNSUPPORTED_FEATURE",
                 "the file \"%s\" is %s, which is not supported", path, what);
    return hr_error_hint(err, "%s To leave it out, start its name with \"_\".", hint);
}

/* Each of these would otherwise be read as rows of NULLs. */
static hr_status check_content(const char *path, hr_text head, hr_error *err) {
    static const struct {
        const char *magic, *what;
    } packed[] = {
        {"\x1F\x8B", "compressed with gzip"}, {"\x28\xB5\x2F\xFD", "compressed with zstd"},
        {"BZh", "compressed with bzip2"},     {"\xFD\x37zXZ", "compressed with xz"},
        {"PK\x03\x04", "a zip archive"},      {"PAR1", "in the Parquet format"},
    };
    for (size_t i = 0; i < HR_COUNT_OF(packed); i++)
        if (starts_with(head, packed[i].magic))
            return refuse_content(path, packed[i].what, "Convert it to plain JSON Lines.", err);
    if (is_wide_text(head))
        return refuse_content(path, "in UTF-16 or UTF-32", "Save it as UTF-8.", err);
    if (is_pretty_printed(head))
        return refuse_content(path, "JSON that spans several lines (multiLine)",
                              "Put each record on one line, as `jq -c .` does.", err);
    return HR_OK;
}

static uint64_t hash_head(const hr_buffer *head, uint64_t end) {
    return hr_key_hash_one((hr_text){head->data, HR_MIN(end, HEAD_BYTES)});
}

/* Appends `size` bytes, or gives the verdict that they are gone. */
static hr_status read_exactly(hr_disk *disk, hr_file file, uint64_t offset, size_t size,
                              hr_probe *probe, hr_buffer *out, hr_error *err) {
    const size_t wanted = out->size + size;
    HR_TRY(hr_file_read(disk, file, offset, size, out, err));
    if (out->size < wanted) probe->verdict = HR_PROBE_SHRUNK;
    return HR_OK;
}

/* A last line without a line end is read at once if nothing that may follow can change its rows: it
 * is a closed object or array, or it can never be one. `scratch` holds the head, and keeps it. */
static hr_status find_end(hr_disk *disk, hr_file file, hr_probe *probe, hr_buffer *scratch,
                          hr_error *err) {
    const size_t head_size = scratch->size;
    hr_text tail = hr_buffer_text(scratch);
    for (size_t size = HEAD_BYTES; tail.size < probe->size; size *= 8) {
        size = HR_MIN(HR_MIN(size, probe->size), HR_LONGEST_LINE_BYTES + 1);
        scratch->size = head_size;
        HR_TRY(read_exactly(disk, file, probe->size - size, size, probe, scratch, err));
        if (probe->verdict != HR_PROBE_READABLE) return HR_OK;
        tail = (hr_text){scratch->data + head_size, size};
        if (hr_whole_lines_size(tail) > 0) break;
        if (size > HR_LONGEST_LINE_BYTES) return HR_OK; /* The reader refuses it. */
    }
    hr_scan_skip(&tail, hr_whole_lines_size(tail));
    const uint64_t start = probe->size - tail.size;
    const bool may_be_mark = tail.size < strlen(HR_BYTE_ORDER_MARK) &&
                             memcmp(tail.data, HR_BYTE_ORDER_MARK, tail.size) == 0;
    tail = trim_start(tail);
    probe->has_cut_record = start >= probe->before.end && is_left_open(tail);
    if (probe->has_cut_record || may_be_mark || tail.size == 0)
        probe->extent.end = HR_MAX(start, probe->before.end);
    return HR_OK;
}

static hr_status examine(hr_disk *disk, hr_file file, hr_probe *probe, hr_buffer *scratch,
                         hr_error *err) {
    scratch->size = 0;
    HR_TRY(read_exactly(disk, file, 0, HR_MIN(probe->size, HEAD_BYTES), probe, scratch, err));
    if (probe->verdict != HR_PROBE_READABLE) return HR_OK;
    if (probe->before.end > 0 && hash_head(scratch, probe->before.end) != probe->before.head_hash) {
        probe->verdict = HR_PROBE_REWRITTEN;
        return HR_OK;
    }
    HR_TRY(check_content(probe->path, hr_buffer_text(scratch), err));
    probe->extent.end = probe->size;
    if (probe->may_grow) HR_TRY(find_end(disk, file, probe, scratch, err));
    probe->extent.head_hash = hash_head(scratch, probe->extent.end);
    return HR_OK;
}

hr_status hr_probe_file(hr_disk *disk, hr_probe *probe, hr_buffer *scratch, hr_error *err) {
    probe->verdict = probe->size < probe->before.end ? HR_PROBE_SHRUNK : HR_PROBE_READABLE;
    if (probe->verdict != HR_PROBE_READABLE) return HR_OK;
    if (probe->size >> HR_FILE_OFFSET_BITS != 0)
        return HR_FAIL(err, HR_ERR_DATA, "the file \"%s\" is past the limit of 1 TiB", probe->path);
    hr_io open = {HR_IO_OPEN, .flags = O_RDONLY, .path = probe->path};
    hr_disk_run(disk, &open, 1);
    if (open.result == -ENOENT) {
        probe->verdict = HR_PROBE_VANISHED;
        return HR_OK;
    }
    HR_TRY(hr_io_status(&open, err));
    hr_file file = {probe->path, (int)open.result};
    const hr_status status = examine(disk, file, probe, scratch, err);
    hr_file_close(disk, &file);
    return status;
}
