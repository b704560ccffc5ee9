#include "kernel/pipeline/inspect.h"

#define MOST_ATTEMPTS 100

static void note_damage(void *context, HR_UNUSED hr_log_level level, const char *message) {
    (void)HR_FAIL(context, HR_ERR_CHECKPOINT, "%s", message);
}

static hr_status attempt(hr_disk *disk, const char *folder, hr_inspector inspector, void *context,
                         hr_inspection *out, hr_error *err) {
    hr_store_close(out->store);
    *out = (hr_inspection){.host = {&out->damage, note_damage}};
    HR_TRY(hr_store_open(disk, folder, HR_STORE_ALL, &out->host, &out->store, err));
    return inspector == NULL ? HR_OK : inspector(context, out->store, err);
}

/* Every checkpoint changes the names in the folder. So trouble only counts if they stood still. */
hr_status hr_inspect(hr_disk *disk, const char *folder, hr_inspector inspector, void *context,
                     hr_inspection *out, hr_error *err) {
    hr_buffer before = {0}, after = {0};
    hr_error failure;
    hr_status status = HR_OK;
    *out = (hr_inspection){0};
    for (int attempts = 0; attempts < MOST_ATTEMPTS; attempts++) {
        before.size = after.size = 0;
        status = hr_disk_list(disk, folder, &before, &failure);
        if (status == HR_OK) status = attempt(disk, folder, inspector, context, out, &failure);
        if ((status == HR_OK && out->damage.status == HR_OK) || status == HR_ERR_MEMORY) break;
        if (hr_disk_list(disk, folder, &after, &(hr_error){0}) != HR_OK ||
            hr_text_equal(hr_buffer_text(&before), hr_buffer_text(&after)))
            break;
    }
    hr_buffer_free(&before);
    hr_buffer_free(&after);
    if (status == HR_OK) return HR_OK;
    hr_store_close(out->store);
    out->store = NULL;
    *err = failure;
    return status;
}
