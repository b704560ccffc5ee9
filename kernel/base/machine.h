/* machine.h: what the machine, or the container, gives this process. */
#pragma once

#include "kernel/base/common.h"

/* Physical memory, or the lowest limit of the process's control groups. */
uint64_t hr_machine_memory_bytes(void);
