#include "io/kafka/reader.h"

#include <inttypes.h>

#include "io/kafka/columns.h"
#include "io/kafka/intake.h"

#define FAR_BEHIND_OFFSETS 2000
/* Records that are fetched ahead of their micro-batch are held for the next. A partition stops
 * fetching when it holds its share of this, which is at least about one fetch. */
#define HELD_BYTES ((size_t)32 << 20)
#define LEAST_HELD_SHARE_BYTES ((size_t)1 << 20)
#define MESSAGE_OVERHEAD_BYTES 400 /* What librdkafka allocates for each. */

/* Whoever reaches `offset` has read all that was written before `time_us`. */
typedef struct milestone {
    int64_t offset, time_us;
} milestone;

typedef enum cursor_mode {
    READING,
    PARKED,   /* It lives on the records that it holds, and drops any others. */
    REJECTED, /* Kafka would not serve the position. The monitor decides what follows. */
} cursor_mode;

typedef struct cursor {
    hr_kafka_partition known; /* The ledger's entry, as last seen. */
    rd_kafka_topic_t *topic;
    uint32_t starts; /* Of those that the ledger counts, how many were obeyed. */
    cursor_mode mode;
    /* Each record before this has been returned, and none after. Never past the limit, unless a
     * restart put it there. */
    int64_t position;
    int64_t batch_start; /* The position at the end of the last micro-batch. */
    int64_t held_end;    /* One past the last record that was held. */
    size_t held_bytes;
    int64_t witness; /* As in an identity: the last record returned, if there was one. */
    uint64_t fingerprint;
    /* In a backlog the newest sample stays out of reach, so an older one is kept as the aim. */
    milestone aim, newest;
    /* Two values of rd_kafka_position that prove nothing: the one left from before a restart, and
     * the one that versions 2.2 to 2.13 make up after an end or an error. */
    int64_t stale_position, false_position;
} cursor;

struct hr_kafka_reader {
    hr_kafka_ledger *ledger;
    hr_kafka_monitor *monitor;
    uint32_t lane;
    hr_kafka_intake intake;

    uint32_t count;
    cursor *cursors;
    hr_split *splits;
    rd_kafka_topic_partition_list_t *positions; /* One for each cursor. */
    uint32_t recent;                            /* The cursor of the last message. */

    hr_buffer marked;
    int64_t written_us; /* The timestamp of the last batch's first record, or 0. */

    int64_t listed_us;
    bool in_outage;
    bool is_limited;    /* Reading ends at the cursors' limits. */
    bool has_unreached; /* Some cursor is short of its limit or of a sample. */
    rd_kafka_message_t *records[HR_BATCH_ROWS]; /* Of the batch being built. */
};

static void move_to(cursor *at, int64_t position) {
    at->position = position;
    atomic_store_explicit(&at->known.headway->read, position, memory_order_relaxed);
}

/* Does not block. Of what was fetched so far, only the records before `held_end` still come. */
static hr_status fetch_from(hr_kafka_reader *reader, uint32_t split, int64_t offset,
                            hr_error *err) {
    cursor *at = &reader->cursors[split];
    hr_kafka_intake_forget(&reader->intake, at->topic, at->known.id, at->held_end);
    if (rd_kafka_consume_start_queue(at->topic, at->known.id, offset, reader->intake.queue) != 0)
        return HR_FAIL(err, HR_ERR_IO, "cannot read Kafka %s: %s", at->known.label,
                       rd_kafka_err2str(rd_kafka_last_error()));
    rd_kafka_topic_partition_list_t one = {1, 1, &reader->positions->elems[split]};
    rd_kafka_position(reader->intake.consumer->handle, &one);
    at->stale_position = one.elems[0].offset;
    return HR_OK;
}

static hr_status attach(hr_kafka_reader *reader, cursor *at, hr_error *err) {
    if (reader->intake.queue == NULL)
        hr_kafka_intake_open(&reader->intake, reader->ledger->lanes[reader->lane].consumer,
                             reader->ledger->context->connector.lanes[reader->lane].task);
    rd_kafka_topic_partition_list_add(reader->positions, at->known.topic, at->known.id);
    return hr_kafka_client_topic(reader->intake.consumer, at->known.topic, &at->topic, err);
}

static hr_status obey_start(hr_kafka_reader *reader, uint32_t split, hr_error *err) {
    cursor *at = &reader->cursors[split];
    if (at->starts == at->known.starts) return HR_OK;
    at->starts = at->known.starts;
    at->mode = READING;
    at->batch_start = at->known.start;
    move_to(at, at->known.start);
    at->held_end = 0;
    at->held_bytes = 0;
    at->witness = at->known.identity.witness;
    at->fingerprint = at->known.identity.fingerprint;
    at->aim = at->newest = (milestone){0};
    return fetch_from(reader, split, at->position, err);
}

