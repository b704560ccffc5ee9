/* monitor.h: a source's thread that keeps its ledger up to date. It samples the partitions' ends,
 * finds added and deleted ones, judges data loss, and notices outages. */
#pragma once

#include "io/kafka/cluster.h"
#include "io/kafka/ledger.h"

typedef struct hr_kafka_monitor hr_kafka_monitor;

/* The cluster is the monitor's to use until it stops. */
hr_status hr_kafka_monitor_start(hr_kafka_cluster *cluster, hr_kafka_ledger *ledger,
                                 hr_kafka_monitor **out, hr_error *err);
void hr_kafka_monitor_stop(hr_kafka_monitor *monitor); /* Also frees it. Accepts NULL. */

/* Waits for a sample of the ends that is taken after this call, unless Kafka is not answering. */
void hr_kafka_monitor_refresh(hr_kafka_monitor *monitor);
/* Starts the next round at once. Any thread; does not block. */
void hr_kafka_monitor_nudge(hr_kafka_monitor *monitor);
