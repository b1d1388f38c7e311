/* The steps for completions, events, QP states and registration. */
#include <stdlib.h>
#include <string.h>

#include "runner/host/step_machine.h"

static uint64_t qp_key(uint32_t host, uint32_t qp_num)
{
    return (uint64_t)host << 32 | qp_num;
}

static int compare_qps(const void *a, const void *b)
{
    uint64_t left = ((const struct qp_index *)a)->host_and_qp_num;
    uint64_t right = ((const struct qp_index *)b)->host_and_qp_num;
    return (left > right) - (left < right);
}

bool step_commons_init(struct step_commons *commons, struct cluster *cluster)
{
    const struct scenario *scenario = cluster->scenario;
    struct arena *arena = &cluster->kernel->arena;
    size_t count = 2 * (size_t)scenario->connection_count;
    commons->qp_posts = arena_alloc(arena, count, sizeof *commons->qp_posts);
    commons->srq_posts = arena_alloc(arena, scenario->srq_count, sizeof *commons->srq_posts);
    commons->qp_indexes = arena_alloc(arena, count, sizeof *commons->qp_indexes);
    if (!commons->qp_posts || !commons->srq_posts || !commons->qp_indexes)
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct connection_description *connection = &scenario->connections[i / 2];
        uint32_t qp_num = ibtwin_qp_num(cluster->resources.connections[i / 2].qps[i % 2]);
        commons->qp_indexes[i] = (struct qp_index){qp_key(connection->sides[i % 2].host, qp_num),
                                                   connection->each_index};
    }
    qsort(commons->qp_indexes, count, sizeof *commons->qp_indexes, compare_qps);
    return true;
}

static void keep_completion(struct machine *machine, const struct ibtwin_wc *wc)
{
    const struct ibtwin_program *program = machine->frame.program;
    const struct qp_index wanted = {.host_and_qp_num = qp_key(program->spec.host, wc->qp_num)};
    const struct qp_index *qp =
        bsearch(&wanted, machine->commons->qp_indexes,
                2 * (size_t)program->cluster->scenario->connection_count, sizeof *qp, compare_qps);
    int64_t *fields = machine->frame.fields;
    fields[FIELD_WC_COUNT]++;
    fields[FIELD_WC_WR_ID] = (int64_t)wc->wr_id;
    fields[FIELD_WC_STATUS] = wc->status;
    fields[FIELD_WC_OPCODE] = wc->opcode;
    fields[FIELD_WC_BYTE_LEN] = wc->byte_len;
    fields[FIELD_WC_IMM] = wc->imm_data;
    fields[FIELD_WC_QP] = qp ? qp->each_index : 0;
    fields[FIELD_WC_QP_NUM] = wc->qp_num;
    fields[FIELD_WC_SRC_QP] = wc->src_qp;
    fields[FIELD_WC_SLID] = wc->slid;
    fields[FIELD_WC_SL] = wc->sl;
    fields[FIELD_WC_INVALIDATED_RKEY] = wc->invalidated_rkey;
    fields[FIELD_WC_WITH_IMM] = (wc->wc_flags & IBTWIN_WC_WITH_IMM) != 0;
    fields[FIELD_WC_WITH_INV] = (wc->wc_flags & IBTWIN_WC_WITH_INV) != 0;
    fields[FIELD_WC_GRH] = (wc->wc_flags & IBTWIN_WC_GRH) != 0;
}

/* NULL if the program has ended, so the step's other values are best worked out first. */
static const struct cq_resource *find_cq(struct machine *machine, const struct step *step)
{
    const struct cq_resource *cqs = machine->frame.program->cluster->resources.cqs;
    struct own_end own;
    if (step->cq)
        return machine->has_ended ? NULL : &cqs[machine_number(machine, step->cq, 0)];
    return machine_own_end(machine, step->connection, &own) ? &cqs[own.side->cq] : NULL;
}

void step_poll(struct machine *machine, const struct step *step)
{
    uint64_t count = machine_number(machine, step->value, 1);
    uint64_t deadline_ps = machine_deadline_ps(machine, step);
    const struct cq_resource *cq = find_cq(machine, step);
    machine->frame.fields[FIELD_WC_COUNT] = 0;
    for (struct ibtwin_wc wc; cq && count > 0; count--) {
        if (!machine_called(machine, ibtwin_wait_cq(machine->frame.program, cq->cq,
                                                    machine_left_ps(machine, deadline_ps), &wc)))
            return;
        keep_completion(machine, &wc);
    }
}

void step_arm(struct machine *machine, const struct step *step)
{
    bool solicited_only = machine_number(machine, step->value, 0) != 0;
    const struct cq_resource *cq = find_cq(machine, step);
    if (cq)
        machine_called(machine,
                       ibtwin_req_notify_cq(machine->frame.program, cq->cq, solicited_only));
}

