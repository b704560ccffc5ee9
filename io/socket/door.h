/* door.h: where a source's connections come from: a port that it listens on, or a peer that it
 * connects to. Deals them out to the lanes, and counts and reports what is turned away.
 * Threads: open and close are control calls; the others are for any, and never block. */
#pragma once

#include "io/socket/endpoint.h"
#include "kernel/plan/connector.h"

typedef struct hr_socket_config {
    hr_endpoint endpoint;
    bool listens, includes_timestamp;
    int64_t max_clients;
    uint64_t max_line_bytes;
} hr_socket_config;

typedef struct hr_door hr_door;

/* `hosts` has a task for each lane, which is woken when the lane has a connection to take, and when
 * the door has shut. They and `context` outlive the door. */
hr_status hr_door_open(const hr_connector_context *context, hr_task *const *hosts, hr_door **out,
                       hr_error *err);
void hr_door_close(hr_door *door); /* After the hosts have stopped. Accepts NULL. */

/* A new connection, which the lane now owns, or -1. */
int hr_door_take(hr_door *door, uint32_t lane);
/* The lane has closed one, which had ended with an errno or with 0. */
void hr_door_leave(hr_door *door, uint32_t lane, int failure);
/* While a lane is full its clients can't finish, so new ones wait instead of being turned away. */
void hr_door_set_full(hr_door *door, uint32_t lane, bool is_full);
bool hr_door_has_full_lane(const hr_door *door);

/* Lets in those who already wait, and no more. Unless the flow is continuous, that also happens by
 * itself, at the end of the input. */
void hr_door_shut(hr_door *door);
bool hr_door_is_shut(const hr_door *door,
                     uint32_t lane); /* And the lane has taken all of its own. */
/* Once it is shut: fails if the input broke off. */
hr_status hr_door_status(const hr_door *door, hr_error *err);

/* Counts a malformed record, and warns of it unless there have been many. */
void hr_door_complain(hr_door *door, const char *format, ...) HR_PRINTF(2);
bool hr_door_has_complaints(const hr_door *door);
uint32_t hr_door_take_complaints(hr_door *door);
