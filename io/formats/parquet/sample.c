#include "io/formats/parquet/sample.h"

#include <xxhash.h>

#define SAMPLE_ROWS 1024
#define SLOTS (4 * SAMPLE_ROWS)

/* One repeat in 16 is what a sample shows of about 8,000 equally likely values. */
static bool has_repeats(const hr_column *column) {
    const size_t width = hr_type_width(column->type);
    if (width == 0 && !hr_type_is_bytes(column->type)) return false;
    uint16_t marks[SLOTS] = {0};
    uint32_t values = 0, repeats = 0;
    HR_FOR_EACH_SET (row, column->validity, HR_MIN(column->length, SAMPLE_ROWS)) {
        const hr_text value = width == 0 ? hr_column_text(column, row)
                                         : (hr_text){HR_VALUES(column, char) + row * width, width};
        const uint64_t hash = XXH3_64bits(value.data, value.size);
        const uint16_t mark = (uint16_t)(hash >> 48 | 1);
        repeats += marks[hash % SLOTS] == mark;
        marks[hash % SLOTS] = mark;
        values++;
    }
    return repeats * 16 >= values;
}

static void sample(const hr_column *column, hr_buffer *repeats) {
    if (column->type->id < HR_ARRAY)
        hr_buffer_append(repeats, &(bool){has_repeats(column)}, sizeof(bool));
    for (uint32_t i = 0; i < column->type->field_count; i++) sample(column->children[i], repeats);
}

void hr_parquet_sample(const hr_batch *batch, hr_buffer *repeats) {
    for (uint32_t i = 0; i < batch->column_count; i++) sample(batch->columns[i], repeats);
}
