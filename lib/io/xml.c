#include "io/xml.h"

#include <string.h>

/* The length of the character at `text`, or 0 if it is not one that both XML and cairo allow. */
static size_t character_length(const unsigned char *text)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    const size_t length = *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : 2;
    uint32_t code = *text & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool reserved = (code >= 0xd800 && code <= 0xdfff) ||
                          (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe;
    return *text >= 0xc0 && code >= least[length] && code <= 0x10ffff && !reserved ? length : 0;
}

const char *fm_next_character(const char *text, char character[5])
{
    const size_t length = character_length((const unsigned char *)text);
    const char *shown = !length                                      ? "\xef\xbf\xbd"
                        : (unsigned char)*text < ' ' || *text == 127 ? " "
                                                                     : text;
    const size_t size = length ? length : strlen(shown);
    memcpy(character, shown, size);
    character[size] = 0;
    return text + fm_max(length, 1);
}

void fm_put_xml(fm_sink *sink, const char *text)
{
    for (char character[5]; *text;) {
        text = fm_next_character(text, character);
        if (strchr("<>&\"'", *character))
            fm_put_format(sink, "&#%d;", *character);
        else
            fm_put_text(sink, character);
    }
}

void fm_end_base64(fm_base64 *out)
{
    char group[] = "====";
    for (unsigned i = 0; i <= out->pending_bytes; i++)
        group[i] = FM_BASE64_DIGITS[out->pending >> (18 - 6 * i) & 63];
    fm_put(out->sink, group, out->pending_bytes ? 4 : 0);
    out->pending = out->pending_bytes = 0;
}

void fm_put_base64(fm_base64 *out, const void *bytes, size_t size)
{
    for (const unsigned char *byte = bytes; size--; byte++) {
        out->pending |= (uint32_t)*byte << (16 - 8 * out->pending_bytes);
        if (++out->pending_bytes == 3)
            fm_end_base64(out);
    }
}
