/* Colours that readers with any common colour deficiency can tell apart. */
#ifndef FM_PLOT_COLOUR_H
#define FM_PLOT_COLOUR_H

#include <stddef.h>
#include <stdint.h>

typedef uint32_t fm_colour; /* 0xAARRGGBB, not premultiplied; 0 is none */

#define FM_WHITE 0xffffffffU
#define FM_INK 0xff1a1a1aU
#define FM_GREY 0xff8c8c8cU /* guides, and values that are missing */
#define FM_PALE 0xffdededeU
#define FM_HIGHLIGHT 0x40e69f00U
#define FM_BLUE 0xff0072b2U
#define FM_RED 0xffd55e00U

enum { FM_HUES = 8 };

typedef enum { FM_NO_RAMP, FM_SEQUENTIAL, FM_DIVERGING, FM_WARMING } fm_ramp;

/* The colour at `share` of the way along a ramp, which stops at 0 and 1; grey for NaN. */
fm_colour fm_ramp_colour(fm_ramp ramp, double share);

/* The colour of one of `count` series: a hue of its own, or beyond FM_HUES a step along a ramp. */
fm_colour fm_series_colour(size_t index, size_t count);

/* `share` of the way from a to b. */
fm_colour fm_blend(fm_colour a, fm_colour b, double share);

static inline fm_colour fm_faded(fm_colour colour, double opacity)
{
    return (colour & 0xffffffU) | (fm_colour)(255 * opacity) << 24;
}

/* Blue, green, red or alpha, for 0 to 3, from 0 to 1. */
static inline double fm_channel(fm_colour colour, unsigned which)
{
    return (colour >> 8 * which & 255) / 255.0;
}

#endif
