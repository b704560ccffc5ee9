/* delta.h: Delta tables as a source, as a sink, and as the catalog of a pipeline. */
#pragma once

#include "kernel/plan/catalog.h"

extern const hr_source_vtable hr_delta_source;
extern const hr_sink_vtable hr_delta_sink;
extern const hr_catalog_vtable hr_delta_catalog;
