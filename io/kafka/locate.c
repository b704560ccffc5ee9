#include "io/kafka/locate.h"

#include <inttypes.h>

static hr_kafka_label label_at(const hr_kafka_survey *survey, size_t index) {
    return hr_kafka_label_of(&survey->partitions.items[index],
                             survey->judge.options->secret_topics);
}

/* A point at the start of each partition. */
static hr_status draft(hr_kafka_survey *survey, hr_kafka_position *out, hr_error *err) {
    const size_t count = survey->partitions.count;
    *out = (hr_kafka_position){survey->judge.options->subscription, survey->awaits_topics, false,
                               HR_ARENA_ARRAY(&survey->arena, hr_kafka_point, count), count};
    if (out->points == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++)
        out->points[i] =
            (hr_kafka_point){survey->earliest.items[i],
                             HR_KAFKA_NO_LIMIT,
                             {survey->partitions.items[i].offset, HR_KAFKA_NO_WITNESS}};
    return HR_OK;
}

/* For an offset that the options give. */
static hr_status check_within(const hr_kafka_survey *survey, size_t index, const char *what,
                              int64_t *offset, hr_error *err) {
    const int64_t asked = *offset, end = survey->ends.items[index].offset;
    if (asked <= end) return HR_OK;
    *offset = end;
    return hr_kafka_lose(&survey->judge, "COULD_NOT_READ_OFFSET_RANGE", err,
                         "reading is to %s at offset %" PRId64 ", but %s ends at %" PRId64, what,
                         asked, label_at(survey, index).text, end);
}

static hr_status check_kept(const hr_kafka_survey *survey, size_t index, const char *kind,
                            hr_kafka_point *point, hr_error *err) {
    const int64_t earliest = survey->earliest.items[index].offset;
    const int64_t kept = HR_MIN(earliest, point->last);
    if (point->next.offset < kept)
        HR_TRY(hr_kafka_lose_range(&survey->judge, kind, label_at(survey, index).text,
                                   point->next.offset, kept, err));
    point->next.offset = HR_MAX(point->next.offset, earliest);
    point->last = HR_MAX(point->last, point->next.offset);
    return HR_OK;
}

static hr_status set_end(const hr_kafka_survey *survey, size_t index, int64_t asked, int64_t latest,
                         hr_kafka_point *point, hr_error *err) {
    point->last = asked < 0 ? latest : asked;
    return check_within(survey, index, "end", &point->last, err);
}

static hr_status check_asked(const hr_kafka_survey *survey, size_t index, int64_t start,
                             int64_t last, hr_error *err) {
    const hr_kafka_source_options *options = survey->judge.options;
    if (start >= 0 && last >= 0 && start > last)
        return HR_FAIL_QUERY(err, options->end.option->place, NULL,
                             "reading %s is to start at offset %" PRId64
                             ", after its end at %" PRId64,
                             label_at(survey, index).text, start, last);
    if (start != HR_KAFKA_LATEST || !options->start.by_time || options->latest_if_no_time)
        return HR_OK;
    hr_error_set(err, HR_ERR_DATA, options->start.option->place, NULL,
                 "%s has no record at or after the time in option \"%s\"",
                 label_at(survey, index).text, options->start.option->key);
    return hr_error_hint(err, "To start such a partition at its end, set the option "
                              "startingOffsetsByTimestampStrategy to latest.");
}

/* A record from the end of each log, which retention takes last, stands in for a topic id. */
static hr_status find_witnesses(const hr_kafka_survey *survey, hr_kafka_position *position,
                                hr_error *err) {
    for (size_t i = 0; i < position->count; i++) {
        const int64_t earliest = survey->earliest.items[i].offset;
        const int64_t end = survey->ends.items[i].offset;
        hr_kafka_identity *identity = &position->points[i].identity;
        /* The very last offset may be a transaction's marker. */
        if (identity->topic_id == 0 && end > earliest)
            identity->witness = HR_MAX(end - 2, earliest);
    }
    return hr_kafka_cluster_probe(survey->cluster, position->points, position->count, err);
}

