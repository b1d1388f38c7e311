#include "tests/fabric/fixture.h"

enum {
    SWITCH = HOSTS,
    FIRST_ARRIVAL_PS = PACKET_PS + 2 * DELAY_PS + LATENCY_PS,
    MOST_PACKETS = 24, /* from one host */
};

/* What happens to each packet, by its PSN. */
struct script {
    struct rig rig;
    enum packet_fate fates[MOST_PACKETS];
    uint64_t delays_ps[MOST_PACKETS];
};

static enum packet_fate follow_script(void *context, uint32_t host, struct packet *packet)
{
    struct script *script = context;
    (void)host;
    script->rig.network->inspector.delay_ps = script->delays_ps[packet->wire.psn];
    return script->fates[packet->wire.psn];
}

static struct rig *begin(struct script *script, uint64_t buffer_bytes)
{
    build(&script->rig, 4, DELAY_PS, buffer_bytes);
    script->rig.network->inspector =
        (struct packet_inspector){.context = script, .inspect = follow_script};
    return &script->rig;
}

static void run_until(struct rig *rig, uint64_t time_ps)
{
    CHECK(kernel_run(rig->kernel, time_ps, 100000) != KERNEL_OUT_OF_BUDGET);
}

static struct port_counters counters_of(const struct rig *rig, uint32_t host)
{
    return network_port_counters(rig->network, (struct cable_end){host, 1});
}

static void a_corrupt_packet_is_an_error_at_its_destination(void)
{
    struct script script = {.fates = {[1] = FATE_CORRUPTED}};
    struct rig *rig = begin(&script, 65536);
    offer(rig, 0, 1, 3);
    run_until(rig, TIME_NEVER);
    CHECK_EQUAL(counters_of(rig, 1).rcv_errors, 1);
    CHECK_EQUAL(network_totals(rig->network).hops, 6);
    finish(rig, 2, 1);
    CHECK_EQUAL(rig->psns[1], 2);
}

static void a_duplicate_arrives_twice(void)
{
    struct script script = {.fates = {FATE_DUPLICATED}};
    struct rig *rig = begin(&script, 65536);
    offer(rig, 0, 1, 2);
    finish(rig, 3, 0);
    CHECK_EQUAL(rig->psns[1], 0);
    CHECK_EQUAL(rig->times_ps[1], FIRST_ARRIVAL_PS);
}

static void delayed_packets_hold_no_credits_and_are_overtaken(void)
{
    struct script script = {.fates = {FATE_DELAYED, FATE_DELAYED},
                            .delays_ps = {2 * PS_PER_MS, PS_PER_MS}};
    struct rig *rig = begin(&script, 4160);
    offer(rig, 0, 1, 3);
    run_until(rig, PS_PER_MS);
    CHECK_EQUAL(rig->received, 1);
    CHECK(network_credits_are_whole(rig->network) && network_has_packets(rig->network));
    finish(rig, 3, 0);
    for (uint32_t i = 0; i < 3; i++)
        CHECK_EQUAL(rig->psns[i], 2 - i);
    CHECK_EQUAL(rig->times_ps[2], FIRST_ARRIVAL_PS + 2 * PS_PER_MS);
}

static void a_throttle_sets_the_pace_and_pushes_back(void)
{
    static const struct {
        double gbps;
        uint64_t packet_times;
    } cases[] = {{10, 10}, {400, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script = {0};
        struct rig *rig = begin(&script, 16384);
        host_faults_throttle(&rig->network->hosts[1], pace_from_gbps(cases[i].gbps));
        offer(rig, 0, 1, 20);
        run_until(rig, TIME_NEVER);
        CHECK_EQUAL(counters_of(rig, 0).credit_wait_ps > 0, cases[i].packet_times > 1);
        finish(rig, 20, 0);
        for (uint64_t n = 1; n <= 20; n++)
            CHECK_EQUAL(rig->times_ps[n - 1],
                        FIRST_ARRIVAL_PS - PACKET_PS + n * cases[i].packet_times * PACKET_PS);
    }
}

static void a_new_throttle_applies_to_the_rest_of_a_packet(void)
{
    struct script script = {0};
    struct rig *rig = begin(&script, 16384);
    host_faults_throttle(&rig->network->hosts[1], pace_from_gbps(1));
    offer(rig, 0, 1, 1);
    run_until(rig, FIRST_ARRIVAL_PS + 49 * PACKET_PS);
    host_faults_throttle(&rig->network->hosts[1], pace_from_gbps(50));
    finish(rig, 1, 0);
    CHECK_NEAR(rig->times_ps[0], FIRST_ARRIVAL_PS + 50 * PACKET_PS, 1e-6);
}

static void the_dead_send_nothing_and_starve_nobody(void)
{
    /* Just after the second arrival, each sender has begun three packets. */
    static const struct {
        uint32_t node, received, dropped;
    } cases[] = {{0, 3 + 20, 0}, {2, 2, 38}, {SWITCH, 3, 37}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct script script = {0};
        struct rig *rig = begin(&script, 65536);
        offer(rig, 0, 2, 20);
        offer(rig, 1, 2, 20);
        run_until(rig, FIRST_ARRIVAL_PS + PACKET_PS + 1);
        network_kill(rig->network, cases[i].node);
        CHECK(network_is_dead(rig->network, cases[i].node) && !network_is_dead(rig->network, 1));
        finish(rig, cases[i].received, cases[i].dropped);
    }
}

static void any_mix_of_faults_accounts_for_every_packet_and_credit(void)
{
    for (uint64_t seed = 0; seed < test_seed_count(300); seed++) {
        uint64_t state = seed;
        struct script script = {0};
        for (uint32_t i = 0; i < MOST_PACKETS; i++) {
            static const enum packet_fate fates[] = {FATE_DELIVERED, FATE_DELIVERED, FATE_DROPPED,
                                                     FATE_CORRUPTED, FATE_DELAYED};
            script.fates[i] = fates[test_random(&state, COUNT_OF(fates))];
            script.delays_ps[i] = test_random(&state, 4) * 3 * PACKET_PS;
        }
        struct rig *rig = begin(&script, UINT64_C(4160) << test_random(&state, 8));
        rig->kernel->prefetches = seed % 2;
        for (uint32_t host = 0; host < HOSTS; host++)
            offer(rig, host, (uint32_t)test_random(&state, HOSTS + 1), MOST_PACKETS);
        for (uint32_t step = 0; step < 4; step++) {
            run_until(rig, rig->kernel->now_ps + test_random(&state, 15 * PACKET_PS));
            uint32_t node = (uint32_t)test_random(&state, HOSTS + 1);
            if (node == SWITCH || test_random(&state, 3) == 0)
                network_kill(rig->network, node);
            else
                host_faults_throttle(&rig->network->hosts[node],
                                     pace_from_gbps(1 + (double)test_random(&state, 150)));
        }
        run_until(rig, TIME_NEVER);
        for (uint32_t host = 0; host < HOSTS; host++)
            CHECK(network_is_dead(rig->network, host) || !rig->adapters[host].unsent[0]);
        finish(rig, rig->received, (uint32_t)network_totals(rig->network).packets - rig->received);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(a_corrupt_packet_is_an_error_at_its_destination),
                     TEST(a_duplicate_arrives_twice),
                     TEST(delayed_packets_hold_no_credits_and_are_overtaken),
                     TEST(a_throttle_sets_the_pace_and_pushes_back),
                     TEST(a_new_throttle_applies_to_the_rest_of_a_packet),
                     TEST(the_dead_send_nothing_and_starve_nobody),
                     TEST(any_mix_of_faults_accounts_for_every_packet_and_credit));
}
