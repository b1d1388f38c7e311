#include <string.h>

#include "tests/runner/cli/program.h"

static void a_profile_gives_each_figure_a_basis(void)
{
    struct scratch scratch = enter_with_scenario();
    struct outcome shown = IBTWIN(&scratch, "show", "adapter", "ConnectX-6", "--set=hca.max_sge=4");
    CHECK_EQUAL(shown.status, 0);
    CHECK_CONTAINS(shown.out, "connectx-6\n");
    CHECK_CONTAINS(shown.out, "  max_qp_wr               32768        measured ");
    CHECK_CONTAINS(shown.out, "  max_sge                 4            set by the scenario\n");
    scratch_leave(&scratch);
}

static void a_scenario_gives_each_kind_of_adapter_once(void)
{
    struct scratch scratch = enter_with_scenario();
    const char *out = IBTWIN(&scratch, "show", "adapter", "s.json", "--set=fabric.topology.hosts=4",
                             "--set=hosts.h1.hca=connectx-3")
                          .out;
    CHECK(strstr(out, "ideal at h0 and 2 other hosts\n") == out);
    CHECK_CONTAINS(out, "\nconnectx-3 at h1\n");
    CHECK(!strstr(out, " at h2"));
    scratch_leave(&scratch);
}

int main(void)
{
    return RUN_TESTS(TEST(a_profile_gives_each_figure_a_basis),
                     TEST(a_scenario_gives_each_kind_of_adapter_once));
}
