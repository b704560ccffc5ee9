/* header.c: decides which field of the schema each column of a CSV file is. */
#include <stdlib.h>
#include <strings.h>

#include "io/formats/csv/layout.h"
#include "io/formats/json/index.h"

/* A file's first record, set against the schema by name. */
typedef struct comparison {
    uint32_t *fields; /* For each column. */
    uint32_t matched_count;
    bool is_in_order;              /* Each column that matched is at its field's position. */
    const char *unknown, *missing; /* The first column and field without a partner, or NULL. */
} comparison;

static int by_name(const void *a, const void *b) {
    return strcasecmp((*(const hr_field *const *)a)->name, (*(const hr_field *const *)b)->name);
}

bool hr_csv_index_fields(hr_arena *arena, hr_csv_decoder *decoder) {
    const hr_type *type = decoder->type;
    uint32_t *fields = HR_ARENA_ARRAY(arena, uint32_t, type->field_count), count = 0;
    decoder->by_name = HR_ARENA_ARRAY(arena, const hr_field *, type->field_count);
    if (fields == NULL || decoder->by_name == NULL) return false;
    for (uint32_t i = 0; i < type->field_count; i++) {
        if (!hr_decode_is_data(&decoder->policy, i)) continue;
        decoder->by_name[count] = &type->fields[i];
        fields[count++] = i;
    }
    qsort((void *)decoder->by_name, count, sizeof(const hr_field *), by_name);
    decoder->plain = (hr_csv_layout){hr_csv_scanner_of(&decoder->options.dialect), count, fields};
    return true;
}

static bool compare(const hr_csv_decoder *decoder, const hr_csv_layout *file, hr_arena *arena,
                    comparison *out) {
    const hr_csv_layout *plain = &decoder->plain;
    const hr_field *schema = decoder->type->fields;
    *out = (comparison){HR_ARENA_ARRAY(arena, uint32_t, file->width), .is_in_order = true};
    uint64_t *taken = hr_bitmap_new(arena, decoder->type->field_count, false);
    if (out->fields == NULL || taken == NULL) return false;
    for (uint32_t i = 0; i < file->width; i++) {
        const hr_field *key = &(hr_field){file->names[i]};
        const hr_field *const *found =
            (const hr_field *const *)bsearch((const void *)&key, (const void *)decoder->by_name,
                                             plain->width, sizeof(const hr_field *), by_name);
        const uint32_t field = found != NULL ? (uint32_t)(*found - schema) : HR_NO_FIELD;
        if (field == HR_NO_FIELD || hr_bit(taken, field)) {
            out->fields[i] = HR_NO_FIELD;
            if (out->unknown == NULL) out->unknown = file->names[i];
            continue;
        }
        out->fields[i] = field;
        hr_bit_set(taken, field);
        out->matched_count++;
        out->is_in_order &= i < plain->width && plain->fields[i] == field;
    }
    for (uint32_t i = 0; i < plain->width && out->missing == NULL; i++)
        if (!hr_bit(taken, plain->fields[i])) out->missing = schema[plain->fields[i]].name;
    return true;
}

static hr_status check_separator(const hr_csv_decoder *decoder, const hr_csv_opening *opening,
                                 const comparison *names, hr_error *err) {
    const hr_csv_options *options = &decoder->options;
    const uint32_t width = opening->layout.width, wanted = decoder->plain.width;
    if (names->matched_count > 0) return HR_OK;
    if (width == 1 && options->has_header && (wanted > 1 || !options->has_separator))
        return hr_csv_check_separator(opening, 0, err);
    return width == wanted ? HR_OK : hr_csv_check_separator(opening, wanted, err);
}

static hr_status refuse_header(const comparison *names, hr_error *err) {
    (void)HR_FAIL(err, HR_ERR_DATA, "its header has no column \"%s\"", names->missing);
    if (names->unknown != NULL)
        hr_error_suffix(err, ", and has \"%s\", which the schema lacks", names->unknown);
    if (names->matched_count == 0)
        return hr_error_hint(err, "To pass over lines above the header, set skipRows. To read the "
                                  "columns by position, set enforceSchema => true.");
    return hr_error_hint(err, "To read the columns by position, set enforceSchema => true. To read "
                              "them by name and keep the others, set rescuedDataColumn.");
}

