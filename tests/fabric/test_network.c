#include "tests/fabric/fixture.h"

static void cut_through_pays_for_the_slower_cable_once(void)
{
    static const uint8_t widths[] = {1, 2, 4, 8, 12};
    for (uint32_t i = 0; i < 2 * COUNT_OF(widths); i++) {
        struct rig rig;
        build(&rig, widths[i / 2], DELAY_PS, 65536);
        offer(&rig, i % 2, !(i % 2), 1);
        finish(&rig, 1, 0);
        CHECK_EQUAL(rig.times_ps[0] - 4 * (uint64_t)PACKET_PS / min_u64(widths[i / 2], 4),
                    2 * DELAY_PS + LATENCY_PS);
    }
}

static void a_round_trip_carries_the_buffer_or_2048_blocks(void)
{
    static const struct {
        uint64_t buffer_bytes;
        uint32_t packets;
    } cases[] = {{8319, 1}, {8320, 2}, {1 << 20, 2048 / 65}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rig rig;
        uint32_t packets = cases[i].packets;
        build(&rig, 4, PS_PER_MS, cases[i].buffer_bytes);
        offer(&rig, 0, 1, packets + 1);
        finish(&rig, packets + 1, 0);
        CHECK(rig.times_ps[packets - 1] < 2 * PS_PER_MS);
        CHECK_NEAR(rig.times_ps[packets], 3 * PS_PER_MS, 0.001);
    }
}

static void inputs_take_turns_with_or_without_prefetching(void)
{
    for (uint32_t prefetches = 0; prefetches < 2; prefetches++) {
        struct rig rig;
        build(&rig, 4, DELAY_PS, 16384);
        rig.kernel->prefetches = prefetches;
        offer(&rig, 0, 2, 50);
        offer(&rig, 1, 2, 50);
        finish(&rig, 100, 0);
        for (uint64_t i = 1; i < 100; i++) {
            CHECK(rig.senders[i] != rig.senders[i - 1]);
            CHECK_EQUAL(rig.times_ps[i], (i + 1) * PACKET_PS + DELAY_PS + LATENCY_PS + DELAY_PS);
        }
    }
}

static void each_lane_has_its_own_credits(void)
{
    struct rig rig;
    build(&rig, 4, PS_PER_MS, 4160);
    offer(&rig, 0, 1, 2);
    rig.adapters[0].unsent[1] = 1;
    rig.adapters[0].port->offered_lanes = 3;
    finish(&rig, 3, 0);
    CHECK_EQUAL(rig.times_ps[1] - rig.times_ps[0], PACKET_PS);
    CHECK(rig.times_ps[2] > 3 * PS_PER_MS);
}

static void a_slow_output_does_not_hold_up_another(void)
{
    struct rig rig;
    build(&rig, 1, DELAY_PS, 65536);
    offer(&rig, 1, 0, 5);
    CHECK_EQUAL(kernel_run(rig.kernel, UINT64_C(5) * PACKET_PS, 1000), KERNEL_AT_TIME_LIMIT);
    offer(&rig, 1, 2, 1);
    finish(&rig, 6, 0);
    /* The 1x output delivers after 4 and 8 packet times. */
    CHECK_EQUAL(rig.times_ps[1], 6 * PACKET_PS + 2 * DELAY_PS + LATENCY_PS);
}

static enum packet_fate lose_from_first_host(void *context, uint32_t host, struct packet *packet)
{
    (void)context;
    (void)packet;
    return host == 0 ? FATE_DROPPED : FATE_DELIVERED;
}

static void l5_lost_and_unroutable_packets_give_their_credits_back(void)
{
    for (uint64_t buffer_bytes = 8192; buffer_bytes <= 1 << 20; buffer_bytes *= 128) {
        struct rig rig;
        build(&rig, 4, DELAY_PS, buffer_bytes);
        rig.network->inspector = (struct packet_inspector){.inspect = lose_from_first_host};
        offer(&rig, 0, 1, 300);
        offer(&rig, 1, HOSTS, 300);
        finish(&rig, 0, 600);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(each_lane_has_its_own_credits),
                     TEST(a_slow_output_does_not_hold_up_another),
                     TEST(cut_through_pays_for_the_slower_cable_once),
                     TEST(a_round_trip_carries_the_buffer_or_2048_blocks),
                     TEST(inputs_take_turns_with_or_without_prefetching),
                     TEST(l5_lost_and_unroutable_packets_give_their_credits_back));
}
