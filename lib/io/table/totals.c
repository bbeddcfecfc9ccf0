/* A row is passed over only if both its label and its numbers say that it is a statistic.  Such
 * rows stand together, as Mean, SD and N do, and one that is proved vouches for its neighbours. */
#include "io/table/totals.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/sort.h"
#include "base/spill.h"

/* The words for those before SD mean little else, whereas Max is a name and SD a state. */
typedef enum { SUM, MEAN, MEDIAN, SD, LEAST, GREATEST, UNCHECKED, KINDS } statistic_kind;

enum { FOOT = 8 }; /* the most rows of statistics that are looked for below the data */
enum { FEW_NUMBERS = 4, MANY_NUMBERS = 8 }; /* that agree closely, beside a weak label or none */

struct fm_statistic {
    const char *word;
    statistic_kind kind;
};

static const struct fm_statistic known[] = {{"total", SUM},
                                            {"totals", SUM},
                                            {"grand total", SUM},
                                            {"subtotal", SUM},
                                            {"sum", SUM},
                                            {"mean", MEAN},
                                            {"means", MEAN},
                                            {"grand mean", MEAN},
                                            {"average", MEAN},
                                            {"avg", MEAN},
                                            {"median", MEDIAN},
                                            {"sd", SD},
                                            {"std", SD},
                                            {"stdev", SD},
                                            {"stddev", SD},
                                            {"std dev", SD},
                                            {"std. dev.", SD},
                                            {"standard deviation", SD},
                                            {"std. deviation", SD},
                                            {"st. dev.", SD},
                                            {"s.d.", SD},
                                            {"min", LEAST},
                                            {"minimum", LEAST},
                                            {"max", GREATEST},
                                            {"maximum", GREATEST},
                                            {"n", UNCHECKED},
                                            {"count", UNCHECKED},
                                            {"se", UNCHECKED},
                                            {"sem", UNCHECKED},
                                            {"s.e.", UNCHECKED},
                                            {"std. error", UNCHECKED},
                                            {"standard error", UNCHECKED},
                                            {"cv", UNCHECKED},
                                            {"var", UNCHECKED},
                                            {"variance", UNCHECKED},
                                            {"range", UNCHECKED}};

const struct fm_statistic *fm_statistic_named(const char *line, char delimiter)
{
    line += *line == '"';
    const char *number = line;
    while (*line >= '0' && *line <= '9') /* the row's, as R and pandas write it */
        line++;
    if (line > number && *line != delimiter && *line != '"')
        return NULL;
    while (*line == delimiter || *line == '"' || *line == ' ')
        line++;
    size_t letters = 0;
    while ((line[letters] | ' ') >= 'a' && (line[letters] | ' ') <= 'z')
        letters++;
    if (!letters || (line[letters] != delimiter && !strchr("\": .", line[letters])))
        return NULL;
    for (const struct fm_statistic *s = known; s < known + FM_COUNT(known); s++) {
        size_t size = 0; /* the line ends in a newline, and may have no NUL after it */
        while (s->word[size] && tolower((unsigned char)line[size]) == s->word[size])
            size++;
        if (!s->word[size] && size >= letters &&
            (line[size] == delimiter || strchr(s->kind < SD ? "\": " : "\":", line[size])))
            return s;
    }
    return NULL;
}

typedef struct {
    const fm_table *table;
    const fm_cells *cells;
    const struct fm_statistic **named; /* for each row, or NULL */
    double *column;                    /* room for one */
} sheet;

/* Column k counts the numbers, and then the texts.  NaN for a word. */
static double number_at(const sheet *s, size_t row, size_t k)
{
    const fm_cells *cells = s->cells;
    if (k < cells->numbers.rows)
        return FM_AT(cells->numbers, k, row);
    double value;
    (void)fm_table_number(s->table, cells->text[row * cells->texts + k - cells->numbers.rows],
                          &value);
    return value;
}

/* The statistics of column k in the rows from `first` up to `end`, less those named for
 * one.  All are NaN unless there are two numbers. */
static bool describe(fm_scope *scope, const sheet *s, size_t k, size_t first, size_t end,
                     bool with_median, double value[KINDS])
{
    size_t count = 0;
    double sum = 0, squares = 0, least = INFINITY, greatest = -INFINITY;
    for (size_t i = first; i < end; i++) {
        const double x = s->named[i] ? NAN : number_at(s, i, k);
        fm_passed(s->cells->numbers, i);
        if (!isnan(x)) {
            sum += s->column[count++] = x;
            least = fmin(least, x);
            greatest = fmax(greatest, x);
        }
    }
    fm_fill(fm_view(value, KINDS, 1), NAN);
    if (count < 2)
        return true;
    value[SUM] = sum;
    value[MEAN] = sum / (double)count;
    value[LEAST] = least;
    value[GREATEST] = greatest;
    for (size_t i = 0; i < count; i++)
        squares += pow(s->column[i] - value[MEAN], 2);
    value[SD] = sqrt(squares / (double)(count - 1));
    return !with_median || fm_median(scope, fm_view(s->column, count, 1), &value[MEDIAN]);
}

