/* engine.c: headrace.h, on a pipeline and its scheduler. */
#include <stdatomic.h>

#include "kernel/base/fiber.h"
#include "kernel/pipeline/callback.h"
#include "kernel/pipeline/draft.h"
#include "kernel/pipeline/graph_json.h"
#include "kernel/pipeline/hosted.h"
#include "kernel/pipeline/json_out.h"
#include "kernel/pipeline/redaction.h"
#include "kernel/pipeline/reset.h"
#include "kernel/pipeline/scheduler.h"
#include "kernel/pipeline/status.h"
#include "kernel/pipeline/stored_state.h"
#include "kernel/pipeline/upkeep.h"
#include "kernel/sql/host_function.h"

struct hr_engine {
    hr_redacting_host host;
    uint32_t workers;
    hr_registry registry;
    hr_pipeline pipeline;
    hr_draft draft;
    hr_buffer explanation, status;
    hr_stored_state *state;
    hr_scheduler *_Atomic scheduler; /* Set by validation. */
    atomic_bool is_stopping;
    bool is_validated; /* As it is now selected. */
    bool has_started;
};

static void return_to(hr_fibers *const *fibers) { (void)hr_fibers_enter(*fibers); }

/* Begins each call that gives a status. The caller may be a callback of a stepped engine, whose
 * fibers this call must neither start nor wait for. */
#define BEGIN_CALL(has_arguments) \
    HR_CHECK_CALL(has_arguments); \
    HR_UNUSED __attribute__((cleanup(return_to))) hr_fibers *const outer = hr_fibers_enter(NULL)

const char *hr_version(void) { return HR_VERSION; }

hr_status hr_engine_open(const hr_engine_config *config, hr_engine **out, hr_error *err) {
    BEGIN_CALL(config != NULL && out != NULL &&
               (config->modules != NULL || config->module_count == 0));
    if (config->workers > HR_MAX_WORKERS)
        return HR_FAIL(err, HR_ERR_USAGE, "an engine has at most %d workers", HR_MAX_WORKERS);
    hr_engine *engine = HR_NEW(hr_engine, 1);
    if (engine == NULL) return HR_FAIL_MEMORY(err);
    hr_redacting_host_init(&engine->host, config->host, &engine->pipeline);
    engine->workers = config->workers;
    engine->registry.is_stopping = &engine->is_stopping;
    engine->draft.pipeline = &engine->pipeline;
    hr_pipeline_init(&engine->pipeline, &engine->registry, &engine->host.base, config->continuous);
    for (size_t i = 0; i < config->module_count; i++) {
        const hr_status status = config->modules[i](&engine->registry, err);
        if (status != HR_OK) {
            hr_engine_close(engine);
            return status;
        }
    }
    *out = engine;
    return HR_OK;
}

void hr_engine_close(hr_engine *engine) {
    if (engine == NULL) return;
    hr_scheduler_free(engine->scheduler);
    hr_stored_state_free(engine->state);
    hr_buffer_free(&engine->explanation);
    hr_buffer_free(&engine->status);
    hr_draft_free(&engine->draft);
    hr_pipeline_free(&engine->pipeline);
    hr_registry_free(&engine->registry);
    hr_free(engine);
}

static hr_status check_open(const hr_engine *engine, hr_error *err) {
    if (engine->scheduler == NULL && !engine->pipeline.has_selection) return HR_OK;
    return HR_FAIL(err, HR_ERR_USAGE,
                   "the pipeline is already validated or refreshed, so it can't change");
}

hr_status hr_engine_set(hr_engine *engine, const char *key, const char *value, hr_error *err) {
    BEGIN_CALL(engine != NULL && key != NULL && value != NULL);
    HR_TRY(check_open(engine, err));
    return hr_pipeline_set(&engine->pipeline, key, value, err);
}

hr_status hr_engine_declare(hr_engine *engine, const char *file, const char *sql, size_t size,
                            hr_error *err) {
    BEGIN_CALL(engine != NULL && (sql != NULL || size == 0));
    HR_TRY(check_open(engine, err));
    return hr_pipeline_declare(&engine->pipeline, file != NULL ? file : "", (hr_text){sql, size},
                               err);
}

hr_status hr_engine_declare_callback(hr_engine *engine, const char *name, hr_sink_callback callback,
                                     void *context, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_open(engine, err));
    return hr_callback_declare(&engine->pipeline, name, callback, context, err);
}

hr_status hr_engine_declare_input(hr_engine *engine, const char *name, const char *columns,
                                  hr_appender **out, hr_error *err) {
    BEGIN_CALL(engine != NULL && out != NULL);
    HR_TRY(check_open(engine, err));
    return hr_hosted_declare_input(&engine->pipeline, name, columns, out, err);
}

hr_status hr_engine_declare_output(hr_engine *engine, const char *name, hr_output_callback callback,
                                   void *context, bool may_block, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_open(engine, err));
    return hr_hosted_declare_output(&engine->pipeline, name, callback, context, may_block, err);
}

hr_status hr_engine_add_source(hr_engine *engine, const hr_host_source *source, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_open(engine, err));
    return hr_hosted_add_source(&engine->pipeline, &engine->registry, source, err);
}

