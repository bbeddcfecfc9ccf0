/* Values on vertices: a subject's, a mask's or a cohort's, from whichever kind of file. */
#include "io/surface.h"

#include <math.h>
#include <string.h>

#include "io/array.h"
#include "io/labelled.h"
#include "io/mesh/format.h"
#include "io/number.h"

/* For a message: the first few arrays that are not decoration, by name or else by number. */
static const char *list_arrays(fm_scope *scope, const fm_draft *draft)
{
    enum { MOST_LISTED = 6 };
    const char *list = "";
    for (size_t a = 0, listed = 0; list && a < draft->arrays; a++) {
        const char *name = draft->array[a].name, *comma = *list ? ", " : "";
        if (draft->array[a].purpose == FM_DECORATION)
            continue;
        if (listed++ == MOST_LISTED)
            return fm_format(scope, "%s...", list);
        list = *name ? fm_format(scope, "%s%s\"%.40s\"", list, comma, name)
                     : fm_format(scope, "%s%sarray %zu", list, comma, a + 1);
    }
    return list;
}

/* Keeps only the wanted arrays, which must all be over the same vertices. */
static bool keep_wanted(fm_scope *scope, const char *file, fm_draft *draft)
{
    size_t kept = 0, points = draft->vertices;
    for (size_t a = 0; a < draft->arrays; a++) {
        const fm_draft_array *array = &draft->array[a];
        if (!fm_draft_wants(draft, array))
            continue;
        if (!array->values.cols || !array->values.rows)
            return fm_fail(scope, "%s: array %zu holds no numbers for the vertices", file, a + 1);
        if (points && array->values.cols != points)
            return fm_fail(scope, "%s: array %zu has %zu values, but there are %zu vertices", file,
                           a + 1, array->values.cols, points);
        points = array->values.cols;
        draft->array[kept++] = *array;
    }
    draft->arrays = kept;
    return points || draft->wanted || fm_fail(scope, "%s: holds no values", file);
}

/* The arrays one below another, or without any the coordinates. */
static bool stack_arrays(fm_scope *scope, const fm_draft *draft, fm_matrix *out)
{
    if (!draft->arrays)
        return fm_clone(scope, fm_view(draft->xyz, 3, draft->vertices), out);

    size_t rows = 0;
    for (size_t a = 0; a < draft->arrays; a++)
        rows += draft->array[a].values.rows;
    if (!fm_zeros(scope, rows, draft->array->values.cols, out))
        return false;
    for (size_t a = 0, row = 0; a < draft->arrays; row += draft->array[a++].values.rows)
        fm_assign(fm_rows(*out, row, draft->array[a].values.rows), draft->array[a].values);
    return true;
}

/* As in a shape that fmtr-predict wrote, where the arrays also tell which points are masked. */
static bool repeats_coordinates(const fm_draft *draft, fm_matrix values)
{
    bool same = draft->vertices && values.rows == 3;
    for (size_t i = 0; same && i < 3 * values.cols; i++)
        same = isnan(values.v[i]) || values.v[i] == draft->xyz[i];
    return same;
}

static bool read_surface_values(fm_scope *scope, fm_source *source, const char *wanted, bool tell,
                                fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const char *file = fm_source_name(source), *list;
    const bool coordinates = wanted && strcmp(wanted, "coordinates") == 0;
    fm_draft draft = {.wants_values = true, .wanted = wanted};
    if (coordinates)
        draft = (fm_draft){0};
    if (!fm_draft_read(scratch, source, &draft) || !(list = list_arrays(scratch, &draft)) ||
        !keep_wanted(scope, file, &draft))
        return false;
    if (wanted && !coordinates && !draft.arrays)
        return fm_fail(scope, "%s: has no array \"%s\"; it holds %s", file, wanted,
                       *list ? list : "none");
    if (!stack_arrays(scope, &draft, out))
        return false;
    if (draft.arrays && repeats_coordinates(&draft, *out))
        return true;
    if (draft.vertices && draft.arrays > 1)
        return fm_fail(scope,
                       "%s: holds a mesh and %s; name one, as in -m NAME=@COLUMN:ARRAY, or give "
                       "-m NAME=@COLUMN:coordinates",
                       file, list);
    if (!tell || wanted || !draft.vertices || !*list)
        return true;
    if (!draft.arrays)
        fm_note(scope, "%s: its coordinates are read; for %s, give -m NAME=@COLUMN:ARRAY", file,
                list);
    else
        fm_note(scope,
                "%s: its values%s%.40s are read; for its shape, give -m NAME=@COLUMN:coordinates",
                file, *draft.array->name ? " of " : "", draft.array->name);
    return true;
}

/* Memory grows with the values that arrive, whatever the header says. */
static bool read_mgh(fm_scope *scope, fm_source *source, fm_matrix *out)
{
    enum { RUN = 1 << 16 };
    FM_SCRATCH(scratch, scope);
    fm_array mgh;
    if (!fm_mgh_open(scratch, source, &mgh))
        return false;
    double *values = NULL;
    const size_t total = fm_npy_count(&mgh.shape);
    for (size_t done = 0, capacity = 0; done < total; done += RUN)
        if (!FM_GROW(scratch, values, capacity, done + RUN) ||
            !mgh.read(scratch, mgh.reader, values + done, fm_min(RUN, total - done)))
            return false;
    return fm_transposed(scope, fm_view(values, mgh.shape.length[1], mgh.shape.length[0]), out);
}

