#include "infer/outliers.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

#include "base/sort.h"
#include "infer/band.h"

bool fm_outlier_limit(fm_scope *scope, fm_matrix distances, double *out)
{
    double q[2];
    if (!fm_quantiles(scope, distances, (double[]){0.5, 0.9}, 2, q))
        return false;
    const double steps = gsl_cdf_ugaussian_Qinv(FM_RARE) / gsl_cdf_ugaussian_Qinv(0.1);
    *out = q[0] > 0 ? q[0] * pow(q[1] / q[0], steps) : 0;
    return true;
}

fm_dominant fm_find_dominant(size_t rows, const double *squares, const double *leverage,
                             double columns)
{
    const double total = fm_sum(rows, squares), df = (double)rows - columns;
    fm_dominant found = {.row = FM_NONE};
    if (df < 3 || !(total > 0))
        return found;
    const double t = fm_interval_multiple(1 - FM_RARE / (double)rows, df - 1);
    for (size_t i = 0; i < rows; i++) {
        const double h = leverage ? leverage[i] : columns / (double)rows;
        const double removed = squares[i] / (1 - h); /* what the sum loses with the row */
        const fm_dominant own = {i, squares[i] / total,
                                 removed * h / (1 - h) / (columns * total / df)};
        if (h < 1 - 1e-9 && removed > t * t * (total - removed) / (df - 1) &&
            (own.share > 0.25 || own.cook > 1) && own.share > found.share)
            found = own;
    }
    return found;
}
