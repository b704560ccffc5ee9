/* Comparisons and IN. The order is total, so all come from two loops: equal and less. */
#include "operators/functions/comparison.h"

#include "kernel/data/key.h"
#include "operators/functions/arithmetic.h"
#include "operators/functions/functions.h"

/* A variant is a test, and what is done around it. */
enum { EQUAL = 0, LESS = 1, SWAPPED = 2, NEGATED = 4, NULL_SAFE = 8 };

typedef void (*test_loop)(const hr_column *a, const hr_column *b, uint64_t *bits);

/* Packs `count` bytes, each 0 or 1, into bits. It reads on to a multiple of eight. */
static inline uint64_t pack(const uint8_t *flags, size_t count) {
    uint64_t word = 0;
    for (size_t i = 0; i < count; i += 8) {
        uint64_t eight;
        memcpy(&eight, flags + i, sizeof eight);
        /* The product gathers each byte's low bit in its top byte. */
        word |= (eight * UINT64_C(0x0102040810204080) >> 56) << i;
    }
    return word;
}

/* Tests into bytes, which vectorises, and then packs them. */
#define TEST_LOOP(name, T, read, test)                                                   \
    static void name(const hr_column *left, const hr_column *right, uint64_t *bits) {    \
        const hr_column lefts = *left, rights = *right;                                  \
        uint8_t flags[64] = {0};                                                         \
        for (size_t first = 0; first < lefts.length; first += 64) {                      \
            const size_t count = HR_MIN(lefts.length - first, 64);                       \
            for (size_t i = 0; i < count; i++) {                                         \
                const T a = read(&lefts, T, first + i), b = read(&rights, T, first + i); \
                flags[i] = test(a, b);                                                   \
            }                                                                            \
            bits[first / 64] = pack(flags, count);                                       \
        }                                                                                \
    }

#define READ_FIXED(column, T, row) HR_VALUES(column, T)[row]
#define READ_BIT(column, T, row) hr_column_bool(column, row)
#define READ_TEXT(column, T, row) hr_column_text(column, row)
#define TEXT_LESS(a, b) (hr_text_compare(a, b) < 0)

