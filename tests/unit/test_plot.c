/* Charts, by the figures that they make of small tables. */
#include "support.h"

#include <string.h>

#include "countdown.h"
#include "plot/plot.h"

#define COEF "term,task,position,estimate\n"

/* Its vertices are its own outward normals. */
static const char octahedron[] = "OFF\n6 8 0\n1 0 0\n-1 0 0\n0 1 0\n0 -1 0\n0 0 1\n0 0 -1\n"
                                 "3 0 2 4\n3 2 1 4\n3 1 3 4\n3 3 0 4\n"
                                 "3 2 0 5\n3 1 2 5\n3 3 1 5\n3 0 3 5\n";
static const char sites[] = "site,lon,lat\nb,10,59\na,12,60\nc,11,61\n";

static bool plot(fm_scope *scope, const char *text, const char *domain, fm_figure *figure)
{
    fm_plot_request request = {.limits = {FM_NO_EXTENT, FM_NO_EXTENT, FM_NO_EXTENT}};
    fm_source *source;
    if (domain) {
        fm_domain *read = FM_NEW(scope, fm_domain, 1);
        request.domain = read;
        if (!read || !(source = fm_source_memory(scope, "domain", domain, strlen(domain))) ||
            !fm_domain_read(scope, source, NULL, 0, read))
            return false;
    }
    fm_table table;
    *figure = (fm_figure){0};
    return (source = fm_source_memory(scope, "table", text, strlen(text))) &&
           fm_table_open(scope, source, false, &table) && fm_plot(scope, &request, &table, figure);
}

static const fm_mark *mark_of(const fm_plot_panel *panel, fm_mark_kind kind)
{
    for (size_t i = 0; i < panel->marks; i++)
        if (panel->mark[i].kind == kind)
            return &panel->mark[i];
    fail_at(__FILE__, __LINE__, "mark_of", "the panel has no such mark");
}

static void assert_values(const double *found, const double *expected, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_near(found[i], expected[i], 1e-9);
}

TEST(a_flaring_band_runs_off_its_panel_but_a_peak_does_not)
{
    const char *table = "term,task,position,estimate,se,lower,upper\nx,y,0,0,50,-100,100\n"
                        "x,y,1,9,1,7,11\n";
    for (int t = 2; t < 30; t++)
        must(table = fm_format(scope, "%sx,y,%d,0,1,-2,2\n", table, t));
    fm_figure f;
    fm_extent ranges[3];
    must(plot(scope, table, NULL, &f));
    fm_plot_panel_ranges(f.panel, ranges);
    assert_true(ranges[1].low > -5 && ranges[1].low < -2);
    assert_true(ranges[1].high > 11 && ranges[1].high < 15);
}

TEST(curves_are_sorted_and_hold_zero)
{
    fm_figure f;
    must(plot(scope,
              "term,task,position,estimate,se,lower,upper\n(Intercept),y,,9,1,8,10\n"
              "x,y,2,7,1,6,8\nx,y,1,5,1,4,6\n",
              NULL, &f));
    assert_int_equal(f.panels, 1);
    assert_values(mark_of(f.panel, FM_LINE)->y, (double[]){5, 7}, 2);
    assert_values(mark_of(f.panel, FM_BAND)->upper, (double[]){6, 8}, 2);
    fm_extent ranges[3];
    fm_plot_panel_ranges(f.panel, ranges);
    assert_true(ranges[1].low < 0 && ranges[1].high > 8);
}

TEST(scalars_are_named_from_the_top)
{
    fm_figure f;
    must(plot(scope, COEF "age,y,,1\nsex,y,,2\n", NULL, &f));
    assert_string_equal(f.panel->y.names[1], "age");
    assert_values(mark_of(f.panel, FM_DOTS)->x, (double[]){2, 1}, 2);
}

static const char *many_curves(fm_scope *scope)
{
    const char *text = COEF;
    for (int i = 0; i <= 100; i++) {
        const int slope = i * 37 % 101;
        must(text = fm_format(scope, "%sx,t%d,0,1\nx,t%d,1,%d\n", text, i, i, slope));
    }
    return text;
}

