#include "data/columns.h"

#include <math.h>
#include <string.h>

#include "base/spill.h"
#include "io/number.h"

/* A number is spelt with a decimal point, so that a label does not depend on the file's dialect. */
bool fm_data_frame_labels(fm_scope *scope, const fm_data_frame *frame, const char *name,
                          const fm_labels *known, fm_column *out)
{
    FM_SCRATCH(scratch, scope);
    if (!name)
        return true;
    const size_t j = fm_labels_find(&frame->texts, name);
    const char **text = FM_NEW(scratch, const char *, frame->rows);
    for (size_t i = 0; text && i < frame->rows; i++) {
        const char *cell = fm_data_frame_text(frame, i, j), *comma = strchr(cell, ',');
        double value;
        const bool is_known = known && fm_labels_find(known, cell) != FM_NONE;
        text[i] = is_known || !fm_is_missing(cell) ? cell : NULL;
        if (comma && !is_known && fm_table_number(frame->table[i], cell, &value) &&
            !(text[i] = fm_format(scratch, "%.*s.%s", (int)(comma - cell), cell, comma + 1)))
            return false;
    }
    return text && fm_column_of_labels(scope, name, text, frame->rows, out);
}

/* Where a level first appears. */
static fm_origin origin_of(const fm_data_frame *frame, const fm_column *column, size_t level)
{
    size_t row = 0;
    while (column->level[row] != level)
        row++;
    return frame->origin[row];
}

/* False, with the recorded fault placed where the later of two levels first appears. */
static bool blame_pair(fm_scope *scope, const fm_data_frame *frame, const fm_column *column,
                       const size_t pair[2])
{
    const fm_origin a = origin_of(frame, column, pair[0]), b = origin_of(frame, column, pair[1]);
    const fm_origin at = a.line > b.line ? a : b;
    return fm_fail(scope, "%s:%zu: column \"%s\": %s", at.file, at.line, column->name,
                   scope->error->message);
}

static bool refuse_twins(fm_scope *scope, const fm_data_frame *frame, const fm_column *column)
{
    size_t pair[2];
    return fm_labels_spell_numbers_once(scope, &column->levels, pair) ||
           (pair[0] != FM_NONE && blame_pair(scope, frame, column, pair));
}

bool fm_data_frame_factor(fm_scope *scope, const fm_data_frame *frame, const char *name,
                          const fm_labels *known, fm_column *out)
{
    return fm_data_frame_labels(scope, frame, name, known, out) &&
           (!name || (refuse_twins(scope, frame, out) &&
                      fm_labels_note_lookalikes(scope, &out->levels, name)));
}

bool fm_data_frame_id(fm_scope *scope, const fm_data_frame *frame, const char *name, bool is_long,
                      fm_column *out)
{
    FM_SCRATCH(scratch, scope);
    const size_t j = fm_labels_find(&frame->texts, name);
    fm_labels odd = {0};
    for (size_t i = 0; i < frame->rows; i++) {
        const char *cell = fm_data_frame_text(frame, i, j);
        if (*cell && fm_is_missing(cell) && !fm_labels_add(scratch, &odd, cell, NULL))
            return false;
    }
    if (odd.count)
        fm_note(scope, "column \"%s\": \"%s\" is taken as an id, not as a missing one", name,
                odd.name[0]);
    return fm_data_frame_labels(scope, frame, name, &odd, out) && refuse_twins(scope, frame, out) &&
           (!is_long || fm_labels_note_lookalikes(scope, &out->levels, name));
}

