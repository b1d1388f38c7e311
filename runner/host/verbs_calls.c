/* The calls of ibtwin/verbs.h: those of the adapter, made by a program, and the ones that block. */
#include "hca/services.h"
#include "ibtwin/verbs.h"

#include <string.h>

#include "hca/verbs/objects.h"
#include "runner/host/mismatches.h"
#include "runner/host/program_costs.h"
#include "runner/host/recorder.h"

#define VERB(name, ...) PROGRAM_ACT(self, #name, verbs_##name(&self->call, __VA_ARGS__))

/* After a call that can make requests fail which have worked until now. */
static enum ibtwin_status upset(struct ibtwin_program *self, enum ibtwin_status status)
{
    self->cluster->last_upset_ps = self->cluster->kernel->now_ps;
    return status;
}

enum ibtwin_status ibtwin_alloc_pd(struct ibtwin_program *self, struct ibtwin_pd **pd)
{
    PROGRAM_NEEDS(self, pd);
    return VERB(alloc_pd, pd);
}

enum ibtwin_status ibtwin_dealloc_pd(struct ibtwin_program *self, struct ibtwin_pd *pd)
{
    PROGRAM_NEEDS(self, true);
    return VERB(dealloc_pd, pd);
}

enum ibtwin_status ibtwin_reg_mr(struct ibtwin_program *self, struct ibtwin_pd *pd, uint64_t addr,
                                 uint64_t length, uint32_t access, struct ibtwin_mr **mr)
{
    PROGRAM_NEEDS(self, mr);
    return pay_for_registering(self, addr, length, VERB(reg_mr, pd, addr, length, access, mr));
}

enum ibtwin_status ibtwin_reg_mr_iova(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                      uint64_t addr, uint64_t length, uint64_t iova,
                                      uint32_t access, struct ibtwin_mr **mr)
{
    PROGRAM_NEEDS(self, mr);
    return pay_for_registering(self, addr, length,
                               VERB(reg_mr_iova, pd, addr, length, iova, access, mr));
}

enum ibtwin_status ibtwin_rereg_mr(struct ibtwin_program *self, struct ibtwin_mr *mr,
                                   struct ibtwin_pd *pd, uint64_t addr, uint64_t length,
                                   uint64_t iova, uint32_t access)
{
    PROGRAM_NEEDS(self, true);
    return pay_for_registering(self, addr, length,
                               upset(self, VERB(rereg_mr, mr, pd, addr, length, iova, access)));
}

enum ibtwin_status ibtwin_dereg_mr(struct ibtwin_program *self, struct ibtwin_mr *mr)
{
    PROGRAM_NEEDS(self, true);
    return upset(self, VERB(dereg_mr, mr));
}

enum ibtwin_status ibtwin_alloc_mw(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                   enum ibtwin_mw_type type, struct ibtwin_mw **mw)
{
    PROGRAM_NEEDS(self, mw);
    return VERB(alloc_mw, pd, type, mw);
}

enum ibtwin_status ibtwin_dealloc_mw(struct ibtwin_program *self, struct ibtwin_mw *mw)
{
    PROGRAM_NEEDS(self, true);
    return upset(self, VERB(dealloc_mw, mw));
}

enum ibtwin_status ibtwin_bind_mw(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                  struct ibtwin_mw *mw, const struct ibtwin_mw_bind *bind)
{
    PROGRAM_NEEDS(self, bind);
    return pay_for_sends(self, &(struct ibtwin_send_wr){0}) ? VERB(bind_mw, qp, mw, bind)
                                                            : IBTWIN_ECANCELED;
}

enum ibtwin_status ibtwin_create_comp_channel(struct ibtwin_program *self,
                                              struct ibtwin_comp_channel **channel)
{
    PROGRAM_NEEDS(self, channel);
    return VERB(create_comp_channel, channel);
}

enum ibtwin_status ibtwin_destroy_comp_channel(struct ibtwin_program *self,
                                               struct ibtwin_comp_channel *channel)
{
    PROGRAM_NEEDS(self, true);
    return VERB(destroy_comp_channel, channel);
}

enum ibtwin_status ibtwin_create_cq(struct ibtwin_program *self, uint32_t cqe,
                                    struct ibtwin_comp_channel *channel, struct ibtwin_cq **cq)
{
    PROGRAM_NEEDS(self, cq);
    return VERB(create_cq, cqe, channel, cq);
}

