#include "operators/functions/ranks.h"

#include <math.h>

#include "operators/functions/comparison.h"

#define SIGN_BIT (UINT64_C(1) << 63)

static inline uint64_t word_of_double(double value, bool has_two_zeros) {
    const double normal = isnan(value) ? (double)NAN : has_two_zeros ? value : value + 0.0;
    uint64_t bits;
    memcpy(&bits, &normal, sizeof bits);
    return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

/* The first eight bytes. The load may run into the padding. */
static inline uint64_t word_of_text(hr_text text) {
    uint64_t bits;
    memcpy(&bits, text.data, sizeof bits);
    if (text.size < sizeof bits) bits &= ~(~UINT64_C(0) << 8 * text.size);
    return __builtin_bswap64(bits);
}

#define FILL_WORDS(word) \
    for (size_t i = 0; i < count; i++) words[i] = (word)
#define INTEGER_WORD(T) ((uint64_t)(int64_t)HR_VALUES(column, T)[i] ^ SIGN_BIT)

static void rank_fixed(const hr_column *column, bool has_two_zeros, uint64_t *restrict words) {
    const size_t count = column->length, width = hr_type_width(column->type);
    if (column->type->id == HR_DOUBLE)
        FILL_WORDS(word_of_double(HR_VALUES(column, double)[i], has_two_zeros));
    else if (column->type->id == HR_FLOAT)
        FILL_WORDS(word_of_double((double)HR_VALUES(column, float)[i], has_two_zeros));
    else if (width == sizeof(int32_t))
        FILL_WORDS(INTEGER_WORD(int32_t));
    else if (width == sizeof(int64_t))
        FILL_WORDS(INTEGER_WORD(int64_t));
    else if (column->type->id == HR_DECIMAL)
        FILL_WORDS(INTEGER_WORD(hr_int128));
    else
        FILL_WORDS((uint64_t)hr_column_integer(column, i) ^ SIGN_BIT);
}

bool hr_rank(hr_arena *arena, const hr_column *column, bool has_two_zeros, hr_ranks *ranks) {
    enum { WORD_DIGITS = 18 };
    uint64_t *words = column == NULL ? NULL : HR_ARENA_ARRAY(arena, uint64_t, column->length);
    if (words == NULL) return false;
    *ranks = (hr_ranks){words, NULL, column->validity};
    const hr_type *type = column->type;
    if (hr_type_width(type) != 0 && (type->id != HR_DECIMAL || type->precision <= WORD_DIGITS)) {
        rank_fixed(column, has_two_zeros, words);
        return true;
    }
    ranks->bytes = hr_ordered_bytes(arena, column);
    if (ranks->bytes == NULL) return false;
    const size_t count = column->length;
    FILL_WORDS(word_of_text(hr_column_text(ranks->bytes, i)));
    return true;
}

bool hr_element_set_open(hr_arena *arena, const hr_column *elements, bool has_two_zeros,
                         hr_element_set *set) {
    *set = (hr_element_set){arena, .null_member = HR_NULL_ROW};
    return hr_rank(arena, elements, has_two_zeros, &set->ranks);
}

bool hr_element_set_widen(hr_element_set *set, size_t most) {
    size_t count = HR_SHORT_SET;
    while (count < 2 * most) count *= 2;
    if (count > set->slot_capacity) {
        set->slots = HR_ARENA_ARRAY(set->arena, uint32_t, count);
        if (set->slots == NULL) return false;
        set->slot_capacity = count;
    }
    for (size_t i = 0; i < count; i++) set->slots[i] = HR_NULL_ROW;
    set->slot_count = count;
    return true;
}

uint32_t *hr_element_set_slot(const hr_element_set *set, uint32_t element) {
    const hr_ranks *ranks = &set->ranks;
    const hr_text word = {(const char *)&ranks->words[element], sizeof(uint64_t)};
    for (uint64_t hash =
             hr_key_hash_one(ranks->bytes != NULL ? hr_column_text(ranks->bytes, element) : word);
         ; hash++) {
        uint32_t *slot = &set->slots[hash & (set->slot_count - 1)];
        if (*slot == HR_NULL_ROW || hr_ranks_equal(ranks, *slot, ranks, element)) return slot;
    }
}
