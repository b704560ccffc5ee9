// Whole aggregations through headrace.h, from `range` into the console of a host that prints
// nothing. The case without GROUP BY is the floor: it only makes the rows and adds them up.
#include <benchmark/benchmark.h>

#include <string>

#include "headrace.h"

namespace {

constexpr int64_t rows = 20'000'000;

bool run(const std::string &sql, hr_error *err) {
    const hr_module modules[] = {hr_register_operators, hr_register_io};
    const hr_engine_config config = {modules, 2, {}, 1, false};
    hr_engine *engine = nullptr;
    const bool is_ok =
        hr_engine_open(&config, &engine, err) == HR_OK &&
        hr_engine_query(engine, sql.data(), sql.size(), HR_PRINT_JSON, err) == HR_OK &&
        hr_engine_start(engine, err) == HR_OK && hr_engine_wait(engine, -1) &&
        hr_engine_result(engine, err) == HR_OK;
    hr_engine_close(engine);
    return is_ok;
}

// `keys` is SQL over k, which takes `key_count` values in a scattered order, and the time ts.
void count_and_sum(benchmark::State &state, const std::string &keys, int64_t key_count,
                   int64_t step_us) {
    const std::string sql =
        "SELECT sum(n), sum(total) FROM (SELECT count(*) AS n, sum(k) AS total FROM ("
        "SELECT id * 7919 % " +
        std::to_string(key_count) + " AS k, timestamp_micros(id * " + std::to_string(step_us) +
        ") AS ts FROM range(" + std::to_string(rows) + "))" +
        (keys.empty() ? "" : " GROUP BY " + keys) + ")";
    hr_error err;
    while (state.KeepRunning())
        if (!run(sql, &err)) state.SkipWithError(err.message);
    state.SetItemsProcessed(state.iterations() * rows);
}

void aggregate(benchmark::State &state, const std::string &keys) {
    count_and_sum(state, keys, state.range(0), 100);
}

// Final rows, as in an append flow, for 10,000 keys that each have state.range(0) rows a minute.
void panes(benchmark::State &state, const std::string &durations) {
    count_and_sum(state, "window(ts, " + durations + "), k", 10'000, 6000 / state.range(0));
}

void by_density(benchmark::internal::Benchmark *benchmark) {
    benchmark->Unit(benchmark::kMillisecond)->MeasureProcessCPUTime()->Arg(1)->Arg(10)->Arg(100);
}

void by_key_count(benchmark::internal::Benchmark *benchmark) {
    benchmark->Unit(benchmark::kMillisecond)->MeasureProcessCPUTime()->Arg(10'000);
}

void up_to_ten_million(benchmark::internal::Benchmark *benchmark) {
    by_key_count(benchmark);
    benchmark->Arg(1'000'000)->Arg(10'000'000);
}

BENCHMARK_CAPTURE(aggregate, no_keys, "")->Apply(by_key_count);
BENCHMARK_CAPTURE(aggregate, bigint_key, "k")->Apply(up_to_ten_million);
BENCHMARK_CAPTURE(aggregate, string_key, "CAST(k AS STRING)")->Apply(up_to_ten_million);
BENCHMARK_CAPTURE(aggregate, tumbling, "window(ts, '1 minute'), k")->Apply(by_key_count);
BENCHMARK_CAPTURE(aggregate, sliding, "window(ts, '5 minutes', '1 minute'), k")
    ->Apply(by_key_count);
BENCHMARK_CAPTURE(aggregate, sessions, "session_window(ts, '1 minute'), k")->Apply(by_key_count);
BENCHMARK_CAPTURE(panes, tumbling_hour, "'1 hour'")->Apply(by_density);
BENCHMARK_CAPTURE(panes, tumbling_minute, "'1 minute'")->Apply(by_density);
BENCHMARK_CAPTURE(panes, sliding_hour, "'1 hour', '1 minute'")->Apply(by_density);

} // namespace
