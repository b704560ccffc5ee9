/* kafka.h: the Kafka source and sink. Threads and ownership are as in connector.h. */
#pragma once

#include "kernel/plan/connector.h"

extern const hr_source_vtable hr_kafka_source;
extern const hr_sink_vtable hr_kafka_sink;
