#include "kernel/runtime/meter.h"

#include "kernel/runtime/graph.h"
#include "kernel/runtime/question.h"

void hr_meter_init(hr_meter *meter) {
    pthread_mutex_init(&meter->lock, NULL);
    pthread_mutex_init(&meter->asking, NULL);
    hr_cond_init(&meter->answered);
}

void hr_meter_destroy(hr_meter *meter) {
    hr_free(meter->tallies);
    hr_arena_free(&meter->ended_arena);
    hr_cond_destroy(&meter->answered);
    pthread_mutex_destroy(&meter->asking);
    pthread_mutex_destroy(&meter->lock);
}

bool hr_meter_prepare(hr_meter *meter, const hr_flow_spec *spec) {
    if (spec->tally_count == 0 || meter->tallies != NULL) return true;
    hr_live_tally *tallies = HR_NEW(hr_live_tally, spec->tally_count);
    pthread_mutex_lock(&meter->lock);
    meter->tallies = tallies;
    pthread_mutex_unlock(&meter->lock);
    return tallies != NULL;
}

static void read_gauge(const hr_stage *reader, hr_source_reading *out) {
    const hr_gauge *gauge = &reader->gauge;
    const hr_progress own = {gauge->slowest_us, gauge->fastest_us, gauge->idle_as_of_us,
                             gauge->is_lively};
    out->rows_in += gauge->rows_in;
    if (own.slowest_us < out->progress.slowest_us)
        out->slowest = (hr_split_place){reader->lane, gauge->slowest_split};
    if (own.idle_as_of_us < out->progress.idle_as_of_us)
        out->stalest = (hr_split_place){reader->lane, gauge->stalest_split};
    out->progress = hr_progress_merge(out->progress, own);
}

static void read_live(const hr_level *level, hr_arena *arena, hr_source_reading *out) {
    HR_FOR_EACH_STAGE (reader, level) read_gauge(reader, out);
    out->is_shared = level->lead != NULL;
    out->has_backlogs = !out->is_shared && level->source_vtable->backlogs != NULL;
    if (out->has_backlogs) level->source_vtable->backlogs(level->source, arena, &out->backlogs);
}

static void read_ended(const hr_source_reading *ended, hr_arena *arena, hr_source_reading *out) {
    out->is_shared = ended->is_shared;
    out->has_backlogs = ended->has_backlogs;
    hr_buffer_append(&out->backlogs, ended->backlogs.data, ended->backlogs.size);
    HR_FOR_EACH_ITEM (hr_backlog, each, &out->backlogs)
        each->topic = hr_arena_string(arena, hr_text_of(each->topic));
}

/* With the lock held. NULL if out of memory. */
static hr_source_reading *read_sources(const hr_meter *meter, const hr_outline *outline,
                                       hr_arena *arena) {
    hr_source_reading *sources = HR_ARENA_NEW(arena, hr_source_reading, outline->scan_count);
    for (uint32_t i = 0; sources != NULL && i < outline->scan_count; i++) {
        sources[i] =
            (hr_source_reading){meter->ended != NULL ? meter->ended[i].rows_in : 0,
                                hr_node_is_later_scan(outline->scans[i].node),
                                .backlogs = {.arena = arena}, .progress = HR_TIMELESS_PROGRESS};
        if (meter->graph != NULL)
            read_live(&meter->graph->levels[i], arena, &sources[i]);
        else if (meter->ended != NULL)
            read_ended(&meter->ended[i], arena, &sources[i]);
    }
    return arena->failed ? NULL : sources;
}

bool hr_meter_read(hr_meter *meter, const hr_flow_spec *spec, hr_arena *arena, hr_reading *out) {
    pthread_mutex_lock(&meter->lock);
    *out = (hr_reading){meter->graph != NULL, read_sources(meter, &spec->outline, arena),
                        HR_ARENA_NEW(arena, hr_tally, spec->tally_count), meter->checkpoints};
    const hr_live_tally *live = meter->tallies;
    pthread_mutex_unlock(&meter->lock);
    if (arena->failed) return false;
    for (uint32_t i = 0; i < spec->tally_count; i++)
        out->tallies[i] =
            (hr_tally){spec->tallies[i].dataset, spec->tallies[i].name,
                       live != NULL ? live[i].passed : 0, live != NULL ? live[i].failed : 0};
    return true;
}