TEST(many_curves_are_their_quantiles_and_are_sorted)
{
    fm_figure f;
    must(plot(scope, many_curves(scope), NULL, &f));
    assert_values(mark_of(f.panel, FM_LINE)->y, (double[]){1, 50}, 2);
    assert_near(f.panel->mark[1].lower[1], 5, 1e-9);
    assert_near(f.panel->mark[2].upper[1], 75, 1e-9);
    for (size_t row = 0; row <= 100; row++)
        assert_near(mark_of(f.panel + 1, FM_CELLS)->value[2 * row + 1], (double)row, 0);
}

TEST(the_best_score_is_marked_wherever_its_row_is)
{
    fm_figure f;
    must(plot(scope, "eta1,eta2,edf,score\n1,3,1,5\n10,3,1,NA\n100,3,1,2\n", NULL, &f));
    assert_true(f.panels == 1 && f.panel->x.log && !f.panel->ramp);
    assert_near(*mark_of(f.panel, FM_STAR)->x, 100, 0);

    must(plot(scope, "eta1,rank,edf,score\n1,1,1,5\n10,2,1,4\n", NULL, &f));
    assert_string_equal(f.key[1].label, "rank 2");
    assert_near(*mark_of(f.panel, FM_STAR)->x, 10, 0);

    must(plot(scope, "a,b,edf,score\n1,1,1,8\n1,10,1,1\n10,1,1,5\n10,10,1,3\n", NULL, &f));
    assert_values(mark_of(f.panel, FM_CELLS)->value, (double[]){7, 4, 2}, 3);
    assert_near(*mark_of(f.panel, FM_STAR)->y, 10, 0);

    must(plot(scope, "a,b,c,edf,score\n2,1,1,1,1\n2,2,1,1,2\n4,1,2,1,3\n3,1,2,1,4\n", NULL, &f));
    assert_int_equal(f.panels, 3);
    assert_int_equal(mark_of(f.panel, FM_LINE)->count, 2);
    assert_values(mark_of(f.panel, FM_LINE)->y, (double[]){1, 3}, 2);
}

TEST(predictions_find_their_bounds)
{
    fm_figure f;
    must(plot(scope, "id,y_-1,y_2.5,y_lower_-1,y_lower_2.5,y_upper_-1,y_upper_2.5\na,1,2,0,1,3,4\n",
              NULL, &f));
    assert_int_equal(f.panels, 1);
    assert_values(mark_of(f.panel, FM_BAND)->x, (double[]){-1, 2.5}, 2);
    assert_values(mark_of(f.panel, FM_BAND)->upper, (double[]){3, 4}, 2);

    must(plot(scope, "id,y,y_lower,y_upper,z\n7,1,0,3,5\n7,2,1,4,6\n", NULL, &f));
    assert_int_equal(f.panels, 2);
    assert_values(mark_of(f.panel, FM_BARS)->upper, (double[]){4, 3}, 2);

    must(plot(scope, "id,y,y_observed\na,1,4\nb,2,-1\n", NULL, &f));
    assert_string_equal(f.panel->title, "y, RMSE 3");
}

/* A term whose three outputs are `scale` times the octahedron's vertices. */
static const char *swelling(fm_scope *scope, const char *term, double scale)
{
    const char *text = COEF;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 6; i++)
            must(text = fm_format(scope, "%s%s,s_%c,%d,%g\n", text, term, "xyz"[j], i,
                                  i / 2 != j ? 0
                                  : i % 2    ? -scale
                                             : scale));
    return text;
}

TEST(coordinates_become_the_outward_component)
{
    fm_figure f;
    must(plot(scope, swelling(scope, "age", 3), octahedron, &f));
    assert_true(f.panels == 1 && f.panel->mark->count == 12);
    assert_values(f.panel->mark->value, (double[]){3, 3, 3, 3, 3, 3}, 6);
    fm_extent ranges[3];
    fm_plot_panel_ranges(f.panel, ranges);
    assert_values(&ranges[2].low, (double[]){-3}, 1);

    must(plot(scope, swelling(scope, "(Intercept)", 1.25), octahedron, &f));
    assert_near(f.panel->mark->value[3], 0.25, 1e-9);
}

