/* Values on a domain: a function of its points, or a value for each task at the task's site. */
#include <string.h>

#include "plot/chart/series.h"

enum { MOST_MAPS = 12, SNAPSHOTS = 6, MOST_LANDMARKS = 200 };

typedef struct {
    const fm_series_set *set;
    const fm_domain *domain;
    fm_camera camera;
    fm_scene scene;
    fm_figure *figure;
    const fm_family *family;
    bool compared; /* its maps share a scale with others */
} mapping;

/* A displacement is no level, even in a prediction. */
static fm_ramp ramp_for(const mapping *a, const fm_plot_panel *panel, fm_extent values)
{
    return fm_ramp_for(strstr(panel->z.label, "outward") ? FM_EFFECT : a->family->nature, values);
}

/* `values` and `margins`, which may be NULL, have an item for each point.  A map that has a scale
 * of its own has its own view too, if it is an effect. */
static bool add_map(fm_scope *scope, const mapping *a, const char *title, const char *label,
                    const double *values, const double *margins)
{
    fm_scene turned = a->scene;
    const fm_scene *scene = &turned;
    fm_camera camera = a->camera;
    size_t peak = 0;
    for (size_t i = 0; i < a->domain->size; i++)
        peak = fabs(values[i]) > fmax(fabs(values[peak]), 0) ? i : peak;
    camera.peak = &peak;
    camera.across = scene->across;
    if (scene->solid && !a->compared && a->family->nature != FM_LEVEL && fabs(values[peak]) > 0 &&
        !fm_scene_of(scope, a->domain, camera, &turned))
        return false;
    fm_mark mark = scene->mark;
    double *value = FM_NEW(scope, double, mark.count);
    double *margin = FM_NEW(scope, double, mark.count);
    fm_plot_panel *panel =
        title && label && value && margin
            ? fm_add_panel(scope, a->figure, title, scene->x_label, scene->y_label)
            : NULL;
    if (!panel)
        return false;
    for (size_t i = 0, point = 0; i < mark.count; i++, point++) {
        point = point < a->domain->size ? point : 0; /* each view has them all */
        value[i] = values[point];
        margin[i] = margins ? margins[point] : NAN;
    }
    mark.value = value;
    mark.margin = margin;
    panel->unit_ratio = scene->unit_ratio;
    panel->frameless = panel->x.bare = panel->y.bare = scene->solid;
    panel->x.tight = panel->y.tight = true;
    panel->background = scene->solid || mark.kind == FM_DOTS ? 0 : FM_PALE;
    panel->z.label = label;
    panel->ramp = ramp_for(a, panel, fm_extent_with(FM_NO_EXTENT, value, mark.count));
    const bool outlined = !isnan(fm_extent_with(FM_NO_EXTENT, margin, mark.count).low);
    return fm_add_mark(scope, panel, mark) &&
           (!outlined ||
            fm_add_key(scope, a->figure, (fm_key){a->set->significant, mark.kind, FM_INK, true}));
}

/* The last map's scale reaches at least as far as its bands do on average, so that an effect which
 * is small beside its error is pale. */
static void allow_for_bands(const mapping *a, const fm_plot_series *series, size_t count)
{
    fm_plot_panel *panel = &a->figure->panel[a->figure->panels - 1];
    double width = 0, points = 0;
    for (const fm_plot_series *s = series; s < series + count; s++)
        for (size_t i = 0; i < s->count; i++)
            if (isfinite(s->upper[i] - s->lower[i])) {
                width += s->upper[i] - s->lower[i];
                points++;
            }
    if (width > 0 && a->family->nature == FM_EFFECT)
        panel->z.limits = fm_extent_centred(fm_extent_with((fm_extent){0, width / points / 2},
                                                           panel->mark->value, panel->mark->count));
}

