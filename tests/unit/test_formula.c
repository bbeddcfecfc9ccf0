/* Random terms, and formulas in files. */
#include "support.h"

#include <string.h>

#include "countdown.h"
#include "data/data.h"
#include "data/groups.h"
#include "term/compute.h"
#include "term/design.h"

static const char table[] = "site,subject,years,z,y,1,2,3\n"
                            "a,p,0,1,1,1,2,4\na,p,1,2,2,1,3,2\na,q,0,4,3,2,2,5\na,q,2,8,5,1,2,3\n"
                            "b,r,0,3,4,1,0,3\nb,r,3,5,9,1,5,3\nb,s,1,7,7,3,2,1\nb,s,2,6,8,1,2,7\n";

static bool read_table(fm_scope *scope, const char *text, const char *group, fm_data *out)
{
    fm_formula *formula = FM_NEW(scope, fm_formula, 1);
    fm_source *source = fm_source_memory(scope, "t.csv", table, strlen(table));
    return formula && source && fm_formula_parse(scope, text, formula) &&
           fm_data_read(scope, formula, &(fm_inputs){.table = &source, .tables = 1, .group = group},
                        out);
}

TEST(a_random_term_gives_its_columns_and_groups)
{
    fm_data data;
    fm_design design;
    fm_column groups;
    fm_matrix z;
    must(read_table(scope, "x() ~ z + (1 + years | site/subject)", NULL, &data));
    const fm_formula *f = data.formula;
    assert_int_equal(f->terms, 1);
    assert_int_equal(f->randoms, 2);
    assert_string_equal(f->random[1].name, "site:subject");
    must(fm_random_groups(scope, &f->random[1], &data.records, &groups) &&
         fm_design_learn(scope, f->random[1].effects, &data.records, NULL, 8, true, &design) &&
         fm_design_apply(scope, &design, &data.records, (size_t[]){3, 5}, 2, false, &z));
    assert_memory_equal(groups.level, ((size_t[]){0, 0, 1, 1, 2, 2, 3, 3}), 8 * sizeof(size_t));
    assert_matrix_near(z, fm_view((double[]){1, 2, 1, 3}, 2, 2), 0);

    must(read_table(scope, "y + z ~ (x() | site) + x()", NULL, &data));
    assert_true(data.formula->random->varies[0] && data.formula->random->effects->intercept);
}

TEST(the_outermost_grouping_is_the_group_unless_one_is_given)
{
    static const char *const cases[][3] = {{"x() ~ (1 | subject)", NULL, "subject"},
                                           {"x() ~ (1 | site/subject)", NULL, "site"},
                                           {"x() ~ (1 | subject) + (1 | site)", NULL, "site"},
                                           {"x() ~ (1 | years) + (1 | subject)", NULL, "years"},
                                           {"x() ~ (1 | site)", "subject", "subject"}};
    for (size_t k = 0; k < FM_COUNT(cases); k++) {
        fm_data data;
        must(read_table(scope, cases[k][0], cases[k][1], &data));
        assert_string_equal(data.records.group.name, cases[k][2]);
    }
}

TEST(what_is_learnt_is_learnt_again_without_a_fold)
{
    fm_data data, fold;
    must(read_table(scope, "scale(y) ~ x()", NULL, &data) &&
         fm_compute_learn(scope, &(fm_matrix){0}, false, &data) &&
         fm_compute_without(scope, &data, (bool[]){0, 0, 0, 1, 1, 1, 1, 1}, &fold));
    double expected[] = {-1, 0, 1, 3, 2, 7, 5, 6}; /* 1, 2 and 3 have mean 2 and deviation 1 */
    assert_matrix_near(fm_view(fold.records.response->number, 8, 1), fm_view(expected, 8, 1),
                       1e-15);
}

TEST(faulty_calls_and_random_terms_are_usage_errors)
{
    static const char *const faults[][2] = {{"y() ~ log(a, 2, 3)", "it takes a number"},
                                            {"y() ~ poly(a, b)", "expected a number"},
                                            {"y() ~ poly(a, order = 2)", "it takes"},
                                            {"y() ~ log(poly(a, 2))", "one number for each row"},
                                            {"y() ~ relevel(g, a)", "between quotes"},
                                            {"y ~ snv(a)", "expected a function"},
                                            {"log(y) ~ x() + y", "y is on both"},
                                            {"poly(y, 2) ~ x()", "cannot be a response"},
                                            {"y ~ x(t) + x(u, 1:2)", "different positions"},
                                            {"y() ~ a > 1", "within I()"},
                                            {"y() ~ a * (1 | g)", "in a product"},
                                            {"y() ~ (1 | log(g))", "groups are a column"},
                                            {"y() ~ (0 | g)", "nothing before"},
                                            {"y() ~ ((1 | a) | b)", "in brackets"},
                                            {"y ~ z() + (x() | g)", "add x() outside"}};
    for (size_t k = 0; k < FM_COUNT(faults); k++) {
        fm_formula formula;
        refuses(fm_formula_parse(scope, faults[k][0], &formula), faults[k][1]);
        assert_int_equal(scope->error->status, FMTR_BAD_USAGE);
    }
}

static bool has_any(fm_scope *scope, void *context, const char *name, bool *out)
{
    (void)scope, (void)context, (void)name;
    return *out = true;
}

TEST(a_saved_formula_is_its_tree_and_not_its_text)
{
    fm_formula formula, back;
    fm_archive archive;
    must(fm_formula_parse_for(scope, "y ~ log(t) + factor(g) + I(-(a-b)^2/c)",
                              (fm_data_names){has_any, NULL}, &formula));
    formula.text = "(";
    must(fm_archive_create(scope, "model", &archive) &&
         fm_formula_store(scope, archive, &formula) && fm_formula_fetch(scope, archive, &back));
    assert_string_equal(back.function->name, "log");
    assert_int_equal(back.variables, 2);
    assert_string_equal(fm_syntax_label(scope, &back.syntax),
                        "y ~ log(t) + factor(g) + I(-(a - b)^2/c)");
}

static bool compute_some(fm_scope *scope, const void *text)
{
    fm_data data;
    fm_design design;
    return read_table(scope, text, NULL, &data) &&
           fm_compute_learn(scope, &(fm_matrix){0}, false, &data) &&
           fm_design_learn(scope, data.formula, &data.records, NULL, 8, false, &design);
}

TEST(want_of_memory_is_an_error)
{
    starve(scope, compute_some,
           "scale(y) ~ snv(x(1:3)) + poly(log(z), 2) + relevel(site, 'b') + (1 | site/subject)");
}

RUN_TESTS(CASE(a_random_term_gives_its_columns_and_groups),
          CASE(the_outermost_grouping_is_the_group_unless_one_is_given),
          CASE(what_is_learnt_is_learnt_again_without_a_fold),
          CASE(faulty_calls_and_random_terms_are_usage_errors),
          CASE(a_saved_formula_is_its_tree_and_not_its_text), CASE(want_of_memory_is_an_error))
