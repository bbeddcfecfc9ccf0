/* Dates and clock times, which may stand for positions along a curve. */
#ifndef FM_IO_TIMES_H
#define FM_IO_TIMES_H

typedef enum {
    FM_NO_TIME,
    FM_DATE, /* 2024-02-29, perhaps with a time and a zone; in days since 1970-01-01, as in R */
    FM_CLOCK /* 9:30, 09:30:15.5, 9:30 PM or 26:00; in hours */
} fm_time_kind;

/* What the whole of [text, end) is, and if it is a time, its value. */
fm_time_kind fm_parse_time(const char *text, const char *end, double *value);

/* For notes: "dates, in days since 1970-01-01" and the like. */
const char *fm_time_scale(fm_time_kind kind);

#endif
