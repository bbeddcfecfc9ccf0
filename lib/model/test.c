#include "model/test.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "term/contrast.h"

/* The fitted columns are centred, so a term within an interaction is taken at the mean of the other
 * variables.  A lone column keeps the sign of the user's coefficient. */
static bool restrict_term(fm_scope *scope, const fm_design *design, const fm_design_term *term,
                          fm_restriction *out)
{
    *out = (fm_restriction){.name = term->name, .family = 1};
    if (!fm_zeros(scope, term->columns, design->columns, &out->l))
        return false;
    for (size_t k = 0, column = term->first; k < term->columns; k++, column++)
        FM_AT(out->l, k, column) = copysign(1, FM_AT(design->to_user, column, column));
    return true;
}

static fm_restriction restrict_contrast(const fm_design *design, const fm_contrast *contrast)
{
    return (fm_restriction){contrast->name, fm_view(contrast->x, 1, design->columns),
                            contrast->family};
}

bool fm_restrictions(fm_scope *scope, const fm_design *design, const fm_test_query *query,
                     bool alone, fm_restriction **out, size_t *count)
{
    fm_contrasts contrasts;
    bool ok =
        fm_contrasts_select(scope, design, query->contrast, query->contrasts, NULL, &contrasts) &&
        (*out = FM_NEW(scope, fm_restriction, design->terms + contrasts.count));
    *count = 0;
    for (size_t t = design->formula->intercept && !alone; ok && t < design->terms; t++)
        ok = restrict_term(scope, design, &design->term[t], &(*out)[(*count)++]);
    for (size_t c = 0; ok && c < contrasts.count; c++)
        (*out)[(*count)++] = restrict_contrast(design, &contrasts.item[c]);
    return ok;
}

bool fm_restrictions_named(fm_scope *scope, const fm_design *design, const fm_test_query *query,
                           fm_restriction **out, size_t *wanted)
{
    fm_contrasts family = {0};
    for (size_t c = 0; c < query->contrasts; c++) {
        fm_contrasts own = {0};
        if (!fm_contrasts_add(scope, design, query->contrast[c], &own))
            return false;
        if (strcmp(query->contrast[c], query->term) == 0)
            family = own, *wanted = FM_NONE;
        for (size_t k = 0; !family.count && k < own.count; k++)
            if (strcmp(own.item[k].name, query->term) == 0)
                family = own, *wanted = k;
    }
    if (!(*out = FM_NEW(scope, fm_restriction, family.count + 1)))
        return false;
    if (!family.count) {
        *wanted = 0;
        for (const fm_design_term *term = design->term; term < design->term + design->terms; term++)
            if (strcmp(term->name, query->term) == 0)
                return restrict_term(scope, design, term, *out);
        if (!fm_coefficients_select(scope, design, query->term, &family))
            return false;
    }
    for (size_t k = 0; k < family.count; k++)
        (*out)[k] = restrict_contrast(design, &family.item[k]);
    return family.count || fm_no_such_term(scope, design, query->term);
}

void fm_note_few_units(const fm_scope *scope, const fm_records *records, const char *name,
                       size_t bearing)
{
    enum { FEWEST = 6 }; /* whose 2^5 pairs of opposite flips are more than 20 */
    const char *units = records->group.name ? "groups" : "rows";
    if (!bearing)
        fm_note(scope, "%s gets NA: it leaves no variation between %s to judge it by", name, units);
    else if (bearing < FEWEST)
        fm_note(scope, "%zu %s bear on %s, too few for any p below 0.05; that takes %d", bearing,
                units, name, FEWEST);
}

/* Westfall and Young's step-down maximum. */
bool fm_correct_tests(fm_scope *scope, fm_matrix draws, fm_test *tests)
{
    FM_SCRATCH(scratch, scope);
    double *observed = FM_NEW(scratch, double, draws.cols);
    double *largest = FM_NEW(scratch, double, draws.rows);
    for (size_t k = 0; observed && k < draws.cols; k++)
        observed[k] = fmax(tests[k].statistic = FM_AT(draws, 0, k), -DBL_MAX);
    const size_t *order = observed ? fm_order_numbers(scratch, observed, draws.cols) : NULL;
    if (!largest || !order)
        return false;
    fm_fill(fm_view(largest, draws.rows, 1), -DBL_MAX);
    for (size_t rank = 0; rank < draws.cols; rank++) {
        for (size_t d = 0; d < draws.rows; d++)
            largest[d] = fmax(largest[d], FM_AT(draws, d, order[rank]));
        tests[order[rank]].p = fm_share_reaching(largest, draws.rows, observed[order[rank]]);
    }
    double least = 0;
    for (size_t rank = draws.cols; rank--;) {
        fm_test *test = &tests[order[rank]];
        least = fmax(least, test->p);
        test->p = isnan(test->statistic) ? NAN : least;
    }
    return true;
}
