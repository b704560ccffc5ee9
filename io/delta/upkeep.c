#include "io/delta/upkeep.h"

#include "io/delta/checkpoint.h"
#include "io/delta/cleanup.h"
#include "io/delta/compaction.h"
#include "io/delta/protocol.h"
#include "kernel/base/thread.h"

#define RETRY_US HR_MINUTE
#define SWEEP_GAP_US HR_MINUTE
/* All processes that write a table plan the same merges, so one that is beaten stands back. */
#define STAND_BACK_US HR_MINUTE
/* Once no one uses the table, compaction gets so many more rounds. */
enum { LAST_ROUNDS = 2 };
enum { CHECKPOINT_INTERVAL = 10 };

typedef enum chore { COMPACT, EXPIRE, CHECKPOINT, SWEEP, CHORES } chore;

struct hr_delta_upkeep {
    hr_delta_table *table;
    pthread_mutex_t lock;
    hr_cond changed;
    hr_thread thread;
    size_t users;
    bool has_thread, is_woken, has_claim, is_busy, is_quitting;
    int rounds_left;

    /* The thread's own. */
    hr_disk *disk; /* Open during a pass that does anything. */
    bool is_ending, owes_sweep, has_backlog;
    int64_t not_before_us[CHORES], swept_us, stands_back_until_us;
    uint64_t planned_loads, planned_files; /* The log's counts when compaction last looked. */
    hr_buffer unreadable;
};

/* ---- What is due. The table is locked. ---- */

/* Planning sorts the live files, so it waits for some share of them to be new. */
static bool is_compaction_due(const hr_delta_upkeep *self) {
    const hr_delta_log *log = &self->table->log;
    const size_t live = log->state.sets[HR_DELTA_ADD].count;
    if (!log->state.policy.compacts || self->table->is_overwritten || live < 2) return false;
    if (!self->is_ending && hr_now_us() < self->stands_back_until_us) return false;
    return self->has_backlog || self->planned_loads != log->loads ||
           log->state.files_added - self->planned_files > (self->is_ending ? 0 : live / 64);
}

/* Expiry looks at every remove, so it lets a few gather. */
static bool is_expiry_due(const hr_delta_table *table) {
    const int64_t retention_us = hr_delta_file_retention_us(table);
    const int64_t cutoff_us = hr_wall_us() - retention_us;
    return table->log.state.oldest_removal_ms <=
           cutoff_us / HR_MILLISECOND - HR_MIN(retention_us / 16, HR_HOUR) / HR_MILLISECOND;
}

/* A checkpoint costs as much as the state is large, so it waits for a share of that in new actions.
 * That bounds both the cost for each commit and the replay at an opening. */
static bool is_checkpoint_due(const hr_delta_log *log) {
    const hr_delta_state *state = &log->state;
    const int64_t commits = state->version - log->checkpoint_version;
    if (!state->policy.checkpoints) return false;
    if (state->policy.checkpoint_interval > 0) return commits >= state->policy.checkpoint_interval;
    return commits >= CHECKPOINT_INTERVAL &&
           state->actions - log->checkpoint_actions >= hr_delta_state_size(state) / 16;
}

static bool is_sweep_due(const hr_delta_upkeep *self) {
    return self->owes_sweep && self->table->log.state.policy.cleans_files &&
           (self->is_ending || self->swept_us == 0 || hr_now_us() > self->swept_us + SWEEP_GAP_US);
}

static bool is_due(const hr_delta_upkeep *self, chore kind) {
    hr_delta_table *table = self->table;
    const hr_delta_state *state = &table->log.state;
    hr_error ignored;
    hr_turn_take(&table->lock);
    const bool due = state->is_settled && hr_now_us() >= self->not_before_us[kind] &&
                     (kind == COMPACT      ? is_compaction_due(self)
                      : kind == EXPIRE     ? is_expiry_due(table)
                      : kind == CHECKPOINT ? is_checkpoint_due(&table->log)
                                           : is_sweep_due(self)) &&
                     hr_delta_check_writer(state->protocol, state->metadata_action, state->schema,
                                           &ignored) == HR_OK;
    hr_turn_give(&table->lock);
    return due;
}

