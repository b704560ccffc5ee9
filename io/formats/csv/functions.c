#include "io/formats/csv/functions.h"

#include "io/formats/arguments.h"
#include "io/formats/csv/decoder.h"
#include "io/formats/csv/writer.h"
#include "io/formats/inference.h"

static hr_status decode(const hr_call *call, const hr_decode_input *input,
                        hr_decode_output *output) {
    return hr_csv_decode(call->expr->data, NULL, input, call->arena, output, call->eval->err);
}

static hr_status run_from_csv(const hr_call *call, const hr_column **out) {
    return hr_run_parsing(call, decode, out);
}

static hr_status bind_from_csv(hr_binding *binding, hr_expr *call) {
    const hr_option *options;
    const hr_csv_decoder *decoder;
    HR_TRY(hr_bind_parsing(binding, call, &options));
    if (hr_csv_decoder_new(binding->arena, call->type, options, &decoder, binding->err) != HR_OK)
        return hr_error_locate(binding->err, call->args[1]->place);
    call->kernel = run_from_csv;
    call->data = decoder;
    return HR_OK;
}

static void write_value(const void *writer, const hr_column *column, uint32_t row, hr_buffer *out) {
    hr_csv_write_row(writer, column->children, row, out);
}

static hr_status run_to_csv(const hr_call *call, const hr_column **out) {
    return hr_run_writing(call, write_value, out);
}

static hr_status bind_to_csv(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    if (type->id != HR_STRUCT) return hr_refuse_argument(binding, call, 0, "a struct");
    const hr_option *options;
    const hr_csv_writer *writer;
    HR_TRY(hr_bind_format_options(binding, call, 1, &options));
    if (hr_csv_writer_new(binding->arena, type, options, false, &writer, binding->err) != HR_OK)
        return hr_error_locate(binding->err, call->place);
    call->type = hr_type_of(HR_STRING);
    call->kernel = run_to_csv;
    call->mode = HR_ARGS_LAZY;
    call->data = writer;
    return HR_OK;
}

static hr_status bind_schema_of_csv(hr_binding *binding, hr_expr *call) {
    return hr_bind_schema_of(binding, call, hr_csv_type_of);
}

const hr_function hr_csv_functions[] = {
    {"from_csv", 2, 3, bind_from_csv, .usage = "from_csv(text, schema[, options])",
     .summary = "Reads a CSV record as a struct."},
    {"to_csv", 1, 2, bind_to_csv, .usage = "to_csv(struct[, options])",
     .summary = "Writes a struct as a CSV record."},
    {"schema_of_csv", 1, 2, bind_schema_of_csv, .usage = "schema_of_csv(text[, options])",
     .summary = "The type of a constant CSV record, as DDL."},
    {NULL},
};
