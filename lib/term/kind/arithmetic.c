/* I(x^2 / z), log(x) and their like: a number from each row's own numbers. */
#include <math.h>
#include <string.h>

#include "term/term.h"

static double operate(const char *name, double x, double y)
{
    switch (name[0]) {
    case '+':
        return x + y;
    case '-':
        return -x;
    case '*':
        return x * y;
    case '/':
        return x / y;
    case '^':
        return pow(x, y);
    case '<':
        return name[1] ? x <= y : x < y;
    case '>':
        return name[1] ? x >= y : x > y;
    case '=':
        return x == y;
    case '!':
        return x != y;
    default:
        return x;
    }
}

static bool apply(fm_scope *scope, const fm_call *call, const void *learnt, fm_value *out)
{
    static const struct {
        const char *name;
        double (*function)(double);
    } functions[] = {{"log", log},   {"log2", log2}, {"log10", log10}, {"log1p", log1p},
                     {"sqrt", sqrt}, {"exp", exp},   {"abs", fabs}};

    (void)learnt;
    const char *name = call->kind->name;
    const fm_column *first = call->argument[0].column, *second = call->argument[1].column;
    double (*function)(double) = NULL;
    for (size_t k = 0; k < FM_COUNT(functions); k++)
        if (strcmp(name, functions[k].name) == 0)
            function = functions[k].function;
    if (!fm_new_columns(scope, call, 1, out))
        return false;

    for (size_t i = 0; i < call->rows; i++) {
        const double x = first->number[i], y = second ? second->number[i] : 0;
        const double value = !function ? operate(name, x, y)
                             : second  ? function(x) / function(y) /* a logarithm's base */
                                       : function(x);
        const bool missing = isnan(x) || isnan(y);
        out->column->number[i] = missing ? NAN : value;
        if (missing || isfinite(value))
            continue;
        const bool by_second = second && name[0] == '/';
        return fm_fail(scope, "%s:%zu: %s has no finite value where %s is %.15g",
                       call->origin[i].file, call->origin[i].line, call->label,
                       (by_second ? second : first)->name, by_second ? y : x);
    }
    return true;
}

#define X                                                                                          \
    {                                                                                              \
        "x", FM_OF_NUMBERS, false                                                                  \
    }
#define OF_ONE(name)                                                                               \
    {                                                                                              \
        name, "one number", {X}, FM_OF_NUMBERS, .apply = apply                                     \
    }
#define OF_TWO(name)                                                                               \
    {                                                                                              \
        name, "two numbers", {X, X}, FM_OF_NUMBERS, .apply = apply                                 \
    }

const fm_term_kind fm_arithmetic_terms[] = {{"log",
                                             "a number, and perhaps a base",
                                             {X, {"base", FM_OF_NUMBERS, true}},
                                             FM_OF_NUMBERS,
                                             .apply = apply},
                                            OF_ONE("log2"),
                                            OF_ONE("log10"),
                                            OF_ONE("log1p"),
                                            OF_ONE("sqrt"),
                                            OF_ONE("exp"),
                                            OF_ONE("abs"),
                                            OF_ONE("I"),
                                            OF_ONE("-"),
                                            OF_TWO("+"),
                                            OF_TWO("*"),
                                            OF_TWO("/"),
                                            OF_TWO("^"),
                                            OF_TWO("<"),
                                            OF_TWO("<="),
                                            OF_TWO(">"),
                                            OF_TWO(">="),
                                            OF_TWO("=="),
                                            OF_TWO("!="),
                                            {0}};
