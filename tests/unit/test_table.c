/* Tables as people save them. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "countdown.h"
#include "files.h"
#include "io/table.h"

enum { MOST = 8 };

/* The columns whose names begin with x or y are numbers, and the others text. */
static bool load(fm_scope *scope, file content, fm_table *table, fm_cells *cells)
{
    fm_source *source = fm_source_memory(scope, "in", content.bytes, content.size);
    if (!source || !fm_table_open(scope, source, false, table))
        return false;
    size_t text[MOST], number[MOST];
    fm_selection selection = {.text = text, .number = number};
    for (size_t j = 0; j < fm_min(table->columns, MOST); j++)
        if (strspn(table->header[j], "xy"))
            number[selection.numbers++] = j;
        else
            text[selection.texts++] = j;
    return fm_table_read(scope, table, &selection, cells);
}

/* The table as fmtr writes it, texts before numbers, or else the error. */
static const char *rewritten(fm_scope *scope, const char *text)
{
    fm_table table;
    fm_cells cells;
    if (!load(scope, (file){(char *)text, strlen(text)}, &table, &cells))
        return scope->error->message;
    const capture output = start_capture(scope);
    for (size_t j = 0; j < table.columns; j++)
        fm_cell_label(output.sink, table.header[j]);
    fm_end_row(output.sink);
    for (size_t i = 0; i < cells.rows; i++) {
        for (size_t k = 0; k < cells.texts; k++)
            fm_cell_label(output.sink, cells.text[i * cells.texts + k]);
        for (size_t k = 0; k < cells.numbers.rows; k++)
            fm_cell_number(output.sink, FM_AT(cells.numbers, k, i));
        fm_end_row(output.sink);
    }
    return captured(scope, output).bytes;
}

TEST(spellings_give_the_clean_table)
{
    static const char *const spellings[] = {
        "id,x,y\na,1.5,-2\nb,NA,3000\n",
        "\xef\xbb\xbfid,x,y\r\na,1.5,-2\r\nb,,3e3",
        "id,x,y\ra,1.5,-2\rb,NaN,+3000\r",
        "id,x,y\r\r\na,1.5,-2\r\r\nb,N/A,3000\r\r\n",
        "id\tx\ty\na\t1.5\t-2\nb\t\t3000\n",
        "id\tx\ty\na\t1,5\t-2\nb\t#N/A\t3000\n",
        "id;x;y\na;1,5;-2\nb;.;3.000,0\n",
        "id;x;y\na;1.5;-2\nb;;3000\n",
        "id|x|y\na|1.5|-2\nb||3000\n",
        "sep=;\r\nid;x;y\r\na;1,500;-2\r\nb;;3000\r\n",
        "id,x,y\na,\"1,5\",-2\nb,,3000\n",
        "id,x,y\na,1.5,\xe2\x88\x92\x32\nb,,\"3,000.00\"\n",
        "id   x    y\n a 1.5   -2\n b  NA 3000 \n",
        " id , x,\ty \n\xc2\xa0\x61 , 1.5 ,\t-2\nb, ,\t3000\n",
        "\"id\",\"x\",\"y\"\n\"a\",\"1.5\", \"-2\" \n\" b\",\"\",\"3000\"\n",
        "\n\nid,x,y\n\na,1.5,-2\n,,\n  \nb,,3000\n,,\n\n",
        "id,x,y,,\na,1.5,-2,,\nb,,3000,,\n",
        "id,x,y\na,1.5,-2,\nb,,3000,\n",
        "id,x,y,\na,1.5,-2\nb,,3000\n",
        "Who,,Values\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7, Iowa\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7, Iowa, May\n\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7, Iowa, May, final\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7,,\nExported,2024,\n,,\nid,x,y\na,1.5,-2\nb,,3000\n",
        "Trial 7, Iowa;;\nid;x;y\na;1,5;-2\nb;;3000\n",
        "2024\nid,x,y\na,1.5,-2\nb,,3000\n",
        "# a \"note\n# one, two, three\nid,x,y\na,1.5,-2\nb,,3000\n",
        "# id,x,y\na,1.5,-2\nb,,3000\n",
        "id,x,y\n-,mm,1/cm\na,1.5,-2\nb,,3000\n",
        "id,x,y\n,(kg),\na,1.5,-2\nb,,3000\n",
        "id,x,y\na,1.5,-2\n\xef\xbb\xbfid,x,y\nb,,3000\n",
        "id,x,y\na,1.5,-2\nb,,3000\nAverage,1.5,1499\nSD,,2122.7\n",
        "id,x,y\na,1.5,-2\nb,,3000\nTotal,1.5,2998\n"};
    for (size_t i = 0; i < FM_COUNT(spellings); i++)
        if (strcmp(rewritten(scope, spellings[i]), spellings[0]) != 0)
            fail_at(__FILE__, __LINE__, spellings[i], rewritten(scope, spellings[i]));
}

