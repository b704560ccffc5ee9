/* builtin.h: the sources and sinks that need nothing outside the process. */
#pragma once

#include "kernel/plan/connector.h"

extern const hr_source_vtable hr_rate_source;
extern const hr_source_vtable hr_range_source;
extern const hr_sink_vtable hr_console_sink;
extern const hr_sink_vtable hr_noop_sink;
