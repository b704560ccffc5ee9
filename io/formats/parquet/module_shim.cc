/* module_shim.cc: all of the module. It is one file because Arrow's headers are slow to compile. */
#include <arrow/buffer.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <cstdio>
#include <unordered_map>

extern "C" {
#include "io/formats/parquet/module.h"
}

namespace {

using arrow::Result;
using arrow::Status;

constexpr int64_t decoded_rows = 4096, decoded_bytes = int64_t{2} << 20;
constexpr int64_t encoded_rows = 8192, row_group_rows = int64_t{1} << 20;

/* On malloc, and so on the program's allocator, or on a sanitizer's. */
arrow::MemoryPool *pool() { return arrow::system_memory_pool(); }

hr_status fail(hr_error *err, hr_status status, const char *message) {
    err->status = status;
    (void)std::snprintf(err->message, sizeof err->message, "%s", message);
    return status;
}

template <typename Body> hr_status guard(hr_error *err, Body body) {
    try {
        const Status status = body();
        if (status.ok()) return HR_OK;
        return fail(err, status.IsOutOfMemory() ? HR_ERR_MEMORY : HR_ERR_DATA,
                    status.message().c_str());
    } catch (const std::bad_alloc &) {
        return fail(err, HR_ERR_MEMORY, "out of memory");
    } catch (const std::exception &exception) {
        return fail(err, HR_ERR_DATA, exception.what());
    } catch (...) {
        return fail(err, HR_ERR_DATA, "libparquet failed");
    }
}

/* NOLINTBEGIN(misc-multiple-inheritance): the bases are Arrow's. */

/* The base class makes each read at an offset from a seek and a read. */
class Input final : public arrow::io::RandomAccessFile {
  public:
    explicit Input(hr_parquet_input given) : input(given) {}
    Status Close() override { return Status::OK(); }
    bool closed() const override { return false; }
    Result<int64_t> Tell() const override { return position; }
    Result<int64_t> GetSize() override { return input.size_bytes; }
    Status Seek(int64_t offset) override {
        position = offset;
        return Status::OK();
    }
    Result<int64_t> Read(int64_t size, void *out) override {
        const int64_t got = input.read(input.context, position, available(size), out);
        if (got < 0) return Status::IOError("can't read");
        position += got;
        return got;
    }
    Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
        ARROW_ASSIGN_OR_RAISE(auto buffer, arrow::AllocateResizableBuffer(available(size), pool()));
        ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(size, buffer->mutable_data()));
        ARROW_RETURN_NOT_OK(buffer->Resize(got, false));
        return std::shared_ptr<arrow::Buffer>(std::move(buffer));
    }

  private:
    int64_t available(int64_t size) const {
        if (position < 0 || position > input.size_bytes) return 0;
        return std::clamp<int64_t>(size, 0, input.size_bytes - position);
    }
    hr_parquet_input input;
    int64_t position = 0;
};

class Output final : public arrow::io::OutputStream {
  public:
    explicit Output(hr_parquet_output given) : output(given) {}
    Status Close() override { return Status::OK(); }
    bool closed() const override { return false; }
    Result<int64_t> Tell() const override { return size_bytes; }
    Status Write(const void *bytes, int64_t size) override {
        output.append(output.context, bytes, static_cast<size_t>(size));
        size_bytes += size;
        return Status::OK();
    }
    using arrow::io::OutputStream::Write;
    int64_t size_bytes = 0;

  private:
    hr_parquet_output output;
};

/* NOLINTEND(misc-multiple-inheritance) */

} // namespace

struct hr_parquet_decoder {
    std::shared_ptr<parquet::FileMetaData> footer;
    std::vector<int64_t> group_rows;
    std::unique_ptr<parquet::arrow::FileReader> file;
    std::unique_ptr<arrow::RecordBatchReader> batches;
};

struct hr_parquet_encoder {
    arrow::ProxyMemoryPool memory{pool()};
    std::shared_ptr<Output> output;
    std::shared_ptr<arrow::Schema> schema;
    std::unique_ptr<parquet::arrow::FileWriter> file;
    int64_t row_group_bytes = 0;
    int64_t group_rows = 0;
    int64_t group_input_bytes = 0, earlier_input_bytes = 0;
    std::string least, greatest;
};

