#include "help.h"

#define SHARED_OPTIONS                                                               \
    "  --conf KEY=VALUE     Add a setting, which SQL reads as ${KEY}. Repeatable.\n" \
    "  --storage DIR        The pipeline's storage folder (default: .headrace).\n"   \
    "  --spec FILE          The project file (default, if no files are given: the\n" \
    "                       nearest spark-pipeline.yml). Options outrank it.\n"      \
    "  -h, --help           Show this help.\n"

#define ENGINE_OPTIONS                                                                 \
    "  --workers N          Use N worker threads (default: a quarter of the cores).\n" \
    "  --memory-limit SIZE  The most memory for state and joins, such as 512m or\n"    \
    "                       2g (default: three quarters of what there is).\n" SHARED_OPTIONS

#define PIPELINE_OPTIONS                                                              \
    "  --continuous         Keep running, instead of ending with the input at "       \
    "hand.\n"                                                                         \
    "  --group NAME         Share the work with the other processes of this group,\n" \
    "                       which share one --storage. For continuous pipelines.\n" ENGINE_OPTIONS

#define RUN_OPTIONS                                                                   \
    "Options:\n"                                                                      \
    "  --refresh A,B        Run only these flows, or those into these datasets or\n"  \
    "                       sinks, and the flows that they depend on.\n"              \
    "  --full-refresh A,B   Reset every flow into these datasets or sinks, and run\n" \
    "                       those. Datasets, and all downstream, are rebuilt.\n"      \
    "  --full-refresh-all   Reset every flow, and rebuild every dataset.\n" PIPELINE_OPTIONS

#define ROW_FORMAT \
    "Options:\n"   \
    "  --format FORMAT      json (JSON Lines), or table (the default on a terminal).\n"