/* Fetches again unless what is held reaches `wanted`. */
static hr_status unpark(hr_kafka_reader *reader, uint32_t split, int64_t wanted, hr_error *err) {
    cursor *at = &reader->cursors[split];
    if (at->mode != PARKED || at->held_end >= HR_MIN(wanted, at->known.last)) return HR_OK;
    at->mode = READING;
    return fetch_from(reader, split, at->held_end, err);
}

static void note_sample(const hr_kafka_reader *reader, cursor *at) {
    if (at->known.sampled_us == at->newest.time_us) return;
    at->newest = (milestone){at->known.end, at->known.sampled_us};
    /* Committed records can lie behind an open transaction, where the sampled end stops. */
    int64_t low, high;
    if (reader->ledger->context->tracks_idleness &&
        rd_kafka_get_watermark_offsets(reader->intake.consumer->handle, at->known.topic,
                                       at->known.id, &low, &high) == 0)
        at->newest.offset = HR_MAX(at->newest.offset, high);
}

static bool add_cursor(hr_kafka_reader *reader) {
    const size_t count = reader->count + 1;
    cursor *cursors = hr_realloc(reader->cursors, count * sizeof *cursors);
    if (cursors == NULL) return false;
    reader->cursors = cursors;
    hr_split *splits = hr_realloc(reader->splits, count * sizeof *splits);
    if (splits == NULL) return false;
    reader->splits = splits;
    cursors[reader->count] = (cursor){0};
    splits[reader->count++] = (hr_split){0};
    return true;
}

/* Under the ledger's lock. */
static hr_status copy_ledger(hr_kafka_reader *reader, bool *limits_moved, hr_error *err) {
    const hr_kafka_ledger *ledger = reader->ledger;
    if (ledger->failure.status != HR_OK) {
        *err = ledger->failure;
        return err->status;
    }
    reader->in_outage = ledger->in_outage;
    reader->listed_us = ledger->listed_us;
    const hr_kafka_partition *partition;
    for (uint32_t i = 0; (partition = hr_kafka_ledger_split(ledger, reader->lane, i)) != NULL;
         i++) {
        if (i == reader->count && !add_cursor(reader)) return HR_FAIL_MEMORY(err);
        *limits_moved |= partition->limit != reader->cursors[i].known.limit;
        reader->cursors[i].known = *partition;
    }
    return HR_OK;
}

static hr_status consult_ledger(hr_kafka_reader *reader, bool *limits_moved, hr_error *err) {
    pthread_mutex_lock(&reader->ledger->lock);
    const hr_status status = copy_ledger(reader, limits_moved, err);
    pthread_mutex_unlock(&reader->ledger->lock);
    HR_TRY(status);
    for (uint32_t i = 0; i < reader->count; i++)
        if (reader->cursors[i].topic == NULL) HR_TRY(attach(reader, &reader->cursors[i], err));
    return HR_OK;
}

static hr_status follow_ledger(hr_kafka_reader *reader, hr_error *err) {
    bool limits_moved = false;
    HR_TRY(consult_ledger(reader, &limits_moved, err));
    /* A fetch may leave as soon as one partition has started, and if that one has nothing to read,
     * the others wait until it times out. */
    for (uint32_t i = 0; i < reader->count; i++)
        if (reader->cursors[i].known.start < reader->cursors[i].known.end)
            HR_TRY(obey_start(reader, i, err));
    for (uint32_t i = 0; i < reader->count; i++) {
        HR_TRY(obey_start(reader, i, err));
        HR_TRY(unpark(reader, i, reader->cursors[i].known.limit, err));
        note_sample(reader, &reader->cursors[i]);
        if (limits_moved) reader->cursors[i].held_bytes = 0;
    }
    reader->has_unreached = true;
    reader->intake.skipped = true; /* In case a marker went by unnoticed. */
    return !limits_moved || hr_kafka_intake_release(&reader->intake) ? HR_OK : HR_FAIL_MEMORY(err);
}

/* Messages come in runs, and the runs in the partitions' order, so the search is short. */
static cursor *find_cursor(hr_kafka_reader *reader, const rd_kafka_message_t *message) {
    uint32_t split = reader->recent;
    for (uint32_t tried = 0; tried < reader->count; tried++) {
        cursor *at = &reader->cursors[split];
        if (HR_LIKELY(at->known.id == message->partition && at->topic == message->rkt)) {
            reader->recent = split;
            return at;
        }
        split = split + 1 == reader->count ? 0 : split + 1;
    }
    return NULL;
}

