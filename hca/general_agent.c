#include "hca/general_agent.h"

#include "hca/services.h"
#include "model/wire/mad.h"

struct general_agent {
    struct hca_qp *qp;
    general_handler *handler;
    struct pool datagrams;
    uint32_t unsent_count, live_packets;
};

struct datagram {
    struct hca_send send;
    uint8_t mad[MAD_BYTES];
};

static bool resolve(struct hca_qp *qp, const struct qp_span *span, enum qp_access access,
                    struct memory_ranges *memory)
{
    (void)qp;
    (void)access;
    memory->count = 0;
    memory->inline_bytes = CONST_CONTAINER_OF(span->send, struct datagram, send.core)->mad;
    return true;
}

/* What arrives is taken straight from the packet. */
static uint32_t count_receives(const struct hca_qp *qp)
{
    (void)qp;
    return 0;
}

static void send_completed(struct hca_qp *qp, struct hca_send *request)
{
    struct general_agent *agent = qp->owner_context;
    agent->unsent_count--;
    pool_give(&agent->datagrams, CONTAINER_OF(request, struct datagram, send));
}

static uint32_t *packet_tally(const struct hca_qp *qp)
{
    return &((struct general_agent *)qp->owner_context)->live_packets;
}

bool general_agent_open(struct hca *hca, general_handler *handler)
{
    static const struct qp_owner owner = {.resolve = resolve,
                                          .count_receives = count_receives,
                                          .packet_tally = packet_tally,
                                          .send_completed = send_completed};
    struct hca_services *services = hca_services(hca);
    if (!services || services->agent)
        return services != NULL;
    struct general_agent *agent = arena_alloc(&hca->kernel->arena, 1, sizeof *agent);
    struct hca_qp_spec spec = {WIRE_UD, &owner, agent, UINT32_MAX, "QP1"};
    struct hca_qp *qp = agent ? hca_create_unlisted_qp(hca, &spec, GENERAL_QP_NUMBER) : NULL;
    if (!qp)
        return false;
    *agent = (struct general_agent){
        .qp = qp, .handler = handler, .datagrams = POOL_OF(struct datagram, &hca->kernel->arena)};
    services->agent = agent;
    hca_modify_qp(qp, &(struct qp_attributes){.qkey = MAD_QP1_QKEY, .path_mtu = MAD_BYTES}, QP_RTS);
    return true;
}

void general_agent_send(struct hca *hca, struct hca_address to, const uint8_t *mad)
{
    struct general_agent *agent = hca->services->agent;
    if (to.dlid == hca->port->lid) {
        agent->handler(hca, to, mad);
        return;
    }
    struct datagram *datagram = pool_take(&agent->datagrams);
    if (!datagram) {
        kernel_run_out_of_memory(hca->kernel);
        return;
    }
    datagram->send = (struct hca_send){.core = {.opcode = WR_SEND,
                                                .bytes = MAD_BYTES,
                                                .remote_qp = GENERAL_QP_NUMBER,
                                                .remote_qkey = MAD_QP1_QKEY},
                                       .address = to};
    memcpy(datagram->mad, mad, MAD_BYTES);
    agent->unsent_count++;
    qp_post_send(&agent->qp->core, &datagram->send.core);
    hca_settle(agent->qp);
}

void general_agent_receive(struct hca *hca, const struct wire_packet *packet)
{
    const struct general_agent *agent = hca->services ? hca->services->agent : NULL;
    if (agent && wire_service(packet->opcode) == WIRE_UD && packet->qkey == MAD_QP1_QKEY &&
        packet->payload && packet->payload_bytes == MAD_BYTES)
        agent->handler(hca, (struct hca_address){.dlid = packet->slid, .sl = packet->sl},
                       packet->payload);
}

bool general_agent_has_datagrams_out(const struct hca *hca)
{
    const struct general_agent *agent = hca->services ? hca->services->agent : NULL;
    return agent && (agent->unsent_count || agent->live_packets);
}
