/* Formulas and model matrices, against R's rules worked by hand. */
#include "support.h"

#include <string.h>

#include "base/blas.h"
#include "countdown.h"
#include "data/data.h"
#include "term/design.h"

enum { ROWS = 60 };

/* A table with numbers x and z, a factor g of three levels and a factor s of two. */
static const char *table_text(fm_scope *scope, double origin, double unit, const char *first_level)
{
    fm_random random = fm_random_start(1, 0);
    const char *levels[] = {first_level, "m", "n"}, *text = "x,z,g,s,k,y_1,y_2\n";
    for (size_t i = 0; i < ROWS; i++) {
        const double x = origin + unit * fm_normal(&random), z = fm_normal(&random);
        must(text =
                 fm_format(scope, "%s%.17g,%.17g,%s,%s,%s,1,2\n", text, x, z, levels[i % 7 % 3],
                           i % 2 ? "male" : "female", (const char *[]){"10", "9.0", "9.0"}[i % 3]));
    }
    return text;
}

static bool learn(fm_scope *scope, const char *formula_text, const char *text, bool as_written,
                  fm_design *design, fm_matrix *x)
{
    fm_formula *formula = FM_NEW(scope, fm_formula, 1);
    fm_source *source = fm_source_memory(scope, "t.csv", text, strlen(text));
    fm_data data;
    return formula && source && fm_formula_parse(scope, formula_text, formula) &&
           fm_data_read(scope, formula, &(fm_inputs){.table = &source, .tables = 1}, &data) &&
           fm_design_learn(scope, formula, &data.records, NULL, data.records.count, as_written,
                           design) &&
           fm_design_apply(scope, design, &data.records, NULL, data.records.count, false, x);
}

static const struct {
    const char *formula, *columns;
} cases[] = {
    {"y() ~ 1", "(Intercept)"},
    {"y() ~ s*x", "(Intercept) smale x smale:x"},
    {"y() ~ x:s + x + s", "(Intercept) x smale x:smale"},
    {"y() ~ g*s", "(Intercept) gm gn smale gm:smale gn:smale"},
    {"y() ~ g + g:x", "(Intercept) gm gn ga:x gm:x gn:x"},
    {"y() ~ x + g + s - 1", "x ga gm gn smale"},
    {"y() ~ 0 + x*z", "x z x:z"},
    {"y() ~ x:z", "(Intercept) x:z"},
    {"y() ~ x*z*s - x:z:s", "(Intercept) x z smale x:z x:smale z:smale"},
    {"y() ~ (x + z + s)^2", "(Intercept) x z smale x:z x:smale z:smale"},
    {"y() ~ x*z*s", "(Intercept) x z smale x:z x:smale z:smale x:z:smale"},
    {"y() ~ (x + `z`):s + x", "(Intercept) x x:smale z:sfemale z:smale"},
    {"y() ~ factor(k)", "(Intercept) factor(k)10"},
};

TEST(columns_are_named_as_in_r_and_span_the_same_space)
{
    const char *text = table_text(scope, 1990, 10, "a");
    for (size_t c = 0; c < FM_COUNT(cases); c++) {
        fm_design plain, fitted;
        fm_matrix user, x, rebuilt;
        must(learn(scope, cases[c].formula, text, true, &plain, &user) &&
             learn(scope, cases[c].formula, text, false, &fitted, &x));
        const char *names = fitted.name[0];
        for (size_t j = 1; j < fitted.columns; j++)
            must(names = fm_format(scope, "%s %s", names, fitted.name[j]));
        assert_string_equal(names, cases[c].columns);
        must(fm_product(scope, "TN", fitted.to_user, user, &rebuilt));
        assert_matrix_near(rebuilt, x, 1e-9);
    }
}

TEST(as_written_columns_are_treatment_contrasts)
{
    fm_design design;
    fm_matrix x;
    must(learn(scope, "y() ~ g*x", "g,x,1,2\nb,2,0,0\na,3,0,0\nb,5,0,0\na,7,0,0\n", true, &design,
               &x));
    double expected[] = {1, 1, 2, 2, 1, 0, 3, 0, 1, 1, 5, 5, 1, 0, 7, 0};
    assert_matrix_near(x, fm_view(expected, 4, 4), 0);
}

