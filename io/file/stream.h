/* stream.h: the text of a file, from front to back, unpacked if need be. A position counts bytes of
 * that text. Threads: a stream belongs to one task, or else to a thread that may block. */
#pragma once

#include "io/file/unpack.h"
#include "kernel/loop/disk.h"

/* Set `task` or `disk`, `encoding`, and `fd` to -1. The rest starts out zeroed. */
typedef struct hr_text_stream {
    hr_task *task;
    hr_disk *disk;
    const char *encoding; /* NULL for UTF-8. */
    int fd;

    uint64_t position;     /* Of the pending text. */
    uint64_t eager_end;    /* The user's: up to here, large blocks are read ahead of their use. */
    bool is_at_end;        /* The pending text is all that is left. */
    bool is_gone;          /* It failed because the file vanished or shrank. */
    hr_unpacker *unpacker; /* NULL if the text is the file's bytes. */

    const char *path;
    uint64_t size, offset; /* Of the file, and of the next block in it. */
    hr_io io;
    bool is_busy; /* `io` was submitted, and its result has not been taken. */
    hr_buffer block, text;
    size_t cursor;     /* In `text`. */
    hr_text packed;    /* What is left of `block`. */
    uint64_t unwanted; /* Bytes to unpack and drop, on the way to `position`. */
} hr_text_stream;

/* Starts on the first `size` bytes of a file, once the one before has stopped. */
void hr_text_stream_start(hr_text_stream *self, const char *path, uint64_t size);
/* Closes the file. False until that is done, and the task is then woken. */
bool hr_text_stream_stop(hr_text_stream *self);
void hr_text_stream_free(hr_text_stream *self, hr_disk *disk); /* After its task has stopped. */

/* One bounded step towards more pending text, unless the stream waits. Errors name the file, and an
 * HR_ERR_DATA says that it is corrupt. */
hr_status hr_text_stream_step(hr_text_stream *self, hr_error *err);
static inline bool hr_text_stream_waits(const hr_text_stream *self) { return self->io.is_pending; }
/* With a disk: steps until `size` bytes are pending, or all. */
hr_status hr_text_stream_fill(hr_text_stream *self, size_t size, hr_error *err);

/* It may be read HR_PADDING too far, and lasts until the next step. */
static inline hr_text hr_text_stream_pending(const hr_text_stream *self) {
    if (self->text.data == NULL) return (hr_text){"", 0};
    return (hr_text){self->text.data + self->cursor, self->text.size - self->cursor};
}
/* Moves forward. Once there has been any text, it may go past what is pending. */
void hr_text_stream_seek(hr_text_stream *self, uint64_t position);
/* At the end: the file breaks off in the middle of gzip data, or of a character. */
static inline bool hr_text_stream_is_cut(const hr_text_stream *self) {
    return self->unpacker != NULL && hr_unpacker_is_cut(self->unpacker);
}

/* Fails because a file that was being read `happened`, such as "vanished". */
hr_status hr_file_fail_changed(const char *path, const char *happened, hr_error *err);
