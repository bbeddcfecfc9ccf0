/* Task blocks of the Riemannian Hessian, for when the free blocks precondition it badly: they are
 * very stiff in some directions, or the manifold's curvature outweighs them.
 *
 * The diagonal blocks of the projection Q and of the curvature term W are read off their products
 * with a direction under a random sign for each task.  That is exact for a constraint on single
 * tasks; for one that joins M of them the error is of order 1 / sqrt(M). */
#include "solve/tasks/system.h"

#include "base/blas.h"
#include "base/parallel.h"

typedef struct {
    const fm_system *system;
    fm_matrix projections, curvatures; /* a square block in each column */
    double *typical;                   /* the blocks' mean diagonal */
} job;

static void keep(fm_matrix product, const double *sign, size_t k, fm_matrix blocks)
{
    for (size_t m = 0; m < product.cols; m++)
        fm_axpy(product.rows, sign[m], fm_col(product, m), fm_col(blocks, m) + k * product.rows);
}

static bool probe(fm_scope *scope, const job *work)
{
    FM_SCRATCH(scratch, scope);
    const fm_system *system = work->system;
    const fm_matrix v = fm_system_vector(system, FM_WORK_1),
                    product = fm_system_vector(system, FM_WORK_2);
    double *sign = FM_NEW(scratch, double, v.cols);
    for (size_t m = 0; sign && m < v.cols; m++) {
        fm_random random = fm_task_random(system, 0, m);
        sign[m] = fm_sign(&random);
    }
    for (size_t k = 0; sign && k < v.rows; k++) {
        fm_fill(v, 0);
        fm_fill(product, 0);
        fm_assign(fm_rows(v, k, 1), fm_view(sign, 1, v.cols));
        if (!fm_tangent_step(scope, system->tangent, v) ||
            !fm_tangent_curve(scope, system->tangent, v, product))
            return false;
        keep(v, sign, k, work->projections);
        keep(product, sign, k, work->curvatures);
    }
    return sign != NULL;
}

/* Q' (A Q + W) + (I - Q)' D (I - Q), where A is the free block and D its typical diagonal.  A
 * curvature that softens the block is left out. */
static void riemannian_block(fm_scope *scope, const job *work, size_t m, fm_matrix block,
                             fm_matrix room)
{
    const size_t size = block.rows;
    const fm_matrix q = fm_view(fm_col(work->projections, m), size, size);
    const fm_matrix w = fm_view(fm_col(work->curvatures, m), size, size);
    fm_block_of(&work->system->hessian, m, block);
    fm_gemm(scope, "NN", 1, block, q, fm_inner(q, w) > 0, w);
    fm_gemm(scope, "TN", 1, q, w, 0, block);
    for (size_t j = 0; j < size; j++) {
        FM_AT(q, j, j) -= 1;
        for (size_t i = 0; i < size; i++)
            FM_AT(room, i, j) = work->typical[i] * FM_AT(q, i, j);
    }
    fm_gemm(scope, "TN", 1, q, room, 1, block);
}

static bool invert(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const job *work = context;
    const fm_matrix inverses = work->system->inverses;
    const size_t size = work->system->hessian.size;
    fm_simd *batch = fm_new_simd(scratch, inverses.rows);
    fm_matrix block, room;
    if (!batch || !fm_zeros(scratch, size, size, &block) || !fm_zeros(scratch, size, size, &room))
        return false;
    for (size_t first = begin; first < end; first += FM_SIMD_WIDTH) {
        const size_t count = fm_min(FM_SIMD_WIDTH, end - first);
        for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++) {
            if (lane < count)
                riemannian_block(scratch, work, first + lane, block, room);
            for (size_t i = 0; i < size; i++)
                for (size_t j = 0; j <= i; j++)
                    batch[fm_packed_row(i) + j][lane] =
                        (FM_AT(block, i, j) + FM_AT(block, j, i)) / 2;
        }
        fm_packed_invert(size, batch);
        for (size_t lane = 0; lane < count; lane++)
            for (size_t e = 0; e < inverses.rows; e++)
                FM_AT(inverses, e, first + lane) = batch[e][lane];
    }
    return true;
}

bool fm_riemannian_blocks(fm_scope *scope, const fm_system *system)
{
    FM_SCRATCH(scratch, scope);
    const fm_hessian *hessian = &system->hessian;
    const size_t size = hessian->size, tasks = hessian->tasks;
    job work = {.system = system, .typical = FM_NEW(scratch, double, size)};
    if (!work.typical || !fm_zeros(scratch, size * size, tasks, &work.projections) ||
        !fm_zeros(scratch, size * size, tasks, &work.curvatures) || !probe(scratch, &work))
        return false;
    for (size_t m = 0; m < tasks; m++)
        for (size_t k = 0; k < size; k++)
            work.typical[k] +=
                (fm_gram_diagonal(hessian, k, m) + fm_penalty_bound(hessian->penalty, k, m)) /
                (double)tasks;
    return fm_parallel(scope, tasks, fm_task_grain(2 * size * size * size), invert, &work);
}
