#include "fabric/qos.h"

#include "model/wire/roce.h"

struct qos qos_usual(void)
{
    struct qos qos = {0};
    /* VL15 is for management, so SL15 has to share. */
    for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
        qos.vl_of_sl[sl] = sl == VL_MANAGEMENT ? 7 : (uint8_t)sl;
    return qos;
}

struct qos qos_usual_for(bool is_ethernet)
{
    struct qos qos = qos_usual();
    for (uint32_t sl = 0; is_ethernet && sl < WIRE_SL_COUNT; sl++)
        qos.vl_of_sl[sl] = sl % ROCE_PRIORITY_COUNT;
    return qos;
}

static bool table_serves(const struct vl_table *table, uint8_t vl)
{
    for (uint32_t i = 0; i < table->count; i++)
        if (table->entries[i].vl == vl && table->entries[i].weight)
            return true;
    return false;
}

bool qos_serves(const struct qos *qos, uint8_t vl)
{
    return vl != VL_MANAGEMENT &&
           (!qos->has_tables || table_serves(&qos->high, vl) || table_serves(&qos->low, vl));
}
