/* Arrays and per-record files, which are streamed. */
#include "data/attach.h"

#include <math.h>

#include "base/parallel.h"
#include "io/npy.h"
#include "io/surface.h"

enum { MAX_POINTS = 1 << 25, MAX_OUTPUTS = 64 };

bool fm_sample_number(fm_scope *scope, fm_sample *sample, size_t points, size_t outputs)
{
    if (points < 2 || points > MAX_POINTS || !outputs || outputs > MAX_OUTPUTS)
        return fm_fail(scope,
                       "%s: %zu points of %zu outputs; a function has 2 to %d points, and 1 to %d "
                       "outputs along the last axis",
                       sample->source, points, outputs, MAX_POINTS, MAX_OUTPUTS);
    sample->points = points;
    sample->outputs = outputs;
    sample->positioning = FM_BY_ORDER;
    if (!fm_zeros(scope, 1, points, &sample->positions))
        return false;
    for (size_t j = 0; j < points; j++)
        sample->positions.v[j] = (double)j;
    return true;
}

typedef struct {
    struct fm_sample_stream stream;
    const char *name;
    fm_npy npy;
    fm_mgh mgh;
    size_t next; /* record */
} array_stream;

static bool read_array(fm_scope *scope, struct fm_sample_stream *stream, size_t first, fm_matrix to)
{
    array_stream *self = (array_stream *)stream;
    if (first < self->next)
        return fm_fail(scope, "%s can be read only once", self->name);
    /* Records that come before the wanted ones are read into the same place. */
    while (self->next < first + to.cols) {
        const size_t count = self->next < first ? fm_min(first - self->next, to.cols) : to.cols;
        if (!(self->npy.reader ? fm_npy_read(scope, &self->npy, to.v, count * to.rows)
                               : fm_mgh_read(scope, &self->mgh, to.v, count * to.rows)))
            return false;
        self->next += count;
    }
    return true;
}

static bool open_array(fm_scope *scope, fm_source *source, array_stream *array, fm_npy_shape *shape)
{
    if (fm_is_mgh(source)) {
        if (!fm_mgh_open(scope, source, &array->mgh))
            return false;
        *shape = (fm_npy_shape){2, {array->mgh.frames, array->mgh.points}};
        return true;
    }
    if (!fm_npy_open(scope, source, &array->npy))
        return false;
    *shape = array->npy.shape;
    if (shape->axes == 1) /* one record */
        *shape = (fm_npy_shape){2, {1, shape->length[0]}};
    return shape->axes == 2 || shape->axes == 3 ||
           fm_fail(scope,
                   "%s has %zu axes; reshape it to rows by points, or rows by points by outputs",
                   array->name, shape->axes);
}

bool fm_attach_file(fm_scope *scope, const char *path, const fm_records *records,
                    const fm_labels *fitted, fm_sample *sample)
{
    fm_source *source = fm_source_open(scope, path);
    if (!source)
        return false;
    sample->source = fm_source_name(source);
    if (!fm_is_npy(source) && !fm_is_mgh(source))
        return fm_attach_table(scope, source, records, fitted, sample);

    array_stream *array = FM_NEW(scope, array_stream, 1);
    fm_npy_shape shape;
    if (!array)
        return false;
    *array = (array_stream){.stream.read = read_array, .name = sample->source};
    if (!open_array(scope, source, array, &shape))
        return false;
    if (shape.length[0] != sample->records)
        return fm_fail(scope, "%s has %zu rows, but %s has %zu%s", sample->source, shape.length[0],
                       records->origin->file, sample->records,
                       shape.length[1] == sample->records ? "; transpose the array" : "");
    sample->stream = &array->stream;
    return fm_sample_number(scope, sample, shape.length[1], shape.axes == 3 ? shape.length[2] : 1);
}

typedef struct {
    struct fm_sample_stream stream;
    fm_column paths;
    const char *model; /* the file that set the shape */
    size_t points, outputs;
} file_stream;

typedef struct {
    const file_stream *files;
    size_t first;
    fm_matrix to;
} file_batch;

static bool read_values(fm_scope *scope, const char *path, fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_source *source = fm_source_open(scratch, path);
    return source && fm_vertex_values_read(scope, source, out);
}

static bool read_one_file(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const file_batch *batch = context;
    const file_stream *files = batch->files;
    const char *path = fm_label_of(&files->paths, batch->first + begin);
    const fm_matrix to = fm_view(fm_col(batch->to, begin), files->outputs, files->points);
    fm_matrix values;
    (void)end;
    if (!path) {
        fm_fill(to, NAN);
        return true;
    }
    if (!read_values(scratch, path, &values))
        return false;
    if (values.rows != to.rows || values.cols != to.cols)
        return fm_fail(scratch, "%s has %zu points of %zu values, but %s has %zu of %zu", path,
                       values.cols, values.rows, files->model, to.cols, to.rows);
    fm_assign(to, values);
    return true;
}

static bool read_files(fm_scope *scope, struct fm_sample_stream *stream, size_t first, fm_matrix to)
{
    file_batch batch = {(file_stream *)stream, first, to};
    return fm_parallel(scope, to.cols, 1, read_one_file, &batch);
}

bool fm_attach_column(fm_scope *scope, const fm_column *paths, fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    if (!paths->levels.count)
        return fm_fail(scope, "%s: column \"%s\" names no file", sample->source, paths->name);
    file_stream *files = FM_NEW(scope, file_stream, 1);
    fm_matrix values;
    if (!files || !read_values(scratch, paths->levels.name[0], &values))
        return false;
    sample->source = paths->levels.name[0];
    *files = (file_stream){{.read = read_files}, *paths, sample->source, values.cols, values.rows};
    sample->stream = &files->stream;
    return fm_sample_number(scope, sample, values.cols, values.rows);
}
