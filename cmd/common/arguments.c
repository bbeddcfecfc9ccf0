/* The arguments of options, and the operands. */
#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "io/labelled.h"
#include "io/number.h"
#include "io/table.h"

enum { MAX_STEPS = 1000 };

bool claim_input(fm_scope *scope, const char *path)
{
    static bool standard_input_taken;
    if (strcmp(path, "-") != 0)
        return true;
    if (standard_input_taken)
        return fm_misuse(scope, "two inputs are both standard input; name a file");
    if (isatty(STDIN_FILENO))
        fm_note(scope, "reading from the terminal");
    return standard_input_taken = true;
}

fm_source *open_input(fm_scope *scope, const char *path)
{
    return claim_input(scope, path) ? fm_source_open(scope, path) : NULL;
}

fm_source *open_operand(fm_scope *scope, const command *line, size_t index)
{
    return open_input(scope, index < line->operands ? line->operand[index] : "-");
}

bool option_count(fm_scope *scope, int letter, const char *argument, size_t least, size_t most,
                  size_t *out)
{
    errno = 0;
    *out = strtoull(argument, NULL, 10);
    const bool digits = *argument && !argument[strspn(argument, "0123456789")];
    return (digits && !errno && *out >= least && *out <= most) ||
           fm_misuse(scope, "-%c takes a whole number from %zu to %zu, not \"%s\"", letter, least,
                     most, argument);
}

bool option_level(fm_scope *scope, const char *argument, double *out)
{
    return (fm_parse_number(argument, out) && *out > 0 && *out < 1) ||
           fm_misuse(scope, "-I takes a level between 0 and 1, such as 0.95, not \"%s\"", argument);
}

bool add_word(fm_scope *scope, word_list *list, const char *word)
{
    if (!FM_GROW(scope, list->item, list->capacity, list->count + 1))
        return false;
    list->item[list->count++] = word;
    return true;
}

bool option_names(fm_scope *scope, int letter, const char *argument, fm_labels *out)
{
    char *rest = fm_format(scope, "%s", argument);
    if (!rest)
        return false;
    for (const char *name; (name = strsep(&rest, ","));) {
        if (!*name || fm_labels_find(out, name) != FM_NONE)
            return fm_misuse(scope, "-%c %s: a name is empty or repeated", letter, argument);
        if (!fm_labels_add(scope, out, name, NULL))
            return false;
    }
    return true;
}

static bool add_param(fm_scope *scope, fm_params *params, fm_param param)
{
    if (!param.name || !FM_GROW(scope, params->item, params->capacity, params->count + 1))
        return false;
    params->item[params->count++] = param;
    return true;
}

/* VALUE, FROM:TO:STEPS or each. */
static bool read_setting(char *text, fm_param *param)
{
    if (strcmp(text, "each") == 0) {
        param->kind = FM_EACH;
        return true;
    }
    const char *from = strsep(&text, ":"), *to = strsep(&text, ":");
    if (!fm_parse_number(from, &param->value))
        return false;
    if (!to)
        return true;
    double steps;
    if (!text || !fm_parse_number(to, &param->to) || !fm_parse_number(text, &steps) ||
        steps != floor(steps) || steps < 2 || steps > MAX_STEPS)
        return false;
    param->kind = FM_GRID;
    param->steps = (size_t)steps;
    return param->value > 0 && param->to > 0;
}

/* The first row of fmtr-gcv's table.  A missing cell fixes nothing. */
static bool read_params(fm_scope *scope, const char *path, fm_params *params)
{
    FM_SCRATCH(scratch, scope);
    fm_source *source = open_input(scratch, path);
    fm_table table;
    if (!source || !fm_table_open(scratch, source, false, &table))
        return false;
    size_t *column = FM_NEW(scratch, size_t, table.columns), count = 0;
    bool *remark = FM_NEW(scratch, bool, table.columns);
    if (!column || !remark || !fm_table_remarks(scratch, &table, remark))
        return false;
    for (size_t j = 0; j < table.columns; j++)
        if (remark[j])
            fm_note(scope, "%s: column \"%s\" holds words, and is passed over", table.name,
                    table.header[j]);
        else if (!fm_heads_row_numbers(table.header[j]) && j != fm_table_find(&table, "edf") &&
                 j != fm_table_find(&table, "score"))
            column[count++] = j;
    fm_cells cells;
    if (!fm_table_read(scratch, &table, &(fm_selection){.number = column, .numbers = count},
                       &cells))
        return false;
    if (!cells.rows)
        return fm_fail(scope, "%s: no row of parameters under the header", table.name);
    for (size_t j = 0; j < count; j++) {
        char *name = fm_format(scope, "%s", table.header[column[j]]);
        for (char *c = name; c && *c && *c != '.'; c++) /* a function's name may follow a dot */
            *c = (char)tolower((unsigned char)*c);
        const fm_param param = {.name = name, .value = cells.numbers.v[j]};
        if (!param.name || (!isnan(param.value) && !add_param(scope, params, param)))
            return false;
    }
    return true;
}

bool option_params(fm_scope *scope, const char *argument, fm_params *params)
{
    if (argument[0] == '@')
        return read_params(scope, argument + 1, params);
    char *rest = fm_format(scope, "%s", argument);
    if (!rest)
        return false;
    while (rest) {
        /* A name, which may hold a task's label and so a comma, runs up to its equals sign.
         * Those within a term, such as s(age, k = 5), have a space after them. */
        fm_param param = {.name = rest};
        rest = strchr(rest, '=');
        while (rest && (rest[1] == ' ' || rest[1] == '='))
            rest = strchr(rest + 1, '=');
        if (rest)
            *rest++ = '\0';
        char *setting = strsep(&rest, ",");
        if (!setting || !*param.name || !read_setting(setting, &param))
            return fm_misuse(scope,
                             "-p %s: expected NAME=NUMBER, or NAME=FROM:TO:STEPS with positive "
                             "ends and 2 to %d steps",
                             argument, MAX_STEPS);
        if (!add_param(scope, params, param))
            return false;
    }
    return true;
}
