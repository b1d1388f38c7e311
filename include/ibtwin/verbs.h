/*
 * The verbs, for programs on simulated hosts. `self` stands in for the device context.
 *
 * Objects belong to the host on which they were made, and any of its programs may use them.
 * Whatever is not destroyed is freed with the simulation, and a destroyed object gives
 * IBTWIN_EINVAL. Only the calls with a timeout block.
 */
#ifndef IBTWIN_VERBS_H
#define IBTWIN_VERBS_H

#include "ibtwin/program.h"
#include "ibtwin/verbs_types.h"

#ifdef __cplusplus
extern "C" {
#endif

enum ibtwin_status ibtwin_query_device(struct ibtwin_program *self,
                                       struct ibtwin_device_attr *attr);
/* The host's one port, as it is now. */
enum ibtwin_status ibtwin_query_port(struct ibtwin_program *self, struct ibtwin_port_attr *attr);

/* Protection domains, regions and windows. One that is still in use gives IBTWIN_EBUSY. */

enum ibtwin_status ibtwin_alloc_pd(struct ibtwin_program *self, struct ibtwin_pd **pd);
enum ibtwin_status ibtwin_dealloc_pd(struct ibtwin_program *self, struct ibtwin_pd *pd);

/* Every registration has a new key, and a key that has died never works again. */
enum ibtwin_status ibtwin_reg_mr(struct ibtwin_program *self, struct ibtwin_pd *pd, uint64_t addr,
                                 uint64_t length, uint32_t access, struct ibtwin_mr **mr);
/* Peers, and binds of windows, know its first byte as `iova`. Scatter lists still use `addr`. */
enum ibtwin_status ibtwin_reg_mr_iova(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                      uint64_t addr, uint64_t length, uint64_t iova,
                                      uint32_t access, struct ibtwin_mr **mr);
/*
 * Gives the region another PD, range and rights, under the same keys. EBUSY while a window is bound
 * to it. After a failure it is as it was.
 */
enum ibtwin_status ibtwin_rereg_mr(struct ibtwin_program *self, struct ibtwin_mr *mr,
                                   struct ibtwin_pd *pd, uint64_t addr, uint64_t length,
                                   uint64_t iova, uint32_t access);
enum ibtwin_status ibtwin_dereg_mr(struct ibtwin_program *self, struct ibtwin_mr *mr);

enum ibtwin_status ibtwin_alloc_mw(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                   enum ibtwin_mw_type type, struct ibtwin_mw **mw);
enum ibtwin_status ibtwin_dealloc_mw(struct ibtwin_program *self, struct ibtwin_mw *mw);
/* Posts the bind of a type 1 window, and gives mw->rkey a new value. Length 0 revokes it. */
enum ibtwin_status ibtwin_bind_mw(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                  struct ibtwin_mw *mw, const struct ibtwin_mw_bind *bind);

/* Completions. */

enum ibtwin_status ibtwin_create_comp_channel(struct ibtwin_program *self,
                                              struct ibtwin_comp_channel **channel);
enum ibtwin_status ibtwin_destroy_comp_channel(struct ibtwin_program *self,
                                               struct ibtwin_comp_channel *channel);

/* `channel` may be NULL. One completion more than `cqe` overruns the CQ, which is fatal. */
enum ibtwin_status ibtwin_create_cq(struct ibtwin_program *self, uint32_t cqe,
                                    struct ibtwin_comp_channel *channel, struct ibtwin_cq **cq);
/* To no less than it holds. */
enum ibtwin_status ibtwin_resize_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                    uint32_t cqe);
enum ibtwin_status ibtwin_destroy_cq(struct ibtwin_program *self, struct ibtwin_cq *cq);

/*
 * Takes up to `capacity` completions, perhaps none. It takes no simulated time, so spinning on it
 * is a livelock: wait with ibtwin_wait_cq().
 */
enum ibtwin_status ibtwin_poll_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                  uint32_t capacity, struct ibtwin_wc *wc, uint32_t *count);
/* Polls until it has one completion, good or bad. */
enum ibtwin_status ibtwin_wait_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                  uint64_t timeout_ps, struct ibtwin_wc *wc);

/* Arms the CQ for one event, from a completion that is added after this call. */
enum ibtwin_status ibtwin_req_notify_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                        bool solicited_only);
/* Events need no acknowledging. */
enum ibtwin_status ibtwin_get_cq_event(struct ibtwin_program *self,
                                       struct ibtwin_comp_channel *channel, uint64_t timeout_ps,
                                       struct ibtwin_cq **cq);

/* Queue pairs. */

