/* What the text of a cell means: a number, a missing value, or a formula to a spreadsheet. */
#include "io/number.h"

#include <math.h>
#include <string.h>

#include "base/sort.h"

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

bool fm_label_number(const char *label, double *value)
{
    return fm_parse_number(label, value) && fabs(*value) < 0x1p53;
}

bool fm_labels_spell_numbers_once(fm_scope *scope, const fm_labels *labels, size_t pair[2])
{
    FM_SCRATCH(scratch, scope);
    double *value = FM_NEW(scratch, double, labels->count);
    size_t *label = FM_NEW(scratch, size_t, labels->count), count = 0;
    pair[0] = pair[1] = FM_NONE;
    if (!value || !label)
        return false;
    for (size_t l = 0; l < labels->count; l++)
        if (fm_label_number(labels->name[l], &value[count]))
            label[count++] = l;
    const size_t *order = fm_order_numbers(scratch, value, count);
    for (size_t k = 1; order && k < count; k++)
        if (value[order[k]] == value[order[k - 1]]) {
            pair[0] = label[order[k - 1]];
            pair[1] = label[order[k]];
            return fm_fail(scope,
                           "\"%s\" and \"%s\" are one number; spell them alike, or if they differ, "
                           "put a letter before each",
                           labels->name[pair[0]], labels->name[pair[1]]);
        }
    return order != NULL;
}

bool fm_is_formula(const char *text)
{
    double number;
    text += strspn(text, "'");
    return *text && strchr("=+-@\t\r", *text) && !fm_parse_number(text, &number);
}
