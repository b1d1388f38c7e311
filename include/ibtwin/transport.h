/*
 * The transport core alone, in libibtwin-transport: queue pairs and the wire format, with no clock,
 * no I/O and no globals. You give a QP requests, packets and the time, and take packets and
 * completions from it. docs/transport-library.md is the guide.
 */
#ifndef IBTWIN_TRANSPORT_H
#define IBTWIN_TRANSPORT_H

#include "ibtwin/verbs_types.h"

#ifdef __cplusplus
extern "C" {
#endif

/* From the LRH through the VCRC. */
#define IBTWIN_TRANSPORT_MAX_PACKET_BYTES 4202

/* A member counts only where the opcode has its header. */
struct ibtwin_transport_packet {
    /* LRH and GRH. A QP leaves them zero, for you to fill in. */
    uint16_t dlid, slid;
    uint8_t vl, sl;
    bool has_grh;
    struct {
        uint8_t traffic_class, hop_limit;
        uint32_t flow_label;
        uint8_t source_gid[16], dest_gid[16];
    } grh;
    /* BTH */
    uint8_t opcode;
    bool ack_request, solicited, migrated, fecn, becn;
    uint16_t pkey;
    uint32_t dest_qp, psn;
    /* AETH */
    uint8_t syndrome;
    uint32_t msn;
    /* ImmDt, or the R_Key of an IETH */
    uint32_t immediate;
    /* RETH, and the first two in an AtomicETH */
    uint64_t virtual_address;
    uint32_t rkey, dma_bytes;
    /* AtomicETH. An AtomicAckETH has the original value in `swap_add` */
    uint64_t swap_add, compare;
    /* DETH */
    uint32_t qkey, source_qp;

    uint16_t payload_bytes;
    uint8_t
        *payload; /* never copied: it points into a buffer, or into the bytes that were decoded */

    bool is_selective, is_repeat; /* selective repeat's two bits in the BTH */
    uint32_t ee_context; /* RDETH. The codec has RD, but a QP of this library cannot be one */
};

/* "SEND_ONLY" and so on, without the service. NULL for a number that is no opcode. */
const char *ibtwin_transport_opcode_name(uint8_t opcode);
/* "RETRY_EXC_ERR" and so on. NULL for a number that is no status. */
const char *ibtwin_transport_wc_status_name(enum ibtwin_wc_status status);

/* The tables of the two CRCs. They never change, so threads may share them. */
struct ibtwin_transport_codec;
enum ibtwin_status ibtwin_transport_create_codec(struct ibtwin_transport_codec **codec);
void ibtwin_transport_destroy_codec(struct ibtwin_transport_codec *codec);

/* IBTWIN_EINVAL for an unknown opcode, or a payload that is missing or over 4,096 bytes. */
enum ibtwin_status ibtwin_transport_encode(const struct ibtwin_transport_codec *codec,
                                           const struct ibtwin_transport_packet *packet,
                                           uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES],
                                           size_t *size);

enum ibtwin_transport_flaw {
    IBTWIN_TRANSPORT_SOUND,
    IBTWIN_TRANSPORT_BAD_LENGTH,
    IBTWIN_TRANSPORT_BAD_VCRC,
    IBTWIN_TRANSPORT_BAD_ICRC,
    IBTWIN_TRANSPORT_BAD_HEADER, /* an unknown version or next header */
    IBTWIN_TRANSPORT_BAD_OPCODE,
};

/* Takes any bytes, and changes none. `packet` is set only if they are sound. */
enum ibtwin_transport_flaw ibtwin_transport_decode(const struct ibtwin_transport_codec *codec,
                                                   uint8_t *bytes, size_t size,
                                                   struct ibtwin_transport_packet *packet);

/* What RoCEv2 has in place of the LRH and the GRH: untagged Ethernet, IPv4 and UDP to port 4791. */
struct ibtwin_transport_roce_headers {
    uint8_t dest_mac[6], source_mac[6];
    uint8_t tos, ttl;
    uint16_t ip_id;
    uint32_t source_ip, dest_ip; /* 10.0.0.1 is 0x0A000001 */
    uint16_t source_port;
    uint8_t bth_reserved; /* the six bits beside BECN, which some adapters use */
};

/*
 * The same two for a frame, from the MACs through the ICRC and any pad. Decoding passes over an
 * FCS. A CNP has opcode 0x80 in a packet, as on InfiniBand, and 0x81 in a frame.
 */
enum ibtwin_status ibtwin_transport_encode_roce(const struct ibtwin_transport_codec *codec,
                                                const struct ibtwin_transport_packet *packet,
                                                const struct ibtwin_transport_roce_headers *headers,
                                                uint8_t bytes[IBTWIN_TRANSPORT_MAX_PACKET_BYTES],
                                                size_t *size);
enum ibtwin_transport_flaw
ibtwin_transport_decode_roce(const struct ibtwin_transport_codec *codec, uint8_t *bytes,
                             size_t size, struct ibtwin_transport_packet *packet,
                             struct ibtwin_transport_roce_headers *headers);