/* ---- Chores ---- */

static hr_status compact(hr_delta_upkeep *self, hr_error *err) {
    hr_turn_take(&self->table->lock);
    self->planned_loads = self->table->log.loads;
    self->planned_files = self->table->log.state.files_added;
    hr_turn_give(&self->table->lock);
    hr_delta_round outcome;
    HR_TRY(hr_delta_compact(self->table, self->disk, &self->unreadable, &outcome, err));
    self->has_backlog = outcome != HR_DELTA_ROUND_IDLE;
    if (outcome == HR_DELTA_ROUND_BEATEN) self->stands_back_until_us = hr_now_us() + STAND_BACK_US;
    return HR_OK;
}

static hr_status expire(hr_delta_upkeep *self, hr_error *err) {
    return hr_delta_expire_files(self->table, self->disk, err);
}

/* Takes note of a checkpoint that another process has written. False if none is due after all. */
static bool is_checkpoint_still_due(hr_delta_upkeep *self) {
    hr_delta_log *log = &self->table->log;
    const int64_t last = hr_delta_checkpoint_last(self->disk, self->table->folder.data);
    hr_turn_take(&self->table->lock);
    const int64_t version = HR_MIN(last, log->state.version);
    if (version > log->checkpoint_version) {
        /* As if the commits since our own were all of one size. */
        log->checkpoint_actions += (log->state.actions - log->checkpoint_actions) *
                                   (uint64_t)(version - log->checkpoint_version) /
                                   (uint64_t)(log->state.version - log->checkpoint_version);
        log->checkpoint_version = version;
    }
    const bool due = is_checkpoint_due(log);
    hr_turn_give(&self->table->lock);
    return due;
}

static hr_status checkpoint(hr_delta_upkeep *self, hr_error *err) {
    if (!is_checkpoint_still_due(self)) return HR_OK;
    hr_delta_table *table = self->table;
    hr_delta_log *log = &table->log;
    hr_buffer held = {0};
    hr_turn_take(&table->lock);
    const hr_delta_state then = log->state; /* Only for its numbers and its policy. */
    const uint64_t loads = log->loads;
    for (size_t kind = 0; then.is_settled && kind < HR_DELTA_KINDS; kind++)
        HR_FOR_EACH_ENTRY (entry, &log->state.sets[kind]) hr_delta_hold(&held, entry);
    hr_turn_give(&table->lock);

    hr_status status = held.failed ? HR_FAIL_MEMORY(err) : HR_OK;
    bool is_new = false;
    if (status == HR_OK && then.is_settled)
        status = hr_delta_checkpoint_write(self->disk, table->folder.data, then.version,
                                           HR_BUFFER_ITEMS(&held, hr_delta_entry *),
                                           HR_BUFFER_COUNT(&held, hr_delta_entry *), &is_new, err);
    hr_turn_take(&table->lock);
    hr_delta_let_go(&held);
    if (status == HR_OK && then.is_settled && loads == log->loads) {
        log->checkpoint_version = then.version;
        log->checkpoint_actions = then.actions;
    }
    hr_turn_give(&table->lock);
    if (status != HR_OK || !is_new || !then.policy.cleans_log) return status;
    return hr_delta_expire_log(self->disk, table->folder.data, then.version,
                               then.policy.log_retention_us, err);
}

static hr_status sweep(hr_delta_upkeep *self, hr_error *err) {
    HR_TRY(hr_delta_sweep(self->table, self->disk, err));
    self->owes_sweep = false;
    self->swept_us = hr_now_us();
    return HR_OK;
}

