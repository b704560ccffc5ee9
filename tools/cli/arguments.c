#include "arguments.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "screen.h"

#define MESSAGE_BYTES 512

static const char *const command_names[] = {
    [COMMAND_NONE] = "help",       [COMMAND_RUN] = "run",     [COMMAND_DRY_RUN] = "dry-run",
    [COMMAND_EXPLAIN] = "explain", [COMMAND_SQL] = "sql",     [COMMAND_STATUS] = "status",
    [COMMAND_STATE] = "state",     [COMMAND_RESET] = "reset", [COMMAND_PRUNE] = "prune",
    [COMMAND_INIT] = "init",
};

typedef enum option_id {
    OPTION_CONF,
    OPTION_WORKERS,
    OPTION_STORAGE,
    OPTION_SPEC,
    OPTION_NAME,
    OPTION_FORMAT,
    OPTION_MEMORY_LIMIT,
    OPTION_REFRESH,
    OPTION_FULL_REFRESH,
    OPTION_HTTP,
    OPTION_GROUP,
    OPTION_CONTINUOUS, /* From here on, options take no value. */
    OPTION_FULL_REFRESH_ALL,
    OPTION_HTTP_SHOW_DATA,
    OPTION_VERSION,
    OPTION_HELP,
    OPTION_UNKNOWN,
} option_id;

static const char *const option_names[] = {
    [OPTION_CONF] = "--conf",
    [OPTION_WORKERS] = "--workers",
    [OPTION_STORAGE] = "--storage",
    [OPTION_SPEC] = "--spec",
    [OPTION_NAME] = "--name",
    [OPTION_FORMAT] = "--format",
    [OPTION_MEMORY_LIMIT] = "--memory-limit",
    [OPTION_REFRESH] = "--refresh",
    [OPTION_FULL_REFRESH] = "--full-refresh",
    [OPTION_HTTP] = "--http",
    [OPTION_GROUP] = "--group",
    [OPTION_CONTINUOUS] = "--continuous",
    [OPTION_FULL_REFRESH_ALL] = "--full-refresh-all",
    [OPTION_HTTP_SHOW_DATA] = "--http-show-data",
    [OPTION_VERSION] = "--version",
    [OPTION_HELP] = "--help",
};

#define BIT(number) (1U << (number))

/* Options that would mean nothing to other commands. */
static const struct scope {
    unsigned options, commands;
    const char *command_list, *hint;
} scopes[] = {
    {BIT(OPTION_FORMAT), BIT(COMMAND_SQL) | BIT(COMMAND_STATUS) | BIT(COMMAND_STATE),
     "sql, status and state", "A console sink has its own option: format = 'json'."},
    {BIT(OPTION_REFRESH) | BIT(OPTION_FULL_REFRESH) | BIT(OPTION_FULL_REFRESH_ALL),
     BIT(COMMAND_RUN) | BIT(COMMAND_DRY_RUN), "run and dry-run", NULL},
    {BIT(OPTION_MEMORY_LIMIT),
     BIT(COMMAND_RUN) | BIT(COMMAND_DRY_RUN) | BIT(COMMAND_EXPLAIN) | BIT(COMMAND_SQL),
     "run, dry-run, explain and sql", NULL},
    {BIT(OPTION_HTTP) | BIT(OPTION_HTTP_SHOW_DATA), BIT(COMMAND_RUN), "run", NULL},
    {BIT(OPTION_GROUP), BIT(COMMAND_RUN) | BIT(COMMAND_DRY_RUN) | BIT(COMMAND_EXPLAIN),
     "run, dry-run and explain", NULL},
    {BIT(OPTION_NAME), BIT(COMMAND_INIT), "init", NULL},
    {BIT(OPTION_CONF) | BIT(OPTION_WORKERS) | BIT(OPTION_STORAGE) | BIT(OPTION_SPEC) |
         BIT(OPTION_CONTINUOUS),
     ~BIT(COMMAND_INIT), "commands other than init", NULL},
};

typedef enum word_kind { WORD_COMMAND, WORD_OPTION } word_kind;

static const char *const word_kind_names[] = {"command", "option"};

/* Reports wrong usage. Always false. */
__attribute__((format(printf, 2, 3))) static bool refuse(const char *hint, const char *format,
                                                         ...) {
    char message[MESSAGE_BYTES];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(message, sizeof message, format, args);
    va_end(args);
    hr_cli_say("error: %s\nhint: %s", message, hint != NULL ? hint : "See `headrace --help`.");
    return false;
}

static bool refuse_unknown(word_kind kind, const char *word, const char *const *known,
                           size_t known_count) {
    const char *nearest = hr_nearest_name(word, known, known_count);
    char suggestion[MESSAGE_BYTES];
    const char *hint = NULL;
    if (kind == WORD_COMMAND && fnmatch("*.@(sql|py)", word, FNM_EXTMATCH) == 0) {
        hint = "Run a pipeline with `headrace run FILE...`.";
    } else if (nearest != NULL) {
        (void)snprintf(suggestion, sizeof suggestion, "Did you mean \"%s\"?", nearest);
        hint = suggestion;
    }
    return refuse(hint, "unknown %s \"%s\"", word_kind_names[kind], word);
}

