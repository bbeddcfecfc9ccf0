/* Basis files, and all that a fit does with what they hold. */
#include "harness.h"

#include "basis/basis.h"

enum { LARGEST = 64 }; /* more would only be slow */

bool fuzz(fm_scope *scope, fm_source *source)
{
    fm_archive archive;
    fm_basis basis;
    fm_matrix result;
    if (!fm_archive_open(scope, source, "basis", &archive) ||
        !fm_basis_fetch(scope, archive, &basis))
        return false;
    if (basis.size > LARGEST)
        return true;
    REQUIRE(basis.penalty.rows == basis.size && fm_finite(basis.penalty));
    (void)fm_basis_checksum(&basis);
    double ends[] = {basis.from, basis.to};
    const fm_matrix positions = basis.points ? basis.mesh.vertices : fm_view(ends, 1, 2);
    return fm_basis_gram(scope, &basis, &result) &&
           (!basis.dims || fm_basis_evaluate(scope, &basis, positions, &result)) &&
           (basis.points || fm_basis_integrator(scope, &basis, ends, 2, &result)) &&
           fm_basis_reshape(scope, &basis, (double[]){1.7, 2}, &basis);
}
