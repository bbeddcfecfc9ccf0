/* How much a map is smoothed. */
#ifndef FM_INFER_OVERSMOOTHING_H
#define FM_INFER_OVERSMOOTHING_H

/* Maps resolve the directions up to this share of the way through the frame. */
#define FM_DETAIL (1.0 / 3)

#endif
