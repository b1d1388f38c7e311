/*
 * The objects of the verbs on one adapter: keys, queues and QPs with their checks. These are the
 * calls of ibtwin/verbs.h without the program, which is told of as `struct verbs_call`.
 */
#ifndef IBTWIN_HCA_VERBS_VERBS_H
#define IBTWIN_HCA_VERBS_VERBS_H

#include "hca/hca.h"
#include "hca/verbs/host_memory.h"
#include "model/findings.h"

enum {
    VERBS_MAX_INLINE_BYTES = WIRE_MAX_MTU_BYTES,
};

struct verbs_device;
struct posted_send;
struct posted_receive;

struct verbs_event {
    struct verbs_event *next;
    struct ibtwin_async_event event;
    struct origin origin; /* the request that caused it, if any */
};

/* Every request that finishes, signalled or not. */
struct verbs_completion {
    struct ibtwin_qp *qp;
    struct ibtwin_wc wc;            /* with its opcode, even after a failure */
    const struct hca_send *request; /* NULL for a receive */
    struct origin origin;
    uint64_t posted_ps;
    bool is_visible; /* it goes to the CQ */
    void *receive_watch;
};

/* A receive whose buffer is the software's again: its completion was polled, or it was discarded.
 */
struct retired_receive {
    void *watch;
    const struct ibtwin_qp *qp;  /* NULL if it never completed */
    const struct origin *poller; /* NULL unless it was polled */
};

/* How the software above hears of things. None may call back into the verbs. */
struct verbs_listener {
    void (*completed)(const struct verbs_completion *completion);
    void (*raised)(struct verbs_device *device, const struct verbs_event *event);
    void (*delivered)(struct ibtwin_qp *qp, uint32_t bytes, uint64_t wire_ps);
    /* DMA has read or written a range, which is at `offset` in its packet's payload. */
    void (*moved)(struct verbs_device *device, const struct dma_job *job, struct memory_range range,
                  uint32_t offset, bool is_write);
    void (*send_posted)(struct ibtwin_qp *qp, const struct posted_send *posted);
    void (*receive_posted)(struct verbs_device *device, struct posted_receive *posted);
    /* The QP's `sends_retired` has risen, by a poll or a reset. */
    void (*sends_retired)(struct ibtwin_qp *qp);
    void (*receive_retired)(struct verbs_device *device, const struct retired_receive *receive);
};

/* What all the devices of one world share. Keys are unique among them, so none works by chance. */
struct verbs_commons {
    const struct verbs_listener *listener;
    struct arena *arena;
    struct pool cq_entries;
    struct verbs_key **keys;
    uint32_t key_count, key_capacity;
    uint64_t shortest_timeout_ps; /* that any QP has had */
};

struct verbs_device {
    struct hca *hca;
    struct verbs_commons *commons;
    struct host_memory memory;
    struct allocation {
        uint64_t address, bytes;
    } * allocations; /* rising */
    uint32_t allocation_count, allocation_capacity;
    struct verbs_event *first_event, *last_event;
    struct ibtwin_srq *srqs;
    uint32_t destroyed_qps;
};

/* Who calls, and what went wrong. */
struct verbs_call {
    struct verbs_device *device;
    struct origin origin;               /* each post copies it, with its own wr_id */
    const struct finding_kind *finding; /* of a failure, or of a success that deserves a warning */
    uint64_t visible_ps; /* when the latest completion or event that it took reached memory */
    char message[256];
};

/* device.c */
struct verbs_commons verbs_commons_in(struct arena *arena, const struct verbs_listener *listener);
void verbs_commons_free(struct verbs_commons *commons);
void verbs_device_init(struct verbs_device *device, struct hca *hca, struct verbs_commons *commons);
/* Before the adapter is freed. It is safe on a zeroed device. */
void verbs_device_free(struct verbs_device *device);
/* Above every earlier allocation. False when memory is out. */
bool verbs_allocate(struct verbs_device *device, uint64_t address, uint64_t bytes, uint8_t fill);
enum ibtwin_status verbs_check_range(struct verbs_call *call, uint64_t address, uint64_t bytes);
void verbs_raise(struct verbs_device *device, struct ibtwin_async_event event,
                 struct origin origin);
/* Sets the call's message, and returns the status. */
enum ibtwin_status verbs_refuse(struct verbs_call *call, enum ibtwin_status status,
                                const char *format, ...) PRINTF_LIKE(3, 4);
enum ibtwin_status verbs_out_of_memory(struct verbs_call *call);
enum ibtwin_status verbs_alloc_pd(struct verbs_call *call, struct ibtwin_pd **pd);
enum ibtwin_status verbs_dealloc_pd(struct verbs_call *call, struct ibtwin_pd *pd);
enum ibtwin_status verbs_create_ah(struct verbs_call *call, struct ibtwin_pd *pd,
                                   const struct ibtwin_ah_attr *attr, struct ibtwin_ah **ah);
enum ibtwin_status verbs_destroy_ah(struct verbs_call *call, struct ibtwin_ah *ah);

/* addresses.c */
/* Of a call that gives RoCE an address without a GID. */
extern const struct finding_kind lid_on_roce;

enum ibtwin_status verbs_query_gid(struct verbs_call *call, uint32_t index, union ibtwin_gid *gid);
enum ibtwin_status verbs_query_pkey(struct verbs_call *call, uint32_t index, uint16_t *pkey);
enum ibtwin_status verbs_attach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid);
enum ibtwin_status verbs_detach_mcast(struct verbs_call *call, struct ibtwin_qp *qp,
                                      const union ibtwin_gid *gid, uint16_t lid);