static void run_pass(hr_delta_upkeep *self) {
    static const struct {
        const char *verb;
        hr_status (*run)(hr_delta_upkeep *self, hr_error *err);
    } chores[CHORES] = {[COMPACT] = {"compact", compact},
                        [EXPIRE] = {"delete the expired files of", expire},
                        [CHECKPOINT] = {"checkpoint", checkpoint},
                        [SWEEP] = {"delete the orphaned files of", sweep}};
    const hr_delta_table *table = self->table;
    for (chore kind = 0; kind < CHORES; kind++) {
        const bool due = is_due(self, kind);
        if (kind == COMPACT) self->has_backlog = false;
        if (!due) continue;
        hr_error err;
        hr_status status =
            self->disk == NULL ? hr_disk_open(table->kind, &self->disk, &err) : HR_OK;
        if (status == HR_OK) status = chores[kind].run(self, &err);
        if (status == HR_OK) continue;
        self->not_before_us[kind] = hr_now_us() + RETRY_US;
        if (table->host != NULL)
            hr_log(table->host, HR_LOG_WARNING, "can't %s the Delta table \"%s\" for now: %s",
                   chores[kind].verb, table->folder.data, err.message);
    }
    hr_disk_close(self->disk);
    self->disk = NULL;
}

/* ---- The thread ---- */

static void *run(void *argument) {
    hr_delta_upkeep *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->is_quitting) {
        if (!self->is_woken) {
            /* Files also expire while nothing is written. */
            if (!hr_cond_wait_until(&self->changed, &self->lock, hr_now_us() + RETRY_US))
                self->is_woken |= self->users > 0;
            continue;
        }
        self->owes_sweep |= self->has_claim;
        self->is_ending = self->users == 0;
        self->rounds_left -= self->is_ending;
        self->is_woken = self->has_claim = false;
        self->is_busy = true;
        pthread_mutex_unlock(&self->lock);
        run_pass(self);
        pthread_mutex_lock(&self->lock);
        self->is_busy = false;
        self->is_woken |= self->has_backlog && (self->users > 0 || self->rounds_left > 0);
        hr_cond_wake(&self->changed);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

hr_delta_upkeep *hr_delta_upkeep_new(hr_delta_table *table) {
    hr_delta_upkeep *self = HR_NEW(hr_delta_upkeep, 1);
    if (self == NULL) return NULL;
    self->table = table;
    pthread_mutex_init(&self->lock, NULL);
    hr_cond_init(&self->changed);
    return self;
}

void hr_delta_upkeep_free(hr_delta_upkeep *self) {
    if (self == NULL) return;
    pthread_mutex_lock(&self->lock);
    self->is_quitting = true;
    hr_cond_wake(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (self->has_thread) hr_thread_join(self->thread);
    hr_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    hr_buffer_free(&self->unreadable);
    hr_free(self);
}

void hr_delta_upkeep_enter(hr_delta_upkeep *self) {
    pthread_mutex_lock(&self->lock);
    self->users++;
    pthread_mutex_unlock(&self->lock);
}

void hr_delta_upkeep_leave(hr_delta_upkeep *self) {
    pthread_mutex_lock(&self->lock);
    if (--self->users == 0 && self->has_thread) {
        self->rounds_left = LAST_ROUNDS;
        self->is_woken = true;
        hr_cond_wake(&self->changed);
        while (self->users == 0 && (self->is_woken || self->is_busy))
            hr_cond_wait(&self->changed, &self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

void hr_delta_upkeep_wake(hr_delta_upkeep *self, bool has_claim) {
    hr_error err;
    pthread_mutex_lock(&self->lock);
    self->is_woken = true;
    self->has_claim |= has_claim;
    if (!self->has_thread)
        self->has_thread = hr_thread_start(&self->thread, "hr-delta", run, self, &err) == HR_OK;
    const bool has_thread = self->has_thread;
    hr_cond_wake(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (!has_thread && self->table->host != NULL)
        hr_log(self->table->host, HR_LOG_WARNING,
               "can't maintain the Delta table \"%s\" for now: %s", self->table->folder.data,
               err.message);
}
