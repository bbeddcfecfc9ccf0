/* Rows that have the shape of data, but would be wrong to fit. */
#include "data/frame.h"

#include <math.h>
#include <string.h>

static bool same_values(const fm_data_frame *frame, size_t a, size_t b, size_t count)
{
    return memcmp(fm_col(frame->values, a), fm_col(frame->values, b),
                  count * frame->values.rows * sizeof(double)) == 0;
}

static bool same_rows(const fm_data_frame *frame, size_t a, size_t b, size_t count)
{
    const size_t texts = frame->texts.count;
    for (size_t k = 0; k < count * texts; k++)
        if (strcmp(frame->text[a * texts + k], frame->text[b * texts + k]) != 0)
            return false;
    return !frame->values.rows || same_values(frame, a, b, count);
}

/* One file under two names is known by its values, if it has enough for that to be no accident. */
static bool refuse_copies(fm_scope *scope, const fm_data_frame *frame, bool identified)
{
    enum { FEWEST_ROWS = 4 };
    FM_SCRATCH(scratch, scope);
    size_t *start = NULL, files = 0, capacity = 0;
    for (size_t end = 0; end < frame->rows; files++) {
        const size_t first = end;
        while (end < frame->rows && frame->table[end] == frame->table[first])
            end++;
        if (!FM_GROW(scratch, start, capacity, files + 2))
            return false;
        start[files] = first;
        start[files + 1] = end;
        const fm_origin *here = &frame->origin[first];
        const size_t rows = end - first, half = rows / 2;
        const bool telling =
            frame->values.rows > 1 && rows > 1 && !same_values(frame, first, first + 1, 1);
        if (telling && rows % 2 == 0 && half >= FEWEST_ROWS &&
            (!identified || here[half].line > here[half - 1].line + 1) &&
            same_rows(frame, first, first + half, half))
            return fm_fail(
                scope, "%s:%zu: from here on, the rows repeat those from line %zu; give them once",
                here->file, here[half].line, here->line);
        for (size_t f = 0; f < files; f++) {
            const char *file = frame->origin[start[f]].file;
            if (start[f + 1] - start[f] == rows && (telling || strcmp(file, here->file) == 0) &&
                same_rows(frame, start[f], first, rows))
                return fm_fail(
                    scope, "%s: has the same rows as %s, which is given before it; give them once",
                    here->file, file);
        }
    }
    return true;
}

/* The number of steps in a curve that only rises or only falls, or else 0. */
static size_t monotone_steps(fm_matrix curve, bool *even)
{
    size_t rises = 0, falls = 0;
    *even = true;
    for (size_t j = 1; j < curve.rows; j++) {
        const double step = curve.v[j] - curve.v[j - 1];
        rises += step > 0;
        falls += step < 0;
        *even &= fabs(step - (curve.v[1] - curve.v[0])) < 0.01 * fabs(step);
    }
    return fm_max(rises, falls) + 1 == curve.rows ? curve.rows - 1 : 0;
}

/* A second scale of positions runs one way, as a growth curve does too.  It betrays itself by lying
 * far from all the curves below it, or by being straight where none of them runs one way. */
static bool begins_with_positions(fm_matrix curves)
{
    enum { FEWEST = 4, MANY_STEPS = 8, REACH = 10 };
    bool straight, even;
    const size_t steps = monotone_steps(fm_cols(curves, 0, 1), &straight);
    if (curves.cols <= FEWEST || steps < FEWEST)
        return false;
    size_t far = 0, monotone = 0;
    for (size_t j = 0; j < curves.rows; j++) {
        double least = NAN, most = NAN;
        for (size_t i = 1; i < curves.cols; i++) {
            least = fmin(least, FM_AT(curves, j, i));
            most = fmax(most, FM_AT(curves, j, i));
        }
        far +=
            most > least && fmax(curves.v[j] - most, least - curves.v[j]) > REACH * (most - least);
    }
    for (size_t i = 1; i < curves.cols; i++)
        monotone += monotone_steps(fm_cols(curves, i, 1), &even) > 0;
    return 2 * far > curves.rows || (straight && steps >= MANY_STEPS && !monotone);
}

bool fm_data_frame_refuse_strays(fm_scope *scope, const fm_data_frame *frame, bool identified)
{
    enum { COMPARED = 100 }; /* rows */
    for (size_t i = 0; i < frame->rows; i++) {
        const bool first = !i || frame->table[i] != frame->table[i - 1];
        for (const fm_wide *w = frame->wide; first && w < frame->wide + frame->wides; w++) {
            size_t rows = 1;
            while (rows < COMPARED && i + rows < frame->rows &&
                   frame->table[i + rows] == frame->table[i])
                rows++;
            if (begins_with_positions(fm_block(frame->values, w->first, i, w->columns.count, rows)))
                return fm_fail(scope,
                               "%s:%zu: the row looks like a second header, of positions for %s(); "
                               "keep one header, or if it is data, move it down",
                               frame->origin[i].file, frame->origin[i].line, w->name);
        }
    }
    return refuse_copies(scope, frame, identified);
}
