/* The core's rules are tested beside it. These are of what the public interface adds. */
#include <string.h>

#include "ibtwin/transport.h"
#include "tests/support/check.h"

enum {
    KEY = 9,
    QKEY = 5,
    MTU = 256,
    BYTES = 1000,
};

struct link {
    struct ibtwin_transport_codec *codec;
    struct ibtwin_transport_qp *a, *b;
    uint8_t region[BYTES], buffer[BYTES];
    bool is_key_dead;
};

static void *find_memory(void *context, uint32_t rkey, uint64_t address, uint32_t bytes,
                         uint32_t right)
{
    (void)right;
    struct link *link = context;
    bool is_allowed =
        rkey == KEY && !link->is_key_dead && address <= BYTES && bytes <= BYTES - address;
    return is_allowed ? link->region + address : NULL;
}

static bool invalidate(void *context, uint32_t rkey)
{
    return ((struct link *)context)->is_key_dead = rkey == KEY;
}

static struct ibtwin_transport_attr attr_towards(uint32_t peer)
{
    return (struct ibtwin_transport_attr){.dest_qp_num = peer,
                                          .qkey = QKEY,
                                          .qp_access_flags = IBTWIN_ACCESS_REMOTE_READ |
                                                             IBTWIN_ACCESS_REMOTE_WRITE |
                                                             IBTWIN_ACCESS_REMOTE_ATOMIC,
                                          .path_mtu = MTU,
                                          .timeout = 10,
                                          .max_rd_atomic = 4,
                                          .max_dest_rd_atomic = 4};
}

static void open_link(struct link *link, enum ibtwin_qp_type type)
{
    *link = (struct link){0};
    REQUIRE(ibtwin_transport_create_codec(&link->codec) == IBTWIN_OK);
    for (uint32_t number = 1; number <= 2; number++) {
        struct ibtwin_transport_qp **qp = number == 1 ? &link->a : &link->b;
        struct ibtwin_transport_init_attr init = {
            type, number, .context = link, .find_memory = find_memory, .invalidate = invalidate};
        struct ibtwin_transport_attr attr = attr_towards(3 - number);
        REQUIRE(ibtwin_transport_create_qp(&init, qp) == IBTWIN_OK);
        REQUIRE(ibtwin_transport_modify_qp(*qp, IBTWIN_QPS_RTS, &attr) == IBTWIN_OK);
    }
    for (uint32_t i = 0; i < BYTES; i++)
        link->region[i] = (uint8_t)(i % 251);
}

static void close_link(struct link *link)
{
    ibtwin_transport_destroy_qp(link->a);
    ibtwin_transport_destroy_qp(link->b);
    ibtwin_transport_destroy_codec(link->codec);
}

/* As bytes, from LID 7, and with a GRH whose hop limit is 3. */
static bool carry(struct link *link, struct ibtwin_transport_qp *from,
                  struct ibtwin_transport_qp *to)
{
    struct ibtwin_transport_packet packet;
    if (!ibtwin_transport_transmit(from, 0, &packet))
        return false;
    packet.slid = 7;
    packet.has_grh = true;
    packet.grh.hop_limit = 3;
    uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES];
    size_t size = 0;
    REQUIRE(ibtwin_transport_encode(link->codec, &packet, bytes, &size) == IBTWIN_OK);
    REQUIRE(ibtwin_transport_decode(link->codec, bytes, size, &packet) == IBTWIN_TRANSPORT_SOUND);
    return CHECK_EQUAL(ibtwin_transport_receive(to, 0, &packet), IBTWIN_OK);
}

static struct ibtwin_wc polled(struct ibtwin_transport_qp *qp)
{
    struct ibtwin_wc wc;
    REQUIRE(ibtwin_transport_poll(qp, &wc));
    return wc;
}

static struct ibtwin_wc perform(struct link *link, struct ibtwin_transport_send_wr wr)
{
    wr.send_flags |= IBTWIN_SEND_SIGNALED;
    wr.rkey = KEY;
    REQUIRE(ibtwin_transport_post_send(link->a, &wr) == IBTWIN_OK);
    while (carry(link, link->a, link->b) || carry(link, link->b, link->a))
        continue;
    return polled(link->a);
}

