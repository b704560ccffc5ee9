#include <simdjson.h>

#include <algorithm>
#include <memory>
#include <new>

extern "C" {
#include "io/formats/json/index.h"
}

/* The public DOM and On-Demand parsers cannot go on after a bad document in a stream, and start
 * over for each small one at four times the cost. Both are built on the class used here. */
struct hr_json_index {
    std::unique_ptr<simdjson::internal::dom_parser_implementation> parser;
    size_t capacity = 0;
};

hr_json_index *hr_json_index_new(void) { return new (std::nothrow) hr_json_index; }

void hr_json_index_free(hr_json_index *index) { delete index; }

hr_status hr_json_index_tokens(hr_json_index *index, hr_text text, const uint32_t **tokens) {
    const size_t needed = text.size + HR_JSON_LOOKAHEAD;
    if (needed > index->capacity) {
        const size_t capacity = needed + needed / 2;
        index->capacity = 0;
        if (simdjson::get_active_implementation()->create_dom_parser_implementation(
                capacity, 1, index->parser) != simdjson::SUCCESS)
            return HR_ERR_MEMORY;
        index->capacity = capacity;
    }
    auto &parser = *index->parser;
    if (parser.stage1(reinterpret_cast<const uint8_t *>(text.data), text.size,
                      simdjson::stage1_mode::regular) != simdjson::SUCCESS)
        return HR_ERR_DATA;
    std::fill_n(&parser.structural_indexes[parser.n_structural_indexes], HR_JSON_LOOKAHEAD,
                static_cast<uint32_t>(text.size));
    *tokens = parser.structural_indexes.get();
    return HR_OK;
}

bool hr_json_is_utf8(hr_text text) { return simdjson::validate_utf8(text.data, text.size); }
