/* writer.c: gathers and mends batches for the module to encode, and stores what it gives. */
#include <fcntl.h>
#include <strings.h>

#include "io/formats/parquet/mend.h"
#include "io/formats/parquet/sample.h"
#include "io/formats/parquet/statistics.h"
#include "kernel/data/arrow.h"
#include "kernel/data/pile.h"

#define DEFAULT_ROW_GROUP_BYTES ((size_t)32 << 20)
/* Below this many rows, copying a batch costs less than the library's work for each call. */
#define SMALL_BATCH_ROWS (HR_BATCH_ROWS / 2)
#define WRITE_BYTES ((size_t)128 << 10)

/* In the order of hr_parquet_codec, and then other spellings. */
static const struct {
    const char *name;
    hr_parquet_codec codec;
    const char *arrow_name;
} codecs[] = {
    {"snappy", HR_PARQUET_SNAPPY, "snappy"},
    {"uncompressed", HR_PARQUET_UNCOMPRESSED, "uncompressed"},
    {"gzip", HR_PARQUET_GZIP, "gzip"},
    {"zstd", HR_PARQUET_ZSTD, "zstd"},
    {"lz4", HR_PARQUET_LZ4, "lz4_hadoop"},
    {"lz4_raw", HR_PARQUET_LZ4_RAW, "lz4_raw"},
    {"brotli", HR_PARQUET_BROTLI, "brotli"},
    {"none", HR_PARQUET_UNCOMPRESSED},
    {"lz4raw", HR_PARQUET_LZ4_RAW},
};

hr_status hr_parquet_codec_parse(const char *name, hr_place place, hr_parquet_codec *out,
                                 hr_error *err) {
    for (size_t i = 0; i < HR_COUNT_OF(codecs); i++) {
        if (strcasecmp(name, codecs[i].name) != 0) continue;
        *out = codecs[i].codec;
        return HR_OK;
    }
    hr_error_set(err, HR_ERR_QUERY, place, "CODEC_NOT_AVAILABLE.WITH_AVAILABLE_CODECS_SUGGESTION",
                 "Parquet files can't be written with the compression \"%s\"", name);
    hr_error_hint(err, "Use snappy, zstd, gzip, lz4, lz4_raw, brotli, uncompressed or none.");
    return HR_ERR_QUERY;
}

static bool has_empty_struct(const hr_type *type) {
    for (uint32_t i = 0; i < type->field_count; i++)
        if (has_empty_struct(type->fields[i].type)) return true;
    return type->id == HR_STRUCT && type->field_count == 0;
}

hr_status hr_parquet_check_schema(const hr_type *schema, hr_place place, hr_error *err) {
    if (schema->field_count == 0)
        return HR_FAIL_QUERY(err, place, "EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE",
                             "a Parquet file needs at least one column");
    for (uint32_t i = 0; i < schema->field_count; i++) {
        const hr_field *field = &schema->fields[i];
        if (has_empty_struct(field->type))
            return HR_FAIL_QUERY(err, place, "EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE",
                                 "Parquet can't hold column \"%s\": it has a struct without fields",
                                 field->name);
        if (!hr_type_contains(field->type, HR_VOID)) continue;
        hr_error_set(err, HR_ERR_QUERY, place, "UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE",
                     "Parquet can't hold column \"%s\": it has a NULL without a type", field->name);
        hr_error_hint(err, "Give it one, as in CAST(NULL AS STRING).");
        return HR_ERR_QUERY;
    }
    return HR_OK;
}

struct hr_parquet_writer {
    const hr_parquet_module *module;
    hr_parquet_encoder *encoder; /* NULL until there are rows to choose encodings by. */
    hr_parquet_settings settings;
    const hr_type *schema;
    hr_arena arena, scratch;
    hr_pile pile;
    hr_parquet_tally *tally;
    hr_file file;
    hr_disk *disk; /* That of the call in progress. NULL discards the output. */
    hr_buffer unwritten;
    uint64_t written_bytes;
    hr_error io_failure;
};

