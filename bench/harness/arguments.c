#include "bench/harness/arguments.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/harness/text.h"

#define UNSET (-1)
#define MAX_NUMBER INT64_C(1000000000000) /* Times a million, it still fits. */
#define MAX_EPOCH_MS INT64_C(9999999999999)

// clang-format off
static const char usage[] =
"Usage: headrace-load COMMAND OPTION...       All but print need --brokers ADDRESS.\n"
"\n"
"  print    RECORDS [--closing] [--partitions N]\n"
"           Write the values to standard output, one a line, as for N partitions (4).\n"
"  fill     RECORDS --output TOPIC [--closing] [--transaction]\n"
"           Write a backlog, then print {records, bytes}. With --transaction, then wait for\n"
"           a line on standard input, commit, and print {commit_began_us, committed_us}.\n"
"           If standard input ends first, abort.\n"
"  send     RECORDS --output TOPIC [--closing]\n"
"           Send each record when it is due, then print {records, bytes, start_us,\n"
"           late_p50_us, late_p99_us, late_max_us}. Without --start-us, start once connected.\n"
"  record   --input TOPIC --file PATH [--to-end] [--offsets N,N...]\n"
"           Write each committed record as a line with tabs between arrival_us, timestamp_ms,\n"
"           partition, offset, key and value. Tabs and line ends in those become spaces.\n"
"           The line 'status' on standard input prints {records, first_arrival_us,\n"
"           last_arrival_us, last_timestamp_ms}. After 'stop', the end of standard input,\n"
"           or with --to-end: read on to the topic's end, print the same and exit.\n"
"           --offsets says where to begin in each partition.\n"
"  copy     --input TOPIC --output TOPIC [--tuning latency|throughput]\n"
"           The floor: copy records, until killed.\n"
"  consume  --input TOPIC --count N\n"
"           Only read; print JSON, then wait to be killed.\n"
"  check    PAYMENTS --input TOPIC --expect totals|balances [--warm-up COUNT]\n"
"           Check and time an engine's output; print JSON.\n"
"\n"
"RECORDS is PAYMENTS, or --count N and one of\n"
"  --records events [--keys N (1000)] [--first-key N (0)] [--zipf] [--size BYTES (100)]\n"
"                   [--duplicates] [--unkeyed]\n"
"  --records nexmark\n"
"  --records table                  One row for each of the first N keys.\n"
"  --records sample --sample FILE   Its lines in a cycle; fills in {{id}}, {{ts}} and {{sent}}.\n"
"with any of\n"
"  --first N            The number of the first record (0).\n"
"  --seed N             (0)\n"
"  --rate PER_SECOND    Of event time and of due times, at most a million (100000).\n"
"  --origin-ms EPOCH    The event time of record 0 (1740830400000).\n"
"  --start-us EPOCH     When the first record is due. Otherwise record 0 is due at the origin.\n"
"  --tick-us N          Records fall due together, this often (1000).\n"
"--closing adds records to every partition, one and two hours on in event time.\n"
"\n"
"PAYMENTS is --start-us EPOCH --rate PER_SECOND --count N --cards N [--in-rounds] [--earlier N].\n";
// clang-format on

void hr_wrong_usage(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fprintf(stderr, "%s\nheadrace-load: ", usage);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
    _Exit(2);
}

const char *hr_required(const char *value, const char *option) {
    if (value == NULL) hr_wrong_usage("%s is missing", option);
    return value;
}

/* It sets one of a text, a flag and a number. */
typedef struct setting {
    const char *name;
    const char **text;
    bool *flag;
    int64_t *number, min, max;
} setting;

static void set(const setting *option, const char *value) {
    if (option->text != NULL) *option->text = value;
    if (option->flag != NULL) *option->flag = true;
    if (option->number == NULL) return;
    char *end;
    *option->number = strtoll(value, &end, 10);
    if (end == value || *end != '\0' || *option->number < option->min ||
        *option->number > option->max) {
        hr_wrong_usage("--%s takes a number from %" PRId64 " to %" PRId64, option->name,
                       option->min, option->max);
    }
}

