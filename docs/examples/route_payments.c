/* A callback sink: each micro-batch of payments goes to a table, the large ones to JSON files, and
 * a total for each method to the screen.
 *
 *     route_payments INPUT_FOLDER OUTPUT_FOLDER */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "headrace.h"

static const char pipeline[] = "CREATE FLOW payments AS INSERT INTO router "
                               "SELECT * FROM STREAM read_files('${input}', format => 'json', "
                               "  schema => 'id INT, method STRING, amount INT')";

static bool show(void *stream, const char *lines, size_t size) {
    return fwrite(lines, 1, size, stream) == size;
}

static hr_status route(void *output, hr_micro_batch *batch, hr_error *err) {
    printf("batch %" PRIu64 " has %" PRIu64 " rows\n", hr_micro_batch_id(batch),
           hr_micro_batch_rows(batch));
    const hr_destination history = {.table = "shop.sales.history"};
    const hr_destination review = {.format = "json", .path = output};
    hr_status status = hr_micro_batch_write(batch, NULL, &history, err);
    if (status == HR_OK)
        status =
            hr_micro_batch_write(batch, "SELECT * FROM batch WHERE amount >= 1000", &review, err);
    if (status == HR_OK)
        status = hr_micro_batch_read_json(
            batch, "SELECT method, sum(amount) AS total FROM batch GROUP BY method", show, stdout,
            err);
    return status;
}

static hr_status run(hr_engine *engine, const char *input, char *output, hr_error *err) {
    hr_status status = hr_engine_set(engine, "input", input, err);
    if (status == HR_OK) status = hr_engine_declare_callback(engine, "router", route, output, err);
    if (status == HR_OK)
        status = hr_engine_declare(engine, "payments.sql", pipeline, strlen(pipeline), err);
    if (status == HR_OK) status = hr_engine_start(engine, err);
    if (status != HR_OK) return status;
    hr_engine_wait(engine, -1);
    return hr_engine_result(engine, err);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s INPUT_FOLDER OUTPUT_FOLDER\n", argv[0]);
        return 2;
    }
    const hr_module modules[] = {hr_register_operators, hr_register_io};
    const hr_engine_config config = {.modules = modules, .module_count = 2};
    hr_engine *engine = NULL;
    hr_error err;
    hr_status status = hr_engine_open(&config, &engine, &err);
    if (status == HR_OK) status = run(engine, argv[1], argv[2], &err);
    hr_engine_close(engine);
    if (status == HR_OK) return 0;
    char text[sizeof err];
    hr_error_format(&err, text, sizeof text);
    fprintf(stderr, "%s\n", text);
    return 1;
}
