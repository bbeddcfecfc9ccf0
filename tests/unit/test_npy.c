/* .npy arrays, against bytes written out as NumPy's format defines them. */
#include "support.h"

#include <math.h>
#include <string.h>

#include "countdown.h"
#include "files.h"
#include "io/npy.h"

static file array(fm_scope *scope, const char *type, const char *order, const char *shape,
                  const void *items, size_t size)
{
    const capture output = start_capture(scope);
    const char *header = fm_format(scope, "{'descr': %s, 'fortran_order': %s, 'shape': (%s), }\n",
                                   type, order, shape);
    fm_put(output.sink, "\x93NUMPY\2\0", 8);
    fm_put(output.sink, (char[4]){(char)strlen(header)}, 4);
    fm_put_text(output.sink, header);
    fm_put(output.sink, items, size);
    return captured(scope, output);
}

static bool load(fm_scope *scope, file content, double **values)
{
    fm_source *source = fm_source_memory(scope, "in", content.bytes, content.size);
    fm_npy npy;
    return source && fm_npy_open(scope, source, &npy) && fm_npy_read_all(scope, &npy, values);
}

TEST(every_real_type_in_either_byte_order)
{
    static const struct {
        const char *type, *items;
        size_t size;
        double first, second;
    } cases[] = {{"'>f8'", "\x3f\xf8\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0", 16, 1.5, -2},
                 {"'<f4'", "\0\0\xc0\x3f\0\0\0\xc0", 8, 1.5, -2},
                 {"'<f2'", "\0\xbe\1\0", 4, -1.5, 0x1p-24},
                 {"'<i8'", "\xfe\xff\xff\xff\xff\xff\xff\xff\0\0\0\0\1\0\0\0", 16, -2, 0x1p32},
                 {"'>i4'", "\xff\xff\xff\xfe\0\0\1\0", 8, -2, 256},
                 {"'<u2'", "\xff\xff\1\0", 4, 65535, 1},
                 {"'|i1'", "\xff\5", 2, -1, 5},
                 {"'|b1'", "\1\0", 2, 1, 0}};
    for (size_t i = 0; i < FM_COUNT(cases); i++) {
        double *values;
        must(load(scope, array(scope, cases[i].type, "False", "2,", cases[i].items, cases[i].size),
                  &values));
        assert_true(values[0] == cases[i].first && values[1] == cases[i].second);
    }
}

TEST(fortran_order_comes_out_in_c_order)
{
    char items[2 * 3 * 4];
    for (int i = 0; i < 2; i++)
        for (int j = 0; j < 3; j++)
            for (int k = 0; k < 4; k++)
                items[i + 2 * (j + 3 * k)] = (char)(k + 4 * (j + 3 * i));
    const file content = array(scope, "'|i1'", "True", "2, 3, 4", items, sizeof items);
    fm_npy npy;
    double values[sizeof items];
    must(fm_npy_open(scope, source_of(scope, gzipped(scope, content)), &npy) &&
         fm_npy_read(scope, &npy, values, 7) && fm_npy_read(scope, &npy, values + 7, 17));
    for (size_t i = 0; i < sizeof items; i++)
        assert_true(values[i] == (double)i);
    refuses(fm_npy_read(scope, &npy, values, 1), "only 24 values");
}

static bool load_starved(fm_scope *scope, const void *content)
{
    double *values;
    return load(scope, *(const file *)content, &values);
}

TEST(what_is_written_reads_back)
{
    fm_random random = fm_random_start(1, 0);
    const fm_matrix a = normals(scope, &random, 7, 10000);
    const size_t size = a.rows * a.cols * sizeof *a.v;
    a.v[5] = NAN;
    const capture output = start_capture(scope);
    fm_npy_begin(output.sink, &(fm_npy_shape){2, {a.cols, a.rows}});
    fm_put(output.sink, a.v, size);
    const file content = captured(scope, output), packed = gzipped(scope, content);
    assert_int_equal((content.size - size) % 64, 0);
    double *values;
    must(load(scope, content, &values));
    assert_memory_equal(values, a.v, size);
    must(load(scope, packed, &values));
    assert_memory_equal(values, a.v, size);
    starve(scope, load_starved, &packed);
}

TEST(faults_are_named)
{
    static const char *const cases[][3] = {
        {"'<c16'", "1,", "'<c16' is not a real number"},
        {"'|O'", "1,", "not a real number"},
        {"[('a', '<f8')]", "1,", "not a real number"},
        {"'|S8'", "1,", "holds text"},
        {"'<f4'", "1, 2", "[0, 1] is infinite"},
        {"'<f4'", "1,", "goes on after"},
        {"'<f8'", "2,", "cut off"},
        {"'<f8'", "1000000, 1000000", "cut off"},
        {"'<f8'", "2000000, 2000000", "beyond the limits"},
        {"'<f8'", "0, 18446744073709551617", "beyond the limits"},
        {"'<f8'", "1, 1, 1, 1, 1", "5 axes"},
        {"'<f8'", "-1,", "damaged"}};
    double *values;
    for (size_t i = 0; i < FM_COUNT(cases); i++)
        for (int fortran = 0; fortran < 2; fortran++) {
            const file content = array(scope, cases[i][0], fortran ? "True" : "False", cases[i][1],
                                       "\0\0\0\0\0\0\x80\x7f", 8);
            refuses(load(scope, content, &values), cases[i][2]);
            refuses(load(scope, gzipped(scope, content), &values), cases[i][2]);
            refuses(load(scope, (file){content.bytes, 30}, &values), "header is damaged or cut");
        }
}

RUN_TESTS(CASE(every_real_type_in_either_byte_order), CASE(fortran_order_comes_out_in_c_order),
          CASE(what_is_written_reads_back), CASE(faults_are_named))
