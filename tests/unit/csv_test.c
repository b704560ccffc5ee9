/* Properties of the CSV scanner and writer on random text, and failed allocations in both formats'
 * rescue and inference. Spark's answers are in tests/conformance and tests/e2e. */
#include "check.h"

#include <stdlib.h>

#include "allocator.h"
#include "io/formats/csv/decoder.h"
#include "io/formats/csv/writer.h"
#include "io/formats/inference.h"
#include "io/formats/json/decoder.h"
#include "io/formats/schema.h"
#include "kernel/data/builder.h"
#include "kernel/sql/parser.h"

#define MOST_RECORDS 64

static hr_error err;
static unsigned seed = 4;

static size_t below(size_t limit) { return (size_t)rand_r(&seed) % limit; }

static hr_text random_text(hr_arena *arena, const char *alphabet, size_t most) {
    const size_t size = below(most + 1);
    char *text = hr_arena_alloc(arena, size);
    for (size_t i = 0; i < size; i++) text[i] = alphabet[below(strlen(alphabet))];
    return (hr_text){text, size};
}

static hr_text padded(hr_arena *arena, hr_text text) {
    return (hr_text){hr_arena_string(arena, text), text.size};
}

static const hr_type *parse(hr_arena *arena, const char *ddl) {
    hr_binding binding = {arena, NULL, &err, hr_parse_schema};
    return hr_parse_schema(&binding, hr_text_of(ddl), hr_nowhere());
}

static const hr_column *read_file(const hr_csv_decoder *decoder, hr_text text, hr_arena *arena) {
    hr_csv_head head;
    if (hr_csv_read_head(decoder, text, true, arena, &head, &err) != HR_OK) return NULL;
    int32_t offsets[MOST_RECORDS + 1];
    const uint32_t count = hr_csv_split(head.layout, text, true, &head.size, offsets, MOST_RECORDS);
    assert_int_equal(head.size, text.size);
    const hr_column records = {NULL, count, NULL, text.data, offsets};
    hr_decode_output output;
    const hr_decode_input input = {&records, NULL, &hr_usage_all, "file"};
    return hr_csv_decode(decoder, head.layout, &input, arena, &output, &err) == HR_OK
               ? output.column
               : NULL;
}

static size_t count_letters(hr_text text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += text.data[i] == 'z';
    return count;
}

static void check_growing(const hr_csv_layout *layout, hr_text text) {
    int32_t whole[MOST_RECORDS + 1], pieces[MOST_RECORDS + 1];
    size_t cursor = 0;
    const uint32_t wanted = hr_csv_split(layout, text, true, &cursor, whole, MOST_RECORDS);
    uint32_t count = 0;
    cursor = 0;
    for (size_t size = 0; size <= text.size; size++)
        count += hr_csv_split(layout, (hr_text){text.data, size}, size == text.size, &cursor,
                              pieces + count, MOST_RECORDS - count);
    if (count != wanted || memcmp(whole, pieces, count * sizeof *whole) != 0)
        fail_msg("other records when it grows: [%.*s]", (int)text.size, text.data);
}

/* Whatever the text is, its records are the same however it arrives, and none of it is lost. */
static void test_any_text(HR_UNUSED void **state) {
    static const hr_option variants[] = {
        {"header", "false"},    {"multiLine", "true"},
        {"multiLine", "false"}, {"escape", "\""},
        {"sep", ",,"},          {"quote", ""},
        {"lineSep", "a"},       {"ignoreLeadingWhiteSpace", "true"},
    };
    hr_arena plan = {0}, arena = {0};
    for (size_t i = 0; i < HR_COUNT_OF(variants); i++) {
        const hr_option options = {"rescuedDataColumn", "r", .next = &variants[i]};
        const hr_csv_decoder *decoder;
        hr_csv_head head;
        check_ok(hr_csv_file_decoder_new(&plan, parse(&plan, "s STRING, r STRING"), &options,
                                         &decoder, &err),
                 &err);
        check_ok(hr_csv_read_head(decoder, padded(&plan, hr_text_of("")), true, &plan, &head, &err),
                 &err);
        for (int round = 0; round < 4000; round++) {
            hr_arena_reset(&arena);
            const hr_text text = random_text(&arena, "zza,,\"\"\"\\\n\n\r ", 40);
            check_growing(head.layout, text);
            const hr_column *rows = read_file(decoder, text, &arena);
            assert_non_null(rows);
            size_t letters = 0;
            for (uint32_t row = 0; row < rows->length; row++)
                letters += count_letters(hr_column_text(rows->children[0], row)) +
                           count_letters(hr_column_text(rows->children[1], row));
            if (letters != count_letters(text))
                fail_msg("%s loses text of [%.*s]", variants[i].key, (int)text.size, text.data);
        }
    }
    hr_arena_free(&arena);
    hr_arena_free(&plan);
}

