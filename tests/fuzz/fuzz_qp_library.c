/*
 * Two QPs of ibtwin/transport.h, and a wire that loses, repeats, reorders and rewrites packets.
 * Each buffer is a block of its own that is freed on completion, so the sanitizer sees any stray
 * access.
 */
#include <stdlib.h>
#include <string.h>

#include "ibtwin/transport.h"
#include "tests/fuzz/harness.h"

enum {
    MTU = 256,
    MAX_REQUESTS = 32,
    WIRE_SLOTS = 4,
    REGION_BYTES = 8 * MTU,
    KEY_COUNT = 3,
    READ_ONLY_KEY = 1,
    GRH_BYTES = 40,
    MAX_DRAIN_STEPS = 100000,
};

struct queue {
    struct request {
        uint8_t *buffer;
        uint32_t bytes;
        bool is_signaled;
    } requests[MAX_REQUESTS];
    uint32_t posted, done;
};

struct end {
    struct ibtwin_transport_qp *qp;
    struct ibtwin_transport_attr attr;
    struct queue sends, receives;
    uint8_t *regions[KEY_COUNT]; /* by key; NULL once it is invalidated */
};

struct frame {
    size_t size;
    uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES];
};

struct session {
    struct input input;
    struct end ends[2];
    struct frame wire[WIRE_SLOTS];
    uint64_t now_ps;
};

static struct ibtwin_transport_codec *codec;

static uint32_t draw(struct session *session, uint64_t limit)
{
    return (uint32_t)input_draw(&session->input, limit);
}

static uint32_t draw_length(struct session *session)
{
    static const uint32_t lengths[] = {8,       0,       1,       MTU - 1,     MTU,
                                       MTU + 1, 2 * MTU, 3 * MTU, 5 * MTU + 3, REGION_BYTES};
    return lengths[draw(session, COUNT_OF(lengths))];
}

static void *find_memory(void *context, uint32_t rkey, uint64_t address, uint32_t bytes,
                         uint32_t right)
{
    const struct end *end = context;
    if (rkey >= KEY_COUNT || !end->regions[rkey] || address > REGION_BYTES ||
        bytes > REGION_BYTES - address ||
        (rkey == READ_ONLY_KEY && right != IBTWIN_ACCESS_REMOTE_READ))
        return NULL;
    return end->regions[rkey] + address;
}

static bool invalidate(void *context, uint32_t rkey)
{
    struct end *end = context;
    if (rkey == READ_ONLY_KEY || rkey >= KEY_COUNT)
        return false;
    free(end->regions[rkey]);
    end->regions[rkey] = NULL;
    return true;
}

static void release_below(struct queue *queue, uint64_t limit)
{
    while (queue->done < limit)
        free(queue->requests[queue->done++].buffer);
}

/* Each request comes back once and in order; only an unsignaled one may be passed over (O1). */
static void collect(struct end *end)
{
    for (struct ibtwin_wc wc; ibtwin_transport_poll(end->qp, &wc);) {
        struct queue *queue = wc.wr_id < MAX_REQUESTS ? &end->sends : &end->receives;
        uint64_t index = wc.wr_id % MAX_REQUESTS;
        REQUIRE(index >= queue->done && index < queue->posted);
        for (uint32_t skipped = queue->done; skipped < index; skipped++)
            REQUIRE(!queue->requests[skipped].is_signaled);
        REQUIRE(ibtwin_transport_wc_status_name(wc.status));
        REQUIRE(wc.status != IBTWIN_WC_SUCCESS || wc.opcode == IBTWIN_WC_RECV_RDMA_WITH_IMM ||
                wc.byte_len <= queue->requests[index].bytes);
        release_below(queue, index + 1);
    }
    for (enum ibtwin_event_type event; ibtwin_transport_get_event(end->qp, &event);)
        continue;
}

static struct request new_request(uint32_t bytes, bool is_signaled)
{
    return (struct request){bytes ? calloc(bytes, 1) : NULL, bytes, is_signaled};
}

static void keep_if_posted(struct queue *queue, struct request request, enum ibtwin_status status)
{
    if (status == IBTWIN_OK)
        queue->requests[queue->posted++] = request;
    else
        free(request.buffer);
}

