#include "bench/demo/view.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/harness/system.h"

#define BAR_CELLS 40
#define BLOCK_LINES 6

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define GREEN "\033[32m"
#define CYAN "\033[36m"
#define PLAIN "\033[0m"
#define CLEAR_LINE "\033[K"
/* A wrapped line would throw the redrawing off. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

static const char *style(const hr_view *view, const char *code) {
    return view->on_terminal ? code : "";
}

static void heading(const hr_view *view, const char *text) {
    printf("\n%s%s%s\n\n", style(view, BOLD), text, style(view, PLAIN));
}

typedef struct grouped {
    char text[32];
} grouped;

static grouped with_commas(uint64_t number) {
    char digits[24];
    const int count = snprintf(digits, sizeof digits, "%" PRIu64, number);
    grouped out = {0};
    for (int i = 0, size = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0) out.text[size++] = ',';
        out.text[size++] = digits[i];
    }
    return out;
}

static void print_sql(const hr_view *view, const char *path) {
    FILE *file = fopen(path, "r");
    if (file == NULL) hr_fail("cannot read %s", path);
    bool started = false;
    for (char line[256]; fgets(line, sizeof line, file) != NULL;) {
        started = started || (line[0] != '-' && line[0] != '\n');
        if (started) printf("  %s%s%s", style(view, CYAN), line, style(view, PLAIN));
    }
    fclose(file);
}

hr_view hr_view_open(const char *sql_path, const hr_schedule *schedule) {
    const char *terminal = getenv("TERM");
    hr_view view = {.on_terminal =
                        isatty(STDOUT_FILENO) && terminal != NULL && strcmp(terminal, "dumb") != 0};
    heading(&view, "Headrace is running this pipeline, from Kafka to Kafka:");
    print_sql(&view, sql_path);

    char title[128];
    snprintf(title, sizeof title, "Sending %s payments a second, on %s cards, for %u s:",
             with_commas(schedule->rate).text, with_commas(schedule->cards).text,
             schedule->count / schedule->rate);
    heading(&view, title);
    const hr_payment first = hr_payment_at(schedule, 0);
    hr_payment_text text;
    hr_payment_format(schedule, &first, &text);
    printf("  %s%s%s\n\n", style(&view, DIM), text.value, style(&view, PLAIN));
    fflush(stdout);
    view.next_draw_us = schedule->start_us + (view.on_terminal ? 0 : HR_SECOND_US);
    return view;
}

static double latency_ms(const hr_checker *checker, double percent) {
    return (double)hr_histogram_percentile(&checker->latency_us, percent) / 1000;
}

static void draw_block(const hr_view *view, const hr_schedule *schedule,
                       const hr_checker *checker) {
    if (view->drawn) printf("\033[%dA", BLOCK_LINES);
    const uint64_t percent = (uint64_t)checker->payments * 100 / schedule->count;
    fputs(WRAP_OFF "  " GREEN, stdout);
    for (uint64_t cell = 0; cell < BAR_CELLS; cell++) {
        fputs(cell < percent * BAR_CELLS / 100 ? "━" : PLAIN DIM "─", stdout);
    }
    printf(PLAIN " %3" PRIu64 "%%\n", percent);
    printf("  Payments counted  " BOLD "%s" PLAIN "\n", with_commas(checker->payments).text);
    printf("  Updates out       " BOLD "%s" PLAIN "\n", with_commas(checker->outputs).text);
    printf("  Totals kept       " BOLD "%s" PLAIN "\n", with_commas(checker->group_count).text);
    printf("  Latency           p50 " BOLD "%.1f ms" PLAIN ", p99 " BOLD "%.1f ms" PLAIN CLEAR_LINE
           "\n",
           latency_ms(checker, 50), latency_ms(checker, 99));
    printf("  " DIM "%s" PLAIN CLEAR_LINE WRAP_ON "\n", view->latest);
}

void hr_view_update(hr_view *view, const hr_schedule *schedule, const hr_checker *checker) {
    if (hr_wall_us() < view->next_draw_us && !hr_checker_is_done(checker)) return;
    if (view->on_terminal) {
        draw_block(view, schedule, checker);
    } else {
        printf("  %9s payments counted  %9s updates out  latency p50 %.1f ms, p99 %.1f ms\n",
               with_commas(checker->payments).text, with_commas(checker->outputs).text,
               latency_ms(checker, 50), latency_ms(checker, 99));
    }
    fflush(stdout);
    view->drawn = true;
    view->next_draw_us += view->on_terminal ? HR_SECOND_US / 10 : HR_SECOND_US;
}

void hr_view_close(const hr_view *view, const hr_checker *checker, hr_child_usage usage) {
    if (!view->on_terminal) printf("\n  %s\n", view->latest);
    printf("\n%sAll %s totals are right%s, and so was every update on the way.\n",
           style(view, BOLD GREEN), with_commas(checker->group_count).text, style(view, PLAIN));
    printf("Headrace used %.0f MB of memory and %.1f s of CPU.\n\n", usage.peak_mb, usage.cpu_s);
    puts("The broker was librdkafka's mock, which polls, so its latency is not representative.\n"
         "To measure on real Kafka, run: tools/dev bench");
}
