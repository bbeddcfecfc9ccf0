#include "test_maps.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Which columns a table needs to tell its maps apart, and whether any map has a sign. */
typedef struct {
    bool tasks, terms, signs, intervals, regions;
} layout;

static layout layout_of(const fm_test_map *maps, size_t count)
{
    layout found = {0};
    for (const fm_test_map *own = maps; own < maps + count; own++) {
        found.tasks |= strcmp(own->function, maps->function) != 0;
        found.terms |= strcmp(own->name, maps->name) != 0;
        found.signs |= own->map.t != NULL;
        found.intervals |= own->on_interval;
        found.regions |= !own->on_interval;
    }
    return found;
}

static void put_word(fm_sink *out, bool wanted, const char *word)
{
    if (wanted)
        fm_cell_label(out, word);
}

static void put_entry(fm_sink *out, bool wanted, const double *numbers, size_t j)
{
    if (wanted)
        fm_cell_number(out, numbers ? numbers[j] : NAN);
}

static void put_points(fm_sink *out, const fm_test_map *maps, size_t count)
{
    const layout has = layout_of(maps, count);
    put_word(out, has.tasks, "task");
    fm_cell_label(out, "position");
    fm_cell_label(out, "statistic");
    fm_cell_label(out, "p");
    put_word(out, has.signs, "t");
    put_word(out, maps->map.enhanced, "tfce");
    put_word(out, has.terms, "term");
    fm_end_row(out);
    for (const fm_test_map *own = maps; own < maps + count; own++)
        for (size_t j = 0; j < own->map.field.points; j++) {
            put_word(out, has.tasks, own->function);
            fm_cell_number(out, own->position[j]);
            fm_cell_number(out, own->map.f[j]);
            fm_cell_number(out, own->map.p[j]);
            put_entry(out, has.signs, own->map.t, j);
            put_entry(out, maps->map.enhanced, own->map.enhanced, j);
            put_word(out, has.terms, own->name);
            fm_end_row(out);
        }
}

/* A map's points by cluster, the heaviest first. */
static bool rank_clusters(fm_scope *scope, const fm_map *map, fm_buckets *out, size_t *count)
{
    FM_SCRATCH(scratch, scope);
    const size_t points = map->field.points;
    double *lightness = FM_NEW(scratch, double, points);
    size_t *rank = FM_NEW2(scratch, size_t, 2, points);
    if (!lightness || !rank)
        return false;
    *count = 0;
    for (size_t j = 0; j < points; j++) {
        lightness[j] = map->cluster[j] == j ? -map->enhanced[j] : INFINITY;
        *count += map->cluster[j] == j;
    }
    const size_t *order = fm_order_numbers(scratch, lightness, points);
    if (!order)
        return false;
    for (size_t c = 0; c < *count; c++)
        rank[points + order[c]] = c;
    for (size_t j = 0; j < points; j++)
        rank[j] = map->cluster[j] == FM_NONE ? FM_NONE : rank[points + map->cluster[j]];
    return fm_bucket(scope, rank, points, *count, out);
}

/* Ascending numbers as runs, such as "3:7 12". */
static bool put_runs(fm_scope *scope, fm_sink *out, const size_t *point, size_t count)
{
    enum { ROOM = 44 };
    FM_SCRATCH(scratch, scope);
    char *text = FM_NEW2(scratch, char, count, ROOM), *end = text;
    if (!text)
        return false;
    for (size_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && point[last + 1] == point[last] + 1)
            last++;
        end += snprintf(end, ROOM / 2, "%s%zu", first ? " " : "", point[first]);
        end += last > first ? snprintf(end, ROOM / 2, ":%zu", point[last]) : 0;
    }
    fm_cell_label(out, text);
    return true;
}

static bool put_clusters(fm_scope *scope, fm_sink *out, const fm_test_map *maps, size_t count)
{
    const layout has = layout_of(maps, count);
    put_word(out, has.tasks, "task");
    static const char *const always[] = {"cluster", "size", "peak", "mass", "p"};
    for (size_t c = 0; c < FM_COUNT(always); c++)
        fm_cell_label(out, always[c]);
    put_word(out, has.intervals, "from");
    put_word(out, has.intervals, "to");
    put_word(out, has.signs, "t");
    put_word(out, has.terms, "term");
    put_word(out, has.regions, "points");
    fm_end_row(out);
    for (const fm_test_map *own = maps; own < maps + count; own++) {
        const fm_map *map = &own->map;
        fm_buckets members;
        size_t clusters;
        if (!rank_clusters(scope, map, &members, &clusters))
            return false;
        for (size_t c = 0; c < clusters; c++) {
            const size_t *point = members.item + members.start[c];
            const size_t size = members.start[c + 1] - members.start[c];
            size_t peak = *point;
            for (size_t k = 0; k < size; k++)
                peak = map->f[point[k]] > map->f[peak] ? point[k] : peak;
            put_word(out, has.tasks, own->function);
            fm_cell_count(out, c + 1);
            fm_cell_count(out, size);
            fm_cell_number(out, own->position[peak]);
            fm_cell_number(out, map->enhanced[peak]);
            fm_cell_number(out, map->p[peak]);
            put_entry(out, has.intervals, own->on_interval ? own->position : NULL, *point);
            put_entry(out, has.intervals, own->on_interval ? own->position : NULL, point[size - 1]);
            put_entry(out, has.signs, map->t, peak);
            put_word(out, has.terms, own->name);
            if (has.regions && !put_runs(scope, out, point, size))
                return false;
            fm_end_row(out);
        }
    }
    return true;
}

bool put_test_maps(fm_scope *scope, fm_sink *out, const fm_test_map *maps, size_t count)
{
    if (maps->map.cluster)
        return put_clusters(scope, out, maps, count);
    put_points(out, maps, count);
    return true;
}

/* Each point's cluster as the table numbers it, or 0. */
static double *number_clusters(fm_scope *scope, const fm_map *map)
{
    double *number = FM_NEW(scope, double, map->field.points);
    fm_buckets members;
    size_t count;
    if (!number || !rank_clusters(scope, map, &members, &count))
        return NULL;
    for (size_t c = 0; c < count; c++)
        for (size_t e = members.start[c]; e < members.start[c + 1]; e++)
            number[members.item[e]] = (double)c + 1;
    return number;
}

bool add_test_maps(fm_scope *scope, map_writer *out, const fm_test_map *maps, size_t count)
{
    const bool terms = layout_of(maps, count).terms;
    for (const fm_test_map *own = maps; own < maps + count; own++) {
        const fm_map *map = &own->map;
        double *last = map->cluster ? number_clusters(scope, map) : map->enhanced;
        double *const values[] = {map->f, map->p, map->t, last};
        const char *const names[] = {"statistic", "p", "t", map->cluster ? "cluster" : "tfce"};
        if (map->cluster && !last)
            return false;
        for (size_t k = 0; k < FM_COUNT(values); k++) {
            const char *name = terms ? fm_format(scope, "%s %s", own->name, names[k]) : names[k];
            if (!name || (values[k] && !maps_add(scope, out, own->function, own->mesh, name,
                                                 fm_view(values[k], 1, map->field.points))))
                return false;
        }
    }
    return true;
}
