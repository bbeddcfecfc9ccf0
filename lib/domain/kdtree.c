#include "domain/kdtree.h"

#include <math.h>

#include "base/random.h"

enum { LEAF = 12 };

/* A node, and its points from `begin` up to `end`. */
typedef struct {
    size_t node, begin, end;
} branch;

static branch root(const fm_kdtree *tree)
{
    return (branch){1, 0, tree->points.cols};
}

static bool is_leaf(branch b)
{
    return b.end - b.begin <= LEAF;
}

static branch lower(branch b)
{
    return (branch){2 * b.node, b.begin, b.begin + (b.end - b.begin) / 2};
}

static branch upper(branch b)
{
    return (branch){2 * b.node + 1, lower(b).end, b.end};
}

static void swap_points(const fm_kdtree *tree, size_t a, size_t b)
{
    const size_t number = tree->number[a];
    tree->number[a] = tree->number[b];
    tree->number[b] = number;
    for (size_t axis = 0; axis < tree->points.rows; axis++) {
        const double value = FM_AT(tree->points, axis, a);
        FM_AT(tree->points, axis, a) = FM_AT(tree->points, axis, b);
        FM_AT(tree->points, axis, b) = value;
    }
}

/* Quickselect, with a third part for equal values, puts the lower half along `axis` first. */
static void halve(const fm_kdtree *tree, branch b, size_t axis)
{
    fm_random random = fm_random_start(0, b.node);
    for (const size_t middle = lower(b).end; b.end - b.begin > 1;) {
        const double pivot =
            FM_AT(tree->points, axis, b.begin + fm_below(&random, b.end - b.begin));
        size_t less = b.begin, more = b.end;
        for (size_t i = b.begin; i < more;) {
            const double value = FM_AT(tree->points, axis, i);
            if (value < pivot)
                swap_points(tree, less++, i++);
            else if (value > pivot)
                swap_points(tree, --more, i);
            else
                i++;
        }
        if (middle < less)
            b.end = less;
        else if (middle >= more)
            b.begin = more;
        else
            return;
    }
}

static void split(const fm_kdtree *tree, branch b)
{
    double *low = fm_col(tree->low, b.node), *high = fm_col(tree->high, b.node);
    size_t widest = 0;
    for (size_t axis = 0; axis < tree->points.rows; axis++) {
        double least = INFINITY, most = -INFINITY;
        for (size_t i = b.begin; i < b.end; i++) {
            const double value = FM_AT(tree->points, axis, i);
            least = value < least ? value : least;
            most = value > most ? value : most;
        }
        low[axis] = least;
        high[axis] = most;
        if (most - least > high[widest] - low[widest])
            widest = axis;
    }
    if (is_leaf(b))
        return;
    halve(tree, b, widest);
    split(tree, lower(b));
    split(tree, upper(b));
}

static size_t mark_groups(const fm_kdtree *tree, branch b)
{
    size_t group;
    if (is_leaf(b)) {
        group = tree->group[b.begin];
        for (size_t i = b.begin; i < b.end; i++)
            group = tree->group[i] == group ? group : FM_NONE;
    } else {
        group = mark_groups(tree, lower(b));
        group = mark_groups(tree, upper(b)) == group ? group : FM_NONE;
    }
    return tree->node_group[b.node] = group;
}

void fm_kdtree_regroup(const fm_kdtree *tree)
{
    mark_groups(tree, root(tree));
}

bool fm_kdtree_build(fm_scope *scope, fm_matrix points, fm_kdtree *out)
{
    size_t nodes = 2;
    while (nodes / 2 * LEAF < points.cols)
        nodes *= 2;
    *out = (fm_kdtree){.number = FM_NEW(scope, size_t, points.cols),
                       .group = FM_NEW(scope, size_t, points.cols + 1),
                       .node_group = FM_NEW(scope, size_t, nodes)};
    if (!out->number || !out->group || !out->node_group || !fm_clone(scope, points, &out->points) ||
        !fm_zeros(scope, points.rows, nodes, &out->low) ||
        !fm_zeros(scope, points.rows, nodes, &out->high))
        return false;
    for (size_t i = 0; i < points.cols; i++)
        out->number[i] = out->group[i] = i;
    split(out, root(out));
    fm_kdtree_regroup(out);
    return true;
}

/* The squared distance from a point to a box.  Rounding never makes it more than that to a point
 * in the box. */
static double square_to_box(size_t dims, const double *point, const double *low, const double *high)
{
    double square = 0;
    for (size_t axis = 0; axis < dims; axis++) {
        const double above = point[axis] > low[axis] ? point[axis] : low[axis];
        const double gap = point[axis] - (above < high[axis] ? above : high[axis]);
        square += gap * gap;
    }
    return square;
}

static void search(const fm_kdtree *tree, branch b, fm_probe *probe)
{
    const size_t dims = tree->points.rows, own = tree->group[probe->from];
    const double *from = fm_col(tree->points, probe->from);
    if (tree->node_group[b.node] == own)
        return;
    if (is_leaf(b)) {
        for (size_t i = b.begin; i < b.end; i++) {
            const double *point = fm_col(tree->points, i);
            const double square = square_to_box(dims, from, point, point);
            if (square <= probe->limit && tree->group[i] != own)
                probe->visit(probe, i, square);
        }
        return;
    }
    const branch half[2] = {lower(b), upper(b)};
    double square[2];
    for (size_t h = 0; h < 2; h++)
        square[h] = square_to_box(dims, from, fm_col(tree->low, half[h].node),
                                  fm_col(tree->high, half[h].node));
    for (size_t turn = 0, h = square[1] < square[0]; turn < 2; turn++, h = !h)
        if (square[h] <= probe->limit)
            search(tree, half[h], probe);
}

void fm_kdtree_search(const fm_kdtree *tree, fm_probe *probe)
{
    search(tree, root(tree), probe);
}
