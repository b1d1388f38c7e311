#include "tests/runner/world/workload.h"

#include <assert.h>
#include <string.h>

#include "model/base.h"
#include "tests/support/check.h"

enum {
    MAX_MESSAGE_MTUS = 5,
    /* The start of a region is the peer's target. It is small, so that requests collide. */
    TARGET_MTUS = 8,
    WORD_BYTES = 8,
    MAX_MESSAGE_BYTES = MAX_MESSAGE_MTUS * 4096,
};

struct generator {
    struct workload *own, *peer;
    uint64_t *random;
    uint32_t mtu_bytes;
    uint32_t latest_fence, unsignalled_count;
};

uint32_t draw(uint64_t *random, uint32_t low, uint32_t high)
{
    return low + (uint32_t)test_random(random, (uint64_t)high - low + 1);
}

bool one_in(uint64_t *random, uint32_t count)
{
    return test_random(random, count) == 0;
}

static bool is_atomic(enum ibtwin_wr_opcode opcode)
{
    return opcode == IBTWIN_WR_ATOMIC_CMP_AND_SWP || opcode == IBTWIN_WR_ATOMIC_FETCH_AND_ADD;
}

static bool is_send(enum ibtwin_wr_opcode opcode)
{
    return opcode == IBTWIN_WR_SEND || opcode == IBTWIN_WR_SEND_WITH_IMM;
}

bool brings_data_back(enum ibtwin_wr_opcode opcode)
{
    return opcode == IBTWIN_WR_RDMA_READ || is_atomic(opcode);
}

/* Fresh memory, full of noise. */
static uint32_t take_memory(struct workload *host, uint32_t bytes, uint64_t *random)
{
    uint32_t start = host->used_bytes;
    host->used_bytes += bytes;
    assert(host->used_bytes + WORD_BYTES <= WORKLOAD_MEMORY_BYTES);
    for (uint32_t at = start; at < host->used_bytes; at += WORD_BYTES) {
        uint64_t noise = test_random(random, UINT64_MAX);
        memcpy(host->before + at, &noise, sizeof noise);
    }
    memcpy(host->after + start, host->before + start, bytes);
    return start;
}

/* The gaps between the pieces show a copy that runs over. */
static struct buffer take_buffer(struct workload *host, uint32_t bytes, uint32_t max_pieces,
                                 uint64_t *random)
{
    struct buffer buffer = {.piece_count = draw(random, bytes > 0, max_pieces), .bytes = bytes};
    for (uint32_t i = 0; i < buffer.piece_count; i++) {
        uint32_t length = i + 1 == buffer.piece_count ? bytes : draw(random, 0, bytes);
        buffer.pieces[i] = (struct ibtwin_sge){
            .addr = take_memory(host, length + draw(random, 0, 9), random), .length = length};
        bytes -= length;
    }
    return buffer;
}

static void gather(const struct workload *host, const struct buffer *buffer, uint8_t *into)
{
    for (uint32_t i = 0; i < buffer->piece_count; into += buffer->pieces[i++].length)
        memcpy(into, host->after + buffer->pieces[i].addr, buffer->pieces[i].length);
}

static void scatter(struct workload *host, const struct buffer *buffer, const uint8_t *from,
                    uint32_t bytes)
{
    for (uint32_t i = 0, done = 0; done < bytes; done += buffer->pieces[i++].length)
        memcpy(host->after + buffer->pieces[i].addr, from + done,
               min_u64(buffer->pieces[i].length, bytes - done));
}

static uint32_t draw_length(const struct generator *generator)
{
    uint64_t *random = generator->random;
    if (one_in(random, 3))
        return draw(random, 0, one_in(random, 3) ? 1 : 64);
    if (one_in(random, 2))
        return draw(random, 0, MAX_MESSAGE_MTUS * generator->mtu_bytes);
    uint32_t whole_mtus = draw(random, 1, MAX_MESSAGE_MTUS - 1);
    return whole_mtus * generator->mtu_bytes + draw(random, 0, 2) - 1;
}

static void choose_buffer(const struct generator *generator, struct planned_request *request)
{
    struct workload *own = generator->own;
    uint64_t *random = generator->random;
    struct ibtwin_send_wr *wr = &request->wr;
    bool has_payload = !brings_data_back(wr->opcode);
    if (is_atomic(wr->opcode)) {
        request->local = take_buffer(own, WORD_BYTES, 1, random);
    } else if (has_payload && wr->wr_id && brings_data_back(request[-1].wr.opcode) &&
               one_in(random, 3)) {
        /* It passes on what has just been fetched. */
        request->local = request[-1].local;
        wr->send_flags |= IBTWIN_SEND_FENCE;
    } else {
        request->local = take_buffer(own, draw_length(generator), WORKLOAD_MAX_SGE, random);
        if (has_payload && request->local.bytes <= WORKLOAD_MAX_INLINE_BYTES && one_in(random, 2))
            wr->send_flags |= IBTWIN_SEND_INLINE;
    }
}

