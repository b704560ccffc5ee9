/* watcher.h: a thread that stops the engine on SIGINT or SIGTERM, and ends the process on a second
 * signal. There is one for the process. */
#pragma once

#include "headrace.h"

/* Call it before any thread starts, so that all of them leave the signals to the watcher. */
void hr_cli_block_signals(void);
/* With `watch_reader`, it also stops the engine once no one reads standard output. Returns 0 or an
 * errno. */
int hr_cli_watch(hr_engine *engine, bool watch_reader);
/* Closes an engine, watched or not, and then ends the watcher. Signals work until then. */
void hr_cli_close_engine(hr_engine *engine);