/* Gives one scale to those maps, from panel `first` on, that have the same label. */
static void share_scales(const mapping *a, size_t first)
{
    fm_plot_panel *const begin = a->figure->panel + first;
    fm_plot_panel *const end = a->figure->panel + a->figure->panels;
    for (fm_plot_panel *panel = begin; panel < end; panel++) {
        fm_extent span = FM_NO_EXTENT;
        if (!panel->ramp)
            continue;
        for (const fm_plot_panel *other = begin; other < end; other++)
            if (other->ramp && strcmp(other->z.label, panel->z.label) == 0)
                span = fm_extent_with(span, other->mark->value, other->mark->count);
        panel->ramp = ramp_for(a, panel, span);
        panel->z.limits = panel->ramp == FM_DIVERGING ? fm_extent_centred(span) : span;
    }
}

/* Its positions are the points' numbers, from 0 or from 1. */
static bool is_on_points(const mapping *a)
{
    for (const fm_plot_series *s = a->family->series; s < a->family->series + a->family->count; s++)
        for (size_t i = 0; i < s->count; i++)
            if (s->count != a->domain->size || (*s->x != 0 && *s->x != 1) ||
                s->x[i] != *s->x + (double)i)
                return false;
    return true;
}

static bool is_in_coordinates(const mapping *a)
{
    const fm_mesh *mesh = &a->domain->mesh;
    if (a->family->count != mesh->vertices.rows ||
        (mesh->faces ? !a->scene.solid : a->domain->size > MOST_LANDMARKS))
        return false;
    for (size_t j = 0; j < a->family->count; j++) {
        const fm_plot_series *output = &a->family->series[j];
        const size_t length = strlen(output->task);
        const bool numbered =
            a->family->count == 2 && fm_stem_length(output->task, j ? "_2" : "_1");
        if (!numbered && (!length || (output->task[length - 1] | ' ') != "xyz"[j]))
            return false;
    }
    return true;
}

/* Coordinates are a displacement, or a whole shape if they lie nearer the domain's than zero; a
 * shape is shown by its displacement from the domain.  Landmarks get arrows, and a surface its
 * outward component. */
static bool show_displacement(fm_scope *scope, const mapping *a)
{
    FM_SCRATCH(scratch, scope);
    const fm_mesh *mesh = &a->domain->mesh;
    const fm_plot_series *output = a->family->series;
    double *outward = FM_NEW(scratch, double, output->count), nearer = 0;
    fm_matrix moves, normals;
    if (!outward || !fm_zeros(scratch, a->family->count, output->count, &moves))
        return false;
    for (size_t i = 0; i < output->count; i++)
        for (size_t j = 0; j < moves.rows; j++) {
            const double value = FM_AT(moves, j, i) = output[j].y[i],
                         at = FM_AT(mesh->vertices, j, i);
            nearer += isnan(value) ? 0 : value * value - (value - at) * (value - at);
        }
    const bool shape = a->family->nature == FM_LEVEL && nearer > 0;
    fm_add(moves, -(double)shape, mesh->vertices);
    if (!mesh->faces) {
        fm_camera camera = a->camera;
        fm_scene scene;
        camera.square = true;
        return fm_scene_of(scope, a->domain, camera, &scene) &&
               fm_show_arrows(scope, &scene, a->family->term, moves, a->figure);
    }
    if (!fm_mesh_normals(scratch, mesh, &normals))
        return false;
    for (size_t i = 0; i < output->count; i++)
        outward[i] = fm_dot(3, fm_col(normals, i), fm_col(moves, i));
    if (!add_map(scope, a, a->family->term, shape ? "outward from the mesh" : "outward", outward,
                 NULL))
        return false;
    allow_for_bands(a, output, 3);
    return true;
}

static bool show_on_points(fm_scope *scope, const mapping *a)
{
    const fm_family *family = a->family;
    if (a->set->vectors && is_in_coordinates(a))
        return show_displacement(scope, a);
    if (family->count > MOST_MAPS)
        fm_note(scope, "%s: showing the first %d of %zu %ss", family->term, MOST_MAPS,
                family->count, a->set->member);
    for (size_t j = 0; j < fm_min(family->count, MOST_MAPS); j++) {
        const fm_plot_series *s = &family->series[j];
        if (!add_map(scope, a,
                     fm_series_title(scope, family->term, family->count > 1 ? s->task : ""),
                     fm_series_label(scope, a->set, s->task), s->y, s->margin))
            return false;
        allow_for_bands(a, s, 1);
    }
    return true;
}

