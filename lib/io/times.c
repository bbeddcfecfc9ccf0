#include "io/times.h"

#include <string.h>
#include <strings.h>
#include <time.h>

#include "io/number.h"

/* Each of these moves *at past what it reads. */

static bool take(const char **at, const char *one_of)
{
    const bool found = **at && strchr(one_of, **at);
    *at += found;
    return found;
}

static bool take_digits(const char **at, int least, int most, int *value)
{
    int count = 0;
    for (*value = 0; count < most && **at >= '0' && **at <= '9'; count++)
        *value = 10 * *value + (*(*at)++ - '0');
    return count >= least;
}

static bool take_date(const char **at, double *days)
{
    int year, month, day;
    if (!take_digits(at, 4, 4, &year) || !take(at, "-/") || !take_digits(at, 1, 2, &month) ||
        !take(at, "-/") || !take_digits(at, 1, 2, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *days = (double)timegm(&date) / 86400;
    return date.tm_mon == month - 1; /* timegm turns 30 February into a day of March */
}

static bool take_clock(const char **at, double *hours)
{
    int hour, minute;
    double second = 0;
    if (!take_digits(at, 1, 3, &hour) || !take(at, ":") || !take_digits(at, 2, 2, &minute))
        return false;
    if (take(at, ":") &&
        !(*at = fm_scan_number(*at, *at + strspn(*at, "0123456789."), '.', &second)))
        return false;
    const char *half = *at + (**at == ' ');
    const bool afternoon = strcasecmp(half, "pm") == 0;
    if (hour <= 12 && (afternoon || strcasecmp(half, "am") == 0)) {
        hour = hour % 12 + 12 * afternoon;
        *at = half + 2;
    }
    *hours = hour + minute / 60.0 + second / 3600;
    return minute < 60 && second < 61;
}

/* Nothing, Z, or the hours ahead of UTC: +01, +0100 or -03:30. */
static bool take_zone(const char **at, double *hours)
{
    const double sign = **at == '-' ? -1 : 1;
    int hour = 0, minute = 0;
    if (!take(at, "Z") && take(at, "+-")) {
        if (!take_digits(at, 2, 2, &hour))
            return false;
        (void)take(at, ":");
        if (**at && !take_digits(at, 2, 2, &minute))
            return false;
    }
    *hours = sign * (hour + minute / 60.0);
    return true;
}

fm_time_kind fm_parse_time(const char *text, const char *end, double *value)
{
    char copy[48] = "";
    if (end - text >= (ptrdiff_t)sizeof copy)
        return FM_NO_TIME;
    const char *at = memcpy(copy, text, (size_t)(end - text));
    if (take_clock(&at, value))
        return *at ? FM_NO_TIME : FM_CLOCK;
    double hours = 0, zone = 0;
    at = copy;
    if (!take_date(&at, value) ||
        (take(&at, "T ") && !(take_clock(&at, &hours) && take_zone(&at, &zone))))
        return FM_NO_TIME;
    *value += (hours - zone) / 24;
    return *at ? FM_NO_TIME : FM_DATE;
}

const char *fm_time_scale(fm_time_kind kind)
{
    return kind == FM_DATE ? "dates, taken as days since 1970-01-01"
                           : "clock times, taken as hours";
}
