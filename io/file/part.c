#include "io/file/part.h"

#include <inttypes.h>

hr_status hr_part_name(hr_part_lane *lane, hr_error *err) {
    hr_buffer *path = &lane->current.path;
    path->size = 0;
    hr_buffer_printf(path, "%s-%" PRIu64 ".tmp", lane->stem, lane->part_count++);
    return hr_buffer_terminate(path) != NULL ? HR_OK : HR_FAIL_MEMORY(err);
}

void hr_part_seal(hr_part_lane *lane) {
    const hr_buffer spare_path = lane->sealed.path;
    lane->sealed = lane->current;
    lane->current = (hr_file_part){spare_path, .fd = -1};
}
