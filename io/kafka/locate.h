/* locate.h: finds, when a source opens, its partitions and where reading them starts and ends. */
#pragma once

#include "io/kafka/cluster.h"
#include "io/kafka/ledger.h"

/* Fills the empty ledger. Blocks for up to HR_KAFKA_OPEN_TIMEOUT_US on each question. */
hr_status hr_kafka_locate(hr_kafka_cluster *cluster, hr_kafka_ledger *ledger, hr_error *err);
