#include "tests/hca/transport/fixture.h"

#include <stdlib.h>
#include <string.h>

struct settings usual_settings(void)
{
    return (struct settings){.ack_every = UINT32_MAX,
                             .mtu_bytes = MTU,
                             .timeout = 6,
                             .timeout_factor = 1,
                             .retry_cnt = 7,
                             .rnr_retry = 7,
                             .min_rnr_timer = 1,
                             .max_rd_atomic = 4,
                             .max_dest_rd_atomic = 4};
}

static bool is_backed(uint64_t address, uint32_t bytes)
{
    return address <= MEMORY_BYTES && bytes <= MEMORY_BYTES - address;
}

static void store(struct end *end, struct placement placement)
{
    end->placed_bytes += placement.bytes;
    if (!is_backed(placement.address, placement.bytes))
        return;
    for (uint32_t i = 0; i < placement.bytes; i++)
        end->overwritten_bytes += end->memory[placement.address + i] != 0;
    memcpy(end->memory + placement.address, placement.payload, placement.bytes);
}

static bool place(struct qp *qp, enum qp_side side, const struct sge *target,
                  const struct wire_packet *packet)
{
    struct end *end = CONTAINER_OF(qp, struct end, qp);
    REQUIRE(target->bytes == packet->payload_bytes);
    if (!end->pair->settings.defer_commits) {
        store(end, (struct placement){target->address, target->bytes, packet->payload});
        return true;
    }
    REQUIRE(end->deferred_count[side] < MAX_DEFERRED);
    uint8_t *copy = malloc(target->bytes);
    REQUIRE(copy);
    memcpy(copy, packet->payload, target->bytes);
    end->deferred[side][end->deferred_count[side]++] =
        (struct placement){target->address, target->bytes, copy};
    return false;
}

static struct receive_request *take_receive(struct qp *qp)
{
    struct end *end = CONTAINER_OF(qp, struct end, qp);
    return end->receives_taken < end->receives_posted ? &end->receives[end->receives_taken++]
                                                      : NULL;
}

/* Every test thereby checks that requests complete once, in posting order (O1). */
static void collect(struct end *end)
{
    for (struct send_request *send; (send = qp_take_send_completion(&end->qp));)
        REQUIRE(send == &end->sends[end->sends_done++]);
    for (struct receive_request *receive; (receive = qp_take_receive_completion(&end->qp));)
        REQUIRE(receive == &end->receives[end->receives_done++]);
}

static void open_end(struct pair *pair, uint32_t index)
{
    const struct settings *settings = &pair->settings;
    struct end *end = &pair->ends[index];
    end->pair = pair;
    end->peer = &pair->ends[1 - index];
    end->memory = calloc(MEMORY_BYTES, 1);
    REQUIRE(end->memory);
    /* The period is prime, so that data which is out by some packets does not match. */
    for (uint32_t i = 0; i < 2 * AREA_BYTES; i++)
        end->memory[i] = (uint8_t)(1 + i * (index + 1) % 251);
    qp_init(&end->qp, &pair->device,
            &(struct qp_attributes){.sq_psn = settings->psn[index],
                                    .rq_psn = settings->psn[1 - index],
                                    .path_mtu = settings->mtu_bytes,
                                    .timeout = settings->timeout,
                                    .retry_cnt = settings->retry_cnt,
                                    .rnr_retry = settings->rnr_retry,
                                    .min_rnr_timer = settings->min_rnr_timer,
                                    .max_rd_atomic = settings->max_rd_atomic,
                                    .max_dest_rd_atomic = settings->max_dest_rd_atomic});
}

struct pair *pair_open(struct settings settings)
{
    struct pair *pair = calloc(1, sizeof *pair);
    REQUIRE(pair);
    pair->settings = settings;
    pair->device = (struct qp_device){.ack_every = settings.ack_every,
                                      .min_timeout = settings.min_timeout,
                                      .timeout_factor = settings.timeout_factor,
                                      .place = place,
                                      .take_receive = take_receive};
    pair->a = &pair->ends[0];
    pair->b = &pair->ends[1];
    open_end(pair, 0);
    open_end(pair, 1);
    return pair;
}

void pair_close(struct pair *pair)
{
    for (struct end *end = pair->a; end <= pair->b; end++) {
        while (commit(end, QP_REQUESTER) || commit(end, QP_RESPONDER))
            continue;
        qp_free(&end->qp);
        free(end->memory);
    }
    free(pair);
}

void move_clock(struct pair *pair, uint64_t now_ps)
{
    REQUIRE(now_ps >= pair->now_ps && now_ps != TRANSPORT_NEVER);
    pair->now_ps = now_ps;
    for (struct end *end = pair->a; end <= pair->b; end++) {
        qp_expire(&end->qp, now_ps);
        collect(end);
    }
}

uint64_t source_address(uint32_t n)
{
    return 7 * (uint64_t)n;
}

uint64_t landing_address(uint32_t n)
{
    return (2 + 2 * (uint64_t)n) * AREA_BYTES;
}

uint64_t fetch_address(uint32_t n)
{
    return landing_address(n) + AREA_BYTES;
}

