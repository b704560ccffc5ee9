/* headrace-cost: runs a command to its end, and prints what it cost as JSON. The driver can't ask
 * the system itself, as a process starts with the peak memory of the one that spawned it. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/harness/system.h"

static int64_t microseconds(struct timeval time) {
    return time.tv_sec * HR_SECOND_US + time.tv_usec;
}

int main(int argc, char **argv) {
    if (argc < 2) hr_fail("give a command");
    const int64_t start_us = hr_wall_us();
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execv(argv[1], argv + 1);
        hr_fail("can't run %s: %s", argv[1], strerror(errno));
    }
    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) < 0)
        hr_fail("can't run %s: %s", argv[1], strerror(errno));
    printf("{\"wall_us\":%" PRId64 ",\"cpu_us\":%" PRId64 ",\"peak_bytes\":%ld}\n",
           hr_wall_us() - start_us, microseconds(usage.ru_utime) + microseconds(usage.ru_stime),
           usage.ru_maxrss * 1024);
    return status != 0;
}
