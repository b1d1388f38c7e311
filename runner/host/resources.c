#include "runner/host/resources.h"

#include <inttypes.h>
#include <stdio.h>

#include "hca/services.h"
#include "hca/verbs/objects.h"
#include "ibtwin/verbs.h"
#include "runner/host/connection_manager.h"
#include "runner/host/mismatches.h"
#include "runner/host/recorder.h"
#include "runner/host/service_calls.h"

#define FIRST_ADDRESS UINT64_C(0x10000000)

struct builder {
    struct cluster *cluster;
    const struct scenario *scenario;
    struct resources *resources;
    struct verbs_call call;
    const char *name; /* of what is being made */
};

static struct verbs_call *call_on(struct builder *builder, uint32_t host, const char *name)
{
    builder->call.device = &builder->cluster->hosts[host].verbs;
    builder->name = name;
    return &builder->call;
}

static enum ibtwin_status make_pd(struct builder *builder, uint32_t i)
{
    const struct pd_description *pd = &builder->scenario->pds[i];
    enum ibtwin_status status =
        verbs_alloc_pd(call_on(builder, pd->host, "pd"), &builder->resources->pds[i]);
    if (pd->is_default)
        builder->cluster->hosts[pd->host].default_pd = builder->resources->pds[i];
    return status;
}

static enum ibtwin_status make_region(struct builder *builder, uint32_t i)
{
    const struct region_description *region = &builder->scenario->regions[i];
    struct region_resource *made = &builder->resources->regions[i];
    struct verbs_call *call = call_on(builder, region->host, region->name);
    builder->cluster->next_address = address_after(region->address, region->size_bytes);
    if (!verbs_allocate(call->device, region->address, region->size_bytes, (uint8_t)region->fill))
        return IBTWIN_EMACHINE;
    enum ibtwin_status status =
        verbs_reg_mr(call, builder->resources->pds[region->pd], region->address, region->size_bytes,
                     region->access, &made->mr);
    made->first_rkey = status == IBTWIN_OK ? made->mr->rkey : 0;
    return status;
}

static enum ibtwin_status make_window(struct builder *builder, uint32_t i)
{
    const struct window_description *window = &builder->scenario->windows[i];
    return verbs_alloc_mw(call_on(builder, window->host, window->name),
                          builder->resources->pds[window->pd], (enum ibtwin_mw_type)window->type,
                          &builder->resources->windows[i]);
}

static enum ibtwin_status make_cq(struct builder *builder, uint32_t i)
{
    const struct cq_description *cq = &builder->scenario->cqs[i];
    struct cq_resource *made = &builder->resources->cqs[i];
    enum ibtwin_status status =
        verbs_create_comp_channel(call_on(builder, cq->host, cq->name), &made->channel);
    return status ? status : verbs_create_cq(&builder->call, cq->size, made->channel, &made->cq);
}

static enum ibtwin_status make_srq(struct builder *builder, uint32_t i)
{
    const struct srq_description *srq = &builder->scenario->srqs[i];
    return verbs_create_srq(
        call_on(builder, srq->host, srq->name), builder->resources->pds[srq->pd],
        &(struct ibtwin_srq_attr){.max_wr = srq->max_wr, .max_sge = srq->max_sge},
        &builder->resources->srqs[i]);
}

static enum ibtwin_status make_qp(struct builder *builder, uint32_t i, uint32_t end)
{
    const struct connection_description *connection = &builder->scenario->connections[i];
    const struct connection_side *side = &connection->sides[end];
    const struct connection_end *attributes = &side->attributes;
    const struct resources *resources = builder->resources;
    struct ibtwin_qp_init_attr init = {
        .send_cq = resources->cqs[side->cq].cq,
        .recv_cq = resources->cqs[side->cq].cq,
        .srq = side->srq == UNSET ? NULL : resources->srqs[side->srq],
        .cap = {attributes->max_send_wr, attributes->max_recv_wr, attributes->max_send_sge,
                attributes->max_recv_sge, attributes->max_inline_data},
        .qp_type = (enum ibtwin_qp_type)attributes->type,
        .sq_sig_all = attributes->sq_sig_all,
        .out_of_order_placement = attributes->out_of_order_placement,
        .selective_repeat = connection_end_is_selective(attributes),
        .no_end_to_end_credits = !attributes->end_to_end_credits,
        .name = connection->name,
    };
    struct ibtwin_qp **qp = &resources->connections[i].qps[end];
    enum ibtwin_status status =
        verbs_create_qp(call_on(builder, side->host, connection->name), resources->pds[side->pd],
                        &init, builder->scenario->traffic_count + i, qp);
    if (status != IBTWIN_OK)
        return status;
    (*qp)->port_mtu = attributes->path_mtu;
    return recorder_add_qp(*qp, connection->entry) ? IBTWIN_OK : IBTWIN_EMACHINE;
}