/* Words are cut at "=" wherever they are shown: what follows may be a secret. */
static void copy_name(const char *word, char name[static MESSAGE_BYTES]) {
    (void)snprintf(name, MESSAGE_BYTES, "%.*s", (int)strcspn(word, "="), word);
}

static option_id find_option(const char *name) {
    if (strcmp(name, "-h") == 0) return OPTION_HELP;
    option_id id = 0;
    while (id < OPTION_UNKNOWN && strcmp(name, option_names[id]) != 0) id++;
    return id;
}

static bool take_setting(cli_arguments *out, char *value) {
    char *equals = strchr(value, '=');
    if (equals == NULL || equals == value) return refuse(NULL, "--conf takes KEY=VALUE");
    *equals = '\0';
    out->settings[out->setting_count++] = (cli_setting){value, equals + 1};
    return true;
}

static bool take_workers(cli_arguments *out, const char *value) {
    char *end = NULL;
    const long workers = strtol(value, &end, 10);
    if (*end != '\0' || workers < 1 || workers > HR_MAX_WORKERS)
        return refuse(NULL, "--workers takes a whole number from 1 to %d", HR_MAX_WORKERS);
    out->workers = (uint32_t)workers;
    return true;
}

static bool take_format(cli_arguments *out, const char *value) {
    const bool json = strcasecmp(value, "json") == 0;
    if (!json && strcasecmp(value, "table") != 0 && strcasecmp(value, "text") != 0)
        return refuse(NULL, "--format takes json or table, which is also called text");
    out->has_format = true;
    out->format = json ? HR_PRINT_JSON : HR_PRINT_TABLE;
    return true;
}

static bool take_http(cli_arguments *out, const char *value) {
    out->has_http = true;
    return hr_web_address_read(value, &out->http) ||
           refuse(
               "Write 9090 for this machine alone, 0.0.0.0:9090 for all addresses, or [::1]:9090.",
               "--http takes [HOST:]PORT, with a port from 0 to 65535");
}

static bool take_refreshes(cli_arguments *out, option_id id, char *names) {
    for (char *name; (name = strsep(&names, ",")) != NULL;) {
        name += strspn(name, " ");
        for (size_t size = strlen(name); size > 0 && name[size - 1] == ' ';) name[--size] = '\0';
        if (*name == '\0')
            return refuse(NULL, "%s takes names of datasets, sinks or flows, separated by commas",
                          option_names[id]);
        out->refreshes[out->refresh_count++] = (cli_refresh){name, id == OPTION_FULL_REFRESH};
    }
    return true;
}

static bool take_value(cli_arguments *out, option_id id, char *value) {
    if (value == NULL || *value == '\0') return refuse(NULL, "%s needs a value", option_names[id]);
    if (id == OPTION_CONF) return take_setting(out, value);
    if (id == OPTION_WORKERS) return take_workers(out, value);
    if (id == OPTION_HTTP) return take_http(out, value);
    if (id == OPTION_FORMAT) return take_format(out, value);
    if (id == OPTION_REFRESH || id == OPTION_FULL_REFRESH) return take_refreshes(out, id, value);
    if (id == OPTION_MEMORY_LIMIT)
        out->memory_limit = value;
    else if (id == OPTION_GROUP)
        out->group = value;
    else if (id == OPTION_SPEC)
        out->spec = value;
    else if (id == OPTION_NAME)
        out->name = value;
    else
        out->storage = value;
    return true;
}

static bool take_flag(cli_arguments *out, option_id id, const char *value) {
    if (value != NULL) return refuse(NULL, "%s takes no value", option_names[id]);
    if (id == OPTION_FULL_REFRESH_ALL)
        out->refreshes[out->refresh_count++] = (cli_refresh){NULL, true};
    out->continuous |= id == OPTION_CONTINUOUS;
    out->http_shows_data |= id == OPTION_HTTP_SHOW_DATA;
    out->version |= id == OPTION_VERSION;
    out->help |= id == OPTION_HELP;
    return true;
}

static bool take_operand(cli_arguments *out, const char *word) {
    if (out->command != COMMAND_NONE) {
        out->operands[out->operand_count++] = word;
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(command_names); i++) {
        if (strcmp(word, command_names[i]) != 0) continue;
        out->command = (cli_command)i;
        out->help |= out->command == COMMAND_NONE;
        return true;
    }
    char name[MESSAGE_BYTES];
    copy_name(word, name);
    return refuse_unknown(WORD_COMMAND, name, command_names, COUNT_OF(command_names));
}