static void post_send(struct session *session, struct end *end)
{
    if (end->sends.posted == MAX_REQUESTS)
        return;
    struct ibtwin_transport_send_wr wr = {.wr_id = end->sends.posted,
                                          .remote_qpn = end->attr.dest_qp_num};
    wr.opcode = (enum ibtwin_wr_opcode)draw(session, IBTWIN_WR_SEND_WITH_INV + 2);
    wr.send_flags = draw(session, IBTWIN_SEND_INLINE);
    wr.length = draw_length(session);
    wr.rkey = wr.invalidate_rkey = draw(session, KEY_COUNT + 1);
    wr.remote_addr = draw_length(session);
    struct request request = new_request(wr.length, wr.send_flags & IBTWIN_SEND_SIGNALED);
    wr.buffer = request.buffer;
    keep_if_posted(&end->sends, request, ibtwin_transport_post_send(end->qp, &wr));
}

static void post_receive(struct session *session, struct end *end)
{
    if (end->receives.posted == MAX_REQUESTS)
        return;
    uint32_t bytes = draw_length(session);
    struct request request = new_request(bytes + GRH_BYTES * draw(session, 2), true);
    keep_if_posted(&end->receives, request,
                   ibtwin_transport_post_recv(end->qp, MAX_REQUESTS + end->receives.posted,
                                              request.buffer, request.bytes));
}

static bool transmit(struct session *session, struct end *end, struct frame *frame)
{
    struct ibtwin_transport_packet packet;
    if (!ibtwin_transport_transmit(end->qp, session->now_ps, &packet))
        return false;
    REQUIRE(packet.payload_bytes <= MTU);
    REQUIRE(ibtwin_transport_encode(codec, &packet, frame->bytes, &frame->size) == IBTWIN_OK);
    return true;
}

/* A change to one field leaves a packet nearly right, so that it gets past the first checks. */
static void rewrite(struct session *session, struct ibtwin_transport_packet *packet)
{
    switch (draw(session, 9)) {
    case 0:
        packet->opcode = (uint8_t)draw(session, 0x100);
        break;
    case 1:
        packet->psn += draw(session, 16) - 8;
        break;
    case 2:
        packet->psn = draw(session, 1U << 24);
        break;
    case 3:
        packet->syndrome = (uint8_t)draw(session, 0x100);
        packet->msn = draw(session, 0x100);
        break;
    case 4:
        packet->payload_bytes = (uint16_t)draw(session, 0x10000);
        break;
    case 5:
        packet->payload_bytes = (uint16_t)draw_length(session);
        break;
    case 6:
        packet->dma_bytes = draw(session, 2) ? draw(session, UINT32_MAX) : draw_length(session);
        break;
    case 7:
        packet->virtual_address = input_draw(&session->input, UINT64_MAX);
        packet->rkey = packet->immediate = draw(session, KEY_COUNT + 1);
        break;
    default:
        packet->ack_request ^= true;
        packet->has_grh = draw(session, 2);
        packet->qkey = draw(session, 2);
    }
}

static void deliver(struct session *session, struct frame *frame, uint32_t rewrites)
{
    struct ibtwin_transport_packet packet = {0};
    REQUIRE(!frame->size || ibtwin_transport_decode(codec, frame->bytes, frame->size, &packet) ==
                                IBTWIN_TRANSPORT_SOUND);
    while (rewrites--)
        rewrite(session, &packet);
    packet.payload = packet.payload_bytes ? malloc(packet.payload_bytes) : NULL;
    if (packet.payload)
        memset(packet.payload, 0xFF, packet.payload_bytes);
    REQUIRE(ibtwin_transport_receive(session->ends[packet.dest_qp].qp, session->now_ps, &packet) ==
            IBTWIN_OK);
    free(packet.payload);
}

static void draw_changeable(struct session *session, struct ibtwin_transport_attr *attr)
{
    attr->timeout = (uint8_t)(1 + draw(session, 31));
    attr->retry_cnt = (uint8_t)(7 - draw(session, 8));
    attr->rnr_retry = (uint8_t)(7 - draw(session, 8));
    attr->max_rd_atomic = (uint8_t)(1 + draw(session, 5));
    attr->no_end_to_end_credits = draw(session, 2);
    attr->en_sqd_async_notify = true;
}

static void move(struct end *end, enum ibtwin_qp_state state)
{
    if (ibtwin_transport_modify_qp(end->qp, state, &end->attr) == IBTWIN_OK &&
        state == IBTWIN_QPS_RESET) {
        release_below(&end->sends, end->sends.posted);
        release_below(&end->receives, end->receives.posted);
    }
}