TEST(tasks_find_their_sites_by_name)
{
    fm_figure f;
    must(plot(scope, COEF "(Intercept),a,,20\n(Intercept),b,,21\n", sites, &f));
    const fm_mark *dots = mark_of(f.panel, FM_DOTS);
    assert_values(dots->value, (double[]){21, 20}, 2);
    assert_true(isnan(dots->value[2]) && f.panel->ramp == FM_SEQUENTIAL);
    assert_near(f.panel->unit_ratio, 2, 1e-9); /* at 60 degrees north */
    refuses(plot(scope, COEF "z,a,,1\nz,d,,2\n", sites, &f), "no site is named \"d\"");
    refuses(plot(scope, COEF "z,y,0,1\nz,y,1,2\n", octahedron, &f), "6 points");
}

TEST(curves_are_found_and_named_in_a_wide_table)
{
    fm_figure f;
    must(plot(scope, "id,900,850,870,fat\na,3,1,2,9\nb,6,4,5,9\n", NULL, &f));
    assert_values(f.panel->mark[1].x, (double[]){850, 870, 900}, 3);
    assert_values(f.panel->mark[1].y, (double[]){4, 5, 6}, 3);
    assert_string_equal(f.key[1].label, "b");
    assert_string_equal(f.panel->y.label, "value");

    must(plot(scope,
              "y_1,y_2,y_lower_1,y_lower_2,y_upper_1,y_upper_2,prediction_level,age,sex,site\n"
              "1,2,0,1,2,3,0.9,20,f,a\n1,2,0,1,2,3,0.9,60,m,a\n",
              NULL, &f));
    assert_string_equal(f.key[1].label, "age = 60, m");
    assert_string_equal(f.key[2].label, "90% prediction band");
}

#define SMOOTH                                                                                     \
    "term,task,position,estimate,se,lower,upper,level,band\n"                                      \
    "s(age)20,y,0,-1,1,-2,0,0.95,simultaneous\ns(age)20,y,1,-3,1,-4,-2,0.95,simultaneous\n"        \
    "s(age)70,y,0,1,1,0,2,0.95,simultaneous\ns(age)70,y,1,5,1,4,6,0.95,simultaneous\n"

TEST(a_smooth_is_cut_across_where_it_changes_most)
{
    fm_figure f;
    must(plot(scope, SMOOTH, NULL, &f));
    assert_true(f.panels == 2 && f.panel->marks == 2);
    assert_string_equal(f.panel[1].x.label, "age");
    assert_values(mark_of(f.panel + 1, FM_LINE)->x, (double[]){20, 70}, 2);
    assert_values(mark_of(f.panel + 1, FM_BAND)->upper, (double[]){-2, 6}, 2);
    assert_string_equal(f.key[2].label, "95% simultaneous band");

    must(plot(scope, COEF "s(age),y,20,1\ns(age),y,70,2\n", NULL, &f));
    assert_string_equal(f.panel->x.label, "age");
}

#define CHECKED                                                                                    \
    "id,task,observed,predicted,z,novelty,flag\n"                                                  \
    "a,y,0,0.1,0,0.5,\nb,y,1,0.4,4,0.5,residual\nc,y,0,0.4,0,9,novelty\nd,y,1,0.8,1,0.2,\n"

TEST(a_check_names_its_worst_rows_and_draws_a_binary_one_as_roc)
{
    fm_figure f;
    must(plot(scope, CHECKED, NULL, &f));
    assert_string_equal(f.panel->title, "y, AUC 0.875"); /* three pairs in order, and a tie */
    assert_values(mark_of(f.panel, FM_LINE)->x, (double[]){0, 0, 0.5, 1}, 4);
    assert_values(mark_of(f.panel, FM_LINE)->y, (double[]){0, 0.5, 1, 1}, 4);
    const fm_mark *names = mark_of(f.panel + 1, FM_NAMES);
    assert_int_equal(names->count, 2);
    assert_string_equal(names->names[0], "c");
    assert_values(names->x, (double[]){9, 0.5}, 2);
}

