#include "io/formats/json/functions.h"

#include "io/formats/arguments.h"
#include "io/formats/inference.h"
#include "io/formats/json/decoder.h"
#include "io/formats/json/writer.h"

static void *create_parser(void) { return hr_json_parser_new(); }
static void destroy_parser(void *parser) { hr_json_parser_free(parser); }
static const hr_local_kind parser_kind = {create_parser, destroy_parser};

static hr_status decode(const hr_call *call, const hr_decode_input *input,
                        hr_decode_output *output) {
    hr_json_parser *parser = hr_eval_local(call->eval, &parser_kind);
    if (parser == NULL) return HR_FAIL_MEMORY(call->eval->err);
    return hr_json_decode(call->expr->data, parser, input, call->arena, output, call->eval->err);
}

static hr_status run_from_json(const hr_call *call, const hr_column **out) {
    return hr_run_parsing(call, decode, out);
}

static hr_status bind_from_json(hr_binding *binding, hr_expr *call) {
    const hr_option *options;
    const hr_json_decoder *decoder;
    HR_TRY(hr_bind_parsing(binding, call, &options));
    if (hr_json_decoder_new(binding->arena, call->type, options, &decoder, binding->err) != HR_OK)
        return hr_error_locate(binding->err, call->args[1]->place);
    call->kernel = run_from_json;
    call->data = decoder;
    return HR_OK;
}

static void write_value(const void *writer, const hr_column *column, uint32_t row, hr_buffer *out) {
    hr_json_write(writer, column, row, out);
}

static hr_status run_to_json(const hr_call *call, const hr_column **out) {
    return hr_run_writing(call, write_value, out);
}

static hr_status bind_to_json(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id != HR_STRUCT && type->id != HR_VOID && !hr_type_is_list(type))
        return hr_refuse_argument(binding, call, 0, "a struct, an array or a map");
    const hr_option *options;
    const hr_json_writer *writer;
    HR_TRY(hr_bind_format_options(binding, call, 1, &options));
    if (hr_json_writer_new(binding->arena, type, options, &writer, binding->err) != HR_OK)
        return hr_error_locate(binding->err, call->place);
    call->type = hr_type_of(HR_STRING);
    call->kernel = run_to_json;
    call->mode = HR_ARGS_LAZY;
    call->data = writer;
    return HR_OK;
}

static hr_status bind_schema_of_json(hr_binding *binding, hr_expr *call) {
    return hr_bind_schema_of(binding, call, hr_json_type_of);
}

const hr_function hr_json_functions[] = {
    {"from_json", 2, 3, bind_from_json, .flags = HR_NAMED_FIELDS,
     .usage = "from_json(text, schema[, options])",
     .summary = "Reads JSON text as a struct, an array or a map."},
    {"to_json", 1, 2, bind_to_json, .usage = "to_json(value[, options])",
     .summary = "Writes a struct, an array or a map as JSON text."},
    {"schema_of_json", 1, 2, bind_schema_of_json, .usage = "schema_of_json(text[, options])",
     .summary = "The type of a constant JSON text, as DDL."},
    {NULL},
};
