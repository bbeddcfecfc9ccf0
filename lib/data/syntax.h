/* A formula's text as a tree, before any meaning is given to it. */
#ifndef FM_DATA_SYNTAX_H
#define FM_DATA_SYNTAX_H

#include "io/archive.h"

/* Saved files hold these numbers. */
typedef enum {
    FM_NAME,
    FM_NUMBER,
    FM_TEXT,     /* between quotes */
    FM_OPERATOR, /* "(" and "-" have one operand, "+" has any number: a - b is a + (-b) */
    FM_CALL,     /* name(...) */
    FM_FUNCTION  /* a call that was found to name data: nir(), cd4(month), nir(900:1000) */
} fm_form;

typedef struct fm_syntax {
    fm_form form;
    const char *text;    /* the name, number, text or operator */
    const char *keyword; /* of an argument written KEYWORD = VALUE; otherwise "" */
    size_t count;
    struct fm_syntax *operand;
} fm_syntax;

/* The root is "~".  A fault in the text is a usage error that names its place. */
FM_MUST bool fm_syntax_parse(fm_scope *scope, const char *text, fm_syntax *out);

bool fm_is_operator(const fm_syntax *node, const char *symbol);

/* The node as R would print it, but without backticks. */
FM_MUST const char *fm_syntax_label(fm_scope *scope, const fm_syntax *node);

/* The nodes in prefix order.  `scope` is only for temporaries. */
FM_MUST bool fm_syntax_store(fm_scope *scope, fm_archive archive, const fm_syntax *root);
FM_MUST bool fm_syntax_fetch(fm_scope *scope, fm_archive archive, fm_syntax *out);

#endif
