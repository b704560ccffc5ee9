#include "kernel/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const hr_allocator system_allocator = {malloc, realloc, free};
static hr_allocator allocator = {malloc, realloc, free};

void hr_set_allocator(const hr_allocator *replacement) {
    allocator = replacement != NULL ? *replacement : system_allocator;
}

void *hr_alloc(size_t size) { return allocator.allocate(HR_MAX(size, 1)); }

void *hr_alloc_zeroed(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total)) return NULL;
    void *memory = hr_alloc(total);
    return memory == NULL ? NULL : memset(memory, 0, total);
}

void *hr_realloc(void *memory, size_t size) {
    return memory == NULL ? hr_alloc(size) : allocator.reallocate(memory, HR_MAX(size, 1));
}

void hr_free(void *memory) {
    if (memory != NULL) allocator.release(memory);
}

#define LARGE_BYTES ((size_t)64 << 10)

void hr_free_sized(void *memory, size_t size) {
    if (memory != NULL && size >= LARGE_BYTES) {
        const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)memory & (page - 1);
        if (size > lead)
            (void)madvise((char *)memory + lead, (size - lead) & ~(page - 1), MADV_DONTNEED);
    }
    hr_free(memory);
}

#define FIRST_CHUNK_BYTES ((size_t)4 << 10)
/* An arena that one outsize batch took past this gives the memory back. */
#define KEPT_BYTES ((size_t)16 << 20)

typedef struct hr_arena_chunk {
    struct hr_arena_chunk *older;
    size_t size;
    _Alignas(16) char bytes[];
} chunk;

static size_t aligned(size_t size) { return (size + 15) & ~(size_t)15; }

static bool add_chunk(hr_arena *arena, size_t size) {
    chunk *added = hr_alloc(sizeof(chunk) + size + HR_PADDING);
    if (added == NULL) return false;
    added->older = arena->chunks;
    added->size = size;
    arena->chunks = added;
    arena->next = added->bytes;
    arena->end = added->bytes + size;
    return true;
}

void *hr_arena_alloc_slow(hr_arena *arena, size_t size) {
    const size_t usual =
        arena->chunks == NULL ? FIRST_CHUNK_BYTES : HR_MIN(arena->chunks->size * 2, KEPT_BYTES);
    if (size > SIZE_MAX / 4 || !add_chunk(arena, HR_MAX(usual, aligned(size)))) {
        arena->failed = true;
        return NULL;
    }
    arena->next += aligned(size);
    return arena->chunks->bytes;
}

void *hr_arena_alloc_zeroed(hr_arena *arena, size_t size) {
    void *memory = hr_arena_alloc(arena, size);
    return memory == NULL ? NULL : memset(memory, 0, size);
}

void *hr_arena_grow(hr_arena *arena, void *memory, size_t used, size_t old_size, size_t size) {
    char *old = memory;
    if (old != NULL && old + aligned(old_size) == arena->next &&
        size < (size_t)(arena->end - old)) {
        arena->next = old + aligned(size);
        return old;
    }
    void *moved = hr_arena_alloc(arena, size);
    if (moved != NULL && old != NULL) memcpy(moved, old, used);
    return moved;
}

char *hr_arena_string(hr_arena *arena, hr_text text) {
    char *copy = hr_arena_alloc(arena, text.size + 1);
    if (copy == NULL) return NULL;
    if (text.size > 0) memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *hr_arena_printf(hr_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = hr_arena_alloc(arena, size);
    if (text == NULL) return NULL;
    va_start(args, format);
    (void)vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void hr_arena_absorb(hr_arena *arena, hr_arena *from) {
    if (from->chunks == NULL) return;
    const hr_arena before = *arena;
    *arena = *from;
    arena->failed |= before.failed;
    *from = (hr_arena){0};
    if (before.chunks == NULL) return;
    /* A trade, where that is possible, so that a steady load still allocates nothing. */
    if (before.chunks->older == NULL && before.next == before.chunks->bytes) {
        *from = (hr_arena){before.next, before.end, before.chunks};
        return;
    }
    chunk *oldest = arena->chunks;
    while (oldest->older != NULL) oldest = oldest->older;
    oldest->older = before.chunks;
}

void hr_arena_reset(hr_arena *arena) {
    arena->failed = false;
    chunk *newest = arena->chunks;
    if (newest == NULL) return;
    if (newest->older == NULL && newest->size <= KEPT_BYTES) {
        arena->next = newest->bytes;
        return;
    }
    /* One chunk that holds what these did, so that the same load fits next time. */
    size_t total = 0;
    for (const chunk *each = newest; each != NULL; each = each->older) total += each->size;
    hr_arena_free(arena);
    if (total <= KEPT_BYTES) (void)add_chunk(arena, total);
}

void hr_arena_free(hr_arena *arena) {
    while (arena->chunks != NULL) {
        chunk *older = arena->chunks->older;
        hr_free(arena->chunks);
        arena->chunks = older;
    }
    *arena = (hr_arena){0};
}
