/* parquet_parts.c: writes a lane's Parquet files, on a thread that may block. */
#include "io/file/part.h"
#include "io/lanes/write_behind.h"

typedef struct parquet_lane {
    hr_part_lane base;
    hr_write_behind *behind;
    hr_parquet_writer *writer; /* Of the current part. */
} parquet_lane;

static hr_status consume(void *context, hr_disk *disk, const hr_batch *batch,
                         HR_UNUSED hr_arena *scratch, hr_error *err) {
    parquet_lane *lane = context;
    const hr_file_sink_config *config = lane->base.config;
    if (lane->writer == NULL) {
        HR_TRY(hr_part_name(&lane->base, err));
        lane->base.current.exists = true;
        HR_TRY(hr_parquet_create(disk, lane->base.current.path.data, config->schema,
                                 &config->parquet, &lane->writer, err));
    }
    return hr_parquet_write(lane->writer, disk, batch, err);
}

static hr_status finish_file(void *context, hr_disk *disk, hr_error *err) {
    parquet_lane *lane = context;
    uint64_t size_bytes;
    HR_TRY(hr_parquet_finish(lane->writer, disk, &size_bytes, err));
    hr_parquet_writer_close(lane->writer, disk);
    lane->writer = NULL;
    hr_part_seal(&lane->base);
    return HR_OK;
}

static hr_status lane_open(hr_part_lane *base, hr_loop_kind kind, hr_error *err) {
    parquet_lane *lane = (parquet_lane *)base;
    const hr_batch_consumer consumer = {consume, finish_file, lane};
    return hr_write_behind_open(base->task, kind, base->config->schema, &hr_usage_all, consumer,
                                &lane->behind, err);
}

static hr_status lane_write(hr_part_lane *base, const hr_batch *batch, uint32_t *row,
                            hr_error *err) {
    return hr_write_behind_write(((parquet_lane *)base)->behind, batch, row, err);
}

static void lane_seal(hr_part_lane *base) { hr_write_behind_seal(((parquet_lane *)base)->behind); }

static hr_status lane_poll(hr_part_lane *base, bool *settled, hr_error *err) {
    return hr_write_behind_poll(((parquet_lane *)base)->behind, settled, err);
}

static void lane_close(hr_part_lane *base, hr_disk *disk) {
    parquet_lane *lane = (parquet_lane *)base;
    hr_write_behind_close(lane->behind);
    hr_parquet_writer_close(lane->writer, disk);
}

const hr_part_vtable hr_parquet_parts = {
    sizeof(parquet_lane), lane_open, lane_write, lane_seal, lane_poll, lane_close,
};
