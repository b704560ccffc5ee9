#include "io/socket/intake.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io/file/lines.h"

/* A micro-batch flow's inbox holds what arrives between two batches. */
#define REAL_TIME_INBOX_BYTES ((size_t)128 << 10)
#define MICRO_BATCH_INBOX_BYTES ((size_t)8 << 20)
#define SMALLEST_RECEIVE_BYTES ((size_t)2 << 10)
#define LARGEST_RECEIVE_BYTES ((size_t)60 << 10)
/* Unfinished lines of more than a receive's size share this much. */
#define LONG_LINES_BYTES ((size_t)256 << 20)
#define TICK_US (50 * HR_MILLISECOND)
/* For what a sender that was held back has left in its own system. */
#define DRAIN_GRACE_US HR_SECOND
#define NOT_DRAINING INT64_MAX

enum { RECEIVES_A_STEP = 64 };

typedef struct hr_client {
    hr_io io; /* First, so that a finished operation is its client. */
    struct hr_client *next, **link;
    hr_buffer line; /* The start of a line, and then what is being received. */
    size_t receive_bytes, long_line_bytes;
    int64_t bytes_to_drain;
    uint32_t split, skipped_lines;
    bool is_skipping; /* The line is too long. */
    bool is_after_cr, has_begun;
    char name[HR_PEER_NAME_BYTES];
} client;

static const hr_connector_context *connector_of(const hr_intake *self) {
    return &self->commons->context->connector;
}

static const hr_socket_config *config_of(const hr_intake *self) {
    return connector_of(self)->config;
}

static bool has_room(const hr_intake *self) {
    const hr_connector_context *connector = connector_of(self);
    const bool has_pauses = connector->continuous && !connector->real_time;
    return hr_inbox_size(&self->inbox) <
           (has_pauses ? MICRO_BATCH_INBOX_BYTES : REAL_TIME_INBOX_BYTES);
}

static void put_lines(hr_intake *self, client *from, hr_text lines) {
    const size_t mark_size = strlen(HR_BYTE_ORDER_MARK);
    if (!from->has_begun && lines.size >= mark_size &&
        memcmp(lines.data, HR_BYTE_ORDER_MARK, mark_size) == 0)
        lines = (hr_text){lines.data + mark_size, lines.size - mark_size};
    if (lines.size == 0) return;
    from->has_begun = true;
    if (from->split == HR_NO_SPLIT) from->split = hr_inbox_enrol(&self->inbox, from->name);
    self->is_out_of_memory |= from->split == HR_NO_SPLIT ||
                              !hr_inbox_put(&self->inbox, from->split, lines, from->skipped_lines);
    from->skipped_lines = 0;
}

/* Gives back the memory that a long line took. */
static void shrink_line(hr_intake *self, client *from) {
    hr_buffer small = {0};
    hr_buffer_append(&small, from->line.data, from->line.size);
    self->is_out_of_memory |= small.failed;
    hr_buffer_free(&from->line);
    from->line = small;
}

/* Brings the shared count up to date. False if this line has made it too high. */
static bool account_for_line(hr_intake *self, client *from) {
    const size_t before = from->long_line_bytes;
    const size_t now = from->line.size > LARGEST_RECEIVE_BYTES ? from->line.size : 0;
    if (now == before) return true;
    from->long_line_bytes = now;
    if (now == 0) shrink_line(self, from);
    const size_t total =
        atomic_fetch_add(&self->commons->long_line_bytes, now - before) + now - before;
    return now < before || total <= LONG_LINES_BYTES;
}

static void check_length(hr_intake *self, client *from) {
    hr_door *door = self->commons->door;
    const uint64_t limit = config_of(self)->max_line_bytes;
    if (from->line.size > limit)
        hr_door_complain(
            door, "skipped a line from %s: it is longer than \"maxLineSize\", %" PRIu64 " bytes",
            from->name, limit);
    else if (!account_for_line(self, from))
        hr_door_complain(door,
                         "skipped a line from %s: the clients' unfinished lines hold over %zu MiB",
                         from->name, LONG_LINES_BYTES >> 20);
    else
        return;
    from->is_skipping = from->has_begun = true;
    from->skipped_lines++;
    from->line.size = 0;
    (void)account_for_line(self, from);
}

