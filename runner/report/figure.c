#include "runner/report/figure.h"

#include <math.h>

#include "model/base.h"

/* Whole numbers up to 10^22 are exact as doubles, so scaling rounds only once. */
static bool find_digits(double value, uint32_t *digits, uint32_t *decimals)
{
    double scale = 1;
    if (!(value >= 1e-4 && value < 999999))
        return false;
    for (*decimals = 0; value * scale < 1e5; ++*decimals)
        scale *= 10;
    *digits = (uint32_t)(value * scale + 0.5);
    /* That rounding could decide a near tie. */
    return fabs(value * scale - *digits) < 0.499999;
}

/* A table can have millions of figures, and printf would take most of the time that it needs. */
struct figure_text figure_text(double value)
{
    struct figure_text result = {""};
    uint32_t digits = 0;
    uint32_t decimals = 0;
    if (signbit(value) || (value != 0 && !find_digits(value, &digits, &decimals))) {
        snprintf(result.text, sizeof result.text, "%.6g", value);
        return result;
    }
    for (; decimals && digits % 10 == 0; decimals--)
        digits /= 10;
    char backwards[sizeof result.text];
    size_t length = 0;
    for (uint32_t place = 0; digits || place <= decimals; place++, digits /= 10) {
        if (place && place == decimals)
            backwards[length++] = '.';
        backwards[length++] = (char)('0' + digits % 10);
    }
    for (size_t i = 0; i < length; i++)
        result.text[i] = backwards[length - 1 - i];
    return result;
}