hr_status hr_engine_add_sink(hr_engine *engine, const hr_host_sink *sink, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_open(engine, err));
    return hr_hosted_add_sink(&engine->pipeline, &engine->registry, sink, err);
}

hr_status hr_engine_query(hr_engine *engine, const char *sql, size_t size, hr_print_format format,
                          hr_error *err) {
    BEGIN_CALL(engine != NULL && (sql != NULL || size == 0));
    HR_TRY(check_open(engine, err));
    return hr_pipeline_query(&engine->pipeline, (hr_text){sql, size}, format, err);
}

const char *hr_engine_setting(const hr_engine *engine, const char *key) {
    if (engine == NULL || key == NULL) return NULL;
    return hr_option_text(engine->pipeline.settings, key, NULL);
}

hr_status hr_engine_foresee_full_refresh(hr_engine *engine, const char *name, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_open(engine, err));
    return hr_draft_foresee(&engine->draft, name, err);
}

hr_status hr_engine_describe(hr_engine *engine, const char *sql, hr_description *out,
                             struct ArrowSchema *schema, hr_error *err) {
    BEGIN_CALL(engine != NULL && out != NULL);
    return hr_draft_describe(&engine->draft, engine->is_validated, sql, out, schema, err);
}

hr_status hr_engine_read_arrow(hr_engine *engine, const char *sql, hr_arrow_receiver receiver,
                               void *context, hr_error *err) {
    BEGIN_CALL(engine != NULL && receiver != NULL);
    return hr_draft_read(&engine->draft, engine->is_validated, engine->workers, sql, receiver,
                         context, err);
}

hr_status hr_engine_add_function(hr_engine *engine, const hr_host_function *function,
                                 hr_error *err) {
    BEGIN_CALL(engine != NULL);
    return hr_host_function_add(&engine->registry, function, err);
}

bool hr_engine_function_at(const hr_engine *engine, size_t index, hr_function_info *out) {
    return engine != NULL && out != NULL && hr_function_info_at(&engine->registry, index, out);
}

hr_status hr_engine_validate(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    if (engine->is_validated) return HR_OK;
    HR_TRY(hr_pipeline_validate(&engine->pipeline, err));
    engine->is_validated = engine->scheduler != NULL;
    if (engine->is_validated) return HR_OK;
    hr_scheduler *scheduler = hr_scheduler_new(&engine->pipeline);
    if (scheduler == NULL) return HR_FAIL_MEMORY(err);
    /* hr_engine_stop does these two the other way round, so one of them passes the stop on. */
    engine->scheduler = scheduler;
    engine->is_validated = true;
    if (engine->is_stopping) hr_scheduler_stop(scheduler);
    return HR_OK;
}