/* Moves on to `offset`, before which no record is left, but not past the limit. */
static void pass_to(cursor *at, int64_t offset) {
    const int64_t reachable = HR_MIN(offset, at->known.limit);
    move_to(at, HR_MAX(at->position, reachable));
}

static void reject(hr_kafka_reader *reader, cursor *at) {
    at->mode = REJECTED;
    pthread_mutex_lock(&reader->ledger->lock);
    hr_kafka_partition *partition =
        hr_kafka_ledger_split(reader->ledger, reader->lane, (uint32_t)(at - reader->cursors));
    if (partition->starts == at->starts) partition->rejected = at->position;
    pthread_mutex_unlock(&reader->ledger->lock);
    hr_kafka_monitor_nudge(reader->monitor);
}

/* librdkafka tries these again, and the monitor tells whether a topic or a broker is gone. */
static bool is_transient(rd_kafka_resp_err_t code) {
    enum { UNKNOWN_TOPIC_ID = 100, INCONSISTENT_TOPIC_ID = 103 }; /* Unnamed in version 2.0. */
    switch ((int)code) {
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR__TIMED_OUT:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case UNKNOWN_TOPIC_ID:
    case INCONSISTENT_TOPIC_ID: return true;
    default: return false;
    }
}

static bool is_rejection(rd_kafka_resp_err_t code) {
    enum { LOG_TRUNCATION = -139 }; /* Since version 2.1. */
    return code == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET ||
           code == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE || (int)code == LOG_TRUNCATION;
}

static bool is_wanted(const cursor *at, const rd_kafka_message_t *message) {
    return at->mode == READING ||
           (at->mode == PARKED && message->err == 0 && message->offset < at->held_end);
}

static hr_status hold(hr_kafka_reader *reader, cursor *at, rd_kafka_message_t *message,
                      hr_error *err) {
    const bool is_new_record = message->err == 0 && message->offset >= at->held_end;
    if (is_new_record) at->held_end = message->offset + 1;
    at->held_bytes += message->key_len + message->len + MESSAGE_OVERHEAD_BYTES;
    if (!hr_kafka_intake_hold(&reader->intake, message)) return HR_FAIL_MEMORY(err);
    if (!is_new_record ||
        at->held_bytes < HR_MAX(HELD_BYTES / reader->count, LEAST_HELD_SHARE_BYTES))
        return HR_OK;
    /* Pausing would block, so the partition is sent to its end. */
    at->mode = PARKED;
    return fetch_from(reader, (uint32_t)(at - reader->cursors), HR_MAX(at->known.end, at->held_end),
                      err);
}

/* Takes a message that gives no row now: a record past the limit, an end, or an error. */
static hr_status set_aside(hr_kafka_reader *reader, cursor *at, rd_kafka_message_t *message,
                           hr_error *err) {
    const rd_kafka_resp_err_t code = message->err;
    hr_status status = HR_OK;
    bool is_for_later = false;
    if (at != NULL && code != 0) at->false_position = message->offset + 1;

    if (is_transient(code) || (at != NULL && !is_wanted(at, message))) {
        /* Nothing to learn. */
    } else if (at == NULL) {
        status = HR_FAIL(err, HR_ERR_IO, "cannot read from Kafka: %s", rd_kafka_err2str(code));
    } else if (code == 0 || code == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        pass_to(at, message->offset);
        is_for_later = code == 0 || message->offset > at->known.limit;
    } else if (at->position >= at->known.limit) {
        is_for_later = true;
    } else if (is_rejection(code)) {
        reject(reader, at);
    } else {
        status = HR_FAIL(err, HR_ERR_IO, "cannot read Kafka %s at offset %" PRId64 ": %s",
                         at->known.label, at->position, rd_kafka_err2str(code));
    }
    if (is_for_later) return hold(reader, at, message, err);
    rd_kafka_message_destroy(message);
    return status;
}

