/* machine.h: what the machine, or the container, gives this process. */
#pragma once

#include "kernel/base/error.h"

/* Physical memory, or the lowest limit of the process's control groups. */
uint64_t hr_machine_memory_bytes(void);

hr_status hr_machine_random(void *bytes, size_t size, hr_error *err); /* At most 256 bytes. */