#define MOVES COEF "g,s_1,0,0.1\ng,s_1,1,0\ng,s_1,2,0\ng,s_2,0,0\ng,s_2,1,-0.3\ng,s_2,2,0\n"
static const char landmarks[] = "x,y\n0,0\n10,0\n0,10\n";

TEST(landmarks_get_magnified_arrows)
{
    fm_figure f;
    must(plot(scope, MOVES, landmarks, &f));
    assert_string_equal(f.panel->title, "g, arrows \u00d7 5");
    assert_values(mark_of(f.panel, FM_ARROWS)->to[0], (double[]){0.5, 10, 0}, 3);
    assert_values(mark_of(f.panel, FM_ARROWS)->to[1], (double[]){0, -1.5, 10}, 3);
}

TEST(a_mesh_turns_its_peak_to_the_reader)
{
    for (int peak = 0; peak < 6; peak++) {
        const char *text = COEF;
        fm_figure f;
        for (int i = 0; i < 6; i++)
            must(text = fm_format(scope, "%sg,y,%d,%d\n", text, i, i == peak ? -5 : 1));
        must(plot(scope, text, octahedron, &f));
        assert_near(fmax(f.panel->mark->depth[peak], f.panel->mark->depth[6 + peak]), 1, 1e-9);
    }
}

static bool plot_pair(fm_scope *scope, const void *context)
{
    const char *const *pair = context;
    fm_figure f;
    return plot(scope, pair[0], pair[1], &f);
}

TEST(charts_survive_want_of_memory)
{
    const char *const pairs[][2] = {
        {swelling(scope, "age", 1), octahedron},
        {COEF "x,a,0,1\nx,a,1,2\nx,b,0,3\nx,b,1,4\n", sites},
        {COEF "x,psi1,0,1\nx,psi1,1,2\nloading1,a,,3\nloading1,b,,4\n"},
        {"id,y_1,y_2\na,1,2\nb,1,2\nc,1,2\nd,1,2\ne,1,2\nf,1,2\ng,1,2\nh,1,2\nh,1,3\n"},
        {"id,y,y_lower,y_upper\na,1,0,2\n"},
        {"a,b,edf,score\n1,1,1,5\n10,2,1,4\n"},
        {"a,rank,edf,score\n1,1,1,5\n10,2,1,4\n"},
        {"a,edf,score\n1,1,5\n10,1,4\n"},
        {"id,task,fold,observed,predicted\na,y,1,2,3\n"},
        {"id,task,fold,mse\na,y,1,2\n"},
        {"term,statistic,p\na,1,0.5\n"},
        {"position,statistic,p\n1,1,0.5\n2,9,0.01\n"},
        {SMOOTH},
        {CHECKED},
        {MOVES, landmarks},
        {"k,tau\n1,1\n2,0.5\n"},
    };
    for (size_t i = 0; i < FM_COUNT(pairs); i++)
        starve(scope, plot_pair, pairs[i]);
}

RUN_TESTS(CASE(curves_are_sorted_and_hold_zero),
          CASE(a_flaring_band_runs_off_its_panel_but_a_peak_does_not),
          CASE(scalars_are_named_from_the_top),
          CASE(many_curves_are_their_quantiles_and_are_sorted),
          CASE(the_best_score_is_marked_wherever_its_row_is), CASE(predictions_find_their_bounds),
          CASE(coordinates_become_the_outward_component), CASE(tasks_find_their_sites_by_name),
          CASE(curves_are_found_and_named_in_a_wide_table),
          CASE(a_smooth_is_cut_across_where_it_changes_most),
          CASE(a_check_names_its_worst_rows_and_draws_a_binary_one_as_roc),
          CASE(landmarks_get_magnified_arrows), CASE(a_mesh_turns_its_peak_to_the_reader),
          CASE(charts_survive_want_of_memory))
