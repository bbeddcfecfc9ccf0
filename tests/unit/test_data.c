/* Wide, long and attached data, against curves written out by hand. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "basis/interval.h"
#include "countdown.h"
#include "data/attach.h"
#include "data/groups.h"
#include "model/request.h"
#include "term/parse.h"

static bool read_text(fm_scope *scope, const char *formula_text, const char *text, fm_data *out)
{
    fm_formula *formula = FM_NEW(scope, fm_formula, 1);
    fm_source *source = fm_source_memory(scope, "t.csv", text, strlen(text));
    return formula && source && fm_formula_parse(scope, formula_text, formula) &&
           fm_data_read(scope, formula, &(fm_inputs){.table = &source, .tables = 1}, out);
}

/* Records a and b have 1 2 3 and 4 5 6, at the given positions. */
static void assert_curves(fm_scope *scope, const fm_sample *sample, double first, double step)
{
    double values[] = {1, 2, 3, 4, 5, 6}, positions[] = {first, first + step, first + 2 * step};
    fm_matrix block;
    must(fm_sample_block(scope, sample, 0, 2, &block));
    assert_matrix_near(block, fm_view(values, 3, 2), 0);
    assert_matrix_near(sample->positions, fm_view(positions, 1, 3), 0);
}

TEST(headers_give_positions_however_they_are_spelt)
{
    static const struct {
        const char *text;
        double first, step;
    } cases[] = {
        {"y,850,860,870\n0,1,2,3\n0,4,5,6\n", 850, 10},
        {"870,y,850,860\n3,0,1,2\n6,0,4,5\n", 850, 10},
        {"y,X850,X860,X870\n0,1,2,3\n0,4,5,6\n", 850, 10},
        {"y,850 nm,860 nm,870 nm\n0,1,2,3\n0,4,5,6\n", 850, 10},
        {"y,X850.nm,X860.nm,X870.nm\n0,1,2,3\n0,4,5,6\n", 850, 10},
        {"y,1eV,2eV,3eV\n0,1,2,3\n0,4,5,6\n", 1, 1},
        {"y,X.2,X.1,X0\n0,1,2,3\n0,4,5,6\n", -2, 1},
        {"X.1,X,y,X1,X2,X3\n1,1,0,1,2,3\n2,2,0,4,5,6\n", 1, 1},
        {"y,x_1,x.1.5,x2,7,8\n0,1,2,3,9,9\n0,4,5,6,9,9\n", 1, 0.5},
        {"y,x_-2,x_.1,x_0\n0,1,2,3\n0,4,5,6\n", -2, 1},
        {"y,x_1,w_1,x_2,w_2,x_3\n0,1,9,2,9,3\n0,4,9,5,9,6\n", 1, 1},
        {"y,x1,1,2,3\n0,9,1,2,3\n0,9,4,5,6\n", 1, 1},
        {"y,2020 income,1,2,3\n0,9,1,2,3\n0,9,4,5,6\n", 1, 1},
        {"y,x_0,x_.5,x_1\n0,1,2,3\n0,4,5,6\n", 0, 0.5},
        {"y,x0,x.5,x1\n0,1,2,3\n0,4,5,6\n", 0, 0.5},
        {"y,X.25,X.625,X1\n0,1,2,3\n0,4,5,6\n", 0.25, 0.375},
        {"y,x.3,x.1,x.2\n0,3,1,2\n0,6,4,5\n", 1, 1},
        {"y,x-1,x0,x1\n0,1,2,3\n0,4,5,6\n", -1, 1},
        {"y,x-1,x-2,x-3\n0,1,2,3\n0,4,5,6\n", 1, 1},
        {"y,x[1],x[2],x[3]\n0,1,2,3\n0,4,5,6\n", 1, 1},
        {"Y,X_1,x_2,X_3\n0,1,2,3\n0,4,5,6\n", 1, 1},
        {"y,X_1,X_4,x_1,x_2,x_3\n0,9,9,1,2,3\n0,9,9,4,5,6\n", 1, 1},
        {"y,9:00,9:30,10:00\n0,1,2,3\n0,4,5,6\n", 9, 0.5},
        {"y,x_11:00 AM,x_12:00 PM,x_1:00 PM\n0,1,2,3\n0,4,5,6\n", 11, 1},
        {"y,2024-02-28,2024-02-29,2024-03-01\n0,1,2,3\n0,4,5,6\n", 19781, 1},
        {"y,X1969.12.31,X1970.01.01,X1970.01.02\n0,1,2,3\n0,4,5,6\n", -1, 1},
        {"y,1970-01-01T06:00Z,1970-01-01 13:30:00+01:30,1970-01-01T18:00\n0,1,2,3\n0,4,5,6\n", 0.25,
         0.25},
        {"y;0,5;1;1,5\n0,1;1;2;3\n0,2;4;5;6\n", 0.5, 0.5},
    };
    for (size_t c = 0; c < FM_COUNT(cases); c++) {
        fm_data data;
        must(read_text(scope, "y ~ x()", cases[c].text, &data));
        assert_curves(scope, data.function, cases[c].first, cases[c].step);
    }
}

