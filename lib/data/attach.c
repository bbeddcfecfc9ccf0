/* Arrays and per-record files, which are streamed. */
#include "data/attach.h"

#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "io/array.h"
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
    fm_array array;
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
        if (!self->array.read(scope, self->array.reader, to.v, count * to.rows))
            return false;
        self->next += count;
    }
    return true;
}

/* Arrays pair with the records by order, so if they are named by the ids, that must be theirs. */
static bool check_names(fm_scope *scope, const array_stream *file, const fm_records *records)
{
    FM_SCRATCH(scratch, scope);
    fm_column ids;
    if (!file->array.name)
        return true;
    if (!fm_records_key(scratch, records, &ids))
        return false;
    for (size_t i = 0; i < records->count; i++)
        if (fm_labels_find(&ids.levels, file->array.name[i]) == FM_NONE)
            return true;
    for (size_t i = 0; i < records->count; i++) {
        const char *name = file->array.name[i], *id = fm_label_of(&ids, i);
        if (id && strcmp(name, id) != 0)
            return fm_fail(scope,
                           "%s: array %zu is named \"%s\", but its row, %s:%zu, is \"%s\"; put "
                           "the rows in the arrays' order",
                           file->name, i + 1, name, records->origin[i].file,
                           records->origin[i].line, id);
    }
    return true;
}

bool fm_attach_file(fm_scope *scope, const char *path, const fm_records *records,
                    const fm_labels *fitted, fm_sample *sample)
{
    fm_source *source = fm_source_open(scope, path);
    if (!source)
        return false;
    sample->source = fm_source_name(source);
    if (!fm_is_array(source))
        return fm_attach_table(scope, source, records, fitted, sample);

    array_stream *array = FM_NEW(scope, array_stream, 1);
    if (!array)
        return false;
    *array = (array_stream){.stream.read = read_array, .name = sample->source};
    if (!fm_array_open(scope, source, &array->array))
        return false;
    const fm_npy_shape shape = array->array.shape;
    if (shape.length[0] != sample->records)
        return fm_fail(scope, "%s has %zu rows, but %s has %zu%s", sample->source, shape.length[0],
                       records->origin->file, sample->records,
                       shape.length[1] == sample->records ? "; transpose the array" : "");
    sample->stream = &array->stream;
    return check_names(scope, array, records) &&
           fm_sample_number(scope, sample, shape.length[1], shape.axes == 3 ? shape.length[2] : 1);
}

typedef struct {
    struct fm_sample_stream stream;
    fm_column paths;
    const char *array; /* the one to read from each file, or NULL */
    const char *model; /* the file that set the shape */
    size_t points, outputs;
} file_stream;

typedef struct {
    const file_stream *files;
    size_t first;
    fm_matrix to;
} file_batch;

static bool read_values(fm_scope *scope, const char *path, const char *array, bool tell,
                        fm_matrix *out)
{
    FM_SCRATCH(scratch, scope);
    fm_source *source = fm_source_open(scratch, path);
    return source && fm_vertex_values_read(scope, source, array, tell, out);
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
    if (!read_values(scratch, path, files->array, false, &values))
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

bool fm_attach_column(fm_scope *scope, const fm_column *paths, const char *array, fm_sample *sample)
{
    FM_SCRATCH(scratch, scope);
    if (!paths->levels.count)
        return fm_fail(scope, "%s: column \"%s\" names no file", sample->source, paths->name);
    file_stream *files = FM_NEW(scope, file_stream, 1);
    fm_matrix values;
    if (!files || !read_values(scratch, paths->levels.name[0], array, true, &values))
        return false;
    sample->source = paths->levels.name[0];
    *files = (file_stream){{.read = read_files}, *paths,      array,
                           sample->source,       values.cols, values.rows};
    sample->stream = &files->stream;
    return fm_sample_number(scope, sample, values.cols, values.rows);
}