/* Points out levels that may be none: dates or numbers with a unit, and a slip of the pen. */
static bool note_odd_levels(fm_scope *scope, const fm_data_frame *frame, const fm_column *factor)
{
    FM_SCRATCH(scratch, scope);
    const fm_labels *levels = &factor->levels;
    size_t *rows = FM_NEW(scratch, size_t, levels->count), numeric = 0, lone = FM_NONE;
    if (!rows)
        return false;
    for (size_t i = 0; i < frame->rows; i++)
        if (factor->level[i] != FM_NONE)
            rows[factor->level[i]]++;
    for (size_t l = 0; l < levels->count; l++) {
        numeric += strspn(levels->name[l] + strspn(levels->name[l], "+-"), "0123456789") > 0;
        lone = rows[l] == 1 ? l : lone;
    }
    if (numeric == levels->count && numeric > 2)
        fm_note(scope,
                "column \"%s\" is a factor of %zu levels, such as \"%s\"; for a slope, give plain "
                "numbers",
                factor->name, levels->count, levels->name[0]);
    else if (lone != FM_NONE && 3 * levels->count <= frame->rows) {
        const fm_origin at = origin_of(frame, factor, lone);
        fm_note(scope, "%s:%zu: column \"%s\": no other row has the level \"%s\"; is it misspelt?",
                at.file, at.line, factor->name, levels->name[lone]);
    }
    return true;
}

/* A column of words that the formula does not declare to be a factor. */
static bool read_words(fm_scope *scope, const fm_data_frame *frame, const char *name,
                       fm_column *out)
{
    size_t pair[2];
    if (!fm_data_frame_labels(scope, frame, name, NULL, out) ||
        !fm_labels_find_lookalikes(scope, &out->levels, pair))
        return false;
    if (pair[0] == FM_NONE)
        return note_odd_levels(scope, frame, out);
    fm_report(scope, FMTR_BAD_DATA,
              "\"%s\" and \"%s\" differ only in case or spacing; spell them alike, or if they "
              "differ use factor()",
              out->levels.name[pair[0]], out->levels.name[pair[1]]);
    return blame_pair(scope, frame, out, pair);
}

bool fm_data_frame_covariate(fm_scope *scope, const fm_data_frame *frame, const char *name,
                             fm_column_kind kind, fm_column *out)
{
    if (kind == FM_AS_LABELS)
        return fm_data_frame_factor(scope, frame, name, NULL, out);
    const size_t j = fm_labels_find(&frame->texts, name);
    size_t words = 0, numbers = 0, first_word = 0, first_number = 0;
    *out = (fm_column){.name = name, .number = FM_NEW(scope, double, frame->rows)};
    if (!out->number)
        return false;
    for (size_t i = frame->rows; i--;)
        if (!fm_table_number(frame->table[i], fm_data_frame_text(frame, i, j), &out->number[i])) {
            words++;
            first_word = i;
        } else if (!isnan(out->number[i])) {
            numbers++;
            first_number = i;
        }
    if (!words)
        return true;
    const fm_table *table = frame->table[first_word];
    const char *word = fm_data_frame_text(frame, first_word, j);
    if (fm_table_ambiguous(table, word)) {
        if (!fm_table_cell_number(scope, table, frame->origin[first_word].line,
                                  fm_table_find(table, name), word, out->number) &&
            kind == FM_AS_FOUND)
            fm_report(scope, FMTR_BAD_DATA, "%s, or if the cells are labels use factor()",
                      scope->error->message);
        return false;
    }
    if (!numbers && kind == FM_AS_FOUND)
        return read_words(scope, frame, name, out);

    const bool stray_word = words <= numbers || kind == FM_AS_NUMBERS;
    const size_t i = stray_word ? first_word : first_number;
    return fm_fail(scope, "%s:%zu: column \"%s\": \"%s\" is %s%s", frame->origin[i].file,
                   frame->origin[i].line, name, fm_data_frame_text(frame, i, j),
                   stray_word ? "not a number" : "a number among words",
                   kind == FM_AS_FOUND ? "; mend it, or if the cells are labels use factor()" : "");
}

bool fm_data_frame_sum(fm_scope *scope, const fm_data_frame *frame, const char *const *names,
                       size_t count, fm_column *out)
{
    if (!count)
        return true;
    *out = (fm_column){.name = names[0], .number = FM_NEW(scope, double, frame->rows)};
    for (size_t k = 0; out->number && k < count; k++) {
        const size_t j = fm_labels_find(&frame->numbers, names[k]);
        for (size_t i = 0; i < frame->rows; i++) {
            out->number[i] += FM_AT(frame->values, j, i);
            fm_passed(frame->values, i);
        }
    }
    return out->number != NULL;
}
