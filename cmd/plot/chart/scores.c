/* fmtr-gcv's table: parameters, then edf and score.  One parameter that varies makes a path, two a
 * surface, and more a profile each. */
#include <string.h>

#include "base/sort.h"
#include "plot/chart/series.h"

#define USUAL 0.75      /* the share of the trials that set the scale */
#define NEGLIGIBLE 1e-4 /* as a share of the best score */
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

/* A panel of scores, whose axis a few hopeless trials do not flatten. */
static fm_plot_panel *score_panel(fm_scope *scope, const search *s, const parameter *p,
                                  fm_figure *figure)
{
    fm_plot_panel *panel = fm_add_panel(scope, figure, NULL, NULL, "score");
    if (!panel)
        return NULL;
    const double best = *s->score, worst = s->score[s->count - 1];
    const double most = s->score[(size_t)(USUAL * (double)s->count)];
    const double ceiling = best + 4 * fmax(most - best, 0.002 * fabs(best));
    set_axis(&panel->x, p);
    panel->y.log = best > 0 && fmin(ceiling, worst) > 5 * best;
    if (!panel->y.log && ceiling > best && ceiling < worst)
        panel->y.limits.high = ceiling;
    return panel;
}

static bool add_star(fm_scope *scope, const search *s, const double *x, const double *y,
                     fm_plot_panel *panel, fm_figure *figure)
{
    const char *label = fm_format(scope, "best score, %.5g", *s->score);
    for (size_t j = 0;
         label && s->parameters <= 2 && j < s->parameters && !isnan(*s->varied[j].value); j++)
        label = fm_format(scope, "%s%s %s = %.3g", label, j ? "," : ", at", s->varied[j].name,
                          *s->varied[j].value);
    return label &&
           fm_add_mark(scope, panel, (fm_mark){FM_STAR, 1, x, y, .colour = FM_RED, .size = 6}) &&
           fm_add_key(scope, figure, (fm_key){label, FM_STAR, FM_RED, false});
}

/* The path through all trials, or else their lower envelope: those that no trial farther from
 * the best one beats, so that it falls and then rises. */
