/* event_log.h: what the writer of the event log and its readers agree on. */
#pragma once

#define HR_STORAGE_SETTING "headrace.storage"
#define HR_DEFAULT_STORAGE ".headrace"

#define HR_EVENT_LOG_FOLDER "events" /* In the storage folder. */
#define HR_EVENT_LOG_SCHEMA                                                                     \
    "timestamp TIMESTAMP, sequence BIGINT, level STRING, event_type STRING, "                   \
    "origin STRUCT<pipeline_name: STRING, update_id: STRING, flow_name: STRING, dataset_name: " \
    "STRING, member: STRING>, message STRING, error STRING, details STRING"
