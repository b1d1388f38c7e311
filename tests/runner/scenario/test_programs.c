#include "runner/scenario/steps.h"
#include "tests/runner/scenario/fixture.h"

#define STEPS(steps)                                                                               \
    STAR("'params': {'n': 3}, 'memory': {'a': {'host': 'h0', 'size': 64}, 'b': {'each': {'k': "    \
         "'1..n'}, 'host': 'h{k}', 'size': '8 * k'}}, 'connections': {'c': {'each': {'k': "        \
         "'1..n'}, 'between': ['h{k}', 'h0'], 'at': {'h0': {'cq': 'all', 'srq': 'pool'}}}}, "      \
         "'programs': {'p': {'host': 'h0', 'steps': [" steps                                       \
         "]}, 'q': {'each': {'k': '1..n'}, 'host': 'h{k}', 'steps': [{'post': 'send', 'qp': "      \
         "'c[k]', 'local': 'b[k]', 'length': 8}]}}")

static void each_makes_instances_that_share_queues_and_code(void)
{
    struct scenario *s =
        accepted(STEPS("{'poll': 'all'}, {'modify_qp': 'c[1]', 'state': 'ERR', 'sl': 2}"),
                 SETS("params.n=4"));
    CHECK_TEXT(s->regions[4].name, "b[4]");
    CHECK_EQUAL(s->regions[4].size_bytes, 32);
    CHECK_EQUAL(s->cqs[s->connections[0].sides[1].cq].size, 4 * 128 + 512);
    CHECK_EQUAL(s->program_sls, 1 << 2);
    CHECK(s->programs[1].code == s->programs[4].code);
    scenario_free(s);
}

static void operators_bind_as_in_c(void)
{
    struct scenario *s =
        accepted(STEPS("{'set': 'x', 'to': '1 + 2 * n << 1 | (0 && 1 / 0 ? 0 : -~0)'}"), NULL);
    int64_t value = 0;
    CHECK(expression_constant(s->programs[0].code->steps->value->expression, 0, &value));
    CHECK_EQUAL(value, 15);
    scenario_free(s);
}

static void mistakes_are_placed(void)
{
    static const struct refusal_case cases[] = {
        {STEPS("{'assert': '1 + nwo'}"), "programs.p.steps.0.assert: column 5"},
        {STEPS("{'assert': 'u8(b[2])'}"), "b[2] is on h2"},
        {STEPS("{'poll': 'c[4]'}"), "there is no c[4]"},
        {STEPS("{'wait': 'now % 2'}"), "a wait can only"},
        {STEPS("{'sleep': 5}"), "a time with a unit"},
    };
    check_refusals(cases, COUNT_OF(cases));
}

int main(void)
{
    return RUN_TESTS(TEST(each_makes_instances_that_share_queues_and_code),
                     TEST(operators_bind_as_in_c), TEST(mistakes_are_placed));
}
