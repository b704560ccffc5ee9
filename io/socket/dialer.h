/* dialer.h: makes connections to one endpoint, on a thread of its own, as looking a name up blocks.
 * Threads: open, await and close are control calls; the others never block. */
#pragma once

#include "io/socket/endpoint.h"
#include "kernel/plan/connector.h"

typedef struct hr_dialer hr_dialer;

/* Starts to connect, and wakes `task` when it has. For a continuous flow it tries for ever, and
 * logs outages under the name `owner`; otherwise it tries once. It keeps nothing of `context` but
 * the host, so it may outlive the flow. */
hr_status hr_dialer_open(const hr_connector_context *context, const hr_endpoint *endpoint,
                         const char *owner, hr_task *task, hr_dialer **out, hr_error *err);
void hr_dialer_close(hr_dialer *dialer); /* Accepts NULL. */

/* Waits for the outcome of the only try. Returns at once if the flow is continuous. */
hr_status hr_dialer_await(hr_dialer *dialer, hr_error *err);
/* The new connection, which the caller now owns, or -1. */
int hr_dialer_take(hr_dialer *dialer);
/* That connection has ended, with an errno or with 0. If the flow is continuous, it connects again.
 * Otherwise it fails, saying so. */
hr_status hr_dialer_lose(hr_dialer *dialer, int failure, hr_error *err);
