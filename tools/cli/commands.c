#include "commands.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef HEADRACE_MIMALLOC
#include <mimalloc.h>
#endif

#include "help.h"
#include "init.h"
#include "progress.h"
#include "project.h"
#include "python.h"
#include "screen.h"
#include "watcher.h"
#include "web/server.h"

typedef struct host_state {
    cli_python_loader loader;
    web_server *server; /* NULL without --http. */
    bool is_query;
    bool stopped_early;      /* By a signal, before the flows of `run` were started. */
    atomic_int output_error; /* The errno of the first write to standard output that failed. */
} host_state;

static bool succeeded(hr_status status, const hr_error *err) {
    if (status == HR_OK) return true;
    char text[sizeof *err + 64];
    hr_error_format(err, text, sizeof text);
    hr_cli_say("error: %s", text);
    return false;
}

static void report_output_error(int error) {
    hr_cli_say("error: cannot write to standard output: %s", strerror(error));
}

/* A reader that has seen enough, such as `head`, is no failure. */
static bool print_text(const char *text) {
    const int error = hr_cli_print(text, strlen(text));
    if (error == 0 || error == EPIPE) return true;
    report_output_error(error);
    return false;
}

static bool print_rows(void *context, const char *text, size_t size) {
    host_state *host = context;
    const int error = hr_cli_print(text, size);
    if (error == 0) return true;
    const bool is_first = atomic_exchange(&host->output_error, error) == 0;
    /* A pipeline's rows are owed to their sink, but a query's reader may leave. */
    if (is_first && !(host->is_query && error == EPIPE)) report_output_error(error);
    return false;
}

static void log_message(void *context, hr_log_level level, const char *message) {
    static const char *const prefixes[] = {
        [HR_LOG_NOTICE] = "", [HR_LOG_WARNING] = "warning: ", [HR_LOG_ERROR] = "error: "};
    host_state *host = context;
    if (host->is_query && (level == HR_LOG_NOTICE || atomic_load(&host->output_error) != 0)) return;
    hr_cli_say("%s%s", prefixes[level], message);
}

static void report_unreadable(const char *path, int error) {
    const char *equals = strchr(path, '=');
    if (equals != NULL && error == ENOENT) /* Likely a stray setting, whose value may be secret. */
        hr_cli_say("error: cannot read \"%.*s=...\": %s\nhint: Each setting needs its own --conf.",
                   (int)(equals - path), path, strerror(error));
    else
        hr_cli_say("error: cannot read \"%s\": %s", path, strerror(error));
}

/* The contents of a file, or of standard input for "-". NULL, after a message, on failure. */
static char *read_sql(const char *path, size_t *size) {
    const bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    if (file == NULL) {
        report_unreadable(path, errno);
        return NULL;
    }
    /* One byte over the limit is enough for the engine to refuse the text. */
    char *sql = malloc(HR_MAX_SQL_BYTES + 1);
    if (sql != NULL) *size = fread(sql, 1, HR_MAX_SQL_BYTES + 1, file);
    if (sql == NULL || ferror(file)) {
        report_unreadable(path, errno);
        free(sql);
        sql = NULL;
    }
    if (!is_stdin) (void)fclose(file);
    return sql;
}

static hr_status apply_setting(hr_engine *engine, const cli_setting *setting, const char *spec,
                               hr_error *err) {
    const hr_status status = hr_engine_set(engine, setting->key, setting->value, err);
    if (status != HR_OK && setting->line != 0) {
        (void)snprintf(err->file, sizeof err->file, "%s", spec);
        err->line = setting->line;
        err->column = setting->column;
    }
    return status;
}

static hr_status configure(hr_engine *engine, const cli_arguments *arguments, hr_error *err) {
    hr_status status = HR_OK;
    const char *event_loop = getenv("HEADRACE_EVENT_LOOP");
    if (event_loop != NULL && *event_loop != '\0')
        status = hr_engine_set(engine, "headrace.eventLoop", event_loop, err);
    for (size_t i = 0; status == HR_OK && i < arguments->setting_count; i++)
        status = apply_setting(engine, &arguments->settings[i], arguments->spec, err);
    if (status == HR_OK && arguments->storage != NULL)
        status = hr_engine_set(engine, "headrace.storage", arguments->storage, err);
    return status;
}

