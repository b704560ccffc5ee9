/* kafka.h: the Kafka source and sink. Threads and ownership are as in connector.h. */
#pragma once

#include "kernel/plan/spreading.h"

extern const hr_source_vtable hr_kafka_source;
extern const hr_sink_vtable hr_kafka_sink;
extern const hr_spreading hr_kafka_spreading;