/* Takes the same steps as a program would. */
static enum ibtwin_status bring_up(struct builder *builder, uint32_t i, uint32_t end)
{
    const struct connection_description *connection = &builder->scenario->connections[i];
    const struct connection_side *side = &connection->sides[end];
    struct connection_resource *made = &builder->resources->connections[i];
    struct ibtwin_qp *qp = made->qps[end];
    struct verbs_call *call = call_on(builder, side->host, connection->name);
    struct ibtwin_qp_attr attr = resources_qp_attr(builder->cluster, i, end, &side->attributes);
    enum ibtwin_qp_state goal = connection->setup == SETUP_CM
                                    ? IBTWIN_QPS_INIT
                                    : (enum ibtwin_qp_state)side->attributes.state;
    enum ibtwin_status status =
        connection_end_is_datagram(&side->attributes)
            ? verbs_create_ah(call, qp->pd, &attr.ah_attr, &made->peers[end])
            : IBTWIN_OK;
    for (enum ibtwin_qp_state state = IBTWIN_QPS_RESET; status == IBTWIN_OK && state != goal;
         state = attr.qp_state) {
        attr.qp_state = goal == IBTWIN_QPS_ERR && state == IBTWIN_QPS_INIT ? goal : state + 1;
        status = verbs_modify_qp(call, qp, &attr,
                                 ibtwin_qp_required_mask(qp->init.qp_type, state, attr.qp_state));
    }
    const struct group_list *list = &side->attributes.groups;
    for (uint32_t k = 0; status == IBTWIN_OK && k < list->count; k++)
        status = host_set_attached(call, qp, &list->groups[k]->mgid.gid,
                                   (uint16_t)list->groups[k]->mlid, true);
    return status;
}

/* On hardware only the running program learns of this, so it is no bad input. The QP stays put. */
static enum ibtwin_status try_to_bring_up(struct builder *builder, uint32_t i, uint32_t end)
{
    builder->call.finding = NULL;
    enum ibtwin_status status = bring_up(builder, i, end);
    if (builder->call.finding != &lid_on_roce)
        return status;
    const struct ibtwin_qp *qp = builder->resources->connections[i].qps[end];
    builder->cluster->has_failure = true;
    findings_add(builder->cluster->findings, &lid_on_roce, "%s: at %s, %s failed with EINVAL: %s.",
                 builder->name, host_name(host_of_qp(qp->hca_qp)),
                 qp->init.qp_type == IBTWIN_QPT_UD ? "create_ah" : "modify_qp to RTR",
                 builder->call.message);
    return IBTWIN_OK;
}

static enum ibtwin_status make_connection(struct builder *builder, uint32_t i)
{
    enum ibtwin_status status = IBTWIN_OK;
    for (uint32_t step = 0; status == IBTWIN_OK && step < 4; step++)
        status = (step < 2 ? make_qp : try_to_bring_up)(builder, i, step % 2);
    if (status == IBTWIN_OK && builder->scenario->connections[i].setup == SETUP_CM)
        return cm_add(builder->cluster, i) ? IBTWIN_OK : IBTWIN_EMACHINE;
    struct ibtwin_qp **qps = builder->resources->connections[i].qps;
    for (uint32_t end = 0; status == IBTWIN_OK && end < 2; end++) {
        struct ibtwin_qp_attr attr = resources_qp_attr(
            builder->cluster, i, end, &builder->scenario->connections[i].sides[end].attributes);
        warn_of_wrong_peer(qps[end], qps[!end], &attr);
        if (peer_of_qp(qps[end]->hca_qp) == qps[!end]->hca_qp)
            warn_of_mismatches(qps[end]->hca_qp, true);
    }
    return status;
}

