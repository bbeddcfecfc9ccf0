/* Sources, sinks and the text of numbers. */
#include "support.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "io/number.h"

TEST(numbers_read_back_exactly)
{
    fm_random random = fm_random_start(1, 0);
    for (int trial = 0; trial < 20000; trial++) {
        const uint64_t bits = fm_random_bits(&random);
        double value, back;
        char text[FM_NUMBER_SIZE];
        memcpy(&value, &bits, sizeof value);
        const size_t length = fm_print_number(text, value);
        assert_int_equal(length, strlen(text));
        assert_int_equal(fm_parse_number(text, &back), isfinite(value) != 0);
        assert_true(!isfinite(value) || (back == value && strtod(text, NULL) == value));
    }
}

TEST(only_finite_decimals_are_numbers)
{
    static const char *const numbers[] = {"+1.5", "-.5", "5.", "1E-3", "007", "1e-999", "-0"};
    static const char *const others[] = {"",    "+",   "-",    ".",  "+-1",  "--1", "-+1", "1e999",
                                         "inf", "nan", "0x10", "1e", "1.5 ", " 1",  "1,5"};
    double value;
    for (size_t i = 0; i < FM_COUNT(numbers); i++)
        assert_true(fm_parse_number(numbers[i], &value) && value == strtod(numbers[i], NULL));
    for (size_t i = 0; i < FM_COUNT(others); i++)
        assert_false(fm_parse_number(others[i], &value));
}

TEST(cells_are_quoted_and_defused)
{
    static const char *const labels[] = {"a b", "a,b", "say \"x\"", "=1+1", "'@a", "-14", "'a"};
    const capture output = start_capture(scope);
    for (size_t i = 0; i < FM_COUNT(labels); i++)
        fm_cell_label(output.sink, labels[i]);
    fm_end_row(output.sink);
    fm_cell_number(output.sink, 0.1);
    fm_cell_number(output.sink, NAN);
    fm_cell_number(output.sink, 1e6);
    fm_cell_count(output.sink, 0);
    fm_cell_count(output.sink, 120);
    assert_string_equal(captured(scope, output).bytes,
                        "a b,\"a,b\",\"say \"\"x\"\"\",'=1+1,''@a,-14,'a\n0.1,NA,1000000,0,120");
}

TEST(writes_of_any_size_keep_their_order)
{
    const capture output = start_capture(scope);
    for (int width = 1; width < 200000; width *= 3) {
        fm_put_format(output.sink, "%*d", width, 1);
        fm_put_text(output.sink, fm_format(scope, "%*d", width, 2));
    }
    const char *at = captured(scope, output).bytes;
    for (int width = 1; width < 200000; width *= 3)
        for (int digit = '1'; digit <= '2'; digit++, at += width)
            assert_true(strspn(at, " ") == (size_t)width - 1 && at[width - 1] == digit);
    assert_int_equal(*at, 0);
}

TEST(a_failed_write_is_reported)
{
    const int descriptor = open("/dev/null", O_RDONLY);
    fm_sink *sink = fm_sink_open(scope, descriptor, "out");
    fm_put_text(sink, "lost");
    refuses(fm_sink_flush(scope, sink), "out: ");
    close(descriptor);
}

static bool read_all(fm_scope *scope, file content, file *out)
{
    fm_source *source = fm_source_memory(scope, "in", content.bytes, content.size);
    return source && fm_source_rest(scope, source, &out->bytes, &out->size);
}

TEST(gzip_members_join_and_damage_is_refused)
{
    fm_random random = fm_random_start(2, 0);
    const file plain = {(char *)normals(scope, &random, 20000, 1).v, 160000};
    const file packed = gzipped(scope, plain);
    const capture twice = start_capture(scope);
    fm_put(twice.sink, packed.bytes, packed.size);
    fm_put(twice.sink, packed.bytes, packed.size);
    fm_put(twice.sink, "\0\r\n", 3);
    file found;
    must(read_all(scope, captured(scope, twice), &found));
    assert_int_equal(found.size, 2 * plain.size);
    assert_memory_equal(found.bytes, plain.bytes, plain.size);
    assert_memory_equal(found.bytes + plain.size, plain.bytes, plain.size);

    refuses(read_all(scope, (file){packed.bytes, packed.size - 1}, &found), "cut off");
    refuses(read_all(scope, (file){packed.bytes, 5}, &found), "cut off");
    refuses(read_all(scope, gzipped(scope, packed), &found), "gzip -dc");
    packed.bytes[packed.size / 2] ^= 1;
    refuses(read_all(scope, packed, &found), "corrupt");
}

TEST(what_cannot_be_read_is_named)
{
    refuses(fm_source_open(scope, "no/such/file"), "no/such/file: No such file");
    refuses(fm_source_open(scope, "."), ".: Is a directory");
    refuses(fm_source_memory(scope, "in", "BZh91AY&SY", 10), "bzip2 -dc");
}

RUN_TESTS(CASE(numbers_read_back_exactly), CASE(only_finite_decimals_are_numbers),
          CASE(cells_are_quoted_and_defused), CASE(writes_of_any_size_keep_their_order),
          CASE(a_failed_write_is_reported), CASE(gzip_members_join_and_damage_is_refused),
          CASE(what_cannot_be_read_is_named))
