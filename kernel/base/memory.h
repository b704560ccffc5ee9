/* memory.h: the host's allocator, and arenas on top of it. Allocation can fail and returns NULL. */
#pragma once

#include "kernel/base/common.h"

void *hr_alloc(size_t size);
void *hr_alloc_zeroed(size_t count, size_t size);
void *hr_realloc(void *memory, size_t size);
void hr_free(void *memory); /* Accepts NULL. */
/* Also gives a large block's pages back to the system, which an allocator may put off for ever. */
void hr_free_sized(void *memory, size_t size);
#define HR_NEW(type, count) ((type *)hr_alloc_zeroed(count, sizeof(type)))

/* This many bytes after any arena allocation may be read, for SIMD loops and simdjson. */
#define HR_PADDING 64

/* Hands out memory that is all taken back at once. Zeroed is empty. One thread at a time. */
typedef struct hr_arena {
    char *next, *end;
    struct hr_arena_chunk *chunks;
    /* Stays set from a failed allocation until the reset, so that a loop can check once. */
    bool failed;
} hr_arena;

void *hr_arena_alloc_slow(hr_arena *arena, size_t size);

/* Uninitialised, aligned to 16 bytes, and not NULL for size 0. */
static inline void *hr_arena_alloc(hr_arena *arena, size_t size) {
    if (HR_UNLIKELY(size >= (uintptr_t)arena->end - (uintptr_t)arena->next))
        return hr_arena_alloc_slow(arena, size);
    void *memory = arena->next;
    arena->next += (size + 15) & ~(size_t)15;
    return memory;
}

void *hr_arena_alloc_zeroed(hr_arena *arena, size_t size);
#define HR_ARENA_NEW(arena, type, count) \
    ((type *)hr_arena_alloc_zeroed(arena, sizeof(type) * (count)))
#define HR_ARENA_ARRAY(arena, type, count) ((type *)hr_arena_alloc(arena, sizeof(type) * (count)))

/* Moves `used` bytes to a block of `size`, or extends the block in place if it is the newest. */
void *hr_arena_grow(hr_arena *arena, void *memory, size_t used, size_t old_size, size_t size);
char *hr_arena_string(hr_arena *arena, hr_text text); /* A terminated copy. */
char *hr_arena_printf(hr_arena *arena, const char *format, ...) HR_PRINTF(2);

/* Makes all that is in `from` part of `arena`, without moving it. `from` is left empty. */
void hr_arena_absorb(hr_arena *arena, hr_arena *from);

/* Takes everything back but keeps the memory, so that a steady load allocates nothing. */
void hr_arena_reset(hr_arena *arena);
void hr_arena_free(hr_arena *arena);
