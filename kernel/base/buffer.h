/* buffer.h: growing bytes. Zeroed is an empty buffer on the heap; set `arena` to grow there.
 * After a failed allocation appends may be lost and `failed` stays set: check it once, at the end.
 */
#pragma once

#include "kernel/base/memory.h"

typedef struct hr_buffer {
    char *data;
    size_t size, capacity;
    hr_arena *arena;
    bool failed;
} hr_buffer;

bool hr_buffer_grow(hr_buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *hr_buffer_reserve(hr_buffer *buffer, size_t extra) {
    if (HR_UNLIKELY(extra >= buffer->capacity - buffer->size) && !hr_buffer_grow(buffer, extra))
        return NULL;
    if (buffer->data == NULL) __builtin_unreachable(); /* Spares each caller a second test. */
    return buffer->data + buffer->size;
}

static inline void hr_buffer_append(hr_buffer *buffer, const void *bytes, size_t size) {
    char *end = hr_buffer_reserve(buffer, size);
    if (end == NULL || size == 0) return;
    memcpy(end, bytes, size);
    buffer->size += size;
}

static inline void hr_buffer_char(hr_buffer *buffer, char c) { hr_buffer_append(buffer, &c, 1); }

static inline void hr_buffer_string(hr_buffer *buffer, const char *string) {
    hr_buffer_append(buffer, string, strlen(string));
}

void hr_buffer_printf(hr_buffer *buffer, const char *format, ...) HR_PRINTF(2);
/* The contents with a zero after them, or NULL if the buffer has failed. */
const char *hr_buffer_terminate(hr_buffer *buffer);
void hr_buffer_free(hr_buffer *buffer); /* Leaves it empty and usable. */

/* A buffer doubles as a vector of one type. */
#define HR_BUFFER_ITEMS(buffer, type) ((type *)(buffer)->data)
#define HR_BUFFER_COUNT(buffer, type) ((buffer)->size / sizeof(type))
/* The statement that follows must not append to the buffer. */
#define HR_FOR_EACH_ITEM(type, item, buffer)         \
    for (type *item = HR_BUFFER_ITEMS(buffer, type); \
         item != NULL && (char *)item < (buffer)->data + (buffer)->size; item++)
