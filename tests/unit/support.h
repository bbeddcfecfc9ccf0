/* What the unit tests share. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/matrix.h"
#include "base/random.h"

/* TEST(name) { ... } defines a test that has `fm_scope *scope`, with two threads, and
 * CASE(name) lists it for RUN_TESTS, which defines main. */
#define TEST(name)                                                                                 \
    static void name##_body(fm_scope *scope);                                                      \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_body(*state);                                                                       \
    }                                                                                              \
    static void name##_body(__attribute__((unused)) fm_scope *scope)
#define CASE(name) cmocka_unit_test_setup_teardown(name, open_scope, close_scope)
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL);                           \
    }

int open_scope(void **state);
int close_scope(void **state);

/* The call succeeds; the call fails with `clue` in its message. */
#define must(call) ((call) ? (void)0 : fail_at(__FILE__, __LINE__, #call, scope->error->message))
#define refuses(call, clue) check_refusal(scope, !(call), clue, __FILE__, __LINE__)

/* |found - expected| <= tolerance; for matrices, relative to the largest expected entry. */
#define assert_near(found, expected, tolerance)                                                    \
    check_near(found, expected, tolerance, #found, __FILE__, __LINE__)
#define assert_matrix_near(found, expected, tolerance)                                             \
    check_near(matrix_distance(found, expected), 0, tolerance, #found, __FILE__, __LINE__)

_Noreturn void fail_at(const char *file, int line, const char *what, const char *why);
void check_refusal(const fm_scope *scope, bool failed, const char *clue, const char *file,
                   int line);
void check_near(double found, double expected, double tolerance, const char *what, const char *file,
                int line);
double matrix_distance(fm_matrix found, fm_matrix expected);

fm_matrix zeros(fm_scope *scope, size_t rows, size_t cols);
fm_matrix normals(fm_scope *scope, fm_random *random, size_t rows, size_t cols);

#endif
