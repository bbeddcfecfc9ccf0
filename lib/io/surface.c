/* The table of mesh formats, and the choice among them. */
#include "io/surface.h"

#include "io/mesh/format.h"
#include "io/npy.h"

static const fm_mesh_format *const formats[] = {
    &fm_freesurfer_format, &fm_curv_format,    &fm_curv_text_format, &fm_label_format,
    &fm_gifti_format,      &fm_ply_format,     &fm_vtk_format,       &fm_off_format,
    &fm_obj_format,        &fm_foreign_format,
};

const fm_mesh_format *fm_mesh_format_of(const fm_source *source)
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
    return fm_mesh_format_of(source) != NULL;
}

bool fm_cursor_load(fm_scope *scope, fm_source *source, fm_cursor *out)
{
    char *bytes;
    size_t size;
    if (!fm_source_rest(scope, source, &bytes, &size))
        return false;
    *out = fm_cursor_start(fm_source_name(source), bytes, size);
    return true;
}

bool fm_draft_read(fm_scope *scope, fm_source *source, fm_draft *draft)
{
    FM_SCRATCH(scratch, scope);
    const fm_mesh_format *format = fm_mesh_format_of(source);
    fm_cursor in;
    if (!format)
        return fm_fail(scope, "%s: is not an OBJ, PLY, OFF, legacy VTK, FreeSurfer or GIFTI mesh",
                       fm_source_name(source));
    return fm_cursor_load(scratch, source, &in) && format->read(scope, &in, draft);
}

bool fm_mesh_read(fm_scope *scope, fm_source *source, fm_mesh *out)
{
    FM_SCRATCH(scratch, scope);
    fm_draft draft = {0};
    if (!fm_draft_read(scratch, source, &draft))
        return false;
    if (draft.vertices)
        return fm_draft_finish(scope, &draft, out);
    return fm_fail(scope, "%s: holds no vertices%s", fm_source_name(source),
                   draft.arrays ? ": it is values, not a surface such as lh.white or a .surf.gii"
                                : "");
}
