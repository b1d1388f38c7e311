#include "runner/analysis/answers.h"
#include "runner/host/traffic.h"
#include "tests/runner/world/fixture.h"
#include "tests/support/check.h"

#define STREAMS(pairs, keys) TRAFFIC("'pattern':'ipoib','pairs':[" pairs "]," keys)
#define STREAM(keys) STREAMS("['h0','h1']", keys)
#define CONNECTED "'mode':'connected',"
#define FAULTS(list) ",'faults':[" list "]"
#define DROP(host, psn) "{'drop':{'from':'" host "','psn':" #psn "}}"
#define KERNEL(keys) ",'hca':{'profile':'ideal'," keys "}"
#define LONG_CABLE "'fabric':{'link':{'efficiency':1,'length':'200m'},'topology':{'kind':'direct'}}"

/* A datagram has 34 bytes of its own, IPoIB 4, IP and TCP 40, ARP 56 and a GRH 40. */
enum {
    CABLE_PS = 10000,
    ARP_PS = (134 + 94) * 80 + 2 * CABLE_PS,
    ACK_PS = 78 * 80 + CABLE_PS,
    SEGMENT = 4052,
};

static const struct results *results(void)
{
    return world_results(simulated_world());
}

static const struct traffic_results *entry(void)
{
    return results()->traffic[0];
}

static void check_limit(enum limit limit, const char *place)
{
    REQUIRE(answers_find(simulated_world()));
    struct limit_at at = results()->answers->entries->at;
    if (CHECK_EQUAL(at.limit, limit))
        CHECK_TEXT(results()->answers->place_names[at.place], place);
}

static void check_end(enum verdict verdict, const char *code)
{
    CHECK_EQUAL(results()->verdict, verdict);
    CHECK(findings_count(&results()->findings, code) > 0);
}

static const struct host *host(uint32_t index)
{
    return &world_cluster(simulated_world())->hosts[index];
}

static void one_write_takes_arp_a_segment_and_an_ack(void)
{
    CHECK_EQUAL(simulate(DIRECT STREAM("'size':100"))->end_ps,
                ARP_PS + 178 * 80 + CABLE_PS + ACK_PS);
    CHECK_EQUAL(results()->totals.packets, 4);
    CHECK_EQUAL(entry()->tally.first_post_ps, ARP_PS);
    CHECK_EQUAL(entry()->tally.bytes, 100);
    CHECK(host(0)->cores.busy_ps + host(1)->cores.busy_ps == 0);
}

static void headers_take_their_share_of_the_link(void)
{
    simulate(DIRECT STREAM("'size':%d,'count':20"), 100 * SEGMENT);
    CHECK_EQUAL(results()->totals.packets, 2 + 2000 + 1000);
    CHECK_NEAR(entry()->gbps, 100.0 * SEGMENT / 4130, 1e-4);
    check_limit(LIMIT_LINK, "h0[1] -> h1[1]");
    CHECK_NEAR(results()->answers->entries->bound_gbps, 100.0 * SEGMENT / 4130, 1e-9);

    simulate(DIRECT STREAM("'size':200400,'count':20,'connection':{'path_mtu':2048}"));
    CHECK_EQUAL(results()->totals.packets, 2 + 2000 + 1000);
    CHECK_NEAR(entry()->gbps, 100.0 * 2004 / 2082, 1e-4);

    /* 65,524 bytes are 16 packets of RC, with 26 bytes each. RC acknowledges TCP's ACKs. */
    simulate(DIRECT STREAM(CONNECTED "'size':654800,'count':20"));
    CHECK_NEAR(entry()->gbps, 100.0 * 65480 / (65524 + 16 * 26 + 30 / 2.0), 1e-4);
    check_limit(LIMIT_LINK, "h0[1] -> h1[1]");
    CHECK_NEAR(results()->answers->entries->bound_gbps, 100.0 * 65480 / (65524 + 16 * 26), 1e-9);
}

static void the_kernel_is_paid_for_each_packet_and_byte(void)
{
    /* Two segments and an ACK take 3 x 1 us, and 0.25 ns for each byte. */
#define COSTS KERNEL("'kernel_packet_cost':'1us','kernel_copy_rate':'32Gb/s'")
    simulate(DIRECT COSTS STREAM("'size':%d,'count':20"), 100 * SEGMENT);
    CHECK_NEAR(entry()->gbps, 2 * SEGMENT * 8 / (3000 + 2 * SEGMENT * 0.25), 0.002);
    check_limit(LIMIT_CPU, "h0");
    for (uint32_t i = 0; i < 2; i++)
        CHECK_NEAR(host(i)->cores.busy_ps, (2 + 3000) * 1e6 + 2000 * SEGMENT * 250.0, 1e-9);
    simulate(DIRECT COSTS STREAM(CONNECTED "'size':654800,'count':100"));
    CHECK_NEAR(entry()->gbps, 2 * 65480 * 8 / (3000 + 2 * 65480 * 0.25), 0.003);
    check_limit(LIMIT_CPU, "h0");
}

