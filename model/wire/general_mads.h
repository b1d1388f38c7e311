/* The layouts of the datagrams that QP1 carries: path records and connection set-up (S8, S9). */
#ifndef IBTWIN_MODEL_WIRE_GENERAL_MADS_H
#define IBTWIN_MODEL_WIRE_GENERAL_MADS_H

#include "model/wire/mad.h"

enum general_attribute {
    CM_REQ = 0x10,
    CM_MRA = 0x11,
    CM_REJ = 0x12,
    CM_REP = 0x13,
    CM_RTU = 0x14,
    CM_DREQ = 0x15,
    CM_DREP = 0x16,
    CM_SIDR_REQ = 0x17,
    CM_SIDR_REP = 0x18,
    SA_PATH_RECORD = 0x35,
};

#define CM_BITS(byte, bit, width) MAD_BITS(MAD_HEADER_BYTES + (byte), bit, width)
#define CM_FIELD(byte, size_bytes) MAD_FIELD(MAD_HEADER_BYTES + (byte), size_bytes)

/* "Local" is the sender's. */
enum cm_field {
    CM_LOCAL_ID = CM_FIELD(0, 4),
    CM_REMOTE_ID = CM_FIELD(4, 4), /* not in a REQ, nor in either SIDR */

    REQ_SERVICE_ID = CM_FIELD(8, 8),
    REQ_GUID = CM_FIELD(16, 8),
    REQ_QPN = CM_FIELD(32, 3),
    REQ_RESPONDER_RESOURCES = CM_FIELD(35, 1),
    REQ_INITIATOR_DEPTH = CM_FIELD(39, 1),
    REQ_REMOTE_CM_TIMEOUT = CM_BITS(43, 0, 5),
    REQ_SERVICE_TYPE = CM_BITS(43, 5, 2),
    REQ_END_TO_END_CREDITS = CM_BITS(43, 7, 1),
    REQ_PSN = CM_FIELD(44, 3),
    REQ_LOCAL_CM_TIMEOUT = CM_BITS(47, 0, 5),
    REQ_RETRY_COUNT = CM_BITS(47, 5, 3),
    REQ_PKEY = CM_FIELD(48, 2),
    REQ_MTU = CM_BITS(50, 0, 4),
    REQ_RNR_RETRY_COUNT = CM_BITS(50, 5, 3),
    REQ_MAX_CM_RETRIES = CM_BITS(51, 0, 4),
    REQ_HAS_SRQ = CM_BITS(51, 4, 1),
    REQ_LOCAL_LID = CM_FIELD(52, 2),
    REQ_REMOTE_LID = CM_FIELD(54, 2),
    REQ_LOCAL_GID_PREFIX = CM_FIELD(56, 8),
    REQ_LOCAL_GID_GUID = CM_FIELD(64, 8),
    REQ_REMOTE_GID_PREFIX = CM_FIELD(72, 8),
    REQ_REMOTE_GID_GUID = CM_FIELD(80, 8),
    REQ_TRAFFIC_CLASS = CM_FIELD(92, 1),
    REQ_HOP_LIMIT = CM_FIELD(93, 1),
    REQ_SL = CM_BITS(94, 0, 4),
    REQ_IS_SUBNET_LOCAL = CM_BITS(94, 4, 1),
    REQ_ACK_TIMEOUT = CM_BITS(95, 0, 5),

    REP_QPN = CM_FIELD(12, 3),
    REP_PSN = CM_FIELD(20, 3),
    REP_RESPONDER_RESOURCES = CM_FIELD(24, 1),
    REP_INITIATOR_DEPTH = CM_FIELD(25, 1),
    REP_END_TO_END_CREDITS = CM_BITS(26, 7, 1),
    REP_RNR_RETRY_COUNT = CM_BITS(27, 0, 3),
    REP_HAS_SRQ = CM_BITS(27, 3, 1),
    REP_GUID = CM_FIELD(28, 8),

    CM_ANSWERED = CM_BITS(8, 0, 2), /* in an MRA or a REJ: an enum cm_answered */
    MRA_SERVICE_TIMEOUT = CM_BITS(9, 0, 5),
    REJ_REASON = CM_FIELD(10, 2),
    DREQ_REMOTE_QPN = CM_FIELD(8, 3),

    SIDR_REQ_PKEY = CM_FIELD(4, 2),
    SIDR_REQ_SERVICE_ID = CM_FIELD(8, 8),
    SIDR_REP_STATUS = CM_FIELD(4, 1),
    SIDR_REP_QPN = CM_FIELD(8, 3),
    SIDR_REP_SERVICE_ID = CM_FIELD(12, 8),
    SIDR_REP_QKEY = CM_FIELD(20, 4),
};

enum cm_answered {
    ANSWERS_REQ,
    ANSWERS_REP,
    ANSWERS_OTHER,
};

/* Private data fills the end of every message. */
static inline uint32_t cm_private_bytes(uint64_t attribute)
{
    switch (attribute) {
    case CM_REQ:
        return 92;
    case CM_REJ:
        return 148;
    case CM_REP:
        return 196;
    case CM_SIDR_REQ:
        return 216;
    case CM_SIDR_REP:
        return 136;
    case CM_DREQ:
        return 220;
    case CM_MRA:
        return 222;
    default:
        return 224;
    }
}

enum cm_reject_reason {
    REJECT_TIMEOUT = 4,
    REJECT_NO_LISTENER = 8,
    REJECT_SERVICE_TYPE = 9,
    REJECT_PATH_MTU = 26,
    REJECT_BY_CONSUMER = 28,
};

enum sidr_status {
    SIDR_NO_LISTENER = 1,
    SIDR_REJECTED = 2,
};

#define PATH_BITS(byte, bit, width) MAD_BITS(56 + (byte), bit, width)
#define PATH_FIELD(byte, size_bytes) PATH_BITS(byte, 0, 8 * (size_bytes))

enum path_field {
    SA_COMPONENT_MASK = MAD_FIELD(48, 8),
    PATH_DGID_PREFIX = PATH_FIELD(8, 8),
    PATH_DGID_GUID = PATH_FIELD(16, 8),
    PATH_SGID_PREFIX = PATH_FIELD(24, 8),
    PATH_SGID_GUID = PATH_FIELD(32, 8),
    PATH_DLID = PATH_FIELD(40, 2),
    PATH_SLID = PATH_FIELD(42, 2),
    PATH_IS_REVERSIBLE = PATH_BITS(49, 0, 1),
    PATH_PKEY = PATH_FIELD(50, 2),
    PATH_SL = PATH_BITS(53, 4, 4),
    PATH_MTU_SELECTOR = PATH_BITS(54, 0, 2),
    PATH_MTU = PATH_BITS(54, 2, 6),
};

/* The fields that a query fixes. */
enum path_component {
    PATH_BY_GIDS = 3 << 2,
    PATH_BY_PKEY = 1 << 13,
    PATH_BY_SL = 1 << 15,
    PATH_BY_MTU = 3 << 16,
};

enum {
    PATH_SELECTS_EXACTLY = 2,
    SA_STATUS_NO_RECORDS = 3 << 8,
};

/* 1 stands for 256 bytes, and 5 for 4,096. */
static inline uint32_t mad_mtu_code(uint32_t mtu_bytes)
{
    return (uint32_t)__builtin_ctz(mtu_bytes) - 7;
}

static inline uint32_t mad_mtu_bytes(uint64_t code)
{
    return UINT32_C(128) << code;
}

#endif
