/* Connection set-up, partitions, the GRH and multicast, run end to end. */
#include <stdio.h>

#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "tests/runner/world/fixture.h"
#include "tests/runner/world/two_ends.h"

#define STAR_WITH(keys)                                                                            \
    "'fabric':{'link':{'efficiency':1},'topology':{'kind':'star','hosts':4}," keys "}"
#define WRITER "'programs':{'p':{'host':'h1','steps':[{'post':'write','qp':'c'},{'poll':'c'}]}}"

static bool has(const struct results *results, const char *code)
{
    return findings_count(&results->findings, code) == 1;
}

static const struct hca_qp *end_of_first(uint32_t end)
{
    return world_cluster(simulated_world())->resources.connections[0].qps[end]->hca_qp;
}

static struct port_counters host_counters(uint32_t host)
{
    return world_port_counters(simulated_world(), host, 1);
}

/* The manager is on h0. */
static const struct results *set_up(const char *keys, const char *faults)
{
    return simulate(STAR ",'connections':{'c':{'between':['h1','h2'],'setup':'cm',%s}}," WRITER
                         ",'faults':[%s]",
                    keys, faults);
}

static void s9_attributes_cross_and_depths_are_agreed(void)
{
    const struct results *results =
        set_up("'at':{'h1':{'max_rd_atomic':16,'max_dest_rd_atomic':2,'rnr_retry':3,'rq_psn':100,"
               "'path_mtu':1024,'sl':2,'timeout':9},"
               "'h2':{'max_rd_atomic':8,'max_dest_rd_atomic':4,'rnr_retry':5,'rq_psn':200}}",
               "");
    CHECK(results->verdict == VERDICT_OK && !results->findings.first);
    const struct qp_attributes *active = &end_of_first(0)->core.attributes;
    const struct qp_attributes *passive = &end_of_first(1)->core.attributes;
    CHECK(active->max_rd_atomic == 4 && passive->max_dest_rd_atomic == 4);
    CHECK(passive->max_rd_atomic == 2 && active->max_dest_rd_atomic == 2);
    CHECK(active->sq_psn == 200 && passive->sq_psn == 100);
    CHECK(active->rnr_retry == 5 && passive->rnr_retry == 3);
    CHECK(passive->path_mtu == 1024 && passive->timeout == 9 && end_of_first(1)->address.sl == 2);
    /* A query and its answer, REQ, REP and RTU; and then the Write and its ACK. */
    CHECK_EQUAL(host_counters(0).xmit_packets, 1);
    CHECK_EQUAL(host_counters(1).xmit_packets, 4);
    CHECK_EQUAL(host_counters(2).xmit_packets, 2);
}

#define READS(keys)                                                                                \
    STAR TRAFFIC("'pattern':'pairs','pairs':[['h1','h2']],'op':'read','size':8,'count':20,'qps':"  \
                 "2,'connection':{" keys "}")

static void traffic_is_set_up_first_and_agrees_on_depths(void)
{
    uint64_t direct_packets = simulate(READS(""))->totals.packets;
    const struct results *results =
        simulate(READS("'setup':'cm','sq_psn':77,'at':{'h2':{'max_dest_rd_atomic':2}}"));
    CHECK(results->verdict == VERDICT_OK && !results->findings.first);
    /* For each of two connections: a query and its answer, REQ, REP and RTU. */
    CHECK_EQUAL(results->totals.packets, direct_packets + 10);
    const struct cluster *cluster = world_cluster(simulated_world());
    for (struct hca_qp *qp = cluster_next_qp(cluster, NULL); qp; qp = cluster_next_qp(cluster, qp))
        CHECK_EQUAL(qp->core.attributes.max_rd_atomic, host_of_qp(qp)->index == 1 ? 2 : 16);
    results = simulate(READS("'setup':'cm'") ",'faults':[{'stop_sm':'h0'}]");
    CHECK_EQUAL(results->verdict, VERDICT_ERROR);
    CHECK_EQUAL(findings_count(&results->findings, "setup_failed"), 2);
    CHECK_EQUAL(findings_count(&results->findings, "invalid_request"), 0);
}

#define DROP(host, nth) "{'drop':{'from':'" host "','opcode':'send_only','nth':" #nth "}}"