/* The vertices run along the longer side.  If their labels are the points' `names`, those give
 * their order.  Otherwise any numbers that label them must rise. */
static bool read_matrix(fm_scope *scope, fm_source *source, const fm_labels *names, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_labelled matrix;
    fm_matrix values;
    if (!fm_labelled_read(scratch, source, FM_NONE, FM_NONE, &matrix))
        return false;
    const bool across = matrix.values.rows > matrix.values.cols;
    const fm_labels *labels = across ? &matrix.columns : &matrix.rows;
    if (!(across ? fm_transposed : fm_clone)(scratch, matrix.values, &values) ||
        !fm_clone(scope, values, out))
        return false;

    bool named = names && names->count == labels->count;
    for (size_t v = 0; named && v < labels->count; v++)
        named = fm_labels_find(names, labels->name[v]) != FM_NONE;
    for (size_t v = 0; v < labels->count; v++) {
        double before, number;
        if (named)
            fm_assign(fm_cols(*out, fm_labels_find(names, labels->name[v]), 1),
                      fm_cols(values, v, 1));
        else if (v && fm_parse_number(labels->name[v - 1], &before) &&
                 fm_parse_number(labels->name[v], &number) && number < before)
            return fm_fail(scope, "%s: point %s comes after %s; give the points in order",
                           fm_source_name(source), labels->name[v], labels->name[v - 1]);
    }
    return true;
}

bool fm_vertex_values_read(fm_scope *scope, fm_source *source, const char *array, bool tell,
                           fm_matrix *out)
{
    if (fm_mesh_format_of(source))
        return read_surface_values(scope, source, array, tell, out);
    if (array)
        return fm_fail(scope, "%s: is not a mesh or GIFTI, so it has no \"%s\"",
                       fm_source_name(source), array);
    return fm_is_mgh(source) ? read_mgh(scope, source, out) : read_matrix(scope, source, NULL, out);
}

/* A cohort's frames keep the points at which none is 0, as mri_glmfit prunes them. */
static bool read_mgh_mask(fm_scope *scope, fm_source *source, size_t points, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_array mgh;
    fm_matrix frame;
    if (!fm_mgh_open(scratch, source, &mgh))
        return false;
    if (mgh.shape.length[1] != points)
        return fm_fail(scope, "%s: has %zu values, but there are %zu points",
                       fm_source_name(source), mgh.shape.length[1], points);
    if (!fm_zeros(scope, 1, points, out) || !fm_zeros(scratch, 1, points, &frame) ||
        !mgh.read(scratch, mgh.reader, out->v, points))
        return false;
    for (size_t f = 1; f < mgh.shape.length[0]; f++) {
        if (!mgh.read(scratch, mgh.reader, frame.v, points))
            return false;
        for (size_t v = 0; v < points; v++)
            out->v[v] = out->v[v] != 0 && frame.v[v] != 0;
    }
    return true;
}

bool fm_mask_read(fm_scope *scope, fm_source *source, size_t points, const fm_labels *names,
                  fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_mesh_format *format = fm_mesh_format_of(source);
    fm_cursor in;
    if (format == &fm_label_format)
        return fm_cursor_load(scratch, source, &in) && fm_label_read(scope, &in, points, out);
    if (format)
        return read_surface_values(scope, source, NULL, false, out);
    return fm_is_mgh(source) ? read_mgh_mask(scope, source, points, out)
                             : read_matrix(scope, source, names, out);
}

typedef struct {
    fm_draft draft;
    size_t record, done; /* the place of the next value */
} cohort;

static bool read_cohort(fm_scope *scope, void *reader, double *to, size_t count)
{
    (void)scope;
    cohort *c = reader;
    for (size_t run; count; count -= run, to += run) {
        const fm_matrix values = c->draft.array[c->record].values;
        run = fm_min(count, values.rows * values.cols - c->done);
        memcpy(to, values.v + c->done, run * sizeof *to);
        c->done = (c->done + run) % (values.rows * values.cols);
        c->record += !c->done;
    }
    return true;
}

/* Each array is a record.  A lone array has a record for each of its columns, as SPM writes. */
bool fm_surface_open(fm_scope *scope, fm_source *source, fm_array *out)
{
    const char *file = fm_source_name(source);
    cohort *c = FM_NEW(scope, cohort, 1);
    if (!c)
        return false;
    fm_draft *draft = &c->draft;
    draft->wants_values = true;
    if (!fm_draft_read(scope, source, draft) || !keep_wanted(scope, file, draft))
        return false;
    if (!draft->arrays)
        return fm_fail(scope, "%s: is one mesh; name each row's with -m NAME=@COLUMN", file);
    const fm_matrix first = draft->array->values;
    *out = (fm_array){
        .shape = {3, {draft->arrays, first.cols, first.rows}}, .read = read_cohort, .reader = c};
    if (draft->arrays == 1) {
        out->shape = (fm_npy_shape){2, {first.rows, first.cols}};
        return fm_transposed(scope, first, &draft->array->values);
    }
    if (!(out->name = FM_NEW(scope, const char *, draft->arrays)))
        return false;
    for (size_t a = 0; a < draft->arrays; a++) {
        out->name[a] = draft->array[a].name;
        if (draft->array[a].values.rows != first.rows)
            return fm_fail(scope, "%s: its arrays have both %zu and %zu values at each vertex",
                           file, first.rows, draft->array[a].values.rows);
    }
    return true;
}
