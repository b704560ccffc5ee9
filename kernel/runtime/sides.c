#include "kernel/runtime/sides.h"

void hr_sides_init(hr_sides *sides) { pthread_mutex_init(&sides->lock, NULL); }

void hr_sides_measure(hr_sides *sides, hr_side_table *table) {
    const uint64_t before = table->bytes;
    table->bytes = table->table != NULL ? sides->vtable->bytes(table->table) : 0;
    atomic_fetch_add(&sides->bytes, table->bytes - before);
    hr_budget_change(sides->budget, before, table->bytes);
}

void hr_sides_discard(hr_sides *sides, hr_side_table *table) {
    if (table->table != NULL) sides->vtable->close(table->table);
    table->table = NULL;
    hr_sides_measure(sides, table);
    hr_free(table);
}

/* With the lock held. */
static void hold(hr_sides *sides, hr_side_table **holder, hr_side_table *table) {
    if (table != NULL) table->holders++;
    if (*holder != NULL && --(*holder)->holders == 0) hr_sides_discard(sides, *holder);
    *holder = table;
}

void hr_sides_replace(hr_sides *sides, uint32_t index, hr_side_table *table) {
    pthread_mutex_lock(&sides->lock);
    hold(sides, &sides->current[index], table);
    sides->version++;
    pthread_mutex_unlock(&sides->lock);
}

void hr_sides_catch_up(hr_sides *sides, hr_side_view *view) {
    pthread_mutex_lock(&sides->lock);
    view->version = sides->version;
    for (uint32_t i = 0; i < sides->count; i++) {
        hold(sides, &view->held[i], sides->current[i]);
        view->tables[i] = view->held[i] != NULL ? view->held[i]->table : NULL;
    }
    pthread_mutex_unlock(&sides->lock);
}

void hr_sides_leave(hr_sides *sides, hr_side_view *view) {
    pthread_mutex_lock(&sides->lock);
    for (uint32_t i = 0; view->held != NULL && i < sides->count; i++)
        hold(sides, &view->held[i], NULL);
    pthread_mutex_unlock(&sides->lock);
}

void hr_sides_destroy(hr_sides *sides) {
    hr_sides_leave(sides, &(hr_side_view){.held = sides->current});
    pthread_mutex_destroy(&sides->lock);
}