struct ibtwin_transport_qp;

struct ibtwin_transport_init_attr {
    enum ibtwin_qp_type qp_type;
    uint32_t qp_num;
    uint32_t ack_every; /* so many request packets, at the latest, draw an ACK; 0 for each */
    /* So many new receives draw an ACK that tells the peer of them; 0 never. */
    uint32_t advertise_credits_every;

    /* Keys and regions are yours. Either function may be NULL, and neither may call the QP. */
    void *context;
    /*
     * The memory that the peer means, or NULL if the key does not give that right, which is one
     * IBTWIN_ACCESS_REMOTE_ flag. One call of the QP may ask twice, and must get the same answer.
     */
    void *(*find_memory)(void *context, uint32_t rkey, uint64_t address, uint32_t bytes,
                         uint32_t right);
    /* For a Send with invalidate and a local invalidate. False if that is not allowed. */
    bool (*invalidate)(void *context, uint32_t rkey);

    bool selective_repeat; /* RC: a vendor extension, which takes effect if the peer has it too */
};

/* It starts in RESET. Destroying it gives up its requests without completions. */
enum ibtwin_status ibtwin_transport_create_qp(const struct ibtwin_transport_init_attr *init,
                                              struct ibtwin_transport_qp **qp);
void ibtwin_transport_destroy_qp(struct ibtwin_transport_qp *qp);

/* Each is its namesake in struct ibv_qp_attr. */
struct ibtwin_transport_attr {
    uint32_t dest_qp_num, sq_psn, rq_psn, qkey;
    uint32_t qp_access_flags; /* the IBTWIN_ACCESS_REMOTE_ ones */
    uint32_t path_mtu;        /* in bytes */
    uint8_t timeout, retry_cnt, rnr_retry, min_rnr_timer;
    uint8_t max_rd_atomic, max_dest_rd_atomic;
    bool en_sqd_async_notify;
    bool no_end_to_end_credits;
};

/*
 * The way up is INIT, RTR, RTS, and steps may be skipped. Every call gives all attributes, but for
 * RESET and ERR, where `attr` may be NULL. Once in RTR, dest_qp_num, rq_psn, path_mtu and
 * max_dest_rd_atomic must stay the same, and once in RTS sq_psn too. To leave SQE for RTS, first
 * poll the flushed requests.
 */
enum ibtwin_status ibtwin_transport_modify_qp(struct ibtwin_transport_qp *qp,
                                              enum ibtwin_qp_state state,
                                              const struct ibtwin_transport_attr *attr);
enum ibtwin_qp_state ibtwin_transport_qp_state(const struct ibtwin_transport_qp *qp);

struct ibtwin_transport_send_wr {
    uint64_t wr_id;
    enum ibtwin_wr_opcode opcode; /* any but a bind */
    uint32_t send_flags;          /* any but inline */
    void *buffer;
    uint32_t length;
    uint32_t imm_data, invalidate_rkey;
    uint32_t rkey;
    uint64_t remote_addr;
    uint64_t compare_add, swap;       /* in memory, atomics' words are little-endian */
    uint32_t remote_qpn, remote_qkey; /* UD */
};

/* From RTS on. The request is copied, but its buffer is in use until it or a later one completes.
 */
enum ibtwin_status ibtwin_transport_post_send(struct ibtwin_transport_qp *qp,
                                              const struct ibtwin_transport_send_wr *wr);
/* From INIT on. For UD, the first 40 bytes are kept for a GRH. */
enum ibtwin_status ibtwin_transport_post_recv(struct ibtwin_transport_qp *qp, uint64_t wr_id,
                                              void *buffer, uint32_t length);

/* Times are picoseconds on any clock that never goes back. */

/* The next packet, which counts as sent now; false if there is none. Use its payload at once. */
bool ibtwin_transport_transmit(struct ibtwin_transport_qp *qp, uint64_t now_ps,
                               struct ibtwin_transport_packet *packet);
/*
 * Any packet is safe to give. IBTWIN_ENOENT if it is for another QP, IBTWIN_EINVAL if its payload
 * is missing, and IBTWIN_EMACHINE if it was dropped for want of memory.
 */
enum ibtwin_status ibtwin_transport_receive(struct ibtwin_transport_qp *qp, uint64_t now_ps,
                                            const struct ibtwin_transport_packet *packet);

/* When its timer is due, or IBTWIN_NO_TIMEOUT. Any other call may change that. */
uint64_t ibtwin_transport_deadline_ps(const struct ibtwin_transport_qp *qp);
/* Does nothing before the deadline. */
void ibtwin_transport_expire(struct ibtwin_transport_qp *qp, uint64_t now_ps);

/* The next completion of either queue, or the next asynchronous event. False if there is none. */
bool ibtwin_transport_poll(struct ibtwin_transport_qp *qp, struct ibtwin_wc *wc);
bool ibtwin_transport_get_event(struct ibtwin_transport_qp *qp, enum ibtwin_event_type *event);

#ifdef __cplusplus
}
#endif

#endif
