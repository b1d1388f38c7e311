#include "runner/host/sizes.h"

#include <gsl/gsl_randist.h>
#include <math.h>

static double draw_from_points(const struct size_distribution *sizes, gsl_rng *random)
{
    double share = gsl_rng_uniform(random);
    /* The first point above the share. The last is at 1, which is never drawn. */
    uint32_t first = 0;
    for (uint32_t last = sizes->point_count - 1; first < last;) {
        uint32_t middle = (first + last) / 2;
        if (sizes->points[middle].share > share)
            last = middle;
        else
            first = middle + 1;
    }
    const struct size_point *point = &sizes->points[first];
    if (sizes->shape == SIZES_WEIGHTED || first == 0)
        return (double)point->bytes;
    double along = (share - point[-1].share) / (point->share - point[-1].share);
    return (double)point[-1].bytes + along * (double)(point->bytes - point[-1].bytes);
}

static double draw_uncut(const struct size_distribution *sizes, gsl_rng *random)
{
    switch (sizes->shape) {
    case SIZES_UNIFORM:
        return (double)(sizes->min_bytes +
                        random_below(random, sizes->max_bytes - sizes->min_bytes + 1));
    case SIZES_EXPONENTIAL:
        return gsl_ran_exponential(random, (double)sizes->scale_bytes);
    case SIZES_LOGNORMAL:
        return gsl_ran_lognormal(random, log((double)sizes->scale_bytes), sizes->sigma);
    default:
        return draw_from_points(sizes, random);
    }
}

uint32_t sizes_draw(const struct size_distribution *sizes, gsl_rng *random)
{
    return (uint32_t)llround(fmin(draw_uncut(sizes, random), (double)sizes->max_bytes));
}