enum ibtwin_status ibtwin_create_qp(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                    const struct ibtwin_qp_init_attr *init, struct ibtwin_qp **qp);
enum ibtwin_status ibtwin_destroy_qp(struct ibtwin_program *self, struct ibtwin_qp *qp);

/* Changes nothing unless the transition and all its attributes are allowed. */
enum ibtwin_status ibtwin_modify_qp(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_qp_attr *attr, uint32_t attr_mask);
/* Either result may be NULL. */
enum ibtwin_status ibtwin_query_qp(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                   struct ibtwin_qp_attr *attr, struct ibtwin_qp_init_attr *init);
uint32_t ibtwin_qp_num(const struct ibtwin_qp *qp);
/* The attr_mask that a transition cannot do without, IBTWIN_QP_STATE included. */
uint32_t ibtwin_qp_required_mask(enum ibtwin_qp_type type, enum ibtwin_qp_state from,
                                 enum ibtwin_qp_state to);

/* A chain is posted up to its first bad request, which goes in *bad_wr unless that is NULL. */
enum ibtwin_status ibtwin_post_send(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_send_wr *wr,
                                    const struct ibtwin_send_wr **bad_wr);
enum ibtwin_status ibtwin_post_recv(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_recv_wr *wr,
                                    const struct ibtwin_recv_wr **bad_wr);

/* Shared receive queues. */

enum ibtwin_status ibtwin_create_srq(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                     const struct ibtwin_srq_attr *attr, struct ibtwin_srq **srq);
enum ibtwin_status ibtwin_destroy_srq(struct ibtwin_program *self, struct ibtwin_srq *srq);
/* Arms the limit event, or with 0 disarms it. */
enum ibtwin_status ibtwin_modify_srq(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                     uint32_t srq_limit);
enum ibtwin_status ibtwin_query_srq(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                    struct ibtwin_srq_attr *attr);
enum ibtwin_status ibtwin_post_srq_recv(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                        const struct ibtwin_recv_wr *wr,
                                        const struct ibtwin_recv_wr **bad_wr);

/* Address handles, for UD. */

enum ibtwin_status ibtwin_create_ah(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                    const struct ibtwin_ah_attr *attr, struct ibtwin_ah **ah);
enum ibtwin_status ibtwin_destroy_ah(struct ibtwin_program *self, struct ibtwin_ah *ah);

/* The port's one GID, and its P_Key table: 128 entries, with 0 for an unused one; one on RoCE. */

enum ibtwin_status ibtwin_query_gid(struct ibtwin_program *self, uint32_t index,
                                    union ibtwin_gid *gid);
enum ibtwin_status ibtwin_query_pkey(struct ibtwin_program *self, uint32_t index, uint16_t *pkey);

/*
 * Multicast, for UD. Attaching also joins the group. An attached QP cannot be destroyed. RoCE goes
 * by the GID alone.
 */

enum ibtwin_status ibtwin_attach_mcast(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                       const union ibtwin_gid *gid, uint16_t lid);
enum ibtwin_status ibtwin_detach_mcast(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                       const union ibtwin_gid *gid, uint16_t lid);
/* The addresses of a group in the scenario's fabric.multicast. */
enum ibtwin_status ibtwin_find_group(struct ibtwin_program *self, const char *group,
                                     union ibtwin_gid *gid, uint16_t *lid);

/* The host's next event that this program has not had. Each program gets every one. */
enum ibtwin_status ibtwin_get_async_event(struct ibtwin_program *self, uint64_t timeout_ps,
                                          struct ibtwin_async_event *event);

/* What the scenario's `connections` and `memory` have set up, as if exchanged out of band. */

/* This host's end of a connection. ibtwin_query_qp() gives its CQ and SRQ. */
enum ibtwin_status ibtwin_find_qp(struct ibtwin_program *self, const char *connection,
                                  struct ibtwin_qp **qp);
/* A region on any host, with the keys that it has now. */
enum ibtwin_status ibtwin_find_region(struct ibtwin_program *self, const char *region,
                                      struct ibtwin_mr *mr);
/* The protection domain of this host's regions and connections that name no other. */
enum ibtwin_status ibtwin_default_pd(struct ibtwin_program *self, struct ibtwin_pd **pd);
/* A host's LID, which is 0 on RoCE, and its GID; this host's for NULL. */
enum ibtwin_status ibtwin_find_lid(struct ibtwin_program *self, const char *host, uint16_t *lid);
enum ibtwin_status ibtwin_find_gid(struct ibtwin_program *self, const char *host,
                                   union ibtwin_gid *gid);

#ifdef __cplusplus
}
#endif

#endif
