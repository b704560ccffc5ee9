/* The tables in docs/functions.md say what the registry says. `--update` rewrites them. */
#include "check.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernel/plan/registry.h"

#define PAGE HR_DOCS_DIR "/functions.md"
#define END_OF_PROSE "--update. -->\n"

static bool updating;

typedef enum section { OPERATORS, SCALARS, AGGREGATES } section;

static section section_of(const hr_function *function) {
    if (function->flags & HR_AGGREGATE) return AGGREGATES;
    const size_t size = strlen(function->name);
    const bool is_called =
        strncmp(function->usage, function->name, size) == 0 && function->usage[size] == '(';
    return is_called ? SCALARS : OPERATORS;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const hr_function *)a)->name, ((const hr_function *)b)->name);
}

static void append_cell(hr_buffer *page, const char *text) {
    for (; *text != 0; text++) {
        if (*text == '|') hr_buffer_char(page, '\\');
        hr_buffer_char(page, *text);
    }
}

static void append_section(hr_buffer *page, const hr_registry *registry, section wanted) {
    static const char *const titles[] = {"Operators", "Functions", "Aggregates"};
    hr_buffer listed = {0};
    const hr_function *function;
    for (size_t i = 0; (function = hr_registry_at(registry, HR_ENTRY_FUNCTION, i)) != NULL; i++)
        if (function->usage != NULL && section_of(function) == wanted)
            hr_buffer_append(&listed, function, sizeof *function);
    hr_function *functions = HR_BUFFER_ITEMS(&listed, hr_function);
    const size_t count = HR_BUFFER_COUNT(&listed, hr_function);
    if (wanted != OPERATORS && count > 0) qsort(functions, count, sizeof *functions, by_name);

    hr_buffer_printf(page, "\n## %s\n\n| Written | Gives |\n|---|---|\n", titles[wanted]);
    for (size_t i = 0; i < count; i++) {
        hr_buffer_string(page, "| `");
        append_cell(page, functions[i].usage);
        hr_buffer_string(page, "` | ");
        append_cell(page, functions[i].summary);
        hr_buffer_string(page, " |\n");
    }
    hr_buffer_free(&listed);
}

static void read_page(hr_buffer *page) {
    FILE *file = fopen(PAGE, "r");
    if (file == NULL) return;
    for (int c; (c = fgetc(file)) != EOF;) hr_buffer_char(page, (char)c);
    fclose(file);
}

static void test_the_page_is_up_to_date(HR_UNUSED void **state) {
    hr_registry registry = {0};
    hr_error err;
    check_ok(hr_register_operators(&registry, &err), &err);
    check_ok(hr_register_io(&registry, &err), &err);

    hr_buffer found = {0}, wanted = {0};
    read_page(&found);
    const char *marker = strstr(hr_buffer_terminate(&found), END_OF_PROSE);
    assert_non_null(marker);
    hr_buffer_append(&wanted, found.data, (size_t)(marker - found.data) + strlen(END_OF_PROSE));
    for (section part = OPERATORS; part <= AGGREGATES; part++)
        append_section(&wanted, &registry, part);
    check_contains(hr_buffer_terminate(&wanted), "from_json(");

    if (updating) {
        FILE *file = fopen(PAGE, "w");
        assert_non_null(file);
        if (file != NULL) {
            fputs(wanted.data, file);
            assert_int_equal(fclose(file), 0);
        }
    } else if (strcmp(found.data, wanted.data) != 0) {
        fail_msg("%s is out of date; run this program with --update", PAGE);
    }
    hr_buffer_free(&found);
    hr_buffer_free(&wanted);
    hr_registry_free(&registry);
}

int main(int argc, char **argv) {
    updating = argc == 2 && strcmp(argv[1], "--update") == 0;
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_the_page_is_up_to_date)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
