/* window_functions.c: the functions that number the rows of a partition, or pick one of them. */
#include "kernel/plan/coerce.h"
#include "operators/functions/functions.h"
#include "operators/functions/loops.h"
#include "operators/order/over.h"

enum { ROW_NUMBER, RANK, DENSE_RANK, NTILE, PERCENT_RANK, CUME_DIST, LAG, LEAD, NTH, FIRST, LAST };

/* The function's one constant argument, which the bind leaves in the call's `index`. */
static int64_t setting(const hr_expr *call) { return (int32_t)call->index; }

/* The first `size % count` tiles have one row more than the rest. */
static uint32_t tile_of(uint32_t position, uint32_t size, uint32_t count) {
    const uint32_t rows = size / count, in_larger = size % count * (rows + 1);
    return position < in_larger ? position / (rows + 1)
                                : size % count + (position - in_larger) / HR_MAX(rows, 1);
}

static const hr_column *number_rows(const hr_chunk *chunk, const hr_expr *call) {
    void *values;
    const hr_column *column =
        hr_column_new(chunk->arena, call->type, chunk->batch.rows, NULL, &values);
    if (column == NULL) return NULL;
    uint32_t *numbers = values;
    double *fractions = values;
    const int variant = call->function->variant;
    const uint32_t tiles = (uint32_t)setting(call);
    for (uint32_t row = 0; row < chunk->batch.rows; row++) {
        const uint32_t start = chunk->partitions[row].start,
                       size = chunk->partitions[row].end - start;
        const hr_span peers = chunk->peers[row];
        switch (variant) {
        case ROW_NUMBER: numbers[row] = row - start + 1; break;
        case RANK: numbers[row] = peers.start - start + 1; break;
        case DENSE_RANK:
            numbers[row] = row == start ? 1 : numbers[row - 1] + (row == peers.start);
            break;
        case NTILE: numbers[row] = tile_of(row - start, size, tiles) + 1; break;
        case PERCENT_RANK:
            fractions[row] = (double)(peers.start - start) / HR_MAX(size - 1, 1);
            break;
        default: fractions[row] = (double)(peers.end - start) / size;
        }
    }
    return column;
}

/* The rows that may be picked. Both arrays are NULL if all may. */
typedef struct candidates {
    uint32_t *rows;
    uint32_t *before; /* How many of them come before each row, and before the end. */
} candidates;

static bool find_candidates(hr_arena *arena, const hr_column *values, candidates *out) {
    if (values->validity == NULL) return true;
    out->rows = HR_ARENA_ARRAY(arena, uint32_t, values->length);
    out->before = HR_ARENA_NEW(arena, uint32_t, (size_t)values->length + 1);
    if (out->rows == NULL || out->before == NULL) return false;
    hr_mask_rows(values->validity, values->length, out->rows);
    for (uint32_t row = 0; row < values->length; row++)
        out->before[row + 1] = out->before[row] + hr_bit(values->validity, row);
    return true;
}

/* Counts from 1 at the span's start, or from -1 at its end. */
static uint32_t pick(candidates among, hr_span span, int64_t place) {
    if (among.rows != NULL) span = (hr_span){among.before[span.start], among.before[span.end]};
    const int64_t at = place > 0 ? span.start + place - 1 : span.end + place;
    if (at < span.start || at >= span.end) return HR_NULL_ROW;
    return among.rows != NULL ? among.rows[at] : (uint32_t)at;
}

static bool pick_neighbours(const hr_chunk *chunk, const hr_call *call, candidates among,
                            uint32_t *picks, hr_results *out) {
    const int64_t offset = setting(call->expr) * (call->expr->function->variant == LAG ? -1 : 1);
    const bool has_default = call->expr->arg_count == 3;
    for (uint32_t row = 0; row < call->rows; row++) {
        const hr_span all = chunk->partitions[row];
        picks[row] = offset == 0  ? row
                     : offset > 0 ? pick(among, (hr_span){row + 1, all.end}, offset)
                                  : pick(among, (hr_span){all.start, row}, offset);
        if (picks[row] == HR_NULL_ROW && has_default) picks[row] = call->rows + row;
    }
    if (has_default)
        out->values =
            hr_column_concat(chunk->arena, (const hr_column *[]){call->args[0], call->args[2]}, 2);
    return out->values != NULL;
}

bool hr_run_window_function(const hr_chunk *chunk, const hr_call *call, const hr_row_frame *frame,
                            hr_results *out) {
    const int variant = call->expr->function->variant;
    if (variant < LAG) return (out->values = number_rows(chunk, call->expr)) != NULL;
    uint32_t *picks = HR_ARENA_ARRAY(chunk->arena, uint32_t, call->rows);
    *out = (hr_results){call->args[0], picks};
    const bool ignores_nulls = frame->ignores_nulls || (variant >= FIRST && setting(call->expr));
    candidates among = {0};
    if (picks == NULL || (ignores_nulls && !find_candidates(chunk->arena, out->values, &among)))
        return false;
    if (variant < NTH) return pick_neighbours(chunk, call, among, picks, out);
    const hr_span *frames = hr_find_frames(chunk, frame);
    if (frames == NULL) return false;
    const int64_t place = variant == NTH ? setting(call->expr) : variant == FIRST ? 1 : -1;
    for (uint32_t row = 0; row < call->rows; row++) picks[row] = pick(among, frames[row], place);
    return true;
}

