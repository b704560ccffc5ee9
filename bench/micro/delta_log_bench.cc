// What a table's history costs: so many commits of one small file each, with all maintenance, and
// then an opening. The table goes in the system's temporary folder.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <stdexcept>
#include <string>

extern "C" {
#include "io/delta/table.h"
#include "io/formats/parquet/parquet.h"
}

namespace {

namespace fs = std::filesystem;

hr_error err;

void check(hr_status status) {
    if (status != HR_OK) throw std::runtime_error(err.message);
}

double cpu_ms() { return 1000.0 * static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void append(hr_delta_table *table, hr_disk *disk, const hr_delta_metadata &metadata,
            int64_t number) {
    std::array<char, HR_DELTA_NAME_SIZE> name{};
    hr_delta_file_name({1, 1}, static_cast<uint64_t>(number), name.data());
    const std::string path = std::string(hr_delta_folder(table)) + "/" + name.data();
    const std::array<int64_t, 1 + HR_PADDING> values{number};
    const hr_column column = {hr_type_of(HR_BIGINT), 1, nullptr, values.data()};
    const hr_column *columns = &column;
    const hr_batch batch = {1, 1, &columns};
    hr_parquet_writer *writer = nullptr;
    uint64_t size = 0;
    check(hr_parquet_create(disk, path.c_str(), metadata.schema, nullptr, &writer, &err));
    check(hr_parquet_write(writer, disk, &batch, &err));
    check(hr_parquet_finish(writer, disk, &size, &err));
    hr_parquet_writer_close(writer, disk);

    const hr_delta_file file = {name.data(), nullptr, static_cast<int64_t>(size),
                                hr_wall_us() / HR_MILLISECOND, "{\"numRecords\":1}"};
    const hr_delta_write write = {&metadata, &file, 1, false, "bench", number};
    check(hr_delta_commit(table, disk, &write, &err));
}

void measure_opening(benchmark::State &state, hr_disk *disk, const std::string &folder,
                     hr_arena *arena) {
    hr_delta_table *table = nullptr;
    hr_delta_snapshot snapshot;
    const double start_ms = cpu_ms();
    check(hr_delta_acquire(nullptr, folder.c_str(), nullptr, HR_LOOP_AUTO, &table, &err));
    check(hr_delta_latest(table, disk, true, arena, &snapshot, &err));
    state.counters["open_ms"] = cpu_ms() - start_ms;
    state.counters["live_files"] = static_cast<double>(snapshot.file_count);
    const double read_ms = cpu_ms();
    check(hr_delta_prepare(table, disk, snapshot.metadata.schema, nullptr, false, arena, &snapshot,
                           &err));
    state.counters["open_to_write_ms"] = cpu_ms() - read_ms;
    hr_delta_release(table);
    for (const auto &entry : fs::directory_iterator(folder + "/_delta_log"))
        state.counters["log_bytes"] += static_cast<double>(entry.file_size());
}

void commit_small_files(benchmark::State &state) {
    std::string folder = fs::temp_directory_path() / "headrace-bench-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("can't create " + folder);
    const hr_field field = {"n", hr_type_of(HR_BIGINT)};
    hr_arena arena = {};
    hr_disk *disk = nullptr;
    hr_delta_table *table = nullptr;
    hr_delta_snapshot snapshot;
    check(hr_parquet_require("this benchmark", &err));
    check(hr_disk_open(HR_LOOP_AUTO, &disk, &err));
    check(hr_delta_acquire(nullptr, folder.c_str(), nullptr, HR_LOOP_AUTO, &table, &err));
    check(hr_delta_prepare(table, disk, hr_type_struct(&arena, &field, 1), nullptr, false, &arena,
                           &snapshot, &err));
    for (int64_t number = 0; state.KeepRunning(); number++)
        append(table, disk, snapshot.metadata, number);
    hr_delta_release(table);

    measure_opening(state, disk, folder, &arena);
    hr_disk_close(disk);
    hr_arena_free(&arena);
    fs::remove_all(folder);
}

BENCHMARK(commit_small_files)
    ->Iterations(1000)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(commit_small_files)
    ->Iterations(10000)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMicrosecond);
BENCHMARK(commit_small_files)
    ->Iterations(100000)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMicrosecond);

} // namespace