namespace {

/* Where Spark takes a leaf for another type than Arrow does. */
void relabel(ArrowSchema *schema, const parquet::SchemaDescriptor &leaves, int *leaf) {
    for (int64_t i = 0; i < schema->n_children; i++) relabel(schema->children[i], leaves, leaf);
    if (schema->format[0] == '+' || *leaf >= leaves.num_columns()) return;
    const parquet::ColumnDescriptor *column = leaves.Column((*leaf)++);
    if (column->physical_type() == parquet::Type::INT96) schema->format = "tsu:UTC";
    if (column->logical_type()->is_enum()) schema->format = "u";
}

Status open_file(hr_parquet_decoder &decoder, hr_parquet_input input, ArrowSchema *out) {
    parquet::ReaderProperties pages(pool());
    pages.enable_buffered_stream(); /* Or else a whole column chunk is held. */
    pages.set_buffer_size(64 << 10);
    pages.set_page_checksum_verification(true);
    auto file = parquet::ParquetFileReader::Open(std::make_shared<Input>(input), pages);
    decoder.footer = file->metadata();
    for (int i = 0; i < decoder.footer->num_row_groups(); i++)
        decoder.group_rows.push_back(decoder.footer->RowGroup(i)->num_rows());
    /* Spark goes by Parquet's types alone, so the Arrow schema that some writers add is hidden. */
    const auto keys =
        std::const_pointer_cast<arrow::KeyValueMetadata>(decoder.footer->key_value_metadata());
    while (keys != nullptr && keys->Contains("ARROW:schema"))
        ARROW_RETURN_NOT_OK(keys->Delete("ARROW:schema"));

    parquet::ArrowReaderProperties arrays(false);
    arrays.set_pre_buffer(false); /* It uses a pool of threads. */
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    arrays.set_arrow_extensions_enabled(false);
    ARROW_ASSIGN_OR_RAISE(decoder.file,
                          parquet::arrow::FileReader::Make(pool(), std::move(file), arrays));
    std::shared_ptr<arrow::Schema> schema;
    ARROW_RETURN_NOT_OK(decoder.file->GetSchema(&schema));
    ARROW_RETURN_NOT_OK(arrow::ExportSchema(*schema, out));
    int leaf = 0;
    relabel(out, *decoder.footer->schema(), &leaf);
    return Status::OK();
}

hr_status open(hr_parquet_input input, hr_parquet_decoder **out, ArrowSchema *schema,
               hr_error *err) {
    return guard(err, [&] {
        auto decoder = std::make_unique<hr_parquet_decoder>();
        ARROW_RETURN_NOT_OK(open_file(*decoder, input, schema));
        *out = decoder.release();
        return Status::OK();
    });
}

int32_t group_count(const hr_parquet_decoder *decoder) {
    return static_cast<int32_t>(decoder->group_rows.size());
}

int64_t group_rows(const hr_parquet_decoder *decoder, int32_t group) {
    return decoder->group_rows[static_cast<size_t>(group)];
}

const char *property(const hr_parquet_decoder *decoder, const char *key) {
    const auto &keys = decoder->footer->key_value_metadata();
    for (int64_t i = 0; keys != nullptr && i < keys->size(); i++)
        if (keys->key(i) == key) return keys->value(i).c_str();
    return nullptr;
}

bool has_int96(const hr_parquet_decoder *decoder) {
    const parquet::SchemaDescriptor *leaves = decoder->footer->schema();
    for (int i = 0; i < leaves->num_columns(); i++)
        if (leaves->Column(i)->physical_type() == parquet::Type::INT96) return true;
    return false;
}

hr_status start(hr_parquet_decoder *decoder, int32_t group, const int32_t *leaves, size_t count,
                ArrowSchema *schema, hr_error *err) {
    return guard(err, [&] {
        decoder->batches.reset();
        /* With a dictionary each row can be as large as the whole group, so begin with few. */
        const int64_t bytes = decoder->footer->RowGroup(group)->total_byte_size();
        decoder->file->set_batch_size(
            std::clamp<int64_t>(16 * decoded_bytes / std::max<int64_t>(bytes, 1), 8, decoded_rows));
        ARROW_ASSIGN_OR_RAISE(
            decoder->batches,
            decoder->file->GetRecordBatchReader({group}, std::vector<int>(leaves, leaves + count)));
        return arrow::ExportSchema(*decoder->batches->schema(), schema);
    });
}

hr_status decode(hr_parquet_decoder *decoder, ArrowArray *out, hr_error *err) {
    return guard(err, [&] {
        std::shared_ptr<arrow::RecordBatch> batch;
        ARROW_RETURN_NOT_OK(decoder->batches->ReadNext(&batch));
        if (batch == nullptr || batch->num_rows() == 0)
            return Status::Invalid("a row group has fewer rows than the footer says");
        ARROW_RETURN_NOT_OK(batch->Validate());
        const int64_t row_bytes = arrow::util::TotalBufferSize(*batch) / batch->num_rows() + 1;
        decoder->file->set_batch_size(std::clamp<int64_t>(
            decoded_bytes / row_bytes, 1, std::min(decoded_rows, 16 * batch->num_rows())));
        return arrow::ExportRecordBatch(*batch, out);
    });
}

void close(hr_parquet_decoder *decoder) { delete decoder; }

/* Integers without a dictionary are stored as differences, which leaves little to compress. */
Status choose_encodings(const arrow::Schema &schema, const bool *repeats,
                        parquet::WriterProperties::Builder &properties) {
    std::shared_ptr<parquet::SchemaDescriptor> leaves;
    ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(&schema, *properties.build(), &leaves));
    /* Settings go by dotted path, which names that hold dots can make ambiguous. */
    std::unordered_map<std::string, int> uses;
    for (int i = 0; i < leaves->num_columns(); i++)
        uses[leaves->Column(i)->path()->ToDotString()]++;
    for (int i = 0; i < leaves->num_columns(); i++) {
        const std::string path = leaves->Column(i)->path()->ToDotString();
        if (repeats[i] || uses[path] > 1) continue;
        properties.disable_dictionary(path);
        const auto type = leaves->Column(i)->physical_type();
        if (type == parquet::Type::INT32 || type == parquet::Type::INT64)
            properties.encoding(path, parquet::Encoding::DELTA_BINARY_PACKED);
    }
    return Status::OK();
}

