#include "io/file/planner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "io/file/format.h"
#include "io/file/stream.h"

/* Between listings. A large folder is listed less often, so that this takes a tenth of a core. */
#define SHORTEST_PAUSE_US (20 * HR_MILLISECOND)
#define PAUSE_PER_LISTING_TIME 10

/* Writers flush in the middle of lines all the time. One that stays cut this long is reported. */
#define CUT_OFF_PATIENCE_US HR_MINUTE

/* Between two looks at a file whose rest waits for calm. */
#define LOOK_PAUSE_US (200 * HR_MILLISECOND)

typedef struct listed_file {
    hr_known_file *file;
    uint64_t size;
    int64_t modified_us;
} listed_file;

typedef struct watched_file {
    listed_file listed;
    uint32_t plan;
    hr_calm needs; /* For more to be read, once that is known. */
    bool has_rest; /* It is a reader that said so, and not a look at the file. */
    bool is_settling, is_reported;
    int64_t as_of_us; /* Its rest had not been written by then. */
    int64_t quiet_since_us, next_look_us;
} watched_file;

static hr_status note_file(hr_listing *listing, const hr_listed_file *found, hr_error *err) {
    hr_file_planner *self = listing->context;
    if (found->changed_us < self->catalog->since_us && self->catalog->since_us != 0) return HR_OK;
    listed_file listed = {NULL, found->size, found->modified_us};
    HR_TRY(hr_file_catalog_get(self->catalog, found->path, &listed.file, err));
    if (listed.size == listed.file->seen_size && !listed.file->has_gaps) return HR_OK;
    hr_buffer_append(&self->backlog, &listed, sizeof listed);
    return self->backlog.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

static int compare_ages(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    if (a->file->has_gaps != b->file->has_gaps) return a->file->has_gaps ? -1 : 1;
    if (a->modified_us != b->modified_us) return a->modified_us < b->modified_us ? -1 : 1;
    return strcmp(a->file->path, b->file->path);
}

static int compare_youths(const void *left, const void *right) {
    const listed_file *a = left, *b = right;
    return a->file->has_gaps != b->file->has_gaps ? compare_ages(a, b) : compare_ages(b, a);
}

static hr_status list_files(hr_file_planner *self, hr_error *err) {
    const hr_file_source_config *config = self->context->config;
    self->backlog.size = self->taken = 0;
    self->listed_us = hr_now_us();
    hr_listing listing = {note_file, self};
    HR_TRY(hr_list_files(self->disk, &config->files, &listing, err));
    const int64_t spent_us = hr_now_us() - self->listed_us;
    self->next_listing_us =
        self->listed_us + HR_MAX(SHORTEST_PAUSE_US, spent_us * PAUSE_PER_LISTING_TIME);
    if (self->backlog.size > 0)
        qsort(self->backlog.data, HR_BUFFER_COUNT(&self->backlog, listed_file), sizeof(listed_file),
              config->takes_latest_first ? compare_youths : compare_ages);
    if (!config->is_streaming && !listing.has_match)
        return hr_file_fail_missing(&config->files, err);
    if (listing.has_root || self->has_warned_of_path) return HR_OK;
    self->has_warned_of_path = true;
    hr_log(self->context->host, HR_LOG_WARNING,
           "flow \"%s\" reads \"%s\", which does not exist; it counts as empty until it does",
           self->context->flow, config->files.path);
    return HR_OK;
}

/* A file that an earlier run left half read has to be accounted for, even if it is not listed. */
static hr_status recall_files(hr_file_planner *self, size_t restored_count, hr_error *err) {
    const hr_file_source_config *config = self->context->config;
    bool is_same_path = restored_count == 0;
    for (size_t i = 0; i < restored_count; i++) {
        const hr_known_file *file = hr_file_catalog_at(self->catalog, i);
        if (!hr_path_is_under(config->files.root, file->path)) continue;
        is_same_path = true;
        if (!file->has_gaps || config->ignores_missing) continue;
        struct stat facts;
        bool exists;
        HR_TRY(hr_disk_examine(self->disk, file->path, &facts, &exists, err));
        if (!exists) return hr_file_fail_changed(file->path, "vanished", err);
    }
    if (!is_same_path)
        hr_log(self->context->host, HR_LOG_WARNING,
               "flow \"%s\" used to read another path, so all files in \"%s\" are new to it",
               self->context->flow, config->files.path);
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
    hr_buffer_free(&self->watched);
    hr_buffer_free(&self->cuts);
    hr_buffer_free(&self->scratch);
}

/* ---- One file ---- */

static bool is_being_read(const hr_known_file *file) {
    /* Acquire pairs with the release with which a lane gives up `ending`. */
    return atomic_load_explicit(&file->open_count, memory_order_acquire) > 0;
}

/* Adds pieces like `piece` for a span, which is cut wherever lanes may share the file. */
static void add_span(const hr_file_planner *self, hr_file_piece piece, hr_file_span span,
                     hr_buffer *pieces) {
    const uint64_t *cuts = HR_BUFFER_ITEMS(&self->cuts, uint64_t);
    const size_t count = HR_BUFFER_COUNT(&self->cuts, uint64_t);
    for (size_t i = 0; span.start < span.end; span.start = piece.span.end) {
        while (i < count && cuts[i] <= span.start) i++;
        piece.span = (hr_file_span){span.start, i < count ? HR_MIN(cuts[i], span.end) : span.end};
        hr_buffer_append(pieces, &piece, sizeof piece);
    }
}

/* Adds the pieces before the open one, and moves that one's start past them. */
static void share_file(hr_file_planner *self, hr_file_piece piece, hr_buffer *pieces) {
    const hr_file_source_config *config = self->context->config;
    hr_known_file *file = piece.file;
    uint64_t start = piece.span.start = file->ending.position;
    self->cuts.size = 0;
    if (self->context->lane_count > 1 && file->ending.unended_size == 0)
        config->format->reading->cut(config, self->disk, &piece, &self->cuts);
    for (size_t i = 0; file->has_gaps && i < HR_BUFFER_COUNT(&file->islands, hr_file_span); i++) {
        const hr_file_span island = HR_BUFFER_ITEMS(&file->islands, hr_file_span)[i];
        add_span(self, piece, (hr_file_span){start, island.start}, pieces);
        start = island.end;
    }
    const size_t count = HR_BUFFER_COUNT(&self->cuts, uint64_t);
    const uint64_t last_cut = count > 0 ? HR_BUFFER_ITEMS(&self->cuts, uint64_t)[count - 1] : 0;
    add_span(self, piece, (hr_file_span){start, last_cut}, pieces);
    file->ending.position = HR_MAX(start, last_cut);
}

static void plan_pieces(hr_file_planner *self, const listed_file *listed, const hr_probe *probe,
                        hr_buffer *pieces) {
    hr_known_file *file = listed->file;
    const hr_file_piece piece = {file,
                                 {0, HR_FILE_END},
                                 probe->extent,
                                 listed->modified_us,
                                 file->plan_count,
                                 .calm = probe->calm,
                                 .has_lines = file->has_lines};
    if (!is_being_read(file)) share_file(self, piece, pieces);
    hr_buffer_append(pieces, &piece, sizeof piece);
    /* The queue's lock publishes it. */
    atomic_fetch_add_explicit(&file->open_count, 1, memory_order_relaxed);
    file->planned = probe->extent;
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

/* Plans the file if it is as calm as `watch` needs and as its format requires, and updates `watch`.
 * That gets no file if there is no more to watch. */
static hr_status plan_file(hr_file_planner *self, watched_file *watch, hr_buffer *pieces,
                           hr_error *err) {
    const listed_file listed = watch->listed;
    hr_known_file *file = listed.file;
    if (!is_being_read(file)) file->planned = file->ending.extent;
    hr_probe probe = {
        self->context->config,      self->disk,
        {file->path, -1},           listed.size,
        watch->quiet_since_us,      file->planned,
        !self->context->continuous, .required = watch->has_rest ? watch->needs : HR_CALM_NONE,
        .bytes = self->scratch};
    const hr_status status = hr_probe_file(&probe, err);
    self->scratch = probe.bytes;
    HR_TRY(status);
    file->seen_size = listed.size;
    watch->plan = ++file->plan_count;
    watch->is_settling = probe.is_settling;
    watch->next_look_us = self->context->continuous ? hr_now_us() + LOOK_PAUSE_US : 0;
    if (probe.verdict != HR_PROBE_READABLE) {
        watch->listed.file = NULL;
        return pass_over(self, file, probe.verdict, err);
    }
    const bool is_ready = probe.calm >= probe.required || file->has_gaps;
    watch->needs = is_ready ? HR_CALM_NONE : probe.required;
    if (is_ready) plan_pieces(self, &listed, &probe, pieces);
    /* A flow that ends has now waited as long as it will. */
    if (!is_ready && !self->context->continuous) watch->next_look_us = HR_NEVER;
    return pieces->failed || self->cuts.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

/* ---- Files with a rest ---- */

static void report_rest(const hr_file_planner *self, watched_file *watch) {
    const hr_connector_context *context = self->context;
    if (watch->is_reported ||
        (context->continuous && hr_wall_us() - watch->quiet_since_us < CUT_OFF_PATIENCE_US))
        return;
    watch->is_reported = true;
    const hr_known_file *file = watch->listed.file;
    if (!watch->has_rest || (file->ending.unit != HR_IN_BYTES && watch->needs != HR_CALM_FINAL))
        hr_log(context->host, HR_LOG_WARNING,
               "the file \"%s\" is still being written, or else is cut short or corrupt; flow "
               "\"%s\" reads the rest once it is complete",
               file->path, context->flow);
    else
        hr_log(context->host, HR_LOG_WARNING,
               "the file \"%s\" ends in the middle of a record, which starts at byte %" PRIu64
               "; flow \"%s\" reads that once it is complete, or has a line end",
               file->path, file->ending.position, context->flow);
}

/* Plans the rest of the file if it has become calm enough. */
static hr_status look_again(hr_file_planner *self, watched_file *watch, hr_buffer *pieces,
                            hr_error *err) {
    const hr_known_file *file = watch->listed.file;
    const bool is_outdated = watch->plan != file->plan_count;
    if (!is_outdated && is_being_read(file)) return HR_OK;
    if (!is_outdated && watch->needs == HR_CALM_NONE) {
        watch->needs = file->ending.rest_needs;
        watch->has_rest = true;
    }
    if (is_outdated || watch->needs == HR_CALM_NONE) {
        watch->listed.file = NULL;
        return HR_OK;
    }
    if (watch->needs == HR_CALM_FINAL) watch->is_settling = false;
    if (watch->needs != HR_CALM_FINAL && hr_now_us() >= watch->next_look_us) {
        HR_TRY(plan_file(self, watch, pieces, err));
        if (watch->listed.file == NULL)
            hr_log(self->context->host, HR_LOG_WARNING,
                   "the file \"%s\" was removed or replaced while flow \"%s\" waited for its end",
                   file->path, self->context->flow);
    }
    if (watch->listed.file != NULL && watch->needs != HR_CALM_NONE) report_rest(self, watch);
    return HR_OK;
}

static hr_status look_at_watched(hr_file_planner *self, hr_buffer *pieces, hr_error *err) {
    watched_file *watches = HR_BUFFER_ITEMS(&self->watched, watched_file);
    size_t kept = 0;
    self->as_of_us = self->covered_us;
    for (size_t i = 0; i < HR_BUFFER_COUNT(&self->watched, watched_file); i++) {
        if (watches[i].listed.file != NULL) HR_TRY(look_again(self, &watches[i], pieces, err));
        if (watches[i].listed.file == NULL) continue;
        /* Its last row is there, and only waits to be trusted, so it must not become late. */
        if (watches[i].is_settling) self->as_of_us = HR_MIN(self->as_of_us, watches[i].as_of_us);
        watches[kept++] = watches[i];
    }
    self->watched.size = kept * sizeof *watches;
    return HR_OK;
}

bool hr_file_planner_is_caught_up(const hr_file_planner *self) {
    return self->taken == HR_BUFFER_COUNT(&self->backlog, listed_file);
}

hr_status hr_file_planner_next(hr_file_planner *self, int64_t most_files, hr_buffer *pieces,
                               hr_error *err) {
    if (self->context->continuous && hr_file_planner_is_caught_up(self) &&
        hr_now_us() >= self->next_listing_us)
        HR_TRY(list_files(self, err));
    const hr_file_source_config *config = self->context->config;
    for (uint64_t bytes = 0; most_files > 0 && !hr_file_planner_is_caught_up(self);) {
        const listed_file next = HR_BUFFER_ITEMS(&self->backlog, listed_file)[self->taken];
        const uint64_t new_bytes = next.size - HR_MIN(next.file->seen_size, next.size);
        if (bytes > 0 && bytes + new_bytes > config->most_bytes) break;
        self->taken++;
        const size_t before = pieces->size;
        watched_file watch = {next, .as_of_us = self->covered_us,
                              .quiet_since_us = HR_MIN(next.modified_us, hr_wall_us())};
        HR_TRY(plan_file(self, &watch, pieces, err));
        if (config->is_streaming) hr_buffer_append(&self->watched, &watch, sizeof watch);
        if (pieces->size == before) continue;
        most_files--;
        bytes += new_bytes;
    }
    if (self->watched.failed) return HR_FAIL_MEMORY(err);
    if (hr_file_planner_is_caught_up(self)) self->covered_us = self->listed_us;
    return look_at_watched(self, pieces, err);
}
