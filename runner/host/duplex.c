#include "runner/host/duplex.h"

#include "runner/host/failures.h"
#include "runner/host/threads.h"

struct outgoing {
    struct message message;
    void *subject;
    bool is_unsignalled;
};

struct incoming {
    struct receive receive;
    uint64_t ready_ps;
};

static struct duplex_end *end_of(struct endpoint *endpoint)
{
    return CONTAINER_OF(endpoint, struct duplex_end, endpoint);
}

static struct duplex *duplex_of(struct duplex_end *end)
{
    return CONTAINER_OF(end - end->side, struct duplex, ends);
}

/* An ACK may be back before the receive completes. No QP has work then, yet nothing is stalled. */
static void count_landing(struct duplex_end *end, int32_t change)
{
    end->endpoint.traffic->awaited_packets -= end->landing > 0;
    end->landing += change;
    end->endpoint.traffic->awaited_packets += end->landing > 0;
}

static void finish_post(struct chore *chore)
{
    struct outgoing *outgoing = CONTAINER_OF(chore, struct outgoing, message.chore);
    struct duplex_end *end = end_of(outgoing->message.end);
    if (!outgoing->is_unsignalled)
        end->delay_ps += end->endpoint.qp->hca->kernel->now_ps - outgoing->message.ready_ps;
    endpoint_ring_doorbell(&outgoing->message);
}

void duplex_post(struct duplex *duplex, enum duplex_side side, struct duplex_request request)
{
    struct endpoint *endpoint = &duplex->ends[side].endpoint;
    if (duplex->is_broken)
        return;
    if (!duplex->has_posted)
        endpoint_check_setup(endpoint);
    duplex->has_posted = true;
    struct outgoing *outgoing = pool_take(&duplex->traffic->messages);
    if (!outgoing) {
        kernel_run_out_of_memory(duplex->traffic->cluster->kernel);
        return;
    }
    struct message *message = &outgoing->message;
    message_init(message, request.opcode, request.bytes, request.awaited, request.ready_ps);
    message->chore.run = finish_post;
    outgoing->subject = request.subject;
    outgoing->is_unsignalled = request.is_unsignalled;
    worker_do(endpoint->worker, &message->chore,
              request.work_ps + endpoint_prepare(endpoint, message));
}

static void poll_send(struct chore *chore)
{
    struct outgoing *outgoing = CONTAINER_OF(chore, struct outgoing, message.chore);
    struct duplex *duplex = duplex_of(end_of(outgoing->message.end));
    if (!duplex->is_broken)
        duplex->type->sent(duplex, &outgoing->message, outgoing->subject);
    pool_give(&duplex->traffic->messages, outgoing);
}

static void fail(struct duplex_end *end, const struct hca_send *request)
{
    struct duplex *duplex = duplex_of(end);
    if (duplex->is_broken)
        return;
    duplex->is_broken = true;
    duplex->traffic->cluster->has_failure = true;
    if (!end->endpoint.has_failed)
        explain_failed_send(end->endpoint.qp, request, false);
    duplex->type->broke(duplex);
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct duplex_end *end = end_of(endpoint_of(qp));
    struct duplex *duplex = duplex_of(end);
    struct outgoing *outgoing = CONTAINER_OF(request, struct outgoing, message.request);
    if (request->core.status != WC_SUCCESS)
        fail(end, request);
    else if (wr_traits(&request->core) & WR_USES_RECEIVE)
        count_landing(&duplex->ends[!end->side], 1);
    if (duplex->is_broken || outgoing->is_unsignalled)
        pool_give(&duplex->traffic->messages, outgoing);
    else
        endpoint_poll(&outgoing->message, poll_send);
}

static struct receive_request *take_receive(struct hca_qp *qp, const struct wire_packet *packet,
                                            uint32_t least_bytes)
{
    struct duplex_end *end = end_of(endpoint_of(qp));
    struct receive_request *request = endpoint_take_receive(qp, packet, least_bytes);
    if (request)
        end->header_bytes = duplex_of(end)->type->header_bytes[end->side];
    return request;
}

static void poll_receive(struct chore *chore)
{
    struct incoming *incoming = CONTAINER_OF(chore, struct incoming, receive.chore);
    struct duplex_end *end = end_of(incoming->receive.end);
    struct duplex *duplex = duplex_of(end);
    if (!duplex->is_broken && incoming->receive.request.status == WC_SUCCESS)
        duplex->type->received(duplex, end->side, incoming->ready_ps);
    endpoint_repost(&incoming->receive);
}

static void receive_completed(struct hca_qp *qp, struct receive_request *request)
{
    struct incoming *incoming = CONTAINER_OF(request, struct incoming, receive.request);
    incoming->ready_ps =
        qp->hca->kernel->now_ps + completion_delay_ps(qp->hca->profile, COMPLETION_AFTER_DATA);
    incoming->receive.chore.run = poll_receive;
    count_landing(end_of(endpoint_of(qp)), -1);
    worker_take_completion(endpoint_of(qp)->worker, &incoming->receive.chore,
                           COMPLETION_AFTER_DATA);
}

static void delivered(struct hca_qp *qp, uint32_t bytes, uint64_t wire_ps)
{
    struct duplex_end *end = end_of(endpoint_of(qp));
    uint16_t header_bytes = (uint16_t)min_u64(end->header_bytes, bytes);
    end->header_bytes -= header_bytes;
    endpoint_delivered(qp, bytes - header_bytes, wire_ps);
}

bool duplex_open(struct duplex *duplex, const struct duplex_type *type, struct traffic *traffic,
                 struct flow_result *flow)
{
    static const struct qp_owner owner = {.take_receive = take_receive,
                                          .count_receives = endpoint_count_receives,
                                          .delivered = delivered,
                                          .send_completed = send_completed,
                                          .receive_completed = receive_completed};
    traffic->messages.item_bytes = sizeof(struct outgoing);
    traffic->receives.item_bytes = sizeof(struct incoming);
    *duplex = (struct duplex){.type = type, .traffic = traffic, .ends[DUPLEX_TO].side = DUPLEX_TO};
    struct endpoint *from = &duplex->ends[DUPLEX_FROM].endpoint;
    struct endpoint *to = &duplex->ends[DUPLEX_TO].endpoint;
    if (!endpoints_connect(traffic, flow, &owner, from, to))
        return false;
    from->worker = traffic_thread(traffic, flow->from);
    to->worker = traffic_thread(traffic, flow->to);
    return from->worker && to->worker;
}
