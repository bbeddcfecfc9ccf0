/* Which edges of a matrix are labels. */
#include "support.h"

#include <string.h>

#include "countdown.h"
#include "files.h"
#include "io/labelled.h"

static double expected[] = {7, 3, 5, 2, 9, 4, 8, 1, 6};

TEST(labels_are_told_from_values)
{
    static const struct {
        const char *text;
        size_t rows, columns;
        bool top, left;
    } cases[] = {{"7,3,5\n2,9,4\n8,1,6\n", FM_NONE, FM_NONE, false, false},
                 {"# a small matrix\n7 3 5\n2 9 4\n8 1 6\n", 3, 3, false, false},
                 {"V1,V2,V3\n7,3,5\n2,9,4\n8,1,6\n", FM_NONE, FM_NONE, true, false},
                 {"0,1,2\n7,3,5\n2,9,4\n8,1,6\n", FM_NONE, FM_NONE, true, false},
                 {"850,852,856\n7,3,5\n2,9,4\n8,1,6\n", 3, FM_NONE, true, false},
                 {"a,7,3,5\nb,2,9,4\nc,8,1,6\n", FM_NONE, FM_NONE, false, true},
                 {"31,7,3,5\n12,2,9,4\n23,8,1,6\n", FM_NONE, 3, false, true},
                 {",0,1,2\n0,7,3,5\n1,2,9,4\n2,8,1,6\n", FM_NONE, FM_NONE, true, true},
                 {"id,1,3,2\n31,7,3,5\n12,2,9,4\n23,8,1,6\n", 4, FM_NONE, true, true},
                 {"nm;a;b;c\n0,5;7;3;5\n1,5;2;9;4\n2;8;1;6\n", FM_NONE, FM_NONE, true, true},
                 {"\"a\" \"b\" \"c\"\n\"a\" 7 3 5\n\"b\" 2 9 4\n\"c\" 8 1 6\n", 3, 3, true, true}};
    for (size_t i = 0; i < FM_COUNT(cases); i++) {
        fm_labelled found;
        must(fm_labelled_read(scope, source_of_text(scope, cases[i].text), cases[i].rows,
                              cases[i].columns, &found));
        if (matrix_distance(found.values, fm_view(expected, 3, 3)) != 0)
            fail_at(__FILE__, __LINE__, cases[i].text, "misread");
        assert_int_equal(found.columns.count, 3 * cases[i].top);
        assert_int_equal(found.rows.count, 3 * cases[i].left);
    }
}

static bool load(fm_scope *scope, const void *text)
{
    fm_labelled found;
    fm_source *source = fm_source_memory(scope, "in", text, strlen(text));
    return source && fm_labelled_read(scope, source, FM_NONE, FM_NONE, &found);
}

TEST(faults_are_named)
{
    refuses(load(scope, "7,3,5\nx,9,4\n8,1,6\n"), "in:2: column 1: \"x\" is not a number");
    refuses(load(scope, "7,x,5\n2,9,4\n8,1,6\n"), "in:1: column 2: \"x\" is not a number");
    refuses(load(scope, "id,p\na,1\na,2\n"), "in:3: the label \"a\" is repeated");
    refuses(load(scope, "id,p,p\na,1,2\n"), "in:1: the label \"p\" is repeated");
    refuses(load(scope, "id,p,q\n"), "no rows");
    refuses(load(scope, "7,3,5\n2,9,4,1\n8,1,6,1\n"), "in:2: ");
    starve(scope, load, "id,p,q\na,1,2\n");
}

RUN_TESTS(CASE(labels_are_told_from_values), CASE(faults_are_named))