/* `size` more bytes lie after the start of the client's line. */
static void take_bytes(hr_intake *self, client *from, size_t size) {
    hr_buffer *line = &from->line;
    const char *fresh = line->data + line->size, *end = fresh + size, *start = line->data;
    const char *whole_end = fresh + hr_whole_lines_size((hr_text){fresh, size});
    if (from->is_skipping) {
        if (whole_end == fresh) return;
        while (!hr_ends_line(*start)) start++;
        from->is_after_cr = *start++ == '\r';
        from->is_skipping = false;
    }
    if (from->is_after_cr && start < end && *start == '\n') start++;
    from->is_after_cr = end[-1] == '\r';
    line->size += size;
    if (whole_end > fresh) {
        put_lines(self, from, (hr_text){start, (size_t)(whole_end - start)});
        line->size = (size_t)(end - whole_end);
        memmove(line->data, whole_end, line->size);
    }
    check_length(self, from);
}

static void free_client(client *gone) {
    *gone->link = gone->next;
    if (gone->next != NULL) gone->next->link = gone->link;
    close(gone->io.fd);
    hr_buffer_free(&gone->line);
    hr_free(gone);
}

/* Only a clean close shows that a last line without an end is whole. */
static void end_client(hr_intake *self, client *gone, int failure) {
    if (gone->line.size > 0 && failure == 0)
        put_lines(self, gone, hr_buffer_text(&gone->line));
    else if (gone->line.size > 0)
        hr_door_complain(self->commons->door, "skipped an unfinished line from %s: %s", gone->name,
                         failure == ESHUTDOWN ? "the flow is stopping" : strerror(failure));
    gone->line.size = 0;
    (void)account_for_line(self, gone);
    if (gone->split != HR_NO_SPLIT) hr_inbox_dismiss(&self->inbox, gone->split);
    hr_door_leave(self->commons->door, self->lane, failure);
    free_client(gone);
}

/* Ends the client once nothing is waiting. One that keeps sending is ended when it has given what
 * had arrived by the end of the grace. */
static bool end_if_drained(hr_intake *self, client *from) {
    if (from->bytes_to_drain == NOT_DRAINING) {
        int waiting = 0;
        (void)ioctl(from->io.fd, FIONREAD, &waiting);
        if (waiting > 0 && hr_now_us() < self->grace_end_us) return false;
        from->bytes_to_drain = waiting;
    }
    if (from->bytes_to_drain > 0) return false;
    char next;
    const hr_io look = {HR_IO_RECEIVE, from->io.fd, .data = &next, .size = 1};
    end_client(self, from, hr_io_call(&look) == 0 ? 0 : ESHUTDOWN);
    return true;
}

static void receive(hr_intake *self, client *from) {
    if (self->is_draining && end_if_drained(self, from)) return;
    /* Never more than a line may hold, so only the unfinished one has to be measured. */
    const size_t allowed = config_of(self)->max_line_bytes + 1 - from->line.size;
    from->io.size = HR_MIN(from->receive_bytes, allowed);
    from->io.data = hr_buffer_reserve(&from->line, from->io.size);
    if (from->io.data != NULL)
        hr_task_submit(self->task, &from->io);
    else
        self->is_out_of_memory = true;
}

static void serve(hr_intake *self, client *from) {
    const int64_t result = from->io.result;
    if (result > 0) {
        if ((size_t)result == from->receive_bytes)
            from->receive_bytes = HR_MIN(4 * from->receive_bytes, LARGEST_RECEIVE_BYTES);
        if (from->bytes_to_drain != NOT_DRAINING) from->bytes_to_drain -= result;
        take_bytes(self, from, (size_t)result);
    } else if (result != -EAGAIN && result != -ECANCELED) {
        end_client(self, from, (int)-result);
        return;
    }
    receive(self, from);
}

static void add_client(hr_intake *self, int fd) {
    client *added = HR_NEW(client, 1);
    if (added == NULL) {
        close(fd);
        self->is_out_of_memory = true;
        return;
    }
    *added = (client){{HR_IO_RECEIVE, fd},
                      self->clients,
                      &self->clients,
                      .receive_bytes = SMALLEST_RECEIVE_BYTES,
                      .bytes_to_drain = NOT_DRAINING,
                      .split = HR_NO_SPLIT};
    if (added->next != NULL) added->next->link = &added->next;
    self->clients = added;
    const hr_socket_config *config = config_of(self);
    if (config->listens)
        hr_socket_peer_name(fd, added->name);
    else
        (void)snprintf(added->name, sizeof added->name, "%.64s:%hu", config->endpoint.shown_host,
                       (uint16_t)config->endpoint.port);
    receive(self, added);
}

