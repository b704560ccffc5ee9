#include "kernel/runtime/collector.h"

static hr_status open_collector(const hr_connector_context *context, void **self,
                                HR_UNUSED hr_error *err) {
    hr_collector *collector = *self = (void *)context->config;
    pthread_mutex_init(&collector->lock, NULL);
    return HR_OK;
}

static hr_status collect(void *self, HR_UNUSED uint32_t lane, const hr_batch *batch, uint32_t *row,
                         hr_arena *scratch, hr_error *err) {
    hr_collector *collector = self;
    pthread_mutex_lock(&collector->lock);
    const hr_status status =
        collector->sides->vtable->add(collector->table->table, batch, scratch, err);
    hr_sides_measure(collector->sides, collector->table);
    pthread_mutex_unlock(&collector->lock);
    if (status == HR_OK) *row = batch->rows;
    return status;
}

static hr_status finish(void *self, HR_UNUSED uint64_t epoch, hr_error *err) {
    hr_collector *collector = self;
    HR_TRY(collector->sides->vtable->finish(collector->table->table, err));
    hr_sides_measure(collector->sides, collector->table);
    return HR_OK;
}

static void close_collector(void *self) { pthread_mutex_destroy(&((hr_collector *)self)->lock); }

const hr_sink_vtable hr_collector_sink = {.name = "side",
                                          .open = open_collector,
                                          .write = collect,
                                          .commit = finish,
                                          .close = close_collector};
