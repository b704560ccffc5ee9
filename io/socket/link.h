/* link.h: the connection that all flows writing to one address share. It keeps each line until the
 * peer's system has acknowledged it, and sends the rest again on the next connection.
 * Threads: acquire and release are control calls; the others are worker calls (connector.h). */
#pragma once

#include "io/socket/endpoint.h"
#include "kernel/plan/connector.h"

typedef struct hr_link hr_link;

/* One lane's use of a link. Set `task`; the rest starts out zeroed. */
typedef struct hr_link_user {
    hr_task *task;
    uint64_t written, sealed; /* Places in the link's stream of bytes. */
    bool is_waiting;
    struct hr_link_user *next_waiting;
} hr_link_user;

/* Fails if the flow is not continuous and the peer can't be reached. */
hr_status hr_link_acquire(const hr_connector_context *context, const hr_endpoint *endpoint,
                          hr_link **out, hr_error *err);
void hr_link_release(hr_link *link, const hr_connector_context *context);

/* Takes whole lines, of any size, or none of them: then the lane is woken when there is room. */
hr_status hr_link_write(hr_link *link, hr_link_user *user, hr_text lines, bool *is_taken,
                        hr_error *err);
/* As a sink's poll, where delivered means acknowledged, up to `user->sealed`. */
hr_status hr_link_poll(hr_link *link, hr_link_user *user, bool *settled, hr_error *err);
