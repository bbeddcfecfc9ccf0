/* The table of mesh formats, and the choice among them. */
#include "io/surface.h"

#include "io/labelled.h"
#include "io/mesh/format.h"
#include "io/npy.h"

static const fm_mesh_format *const formats[] = {
    &fm_freesurfer_format, &fm_curv_format, &fm_gifti_format, &fm_ply_format,
    &fm_vtk_format,        &fm_off_format,  &fm_obj_format,   &fm_foreign_format,
};

static const fm_mesh_format *format_of(const fm_source *source)
{
    if (fm_is_npy(source) || fm_is_mgh(source)) /* whose zeros could pass for STL */
        return NULL;
    size_t size;
    const unsigned char *head = fm_source_head(source, &size);
    for (size_t f = 0; f < FM_COUNT(formats); f++)
        if (formats[f]->recognise(fm_cursor_start(fm_source_name(source), head, size)))
            return formats[f];
    return NULL;
}

bool fm_is_mesh(const fm_source *source)
{
    return format_of(source) != NULL;
}

static bool load(fm_scope *scope, fm_source *source, fm_cursor *out)
{
    char *bytes;
    size_t size;
    if (!fm_source_rest(scope, source, &bytes, &size))
        return false;
    *out = fm_cursor_start(fm_source_name(source), bytes, size);
    return true;
}

bool fm_mesh_read(fm_scope *scope, fm_source *source, fm_mesh *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_mesh_format *format = format_of(source);
    if (!format)
        return fm_fail(scope, "%s: is not an OBJ, PLY, OFF, legacy VTK, FreeSurfer or GIFTI mesh",
                       fm_source_name(source));
    fm_cursor in;
    fm_draft draft = {0};
    if (!load(scratch, source, &in) || !format->read(scratch, &in, &draft))
        return false;
    return draft.vertices ? fm_draft_finish(scope, &draft, out)
                          : fm_fail(scope, "%s: the mesh has no vertices", in.name);
}

/* Memory grows with the values that arrive, whatever the header says. */
static bool read_mgh(fm_scope *scope, fm_source *source, fm_matrix *out)
{
    enum { RUN = 1 << 16 };
    FM_SCRATCH(scratch, scope);
    fm_mgh mgh;
    if (!fm_mgh_open(scratch, source, &mgh))
        return false;
    double *values = NULL;
    for (size_t done = 0, capacity = 0, total = mgh.points * mgh.frames; done < total; done += RUN)
        if (!FM_GROW(scratch, values, capacity, done + RUN) ||
            !fm_mgh_read(scratch, &mgh, values + done, fm_min(RUN, total - done)))
            return false;
    return fm_transposed(scope, fm_view(values, mgh.points, mgh.frames), out);
}

/* The vertices run along the longer side. */
static bool read_matrix(fm_scope *scope, fm_source *source, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_labelled matrix;
    return fm_labelled_read(scratch, source, FM_NONE, FM_NONE, &matrix) &&
           (matrix.values.rows > matrix.values.cols ? fm_transposed : fm_clone)(scope,
                                                                                matrix.values, out);
}

bool fm_vertex_values_read(fm_scope *scope, fm_source *source, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    const fm_mesh_format *format = format_of(source);
    if (!format)
        return (fm_is_mgh(source) ? read_mgh : read_matrix)(scope, source, out);
    fm_cursor in;
    if (format->read_values)
        return load(scratch, source, &in) && format->read_values(scope, &in, out);
    fm_mesh mesh;
    return fm_mesh_read(scratch, source, &mesh) && fm_clone(scope, mesh.vertices, out);
}
