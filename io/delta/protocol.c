#include "io/delta/protocol.h"

#include <inttypes.h>
#include <strings.h>

#include "io/delta/schema.h"

/* From these versions on, a table lists its features. */
enum { LISTING_READER = 3, LISTING_WRITER = 7 };

#define CANT_READ "DELTA_UNSUPPORTED_FEATURES_FOR_READ"
#define CANT_WRITE "DELTA_UNSUPPORTED_FEATURES_FOR_WRITE"
#define NTZ "timestampNtz"
#define MAPPING_MODE "delta.columnMapping.mode"

/* Features that we either have, or refuse where they are really used. */
static const struct feature {
    const char *name;
    int implied_by_writer; /* The version that has it without listing it; 0 for none. */
} features[] = {
    {"appendOnly", 2},       {"invariants", 2},
    {"checkConstraints", 3}, {"changeDataFeed", 4},
    {"generatedColumns", 4}, {"columnMapping", 5},
    {"identityColumns", 6},  {"allowColumnDefaults"},
    {"deletionVectors"},     {"domainMetadata"},
    {"inCommitTimestamp"},   {NTZ},
    {"typeWidening"},        {"typeWidening-preview"},
    {"v2Checkpoint"},        {"vacuumProtocolCheck"},
    {"variantType"},         {"variantType-preview"},
    {"variantShredding"},    {"variantShredding-preview"},
};

/* What a field's metadata asks of writers. */
static const struct {
    const char *prefix, *what;
} marks[] = {
    {"delta.invariants", "an invariant (invariants)"},
    {"delta.generationExpression", "a generation expression (generatedColumns)"},
    {"delta.identity.", "an identity (identityColumns)"},
    {"CURRENT_DEFAULT", "a default (allowColumnDefaults)"},
    {"__CHAR_VARCHAR_TYPE_STRING", "a length limit (CHAR or VARCHAR)"},
};

static hr_status check_features(const hr_tree *listed, const char *error_class, const char *use,
                                hr_error *err) {
    HR_FOR_EACH_CHILD (each, listed) {
        const char *name = each->kind == HR_TREE_STRING ? each->text.data : "";
        size_t i = 0;
        while (i < HR_COUNT_OF(features) && strcmp(features[i].name, name) != 0) i++;
        if (i == HR_COUNT_OF(features))
            return HR_FAIL_QUERY(err, hr_nowhere(), error_class,
                                 "it has the feature \"%s\", which is not supported for %s", name,
                                 use);
    }
    return HR_OK;
}

static hr_status check_version(const hr_tree *protocol, const char *key, int most, hr_error *err) {
    const int64_t version = hr_tree_integer(protocol, key, 0);
    if (version < 1) return HR_FAIL(err, HR_ERR_DATA, "its protocol has no %s", key);
    if (version <= most) return HR_OK;
    return HR_FAIL_QUERY(err, hr_nowhere(), "DELTA_INVALID_PROTOCOL_VERSION",
                         "its %s is %" PRId64 ", and the highest supported is %d", key, version,
                         most);
}

hr_status hr_delta_check_reader(const hr_tree *protocol, hr_error *err) {
    HR_TRY(check_version(protocol, "minReaderVersion", LISTING_READER, err));
    return check_features(hr_tree_get(protocol, "readerFeatures"), CANT_READ, "reading", err);
}

hr_status hr_delta_refuse_deletion_vectors(hr_error *err) {
    hr_error_set(err, HR_ERR_QUERY, hr_nowhere(), CANT_READ,
                 "it marks rows as deleted with deletion vectors (deletionVectors), which are not "
                 "supported");
    return hr_error_hint(err, "In Spark, set delta.enableDeletionVectors to false, and run REORG "
                              "TABLE ... APPLY (PURGE).");
}

