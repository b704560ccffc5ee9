/* interpose.h: for the definitions that take a library's place under ThreadSanitizer. */
#pragma once

#define INTERPOSED __attribute__((visibility("default")))

// NOLINTBEGIN(bugprone-reserved-identifier)
/* From <sanitizer/tsan_interface.h>, which the pinned clang-tidy comes without. */
void __tsan_acquire(void *address);
void __tsan_release(void *address);
// NOLINTEND(bugprone-reserved-identifier)