uint64_t hr_meter_checkpoint_count(hr_meter *meter) {
    pthread_mutex_lock(&meter->lock);
    const uint64_t count = meter->checkpoints.count;
    pthread_mutex_unlock(&meter->lock);
    return count;
}

void hr_meter_attach(const hr_graph *graph) {
    hr_meter *meter = graph->commons.meter;
    if (meter == NULL) return;
    HR_FOR_EACH_READER (level, graph) {
        HR_FOR_EACH_STAGE (reader, level) {
            const hr_progress restored = hr_tracker_progress(&reader->tracker);
            hr_gauge_show(&reader->gauge, &restored);
        }
    }
    pthread_mutex_lock(&meter->lock);
    meter->graph = graph;
    pthread_mutex_unlock(&meter->lock);
}

void hr_meter_announce(hr_meter *meter) {
    if (meter != NULL) meter->announce(meter->context);
}

void hr_meter_note_checkpoint(const hr_graph *graph) {
    hr_meter *meter = graph->commons.meter;
    if (meter == NULL) return;
    int64_t began_us = 0;
    HR_FOR_EACH_SOURCE (level, graph) {
        HR_FOR_EACH_STAGE (reader, level) began_us = HR_MAX(began_us, reader->report.barrier_us);
        if (level->source_vtable->committed != NULL) level->source_vtable->committed(level->source);
    }
    HR_FOR_EACH_STAGE (writer, graph->writer) hr_stopwatch_commit(hr_writer_stopwatch(writer));
    const int64_t took_us = hr_now_us() - began_us;
    pthread_mutex_lock(&meter->lock);
    hr_checkpoint_times *times = &meter->checkpoints;
    *times =
        (hr_checkpoint_times){times->count + 1, times->total_us + took_us, took_us, hr_wall_us()};
    pthread_mutex_unlock(&meter->lock);
}

void hr_meter_detach(const hr_graph *graph) {
    hr_meter *meter = graph->commons.meter;
    if (meter == NULL || meter->graph == NULL) return;
    hr_arena arena = {0};
    pthread_mutex_lock(&meter->lock);
    hr_source_reading *ended = read_sources(meter, &graph->commons.spec->outline, &arena);
    /* Without memory, only this attempt's figures are lost. */
    hr_arena_free(ended != NULL ? &meter->ended_arena : &arena);
    if (ended != NULL) {
        meter->ended = ended;
        meter->ended_arena = arena;
    }
    meter->graph = NULL;
    hr_questions_dismiss(meter);
    pthread_mutex_unlock(&meter->lock);
}

hr_stamp hr_meter_note_read(hr_stage *reader, uint32_t rows) {
    if (reader->commons->meter == NULL) return (hr_stamp){0};
    hr_count(&reader->gauge.rows_in, rows);
    const hr_level *level = reader->level;
    const int64_t written_us = level->source_vtable->written_us != NULL
                                   ? level->source_vtable->written_us(level->source, reader->lane)
                                   : 0;
    if (written_us == 0) return (hr_stamp){hr_now_us(), HR_UNKNOWN};
    const int64_t queued_us = hr_wall_us() - written_us;
    return (hr_stamp){hr_now_us(), HR_MAX(queued_us, 0)};
}

void hr_meter_show_tallies(hr_stage *stage) {
    const hr_stage_commons *commons = stage->commons;
    /* A reader does the steps of the branches that share its read. */
    for (const hr_level *level = stage->level; level != NULL; level = level->next_branch) {
        const hr_stage *branch = level->lanes[stage->lane];
        for (uint32_t i = 0; i < commons->spec->tally_count; i++) {
            const hr_tally *now = &branch->eval.tallies[i];
            hr_tally *shown = &branch->tallies_shown[i];
            if (now->passed != shown->passed)
                commons->tallies[i].passed += now->passed - shown->passed;
            if (now->failed != shown->failed)
                commons->tallies[i].failed += now->failed - shown->failed;
            *shown = *now;
        }
    }
}