/* Half of the last decimal place that x shows. */
static double rounding_of(double x)
{
    double scale = 1;
    while (scale < 1e9 && fabs(x * scale - round(x * scale)) > 1e-6)
        scale *= 10;
    return 0.5 / scale;
}

typedef enum { UNKNOWN, DISPROVED, PROVED } proof;

/* Whether any of the rows from `top` up to `bottom` holds, of the rows from `first` up to `end`,
 * the statistic that it names.  A plain word needs half of its numbers to agree, and another all.
 * Amid the data, a row with few numbers is too easily near their mean. */
static bool examine(fm_scope *scope, const sheet *s, size_t top, size_t bottom, size_t first,
                    size_t end, proof *out)
{
    FM_SCRATCH(scratch, scope);
    size_t *given = FM_NEW(scratch, size_t, bottom - top);
    size_t *agreed = FM_NEW(scratch, size_t, bottom - top);
    bool with_median = false;
    if (!given || !agreed)
        return false;
    for (size_t i = top; i < bottom; i++)
        with_median |= s->named[i]->kind == MEDIAN;
    for (size_t k = 0; k < s->cells->numbers.rows + s->cells->texts; k++) {
        double value[KINDS];
        if (!describe(scratch, s, k, first, end, with_median, value))
            return false;
        for (size_t i = top; i < bottom; i++) {
            const double x = number_at(s, i, k), error = fabs(x - value[s->named[i]->kind]);
            if (x != 0 && !isnan(error)) {
                given[i - top]++;
                agreed[i - top] += error <= rounding_of(x) + 1e-3 * (fabs(x) + value[SD]);
            }
        }
    }
    for (size_t r = 0; r < bottom - top && *out != PROVED; r++) {
        const bool plain = s->named[top + r]->kind < SD;
        const bool telling = !top || bottom == s->cells->rows || s->named[top + r]->kind == SUM;
        if (plain && given[r] >= (telling ? 1 : FEW_NUMBERS))
            *out = 2 * agreed[r] >= given[r] ? PROVED : DISPROVED;
        else if (given[r] >= FEW_NUMBERS && agreed[r] == given[r] && bottom == s->cells->rows)
            *out = PROVED;
    }
    return true;
}

/* In any language, or with no label, a row of exact sums or means is hardly a sample. */
static bool refuse_unnamed(fm_scope *scope, const sheet *s, size_t last)
{
    for (statistic_kind kind = SUM; kind <= MEAN; kind++) {
        size_t agreed = 0, k = 0;
        for (; k < s->cells->numbers.rows; k++) {
            double value[KINDS];
            if (!describe(scope, s, k, 0, last, false, value))
                return false;
            const double x = number_at(s, last, k), error = fabs(x - value[kind]);
            if (value[SD] > 0 &&
                error > fm_clamp(rounding_of(x), 1e-3 * value[SD], 0.05 * value[SD]))
                break;
            agreed += value[LEAST] < value[GREATEST] && !isnan(error);
        }
        if (k == s->cells->numbers.rows && agreed >= MANY_NUMBERS)
            return fm_fail(scope,
                           "%s:%zu: the row is the %s of those above; delete it and any other "
                           "statistics, or if it is data, move it up",
                           s->table->name, s->cells->line[last], kind == SUM ? "sum" : "mean");
    }
    return true;
}

/* Tries the last rows.  One pass over the first column rules most of them out. */
static bool search_foot(fm_scope *scope, const sheet *s)
{
    const size_t all = s->cells->rows;
    double count = 0, mean = 0, squares = 0;
    for (size_t i = 0; s->cells->numbers.rows >= MANY_NUMBERS && i < all; i++) {
        const double x = number_at(s, i, 0);
        const double error = fmin(fabs(x - mean), fabs(x - count * mean));
        fm_passed(s->cells->numbers, i);
        if ((i + 1 == all || (i >= FOOT && i + FOOT >= all)) &&
            !(squares > 0 && error > 0.1 * sqrt(squares / (count - 1))) &&
            !refuse_unnamed(scope, s, i))
            return false;
        if (!isnan(x) && !s->named[i]) {
            const double departure = x - mean;
            mean += departure / ++count;
            squares += departure * (x - mean);
        }
    }
    return true;
}

