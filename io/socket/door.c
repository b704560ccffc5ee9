#include "io/socket/door.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "io/socket/dialer.h"

#define RETRY_PAUSE_US (100 * HR_MILLISECOND)
/* A listener that has an end waits this long for another client. */
#define LAST_CALL_US HR_SECOND
#define WARNING_PERIOD_US HR_MINUTE

enum {
    WARNINGS_A_PERIOD = 20,
    SPARE_DESCRIPTORS = 256, /* For checkpoints and other flows; at most a quarter of all. */
};

typedef struct door_lane {
    hr_task *host;
    hr_buffer arrivals; /* Descriptors, of which the first `taken` are the lane's by now. */
    size_t taken;
    atomic_uint waiting, clients;
    atomic_bool is_full;
} door_lane;

struct hr_door {
    const hr_connector_context *context;
    const hr_socket_config *config;
    hr_dialer *dialer; /* NULL if it listens. */
    hr_error error;    /* Written before `is_shut`. */
    atomic_bool must_shut, is_shut;
    atomic_uint complaints;

    /* The task's own. */
    hr_task *task;
    hr_io accept;
    int held_fd; /* A client for which there is no room yet, or -1. */
    int64_t resume_us;
    int64_t last_busy_us; /* 0 before the first client; HR_NEVER until the last has left. */
    uint32_t next_lane;

    pthread_mutex_t lock; /* For these, and the lanes' arrivals. */
    int64_t period_end_us;
    uint32_t warnings;
    door_lane lanes[];
};

static void warn(hr_door *self, const char *text) {
    const int64_t now_us = hr_now_us();
    pthread_mutex_lock(&self->lock);
    if (now_us >= self->period_end_us) {
        self->period_end_us = now_us + WARNING_PERIOD_US;
        self->warnings = 0;
    }
    const uint32_t number = ++self->warnings;
    pthread_mutex_unlock(&self->lock);
    if (number <= WARNINGS_A_PERIOD)
        hr_log(self->context->host, HR_LOG_WARNING, "flow \"%s\" %s%s", self->context->flow, text,
               number == WARNINGS_A_PERIOD ? "; for up to a minute, more of these go unlogged"
                                           : "");
}

void hr_door_complain(hr_door *door, const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    door->complaints++;
    hr_task_wake(door->context->lanes[0].task);
    warn(door, text);
}

bool hr_door_has_complaints(const hr_door *door) { return door->complaints > 0; }

uint32_t hr_door_take_complaints(hr_door *door) {
    return hr_door_has_complaints(door) ? atomic_exchange(&door->complaints, 0) : 0;
}

static uint32_t client_count(const hr_door *self) {
    uint32_t count = 0;
    for (uint32_t lane = 0; lane < self->context->lane_count; lane++)
        count += self->lanes[lane].clients;
    return count;
}

static void turn_away(hr_door *self, int fd, const char *reason) {
    char name[HR_PEER_NAME_BYTES];
    hr_socket_peer_name(fd, name);
    hr_door_complain(self, "dropped the client at %s: %s", name, reason);
    close(fd);
}

/* To the lane with the fewest clients; among equals, to each in turn. */
static void deal(hr_door *self, int fd) {
    const uint32_t count = self->context->lane_count, first = self->next_lane++ % count;
    door_lane *lane = &self->lanes[first];
    for (uint32_t i = 1; i < count; i++) {
        door_lane *other = &self->lanes[(first + i) % count];
        if (other->clients < lane->clients) lane = other;
    }
    pthread_mutex_lock(&self->lock);
    const bool has_room = hr_buffer_reserve(&lane->arrivals, sizeof fd) != NULL;
    if (has_room) {
        hr_buffer_append(&lane->arrivals, &fd, sizeof fd);
        lane->clients++;
        lane->waiting++;
    }
    pthread_mutex_unlock(&self->lock);
    if (has_room) {
        self->last_busy_us = HR_NEVER;
        hr_task_wake(lane->host);
    } else {
        turn_away(self, fd, "out of memory");
        if (self->dialer != NULL && hr_dialer_lose(self->dialer, ENOMEM, &self->error) != HR_OK)
            self->must_shut = true;
    }
}

