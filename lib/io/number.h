/* Numbers as text, whatever the locale. */
#ifndef FM_IO_NUMBER_H
#define FM_IO_NUMBER_H

#include "base/labels.h"

enum { FM_NUMBER_SIZE = 32 };

/* Reads the finite decimal number that begins [text, end), with `point` as its decimal mark.
 * Returns where the number ends, or NULL if there is none. */
const char *fm_scan_number(const char *text, const char *end, char point, double *value);

/* True if the whole of `text` is one finite number with a decimal point. */
bool fm_parse_number(const char *text, double *value);

/* Writes the shortest text that reads back as `value`, and a NUL; returns its length. */
size_t fm_print_number(char text[FM_NUMBER_SIZE], double value);

/* True for an empty cell, NA, NaN, N/A and their kin. */
bool fm_is_missing(const char *text);

/* fm_parse_number for a label, but a long serial number, which a double would round, is a word. */
bool fm_label_number(const char *label, double *value);

/* Two labels that are one number spelt differently, as 1 and 1.0 or 1.1 and 1.10, may be one thing
 * or two.  Such a pair is an error, and `pair` gets their numbers; otherwise it gets FM_NONE. */
FM_MUST bool fm_labels_spell_numbers_once(fm_scope *scope, const fm_labels *labels, size_t pair[2]);

/* True if a spreadsheet would run the text, once any leading apostrophes are gone.  Such a label is
 * written behind one more apostrophe, and read with one less. */
bool fm_is_formula(const char *text);

#endif