static hr_status check_writer_property(const hr_tree *property, hr_error *err) {
    if (property->key == NULL || property->kind != HR_TREE_STRING) return HR_OK;
    const hr_option option = {property->key, property->text.data};
    const char *feature = NULL;
    if (hr_option_has_prefix(&option, "delta.constraints.")) feature = "checkConstraints";
    if (strcmp(option.key, MAPPING_MODE) == 0 && strcasecmp(option.value, "none") != 0)
        feature = "columnMapping";
    if (strcmp(option.key, "delta.enableInCommitTimestamps") == 0 &&
        strcasecmp(option.value, "true") == 0)
        feature = "inCommitTimestamp";
    if (feature == NULL) return HR_OK;
    return HR_FAIL_QUERY(err, hr_nowhere(), CANT_WRITE,
                         "it uses the feature \"%s\" (%s), which is not supported for writing",
                         feature, option.key);
}

hr_status hr_delta_check_writer(const hr_tree *protocol, const hr_tree *metadata,
                                const hr_tree *schema, hr_error *err) {
    HR_TRY(check_version(protocol, "minWriterVersion", LISTING_WRITER, err));
    HR_TRY(check_features(hr_tree_get(protocol, "writerFeatures"), CANT_WRITE, "writing", err));
    const hr_tree *properties = hr_tree_get(metadata, "configuration");
    HR_FOR_EACH_CHILD (each, properties) HR_TRY(check_writer_property(each, err));

    const char *column = hr_delta_schema_find_nested_not_null(schema), *what = "a nested NOT NULL";
    for (size_t i = 0; column == NULL && i < HR_COUNT_OF(marks); i++) {
        column = hr_delta_schema_find_mark(schema, marks[i].prefix);
        what = marks[i].what;
    }
    if (column == NULL) return HR_OK;
    return HR_FAIL_QUERY(err, hr_nowhere(), CANT_WRITE,
                         "its column \"%s\" has %s, which is not supported for writing", column,
                         what);
}

/* ---- Metadata ---- */

static hr_status read_columns(hr_arena *arena, const hr_tree *schema, hr_delta_metadata *out,
                              hr_error *err) {
    const char *mode = hr_option_text(out->properties, MAPPING_MODE, "none");
    const bool maps_names = strcasecmp(mode, "name") == 0;
    if (!maps_names && strcasecmp(mode, "none") != 0)
        return HR_FAIL_QUERY(err, hr_nowhere(), CANT_READ,
                             "it maps columns by \"%s\" (columnMapping), which is not supported",
                             mode);
    HR_TRY(hr_delta_schema_read(arena, schema, false, &out->schema, err));
    if (maps_names) HR_TRY(hr_delta_schema_read(arena, schema, true, &out->physical_schema, err));
    const char *widened = hr_delta_schema_find_mark(schema, "delta.typeChanges");
    if (widened != NULL)
        return HR_FAIL_QUERY(
            err, hr_nowhere(), CANT_READ,
            "its column \"%s\" has changed its type (typeWidening), which is not supported",
            widened);

    bool *is_required = HR_ARENA_ARRAY(arena, bool, out->schema->field_count);
    if (is_required == NULL) return HR_FAIL_MEMORY(err);
    out->is_required = is_required;
    const hr_tree *columns = hr_tree_get(schema, "fields");
    HR_FOR_EACH_CHILD (column, columns) *is_required++ = !hr_tree_bool(column, "nullable", true);
    return HR_OK;
}

