/* fmtr-coef's table: term,task,position,estimate and perhaps se,lower,upper,level,band. */
#include <float.h>
#include <string.h>

#include "plot/chart/series.h"

#define INTERCEPT "(Intercept)"

static bool knows(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "term", "task", "position", "estimate");
}

/* The term's own rows, or failing those its levels', as "sex" stands for "sexmale". */
static size_t length_to_match(const fm_cells *cells, const char *term)
{
    for (size_t i = 0; i < cells->rows; i++)
        if (strcmp(cells->text[cells->texts * i], term) == 0)
            return strlen(term) + 1;
    return strlen(term);
}

static bool read_set(fm_scope *scope, const fm_table *table, const char *term, fm_series_set *set)
{
    FM_SCRATCH(scratch, scope);
    fm_cells cells;
    if (!fm_read_columns(scratch, table, (const char *[]){"term", "task", "band"}, 3,
                         (const char *[]){"position", "estimate", "lower", "upper", "level"}, 5,
                         &cells))
        return false;
    const size_t length = term ? length_to_match(&cells, term) : 0;
    bool by_task = term;
    for (size_t i = 0; by_task && i < cells.rows; i++)
        by_task = strncmp(cells.text[cells.texts * i], term, length) != 0;
    for (size_t i = 0; i < cells.rows; i++) {
        const char *const *text = cells.text + cells.texts * i;
        const double *v = fm_col(cells.numbers, i);
        const double margin = strcmp(text[0], INTERCEPT) == 0 ? NAN : fmax(v[2], -v[3]);
        if (term && (by_task ? strcmp(text[1], term) : strncmp(text[0], term, length)) != 0)
            continue;
        if (!set->bounds && *text[2] &&
            !(set->bounds = fm_format(scope, "%g%% %s", 100 * v[4], text[2])))
            return false;
        if (!set->significant && !isnan(v[2]) &&
            !(set->significant = fm_format(scope, "%s%sinterval excludes 0",
                                           set->bounds ? set->bounds : "", set->bounds ? " " : "")))
            return false;
        if (!fm_series_add(scope, set, text[0], text[1],
                           (fm_datum){v[0], v[1], v[2], v[3], margin == 0 ? -DBL_MIN : margin}))
            return false;
    }
    if (term && cells.rows && !set->rows)
        return fm_fail(scope, "%s: no term \"%s\"; the first is \"%s\"", table->name, term,
                       *cells.text);
    return fm_series_group(scope, set);
}

static bool has_factors(const fm_series_set *set)
{
    return fm_labels_find(&set->terms, "loading1") != FM_NONE &&
           fm_labels_find(&set->tasks, "psi1") != FM_NONE;
}

/* Beside functions, the only scalars that are shown are a reduced-rank model's loadings.  Returns
 * whether there are functions. */
static bool keep_functions(fm_series_set *set)
{
    size_t functions = 0, kept = 0;
    for (size_t i = 0; i < set->families; i++)
        functions += !fm_family_is_scalar(&set->family[i]);

    for (size_t i = 0; i < set->families; i++)
        if (!functions || has_factors(set) || !fm_family_is_scalar(&set->family[i]))
            set->family[kept++] = set->family[i];
    set->families = kept;
    return functions;
}

/* The scalars of a single task share a panel. */
static bool show_terms(fm_scope *scope, const fm_series_set *set, fm_figure *figure)
{
    const char *label = fm_series_label(scope, set, *set->tasks.name);
    fm_plot_panel *panel = label ? fm_add_panel(scope, figure, NULL, label, NULL) : NULL;
    if (!panel)
        return false;
    panel->x.zero = true;
    fm_plot_series all = *set->family->series;
    all.count = set->families;
    return fm_add_dots(scope, panel, &all, set->terms.name, "term") &&
           fm_add_band_key(scope, set, &all, figure);
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    fm_series_set set = {table->name, "coefficient", "task", .vectors = true};
    if (!read_set(scope, table, request->term, &set))
        return false;
    for (size_t i = 0; i < set.families; i++)
        set.family[i].nature = strcmp(set.family[i].term, INTERCEPT) == 0 ? FM_LEVEL : FM_EFFECT;
    if (has_factors(&set))
        set.quantity = "value";
    if (!keep_functions(&set) && set.tasks.count == 1 && !request->domain)
        return show_terms(scope, &set, figure);
    return fm_show_set(scope, request, &set, figure);
}

const fm_chart fm_coefficient_chart = {"coefficients", knows, draw, .maps = true, .terms = true};
