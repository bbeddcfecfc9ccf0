/* A table of points: which column holds their names, and which their coordinates. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "domain/nodes.h"
#include "domain/readers.h"
#include "io/labelled.h"
#include "io/times.h"

/* pandas heads unnamed columns 0, 1, 2.  Any other first line of numbers is a point. */
static bool begins_with_point(const fm_scope *scope, const fm_sheet *sheet)
{
    if (!*sheet->header[0] || fm_column_headed(sheet->table, FM_NAME_HEADERS) != FM_NONE)
        return false;
    size_t numbers = 0;
    bool counting = true;
    for (size_t j = 0; j < sheet->columns; j++) {
        double value;
        if (fm_sheet_parse(sheet, sheet->header[j], &value) && !isnan(value))
            counting = value == (double)numbers++ && !sheet->header[j][1] && counting;
        else if (fm_sheet_is_numeric(sheet, j))
            return false;
    }
    counting &= numbers > 1 && numbers == sheet->columns;
    if (counting)
        fm_note(scope, "%s:%zu: taken as the header that pandas writes, and not as a point",
                sheet->table->name, sheet->table->header_line);
    return numbers && !counting;
}

static bool check_header(fm_scope *scope, const fm_table *table)
{
    FM_SCRATCH(scratch, scope);
    fm_labels seen = {0};
    for (size_t j = 0; j < table->columns; j++) {
        if (*table->header[j] && fm_labels_find(&seen, table->header[j]) != FM_NONE)
            return fm_fail(scope, "%s:%zu: column \"%s\" comes twice", table->name,
                           table->header_line, table->header[j]);
        if (!fm_labels_add(scratch, &seen, table->header[j], NULL))
            return false;
    }
    return true;
}

/* True if the column numbers the rows, from 0 or 1. */
static bool counts_rows(const fm_sheet *sheet, size_t column)
{
    double first = 0, value;
    for (size_t i = 0; i < sheet->rows; i++) {
        (void)fm_table_number(sheet->table, fm_sheet_text(sheet, i, column), &value);
        first = !i && value == 1 ? 1 : first;
        if (value != first + (double)i)
            return false;
    }
    return true;
}

/* X may be a coordinate, or R's name for its row numbers. */
static bool is_unnamed(const fm_sheet *sheet, size_t column)
{
    return sheet->header && fm_heads_row_numbers(sheet->header[column]) &&
           (*sheet->header[column] != 'X' || (sheet->columns > 2 && counts_rows(sheet, column)));
}

static bool has_distinct_words(const fm_scope *scope, const fm_sheet *sheet, size_t column,
                               bool *distinct)
{
    FM_SCRATCH(scratch, scope);
    fm_labels seen = {0};
    *distinct = !fm_sheet_is_numeric(sheet, column);
    for (size_t i = 0, number; *distinct && i < sheet->rows; i++) {
        if (!fm_labels_add(scratch, &seen, fm_sheet_text(sheet, i, column), &number))
            return false;
        *distinct = number == i;
    }
    return true;
}

/* A first column of words; else one headed as names; else one of distinct words; else the unnamed
 * first column in which R and pandas number the rows. */
static bool find_names(fm_scope *scope, const fm_sheet *sheet, size_t *column)
{
    *column = sheet->header ? fm_column_headed(sheet->table, FM_NAME_HEADERS) : FM_NONE;
    if (!fm_sheet_is_numeric(sheet, 0))
        *column = 0;
    for (size_t j = 1; *column == FM_NONE && j < sheet->columns; j++) {
        bool distinct;
        if (!has_distinct_words(scope, sheet, j, &distinct))
            return false;
        *column = distinct ? j : FM_NONE;
    }
    if (*column == FM_NONE && is_unnamed(sheet, 0))
        *column = 0;
    return true;
}

