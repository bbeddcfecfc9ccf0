/* Tables of points, edges and Laplacians. */
#include "harness.h"

#include "domain/domain.h"

bool fuzz(fm_scope *scope, fm_source *source)
{
    fm_domain domain;
    size_t *piece, pieces;
    if (!fm_domain_read(scope, source, NULL, 0, &domain))
        return false;
    const bool points = !domain.laplacian.size && !domain.mesh.faces;
    if (!fm_domain_connect(scope, &domain) ||
        !fm_sparse_components(scope, &domain.laplacian, &piece, &pieces))
        return false;
    REQUIRE(domain.size && domain.laplacian.size == domain.size && (!points || pieces == 1));
    return true;
}
