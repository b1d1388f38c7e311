/* The steps `post` and `chain`. */
#include "hca/services.h"
#include "runner/host/step_machine.h"

/* An address handle that a post asked for. */
struct known_route {
    struct known_route *next;
    uint32_t pd;
    struct ibtwin_ah_attr attr;
    struct ibtwin_ah *ah;
};

static struct cluster *cluster_of(const struct machine *machine)
{
    return machine->frame.program->cluster;
}

/* The region that an address names, or else the one that holds it; or NULL. */
static const struct region_resource *locate(struct machine *machine, const struct operand *operand,
                                            bool is_local, uint64_t *address)
{
    const struct cluster *cluster = cluster_of(machine);
    struct value value = machine_value(machine, operand);
    *address = (uint64_t)value.number;
    uint32_t at = value.region != UNSET ? value.region : region_at(cluster->scenario, *address);
    if (at == UNSET)
        return NULL;
    const struct region_description *region = &cluster->scenario->regions[at];
    if (is_local)
        machine_owns(machine, region->name, region->host);
    return &cluster->resources.regions[at];
}

static uint32_t gather(struct machine *machine, const struct post *post, struct ibtwin_sge *list)
{
    uint32_t count = 0;
    for (const struct piece *piece = post->pieces; piece; piece = piece->next) {
        struct ibtwin_sge *sge = &list[count++];
        const struct region_resource *region = locate(machine, piece->local, true, &sge->addr);
        sge->length = (uint32_t)machine_number(machine, piece->length, 0);
        sge->lkey = (uint32_t)machine_number(machine, piece->lkey, region ? region->mr->lkey : 0);
    }
    return count;
}

static const struct ibtwin_ah *find_route(struct machine *machine, uint32_t pd,
                                          struct ibtwin_ah_attr attr)
{
    struct cluster *cluster = cluster_of(machine);
    for (const struct known_route *known = machine->routes; known; known = known->next)
        if (known->pd == pd && known->attr.dlid == attr.dlid && known->attr.sl == attr.sl &&
            known->attr.is_global == attr.is_global &&
            memcmp(known->attr.grh.dgid.raw, attr.grh.dgid.raw, WIRE_GID_BYTES) == 0)
            return known->ah;
    struct ibtwin_ah *ah = NULL;
    if (machine->has_ended ||
        !machine_called(machine, ibtwin_create_ah(machine->frame.program,
                                                  cluster->resources.pds[pd], &attr, &ah)))
        return NULL;
    struct known_route *route = arena_alloc(&cluster->kernel->arena, 1, sizeof *route);
    if (route) {
        *route = (struct known_route){machine->routes, pd, attr, ah};
        machine->routes = route;
    }
    return ah;
}

static void address_datagram(struct machine *machine, const struct post *post,
                             const struct own_end *own, struct ibtwin_send_wr *wr)
{
    const struct cluster *cluster = cluster_of(machine);
    struct connection_end wanted = own->side->attributes;
    /* On RoCE, to name a LID is to give up the peer's GID. */
    if (post->dlid && cluster->scenario->is_roce)
        wanted.dlid = 0;
    struct ibtwin_qp_attr attr = resources_qp_attr(cluster, own->connection, own->end, &wanted);
    if (post->group) {
        attr.dest_qp_num = IBTWIN_MULTICAST_QPN;
        attr.ah_attr.dlid = (uint16_t)post->group->mlid;
        attr.ah_attr.is_global = true;
        attr.ah_attr.grh.dgid = post->group->mgid.gid;
    }
    wr->ud.remote_qpn = (uint32_t)machine_number(machine, post->remote_qpn, attr.dest_qp_num);
    wr->ud.remote_qkey = (uint32_t)machine_number(machine, post->qkey, own->peer->attributes.qkey);
    attr.ah_attr.dlid = (uint16_t)machine_number(machine, post->dlid, attr.ah_attr.dlid);
    const struct host *addressee = post->dlid && !cluster->scenario->is_roce
                                       ? cluster_host_at_lid(cluster, attr.ah_attr.dlid)
                                       : NULL;
    if (addressee && !own->side->attributes.dgid.is_given)
        hca_make_gid(&addressee->hca, attr.ah_attr.grh.dgid.raw);
    if (post->dgid)
        machine_route_by_gid(machine, post->dgid, &attr.ah_attr);
    wr->ud.ah = post->dlid || post->dgid || post->group
                    ? find_route(machine, own->side->pd, attr.ah_attr)
                    : cluster->resources.connections[own->connection].peers[own->end];
}

static void describe_bind(struct machine *machine, const struct post *post,
                          struct ibtwin_send_wr *wr)
{
    const struct cluster *cluster = cluster_of(machine);
    uint64_t at = machine_number(machine, post->window, 0);
    if (machine->has_ended || !machine_owns(machine, cluster->scenario->windows[at].name,
                                            cluster->scenario->windows[at].host))
        return;
    struct ibtwin_mw *mw = cluster->resources.windows[at];
    struct ibtwin_mw_bind_info *info = &wr->bind_mw.bind_info;
    wr->bind_mw.mw = mw;
    wr->bind_mw.rkey = (mw->rkey & ~(uint32_t)UINT8_MAX) |
                       (uint8_t)machine_number(machine, post->key, mw->rkey + 1);
    info->mw_access_flags = post->access;
    if (!post->pieces)
        return;
    const struct region_resource *region = locate(machine, post->pieces->local, true, &info->addr);
    info->mr = region ? region->mr : NULL;
    info->length = machine_number(machine, post->pieces->length, 0);
}

static uint32_t flag_if(struct machine *machine, const struct operand *condition, uint32_t flag)
{
    return machine_number(machine, condition, 0) ? flag : 0;
}

