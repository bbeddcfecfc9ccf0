#include "solve/tasks/hessian.h"

#include "base/parallel.h"

typedef struct {
    const fm_hessian *hessian;
    fm_hessian_parts which;
    fm_matrix x, y;
} product;

static bool multiply(fm_scope *scratch, void *context, size_t begin, size_t end)
{
    const product *job = context;
    const fm_matrix y = fm_cols(job->y, begin, end - begin);
    if (job->which & FM_DATA)
        for (size_t m = begin; m < end; m++)
            fm_packed_apply(y.rows, fm_gram_of(job->hessian->working, m), fm_col(job->x, m),
                            fm_col(job->y, m));
    else
        fm_fill(y, 0);
    return job->which == FM_DATA || fm_penalty_apply(scratch, job->hessian->penalty,
                                                     job->which == FM_REMAINDER, job->x, begin, y);
}

bool fm_hessian_apply(fm_scope *scope, const fm_hessian *hessian, fm_hessian_parts which,
                      fm_matrix x, fm_matrix y)
{
    product job = {hessian, which, x, y};
    return fm_parallel(scope, x.cols, fm_task_grain(x.rows * (x.rows + 32)), multiply, &job);
}

bool fm_hessian_dense(fm_scope *scope, const fm_hessian *hessian, fm_matrix *out)
{
    const fm_penalty *penalty = hessian->penalty;
    const fm_sparse *pattern = &penalty->pattern;
    const size_t size = hessian->size;
    if (!fm_zeros(scope, size * hessian->tasks, size * hessian->tasks, out))
        return false;
    for (size_t m = 0; m < hessian->tasks; m++) {
        const fm_matrix own = fm_block(*out, m * size, m * size, size, size);
        fm_unpack(fm_gram_of(hessian->working, m), own);
        for (const fm_penalty_part *part = penalty->part; part < penalty->part + penalty->parts;
             part++) {
            const fm_matrix left = fm_block(part->left, 0, 0, size, size);
            fm_add(own, part->right.diagonal[m], left);
            for (size_t p = pattern->start[m]; part->right.value && p < pattern->start[m + 1]; p++)
                fm_add(fm_block(*out, pattern->row[p] * size, m * size, size, size),
                       part->right.value[p], left);
        }
    }
    return true;
}