void step_wait_cq_event(struct machine *machine, const struct step *step)
{
    uint64_t timeout_ps = machine_time_ps(machine, step->timeout);
    const struct cq_resource *cq = find_cq(machine, step);
    struct ibtwin_cq *source = NULL;
    if (cq)
        machine_called(
            machine, ibtwin_get_cq_event(machine->frame.program, cq->channel, timeout_ps, &source));
}

void step_wait_event(struct machine *machine, const struct step *step)
{
    uint64_t deadline_ps = machine_deadline_ps(machine, step);
    while (!machine->has_ended) {
        struct ibtwin_async_event event;
        enum ibtwin_status status = ibtwin_get_async_event(
            machine->frame.program, machine_left_ps(machine, deadline_ps), &event);
        if (!machine_called(machine, status) || event.event_type == step->number)
            return;
    }
}

void machine_route_by_gid(struct machine *machine, const struct operand *dgid,
                          struct ibtwin_ah_attr *attr)
{
    bool is_roce = machine->frame.program->cluster->scenario->is_roce;
    attr->is_global = true;
    wire_make_gid(attr->grh.dgid.raw, wire_fabric_prefix(is_roce),
                  machine_number(machine, dgid, 0));
}

void step_modify_qp(struct machine *machine, const struct step *step)
{
    struct ibtwin_program *program = machine->frame.program;
    struct own_end own;
    struct ibtwin_qp_attr current;
    if (!machine_own_end(machine, step->connection, &own))
        return;
    struct connection_end wanted = own.side->attributes;
    uint32_t mask = step->value ? IBTWIN_QP_EN_SQD_ASYNC_NOTIFY : 0;
    for (const struct qp_change *change = step->changes; change; change = change->next) {
        uint32_t value = (uint32_t)machine_number(machine, change->value, 0);
        memcpy((char *)&wanted + change->offset, &value, sizeof value);
        mask |= change->mask;
    }
    struct ibtwin_qp_attr attr =
        resources_qp_attr(program->cluster, own.connection, own.end, &wanted);
    if (step->dgid)
        machine_route_by_gid(machine, step->dgid, &attr.ah_attr);
    attr.ah_attr.is_global = machine_number(machine, step->is_global, attr.ah_attr.is_global) != 0;
    mask |= step->dgid || step->is_global ? IBTWIN_QP_AV : 0;
    attr.en_sqd_async_notify = machine_number(machine, step->value, 0) != 0;
    if (machine->has_ended ||
        !machine_called(machine, ibtwin_query_qp(program, own.qp, &current, NULL)))
        return;
    attr.qp_state = mask & IBTWIN_QP_STATE ? wanted.state : current.qp_state;
    mask |= ibtwin_qp_required_mask(wanted.type, current.qp_state, attr.qp_state);
    machine_called(machine, ibtwin_modify_qp(program, own.qp, &attr, mask));
}

void step_modify_srq(struct machine *machine, const struct step *step)
{
    struct ibtwin_program *program = machine->frame.program;
    struct ibtwin_srq *srq =
        program->cluster->resources.srqs[machine_number(machine, step->srq, 0)];
    uint32_t limit = (uint32_t)machine_number(machine, step->value, 0);
    if (!machine->has_ended)
        machine_called(machine, ibtwin_modify_srq(program, srq, limit));
}

void step_multicast(struct machine *machine, const struct step *step)
{
    struct own_end own;
    if (machine_own_end(machine, step->connection, &own))
        machine_called(
            machine, (step->kind == STEP_ATTACH_MCAST ? ibtwin_attach_mcast : ibtwin_detach_mcast)(
                         machine->frame.program, own.qp, &step->group->mgid.gid,
                         (uint16_t)step->group->mlid));
}

static bool find_region(struct machine *machine, const struct step *step, uint64_t *at)
{
    const struct region_description *regions = machine->frame.program->cluster->scenario->regions;
    *at = machine_number(machine, step->region, 0);
    return !machine->has_ended && machine_owns(machine, regions[*at].name, regions[*at].host);
}

void step_register(struct machine *machine, const struct step *step)
{
    struct ibtwin_program *program = machine->frame.program;
    struct resources *resources = &program->cluster->resources;
    uint64_t at = 0;
    if (!find_region(machine, step, &at))
        return;
    const struct region_description *region = &program->cluster->scenario->regions[at];
    struct ibtwin_mr *mr = NULL;
    if (!machine_called(machine, ibtwin_reg_mr(program, resources->pds[region->pd], region->address,
                                               region->size_bytes, region->access, &mr)))
        return;
    resources->regions[at].mr = mr;
    cluster_changed(program->cluster);
}

void step_deregister(struct machine *machine, const struct step *step)
{
    struct ibtwin_program *program = machine->frame.program;
    uint64_t at = 0;
    if (find_region(machine, step, &at))
        machine_called(machine,
                       ibtwin_dereg_mr(program, program->cluster->resources.regions[at].mr));
}