static bool could_overtake(const struct generator *generator, const struct planned_request *request)
{
    if (request->wr.opcode == IBTWIN_WR_RDMA_READ || is_send(request->wr.opcode))
        return false;
    for (const struct planned_request *earlier = generator->own->requests + generator->latest_fence;
         earlier < request; earlier++)
        if (brings_data_back(earlier->wr.opcode) &&
            earlier->wr.remote_addr < request->wr.remote_addr + request->local.bytes &&
            request->wr.remote_addr < earlier->wr.remote_addr + earlier->local.bytes)
            return true;
    return false;
}

static void choose_flags(struct generator *generator, struct planned_request *request)
{
    struct ibtwin_send_wr *wr = &request->wr;
    if (could_overtake(generator, request) || one_in(generator->random, 16))
        wr->send_flags |= IBTWIN_SEND_FENCE;
    if (wr->send_flags & IBTWIN_SEND_FENCE)
        generator->latest_fence = (uint32_t)wr->wr_id;
    /* Only a completion frees the send queue, or shows that the work is done. */
    if (++generator->unsignalled_count == generator->own->send_depth ||
        wr->wr_id + 1 == generator->own->request_count || one_in(generator->random, 2)) {
        wr->send_flags |= IBTWIN_SEND_SIGNALED;
        generator->unsignalled_count = 0;
    }
}

static void model_atomic(const struct generator *generator, struct planned_request *request)
{
    struct ibtwin_send_wr *wr = &request->wr;
    uint8_t *word = generator->peer->after + wr->remote_addr;
    scatter(generator->own, &request->local, word, WORD_BYTES);
    uint64_t value = 0;
    for (uint32_t i = 0; i < WORD_BYTES; i++)
        value |= (uint64_t)word[i] << 8 * i;
    wr->swap = test_random(generator->random, UINT64_MAX);
    wr->compare_add = test_random(generator->random, UINT64_MAX);
    if (wr->opcode == IBTWIN_WR_ATOMIC_FETCH_AND_ADD) {
        value += wr->compare_add;
    } else if (!one_in(generator->random, 4)) {
        wr->compare_add = value;
        value = wr->swap;
    }
    for (uint32_t i = 0; i < WORD_BYTES; i++)
        word[i] = (uint8_t)(value >> 8 * i);
}

static void model_payload(const struct generator *generator, const struct planned_request *request)
{
    struct workload *peer = generator->peer;
    uint8_t payload[MAX_MESSAGE_BYTES];
    gather(generator->own, &request->local, payload);
    if (!is_send(request->wr.opcode))
        memcpy(peer->after + request->wr.remote_addr, payload, request->local.bytes);
    if (request->wr.opcode == IBTWIN_WR_RDMA_WRITE)
        return;
    uint32_t bytes = is_send(request->wr.opcode) ? request->local.bytes : 0;
    uint32_t spare_bytes = one_in(generator->random, 2) ? 0 : draw(generator->random, 1, 300);
    struct planned_receive *receive = &peer->receives[peer->receive_count++];
    receive->request = request;
    receive->local = take_buffer(peer, bytes + spare_bytes, WORKLOAD_MAX_SGE, generator->random);
    scatter(peer, &receive->local, payload, bytes);
}

static void add_request(struct generator *generator, uint32_t index)
{
    uint64_t *random = generator->random;
    struct planned_request *request = &generator->own->requests[index];
    struct ibtwin_send_wr *wr = &request->wr;
    *wr = (struct ibtwin_send_wr){.wr_id = index, .imm_data = draw(random, 0, UINT32_MAX)};
    wr->opcode = (enum ibtwin_wr_opcode)draw(random, 0, IBTWIN_WR_ATOMIC_FETCH_AND_ADD);
    choose_buffer(generator, request);
    uint32_t room_bytes = TARGET_MTUS * generator->mtu_bytes - request->local.bytes;
    wr->remote_addr = draw(random, 0, one_in(random, 3) ? 64 : room_bytes);
    if (is_atomic(wr->opcode))
        wr->remote_addr -= wr->remote_addr % WORD_BYTES;
    choose_flags(generator, request);
    if (is_atomic(wr->opcode))
        model_atomic(generator, request);
    else if (wr->opcode == IBTWIN_WR_RDMA_READ)
        scatter(generator->own, &request->local, generator->peer->after + wr->remote_addr,
                request->local.bytes);
    else
        model_payload(generator, request);
}

void workloads_generate(struct workload both[2], uint32_t mtu_bytes, uint64_t *random)
{
    for (struct workload *host = both; host < both + 2; host++) {
        host->used_bytes = host->receive_count = 0;
        host->request_count = draw(random, 1, WORKLOAD_MAX_REQUESTS);
        host->send_depth = draw(random, 1, WORKLOAD_MAX_REQUESTS);
        take_memory(host, TARGET_MTUS * mtu_bytes, random);
    }
    for (uint32_t host = 0; host < 2; host++) {
        struct generator generator = {
            .own = &both[host], .peer = &both[1 - host], .random = random, .mtu_bytes = mtu_bytes};
        for (uint32_t i = 0; i < both[host].request_count; i++)
            add_request(&generator, i);
    }
}