/* A ridge on a term's columns sees only their inner products, record by record. */
TEST(terms_do_not_depend_on_units_origins_or_labels)
{
    fm_design design;
    fm_matrix a, b, inner_a, inner_b;
    must(learn(scope, "y() ~ g*x*s", table_text(scope, 0, 1, "a"), false, &design, &a) &&
         learn(scope, "y() ~ g*x*s", table_text(scope, 273.15, 1e-3, "z"), false, &design, &b));
    for (const fm_design_term *term = design.term; term < design.term + design.terms; term++) {
        const fm_matrix own_a = fm_rows(a, term->first, term->columns);
        const fm_matrix own_b = fm_rows(b, term->first, term->columns);
        must(fm_product(scope, "TN", own_a, own_a, &inner_a) &&
             fm_product(scope, "TN", own_b, own_b, &inner_b));
        assert_matrix_near(inner_b, inner_a, 1e-9);
    }
}

TEST(designs_that_identify_nothing_are_refused_by_name)
{
    const char *text = "a,b,c,d,one,g,h,1,2\n.2,.3,.5,1,4,u,p,0,0\n.1,.8,.1,5,4,v,q,0,0\n"
                       ".6,.3,.1,2,4,u,p,0,0\n.4,.4,.2,7,4,v,p,0,0\n.3,.2,.5,3,4,v,q,0,0\n";
    fm_design design;
    fm_matrix x;
    refuses(learn(scope, "y() ~ a + d + b + c", text, false, &design, &x),
            "c is collinear with a, b;");
    refuses(learn(scope, "y() ~ a + b + c", text, true, &design, &x), "c is collinear with a, b;");
    refuses(learn(scope, "y() ~ one", text, false, &design, &x), "\"one\" is constant");
    refuses(learn(scope, "y() ~ factor(one)", text, false, &design, &x), "\"one\" is \"4\"");
    refuses(learn(scope, "y() ~ g*h", text, false, &design, &x), "g:h is collinear");
    refuses(learn(scope, "y() ~ a*b*d", text, false, &design, &x), "5 rows are too few");
}

TEST(faulty_formulas_are_usage_errors)
{
    static const char *const faults[][2] = {
        {"y() ~", "at its end"},
        {"y ~ age", "no function"},
        {"y() ~ x(age)", "both sides"},
        {"y ~ x():sex", "in a product"},
        {"y() + w ~ 1", "all scalars"},
        {"y() ~ a | b", "for scalar responses"},
        {"y ~ x() + y", "y is on both"},
        {"y ~ x() + x()", "twice"},
        {"y() ~ age^2", "square"},
        {"y() ~ .", "dot"},
        {"y() ~ `a", "not closed"},
        {"y() ~ body mass", "at \"mass\""},
        {"y() ~ sin(a*b)", "cannot compute"},
        {"y() ~ 0", "nothing"},
        {"y() ~ ((((a+b+c+d+e+f)^8)^8)^8)^8", "too long to expand"},
        {"y() ~ a:b:c:d:e:f:g:h:i", "more than 8"},
        {"y() ~ (a+b+c+d+e+f+g+h+i+j+k+l+m+n+o+p+q+r+s+t)^5", "more than 4096 terms"}};
    for (size_t k = 0; k < FM_COUNT(faults); k++) {
        fm_formula formula;
        refuses(fm_formula_parse(scope, faults[k][0], &formula), faults[k][1]);
        assert_int_equal(scope->error->status, FMTR_BAD_USAGE);
    }
}

static bool learn_some(fm_scope *scope, const void *text)
{
    fm_design design;
    fm_matrix x;
    return learn(scope, "y() ~ g*x + factor(k)", text, false, &design, &x);
}

TEST(want_of_memory_is_an_error)
{
    starve(scope, learn_some, table_text(scope, 0, 1, "a"));
}

RUN_TESTS(CASE(columns_are_named_as_in_r_and_span_the_same_space),
          CASE(as_written_columns_are_treatment_contrasts),
          CASE(terms_do_not_depend_on_units_origins_or_labels),
          CASE(designs_that_identify_nothing_are_refused_by_name),
          CASE(faulty_formulas_are_usage_errors), CASE(want_of_memory_is_an_error))