#define PERFORM(link, operation, ...)                                                              \
    perform(link, (struct ibtwin_transport_send_wr){.opcode = IBTWIN_WR_##operation, __VA_ARGS__})

static void reads_and_atomics_reach_the_users_memory(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_RC);
    struct ibtwin_wc wc =
        PERFORM(&link, RDMA_READ, .wr_id = 4, .buffer = link.buffer, .length = BYTES);
    CHECK(wc.wr_id == 4 && wc.opcode == IBTWIN_WC_RDMA_READ && wc.byte_len == BYTES);
    CHECK(memcmp(link.buffer, link.region, BYTES) == 0);
    /* The word at 8 is 0x0f0e0d0c0b0a0908. */
    PERFORM(&link, ATOMIC_FETCH_AND_ADD, .buffer = link.buffer, .length = 8, .remote_addr = 8,
            .compare_add = 0x100);
    CHECK(link.buffer[1] == 9 && link.region[9] == 10);
    PERFORM(&link, ATOMIC_CMP_AND_SWP, .buffer = link.buffer, .length = 8, .remote_addr = 8,
            .compare_add = 1, .swap = 2);
    CHECK_EQUAL(link.region[8], 8);
    PERFORM(&link, ATOMIC_CMP_AND_SWP, .buffer = link.buffer, .length = 8, .remote_addr = 8,
            .compare_add = UINT64_C(0x0f0e0d0c0b0a0a08), .swap = 2);
    CHECK(link.region[8] == 2 && link.region[15] == 0);
    close_link(&link);
}

static void a_dead_key_fails_a_write_and_flushes_the_receives(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_RC);
    for (uint64_t id = 1; id <= 3; id++)
        CHECK_EQUAL(ibtwin_transport_post_recv(link.b, id, link.buffer, BYTES), IBTWIN_OK);
    PERFORM(&link, RDMA_WRITE_WITH_IMM, .imm_data = 77);
    struct ibtwin_wc wc = polled(link.b);
    CHECK(wc.opcode == IBTWIN_WC_RECV_RDMA_WITH_IMM && wc.imm_data == 77);
    PERFORM(&link, SEND_WITH_INV, .buffer = link.region, .length = 600, .invalidate_rkey = KEY);
    wc = polled(link.b);
    CHECK(wc.byte_len == 600 && wc.wc_flags == IBTWIN_WC_WITH_INV && wc.invalidated_rkey == KEY);
    CHECK(memcmp(link.buffer, link.region, 600) == 0);
    CHECK_EQUAL(PERFORM(&link, RDMA_WRITE, .buffer = link.buffer, .length = 1).status,
                IBTWIN_WC_REM_ACCESS_ERR);
    wc = polled(link.b);
    CHECK(wc.wr_id == 3 && wc.status == IBTWIN_WC_WR_FLUSH_ERR);
    enum ibtwin_event_type event;
    CHECK(ibtwin_transport_get_event(link.b, &event) && event == IBTWIN_EVENT_QP_ACCESS_ERR);
    CHECK_EQUAL(ibtwin_transport_qp_state(link.b), IBTWIN_QPS_ERR);
    close_link(&link);
}

static void a_datagram_lands_behind_its_grh(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_UD);
    CHECK_EQUAL(ibtwin_transport_post_recv(link.b, 1, link.buffer, BYTES), IBTWIN_OK);
    CHECK_EQUAL(PERFORM(&link, SEND, .buffer = link.region, .length = 100, .remote_qpn = 2,
                        .remote_qkey = QKEY)
                    .status,
                IBTWIN_WC_SUCCESS);
    struct ibtwin_wc wc = polled(link.b);
    CHECK(wc.byte_len == 140 && wc.src_qp == 1 && wc.slid == 7 && wc.wc_flags == IBTWIN_WC_GRH);
    CHECK(link.buffer[7] == 3 && memcmp(link.buffer + 40, link.region, 100) == 0);
    close_link(&link);
}

