#include "hca/services.h"

#include "hca/general_agent.h"

struct pkey_table hca_pkeys(const struct hca *hca)
{
    static const uint16_t only_default = WIRE_DEFAULT_PKEY;
    return hca->services ? hca->services->pkeys : (struct pkey_table){&only_default, 1};
}

struct hca_services *hca_services(struct hca *hca)
{
    struct pkey_table pkeys = hca_pkeys(hca);
    if (!hca->services)
        hca->services = arena_alloc(&hca->kernel->arena, 1, sizeof *hca->services);
    if (hca->services)
        hca->services->pkeys = pkeys;
    return hca->services;
}

const struct wire_grh *hca_keep_grh(struct hca *hca, struct wire_grh grh)
{
    struct wire_grh *kept =
        hca_services(hca) ? arena_alloc(&hca->kernel->arena, 1, sizeof *kept) : NULL;
    if (kept) {
        *kept = grh;
        kept->is_ip = hca->port->is_ethernet;
        hca_make_gid(hca, kept->source_gid);
    }
    return kept;
}

struct qp_path hca_path(const struct hca_qp *qp)
{
    const struct hca_services *services = qp->hca->services;
    return services && qp->core.number < services->path_count ? services->paths[qp->core.number]
                                                              : (struct qp_path){0};
}

bool hca_set_path(struct hca_qp *qp, struct qp_path path)
{
    struct qp_path old = hca_path(qp);
    if (path.pkey_index == old.pkey_index && path.grh == old.grh)
        return true;
    struct hca_services *services = hca_services(qp->hca);
    if (!services)
        return false;
    if (qp->core.number >= services->path_count) {
        uint32_t count = 2 * qp->core.number;
        struct qp_path *paths = arena_alloc(&qp->hca->kernel->arena, count, sizeof *paths);
        if (!paths)
            return false;
        for (uint32_t i = 0; i < services->path_count; i++)
            paths[i] = services->paths[i];
        services->paths = paths;
        services->path_count = count;
    }
    services->paths[qp->core.number] = path;
    return true;
}

uint16_t hca_pkey_of(const struct hca_qp *qp)
{
    return hca_pkeys(qp->hca).keys[hca_path(qp).pkey_index];
}

static bool is_for_group(const struct multicast_attachment *attachment, const uint8_t *mgid,
                         uint16_t mlid)
{
    return attachment->mlid == mlid && memcmp(attachment->mgid, mgid, WIRE_GID_BYTES) == 0;
}

/* The link that leads to it, or the one at the end of the list. */
static struct multicast_attachment **find_attachment(const struct hca_qp *qp, const uint8_t *mgid,
                                                     uint16_t mlid)
{
    struct multicast_attachment **link = &qp->hca->services->attachments;
    while (*link && !((*link)->qp == qp && is_for_group(*link, mgid, mlid)))
        link = &(*link)->next;
    return link;
}

bool hca_attach(struct hca_qp *qp, const uint8_t mgid[WIRE_GID_BYTES], uint16_t mlid,
                bool takes_loopback)
{
    if (!hca_services(qp->hca))
        return false;
    struct multicast_attachment **link = find_attachment(qp, mgid, mlid);
    if (!*link)
        *link = arena_alloc(&qp->hca->kernel->arena, 1, sizeof **link);
    if (!*link)
        return false;
    (*link)->qp = qp;
    (*link)->mlid = mlid;
    (*link)->takes_loopback = takes_loopback;
    memcpy((*link)->mgid, mgid, WIRE_GID_BYTES);
    return true;
}

bool hca_detach(struct hca_qp *qp, const uint8_t mgid[WIRE_GID_BYTES], uint16_t mlid)
{
    struct multicast_attachment **link = qp->hca->services ? find_attachment(qp, mgid, mlid) : NULL;
    if (!link || !*link)
        return false;
    *link = (*link)->next;
    return true;
}

static const struct multicast_attachment *first_attachment(const struct hca *hca)
{
    return hca->services ? hca->services->attachments : NULL;
}

