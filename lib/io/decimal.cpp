// The project's only C++: fast_float reads numbers, and std::to_chars writes them.
#include <charconv>
#include <cmath>
#include <cstdint>

#include <fast_float/fast_float.h>

extern "C" {
#include "io/number.h"
}

// The sign is taken here, for fast_float refuses a plus, and branches on a minus, which in real
// data cannot be predicted.
[[gnu::flatten]] const char *fm_scan_number(const char *text, const char *end, char point,
                                            double *value)
{
    if (text == end)
        return nullptr;
    const int negative = *text == '-';
    text += negative + (*text == '+');
    if (text == end || *text == '-')
        return nullptr;
    double size = 0;
    const fast_float::parse_options options(fast_float::chars_format::general, point);
    const auto result = fast_float::from_chars_advanced(text, end, size, options);
    *value = std::copysign(size, -negative);
    return result.ec != std::errc::invalid_argument && std::isfinite(size) ? result.ptr : nullptr;
}

size_t fm_print_number(char text[FM_NUMBER_SIZE], double value)
{
    char *const last = text + FM_NUMBER_SIZE - 1;
    const bool round = std::fabs(value) >= 1e5 && std::fabs(value) < 1e15 &&
                       value == static_cast<double>(static_cast<int64_t>(value));
    char *const end = round
                          ? std::to_chars(text, last, static_cast<int64_t>(value)).ptr // not 1e+05
                          : std::to_chars(text, last, value).ptr;
    *end = '\0';
    return static_cast<size_t>(end - text);
}
