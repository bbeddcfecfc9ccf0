/* Two tasks whose slopes must have length 1, through fmtr's public interface.
 *
 *     cc program.c $(pkg-config --cflags --libs fmtr) */
#include <math.h>
#include <stdio.h>

#include <fmtr.h>

enum { ROWS = 20, SIZE = 2, TASKS = 2 };

/* Each column of the point lies on the unit circle, so a tangent is perpendicular to it. */
static int project(void *context, const fmtr_point *at, double *v)
{
    (void)context;
    for (size_t m = 0; m < at->tasks; m++) {
        const double *b = at->value + SIZE * m;
        const double along = b[0] * v[SIZE * m] + b[1] * v[SIZE * m + 1];
        v[SIZE * m] -= along * b[0];
        v[SIZE * m + 1] -= along * b[1];
    }
    return 0;
}

static int retract(void *context, fmtr_point *point)
{
    (void)context;
    for (size_t m = 0; m < point->tasks; m++) {
        double *b = point->value + SIZE * m;
        const double length = hypot(b[0], b[1]);
        if (length == 0)
            return 1;
        b[0] /= length;
        b[1] /= length;
    }
    return 0;
}

int main(void)
{
    const double truth[TASKS][SIZE] = {{0.6, 0.8}, {-0.8, 0.6}};
    double x[ROWS][SIZE], y[ROWS], intercepts[TASKS], slopes[TASKS][SIZE];
    size_t task[ROWS];
    for (size_t n = 0; n < ROWS; n++) {
        task[n] = n % TASKS;
        x[n][0] = sin((double)n);
        x[n][1] = cos(3 * (double)n);
        y[n] = 5 + x[n][0] * truth[task[n]][0] + x[n][1] * truth[task[n]][1];
    }

    const fmtr_manifold circles = {.project = project, .retract = retract};
    const fmtr_problem problem = {.rows = ROWS,
                                  .size = SIZE,
                                  .tasks = TASKS,
                                  .scores = x[0],
                                  .response = y,
                                  .task = task,
                                  .manifold = &circles};
    fmtr_solution solution = {.intercepts = intercepts, .slopes = slopes[0]};
    fmtr_error error;
    if (fmtr_fit(&problem, &solution, &error) != FMTR_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        return 1;
    }

    double miss = 0;
    for (size_t m = 0; m < TASKS; m++) {
        printf("task %zu: %.3f %+.3f x1 %+.3f x2\n", m, intercepts[m], slopes[m][0], slopes[m][1]);
        miss += hypot(slopes[m][0] - truth[m][0], slopes[m][1] - truth[m][1]);
    }
    return miss < 1e-6 ? 0 : 1;
}
