#include "io/formats/rescue.h"

#include "io/formats/json/text.h"

void hr_rescue_string(hr_buffer *out, const char *key, hr_text value) {
    hr_buffer_char(out, ',');
    hr_json_quote(out, hr_text_of(key));
    hr_buffer_char(out, ':');
    hr_json_quote(out, value);
}

bool hr_rescue_end_object(hr_buffer *out, size_t start) {
    if (out->size <= start) return false;
    out->data[start] = '{';
    hr_buffer_char(out, '}');
    return true;
}

void hr_rescue_end_row(hr_builder *column, size_t start, const char *file_path) {
    if (column->bytes.size > start && file_path != NULL)
        hr_rescue_string(&column->bytes, "_file_path", hr_text_of(file_path));
    if (hr_rescue_end_object(&column->bytes, start))
        hr_builder_end_bytes(column);
    else
        hr_builder_null(column);
}
