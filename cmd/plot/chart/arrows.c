/* Landmarks, with an arrow for each one's displacement. */
#include "base/blas.h"
#include "plot/chart/series.h"

#define LONGEST 0.2 /* an arrow, as a share of the landmarks' extent */

/* The greatest of 1, 2 and 5 times a power of ten that is not above x. */
static double round_down(double x)
{
    const double power = pow(10, floor(log10(x))), leading = x / power;
    return power * (leading >= 5 ? 5 : leading >= 2 ? 2 : 1);
}

bool fm_show_arrows(fm_scope *scope, const fm_scene *scene, const char *term, fm_matrix moves,
                    fm_figure *figure)
{
    const size_t count = scene->mark.count, views = count / moves.cols;
    fm_matrix tips;
    double longest = 0, extent = 0;
    if (!fm_zeros(scope, count, 2, &tips))
        return false;
    for (size_t view = 0; view < views; view++)
        fm_gemm(scope, "TN", 1, moves, fm_block(scene->screen, 0, 2 * view, moves.rows, 2), 0,
                fm_rows(tips, view * moves.cols, moves.cols));
    const double *const from[] = {scene->mark.x, scene->mark.y};
    for (size_t i = 0; i < count; i++)
        longest = fmax(longest, hypot(FM_AT(tips, i, 0), FM_AT(tips, i, 1)));
    for (size_t j = 0; j < 2; j++) {
        const fm_extent span = fm_extent_with(FM_NO_EXTENT, from[j], moves.cols);
        extent = fmax(extent, span.high - span.low);
    }
    const double times = longest > 0 && extent > 0 ? round_down(LONGEST * extent / longest) : 1;
    fm_scale(tips, times);
    for (size_t j = 0; j < 2; j++)
        fm_axpy(count, 1, from[j], fm_col(tips, j));

    figure->columns = views > 1 ? 2 : 0;
    for (size_t view = 0, first = 0; view < views; view++, first += moves.cols) {
        const char *title = view ? fm_format(scope, "%s, from the side", term)
                                 : fm_format(scope, "%s, arrows \u00d7 %g", term, times);
        fm_plot_panel *panel =
            title ? fm_add_panel(scope, figure, title, scene->x_label, scene->y_label) : NULL;
        fm_mark mark = {FM_DOTS,         moves.cols,        from[0] + first,
                        from[1] + first, .colour = FM_GREY, .size = 2};
        if (!panel || !fm_add_mark(scope, panel, mark))
            return false;
        panel->unit_ratio = scene->unit_ratio;
        panel->x.bare = panel->y.bare = scene->solid;
        mark = (fm_mark){FM_ARROWS,
                         mark.count,
                         mark.x,
                         mark.y,
                         .colour = FM_RED,
                         .size = 0.9,
                         .to = {fm_col(tips, 0) + first, fm_col(tips, 1) + first}};
        if (!fm_add_mark(scope, panel, mark))
            return false;
    }
    return true;
}