static hr_print_format row_format(const cli_arguments *arguments) {
    if (arguments->has_format) return arguments->format;
    return isatty(STDOUT_FILENO) ? HR_PRINT_TABLE : HR_PRINT_JSON;
}

static bool declare_query(hr_engine *engine, const cli_arguments *arguments) {
    const hr_print_format format = row_format(arguments);
    hr_error err;
    const char *query = arguments->operands[0];
    size_t size = strlen(query);
    char *piped = NULL;
    if (strcmp(query, "-") == 0) query = piped = read_sql("-", &size);
    const bool declared =
        query != NULL && succeeded(hr_engine_query(engine, query, size, format, &err), &err);
    free(piped);
    return declared;
}

static bool declare_sql(hr_engine *engine, const char *path) {
    const char *name = strcmp(path, "-") == 0 ? "stdin" : path;
    hr_error err;
    size_t size = 0;
    char *sql = read_sql(path, &size);
    const bool declared =
        sql != NULL && succeeded(hr_engine_declare(engine, name, sql, size, &err), &err);
    free(sql);
    return declared;
}

static bool declare_python(cli_python_files *files, cli_command command, host_state *host) {
    files->signal_pipe = hr_cli_start_watcher(false);
    if (files->signal_pipe < 0) return false;
    const cli_load outcome = host->loader(files);
    if (command == COMMAND_RUN) {
        hr_cli_catch_signals();
    } else { /* As with SQL files, a signal now simply ends the process. */
        (void)signal(SIGINT, SIG_DFL);
        (void)signal(SIGTERM, SIG_DFL);
    }
    if (outcome == LOAD_INTERRUPTED) {
        hr_cli_say("stopped while the Python files were loading");
        host->stopped_early = command == COMMAND_RUN;
    }
    return outcome == LOAD_DONE;
}

/* The SQL files go first, so that Python can ask for the columns of their datasets. */
static bool declare_files(hr_engine *engine, const cli_arguments *arguments, host_state *host) {
    const char **paths = (const char **)calloc(arguments->file_count + 1, sizeof *paths);
    if (paths == NULL) return hr_cli_out_of_memory();
    cli_python_files python = {.engine = engine,
                               .paths = paths,
                               .settings = arguments->settings,
                               .setting_count = arguments->setting_count,
                               .project_folder = arguments->project_folder};
    bool declared = true;
    for (size_t i = 0; declared && i < arguments->file_count; i++) {
        const char *path = arguments->files[i];
        if (!hr_cli_is_python_file(path)) {
            declared = declare_sql(engine, path);
        } else if (access(path, R_OK) == 0) {
            paths[python.path_count++] = path;
        } else {
            report_unreadable(path, errno);
            declared = false;
        }
    }
    if (declared && python.path_count > 0)
        declared = declare_python(&python, arguments->command, host);
    free((void *)paths);
    return declared;
}

static bool declare_run(hr_engine *engine, const cli_arguments *arguments, host_state *host) {
    hr_error err;
    hr_status status = HR_OK;
    /* Python asks for columns as it declares, and must not see schemas that will be forgotten. */
    for (size_t i = 0; status == HR_OK && i < arguments->refresh_count; i++)
        if (arguments->refreshes[i].is_full)
            status = hr_engine_foresee_full_refresh(engine, arguments->refreshes[i].name, &err);
    if (!succeeded(status, &err) || !declare_files(engine, arguments, host)) return false;
    for (size_t i = 0; status == HR_OK && i < arguments->refresh_count; i++)
        status = hr_engine_refresh(engine, arguments->refreshes[i].name,
                                   arguments->refreshes[i].is_full, &err);
    return succeeded(status, &err);
}