static const char *const texts[] = {
    [COMMAND_NONE] =
        "Headrace runs Lakeflow / Spark Declarative Pipelines natively, as one process\n"
        "or as a group of them.\n"
        "\n"
        "Usage: headrace COMMAND [OPTION...] [ARGUMENT...]\n"
        "\n"
        "Commands:\n"
        "  init [NAME]      Start a project, with a Python and a SQL file.\n"
        "  run FILE...      Run the pipeline that the .py and .sql files declare.\n"
        "  dry-run FILE...  Check a pipeline, without reaching its sources or sinks.\n"
        "  explain FILE...  Print a pipeline's flow graph and each flow's plan.\n"
        "  sql QUERY        Run one query and print its rows.\n"
        "  status           Show how far each flow has come.\n"
        "  state FLOW       Print a flow's stored aggregation state as rows.\n"
        "  reset FLOW       Forget a flow's progress, so that it replays.\n"
        "  prune FILE...    Delete the datasets that a pipeline no longer declares.\n"
        "\n"
        "Without files, a command reads the nearest spark-pipeline.yml.\n"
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
        "Usage: headrace run [OPTION...] [FILE...]\n"
        "\n"
        "Runs the pipeline that the .py and .sql files declare, or else those that\n"
        "spark-pipeline.yml names. Each flow goes on from its last checkpoint, takes\n"
        "the input that is there when it starts, and ends. With --continuous, or any\n"
        "RealTime flow, the pipeline runs until Ctrl-C or SIGTERM; it then checkpoints\n"
        "and stops. A second signal ends it at once.\n"
        "\n"
        "Console sinks write to standard output. Messages, progress and each flow's final\n"
        "counts go to standard error.\n"
        "\n" RUN_OPTIONS "\n"
        "Monitoring:\n"
        "  --http [HOST:]PORT   Serve a live page, /metrics, /healthz, /readyz and\n"
        "                       /status, on 127.0.0.1 unless a host is given.\n"
        "  --http-show-data     Show key look-ups and errors on other hosts too.\n"
        "\n"
        "Example: with this in ticks.sql,\n"
        "  CREATE SINK screen USING console;\n"
        "  CREATE FLOW ticks OPTIONS ('pipelines.trigger' = 'RealTime') AS\n"
        "  INSERT INTO screen SELECT * FROM STREAM rate(rowsPerSecond => ${speed});\n"
        "run\n"
        "  headrace run ticks.sql --conf speed=5\n",
    [COMMAND_DRY_RUN] =
        "Usage: headrace dry-run [OPTION...] [FILE...]\n"
        "\n"
        "Checks the syntax, names, types, options and settings of the pipeline that the\n"
        "files declare, and that each flow still fits its checkpoint. It changes\n"
        "nothing, and needs no broker. The exit status is 0 if the pipeline is valid,\n"
        "and 1 if it is not.\n"
        "\n" RUN_OPTIONS,
    [COMMAND_EXPLAIN] =
        "Usage: headrace explain [OPTION...] [FILE...]\n"
        "\n"
        "Validates a pipeline, then prints its flow graph and the plan of each flow.\n"
        "Secrets are left out.\n"
        "\n"
        "Options:\n" PIPELINE_OPTIONS,
    [COMMAND_SQL] = "Usage: headrace sql [OPTION...] QUERY\n"
                    "\n"
                    "Runs one query, which SET and views may precede, and prints its rows. It can\n"
                    "read the tables in the storage folder by name. A QUERY of - is read from\n"
                    "standard input. A streaming query prints until Ctrl-C.\n"
                    "\n" ROW_FORMAT ENGINE_OPTIONS "\n"
                    "Examples:\n"
                    "  headrace sql \"SELECT id % 3 AS k, sum(id) FROM range(100) GROUP BY 1\"\n"
                    "  headrace sql \"SELECT CAST(value AS STRING) FROM STREAM read_kafka(\n"
                    "      bootstrapServers => 'localhost:9092', subscribe => 'payments')\"\n",
    [COMMAND_STATUS] =
        "Usage: headrace status [OPTION...]\n"
        "\n"
        "Shows each flow as of its last checkpoint: its position, counts, state and\n"
        "watermark, what it waits for and, in a group, who has which shard. It only reads\n"
        "the storage folder, so it works while the pipeline runs. The exit status is 1 if\n"
        "a checkpoint is damaged.\n"
        "\n"
        "Options:\n"
        "  --format FORMAT      json (a line for each flow), or text (the "
        "default).\n" SHARED_OPTIONS,
    [COMMAND_STATE] =
        "Usage: headrace state [OPTION...] FLOW\n"
        "\n"
        "Prints the rows that a flow's aggregate held at its last checkpoint: window,\n"
        "keys and aggregates. It only reads the storage folder, so it works while the\n"
        "pipeline runs.\n"
        "\n" ROW_FORMAT SHARED_OPTIONS,
    [COMMAND_PRUNE] =
        "Usage: headrace prune [OPTION...] [FILE...]\n"
        "\n"
        "Deletes the streaming tables and materialized views that the pipeline once\n"
        "declared, and that the files neither declare nor read, with the checkpoints\n"
        "of their flows. Give all of the pipeline's files. Each run lists these datasets.\n"
        "\n"
        "Options:\n" SHARED_OPTIONS,
    [COMMAND_INIT] =
        "Usage: headrace init [NAME]\n"
        "\n"
        "Writes a project that runs at once: spark-pipeline.yml, and a Python and a SQL\n"
        "file in transformations/. It goes into the new folder NAME, or else into the\n"
        "working folder. Nothing is ever overwritten.\n"
        "\n"
        "Options:\n"
        "  --name NAME          Another way to give the name.\n"
        "  -h, --help           Show this help.\n",
    [COMMAND_RESET] =
        "Usage: headrace reset [OPTION...] FLOW [FILE...]\n"
        "\n"
        "Forgets one flow's progress, state and completion, so that the next run replays\n"
        "it from where it first started. Its table or sink is not cleared. The files\n"
        "are only needed if the flow's source has a secret option.\n"
        "\n"
        "Options:\n" SHARED_OPTIONS,
};

const char *hr_cli_help(cli_command command) { return texts[command]; }
