/* socket.h: lines of text over TCP. */
#pragma once

#include "kernel/plan/connector.h"

extern const hr_source_vtable hr_socket_source;
extern const hr_sink_vtable hr_socket_sink;
