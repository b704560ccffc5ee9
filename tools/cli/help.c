#include "help.h"

#define SHARED_OPTIONS                                                               \
    "  --conf KEY=VALUE  Add a setting, which SQL can read as ${KEY}. Repeatable.\n" \
    "  --workers N       Use N worker threads (default: a quarter of the cores).\n"  \
    "  --storage DIR     The pipeline's storage folder (default: .headrace).\n"      \
    "  -h, --help        Show this help.\n"

#define PIPELINE_OPTIONS \
    "Options:\n"         \
    "  --continuous      Keep running, instead of ending with the input at hand.\n" SHARED_OPTIONS

static const char *const texts[] = {
    [COMMAND_NONE] = "Headrace runs Lakeflow / Spark Declarative Pipelines as one native process.\n"
                     "\n"
                     "Usage: headrace COMMAND [OPTION...] [ARGUMENT...]\n"
                     "\n"
                     "Commands:\n"
                     "  run FILE...      Run the pipeline that the SQL files declare.\n"
                     "  dry-run FILE...  Check a pipeline, without reaching its sources or sinks.\n"
                     "  explain FILE...  Print a pipeline's flow graph and each flow's plan.\n"
                     "  sql QUERY        Run one query and print its rows.\n"
                     "\n"
                     "Options:\n"
                     "  -h, --help       Show this help or, with a command, that command's.\n"
                     "  --version        Show the version.\n"
                     "\n"
                     "Examples:\n"
                     "  headrace run totals.sql --conf brokers=localhost:9092\n"
                     "  headrace sql \"SELECT * FROM STREAM rate(rowsPerSecond => 2)\"\n"
                     "\n"
                     "Exit status: 0 done or stopped cleanly, 1 failed, 2 wrong usage.\n",
    [COMMAND_RUN] =
        "Usage: headrace run [OPTION...] FILE...\n"
        "\n"
        "Runs the pipeline that the SQL files declare. Each flow takes the input that is\n"
        "there when it starts, and ends. With --continuous, or any RealTime flow, the\n"
        "pipeline runs until Ctrl-C or SIGTERM; it then delivers what it has read and\n"
        "stops. A second signal ends it at once.\n"
        "\n"
        "Console sinks write to standard output. Messages, progress and each flow's final\n"
        "counts go to standard error.\n"
        "\n" PIPELINE_OPTIONS "\n"
        "Example: with this in ticks.sql,\n"
        "  CREATE SINK screen USING console;\n"
        "  CREATE FLOW ticks OPTIONS ('pipelines.trigger' = 'RealTime') AS\n"
        "  INSERT INTO screen SELECT * FROM STREAM rate(rowsPerSecond => ${speed});\n"
        "run\n"
        "  headrace run ticks.sql --conf speed=5\n",
    [COMMAND_DRY_RUN] =
        "Usage: headrace dry-run [OPTION...] FILE...\n"
        "\n"
        "Checks the syntax, names, types, options and settings of the pipeline that the\n"
        "SQL files declare. It reads no source and writes no sink, so it needs no broker.\n"
        "The exit status is 0 if the pipeline is valid, and 1 if it is not.\n"
        "\n" PIPELINE_OPTIONS,
    [COMMAND_EXPLAIN] =
        "Usage: headrace explain [OPTION...] FILE...\n"
        "\n"
        "Checks a pipeline as dry-run does, then prints its flow graph and the plan of\n"
        "each flow. Secrets are left out.\n"
        "\n" PIPELINE_OPTIONS,
    [COMMAND_SQL] =
        "Usage: headrace sql [OPTION...] QUERY\n"
        "\n"
        "Runs one query, which SET statements may precede, and prints its rows. A QUERY\n"
        "of - is read from standard input. A streaming query prints until Ctrl-C.\n"
        "\n"
        "Options:\n"
        "  --format FORMAT   json (JSON Lines), or table (the default on a "
        "terminal).\n" SHARED_OPTIONS "\n"
        "Examples:\n"
        "  headrace sql \"SELECT id % 3 AS k, sum(id) FROM range(100) GROUP BY 1\"\n"
        "  headrace sql \"SELECT CAST(value AS STRING) FROM STREAM read_kafka(\n"
        "      bootstrapServers => 'localhost:9092', subscribe => 'payments')\"\n",
};

const char *hr_cli_help(cli_command command) { return texts[command]; }