/* Moves the next batch's messages to `records`; the caller destroys `*rows` of them in any case. */
static hr_status select_records(hr_kafka_reader *reader, hr_origin *origins, uint32_t *rows,
                                hr_error *err) {
    hr_kafka_intake *intake = &reader->intake;
    size_t bytes = 0;
    while (hr_kafka_intake_count(intake) > 0 && *rows < HR_BATCH_ROWS && bytes < HR_BATCH_BYTES) {
        rd_kafka_message_t *message = hr_kafka_intake_take(intake);
        cursor *at = find_cursor(reader, message);
        if (HR_UNLIKELY(at == NULL || message->err != 0 || !is_wanted(at, message) ||
                        message->offset >= at->known.limit)) {
            HR_TRY(set_aside(reader, at, message, err));
            continue;
        }
        move_to(at, message->offset + 1);
        bytes += message->key_len + message->len;
        origins[*rows] = (hr_origin){message->offset, reader->recent};
        reader->records[(*rows)++] = message;
    }
    return HR_OK;
}

static hr_status build_batch(hr_kafka_reader *reader, hr_arena *arena, hr_batch *out,
                             hr_error *err) {
    const size_t most = HR_MIN(hr_kafka_intake_count(&reader->intake), HR_BATCH_ROWS);
    hr_origin *origins = HR_ARENA_ARRAY(arena, hr_origin, most);
    if (origins == NULL) return HR_FAIL_MEMORY(err);
    uint32_t rows = 0, bad_row = 0;
    hr_status status = select_records(reader, origins, &rows, err);
    if (status == HR_OK && rows > 0) {
        const hr_kafka_ledger *ledger = reader->ledger;
        out->origins = origins;
        const int64_t written_ms = rd_kafka_message_timestamp(reader->records[0], NULL);
        reader->written_us = written_ms > 0 && written_ms < HR_NEVER / HR_MILLISECOND
                                 ? written_ms * HR_MILLISECOND
                                 : 0;
        status = hr_kafka_build_columns(arena, ledger->options->schema, ledger->context->usage,
                                        reader->records, rows, out, &bad_row, err);
        if (status == HR_ERR_DATA)
            hr_error_suffix(err, ", in %s offset %" PRId64,
                            reader->cursors[origins[bad_row].split].known.label,
                            origins[bad_row].position);
    }
    for (uint32_t row = 0; row < rows; row++) {
        if (row + 1 == rows || origins[row + 1].split != origins[row].split) {
            cursor *at = &reader->cursors[origins[row].split];
            at->witness = origins[row].position;
            at->fingerprint = hr_kafka_fingerprint(reader->records[row]);
        }
        rd_kafka_message_destroy(reader->records[row]);
    }
    return status;
}

/* Markers take offsets but yield no message. Only while nothing is ready. */
static void pass_markers(hr_kafka_reader *reader) {
    reader->intake.skipped = false;
    if (reader->count == 0) return;
    rd_kafka_position(reader->intake.consumer->handle, reader->positions);
    for (uint32_t i = 0; i < reader->count; i++) {
        cursor *at = &reader->cursors[i];
        const int64_t offset = reader->positions->elems[i].offset;
        if (at->mode == READING && offset != at->stale_position && offset != at->false_position)
            pass_to(at, offset);
    }
}

/* Starts to fetch what the next micro-batch will need, if it is as large as this one. */
static hr_status end_micro_batch(hr_kafka_reader *reader, hr_error *err) {
    for (uint32_t i = 0; i < reader->count; i++) {
        cursor *at = &reader->cursors[i];
        HR_TRY(unpark(reader, i, hr_add_saturating(at->position, at->position - at->batch_start),
                      err));
        at->batch_start = at->position;
    }
    return HR_OK;
}

static void reach(cursor *at, const milestone *point, hr_split *split) {
    if (at->position < point->offset && !at->known.deleted) return;
    split->caught_up_us = HR_MAX(split->caught_up_us, point->time_us);
    at->aim = at->newest;
}

/* Brings the splits up to date, and says what is left to read if nothing is waiting. */
static hr_read_state take_stock(hr_kafka_reader *reader) {
    bool is_done = reader->is_limited;
    int64_t behind = 0;
    reader->has_unreached = reader->is_limited;
    for (uint32_t i = 0; i < reader->count; i++) {
        cursor *at = &reader->cursors[i];
        reach(at, &at->aim, &reader->splits[i]);
        reach(at, &at->newest, &reader->splits[i]);
        if (at->known.deleted) continue;
        const int64_t left = HR_MIN(at->known.end, at->known.limit) - at->position;
        behind += HR_MIN(HR_MAX(left, 0), FAR_BEHIND_OFFSETS);
        is_done &= at->position >= at->known.limit;
        reader->has_unreached |= at->position < at->newest.offset;
    }
    if (is_done) return HR_READ_DONE;
    return behind >= FAR_BEHIND_OFFSETS && !reader->in_outage ? HR_READ_BEHIND : HR_READ_WAITING;
}

