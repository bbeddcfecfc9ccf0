/* Text and bytes inside XML. */
#ifndef FM_IO_XML_H
#define FM_IO_XML_H

#include "io/sink.h"

#define FM_BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

/* Copies the next character of any bytes as printable UTF-8, and returns where the one after
 * begins.  A control character becomes a space, and what is not UTF-8 becomes U+FFFD. */
const char *fm_next_character(const char *text, char character[5]);

/* Any bytes, as an element's text or an attribute's value. */
void fm_put_xml(fm_sink *sink, const char *text);

/* Bytes as base64, in as many pieces as wanted.  Set `sink`, and zero the rest. */
typedef struct {
    fm_sink *sink;
    uint32_t pending;
    unsigned pending_bytes;
} fm_base64;
void fm_put_base64(fm_base64 *out, const void *bytes, size_t size);
void fm_end_base64(fm_base64 *out);

#endif
