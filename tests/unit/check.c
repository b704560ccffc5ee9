#include "check.h"

#include <string.h>

void check_ok(hr_status status, const hr_error *err) {
    if (status != HR_OK) fail_msg("[%s] %s", err->error_class, err->message);
}

void check_contains(const char *text, const char *part) {
    if (strstr(text, part) == NULL) fail_msg("\"%s\" is not in \"%s\"", part, text);
}