/* The argument, if it is there, is a constant of this type that is at least `least`. */
static hr_status bind_setting(hr_binding *binding, hr_expr *call, uint32_t arg, hr_type_id id,
                              int64_t least) {
    call->index = id == HR_INT; /* The default is 1, or false. */
    if (arg >= call->arg_count) return HR_OK;
    if (call->function->variant != NTILE && id == HR_INT)
        HR_TRY(hr_coerce_argument(binding, call, arg, hr_type_of(id)));
    const hr_expr *given = call->args[arg];
    const hr_column *value = NULL;
    if (given->type->id == id && hr_expr_is_constant(given))
        HR_TRY(hr_expr_constant(binding, given, "it", &value));
    if (value != NULL && hr_column_is_valid(value, 0)) {
        call->index =
            id == HR_INT ? (uint32_t)hr_column_integer(value, 0) : hr_column_bool(value, 0);
        if (setting(call) >= least) return HR_OK;
    }
    return HR_FAIL_QUERY(binding->err, given->place, "DATATYPE_MISMATCH",
                         "argument %u of this window function must be a constant %s%s", arg + 1,
                         id == HR_INT ? "INT" : "BOOLEAN", least == 1 ? " of 1 or more" : "");
}

static hr_status bind_number(hr_binding *binding, hr_expr *call) {
    HR_TRY(bind_setting(binding, call, 0, HR_INT, 1));
    const hr_type_id id = call->function->variant < PERCENT_RANK ? HR_INT : HR_DOUBLE;
    return hr_bind_kernel(binding, call, hr_type_of(id), HR_ARGS_NULLABLE, NULL);
}

static hr_status bind_pick(hr_binding *binding, hr_expr *call) {
    const int variant = call->function->variant;
    HR_TRY(bind_setting(binding, call, 1, variant >= FIRST ? HR_BOOLEAN : HR_INT,
                        variant == NTH ? 1 : INT32_MIN));
    const hr_type *type = call->args[0]->type;
    if (call->arg_count == 3) {
        if (type->id >= HR_ARRAY && call->args[2]->type->id == type->id)
            HR_TRY(hr_coerce_to(binding, &call->args[2], type));
        else
            HR_TRY(hr_coerce_argument(binding, call, 2, type));
    }
    return hr_bind_kernel(binding, call, type, HR_ARGS_NULLABLE, NULL);
}

/* They have no kernel, and the flag keeps anything from looking for one. */
const hr_function hr_window_functions[] = {
    {"row_number", 0, 0, bind_number, ROW_NUMBER, HR_VOLATILE, "row_number() OVER (...)",
     "The row's place in its partition, from 1."},
    {"rank", 0, 0, bind_number, RANK, HR_VOLATILE, "rank() OVER (...)",
     "The place of the first row that ties with this one."},
    {"dense_rank", 0, 0, bind_number, DENSE_RANK, HR_VOLATILE, "dense_rank() OVER (...)",
     "A rank without gaps after ties."},
    {"ntile", 0, 1, bind_number, NTILE, HR_VOLATILE, "ntile(n) OVER (...)",
     "Which of `n` nearly equal parts of the partition the row is in, from 1."},
    {"percent_rank", 0, 0, bind_number, PERCENT_RANK, HR_VOLATILE, "percent_rank() OVER (...)",
     "(rank - 1) / (rows - 1), or 0 for a single row."},
    {"cume_dist", 0, 0, bind_number, CUME_DIST, HR_VOLATILE, "cume_dist() OVER (...)",
     "The share of the partition's rows that come before this one or tie with it."},
    {"lag", 1, 3, bind_pick, LAG, HR_VOLATILE, "lag(a[, n[, default]]) OVER (...)",
     "`a` from `n` rows earlier, 1 unless given; `default` if there is no such row."},
    {"lead", 1, 3, bind_pick, LEAD, HR_VOLATILE, "lead(a[, n[, default]]) OVER (...)",
     "`a` from `n` rows later, 1 unless given; `default` if there is no such row."},
    {"nth_value", 2, 2, bind_pick, NTH, HR_VOLATILE, "nth_value(a, n) OVER (...)",
     "`a` from row `n` of the frame, counted from 1."},
    {"first_in_frame", 1, 2, bind_pick, FIRST, HR_VOLATILE},
    {"last_in_frame", 1, 2, bind_pick, LAST, HR_VOLATILE},
    {NULL},
};
