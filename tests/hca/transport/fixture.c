#include "tests/hca/transport/fixture.h"

#include <stdlib.h>
#include <string.h>

struct settings usual_settings(void)
{
    return (struct settings){.service = WIRE_RC,
                             .first_qp_num = FIRST_QP_NUM,
                             .ack_every = UINT32_MAX,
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

static struct end *end_of(struct qp *qp)
{
    return CONTAINER_OF(qp, struct end, qp);
}

static uint64_t address_of(const struct end *end, const struct qp_span *span)
{
    if (!span->send && !span->receive)
        return span->address;
    REQUIRE(span->address + span->bytes <= (span->send ? span->send->bytes : span->receive->bytes));
    return span->address + (span->send ? end->send_addresses[span->send - end->sends]
                                       : end->receive_addresses[span->receive - end->receives]);
}

uint64_t word_at(const struct end *end, uint64_t address)
{
    uint64_t word = 0;
    for (uint32_t i = 0; i < WIRE_ATOMIC_BYTES; i++)
        word |= (uint64_t)end->memory[address + i] << 8 * i;
    return word;
}

static uint64_t apply_atomic(struct end *end, const struct wire_packet *request)
{
    end->atomics++;
    if (!is_backed(request->virtual_address, WIRE_ATOMIC_BYTES))
        return 0;
    uint64_t original = word_at(end, request->virtual_address);
    uint64_t word = original + request->swap_add;
    if (wire_operation(request->opcode) == WIRE_COMPARE_SWAP)
        word = original == request->compare ? request->swap_add : original;
    for (uint32_t i = 0; i < WIRE_ATOMIC_BYTES; i++)
        end->memory[request->virtual_address + i] = (uint8_t)(word >> 8 * i);
    return original;
}

static void store(struct end *end, uint64_t address, const uint8_t *payload, uint32_t bytes)
{
    end->placed_bytes += bytes;
    if (!is_backed(address, bytes))
        return;
    for (uint32_t i = 0; i < bytes; i++)
        end->overwritten_bytes += end->memory[address + i] != 0;
    memcpy(end->memory + address, payload, bytes);
}

static struct placement *defer(struct end *end, enum qp_side side)
{
    REQUIRE(end->deferred_count[side] < MAX_DEFERRED);
    return &end->deferred[side][end->deferred_count[side]++];
}

static bool place(struct qp *qp, enum qp_side side, const struct qp_span *target,
                  const uint8_t *bytes)
{
    struct end *end = end_of(qp);
    REQUIRE(target->bytes && target->bytes <= end->attributes.path_mtu);
    uint64_t address = address_of(end, target);
    if (!end->pair->settings.defer_commits) {
        store(end, address, bytes, target->bytes);
        return true;
    }
    struct placement *placement = defer(end, side);
    *placement = (struct placement){
        .address = address, .bytes = target->bytes, .payload = malloc(target->bytes)};
    REQUIRE(placement->payload);
    memcpy(placement->payload, bytes, target->bytes);
    return false;
}

static bool execute_atomic(struct qp *qp, const struct wire_packet *request, uint64_t *original)
{
    struct end *end = end_of(qp);
    if (end->pair->settings.defer_commits)
        *defer(end, QP_RESPONDER) = (struct placement){.atomic = *request};
    else
        *original = apply_atomic(end, request);
    return !end->pair->settings.defer_commits;
}

static bool permits(struct qp *qp, const struct qp_span *span, enum qp_access access)
{
    const struct end *end = end_of(qp);
    REQUIRE(span->bytes);
    REQUIRE((access <= QP_LOCAL_WRITE) == (span->send || span->receive));
    if (span->send)
        return !end->bad_send_keys[span->send - end->sends];
    if (span->receive)
        return !end->bad_receive_keys[span->receive - end->receives];
    return span->rkey != BAD_KEY && !end->remote_keys_are_dead;
}

static struct receive_request *take_receive(struct qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    (void)packet;
    struct end *end = end_of(qp);
    if (end->receives_taken == end->receives_posted ||
        end->receives[end->receives_taken].bytes < least_bytes)
        return NULL;
    return &end->receives[end->receives_taken++];
}

static uint32_t count_receives(const struct qp *qp)
{
    const struct end *end = CONST_CONTAINER_OF(qp, struct end, qp);
    return end->pair->settings.uses_credits
               ? end->receives_posted - end->receives_taken + end->extra_receives
               : RECEIVES_UNLIMITED;
}

static bool execute_local(struct qp *qp, const struct send_request *request)
{
    end_of(qp)->local_operations++;
    return request->rkey != BAD_KEY;
}

static bool invalidate(struct qp *qp, uint32_t rkey)
{
    end_of(qp)->invalidations++;
    return rkey != BAD_KEY;
}

static struct wire_packet *keep(struct qp *qp, const struct wire_packet *packet)
{
    (void)qp;
    struct packet *copy = malloc(sizeof *copy);
    REQUIRE(copy);
    *copy = *CONST_CONTAINER_OF(packet, struct packet, head);
    copy->head.payload = copy->payload;
    return &copy->head;
}

static void discard(struct qp *qp, struct wire_packet *kept)
{
    (void)qp;
    free(CONTAINER_OF(kept, struct packet, head));
}

/* Every test thereby checks that requests complete once, in posting order (O1). */
static void collect(struct end *end)
{
    for (struct send_request *send; (send = qp_take_send_completion(&end->qp));)
        REQUIRE(send == &end->sends[end->sends_done++]);
    for (struct receive_request *receive; (receive = qp_take_receive_completion(&end->qp));)
        REQUIRE(receive == &end->receives[end->receives_done++]);
    for (enum qp_event event; (event = qp_take_event(&end->qp)); end->event_count++)
        end->last_event = event;
}

static struct ee_context *find_context(struct qp *qp, const struct wire_packet *packet)
{
    (void)packet;
    return end_of(qp)->context;
}

/* The fixture asks each QP for packets anyway, and collects after its next call. */
static void wake(struct qp *qp)
{
    end_of(qp)->wakes++;
}

void move_to(struct end *end, enum qp_state state)
{
    if (state != QP_RESET) {
        qp_modify(&end->qp, &end->attributes, state);
        collect(end);
        return;
    }
    struct qp_leftovers leftovers = qp_reset(&end->qp);
    uint32_t sends = end->sends_done, receives = end->receives_done;
    for (const struct send_request *send = leftovers.sends; send; send = send->next)
        REQUIRE(send == &end->sends[sends++]);
    for (const struct receive_request *receive = leftovers.receives; receive;
         receive = receive->next)
        REQUIRE(receive == &end->receives[receives++]);
    REQUIRE(sends == end->sends_posted && receives == end->receives_taken);
    end->sends_posted = end->sends_done;
    end->receives_posted = end->receives_taken = end->receives_done;
}

static void open_end(struct pair *pair, uint32_t index)
{
    const struct settings *settings = &pair->settings;
    struct end *end = &pair->ends[index];
    end->pair = pair;
    end->context = &end->own_context;
    end->peer = &pair->ends[1 - index];
    end->memory = calloc(MEMORY_BYTES, 1);
    REQUIRE(end->memory);
    /* The period is prime, so that data which is out by some packets does not match. */
    for (uint32_t i = 0; i < 2 * AREA_BYTES; i++)
        end->memory[i] = (uint8_t)(1 + i * (index + 1) % 251);
    end->attributes =
        (struct qp_attributes){.dest_qp_num = settings->first_qp_num + 1 - index,
                               .qkey = QKEY,
                               .access = QP_REMOTE_READ | QP_REMOTE_WRITE | QP_REMOTE_ATOMIC,
                               .ignores_credits = !settings->uses_credits,
                               .tells_of_drain = true,
                               .is_selective = settings->is_selective[index],
                               .out_of_order = settings->reorder_window > 0,
                               .sq_psn = settings->psn[index],
                               .rq_psn = settings->psn[1 - index],
                               .path_mtu = settings->mtu_bytes,
                               .timeout = settings->timeout,
                               .retry_cnt = settings->retry_cnt,
                               .rnr_retry = settings->rnr_retry,
                               .min_rnr_timer = settings->min_rnr_timer,
                               .max_rd_atomic = settings->max_rd_atomic,
                               .max_dest_rd_atomic = settings->max_dest_rd_atomic};
    qp_init(&end->qp, &pair->device, settings->service, settings->first_qp_num + index);
    move_to(end, QP_RTS);
}

struct pair *pair_open(struct settings settings)
{
    struct pair *pair = calloc(1, sizeof *pair);
    REQUIRE(pair);
    pair->settings = settings;
    pair->device = (struct qp_device){.ack_every = settings.ack_every,
                                      .min_timeout = settings.min_timeout,
                                      .timeout_factor = settings.timeout_factor,
                                      .advertise_credits_every = settings.advertise_credits_every,
                                      .permits = permits,
                                      .execute_atomic = execute_atomic,
                                      .count_receives = count_receives,
                                      .execute_local = execute_local,
                                      .invalidate = invalidate,
                                      .place = place,
                                      .keep = keep,
                                      .find_context = find_context,
                                      .wake = wake,
                                      .discard = discard,
                                      .reorder_window = settings.reorder_window,
                                      .take_receive = take_receive};
    pair->a = &pair->ends[0];
    pair->b = &pair->ends[1];
    open_end(pair, 0);
    open_end(pair, 1);
    return pair;
}

struct pair *pair_open_beside(const struct pair *other, struct settings settings)
{
    settings.first_qp_num = other->settings.first_qp_num + 2;
    struct pair *pair = pair_open(settings);
    pair->a->context = other->a->context;
    pair->b->context = other->b->context;
    return pair;
}

void pair_close(struct pair *pair)
{
    for (struct end *end = pair->a; end <= pair->b; end++) {
        while (commit(end, QP_REQUESTER) || commit(end, QP_RESPONDER))
            continue;
        move_to(end, QP_RESET);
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

void post_request(struct end *end, struct send_request request)
{
    REQUIRE(end->sends_posted < MAX_REQUESTS);
    uint32_t n = end->sends_posted++;
    bool fetches = wr_traits(&request) & WR_IS_ANSWERED;
    end->send_addresses[n] = fetches ? fetch_address(n) : source_address(n);
    if (!request.remote_address && wr_traits(&request) & WR_IS_ATOMIC)
        request.remote_address = COUNTER_ADDRESS;
    else if (!request.remote_address)
        request.remote_address = fetches ? source_address(n) : landing_address(n);
    if (end->qp.service == WIRE_RD) {
        request.context = end->context;
        request.remote_qp = end->peer->qp.number;
        request.remote_qkey = request.remote_qkey ? request.remote_qkey : QKEY;
    }
    end->sends[n] = request;
    qp_post_send(&end->qp, &end->sends[n]);
    collect(end);
}

void post_read_from(struct end *end, uint64_t remote_address, uint32_t bytes)
{
    post_request(end, (struct send_request){.opcode = WR_RDMA_READ,
                                            .bytes = bytes,
                                            .remote_address = remote_address});
}

void post(struct end *end, enum wr_opcode opcode, uint32_t bytes)
{
    post_request(end, (struct send_request){
                          .opcode = opcode, .bytes = bytes, .swap_add = 1, .remote_qkey = QKEY});
}

void post_receive(struct end *end, uint32_t n, uint32_t bytes)
{
    REQUIRE(end->receives_posted < MAX_REQUESTS);
    end->receive_addresses[end->receives_posted] = landing_address(n);
    end->receives[end->receives_posted++] = (struct receive_request){.bytes = bytes};
    qp_receives_posted(&end->qp, 1);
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
    if (packet.head.payload)
        memcpy(packet.payload, packet.head.payload, packet.head.payload_bytes);
    else
        REQUIRE(outgoing.source.bytes == packet.head.payload_bytes);
    REQUIRE(outgoing.source.bytes <= end->pair->settings.mtu_bytes);
    packet.resent = outgoing.resent;
    packet.is_void = outgoing.is_void;
    uint64_t address = address_of(end, &outgoing.source);
    if (is_backed(address, outgoing.source.bytes))
        memcpy(packet.payload, end->memory + address, outgoing.source.bytes);
    collect(end);
    return packet;
}

void leave(struct end *end, const struct packet *packet)
{
    if (packet->is_void)
        return;
    qp_packet_left(&end->qp, &packet->head, end->pair->now_ps);
    if (!wire_is_reliable(end->qp.service))
        qp_packet_gone(&end->qp, packet->head.psn, end->pair->now_ps);
    collect(end);
}

void deliver(struct end *end, struct packet packet)
{
    if (packet.is_void)
        return;
    packet.head.payload = packet.payload;
    REQUIRE(qp_receive(&end->qp, &packet.head, end->pair->now_ps));
    for (struct wire_packet *kept; (kept = qp_take_kept(&end->qp)); discard(&end->qp, kept))
        REQUIRE(qp_receive(&end->qp, kept, end->pair->now_ps));
    collect(end);
}

bool commit(struct end *end, enum qp_side side)
{
    if (!end->deferred_count[side])
        return false;
    struct placement *queue = end->deferred[side];
    uint64_t original = 0;
    if (queue->payload)
        store(end, queue->address, queue->payload, queue->bytes);
    else
        original = apply_atomic(end, &queue->atomic);
    free(queue[0].payload);
    memmove(queue, queue + 1, --end->deferred_count[side] * sizeof *queue);
    qp_committed(&end->qp, side, original);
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
