/* payload.c: what the keyed operators that pass rows on have in common. */
#include "operators/operators.h"

bool hr_gather_payload(const hr_node *node, hr_arena *arena, const hr_batch *input,
                       const uint32_t *rows, uint32_t count, hr_batch *out) {
    const uint32_t key_count = hr_node_key_count(node), width = input->column_count - key_count;
    const hr_column **columns = HR_ARENA_NEW(arena, const hr_column *, width);
    if (columns == NULL) return false;
    for (uint32_t i = 0; i < width; i++)
        if (hr_usage_field(node->usage, i) != NULL) columns[i] = input->columns[key_count + i];
    return hr_batch_gather(arena, &(hr_batch){input->rows, width, columns}, rows, count, out);
}