/* A column headed by one of the names, else by one with units after it, as in "lat (deg)". */
static size_t find_angle(const fm_table *table, const char *names, const char *stem)
{
    static const char *const tails[] = {" (", "(", " [", "_deg", "_dd", ".deg", "..deg"};
    size_t column = fm_column_headed(table, names);
    for (size_t j = 0; column == FM_NONE && j < table->columns; j++) {
        const char *header = table->header[j];
        const char *tail = header + strcspn(header, " (_.");
        for (size_t t = 0; t < FM_COUNT(tails); t++)
            if (tail - header >= 3 && strncasecmp(header, stem, (size_t)(tail - header)) == 0 &&
                strncasecmp(tail, tails[t], strlen(tails[t])) == 0)
                column = j;
    }
    return column;
}

typedef struct {
    size_t names; /* or FM_NONE */
    size_t *axis, axes;
    bool on_globe;
} layout;

/* A column headed by the name, perhaps with a unit after it, as in "x (km)" and "x_mm". */
static size_t find_axis(const fm_sheet *sheet, const char *name)
{
    const size_t size = strlen(name);
    size_t column = fm_table_find(sheet->table, name);
    for (size_t j = 0; column == FM_NONE && j < sheet->columns; j++) {
        const char *header = sheet->header[j];
        if (strncasecmp(header, name, size) == 0 && strspn(header + size, " ([_.") &&
            !strpbrk(header, "0123456789"))
            column = j;
    }
    return column;
}

/* Longitude and latitude; else x, y and perhaps z, or easting and northing. */
static void find_named_axes(const fm_sheet *sheet, layout *at)
{
    static const char *const systems[][3] = {{"x", "y", "z"}, {"easting", "northing", NULL}};
    at->axis[0] = find_angle(sheet->table, "lon long lng longitude decimalLongitude", "longitude");
    at->axis[1] = find_angle(sheet->table, "lat latitude decimalLatitude", "latitude");
    at->on_globe = at->axis[0] != FM_NONE && at->axis[1] != FM_NONE;
    at->axes = at->on_globe ? 2 : 0;
    for (size_t s = 0; !at->axes && s < FM_COUNT(systems); s++) {
        size_t axes = 0;
        for (size_t j;
             axes < 3 && systems[s][axes] && (j = find_axis(sheet, systems[s][axes])) != FM_NONE;)
            at->axis[axes++] = j;
        at->axes = axes > 1 ? axes : 0;
    }
}

/* Without such names the coordinates are all the numeric columns, if there are two at most or they
 * are one series, as PC1 to PC3 are. */
static bool find_axes(fm_scope *scope, const fm_sheet *sheet, layout *at)
{
    if (sheet->header && sheet->columns >= 2)
        find_named_axes(sheet, at);
    const size_t named = at->axes;
    for (size_t j = 0; !at->on_globe && j < sheet->columns; j++) {
        bool other = j != at->names && !is_unnamed(sheet, j) && fm_sheet_is_numeric(sheet, j) &&
                     !(sheet->header && fm_is_among(sheet->header[j], FM_NAME_HEADERS));
        for (size_t a = 0; a < named; a++)
            other &= at->axis[a] != j;
        if (other && named && sheet->header)
            fm_note(scope, "%s: column \"%s\" is not taken for a coordinate; -x names them",
                    sheet->table->name, sheet->header[j]);
        else if (other)
            at->axis[at->axes++] = j;
    }
    if (named)
        return true;
    if (!fm_refuse_possible_edges(scope, sheet))
        return false;
    if (at->axes > 1 && sheet->rows > 4 && counts_rows(sheet, at->axis[0]))
        return fm_fail(scope,
                       "%s:%zu: column %zu may number the points or be a coordinate; head the "
                       "columns, as in id,x,y",
                       sheet->table->name, sheet->line[0], at->axis[0] + 1);
    for (size_t a = 1; sheet->header && at->axes > 2 && a < at->axes; a++)
        if (!fm_same_stem(sheet->header[at->axis[0]], sheet->header[at->axis[a]]))
            return fm_fail(scope,
                           "%s:%zu: it is unclear whether \"%s\" is a coordinate; name them with "
                           "-x, or head them x,y,z",
                           sheet->table->name, sheet->table->header_line,
                           sheet->header[at->axis[at->axes - 1]]);
    return true;
}

