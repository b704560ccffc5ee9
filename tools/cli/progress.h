/* progress.h: shows the counts of an engine's flows, while they run and at the end. */
#pragma once

#include "headrace.h"

/* Waits for every flow to end. If standard error is a terminal, keeps a progress line on it. */
void hr_cli_wait_with_progress(hr_engine *engine);
/* One line for each flow. */
void hr_cli_report_flows(hr_engine *engine);
/* Warns of rows that were late or malformed, if any were. */
void hr_cli_report_losses(hr_engine *engine);