static hr_status read_partitioning(hr_arena *arena, const hr_tree *names, hr_delta_metadata *out,
                                   hr_error *err) {
    hr_buffer indexes = {.arena = arena};
    HR_FOR_EACH_CHILD (each, names) {
        const char *name = each->kind == HR_TREE_STRING ? each->text.data : "";
        const uint32_t index = hr_delta_find_field(out->schema, name);
        if (index == out->schema->field_count || out->schema->fields[index].type->field_count > 0)
            return HR_FAIL(err, HR_ERR_DATA,
                           "its schema has no partition column \"%s\" of a simple type", name);
        hr_buffer_append(&indexes, &index, sizeof index);
    }
    out->partition_columns = HR_BUFFER_ITEMS(&indexes, uint32_t);
    out->partition_count = (uint32_t)HR_BUFFER_COUNT(&indexes, uint32_t);
    return indexes.failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_delta_metadata_read(hr_arena *arena, const hr_tree *metadata, hr_delta_metadata *out,
                                 const hr_tree **schema, hr_error *err) {
    *out = (hr_delta_metadata){hr_tree_string(metadata, "id")};
    const char *text = hr_tree_string(metadata, "schemaString");
    const char *provider = hr_tree_string(hr_tree_get(metadata, "format"), "provider");
    if (out->id == NULL || text == NULL)
        return HR_FAIL(err, HR_ERR_DATA, "its metadata lacks an id or a schema");
    if (provider != NULL && strcmp(provider, "parquet") != 0)
        return HR_FAIL_QUERY(err, hr_nowhere(), CANT_READ, "its files are %s, not Parquet",
                             provider);

    const hr_tree *properties = hr_tree_get(metadata, "configuration");
    HR_FOR_EACH_CHILD (each, properties) {
        if (each->key == NULL || each->kind != HR_TREE_STRING) continue;
        out->properties =
            hr_option_push(arena, out->properties, each->key, each->text.data, hr_nowhere());
        if (out->properties == NULL) return HR_FAIL_MEMORY(err);
    }
    hr_status status = hr_tree_parse(NULL, arena, hr_text_of(text), schema, err);
    if (status == HR_OK) status = read_columns(arena, *schema, out, err);
    if (status == HR_ERR_DATA) hr_error_prefix(err, "its schema is damaged: ");
    HR_TRY(status);
    return read_partitioning(arena, hr_tree_get(metadata, "partitionColumns"), out, err);
}

/* ---- Upgrading ---- */

static void write_listed(const hr_tree *listed, hr_buffer *out) {
    HR_FOR_EACH_CHILD (each, listed) hr_tree_write_member(each, out);
    if (!hr_tree_lists(listed, NTZ)) hr_tree_write_string(NULL, NTZ, out);
    hr_buffer_char(out, ']');
}

void hr_delta_protocol_write(const hr_tree *old, const hr_type *schema, hr_buffer *out) {
    const hr_tree *for_readers = hr_tree_get(old, "readerFeatures");
    const hr_tree *for_writers = hr_tree_get(old, "writerFeatures");
    if (!hr_type_contains(schema, HR_TIMESTAMP_NTZ) || hr_tree_lists(for_readers, NTZ)) {
        if (old == NULL)
            hr_buffer_string(out,
                             "{\"protocol\":{\"minReaderVersion\":1,\"minWriterVersion\":2}}\n");
        return;
    }
    /* What the old versions implied has to be listed now. */
    const int64_t writer = hr_tree_integer(old, "minWriterVersion", 2);
    hr_buffer_printf(
        out, "{\"protocol\":{\"minReaderVersion\":%d,\"minWriterVersion\":%d,\"readerFeatures\":[",
        LISTING_READER, LISTING_WRITER);
    if (!hr_tree_lists(for_readers, "columnMapping") &&
        (writer == 5 || writer == 6 || hr_tree_lists(for_writers, "columnMapping")))
        hr_tree_write_string(NULL, "columnMapping", out);
    write_listed(for_readers, out);
    hr_buffer_string(out, ",\"writerFeatures\":[");
    for (size_t i = 0; writer < LISTING_WRITER && i < HR_COUNT_OF(features); i++)
        if (features[i].implied_by_writer != 0 && features[i].implied_by_writer <= writer)
            hr_tree_write_string(NULL, features[i].name, out);
    write_listed(for_writers, out);
    hr_buffer_string(out, "}}\n");
}
