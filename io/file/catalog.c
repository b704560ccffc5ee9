/* The journal is a sequence of records, and the position is a count of files and then more records.
 * A record is all that is known of one file, and replaces any earlier one. */
#include "io/file/catalog.h"

#include <inttypes.h>

#include "io/file/common.h"
#include "io/file/listing.h"
#include "kernel/data/key.h"

/* Files that are being read, or that keep growing, stay in the position so that they do not fill
 * the journal. Past this many they move there all the same, so that the position stays small. */
#define MOST_RECENT_FILES 256

/* In a record's size: more numbers follow. Without them the positions are the file's bytes, and it
 * has been read to its end if they have reached its size. */
#define IS_LONG (UINT64_C(1) << 63)

typedef struct record {
    hr_text path; /* If it is empty, the position is the catalog's `since_us`. */
    hr_file_ending saved;
    hr_text islands;
    bool has_ended, is_long;
} record;

hr_file_extent hr_file_extent_of(const char *head, uint64_t end) {
    return (hr_file_extent){end, hr_key_hash_one((hr_text){head, HR_MIN(end, HR_FILE_HEAD_BYTES)})};
}

static bool is_finished(const hr_known_file *file) {
    return file->has_ended && file->islands.size == 0;
}

static void put_record(hr_buffer *out, const hr_known_file *file) {
    const hr_file_ending *saved = &file->saved;
    const bool is_long = !is_finished(file) || saved->position != saved->extent.end ||
                         saved->unended_size > 0 || saved->rest_needs != HR_CALM_NONE;
    hr_put_text(out, hr_text_of(file->path));
    hr_put_u64(out, saved->extent.end | (is_long ? IS_LONG : 0));
    hr_put_u64(out, saved->extent.head_hash);
    hr_put_u64(out, saved->position);
    hr_put_text(out, hr_buffer_text(&file->islands));
    if (!is_long) return;
    hr_put_varint(out, file->has_ended);
    hr_put_varint(out, saved->unended_size);
    hr_put_varint(out, saved->rest_needs);
    hr_put_varint(out, saved->unit);
}

static record get_record(hr_decoder *in) {
    record next = {hr_get_text(in)};
    const uint64_t end = hr_get_u64(in);
    next.saved.extent = (hr_file_extent){end & ~IS_LONG, hr_get_u64(in)};
    next.saved.position = hr_get_u64(in);
    next.islands = hr_get_text(in);
    next.is_long = (end & IS_LONG) != 0;
    next.has_ended = next.is_long ? hr_get_varint(in) != 0 : next.saved.position >= end;
    if (next.is_long) {
        next.saved.unended_size = (uint32_t)hr_get_varint(in);
        next.saved.rest_needs = (hr_calm)(hr_get_varint(in) % (HR_CALM_FINAL + 1));
        next.saved.unit = (hr_file_unit)(hr_get_varint(in) % (HR_IN_ROWS + 1));
    }
    in->failed |= next.islands.size % sizeof(hr_file_span) != 0 ||
                  next.saved.unended_size > next.saved.position;
    return next;
}

void hr_file_catalog_init(hr_file_catalog *catalog) {
    *catalog = (hr_file_catalog){0};
    pthread_mutex_init(&catalog->lock, NULL);
}

void hr_file_catalog_free(hr_file_catalog *catalog) {
    for (size_t i = 0; i < hr_file_catalog_count(catalog); i++)
        hr_buffer_free(&hr_file_catalog_at(catalog, i)->islands);
    hr_buffer_free(&catalog->files);
    hr_buffer_free(&catalog->recent);
    hr_free((void *)catalog->slots);
    hr_arena_free(&catalog->arena);
    pthread_mutex_destroy(&catalog->lock);
}

/* The slot that has this path, or else the empty one where it would go. */
static hr_known_file **find_slot(const hr_file_catalog *catalog, hr_text path) {
    for (uint64_t at = hr_key_hash_one(path);; at++) {
        hr_known_file **slot = &catalog->slots[at & (catalog->slot_count - 1)];
        if (*slot == NULL || hr_text_equal(hr_text_of((*slot)->path), path)) return slot;
    }
}

static bool grow_slots(hr_file_catalog *catalog) {
    const size_t count = HR_MAX(catalog->slot_count * 2, 64);
    hr_known_file **slots = HR_NEW(hr_known_file *, count);
    if (slots == NULL) return false;
    hr_free((void *)catalog->slots);
    catalog->slots = slots;
    catalog->slot_count = count;
    for (size_t i = 0; i < hr_file_catalog_count(catalog); i++) {
        hr_known_file *file = hr_file_catalog_at(catalog, i);
        *find_slot(catalog, hr_text_of(file->path)) = file;
    }
    return true;
}

