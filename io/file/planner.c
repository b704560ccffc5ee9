#include "io/file/planner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/file/lines.h"
#include "io/file/listing.h"
#include "io/file/probe.h"

/* Lanes share a larger file. */
#define PIECE_BYTES ((uint64_t)8 << 20)

/* Between listings. A large folder is listed less often, so that this takes a tenth of a core. */
#define SHORTEST_PAUSE_US (20 * HR_MILLISECOND)
#define PAUSE_PER_LISTING_TIME 10

/* Writers flush in the middle of lines all the time. One that stays cut this long is reported. */
#define CUT_OFF_PATIENCE_US HR_MINUTE

typedef struct listed_file {
    hr_known_file *file;
    uint64_t size;
    int64_t modified_us;
} listed_file;

static hr_status note_file(void *context, hr_text path, const struct stat *facts, hr_error *err) {
    hr_file_planner *self = context;
    listed_file listed = {NULL, (uint64_t)facts->st_size};
    HR_TRY(hr_file_catalog_get(self->catalog, path, &listed.file, err));
    if (listed.size == listed.file->seen_size && !listed.file->has_gaps) return HR_OK;
    const int64_t most_s = INT64_MAX / HR_SECOND - 1;
    listed.modified_us = HR_MAX(HR_MIN(facts->st_mtim.tv_sec, most_s), -most_s) * HR_SECOND +
                         facts->st_mtim.tv_nsec / 1000;
    hr_buffer_append(&self->backlog, &listed, sizeof listed);
    return self->backlog.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static int compare_ages(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    if (a->file->has_gaps != b->file->has_gaps) return a->file->has_gaps ? -1 : 1;
    if (a->modified_us != b->modified_us) return a->modified_us < b->modified_us ? -1 : 1;
    return strcmp(a->file->path, b->file->path);
}

static hr_status list_files(hr_file_planner *self, hr_error *err) {
    const hr_file_source_config *config = self->context->config;
    self->backlog.size = self->taken = 0;
    self->listed_us = hr_now_us();
    bool exists;
    HR_TRY(hr_list_files(self->disk, config, note_file, self, &exists, err));
    const int64_t spent_us = hr_now_us() - self->listed_us;
    self->next_listing_us =
        self->listed_us + HR_MAX(SHORTEST_PAUSE_US, spent_us * PAUSE_PER_LISTING_TIME);
    if (self->backlog.size > 0)
        qsort(self->backlog.data, HR_BUFFER_COUNT(&self->backlog, listed_file), sizeof(listed_file),
              compare_ages);
    if (exists || self->has_warned_of_path) return HR_OK;
    if (!config->is_streaming)
        return HR_FAIL_QUERY(err, hr_nowhere(), "PATH_NOT_FOUND", "the path \"%s\" does not exist",
                             config->path);
    self->has_warned_of_path = true;
    hr_log(self->context->host, HR_LOG_WARNING,
           "flow \"%s\" reads \"%s\", which does not exist; it counts as empty until it does",
           self->context->flow, config->path);
    return HR_OK;
}

static bool is_under(const char *root, const char *path) {
    const size_t size = strlen(root);
    return strncmp(root, path, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* A file that an earlier run left half read has to be accounted for, even if it is not listed. */
static hr_status recall_files(hr_file_planner *self, size_t restored_count, hr_error *err) {
    const hr_file_source_config *config = self->context->config;
    bool is_same_path = restored_count == 0;
    for (size_t i = 0; i < restored_count; i++) {
        const hr_known_file *file = hr_file_catalog_at(self->catalog, i);
        if (!is_under(config->path, file->path)) continue;
        is_same_path = true;
        if (!file->has_gaps || config->ignores_missing) continue;
        const listed_file *listed = HR_BUFFER_ITEMS(&self->backlog, listed_file);
        size_t at = 0;
        const size_t count = HR_BUFFER_COUNT(&self->backlog, listed_file);
        while (at < count && listed[at].file != file) at++;
        if (at == count) return hr_file_fail_changed(file->path, "vanished", err);
    }
    if (!is_same_path)
        hr_log(self->context->host, HR_LOG_WARNING,
               "flow \"%s\" used to read another path, so all files in \"%s\" are new to it",
               self->context->flow, config->path);
    return HR_OK;
}

hr_status hr_file_planner_open(hr_file_planner *self, const hr_connector_context *context,
                               hr_file_catalog *catalog, hr_error *err) {
    self->context = context;
    self->catalog = catalog;
    /* It waits for each operation, so a ring would only add to their cost. */
    HR_TRY(hr_disk_open(HR_LOOP_EPOLL, &self->disk, err));
    const size_t restored_count = hr_file_catalog_count(catalog);
    HR_TRY(list_files(self, err));
    return recall_files(self, restored_count, err);
}

void hr_file_planner_close(hr_file_planner *self) {
    hr_disk_close(self->disk);
    hr_buffer_free(&self->backlog);
    hr_buffer_free(&self->cut_off);
    hr_buffer_free(&self->scratch);
}

static void add_pieces(const hr_file_planner *self, hr_known_file *file, hr_file_span span,
                       hr_buffer *pieces) {
    while (span.start < span.end) {
        hr_file_piece piece = {file, span, file->planned};
        if (self->context->lane_count > 1)
            piece.span.end = HR_MIN(span.end, span.start + PIECE_BYTES);
        hr_buffer_append(pieces, &piece, sizeof piece);
        span.start = piece.span.end;
    }
}

static void plan_extent(const hr_file_planner *self, hr_known_file *file, hr_file_extent extent,
                        hr_buffer *pieces) {
    uint64_t start = file->planned.end;
    file->planned = extent;
    if (file->has_gaps) {
        start = file->offset;
        for (size_t i = 0; i < HR_BUFFER_COUNT(&file->islands, hr_file_span); i++) {
            const hr_file_span island = HR_BUFFER_ITEMS(&file->islands, hr_file_span)[i];
            add_pieces(self, file, (hr_file_span){start, island.start}, pieces);
            start = island.end;
        }
    }
    add_pieces(self, file, (hr_file_span){start, extent.end}, pieces);
    file->has_gaps = false;
}

static hr_status pass_over(const hr_file_planner *self, hr_known_file *file,
                           hr_probe_verdict verdict, hr_error *err) {
    static const char *const events[] = {[HR_PROBE_VANISHED] = "vanished",
                                         [HR_PROBE_SHRUNK] = "shrank",
                                         [HR_PROBE_REWRITTEN] = "was overwritten"};
    const hr_file_source_config *config = self->context->config;
    if ((file->has_gaps || !config->is_streaming) && !config->ignores_missing)
        return hr_file_fail_changed(file->path, events[verdict], err);
    if (verdict == HR_PROBE_VANISHED || file->planned.end == 0) {
        file->seen_size = file->planned.end; /* The next listing has the truth. */
    } else if (!file->has_warned) {
        file->has_warned = true;
        hr_log(self->context->host, HR_LOG_WARNING,
               "flow \"%s\" ignores the file \"%s\", which %s after it was read; new content needs "
               "a new name",
               self->context->flow, file->path, events[verdict]);
    }
    return HR_OK;
}

static hr_status plan_file(hr_file_planner *self, const listed_file *listed, hr_buffer *pieces,
                           hr_error *err) {
    const hr_file_source_config *config = self->context->config;
    hr_known_file *file = listed->file;
    hr_probe probe = {file->path, listed->size, file->planned, config->is_streaming};
    HR_TRY(hr_probe_file(self->disk, &probe, &self->scratch, err));
    file->seen_size = listed->size;
    if (probe.verdict != HR_PROBE_READABLE) return pass_over(self, file, probe.verdict, err);
    plan_extent(self, file, probe.extent, pieces);
    if (probe.has_cut_record) hr_buffer_append(&self->cut_off, listed, sizeof *listed);
    return pieces->failed || self->cut_off.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static void report_cut_off(hr_file_planner *self) {
    listed_file *files = HR_BUFFER_ITEMS(&self->cut_off, listed_file);
    const int64_t due_us =
        self->context->continuous ? hr_wall_us() - CUT_OFF_PATIENCE_US : INT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self->cut_off, listed_file); i++) {
        const hr_known_file *file = files[i].file;
        if (file->seen_size != files[i].size) continue;
        if (files[i].modified_us > due_us)
            files[kept++] = files[i];
        else
            hr_log(self->context->host, HR_LOG_WARNING,
                   "the file \"%s\" ends in the middle of a record, which starts at byte %" PRIu64
                   "; flow \"%s\" reads that once it is complete, or has a line end",
                   file->path, file->planned.end, self->context->flow);
    }
    self->cut_off.size = kept * sizeof *files;
}

bool hr_file_planner_is_caught_up(const hr_file_planner *self) {
    return self->taken == HR_BUFFER_COUNT(&self->backlog, listed_file);
}

hr_status hr_file_planner_next(hr_file_planner *self, int64_t most_files, hr_buffer *pieces,
                               hr_error *err) {
    if (self->context->continuous && hr_file_planner_is_caught_up(self) &&
        hr_now_us() >= self->next_listing_us)
        HR_TRY(list_files(self, err));
    while (most_files > 0 && !hr_file_planner_is_caught_up(self)) {
        const size_t before = pieces->size;
        const listed_file *next = &HR_BUFFER_ITEMS(&self->backlog, listed_file)[self->taken++];
        HR_TRY(plan_file(self, next, pieces, err));
        most_files -= pieces->size > before;
    }
    report_cut_off(self);
    return HR_OK;
}