static bool dry_run(hr_engine *engine) {
    hr_error err;
    if (!succeeded(hr_engine_check(engine, &err), &err)) return false;
    const size_t flows = hr_engine_flow_count(engine);
    char text[64];
    (void)snprintf(text, sizeof text, "the pipeline is valid: %zu flow%s\n", flows,
                   flows == 1 ? "" : "s");
    return print_text(text);
}

static bool explain(hr_engine *engine) {
    hr_error err;
    const char *text = NULL;
    return succeeded(hr_engine_explain(engine, &text, &err), &err) && print_text(text);
}

static bool run_flows(hr_engine *engine, host_state *host) {
    hr_error err;
    if (hr_cli_start_watcher(host->is_query) < 0) return false;
    hr_cli_catch_signals();
    hr_cli_watch(engine); /* Validation may wait for a schema registry. */
    if (host->server != NULL) {
        if (!succeeded(hr_engine_validate(engine, &err), &err)) return false;
        hr_web_show(host->server, engine);
    }
    if (!succeeded(hr_engine_start(engine, &err), &err)) return false;
    if (host->is_query) {
        hr_engine_wait(engine, -1);
        if (atomic_load(&host->output_error) == EPIPE) return true;
        hr_cli_report_losses(engine);
    } else {
        hr_cli_wait_with_progress(engine);
        hr_cli_report_flows(engine);
    }
    return hr_engine_result(engine, &err) == HR_OK; /* The engine has logged each failure. */
}

/* The server comes first: a port in use stops everything, and slow files still look alive. */
static bool open_server(const cli_arguments *arguments, host_state *host) {
    hr_error err;
    if (!succeeded(hr_web_open(&arguments->http, arguments->http_shows_data, &host->server, &err),
                   &err))
        return false;
    hr_cli_say("serving %s", hr_web_url(host->server));
    return true;
}

static bool run_pipeline(hr_engine *engine, const cli_arguments *arguments, host_state *host) {
    if (arguments->has_http && !open_server(arguments, host)) return false;
    return declare_run(engine, arguments, host) && run_flows(engine, host);
}

static bool show_status(hr_engine *engine, const cli_arguments *arguments) {
    hr_error err;
    const char *text = "";
    const hr_status status = hr_engine_status(
        engine, arguments->has_format ? arguments->format : HR_PRINT_TABLE, &text, &err);
    return print_text(text) && succeeded(status, &err);
}

static bool show_state(hr_engine *engine, const cli_arguments *arguments, host_state *host) {
    hr_error err;
    bool has_state = false;
    const hr_status status = hr_engine_query_state(engine, arguments->operands[0],
                                                   row_format(arguments), &has_state, &err);
    host->is_query = true; /* Only now, so that a notice of why there is no state is shown. */
    return succeeded(status, &err) && (!has_state || run_flows(engine, host));
}

static bool perform(hr_engine *engine, const cli_arguments *arguments, host_state *host) {
    hr_error err;
    const char *const *operands = arguments->operands;
    switch (arguments->command) {
    case COMMAND_SQL: return declare_query(engine, arguments) && run_flows(engine, host);
    case COMMAND_DRY_RUN: return declare_run(engine, arguments, host) && dry_run(engine);
    case COMMAND_EXPLAIN: return declare_files(engine, arguments, host) && explain(engine);
    case COMMAND_STATUS: return show_status(engine, arguments);
    case COMMAND_STATE: return show_state(engine, arguments, host);
    case COMMAND_PRUNE:
        return declare_files(engine, arguments, host) &&
               succeeded(hr_engine_prune(engine, &err), &err);
    case COMMAND_RESET:
        return declare_files(engine, arguments, host) &&
               succeeded(hr_engine_reset(engine, operands[0], &err), &err);
    default: return run_pipeline(engine, arguments, host);
    }
}

