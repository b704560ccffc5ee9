/* The conversions to and from text that most records go through. */
#include <benchmark/benchmark.h>

extern "C" {
#include "kernel/data/datetime.h"
#include "kernel/data/number.h"
}

static void parse_timestamp(benchmark::State &state, const char *string) {
    const hr_text text = hr_text_of(string);
    int64_t time_us;
    for ([[maybe_unused]] auto round : state)
        benchmark::DoNotOptimize(hr_parse_timestamp(text, HR_TIMESTAMP, &time_us));
}
BENCHMARK_CAPTURE(parse_timestamp, utc, "2024-02-29T13:05:09.123Z");
BENCHMARK_CAPTURE(parse_timestamp, offset, "2024-02-29T13:05:09.123456+01:00");
BENCHMARK_CAPTURE(parse_timestamp, region, "2024-02-29 13:05:09 Europe/Berlin");

static void format(benchmark::State &state, void (*write)(hr_buffer *, int64_t), int64_t value) {
    hr_buffer text = {};
    for ([[maybe_unused]] auto round : state) {
        text.size = 0;
        write(&text, value++);
    }
    hr_buffer_free(&text);
}
BENCHMARK_CAPTURE(format, timestamp, hr_format_timestamp_iso, 1709211909123456);
BENCHMARK_CAPTURE(format, integer, hr_format_int, 1);
