/* The same text as an opensm.conf, as perftest's output, and as the ports.csv that `show` reads. */
#include <math.h>

#include "fabric/topology/opensm_conf.h"
#include "runner/report/port_views.h"
#include "runner/scenario/perftest_output.h"
#include "runner/scenario/text_file.h"
#include "tests/fuzz/reading.h"

static void check_vl_table(const struct vl_table *table)
{
    REQUIRE(table->count <= QOS_TABLE_ENTRIES);
    for (uint32_t i = 0; i < table->count; i++)
        REQUIRE(table->entries[i].vl <= VL_MANAGEMENT);
}

static void read_opensm_conf(const char *text)
{
    struct qos qos;
    bool is_enabled = false;
    struct findings findings = {0};
    struct error error = {0};
    if (accepted(opensm_conf_read(&qos, &is_enabled, text, &findings, &error), &error)) {
        for (uint32_t sl = 0; sl < WIRE_SL_COUNT; sl++)
            REQUIRE(qos.vl_of_sl[sl] <= VL_MANAGEMENT);
        check_vl_table(&qos.high);
        check_vl_table(&qos.low);
    }
    findings_free(&findings);
}

static void read_perftest(const char *text, struct arena *arena)
{
    struct measurements measurements = {0};
    struct error error = {0};
    if (!accepted(measurements_read(&measurements, text, INPUT_FILE, arena, &error), &error))
        return;
    REQUIRE(measurements_finish(&measurements, arena));
    for (const struct measured_series *series = measurements.series; series; series = series->next)
        for (uint32_t i = 0; i < series->point_count; i++) {
            const struct measured_point *point = &series->points[i];
            REQUIRE(isfinite(point->value) && point->value > 0);
            REQUIRE(i == 0 || point[-1].size_bytes < point->size_bytes);
        }
}

static void read_ports(struct arena *arena)
{
    static struct scenario *scenario; /* loading it would take most of the time */
    if (!scenario)
        scenario = sound_scenario("{\"fabric\": {\"topology\": {\"kind\": \"direct\"}}}");
    struct port_statuses statuses;
    struct error error = {0};
    REQUIRE(port_statuses_at_start(&statuses, scenario, arena));
    if (!accepted(port_statuses_read(&statuses, &scenario->topology, INPUT_FILE, arena, &error),
                  &error))
        return;
    FILE *stream = capture_begin();
    view_ibstat(stream, scenario, &statuses);
    view_ibv_devinfo(stream, scenario, &statuses);
    view_perfquery(stream, scenario, &statuses);
    view_ibqueryerrors(stream, scenario, &statuses);
    REQUIRE(*capture_end(stream, arena));
}

void fuzz_reading(struct input input, struct arena *arena)
{
    struct error error = {0};
    const char *text = text_decode(input.bytes, input.size, arena, &error);
    if (!accepted(text, &error))
        return;
    read_opensm_conf(text);
    read_perftest(text, arena);
    read_ports(arena);
}
