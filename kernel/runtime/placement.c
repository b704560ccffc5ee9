#include "kernel/runtime/placement.h"

#include <inttypes.h>

#include "kernel/data/digits.h"
#include "kernel/data/key.h"

bool hr_can_place(const hr_type *type) {
    return hr_type_is_bytes(type) || hr_type_is_integer(type);
}

static uint32_t partition_of(const hr_placement *placement, const hr_column *keys, uint32_t row) {
    char digits[HR_INT_TEXT_BYTES + sizeof(uint64_t)];
    const hr_text key =
        hr_type_is_bytes(keys->type)
            ? hr_column_text(keys, row)
            : (hr_text){digits,
                        (size_t)(hr_put_int(digits, hr_column_integer(keys, row)) - digits)};
    return placement->spreading->place(placement->partitioner, key, placement->partition_count);
}

hr_status hr_placement_check(const hr_placement *placement, uint32_t index, const hr_node *keyed,
                             uint32_t shard, const hr_batch *batch, uint32_t *bad_row,
                             hr_error *err) {
    const uint32_t key = placement->keys[index];
    const hr_column *keys = batch->columns[key];
    const bool ignores_nulls = keyed->kind == HR_NODE_JOIN && !keyed->join.matches_null[key];
    for (uint32_t row = 0; row < batch->rows; row++) {
        const bool is_null = !hr_column_is_valid(keys, row);
        const uint32_t partition = is_null ? 0 : partition_of(placement, keys, row);
        if (HR_LIKELY(partition % placement->shard_count == shard) || (is_null && ignores_nulls))
            continue;
        *bad_row = row;
        (void)HR_FAIL(err, HR_ERR_DATA,
                      "the input is not partitioned as headrace.partitionedBy declares: a row's "
                      "%skey belongs in partition %" PRIu32 " of %" PRIu32,
                      is_null ? "NULL " : "", partition, placement->partition_count);
        return hr_error_hint(err, "Check headrace.partitioner; or remove the declaration, which "
                                  "keeps the flow's state and repartitions its rows.");
    }
    return HR_OK;
}

uint32_t hr_shard_of_key(const hr_placement *placement, uint32_t shard_count, uint32_t index,
                         const hr_node *keyed, uint64_t hash, hr_text key, hr_arena *scratch) {
    if (placement == NULL || placement->partition_count == 0)
        return hr_key_owner(hash, shard_count);
    const hr_field *fields = keyed->input->schema->fields;
    const uint32_t wanted = placement->keys[index];
    hr_decoder in = {key};
    const char *start = NULL;
    for (uint32_t i = 0; i <= wanted; i++) {
        start = in.rest.data;
        hr_key_check(&in, fields[i].type);
    }
    /* A join keeps no key for a row that can't match. */
    hr_builder *builder =
        in.failed ? NULL : hr_builder_new(scratch, fields[wanted].type, &hr_usage_all, 1);
    if (builder == NULL) return 0;
    (void)hr_key_decode(start, builder);
    const hr_column *keys = hr_builder_finish(builder);
    if (keys == NULL || !hr_column_is_valid(keys, 0)) return 0;
    return partition_of(placement, keys, 0) % shard_count;
}