hr_status hr_kafka_locate_start(hr_kafka_survey *survey, hr_shared *pins, hr_kafka_position *out,
                                hr_error *err) {
    const hr_kafka_source_options *options = survey->judge.options;
    /* A batch has to end where a live flow starts, so its end is put off only when it must be. */
    const bool has_end = !options->streaming && !survey->awaits_records;
    hr_kafka_offsets starts, lasts;
    HR_TRY(hr_kafka_survey_list(survey, NULL, err));
    if (survey->fixes_end && options->is_conduit)
        HR_TRY(hr_kafka_survey_await_transactions(survey, err));
    HR_TRY(hr_kafka_survey_resolve(survey, &options->start, &starts, err));
    HR_TRY(hr_kafka_survey_resolve(survey, &options->end, &lasts, err));
    HR_TRY(hr_kafka_survey_measure(survey, err));
    hr_kafka_offsets latest = survey->ends;
    if (pins != NULL) HR_TRY(hr_kafka_survey_agree(survey, pins, &latest, err));

    HR_TRY(draft(survey, out, err));
    out->has_end = has_end;
    for (size_t i = 0; i < out->count; i++) {
        hr_kafka_point *point = &out->points[i];
        const int64_t start = starts.items[i].offset, last = lasts.items[i].offset;
        /* Another flow may have looked just after this one. */
        survey->ends.items[i].offset = HR_MAX(survey->ends.items[i].offset, latest.items[i].offset);
        HR_TRY(check_asked(survey, i, start, last, err));
        if (start != HR_KAFKA_EARLIEST)
            point->next.offset = start < 0 ? latest.items[i].offset : start;
        HR_TRY(check_within(survey, i, "start", &point->next.offset, err));
        if (has_end) HR_TRY(set_end(survey, i, last, latest.items[i].offset, point, err));
        HR_TRY(check_kept(survey, i, "START_OFFSET_RESET", point, err));
    }
    return pins != NULL ? find_witnesses(survey, out, err) : HR_OK;
}

typedef struct resumption {
    hr_kafka_survey *survey;
    hr_kafka_position stored;
    /* For each of the survey's partitions: its stored point or NULL, and what Kafka now has at the
     * offset of that point's witness. */
    const hr_kafka_point **olds;
    hr_kafka_point *probes;
} resumption;

static bool is_finished(const hr_kafka_point *point) { return point->next.offset >= point->last; }

static hr_status judge_absent(const resumption *self, const hr_kafka_point *point, hr_error *err) {
    const hr_kafka_judge *judge = &self->survey->judge;
    const hr_kafka_label label = hr_kafka_label_of(
        &point->next, judge->options->secret_topics || hr_kafka_point_is_masked(point));
    if (is_finished(point)) return HR_OK;
    if (hr_kafka_position_is_subscribed(&self->stored, point, judge->options))
        return hr_kafka_lose_partition(judge, label.text, err);
    hr_log(judge->host, HR_LOG_WARNING,
           "flow \"%s\" no longer subscribes to %s, and forgets its offset %" PRId64, judge->flow,
           label.text, point->next.offset);
    return HR_OK;
}

static hr_status pair_up(resumption *self, hr_error *err) {
    hr_kafka_survey *survey = self->survey;
    self->olds = HR_ARENA_ARRAY(&survey->arena, const hr_kafka_point *, survey->partitions.count);
    bool *is_listed = HR_ARENA_NEW(&survey->arena, bool, self->stored.count);
    if (self->olds == NULL || is_listed == NULL) return HR_FAIL_MEMORY(err);
    for (size_t i = 0; i < survey->partitions.count; i++) {
        const hr_kafka_offset *item = &survey->partitions.items[i];
        self->olds[i] = hr_kafka_position_find(&self->stored, item->topic, item->partition);
        if (self->olds[i] != NULL) is_listed[self->olds[i] - self->stored.points] = true;
    }
    for (size_t i = 0; i < self->stored.count; i++)
        if (!is_listed[i]) HR_TRY(judge_absent(self, &self->stored.points[i], err));
    return HR_OK;
}

static hr_status probe_witnesses(resumption *self, hr_error *err) {
    hr_kafka_survey *survey = self->survey;
    hr_kafka_position probes;
    HR_TRY(draft(survey, &probes, err));
    self->probes = probes.points;
    for (size_t i = 0; i < probes.count; i++) {
        const hr_kafka_point *old = self->olds[i];
        hr_kafka_identity *now = &probes.points[i].identity;
        if (old == NULL || is_finished(old) || (old->identity.topic_id != 0 && now->topic_id != 0))
            continue;
        const int64_t witness = old->identity.witness;
        if (witness >= survey->earliest.items[i].offset && witness < survey->ends.items[i].offset)
            now->witness = witness;
    }
    return hr_kafka_cluster_probe(survey->cluster, probes.points, probes.count, err);
}