TEST(look_alike_layouts_are_told_apart)
{
    static const char *const cases[][2] = {
        {"\"x\"\t\"y\"\n\"1\"\t5\t6\n\"2\"\t7\t8\n", ",x,y\n1,5,6\n2,7,8\n"},
        {"\"x\" \"y\"\n\"1\" 5 6\n\"2\" 7 8\n", ",x,y\n1,5,6\n2,7,8\n"},
        {",x\n0,5\n1,7\n", ",x\n0,5\n1,7\n"},
        {"x\n1,5\n2,25\n", "x\n1.5\n2.25\n"},
        {"# note\nx\n1,5\n2,25\n", "x\n1.5\n2.25\n"},
        {"Title\n\nx\n1\n2\n", "x\n1\n2\n"},
        {"x\r\n\r\n1\r\n\r\n2\r\n\"\"\r\n\r\n", "x\nNA\n1\nNA\n2\nNA\n"},
        {"name\nSite 1\nSite 2\n", "name\nSite 1\nSite 2\n"},
        {"site name\nNew York\nBoston\nSan Jose\n", "site name\nNew York\nBoston\nSan Jose\n"},
        {"sep=,\nsite name\nNew York\nSan Jose\n", "site name\nNew York\nSan Jose\n"},
        {"fsid sex\ns1 F\ns2 M\n", "fsid,sex\ns1,F\ns2,M\n"},
        {"Edges\nfrom,to\na,b\nb,c\n", "from,to\na,b\nb,c\n"},
        {"from,to\nSite 1,Site 2\nSite 2,Site 3\n", "from,to\nSite 1,Site 2\nSite 2,Site 3\n"},
        {"a,x\np;q;r,1\ns;t;u,2\n", "a,x\n\"p;q;r\",1\n\"s;t;u\",2\n"},
        {"a,x\n#1,1\n#2,2\n", "a,x\n\"#1\",1\n\"#2\",2\n"},
        {"#,x\n1,5\n2,6\n", "\"#\",x\n1,5\n2,6\n"},
        {"a,x,,,\np,1,,,\nq,2,,,a note\n", "a,x,,,\np,,,,1\nq,,,a note,2\n"},
        {"a,x\np,1\nq,2\nSumner,3\n", "a,x\np,1\nq,2\nSumner,3\n"},
        {"a,x\np,1\nq,2\nMax,2\n", "a,x\np,1\nq,2\nMax,2\n"},
        {"a,x\nMax,6\np,1\nq,2\nMean,3\n", "a,x\nMax,6\np,1\nq,2\n"},
        {"a,x\naverage,5\npoor,1\ngood,2\naverage,7\n",
         "a,x\naverage,5\npoor,1\ngood,2\naverage,7\n"},
        {"a,x\np,1\nq,2\nSubtotal,3\nr,4\ns,5\nSubtotal,9\nTotal,12\n",
         "a,x\np,1\nq,2\nr,4\ns,5\n"},
        {",a,x\n1,p,1\n2,q,3\n\"3\",\"Mean\",2\n", ",a,x\n1,p,1\n2,q,3\n"},
        {"a,x\np,1\nq,3\naverage,2\nr,4\n", "a,x\np,1\nq,3\naverage,2\nr,4\n"},
        {"a,x\np,1\nq,2\ntotal,3\nr,4\ns,5\ntotal,1\n",
         "a,x\np,1\nq,2\ntotal,3\nr,4\ns,5\ntotal,1\n"},
        {"a,x\nMean,2.3\np,1\nq,2\nr,4\n", "a,x\np,1\nq,2\nr,4\n"},
        {"a,x\np,1\nq,2\nr,9\nN,3\nMedian:,2\nSD,4.4\n", "a,x\np,1\nq,2\nr,9\n"},
        {"a,x\n5'11\",1\n", "a,x\n\"5'11\"\"\",1\n"},
        {"'=a,b\n''+c,'d\n'-1,-2\n", "'=a,b\n''+c,'d\n'-1,-2\n"},
        {"a,x\n", "a,x\n"}};
    for (size_t i = 0; i < FM_COUNT(cases); i++)
        if (strcmp(rewritten(scope, cases[i][0]), cases[i][1]) != 0)
            fail_at(__FILE__, __LINE__, cases[i][0], rewritten(scope, cases[i][0]));
}

