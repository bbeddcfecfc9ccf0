/* The delimiter is the one that makes the most rows regular.  The header is the first row that is
 * neither a comment nor a title, and a title is known by being out of shape with what follows. */
#include "io/table/layout.h"

#include <string.h>
#include <strings.h>

#include "io/table/preview.h"

enum { FIRST_READ = 1 << 16 };

/* Excel's first line, such as "sep=;", or 0. */
static char take_declared_delimiter(fm_lines *lines)
{
    const size_t size = sizeof "sep=;\n" - 1;
    if (lines->whole < size || strncasecmp(lines->text, "sep=", 4) != 0 ||
        !strchr(",;\t| ", lines->text[4]) || lines->text[5] != '\n')
        return 0;
    const char delimiter = lines->text[4];
    fm_lines_drop(lines, size, 2);
    return delimiter;
}

static bool more_regular(const fm_preview *a, const fm_preview *b)
{
    if (a->width == 1 || b->width == 1)
        return a->width > b->width;
    return a->regular != b->regular ? a->regular > b->regular : a->numbers > b->numbers;
}

/* True for a name over numbers with decimal commas, which the commas would split in two. */
static bool one_column_of_numbers(const fm_preview *whole, const fm_preview *split)
{
    const size_t first = whole->rows && whole->row[0].comment;
    if (first >= whole->rows || whole->rows != split->rows || split->row[first].width != 1)
        return false;
    bool commas = false;
    for (size_t i = first + 1; i < whole->rows; i++) {
        if (whole->row[i].width != 1 || whole->row[i].kind[0] == FM_CELL_TEXT)
            return false;
        commas |= split->row[i].width == 2;
    }
    return commas;
}

/* Spaces are common within labels, so they part cells only where they give a table of numbers,
 * stand between quoted names, or give every row as many words and nothing else parts them. */
static bool parted_by_spaces(const fm_preview *preview, const fm_preview *rival,
                             const fm_lines *lines)
{
    if (preview->width == 1)
        return false;
    const fm_outline *first = &preview->row[preview->row[0].comment];
    const bool quoted = lines->text[first->offset] == '"';
    const bool even =
        preview->regular > 2 && preview->regular + preview->row[0].comment == preview->rows;
    return quoted || preview->numbers > preview->regular || (even && rival->width == 1) ||
           (preview->numbers && first->width == preview->width);
}

/* Ties go to the later delimiter, as the earlier ones are likelier to occur within cells. */
static bool choose_delimiter(fm_scope *scope, fm_scope *owner, fm_lines *lines, fm_preview *best)
{
    const char declared = take_declared_delimiter(lines);
    if (declared)
        return fm_preview_take(scope, owner, lines, declared, best);
    if (!fm_preview_take(scope, owner, lines, ',', best))
        return false;

    const fm_preview commas = *best;
    fm_preview other;
    for (const char *delimiter = "|;\t"; *delimiter; delimiter++) {
        const bool decimal_commas = *delimiter == ';' && commas.width <= 2;
        if (!decimal_commas && !memchr(lines->text, *delimiter, lines->whole))
            continue;
        if (!fm_preview_take(scope, owner, lines, *delimiter, &other))
            return false;
        if ((other.width > 1 && !more_regular(best, &other)) ||
            (decimal_commas && one_column_of_numbers(&other, &commas)))
            *best = other;
    }
    if (!memchr(lines->text, ' ', lines->whole) ||
        (best->width > 1 && best->numbers && 2 * best->regular > best->rows))
        return true;
    if (!fm_preview_take(scope, owner, lines, ' ', &other))
        return false;
    if (more_regular(&other, best) && parted_by_spaces(&other, best, lines))
        *best = other;
    return true;
}

static bool is_regular(const fm_preview *preview, size_t i)
{
    return i < preview->rows && !preview->row[i].comment && preview->row[i].width == preview->width;
}

/* True if the row has a word over a column of numbers. */
static bool looks_like_header(const fm_preview *preview, size_t i)
{
    if (!is_regular(preview, i))
        return false;
    for (size_t j = 0; j < preview->width; j++) {
        size_t numbers = 0, words = 0;
        for (size_t below = i + 1; preview->row[i].kind[j] == FM_CELL_TEXT && below < preview->rows;
             below++) {
            const int kind =
                is_regular(preview, below) ? preview->row[below].kind[j] : FM_CELL_EMPTY;
            numbers += kind == FM_CELL_NUMBER;
            words += kind == FM_CELL_TEXT;
        }
        if (numbers > words)
            return true;
    }
    return false;
}

static bool followed_by_data(const fm_preview *preview, size_t i)
{
    return is_regular(preview, i + 1) && preview->row[i + 1].numbers &&
           !looks_like_header(preview, i + 1);
}