/* A witness that retention or compaction has taken says nothing. */
static hr_status check_identity(const resumption *self, size_t index, bool *is_same,
                                hr_error *err) {
    const hr_kafka_judge *judge = &self->survey->judge;
    const hr_kafka_label label = label_at(self->survey, index);
    const hr_kafka_point *old = self->olds[index];
    const hr_kafka_identity *was = &old->identity, *now = &self->probes[index].identity;
    const int64_t end = self->survey->ends.items[index].offset;
    const int64_t reached = old->last != HR_KAFKA_NO_LIMIT ? old->last : old->next.offset;
    const int64_t old_end = HR_MAX(reached, hr_add_saturating(was->witness, 1));
    *is_same = false;
    if (end < old_end) return hr_kafka_lose_tail(judge, label.text, old_end, end, err);
    if (was->topic_id != 0 && now->topic_id != 0 && was->topic_id != now->topic_id)
        return hr_kafka_lose_topic(judge, label.text, err);
    if (now->witness != HR_KAFKA_NO_WITNESS && now->witness == was->witness &&
        now->fingerprint != was->fingerprint)
        return hr_kafka_lose(judge, "PARTITION_OFFSET_CHANGED", err,
                             "%s now has another record at offset %" PRId64
                             ", so it was truncated, or deleted and made again",
                             label.text, was->witness);
    *is_same = true;
    return HR_OK;
}

static hr_status resume_known(const resumption *self, size_t index, hr_kafka_point *point,
                              hr_error *err) {
    const hr_kafka_point *old = self->olds[index];
    bool is_same = true;
    if (!is_finished(old)) HR_TRY(check_identity(self, index, &is_same, err));
    point->last = old->last;
    if (is_same) {
        point->next.offset = old->next.offset;
        point->identity.witness = old->identity.witness;
        point->identity.fingerprint = old->identity.fingerprint;
    } else if (old->last != HR_KAFKA_NO_LIMIT) {
        point->last = HR_MIN(old->last, self->survey->ends.items[index].offset);
    }
    return HR_OK;
}

static hr_status resume_added(const resumption *self, size_t index, hr_kafka_point *point,
                              hr_error *err) {
    const hr_kafka_survey *survey = self->survey;
    const hr_kafka_source_options *options = survey->judge.options;
    const hr_kafka_offset *at = &point->next;
    const bool was_subscribed =
        self->stored.subscription == options->subscription ||
        (!options->assigned &&
         hr_kafka_position_find(&self->stored, at->topic, HR_KAFKA_ANY_PARTITION) != NULL);
    if (!was_subscribed) return HR_OK;
    if (self->stored.has_end) {
        point->last = at->offset;
        return HR_OK;
    }
    /* The options may name an offset in a topic that the flow has waited for. */
    const hr_kafka_offset *asked =
        hr_kafka_offsets_find(options->start.listed, at->topic, at->partition);
    if (!survey->awaits_topics || options->start.by_time || asked == NULL || asked->offset < 0)
        return hr_kafka_check_added(&survey->judge, label_at(survey, index).text, at->offset, err);
    point->next.offset = asked->offset;
    return check_within(survey, index, "start", &point->next.offset, err);
}

hr_status hr_kafka_locate_stored(hr_kafka_survey *survey, hr_text stored, hr_kafka_position *out,
                                 hr_error *err) {
    const hr_kafka_source_options *options = survey->judge.options;
    resumption self = {survey};
    HR_TRY(hr_kafka_position_decode(&survey->arena, stored, &self.stored, err));
    survey->awaits_topics |= self.stored.awaits_topics;
    HR_TRY(hr_kafka_survey_list(survey, &self.stored, err));
    HR_TRY(pair_up(&self, err));
    if (survey->fixes_end &&
        (options->is_conduit || (self.stored.awaits_topics && !self.stored.has_end)))
        HR_TRY(hr_kafka_survey_await_transactions(survey, err));
    const bool seeks_end =
        !options->streaming &&
        (!self.stored.has_end || self.stored.subscription != options->subscription);
    hr_kafka_offsets lasts = {0};
    if (seeks_end) HR_TRY(hr_kafka_survey_resolve(survey, &options->end, &lasts, err));
    HR_TRY(hr_kafka_survey_measure(survey, err));
    HR_TRY(probe_witnesses(&self, err));

    HR_TRY(draft(survey, out, err));
    out->has_end = !options->streaming;
    for (size_t i = 0; i < out->count; i++) {
        hr_kafka_point *point = &out->points[i];
        HR_TRY((self.olds[i] != NULL ? resume_known : resume_added)(&self, i, point, err));
        if (seeks_end && point->last == HR_KAFKA_NO_LIMIT)
            HR_TRY(set_end(survey, i, lasts.items[i].offset, survey->ends.items[i].offset, point,
                           err));
        HR_TRY(check_kept(survey, i, "COULD_NOT_READ_OFFSET_RANGE", point, err));
    }
    return HR_OK;
}
