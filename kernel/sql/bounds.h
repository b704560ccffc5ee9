/* bounds.h: how large a statement may be. Each bounds a recursion or the time to an answer. */
#pragma once

#include "kernel/base/error.h"

#define HR_SQL_MAX_TOKENS 1000000  /* In one statement. */
#define HR_SQL_MAX_DEPTH 256       /* Of an expression as written. */
#define HR_SQL_MAX_SUBQUERIES 64   /* Inside one another, with views written out. */
#define HR_SQL_MAX_VIEW_READS 1000 /* In one query, with views written out. */
#define HR_SQL_MAX_TABLES 4000     /* After FROM in one query, with views and WITH written out. */
#define HR_SQL_MAX_JOINS 64        /* After one FROM. */
#define HR_SQL_MAX_SET_OPERATIONS 200 /* In a row. */
#define HR_SQL_MAX_COLUMNS 10000      /* Of a SELECT list, a row of VALUES or a struct type. */
#define HR_SQL_MAX_KEYS 1000          /* Of GROUP BY. */
#define HR_SQL_MAX_GROUPING_SETS 4096
#define HR_SQL_MAX_STEPS 256 /* Projections, filters and so on, above one source, as bound. */
/* Of an expression once casts are added and aliases are written out. */
#define HR_SQL_MAX_BOUND_DEPTH 512
/* Visits to the parts of expressions and types, by the binder and again by the optimiser. */
#define HR_SQL_MAX_WORK 4000000

static inline hr_status hr_sql_too_complex(hr_error *err, hr_place place) {
    hr_error_set(err, HR_ERR_QUERY, place, "QUERY_TOO_COMPLEX",
                 "the query is too large or too deep once its aliases are written out");
    hr_error_hint(err, "Compute a value that is used many times in a subquery.");
    return HR_ERR_QUERY;
}