/* The series of a task that has no site, or NULL. */
static const fm_plot_series *stray_task(const mapping *a)
{
    for (const fm_plot_series *s = a->family->series; s < a->family->series + a->family->count; s++)
        if (fm_labels_find(&a->domain->names, s->task) == FM_NONE)
            return s;
    return NULL;
}

/* A scalar is one map, and a curve is a map for each of a few positions. */
static bool show_at_sites(fm_scope *scope, const mapping *a)
{
    FM_SCRATCH(scratch, scope);
    const fm_family *family = a->family;
    const size_t points = family->series->count, maps = fm_min(points, SNAPSHOTS);
    const size_t first = a->figure->panels;
    fm_matrix values; /* and margins */
    if (!fm_zeros(scratch, a->domain->size, 2, &values))
        return false;
    for (size_t map = 0; map < maps; map++) {
        const size_t i = map ? (map * (points - 1) + (maps - 1) / 2) / (maps - 1) : 0;
        const double x = family->series->x[i];
        fm_fill(values, NAN);
        for (const fm_plot_series *s = family->series; s < family->series + family->count; s++) {
            const size_t site = fm_labels_find(&a->domain->names, s->task);
            if (i < s->count && (isnan(x) || s->x[i] == x)) {
                FM_AT(values, site, 0) = s->y[i];
                FM_AT(values, site, 1) = s->margin[i];
            }
        }
        if (!add_map(scope, a,
                     isnan(x) ? family->term : fm_format(scope, "%s at %g", family->term, x),
                     a->set->quantity, values.v, fm_col(values, 1)))
            return false;
    }
    share_scales(a, first);
    return true;
}

static bool explain_mismatch(fm_scope *scope, const mapping *a)
{
    const fm_family *family = a->family;
    const fm_plot_series *stray = stray_task(a);
    if (stray && (family->count > 3 || fm_family_is_scalar(family)))
        return fm_fail(scope, "%s: no site is named \"%s\", one of the %ss in %s",
                       a->domain->source, stray->task, a->set->member, a->set->source);
    const bool unlike = family->series->count != family->series[family->count - 1].count;
    for (const fm_plot_series *s = family->series; unlike && s < family->series + family->count;
         s++)
        if (s->count != a->domain->size)
            return fm_fail(scope,
                           "%s: it has %zu points, but \"%s\" in %s has %zu; pick one with -T",
                           a->domain->source, a->domain->size, s->task, a->set->source, s->count);
    return fm_fail(scope,
                   "%s: it has %zu points, but the %zu positions in %s are not their numbers",
                   a->domain->source, a->domain->size, family->series->count, a->set->source);
}

/* A family that is not on the domain, such as a shared function beside its loadings, is drawn as
 * it would be without one. */
bool fm_show_maps(fm_scope *scope, const fm_plot_request *request, const fm_series_set *set,
                  fm_figure *figure)
{
    mapping a = {set, request->domain, request->camera, .figure = figure};
    if (!fm_scene_of(scope, a.domain, request->camera, &a.scene))
        return false;
    size_t mapped = 0;
    for (size_t i = 0; i < set->families; i++) {
        a.family = &set->family[i];
        mapped += is_on_points(&a) || !stray_task(&a);
    }
    if (!mapped)
        return explain_mismatch(scope, &a);
    for (const fm_family *next = set->family; next < set->family + set->families;) {
        const size_t knots = fm_smooth_knots(set, next), first = figure->panels;
        for (size_t k = 0; k < fm_max(knots, 1); k++) {
            a.family = next++;
            a.compared = set->alike || knots || !is_on_points(&a);
            if (!(is_on_points(&a) ? show_on_points(scope, &a)
                  : stray_task(&a) ? fm_show_family(scope, set, a.family, figure)
                                   : show_at_sites(scope, &a)))
                return false;
        }
        if (knots)
            share_scales(&a, first);
    }
    if (set->alike && mapped == set->families)
        share_scales(&a, 0);
    return true;
}