static void s8_a_lost_message_costs_one_timeout(void)
{
    static const char *const losses[] = {DROP("h1", 1), DROP("h0", 1), DROP("h1", 2),
                                         DROP("h2", 1)};
    uint64_t timeout_ps = UINT64_C(4096000) << 10;
    for (size_t i = 0; i < COUNT_OF(losses); i++) {
        const struct results *results = set_up("'cm_timeout':10", losses[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_BETWEEN(results->end_ps, timeout_ps, timeout_ps + 10 * PS_PER_US);
    }
}

static void s8_data_stands_in_for_a_lost_rtu(void)
{
    const struct results *results = set_up("", DROP("h1", 3));
    CHECK(results->verdict == VERDICT_OK && results->end_ps < 10 * PS_PER_US);
    CHECK_EQUAL(end_of_first(1)->core.state, QP_RTS);
    CHECK(results->software->events && results->software->events->event == IBTWIN_EVENT_COMM_EST);
}

static void a_failed_setup_names_its_cause(void)
{
    static const char *const cases[][3] = {
        {"'at':{'h2':{'type':'uc'}}", "", "REJ 9"},
        {"'at':{'h2':{'path_mtu':1024}}", "", "REJ 26"},
        {"", "{'kill':'h0'}", "no master manager"},
        {"", "{'stop_sm':'h0'}", "no master manager"},
        {"", "{'drop':{'from':'h2','probability':1}}", "none of its REQs"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct results *results = set_up(cases[i][0], cases[i][1]);
        const struct finding *finding = results->findings.first;
        REQUIRE(results->verdict == VERDICT_ERROR && finding);
        CHECK_TEXT(finding->kind->code, "setup_failed");
        CHECK_CONTAINS(finding->message, cases[i][2]);
    }
}

static void a_setup_waits_for_a_cold_subnet(void)
{
    const struct results *results =
        simulate(STAR_WITH("'sm':{'start':'cold'}") ",'connections':{'c':{'between':['h1','h0'],'"
                                                    "setup':'cm'}}," WRITER);
    CHECK(results->verdict == VERDICT_OK && results->end_ps < PS_PER_S);
}

#define PARTITIONED STAR_WITH("'partitions':{'a':{'pkey':5,'full':'h0','limited':['h1','h2']}}")

static const struct results *write_in_partition(const char *peer, const char *keys)
{
    return simulate(PARTITIONED ",'connections':{'c':{'between':['h1','%s'],'pkey':5,%s}}," WRITER,
                    peer, keys);
}

static void m5_a_limited_member_reaches_only_full_ones(void)
{
    const struct results *results = write_in_partition("h0", "");
    CHECK(results->verdict == VERDICT_OK && !results->findings.first);
    CHECK(hca_pkey_of(end_of_first(0)) == 0x0005 && hca_pkey_of(end_of_first(1)) == 0x8005);

    results = write_in_partition("h2", "'retry_cnt':2");
    CHECK(has(results, "pkey_mismatch") && has(results, "pkey_rejected"));
    CHECK_EQUAL(host_counters(2).pkey_violations, 3);
    CHECK_EQUAL(host_counters(2).xmit_packets, 0);

    CHECK(has(write_in_partition("h0", "'at':{'h0':{'pkey':65535}}"), "pkey_rejected"));
    CHECK(has(write_in_partition("h2", "'setup':'cm'"), "setup_failed"));
    results = simulate(
        PARTITIONED TRAFFIC("'pattern':'pairs','pairs':[['h1','h2']],'connection':{'pkey':5}"));
    CHECK(has(results, "pkey_mismatch") && has(results, "pkey_rejected"));
}

static void w3_a_grh_adds_40_bytes_each_way(void)
{
    const struct results *results =
        simulate("'fabric':{'switch':{'buffer':4224},'topology':{'kind':'star','hosts':2}}" PAIR(
            "'size':4096,'count':10,'connection':{'is_global':true}"));
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    struct port_counters counters = host_counters(0);
    CHECK_EQUAL(4 * counters.xmit_words, 10 * (8 + 40 + 12 + 16 + 4096 + 4));
    CHECK_EQUAL(4 * counters.rcv_words, counters.rcv_packets * (8 + 40 + 12 + 4 + 4));
    CHECK(world_settles_with_whole_credits(simulated_world()));
}

static void a_wrong_dgid_is_dropped(void)
{
    const struct results *results = simulate(
        STAR
        ",'connections':{'c':{'between':['h1','h2'],'at':{'h1':{'dgid':'fe80::1:2'}}}}," WRITER);
    CHECK(has(results, "address_mismatch") && has(results, "wrong_peer"));
    CHECK_EQUAL(host_counters(2).xmit_packets, 0);
}

SCRIPT(t2_a_grh_fills_the_head_of_a_receive, 1)
{
    end->init.qp_type = IBTWIN_QPT_UD;
    connect_anew(end, IBTWIN_QPS_RTS);
    if (take_turn(end, B)) {
        end->sge.length = 48;
        OK(post_receive(end));
        OK(ibtwin_query_gid(end->self, 0, &end->peer->attr.ah_attr.grh.dgid));
    }
    if (take_turn(end, A)) {
        struct ibtwin_ah *ah = NULL;
        end->attr.ah_attr.is_global = true;
        end->attr.ah_attr.grh.hop_limit = 9;
        OK(ibtwin_create_ah(end->self, end->pd, &end->attr.ah_attr, &ah));
        struct ibtwin_send_wr wr = request(end, IBTWIN_WR_SEND);
        wr.ud.ah = ah;
        wr.ud.remote_qpn = ibtwin_qp_num(end->peer->qp);
        wr.ud.remote_qkey = QKEY;
        CHECK_EQUAL(outcome(end, wr), IBTWIN_WC_SUCCESS);
    }
    if (take_turn(end, B)) {
        CHECK_EQUAL(next_status(end), IBTWIN_WC_SUCCESS);
        CHECK(end->wc.wc_flags == IBTWIN_WC_GRH && holds(end, 40, 8, FILL_A));
        /* The version; BTH, DETH, payload and ICRC; the next header; the hops; both prefixes. */
        CHECK(holds(end, 0, 1, 0x60) && holds(end, 5, 1, 12 + 8 + 8 + 4) && holds(end, 6, 1, 0x1B));
        CHECK(holds(end, 7, 1, 9) && holds(end, 8, 1, 0xFE) && holds(end, 24, 1, 0xFE));
    }
}

SCRIPT(only_ud_attaches_and_must_detach_before_it_goes, 1)
{
    const union ibtwin_gid mgid = {{0xFF, 0x12}};
    uint16_t pkeys[2] = {1, 1};
    OK(ibtwin_query_pkey(end->self, 0, &pkeys[0]));
    OK(ibtwin_query_pkey(end->self, 1, &pkeys[1]));
    CHECK(pkeys[0] == 0xFFFF && pkeys[1] == 0);
    CHECK_EQUAL(ibtwin_attach_mcast(end->self, end->qp, &mgid, 0xC000), IBTWIN_EINVAL);
    end->init.qp_type = IBTWIN_QPT_UD;
    connect_anew(end, IBTWIN_QPS_RTS);
    CHECK_EQUAL(ibtwin_attach_mcast(end->self, end->qp, &mgid, 1), IBTWIN_EINVAL);
    OK(ibtwin_attach_mcast(end->self, end->qp, &mgid, 0xC000));
    CHECK_EQUAL(ibtwin_destroy_qp(end->self, end->qp), IBTWIN_EBUSY);
    OK(ibtwin_detach_mcast(end->self, end->qp, &mgid, 0xC000));
    CHECK_EQUAL(ibtwin_detach_mcast(end->self, end->qp, &mgid, 0xC000), IBTWIN_EINVAL);
    OK(ibtwin_destroy_qp(end->self, end->qp));
}

/*
 * h0 sends to the group. Hosts 1 to 6 each have two QPs, which start attached, and must each get
 * every datagram once. h7 has left.
 */
static const struct results *broadcast(const char *topology, const char *faults)
{
#define RECEIVES(qp)                                                                               \
    "{'repeat':21,'do':[{'post':'recv','qp':'" qp "','local':'m[k]','length':2048}]},"
#define GETS_20(qp)                                                                                \
    "{'poll':'" qp "','count':20},{'assert':'wc.grh && wc.byte_len == 1064'},"                     \
    "{'poll':'" qp "','timeout':'100us'},{'assert':'call.timed_out'},"
#define MEMBER                                                                                     \
    "{'each':{'k':'1..7'},'between':['h0','h{k}'],'type':'ud','at':{'h{k}':{'groups':['g']}}}"
    return simulate(
        "'hca':{'buffer':4224},'fabric':{'topology':{%s},'switch':{'buffer':4224},'multicast':{'g':"
        "{}}},'faults':[%s],"
        "'memory':{'m':{'each':{'k':'0..7'},'host':'h{k}','size':2048}},"
        "'connections':{'a':" MEMBER ",'b':" MEMBER "},"
        "'programs':{'s':{'host':'h0','steps':[{'sleep':'1s'},{'repeat':20,'do':[{'post':'send',"
        "'qp':'a[1]','group':'g','local':'m[0]','length':1024}]},{'poll':'a[1]','count':20}]},"
        "'r':{'each':{'k':'1..6'},'host':'h{k}','steps':[" RECEIVES("a[k]") RECEIVES("b[k]")
            GETS_20("a[k]")
                GETS_20("b[k]") "]},"
                                "'l':{'host':'h7','steps':[{'detach_mcast':'a[7]','group':'g'},"
                                "{'attach_mcast':'b[7]','group':'g'},{'detach_mcast':'b[7]','group'"
                                ":'g'}]}}",
        topology, faults);
}

static void every_attached_qp_gets_one_copy(void)
{
    static const char *const topologies[] = {"'kind':'star','hosts':8",
                                             "'kind':'fat_tree','radix':4",
                                             "'kind':'fat_tree','radix':4,'levels':3"};
    for (size_t i = 0; i < COUNT_OF(topologies); i++) {
        CHECK_EQUAL(broadcast(topologies[i], "")->verdict, VERDICT_OK);
        CHECK_EQUAL(host_counters(0).xmit_packets, 20);
        CHECK_EQUAL(host_counters(1).rcv_packets, 20);
        CHECK_EQUAL(host_counters(0).rcv_packets + host_counters(7).rcv_packets, 0);
        CHECK(world_settles_with_whole_credits(simulated_world()));
    }
}

/* On h0, a sends and is a member, b is only a member, and c is neither. */
static void members_on_the_senders_host_get_one_copy_from_their_adapter(void)
{
#define JOINED "{'between':['h0','h1'],'type':'ud','at':{'h0':{'groups':['g']}}}"
    static const char *const kinds[] = {"infiniband", "roce"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const struct results *results = simulate(
            "'fabric':{'kind':'%s','topology':{'kind':'star','hosts':2},'multicast':{'g':{}}},"
            "'memory':{'m':{'each':{'k':'0..0'},'host':'h0','size':2048}},"
            "'connections':{'a':" JOINED ",'b':" JOINED ",'c':{'between':['h0','h1'],'type':'ud'}},"
            "'programs':{'p':{'each':{'k':'0..0'},'host':'h0','steps':[" RECEIVES("a") RECEIVES("b")
                RECEIVES(
                    "c") "{'repeat':20,'do':[{'post':'send','qp':'a','group':'g','local':'m[0]','"
                         "length':1024}]},"
                         "{'poll':'a','count':20}," GETS_20(
                             "b") "{'poll':'a','count':20},{'poll':'a','timeout':'100us'},{'assert'"
                                  ":'call.timed_out'},"
                                  "{'poll':'c','timeout':'100us'},{'assert':'call.timed_out'}]}}",
            kinds[i]);
        CHECK_EQUAL(results->verdict, VERDICT_OK);
        CHECK_EQUAL(host_counters(0).xmit_packets, 20);
        CHECK_EQUAL(host_counters(0).rcv_packets, 0);
    }
}

static void the_tree_is_mended_whichever_spine_dies(void)
{
    CHECK_EQUAL(broadcast("'kind':'fat_tree','radix':4", "{'kill':'spine0','at':'1ms'}")->verdict,
                VERDICT_OK);
    CHECK_EQUAL(broadcast("'kind':'fat_tree','radix':4", "{'kill':'spine1','at':'1ms'}")->verdict,
                VERDICT_OK);
}

/* A throttle keeps copies waiting in the switches when one of them dies. */
static void credits_outlive_copies_that_are_discarded(void)
{
    static const char *const victims[] = {"spine0", "spine1", "leaf1", "h3"};
    uint64_t dropped = 0;
    for (size_t i = 0; i < COUNT_OF(victims); i++) {
        char faults[96];
        snprintf(faults, sizeof faults,
                 "{'throttle':'h3','to':'100Mb/s'},{'kill':'%s','at':'1000.2ms'}", victims[i]);
        dropped += broadcast("'kind':'fat_tree','radix':4", faults)->totals.dropped;
        CHECK(world_settles_with_whole_credits(simulated_world()));
    }
    CHECK(dropped > 0);
}

/* The buffers on the way hold 6 of the 20 datagrams, and the port drains one in 88 us. */
static void a_slow_member_holds_up_the_sender(void)
{
    const struct results *results =
        broadcast("'kind':'star','hosts':8", "{'throttle':'h3','to':'100Mb/s'}");
    CHECK_EQUAL(results->verdict, VERDICT_OK);
    CHECK_BETWEEN(host_counters(0).credit_wait_ps, 12 * 88 * PS_PER_US, 15 * 88 * PS_PER_US);
    CHECK(world_settles_with_whole_credits(simulated_world()));
}

int main(void)
{
    return RUN_TESTS(
        TEST(s9_attributes_cross_and_depths_are_agreed), TEST(s8_a_lost_message_costs_one_timeout),
        TEST(traffic_is_set_up_first_and_agrees_on_depths), TEST(s8_data_stands_in_for_a_lost_rtu),
        TEST(a_failed_setup_names_its_cause), TEST(a_setup_waits_for_a_cold_subnet),
        TEST(m5_a_limited_member_reaches_only_full_ones), TEST(w3_a_grh_adds_40_bytes_each_way),
        TEST(a_wrong_dgid_is_dropped), TEST(t2_a_grh_fills_the_head_of_a_receive),
        TEST(every_attached_qp_gets_one_copy),
        TEST(members_on_the_senders_host_get_one_copy_from_their_adapter),
        TEST(the_tree_is_mended_whichever_spine_dies), TEST(a_slow_member_holds_up_the_sender),
        TEST(only_ud_attaches_and_must_detach_before_it_goes),
        TEST(credits_outlive_copies_that_are_discarded));
}
