/* Losses l(y, u) of a response y and a linear predictor u.  Each is a file and a line in loss.c. */
#ifndef FM_SOLVE_LOSS_H
#define FM_SOLVE_LOSS_H

#include "base/scope.h"

/* A loss near one point: its value, and its first two derivatives in u. */
typedef struct {
    double value, slope, curvature;
} fm_expansion;

/* Where a loss is expanded.  The last two fields matter only to a loss with a corner. */
typedef struct {
    double y, u, parameter;
    double barrier; /* rounds the corner off; 0 for the loss itself */
    double dual;    /* the slope that the last Newton step foresaw here, or NaN */
} fm_loss_point;

typedef struct {
    const char *name;
    const char *responses; /* for messages: "0 or 1"; NULL if any number will do */
    double least, most;    /* the range of a response */

    const char *parameter; /* what follows the colon, for messages; NULL if nothing may */
    double limit;          /* the parameter lies strictly between 0 and this */
    double usual;          /* its default; NaN if the caller must take it from the data */

    /* l(s y, s u) = s^degree l(y, u), with Huber's c scaled too; 0 if y cannot be rescaled. */
    int degree;
    bool quadratic;   /* one Newton step is exact, and the dispersion is unknown */
    bool likelihood;  /* else intervals come from a sandwich, and tuning from folds */
    bool has_barrier; /* solved along an interior path */

    fm_expansion (*expand)(fm_loss_point at);
    double (*deviance)(double y, double value); /* from l(y, u); NULL if it is l itself */
    double (*mean)(double u);                   /* the inverse link; NULL for the identity */
    double (*guess)(double y);                  /* a finite u near the link of y; NULL for y */

    /* The response after `share` / 2 events of each kind are added; NULL if no fit can diverge. */
    double (*firth)(double y, double share);
} fm_loss_type;

typedef struct {
    const fm_loss_type *type;
    double parameter;

    /* The dispersion at weight 1 that a binomial or Poisson model implies, such as 1 / trials; 0
     * where only the residuals can tell. */
    double dispersion;

    /* Unless it is 0, the deviance takes no residual as larger than this, so that a wild response
     * does not swamp a criterion. */
    double cap;
} fm_loss;

extern const fm_loss_type fm_gaussian, fm_binomial, fm_poisson, fm_quantile, fm_huber;

/* Reads NAME or NAME:PARAMETER; anything else is a usage error.  Plain `huber` has a NaN
 * parameter, for the caller to fill in. */
FM_MUST bool fm_loss_parse(fm_scope *scope, const char *text, fm_loss *out);

double fm_loss_deviance(fm_loss loss, double y, double u);
double fm_loss_mean(fm_loss loss, double u);

/* The range of the values that are not wild.  It grows from the quartiles, and stops at a gap of
 * five times its own width, which even a heavy tail rarely has.  NaN values are skipped. */
FM_MUST bool fm_tame_range(fm_scope *scope, const double *values, size_t count, double *low,
                           double *high);

#endif
