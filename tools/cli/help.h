/* help.h: the text of --help. */
#pragma once

#include "arguments.h"

/* The program's own help for COMMAND_NONE. The text is static and ends with a newline. */
const char *hr_cli_help(cli_command command);
