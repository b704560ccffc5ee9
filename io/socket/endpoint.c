#include "io/socket/endpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { CONNECT_TIMEOUT_MS = 10000 };

typedef union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} address;

static hr_status read_host(const hr_option *option, hr_endpoint *out, hr_error *err) {
    hr_text host = hr_text_of(option->value);
    if (host.size >= 2 && host.data[0] == '[' && host.data[host.size - 1] == ']')
        host = (hr_text){host.data + 1, host.size - 2};
    const char *colon = strchr(option->value, ':');
    if (host.size == 0 || host.size > HR_LONGEST_HOST || strpbrk(option->value, "/ ") != NULL ||
        (colon != NULL && strchr(colon + 1, ':') == NULL))
        return hr_option_refuse(option, "a name or an address, without a scheme or a port", err);
    memcpy(out->host, host.data, host.size);
    const char *shown = hr_option_shown(option);
    if (shown == option->value && colon != NULL)
        (void)snprintf(out->shown_host, sizeof out->shown_host, "[%s]", out->host);
    else
        (void)snprintf(out->shown_host, sizeof out->shown_host, "%s", shown);
    return HR_OK;
}

hr_status hr_endpoint_read(const hr_option *options, bool listens, const char *owner,
                           hr_place place, hr_endpoint *out, hr_error *err) {
    static const hr_option loopback = {"host", "127.0.0.1"};
    const hr_option *host = hr_option_find(options, "host");
    *out = (hr_endpoint){.port = -1};
    HR_TRY(hr_option_int(options, "port", listens ? 0 : 1, UINT16_MAX, &out->port, err));
    if (host == NULL && listens) host = &loopback;
    if (host == NULL || out->port < 0)
        return HR_FAIL_QUERY(err, place, NULL, "%s needs the option \"%s\"", owner,
                             host == NULL ? "host" : "port");
    return read_host(host, out, err);
}

static hr_status fail_to(const char *verb, const hr_endpoint *endpoint, const char *cause,
                         hr_error *err) {
    return HR_FAIL(err, HR_ERR_IO, "can't %s " HR_ENDPOINT_FORMAT ": %s", verb,
                   HR_ENDPOINT_ARGUMENTS(endpoint), cause);
}

static hr_status resolve(const hr_endpoint *endpoint, const char *verb, struct addrinfo **out,
                         hr_error *err) {
    char port[8];
    (void)snprintf(port, sizeof port, "%d", (int)endpoint->port);
    const struct addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    const int code = getaddrinfo(endpoint->host, port, &hints, out);
    if (code == 0) return HR_OK;
    return fail_to(verb, endpoint, code == EAI_SYSTEM ? strerror(errno) : gai_strerror(code), err);
}

static void set_option(int fd, int level, int name, int value) {
    (void)setsockopt(fd, level, name, &value, sizeof value);
}

/* The probes find a silent peer that is gone in about a minute. Accepted sockets inherit all this.
 */
static int new_socket(int family) {
    const int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0) return fd;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
    set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 10);
    set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, 3);
    return fd;
}

static int port_of(const address *at) {
    return ntohs(at->any.sa_family == AF_INET6 ? at->v6.sin6_port : at->v4.sin_port);
}

/* Returns 0 or an errno. */
static int listen_at(int fd, const struct addrinfo *at, hr_endpoint *endpoint) {
    set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (at->ai_family == AF_INET6) set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    address bound = {0};
    if (bind(fd, at->ai_addr, at->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &bound.any, &(socklen_t){sizeof bound}) != 0)
        return errno;
    endpoint->port = port_of(&bound);
    return 0;
}

hr_status hr_endpoint_listen(hr_endpoint *endpoint, int *fd, hr_error *err) {
    struct addrinfo *all = NULL;
    HR_TRY(resolve(endpoint, "listen on", &all, err));
    /* Of a name that has both kinds of address, clients can be counted on to try this one. */
    const struct addrinfo *at = all;
    while (at->ai_family != AF_INET && at->ai_next != NULL) at = at->ai_next;
    const int made = new_socket(at->ai_family);
    const int failure = made < 0 ? errno : listen_at(made, at, endpoint);
    freeaddrinfo(all);
    if (failure == 0) {
        *fd = made;
        return HR_OK;
    }
    if (made >= 0) close(made);
    (void)fail_to("listen on", endpoint, strerror(failure), err);
    if (failure == EADDRINUSE)
        hr_error_hint(err, "A port serves one flow of one program. For several flows, write the "
                           "lines to a streaming table, and read that.");
    return HR_ERR_IO;
}

/* Returns 0 or an errno. */
static int connect_to(int fd, const struct addrinfo *at, int quit_fd) {
    if (connect(fd, at->ai_addr, at->ai_addrlen) != 0 && errno != EINPROGRESS) return errno;
    struct pollfd waits[] = {{fd, POLLOUT}, {quit_fd, POLLIN}};
    if (poll(waits, HR_COUNT_OF(waits), CONNECT_TIMEOUT_MS) < 0) return errno;
    if (waits[0].revents == 0) return ETIMEDOUT;
    const int failure = hr_socket_failure(fd);
    if (failure != 0) return failure;
    /* A socket that happens to be given the very port that no one listens on reaches itself. */
    address own = {0};
    socklen_t size = sizeof own;
    if (getsockname(fd, &own.any, &size) != 0 || fcntl(fd, F_SETFL, 0) != 0) return errno;
    return size == at->ai_addrlen && memcmp(&own, at->ai_addr, size) == 0 ? ECONNREFUSED : 0;
}

hr_status hr_endpoint_connect(const hr_endpoint *endpoint, int quit_fd, int *fd, hr_error *err) {
    struct addrinfo *all = NULL;
    HR_TRY(resolve(endpoint, "connect to", &all, err));
    int failure = EADDRNOTAVAIL;
    for (const struct addrinfo *at = all; at != NULL && failure != 0; at = at->ai_next) {
        const int made = new_socket(at->ai_family);
        failure = made < 0 ? errno : connect_to(made, at, quit_fd);
        if (failure == 0)
            *fd = made;
        else if (made >= 0)
            close(made);
    }
    freeaddrinfo(all);
    return failure == 0 ? HR_OK : fail_to("connect to", endpoint, strerror(failure), err);
}

void hr_socket_peer_name(int fd, char name[HR_PEER_NAME_BYTES]) {
    address peer = {0};
    socklen_t size = sizeof peer;
    char host[INET6_ADDRSTRLEN + 16];
    if (getpeername(fd, &peer.any, &size) != 0 ||
        getnameinfo(&peer.any, size, host, sizeof host, NULL, 0, NI_NUMERICHOST) != 0)
        (void)snprintf(name, HR_PEER_NAME_BYTES, "an unknown address");
    else
        (void)snprintf(name, HR_PEER_NAME_BYTES,
                       peer.any.sa_family == AF_INET6 ? "[%s]:%d" : "%s:%d", host, port_of(&peer));
}

int hr_socket_failure(int fd) {
    int failure = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure}) != 0)
        return errno;
    return failure;
}
