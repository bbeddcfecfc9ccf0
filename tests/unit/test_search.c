/* The parameter search, on scores whose minima are known. */
#include "support.h"

#include <math.h>

#include "tune/search.h"

/* A tilted bowl in the logarithms, which flattens far from its centre as real scores do. */
typedef struct {
    size_t count;
    double centre, tilt, noise;
    double wall; /* points whose first logarithm is below it are ruled out */
    fm_random random;
    fm_hypers hypers;
} bowl;

static bool bowl_score(fm_scope *scratch, void *context, fm_score *out)
{
    (void)scratch;
    bowl *b = context;
    double previous = 0;
    *out = (fm_score){.score = 1 + b->noise * fm_normal(&b->random)};
    for (size_t i = 0; i < b->count; i++) {
        const double x = tanh((log(b->hypers.item[i].value) - b->centre) / 6);
        out->score += 0.3 * (x * x + b->tilt * x * previous);
        previous = x;
    }
    if (log(b->hypers.item->value) < b->wall)
        out->score = INFINITY;
    return true;
}

static fm_search_trace search_bowl(fm_scope *scope, bowl b, const fm_param *first)
{
    fm_search_trace trace;
    for (size_t i = 0; i < b.count; i++)
        must(fm_hypers_put(
            scope, &b.hypers,
            (fm_hyper){(char[]){(char)('a' + i), 0}, 1, 1e-6, 1e6, .given = i ? NULL : first}));
    must(fm_search(scope, &b.hypers, bowl_score, &b, FM_FINEST, &trace));
    for (size_t i = 1; i < trace.count; i++)
        assert_true(fm_trace_row(&trace, i - 1)[b.count + 1] <=
                    fm_trace_row(&trace, i)[b.count + 1]);
    return trace;
}

TEST(finds_minima_in_few_steps)
{
    const size_t counts[] = {1, 2, 12}, budgets[] = {16, 45, 300};
    for (size_t k = 0; k < FM_COUNT(counts); k++)
        for (int centre = -8; centre <= 8; centre += 3) {
            const bowl b = {counts[k], centre, 0.6, .wall = -99};
            const fm_search_trace trace = search_bowl(scope, b, NULL);
            assert_in_range(trace.count, 1, budgets[k]);
            for (size_t i = 0; i < b.count; i++)
                assert_near(log(trace.row[i]), centre, 0.2);
        }
}

TEST(rounding_does_not_move_the_answer)
{
    for (int centre = -40; centre <= 40; centre += 7) {
        const fm_search_trace clean = search_bowl(scope, (bowl){2, centre, 0.6, .wall = -99}, NULL);
        const fm_search_trace noisy =
            search_bowl(scope, (bowl){2, centre, 0.6, 1e-12, .wall = -99}, NULL);
        assert_near(log(noisy.row[0] / clean.row[0]), 0, 1e-6);
        assert_near(log(noisy.row[1] / clean.row[1]), 0, 1e-6);
    }
}

TEST(steps_round_points_that_are_ruled_out)
{
    assert_near(log(search_bowl(scope, (bowl){2, 5, .wall = 3}, NULL).row[0]), 5, 0.2);
    assert_near(log(search_bowl(scope, (bowl){1, 0, .wall = 3}, NULL).row[0]), 3.3, 0.3);
    const fm_search_trace none = search_bowl(scope, (bowl){2, .wall = 99}, NULL);
    assert_true(isinf(fm_trace_best(&none).score));
}

TEST(honours_values_and_grids)
{
    const fm_param fixed = {"a", FM_FIXED, .value = 7},
                   grid = {"a", FM_GRID, .value = 1e-4, .to = 1e4, .steps = 9};
    const fm_search_trace partly = search_bowl(scope, (bowl){2, 2, .wall = -99}, &fixed);
    assert_near(partly.row[0], 7, 0);
    assert_near(log(partly.row[1]), 2, 0.2);
    const fm_search_trace gridded = search_bowl(scope, (bowl){1, 2, .wall = -99}, &grid);
    assert_int_equal(gridded.count, 9);
    assert_near(gridded.row[0], 10, 0);

    fm_search_trace trace;
    fm_hyper negative = {"a", .given = &(fm_param){"a", FM_FIXED, .value = -1}};
    refuses(
        fm_search(scope, &(fm_hypers){&negative, .count = 1}, bowl_score, NULL, FM_FINEST, &trace),
        "-p a");
}

/* Two valleys in a.  The deeper shows only once b is near its best. */
static bool two_valleys(fm_scope *scratch, void *context, fm_score *out)
{
    const fm_hyper *at = context;
    const double a = log(at[0].value), b = log(at[1].value) - 5;
    (void)scratch;
    out->score = 1 + 1e-4 * fmin(a * a + b * b, pow(a + 13, 2) + 10 * b * b - 50);
    return true;
}

TEST(finds_a_valley_that_a_later_axis_uncovers)
{
    fm_hyper axes[] = {{"a", 1, 1e-8, 1e8, .near = false}, {"b", 1, 1e-8, 1e8, .near = false}};
    fm_hypers hypers = {axes, .count = 2};
    fm_search_trace trace;
    must(fm_search(scope, &hypers, two_valleys, axes, FM_FINEST, &trace));
    assert_near(log(trace.row[0]), -13, 0.2);

    fm_hypers_start_near(&hypers, &trace);
    axes[0].value *= 1.3;
    must(fm_search(scope, &hypers, two_valleys, axes, 1e-5, &trace));
    assert_near(log(trace.row[0]), -13, 0.2);
    assert_in_range(trace.count, 1, 7);
}

TEST(merges_searches_by_column_name)
{
    const fm_search_trace one = search_bowl(scope, (bowl){1, 0, .wall = 3}, NULL);
    const fm_search_trace two = search_bowl(scope, (bowl){2, 2, .wall = -99}, NULL);
    fm_search_trace all = {0};
    must(fm_trace_merge(scope, &all, &one, "rank", 1) &&
         fm_trace_merge(scope, &all, &two, "rank", 2));
    assert_int_equal(all.count, one.count + two.count);
    assert_string_equal(all.name[2], "b");
    assert_near(all.row[1], 2, 0);
    assert_near(all.row[2], two.row[1], 0);
    assert_true(isnan(fm_trace_row(&all, all.count - 1)[2]));
}

RUN_TESTS(CASE(finds_minima_in_few_steps), CASE(rounding_does_not_move_the_answer),
          CASE(steps_round_points_that_are_ruled_out), CASE(honours_values_and_grids),
          CASE(finds_a_valley_that_a_later_axis_uncovers), CASE(merges_searches_by_column_name))
