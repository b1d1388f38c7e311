#include "runner/report/branch.h"

#include <cJSON.h>
#include <inttypes.h>
#include <stdlib.h>

#include "model/time.h"
#include "runner/report/figure.h"

#define LARGEST_EXACT_INTEGER (UINT64_C(1) << 53)

struct branch branch_add(struct branch parent, const char *key, cJSON *value)
{
    if (!(key ? cJSON_AddItemToObject(parent.node, key, value)
              : cJSON_AddItemToArray(parent.node, value))) {
        cJSON_Delete(value);
        value = NULL;
        *parent.failed = true;
    }
    return (struct branch){value, parent.failed};
}

struct branch branch_object(struct branch parent, const char *key)
{
    return branch_add(parent, key, cJSON_CreateObject());
}

struct branch branch_list(struct branch parent, const char *key)
{
    return branch_add(parent, key, cJSON_CreateArray());
}

void branch_text(struct branch parent, const char *key, const char *text)
{
    branch_add(parent, key, cJSON_CreateString(text));
}

static cJSON *integer(bool is_negative, uint64_t magnitude)
{
    if (magnitude <= LARGEST_EXACT_INTEGER)
        return cJSON_CreateNumber(is_negative ? -(double)magnitude : (double)magnitude);
    char digits[24];
    snprintf(digits, sizeof digits, "%s%" PRIu64, is_negative ? "-" : "", magnitude);
    return cJSON_CreateString(digits);
}

void branch_integer(struct branch parent, const char *key, uint64_t value)
{
    branch_add(parent, key, integer(false, value));
}

void branch_signed(struct branch parent, const char *key, int64_t value)
{
    branch_add(parent, key, integer(value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value));
}

void branch_figure(struct branch parent, const char *key, double value)
{
    branch_add(parent, key, cJSON_CreateNumber(strtod(figure_text(value).text, NULL)));
}

void branch_time(struct branch parent, const char *key, uint64_t time_ps)
{
    branch_add(parent, key, cJSON_CreateNumber((double)time_ps / PS_PER_NS));
}

cJSON *branch_finish(struct branch root, struct error *error)
{
    if (!*root.failed)
        return root.node;
    cJSON_Delete(root.node);
    error_out_of_memory(error);
    return NULL;
}
