/* Flat events with a key, and the table that they are joined to. */
#include <math.h>

#include "bench/harness/load.h"
#include "bench/harness/text.h"

#define MAX_AMOUNT 20000
#define REGIONS 20
#define DUPLICATE_PERIOD 10
#define DUPLICATE_REACH 1000 /* Records. */

/* Zipf's law with exponent 1, by rejection from the density 1/x. Key 0 is the most frequent. */
static int64_t skewed_key(hr_dice *dice, int64_t keys) {
    const double span = log((double)keys + 1);
    for (;;) {
        const double rank = fmin(floor(exp(hr_dice_fraction(dice) * span)), (double)keys);
        if (hr_dice_fraction(dice) * rank * log1p(1 / rank) < M_LN2) return (int64_t)rank - 1;
    }
}

static bool is_duplicate(int64_t number) {
    return number % DUPLICATE_PERIOD == DUPLICATE_PERIOD - 1;
}

/* It is at most about a second older, so that no watermark makes its duplicate late. */
static int64_t original_of(const hr_load *load, int64_t number) {
    if (!is_duplicate(number)) return number;
    hr_dice dice = {.number = number, .seed = (uint64_t)load->seed};
    int64_t reach = load->rate < DUPLICATE_REACH ? load->rate : DUPLICATE_REACH;
    if (reach > number) reach = number;
    const int64_t earlier = number - 1 - hr_dice_below(&dice, reach);
    return is_duplicate(earlier) ? earlier + 1 : earlier;
}

static void set_key(hr_record *record, int64_t key) {
    const char *end = hr_put_digits(hr_put(record->key, "key-"), (uint64_t)key, 8);
    record->key_size = (size_t)(end - record->key);
}

static void set_value(hr_record *record, int64_t id, hr_dice *dice, int64_t size_bytes) {
    static const char *const kinds[] = {"buy", "view", "cart", "rate"};
    char *to = hr_put_field(record->value, "{\"id\":", id);
    to = hr_put_bytes(hr_put(to, ",\"k\":\""), record->key, record->key_size);
    to = hr_put_field(to, "\",\"amount\":", 1 + hr_dice_below(dice, MAX_AMOUNT));
    to = hr_put(hr_put(to, ",\"kind\":\""), kinds[hr_dice_below(dice, HR_COUNT_OF(kinds))]);
    to = hr_put_field(to, "\",\"ts\":", record->event_ms);
    to = hr_put(hr_put_field(to, ",\"sent\":", record->due_us), ",\"note\":\"");
    to = hr_put_letters(to, dice, size_bytes - (to - record->value) - 2);
    record->value_size = (size_t)(hr_put(to, "\"}") - record->value);
}

static void write_event(const hr_load *load, hr_record *record) {
    int64_t number = record->number, id = number;
    if (load->has_duplicates) {
        number = original_of(load, number);
        id = number - number / DUPLICATE_PERIOD;
        record->event_ms = hr_load_event_ms(load, number);
    }
    hr_dice dice = {.number = number, .seed = (uint64_t)load->seed};
    const int64_t key =
        load->is_skewed ? skewed_key(&dice, load->keys) : hr_dice_below(&dice, load->keys);
    set_key(record, (load->first_key + key) % HR_MAX_KEYS);
    set_value(record, id, &dice, load->size_bytes);
    if (!load->is_unkeyed) return;
    record->key_size = 0;
    record->spread = record->number;
}

static void write_closing_event(int kind, hr_record *record) {
    (void)kind;
    record->key_size = (size_t)(hr_put(record->key, "end") - record->key);
    set_value(record, -1, &(hr_dice){0}, 0);
}

static void write_row(const hr_load *load, hr_record *record) {
    hr_dice dice = {.number = record->number, .seed = (uint64_t)load->seed};
    set_key(record, record->number);
    char *to = hr_put_bytes(hr_put(record->value, "{\"k\":\""), record->key, record->key_size);
    to = hr_put(to, "\",\"region\":\"region-");
    to = hr_put_digits(to, (uint64_t)hr_dice_below(&dice, REGIONS), 2);
    record->value_size = (size_t)(hr_put(to, "\"}") - record->value);
}

const hr_generator hr_events = {"events", write_event, write_closing_event, 1};
const hr_generator hr_table = {.name = "table", .write = write_row};
