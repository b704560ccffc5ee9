/* log.h: keeps a state level with a table's log, and adds commits to that.
 * Threads: one at a time, which may block. Messages speak of the table as "it". */
#pragma once

#include "io/delta/actions.h"
#include "io/delta/state.h"

typedef struct hr_delta_log {
    const char *folder; /* Borrowed. */
    hr_delta_state state;
    /* The newest checkpoint that we know of, or 0; and `state.actions` at that version. */
    int64_t checkpoint_version;
    uint64_t checkpoint_actions;
    uint64_t loads; /* How often the state was begun anew. */
    /* The file of `state.version`. While it is there, no later commit has been cleaned up, and the
     * table has not been replaced. */
    hr_buffer anchor_path;
    struct stat anchor;
    hr_arena scratch;
    hr_buffer text;
} hr_delta_log;

#define HR_DELTA_LOG_OF(path, kind_limit) ((hr_delta_log){path, HR_DELTA_NO_STATE(kind_limit)})

void hr_delta_log_free(hr_delta_log *log); /* Leaves it usable: it then reads everything anew. */

/* Brings the state to the newest version, which is then durable, and settles it. */
hr_status hr_delta_log_catch_up(hr_delta_log *log, hr_disk *disk, hr_error *err);
/* The same, for an unused log and a version that has existed. */
hr_status hr_delta_log_load_at(hr_delta_log *log, hr_disk *disk, int64_t version, hr_error *err);

/* Visits the actions of a commit, if it exists. `text` is working memory. */
hr_status hr_delta_visit_commit(hr_disk *disk, const char *folder, int64_t version,
                                hr_json_index *index, hr_buffer *text, hr_delta_visitor visit,
                                void *context, bool *exists, hr_error *err);
/* Fails, saying that the log no longer has `version`. */
hr_status hr_delta_fail_expired(int64_t version, hr_error *err);

/* Appends the actions that should follow `state`, or nothing. It runs again whenever another
 * process has committed first. */
typedef hr_status (*hr_delta_composer)(void *context, hr_delta_state *state, int64_t now_ms,
                                       hr_buffer *actions, hr_error *err);

/* Commits durably, unless the table has a feature that we can't write, and leaves the state settled
 * after that. `operation` is what the table's history calls it. */
hr_status hr_delta_log_commit(hr_delta_log *log, hr_disk *disk, const char *operation,
                              hr_delta_composer compose, void *context, hr_error *err);

/* Puts the table's name before the message, if `status` is a failure. Returns it. */
hr_status hr_delta_name_table(const char *folder, hr_status status, hr_error *err);
