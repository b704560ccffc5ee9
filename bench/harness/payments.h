/* payments.h: the load. Each record follows from the schedule and its own number, so a checker in
 * another process knows what was sent, and when it was due, without being told. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HR_MAX_CARDS 100000000

typedef struct hr_schedule {
    int64_t start_us; /* When payment 0 is due. A schedule in the past makes a backlog. */
    uint32_t rate;    /* Payments a second. */
    uint32_t count;
    uint32_t cards; /* At most HR_MAX_CARDS. */
    /* For large state: small records, and every card once in each round of `cards` payments. The
     * first round goes in order, and later ones jump about. */
    bool in_rounds;
    uint32_t earlier; /* Payments of earlier schedules, which this one continues. */
} hr_schedule;

typedef struct hr_payment {
    uint32_t id, card, cents;
    int64_t due_us, event_us;
} hr_payment;

typedef struct hr_payment_text {
    char key[24], value[256];
    size_t key_size, value_size;
} hr_payment_text;

/* Event time runs at the schedule's pace, shifted into the past so that a minute ends halfway
 * through: even a short run then has two windows open. */
hr_payment hr_payment_at(const hr_schedule *schedule, uint32_t id);

/* The card as the key, and about 170 bytes of JSON, with seven fields, as the value.
 * In rounds, the card has 16 bytes and the value holds only that and the cents. */
void hr_payment_format(const hr_schedule *schedule, const hr_payment *payment,
                       hr_payment_text *out);
