/* A disc of rings of vertices is laid over an ellipsoid, and bumps give it features. */
#include "sim/face.h"

#include <math.h>

static const fm_bump features[] = {{9, 0, 8, 6.5, 17, 0},       /* the bridge of the nose */
                                   {17, 0, -13, 7.5, 9, 0},     /* its tip */
                                   {7, 12, -19, 4.5, 4.5, 0},   /* its wings */
                                   {-3.5, 7, -25, 3.5, 2.5, 0}, /* nostrils */
                                   {-12, 28, 26, 14, 9, 0},     /* eye sockets */
                                   {7, 31, 25, 9, 5, 0},        /* eyelids */
                                   {-2, 31, 23, 9, 1.9, 0.05},  /* the line between them */
                                   {4.5, 28, 41, 17, 4.5, 0.1}, /* brows */
                                   {5, 46, -2, 14, 13, 0.3},    /* cheekbones */
                                   {6, 0, -46, 20, 16, 0},      /* the arch of the teeth */
                                   {3, 6, -41, 8, 3.5, -0.1},   /* the upper lip */
                                   {6, 0, -53, 12, 4, 0},       /* the lower lip */
                                   {-3.5, 0, -47, 16, 1.9, 0},  /* the line between them */
                                   {-2, 25, -47, 4, 4, 0},      /* the corners of the mouth */
                                   {-1.2, 0, -34, 2, 4, 0},     /* the philtrum */
                                   {13, 0, -80, 19, 11, 0},     /* the chin */
                                   {.height = 0}};

static double bump_at(const fm_bump *bump, double x, double y)
{
    const double across = (x - bump->x) / bump->width;
    const double up = (y - bump->y - bump->slant * (fabs(x) - bump->x)) / bump->length;
    const double distance = across * across + up * up;
    return distance < 100 ? bump->height * exp(-distance / 2) : 0;
}

void fm_face_swell(const fm_face *face, const fm_bump *bumps, fm_matrix shape)
{
    for (size_t v = 0; v < shape.cols; v++) {
        const double x = FM_AT(face->oval, 0, v), y = FM_AT(face->oval, 1, v);
        double height = 0;
        for (const fm_bump *bump = bumps; bump->height != 0; bump++)
            height += bump_at(bump, x, y) + (bump->x != 0 ? bump_at(bump, -x, y) : 0);
        fm_axpy(3, height, fm_col(face->outward, v), fm_col(shape, v));
    }
}

/* The head at a point of the unit disc.  It narrows toward the jaw. */
static void place(double radius, double angle, double *point, double *normal)
{
    const double tilt = 1.3 * radius;
    const double unit[] = {-sin(tilt) * sin(angle), sin(tilt) * cos(angle), cos(tilt)};
    const double axis[] = {73 + 6 * unit[1] + 9 * unit[1] * unit[1], 100, 62};
    for (size_t i = 0; i < 3; i++) {
        point[i] = axis[i] * unit[i];
        normal[i] = unit[i] / axis[i];
    }
    fm_scale(fm_view(normal, 3, 1), 1 / sqrt(fm_dot(3, normal, normal)));
}

typedef struct {
    size_t first, count; /* vertices, anticlockwise from the top */
} ring;

/* The vertex `steps` along a ring, up to once round it. */
static size_t along(ring circle, size_t steps)
{
    return circle.first + (steps < circle.count ? steps : 0);
}

/* Fills the gap between two rings with triangles, always stepping along the ring that lags. */
static void zip(fm_mesh *mesh, ring inner, ring outer)
{
    const size_t inner_steps = inner.count > 1 ? inner.count : 0;
    for (size_t i = 0, o = 0; i < inner_steps || o < outer.count;) {
        size_t *corner = mesh->corner + 3 * mesh->faces++;
        corner[0] = along(inner, i);
        corner[1] = along(outer, o);
        if (i < inner_steps && (2 * i + 1) * outer.count < (2 * o + 1) * inner.count)
            corner[2] = along(inner, ++i);
        else
            corner[2] = along(outer, ++o);
    }
}

bool fm_face_build(fm_scope *scope, size_t vertices, fm_face *out)
{
    *out = (fm_face){.mesh.corner = FM_NEW2(scope, size_t, vertices, 6)};
    if (!out->mesh.corner || !fm_zeros(scope, 3, vertices, &out->oval) ||
        !fm_zeros(scope, 3, vertices, &out->outward))
        return false;

    /* The k-th ring has about 6k vertices, so that the triangles are nearly equilateral. */
    const size_t rings = (size_t)sqrt((double)vertices / 3);
    ring inner = {0, 1};
    place(0, 0, out->oval.v, out->outward.v);
    for (size_t k = 1; k <= rings; k++) {
        const size_t first = inner.first + inner.count;
        const ring outer = {first,
                            1 + (vertices - 1) * k * (k + 1) / (rings * (rings + 1)) - first};
        for (size_t j = 0; j < outer.count; j++)
            place((double)k / (double)rings, 2 * M_PI * (double)j / (double)outer.count,
                  fm_col(out->oval, first + j), fm_col(out->outward, first + j));
        zip(&out->mesh, inner, outer);
        inner = outer;
    }
    if (!fm_clone(scope, out->oval, &out->mesh.vertices))
        return false;
    fm_face_swell(out, features, out->mesh.vertices);
    return true;
}