static bool is_commented_header(const fm_preview *preview, size_t i)
{
    const fm_outline *row = &preview->row[i];
    return row->width > 1 && row->width == preview->width && row->filled == preview->extent &&
           preview->delimiter != ' ' && followed_by_data(preview, i) && !row[1].after_gap;
}

static bool lacks_row_names(const fm_preview *preview, size_t i)
{
    const fm_outline *row = &preview->row[i];
    return row->width + 1 == preview->width && row->filled == row->width &&
           (row->numbers < row->filled || row->ordered) && preview->extent == preview->width &&
           followed_by_data(preview, i);
}

/* The next row that reaches further than this one, or else simply the next. */
static size_t next_fuller(const fm_preview *preview, size_t i)
{
    for (size_t below = i + 1; below < preview->rows; below++)
        if (is_regular(preview, below) && preview->row[below].extent > preview->row[i].extent)
            return below;
    return i + 1;
}

/* A title is a lone word, or stops short of the header below it.  One as wide as the table is known
 * only by the header that follows it, beyond an empty line or with a name where the title has none.
 */
static bool is_title(const fm_preview *preview, size_t i, bool headerless)
{
    const fm_outline *row = &preview->row[i];
    const bool regular = row->width == preview->width;
    if (i + 1 == preview->rows || !row->width || (headerless && regular && row->numbers))
        return false;
    const bool holes = row->filled + (row->kind[0] == FM_CELL_EMPTY) < row[1].filled;
    if (regular && row->extent >= preview->extent)
        return (row[1].after_gap || holes) && !row[1].numbers && looks_like_header(preview, i + 1);
    const size_t next = next_fuller(preview, i);
    if ((row->filled == 1 && row->kind[row->extent - 1] == FM_CELL_TEXT) ||
        looks_like_header(preview, next))
        return true;
    const fm_outline *below = &preview->row[next];
    return row->numbers < row->filled && (!below->numbers || below->ordered) &&
           (2 * row->filled <= below->filled || (!regular && row[1].after_gap));
}

static size_t find_header(const fm_preview *preview, bool headerless, fm_table_layout *layout)
{
    size_t i = 0;
    for (; i < preview->rows; i++) {
        if (preview->row[i].comment) {
            if ((layout->commented = is_commented_header(preview, i)))
                break;
        } else if ((layout->row_names = lacks_row_names(preview, i)) ||
                   !is_title(preview, i, headerless)) {
            break;
        } else {
            layout->titles++;
        }
    }
    return i;
}

/* A row of units has no number, and has words over columns that hold nothing else but numbers.  One
 * such word beside a label is as likely a slip in the first record. */
static bool is_units(const fm_preview *preview, size_t i)
{
    if (!is_regular(preview, i) || preview->row[i].numbers || preview->row[i].digits)
        return false;
    size_t units = 0;
    bool named = false;
    for (size_t j = 0; j < preview->width; j++) {
        unsigned kinds = 0;
        for (size_t below = i + 1; below < preview->rows; below++)
            kinds |= is_regular(preview, below) ? 1U << preview->row[below].kind[j] : 0;
        const bool unit = preview->row[i].kind[j] == FM_CELL_TEXT &&
                          (kinds & 1U << FM_CELL_NUMBER) && !(kinds & 1U << FM_CELL_TEXT);
        units += unit;
        named |= unit && !preview->row[i].is_placeholder[j];
    }
    return named && (units > 1 || (preview->row[i].filled == 1 && preview->width > 1));
}

static char elect(long votes, char if_tied)
{
    return (char)(votes > 0 ? '.' : votes < 0 ? ',' : if_tied);
}

bool fm_table_layout_find(fm_scope *scope, fm_lines *lines, bool headerless, fm_table_layout *out)
{
    FM_SCRATCH(scratch, scope);
    fm_preview preview;
    *out = (fm_table_layout){0};
    if (!fm_lines_extend(scope, lines, FIRST_READ) ||
        !choose_delimiter(scratch, scope, lines, &preview))
        return false;
    const size_t first = find_header(&preview, headerless, out);
    if (first == preview.rows)
        return fm_fail(scope, "%s: is empty%s", fm_source_name(lines->source),
                       first ? " but for comments" : "");

    const fm_outline *header = &preview.row[first];
    long votes = 0;
    out->units = is_units(&preview, first + 1) ? header[1].line : 0;
    out->columns = header->extent + out->row_names;
    for (size_t i = first + 1; i < preview.rows; i++) {
        votes += preview.row[i].votes;
        if (preview.row[i].extent <= header->width && is_regular(&preview, i))
            out->columns = fm_max(out->columns, preview.row[i].extent);
    }
    out->widest = fm_max(header->width + out->row_names, preview.width);
    const char usual_point = elect(header->votes, preview.delimiter == ';' ? ',' : '.');
    out->dialect = (fm_dialect){preview.delimiter, elect(votes, usual_point)};
    out->header_point = elect(header->votes, out->dialect.point);
    fm_lines_drop(lines, header->offset, header->line);
    return true;
}
