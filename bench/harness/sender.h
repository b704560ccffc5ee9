/* sender.h: the open-loop load generator. */
#pragma once

#include "bench/harness/client.h"
#include "bench/harness/payments.h"

/* Writes each payment when it is due, or at once if that has passed. It never waits for the engine
 * under test, and falling behind moves no later payment, so every delay shows as latency. */
void hr_send(hr_writer *writer, const hr_schedule *schedule);