TEST(faults_are_named_with_their_line)
{
    static const char *const cases[][2] = {
        {"", "in: is empty"},
        {"# only this\n", "in: is empty but for comments"},
        {"\xff\xfex", "UTF-16"},
        {"PK\3\4", "workbook"},
        {"a,x,a\n", "in:1: columns 1 and 3 are both named \"a\""},
        {"T\r\n\r\na,x\r\n\"p\r\nq\",1\r\nr,12kg\r\n", "in:6: column \"x\": \"12kg\" is not a"},
        {"a,x\np,1\nq,2\nTotal,7\n", "in:4: the row is labelled \"total\""},
        {"a,x\np,oops\nq,2\n", "in:2: column \"x\": \"oops\""},
        {"x,y\n5kg,2m\n6,2\n", "in:2: column \"x\": \"5kg\""},
        {"a,x\np,10%\n", "a share or in per cent"},
        {"x1,x2,x3,x4,x5,x6,x7,x8\n1,2,3,4,5,6,7,8\n3,0,1,0,1,0,1,0\n2,1,2,2,3,3,4,4\n",
         "in:4: the row is the mean"},
        {"a,x\np,-Inf\n", "\"-Inf\" is infinite"},
        {"a,x\np,1e999\n", "is not a number"},
        {"a\tx\np\t1,234\n", "in:2: column \"x\": \"1,234\" may have a decimal mark or"},
        {"a;x\np;1.234\n", "thousands separator"},
        {"a,998,\"1,000\"\np,1.5,2\n", "in:1: column \"1,000\""},
        {"a,x\np,1.5\nq,2.5\nr,\"1,5\"\n", "has a decimal comma"},
        {"a,x,y\np,1,2\nq,1", "in:3: the row has 2 cells, but line 1 has 3; is the file cut off?"},
        {"a,x,y\np,1\nq,1,2\n", "in:2: the row has 2 cells"},
        {"a,x,y\np,1\nq,1\n", "in:2: the row has 2 cells"},
        {"a,x\np,1,2\n", "in:2: the row has 3 cells"},
        {"a,x\np,1,5,3,4\nq,1,2,3,4\n", "in:2: column 5 has a value, but no name on line 1"},
        {"a,x,y\np,1,2\nq,r,1,\ns,1,2\n", "in:3: the row has 4 cells"},
        {"a,x\np,1\n\"q,2\nr,3\n", "in:3: column 1: a quote opens here and never closes"},
        {"a,x\n\"p,1\n\"q\",2\n", "in:2: column 1: a quote opens here and does not close"}};
    for (size_t i = 0; i < FM_COUNT(cases); i++)
        if (!strstr(rewritten(scope, cases[i][0]), cases[i][1]))
            fail_at(__FILE__, __LINE__, cases[i][0], rewritten(scope, cases[i][0]));
    fm_table table;
    fm_cells cells;
    refuses(load(scope, (file){"x\n1\n\0\n", 6}, &table, &cells), "in:3: has a NUL");
    refuses(load(scope, (file){fm_format(scope, "a\n%0*d\n", FM_MAX_CELL + 1, 0), FM_MAX_CELL + 4},
                 &table, &cells),
            "in:2: column 1: the cell is longer than the limit");
}

TEST(columns_are_found_by_name_and_headers_keep_their_points)
{
    fm_table table;
    fm_cells cells;
    size_t column;
    double value;
    must(
        fm_table_open(scope, source_of_text(scope, "Fat;0.5;1.125\n1,5;2,125;3\n"), false, &table));
    assert_int_equal(fm_table_find(&table, "fat"), 0);
    refuses(fm_table_column(scope, &table, "f at", &column), "did you mean \"Fat\"");
    refuses(fm_table_column(scope, &table, "z", &column), "\"z\" among \"Fat\", \"0.5\"");
    assert_true(fm_table_number(&table, table.header[2], &value) && value == 1.125);
    const size_t twice[] = {1, 1};
    must(fm_table_read(scope, &table, &(fm_selection){twice, twice, 2, 2, NULL}, &cells));
    assert_string_equal(cells.text[1], "2,125");
    assert_true(cells.numbers.v[0] == 2.125 && cells.numbers.v[1] == 2.125);
}

