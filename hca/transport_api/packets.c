/* The codec of ibtwin/transport.h. */
#include "hca/transport_api/packets.h"

#include <stdlib.h>

#include "model/wire/ethernet.h"
#include "model/wire/psn.h"

_Static_assert(IBTWIN_TRANSPORT_MAX_PACKET_BYTES == WIRE_MAX_PACKET_BYTES, "the same room");
_Static_assert((int)IBTWIN_TRANSPORT_BAD_OPCODE == (int)WIRE_BAD_OPCODE, "the same flaws");

#define SHARED_MEMBERS(from)                                                                       \
    .dlid = (from)->dlid, .slid = (from)->slid, .vl = (from)->vl, .sl = (from)->sl,                \
    .opcode = (from)->opcode, .ack_request = (from)->ack_request, .solicited = (from)->solicited,  \
    .migrated = (from)->migrated, .fecn = (from)->fecn, .becn = (from)->becn,                      \
    .pkey = (from)->pkey, .dest_qp = (from)->dest_qp & PSN_MASK, .psn = (from)->psn & PSN_MASK,    \
    .syndrome = (from)->syndrome, .msn = (from)->msn & PSN_MASK, .immediate = (from)->immediate,   \
    .virtual_address = (from)->virtual_address, .rkey = (from)->rkey,                              \
    .dma_bytes = (from)->dma_bytes, .swap_add = (from)->swap_add, .compare = (from)->compare,      \
    .qkey = (from)->qkey, .source_qp = (from)->source_qp & PSN_MASK,                               \
    .ee_context = (from)->ee_context & PSN_MASK, .is_selective = (from)->is_selective,             \
    .is_repeat = (from)->is_repeat, .payload_bytes = (from)->payload_bytes,                        \
    .payload = (from)->payload

#define COPY_GRH(to, from)                                                                         \
    do {                                                                                           \
        (to)->traffic_class = (from)->traffic_class;                                               \
        (to)->hop_limit = (from)->hop_limit;                                                       \
        (to)->flow_label = (from)->flow_label & WIRE_MAX_FLOW_LABEL;                               \
        memcpy((to)->source_gid, (from)->source_gid, WIRE_GID_BYTES);                              \
        memcpy((to)->dest_gid, (from)->dest_gid, WIRE_GID_BYTES);                                  \
    } while (false)

#define COPY_ROCE_HEADERS(to, from)                                                                \
    do {                                                                                           \
        memcpy((to)->dest_mac, (from)->dest_mac, ETHERNET_MAC_BYTES);                              \
        memcpy((to)->source_mac, (from)->source_mac, ETHERNET_MAC_BYTES);                          \
        (to)->tos = (from)->tos;                                                                   \
        (to)->ttl = (from)->ttl;                                                                   \
        (to)->ip_id = (from)->ip_id;                                                               \
        (to)->source_ip = (from)->source_ip;                                                       \
        (to)->dest_ip = (from)->dest_ip;                                                           \
        (to)->source_port = (from)->source_port;                                                   \
        (to)->bth_reserved = (from)->bth_reserved;                                                 \
    } while (false)

struct wire_packet packet_from_public(const struct ibtwin_transport_packet *from,
                                      struct wire_grh *grh)
{
    grh->is_ip = false;
    if (from->has_grh)
        COPY_GRH(grh, &from->grh);
    return (struct wire_packet){SHARED_MEMBERS(from), .grh = from->has_grh ? grh : NULL};
}

struct ibtwin_transport_packet packet_to_public(const struct wire_packet *from)
{
    struct ibtwin_transport_packet packet = {SHARED_MEMBERS(from), .has_grh = from->grh != NULL};
    if (from->grh)
        COPY_GRH(&packet.grh, from->grh);
    return packet;
}

const char *ibtwin_transport_opcode_name(uint8_t opcode)
{
    return wire_opcode_exists(opcode) ? wire_opcode_name(opcode) : NULL;
}

struct ibtwin_transport_codec {
    struct wire_codec tables;
};

enum ibtwin_status ibtwin_transport_create_codec(struct ibtwin_transport_codec **codec)
{
    *codec = malloc(sizeof **codec);
    if (!*codec)
        return IBTWIN_EMACHINE;
    wire_codec_init(&(*codec)->tables);
    return IBTWIN_OK;
}

void ibtwin_transport_destroy_codec(struct ibtwin_transport_codec *codec)
{
    free(codec);
}

static bool can_be_encoded(const struct ibtwin_transport_packet *packet)
{
    return wire_opcode_exists(packet->opcode) && packet->payload_bytes <= WIRE_MAX_MTU_BYTES &&
           (!packet->payload_bytes || packet->payload);
}

enum ibtwin_status ibtwin_transport_encode(const struct ibtwin_transport_codec *codec,
                                           const struct ibtwin_transport_packet *packet,
                                           uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES],
                                           size_t *size)
{
    if (!can_be_encoded(packet))
        return IBTWIN_EINVAL;
    struct wire_grh grh;
    struct wire_packet wire = packet_from_public(packet, &grh);
    *size = wire_encode(&codec->tables, &wire, wire.grh, bytes);
    return IBTWIN_OK;
}

enum ibtwin_transport_flaw ibtwin_transport_decode(const struct ibtwin_transport_codec *codec,
                                                   uint8_t *bytes, size_t size,
                                                   struct ibtwin_transport_packet *packet)
{
    struct wire_decoded decoded;
    enum wire_flaw flaw = wire_decode(&codec->tables, bytes, size, &decoded);
    if (flaw == WIRE_SOUND) {
        decoded.packet.grh = decoded.has_grh ? &decoded.grh : NULL;
        *packet = packet_to_public(&decoded.packet);
    }
    return (enum ibtwin_transport_flaw)flaw;
}

enum ibtwin_status ibtwin_transport_encode_roce(const struct ibtwin_transport_codec *codec,
                                                const struct ibtwin_transport_packet *packet,
                                                const struct ibtwin_transport_roce_headers *headers,
                                                uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES],
                                                size_t *size)
{
    if (!can_be_encoded(packet))
        return IBTWIN_EINVAL;
    struct wire_grh unused;
    struct wire_packet wire = packet_from_public(packet, &unused);
    struct ethernet_headers own;
    COPY_ROCE_HEADERS(&own, headers);
    *size = ethernet_encode(&codec->tables, &wire, &own, bytes);
    return IBTWIN_OK;
}

enum ibtwin_transport_flaw
ibtwin_transport_decode_roce(const struct ibtwin_transport_codec *codec, uint8_t *bytes,
                             size_t size, struct ibtwin_transport_packet *packet,
                             struct ibtwin_transport_roce_headers *headers)
{
    struct wire_packet wire;
    struct ethernet_headers own;
    enum wire_flaw flaw = ethernet_decode(&codec->tables, bytes, size, &wire, &own);
    if (flaw == WIRE_SOUND) {
        *packet = packet_to_public(&wire);
        COPY_ROCE_HEADERS(headers, &own);
    }
    return (enum ibtwin_transport_flaw)flaw;
}