bool hca_is_attached(const struct hca_qp *qp)
{
    const struct multicast_attachment *attachment = first_attachment(qp->hca);
    while (attachment && attachment->qp != qp)
        attachment = attachment->next;
    return attachment != NULL;
}

bool hca_listens_to(const struct hca *hca, uint16_t mlid)
{
    const struct multicast_attachment *attachment = first_attachment(hca);
    while (attachment && attachment->mlid != mlid)
        attachment = attachment->next;
    return attachment != NULL;
}

void services_label(const struct hca_qp *qp, const struct send_request *request,
                    struct packet *packet)
{
    if (qp->core.number == GENERAL_QP_NUMBER)
        return;
    const struct wire_grh *grh = request ? hca_send_of(request)->grh : NULL;
    packet->wire.pkey = hca_pkey_of(qp);
    packet->wire.grh = grh ? grh : hca_path(qp).grh;
    if (packet->wire.grh)
        packet->length_bytes = (uint16_t)(packet->length_bytes + WIRE_GRH_BYTES);
}

static bool passes_partition(const struct hca_qp *qp, const struct packet *packet)
{
    struct hca_services *services = qp->hca->services;
    if (!services || qp->core.state < QP_RTR ||
        wire_pkeys_match(packet->wire.pkey, hca_pkey_of(qp)))
        return true;
    services->pkey_violations++;
    return false;
}

/* A sender that posts no receives does not want its own datagrams, so missing them is no loss. */
static bool wants_loopback(const struct multicast_attachment *to, const struct packet *packet)
{
    return to->takes_loopback &&
           (to->qp != packet->sender || to->qp->owner->count_receives(to->qp) > 0);
}

static void deliver_to_group(const struct hca *hca, const struct packet *packet, bool is_loopback)
{
    const struct wire_packet *wire = &packet->wire;
    if (!wire->grh || wire->dest_qp != WIRE_MULTICAST_QP)
        return;
    for (const struct multicast_attachment *to = first_attachment(hca); to; to = to->next) {
        if ((is_loopback && !wants_loopback(to, packet)) ||
            !is_for_group(to, wire->grh->dest_gid, wire->dlid) || !passes_partition(to->qp, packet))
            continue;
        struct packet *copy = packet_copy(hca->packets, packet);
        if (copy)
            hca_deliver(to->qp, copy);
        else
            kernel_run_out_of_memory(hca->kernel);
    }
}

RARE_PATH void services_start_loopback(struct hca *hca, const struct packet *packet)
{
    if (!hca_listens_to(hca, packet->wire.dlid))
        return;
    struct packet *copy = packet_copy(hca->packets, packet);
    if (!copy) {
        kernel_run_out_of_memory(hca->kernel);
        return;
    }
    copy->is_placed = false;
    packet_queue_push(&hca->services->looping, copy);
}

RARE_PATH void services_finish_loopback(struct hca *hca)
{
    while (hca->services->looping.last) {
        struct packet *packet = packet_queue_pop(&hca->services->looping);
        deliver_to_group(hca, packet, true);
        packet_free(hca->packets, packet);
    }
}

static bool is_addressed_to(const struct hca *hca, const struct wire_packet *wire)
{
    return hca_has_lid(hca, wire->dlid) && (!wire->grh || hca_has_gid(hca, wire->grh->dest_gid));
}

RARE_PATH void services_receive_general(struct hca *hca, const struct wire_packet *wire)
{
    if (is_addressed_to(hca, wire))
        general_agent_receive(hca, wire);
}

RARE_PATH bool services_admit(struct hca *hca, const struct packet *packet)
{
    const struct wire_packet *wire = &packet->wire;
    if (wire_is_multicast_lid(wire->dlid)) {
        deliver_to_group(hca, packet, false);
        return false;
    }
    if (!is_addressed_to(hca, wire))
        return false;
    const struct hca_qp *qp = hca_find_qp(hca, wire->dest_qp);
    return qp && passes_partition(qp, packet);
}
