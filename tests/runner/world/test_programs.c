#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

static const struct results *run(const char *steps)
{
    return simulate(
        DIRECT
        ",'memory':{'a':{'host':'h0','size':64},'b':{'host':'h1','size':64,'fill':2}},'connections'"
        ":{'c':{'between':['h0','h1']}},'programs':{'p':{'host':'h0','steps':[%s]}}",
        steps);
}

static void a_chain_moves_bytes(void)
{
    CHECK_EQUAL(run("{'chain':[{'post':'write','qp':'c'},{'post':'read','qp':'c','local':'a','"
                    "remote':'b','length':8}]},{'poll':'c','count':2},{'assert':'wc.wr_id == 2 && "
                    "all(a, 8, 2) && u8(a + 8) == 0'}")
                    ->verdict,
                VERDICT_OK);
}

static void a_wait_on_now_ends_at_its_nanosecond(void)
{
    CHECK_EQUAL(run("{'wait':'3 * now > 1000'}")->end_ps, 334000);
}

static void mistakes_end_the_run(void)
{
    CHECK_EQUAL(run("{'set':'x','to':'1 / x'}")->verdict, VERDICT_ERROR);
    CHECK_CONTAINS(run("{'assert':'u8(a) == 1'}")->findings.last->message, "with u8(a) = 0");
}

int main(void)
{
    return RUN_TESTS(TEST(a_chain_moves_bytes), TEST(a_wait_on_now_ends_at_its_nanosecond),
                     TEST(mistakes_end_the_run));
}
