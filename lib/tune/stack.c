/* Each step moves weight between two fits, as far as pays (Platt's sequential minimal
 * optimisation).  The pair is the one that gains most, which copes with fits that are much alike.
 */
#include "tune/stack.h"

#include <math.h>

enum { MAX_STEPS = 5000 };

void fm_stack(fm_matrix products, double *weight)
{
    const size_t count = products.rows;
    size_t best = 0;
    for (size_t j = 0; j < count; j++)
        best = FM_AT(products, j, j) < FM_AT(products, best, best) ? j : best;
    for (size_t j = 0; j < count; j++)
        weight[j] = j == best;

    for (int step = 0; step < MAX_STEPS; step++) {
        double gain = 1e-15 * FM_AT(products, best, best), moved = 0;
        size_t from = 0, to = 0;
        for (size_t i = 0; i < count; i++) {
            const double own = fm_dot(count, fm_col(products, i), weight);
            for (size_t j = 0; weight[i] > 0 && j < count; j++) {
                const double slope = own - fm_dot(count, fm_col(products, j), weight);
                const double curvature =
                    FM_AT(products, i, i) + FM_AT(products, j, j) - 2 * FM_AT(products, i, j);
                const double move = curvature > 0 ? fm_clamp(slope / curvature, 0, weight[i]) : 0;
                if (move * (2 * slope - move * curvature) > gain) {
                    gain = move * (2 * slope - move * curvature);
                    from = i, to = j, moved = move;
                }
            }
        }
        if (moved == 0)
            return;
        weight[from] -= moved;
        weight[to] += moved;
    }
}