static void a_failed_send_queue_is_flushed_before_it_goes_on(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_UC);
    struct ibtwin_transport_attr attr = attr_towards(2);
    struct ibtwin_transport_send_wr read = {.opcode = IBTWIN_WR_RDMA_READ};
    ibtwin_transport_post_send(link.a, &read);
    CHECK_EQUAL(perform(&link, read).status, IBTWIN_WC_LOC_QP_OP_ERR);
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RTS, &attr), IBTWIN_EINVAL);
    CHECK_EQUAL(polled(link.a).status, IBTWIN_WC_WR_FLUSH_ERR);
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RTS, &attr), IBTWIN_OK);
    CHECK_EQUAL(PERFORM(&link, RDMA_WRITE, .buffer = link.buffer, .length = 600).status,
                IBTWIN_WC_SUCCESS);
    CHECK(link.region[599] == 0 && link.region[600] == 600 % 251);
    close_link(&link);
}

/* timeout 10 is 4.096 us times 1,024, and retry_cnt is 0. */
static void an_unsignaled_send_is_reported_when_its_timer_fails_it(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_RC);
    struct ibtwin_transport_send_wr wr = {.wr_id = 1, .opcode = IBTWIN_WR_RDMA_WRITE};
    ibtwin_transport_post_send(link.a, &wr);
    wr.wr_id = 2;
    CHECK_EQUAL(perform(&link, wr).wr_id, 2);
    CHECK_EQUAL(ibtwin_transport_deadline_ps(link.a), IBTWIN_NO_TIMEOUT);
    ibtwin_transport_post_send(link.a, &wr);
    struct ibtwin_transport_packet lost;
    CHECK(ibtwin_transport_transmit(link.a, 50, &lost));
    uint64_t due_ps = 50 + 4096 * IBTWIN_NS * 1024;
    CHECK_EQUAL(ibtwin_transport_deadline_ps(link.a), due_ps);
    ibtwin_transport_expire(link.a, due_ps - 1);
    CHECK_EQUAL(ibtwin_transport_qp_state(link.a), IBTWIN_QPS_RTS);
    ibtwin_transport_expire(link.a, due_ps);
    CHECK_EQUAL(polled(link.a).status, IBTWIN_WC_RETRY_EXC_ERR);
    close_link(&link);
}

static void what_would_break_the_core_is_refused(void)
{
    struct link link;
    open_link(&link, IBTWIN_QPT_RC);
    struct ibtwin_transport_attr attr = attr_towards(2);
    struct ibtwin_transport_send_wr wr = {.opcode = IBTWIN_WR_SEND, .length = 1};
    CHECK_EQUAL(ibtwin_transport_post_send(link.a, &wr), IBTWIN_EINVAL);
    wr.buffer = link.buffer;
    CHECK_EQUAL(ibtwin_transport_post_send(link.a, &wr), IBTWIN_OK);
    CHECK_EQUAL(ibtwin_transport_post_recv(link.a, 1, NULL, 0), IBTWIN_OK);
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RTR, &attr), IBTWIN_EINVAL);
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_SQE, &attr), IBTWIN_EINVAL);
    attr.path_mtu = 2 * MTU;
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RTS, &attr), IBTWIN_EINVAL);
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RESET, NULL), IBTWIN_OK);
    CHECK_EQUAL(ibtwin_transport_post_send(link.a, &wr), IBTWIN_EINVAL);
    attr.path_mtu = 1500;
    CHECK_EQUAL(ibtwin_transport_modify_qp(link.a, IBTWIN_QPS_RTS, &attr), IBTWIN_EINVAL);
    struct ibtwin_transport_packet packet = {.dest_qp = 2, .payload_bytes = 4};
    CHECK_EQUAL(ibtwin_transport_receive(link.a, 0, &packet), IBTWIN_ENOENT);
    CHECK_EQUAL(ibtwin_transport_receive(link.b, 0, &packet), IBTWIN_EINVAL);
    close_link(&link);
}