static void a_slow_receiver_is_the_limit(void)
{
    for (uint32_t count = 1; count <= 100; count *= 100) {
        simulate(DIRECT KERNEL("'kernel_packet_cost':'1us'") ",'hosts':{'h1':{'hca':{'kernel_"
                                                             "packet_cost':'3us'}}}" STREAM(
                                                                 "'size':%d,'count':%u"),
                 200 * SEGMENT, count);
        CHECK_NEAR(entry()->gbps, 2 * SEGMENT * 8 / 9000.0, 0.005);
        check_limit(LIMIT_CPU, "h1");
    }
}

static void flows_use_as_many_cores_as_there_are(void)
{
    for (uint32_t cores = 1; cores <= 4; cores++) {
        simulate(STAR KERNEL("'kernel_packet_cost':'2us'") ",'hosts':{'h0':{'cores':%u}}" STREAMS(
                     "['h0','h1'],['h0','h1'],['h0','h2']", "'size':%d,'count':10"),
                 cores, 100 * SEGMENT);
        CHECK_NEAR(entry()->gbps, (double)min_u64(cores, 3) * 2 * SEGMENT * 8 / 6000, 0.01);
        CHECK_EQUAL(host(0)->hca.qp_count, 1);
    }
}

static void a_window_is_sent_in_each_round_trip(void)
{
    /* An ACK leaves after the second segment, and the cable takes 1 us each way. */
    simulate(LONG_CABLE STREAM("'size':%d,'window':%d"), 4000 * SEGMENT, 4 * SEGMENT);
    CHECK_NEAR(entry()->gbps, 4 * SEGMENT * 8 / (2000 + (2 * 4130 + 78) * 0.08), 0.001);
    simulate(LONG_CABLE STREAM("'size':%d,'window':%d"), 1000 * SEGMENT, SEGMENT);
    CHECK_NEAR(entry()->gbps, SEGMENT * 8 / (2000 + (4130 + 78) * 0.08), 1e-6);
    check_limit(LIMIT_SEND_WINDOW, "h0");
    simulate(LONG_CABLE STREAM("'size':100,'count':50,'depth':1"));
    CHECK_NEAR(entry()->gbps, 800 / (2000 + (178 + 78) * 0.08), 1e-6);
    /* A round trip takes 2,020.48 ns, so the fifth write begins in time, and no sixth. */
    simulate(LONG_CABLE STREAM("'size':100,'duration':'10us','depth':1"));
    CHECK_EQUAL(entry()->tally.messages, 5);
}

static void arp_reaches_every_member_once_for_each_neighbour(void)
{
    /* h2 hears the request of h0, sends its own, and takes the reply to that. */
    simulate(STAR KERNEL("'kernel_packet_cost':'1us'")
                 STREAMS("['h0','h1'],['h0','h1'],['h2','h1']", "'size':8,'count':3"));
    CHECK_EQUAL(results()->totals.packets, 2 * 2 + 3 * 3 * 2);
    CHECK_NEAR(host(2)->cores.busy_ps, (3 + 3 * 2) * 1e6, 1e-9);
    CHECK_EQUAL(world_port_counters(simulated_world(), 3, 1).rcv_packets, 0);
}

static void arp_is_tried_three_times(void)
{
    simulate(DIRECT STREAM("'size':8") FAULTS(DROP("h0", 0) "," DROP("h1", 0)));
    CHECK_EQUAL(entry()->tally.first_post_ps, 2 * PS_PER_S + ARP_PS);
    simulate(DIRECT STREAM("'size':8,'arp_timeout':'1ms'") FAULTS("{'kill':'h1'}"));
    check_end(VERDICT_ERROR, "neighbour_unreachable");
    CHECK_EQUAL(results()->end_ps, 3 * PS_PER_MS);
    CHECK_EQUAL(results()->totals.packets, 3);
}

static void only_what_was_lost_is_sent_again(void)
{
    simulate(LONG_CABLE STREAM("'size':%d") FAULTS(DROP("h0", 3) "," DROP("h0", 5)), 20 * SEGMENT);
    CHECK_EQUAL(results()->verdict, VERDICT_OK);
    CHECK_EQUAL(results()->totals.retransmitted, 2);
    CHECK(results()->end_ps < 20 * PS_PER_US);
    /* Nothing follows the last segment to reveal its loss, and each timeout is twice the last. */
    simulate(DIRECT STREAM("'size':100") FAULTS(DROP("h0", 1) "," DROP("h0", 2)));
    CHECK_EQUAL(results()->end_ps, ARP_PS + 600 * PS_PER_MS + 178 * 80 + CABLE_PS + ACK_PS);
    check_limit(LIMIT_RETRANSMISSION, "h0");
}