/* A space before a quote sends the line through libcsv, and means nothing. */
TEST(plain_lines_read_as_libcsv_reads_them)
{
    static const char *const parts[] = {"1", "25", ".",  ",",  ";",  "-",
                                        "e", " ",  "\t", "\"", "NA", "'"};
    fm_random random = fm_random_start(1, 0);
    for (int trial = 0; trial < 1500; trial++) {
        FM_SCRATCH(scratch, scope);
        const char d = ",;\t"[trial % 3], *rest = "";
        for (size_t i = 0, count = fm_below(&random, 7), at = fm_below(&random, count + 1);
             i <= count; i++)
            rest = i == at ? fm_format(scratch, "%s%c", rest, d)
                           : fm_format(scratch, "%s%s", rest, parts[fm_below(&random, 12)]);
        const char *top = fm_format(scratch, "sep=%c\na%cx%cb\nq%c1%cr\n", d, d, d, d, d);
        const char *plain = rewritten(scratch, fm_format(scratch, "%s\"p\"%c%s\n", top, d, rest));
        plain = fm_format(scratch, "%s", plain);
        assert_string_equal(plain,
                            rewritten(scratch, fm_format(scratch, "%s \"p\"%c%s\n", top, d, rest)));
    }
}

/* Each row holds its own line number.  Some follow empty lines, and some span two lines. */
static file numbered_rows(fm_scope *scope, size_t rows, size_t one_broken_in)
{
    fm_random random = fm_random_start(2, 0);
    const capture output = start_capture(scope);
    fm_put_text(output.sink, "a,x,b\r\n");
    for (size_t i = 0, line = 2; i < rows; i++, line++) {
        for (; !fm_below(&random, 50); line++)
            fm_put_text(output.sink, "\r\n");
        const bool broken = !fm_below(&random, one_broken_in);
        fm_put_format(output.sink, "%zu,%zu,\"%200s\"\r\n", i, line, broken ? "\r\n1,2,3" : "");
        line += broken;
    }
    return captured(scope, output);
}

static bool load_starved(fm_scope *scope, const void *content)
{
    fm_table table;
    fm_cells cells;
    return load(scope, *(const file *)content, &table, &cells);
}

TEST(blocks_and_threads_lose_no_row)
{
    enum { ROWS = 45000 };
    for (size_t one_broken_in = 2; one_broken_in < ROWS; one_broken_in *= 5000) {
        const file content = numbered_rows(scope, ROWS, one_broken_in);
        fm_table table;
        fm_cells cells;
        double number;
        must(load(scope, content, &table, &cells));
        assert_int_equal(cells.rows, ROWS);
        for (size_t i = 0; i < ROWS; i++)
            assert_true(fm_table_number(&table, cells.text[2 * i], &number) &&
                        number == (double)i && cells.numbers.v[i] == (double)cells.line[i]);
        const char *place = fm_format(scope, "in:%zu: ", cells.line[ROWS - 1]);
        refuses(load(scope, (file){content.bytes, content.size - 50}, &table, &cells), place);
    }
    const file small = gzipped(scope, numbered_rows(scope, 1500, 10));
    starve(scope, load_starved, &small);
}

TEST(a_wide_table_below_an_instruments_settings)
{
    enum { COLUMNS = 40000 };
    const capture output = start_capture(scope);
    fm_put_text(output.sink, "Maker,A\nModel,B\nLamp,C\nSlit,D\nScans,32\n");
    for (size_t i = 0; i < 5; i++, fm_end_row(output.sink))
        for (size_t j = 0; j < COLUMNS; j++)
            fm_cell_count(output.sink, i + j);
    fm_table table;
    fm_cells cells;
    must(load(scope, captured(scope, output), &table, &cells));
    assert_true(table.columns == COLUMNS && cells.rows == 4);
    assert_int_equal(fm_table_find(&table, "39999"), COLUMNS - 1);
}

RUN_TESTS(CASE(spellings_give_the_clean_table), CASE(look_alike_layouts_are_told_apart),
          CASE(faults_are_named_with_their_line),
          CASE(columns_are_found_by_name_and_headers_keep_their_points),
          CASE(plain_lines_read_as_libcsv_reads_them), CASE(blocks_and_threads_lose_no_row),
          CASE(a_wide_table_below_an_instruments_settings))
