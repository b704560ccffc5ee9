/* The event log's files, on a disk that fails at each operation in turn. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"
#include "kernel/pipeline/event_files.h"
#include "sim_disk.h"

enum { LIMIT_BYTES = 400, LINE_COUNT = 60, LINE_BYTES = 10 };

typedef struct census {
    size_t bytes, torn_lines;
    bool has_line[LINE_COUNT];
} census;

static void count_lines(void *context, HR_UNUSED const char *path, hr_text contents) {
    census *found = context;
    found->bytes += contents.size;
    for (const char *at = contents.data, *end = at + contents.size, *next; at < end; at = next) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        next = newline != NULL ? newline + 1 : end;
        assert_true(next - at <= LINE_BYTES); /* No line has run into a torn one. */
        if (next - at == LINE_BYTES && at[LINE_BYTES - 2] == '>')
            found->has_line[strtoul(at + 1, NULL, 10)] = true;
        else
            found->torn_lines++;
    }
}

static census census_of(const sim_disk *disk) {
    census found = {0};
    sim_walk(disk, "/events", count_lines, &found);
    return found;
}

static void watch(HR_UNUSED void *context, const sim_disk *disk, const hr_io *io) {
    assert_int_not_equal(io->op, HR_IO_SYNC);
    assert_true(census_of(disk).bytes <= LIMIT_BYTES);
}

/* Three lines at a time. Returns the number of operations. */
static size_t write_lines(sim_disk *disk, sim_script script, int first, int end) {
    hr_error err;
    script.watch = watch;
    sim_mount(disk, script);
    hr_event_files files = {NULL, "/events", LIMIT_BYTES, HR_NO_FILE};
    check_ok(hr_disk_open(HR_LOOP_EPOLL, &files.disk, &err), &err);
    for (int i = first; i < end; i += 3) {
        char text[64];
        (void)snprintf(text, sizeof text, "<%07d>\n<%07d>\n<%07d>\n", i, i + 1, i + 2);
        const hr_status status = hr_event_files_append(&files, hr_text_of(text), &err);
        if (script.failing == 0) check_ok(status, &err);
    }
    hr_event_files_close(&files);
    hr_disk_close(files.disk);
    return sim_unmount();
}

static void test_the_newest_lines_are_kept_after_a_torn_one(HR_UNUSED void **state) {
    sim_disk *disk = sim_new();
    sim_put(disk, "/events/0000000007.jsonl", hr_text_of("<000"));
    write_lines(disk, (sim_script){0}, 0, 3);
    census found = census_of(disk);
    assert_true(found.torn_lines == 1 && found.has_line[0]);
    write_lines(disk, (sim_script){0}, 3, LINE_COUNT);
    found = census_of(disk);
    assert_true(found.torn_lines == 0 && !found.has_line[0]);
    for (int i = LINE_COUNT - LIMIT_BYTES * 3 / 4 / LINE_BYTES; i < LINE_COUNT; i++)
        assert_true(found.has_line[i]);
    sim_free(disk);
}

/* Each comes, writes beside one that stays, and goes. */
static void test_the_members_of_a_group_share_the_limit(HR_UNUSED void **state) {
    hr_error err;
    sim_disk *disk = sim_new();
    sim_mount(disk, (sim_script){.watch = watch});
    hr_event_files stays = {NULL, "/events", LIMIT_BYTES, HR_NO_FILE, "stays"};
    check_ok(hr_disk_open(HR_LOOP_EPOLL, &stays.disk, &err), &err);
    for (int i = 0; i < LINE_COUNT; i++) {
        char name[32], line[16];
        (void)snprintf(name, sizeof name, "member-%d", i);
        (void)snprintf(line, sizeof line, "<%07d>\n", i);
        hr_event_files visits = {stays.disk, "/events", LIMIT_BYTES, HR_NO_FILE, name};
        check_ok(hr_event_files_append(i % 2 == 0 ? &stays : &visits, hr_text_of(line), &err),
                 &err);
        hr_event_files_close(&visits);
    }
    hr_event_files_close(&stays);
    hr_disk_close(stays.disk);
    (void)sim_unmount();
    const census found = census_of(disk);
    assert_true(found.torn_lines == 0 && !found.has_line[0]);
    for (int i = LINE_COUNT - LIMIT_BYTES * 3 / 4 / LINE_BYTES; i < LINE_COUNT; i++)
        assert_true(found.has_line[i]);
    sim_free(disk);
}

static void test_writing_goes_on_after_any_failure(HR_UNUSED void **state) {
    for (int is_lasting = 0; is_lasting < 2; is_lasting++) {
        for (size_t failing = 1, count = 1; failing <= count; failing++) {
            sim_disk *disk = sim_new();
            const sim_script script = {failing, is_lasting ? ENOSPC : EIO, is_lasting};
            count = write_lines(disk, script, 0, LINE_COUNT - 3);
            const census found = census_of(disk);
            assert_true(is_lasting || found.has_line[LINE_COUNT - 4] ||
                        found.has_line[LINE_COUNT - 7]);
            write_lines(disk, (sim_script){0}, LINE_COUNT - 3, LINE_COUNT);
            assert_true(census_of(disk).has_line[LINE_COUNT - 3]);
            sim_free(disk);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_newest_lines_are_kept_after_a_torn_one),
        cmocka_unit_test(test_the_members_of_a_group_share_the_limit),
        cmocka_unit_test(test_writing_goes_on_after_any_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
