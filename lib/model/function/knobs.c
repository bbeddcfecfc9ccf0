#include "model/function/knobs.h"

#include <string.h>

typedef struct {
    fm_scope *scope;
    const fm_cohort *cohort;
    const fm_response *response;
    const char *known; /* the names so far, for a message */
} reader;

static const fm_param *either(const fm_param *first, const fm_param *second)
{
    return first ? first : second;
}

/* Names the axis `plain`, or that and the function; the longer name overrules the shorter. */
static bool name_axis(reader *r, const char *plain, fm_hyper *axis)
{
    const fm_params *params = &r->cohort->request->params;
    axis->name = plain && r->cohort->responses > 1
                     ? fm_format(r->scope, "%s.%s", plain, r->response->sample->name)
                     : plain;
    if (!axis->name)
        return false;
    axis->given = either(fm_params_take(params, axis->name), fm_params_take(params, plain));
    if (strlen(r->known) < sizeof r->scope->error->message)
        r->known = fm_format(r->scope, "%s%s%s", r->known, *r->known ? ", " : "", axis->name);
    return r->known != NULL;
}

/* A term has its own axis, unless it falls under a `lambda` that the user gave for all. */
static bool read_lambdas(reader *r, fm_knobs *out)
{
    const fm_design *design = &r->cohort->design;
    fm_hyper common = {0};
    size_t shared = FM_NONE;
    out->lambda = FM_NEW(r->scope, fm_hyper, design->terms);
    out->lambda_of = FM_NEW(r->scope, size_t, design->columns);
    if (!out->lambda || !out->lambda_of || !name_axis(r, "lambda", &common))
        return false;
    for (const fm_design_term *term = design->term; term < design->term + design->terms; term++) {
        const char *column = design->name[term->first];
        fm_hyper own = {0}, alias = {0};
        if (!name_axis(r, fm_format(r->scope, "lambda.%s", term->name), &own) ||
            (term->columns == 1 && strcmp(column, term->name) != 0 &&
             !name_axis(r, fm_format(r->scope, "lambda.%s", column), &alias)))
            return false;
        own.given = either(alias.given, own.given);
        const bool alone = own.given || !common.given;
        if (alone)
            out->lambda[out->lambdas++] = own;
        else if (shared == FM_NONE)
            out->lambda[shared = out->lambdas++] = common;
        for (size_t c = 0; c < term->columns; c++)
            out->lambda_of[term->first + c] = alone ? out->lambdas - 1 : shared;
    }
    return true;
}

static bool read_shape(reader *r, const fm_shape_parameter *shape, fm_hyper *axis)
{
    *axis = (fm_hyper){.start = shape->value, .low = shape->low, .high = shape->high};
    if (!name_axis(r, shape->name, axis))
        return false;
    if (axis->given || !shape->fixed)
        return true;
    const fm_param fixed = {.name = shape->name, .kind = FM_FIXED, .value = shape->value};
    axis->given = FM_COPY(r->scope, fm_param, &fixed, 1);
    return axis->given != NULL;
}

static bool read_bases(reader *r, fm_knobs *out)
{
    const fm_response *response = r->response;
    fm_hyper choice = {0};
    size_t chosen = 0;
    out->shape = fm_alloc(r->scope, response->bases, 1, sizeof *out->shape);
    if (!out->shape || (response->bases > 1 && !name_axis(r, "basis", &choice)) ||
        (choice.given && !fm_params_count(r->scope, &r->cohort->request->params, choice.given->name,
                                          1, response->bases, &chosen)))
        return false;
    out->choice = choice.name;
    out->first = chosen ? chosen - 1 : 0;
    out->end = chosen ? chosen : response->bases;
    for (size_t b = 0; b < response->bases; b++)
        for (size_t s = 0; s < response->basis[b].shapes; s++)
            if (!read_shape(r, &response->basis[b].shape[s], &out->shape[b][s]))
                return false;
    return true;
}

fm_knobs *fm_knobs_read(fm_scope *scope, const fm_cohort *cohort)
{
    reader r = {.scope = scope, .cohort = cohort, .known = ""};
    fm_knobs *knobs = FM_NEW(scope, fm_knobs, cohort->responses);
    for (size_t f = 0; knobs && f < cohort->responses; f++) {
        r.response = &cohort->response[f];
        if (!read_lambdas(&r, &knobs[f]) || !read_bases(&r, &knobs[f]))
            return NULL;
    }
    return knobs && fm_params_all_taken(scope, &cohort->request->params, r.known) ? knobs : NULL;
}
