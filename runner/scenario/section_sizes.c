/* A distribution of message sizes. */
#include <math.h>

#include "model/wire/packet.h"
#include "runner/scenario/scalar.h"
#include "runner/scenario/section_traffic.h"

#define SIZES(member) FIELD(struct size_distribution, member)

static const char *const shapes[] = {[SIZES_UNIFORM] = "uniform",
                                     [SIZES_EXPONENTIAL] = "exponential",
                                     [SIZES_LOGNORMAL] = "lognormal",
                                     [SIZES_WEIGHTED] = "weighted",
                                     [SIZES_CDF] = "cdf"};
DEFINE_CHOICES(shape_name, shapes)

static cJSON *read_point(struct reader *reader, const struct key *key, const struct item *item,
                         void *target)
{
    (void)key;
    static const struct key size_key = {"size", VALUE_SIZE, .max = WIRE_MAX_MESSAGE_BYTES,
                                        FIELD(struct size_point, bytes)};
    static const struct key share_key = {"share", VALUE_REAL, .real_max = 1e15,
                                         FIELD(struct size_point, share)};
    struct size_distribution *sizes = target;
    if (!cJSON_IsArray(item->json) || json_count(item->json) != 2)
        return REFUSE_VALUE(reader, item, "a size and a number, as in [\"4KiB\", 0.9]");
    struct size_point *point = &sizes->points[sizes->point_count++];
    struct item size = item_first(item);
    struct item share = item_next(&size);
    cJSON *resolved = json_new(reader->arena, cJSON_Array);
    if (!json_append(resolved, NULL, scalar_read(reader, &size_key, &size, point)) ||
        !json_append(resolved, NULL, scalar_read(reader, &share_key, &share, point)))
        return NULL;
    sizes->max_bytes = max_u64(sizes->max_bytes, point->bytes);
    if (point == sizes->points)
        return resolved;
    if (sizes->shape == SIZES_WEIGHTED)
        point->share += point[-1].share;
    else if (point->bytes < point[-1].bytes || point->share < point[-1].share)
        return REFUSE(reader, item,
                      "it is below the point before it; put both columns in rising order");
    return resolved;
}

static cJSON *read_points(struct reader *reader, const struct key *key, const struct item *item,
                          void *target)
{
    struct size_distribution *sizes = target;
    sizes->points = arena_alloc(reader->arena, json_count(item->json) + 1, sizeof *sizes->points);
    cJSON *resolved = sizes->points ? read_entries(reader, key, item, read_point, sizes) : NULL;
    if (!resolved)
        return NULL;
    double total = sizes->point_count ? sizes->points[sizes->point_count - 1].share : 0;
    if (total <= 0)
        return REFUSE_VALUE(reader, item, "at least one point above 0, such as [[\"4KiB\", 1]]");
    if (sizes->shape == SIZES_CDF && total != 1 && total != 100)
        return REFUSE(reader, item, "it ends at %g; end it at 1, or at 100 for percentages", total);
    for (uint32_t i = 0; i < sizes->point_count; i++)
        sizes->points[i].share /= total;
    return resolved;
}

static double mean_of_points(const struct size_distribution *sizes)
{
    double mean = (double)sizes->points[0].bytes * sizes->points[0].share;
    for (uint32_t i = 1; i < sizes->point_count; i++) {
        const struct size_point *point = &sizes->points[i];
        uint64_t low_bytes = sizes->shape == SIZES_CDF ? point[-1].bytes : point->bytes;
        mean += (double)(low_bytes + point->bytes) / 2 * (point->share - point[-1].share);
    }
    return mean;
}

static double normal_share_below(double deviations)
{
    return erfc(-deviations / sqrt(2)) / 2;
}

/* A draw above `max` counts as `max`. */
static double mean_of(const struct size_distribution *sizes)
{
    double scale = (double)sizes->scale_bytes;
    double max = (double)sizes->max_bytes;
    switch (sizes->shape) {
    case SIZES_UNIFORM:
        return ((double)sizes->min_bytes + max) / 2;
    case SIZES_EXPONENTIAL:
        return scale * -expm1(-max / scale);
    case SIZES_LOGNORMAL: {
        double cut = log(max / scale) / sizes->sigma;
        return scale * exp(sizes->sigma * sizes->sigma / 2) *
                   normal_share_below(cut - sizes->sigma) +
               max * normal_share_below(-cut);
    }
    default:
        return mean_of_points(sizes);
    }
}

static bool finish_sizes(struct reader *reader, const struct item *item, void *target)
{
    struct size_distribution *sizes = target;
    struct item min = item_member(item, "min");
    if (sizes->min_bytes > sizes->max_bytes)
        return REFUSE_VALUE(reader, &min, "no more than max");
    sizes->mean_bytes = mean_of(sizes);
    return true;
}

#define A_SIZE .min = 1, .max = WIRE_MAX_MESSAGE_BYTES

static const struct key sizes_keys[] = {
    {"distribution", VALUE_CHOICE, KEY_REQUIRED | KEY_SELECTS, .help = "how sizes are drawn",
     .choice = shape_name, SIZES(shape)},
    {"min", VALUE_SIZE, KEY_REQUIRED, .help = "the smallest size", .only_for = ONLY(SIZES_UNIFORM),
     .max = WIRE_MAX_MESSAGE_BYTES, SIZES(min_bytes)},
    {"max", VALUE_SIZE, KEY_REQUIRED, .help = "the largest size", .only_for = ONLY(SIZES_UNIFORM),
     A_SIZE, SIZES(max_bytes)},
    {"max", VALUE_SIZE, .help = "the size that larger draws are cut to", .fallback = "1GiB",
     .only_for = ONLY(SIZES_EXPONENTIAL) | ONLY(SIZES_LOGNORMAL), A_SIZE, SIZES(max_bytes)},
    {"mean", VALUE_SIZE, KEY_REQUIRED, .help = "the mean size", .only_for = ONLY(SIZES_EXPONENTIAL),
     A_SIZE, SIZES(scale_bytes)},
    {"median", VALUE_SIZE, KEY_REQUIRED, .help = "the median size",
     .only_for = ONLY(SIZES_LOGNORMAL), A_SIZE, SIZES(scale_bytes)},
    {"sigma", VALUE_REAL, KEY_REQUIRED | KEY_ABOVE_MIN,
     .help = "the standard deviation of the size's natural logarithm",
     .only_for = ONLY(SIZES_LOGNORMAL), .real_max = 10, SIZES(sigma)},
    {"points", VALUE_LIST, KEY_REQUIRED, .help = "each [SIZE, WEIGHT] or [SIZE, SHARE UP TO IT]",
     .only_for = ONLY(SIZES_WEIGHTED) | ONLY(SIZES_CDF), .read = read_points, .min = 1,
     .entry =
         SHAPE(VALUE_LIST, TWO_ENTRIES, .entry = SHAPE(VALUE_SIZE, .also = SHAPE(VALUE_REAL)))},
};
const struct section sizes_section = {KEYS(sizes_keys), .finish = finish_sizes};

cJSON *read_sizes(struct reader *reader, const struct key *key, const struct item *item,
                  void *target, const struct size_distribution **distribution)
{
    if (!cJSON_IsObject(item->json))
        return read_by_type(reader, key, item, target);
    struct size_distribution *sizes = arena_alloc(reader->arena, 1, sizeof *sizes);
    cJSON *resolved = sizes ? read_section(reader, key->section, item, sizes) : NULL;
    if (resolved)
        scalar_store(key, target, (uint64_t)llround(sizes->mean_bytes));
    *distribution = sizes;
    return resolved;
}