static void remove_rows(fm_cells *cells, const bool *drop)
{
    size_t kept = 0;
    for (size_t i = 0; i < cells->rows; kept += !drop[i++])
        if (!drop[i] && kept < i) {
            cells->line[kept] = cells->line[i];
            memcpy(cells->text + kept * cells->texts, cells->text + i * cells->texts,
                   cells->texts * sizeof *cells->text);
            fm_assign(fm_cols(cells->numbers, kept, 1), fm_cols(cells->numbers, i, 1));
            fm_passed(cells->numbers, i);
        }
    cells->numbers.cols = cells->rows = kept;
}

/* The rows from `top` on are named for statistics that they do not hold. */
static bool doubt_ending(fm_scope *scope, const sheet *s, size_t top)
{
    size_t row = top, uses = 0;
    while (s->named[row]->kind >= SD)
        row++;
    for (size_t i = 0; i < s->cells->rows; i++)
        uses += s->named[i] == s->named[row];
    return uses > 1 || fm_fail(scope,
                               "%s:%zu: the row is labelled \"%s\", but is not that of the rows "
                               "above; delete it, or if it is data, rename it",
                               s->table->name, s->cells->line[row], s->named[row]->word);
}

/* A few rows below the last sum or mean, and under half as many as are above it, are likely further
 * statistics under names that are not known. */
static bool refuse_stragglers(fm_scope *scope, const sheet *s, const bool *drop)
{
    size_t row = s->cells->rows, first = 0, count = 0;
    while (row && !(drop[row - 1] && s->named[row - 1]->kind < SD))
        if (!drop[--row])
            first = row, count++;
    return !count || count > FOOT || 2 * count >= row ||
           fm_fail(scope,
                   "%s:%zu: the row comes after the \"%s\" of those above; delete it and any other "
                   "statistics, or if it is data, move it up",
                   s->table->name, s->cells->line[first], s->named[row - 1]->word);
}

bool fm_summary_rows_drop(fm_scope *scope, const fm_table *table, const fm_summary_row *rows,
                          size_t count, fm_cells *cells)
{
    FM_SCRATCH(scratch, scope);
    const size_t all = cells->rows;
    if (all < 3 || (!count && cells->numbers.rows < MANY_NUMBERS))
        return true;
    const sheet s = {table, cells, FM_NEW(scratch, const struct fm_statistic *, all),
                     FM_NEW(scratch, double, all)};
    bool *drop = FM_NEW(scratch, bool, all);
    if (!s.named || !s.column || !drop)
        return false;
    for (size_t i = 0, r = 0; i < all && r < count; i++)
        if (cells->line[i] == rows[r].line)
            s.named[i] = rows[r++].named;
    for (size_t top = 0, bottom; top < all; top = bottom + 1) { /* amid the data, Max is a name */
        bool plain = false;
        for (bottom = top; bottom < all && s.named[bottom]; bottom++)
            plain |= s.named[bottom]->kind < SD;
        while (!plain && bottom < all && top < bottom)
            s.named[top++] = NULL;
    }

    /* A run of such rows describes the rows since the last run, or at either end all of them. */
    bool is_label[FM_COUNT(known)] = {false};
    for (size_t since = 0, top, bottom = 0; bottom < all; since = bottom) {
        for (top = since; top < all && !s.named[top];)
            top++;
        for (bottom = top; bottom < all && s.named[bottom];)
            bottom++;
        proof found = UNKNOWN;
        const bool at_an_end = !top || (since && bottom == all);
        if (top < bottom &&
            (!examine(scope, &s, top, bottom, since, top, &found) ||
             (at_an_end && !examine(scope, &s, top, bottom, 0, all, &found)) ||
             (found == DISPROVED && bottom == all && !doubt_ending(scope, &s, top))))
            return false;
        for (size_t i = top; i < bottom; i++) {
            drop[i] = found == PROVED;
            is_label[s.named[i] - known] |= !drop[i];
        }
    }

    /* A word that is data anywhere, as in poor, average and good, agreed elsewhere by chance. */
    size_t dropped = 0, first_line = 0;
    for (size_t i = all; i--;) {
        drop[i] = drop[i] && !is_label[s.named[i] - known];
        dropped += drop[i];
        first_line = drop[i] ? cells->line[i] : first_line;
    }
    if (!dropped)
        return search_foot(scope, &s);
    if (!refuse_stragglers(scope, &s, drop))
        return false;
    fm_note(scope, "%s:%zu: passed over %zu row%s of totals or other statistics", table->name,
            first_line, dropped, dropped == 1 ? "" : "s");
    remove_rows(cells, drop);
    return true;
}