/* The engine reads the value, but a bad one is a mistake on the command line. */
static int pass_option(hr_engine *engine, const char *key, const char *value, const char *refusal) {
    hr_error err;
    const hr_status status = value != NULL ? hr_engine_set(engine, key, value, &err) : HR_OK;
    if (status != HR_ERR_QUERY) return succeeded(status, &err) ? STATUS_DONE : STATUS_FAILED;
    hr_cli_say("error: %s", refusal);
    return STATUS_USAGE;
}

/* Each shard of each flow has Kafka clients of its own, so a few flows pass the usual 1,024. */
static void allow_all_descriptors(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int run_command(const cli_arguments *arguments, cli_python_loader loader) {
#ifdef HEADRACE_MIMALLOC
    static const hr_allocator allocator = {mi_malloc, mi_realloc, mi_free};
    hr_set_allocator(&allocator);
#endif
    static const hr_module modules[] = {hr_register_operators, hr_register_io};
    host_state host = {.loader = loader, .is_query = arguments->command == COMMAND_SQL};
    const hr_engine_config config = {
        .modules = modules,
        .module_count = sizeof modules / sizeof modules[0],
        .host = {.context = &host, .log = log_message, .print = print_rows},
        .workers = arguments->workers,
        .continuous = arguments->continuous,
    };
    if (arguments->group != NULL) allow_all_descriptors();
    hr_error err;
    hr_engine *engine = NULL;
    if (!succeeded(hr_engine_open(&config, &engine, &err), &err)) return STATUS_FAILED;
    int status = succeeded(configure(engine, arguments, &err), &err) ? STATUS_DONE : STATUS_FAILED;
    if (status == STATUS_DONE)
        status = pass_option(
            engine, "headrace.memoryLimit", arguments->memory_limit,
            "--memory-limit takes a size above 0\nhint: Write, for example, 512m or 2g.");
    if (status == STATUS_DONE)
        status = pass_option(engine, "headrace.group", arguments->group,
                             "--group takes a name\nhint: Use 1 to 100 letters, digits, dots, "
                             "underscores and hyphens.");
    if (status == STATUS_DONE && !perform(engine, arguments, &host) && !host.stopped_early)
        status = STATUS_FAILED;
    hr_web_close(host.server);
    hr_cli_close_engine(engine);
    return status;
}

static bool has_python_file(const cli_arguments *arguments) {
    for (size_t i = 0; i < arguments->file_count; i++)
        if (hr_cli_is_python_file(arguments->files[i])) return true;
    return false;
}

static int run_in_project(int argc, char **argv, cli_arguments *arguments,
                          cli_python_loader loader) {
    cli_project project = {0};
    int status = hr_cli_project_apply(arguments, &project);
    if (status == STATUS_DONE && loader == NULL && has_python_file(arguments)) {
        hr_cli_become_python(argc, argv);
        status = STATUS_FAILED;
    }
    if (status == STATUS_DONE) status = run_command(arguments, loader);
    hr_cli_project_free(&project);
    return status;
}

static int dispatch(int argc, char **argv, cli_arguments *arguments, cli_python_loader loader) {
    bool done = false;
    if (arguments->help) {
        done = print_text(hr_cli_help(arguments->command));
    } else if (arguments->version) {
        done = print_text("headrace ") && print_text(hr_version()) && print_text("\n");
    } else if (arguments->command == COMMAND_NONE) {
        hr_cli_say("%s\nerror: no command was given", hr_cli_help(COMMAND_NONE));
        return STATUS_USAGE;
    } else if (arguments->command == COMMAND_INIT) {
        done = hr_cli_init(arguments->name);
    } else {
        return run_in_project(argc, argv, arguments, loader);
    }
    return done ? STATUS_DONE : STATUS_FAILED;
}

int hr_cli_main(int argc, char **argv, cli_python_loader loader) {
    (void)signal(SIGPIPE, SIG_IGN);
    hr_cli_screen_init();
    cli_arguments arguments = {0};
    int status = hr_cli_arguments_read(argc, argv, &arguments);
    if (status == STATUS_DONE) status = dispatch(argc, argv, &arguments, loader);
    hr_cli_arguments_free(&arguments);
    return status;
}
