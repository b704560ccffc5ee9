/* discovery.h: works out what a file source's options leave open, from the files. What it finds is
 * kept among the binding's memos, so that it is found only once. */
#pragma once

#include "io/file/format.h"

/* Sets `config->format` from the extensions. */
hr_status hr_file_discover_format(const hr_source_binding *binding, hr_file_source_config *config,
                                  hr_error *err);
/* Sets the binding's schema, and the `schema` and `columns` of `config`. */
hr_status hr_file_discover_columns(hr_source_binding *binding, const hr_option *options,
                                   hr_file_source_config *config, hr_error *err);