hr_status hr_file_catalog_get(hr_file_catalog *catalog, hr_text path, hr_known_file **out,
                              hr_error *err) {
    const size_t count = hr_file_catalog_count(catalog);
    if (count * 2 >= catalog->slot_count && !grow_slots(catalog)) return HR_FAIL_MEMORY(err);
    hr_known_file **slot = find_slot(catalog, path);
    *out = *slot;
    if (*slot != NULL) return HR_OK;
    if (count == HR_MOST_FILES)
        return HR_FAIL(err, HR_ERR_DATA, "a flow can't read more than %zu files", HR_MOST_FILES);
    hr_known_file *file = HR_ARENA_ARRAY(&catalog->arena, hr_known_file, 1);
    const char *copy = hr_arena_string(&catalog->arena, path);
    if (file == NULL || copy == NULL) return HR_FAIL_MEMORY(err);
    *file = (hr_known_file){copy, (uint32_t)count};
    pthread_mutex_lock(&catalog->lock);
    hr_buffer_append(&catalog->files, (const void *)&file, sizeof(hr_known_file *));
    pthread_mutex_unlock(&catalog->lock);
    if (catalog->files.failed) return HR_FAIL_MEMORY(err);
    *out = *slot = file;
    return HR_OK;
}

const char *hr_file_catalog_path(hr_file_catalog *catalog, size_t number) {
    pthread_mutex_lock(&catalog->lock);
    const char *path = hr_file_catalog_at(catalog, number)->path;
    pthread_mutex_unlock(&catalog->lock);
    return path;
}

static void make_recent(hr_file_catalog *catalog, hr_known_file *file) {
    if (!file->is_recent)
        hr_buffer_append(&catalog->recent, (const void *)&file, sizeof(hr_known_file *));
    file->is_recent = true;
}