#define TEST_LOOPS(suffix, T, read, equal, less) \
    TEST_LOOP(equal_##suffix, T, read, equal)    \
    TEST_LOOP(less_##suffix, T, read, less)
#define INTEGER_LOOPS(suffix, id, T, U) TEST_LOOPS(suffix, T, READ_FIXED, HR_EQUAL, HR_LESS)

HR_INTEGERS(INTEGER_LOOPS)
TEST_LOOPS(f32, float, READ_FIXED, HR_FLOAT_EQUAL, HR_FLOAT_LESS)
TEST_LOOPS(f64, double, READ_FIXED, HR_FLOAT_EQUAL, HR_FLOAT_LESS)
TEST_LOOPS(decimal, hr_int128, READ_FIXED, HR_EQUAL, HR_LESS)
TEST_LOOPS(boolean, bool, READ_BIT, HR_EQUAL, HR_LESS)
TEST_LOOPS(bytes, hr_text, READ_TEXT, hr_text_equal, TEXT_LESS)

const hr_column *hr_ordered_bytes(hr_arena *arena, const hr_column *column) {
    if (hr_type_is_bytes(column->type)) return column;
    return hr_key_encode(arena, &column, 1, column->length);
}

static uint64_t *test_rows(hr_arena *arena, int test, const hr_column *a, const hr_column *b) {
    static const test_loop loops[][HR_TYPE_IDS] = {
        [EQUAL] = {HR_BY_FIXED_WIDTH(equal), [HR_BOOLEAN] = equal_boolean},
        [LESS] = {HR_BY_FIXED_WIDTH(less), [HR_BOOLEAN] = less_boolean},
    };
    test_loop loop = loops[test][a->type->id];
    if (loop == NULL) {
        loop = test == EQUAL ? equal_bytes : less_bytes;
        a = hr_ordered_bytes(arena, a);
        b = hr_ordered_bytes(arena, b);
        if (a == NULL || b == NULL) return NULL;
    }
    uint64_t *bits = HR_ARENA_ARRAY(arena, uint64_t, hr_bitmap_words(a->length));
    if (bits != NULL) loop(a, b, bits);
    return bits;
}

uint64_t *hr_equal_rows(hr_arena *arena, const hr_column *a, const hr_column *b) {
    return test_rows(arena, EQUAL, a, b);
}

static hr_status compare(const hr_call *call, const hr_column **out) {
    const int variant = call->expr->function->variant;
    const bool swapped = variant & SWAPPED;
    const hr_column *a = call->args[swapped], *b = call->args[!swapped];
    const uint64_t *passed = test_rows(call->arena, variant & LESS, a, b);
    uint64_t *bits = NULL;
    *out = passed == NULL ? NULL : hr_booleans_new(call, NULL, &bits);
    if (*out == NULL) return HR_OK;
    for (size_t word = 0; word < hr_bitmap_words(call->rows); word++) {
        bits[word] = variant & NEGATED ? ~passed[word] : passed[word];
        if (!(variant & NULL_SAFE)) continue;
        const uint64_t has_a = hr_mask_word(a->validity, word);
        const uint64_t has_b = hr_mask_word(b->validity, word);
        bits[word] = (bits[word] & has_a & has_b) | ~(has_a | has_b);
    }
    return HR_OK;
}

hr_status hr_require_order(hr_binding *binding, const hr_expr *call, uint32_t arg) {
    if (!hr_type_contains(call->args[arg]->type, HR_MAP)) return HR_OK;
    return hr_refuse_argument(binding, call, arg, "of a type that compares, without maps");
}

bool hr_same_shape(const hr_type *a, const hr_type *b) {
    if (a->field_count == 0) return hr_type_equal(a, b);
    if (a->id != b->id || a->field_count != b->field_count) return false;
    for (uint32_t i = 0; i < a->field_count; i++)
        if (!hr_same_shape(a->fields[i].type, b->fields[i].type)) return false;
    return true;
}

static hr_status make_comparable(hr_binding *binding, hr_expr *call) {
    const hr_type *type = call->args[0]->type;
    bool same = true;
    for (uint32_t i = 1; i < call->arg_count; i++) same &= hr_same_shape(type, call->args[i]->type);
    if (!same)
        HR_TRY(hr_coerce_together(binding, call->args, call->arg_count, 1, "the compared values",
                                  &type));
    return hr_require_order(binding, call, 0);
}

static hr_status bind_compare(hr_binding *binding, hr_expr *call) {
    HR_TRY(hr_narrow_literals(binding, call));
    HR_TRY(make_comparable(binding, call));
    const hr_args_mode mode =
        call->function->variant & NULL_SAFE ? HR_ARGS_NULLABLE : HR_ARGS_STRICT;
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), mode, compare);
}

/* Tries each candidate in turn, on the rows that have no match yet. */
static hr_status in_list(const hr_call *call, const hr_column **out) {
    const size_t words = hr_bitmap_words(call->rows);
    const hr_column *value = NULL, *candidate = NULL;
    HR_TRY(hr_evaluate_argument(call, 0, call->valid, &value));
    uint64_t *open = hr_mask_copy(call->arena, call->valid, call->rows);
    uint64_t *validity = hr_mask_copy(call->arena, value->validity, call->rows), *found = NULL;
    *out = open == NULL || validity == NULL ? NULL : hr_booleans_new(call, validity, &found);
    if (*out == NULL) return HR_OK;
    for (size_t word = 0; word < words; word++) open[word] &= validity[word];

    for (uint32_t i = 1; i < call->expr->arg_count && !hr_mask_is_empty(open, call->rows); i++) {
        HR_TRY(hr_evaluate_argument(call, i, open, &candidate));
        const uint64_t *equal = hr_equal_rows(call->arena, value, candidate);
        if (equal == NULL) return HR_FAIL_MEMORY(call->eval->err);
        for (size_t word = 0; word < words; word++) {
            const uint64_t present = hr_mask_word(candidate->validity, word);
            found[word] |= open[word] & present & equal[word];
            validity[word] = (validity[word] & present) | found[word];
            open[word] &= ~found[word];
        }
    }
    return HR_OK;
}

/* With more constant candidates than this, hashing beats trying each. */
#define SHORT_LIST 8

/* Open addressing over the candidates' keys. At most half of the slots are used. */
typedef struct key_set {
    hr_text *slots;
    size_t slot_mask;
    bool has_null;
} key_set;

