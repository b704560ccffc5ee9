/* fingerprint.c: tells whether the inputs of a batch have changed. */
#include "kernel/data/key.h"
#include "kernel/plan/connector.h"
#include "kernel/plan/node.h"

hr_status hr_fixed_fingerprint(HR_UNUSED const hr_pin_context *context, uint64_t *out,
                               HR_UNUSED hr_error *err) {
    *out = 0;
    return HR_OK;
}

hr_status hr_fingerprint_of(const hr_node *root, hr_pin_context context, uint64_t *out,
                            bool *is_known, hr_error *err) {
    if (root->second != NULL) HR_TRY(hr_fingerprint_of(root->second, context, out, is_known, err));
    if (root->input != NULL) return hr_fingerprint_of(root->input, context, out, is_known, err);
    const hr_source_vtable *source = root->scan.source;
    uint64_t own = 0;
    context.config = root->scan.config;
    *is_known &= source->fingerprint != NULL;
    if (source->fingerprint != NULL && source->fingerprint(&context, &own, err) != HR_OK)
        return hr_error_locate(err, root->place);
    *out = hr_key_hash_mix(*out, own);
    return HR_OK;
}
