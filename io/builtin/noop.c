/* noop.c: a sink that discards rows. As in Spark, every column is still computed. */
#include "io/builtin/builtin.h"

static hr_status noop_check(const hr_option *options, HR_UNUSED const hr_option *settings,
                            HR_UNUSED hr_place place, hr_error *err) {
    static const char *const known[] = {NULL};
    return hr_options_check(options, known, "the noop sink", err);
}

static hr_status noop_bind(hr_sink_binding *binding, HR_UNUSED hr_error *err) {
    /* No one can see a dead letter twice here. */
    binding->is_exactly_once = binding->beside != NULL && binding->beside->is_exactly_once;
    return HR_OK;
}

static hr_status noop_open(HR_UNUSED const hr_connector_context *context, void **self,
                           HR_UNUSED hr_error *err) {
    static char no_state;
    *self = &no_state;
    return HR_OK;
}

static hr_status noop_write(HR_UNUSED void *self, HR_UNUSED uint32_t lane, const hr_batch *batch,
                            uint32_t *row, HR_UNUSED hr_arena *scratch, HR_UNUSED hr_error *err) {
    *row = batch->rows;
    return HR_OK;
}

static void noop_close(HR_UNUSED void *self) {}

const hr_sink_vtable hr_noop_sink = {
    .name = "noop",
    .takes_shards = true,
    .check = noop_check,
    .bind = noop_bind,
    .open = noop_open,
    .write = noop_write,
    .close = noop_close,
};