static const char long_text[] = "id,t,x,y,g\na,3,3,7,u\nb,2,5,NA,v\nb,1,4,8,v\na,1,1,7.0,\n"
                                "a,4,NA,7,u\nb,3,6,8,v\na,2,2,7,u\n";

TEST(long_rows_in_any_order_make_curves)
{
    fm_data data;
    must(read_text(scope, "y ~ x(t) + g", long_text, &data));
    assert_curves(scope, data.function, 1, 1);
    assert_near(data.records.response->number[1], 8, 0);
    assert_string_equal(fm_label_of(data.records.covariate, 0), "u");
}

TEST(times_are_positions_and_a_repeat_is_averaged)
{
    fm_data data;
    must(read_text(scope, "y ~ x(t)",
                   "id,y,t,x\nb,0,,9\na,0,0:30,0\na,0,1:00,2\na,0,1:30,3\nb,0,0:30,4\n"
                   "b,0,1:00,5\nb,0,01:30:00,6\na,0,0:30,2\n",
                   &data));
    double values[] = {4, 5, 6, 1, 2, 3};
    assert_matrix_near(fm_view(data.function->value, 6, 1), fm_view(values, 6, 1), 0);
    assert_matrix_near(data.function->positions, fm_view((double[]){0.5, 1, 1.5}, 1, 3), 0);
}

TEST(a_wild_position_is_told_from_a_long_tail)
{
    double even[20], doubling[20];
    for (size_t j = 0; j < 20; j++) {
        even[j] = (double)j;
        doubling[j] = exp2((double)j);
    }
    assert_int_equal(fm_wild_position(even, NULL, 20), FM_NONE);
    assert_int_equal(fm_wild_position(doubling, NULL, 20), FM_NONE);
    even[0] = -999;
    assert_int_equal(fm_wild_position(even, NULL, 20), 0);
    const double visits[] = {0, 1, 2, 999};
    assert_int_equal(fm_wild_position(visits, (size_t[]){50, 50, 49, 1}, 4), 3);
    assert_int_equal(fm_wild_position(visits, (size_t[]){50, 50, 50, 50}, 4), FM_NONE);
}