/* The slot that holds `key`, or else the empty one where it belongs. */
static hr_text *find_slot(const key_set *set, hr_text key, uint64_t hash) {
    for (;; hash++) {
        hr_text *slot = &set->slots[hash & set->slot_mask];
        if (slot->data == NULL || hr_text_equal(*slot, key)) return slot;
    }
}

static const uint64_t *hash_keys(hr_arena *arena, const hr_column *values, const hr_column **keys) {
    *keys = hr_key_encode(arena, &values, 1, values->length);
    return *keys == NULL ? NULL : hr_key_hash(arena, *keys);
}

static hr_status in_set(const hr_call *call, const hr_column **out) {
    const key_set *set = call->expr->data;
    const hr_column *value = NULL, *keys = NULL;
    HR_TRY(hr_evaluate_argument(call, 0, call->valid, &value));
    const uint64_t *hashes = hash_keys(call->arena, value, &keys);
    uint64_t *found = NULL;
    hr_column *column = hr_booleans_new(call, value->validity, &found);
    if (hashes == NULL || column == NULL) return HR_FAIL_MEMORY(call->eval->err);
    HR_FOR_EACH_SET (row, call->valid, call->rows)
        hr_bit_put(found, row,
                   find_slot(set, hr_column_text(keys, row), hashes[row])->data != NULL);
    /* The set holds no NULL, so a row that was found is not NULL. */
    if (set->has_null) column->validity = found;
    *out = column;
    return HR_OK;
}

static hr_status bind_set(hr_binding *binding, hr_expr *call) {
    size_t slot_count = SHORT_LIST;
    while (slot_count < 2 * (size_t)call->arg_count) slot_count *= 2;
    key_set *set = HR_ARENA_NEW(binding->arena, key_set, 1);
    hr_text *slots = HR_ARENA_NEW(binding->arena, hr_text, slot_count);
    if (set == NULL || slots == NULL) return HR_FAIL_MEMORY(binding->err);
    *set = (key_set){slots, slot_count - 1};
    for (uint32_t i = 1; i < call->arg_count; i++) {
        const hr_column *value = NULL, *keys = NULL;
        HR_TRY(hr_expr_constant(binding, call->args[i], "a candidate", &value));
        if (!hr_column_is_valid(value, 0)) {
            set->has_null = true;
            continue;
        }
        const uint64_t *hashes = hash_keys(binding->arena, value, &keys);
        if (hashes == NULL) return HR_FAIL_MEMORY(binding->err);
        const hr_text key = hr_column_text(keys, 0);
        *find_slot(set, key, hashes[0]) = key;
    }
    call->data = set;
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_LAZY, in_set);
}

static hr_status bind_in(hr_binding *binding, hr_expr *call) {
    HR_TRY(make_comparable(binding, call));
    bool hashed = call->arg_count - 1 > SHORT_LIST;
    for (uint32_t i = 1; hashed && i < call->arg_count; i++)
        hashed = hr_expr_is_constant(call->args[i]);
    if (hashed) return bind_set(binding, call);
    return hr_bind_kernel(binding, call, hr_type_of(HR_BOOLEAN), HR_ARGS_LAZY, in_list);
}

const hr_function hr_comparison_functions[] = {
    {"=", 2, 2, bind_compare, EQUAL, 0, "a = b",
     "Whether they are equal. NaN equals NaN, and -0.0 equals 0.0. Maps do not compare."},
    {"!=", 2, 2, bind_compare, EQUAL | NEGATED, 0, "a != b, a <> b", "Whether they differ."},
    {"<", 2, 2, bind_compare, LESS, 0, "a < b",
     "Whether `a` comes first. Strings compare by bytes, arrays and structs part by part, and NaN "
     "comes last."},
    {"<=", 2, 2, bind_compare, LESS | SWAPPED | NEGATED, 0, "a <= b", "Less or equal."},
    {">", 2, 2, bind_compare, LESS | SWAPPED, 0, "a > b", "Whether `a` comes last."},
    {">=", 2, 2, bind_compare, LESS | NEGATED, 0, "a >= b", "Greater or equal."},
    {"<=>", 2, 2, bind_compare, EQUAL | NULL_SAFE, 0, "a <=> b",
     "As `=`, but never NULL: two NULLs are equal."},
    {"in", 2, HR_MANY_ARGS, bind_in, 0, 0, "a IN (b, ...)",
     "Whether `a` equals a candidate. NULL if it equals none and one is NULL."},
    {NULL},
};
