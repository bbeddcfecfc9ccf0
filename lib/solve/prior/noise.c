/* Chen, "Bayesian Inference for a Normal Dispersion Matrix and Its Application to Stochastic
 * Multiple Regression Analysis".  The covariance has an inverse Wishart prior whose mean D is
 * diagonal, and which is worth kappa curves.  Given the scatter S its mean is
 *
 *     (S + kappa D) / (df + kappa),
 *
 * which is averaged over log kappa by the marginal likelihood.  D is the diagonal of S / df. */
#include "solve/prior/noise.h"

#include <gsl/gsl_sf_gamma.h>
#include <math.h>

#include "base/factor.h"

enum { KAPPAS = 49 }; /* from e^-12 to e^12 */

/* `e` are the eigenvalues of the scatter, scaled so that D is the identity. */
static double log_likelihood(size_t size, const double *e, double df, double kappa)
{
    const double nu = kappa + (double)size + 1;
    double sum = (double)size * nu / 2 * log(kappa), ratio[2];
    for (size_t k = 0; k < size; k++) { /* log Gamma(x + df/2) / Gamma(x), by its recurrence */
        const double x = (nu - (double)k) / 2;
        ratio[k % 2] = k < 2 ? gsl_sf_lngamma(x + df / 2) - gsl_sf_lngamma(x)
                             : ratio[k % 2] - log(1 + df / 2 / x);
        sum += ratio[k % 2] - (nu + df) / 2 * log(kappa + fmax(e[k], 0));
    }
    return sum;
}

bool fm_noise_covariance(fm_scope *scope, double df, fm_matrix scatter)
{
    FM_SCRATCH(scratch, scope);
    const size_t size = scatter.rows;
    const double rounding = 1e-14 * fm_trace(scatter) / (double)size;
    double *sd = FM_NEW(scratch, double, size), *e = FM_NEW(scratch, double, size);
    fm_matrix scaled;
    if (!sd || !e || !fm_zeros(scratch, size, size, &scaled))
        return false;
    if (!(rounding > 0))
        return true;
    for (size_t k = 0; k < size; k++)
        sd[k] = sqrt((FM_AT(scatter, k, k) + rounding) / df);
    for (size_t j = 0; j < size; j++)
        for (size_t k = 0; k < size; k++)
            FM_AT(scaled, k, j) = FM_AT(scatter, k, j) / (sd[k] * sd[j]);
    if (!fm_eigenvalues(scratch, scaled, e))
        return false;

    double kappa[KAPPAS], likelihood[KAPPAS], best = -INFINITY, total = 0, shrinkage = 0;
    for (size_t i = 0; i < KAPPAS; i++) {
        kappa[i] = exp((double)i / 2 - 12);
        likelihood[i] = log_likelihood(size, e, df, kappa[i]);
        best = fmax(best, likelihood[i]);
    }
    for (size_t i = 0; i < KAPPAS; i++) {
        total += exp(likelihood[i] - best);
        shrinkage += exp(likelihood[i] - best) * kappa[i] / (df + kappa[i]);
    }
    fm_scale(scatter, (1 - shrinkage / total) / df);
    for (size_t k = 0; k < size; k++)
        FM_AT(scatter, k, k) = sd[k] * sd[k];
    return true;
}