bool holds_copy(const struct end *end, uint64_t address, const struct end *origin, uint32_t n,
                uint32_t bytes)
{
    return memcmp(end->memory + address, origin->memory + source_address(n), bytes) == 0 &&
           (bytes == AREA_BYTES || end->memory[address + bytes] == 0);
}

static void post_request(struct end *end, enum wr_opcode opcode, uint64_t local_address,
                         uint64_t remote_address, uint32_t bytes)
{
    REQUIRE(end->sends_posted < MAX_REQUESTS);
    struct send_request *request = &end->sends[end->sends_posted++];
    *request = (struct send_request){.opcode = opcode,
                                     .local = {.address = local_address, .bytes = bytes},
                                     .remote_address = remote_address};
    qp_post_send(&end->qp, request);
    collect(end);
}

void post_read_from(struct end *end, uint64_t remote_address, uint32_t bytes)
{
    post_request(end, WR_RDMA_READ, fetch_address(end->sends_posted), remote_address, bytes);
}

void post(struct end *end, enum wr_opcode opcode, uint32_t bytes)
{
    uint32_t n = end->sends_posted;
    if (opcode == WR_RDMA_READ)
        post_read_from(end, source_address(n), bytes);
    else
        post_request(end, opcode, source_address(n), landing_address(n), bytes);
}

void post_receive(struct end *end, uint32_t n, uint32_t bytes)
{
    REQUIRE(end->receives_posted < MAX_REQUESTS);
    end->receives[end->receives_posted++] =
        (struct receive_request){.local = {.address = landing_address(n), .bytes = bytes}};
}

int32_t send_status(const struct end *end, uint32_t n)
{
    return n < end->sends_done ? (int32_t)end->sends[n].status : PENDING;
}

int32_t receive_status(const struct end *end, uint32_t n)
{
    return n < end->receives_done ? (int32_t)end->receives[n].status : PENDING;
}

uint32_t received_bytes(const struct end *end, uint32_t n)
{
    return end->receives[n].byte_len;
}

bool has_failed(const struct end *end)
{
    return end->qp.state == QP_ERR;
}

bool offers(const struct end *end, enum qp_side side)
{
    return qp_offer(&end->qp, side) != QP_OFFERS_NOTHING;
}

enum qp_wait waits_for(const struct end *end)
{
    return qp_wait(&end->qp);
}

uint64_t deadline_ps(const struct end *end)
{
    return qp_deadline_ps(&end->qp);
}

struct packet pull(struct end *end, enum qp_side side)
{
    REQUIRE(offers(end, side));
    struct packet packet = {0};
    struct qp_outgoing outgoing = qp_pull(&end->qp, side, &packet.head);
    REQUIRE(outgoing.source.bytes == packet.head.payload_bytes);
    REQUIRE(outgoing.source.bytes <= end->pair->settings.mtu_bytes);
    packet.resent = outgoing.resent;
    if (is_backed(outgoing.source.address, outgoing.source.bytes))
        memcpy(packet.payload, end->memory + outgoing.source.address, outgoing.source.bytes);
    return packet;
}

void leave(struct end *end, const struct packet *packet)
{
    qp_packet_left(&end->qp, &packet->head, end->pair->now_ps);
    collect(end);
}

void deliver(struct end *end, struct packet packet)
{
    packet.head.payload = packet.payload;
    REQUIRE(qp_receive(&end->qp, &packet.head, end->pair->now_ps));
    collect(end);
}

bool commit(struct end *end, enum qp_side side)
{
    if (!end->deferred_count[side])
        return false;
    struct placement *queue = end->deferred[side];
    store(end, queue[0]);
    free(queue[0].payload);
    memmove(queue, queue + 1, --end->deferred_count[side] * sizeof *queue);
    qp_committed(&end->qp, side);
    collect(end);
    return true;
}

struct packet emit(struct end *end, enum qp_side side)
{
    struct packet packet = pull(end, side);
    leave(end, &packet);
    return packet;
}

struct packet pass(struct end *end, enum qp_side side)
{
    struct packet packet = emit(end, side);
    deliver(end->peer, packet);
    return packet;
}

uint32_t lose_all(struct end *end, enum qp_side side)
{
    uint32_t count = 0;
    for (; offers(end, side); count++)
        emit(end, side);
    return count;
}

uint32_t pass_all(struct end *end, enum qp_side side)
{
    uint32_t count = 0;
    for (; offers(end, side); count++)
        pass(end, side);
    return count;
}

void settle(struct pair *pair)
{
    while (pass_all(pair->a, QP_REQUESTER) || pass_all(pair->b, QP_RESPONDER) ||
           pass_all(pair->b, QP_REQUESTER) || pass_all(pair->a, QP_RESPONDER))
        continue;
}

void forge(struct end *end, struct wire_packet head)
{
    deliver(end, (struct packet){.head = head});
}

void forge_acknowledge(struct end *end, uint8_t syndrome, uint32_t psn)
{
    forge(end, (struct wire_packet){.opcode = WIRE_ACKNOWLEDGE, .syndrome = syndrome, .psn = psn});
}