static uint64_t next_wr_id(struct machine *machine, const struct post *post, uint64_t *posts)
{
    return machine_number(machine, post->wr_id, ++*posts);
}

static uint64_t *posts_of(const struct machine *machine, const struct own_end *own)
{
    return &machine->commons->qp_posts[2 * (size_t)own->connection + own->end];
}

static void describe_send(struct machine *machine, const struct post *post,
                          const struct own_end *own, struct ibtwin_sge *list,
                          struct ibtwin_send_wr *wr)
{
    *wr = (struct ibtwin_send_wr){.opcode = post->op, .sg_list = list};
    wr->wr_id = next_wr_id(machine, post, posts_of(machine, own));
    if (post->window)
        describe_bind(machine, post, wr);
    else
        wr->num_sge = gather(machine, post, list);
    const struct region_resource *remote =
        post->remote ? locate(machine, post->remote, false, &wr->remote_addr) : NULL;
    wr->rkey = (uint32_t)machine_number(machine, post->rkey, remote ? remote->first_rkey : 0);
    wr->imm_data = (uint32_t)machine_number(machine, post->imm, 0);
    wr->invalidate_rkey = (uint32_t)machine_number(machine, post->invalidate_rkey, 0);
    wr->compare_add = machine_number(machine, post->compare_add, 0);
    wr->swap = machine_number(machine, post->swap, 0);
    wr->send_flags = flag_if(machine, post->signaled, IBTWIN_SEND_SIGNALED);
    wr->send_flags |= flag_if(machine, post->fence, IBTWIN_SEND_FENCE);
    wr->send_flags |= flag_if(machine, post->is_inline, IBTWIN_SEND_INLINE);
    wr->send_flags |= flag_if(machine, post->solicited, IBTWIN_SEND_SOLICITED);
    wr->ee_context = own->side->attributes.ee_context;
    bool is_addressed = post->qkey || post->remote_qpn || post->dlid || post->dgid || post->group;
    uint32_t type = own->side->attributes.type;
    /* An RD QP has a peer of its own, which modify_qp may have changed. */
    if (type == IBTWIN_QPT_UD || (type == IBTWIN_QPT_RD && is_addressed))
        address_datagram(machine, post, own, wr);
    else if (is_addressed)
        machine_fail(machine,
                     "qkey, remote_qpn, dlid and dgid are only for a connection of type ud or rd");
}

/* The functions below take the posts from `step` up to `end`. */

/* A refusal ends the program, even one with allow_errors, unless a post asks otherwise. */
static void posted(struct machine *machine, const struct step *step, const struct step *end,
                   enum ibtwin_status status)
{
    bool goes_on = false;
    if (status != IBTWIN_OK)
        for (; step != end; step = step->next)
            goes_on |= machine_number(machine, step->post->continue_if_refused, 0) != 0;
    machine_note_call(machine, status, goes_on);
}

static void post_sends(struct machine *machine, const struct step *start, const struct step *end)
{
    struct ibtwin_program *program = machine->frame.program;
    const struct step *step = start;
    struct own_end own;
    if (!machine_own_end(machine, step->connection, &own))
        return;
    struct ibtwin_sge *list = machine->pieces;
    bool binds = false;
    for (struct ibtwin_send_wr *wr = machine->sends; step != end; step = step->next, wr++) {
        describe_send(machine, step->post, &own, list, wr);
        wr->next = step->next != end ? wr + 1 : NULL;
        list += wr->num_sge;
        binds |= wr->opcode == IBTWIN_WR_BIND_MW;
    }
    if (machine->has_ended)
        return;
    const struct ibtwin_send_wr *first = machine->sends;
    if (first->bind_mw.mw && first->bind_mw.mw->type == IBTWIN_MW_TYPE_1) {
        struct ibtwin_mw_bind bind = {first->wr_id, first->send_flags, first->bind_mw.bind_info};
        posted(machine, start, end, ibtwin_bind_mw(program, own.qp, first->bind_mw.mw, &bind));
    } else {
        posted(machine, start, end, ibtwin_post_send(program, own.qp, first, NULL));
    }
    if (binds)
        cluster_changed(program->cluster);
}

static void post_receives(struct machine *machine, const struct step *start, const struct step *end)
{
    struct ibtwin_program *program = machine->frame.program;
    const struct step *step = start;
    struct own_end own = {0};
    uint64_t srq = machine_number(machine, step->srq, UNSET);
    if (!step->srq && !machine_own_end(machine, step->connection, &own))
        return;
    uint64_t *posts = own.qp ? posts_of(machine, &own) : &machine->commons->srq_posts[srq];
    struct ibtwin_sge *list = machine->pieces;
    for (struct ibtwin_recv_wr *wr = machine->receives; step != end; step = step->next, wr++) {
        *wr = (struct ibtwin_recv_wr){next_wr_id(machine, step->post, posts),
                                      step->next != end ? wr + 1 : NULL, list, 0};
        wr->num_sge = gather(machine, step->post, list);
        list += wr->num_sge;
    }
    if (machine->has_ended)
        return;
    posted(machine, start, end,
           own.qp ? ibtwin_post_recv(program, own.qp, machine->receives, NULL)
                  : ibtwin_post_srq_recv(program, program->cluster->resources.srqs[srq],
                                         machine->receives, NULL));
}

void step_post(struct machine *machine, const struct step *step)
{
    bool is_chain = step->kind == STEP_CHAIN;
    const struct step *first = is_chain ? step->body : step;
    (first->post->op == POST_RECV ? post_receives : post_sends)(machine, first,
                                                                is_chain ? NULL : step->next);
}
