/* The hues are Okabe and Ito's, with a wine red for their yellow, which is too pale for a line.
 * The ramps pass through colours of Smith and van der Walt's viridis, and of Brewer's RdBu,
 * whose red half is the warming one. */
#include "plot/colour.h"

#include <math.h>

#include "base/scope.h"

enum { STOPS = 9 };

static const fm_colour hues[FM_HUES] = {FM_BLUE,    FM_RED,     0xff009e73, 0xffe69f00,
                                        0xffcc79a7, 0xff56b4e9, FM_INK,     0xff882255};

static const fm_colour stops[][STOPS] = {
    [FM_SEQUENTIAL] = {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962,
                       0xaddc30, 0xfde725},
    [FM_DIVERGING] = {0x2166ac, 0x4393c3, 0x92c5de, 0xd1e5f0, 0xf7f7f7, 0xfddbc7, 0xf4a582,
                      0xd6604d, 0xb2182b},
    [FM_WARMING] = {0xf7f7f7, 0xfaeadf, 0xfddbc7, 0xf9c0a4, 0xf4a582, 0xe58368, 0xd6604d, 0xc43c3c,
                    0xb2182b},
};

fm_colour fm_blend(fm_colour a, fm_colour b, double share)
{
    fm_colour blend = 0;
    for (unsigned shift = 0; shift < 32; shift += 8) {
        const double from = a >> shift & 255, to = b >> shift & 255;
        blend |= (fm_colour)lrint(from + share * (to - from)) << shift;
    }
    return blend;
}

fm_colour fm_ramp_colour(fm_ramp ramp, double share)
{
    if (isnan(share))
        return FM_GREY;
    const double at = (STOPS - 1) * fm_clamp(share, 0, 1);
    const int below = at < STOPS - 1 ? (int)at : STOPS - 2;
    return fm_faded(fm_blend(stops[ramp][below], stops[ramp][below + 1], at - below), 1);
}

fm_colour fm_series_colour(size_t index, size_t count)
{
    return count <= FM_HUES ? hues[index]
                            : fm_ramp_colour(FM_SEQUENTIAL, 0.95 * (double)index / (double)count);
}
