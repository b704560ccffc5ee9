/* parse_time_unit.c: the calls whose first argument is a bare unit, as in dateadd(DAY, 1, t). */
#include <strings.h>

#include "kernel/sql/parser.h"

hr_ast *hr_parse_time_unit(hr_parser *parser, hr_ast *call) {
    static const struct {
        const char *written, *function;
    } forms[] = {{"timestampadd", "timestampadd"}, {"dateadd", "timestampadd"},
                 {"date_add", "timestampadd"},     {"timestampdiff", "timestampdiff"},
                 {"datediff", "timestampdiff"},    {"date_diff", "timestampdiff"},
                 {"timediff", "timestampdiff"}};
    for (size_t i = 0; call != NULL && call->args.count == 3 && i < HR_COUNT_OF(forms); i++) {
        if (strcasecmp(call->name, forms[i].written) != 0) continue;
        const hr_ast *unit = call->args.items[0];
        if (unit->kind != HR_AST_NAME || unit->path.count != 1)
            return hr_parser_fail(parser, unit->place, "INVALID_PARAMETER_VALUE.DATETIME_UNIT",
                                  "the unit of \"%s\" is a word without quotes, such as DAY",
                                  forms[i].written);
        const hr_name word = unit->path.items[0];
        call->name = forms[i].function;
        call->args.items[0] = hr_ast_string(
            parser, &(hr_token){.text = word.text, .size = strlen(word.text), .place = word.place});
        break;
    }
    return parser->failed ? NULL : call;
}