static void check_round_trip(const hr_option *writing, const hr_option *reading,
                             const char *alphabet) {
    const hr_option keeps[] = {{"ignoreLeadingWhiteSpace", "false", .next = &keeps[1]},
                               {"ignoreTrailingWhiteSpace", "false", .next = writing}};
    hr_arena plan = {0}, arena = {0};
    const hr_type *type = parse(&plan, "a STRING, b STRING");
    const hr_csv_writer *writer;
    const hr_csv_decoder *decoder;
    check_ok(hr_csv_writer_new(&plan, type, keeps, true, &writer, &err), &err);
    check_ok(hr_csv_file_decoder_new(&plan, type, reading, &decoder, &err), &err);
    for (int round = 0; round < 3000; round++) {
        hr_arena_reset(&arena);
        hr_builder *builder = hr_builder_new(&arena, type, &hr_usage_all, 3);
        for (uint32_t i = 0; i < 6; i++) {
            const hr_text value = random_text(&arena, alphabet, 5);
            hr_builder_bytes(builder->children[i % 2], value.data, value.size);
        }
        const hr_column *const *columns = hr_builder_finish(builder)->children;
        hr_buffer file = {.arena = &arena};
        for (uint32_t row = 0; row < 3; row++) hr_csv_write_row(writer, columns, row, &file);
        const hr_column *rows = read_file(decoder, (hr_text){file.data, file.size}, &arena);
        for (uint32_t i = 0; i < 6; i++)
            if (rows->length != 3 || !hr_text_equal(hr_column_text(rows->children[i % 2], i / 2),
                                                    hr_column_text(columns[i % 2], i / 2)))
                fail_msg("misread: [%.*s]", (int)file.size, file.data);
    }
    hr_arena_free(&arena);
    hr_arena_free(&plan);
}

static void test_round_trips(HR_UNUSED void **state) {
    static const hr_option doubled = {"escape", "\""}, multi_line = {"multiLine", "true"};
    check_round_trip(NULL, &multi_line, "a,\"\\\n\r #");
    check_round_trip(&doubled, &doubled, "a,\"\\\n\r #");
    check_round_trip(NULL, NULL, "a,\"\\ #");
    check_round_trip(&doubled, NULL, "a,\"\n\r #");
}

static void test_a_stored_schema_is_read_back(HR_UNUSED void **state) {
    hr_arena arena = {0};
    const hr_type *inner =
        parse(&arena, "m MAP<STRING, ARRAY<DECIMAL(7,2)>>, i INTERVAL DAY TO HOUR");
    for (int round = 0; round < 500; round++) {
        const char *name =
            hr_arena_string(&arena, random_text(&arena, "a1_`'\"\\ .:<>,;\n-/*${}", 6));
        const hr_field fields[] = {
            {name, inner}, {"é", hr_type_of(HR_TIMESTAMP_NTZ)}, {"select", inner}};
        const hr_type *type = hr_type_struct(&arena, fields, HR_COUNT_OF(fields));
        hr_buffer ddl = {.arena = &arena};
        hr_schema_write(&ddl, type);
        const hr_type *read = parse(&arena, hr_buffer_terminate(&ddl));
        if (name[0] != '\0' && (read == NULL || !hr_type_equal(read, type)))
            fail_msg("%s: %s", ddl.data, err.message);
    }
    hr_arena_free(&arena);
}

static hr_status infer_and_rescue(bool is_csv, hr_arena *arena, hr_json_parser *parser) {
    static const char csv[2 * HR_PADDING] = "a,b\n1,\"x\"\"\"\nno,y,z\n";
    static const char json[2 * HR_PADDING] =
        "{\"a\":1,\"b\":{\"c\":[1]}}\n{\"a\":\"x\",\"b\":{\"d\":1}}\n";
    static const hr_option header = {"header", "true"}, hints = {"schemaHints", "a INT, e.f DATE"};
    const hr_option options = {"rescuedDataColumn", "r", .next = is_csv ? &header : NULL};
    const hr_text text = hr_text_of(is_csv ? csv : json);
    hr_inference *inference;
    const hr_type *type;
    HR_TRY((is_csv ? hr_csv_inference_new : hr_json_inference_new)(arena, &options, true,
                                                                   &inference, &err));
    HR_TRY(hr_inference_add(inference, text, true, &err));
    HR_TRY(hr_inference_finish(inference, &type, &err));
    hr_binding binding = {arena, NULL, &err, hr_parse_schema};
    if (!is_csv) HR_TRY(hr_schema_apply_hints(&binding, &hints, &type));
    type = hr_schema_add_string(arena, type, "r");
    if (type == NULL) return HR_ERR_MEMORY;
    if (is_csv) {
        const hr_csv_decoder *decoder;
        HR_TRY(hr_csv_file_decoder_new(arena, type, &options, &decoder, &err));
        return read_file(decoder, text, arena) != NULL ? HR_OK : err.status;
    }
    const hr_json_decoder *decoder;
    HR_TRY(hr_json_line_decoder_new(arena, type, &options, &decoder, &err));
    const int32_t offsets[] = {0, (int32_t)strcspn(json, "\n") + 1, (int32_t)text.size};
    const hr_decode_input input = {&(hr_column){NULL, 2, NULL, json, offsets}, NULL, &hr_usage_all};
    return hr_json_decode(decoder, parser, &input, arena, &(hr_decode_output){0}, &err);
}

static void test_failed_allocations(HR_UNUSED void **state) {
    for (int is_csv = 0; is_csv <= 1; is_csv++) {
        bool has_failed = true;
        for (size_t failing = 1; has_failed; failing++) {
            allocator_install(failing, true);
            hr_arena arena = {0};
            hr_json_parser *parser = hr_json_parser_new();
            const hr_status status =
                parser != NULL ? infer_and_rescue(is_csv, &arena, parser) : HR_ERR_MEMORY;
            hr_json_parser_free(parser);
            hr_arena_free(&arena);
            has_failed = allocator_remove();
            assert_int_equal(status, has_failed ? HR_ERR_MEMORY : HR_OK);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_text),
        cmocka_unit_test(test_round_trips),
        cmocka_unit_test(test_a_stored_schema_is_read_back),
        cmocka_unit_test(test_failed_allocations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
