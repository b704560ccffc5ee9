/* Dates, timestamps, intervals and doubles: what is written reads back, and agrees with libc. */
#include "check.h"

#include <math.h>
#include <time.h>
#include <xxhash.h>

#include "kernel/data/calendar.h"
#include "kernel/data/datetime.h"
#include "kernel/data/number.h"
#include "kernel/data/zone.h"

#define SEED 20240229
#define ROUNDS 20000

static hr_buffer text;

/* The two ends of the range, and then values of every size. */
static int64_t sample(int round, int bits) {
    const uint64_t random = XXH64(&round, sizeof round, SEED);
    if (round < 2) return (round == 0 ? INT64_MIN : INT64_MAX) >> (64 - bits);
    return (int64_t)random >> (64 - bits + round % bits);
}

static hr_buffer *fresh(void) {
    text.size = 0;
    return &text;
}

static hr_text written(void) { return (hr_text){text.data, text.size}; }

static void test_dates(HR_UNUSED void **state) {
    for (int round = 0; round < ROUNDS; round++) {
        const int32_t days = (int32_t)sample(round, 32);
        struct tm want;
        assert_non_null(gmtime_r(&(time_t){days * INT64_C(86400)}, &want));
        const hr_civil_date date = hr_date_to_civil(days);
        assert_int_equal(date.year, want.tm_year + 1900);
        assert_int_equal(date.month, want.tm_mon + 1);
        assert_int_equal(date.day, want.tm_mday);
        assert_int_equal(hr_date_from_civil(date), days);
        assert_int_equal(hr_date_to_civil(days + INT64_C(1)).day == 1,
                         date.day == hr_days_in_month(date.year, date.month));

        int32_t read;
        hr_format_date(fresh(), days);
        assert_true(hr_parse_date(written(), &read));
        assert_int_equal(read, days);
    }
}

static void test_timestamps(HR_UNUSED void **state) {
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t time_us = sample(round, 64);
        int64_t read_us;
        hr_format_timestamp(fresh(), time_us);
        assert_true(hr_parse_timestamp(written(), HR_TIMESTAMP, &read_us));
        assert_int_equal(read_us, time_us);
        if (time_us == INT64_MIN) continue; /* Its millisecond starts before the range does. */
        hr_format_timestamp_iso(fresh(), time_us);
        assert_true(hr_parse_timestamp(written(), HR_TIMESTAMP, &read_us));
        assert_int_equal(read_us, time_us - hr_floor_mod(time_us, HR_MILLISECOND));
    }
}

/* A blank in front sends the same text down the general path. */
static void test_the_fast_path_agrees_with_the_general_one(HR_UNUSED void **state) {
    for (size_t place = 1; place <= 24; place++) {
        for (int byte = 0; byte < 256; byte++) {
            char padded[] = " 2024-02-29T13:05:09.123Z";
            padded[place] = (char)byte;
            int64_t fast_us = 0, general_us = 0;
            assert_int_equal(hr_parse_timestamp((hr_text){padded + 1, 24}, HR_TIMESTAMP, &fast_us),
                             hr_parse_timestamp((hr_text){padded, 25}, HR_TIMESTAMP, &general_us));
            assert_int_equal(fast_us, general_us);
        }
    }
}

static void test_intervals(HR_UNUSED void **state) {
    for (hr_interval_unit first = HR_UNIT_YEAR; first <= HR_UNIT_SECOND; first++) {
        const bool of_months = first <= HR_UNIT_MONTH;
        for (hr_interval_unit last = first; last <= (of_months ? HR_UNIT_MONTH : HR_UNIT_SECOND);
             last++) {
            const hr_type type = {of_months ? HR_YEAR_MONTH : HR_DAY_TIME, .first = first,
                                  .last = last};
            for (int round = 0; round < ROUNDS / 20; round++) {
                int64_t value = sample(round, of_months ? 32 : 64), read;
                if (last != HR_UNIT_SECOND) value -= value % hr_interval_unit_size(last);
                hr_format_interval(fresh(), &type, value);
                assert_true(hr_parse_interval(written(), &type, &read));
                assert_int_equal(read, value);
            }
        }
    }
}

static void test_numbers(HR_UNUSED void **state) {
    for (int round = 0; round < ROUNDS; round++) {
        const int64_t bits = sample(round, 64);
        int64_t integer;
        hr_format_int(fresh(), bits);
        assert_true(hr_parse_int(written(), &integer));
        assert_int_equal(integer, bits);

        const double real = ldexp((double)bits, round % 2 ? -20 : round % 2080 - 1130);
        double read;
        hr_format_double(fresh(), real);
        assert_true(hr_parse_double(written(), &read));
        assert_true(read == real);
    }
}

static void test_a_zone_name_is_not_a_path(HR_UNUSED void **state) {
    static const char *const names[] = {"",
                                        "Asia",
                                        "Asia/",
                                        "Asia//Tokyo",
                                        "Asia/./Tokyo",
                                        "Europe/../Asia/Tokyo",
                                        "./Japan",
                                        "/usr/share/zoneinfo/Japan",
                                        "file:Japan",
                                        "posix/Japan",
                                        "localtime",
                                        "zone.tab"};
    hr_zone zone;
    for (size_t i = 0; i < HR_COUNT_OF(names); i++)
        assert_false(hr_parse_zone(hr_text_of(names[i]), &zone));
    assert_false(hr_parse_zone((hr_text){"Japan\0x", 7}, &zone));
    assert_true(hr_parse_zone(hr_text_of("Japan"), &zone));
    assert_int_equal(hr_zone_offset_s(zone, 1700000000, false), 9 * 3600);
}

static void check_offsets_near(hr_zone zone, int64_t around_s) {
    for (int64_t at_s = around_s - 54000; at_s <= around_s + 54000; at_s += 1800)
        for (int64_t time_s = at_s - 1; time_s <= at_s; time_s++)
            for (int is_local = 0; is_local < 2; is_local++)
                assert_int_equal(hr_zone_offset_s(zone, time_s, is_local),
                                 hr_region_offset_s(zone.region, time_s, is_local));
}

/* These have half hours, a skipped day, and changes that are only days apart. */
static void test_the_table_of_offsets_agrees_with_the_database(HR_UNUSED void **state) {
    static const char *const names[] = {"America/New_York", "Australia/Lord_Howe", "Pacific/Apia",
                                        "Africa/Cairo",     "Africa/Casablanca",   "Asia/Gaza"};
    for (size_t i = 0; i < HR_COUNT_OF(names); i++) {
        hr_zone zone;
        assert_true(hr_parse_zone(hr_text_of(names[i]), &zone));
        for (int64_t span = 0; span < HR_ZONE_SPANS; span++) {
            const int64_t start_s = span << HR_ZONE_SPAN_BITS;
            const hr_zone_span *known = &zone.region->spans[span];
            assert_int_equal(hr_zone_offset_s(zone, start_s, false),
                             hr_region_offset_s(zone.region, start_s, false));
            if (known->change_s != HR_ZONE_SPAN_IS_BUSY && known->before_s != known->after_s)
                check_offsets_near(zone, known->change_s);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_dates),
        cmocka_unit_test(test_timestamps),
        cmocka_unit_test(test_the_fast_path_agrees_with_the_general_one),
        cmocka_unit_test(test_intervals),
        cmocka_unit_test(test_numbers),
        cmocka_unit_test(test_a_zone_name_is_not_a_path),
        cmocka_unit_test(test_the_table_of_offsets_agrees_with_the_database),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    hr_buffer_free(&text);
    return failed;
}