static void write_bytes(hr_parquet_writer *writer, hr_text bytes) {
    if (bytes.size == 0 || writer->io_failure.status != HR_OK) return;
    if (hr_file_write(writer->disk, writer->file, writer->written_bytes, bytes,
                      &writer->io_failure) == HR_OK)
        writer->written_bytes += bytes.size;
}

static void flush(hr_parquet_writer *writer) {
    if (writer->unwritten.failed && writer->io_failure.status == HR_OK)
        (void)HR_FAIL_MEMORY(&writer->io_failure);
    write_bytes(writer, (hr_text){writer->unwritten.data, writer->unwritten.size});
    writer->unwritten.size = 0;
}

static void append(void *context, const void *bytes, size_t size) {
    hr_parquet_writer *writer = context;
    if (writer->disk == NULL) return;
    if (writer->unwritten.size + size > WRITE_BYTES) flush(writer);
    if (size > WRITE_BYTES)
        write_bytes(writer, (hr_text){bytes, size});
    else
        hr_buffer_append(&writer->unwritten, bytes, size);
}

/* The outcome of a call to the module, which left its own in `status` and `err`. */
static hr_status conclude(const hr_parquet_writer *writer, hr_status status, hr_error *err) {
    if (writer->io_failure.status != HR_OK) {
        *err = writer->io_failure;
        return err->status;
    }
    if (status == HR_OK) return HR_OK;
    const hr_error cause = *err;
    return HR_FAIL(err, status, "can't write %s: %s", writer->file.path, cause.message);
}

/* As Spark does, since Parquet has no such type. */
static void store_months_as_integers(struct ArrowSchema *schema) {
    if (strcmp(schema->format, "tiM") == 0) schema->format = "i";
    for (int64_t i = 0; i < schema->n_children; i++) store_months_as_integers(schema->children[i]);
}

static hr_status begin(hr_parquet_writer *writer, const char *given, hr_error *err) {
    HR_TRY(hr_parquet_load("a Parquet file", &writer->module, err));
    HR_TRY(hr_parquet_check_schema(writer->schema, hr_nowhere(), err));
    const char *path = hr_arena_string(&writer->arena, hr_text_of(given));
    writer->tally = hr_parquet_tally_new(&writer->arena, writer->schema);
    if (path == NULL || writer->tally == NULL) return HR_FAIL_MEMORY(err);
    return hr_file_open(writer->disk, path, O_WRONLY | O_CREAT | O_TRUNC, &writer->file, err);
}

static hr_status create_encoder(hr_parquet_writer *writer, const hr_batch *first, hr_error *err) {
    hr_buffer repeats = {.arena = &writer->scratch};
    hr_parquet_sample(first, &repeats);
    if (repeats.failed) return HR_FAIL_MEMORY(err);
    const hr_parquet_encoding encoding = {codecs[writer->settings.codec].arrow_name,
                                          (int64_t)writer->settings.row_group_bytes,
                                          HR_BUFFER_ITEMS(&repeats, bool)};
    struct ArrowSchema schema;
    HR_TRY(hr_arrow_export_schema(writer->schema, &schema, err));
    store_months_as_integers(&schema);
    const hr_parquet_output output = {writer, append};
    return conclude(writer,
                    writer->module->create(output, &schema, &encoding, &writer->encoder, err), err);
}

hr_status hr_parquet_create(hr_disk *disk, const char *path, const hr_type *schema,
                            const hr_parquet_settings *settings, hr_parquet_writer **out,
                            hr_error *err) {
    hr_parquet_writer *writer = HR_NEW(hr_parquet_writer, 1);
    if (writer == NULL) return HR_FAIL_MEMORY(err);
    writer->schema = schema;
    writer->file = HR_NO_FILE;
    writer->disk = disk;
    if (settings != NULL) writer->settings = *settings;
    if (writer->settings.row_group_bytes == 0)
        writer->settings.row_group_bytes = DEFAULT_ROW_GROUP_BYTES;
    const hr_status status = begin(writer, path, err);
    if (status != HR_OK) {
        hr_parquet_writer_close(writer, disk);
        return status;
    }
    *out = writer;
    return HR_OK;
}

