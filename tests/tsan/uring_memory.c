/* uring_memory.c: lets ThreadSanitizer know that a closed ring's memory is gone.
 *
 * liburing maps and unmaps with system calls of its own, which are not intercepted. So a new ring
 * at the address of another thread's closed one would seem to race with it. */
#include <dlfcn.h>
#include <liburing.h>

#include "interpose.h"

static char address_space;

INTERPOSED void io_uring_queue_exit(struct io_uring *ring) {
    void (*real)(struct io_uring *);
    *(void **)&real = dlsym(RTLD_NEXT, "io_uring_queue_exit");
    __tsan_release(&address_space);
    real(ring);
}

INTERPOSED int io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                                          struct io_uring_params *p) {
    int (*real)(unsigned, struct io_uring *, struct io_uring_params *);
    *(void **)&real = dlsym(RTLD_NEXT, "io_uring_queue_init_params");
    const int result = real(entries, ring, p);
    __tsan_acquire(&address_space);
    return result;
}