hr_status create(hr_parquet_output output, ArrowSchema *schema, const hr_parquet_encoding *encoding,
                 hr_parquet_encoder **out, hr_error *err) {
    const hr_status status = guard(err, [&] {
        auto encoder = std::make_unique<hr_parquet_encoder>();
        encoder->output = std::make_shared<Output>(output);
        encoder->row_group_bytes = encoding->row_group_bytes;
        ARROW_ASSIGN_OR_RAISE(encoder->schema, arrow::ImportSchema(schema));
        ARROW_ASSIGN_OR_RAISE(const auto codec,
                              arrow::util::Codec::GetCompressionType(encoding->codec));
        parquet::WriterProperties::Builder properties;
        properties.memory_pool(&encoder->memory)
            ->compression(codec)
            ->max_row_group_length(INT64_MAX)
            ->write_batch_size(encoded_rows)
            ->enable_store_decimal_as_integer()
            ->enable_page_checksum()
            ->disable_write_page_index()
            ->set_size_statistics_level(parquet::SizeStatisticsLevel::None);
        ARROW_RETURN_NOT_OK(choose_encodings(*encoder->schema, encoding->repeats, properties));
        ARROW_ASSIGN_OR_RAISE(
            encoder->file, parquet::arrow::FileWriter::Open(*encoder->schema, &encoder->memory,
                                                            encoder->output, properties.build()));
        *out = encoder.release();
        return Status::OK();
    });
    if (schema->release != nullptr) schema->release(schema);
    return status;
}

Status encode_slice(hr_parquet_encoder &encoder, const arrow::RecordBatch &slice, int64_t bytes) {
    /* Many columns take much memory before they hold anything, which a new group would not cure. */
    const bool is_full = encoder.memory.bytes_allocated() >= encoder.row_group_bytes &&
                         encoder.group_input_bytes >= encoder.row_group_bytes / 4;
    if (is_full || encoder.group_rows >= row_group_rows) {
        ARROW_RETURN_NOT_OK(encoder.file->NewBufferedRowGroup());
        encoder.earlier_input_bytes += encoder.group_input_bytes;
        encoder.group_rows = encoder.group_input_bytes = 0;
    }
    encoder.group_rows += slice.num_rows();
    encoder.group_input_bytes += bytes;
    return encoder.file->WriteRecordBatch(slice);
}

