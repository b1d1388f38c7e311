#include "runner/host/cm_messages.h"

#include "hca/services.h"

static uint32_t data_offset(const uint8_t mad[MAD_BYTES])
{
    return MAD_BYTES - cm_private_bytes(mad_get(mad, MAD_ATTRIBUTE));
}

void cm_write_head(uint8_t mad[MAD_BYTES], enum general_attribute attribute, uint64_t transaction,
                   uint32_t local_id, uint32_t remote_id, struct cm_data data)
{
    assert(data.count <= cm_private_bytes(attribute));
    mad_init(mad, (struct mad_header){.management_class = MAD_CLASS_CM,
                                      .method = MAD_SEND,
                                      .attribute = (uint16_t)attribute,
                                      .transaction = transaction});
    mad_put(mad, CM_LOCAL_ID, local_id);
    mad_put(mad, CM_REMOTE_ID, remote_id);
    if (data.count)
        memcpy(mad + data_offset(mad), data.bytes, data.count);
}

struct cm_data cm_read_data(const uint8_t mad[MAD_BYTES])
{
    return (struct cm_data){mad + data_offset(mad), MAD_BYTES - data_offset(mad)};
}

void cm_write_request(uint8_t mad[MAD_BYTES], const struct hca *hca,
                      const struct cm_request *request)
{
    const struct cm_path *path = &request->path;
    const struct cm_terms *terms = &request->terms;
    if (mad_get(mad, MAD_ATTRIBUTE) == CM_SIDR_REQ) {
        mad_put(mad, SIDR_REQ_PKEY, path->pkey);
        mad_put(mad, SIDR_REQ_SERVICE_ID, request->service_id);
        return;
    }
    bool is_roce = hca->port->is_ethernet;
    const uint64_t fields[][2] = {
        {REQ_SERVICE_ID, request->service_id},
        {REQ_GUID, hca->guid},
        {REQ_QPN, terms->qp_num},
        {REQ_RESPONDER_RESOURCES, terms->responder_resources},
        {REQ_INITIATOR_DEPTH, terms->initiator_depth},
        {REQ_REMOTE_CM_TIMEOUT, request->patience.timeout},
        {REQ_SERVICE_TYPE, terms->type - IBTWIN_QPT_RC},
        {REQ_END_TO_END_CREDITS, terms->has_credits},
        {REQ_PSN, terms->psn},
        {REQ_LOCAL_CM_TIMEOUT, request->patience.timeout},
        {REQ_RETRY_COUNT, terms->retry_cnt},
        {REQ_PKEY, path->pkey},
        {REQ_MTU, mad_mtu_code(path->mtu_bytes)},
        {REQ_RNR_RETRY_COUNT, terms->rnr_retry},
        {REQ_MAX_CM_RETRIES, request->patience.max_retries},
        {REQ_HAS_SRQ, terms->has_srq},
        {REQ_LOCAL_LID, is_roce ? WIRE_PERMISSIVE_LID : path->local_lid},
        {REQ_REMOTE_LID,
         is_roce ? WIRE_PERMISSIVE_LID : (uint16_t)(path->remote_lid + path->path_bits)},
        {REQ_LOCAL_GID_PREFIX, wire_fabric_prefix(is_roce)},
        {REQ_LOCAL_GID_GUID, hca_gid_id(hca)},
        {REQ_REMOTE_GID_PREFIX, wire_fabric_prefix(is_roce)},
        {REQ_REMOTE_GID_GUID, path->remote_gid_id},
        {REQ_TRAFFIC_CLASS, path->traffic_class},
        {REQ_HOP_LIMIT, path->hop_limit},
        {REQ_SL, path->sl},
        {REQ_IS_SUBNET_LOCAL, !path->is_global},
        {REQ_ACK_TIMEOUT, path->ack_timeout},
    };
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        mad_put(mad, (uint32_t)fields[i][0], fields[i][1]);
}

static uint8_t get_byte(const uint8_t mad[MAD_BYTES], uint32_t field)
{
    return (uint8_t)mad_get(mad, field);
}

