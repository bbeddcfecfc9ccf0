#include "data/positions.h"

#include <math.h>
#include <string.h>

#include "domain/domain.h"
#include "io/npy.h"
#include "io/number.h"
#include "io/surface.h"
#include "io/times.h"

enum { MAX_RANGE = 10000000 };

/* Reads numbers or times between `separator`s, and leaves `out` empty if the text is not that. */
static bool read_list(fm_scope *scope, const char *text, const char *separator, fm_matrix *out)
{
    if (!fm_zeros(scope, 1, strlen(text) + 1, out))
        return false;
    out->cols = 0;
    do {
        const char *end = text + strcspn(text, separator);
        double *value = &out->v[out->cols++];
        if (fm_scan_number(text, end, '.', value) != end && !fm_parse_time(text, end, value)) {
            out->cols = 0;
            break;
        }
        text = end;
    } while (*text++);
    return true;
}

static bool spread(fm_scope *scope, const char *text, fm_matrix range, fm_matrix *out)
{
    const double count = range.cols == 3 ? range.v[2] : 0;
    if (count != floor(count) || count < 2 || count > MAX_RANGE)
        return fm_misuse(scope, "-a %s: a range is FROM:TO:COUNT, with 2 to %d points", text,
                         MAX_RANGE);
    if (!fm_zeros(scope, 1, (size_t)count, out))
        return false;
    for (size_t j = 0; j + 1 < out->cols; j++)
        out->v[j] = range.v[0] + (range.v[1] - range.v[0]) * (double)j / (count - 1);
    out->v[out->cols - 1] = range.v[1]; /* whatever the rounding */
    return true;
}

static bool read_file(fm_scope *scope, const char *path, const fm_function *function,
                      fm_matrix *out)
{
    fm_source *source = fm_source_open(scope, path);
    if (!source)
        return false;
    const bool by_name = function->dims > 1 && !fm_is_mesh(source) && !fm_is_npy(source);
    fm_domain domain;
    if (!fm_domain_read(scope, source, function->axis, by_name ? function->dims : 0, &domain))
        return false;
    *out = domain.mesh.vertices;
    return out->cols || fm_fail(scope, "%s is a graph, and has no positions", domain.source);
}

bool fm_new_positions_read(fm_scope *scope, const char *text, const fm_formula *formula,
                           fm_matrix *out)
{
    fm_matrix range;
    if (!read_list(scope, text, ",", out) || !read_list(scope, text, ":", &range))
        return false;
    if (out->cols && range.cols < 3) /* 0:10:30 is a range, and no time */
        return true;
    return range.cols ? spread(scope, text, range, out)
                      : read_file(scope, text, formula->function, out);
}
