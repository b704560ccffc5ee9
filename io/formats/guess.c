#include "io/formats/guess.h"

#include <stdlib.h>

#include "kernel/data/scan.h"

#define SLOT_COUNT 16384
_Static_assert(SLOT_COUNT > HR_MOST_INFERRED_FIELDS, "a search must come to an empty slot");

static hr_guess **find_slot(const hr_inference *self, const hr_guess *parent, hr_text name) {
    uint64_t hash = (uintptr_t)parent;
    for (size_t i = 0; i < name.size; i++)
        hash = (hash ^ ((uint8_t)name.data[i] | 0x20U)) * UINT64_C(0x9E3779B97F4A7C15);
    for (size_t at = hash >> 40;; at++) {
        hr_guess **slot = &self->slots[at % SLOT_COUNT];
        if (*slot == NULL) return slot;
        if ((*slot)->parent == parent &&
            (self->is_case_sensitive ? hr_text_equal(name, hr_text_of((*slot)->name))
                                     : hr_scan_is_word(name, (*slot)->name)))
            return slot;
    }
}

hr_guess *hr_guess_field(hr_inference *self, hr_guess *parent, hr_text name) {
    if (self->slots == NULL) self->slots = HR_ARENA_NEW(self->arena, hr_guess *, SLOT_COUNT);
    if (self->slots == NULL || name.size == 0 || memchr(name.data, '\0', name.size) != NULL)
        return NULL;
    hr_guess **slot = find_slot(self, parent, name);
    if (*slot != NULL || self->field_count == HR_MOST_INFERRED_FIELDS) return *slot;
    hr_guess *field = HR_ARENA_NEW(self->arena, hr_guess, 1);
    const char *copy = hr_arena_string(self->arena, name);
    if (field == NULL || copy == NULL) return NULL;
    *field = (hr_guess){.name = copy, .parent = parent};
    *(parent->last != NULL ? &parent->last->next : &parent->first) = field;
    parent->last = *slot = field;
    self->field_count++;
    return field;
}

static bool is_number(hr_type_id id) { return id >= HR_TINYINT && id <= HR_DECIMAL; }
static bool is_time(hr_type_id id) { return id == HR_DATE || id == HR_TIMESTAMP; }

static int digits_of(hr_type_id id, int precision) {
    return id == HR_INT ? 10 : id == HR_BIGINT ? 20 : precision;
}

void hr_guess_merge(hr_guess *guess, hr_type_id id, int precision) {
    const hr_type_id before = guess->id;
    if (before == HR_VOID || before == id) {
        guess->id = id;
        guess->precision = HR_MAX(guess->precision, precision);
    } else if (is_number(before) && is_number(id)) {
        guess->id = before == HR_DOUBLE || id == HR_DOUBLE ? HR_DOUBLE : HR_MAX(before, id);
        guess->precision = HR_MAX(digits_of(before, guess->precision), digits_of(id, precision));
    } else {
        guess->id = is_time(before) && is_time(id) ? HR_TIMESTAMP : HR_STRING;
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const hr_field *)a)->name, ((const hr_field *)b)->name);
}

static const hr_type *struct_type(const hr_inference *self, const hr_guess *guess) {
    hr_buffer fields = {.arena = self->arena};
    for (const hr_guess *child = guess->first; child != NULL; child = child->next) {
        const hr_field field = {child->name, hr_guess_type(self, child)};
        if (field.type != NULL) hr_buffer_append(&fields, &field, sizeof field);
    }
    const size_t count = HR_BUFFER_COUNT(&fields, hr_field);
    if (count == 0) return NULL;
    if (self->sorts_fields) qsort(fields.data, count, sizeof(hr_field), by_name);
    return hr_type_struct(self->arena, HR_BUFFER_ITEMS(&fields, hr_field), (uint32_t)count);
}

const hr_type *hr_guess_type(const hr_inference *self, const hr_guess *guess) {
    switch (guess == NULL ? HR_VOID : guess->id) {
    case HR_VOID: return hr_type_of(HR_STRING);
    case HR_DECIMAL: return hr_type_decimal(self->arena, guess->precision, 0);
    case HR_ARRAY: return hr_type_array(self->arena, hr_guess_type(self, guess->first));
    case HR_STRUCT: return struct_type(self, guess);
    default: return hr_type_of(guess->id);
    }
}

hr_status hr_inference_add(hr_inference *self, hr_text text, bool is_final, hr_error *err) {
    HR_TRY(self->add(self, text, is_final, err));
    return self->arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_inference_finish(hr_inference *self, const hr_type **schema, hr_error *err) {
    *schema = struct_type(self, &self->root);
    if (*schema == NULL) *schema = hr_type_struct(self->arena, &(hr_field){0}, 0);
    return self->arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