hr_arguments hr_arguments_parse(int argc, char **argv) {
    hr_arguments args = {
        .tuning = "latency",
        .partitions = 4,
        .load = {.count = UNSET,
                 .origin_ms = 1740830400000,
                 .tick_us = 1000,
                 .keys = 1000,
                 .size_bytes = 100},
    };
    hr_load *load = &args.load;
    const setting settings[] = {
        {"brokers", .text = &args.brokers},
        {"input", .text = &args.input},
        {"output", .text = &args.output},
        {"expect", .text = &args.expect},
        {"file", .text = &args.file},
        {"tuning", .text = &args.tuning},
        {"records", .text = &args.records},
        {"sample", .text = &args.sample},
        {"offsets", .text = &args.offsets},
        {"in-rounds", .flag = &args.in_rounds},
        {"transaction", .flag = &args.in_transaction},
        {"to-end", .flag = &args.stops_at_end},
        {"closing", .flag = &load->has_closing},
        {"zipf", .flag = &load->is_skewed},
        {"duplicates", .flag = &load->has_duplicates},
        {"unkeyed", .flag = &load->is_unkeyed},
        {"partitions", .number = &args.partitions, 1, 100000},
        {"warm-up", .number = &args.warm_up_count, 0, INT32_MAX},
        {"cards", .number = &args.cards, 1, HR_MAX_CARDS},
        {"earlier", .number = &args.earlier, 0, INT32_MAX},
        {"first", .number = &load->first, 0, MAX_NUMBER},
        {"count", .number = &load->count, 0, INT32_MAX},
        {"seed", .number = &load->seed, 0, INT64_MAX},
        {"rate", .number = &load->rate, 1, HR_MAX_RATE},
        {"origin-ms", .number = &load->origin_ms, 0, MAX_EPOCH_MS},
        {"start-us", .number = &load->start_us, 1, MAX_EPOCH_MS * 1000},
        {"tick-us", .number = &load->tick_us, 1, 1000000},
        {"keys", .number = &load->keys, 1, HR_MAX_KEYS},
        {"first-key", .number = &load->first_key, 0, HR_MAX_KEYS},
        {"size", .number = &load->size_bytes, 1, HR_MAX_VALUE_BYTES},
    };
    struct option options[HR_COUNT_OF(settings) + 1] = {0};
    for (int i = 0; i < HR_COUNT_OF(settings); i++) {
        const int takes = settings[i].flag != NULL ? no_argument : required_argument;
        options[i] = (struct option){settings[i].name, takes, NULL, i};
    }
    opterr = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has started.
    for (int code; (code = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (code == '?') hr_wrong_usage("%s is unknown, or lacks a value", argv[optind - 1]);
        set(&settings[code], optarg);
    }
    if (optind != argc) hr_wrong_usage("%s is not an option", argv[optind]);
    if (strcmp(argv[0], "print") != 0) hr_required(args.brokers, "--brokers");
    return args;
}

static hr_load load_of_payments(const hr_arguments *args) {
    const hr_load *given = &args->load;
    if (!given->start_us || !given->rate || !given->count || !args->cards) {
        hr_wrong_usage("give --records, or for payments --start-us, --rate, --count and --cards");
    }
    return hr_load_of_payments(&(hr_schedule){
        .start_us = given->start_us,
        .rate = (uint32_t)given->rate,
        .count = (uint32_t)given->count,
        .cards = (uint32_t)args->cards,
        .in_rounds = args->in_rounds,
        .earlier = (uint32_t)args->earlier,
    });
}

static const hr_generator *find_generator(const char *name) {
    static const hr_generator *const all[] = {&hr_events, &hr_nexmark, &hr_table, &hr_samples};
    for (int i = 0; i < HR_COUNT_OF(all); i++) {
        if (strcmp(name, all[i]->name) == 0) return all[i];
    }
    hr_wrong_usage("--records takes events, nexmark, table or sample");
}

hr_load hr_arguments_load(const hr_arguments *args) {
    hr_load load = args->load;
    if (load.count == UNSET) hr_wrong_usage("--count is missing");
    if (args->records == NULL) {
        load = load_of_payments(args);
    } else {
        load.generator = find_generator(args->records);
        if (load.rate == 0) load.rate = 100000;
    }
    if (args->load.has_closing && load.generator->closing_kinds == 0) {
        hr_wrong_usage("only events and nexmark have closing records");
    }
    if (load.generator == &hr_samples) {
        load.sample = hr_sample_read(hr_required(args->sample, "--sample"));
    }
    return load;
}
