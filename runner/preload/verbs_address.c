/* Address handles and multicast. */
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "runner/preload/verbs.h"

/* Where RoCE's IPv4 header lies in the 40 bytes of a GRH, and an address in a GID. */
enum {
    IPV4_TOS_OFFSET = 21,
    IPV4_SOURCE_OFFSET = 32,
    IPV4_ADDRESS_BYTES = 4,
    GID_IPV4_OFFSET = 12,
    FLOW_LABEL_BITS = 20,
};

/* By its name, so 40 Gb/s for 4xQDR. 0 for a code that libibverbs does not have. */
static uint32_t named_mbps(uint8_t rate)
{
    /* In the order of enum ibv_rate, from IBV_RATE_2_5_GBPS. */
    static const uint32_t mbps[] = {2500,   10000, 30000, 5000,   20000,  40000,  60000,  80000,
                                    120000, 14000, 56000, 112000, 168000, 25000,  100000, 200000,
                                    300000, 28000, 50000, 400000, 600000, 800000, 1200000};
    uint32_t index = (uint32_t)rate - IBV_RATE_2_5_GBPS;
    return index < sizeof mbps / sizeof *mbps ? mbps[index] : 0;
}

/* The port's rate is divided by the least whole number that brings it down to the static rate. */
static int find_packet_delay(uint32_t static_mbps, uint16_t *delay)
{
    /* By the bit of their codes. */
    static const uint32_t lanes[] = {1, 4, 8, 12, 2};
    static const uint32_t lane_mbps[] = {2500,  5000,  10000,  10000, 14000,
                                         25000, 50000, 100000, 200000};
    struct ibtwin_port_attr port;
    if (verbs_status(verbs_ask("ibv_query_port", VERBS_QUERY_PORT, (struct verbs_request){0}, &port,
                               sizeof port)))
        return errno;
    uint32_t port_mbps =
        lanes[__builtin_ctz(port.active_width)] * lane_mbps[__builtin_ctz(port.active_speed)];
    *delay = (uint16_t)((port_mbps - 1) / static_mbps);
    return 0;
}

int verbs_translate_address(const char *name, const struct ibv_ah_attr *attr,
                            struct ibtwin_ah_attr *address)
{
    if (attr->port_num != VERBS_PORT)
        return verbs_reject(name, EINVAL, "ah_attr.port_num must be 1, the only port");
    uint32_t static_mbps = named_mbps(attr->static_rate);
    if (attr->static_rate != IBV_RATE_MAX && !static_mbps)
        return verbs_reject(name, EINVAL, "ah_attr.static_rate must be 0 or one of enum ibv_rate");
    *address = (struct ibtwin_ah_attr){.dlid = attr->dlid,
                                       .sl = attr->sl,
                                       .src_path_bits = attr->src_path_bits,
                                       .is_global = attr->is_global != 0,
                                       .grh = {.flow_label = attr->grh.flow_label,
                                               .sgid_index = attr->grh.sgid_index,
                                               .hop_limit = attr->grh.hop_limit,
                                               .traffic_class = attr->grh.traffic_class}};
    memcpy(&address->grh.dgid, &attr->grh.dgid, sizeof address->grh.dgid);
    return static_mbps ? find_packet_delay(static_mbps, &address->inter_packet_delay) : 0;
}

STAND_IN struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct verbs_request request = {.handle = pd->handle};
    struct ibv_ah *ah =
        verbs_translate_address(__func__, attr, &request.address) ? NULL : malloc(sizeof *ah);
    if (!ah)
        return NULL;
    *ah = (struct ibv_ah){.context = pd->context, .pd = pd};
    return verbs_make(__func__, VERBS_MAKE_AH, request, ah, &ah->handle, NULL);
}

STAND_IN int ibv_destroy_ah(struct ibv_ah *ah)
{
    return verbs_destroy(__func__, ah->handle, ah, NULL);
}

STAND_IN int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc,
                                 struct ibv_grh *grh, struct ibv_ah_attr *ah_attr)
{
    struct ibv_port_attr port;
    if (ibv_query_port(context, port_num, &port))
        return -1;
    *ah_attr = (struct ibv_ah_attr){
        .dlid = wc->slid, .sl = wc->sl, .src_path_bits = wc->dlid_path_bits, .port_num = port_num};
    if (!(wc->wc_flags & IBV_WC_GRH))
        return 0;
    struct ibv_global_route *route = &ah_attr->grh;
    ah_attr->is_global = 1;
    route->hop_limit = UINT8_MAX;
    if (port.link_layer == IBV_LINK_LAYER_ETHERNET) {
        const uint8_t *header = (const uint8_t *)grh;
        route->dgid.raw[GID_IPV4_OFFSET - 2] = route->dgid.raw[GID_IPV4_OFFSET - 1] = UINT8_MAX;
        memcpy(route->dgid.raw + GID_IPV4_OFFSET, header + IPV4_SOURCE_OFFSET, IPV4_ADDRESS_BYTES);
        route->traffic_class = header[IPV4_TOS_OFFSET];
    } else {
        uint32_t first_word = be32toh(grh->version_tclass_flow);
        route->dgid = grh->sgid;
        route->flow_label = first_word % (1U << FLOW_LABEL_BITS);
        route->traffic_class = (uint8_t)(first_word >> FLOW_LABEL_BITS);
    }
    return 0;
}

STAND_IN struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc,
                                              struct ibv_grh *grh, uint8_t port_num)
{
    struct ibv_ah_attr attr;
    return ibv_init_ah_from_wc(pd->context, port_num, wc, grh, &attr) ? NULL
                                                                      : ibv_create_ah(pd, &attr);
}

static int change_group(const char *name, enum verbs_operation operation, const struct ibv_qp *qp,
                        const union ibv_gid *gid, uint16_t lid)
{
    struct verbs_request request = {.handle = qp->handle, .group.lid = lid};
    memcpy(&request.group.gid, gid, sizeof *gid);
    return verbs_status(verbs_ask(name, operation, request, NULL, 0));
}

STAND_IN int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return change_group(__func__, VERBS_ATTACH, qp, gid, lid);
}

STAND_IN int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return change_group(__func__, VERBS_DETACH, qp, gid, lid);
}
