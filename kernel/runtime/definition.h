/* definition.h: what a manifest records of a flow's definition, and whether a flow that is defined
 * otherwise may go on from it. */
#pragma once

#include "kernel/runtime/flow.h"

/* Of a flow that has not run: no progress, and nothing defined. */
hr_manifest hr_manifest_blank(void);
/* Sets the parts of `manifest` that follow from `spec`, in `arena`. Layouts are left without lanes,
 * and sources without progress.
 */
hr_status hr_manifest_define(hr_arena *arena, const hr_flow_spec *spec, hr_manifest *manifest,
                             hr_error *err);
/* True if `stored` has positions for these kinds of sources. */
bool hr_manifest_has_sources(const hr_manifest *stored, const hr_flow_spec *spec);
/* Fails with HR_ERR_CHECKPOINT, naming the difference and the way out, unless the flow can go on.
 */
hr_status hr_manifest_match(const hr_store *store, const hr_flow_spec *spec, hr_error *err);
/* Makes such a failure of `err`, which names a difference. */
hr_status hr_manifest_explain_misfit(const hr_flow_spec *spec, hr_error *err);