struct cm_request cm_read_request(const uint8_t mad[MAD_BYTES], const struct hca *hca,
                                  struct hca_address from)
{
    bool is_roce = hca->port->is_ethernet;
    if (mad_get(mad, MAD_ATTRIBUTE) == CM_SIDR_REQ)
        return (struct cm_request){
            .service_id = mad_get(mad, SIDR_REQ_SERVICE_ID),
            .path = {.local_lid = hca->port->lid,
                     .remote_lid = from.dlid,
                     .pkey = (uint16_t)mad_get(mad, SIDR_REQ_PKEY),
                     .sl = from.sl},
            .terms.type = IBTWIN_QPT_UD,
            .data = cm_read_data(mad),
        };
    return (struct cm_request){
        .service_id = mad_get(mad, REQ_SERVICE_ID),
        .path = {.remote_gid_id = mad_get(mad, REQ_LOCAL_GID_GUID),
                 .mtu_bytes = mad_mtu_bytes(mad_get(mad, REQ_MTU)),
                 .local_lid = hca->port->lid,
                 .remote_lid = is_roce ? from.dlid : (uint16_t)mad_get(mad, REQ_LOCAL_LID),
                 .pkey = (uint16_t)mad_get(mad, REQ_PKEY),
                 .sl = get_byte(mad, REQ_SL),
                 .traffic_class = get_byte(mad, REQ_TRAFFIC_CLASS),
                 .hop_limit = get_byte(mad, REQ_HOP_LIMIT),
                 .ack_timeout = get_byte(mad, REQ_ACK_TIMEOUT),
                 .is_global = !mad_get(mad, REQ_IS_SUBNET_LOCAL)},
        .terms = {.type = (enum ibtwin_qp_type)(IBTWIN_QPT_RC + mad_get(mad, REQ_SERVICE_TYPE)),
                  .qp_num = (uint32_t)mad_get(mad, REQ_QPN),
                  .psn = (uint32_t)mad_get(mad, REQ_PSN),
                  .responder_resources = get_byte(mad, REQ_RESPONDER_RESOURCES),
                  .initiator_depth = get_byte(mad, REQ_INITIATOR_DEPTH),
                  .retry_cnt = get_byte(mad, REQ_RETRY_COUNT),
                  .rnr_retry = get_byte(mad, REQ_RNR_RETRY_COUNT),
                  .has_credits = mad_get(mad, REQ_END_TO_END_CREDITS),
                  .has_srq = mad_get(mad, REQ_HAS_SRQ)},
        .patience = {get_byte(mad, REQ_LOCAL_CM_TIMEOUT), get_byte(mad, REQ_MAX_CM_RETRIES)},
        .data = cm_read_data(mad),
    };
}

void cm_write_reply(uint8_t mad[MAD_BYTES], const struct hca *hca, const struct cm_terms *terms)
{
    if (mad_get(mad, MAD_ATTRIBUTE) == CM_SIDR_REP) {
        mad_put(mad, SIDR_REP_QPN, terms->qp_num);
        mad_put(mad, SIDR_REP_QKEY, terms->qkey);
        return;
    }
    mad_put(mad, REP_QPN, terms->qp_num);
    mad_put(mad, REP_PSN, terms->psn);
    mad_put(mad, REP_RESPONDER_RESOURCES, terms->responder_resources);
    mad_put(mad, REP_INITIATOR_DEPTH, terms->initiator_depth);
    mad_put(mad, REP_END_TO_END_CREDITS, terms->has_credits);
    mad_put(mad, REP_RNR_RETRY_COUNT, terms->rnr_retry);
    mad_put(mad, REP_HAS_SRQ, terms->has_srq);
    mad_put(mad, REP_GUID, hca->guid);
}

struct cm_terms cm_read_reply(const uint8_t mad[MAD_BYTES])
{
    if (mad_get(mad, MAD_ATTRIBUTE) == CM_SIDR_REP)
        return (struct cm_terms){.qp_num = (uint32_t)mad_get(mad, SIDR_REP_QPN),
                                 .qkey = (uint32_t)mad_get(mad, SIDR_REP_QKEY)};
    return (struct cm_terms){
        .qp_num = (uint32_t)mad_get(mad, REP_QPN),
        .psn = (uint32_t)mad_get(mad, REP_PSN),
        .responder_resources = get_byte(mad, REP_RESPONDER_RESOURCES),
        .initiator_depth = get_byte(mad, REP_INITIATOR_DEPTH),
        .rnr_retry = get_byte(mad, REP_RNR_RETRY_COUNT),
        .has_credits = mad_get(mad, REP_END_TO_END_CREDITS),
        .has_srq = mad_get(mad, REP_HAS_SRQ),
    };
}
