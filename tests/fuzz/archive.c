/* .npz archives, with a member of each type. */
#include "harness.h"

#include "io/archive.h"

enum { LIMIT = 10 };

bool fuzz(fm_scope *scope, fm_source *source)
{
    fm_archive archive;
    fm_matrix matrix;
    fm_labels labels;
    size_t count = FM_ANY, *indices;
    double number;
    if (!fm_archive_open(scope, source, NULL, &archive) ||
        !fm_fetch_matrix(scope, archive, "m", FM_ANY, FM_ANY, &matrix) ||
        !fm_fetch_labels(scope, archive, "l", &labels) ||
        !fm_fetch_indices(scope, archive, "i", LIMIT, &count, &indices) ||
        !fm_fetch_number(scope, fm_archive_within(archive, "f"), "n", &number))
        return false;
    for (size_t i = 0; i < count; i++)
        REQUIRE(indices[i] < LIMIT);
    return !matrix.rows || fm_finite(matrix) || fm_damaged(scope, archive, "m");
}
