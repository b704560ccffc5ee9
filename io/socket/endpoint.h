/* endpoint.h: a host and a port, and TCP sockets to and on them. Threads: any that may block. */
#pragma once

#include "kernel/base/options.h"

enum { HR_LONGEST_HOST = 253, HR_PEER_NAME_BYTES = 72 };

typedef struct hr_endpoint {
    char host[HR_LONGEST_HOST + 1];
    int64_t port;
    char shown_host[HR_LONGEST_HOST + 3]; /* For messages; in brackets if it is IPv6. */
} hr_endpoint;

#define HR_ENDPOINT_FORMAT "%s:%d"
#define HR_ENDPOINT_ARGUMENTS(endpoint) (endpoint)->shown_host, (int)(endpoint)->port

/* Reads `host` and `port`. `owner` is, say, "the socket sink". */
hr_status hr_endpoint_read(const hr_option *options, bool listens, const char *owner,
                           hr_place place, hr_endpoint *out, hr_error *err);

/* A non-blocking socket. Replaces port 0 with the one that the system chose. */
hr_status hr_endpoint_listen(hr_endpoint *endpoint, int *fd, hr_error *err);
/* Tries each of the host's addresses. Gives up as soon as `quit_fd` is readable. */
hr_status hr_endpoint_connect(const hr_endpoint *endpoint, int quit_fd, int *fd, hr_error *err);

/* The address and port at the other end. Never blocks. */
void hr_socket_peer_name(int fd, char name[HR_PEER_NAME_BYTES]);
/* The errno that has ended a connection, or 0. Each is told once. Never blocks. */
int hr_socket_failure(int fd);