/* The loop has looked at the sockets since the last tick. So a client that is still being received
 * from has given all that it had written by then; one that waits for room has not. */
static bool tick_if_due(hr_intake *self) {
    const int64_t now_us = hr_now_us();
    const bool is_due = now_us >= self->last_tick_us + TICK_US;
    if (is_due) {
        bool is_rest_caught_up = true;
        for (const client *each = self->clients; each != NULL; each = each->next) {
            if (each->split == HR_NO_SPLIT)
                is_rest_caught_up &= each->io.is_pending;
            else if (each->io.is_pending)
                hr_inbox_vouch(&self->inbox, each->split, self->last_tick_us);
        }
        if (is_rest_caught_up) hr_inbox_vouch_for_rest(&self->inbox, self->last_tick_us);
        self->last_tick_us = now_us;
    }
    hr_task_wake_at(self->task, self->last_tick_us + TICK_US);
    return is_due;
}

static bool step_intake(void *context) {
    hr_intake *self = context;
    hr_door *door = self->commons->door;
    const uint64_t bytes_before = self->inbox.bytes_put;
    for (int fd; (fd = hr_door_take(door, self->lane)) >= 0;) add_client(self, fd);

    /* Clients wait their turn in the list of finished operations, which is the back-pressure. */
    int served = 0;
    for (hr_io *io; served < RECEIVES_A_STEP && has_room(self) && !self->is_out_of_memory &&
                    (io = hr_task_finished(self->task)) != NULL;
         served++)
        serve(self, (client *)io);
    self->is_full = !has_room(self);
    hr_door_set_full(door, self->lane, self->is_full);

    const bool has_ticked = self->commons->context->tracks_idleness && tick_if_due(self);
    const bool has_lines = self->inbox.bytes_put != bytes_before;
    if (has_lines) atomic_store_explicit(&self->has_lines, true, memory_order_relaxed);
    if (has_lines || has_ticked || self->is_out_of_memory || hr_intake_has_ended(self))
        hr_task_wake(connector_of(self)->lanes[self->lane].task);
    return served == RECEIVES_A_STEP;
}

hr_status hr_intake_open(hr_intake *self, hr_intake_commons *commons, uint32_t lane,
                         hr_error *err) {
    self->commons = commons;
    self->lane = lane;
    self->task = hr_task_new(hr_task_loop(connector_of(self)->lanes[lane].task), step_intake, self);
    if (self->task == NULL ||
        (config_of(self)->listens && !hr_inbox_expect_strangers(&self->inbox)))
        return HR_FAIL_MEMORY(err);
    return HR_OK;
}

void hr_intake_close(hr_intake *self) {
    for (client *each = self->clients, *next; each != NULL; each = next) {
        next = each->next;
        free_client(each);
    }
    hr_inbox_free(&self->inbox);
    hr_task_free(self->task);
}

hr_status hr_intake_read(hr_intake *self, hr_arena *arena, hr_batch *out, hr_error *err) {
    if (self->is_out_of_memory) return HR_FAIL_MEMORY(err);
    HR_TRY(
        hr_inbox_read(&self->inbox, config_of(self)->includes_timestamp ? 2 : 1, arena, out, err));
    atomic_store_explicit(&self->has_lines, hr_inbox_size(&self->inbox) > 0, memory_order_relaxed);
    if (self->is_full && has_room(self)) hr_task_wake(self->task);
    return HR_OK;
}

void hr_intake_drain(hr_intake *self) {
    if (self->is_draining) return;
    self->is_draining = true;
    self->grace_end_us = hr_now_us() + DRAIN_GRACE_US;
    hr_door_shut(self->commons->door);
    hr_task_cancel(self->task);
}

bool hr_intake_has_ended(const hr_intake *self) {
    return self->clients == NULL && hr_door_is_shut(self->commons->door, self->lane);
}
