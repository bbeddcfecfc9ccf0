/* Steadier variances for a simultaneous band.
 *
 * A sandwich variance is noisy, and a band that must hold at every point pays for its worst.  So
 * the logarithms of its ratios to the classical variance are shrunk toward their mean along the
 * curve, and that mean toward 0, each by James and Stein's rule.  None moves by more than one and a
 * half standard deviations (Efron and Morris, "Limiting the Risk of Bayes and Empirical Bayes
 * Estimators"), so variances that really are unequal stay so, and the band is still consistent. */
#ifndef FM_INFER_MODERATE_H
#define FM_INFER_MODERATE_H

#include <stddef.h>

/* Replaces each ratio by the factor that moderates its sandwich variance, or by NaN if it says
 * nothing, and returns the degrees of freedom of the result.  The sandwich has `df`, the classical
 * variance `residual_df`, and the ratios are worth so many `independent` ones. */
double fm_moderate(size_t count, double *ratio, double df, double residual_df, double independent);

#endif
