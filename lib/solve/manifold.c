/* The table of manifolds, and their passage through the public interface. */
#include "solve/manifold.h"

#include <string.h>

#include "base/blas.h"
#include "solve/manifold/builtin.h"

static const fm_manifold_type *const named[] = {&fm_unit, &fm_orthonormal};

typedef struct {
    const fm_manifold_type *type;
    fm_matrix gram;
    size_t rank;
} instance;

/* Projects v, or retracts the point if v is NULL. */
static int call(const instance *self, const fmtr_point *point, double *v)
{
    fmtr_error error = {0};
    const fm_scope root = {.error = &error, .threads = 1};
    FM_SCRATCH(scratch, &root);
    fm_geometry at = {fm_view(point->value, point->rows, point->tasks), self->gram, self->rank};
    const fm_matrix frame = fm_view((double *)point->frame, self->gram.rows, point->rows);
    const bool done =
        (!self->gram.v || !frame.v || fm_congruence(scratch, frame, self->gram, &at.gram)) &&
        (v ? self->type->project(scratch, at, fm_view(v, point->rows, point->tasks))
           : self->type->retract(scratch, at));
    return done ? 0 : (int)error.status;
}

static int project(void *context, const fmtr_point *at, double *v)
{
    return call(context, at, v);
}

static int retract(void *context, fmtr_point *point)
{
    return call(context, point, NULL);
}

static bool instantiate(fm_scope *scope, instance self, fmtr_manifold *out)
{
    *out = (fmtr_manifold){project, retract, FM_COPY(scope, instance, &self, 1), .any_frame = 1};
    return out->context != NULL;
}

bool fm_manifold_rank(fm_scope *scope, size_t rank, fmtr_manifold *out)
{
    return instantiate(scope, (instance){.type = &fm_fixed_rank, .rank = rank}, out);
}

bool fm_manifold_named(fm_scope *scope, const char *name, fm_matrix gram, size_t tasks,
                       fmtr_manifold *out)
{
    FM_SCRATCH(scratch, scope);
    const char *known = "";
    for (size_t i = 0; known && i < FM_COUNT(named); i++) {
        if (!strcmp(name, named[i]->name)) {
            if (named[i]->independent && tasks > gram.rows)
                return fm_fail(scope, "%zu %s slopes need as many basis functions, not %zu", tasks,
                               name, gram.rows);
            return fm_clone(scope, gram, &gram) &&
                   instantiate(scope, (instance){.type = named[i], .gram = gram}, out);
        }
        known = fm_format(scratch, "%s%s%s", known, i ? ", " : "", named[i]->name);
    }
    return known && fm_misuse(scope, "unknown manifold \"%s\"; the manifolds are %s", name, known);
}