static bool wait_for_deadline(struct session *session, struct end *end)
{
    uint64_t deadline_ps = ibtwin_transport_deadline_ps(end->qp);
    if (deadline_ps == IBTWIN_NO_TIMEOUT)
        return false;
    session->now_ps = max_u64(session->now_ps, deadline_ps);
    ibtwin_transport_expire(end->qp, session->now_ps);
    REQUIRE(ibtwin_transport_deadline_ps(end->qp) > session->now_ps);
    return true;
}

static void take_step(struct session *session)
{
    uint32_t choice = draw(session, 0x100);
    struct end *end = &session->ends[choice % 2];
    struct frame *frame = &session->wire[choice / 2 % WIRE_SLOTS];
    uint32_t action = choice / 2 / WIRE_SLOTS;
    if (action < 12) {
        if (transmit(session, end, frame) && action < 10)
            deliver(session, frame, action == 9);
    } else if (action < 16) {
        deliver(session, frame, action - 12);
    } else if (action < 21) {
        post_send(session, end);
    } else if (action < 24) {
        post_receive(session, end);
    } else if (action < 26) {
        wait_for_deadline(session, end);
    } else if (action == 26) {
        session->now_ps += UINT64_C(1) << draw(session, 40);
        ibtwin_transport_expire(end->qp, session->now_ps);
    } else if (action == 27) {
        draw_changeable(session, &end->attr);
        move(end, (enum ibtwin_qp_state)draw(session, IBTWIN_QPS_ERR + 2));
    } else {
        collect(end);
    }
}

static void open_ends(struct session *session)
{
    static const enum ibtwin_qp_type types[] = {IBTWIN_QPT_RC, IBTWIN_QPT_RC, IBTWIN_QPT_UC,
                                                IBTWIN_QPT_UD};
    struct ibtwin_transport_init_attr init = {.find_memory = find_memory, .invalidate = invalidate};
    uint32_t type = draw(session, COUNT_OF(types));
    init.qp_type = types[type];
    init.selective_repeat = type == 1; /* the second RC */
    init.ack_every = draw(session, 4);
    init.advertise_credits_every = draw(session, 3);
    uint32_t psn = 0xFFFFFF - draw(session, 16);
    for (; init.qp_num < 2; init.qp_num++) {
        struct end *end = init.context = &session->ends[init.qp_num];
        for (uint32_t key = 0; key < KEY_COUNT; key++)
            end->regions[key] = calloc(REGION_BYTES, 1);
        end->attr = (struct ibtwin_transport_attr){
            .dest_qp_num = 1 - init.qp_num,
            .sq_psn = psn,
            .rq_psn = psn,
            .path_mtu = MTU,
            .qp_access_flags = IBTWIN_ACCESS_REMOTE_READ | IBTWIN_ACCESS_REMOTE_WRITE |
                               IBTWIN_ACCESS_REMOTE_ATOMIC,
            .max_dest_rd_atomic = (uint8_t)(4 - draw(session, 5))};
        draw_changeable(session, &end->attr);
        REQUIRE(ibtwin_transport_create_qp(&init, &end->qp) == IBTWIN_OK);
        REQUIRE(ibtwin_transport_modify_qp(end->qp, IBTWIN_QPS_RTS, &end->attr) == IBTWIN_OK);
    }
}

/* Once the wire falls silent every signaled request must come back, and after ERR every receive. */
static void close_end(struct session *session, struct end *end)
{
    collect(end);
    move(end, IBTWIN_QPS_RTS);
    for (uint32_t steps = 0;
         transmit(session, end, session->wire) || wait_for_deadline(session, end); steps++) {
        REQUIRE(steps < MAX_DRAIN_STEPS);
        collect(end);
    }
    collect(end);
    for (uint32_t i = end->sends.done; i < end->sends.posted; i++)
        REQUIRE(!end->sends.requests[i].is_signaled);
    move(end, IBTWIN_QPS_ERR);
    collect(end);
    REQUIRE(end->receives.done == end->receives.posted);
    move(end, IBTWIN_QPS_RESET);
    ibtwin_transport_destroy_qp(end->qp);
    static const uint8_t zeros[REGION_BYTES];
    REQUIRE(memcmp(end->regions[READ_ONLY_KEY], zeros, REGION_BYTES) == 0);
    for (uint32_t key = 0; key < KEY_COUNT; key++)
        free(end->regions[key]);
}

void fuzz(struct input input)
{
    REQUIRE(codec || ibtwin_transport_create_codec(&codec) == IBTWIN_OK);
    struct session session = {.input = input};
    open_ends(&session);
    while (session.input.size)
        take_step(&session);
    close_end(&session, &session.ends[0]);
    close_end(&session, &session.ends[1]);
}