hr_status hr_engine_explain(hr_engine *engine, const char **text, hr_error *err) {
    BEGIN_CALL(engine != NULL && text != NULL);
    HR_TRY(hr_engine_validate(engine, err));
    if (engine->explanation.size == 0) {
        hr_pipeline_explain(&engine->pipeline, &engine->explanation);
        hr_pipeline_explain_group(&engine->pipeline, &engine->explanation);
    }
    *text = hr_buffer_terminate(&engine->explanation);
    return *text == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

static hr_status check_unstarted(const hr_engine *engine, hr_error *err) {
    return engine->has_started ? HR_FAIL(err, HR_ERR_USAGE, "the engine has already started")
                               : HR_OK;
}

static hr_status validate_unstarted(hr_engine *engine, hr_error *err) {
    HR_TRY(check_unstarted(engine, err));
    return hr_engine_validate(engine, err);
}

hr_status hr_engine_refresh(hr_engine *engine, const char *name, bool is_full, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(check_unstarted(engine, err));
    engine->is_validated = false;
    return hr_pipeline_select(&engine->pipeline, name, is_full, err);
}

hr_status hr_engine_prune(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(validate_unstarted(engine, err));
    return hr_pipeline_redact_error(&engine->pipeline, hr_upkeep_prune(&engine->pipeline, err),
                                    err);
}

hr_status hr_engine_check(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    HR_TRY(validate_unstarted(engine, err));
    return hr_pipeline_redact_error(
        &engine->pipeline, hr_agenda_check(hr_scheduler_agenda(engine->scheduler), err), err);
}

hr_status hr_engine_reset(hr_engine *engine, const char *flow, hr_error *err) {
    BEGIN_CALL(engine != NULL && flow != NULL);
    if (hr_pipeline_flow_count(&engine->pipeline) > 0) HR_TRY(validate_unstarted(engine, err));
    return hr_pipeline_redact_error(&engine->pipeline, hr_reset_flow(&engine->pipeline, flow, err),
                                    err);
}

hr_status hr_engine_status(hr_engine *engine, hr_print_format format, const char **text,
                           hr_error *err) {
    BEGIN_CALL(engine != NULL && text != NULL);
    hr_buffer_free(&engine->status);
    const hr_status status = hr_status_report(&engine->pipeline, format, &engine->status, err);
    if (status == HR_ERR_MEMORY || hr_buffer_terminate(&engine->status) == NULL)
        return HR_FAIL_MEMORY(err);
    *text = engine->status.data;
    return status;
}

hr_status hr_engine_query_state(hr_engine *engine, const char *flow, hr_print_format format,
                                bool *has_state, hr_error *err) {
    BEGIN_CALL(engine != NULL && flow != NULL && has_state != NULL);
    HR_TRY(check_open(engine, err));
    hr_stored_state *state = NULL;
    HR_TRY(hr_stored_state_load(&engine->pipeline, flow, &state, err));
    *has_state = state != NULL;
    if (state == NULL) return HR_OK;
    /* This fails if the engine has a query already. */
    const hr_status status =
        hr_pipeline_print(&engine->pipeline, hr_stored_state_scan(state), format, err);
    if (status == HR_OK)
        engine->state = state;
    else
        hr_stored_state_free(state);
    return status;
}

static hr_status start(hr_engine *engine, uint32_t workers, hr_error *err) {
    HR_TRY(validate_unstarted(engine, err));
    engine->has_started = true;
    return hr_pipeline_redact_error(&engine->pipeline,
                                    hr_scheduler_start(engine->scheduler, workers, err), err);
}

hr_status hr_engine_start(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    return start(engine, engine->workers, err);
}

hr_status hr_engine_start_stepped(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    return start(engine, HR_STEPPED, err);
}

static hr_scheduler *scheduler_of(const hr_engine *engine) {
    return engine == NULL ? NULL : engine->scheduler;
}

hr_step_result hr_engine_step(hr_engine *engine, int64_t timeout_us) {
    hr_scheduler *scheduler = scheduler_of(engine);
    return scheduler == NULL ? HR_STEP_ENDED : hr_scheduler_step(scheduler, timeout_us);
}

void hr_engine_stop(hr_engine *engine) {
    if (engine == NULL) return;
    engine->is_stopping = true;
    hr_scheduler *scheduler = scheduler_of(engine);
    if (scheduler != NULL) hr_scheduler_stop(scheduler);
}

bool hr_engine_wait(hr_engine *engine, int64_t timeout_ms) {
    const bool is_endless = timeout_ms < 0 || timeout_ms > HR_NEVER / HR_SECOND;
    hr_scheduler *scheduler = scheduler_of(engine);
    return scheduler == NULL ||
           hr_scheduler_wait(scheduler,
                             is_endless ? HR_NEVER : hr_now_us() + timeout_ms * HR_MILLISECOND);
}

hr_status hr_engine_result(hr_engine *engine, hr_error *err) {
    BEGIN_CALL(engine != NULL);
    hr_scheduler *scheduler = scheduler_of(engine);
    if (scheduler == NULL) return HR_OK;
    return hr_pipeline_redact_error(&engine->pipeline, hr_scheduler_result(scheduler, err), err);
}

size_t hr_engine_flow_count(const hr_engine *engine) {
    return scheduler_of(engine) == NULL ? 0 : hr_pipeline_flow_count(&engine->pipeline);
}

void hr_engine_flow_metrics(hr_engine *engine, size_t flow, hr_flow_metrics *out) {
    if (out == NULL) return;
    *out = (hr_flow_metrics){.watermark_us = HR_NO_WATERMARK};
    if (flow < hr_engine_flow_count(engine)) hr_scheduler_measure(engine->scheduler, flow, out);
}

static hr_status check_validated(const hr_engine *engine, hr_error *err) {
    return engine->scheduler != NULL ? HR_OK
                                     : HR_FAIL(err, HR_ERR_USAGE, "the pipeline is not validated");
}

hr_status hr_engine_report(hr_engine *engine, const hr_report **out, hr_error *err) {
    BEGIN_CALL(engine != NULL && out != NULL);
    HR_TRY(check_validated(engine, err));
    *out = hr_scheduler_report(engine->scheduler);
    return *out == NULL ? HR_FAIL_MEMORY(err) : HR_OK;
}

hr_status hr_engine_graph_json(hr_engine *engine, hr_json_receiver receiver, void *context,
                               hr_error *err) {
    BEGIN_CALL(engine != NULL && receiver != NULL);
    HR_TRY(check_validated(engine, err));
    hr_buffer json = {0};
    hr_pipeline_spell_graph(&engine->pipeline, &json);
    return hr_out_deliver(&json, receiver, context, err);
}

hr_status hr_engine_look_up(hr_engine *engine, const char *flow, const char *const *key,
                            size_t key_count, uint32_t timeout_ms, hr_json_receiver receiver,
                            void *context, hr_error *err) {
    BEGIN_CALL(engine != NULL && flow != NULL && (key != NULL || key_count == 0) &&
               receiver != NULL);
    HR_TRY(check_validated(engine, err));
    hr_buffer json = {0};
    const hr_status status = hr_scheduler_look_up(
        engine->scheduler, flow, (hr_look_up){key, key_count, timeout_ms}, &json, err);
    if (status == HR_OK) return hr_out_deliver(&json, receiver, context, err);
    hr_buffer_free(&json);
    return status;
}