static bool starts_with_sql_comment(const char *word) {
    return strncmp(word, "--", 2) == 0 && (word[2] == ' ' || strchr(word, '\n') != NULL);
}

/* Takes the word at `*cursor`, and moves the cursor on to its value if that is a word too. */
static bool take_option(cli_arguments *out, char ***cursor) {
    char *word = **cursor;
    char name[MESSAGE_BYTES];
    copy_name(word, name);
    const option_id id = find_option(name);
    if (id == OPTION_UNKNOWN) {
        if (starts_with_sql_comment(word)) return take_operand(out, word);
        return refuse_unknown(WORD_OPTION, name, option_names, COUNT_OF(option_names));
    }
    out->given |= BIT(id);
    char *equals = strchr(word, '=');
    char *value = equals != NULL ? equals + 1 : NULL;
    if (id >= OPTION_CONTINUOUS) return take_flag(out, id, value);
    char *next = (*cursor)[1];
    if (value == NULL && next != NULL && strncmp(next, "--", 2) != 0) value = *++*cursor;
    return take_value(out, id, value);
}

static bool take_words(cli_arguments *out, char **cursor) {
    bool options_ended = false;
    for (; *cursor != NULL; cursor++) {
        const char *word = *cursor;
        if (options_ended || word[0] != '-' || word[1] == '\0') {
            if (!take_operand(out, word)) return false;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (!take_option(out, &cursor)) {
            return false;
        }
    }
    return true;
}

static bool check_options(const cli_arguments *arguments) {
    for (const struct scope *scope = scopes; scope < scopes + COUNT_OF(scopes); scope++) {
        const unsigned given = arguments->given & scope->options;
        if (given != 0 && (scope->commands & BIT(arguments->command)) == 0)
            return refuse(scope->hint, "%s is only for %s", option_names[__builtin_ctz(given)],
                          scope->command_list);
    }
    return arguments->has_http || !arguments->http_shows_data ||
           refuse(NULL, "--http-show-data needs --http");
}

static bool take_files(cli_arguments *arguments, size_t first) {
    arguments->files = arguments->operands + first;
    arguments->file_count = arguments->operand_count - first;
    return true;
}

static bool check_operands(cli_arguments *arguments) {
    static const char list_flows[] = "`headrace status` lists the flows.";
    const size_t count = arguments->operand_count;
    switch (arguments->command) {
    case COMMAND_SQL:
        return count == 1 ||
               refuse("Put the whole query in quotes, or give - to read it from standard input.",
                      "sql takes one query, but was given %zu", count);
    case COMMAND_STATUS:
        return count == 0 ||
               refuse("It reads the folder that --storage names.", "status takes no flow or file");
    case COMMAND_STATE:
        return count == 1 || refuse(list_flows, "state takes one flow, but was given %zu", count);
    case COMMAND_RESET:
        return count > 0 ? take_files(arguments, 1)
                         : refuse(list_flows, "reset needs the name of a flow");
    case COMMAND_INIT:
        if (count + (arguments->name != NULL) > 1) return refuse(NULL, "init takes one name");
        if (count == 1) arguments->name = arguments->operands[0];
        return true;
    default: return take_files(arguments, 0);
    }
}

/* Reading cuts words apart, and Python must be handed them whole. */
static bool copy_words(int argc, char **argv, cli_arguments *out) {
    out->words = (char **)calloc((size_t)argc + 1, sizeof *out->words);
    for (int i = 1; out->words != NULL && i < argc; i++) {
        out->words[i - 1] = strdup(argv[i]);
        if (out->words[i - 1] == NULL) return false;
    }
    return out->words != NULL;
}

int hr_cli_arguments_read(int argc, char **argv, cli_arguments *out) {
    if (argc < 2) return STATUS_DONE;
    size_t most_names = (size_t)argc;
    for (int i = 1; i < argc; i++)
        for (const char *c = argv[i]; *c != '\0'; c++) most_names += *c == ',';
    out->settings = calloc((size_t)argc, sizeof *out->settings);
    out->operands = (const char **)calloc((size_t)argc, sizeof *out->operands);
    out->refreshes = calloc(most_names, sizeof *out->refreshes);
    if (out->settings == NULL || out->operands == NULL || out->refreshes == NULL ||
        !copy_words(argc, argv, out)) {
        hr_cli_out_of_memory();
        return STATUS_FAILED;
    }
    if (!take_words(out, out->words)) return STATUS_USAGE;
    if (out->help || out->version || out->command == COMMAND_NONE) return STATUS_DONE;
    return check_options(out) && check_operands(out) ? STATUS_DONE : STATUS_USAGE;
}

void hr_cli_arguments_free(cli_arguments *arguments) {
    for (char **word = arguments->words; word != NULL && *word != NULL; word++) free(*word);
    free((void *)arguments->words);
    free(arguments->settings);
    free(arguments->refreshes);
    free((void *)arguments->operands);
}