bool resources_create(struct cluster *cluster, struct error *error)
{
    const struct scenario *scenario = cluster->scenario;
    struct arena *arena = &cluster->kernel->arena;
    cluster->next_address = FIRST_ADDRESS;
    cluster->resources = (struct resources){
        .pds = arena_alloc(arena, scenario->pd_count, sizeof(struct ibtwin_pd *)),
        .regions = arena_alloc(arena, scenario->region_count, sizeof(struct region_resource)),
        .windows = arena_alloc(arena, scenario->window_count, sizeof(struct ibtwin_mw *)),
        .cqs = arena_alloc(arena, scenario->cq_count, sizeof(struct cq_resource)),
        .srqs = arena_alloc(arena, scenario->srq_count, sizeof(struct ibtwin_srq *)),
        .connections =
            arena_alloc(arena, scenario->connection_count, sizeof(struct connection_resource)),
    };
    const struct {
        uint32_t count;
        enum ibtwin_status (*make)(struct builder *builder, uint32_t i);
    } kinds[] = {
        {scenario->pd_count, make_pd},         {scenario->region_count, make_region},
        {scenario->window_count, make_window}, {scenario->cq_count, make_cq},
        {scenario->srq_count, make_srq},       {scenario->connection_count, make_connection},
    };
    struct builder builder = {
        .cluster = cluster, .scenario = scenario, .resources = &cluster->resources};
    enum ibtwin_status status = arena->failed ? IBTWIN_EMACHINE : IBTWIN_OK;
    for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
        for (uint32_t i = 0; status == IBTWIN_OK && i < kinds[kind].count; i++)
            status = kinds[kind].make(&builder, i);
    if (status == IBTWIN_EMACHINE)
        return error_out_of_memory(error);
    return status == IBTWIN_OK || error_input(error, "%s: %s: %s", scenario->file_name,
                                              builder.name, builder.call.message);
}

struct ibtwin_qp_attr resources_qp_attr(const struct cluster *cluster, uint32_t connection,
                                        uint32_t end, const struct connection_end *attributes)
{
    const struct connection_side *peer = &cluster->scenario->connections[connection].sides[!end];
    bool is_roce = cluster->scenario->is_roce;
    uint32_t peer_lid = is_roce ? 0 : cluster->scenario->topology.nodes[peer->host].lid;
    uint32_t dlid = attributes->dlid == UNSET ? peer_lid : attributes->dlid;
    uint32_t host = cluster->scenario->connections[connection].sides[end].host;
    uint32_t peer_number = ibtwin_qp_num(cluster->resources.connections[connection].qps[!end]);
    const struct hca *hca = &cluster->hosts[host].hca;
    struct ibtwin_qp_attr attr = {
        .qp_state = (enum ibtwin_qp_state)attributes->state,
        .path_mtu = attributes->path_mtu,
        .qkey = attributes->qkey,
        .rq_psn = attributes->rq_psn == UNSET ? peer->attributes.sq_psn : attributes->rq_psn,
        .sq_psn = attributes->sq_psn,
        .dest_qp_num = attributes->dest_qp_num == UNSET ? peer_number : attributes->dest_qp_num,
        .qp_access_flags = attributes->access,
        .ah_attr = {.dlid = (uint16_t)(dlid + attributes->path_bits),
                    .sl = cluster_path_sl(cluster, attributes, host, peer->host)},
        .pkey_index = (uint16_t)pkey_table_find(hca_pkeys(hca), attributes->pkey),
        .port_num = 1,
        .en_sqd_async_notify = true,
        .max_rd_atomic = (uint8_t)attributes->max_rd_atomic,
        .max_dest_rd_atomic = (uint8_t)attributes->max_dest_rd_atomic,
        .min_rnr_timer = (uint8_t)attributes->min_rnr_timer,
        .timeout = (uint8_t)attributes->timeout,
        .retry_cnt = (uint8_t)attributes->retry_cnt,
        .rnr_retry = (uint8_t)attributes->rnr_retry,
    };
    attr.ah_attr.is_global = attributes->is_global || attributes->dgid.is_given ||
                             (is_roce && attributes->dlid == UNSET);
    attr.ah_attr.grh.dgid = attributes->dgid.gid;
    if (!attributes->dgid.is_given)
        hca_make_gid(&cluster->hosts[peer->host].hca, attr.ah_attr.grh.dgid.raw);
    return attr;
}

struct address_text address_text(const struct cluster *cluster, uint64_t address)
{
    const struct scenario *scenario = cluster->scenario;
    uint32_t below = 0;
    while (below < scenario->region_count && scenario->regions[below].address <= address)
        below++;
    const struct region_description *region = below ? &scenario->regions[below - 1] : NULL;
    struct address_text result;
    if (!region || address >= address_after(region->address, region->size_bytes))
        snprintf(result.text, sizeof result.text, "0x%" PRIx64, host_memory_offset(address));
    else if (address == region->address)
        snprintf(result.text, sizeof result.text, "%s", region->name);
    else
        snprintf(result.text, sizeof result.text, "%s + %" PRIu64, region->name,
                 address - region->address);
    return result;
}
