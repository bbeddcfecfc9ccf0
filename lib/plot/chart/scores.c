/* fmtr-gcv's table: parameters, then edf and score.  One parameter that varies makes a path, two a
 * surface, and more a profile each. */
#include <string.h>

#include "base/sort.h"
#include "plot/chart/series.h"

enum { MOST_SHOWN_TRIALS = 900 };

typedef struct {
    const char *name;
    double *value;
    bool log, whole;
} parameter;

/* The trials that have a score, the best first. */
typedef struct {
    size_t count, parameters;
    parameter *varied;
    const double *score;
} search;

static bool knows(const fm_table *table)
{
    return FM_HAS_COLUMNS(table, "edf", "score");
}

/* A rank or a basis's number is a count; the weights are searched on a log scale. */
static parameter parameter_of(const char *name, double *value, size_t count)
{
    const fm_extent span = fm_extent_with(FM_NO_EXTENT, value, count);
    const bool whole = strcmp(name, "rank") == 0 || strcmp(name, "basis") == 0;
    return (parameter){name, value, !whole && span.low > 0, whole};
}

static bool read_search(fm_scope *scope, const fm_table *table, search *s)
{
    const size_t score = fm_table_find(table, "score"), edf = fm_table_find(table, "edf");
    fm_cells cells;
    fm_matrix sorted, columns;
    if (!fm_read_columns(scope, table, NULL, 0, table->header, table->columns, &cells))
        return false;
    double *key = FM_NEW(scope, double, cells.rows);
    for (size_t i = 0; key && i < cells.rows; i++) {
        key[i] = fmin(FM_AT(cells.numbers, score, i), INFINITY);
        s->count += key[i] < INFINITY;
    }
    const size_t *order = key ? fm_order_numbers(scope, key, cells.rows) : NULL;
    if (!order || !fm_pick_cols(scope, cells.numbers, order, s->count, &sorted) ||
        !fm_transposed(scope, sorted, &columns) ||
        !(s->varied = FM_NEW(scope, parameter, table->columns)))
        return false;
    for (size_t j = 0; j < table->columns; j++) {
        const fm_extent span = fm_extent_with(FM_NO_EXTENT, fm_col(columns, j), s->count);
        if (j != score && j != edf && *table->header[j] && span.low < span.high)
            s->varied[s->parameters++] =
                parameter_of(table->header[j], fm_col(columns, j), s->count);
    }
    if (!s->parameters)
        s->varied[s->parameters++] = (parameter){"edf", fm_col(columns, edf), false, false};
    s->score = fm_col(columns, score);
    return true;
}

static void set_axis(fm_plot_axis *axis, const parameter *p)
{
    axis->label = p->name;
    axis->log = p->log;
    axis->whole = p->whole;
}

/* A ceiling for the scale that a few hopeless trials would otherwise flatten, or NaN. */
static double ceiling(const search *s, double share, double slack)
{
    const double best = *s->score, rise = s->score[(size_t)(share * (double)(s->count - 1))] - best;
    const double top = best + slack * fmax(rise, 0.002 * fabs(best));
    return top > best && top < s->score[s->count - 1] ? top : NAN;
}

static bool add_star(fm_scope *scope, const search *s, const double *x, const double *y,
                     fm_panel *panel, fm_figure *figure)
{
    const char *label = fm_format(scope, "best score, %.5g", *s->score);
    for (size_t j = 0; label && s->parameters <= 2 && j < s->parameters; j++)
        label = fm_format(scope, "%s%s %s = %.3g", label, j ? "," : ", at", s->varied[j].name,
                          *s->varied[j].value);
    return label &&
           fm_add_mark(scope, panel, (fm_mark){FM_STAR, 1, x, y, .colour = FM_RED, .size = 6}) &&
           fm_add_key(scope, figure, (fm_key){label, FM_STAR, FM_RED, false});
}

/* The path through all trials, or with other parameters about, through those that no trial farther
 * from the best one beats: an upper bound on the profile that falls and then rises. */
static bool trace_path(fm_scope *scope, const search *s, const double *value, fm_series *out)
{
    FM_SCRATCH(scratch, scope);
    double *key = FM_NEW(scratch, double, s->count);
    *out = (fm_series){.x = FM_NEW(scope, double, s->count), .y = FM_NEW(scope, double, s->count)};
    size_t *trial = FM_NEW(scratch, size_t, s->count);
    if (!key || !trial || !out->x || !out->y)
        return false;
    fm_extent reached = FM_NO_EXTENT;
    for (size_t i = 0; i < s->count; i++) {
        const bool passed = value[i] >= reached.low && value[i] <= reached.high;
        if (isnan(value[i]) || (passed && s->parameters > 1))
            continue;
        reached = fm_extent_with(reached, &value[i], 1);
        key[out->count] = value[i];
        trial[out->count++] = i;
    }
    const size_t *order = fm_order_numbers(scratch, key, out->count);
    for (size_t i = 0; order && i < out->count; i++) {
        out->x[i] = key[order[i]];
        out->y[i] = s->score[trial[order[i]]];
    }
    return order != NULL;
}