enum ibtwin_status ibtwin_resize_cq(struct ibtwin_program *self, struct ibtwin_cq *cq, uint32_t cqe)
{
    PROGRAM_NEEDS(self, true);
    return VERB(resize_cq, cq, cqe);
}

enum ibtwin_status ibtwin_destroy_cq(struct ibtwin_program *self, struct ibtwin_cq *cq)
{
    PROGRAM_NEEDS(self, true);
    enum ibtwin_status status = VERB(destroy_cq, cq);
    if (status == IBTWIN_OK)
        host_cq_changed(self->host, cq);
    return status;
}

enum ibtwin_status ibtwin_poll_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                  uint32_t capacity, struct ibtwin_wc *wc, uint32_t *count)
{
    PROGRAM_NEEDS(self, (wc || !capacity) && count);
    *count = 0;
    return pay_for_completions(self, count, VERB(poll_cq, cq, capacity, wc, count));
}

enum ibtwin_status ibtwin_req_notify_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                        bool solicited_only)
{
    PROGRAM_NEEDS(self, true);
    return VERB(req_notify_cq, cq, solicited_only);
}

enum ibtwin_status ibtwin_destroy_qp(struct ibtwin_program *self, struct ibtwin_qp *qp)
{
    PROGRAM_NEEDS(self, true);
    return upset(self, VERB(destroy_qp, qp));
}

enum ibtwin_status ibtwin_query_qp(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                   struct ibtwin_qp_attr *attr, struct ibtwin_qp_init_attr *init)
{
    PROGRAM_NEEDS(self, true);
    return PROGRAM_CALL(self, "query_qp", verbs_query_qp(&self->call, qp, attr, init));
}

enum ibtwin_status ibtwin_post_send(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_send_wr *wr,
                                    const struct ibtwin_send_wr **bad_wr)
{
    PROGRAM_NEEDS(self, true);
    return pay_for_sends(self, wr) ? VERB(post_send, qp, wr, bad_wr) : IBTWIN_ECANCELED;
}

enum ibtwin_status ibtwin_post_recv(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_recv_wr *wr,
                                    const struct ibtwin_recv_wr **bad_wr)
{
    PROGRAM_NEEDS(self, true);
    return pay_for_receives(self, wr) ? VERB(post_recv, qp, wr, bad_wr) : IBTWIN_ECANCELED;
}

enum ibtwin_status ibtwin_create_srq(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                     const struct ibtwin_srq_attr *attr, struct ibtwin_srq **srq)
{
    PROGRAM_NEEDS(self, attr && srq);
    return VERB(create_srq, pd, attr, srq);
}

enum ibtwin_status ibtwin_destroy_srq(struct ibtwin_program *self, struct ibtwin_srq *srq)
{
    PROGRAM_NEEDS(self, true);
    return VERB(destroy_srq, srq);
}

enum ibtwin_status ibtwin_modify_srq(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                     uint32_t srq_limit)
{
    PROGRAM_NEEDS(self, true);
    return VERB(modify_srq, srq, srq_limit);
}

enum ibtwin_status ibtwin_query_srq(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                    struct ibtwin_srq_attr *attr)
{
    PROGRAM_NEEDS(self, attr);
    return PROGRAM_CALL(self, "query_srq", verbs_query_srq(&self->call, srq, attr));
}

enum ibtwin_status ibtwin_post_srq_recv(struct ibtwin_program *self, struct ibtwin_srq *srq,
                                        const struct ibtwin_recv_wr *wr,
                                        const struct ibtwin_recv_wr **bad_wr)
{
    PROGRAM_NEEDS(self, true);
    return pay_for_receives(self, wr) ? VERB(post_srq_recv, srq, wr, bad_wr) : IBTWIN_ECANCELED;
}

enum ibtwin_status ibtwin_create_ah(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                    const struct ibtwin_ah_attr *attr, struct ibtwin_ah **ah)
{
    PROGRAM_NEEDS(self, attr && ah);
    return VERB(create_ah, pd, attr, ah);
}

enum ibtwin_status ibtwin_destroy_ah(struct ibtwin_program *self, struct ibtwin_ah *ah)
{
    PROGRAM_NEEDS(self, true);
    return VERB(destroy_ah, ah);
}

static enum ibtwin_status create_qp(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                    const struct ibtwin_qp_init_attr *init, struct ibtwin_qp **qp)
{
    struct ibtwin_qp_init_attr named = *init;
    named.name = recorder_name_qp(self->host, init->name);
    if (!named.name)
        return verbs_out_of_memory(&self->call);
    enum ibtwin_status status = verbs_create_qp(&self->call, pd, &named, UINT32_MAX, qp);
    if (status == IBTWIN_OK && !recorder_add_qp(*qp, init->name ? init->name : "qp"))
        return verbs_out_of_memory(&self->call);
    return status;
}