/* keys.c, windows.c */
enum ibtwin_status verbs_reg_mr(struct verbs_call *call, struct ibtwin_pd *pd, uint64_t address,
                                uint64_t length, uint32_t access, struct ibtwin_mr **mr);
enum ibtwin_status verbs_reg_mr_iova(struct verbs_call *call, struct ibtwin_pd *pd,
                                     uint64_t address, uint64_t length, uint64_t iova,
                                     uint32_t access, struct ibtwin_mr **mr);
enum ibtwin_status verbs_rereg_mr(struct verbs_call *call, struct ibtwin_mr *mr,
                                  struct ibtwin_pd *pd, uint64_t address, uint64_t length,
                                  uint64_t iova, uint32_t access);
/* Where a key's `iova` lies in the host's memory. A key that is not the host's leaves it as it is.
 */
uint64_t verbs_address_of(const struct verbs_device *device, uint32_t key, uint64_t iova);
enum ibtwin_status verbs_dereg_mr(struct verbs_call *call, struct ibtwin_mr *mr);
enum ibtwin_status verbs_alloc_mw(struct verbs_call *call, struct ibtwin_pd *pd,
                                  enum ibtwin_mw_type type, struct ibtwin_mw **mw);
enum ibtwin_status verbs_dealloc_mw(struct verbs_call *call, struct ibtwin_mw *mw);

/* cq.c */
enum ibtwin_status verbs_create_comp_channel(struct verbs_call *call,
                                             struct ibtwin_comp_channel **channel);
enum ibtwin_status verbs_destroy_comp_channel(struct verbs_call *call,
                                              struct ibtwin_comp_channel *channel);
enum ibtwin_status verbs_create_cq(struct verbs_call *call, uint32_t cqe,
                                   struct ibtwin_comp_channel *channel, struct ibtwin_cq **cq);
enum ibtwin_status verbs_resize_cq(struct verbs_call *call, struct ibtwin_cq *cq, uint32_t cqe);
enum ibtwin_status verbs_destroy_cq(struct verbs_call *call, struct ibtwin_cq *cq);
enum ibtwin_status verbs_poll_cq(struct verbs_call *call, struct ibtwin_cq *cq, uint32_t capacity,
                                 struct ibtwin_wc *wc, uint32_t *count);
enum ibtwin_status verbs_req_notify_cq(struct verbs_call *call, struct ibtwin_cq *cq,
                                       bool solicited_only);
/* *cq is NULL if there is no event. */
enum ibtwin_status verbs_take_cq_event(struct verbs_call *call, struct ibtwin_comp_channel *channel,
                                       struct ibtwin_cq **cq);

/* qp.c, modify_qp.c. `connection` is the number that its packets carry, and init->name must last.
 */
enum ibtwin_status verbs_create_qp(struct verbs_call *call, struct ibtwin_pd *pd,
                                   const struct ibtwin_qp_init_attr *init, uint32_t connection,
                                   struct ibtwin_qp **made);
enum ibtwin_status verbs_destroy_qp(struct verbs_call *call, struct ibtwin_qp *qp);
enum ibtwin_status verbs_modify_qp(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_qp_attr *attr, uint32_t mask);
enum ibtwin_status verbs_query_qp(struct verbs_call *call, struct ibtwin_qp *qp,
                                  struct ibtwin_qp_attr *attr, struct ibtwin_qp_init_attr *init);
/* The verbs QP that owns it, or NULL if something else does. */
struct ibtwin_qp *verbs_qp_of(const struct hca_qp *qp);
enum wire_service verbs_service_of(enum ibtwin_qp_type type);

/* send_queue.c, receive_queue.c */
enum ibtwin_status verbs_post_send(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_send_wr *wr,
                                   const struct ibtwin_send_wr **bad_wr);
/* Posts nothing. It refuses as verbs_post_send() would, also unless `batch_count` requests fit. */
enum ibtwin_status verbs_check_sends(struct verbs_call *call, const struct ibtwin_qp *qp,
                                     const struct ibtwin_send_wr *wr, uint32_t batch_count);
enum ibtwin_status verbs_bind_mw(struct verbs_call *call, struct ibtwin_qp *qp,
                                 struct ibtwin_mw *mw, const struct ibtwin_mw_bind *bind);
enum ibtwin_status verbs_post_recv(struct verbs_call *call, struct ibtwin_qp *qp,
                                   const struct ibtwin_recv_wr *wr,
                                   const struct ibtwin_recv_wr **bad_wr);
enum ibtwin_status verbs_create_srq(struct verbs_call *call, struct ibtwin_pd *pd,
                                    const struct ibtwin_srq_attr *attr, struct ibtwin_srq **srq);
enum ibtwin_status verbs_destroy_srq(struct verbs_call *call, struct ibtwin_srq *srq);
enum ibtwin_status verbs_modify_srq(struct verbs_call *call, struct ibtwin_srq *srq,
                                    uint32_t limit);
enum ibtwin_status verbs_query_srq(struct verbs_call *call, struct ibtwin_srq *srq,
                                   struct ibtwin_srq_attr *attr);
enum ibtwin_status verbs_post_srq_recv(struct verbs_call *call, struct ibtwin_srq *srq,
                                       const struct ibtwin_recv_wr *wr,
                                       const struct ibtwin_recv_wr **bad_wr);

#endif
