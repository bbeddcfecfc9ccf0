#include "io/mesh/cursor.h"

#include <endian.h>
#include <math.h>
#include <string.h>

#include "base/matrix.h"
#include "io/number.h"

enum { LONGEST_WORD = 4096 }; /* a longer one is taken as several */

fm_cursor fm_cursor_start(const char *name, const void *bytes, size_t size)
{
    const char *begin = bytes;
    const size_t mark = size >= 3 && memcmp(begin, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    return (fm_cursor){name, begin, begin + mark, begin + size, 1, FM_LINES};
}

void fm_locate_cursor(fm_scope *scope, const fm_cursor *in)
{
    const fmtr_error *error = scope->error;
    if (fm_is_binary(in))
        fm_report(scope, error->status, "%s: at byte %td: %s", in->name, in->at - in->begin,
                  error->message);
    else
        fm_report(scope, error->status, "%s:%zu: %s", in->name, in->line, error->message);
}

bool fm_cursor_has(const fm_cursor *in, const char *text)
{
    return memmem(in->at, fm_bytes_left(in), text, strlen(text)) != NULL;
}

bool fm_cursor_begins(const fm_cursor *in, const char *text)
{
    return fm_bytes_left(in) >= strlen(text) && memcmp(in->at, text, strlen(text)) == 0;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_line_end(char byte)
{
    return byte == '\n' || byte == '\r';
}

/* A backslash at the end of a line continues it. */
static void skip_blanks(fm_cursor *in)
{
    while (in->at < in->end) {
        if (is_blank(*in->at))
            in->at++;
        else if (*in->at == '\\' && fm_bytes_left(in) > 1 && is_line_end(in->at[1]))
            fm_skip_line(in);
        else
            break;
    }
}

static bool at_word(const fm_cursor *in)
{
    return in->at < in->end && !is_blank(*in->at) && !is_line_end(*in->at) && *in->at != '#';
}

fm_word fm_next_word(fm_cursor *in)
{
    skip_blanks(in);
    fm_word word = {in->at, 0};
    for (; at_word(in) && word.size < LONGEST_WORD; in->at++)
        word.size++;
    return word;
}

void fm_skip_line(fm_cursor *in)
{
    while (in->at < in->end && !is_line_end(*in->at))
        in->at++;
    if (in->at == in->end)
        return;
    in->at += fm_bytes_left(in) > 1 && in->at[0] == '\r' && in->at[1] == '\n' ? 2 : 1;
    in->line++;
}

bool fm_seek_word(fm_cursor *in)
{
    for (skip_blanks(in); in->at < in->end && !at_word(in); skip_blanks(in))
        fm_skip_line(in);
    return in->at < in->end;
}

static int lower(char byte)
{
    return byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte;
}

bool fm_word_is(fm_word word, const char *text)
{
    for (int i = 0; i < word.size; i++)
        if (!text[i] || lower(word.text[i]) != lower(text[i]))
            return false;
    return !text[word.size];
}

bool fm_word_among(fm_word word, const char *list)
{
    for (size_t size; (size = strcspn(list, " ")); list += size + (list[size] == ' '))
        if (size == (size_t)word.size && strncasecmp(word.text, list, size) == 0)
            return true;
    return false;
}

size_t fm_numbers_on_line(fm_cursor in)
{
    size_t count = 0;
    double number;
    for (fm_word word; (word = fm_next_word(&in)).size; count++)
        if (fm_scan_number(word.text, in.at, '.', &number) != in.at)
            return 0;
    return count;
}

bool fm_storage_named(fm_scope *scope, const fm_cursor *in, fm_word name, fm_storage *out)
{
    static const struct {
        fm_storage storage;
        const char *names[4];
    } types[] = {
        {{FM_SIGNED, 1}, {"int8", "char", "signed_char"}},
        {{FM_SIGNED, 2}, {"int16", "short"}},
        {{FM_SIGNED, 4}, {"int32", "int", "vtktypeint32", "vtkidtype"}},
        {{FM_SIGNED, 8}, {"int64", "long", "vtktypeint64"}},
        {{FM_UNSIGNED, 1}, {"uint8", "uchar", "unsigned_char"}},
        {{FM_UNSIGNED, 2}, {"uint16", "ushort", "unsigned_short"}},
        {{FM_UNSIGNED, 4}, {"uint32", "uint", "unsigned_int", "vtktypeuint32"}},
        {{FM_UNSIGNED, 8}, {"uint64", "unsigned_long", "vtktypeuint64"}},
        {{FM_REAL, 4}, {"float32", "float"}},
        {{FM_REAL, 8}, {"float64", "double"}},
    };
    for (size_t t = 0; t < FM_COUNT(types); t++)
        for (size_t n = 0; n < FM_COUNT(types[t].names) && types[t].names[n]; n++)
            if (fm_word_is(name, types[t].names[n])) {
                *out = types[t].storage;
                return true;
            }
    return fm_fail_at(scope, in, "\"%.*s\" is not a type of number", name.size, name.text);
}

static float decode_float(const char *bytes, fm_encoding encoding)
{
    uint32_t bits;
    float value;
    memcpy(&bits, bytes, sizeof bits);
    bits = encoding == FM_BIG_ENDIAN ? be32toh(bits) : le32toh(bits);
    memcpy(&value, &bits, sizeof value);
    return value;
}

double fm_decode(const void *bytes, fm_storage storage, fm_encoding encoding)
{
    if (storage.kind == FM_REAL && storage.width == sizeof(float))
        return decode_float(bytes, encoding);
    const unsigned char *byte = bytes;
    uint64_t bits = 0, sign = 0;
    for (size_t i = 0; i < storage.width; i++) {
        bits = bits << 8 | byte[encoding == FM_BIG_ENDIAN ? i : storage.width - 1 - i];
        sign = sign ? sign << 8 : 0x80;
    }
    if (storage.kind != FM_REAL)
        return storage.kind == FM_SIGNED && bits & sign ? -(double)(2 * sign - bits) : (double)bits;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

FM_VECTORISED void fm_decode_all(const void *bytes, fm_storage storage, fm_encoding encoding,
                                 double *to, size_t count)
{
    const char *from = bytes;
    if (storage.kind == FM_REAL && storage.width == sizeof(float)) /* nearly all bulk data */
        for (size_t i = 0; i < count; i++)
            to[i] = decode_float(from + i * sizeof(float), encoding);
    else
        for (size_t i = 0; i < count; i++)
            to[i] = fm_decode(from + i * storage.width, storage, encoding);
}

static bool take_word(fm_scope *scope, fm_cursor *in, fm_word *word)
{
    if (in->encoding == FM_WORDS)
        fm_seek_word(in);
    *word = fm_next_word(in);
    if (word->size)
        return true;
    return fm_bytes_left(in) ? fm_fail_at(scope, in, "the line has too few numbers")
                             : fm_cut_off(scope, in);
}

static bool take_text(fm_scope *scope, fm_cursor *in, double *value)
{
    fm_word word;
    if (!take_word(scope, in, &word))
        return false;
    if (fm_scan_number(word.text, in->at, '.', value) == in->at)
        return true;
    *value = NAN;
    return fm_word_is(word, "nan") || fm_word_is(word, "-nan") ||
           fm_fail_at(scope, in, "\"%.*s\" is not a number", word.size, word.text);
}

static bool take_binary(fm_scope *scope, fm_cursor *in, fm_storage storage, double *value)
{
    if (fm_bytes_left(in) < storage.width)
        return fm_cut_off(scope, in);
    *value = fm_decode(in->at, storage, in->encoding);
    if (isinf(*value))
        return fm_fail_at(scope, in, "a value is infinite");
    in->at += storage.width;
    return true;
}

bool fm_take(fm_scope *scope, fm_cursor *in, fm_storage storage, double *to, size_t count)
{
    for (double *value = to; value < to + count; value++)
        if (!(fm_is_binary(in) ? take_binary(scope, in, storage, value)
                               : take_text(scope, in, value)))
            return false;
    return true;
}

bool fm_take_count(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t *count)
{
    double value;
    if (!fm_take(scope, in, storage, &value, 1))
        return false;
    if (!(value >= 0 && value <= (double)FM_MAX_DIMENSION && value == floor(value)))
        return fm_fail_at(scope, in, "%.15g should be a whole number from 0 to %zu", value,
                          FM_MAX_DIMENSION);
    *count = (size_t)value;
    return true;
}

bool fm_take_header_count(fm_scope *scope, fm_cursor *in, size_t *count)
{
    const fm_encoding encoding = in->encoding;
    in->encoding = FM_LINES;
    const bool taken = fm_take_count(scope, in, FM_AS_TEXT, count);
    in->encoding = encoding;
    return taken;
}

bool fm_skip(fm_scope *scope, fm_cursor *in, fm_storage storage, size_t count)
{
    if (fm_is_binary(in)) {
        if (fm_bytes_left(in) / storage.width < count)
            return fm_cut_off(scope, in);
        in->at += count * storage.width;
        return true;
    }
    for (fm_word word; count; count--)
        if (!take_word(scope, in, &word))
            return false;
    return true;
}
