/* load.h: a range of generated records. Each follows from the seed and its own number, so a range
 * can be written in steps, and printed again for a checker. Read-only once set up: any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bench/harness/payments.h"

#define HR_MAX_KEYS 100000000
#define HR_MAX_RATE 1000000 /* Each record is due in a microsecond of its own. */
#define HR_MAX_KEY_BYTES 32
#define HR_MAX_VALUE_BYTES 900000 /* A broker's default limit is a megabyte. */
#define HR_PARTITION_BY_KEY (-1)

typedef struct hr_load hr_load;

/* A generator is given the number, the times, and room for the key and the value. */
typedef struct hr_record {
    int64_t number, event_ms, due_us;
    bool ends_tick;
    int64_t spread; /* HR_PARTITION_BY_KEY, or taken modulo the number of partitions. */
    char *key, *value;
    size_t key_size, value_size;
} hr_record;

typedef struct hr_generator {
    const char *name;
    void (*write)(const hr_load *load, hr_record *record);
    /* Writes the closing record of each kind below `closing_kinds`. */
    void (*write_closing)(int kind, hr_record *record);
    int closing_kinds;
} hr_generator;

extern const hr_generator hr_events, hr_table, hr_nexmark, hr_samples;

struct hr_load {
    const hr_generator *generator;
    int64_t first, count, seed, rate, origin_ms, tick_us;
    int64_t start_us; /* When record `first` is due; 0 to have record 0 due at the origin. */
    bool has_closing;

    int64_t keys, first_key, size_bytes; /* Of events. */
    bool is_skewed, has_duplicates, is_unkeyed;
    const struct hr_sample *sample;
    hr_schedule payments;
};

hr_load hr_load_of_payments(const hr_schedule *schedule);

/* Reads a file of sample values. It is kept until the process ends. */
const struct hr_sample *hr_sample_read(const char *path);

int64_t hr_load_event_ms(const hr_load *load, int64_t number);

/* How many records there are, the closing ones included. */
int64_t hr_load_length(const hr_load *load, int partitions);
/* Fills in `record` but for the two pointers. `index` is below the length. */
void hr_load_write(const hr_load *load, int partitions, int64_t index, hr_record *record);
