/* handover.h: passes bytes from a sink's lanes to a thread that is allowed to block on them.
 * Threads: open and close are control calls, the rest are worker calls (connector.h). */
#pragma once

#include "kernel/plan/connector.h"

typedef struct hr_handover hr_handover;

/* Gets one or more whole pushes, in order, on the handover's thread. A failure is final. */
typedef hr_status (*hr_handover_consumer)(void *context, hr_text bytes, hr_error *err);

hr_status hr_handover_open(const hr_connector_context *connector, hr_handover_consumer consumer,
                           void *context, hr_handover **out, hr_error *err);
/* Waits for the consumer to return, and drops the rest. Accepts NULL. */
void hr_handover_close(hr_handover *handover);

/* After false, the lane is woken when there is room. True allows one push, of any size. */
bool hr_handover_has_room(hr_handover *handover, uint32_t lane);
hr_status hr_handover_push(hr_handover *handover, hr_text bytes, hr_error *err);

/* As a sink's seal and poll, where delivered means consumed. */
void hr_handover_seal(hr_handover *handover, uint32_t lane);
hr_status hr_handover_poll(hr_handover *handover, uint32_t lane, bool *settled, hr_error *err);