hr_status hr_kafka_reader_read(hr_kafka_reader *reader, hr_arena *arena, hr_batch *out,
                               hr_read_state *state, hr_error *err) {
    hr_kafka_intake *intake = &reader->intake;
    atomic_bool *has_news = &reader->ledger->lanes[reader->lane].has_news;
    if (atomic_load(has_news) && atomic_exchange(has_news, false))
        HR_TRY(follow_ledger(reader, err));

    const bool refills = hr_kafka_intake_count(intake) == 0;
    if (!hr_kafka_intake_refill(intake)) return HR_FAIL_MEMORY(err);
    if (hr_kafka_intake_count(intake) > 0) HR_TRY(build_batch(reader, arena, out, err));
    const bool has_ready = hr_kafka_intake_count(intake) > 0;

    *state = HR_READ_WAITING;
    if (reader->has_unreached) {
        if (intake->skipped && !has_ready) pass_markers(reader);
        *state = take_stock(reader);
    }
    if (*state == HR_READ_DONE) return end_micro_batch(reader, err);

    /* If the queue was not looked at in this call, its wake-up may have come and gone. */
    if (has_ready || !intake->is_drained || (!refills && rd_kafka_queue_length(intake->queue) > 0))
        *state = HR_READ_AGAIN;
    return HR_OK;
}

uint32_t hr_kafka_reader_splits(const hr_kafka_reader *reader, const hr_split **splits) {
    *splits = reader->splits;
    return reader->count;
}

int64_t hr_kafka_reader_listed_us(const hr_kafka_reader *reader) { return reader->listed_us; }

int64_t hr_kafka_reader_written_us(const hr_kafka_reader *reader) { return reader->written_us; }

static hr_status begin(hr_kafka_reader *reader, hr_error *err) {
    bool limits_moved = false;
    HR_TRY(consult_ledger(reader, &limits_moved, err));
    /* Otherwise the partitions would start in the order in which their leaders become known. */
    if (reader->count > 0) hr_kafka_client_find_leaders(reader->intake.consumer, NULL);
    return follow_ledger(reader, err);
}

/* A partition that is left out, being deleted or too new, is read from its start after a restart.
 */
void hr_kafka_reader_mark(hr_kafka_reader *reader) {
    /* Otherwise a marker that retention takes would look like a lost record. */
    if (hr_kafka_intake_count(&reader->intake) == 0) pass_markers(reader);
    const bool has_end = !reader->ledger->options->streaming;
    reader->marked.size = 0;
    for (uint32_t i = 0; i < reader->count; i++) {
        const cursor *at = &reader->cursors[i];
        const hr_kafka_point point = {{at->known.topic, at->known.id, at->position},
                                      has_end ? at->known.last : HR_KAFKA_NO_LIMIT,
                                      {at->known.identity.topic_id, at->witness, at->fingerprint}};
        at->known.headway->marked = at->position;
        if (!at->known.deleted) hr_buffer_append(&reader->marked, &point, sizeof point);
    }
}

const hr_buffer *hr_kafka_reader_marked(const hr_kafka_reader *reader) { return &reader->marked; }

hr_status hr_kafka_reader_open(hr_kafka_ledger *ledger, hr_kafka_monitor *monitor, uint32_t lane,
                               hr_kafka_reader **out, hr_error *err) {
    hr_kafka_reader *reader = HR_NEW(hr_kafka_reader, 1);
    if (reader == NULL) return HR_FAIL_MEMORY(err);
    reader->ledger = ledger;
    reader->monitor = monitor;
    reader->lane = lane;
    reader->is_limited = ledger->bounded || !ledger->context->connector.real_time;
    reader->positions = rd_kafka_topic_partition_list_new(0);
    const hr_status status = begin(reader, err);
    if (status == HR_OK)
        *out = reader;
    else
        hr_kafka_reader_close(reader);
    return status;
}

void hr_kafka_reader_close(hr_kafka_reader *reader) {
    if (reader == NULL) return;
    for (uint32_t i = 0; i < reader->count; i++)
        if (reader->cursors[i].starts > 0)
            rd_kafka_consume_stop(reader->cursors[i].topic, reader->cursors[i].known.id);
    hr_kafka_intake_close(&reader->intake);
    rd_kafka_topic_partition_list_destroy(reader->positions);
    for (uint32_t i = 0; i < reader->count; i++)
        if (reader->cursors[i].topic != NULL) rd_kafka_topic_destroy(reader->cursors[i].topic);
    hr_buffer_free(&reader->marked);
    hr_free(reader->cursors);
    hr_free(reader->splits);
    hr_free(reader);
}