static void a_lost_tail_costs_one_timeout(void)
{
    /* Two segments arrive. After the timeout, each of the other four takes a round trip. */
    simulate(DIRECT STREAM("'size':%d")
                 FAULTS(DROP("h0", 3) "," DROP("h0", 4) "," DROP("h0", 5) "," DROP("h0", 6)),
             6 * SEGMENT);
    CHECK_EQUAL(results()->totals.retransmitted, 4);
    CHECK_BETWEEN(results()->end_ps, 200 * PS_PER_MS, 200 * PS_PER_MS + 5 * PS_PER_US);
}

static void every_byte_arrives_once_whatever_is_lost(void)
{
    for (uint32_t seed = 1; seed <= 40; seed++) {
        simulate(STAR ",'seed':%u,'hca':'%s'" STREAMS(
                     "['h0','h1'],['h1','h0'],['h2','h1'],['h0','h1']",
                     "'mode':'%s','size':30000,'count':20,'mtu':2044,'window':%u")
                     FAULTS("{'drop':{'probability':0.02}},{'duplicate':{'probability':0.02}},"
                            "{'delay':{'probability':0.02,'by':'20us'}}"),
                 seed, seed % 4 < 2 ? "ideal" : "connectx-5", seed % 2 ? "datagram" : "connected",
                 2004 * seed);
        CHECK_EQUAL(results()->verdict, VERDICT_OK);
        CHECK_EQUAL(entry()->tally.messages, 80);
        CHECK(world_cluster(simulated_world())->traffic->delivered_bytes == 80 * 30000);
    }
}

static void two_hosts_share_one_connection(void)
{
    simulate(STAR KERNEL("'create_qp_cost':'1ms'")
                 STREAMS("['h1','h2'],['h2','h1'],['h1','h2']", CONNECTED "'size':8"));
    CHECK_EQUAL(entry()->tally.messages, 3);
    CHECK_EQUAL(host(1)->hca.qp_count, 2);
    CHECK_BETWEEN(entry()->tally.first_post_ps, PS_PER_MS, PS_PER_MS + 5 * PS_PER_US);
    simulate(DIRECT STREAM(CONNECTED "'size':8,'connection':{'setup':'direct'}"));
    CHECK_EQUAL(entry()->tally.first_post_ps, ARP_PS);
    simulate(DIRECT KERNEL("'max_qp':1") STREAM(CONNECTED "'size':8"));
    check_end(VERDICT_ERROR, "neighbour_unreachable");
}

static void a_death_is_an_error_with_its_cause(void)
{
#define KILL(name) FAULTS("{'kill':'" name "','at':'50us'}")
    simulate(STAR STREAM("'size':'64MiB','tcp_timeout':'1ms'") KILL("h1"));
    check_end(VERDICT_ERROR, "stream_timed_out");
    CHECK_BETWEEN(results()->end_ps, 255 * PS_PER_MS, 256 * PS_PER_MS);
    CHECK_EQUAL(entry()->failed_messages, 1);
    simulate(STAR STREAM("'size':'64MiB'") KILL("h0"));
    check_end(VERDICT_ERROR, "host_killed");
    simulate(STAR STREAM(CONNECTED "'size':'64MiB'") KILL("h1"));
    check_end(VERDICT_ERROR, "peer_gone");
}

static void without_a_timer_a_stall_is_explained(void)
{
    simulate(DIRECT STREAM("'size':100,'tcp_timeout':'none'") FAULTS(DROP("h0", 1)));
    check_end(VERDICT_DEADLOCK, "timer_disabled");
    simulate(
        "'fabric':{'topology':{'kind':'ring','switches':7},'routing':'minhop',"
        "'switch':{'hoq_life':'infinite'}}" STREAMS(
            "['h0','h3'],['h1','h4'],['h2','h5'],['h3','h6'],['h4','h0'],['h5','h1'],['h6','h2']",
            "'size':'4MiB','tcp_timeout':'none'"));
    check_end(VERDICT_DEADLOCK, "credit_loop");
}

static void it_follows_the_subnet_manager(void)
{
    for (uint32_t i = 0; i < 2; i++) {
        simulate("'fabric':{'topology':{'kind':'ring','switches':4},'sm':{'start':'cold'}}" STREAM(
                     "'mode':'%s','size':'1MiB','count':4")
                     FAULTS("{'link_down':['s0','s1'],'at':'100us'}"),
                 i ? "connected" : "datagram");
        CHECK_EQUAL(results()->verdict, VERDICT_OK);
        CHECK_EQUAL(entry()->tally.messages, 4);
        CHECK(results()->totals.retransmitted > 0);
    }
}