int hr_door_take(hr_door *door, uint32_t lane) {
    door_lane *own = &door->lanes[lane];
    if (own->waiting == 0) return -1;
    pthread_mutex_lock(&door->lock);
    const int fd = HR_BUFFER_ITEMS(&own->arrivals, int)[own->taken++];
    if (--own->waiting == 0) own->arrivals.size = own->taken = 0;
    pthread_mutex_unlock(&door->lock);
    return fd;
}

void hr_door_leave(hr_door *door, uint32_t lane, int failure) {
    door->lanes[lane].clients--;
    const bool is_continuous = door->context->continuous;
    if (door->dialer != NULL && !door->must_shut) {
        if (is_continuous || failure != 0)
            (void)hr_dialer_lose(door->dialer, failure, &door->error);
        if (!is_continuous) door->must_shut = true;
    }
    if (!is_continuous) hr_task_wake(door->task);
}

void hr_door_set_full(hr_door *door, uint32_t lane, bool is_full) {
    atomic_store_explicit(&door->lanes[lane].is_full, is_full, memory_order_relaxed);
}

bool hr_door_has_full_lane(const hr_door *door) {
    for (uint32_t lane = 0; lane < door->context->lane_count; lane++)
        if (door->lanes[lane].is_full) return true;
    return false;
}

/* The system hands out the lowest free descriptor, so that tells how many are in use. */
static bool has_spare_descriptors(int fd) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return true;
    const rlim_t first_spare = limit.rlim_cur - HR_MIN(limit.rlim_cur / 4, SPARE_DESCRIPTORS);
    const int lowest = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (lowest >= 0) close(lowest);
    return lowest >= 0 && (rlim_t)lowest < first_spare;
}

static void admit(hr_door *self, int fd) {
    const char *obstacle = NULL;
    if (client_count(self) >= self->config->max_clients)
        obstacle = "it would pass what \"maxClients\" allows";
    else if (!has_spare_descriptors(fd))
        obstacle = "the process is short of file descriptors (see ulimit -n)";

    self->held_fd = -1;
    if (obstacle == NULL) {
        deal(self, fd);
    } else if (hr_door_has_full_lane(self) && !self->must_shut) {
        self->held_fd = fd;
        self->resume_us = hr_now_us() + RETRY_PAUSE_US;
    } else {
        turn_away(self, fd, obstacle);
    }
}

static void take_accepted(hr_door *self, int64_t result) {
    if (result >= 0) {
        admit(self, (int)result);
    } else if (result != -EAGAIN && result != -ECANCELED && result != -ECONNABORTED) {
        char text[128];
        (void)snprintf(text, sizeof text, "can't accept a client yet: %s", strerror((int)-result));
        warn(self, text);
        self->resume_us = hr_now_us() + RETRY_PAUSE_US;
    }
}

static void await_last_call(hr_door *self, int64_t now_us) {
    if (self->last_busy_us == 0 || client_count(self) > 0) return;
    self->last_busy_us = HR_MIN(self->last_busy_us, now_us);
    if (now_us >= self->last_busy_us + LAST_CALL_US) self->must_shut = true;
    hr_task_wake_at(self->task, self->last_busy_us + LAST_CALL_US);
}

/* Returns whether it has stopped listening. */
static bool serve_port(hr_door *self) {
    const int64_t now_us = hr_now_us();
    if (self->held_fd >= 0 && (now_us >= self->resume_us || self->must_shut))
        admit(self, self->held_fd);
    if (hr_task_finished(self->task) != NULL) take_accepted(self, self->accept.result);
    if (!self->context->continuous) await_last_call(self, now_us);
    if (!self->must_shut) {
        if (now_us < self->resume_us)
            hr_task_wake_at(self->task, self->resume_us);
        else if (!self->accept.is_pending)
            hr_task_submit(self->task, &self->accept);
        return false;
    }
    hr_task_cancel(self->task);
    if (self->accept.is_pending || self->held_fd >= 0) return false;
    /* The system has taken data from these clients already. */
    int64_t fd;
    for (int count = 0; count <= SOMAXCONN && (fd = hr_io_call(&self->accept)) >= 0; count++)
        admit(self, (int)fd);
    close(self->accept.fd);
    self->accept.fd = -1;
    return true;
}

