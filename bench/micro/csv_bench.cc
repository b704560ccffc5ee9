/* Splitting, decoding and encoding the payments of json_bench.cc as CSV. The argument says whether
 * strings are quoted; an item is a record. */
#include <benchmark/benchmark.h>

#include <cstdio>
#include <random>
#include <string>

extern "C" {
#include "io/formats/csv/decoder.h"
#include "io/formats/csv/writer.h"
}

namespace {

/* Too many for the branch predictor to learn. */
constexpr int64_t record_count = int64_t{16} * HR_BATCH_ROWS;

std::string make_file(const char *quote) {
    std::minstd_rand random(1); // NOLINT(*-seed,cert-msc*): runs must compare.
    const auto number = [&](unsigned limit) { return std::to_string(random() % limit); };
    const auto two_digits = [&] { return std::to_string(10 + random() % 50); };
    const auto field = [&](const std::string &text) { return quote + text + quote + ","; };
    std::string file;
    for (int64_t i = 0; i < record_count; i++)
        file += number(2000000000) + "," + field("card-" + number(10000)) +
                field("merchant-" + number(500)) + number(50000) + "," + field("EUR") +
                field(std::string(20 + random() % 9, 'x')) + "2024-06-01T10:" + two_digits() + ":" +
                two_digits() + ".120Z\n";
    return file;
}

struct Workload {
    hr_arena plan = {}, scratch = {};
    hr_error err = {};
    const hr_type *type;
    const hr_csv_decoder *decoder = nullptr;
    hr_csv_head head = {};
    hr_text file;

    explicit Workload(const benchmark::State &state) {
        const hr_type *text = hr_type_of(HR_STRING), *number = hr_type_of(HR_BIGINT);
        const hr_field fields[] = {{"id", number},
                                   {"card", text},
                                   {"merchant", text},
                                   {"cents", number},
                                   {"currency", text},
                                   {"note", text},
                                   {"ts", hr_type_of(HR_TIMESTAMP)}};
        type = hr_type_struct(&plan, fields, HR_COUNT_OF(fields));
        const std::string made = make_file(state.range(0) != 0 ? "\"" : "");
        file = {hr_arena_string(&plan, {made.data(), made.size()}), made.size()};
        if (hr_csv_file_decoder_new(&plan, type, nullptr, &decoder, &err) != HR_OK ||
            hr_csv_read_head(decoder, file, true, &plan, &head, &err) != HR_OK)
            abort();
    }
    Workload(const Workload &) = delete;
    Workload &operator=(const Workload &) = delete;
    ~Workload() {
        hr_arena_free(&scratch);
        hr_arena_free(&plan);
    }

    const hr_column *next_batch(size_t *cursor, const hr_usage *usage) {
        hr_arena_reset(&scratch);
        int32_t offsets[HR_BATCH_ROWS + 1];
        const uint32_t rows = hr_csv_split(head.layout, file, true, cursor, offsets, HR_BATCH_ROWS);
        const hr_column records = {nullptr, rows, nullptr, file.data, offsets};
        const hr_decode_input input = {&records, nullptr, usage};
        hr_decode_output output;
        if (hr_csv_decode(decoder, head.layout, &input, &scratch, &output, &err) != HR_OK ||
            output.malformed_rows > 0)
            abort();
        return output.column;
    }
};

void measure_reading(benchmark::State &state, const hr_usage *usage) {
    Workload load(state);
    while (state.KeepRunning())
        for (size_t cursor = 0; cursor < load.file.size;)
            benchmark::DoNotOptimize(load.next_batch(&cursor, usage));
    state.SetItemsProcessed(state.iterations() * record_count);
}

void read_three_fields(benchmark::State &state) {
    const hr_usage *fields[7] = {};
    fields[1] = fields[3] = fields[6] = &hr_usage_all;
    const hr_usage usage = {fields};
    measure_reading(state, &usage);
}

void read_all_fields(benchmark::State &state) { measure_reading(state, &hr_usage_all); }

void write_all_fields(benchmark::State &state) {
    Workload load(state);
    const hr_option quoting = {"quoteAll", state.range(0) != 0 ? "true" : "false"};
    const hr_csv_writer *writer = nullptr;
    if (hr_csv_writer_new(&load.plan, load.type, &quoting, true, &writer, &load.err) != HR_OK)
        abort();
    size_t cursor = 0;
    const hr_column *rows = load.next_batch(&cursor, &hr_usage_all);
    hr_buffer text = {nullptr, 0, 0, &load.plan, false};
    while (state.KeepRunning()) {
        text.size = 0;
        for (uint32_t row = 0; row < rows->length; row++)
            hr_csv_write_row(writer, rows->children, row, &text);
        benchmark::DoNotOptimize(text.data);
    }
    state.SetItemsProcessed(state.iterations() * rows->length);
}

BENCHMARK(read_three_fields)->DenseRange(0, 1)->ArgName("quoted");
BENCHMARK(read_all_fields)->DenseRange(0, 1)->ArgName("quoted");
BENCHMARK(write_all_fields)->DenseRange(0, 1)->ArgName("quoted");

} // namespace
