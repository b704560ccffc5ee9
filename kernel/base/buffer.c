#include "kernel/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

bool hr_buffer_grow(hr_buffer *buffer, size_t extra) {
    char *data = NULL;
    const size_t capacity = HR_MAX(HR_MAX(buffer->capacity * 2, 64), buffer->size + extra + 1);
    if (extra <= SIZE_MAX / 4) {
        data = buffer->arena == NULL ? hr_realloc(buffer->data, capacity)
                                     : hr_arena_grow(buffer->arena, buffer->data, buffer->size,
                                                     buffer->capacity, capacity);
    }
    if (data == NULL) {
        buffer->failed = true;
        if (buffer->arena != NULL) buffer->arena->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void hr_buffer_printf(hr_buffer *buffer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *end = hr_buffer_reserve(buffer, size + 1);
    if (end == NULL) return;
    va_start(args, format);
    (void)vsnprintf(end, size + 1, format, args);
    va_end(args);
    buffer->size += size;
}

const char *hr_buffer_terminate(hr_buffer *buffer) {
    char *end = hr_buffer_reserve(buffer, 1);
    if (end == NULL || buffer->failed) return NULL;
    *end = '\0';
    return buffer->data;
}

void hr_buffer_free(hr_buffer *buffer) {
    if (buffer->arena == NULL) hr_free_sized(buffer->data, buffer->capacity);
    *buffer = (hr_buffer){.arena = buffer->arena};
}