/* Spells `*path` as a listing of `root` would, if it was found under another spelling of that. */
static hr_status respell(const char *root, hr_arena *scratch, hr_text *path, hr_error *err) {
    const char *stored = hr_arena_string(scratch, *path);
    if (stored == NULL) return HR_FAIL_MEMORY(err);
    if ((root[0] == '/') == (stored[0] == '/') && hr_path_is_under(root, stored)) return HR_OK;
    hr_buffer spelled = {.arena = scratch}, rest = {.arena = scratch};
    bool is_below;
    HR_TRY(hr_path_below(root, stored, &is_below, &rest, err));
    if (!is_below) return HR_OK;
    const bool needs_slash = root[0] != '\0' && root[strlen(root) - 1] != '/';
    hr_buffer_printf(&spelled, "%s%s", root, rest.data + (rest.size > 0 && !needs_slash));
    *path = hr_buffer_text(&spelled);
    return spelled.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status restore_records(hr_file_catalog *catalog, const char *root, hr_decoder in,
                                 bool is_journal, hr_arena *scratch, hr_error *err) {
    while (in.rest.size > 0) {
        record next = get_record(&in);
        if (in.failed) break;
        if (next.path.size == 0) {
            catalog->since_us = (int64_t)next.saved.position;
            continue;
        }
        hr_known_file *file;
        hr_arena_reset(scratch);
        HR_TRY(respell(root, scratch, &next.path, err));
        HR_TRY(hr_file_catalog_get(catalog, next.path, &file, err));
        file->ending = file->saved = next.saved;
        file->has_ended = next.has_ended;
        hr_buffer_free(&file->islands);
        if (next.islands.size > 0)
            hr_buffer_append(&file->islands, next.islands.data, next.islands.size);
        file->has_gaps = !is_finished(file);
        file->has_lines = file->has_gaps && !next.is_long;
        /* One that has a rest is looked at again, even if it is as large as it was. */
        file->seen_size = next.saved.rest_needs == HR_CALM_NONE ? next.saved.extent.end : 0;
        file->is_in_journal |= is_journal;
        if (!is_journal) make_recent(catalog, file);
        if (file->islands.failed || catalog->recent.failed) return HR_FAIL_MEMORY(err);
    }
    return in.failed ? HR_FAIL(err, HR_ERR_CHECKPOINT, "the checkpoint's list of files is damaged")
                     : HR_OK;
}

hr_status hr_file_catalog_restore(hr_file_catalog *catalog, const char *root, hr_text position,
                                  hr_text journal, hr_error *err) {
    if (position.size == 0) return HR_OK;
    hr_decoder in = {position};
    catalog->begun_count = hr_get_u64(&in);
    hr_arena scratch = {0};
    hr_status status = restore_records(catalog, root, (hr_decoder){journal}, true, &scratch, err);
    if (status == HR_OK) status = restore_records(catalog, root, in, false, &scratch, err);
    hr_arena_free(&scratch);
    return status;
}

/* An empty one counts too: as an island, it shows that something before it is missing. */
static bool add_span(hr_known_file *file, hr_file_span added) {
    hr_buffer_append(&file->islands, &added, sizeof added);
    if (file->islands.failed) return false;
    hr_file_span *spans = HR_BUFFER_ITEMS(&file->islands, hr_file_span);
    const size_t count = HR_BUFFER_COUNT(&file->islands, hr_file_span);
    size_t at = count - 1, kept = 0;
    for (; at > 0 && spans[at - 1].start > added.start; at--) spans[at] = spans[at - 1];
    spans[at] = added;
    for (size_t i = 0; i < count; i++) {
        if (spans[i].start <= file->saved.position)
            file->saved.position = HR_MAX(file->saved.position, spans[i].end);
        else if (kept > 0 && spans[i].start <= spans[kept - 1].end)
            spans[kept - 1].end = HR_MAX(spans[kept - 1].end, spans[i].end);
        else
            spans[kept++] = spans[i];
    }
    file->islands.size = kept * sizeof added;
    if (kept == 0) hr_buffer_free(&file->islands);
    return true;
}

hr_status hr_file_catalog_record(hr_file_catalog *catalog, const hr_file_progress *done,
                                 hr_error *err) {
    hr_known_file *file = done->file;
    const uint64_t position = file->saved.position;
    catalog->begun_count += position == 0 && file->islands.size == 0 && done->end.position > 0;
    /* Lanes report in any order. */
    if (done->plan > file->saved_plan || (done->plan == file->saved_plan && done->has_ended)) {
        file->saved = done->end;
        file->saved.position = position;
        file->saved_plan = done->plan;
        file->has_ended = done->has_ended;
    }
    make_recent(catalog, file);
    const hr_file_span span = {done->start, done->end.position};
    return add_span(file, span) && !catalog->recent.failed ? HR_OK : HR_FAIL_MEMORY(err);
}

static bool is_newly_finished(const hr_known_file *file) {
    return !file->is_in_journal && is_finished(file);
}

void hr_file_catalog_save(hr_file_catalog *catalog, bool rewrites, hr_buffer *position,
                          hr_buffer *journal) {
    if (rewrites) {
        pthread_mutex_lock(&catalog->lock);
        for (size_t i = 0; i < hr_file_catalog_count(catalog); i++) {
            const hr_known_file *file = hr_file_catalog_at(catalog, i);
            if (file->is_in_journal && !file->is_recent) put_record(journal, file);
        }
        pthread_mutex_unlock(&catalog->lock);
    }
    hr_put_u64(position, catalog->begun_count);
    if (catalog->since_us != 0)
        put_record(position, &(hr_known_file){"", .saved.position = (uint64_t)catalog->since_us,
                                              .has_ended = true});
    hr_known_file **recent = HR_BUFFER_ITEMS(&catalog->recent, hr_known_file *);
    const size_t count = HR_BUFFER_COUNT(&catalog->recent, hr_known_file *);
    size_t staying = 0, kept = 0;
    for (size_t i = 0; i < count; i++) staying += !is_newly_finished(recent[i]);
    for (size_t i = 0; i < count; i++) {
        hr_known_file *file = recent[i];
        file->is_recent = staying <= MOST_RECENT_FILES && !is_newly_finished(file);
        put_record(file->is_recent ? position : journal, file);
        if (file->is_recent)
            recent[kept++] = file;
        else
            file->is_in_journal = true;
    }
    catalog->recent.size = kept * sizeof(hr_known_file *);
}

void hr_file_explain_position(hr_text position, hr_buffer *out) {
    hr_decoder in = {position};
    const uint64_t count = hr_get_u64(&in);
    hr_buffer_printf(out, "%" PRIu64 " file%s", count, count == 1 ? "" : "s");
    while (in.rest.size > 0) {
        const record next = get_record(&in);
        if (next.has_ended && next.islands.size == 0) continue;
        static const char *const units[] = {"byte", "unpacked byte", "row"};
        hr_buffer_printf(out, ", \"%.*s\" at %s %" PRIu64, (int)next.path.size, next.path.data,
                         units[next.saved.unit], next.saved.position);
        if (next.saved.unit == HR_IN_BYTES)
            hr_buffer_printf(out, " of %" PRIu64, next.saved.extent.end);
    }
}
