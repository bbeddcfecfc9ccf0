#include "data/columns.h"

#include <math.h>
#include <string.h>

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

/* The fault is on the first row that has the second spelling. */
static bool refuse_twins(fm_scope *scope, const fm_data_frame *frame, const fm_column *column)
{
    size_t pair[2], row[2] = {0, 0};
    if (fm_labels_spell_numbers_once(scope, &column->levels, pair))
        return true;
    if (pair[0] == FM_NONE)
        return false;
    for (size_t k = 0; k < 2; k++)
        while (column->level[row[k]] != pair[k])
            row[k]++;
    const fm_origin at = frame->origin[fm_max(row[0], row[1])];
    return fm_fail(scope, "%s:%zu: column \"%s\": %s", at.file, at.line, column->name,
                   scope->error->message);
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

/* Dates, and numbers with a unit, are words. */
static void note_measurements(const fm_scope *scope, const fm_column *factor)
{
    const fm_labels *levels = &factor->levels;
    for (size_t l = 0; l < levels->count; l++)
        if (!strspn(levels->name[l] + strspn(levels->name[l], "+-"), "0123456789"))
            return;
    if (levels->count > 2)
        fm_note(scope,
                "column \"%s\" is a factor of %zu levels, such as \"%s\"; for a slope, give plain "
                "numbers",
                factor->name, levels->count, levels->name[0]);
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
    if (!numbers && kind == FM_AS_FOUND) {
        if (!fm_data_frame_factor(scope, frame, name, NULL, out))
            return false;
        note_measurements(scope, out);
        return true;
    }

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
        for (size_t i = 0; i < frame->rows; i++)
            out->number[i] += FM_AT(frame->values, j, i);
    }
    return out->number != NULL;
}
