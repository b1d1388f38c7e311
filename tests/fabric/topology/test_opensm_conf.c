#include "fabric/topology/opensm_conf.h"
#include "tests/support/check.h"

static void the_switches_settings_come_first(void)
{
    struct qos qos;
    bool is_enabled = false;
    struct findings findings = {0};
    REQUIRE(opensm_conf_read(&qos, &is_enabled,
                             "# qos FALSE\n"
                             "qos\tTRUE\n"
                             "max_op_vls 3\n"
                             "qos_max_vls 0\n"
                             "qos_high_limit 0xff # never yield\n"
                             "qos_swe_high_limit -1\n"
                             "qos_sl2vl 1, 6,15\n"
                             "qos_swe_sl2vl (null)\n"
                             "qos_vlarb_low 0:1\n"
                             "qos_swe_vlarb_low 0:0,5:0x20\n"
                             "qos_rtr_vlarb_low 3:3\n",
                             &findings, &(struct error){0}));
    CHECK(is_enabled);
    CHECK_EQUAL(qos.high_limit, 255);
    /* With four VLs, 6 folds to 2 and 5 to 1. */
    CHECK(qos.vl_of_sl[0] == 1 && qos.vl_of_sl[1] == 2 && qos.vl_of_sl[2] == 15);
    CHECK_EQUAL(qos.vl_of_sl[3], 0);
    CHECK(qos.low.count == 1 && qos.low.entries[0].vl == 1 && qos.low.entries[0].weight == 32);
    CHECK(qos.high.count == 1 && qos.high.entries[0].vl == 0 && qos.high.entries[0].weight == 4);
    REQUIRE(findings_count(&findings, "qos_setting_unused") == 1);
    CHECK_CONTAINS(findings.first->message, "Line 10 of the OpenSM configuration makes vlarb_low");
    findings_free(&findings);
}

static void a_damaged_line_is_named(void)
{
    static const char *const cases[][2] = {
        {"qos yes", "line 1: qos is \"yes\""},
        {"qos TRUE\nqos_vlarb_low 0:256", "line 2: qos_vlarb_low is \"0:256\""},
        {"qos TRUE\nqos_ca_vlarb_high 0:4,1", "line 2: qos_ca_vlarb_high"},
        {"qos_sl2vl 0,1,2,3,4,5,6,7,0,1,2,3,4,5,6,7,0", "line 1: qos_sl2vl"},
        {"qos TRUE\nmax_op_vls 0", "line 2: max_op_vls"},
        {"Switch 8 \"s\"", "no line starts with qos"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error error = {0};
        CHECK(!opensm_conf_read(&(struct qos){0}, &(bool){false}, cases[i][0],
                                &(struct findings){0}, &error));
        CHECK_CONTAINS(error.message, cases[i][1]);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(the_switches_settings_come_first), TEST(a_damaged_line_is_named));
}
