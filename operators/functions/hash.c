/* Spark's hash and xxhash64. Each value's hash is the seed of the next, and a NULL is skipped. */
#include "operators/functions/hash.h"

#include <endian.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "operators/functions/functions.h"
#include "operators/functions/rows.h"

#define FIRST_SEED 42
#define MOST_DIGITS_IN_BIGINT 18
#define INLINE static inline __attribute__((always_inline))

static inline uint32_t rotate(uint32_t bits, int by) { return bits << by | bits >> (32 - by); }

static inline uint32_t murmur_block(uint32_t hash, uint32_t block) {
    return rotate(hash ^ rotate(block * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64;
}

/* Murmur3, except that Spark takes each byte of the tail, with its sign, as a whole block. */
INLINE uint32_t murmur(const void *data, size_t size, uint32_t hash) {
    const int8_t *bytes = data;
    size_t at = 0;
    for (uint32_t block; size - at >= sizeof block; at += sizeof block) {
        memcpy(&block, bytes + at, sizeof block);
        hash = murmur_block(hash, le32toh(block));
    }
    for (; at < size; at++) hash = murmur_block(hash, (uint32_t)(int32_t)bytes[at]);
    hash ^= (uint32_t)size;
    hash = (hash ^ hash >> 16) * 0x85EBCA6B;
    hash = (hash ^ hash >> 13) * 0xC2B2AE35;
    return hash ^ hash >> 16;
}

INLINE uint64_t of_bytes(bool wide, const void *data, size_t size, uint64_t seed) {
    return wide ? XXH64(data, size, seed) : murmur(data, size, (uint32_t)seed);
}

INLINE uint64_t of_int(bool wide, int32_t value, uint64_t seed) {
    return of_bytes(wide, &(uint32_t){htole32((uint32_t)value)}, sizeof value, seed);
}

INLINE uint64_t of_bigint(bool wide, int64_t value, uint64_t seed) {
    return of_bytes(wide, &(uint64_t){htole64((uint64_t)value)}, sizeof value, seed);
}

/* Both zeros hash alike, and so does every NaN. */
static int32_t float_bits(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? 0x7FC00000 : value == 0 ? 0 : bits;
}

static int64_t double_bits(double value) {
    int64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? INT64_C(0x7FF8000000000000) : value == 0 ? 0 : bits;
}

/* As BigInteger.toByteArray: the fewest bytes of two's complement, the highest first. */
static uint64_t of_big_integer(bool wide, hr_int128 value, uint64_t seed) {
    uint8_t bytes[sizeof value];
    size_t start = sizeof bytes;
    for (;; value >>= 8) {
        bytes[--start] = (uint8_t)value;
        if (value >= INT8_MIN && value <= INT8_MAX) break;
    }
    return of_bytes(wide, bytes + start, sizeof bytes - start, seed);
}

static uint64_t of_value(bool wide, const hr_column *column, size_t row, uint64_t seed) {
    if (!hr_column_is_valid(column, row)) return seed;
    const hr_type *type = column->type;
    switch (type->id) {
    case HR_BOOLEAN: return of_int(wide, hr_column_bool(column, row), seed);
    case HR_FLOAT: return of_int(wide, float_bits(HR_VALUES(column, float)[row]), seed);
    case HR_DOUBLE: return of_bigint(wide, double_bits(HR_VALUES(column, double)[row]), seed);
    case HR_DECIMAL: {
        const hr_int128 value = HR_VALUES(column, hr_int128)[row];
        return type->precision <= MOST_DIGITS_IN_BIGINT ? of_bigint(wide, (int64_t)value, seed)
                                                        : of_big_integer(wide, value, seed);
    }
    case HR_STRING:
    case HR_BINARY: {
        const hr_text bytes = hr_column_text(column, row);
        return of_bytes(wide, bytes.data, bytes.size, seed);
    }
    case HR_ARRAY:
    case HR_MAP:
        for (int32_t i = column->offsets[row]; i < column->offsets[row + 1]; i++)
            seed = of_value(wide, column->children[0], (size_t)i, seed);
        return seed;
    case HR_STRUCT:
        for (uint32_t i = 0; i < type->field_count; i++)
            seed = of_value(wide, column->children[i], row, seed);
        return seed;
    default: {
        const int64_t value = hr_column_integer(column, row);
        return hr_type_width(type) == sizeof value ? of_bigint(wide, value, seed)
                                                   : of_int(wide, (int32_t)value, seed);
    }
    }
}

INLINE void add_column(bool wide, const hr_column *column, uint32_t rows,
                       uint64_t *restrict hashes) {
    const uint64_t *const validity = column->validity;
    const hr_type_id id = column->type->id;
    if (id == HR_INT || id == HR_DATE) {
        HR_FOR_EACH_SET (row, validity, rows)
            hashes[row] = of_int(wide, HR_VALUES(column, int32_t)[row], hashes[row]);
    } else if (id == HR_BIGINT || id == HR_TIMESTAMP) {
        HR_FOR_EACH_SET (row, validity, rows)
            hashes[row] = of_bigint(wide, HR_VALUES(column, int64_t)[row], hashes[row]);
    } else {
        for (uint32_t row = 0; row < rows; row++)
            hashes[row] = of_value(wide, column, row, hashes[row]);
    }
}

const uint64_t *hr_xxhash64_rows(hr_arena *arena, const hr_column *column) {
    uint64_t *hashes = HR_ARENA_ARRAY(arena, uint64_t, column->length);
    if (hashes == NULL) return NULL;
    for (size_t row = 0; row < column->length; row++) hashes[row] = FIRST_SEED;
    add_column(true, column, column->length, hashes);
    return hashes;
}

static hr_status hash(const hr_call *call, const hr_column **out) {
    const uint32_t rows = call->rows;
    const bool wide = call->expr->type->id == HR_BIGINT;
    void *values = NULL;
    *out = hr_column_new(call->arena, call->expr->type, rows, NULL, &values);
    uint64_t *hashes = wide ? values : HR_ARENA_ARRAY(call->arena, uint64_t, rows);
    if (*out == NULL || hashes == NULL) return HR_FAIL_MEMORY(call->eval->err);
    for (size_t row = 0; row < rows; row++) hashes[row] = FIRST_SEED;
    for (uint32_t arg = 0; arg < call->expr->arg_count; arg++) {
        if (wide)
            add_column(true, call->args[arg], rows, hashes);
        else
            add_column(false, call->args[arg], rows, hashes);
    }
    for (size_t row = 0; !wide && row < rows; row++)
        ((uint32_t *)values)[row] = (uint32_t)hashes[row];
    return HR_OK;
}

static hr_status bind_hash(hr_binding *binding, hr_expr *call) {
    for (uint32_t i = 0; i < call->arg_count; i++)
        if (hr_type_contains(call->args[i]->type, HR_MAP))
            return hr_refuse_argument(binding, call, i, "a value with no map in it");
    return hr_bind_kernel(binding, call, hr_type_of((hr_type_id)call->function->variant),
                          HR_ARGS_NULLABLE, hash);
}

const hr_function hr_hash_functions[] = {
    {"hash", 1, HR_MANY_ARGS, bind_hash, HR_INT, 0, "hash(a, ...)",
     "Spark's 32-bit Murmur3 hash of any values but maps. Skips NULLs."},
    {"xxhash64", 1, HR_MANY_ARGS, bind_hash, HR_BIGINT, 0, "xxhash64(a, ...)",
     "As `hash`, with the 64-bit xxHash."},
    {NULL},
};
