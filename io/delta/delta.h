/* delta.h: Delta tables as a source and as a sink. */
#pragma once

#include "kernel/plan/connector.h"

extern const hr_source_vtable hr_delta_source;
extern const hr_sink_vtable hr_delta_sink;
