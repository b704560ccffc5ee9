#include "bench/demo/pipeline.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/harness/system.h"

#define START_LIMIT_US (30 * HR_SECOND_US)
#define LOG_BYTES 16384

static const char *read_log(hr_child *child, char text[static LOG_BYTES]) {
    const ssize_t size = pread(fileno(child->log), text, LOG_BYTES - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    return text;
}

void hr_child_blame(hr_child *child, const char *why) {
    char log[LOG_BYTES];
    hr_fail("%s. Headrace's log:\n%s", why, read_log(child, log));
}

void hr_child_require_running(hr_child *child) {
    if (waitpid(child->pid, NULL, WNOHANG) != 0) hr_child_blame(child, "the pipeline ended early");
}

hr_child hr_child_start(const char *const *argv) {
    hr_child child = {.log = tmpfile()};
    if (child.log == NULL) hr_fail("cannot create a temporary file");
    const int log_fd = fileno(child.log);
    child.pid = fork();
    if (child.pid < 0) hr_fail("cannot start %s", argv[0]);
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(log_fd, STDERR_FILENO);
        execv(argv[0], (char *const *)argv);
        perror(argv[0]);
        _exit(1);
    }

    const int64_t deadline_us = hr_wall_us() + START_LIMIT_US;
    char log[LOG_BYTES];
    while (strstr(read_log(&child, log), "\" is running") == NULL) {
        hr_child_require_running(&child);
        if (hr_wall_us() > deadline_us) hr_child_blame(&child, "the pipeline did not start");
        hr_sleep_until(hr_wall_us() + 5000);
    }
    return child;
}

hr_child_usage hr_child_stop(hr_child *child) {
    int status = 0;
    struct rusage usage;
    kill(child->pid, SIGTERM);
    if (wait4(child->pid, &status, 0, &usage) < 0 || status != 0) {
        hr_child_blame(child, "the pipeline did not stop cleanly");
    }
    fclose(child->log);
    return (hr_child_usage){
        .cpu_s = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                 (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
        .peak_mb = (double)usage.ru_maxrss * 1024 / 1e6,
    };
}
