/* Writes and reads a Parquet file of two million payments, in the temporary folder. */
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

extern "C" {
#include "io/formats/parquet/parquet.h"
#include "kernel/data/builder.h"
}

namespace {

constexpr uint32_t row_count = 2 << 20;

struct Payments {
    hr_arena arena = {};
    hr_disk *disk = nullptr;
    hr_error err = {};
    const hr_type *schema = nullptr;
    std::vector<hr_batch> batches;
    std::string path = P_tmpdir "/headrace-bench-" + std::to_string(getpid()) + ".parquet";
    uint64_t size_bytes = 0;

    explicit Payments(uint32_t batch_rows) {
        const hr_field fields[] = {
            {"id", hr_type_of(HR_BIGINT)},     {"at", hr_type_of(HR_TIMESTAMP)},
            {"card", hr_type_of(HR_STRING)},   {"region", hr_type_of(HR_STRING)},
            {"amount", hr_type_of(HR_DOUBLE)}, {"items", hr_type_of(HR_INT)}};
        schema = hr_type_struct(&arena, fields, HR_COUNT_OF(fields));
        (void)hr_disk_open(HR_LOOP_AUTO, &disk, &err);
        /* One-row batches are used again and again, as each takes far more memory than its row. */
        for (uint32_t row = 0; row < row_count && batches.size() < 4096; row += batch_rows)
            batches.push_back(make_batch(row, batch_rows));
    }
    ~Payments() {
        (void)std::remove(path.c_str());
        hr_disk_close(disk);
        hr_arena_free(&arena);
    }

    hr_batch make_batch(uint32_t first, uint32_t rows) {
        static const char *const regions[] = {"europe", "americas", "asia", "africa"};
        hr_builder *builder = hr_builder_new(&arena, schema, &hr_usage_all, rows);
        hr_builder **columns = builder->children;
        for (int64_t row = first; row < first + rows; row++) {
            const uint64_t random = static_cast<uint64_t>(row) * 0x9E3779B97F4A7C15 >> 16;
            const std::string card = "card-" + std::to_string(random % 100000);
            const double amount = static_cast<double>(random % 49999) / 100;
            hr_builder_int64(columns[0], row);
            hr_builder_int64(columns[1], 1700000000000000 + row * 137);
            hr_builder_bytes(columns[2], card.data(), card.size());
            hr_builder_bytes(columns[3], regions[random >> 46], strlen(regions[random >> 46]));
            hr_builder_fixed(columns[4], &amount, sizeof amount);
            hr_builder_int32(columns[5], static_cast<int32_t>(random % 9));
            hr_builder_end_struct(builder);
        }
        return {rows, schema->field_count, hr_builder_finish(builder)->children};
    }

    bool write() {
        hr_parquet_writer *writer = nullptr;
        hr_status status = hr_parquet_create(disk, path.c_str(), schema, nullptr, &writer, &err);
        for (size_t i = 0; status == HR_OK && i < row_count / batches[0].rows; i++)
            status = hr_parquet_write(writer, disk, &batches[i % batches.size()], &err);
        if (status == HR_OK) status = hr_parquet_finish(writer, disk, &size_bytes, &err);
        hr_parquet_writer_close(writer, disk);
        return status == HR_OK;
    }

    bool read() {
        hr_parquet_reader *reader = nullptr;
        hr_arena scratch = {};
        hr_status status = hr_parquet_open(disk, path.c_str(), &reader, &err);
        if (status == HR_OK) status = hr_parquet_select(reader, schema, &hr_usage_all, 0, &err);
        for (hr_batch batch = {1}; status == HR_OK && batch.rows > 0; hr_arena_reset(&scratch))
            status = hr_parquet_read(reader, disk, &scratch, &batch, &err);
        hr_parquet_close(reader, disk);
        hr_arena_free(&scratch);
        return status == HR_OK;
    }
};

void measure(benchmark::State &state, uint32_t batch_rows, bool (Payments::*run)()) {
    Payments payments(batch_rows);
    if (!payments.write()) state.SkipWithError(payments.err.message);
    for ([[maybe_unused]] auto _ : state)
        if (!(payments.*run)()) state.SkipWithError(payments.err.message);
    state.SetItemsProcessed(state.iterations() * row_count);
    state.counters["bytes_per_row"] = static_cast<double>(payments.size_bytes) / row_count;
}

} // namespace

BENCHMARK_CAPTURE(measure, write, HR_BATCH_ROWS, &Payments::write);
BENCHMARK_CAPTURE(measure, write_single_rows, 1, &Payments::write);
BENCHMARK_CAPTURE(measure, read, HR_BATCH_ROWS, &Payments::read);
