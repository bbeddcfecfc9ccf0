/* The Hessian's block for each task, inverted FM_SIMD_WIDTH tasks at a time. */
#include "solve/tasks/hessian.h"

#include "base/parallel.h"

void fm_block_of(const fm_hessian *hessian, size_t task, fm_matrix out)
{
    const fm_penalty *penalty = hessian->penalty;
    fm_unpack(fm_gram_of(hessian->working, task), out);
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts; part++)
        fm_add(out, part->right.bound[task], fm_block(part->left, 0, 0, out.rows, out.cols));
}

typedef struct {
    const fm_hessian *hessian;
    fm_blocks blocks;
    size_t first; /* the task of the results' first column */
} inversion;

/* The tasks in the lanes.  The last task fills any that are left over. */
typedef struct {
    size_t task[FM_SIMD_WIDTH];
    fm_simd *gram, *sum;
} batch;

FM_VECTORISED static void gather(const inversion *job, const batch *at)
{
    const size_t size = job->hessian->size, length = fm_packed_row(size);
    const double *gram[FM_SIMD_WIDTH];
    for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++)
        gram[lane] = fm_gram_of(job->hessian->working, at->task[lane]);
    for (size_t e = 0; e < length; e++)
        at->sum[e] = at->gram[e] = (fm_simd){gram[0][e], gram[1][e], gram[2][e], gram[3][e]};

    if (job->blocks.prior.v) {
        for (size_t k = 0; k < size; k++)
            for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++)
                at->sum[fm_packed_row(k) + k][lane] += FM_AT(job->blocks.prior, k, at->task[lane]);
        return;
    }
    const fm_penalty *penalty = job->hessian->penalty;
    for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
         part++) {
        fm_simd weight = {0};
        for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++)
            weight[lane] = part->right.bound[at->task[lane]];
        for (size_t i = 0; i < size; i++) {
            fm_simd *row = at->sum + fm_packed_row(i);
            for (size_t j = 0; j <= i; j++)
                row[j] += weight * FM_AT(part->left, j, i);
        }
    }
}

FM_VECTORISED static void leverages(size_t size, const batch *at, fm_simd *out)
{
    for (size_t i = 0; i < size; i++) {
        const fm_simd *gram = at->gram + fm_packed_row(i), *inverse = at->sum + fm_packed_row(i);
        fm_simd sum = gram[i] * inverse[i];
        for (size_t j = 0; j < i; j++) {
            sum += gram[j] * inverse[j];
            out[j] += gram[j] * inverse[j];
        }
        out[i] = sum;
    }
}

static void scatter(const inversion *job, const batch *at, const fm_simd *from, size_t count,
                    fm_matrix to)
{
    for (size_t lane = 0; to.v && lane < FM_SIMD_WIDTH; lane++) {
        double *column = fm_col(to, at->task[lane] - job->first);
        for (size_t e = 0; e < count; e++)
            column[e] = from[e][lane];
    }
}

static bool invert(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const inversion *job = context;
    const size_t size = job->hessian->size, length = fm_packed_row(size);
    batch at = {.gram = fm_new_simd(scratch, length), .sum = fm_new_simd(scratch, length)};
    fm_simd *leverage = fm_new_simd(scratch, size);
    if (!at.gram || !at.sum || !leverage)
        return false;
    for (size_t first = begin; first < end; first += FM_SIMD_WIDTH) {
        for (size_t lane = 0; lane < FM_SIMD_WIDTH; lane++)
            at.task[lane] = fm_min(first + lane, end - 1);
        gather(job, &at);
        fm_packed_invert(size, at.sum);
        leverages(size, &at, leverage);
        scatter(job, &at, at.sum, length, job->blocks.inverse);
        scatter(job, &at, leverage, size, job->blocks.leverage);
    }
    return true;
}

bool fm_blocks_invert(fm_scope *scope, const fm_hessian *hessian, fm_blocks blocks)
{
    inversion job = {hessian, blocks, 0};
    const size_t size = hessian->size;
    return fm_parallel(scope, hessian->tasks, fm_task_grain(size * size * size / 2), invert, &job);
}

bool fm_blocks_invert_some(fm_scope *scope, const fm_hessian *hessian, fm_blocks blocks,
                           size_t first, size_t end)
{
    FM_SCRATCH(scratch, scope);
    return invert(scratch, &(inversion){hessian, blocks, first}, first, end);
}

typedef struct {
    fm_matrix inverse, x, y;
} product;

static bool multiply(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    (void)scratch;
    const product *job = context;
    for (size_t m = begin; m < end; m++)
        fm_packed_apply(job->x.rows, fm_col(job->inverse, m), fm_col(job->x, m), fm_col(job->y, m));
    return true;
}

bool fm_blocks_apply(fm_scope *scope, fm_matrix inverse, fm_matrix x, fm_matrix y)
{
    product job = {inverse, x, y};
    return fm_parallel(scope, x.cols, fm_task_grain(x.rows * x.rows), multiply, &job);
}
