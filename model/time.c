#include "model/time.h"

#include <stdio.h>

#include "model/base.h"

struct time_text time_text(uint64_t time_ps)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)time_ps / PS_PER_NS;
    size_t unit = 0;
    for (; value >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    struct time_text result;
    snprintf(result.text, sizeof result.text, value < 9999.5 ? "%.4g %s" : "%.0f %s", value,
             units[unit]);
    return result;
}