hr_status encode(hr_parquet_encoder *encoder, ArrowArray *array, hr_error *err) {
    return guard(err, [&] {
        ARROW_ASSIGN_OR_RAISE(const auto batch, arrow::ImportRecordBatch(array, encoder->schema));
        const int64_t rows = batch->num_rows(), bytes = arrow::util::TotalBufferSize(*batch);
        if (rows <= encoded_rows) return encode_slice(*encoder, *batch, bytes);
        for (int64_t row = 0; row < rows; row += encoded_rows) {
            const auto slice = batch->Slice(row, encoded_rows);
            ARROW_RETURN_NOT_OK(encode_slice(*encoder, *slice, bytes * slice->num_rows() / rows));
        }
        return Status::OK();
    });
}

uint64_t held_bytes(const hr_parquet_encoder *encoder) {
    return static_cast<uint64_t>(encoder->memory.bytes_allocated());
}

uint64_t expected_bytes(const hr_parquet_encoder *encoder) {
    const int64_t written = encoder->output->size_bytes;
    int64_t held = std::min(encoder->group_input_bytes, encoder->memory.bytes_allocated());
    if (encoder->earlier_input_bytes > 0)
        held = static_cast<int64_t>(hr_int128{written} * encoder->group_input_bytes /
                                    encoder->earlier_input_bytes);
    return static_cast<uint64_t>(written + held);
}

hr_status finish(hr_parquet_encoder *encoder, hr_error *err) {
    return guard(err, [&] { return encoder->file->Close(); });
}

template <typename Type> void merge_as(parquet::Statistics &all, const parquet::Statistics &more) {
    static_cast<parquet::TypedStatistics<Type> &>(all).Merge(
        static_cast<const parquet::TypedStatistics<Type> &>(more));
}

void merge(parquet::Statistics &all, const parquet::Statistics &more) {
    switch (all.physical_type()) {
    case parquet::Type::BOOLEAN: merge_as<parquet::BooleanType>(all, more); break;
    case parquet::Type::INT32: merge_as<parquet::Int32Type>(all, more); break;
    case parquet::Type::INT64: merge_as<parquet::Int64Type>(all, more); break;
    case parquet::Type::FLOAT: merge_as<parquet::FloatType>(all, more); break;
    case parquet::Type::DOUBLE: merge_as<parquet::DoubleType>(all, more); break;
    case parquet::Type::BYTE_ARRAY: merge_as<parquet::ByteArrayType>(all, more); break;
    default: merge_as<parquet::FLBAType>(all, more);
    }
}

Status find_bounds(hr_parquet_encoder &encoder, int leaf) {
    const auto footer = encoder.file->metadata();
    const auto all = parquet::Statistics::Make(footer->schema()->Column(leaf), pool());
    for (int i = 0; i < footer->num_row_groups(); i++) {
        const auto group = footer->RowGroup(i);
        const auto chunk = group->ColumnChunk(leaf);
        const auto more = chunk->statistics();
        if (more == nullptr) return Status::Invalid("unknown");
        if (more->HasNullCount() && more->null_count() == group->num_rows()) continue;
        if (!more->HasMinMax() || !more->is_min_value_exact().value_or(false) ||
            !more->is_max_value_exact().value_or(false))
            return Status::Invalid("unknown");
        merge(*all, *more);
    }
    if (!all->HasMinMax()) return Status::Invalid("unknown");
    encoder.least = all->EncodeMin();
    encoder.greatest = all->EncodeMax();
    return Status::OK();
}

bool bounds(hr_parquet_encoder *encoder, int32_t leaf, hr_text out[2]) {
    hr_error ignored;
    if (guard(&ignored, [&] { return find_bounds(*encoder, leaf); }) != HR_OK) return false;
    out[0] = {encoder->least.data(), encoder->least.size()};
    out[1] = {encoder->greatest.data(), encoder->greatest.size()};
    return true;
}

void destroy(hr_parquet_encoder *encoder) { delete encoder; }

} // namespace

extern "C" HR_API const hr_parquet_module HR_PARQUET_MODULE_SYMBOL = {
    open,   group_count, group_rows, property,       has_int96, start,  decode,  close,
    create, encode,      held_bytes, expected_bytes, finish,    bounds, destroy,
};
