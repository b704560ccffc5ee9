#include "kernel/base/machine.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* UINT64_MAX if the file is missing, or says "max". */
static uint64_t limit_in(const char *root, const char *group, const char *name) {
    char path[2 * PATH_MAX], text[32] = "";
    (void)snprintf(path, sizeof path, "%s%s/%s", root, group, name);
    FILE *file = fopen(path, "re");
    if (file == NULL) return UINT64_MAX;
    const uint64_t limit = fgets(text, sizeof text, file) != NULL ? strtoull(text, NULL, 10) : 0;
    (void)fclose(file);
    return limit > 0 ? limit : UINT64_MAX;
}

/* Of the group and those above it. A container may see only the last of them, as its root. */
static uint64_t lowest_limit(const char *root, char *group, const char *name) {
    uint64_t lowest = UINT64_MAX;
    for (char *end = strchr(group, '\n'); end != NULL; end = strrchr(group, '/')) {
        *end = '\0';
        const uint64_t limit = limit_in(root, group, name);
        lowest = HR_MIN(lowest, limit);
    }
    return lowest;
}

uint64_t hr_machine_memory_bytes(void) {
    uint64_t bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (groups == NULL) return bytes;
    for (char line[PATH_MAX]; fgets(line, sizeof line, groups) != NULL;) {
        char *older = strstr(line, ":memory:");
        uint64_t limit = UINT64_MAX;
        if (strncmp(line, "0::", 3) == 0)
            limit = lowest_limit("/sys/fs/cgroup", line + 3, "memory.max");
        else if (older != NULL)
            limit = lowest_limit("/sys/fs/cgroup/memory", older + strlen(":memory:"),
                                 "memory.limit_in_bytes");
        bytes = HR_MIN(bytes, limit);
    }
    (void)fclose(groups);
    return bytes;
}

hr_status hr_machine_random(void *bytes, size_t size, hr_error *err) {
    if (getentropy(bytes, size) == 0) return HR_OK;
    return HR_FAIL(err, HR_ERR_IO, "can't get random bytes: %s", strerror(errno));
}
