#include "model/migrate.h"

#include <string.h>

#include "data/syntax.h"
#include "model/scalar/fitted.h"

/* Until version 3 a formula computed nothing: log(t) was long data.  On the right side, factor()
 * and offset() were as they are, and as.factor() was another spelling of factor(). */
static void mark_functions(fm_syntax *node, bool right)
{
    if (node->form == FM_CALL && right && strcmp(node->text, "as.factor") == 0)
        node->text = "factor";
    if (node->form == FM_CALL &&
        !(right && (strcmp(node->text, "factor") == 0 || strcmp(node->text, "offset") == 0)))
        node->form = FM_FUNCTION;
    for (size_t k = 0; k < node->count; k++)
        mark_functions(&node->operand[k], right);
}

static bool add_terms(fm_scope *scope, fm_archive archive)
{
    const char *text;
    fm_syntax formula;
    if (!fm_fetch_text(scope, archive, "formula", &text))
        return false;
    if (!fm_syntax_parse(scope, text, &formula))
        return scope->error->status == FMTR_BAD_USAGE && fm_damaged(scope, archive, "formula");
    mark_functions(&formula.operand[0], false);
    mark_functions(&formula.operand[1], true);
    return fm_syntax_store(scope, fm_archive_within(archive, "terms"), &formula);
}

/* Until version 3 every fact was a number. */
static bool add_words(fm_scope *scope, fm_archive archive)
{
    size_t count = FM_ANY;
    const char **words;
    if (!fm_fetch_texts(scope, archive, "keys", &count, &words))
        return false;
    for (size_t i = 0; i < count; i++)
        words[i] = "";
    fm_store_texts(archive, "words", words, count);
    return true;
}

bool fm_migrate(fm_scope *scope, fm_archive archive)
{
    const bool model = strcmp(fm_archive_kind(archive), "model") == 0;
    return fm_archive_version(archive) >= 3 ||
           (add_terms(scope, archive) && (!model || add_words(scope, archive)) &&
            fm_archive_stored(scope, archive));
}

bool fm_migrate_slope_bands(fm_archive archive, fm_fitted *fitted)
{
    if (fm_archive_version(archive) > 1)
        return false;
    fitted->band_slopes = fitted->slopes;
    fitted->band_errors = fitted->errors;
    return true;
}