static void datagrams_find_a_host_whose_lid_has_changed(void)
{
    for (uint32_t i = 0; i < 2; i++) {
        simulate(STAR STREAM("'size':'1MiB','count':32,'tcp_timeout':'10ms'")
                     FAULTS("{'set_lid':'h%u','to':99,'at':'100us'}"),
                 i);
        CHECK_EQUAL(results()->verdict, VERDICT_OK);
        CHECK_EQUAL(entry()->tally.messages, 32);
        /* The third timeout, at 70 ms, asks. If the receiver moved, the fourth gets there. */
        CHECK_BETWEEN(results()->end_ps, (i ? 150 : 70) * PS_PER_MS, (i ? 155 : 75) * PS_PER_MS);
    }
}

static void a_connection_is_made_to_the_lid_that_arp_found(void)
{
    for (uint32_t i = 0; i < 4; i++) {
        simulate(STAR STREAM(CONNECTED "'size':8,'start':'1s','connection':{'setup':'%s'}")
                     FAULTS("{'set_lid':'h%u','to':99,'at':'100us'}"),
                 i / 2 ? "cm" : "direct", i % 2);
        CHECK_EQUAL(results()->verdict, VERDICT_OK);
        CHECK_EQUAL(entry()->tally.messages, 1);
    }
}

static void a_connection_that_breaks_at_the_receiver_is_explained(void)
{
    /* The ARP reply is h1's first Send, and the ACK its second. */
#define LOST_ACK                                                                                   \
    STAR STREAM(CONNECTED "'size':8,'tcp_timeout':'%s',"                                           \
                          "'connection':{'setup':'direct','retry_cnt':0}")                         \
        FAULTS("{'drop':{'from':'h1','opcode':'send_only','nth':2}}")
    simulate(LOST_ACK, "200ms");
    check_end(VERDICT_ERROR, "retry_exceeded");
    CHECK_EQUAL(entry()->failed_messages, 1);
    simulate(LOST_ACK, "none");
    check_end(VERDICT_DEADLOCK, "retry_exceeded");
    CHECK_EQUAL(findings_count(&results()->findings, "timer_disabled"), 1);
}

static void each_partition_has_its_own_broadcast_group(void)
{
#define PARTITIONS                                                                                 \
    "'fabric':{'topology':{'kind':'star','hosts':4},'multicast':{'g':{}},"                         \
    "'partitions':{'p':{'pkey':16,'full':'h0','limited':'h[1-2]'}}}"
    simulate(PARTITIONS ",'traffic':{"
                        "'a':{'pattern':'ipoib','pairs':[['h0','h1']],'connection':{'pkey':16}},"
                        "'b':{'pattern':'ipoib','pairs':[['h0','h1']]},"
                        "'c':{'pattern':'ipoib','pairs':[['h0','h3']]}}");
    CHECK_EQUAL(results()->verdict, VERDICT_OK);
    const struct traffic_description *traffic = results()->scenario->traffic;
    CHECK(memcmp(traffic[0].ipoib.broadcast_gid.raw,
                 "\xFF\x12\x40\x1B\x80\x10\0\0\0\0\0\0\xFF\xFF\xFF\xFF", 16) == 0);
    CHECK_EQUAL(traffic[0].ipoib.broadcast_lid, 0xC001);
    CHECK_EQUAL(traffic[1].ipoib.broadcast_lid, 0xC002);
    CHECK_EQUAL(traffic[2].ipoib.broadcast_lid, 0xC002);
    simulate(PARTITIONS STREAMS("['h1','h2']", "'connection':{'pkey':16}"));
    check_end(VERDICT_ERROR, "neighbour_unreachable");
}

int main(void)
{
    return RUN_TESTS(
        TEST(one_write_takes_arp_a_segment_and_an_ack), TEST(headers_take_their_share_of_the_link),
        TEST(the_kernel_is_paid_for_each_packet_and_byte), TEST(a_slow_receiver_is_the_limit),
        TEST(flows_use_as_many_cores_as_there_are), TEST(a_window_is_sent_in_each_round_trip),
        TEST(arp_reaches_every_member_once_for_each_neighbour), TEST(arp_is_tried_three_times),
        TEST(only_what_was_lost_is_sent_again), TEST(a_lost_tail_costs_one_timeout),
        TEST(every_byte_arrives_once_whatever_is_lost), TEST(two_hosts_share_one_connection),
        TEST(a_death_is_an_error_with_its_cause), TEST(without_a_timer_a_stall_is_explained),
        TEST(it_follows_the_subnet_manager), TEST(datagrams_find_a_host_whose_lid_has_changed),
        TEST(a_connection_is_made_to_the_lid_that_arp_found),
        TEST(a_connection_that_breaks_at_the_receiver_is_explained),
        TEST(each_partition_has_its_own_broadcast_group));
}