static bool trace_path(fm_scope *scope, const search *s, const double *value, bool envelope,
                       fm_plot_series *out)
{
    FM_SCRATCH(scratch, scope);
    double *key = FM_NEW(scratch, double, s->count);
    *out = (fm_plot_series){.x = FM_NEW(scope, double, s->count),
                            .y = FM_NEW(scope, double, s->count)};
    size_t *trial = FM_NEW(scratch, size_t, s->count);
    if (!key || !trial || !out->x || !out->y)
        return false;
    fm_extent reached = FM_NO_EXTENT;
    for (size_t i = 0; i < s->count; i++) {
        const bool passed = value[i] >= reached.low && value[i] <= reached.high;
        if (isnan(value[i]) || (passed && envelope))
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

static bool add_path(fm_scope *scope, const fm_plot_series *path, fm_colour colour,
                     fm_plot_panel *panel)
{
    return fm_add_curve(scope, panel, path, colour) &&
           fm_add_mark(
               scope, panel,
               (fm_mark){FM_DOTS, path->count, path->x, path->y, .colour = colour, .size = 1.7});
}

static bool show_profile(fm_scope *scope, const search *s, const parameter *p, fm_figure *figure)
{
    const fm_mark trials = {FM_DOTS,  fm_min(s->count, MOST_SHOWN_TRIALS), p->value,
                            s->score, .colour = fm_faded(FM_GREY, 0.7),    .size = 1.3};
    fm_plot_panel *panel = score_panel(scope, s, p, figure);
    fm_plot_series path;
    return panel && trace_path(scope, s, p->value, s->parameters > 1, &path) &&
           (s->parameters == 1 ||
            (fm_add_mark(scope, panel, trials) &&
             fm_add_key(scope, figure, (fm_key){"trial", FM_DOTS, trials.colour, false}) &&
             fm_add_key(scope, figure, (fm_key){"lower envelope", FM_LINE, FM_BLUE, false}))) &&
           add_path(scope, &path, FM_BLUE, panel) &&
           add_star(scope, s, p->value, s->score, panel, figure);
}

/* A path for each rank or basis. */
static bool show_choices(fm_scope *scope, const search *s, const parameter *p,
                         const parameter *choice, fm_figure *figure)
{
    const size_t *order = fm_order_numbers(scope, choice->value, s->count);
    double *value = FM_NEW(scope, double, s->count);
    fm_plot_panel *panel = score_panel(scope, s, p, figure);
    fm_spacing choices;
    if (!order || !value || !panel || !fm_spacing_of(scope, choice->value, s->count, &choices))
        return false;
    for (size_t i = 0, drawn = 0; i < s->count && drawn < choices.distinct; i++) {
        const double chosen = choice->value[order[i]];
        if (i && chosen == choice->value[order[i - 1]])
            continue;
        for (size_t j = 0; j < s->count; j++)
            value[j] = choice->value[j] == chosen ? p->value[j] : NAN;
        const fm_key key = {fm_format(scope, "%s %g", choice->name, chosen), FM_LINE,
                            fm_series_colour(drawn++, choices.distinct), false};
        fm_plot_series path;
        if (!key.label || !trace_path(scope, s, value, false, &path) ||
            !add_path(scope, &path, key.colour, panel) || !fm_add_key(scope, figure, key))
            return false;
    }
    return add_star(scope, s, p->value, s->score, panel, figure);
}

static bool spacing_along(fm_scope *scope, const search *s, const parameter *p, fm_spacing *out)
{
    FM_SCRATCH(scratch, scope);
    double *scaled = FM_NEW(scratch, double, s->count);
    for (size_t i = 0; scaled && i < s->count; i++)
        scaled[i] = p->log ? log10(p->value[i]) : p->value[i];
    return scaled && fm_spacing_of(scope, scaled, s->count, out);
}

/* Tiles for a grid.  A free search leaves most of the plane untried, so it gets only dots.  The
 * colour is the excess over the best score, on a log scale, which shows valley and walls alike. */
static bool show_surface(fm_scope *scope, const search *s, fm_figure *figure)
{
    const parameter *x = s->varied, *y = x + 1;
    fm_plot_panel *panel = fm_add_panel(scope, figure, NULL, NULL, NULL);
    fm_matrix trials;
    fm_spacing across, up;
    if (!panel || !fm_zeros(scope, s->count, 3, &trials) || !spacing_along(scope, s, x, &across) ||
        !spacing_along(scope, s, y, &up))
        return false;
    const double best = *s->score, least = fmax(NEGLIGIBLE * fabs(best), (s->score[1] - best) / 2);
    for (size_t i = 0; i < s->count; i++) { /* the better ones are drawn later */
        const size_t row = s->count - 1 - i;
        FM_AT(trials, row, 0) = x->value[i];
        FM_AT(trials, row, 1) = y->value[i];
        FM_AT(trials, row, 2) = fmax(s->score[i] - best, least);
    }
    fm_mark mark = {FM_DOTS,    s->count, trials.v, fm_col(trials, 1), .value = fm_col(trials, 2),
                    .size = 3.5};
    if (across.distinct * up.distinct <= s->count + s->count / 4) {
        mark.kind = FM_CELLS;
        mark.reach[0] = across.widest_gap / 2;
        mark.reach[1] = up.widest_gap / 2;
        panel->x.tight = panel->y.tight = true;
    }
    set_axis(&panel->x, x);
    set_axis(&panel->y, y);
    panel->ramp = FM_SEQUENTIAL;
    panel->z.label = "score above the best";
    panel->z.log = least > 0;
    return fm_add_mark(scope, panel, mark) && add_star(scope, s, x->value, y->value, panel, figure);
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
    const parameter *a = s.varied, *b = a + 1;
    if (s.parameters == 2 && is_complete(&s, a) && is_complete(&s, b))
        return b->whole   ? show_choices(scope, &s, a, b, figure)
               : a->whole ? show_choices(scope, &s, b, a, figure)
                          : show_surface(scope, &s, figure);
    if (s.parameters > 1 && s.count > MOST_SHOWN_TRIALS)
        fm_note(scope, "%s: showing the best %d of %zu trials", table->name, MOST_SHOWN_TRIALS,
                s.count);
    if (s.parameters > FM_MOST_PANELS)
        fm_note(scope, "%s: showing the first %d of %zu parameters", table->name, FM_MOST_PANELS,
                s.parameters);
    for (size_t j = 0; s.count && j < fm_min(s.parameters, FM_MOST_PANELS); j++)
        if (!show_profile(scope, &s, &s.varied[j], figure))
            return false;
    return true;
}

const fm_chart fm_score_chart = {"scores", knows, draw, .maps = false};