TEST(ambiguous_tables_are_refused_with_their_place)
{
    static const char *const faults[][3] = {
        {"y ~ x()", "y,1,1.0,2\n0,1,2,3\n", "t.csv:1: \"1\" and \"1.0\" are the same"},
        {"y ~ x()", "y,1 um,900 nm,950 nm\n0,1,2,3\n", "differ in their units"},
        {"y ~ x()", "y,X1e.04,X1,X2\n0,1,2,3\n", "sign of its exponent"},
        {"y ~ x()", "y,1,2,about 3,4\n0,1,2,3,4\n", "\"about 3\", after \"2\", is among"},
        {"y ~ x()", "y,4,3,,1\n0,1,2,3,4\n", "is among positions"},
        {"y ~ x() + a", "y,a,1,2\n0,\"1,234\",1,2\n0,\"2,500\",1,2\n", "1,234"},
        {"y ~ x() + w()", "y,1,2\n0,1,2\n", "no columns for w()"},
        {"y ~ x() + a", "y,a,1,2\n0,1,1,2\n0,12kg,1,2\n0,3,1,2\n",
         "t.csv:3: column \"a\": \"12kg\""},
        {"y ~ x() + a", "y,a,1,2\n0,1,1,2\n0,Inf,1,2\n", "\"Inf\" is not a number"},
        {"y ~ x(t)", "id,y,t,x\na,0,1,2\nb,0,1,2\na,0,1,3\nb,0,1,4\n",
         "t.csv:4: this id has x at this"},
        {"y ~ x(t)", "id,y,t,x\na,0,2023-02-28,2\na,0,2023-02-29,2\n",
         "t.csv:3: column \"t\": \"2023-02-29\" is not a date"},
        {"y ~ x(t)", "id,y,t,x\na,0,9:30,2\na,0,10,2\n", "\"10\" is not a time"},
        {"y ~ x(t)", "id,y,t,x\na,9:30,1,2\n", "\"9:30\" is not a number"},
        {"y ~ x(t)", "id,y,t,x\n1,0,1,2\n1.0,0,2,2\n", "t.csv:3: column \"id\": \"1\" and \"1.0\""},
        {"y ~ x() + factor(a)", "y,a,1,2\n0,1.10,1,2\n0,1.1,1,2\n", "\"1.1\" and \"1.10\" are one"},
        {"y ~ x() + a", "y,a,1,2\n0,10%,1,2\n0,20%,1,2\n", "per cent"},
        {"y ~ x() + a", "y,a,1,2\n0,$10,1,2\n0,$20,1,2\n", "currency"},
        {"y ~ x() + ab", "y,Ab,AB,1,2\n0,1,1,1,2\n", "did you mean"},
        {"y ~ x()", "y,x_.3,x_.2,x_.1\n0,1,2,3\n", "\"x_.3\" may be at -3 or at 0.3"},
        {"y ~ x()", "y,x_0,x_0_5,x_1\n0,1,2,3\n", "\"x_0_5\" is headed like"},
        {"y ~ x()", "y,X00.00,X00.30,X01.00\n0,1,2,3\n", "\"X00.30\" may be a clock time"},
        {"y ~ x()", "y,9.30,10.00,10.30\n0,1,2,3\n", "may be a clock time"},
        {"y ~ x()", "y,22:00,23:00,00:00\n0,1,2,3\n", "\"00:00\" seems to be past midnight"},
        {"y ~ x()",
         "y,1,2,3,4,5\nNA,900,800,750,720,700\n0,1,2,1,2,1\n1,2,1,2,1,2\n2,1,1,2,2,1\n3,2,2,1,1,"
         "2\n",
         "t.csv:2: the row looks like a second header"},
        {"y ~ x()", "y,1,2\n0,1,2\n1,3,4\n2,5,6\n3,7,8\ny,1,2\n0,1,2\n1,3,4\n2,5,6\n3,7,8\n",
         "t.csv:7: from here on"},
        {"y ~ x(t)", "id,y,t,x\na,0,1,2\na,1,2,2\n", "t.csv:3: column \"y\" varies"},
        {"y ~ x(t)", "y,t,x\n0,1,2\n", "need a column \"id\""},
        {"y ~ x() + sin(a)", "y,a,1,2\n0,1,1,2\n", "so it means long data"},
    };
    for (size_t k = 0; k < FM_COUNT(faults); k++) {
        fm_data data;
        refuses(read_text(scope, faults[k][0], faults[k][1], &data), faults[k][2]);
    }
}

static bool attach(fm_scope *scope, const char *table, const char *matrix, fm_sample *out)
{
    fm_data data;
    fm_source *source = fm_source_memory(scope, "m.csv", matrix, strlen(matrix));
    *out = (fm_sample){.name = "w", .source = "m.csv", .records = 2};
    return source && read_text(scope, "y ~ x()", table, &data) &&
           fm_attach_table(scope, source, &data.records, NULL, out);
}