enum ibtwin_status ibtwin_create_qp(struct ibtwin_program *self, struct ibtwin_pd *pd,
                                    const struct ibtwin_qp_init_attr *init, struct ibtwin_qp **qp)
{
    PROGRAM_NEEDS(self, init && qp);
    return pay_for_qp(self, PROGRAM_CALL(self, "create_qp", create_qp(self, pd, init, qp)));
}

/* An adapter may grant a depth of 1 for 0 (R15), but a program that asks for 0 plans no Reads. */
static bool means_to_read(const struct hca_qp *qp)
{
    const struct ibtwin_qp *verbs_qp = verbs_qp_of(qp);
    return !verbs_qp || verbs_qp->attr.max_rd_atomic;
}

enum ibtwin_status ibtwin_modify_qp(struct ibtwin_program *self, struct ibtwin_qp *qp,
                                    const struct ibtwin_qp_attr *attr, uint32_t attr_mask)
{
    PROGRAM_NEEDS(self, attr);
    enum ibtwin_status status = upset(self, VERB(modify_qp, qp, attr, attr_mask));
    if (status != IBTWIN_OK || qp->init.qp_type == IBTWIN_QPT_UD)
        return status;
    /* A direction can be judged once its requester is in RTS and its responder in RTR. */
    const struct hca_qp *peer = peer_of_qp(qp->hca_qp);
    if (attr_mask & IBTWIN_QP_SQ_PSN)
        warn_of_mismatches(qp->hca_qp, means_to_read(qp->hca_qp));
    else if (attr_mask & IBTWIN_QP_RQ_PSN && peer && peer_of_qp(peer) == qp->hca_qp)
        warn_of_mismatches(peer, means_to_read(peer));
    return status;
}

/* Another program may have destroyed it, and the poll that follows says so. */
static bool has_completion(struct ibtwin_program *self, void *subject)
{
    const struct ibtwin_cq *cq = subject;
    self->watch = watch_of_cq(cq);
    return cq->first || cq->object.is_destroyed;
}

static enum ibtwin_status wait_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                  uint64_t timeout_ps, struct ibtwin_wc *wc)
{
    struct wait wait = {WAIT_COMPLETION, has_completion, cq, program_deadline_ps(self, timeout_ps)};
    uint32_t count = 0;
    enum ibtwin_status status = verbs_poll_cq(&self->call, cq, 1, wc, &count);
    if (status == IBTWIN_OK && !count)
        status = program_wait(self, wait);
    if (status == IBTWIN_OK && !count)
        status = verbs_poll_cq(&self->call, cq, 1, wc, &count);
    return pay_for_completions(self, &count, status);
}

enum ibtwin_status ibtwin_wait_cq(struct ibtwin_program *self, struct ibtwin_cq *cq,
                                  uint64_t timeout_ps, struct ibtwin_wc *wc)
{
    PROGRAM_NEEDS(self, wc);
    enum ibtwin_status status = PROGRAM_ACT(self, "poll_cq", wait_cq(self, cq, timeout_ps, wc));
    /* What it loads next, it may load a little later. */
    return status == IBTWIN_OK ? program_dawdle(self) : status;
}

static bool has_cq_event(struct ibtwin_program *self, void *subject)
{
    (void)self;
    const struct ibtwin_comp_channel *channel = subject;
    return channel->first_event || channel->object.is_destroyed;
}

static enum ibtwin_status get_cq_event(struct ibtwin_program *self,
                                       struct ibtwin_comp_channel *channel, uint64_t timeout_ps,
                                       struct ibtwin_cq **cq)
{
    struct wait wait = {WAIT_CQ_EVENT, has_cq_event, channel,
                        program_deadline_ps(self, timeout_ps)};
    enum ibtwin_status status = IBTWIN_OK;
    bool has_slept = false;
    while (status == IBTWIN_OK &&
           (status = verbs_take_cq_event(&self->call, channel, cq)) == IBTWIN_OK && !*cq) {
        status = program_wait(self, wait);
        has_slept = true;
    }
    return pay_for_event(self, has_slept, status);
}

enum ibtwin_status ibtwin_get_cq_event(struct ibtwin_program *self,
                                       struct ibtwin_comp_channel *channel, uint64_t timeout_ps,
                                       struct ibtwin_cq **cq)
{
    PROGRAM_NEEDS(self, cq);
    return PROGRAM_CALL(self, "get_cq_event", get_cq_event(self, channel, timeout_ps, cq));
}

