/* fmtr-info: the facts about a model, a basis or a summary. */
#include <string.h>

#include "common/tool.h"
#include "model/engine.h"
#include "model/summary.h"

static void put_word(fm_sink *out, const char *key, const char *word)
{
    fm_cell_label(out, key);
    fm_cell_label(out, word);
    fm_end_row(out);
}

static void put_fact(fm_sink *out, const char *key, double value)
{
    fm_cell_label(out, key);
    fm_cell_number(out, value);
    fm_end_row(out);
}

static bool put_model(fm_scope *scope, fm_sink *out, fm_archive archive)
{
    fm_model model;
    if (!fm_model_fetch(scope, archive, &model))
        return false;
    put_word(out, "model", model.engine->name);
    put_word(out, "formula", model.formula->text);
    for (const fm_fact *fact = model.fact; fact < model.fact + model.facts; fact++) {
        if (*fact->key == '.')
            continue;
        if (fact->word)
            put_word(out, fact->key, fact->word);
        else
            put_fact(out, fact->key, fact->value);
    }
    return true;
}

static bool put_basis(fm_scope *scope, fm_sink *out, fm_archive archive)
{
    fm_basis basis;
    if (!fm_basis_fetch(scope, archive, &basis))
        return false;
    put_word(out, "type", fm_basis_name(&basis));
    put_fact(out, "size", (double)basis.size);
    if (basis.points) {
        put_fact(out, "points", (double)basis.points);
        put_fact(out, "faces", (double)basis.mesh.faces);
    } else {
        put_fact(out, "from", basis.from);
        put_fact(out, "to", basis.to);
    }
    for (const fm_shape_parameter *s = basis.shape; s < basis.shape + basis.shapes; s++)
        if (s->fixed)
            put_fact(out, s->name, s->value);
        else
            put_word(out, s->name, "tuned");
    return true;
}

static bool put_summary(fm_scope *scope, fm_sink *out, fm_archive archive)
{
    const char *formula;
    fm_fact *fact;
    size_t facts;
    if (!fm_summary_facts(scope, archive, &formula, &fact, &facts))
        return false;
    put_word(out, "formula", formula);
    for (size_t i = 0; i < facts; i++)
        put_fact(out, fact[i].key, fact[i].value);
    return true;
}

static bool run(fm_scope *scope, void *settings, command *line)
{
    static const struct {
        const char *kind;
        bool (*put)(fm_scope *, fm_sink *, fm_archive);
    } kinds[] = {{"model", put_model}, {"basis", put_basis}, {"summary", put_summary}};

    (void)settings;
    fm_sink *out = output_open(scope, line->output, false);
    fm_source *source = out ? open_operand(scope, line, 0) : NULL;
    fm_archive archive;
    if (!source || !fm_archive_open(scope, source, NULL, &archive))
        return false;
    put_word(out, "key", "value");
    put_word(out, "kind", fm_archive_kind(archive));
    for (size_t k = 0; k < FM_COUNT(kinds); k++)
        if (strcmp(fm_archive_kind(archive), kinds[k].kind) == 0)
            return kinds[k].put(scope, out, archive) && output_close(scope, out);
    return fm_damaged(scope, archive, "kind");
}

static const tool self = {
    .name = "fmtr-info",
    .synopsis = "[file]",
    .help = "Describes a model, a basis or a summary, as key,value.\n\n"
            "  fmtr-info model.npz | grep edf\n",
    .letters = "",
    .most_operands = 1,
    .run = run,
};

int main(int argc, char **argv)
{
    return tool_main(&self, NULL, argc, argv);
}