static const char named[] = "id,y,1,2\na,0,0,0\nb,0,0,0\n";
static const char numbered[] = "id,y,1,2\n2,0,0,0\n1,0,0,0\n";

TEST(matrices_join_on_ids_along_either_edge_or_pair_by_row)
{
    static const struct {
        const char *table, *matrix;
        double first, step;
    } cases[] = {
        {named, "id,5,6,7\nb,4,5,6\nc,0,0,0\na,1,2,3\n", 5, 1},
        {named, "site,id,7,6,5\nu,b,6,5,4\nv,a,3,2,1\n", 5, 1},
        {named, "nm,b,a\n7,6,3\n6,5,2\n5,4,1\n", 5, 1},
        {named, "id,b,a\n5,4,1\n6,5,2\n7,6,3\n", 5, 1},
        {named, ",V1,V2,V3\nb,4,5,6\na,1,2,3\n", 0, 1},
        {named, "1,2,3\n4,5,6\n", 0, 1},
        {named, "5,6,7\n1,2,3\n4,5,6\n", 5, 1},
        {named, "X5,X6,X7\n1,2,3\n4,5,6\n", 5, 1},
        {named, "V1,V2,V3\n1,2,3\n4,5,6\n", 0, 1},
        {named, ",0,1,2\n0,1,2,3\n1,4,5,6\n", 0, 1},
        {named, "b,a\n4,1\n5,2\n6,3\n", 0, 1},
        {numbered, "V1,V2,V3\n1,2,3\n4,5,6\n", 0, 1},
        {numbered, "w_1,w_2,w_3\n1,2,3\n4,5,6\n", 1, 1},
        {numbered, "site,id,1,2,3\nu,1,4,5,6\nv,2,1,2,3\n", 1, 1},
        {numbered, "id,1,2,3\n1,4,5,6\n2,1,2,3\n", 1, 1},
        {numbered, "t,1,2\n1,4,1\n2,5,2\n3,6,3\n", 1, 1},
    };
    for (size_t c = 0; c < FM_COUNT(cases); c++) {
        fm_sample sample;
        must(attach(scope, cases[c].table, cases[c].matrix, &sample));
        assert_curves(scope, &sample, cases[c].first, cases[c].step);
    }
}

TEST(matrices_that_do_not_fit_the_table_are_refused)
{
    fm_sample sample;
    refuses(attach(scope, named, "id,1,2\na,1,2\nb,1,2\na,1,2\n", &sample),
            "m.csv:4: the id \"a\"");
    refuses(attach(scope, named, "1,3,2\n4,5,6\n7,8,9\n", &sample), "has 3 rows, but t.csv has 2");
    refuses(attach(scope, named, "id,1,2\nA,1,2\nB,1,2\n", &sample), "m.csv:2: \"A\" is no id");
    refuses(attach(scope, named, "id,V1,V2\n7,1,2\n8,1,2\n", &sample), "\"7\" is no id");
    refuses(attach(scope, "y,1,2\n0,0,0\n0,0,0\n", "n,V1,V2\n7,1,2\n8,1,2\n", &sample), "with -i");
    refuses(attach(scope, named, "a,nm,b\n1,5,4\n2,6,5\n", &sample), "put it first");
    refuses(attach(scope, named, "nm,a,b\n5,1,4\n?,2,5\n7,3,6\n", &sample),
            "m.csv:3: \"?\" is not");
    refuses(attach(scope, named, "a,1,2,3\nb,4,5,6\n", &sample), "needs a header");
    refuses(attach(scope, named, "2,4,6,8,10\n3,1,4,1,5\n", &sample), "has 1 rows");
    refuses(attach(scope, numbered, ",1,2\n1,1,2\n2,3,4\n", &sample), "unclear");
    refuses(attach(scope, numbered, ",5,6\n0,1,2\n1,3,4\n", &sample), "unclear");
    refuses(attach(scope, numbered, ",5,6\n1,1,2\n2,3,4\n", &sample), "ids or row numbers");
    refuses(attach(scope, numbered, "X,V1,V2\n1,1,2\n2,3,4\n", &sample), "ids or row numbers");
    refuses(attach(scope, named, "id,V1,V10,V2\na,1,2,3\nb,4,5,6\n", &sample), "out of order");
    must(attach(scope, named, "id,1,2\nb,1,2\n", &sample));
    assert_true(isnan(FM_AT(sample.values, 0, 0)) && FM_AT(sample.values, 0, 1) == 1);
}

