#include "data/sample.h"

#include <math.h>

#include "base/sort.h"
#include "base/spill.h"
#include "basis/interval.h"
#include "data/attach.h"

#define MAGNITUDE 1e50

bool fm_sample_block(fm_scope *scope, const fm_sample *sample, size_t first, size_t count,
                     fm_matrix *out)
{
    if (sample->values.v) {
        *out = fm_cols(sample->values, first, count);
        return true;
    }
    if (sample->scored)
        return fm_misuse(scope, "this needs the values of %s(), which summaries do not hold",
                         sample->name);
    if (!fm_zeros(scope, sample->points * sample->outputs, count, out))
        return false;
    struct fm_sample_stream *stream = sample->stream;
    if (stream) /* one record shows the units */
        return !count ||
               (stream->read(scope, stream, stream->skipped + first, *out) &&
                fm_check_magnitude(scope, sample->source, sample->name, fm_cols(*out, 0, 1)));
    fm_fill(*out, NAN);
    for (size_t i = 0; i < count; i++)
        for (size_t e = sample->start[first + i]; e < sample->start[first + i + 1]; e++)
            FM_AT(*out, sample->point[e], i) = sample->value[e];
    return true;
}

bool fm_sample_load(fm_scope *scope, fm_sample *sample)
{
    fm_matrix values;
    if (!sample->stream || sample->values.v)
        return true;
    if (!fm_sample_block(scope, sample, 0, sample->records, &values))
        return false;
    sample->values = values;
    return true;
}

/* Adds a value to a column of its count, mean and sum of squares, by Welford's recurrence. */
static void tally(double *moments, double x)
{
    if (isnan(x))
        return;
    const double departure = x - moments[1];
    moments[1] += departure / ++moments[0];
    moments[2] += departure * (x - moments[1]);
}

bool fm_sample_fine_share(fm_scope *scope, fm_sample *sample, double *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t step = sample->outputs;
    fm_matrix x, whole, fine;
    if (!fm_sample_load(scope, sample) ||
        !fm_sample_block(scratch, sample, 0, sample->records, &x) ||
        !fm_zeros(scratch, 3, x.rows, &whole) || !fm_zeros(scratch, 3, x.rows, &fine))
        return false;
    for (size_t i = 0; i < x.cols; i++)
        for (size_t j = 0; j + 4 * step < x.rows; j++) {
            const double *v = &FM_AT(x, j, i);
            const double difference =
                (v[0] - 4 * v[step] + 6 * v[2 * step] - 4 * v[3 * step] + v[4 * step]) / 16;
            tally(fm_col(fine, j), difference);
            tally(fm_col(whole, j), isnan(difference) ? NAN : v[2 * step]);
        }
    double fine_squares = 0, squares = 0;
    for (size_t j = 0; j < x.rows; j++) {
        fine_squares += FM_AT(fine, 2, j);
        squares += FM_AT(whole, 2, j);
    }
    *out = squares > 0 ? fine_squares / squares : NAN;
    return true;
}

bool fm_check_magnitude(fm_scope *scope, const char *source, const char *name, fm_matrix values)
{
    double largest = 0;
    for (size_t j = 0; j < values.cols; j++) {
        const double *x = fm_col(values, j);
#pragma omp simd reduction(max : largest)
        for (size_t i = 0; i < values.rows; i++) {
            const double size = isnan(x[i]) ? 0 : fabs(x[i]);
            largest = size > largest ? size : largest;
        }
        fm_passed(values, j);
    }
    const bool huge = largest > MAGNITUDE;
    return (!huge && (largest == 0 || largest >= 1 / MAGNITUDE)) ||
           fm_fail(scope, "%s: \"%s\" %s %g; use other units", source, name,
                   huge ? "is too large: it goes beyond" : "is too small: it never reaches",
                   huge ? MAGNITUDE : 1 / MAGNITUDE);
}

bool fm_sample_check_range(fm_scope *scope, const fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    size_t *measurements = NULL;
    if (sample->positions.rows != 1)
        return true;
    if (sample->start) {
        if (!(measurements = FM_NEW(scratch, size_t, sample->points)))
            return false;
        for (size_t e = sample->start[0]; e < sample->start[sample->records]; e++)
            measurements[sample->point[e]]++;
    }
    const size_t wild = fm_wild_position(sample->positions.v, measurements, sample->points);
    if (wild == FM_NONE)
        return true;
    const fm_origin at = sample->ends[wild > 0];
    const char *place = at.file ? fm_format(scratch, "%s:%zu", at.file, at.line) : sample->source;
    return place &&
           fm_fail(scope,
                   "%s: the position %g of %s lies far from nearly all the others; mend it, "
                   "use a scale such as the logarithm, or give a basis with -b",
                   place, sample->positions.v[wild], sample->name);
}

void fm_sample_keep(fm_sample *sample, size_t first, size_t count)
{
    sample->records = count;
    if (sample->start)
        sample->start += first;
    else if (sample->values.v)
        sample->values = fm_cols(sample->values, first, count);
    else
        sample->stream->skipped += first;
}

/* Walks the two sorted lists together; *all says if every position is one of the points. */
static bool match_coordinates(fm_scope *scope, fm_matrix positions, fm_matrix points, size_t *point,
                              bool *all)
{
    FM_SCRATCH(scratch, scope);
    const size_t *order = fm_order_points(scratch, points);
    size_t j = 0;
    for (size_t k = 0; order && k < points.cols && j < positions.cols; k++)
        if (fm_compare_points(points.rows, fm_col(points, order[k]), fm_col(positions, j)) == 0)
            point[j++] = order[k];
    *all = j == positions.cols;
    return order != NULL;
}

static bool match_numbers(fm_scope *scope, const fm_sample *sample, size_t points, size_t *point)
{
    const bool wide = sample->positioning != FM_BY_COLUMN;
    if (wide && sample->points != points)
        return fm_fail(scope, "%s: %s() has %zu points, but its basis has %zu", sample->source,
                       sample->name, sample->points, points);
    const double first = wide && sample->positions.v[0] == 1 ? 1 : 0;
    for (size_t j = 0; j < sample->points; j++) {
        const double number = sample->positions.v[j] - first;
        if (number < 0 || number >= (double)points || number != floor(number))
            return fm_fail(scope,
                           "%s: %s() is at %.15g, but its basis has points numbered 0 to %zu",
                           sample->source, sample->name, sample->positions.v[j], points - 1);
        point[j] = (size_t)number;
    }
    return true;
}

bool fm_sample_place(fm_scope *scope, const fm_sample *sample, const fm_basis *basis,
                     size_t **point)
{
    const size_t dims = sample->positions.rows;
    const bool coordinates = dims == basis->dims && sample->positioning != FM_BY_ORDER;
    *point = NULL;
    if (dims > 1 && !coordinates)
        return fm_fail(scope, "%s: the positions of %s have %zu coordinates, and its basis's %zu",
                       sample->source, sample->name, dims, basis->dims);
    if (!basis->points)
        return true;

    size_t *found = FM_NEW(scope, size_t, sample->points);
    bool all = true;
    if (!found || !(coordinates ? match_coordinates(scope, sample->positions, basis->mesh.vertices,
                                                    found, &all)
                                : match_numbers(scope, sample, basis->points, found)))
        return false;
    *point = all ? found : NULL;
    return true;
}
