/* What the text of a cell means: a number, a missing value, or a formula to a spreadsheet. */
#include "io/number.h"

#include <string.h>

#include "base/scope.h"

bool fm_parse_number(const char *text, double *value)
{
    const char *end = text + strlen(text);
    return fm_scan_number(text, end, '.', value) == end;
}

bool fm_is_missing(const char *text)
{
    /* "na", "Na" and "None" are left out, for they are also the names of things. */
    static const char *const spellings[] = {"",    "NA",   "NaN",  "nan",  "NAN",  "-nan", "N/A",
                                            "n/a", "#N/A", "<NA>", "NULL", "null", "."};
    for (size_t i = 0; i < FM_COUNT(spellings); i++)
        if (text[0] == spellings[i][0] && strcmp(text, spellings[i]) == 0)
            return true;
    return false;
}

bool fm_is_formula(const char *text)
{
    double number;
    text += strspn(text, "'");
    return *text && strchr("=+-@\t\r", *text) && !fm_parse_number(text, &number);
}