TEST(a_subject_that_repeats_across_shards_is_the_group)
{
    fm_data a, b;
    fm_records whole;
    must(read_text(scope, "y() ~ g", "subject,g,1,2\ns,NA,0,0\nt,NA,0,0\n", &a) &&
         read_text(scope, "y() ~ g", "subject,g,1,2\nr,v,0,0\ns,u,0,0\n", &b) &&
         fm_records_join(scope, (fm_records[]){a.records, b.records}, 2, &whole) &&
         fm_recognise_groups(scope, a.formula, false, &whole));
    assert_null(a.records.group.name);
    assert_memory_equal(whole.group.level, ((size_t[]){1, 2, 0, 1}), 4 * sizeof(size_t));
    assert_memory_equal(whole.covariate->level, ((size_t[]){FM_NONE, FM_NONE, 1, 0}),
                        4 * sizeof(size_t));
}

TEST(folds_balance_tasks_and_ignore_the_order_of_rows)
{
    enum { ROWS = 60, TASKS = 3, FOLDS = 5 };
    fm_random random = fm_random_start(1, 0);
    size_t task[ROWS], rows[ROWS], shuffled[ROWS], size[TASKS][FOLDS] = {0};
    fm_folds one, again;
    double key[ROWS], shuffled_key[ROWS];
    for (size_t i = 0; i < ROWS; i++) {
        task[i] = i % TASKS;
        rows[i] = shuffled[i] = i;
        key[i] = fm_normal(&random);
    }
    fm_shuffle(&random, shuffled, ROWS);
    for (size_t i = 0; i < ROWS; i++)
        shuffled_key[i] = 100 + 7 * key[shuffled[i]];
    fm_records records = {.count = ROWS, .task = {"task", .level = task, .levels.count = TASKS}};
    const fm_request request = {.folds = FOLDS};
    must(fm_request_folds(scope, &request, &records, rows, key, ROWS, &one) &&
         fm_request_folds(scope, &request, &records, shuffled, shuffled_key, ROWS, &again));
    for (size_t i = 0; i < ROWS; i++) {
        assert_int_equal(again.fold[i], one.fold[shuffled[i]]);
        assert_true(++size[task[i]][one.fold[i]] <= ROWS / TASKS / FOLDS);
    }

    records.group = records.task;
    records.group.name = "region";
    must(fm_request_folds(scope, &request, &records, rows, key, ROWS, &one));
    assert_int_equal(one.count, TASKS);
    for (size_t i = TASKS; i < ROWS; i++)
        assert_int_equal(one.fold[i], one.fold[i - TASKS]);
}

static bool read_some(fm_scope *scope, const void *unused)
{
    fm_data data;
    fm_sample sample;
    (void)unused;
    return read_text(scope, "y ~ x(t) + g", long_text, &data) &&
           attach(scope, named, "nm,b,a\n7,6,3\n6,5,2\n", &sample) &&
           attach(scope, named, "1,2,3\n4,5,6\n", &sample);
}

TEST(want_of_memory_is_an_error)
{
    starve(scope, read_some, NULL);
}

RUN_TESTS(CASE(headers_give_positions_however_they_are_spelt),
          CASE(long_rows_in_any_order_make_curves),
          CASE(times_are_positions_and_a_repeat_is_averaged),
          CASE(a_wild_position_is_told_from_a_long_tail),
          CASE(ambiguous_tables_are_refused_with_their_place),
          CASE(matrices_join_on_ids_along_either_edge_or_pair_by_row),
          CASE(matrices_that_do_not_fit_the_table_are_refused),
          CASE(a_subject_that_repeats_across_shards_is_the_group),
          CASE(folds_balance_tasks_and_ignore_the_order_of_rows), CASE(want_of_memory_is_an_error))