static bool show_profile(fm_scope *scope, const search *s, const parameter *p, fm_figure *figure)
{
    const bool alone = s->parameters == 1;
    const fm_mark trials = {FM_DOTS,
                            fm_min(s->count, MOST_SHOWN_TRIALS),
                            p->value,
                            s->score,
                            .colour = alone ? FM_BLUE : fm_faded(FM_GREY, 0.7),
                            .size = alone ? 1.9 : 1.3};
    fm_panel *panel = fm_add_panel(scope, figure, NULL, NULL, "score");
    fm_series path;
    if (!panel || !trace_path(scope, s, p->value, &path))
        return false;
    set_axis(&panel->x, p);
    panel->y.limits.high = ceiling(s, 0.7, 4);
    return fm_add_mark(scope, panel, trials) && fm_add_curve(scope, panel, &path, FM_BLUE) &&
           (alone ||
            (fm_add_key(scope, figure, (fm_key){"trial", FM_DOTS, trials.colour, false}) &&
             fm_add_key(scope, figure, (fm_key){"lower envelope", FM_LINE, FM_BLUE, false}))) &&
           add_star(scope, s, p->value, s->score, panel, figure);
}

/* Sets the axis to end half a cell beyond the trials. */
static bool spread_axis(fm_scope *scope, const search *s, const parameter *p, fm_plot_axis *axis,
                        fm_spacing *spacing, double *length)
{
    FM_SCRATCH(scratch, scope);
    double *scaled = FM_NEW(scratch, double, s->count);
    set_axis(axis, p);
    for (size_t i = 0; scaled && i < s->count; i++)
        scaled[i] = fm_axis_scaled(axis, p->value[i]);
    if (!scaled || !fm_spacing_of(scope, scaled, s->count, spacing))
        return false;
    const fm_extent span = fm_extent_with(FM_NO_EXTENT, scaled, s->count);
    *length = span.high - span.low;
    const double edge = fmax(spacing->median_gap / 2, 0.03 * *length);
    axis->limits = p->log ? (fm_extent){pow(10, span.low - edge), pow(10, span.high + edge)}
                          : (fm_extent){span.low - edge, span.high + edge};
    return true;
}

/* Each place has the score of the nearest trial, so nothing is shown that was not found. */
static bool show_surface(fm_scope *scope, const search *s, fm_figure *figure)
{
    const parameter *x = s->varied, *y = x + 1;
    fm_panel *panel = fm_add_panel(scope, figure, NULL, NULL, NULL);
    fm_mark cells = {FM_CELLS, s->count, x->value, y->value, .value = s->score};
    fm_spacing across, up;
    if (!panel || !spread_axis(scope, s, x, &panel->x, &across, &cells.reach[0]) ||
        !spread_axis(scope, s, y, &panel->y, &up, &cells.reach[1]))
        return false;
    const bool grid = across.distinct * up.distinct <= 2 * s->count;
    if (grid || x->whole || s->count > MOST_SHOWN_TRIALS)
        cells.reach[0] = fmax(across.widest_gap / 2, 0.031 * cells.reach[0]);
    if (grid || y->whole || s->count > MOST_SHOWN_TRIALS)
        cells.reach[1] = fmax(up.widest_gap / 2, 0.031 * cells.reach[1]);
    panel->ramp = FM_SEQUENTIAL;
    panel->z.label = "score";
    panel->z.limits.high = ceiling(s, 0.7, 1.5);
    const fm_mark trials = {FM_DOTS,
                            grid ? 0 : fm_min(s->count, MOST_SHOWN_TRIALS),
                            x->value,
                            y->value,
                            .colour = FM_SILVER,
                            .size = 1.2};
    return fm_add_mark(scope, panel, cells) && fm_add_mark(scope, panel, trials) &&
           (grid || fm_add_key(scope, figure, (fm_key){"trial", FM_DOTS, trials.colour, false})) &&
           add_star(scope, s, x->value, y->value, panel, figure);
}

static bool is_complete(const search *s, const parameter *p)
{
    return fm_finite(fm_view(p->value, s->count, 1));
}

static bool draw(fm_scope *scope, const fm_plot_request *request, const fm_table *table,
                 fm_figure *figure)
{
    (void)request;
    search s = {0};
    if (!read_search(scope, table, &s))
        return false;
    if (s.parameters == 2 && is_complete(&s, s.varied) && is_complete(&s, s.varied + 1))
        return show_surface(scope, &s, figure);
    if (s.parameters > FM_MOST_PANELS)
        fm_note(scope, "%s: showing the first %d of %zu parameters", table->name, FM_MOST_PANELS,
                s.parameters);
    for (size_t j = 0; s.count && j < fm_min(s.parameters, FM_MOST_PANELS); j++)
        if (!show_profile(scope, &s, &s.varied[j], figure))
            return false;
    return true;
}

const fm_chart fm_score_chart = {"scores", knows, draw, .maps = false};