static const struct verbs_event *next_event(const struct ibtwin_program *self)
{
    return self->last_event ? self->last_event->next : self->host->verbs.first_event;
}

static bool has_async_event(struct ibtwin_program *self, void *subject)
{
    (void)subject;
    return next_event(self) != NULL;
}

enum ibtwin_status ibtwin_get_async_event(struct ibtwin_program *self, uint64_t timeout_ps,
                                          struct ibtwin_async_event *event)
{
    PROGRAM_NEEDS(self, event);
    struct wait wait = {WAIT_ASYNC_EVENT, has_async_event, NULL,
                        program_deadline_ps(self, timeout_ps)};
    enum ibtwin_status status = PROGRAM_CALL(self, "get_async_event", program_wait(self, wait));
    if (status == IBTWIN_OK) {
        self->last_event = next_event(self);
        *event = self->last_event->event;
    }
    return status;
}

static enum ibtwin_status find_qp(struct ibtwin_program *self, const char *connection,
                                  struct ibtwin_qp **qp)
{
    *qp = host_find_qp(self->host, connection);
    return *qp ? IBTWIN_OK
               : verbs_refuse(&self->call, IBTWIN_ENOENT, "%s has no connection \"%s\"",
                              host_name(self->host), connection);
}

enum ibtwin_status ibtwin_find_qp(struct ibtwin_program *self, const char *connection,
                                  struct ibtwin_qp **qp)
{
    PROGRAM_NEEDS(self, connection && qp);
    return PROGRAM_CALL(self, "find_qp", find_qp(self, connection, qp));
}

static enum ibtwin_status find_region(struct ibtwin_program *self, const char *region,
                                      struct ibtwin_mr *mr)
{
    const struct cluster *cluster = self->cluster;
    for (uint32_t i = 0; i < cluster->scenario->region_count; i++) {
        if (strcmp(cluster->scenario->regions[i].name, region) == 0) {
            *mr = *cluster->resources.regions[i].mr;
            return IBTWIN_OK;
        }
    }
    return verbs_refuse(&self->call, IBTWIN_ENOENT, "the scenario has no region \"%s\"", region);
}

enum ibtwin_status ibtwin_find_region(struct ibtwin_program *self, const char *region,
                                      struct ibtwin_mr *mr)
{
    PROGRAM_NEEDS(self, region && mr);
    return PROGRAM_CALL(self, "find_region", find_region(self, region, mr));
}

static enum ibtwin_status default_pd(struct ibtwin_program *self, struct ibtwin_pd **pd)
{
    enum ibtwin_status status =
        self->host->default_pd ? IBTWIN_OK : verbs_alloc_pd(&self->call, &self->host->default_pd);
    *pd = self->host->default_pd;
    return status;
}

enum ibtwin_status ibtwin_default_pd(struct ibtwin_program *self, struct ibtwin_pd **pd)
{
    PROGRAM_NEEDS(self, pd);
    return PROGRAM_CALL(self, "default_pd", default_pd(self, pd));
}

/* Gives whichever of the two is asked for. */
static enum ibtwin_status find_address(struct ibtwin_program *self, const char *host, uint16_t *lid,
                                       union ibtwin_gid *gid)
{
    const struct topology *topology = &self->cluster->scenario->topology;
    uint32_t node = host ? topology_find(topology, host) : self->host->index;
    if (!topology_is_host(topology, node))
        return verbs_refuse(&self->call, IBTWIN_ENOENT, "the fabric has no host \"%s\"",
                            host ? host : "");
    const struct hca *hca = &self->cluster->hosts[node].hca;
    if (lid)
        *lid = hca_visible_lid(hca, hca->port->lid);
    if (gid)
        hca_make_gid(hca, gid->raw);
    return IBTWIN_OK;
}

enum ibtwin_status ibtwin_find_lid(struct ibtwin_program *self, const char *host, uint16_t *lid)
{
    PROGRAM_NEEDS(self, lid);
    return PROGRAM_CALL(self, "find_lid", find_address(self, host, lid, NULL));
}

enum ibtwin_status ibtwin_find_gid(struct ibtwin_program *self, const char *host,
                                   union ibtwin_gid *gid)
{
    PROGRAM_NEEDS(self, gid);
    return PROGRAM_CALL(self, "find_gid", find_address(self, host, NULL, gid));
}
