/* arguments.h: the command line, read and checked. Its strings point into argv. */
#pragma once

#include "headrace.h"

enum { STATUS_DONE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

typedef enum cli_command {
    COMMAND_NONE,
    COMMAND_RUN,
    COMMAND_DRY_RUN,
    COMMAND_EXPLAIN,
    COMMAND_SQL,
} cli_command;

typedef struct cli_setting {
    const char *key, *value;
} cli_setting;

typedef struct cli_arguments {
    cli_command command;
    bool help, version, continuous;
    uint32_t workers;
    const char *storage; /* NULL if it was not given. */
    bool has_format;
    hr_print_format format;
    cli_setting *settings;
    size_t setting_count;
    const char **operands; /* The files, or the query, and then NULL. */
    size_t operand_count;
} cli_arguments;

/* Fills in the zeroed `out`. Reports any mistake, and returns the exit status that it calls for. */
int hr_cli_arguments_read(int argc, char **argv, cli_arguments *out);
void hr_cli_arguments_free(cli_arguments *arguments);
