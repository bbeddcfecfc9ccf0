/* fmtr-plot: draws the other tools' tables. */
#include <string.h>

#include "common/tool.h"
#include "domain/sheet.h"
#include "io/surface.h"
#include "plot/page.h"
#include "plot/plot.h"

typedef struct {
    fm_plot_request request;
    fm_page page;
    const char *domain;
} settings;

static bool option(fm_scope *scope, void *context, int letter, const char *argument)
{
    settings *s = context;
    fm_plot_request *request = &s->request;
    static const char letters[] = "TdxgGtXYZF", axes[] = "xyz";
    const char **texts[] = {&request->term,     &s->domain,         &request->x,
                            &request->group,    &request->facet,    &request->title,
                            &request->label[0], &request->label[1], &request->label[2],
                            &s->page.font};
    if (letter == 'y')
        return option_names(scope, letter, argument, &request->y);
    if (letter == 'l') {
        for (size_t i = 0; i < 3; i++)
            request->log[i] |= strchr(argument, axes[i]) != NULL;
        return (*argument && !argument[strspn(argument, axes)]) ||
               fm_misuse(scope, "-l takes some of the letters x, y and z, not \"%s\"", argument);
    }
    *texts[strchr(letters, letter) - letters] = argument;
    return true;
}

static bool read_limits(fm_scope *scope, const fm_params *params, const char *low, const char *high,
                        fm_extent *out)
{
    *out = FM_NO_EXTENT;
    return fm_params_number(scope, params, low, &out->low) &&
           fm_params_number(scope, params, high, &out->high) &&
           (!(out->low >= out->high) || fm_misuse(scope, "-p %s must be below %s", low, high));
}

static bool read_params(fm_scope *scope, const fm_params *params, settings *s)
{
    fm_plot_request *request = &s->request;
    fm_camera *camera = &request->camera;
    camera->aimed = fm_params_take(params, "azimuth") || fm_params_take(params, "elevation");
    return fm_params_within(scope, params, "width", 1, 50, "inches", &s->page.width) &&
           fm_params_within(scope, params, "height", 1, 50, "inches", &s->page.height) &&
           fm_params_within(scope, params, "font", 3, 40, "points", &s->page.font_size) &&
           fm_params_within(scope, params, "dpi", 30, 1200, "pixels an inch", &s->page.dpi) &&
           fm_params_count(scope, params, "columns", 1, FM_MOST_PANELS, &request->columns) &&
           read_limits(scope, params, "xmin", "xmax", &request->limits[0]) &&
           read_limits(scope, params, "ymin", "ymax", &request->limits[1]) &&
           read_limits(scope, params, "zmin", "zmax", &request->limits[2]) &&
           fm_params_within(scope, params, "azimuth", -360, 360, "degrees", &camera->azimuth) &&
           fm_params_within(scope, params, "elevation", -360, 360, "degrees", &camera->elevation) &&
           fm_params_within(scope, params, "roll", -360, 360, "degrees", &camera->roll) &&
           fm_params_count(scope, params, "views", 1, 4, &camera->views) &&
           fm_params_all_taken(scope, params,
                               "width, height, font, dpi, columns, xmin, xmax, ymin, ymax, zmin, "
                               "zmax, azimuth, elevation, roll, views");
}

/* With -d, the columns that -x and -y name are the domain's coordinates. */
static bool read_domain(fm_scope *scope, settings *s, fm_domain *domain)
{
    fm_plot_request *request = &s->request;
    const char *axes[3] = {request->x};
    for (size_t i = 0; i < request->y.count; i++)
        axes[i + 1] = request->y.name[i];
    const size_t count = request->x ? request->y.count + 1 : 0;
    fm_source *source = open_input(scope, s->domain);
    request->x = NULL;
    request->domain = domain;
    return source && fm_domain_read(scope, source, axes, count, domain);
}

static bool open_table(fm_scope *scope, const command *line, fm_table *table)
{
    fm_source *source = open_operand(scope, line, 0);
    if (source && fm_is_mesh(source))
        return fm_fail(
            scope, "%s: a mesh is not a table; name it with -d, and give the values on it as CSV",
            fm_source_name(source));
    return source && fm_table_open(scope, source, false, table);
}

static bool run(fm_scope *scope, void *context, command *line)
{
    settings *s = context;
    const fm_plot_request *request = &s->request;
    if (!request->x != !request->y.count)
        return fm_misuse(scope, "-x and -y go together");
    if ((request->facet && !request->x) || ((request->group || request->facet) && s->domain))
        return fm_misuse(scope, "-G needs -x and -y, and neither it nor -g goes with -d");
    if (s->domain && request->y.count > 2)
        return fm_misuse(scope, "with -d, -x and -y name two or three coordinates");
    s->page.format = line->format;

    fm_domain domain;
    fm_table table;
    fm_sink *sink;
    fm_figure *figure = FM_NEW(scope, fm_figure, 1);
    return figure && read_params(scope, &line->params, s) &&
           (sink = output_open(scope, line->output, !format_is(line, "svg"))) &&
           (!s->domain || read_domain(scope, s, &domain)) && open_table(scope, line, &table) &&
           fm_plot(scope, request, &table, figure) &&
           fm_page_write(scope, &s->page, figure, sink) && output_close(scope, sink);
}

int main(int argc, char **argv)
{
    static const tool self = {
        .name = "fmtr-plot",
        .synopsis = "[-d domain] [-F font] [-f format] [-G column] [-g column] [-l axes] "
                    "[-p parameters] [-T term] [-t title] [-X label] [-x column] [-Y label] "
                    "[-y columns] [-Z label] [file]",
        .help =
            "Draws a wide table of curves, or a table that another of the tools wrote.\n\n"
            "  -f FORMAT     svg (the default), png or pdf\n"
            "  -T TERM       draw only this term\n"
            "  -d DOMAIN     draw maps, on a mesh or a table of points\n"
            "  -x COL        draw any table: these columns against that one,\n"
            "  -y COL,...      with a colour for each value of -g COL, a panel for each of -G COL\n"
            "  -l AXES       log scales, such as xy; z is the colour scale\n"
            "  -t TITLE      a title; -X, -Y and -Z label the axes and the colour scale\n"
            "  -F FONT       a font family\n"
            "  -p NAME=N,... width, height (inches), font (points), dpi, columns;\n"
            "                xmin, xmax, ymin, ymax, zmin, zmax; azimuth, elevation, roll, "
            "views\n\n"
            "  fmtr-coef -I 0.95 model.npz | fmtr-plot -X 'wavelength (nm)' -o slopes.pdf\n",
        .letters = "T:d:x:y:g:G:l:t:X:Y:Z:F:p:",
        .formats = "svg png pdf",
        .most_operands = 1,
        .option = option,
        .run = run,
    };
    settings s = {.page = {.font = "sans-serif", .font_size = 8, .dpi = 200}};
    return tool_main(&self, &s, argc, argv);
}