static bool find_layout(fm_scope *scope, const fm_sheet *sheet, const char *const *axes,
                        size_t count, layout *at)
{
    *at = (layout){.axis = FM_NEW(scope, size_t, fm_max(sheet->columns, count)), .axes = count};
    if (!at->axis || !find_names(scope, sheet, &at->names))
        return false;
    for (size_t a = 0; a < count; a++)
        if (!fm_table_column(scope, sheet->table, axes[a], &at->axis[a]))
            return false;
    if (!count && !find_axes(scope, sheet, at))
        return false;
    return at->axes || fm_fail(scope,
                               "%s: no column holds coordinates; if these are edges, head them "
                               "from,to",
                               sheet->table->name);
}

static bool take_point(fm_scope *scope, const fm_sheet *sheet, const layout *at, size_t row,
                       double *point)
{
    for (size_t a = 0; a < at->axes; a++) {
        const char *text = fm_sheet_text(sheet, row, at->axis[a]);
        if (!fm_parse_time(text, text + strlen(text), &point[a]) &&
            !fm_sheet_number(scope, sheet, row, at->axis[a], &point[a]))
            return false;
        if (isnan(point[a]))
            return fm_fail_in(scope, sheet, row, at->axis[a], "the coordinate is missing");
        if (at->on_globe && fabs(point[a]) > (a ? 90 : 360))
            return fm_fail_in(scope, sheet, row, at->axis[a],
                              "%g is not a %s in degrees; -x names plain coordinates", point[a],
                              a ? "latitude" : "longitude");
    }
    return true;
}

static bool name_axes(fm_scope *scope, const fm_sheet *sheet, const layout *at, fm_domain *out)
{
    out->axes = FM_NEW(scope, const char *, at->axes);
    for (size_t a = 0; out->axes && a < at->axes; a++) {
        out->axes[a] = sheet->header ? fm_format(scope, "%s", sheet->header[at->axis[a]])
                                     : fm_format(scope, "x%zu", a + 1);
        if (!out->axes[a])
            return false;
        fm_detail(scope, "%s: coordinate %zu is \"%s\"", out->source, a + 1, out->axes[a]);
    }
    return out->axes != NULL;
}

/* An empty line in a list of positions is no point. */
static void drop_empty_lines(fm_sheet *sheet)
{
    size_t kept = 0;
    for (size_t i = 0; i < sheet->rows; i++)
        if (*sheet->text[i]) {
            sheet->text[kept] = sheet->text[i];
            sheet->line[kept++] = sheet->line[i];
        }
    sheet->rows = kept;
}

bool fm_points_parse(fm_scope *scope, fm_sheet sheet, const char *const *axes, size_t count,
                     fm_domain *out)
{
    FM_SCRATCH(scratch, scope);
    if (!count && begins_with_point(scope, &sheet) ? !fm_sheet_drop_header(scratch, &sheet)
                                                   : !check_header(scratch, sheet.table))
        return false;
    if (sheet.columns == 1)
        drop_empty_lines(&sheet);
    if (!sheet.rows)
        return fm_fail(scope, "%s: there is nothing below the header", sheet.table->name);

    layout at;
    fm_labels names;
    size_t *place;
    if (!find_layout(scratch, &sheet, axes, count, &at) ||
        !(at.names == FM_NONE ? fm_nodes_numbered(scratch, sheet.rows, &names)
                              : fm_sheet_names(scratch, &sheet, at.names, &names)) ||
        !fm_nodes_arrange(scope, &names, false, &out->names, &place) ||
        !fm_zeros(scope, at.axes, sheet.rows, &out->mesh.vertices))
        return false;
    for (size_t i = 0; i < sheet.rows; i++)
        if (!take_point(scope, &sheet, &at, i, fm_col(out->mesh.vertices, place[i])))
            return false;
    out->on_globe = at.on_globe;
    return name_axes(scope, &sheet, &at, out);
}