/* Gives `layout`, which is the file's own so far, its fields. */
static hr_status match_header(const hr_csv_decoder *decoder, const comparison *names,
                              hr_arena *arena, hr_csv_layout *layout, const char **warning,
                              hr_error *err) {
    const hr_csv_matching matching = decoder->options.matching;
    const bool rescues = decoder->policy.rescued_field != HR_NO_FIELD;
    if (matching == HR_CSV_BY_NAME && names->missing != NULL) return refuse_header(names, err);
    const bool is_renamed = names->missing != NULL && names->is_in_order &&
                            layout->width == decoder->plain.width && !rescues;
    if (matching == HR_CSV_BY_POSITION || is_renamed) {
        *layout = (hr_csv_layout){layout->scanner, decoder->plain.width, decoder->plain.fields};
        if (matching != HR_CSV_BY_POSITION)
            *warning = hr_arena_printf(arena,
                                       "has \"%s\" where the schema has \"%s\", so it is read by "
                                       "position; enforceSchema => true says that this is meant",
                                       names->unknown, names->missing);
        return HR_OK;
    }
    layout->fields = names->fields;
    if (names->missing == NULL || (rescues && names->matched_count > 0)) return HR_OK;
    if (names->unknown != NULL && !rescues) return refuse_header(names, err);
    *warning = hr_arena_printf(arena, "has no column \"%s\" in its header, so that is NULL",
                               names->missing);
    return HR_OK;
}

/* A spreadsheet pads a title with empty fields, which are then named by their positions. */
static bool is_title(const hr_csv_layout *file) {
    for (uint32_t i = 1; i < file->width; i++)
        if (strncmp(file->names[i], "_c", 2) != 0) return false;
    return file->width > 2 && strncmp(file->names[0], "_c", 2) != 0;
}

/* The text may stop in the middle of a character. */
static bool has_invalid_text(hr_text text) {
    while (text.size > 0 && (uint8_t)text.data[text.size - 1] >= 0x80) text.size--;
    return !hr_json_is_utf8(text);
}

hr_status hr_csv_read_head(const hr_csv_decoder *decoder, hr_text text, bool is_final,
                           hr_arena *arena, hr_csv_head *out, hr_error *err) {
    *out = (hr_csv_head){0};
    hr_csv_opening opening;
    HR_TRY(hr_csv_read_opening(&decoder->options, text, is_final, arena, &opening, err));
    if (!opening.is_complete) return HR_OK;
    comparison names;
    hr_csv_layout *layout = HR_ARENA_NEW(arena, hr_csv_layout, 1);
    if (layout == NULL || !compare(decoder, &opening.layout, arena, &names))
        return HR_FAIL_MEMORY(err);
    *layout = opening.layout;
    if (layout->width > 0) HR_TRY(check_separator(decoder, &opening, &names, err));
    const bool is_data = decoder->options.guesses_header && names.matched_count == 0;
    if (layout->width > 0 && is_data) opening.size = (size_t)(opening.first.data - text.data);
    if (layout->width > 0 && decoder->options.has_header && !is_data) {
        HR_TRY(match_header(decoder, &names, arena, layout, &out->warning, err));
        if (is_title(&opening.layout))
            out->warning = "has a header that names only its first column; if that is a title, "
                           "skipRows passes over it";
    } else {
        *layout = (hr_csv_layout){layout->scanner, decoder->plain.width, decoder->plain.fields};
        /* Empty fields would pass for the names _c0, _c1 and so on. */
        if (names.missing == NULL && strncmp(decoder->type->fields[0].name, "_c", 2) != 0)
            out->warning = "starts with the names of the columns, which are read as a record; "
                           "header => true passes over them";
    }
    if (has_invalid_text(text))
        out->warning = "is not valid UTF-8; the bytes that are not become U+FFFD";
    out->layout = layout;
    out->size = opening.size;
    return arena->failed ? HR_FAIL_MEMORY(err) : HR_OK;
}