static bool serve_dialer(hr_door *self) {
    const int fd = hr_dialer_take(self->dialer);
    if (fd >= 0) deal(self, fd);
    return self->must_shut;
}

static bool step_door(void *context) {
    hr_door *self = context;
    if (self->is_shut || !(self->dialer != NULL ? serve_dialer(self) : serve_port(self)))
        return false;
    self->is_shut = true;
    for (uint32_t lane = 0; lane < self->context->lane_count; lane++)
        hr_task_wake(self->lanes[lane].host);
    return false;
}

void hr_door_shut(hr_door *door) {
    door->must_shut = true;
    hr_task_wake(door->task);
}

bool hr_door_is_shut(const hr_door *door, uint32_t lane) {
    return door->is_shut && door->lanes[lane].waiting == 0;
}

hr_status hr_door_status(const hr_door *door, hr_error *err) {
    if (door->error.status != HR_OK) *err = door->error;
    return door->error.status;
}

static hr_status start_listening(hr_door *self, hr_error *err) {
    hr_endpoint endpoint = self->config->endpoint;
    HR_TRY(hr_endpoint_listen(&endpoint, &self->accept.fd, err));
    /* A query shows no notices, and its user has no other way to learn the port. */
    const bool must_show = self->context->folder == NULL && self->config->endpoint.port == 0;
    hr_log(self->context->host, must_show ? HR_LOG_WARNING : HR_LOG_NOTICE,
           "flow \"%s\" listens on " HR_ENDPOINT_FORMAT, self->context->flow,
           HR_ENDPOINT_ARGUMENTS(&endpoint));
    return HR_OK;
}

static hr_status start_dialing(hr_door *self, hr_error *err) {
    char owner[256];
    (void)snprintf(owner, sizeof owner, "flow \"%s\"", self->context->flow);
    HR_TRY(hr_dialer_open(self->context, &self->config->endpoint, owner, self->task, &self->dialer,
                          err));
    return hr_dialer_await(self->dialer, err);
}

hr_status hr_door_open(const hr_connector_context *context, hr_task *const *hosts, hr_door **out,
                       hr_error *err) {
    hr_door *self = hr_alloc_zeroed(1, sizeof *self + context->lane_count * sizeof(door_lane));
    if (self == NULL) return HR_FAIL_MEMORY(err);
    self->context = context;
    self->config = context->config;
    self->accept = (hr_io){HR_IO_ACCEPT, -1};
    self->held_fd = -1;
    pthread_mutex_init(&self->lock, NULL);
    for (uint32_t lane = 0; lane < context->lane_count; lane++)
        self->lanes[lane].host = hosts[lane];
    self->task = hr_task_new(hr_task_loop(hosts[0]), step_door, self);
    hr_status status = self->task == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
    if (status == HR_OK)
        status = self->config->listens ? start_listening(self, err) : start_dialing(self, err);
    if (status != HR_OK) {
        hr_door_close(self);
        return status;
    }
    hr_task_start(self->task);
    *out = self;
    return HR_OK;
}

void hr_door_close(hr_door *door) {
    if (door == NULL) return;
    if (door->task != NULL) {
        hr_task_stop(door->task);
        if (hr_task_finished(door->task) != NULL && door->accept.result >= 0)
            close((int)door->accept.result);
    }
    hr_dialer_close(door->dialer);
    hr_task_free(door->task);
    if (door->accept.fd >= 0) close(door->accept.fd);
    if (door->held_fd >= 0) close(door->held_fd);
    for (uint32_t lane = 0; lane < door->context->lane_count; lane++) {
        for (int fd; (fd = hr_door_take(door, lane)) >= 0;) close(fd);
        hr_buffer_free(&door->lanes[lane].arrivals);
    }
    pthread_mutex_destroy(&door->lock);
    hr_free(door);
}