/* Under the sanitizers, this also shows that no packet reaches past a buffer. */
static void forged_packets_write_nothing_without_a_key_or_a_receive(void)
{
    for (uint64_t seed = 1; seed <= test_seed_count(300); seed++) {
        uint64_t state = seed;
        struct link link;
        open_link(&link, (enum ibtwin_qp_type)(IBTWIN_QPT_RC + seed % 3));
        uint8_t payload[MTU];
        memset(payload, 1, sizeof payload);
        ibtwin_transport_post_recv(link.b, 1, link.buffer, MTU);
        for (uint32_t psn = 0; psn < 8; psn++) {
            struct ibtwin_transport_packet packet = {
                .opcode = (uint8_t)test_random(&state, 0x80),
                .dest_qp = 2,
                .psn = (uint32_t)test_random(&state, 2),
                .rkey = KEY + 1,
                .dma_bytes = (uint32_t)test_random(&state, 3) * MTU,
                .qkey = QKEY,
                .payload_bytes = (uint16_t)(test_random(&state, 3) * MTU / 2),
                .payload = payload};
            CHECK_EQUAL(ibtwin_transport_receive(link.b, 0, &packet), IBTWIN_OK);
            while (ibtwin_transport_transmit(link.b, 0, &packet))
                CHECK_EQUAL(packet.payload_bytes, 0);
        }
        CHECK(link.region[0] == 0 && link.buffer[MTU] == 0);
        close_link(&link);
    }
}

static void a_packet_survives_roce_framing(void)
{
    struct ibtwin_transport_codec *codec;
    REQUIRE(ibtwin_transport_create_codec(&codec) == IBTWIN_OK);
    struct ibtwin_transport_packet packet = {.opcode = 0x0A, .psn = 5, .payload_bytes = 3};
    const struct ibtwin_transport_roce_headers sent = {
        {1}, {2}, .tos = 3, .ttl = 4, .ip_id = 5, .source_ip = 6, .dest_ip = 7, .source_port = 8};
    uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES];
    size_t size = 0;
    CHECK_EQUAL(ibtwin_transport_encode_roce(codec, &packet, &sent, bytes, &size), IBTWIN_EINVAL);
    packet.payload = (uint8_t[]){7, 8, 9};
    CHECK_EQUAL(ibtwin_transport_encode_roce(codec, &packet, &sent, bytes, &size), IBTWIN_OK);
    CHECK_EQUAL(size, 14 + 20 + 8 + 12 + 16 + 4 + 4);
    struct ibtwin_transport_roce_headers got = {0};
    CHECK_EQUAL(ibtwin_transport_decode_roce(codec, bytes, size, &packet, &got),
                IBTWIN_TRANSPORT_SOUND);
    CHECK(packet.psn == 5 && packet.payload == bytes + 70 && packet.payload[2] == 9);
    CHECK(got.dest_mac[0] == 1 && got.source_mac[0] == 2 && got.tos == 3 && got.ttl == 4);
    CHECK(got.ip_id == 5 && got.source_ip == 6 && got.dest_ip == 7 && got.source_port == 8);
    bytes[70]++;
    CHECK_EQUAL(ibtwin_transport_decode_roce(codec, bytes, size, &packet, &got),
                IBTWIN_TRANSPORT_BAD_ICRC);
    ibtwin_transport_destroy_codec(codec);
}

int main(void)
{
    return RUN_TESTS(TEST(a_packet_survives_roce_framing),
                     TEST(reads_and_atomics_reach_the_users_memory),
                     TEST(a_dead_key_fails_a_write_and_flushes_the_receives),
                     TEST(a_datagram_lands_behind_its_grh),
                     TEST(a_failed_send_queue_is_flushed_before_it_goes_on),
                     TEST(an_unsignaled_send_is_reported_when_its_timer_fails_it),
                     TEST(what_would_break_the_core_is_refused),
                     TEST(forged_packets_write_nothing_without_a_key_or_a_receive));
}
