/* arguments.h: the command line, read and checked. It keeps its own copy of the words. */
#pragma once

#include "headrace.h"
#include "web/listener.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { STATUS_DONE = 0, STATUS_FAILED = 1, STATUS_USAGE = 2 };

typedef enum cli_command {
    COMMAND_NONE,
    COMMAND_RUN,
    COMMAND_DRY_RUN,
    COMMAND_EXPLAIN,
    COMMAND_SQL,
    COMMAND_STATUS,
    COMMAND_STATE,
    COMMAND_RESET,
    COMMAND_PRUNE,
    COMMAND_INIT,
} cli_command;

typedef struct cli_setting {
    const char *key, *value;
    uint32_t line, column; /* In the project file; 0 if it is not from there. */
} cli_setting;

typedef struct cli_refresh {
    const char *name; /* NULL for all flows. */
    bool is_full;
} cli_refresh;

typedef struct cli_arguments {
    cli_command command;
    bool help, version, continuous;
    uint32_t workers;
    unsigned given;                                           /* A bit for each option. */
    const char *storage, *memory_limit, *spec, *name, *group; /* NULL if it was not given. */
    cli_refresh *refreshes;
    size_t refresh_count;
    bool has_http, http_shows_data;
    web_address http;
    bool has_format;
    hr_print_format format;
    cli_setting *settings;
    size_t setting_count;
    const char **operands; /* What follows the command, and then NULL. */
    size_t operand_count;
    const char *const *files; /* The pipeline's. NULL if the command takes none. */
    size_t file_count;
    const char *project_folder; /* NULL without a project file. */
    char **words;
} cli_arguments;

/* Fills in the zeroed `out`. Reports any mistake, and returns the exit status that it calls for. */
int hr_cli_arguments_read(int argc, char **argv, cli_arguments *out);
void hr_cli_arguments_free(cli_arguments *arguments);