static hr_status encode(hr_parquet_writer *writer, const hr_batch *batch, hr_error *err) {
    hr_arena *scratch = &writer->scratch;
    hr_arena_reset(scratch);
    hr_batch mended;
    if (!hr_parquet_mend(scratch, writer->schema, batch, &mended)) return HR_FAIL_MEMORY(err);
    if (writer->encoder == NULL) HR_TRY(create_encoder(writer, &mended, err));
    if (batch->rows == 0) return HR_OK;
    hr_parquet_tally_add(writer->tally, &mended, scratch);
    if (scratch->failed) return HR_FAIL_MEMORY(err);
    struct ArrowArray array;
    HR_TRY(hr_arrow_lend_batch(scratch, writer->schema, &mended, &array, err));
    return conclude(writer, writer->module->encode(writer->encoder, &array, err), err);
}

static hr_status encode_pile(hr_parquet_writer *writer, hr_error *err) {
    if (writer->pile.rows == 0) return HR_OK;
    hr_batch batch;
    if (!hr_pile_finish(&writer->pile, &batch)) return HR_FAIL_MEMORY(err);
    HR_TRY(encode(writer, &batch, err));
    hr_pile_clear(&writer->pile);
    return HR_OK;
}

hr_status hr_parquet_write(hr_parquet_writer *writer, hr_disk *disk, const hr_batch *batch,
                           hr_error *err) {
    writer->disk = disk;
    if (batch->rows == 0) return HR_OK;
    if (batch->rows >= SMALL_BATCH_ROWS && writer->pile.rows == 0)
        return encode(writer, batch, err);
    if (!hr_pile_add(&writer->pile, writer->schema, &hr_usage_all, batch))
        return HR_FAIL_MEMORY(err);
    const bool is_full = writer->pile.rows >= HR_BATCH_ROWS || writer->pile.bytes >= HR_BATCH_BYTES;
    return is_full ? encode_pile(writer, err) : HR_OK;
}

uint64_t hr_parquet_size_bytes(const hr_parquet_writer *writer) {
    if (writer->encoder == NULL) return writer->pile.bytes;
    return writer->module->expected_bytes(writer->encoder) + writer->pile.bytes;
}

uint64_t hr_parquet_held_bytes(const hr_parquet_writer *writer) {
    if (writer->encoder == NULL) return writer->pile.bytes;
    return writer->module->held_bytes(writer->encoder) + writer->pile.bytes +
           writer->unwritten.size;
}

hr_status hr_parquet_finish(hr_parquet_writer *writer, hr_disk *disk, uint64_t *size_bytes,
                            hr_error *err) {
    writer->disk = disk;
    HR_TRY(encode_pile(writer, err));
    if (writer->encoder == NULL) {
        const uint32_t count = writer->schema->field_count;
        const hr_batch empty = {0, count, HR_ARENA_NEW(&writer->arena, const hr_column *, count)};
        if (empty.columns == NULL) return HR_FAIL_MEMORY(err);
        HR_TRY(encode(writer, &empty, err));
    }
    const hr_status status = writer->module->finish(writer->encoder, err);
    flush(writer);
    HR_TRY(conclude(writer, status, err));
    *size_bytes = writer->written_bytes;
    return writer->settings.skips_sync ? HR_OK : hr_file_sync(disk, writer->file, err);
}

hr_status hr_parquet_statistics_of(hr_parquet_writer *writer, hr_arena *arena,
                                   const hr_parquet_statistics **columns, hr_error *err) {
    *columns = hr_parquet_tally_finish(writer->tally, writer->schema, writer->module,
                                       writer->encoder, arena);
    return *columns == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

void hr_parquet_writer_close(hr_parquet_writer *writer, hr_disk *disk) {
    if (writer == NULL) return;
    writer->disk = NULL; /* The library adds a footer as it is destroyed. */
    if (writer->encoder != NULL) writer->module->destroy(writer->encoder);
    hr_file_close(disk, &writer->file);
    hr_buffer_free(&writer->unwritten);
    hr_pile_free(&writer->pile);
    hr_arena_free(&writer->scratch);
    hr_arena_free(&writer->arena);
    hr_free(writer);
}
