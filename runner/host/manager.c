#include "runner/host/manager.h"

#include <string.h>

#include "fabric/sm/agent.h"
#include "fabric/sm/manager.h"
#include "runner/host/live_routes.h"

/* Firmware handles each datagram that a node makes, forwards by directed route or receives. */
#define AGENT_TIME_PS (2 * PS_PER_US)

struct errand {
    struct errand *next;
    uint64_t due_ps;
    struct cable_end at;
    struct sm_datagram datagram;
};

struct seat {
    struct alarm alarm;
    struct management *management;
    struct sm *sm;
    uint32_t host;
};

struct management {
    struct cluster *cluster;
    struct network *network;
    bool is_awake;     /* agents and managers are made when something first needs them */
    bool is_coming_up; /* a cold start's first sweep has not ended */
    struct agents agents;
    struct seat *seats;
    uint32_t seat_count;
    struct alarm alarm; /* of the first errand: all take the same time */
    struct pool spare_errands;
    struct errand *first_errand, **errands_end;
    struct sweep_result *sweeps, **sweeps_end;
};

static struct kernel *kernel_of(const struct management *management)
{
    return management->cluster->kernel;
}

static bool check_memory(const struct management *management, bool has_memory)
{
    if (!has_memory)
        kernel_run_out_of_memory(kernel_of(management));
    return has_memory;
}

static void give_to_agent(struct management *management, struct cable_end at,
                          const struct sm_datagram *datagram)
{
    struct kernel *kernel = kernel_of(management);
    struct errand *errand = pool_take(&management->spare_errands);
    if (!check_memory(management, errand != NULL))
        return;
    *errand = (struct errand){NULL, kernel->now_ps + AGENT_TIME_PS, at, *datagram};
    *management->errands_end = errand;
    management->errands_end = &errand->next;
    alarm_hasten(&management->alarm, kernel, errand->due_ps);
}

static void transmit(struct management *management, struct cable_end from,
                     const struct sm_datagram *datagram)
{
    struct network *network = management->network;
    struct packet *packet = pool_take(&network->packets.packets);
    uint8_t *payload = pool_take(&network->packets.payloads);
    if (!check_memory(management, packet && payload))
        return;
    packet->wire = (struct wire_packet){
        .dlid = datagram->peer_lid,
        .slid =
            smp_is_directed(datagram->mad) ? WIRE_PERMISSIVE_LID : network_lid(network, from.node),
        .vl = VL_MANAGEMENT,
        .opcode = WIRE_UD | WIRE_SEND_ONLY,
        .pkey = WIRE_DEFAULT_PKEY,
        .payload_bytes = MAD_BYTES,
        .payload = memcpy(payload, datagram->mad, MAD_BYTES),
    };
    network_send_management(network, from, packet);
}

static struct seat *seat_at(const struct management *management, uint32_t node)
{
    for (uint32_t i = 0; i < management->seat_count; i++)
        if (management->seats[i].host == node)
            return &management->seats[i];
    return NULL;
}

static void set_alarm(struct seat *seat)
{
    alarm_set(&seat->alarm, kernel_of(seat->management), sm_deadline_ps(seat->sm));
}

/* Whether a standby's poll of that LID is sure to be answered by a master. */
static bool would_be_answered(const struct seat *standby, uint16_t lid)
{
    const struct network *network = standby->management->network;
    const struct seat *master = seat_at(standby->management, network_node_at_lid(network, lid));
    return master && sm_state(master->sm) == SM_MASTER &&
           network_hops(network, standby->host, lid) &&
           network_hops(network, master->host, network_lid(network, standby->host));
}

/* Schedules the polls that could go unanswered, and no others. */
static void review_standbys(struct management *management)
{
    for (uint32_t i = 0; i < management->seat_count; i++) {
        struct seat *seat = &management->seats[i];
        uint16_t lid = management->agents.of_node[seat->host].master_lid;
        /* A port that no master has reached knows only where the first one is meant to be. */
        lid = lid ? lid : management->network->topology->nodes[management->seats[0].host].lid;
        sm_watch_master(seat->sm, kernel_of(management)->now_ps,
                        would_be_answered(seat, lid) ? 0 : lid);
        set_alarm(seat);
    }
}

static void end_sweep(struct seat *seat, const struct sm_sweep *sweep)
{
    struct management *management = seat->management;
    struct cluster *cluster = management->cluster;
    struct sweep_result *result = arena_alloc(&cluster->kernel->arena, 1, sizeof *result);
    if (!check_memory(management, result != NULL))
        return;
    *result = (struct sweep_result){NULL,          seat->host,  sweep->start_ps,
                                    sweep->end_ps, sweep->mads, sweep->routes_changed};
    *management->sweeps_end = result;
    management->sweeps_end = &result->next;
    if (sweep->routes_changed && !check_memory(management, warn_of_new_credit_loop(cluster)))
        return;
    management->is_coming_up = false;
    cluster->last_upset_ps = sweep->end_ps;
    review_standbys(management);
    for (struct sweep_listener *each = cluster->sweep_listeners; each; each = each->next)
        each->sweep_ended(each, result);
}

static void run_manager(struct seat *seat)
{
    struct management *management = seat->management;
    struct sm_datagram datagram;
    while (sm_next_datagram(seat->sm, kernel_of(management)->now_ps, &datagram))
        give_to_agent(management, (struct cable_end){seat->host, 0}, &datagram);
    set_alarm(seat);
    struct sm_sweep sweep;
    if (check_memory(management, !sm_is_out_of_memory(seat->sm)) && sm_take_sweep(seat->sm, &sweep))
        end_sweep(seat, &sweep);
}

static void ring_manager(struct action *action)
{
    run_manager(CONTAINER_OF(action, struct seat, alarm.action));
}

static void tell_manager(struct management *management, struct errand *errand)
{
    struct seat *seat = seat_at(management, errand->at.node);
    if (!seat)
        return;
    if (sm_receive(seat->sm, kernel_of(management)->now_ps, &errand->datagram))
        give_to_agent(management, (struct cable_end){seat->host, 0}, &errand->datagram);
    run_manager(seat);
}

/* No program has started while the subnet comes up, so none can hear of that. */
static void raise_event(struct management *management, uint32_t host, enum ibtwin_event_type type)
{
    if (!management->is_coming_up)
        verbs_raise(&management->cluster->hosts[host].verbs,
                    (struct ibtwin_async_event){.event_type = type}, (struct origin){0});
}

static bool is_active_host(const struct network *network, uint32_t node)
{
    return topology_is_host(network->topology, node) &&
           network_port_state(network, (struct cable_end){node, 1}) == PORT_ACTIVE;
}

static void do_errand(struct management *management, struct errand *errand)
{
    const struct network *network = management->network;
    uint32_t node = errand->at.node;
    uint16_t old_lid = network_lid(network, node);
    bool was_active = is_active_host(network, node);
    struct agent_step step = agent_handle(&management->agents, errand->at, &errand->datagram);
    if (topology_is_host(network->topology, node) && network_lid(network, node) != old_lid)
        raise_event(management, node, IBTWIN_EVENT_LID_CHANGE);
    if (!was_active && is_active_host(network, node))
        raise_event(management, node, IBTWIN_EVENT_PORT_ACTIVE);
    if (step.action == AGENT_SENDS)
        transmit(management, (struct cable_end){node, step.port}, &errand->datagram);
    else if (step.action == AGENT_TELLS_MANAGER)
        tell_manager(management, errand);
}

static void ring_agents(struct action *action)
{
    struct management *management = CONTAINER_OF(action, struct management, alarm.action);
    struct errand *errand = management->first_errand;
    management->first_errand = errand->next;
    if (errand->next)
        alarm_set(&management->alarm, kernel_of(management), errand->next->due_ps);
    else
        management->errands_end = &management->first_errand;
    if (!network_is_dead(management->network, errand->at.node))
        do_errand(management, errand);
    pool_give(&management->spare_errands, errand);
}

/* Its address book has the scenario's LIDs, as a real manager's has those of its last run. */
static bool start_manager(struct management *management, struct seat *seat, uint32_t rank)
{
    const struct scenario *scenario = management->cluster->scenario;
    const struct topology *topology = &scenario->topology;
    seat->sm = sm_create(&(struct sm_settings){
        .guid = topology->nodes[seat->host].guid,
        .priority = (uint8_t)(SM_HIGHEST_PRIORITY - rank),
        .lmc = topology->lmc,
        .engine = scenario->routing,
        .qos = scenario->qos,
        .findings = management->cluster->findings,
    });
    if (!seat->sm)
        return false;
    for (uint32_t node = 0; node < topology_node_count(topology); node++)
        sm_reserve_lid(seat->sm, topology->nodes[node].guid, topology->nodes[node].lid);
    if (rank == 0 && !scenario->sm.is_cold)
        sm_adopt(seat->sm, topology, management->cluster->routing);
    management->agents.of_node[seat->host].has_manager = true;
    return !sm_is_out_of_memory(seat->sm);
}

static bool wake(struct management *management)
{
    const struct scenario *scenario = management->cluster->scenario;
    if (management->is_awake || kernel_of(management)->out_of_memory)
        return management->is_awake;
    uint16_t master_lid = scenario->topology.nodes[management->seats[0].host].lid;
    bool ok = agents_init(&management->agents, management->network,
                          scenario->sm.is_cold ? 0 : master_lid, scenario->qos);
    for (uint32_t i = 0; ok && i < management->seat_count; i++)
        ok = start_manager(management, &management->seats[i], i);
    management->is_awake = ok;
    return check_memory(management, ok);
}

static void receive(void *context, struct cable_end at, struct packet *packet)
{
    struct management *management = context;
    if (packet->wire.payload && packet->wire.payload_bytes == MAD_BYTES && wake(management)) {
        struct sm_datagram datagram = {.peer_lid = packet->wire.slid};
        memcpy(datagram.mad, packet->wire.payload, MAD_BYTES);
        give_to_agent(management, at, &datagram);
    }
    packet_free(&management->network->packets, packet);
}

static void sweep_if_in_charge(struct seat *seat)
{
    if (sm_state(seat->sm) == SM_STANDBY)
        return;
    sm_sweep(seat->sm, kernel_of(seat->management)->now_ps);
    run_manager(seat);
}

static void link_changed(void *context, struct cable_end at)
{
    struct management *management = context;
    const struct network *network = management->network;
    if (!wake(management))
        return;
    for (uint32_t i = 0; i < management->seat_count; i++)
        sm_expect_change(management->seats[i].sm, kernel_of(management)->now_ps);
    review_standbys(management);
    if (!topology_is_host(network->topology, at.node)) {
        struct sm_datagram trap;
        if (agent_make_trap(&management->agents, at.node, &trap))
            give_to_agent(management, (struct cable_end){at.node, 0}, &trap);
        return;
    }
    /* The QPs stay as they are, and find out by their timers (S5). */
    if (network_port_state(network, at) == PORT_DOWN)
        raise_event(management, at.node, IBTWIN_EVENT_PORT_ERR);
    struct seat *seat = seat_at(management, at.node);
    if (seat)
        sweep_if_in_charge(seat);
}

bool manager_init(struct cluster *cluster)
{
    static const struct action_type agents_type = {.run = ring_agents};
    static const struct action_type manager_type = {.run = ring_manager};
    const struct sm_description *description = &cluster->scenario->sm;
    struct kernel *kernel = cluster->kernel;
    struct management *management = arena_alloc(&kernel->arena, 1, sizeof *management);
    struct seat *seats = arena_alloc(&kernel->arena, description->host_count, sizeof *seats);
    if (!management || !seats)
        return false;
    *management = (struct management){
        .cluster = cluster,
        .network = cluster->network,
        .is_coming_up = description->is_cold,
        .seats = seats,
        .seat_count = description->host_count,
        .spare_errands = POOL_OF(struct errand, &kernel->arena),
        .errands_end = &management->first_errand,
        .sweeps_end = &management->sweeps,
    };
    cluster->management = management;
    cluster->network->management = (struct management_listener){management, receive, link_changed};
    alarm_init(&management->alarm, kernel, PHASE_TIMER, &agents_type);
    for (uint32_t i = 0; i < description->host_count; i++) {
        seats[i] = (struct seat){.management = management, .host = description->hosts[i]};
        alarm_init(&seats[i].alarm, kernel, PHASE_TIMER, &manager_type);
    }
    if (!description->is_cold)
        return true;
    network_go_cold(cluster->network);
    if (!wake(management))
        return false;
    sm_sweep(seats[0].sm, 0);
    run_manager(&seats[0]);
    return !kernel->arena.failed;
}

void manager_free(struct cluster *cluster)
{
    for (uint32_t i = 0; cluster->management && i < cluster->management->seat_count; i++)
        sm_free(cluster->management->seats[i].sm);
}

uint32_t manager_master(const struct cluster *cluster)
{
    const struct management *management = cluster->management;
    if (!management || !management->is_awake)
        return cluster->scenario->sm.hosts[0];
    for (uint32_t i = 0; i < management->seat_count; i++)
        if (sm_state(management->seats[i].sm) == SM_MASTER)
            return management->seats[i].host;
    return NO_NODE;
}

uint16_t manager_known_lid(const struct cluster *cluster, uint32_t node)
{
    const struct scenario *scenario = cluster->scenario;
    return cluster->management->is_awake ? cluster->management->agents.of_node[node].master_lid
                                         : scenario->topology.nodes[scenario->sm.hosts[0]].lid;
}

bool manager_runs_on(const struct cluster *cluster, uint32_t node)
{
    return cluster->management->is_awake ? cluster->management->agents.of_node[node].has_manager
                                         : sm_runs_on(&cluster->scenario->sm, node);
}

bool manager_is_busy(const struct cluster *cluster)
{
    const struct management *management = cluster->management;
    for (uint32_t i = 0; management->is_awake && i < management->seat_count; i++)
        if (sm_deadline_ps(management->seats[i].sm) != TIME_NEVER)
            return true;
    return false;
}

const struct sweep_result *manager_sweeps(const struct cluster *cluster)
{
    return cluster->management->sweeps;
}

void manager_stop(struct cluster *cluster, uint32_t host)
{
    struct management *management = cluster->management;
    struct seat *seat = seat_at(management, host);
    if (!seat || cluster->scenario->is_roce || !wake(management))
        return;
    sm_stop(seat->sm);
    management->agents.of_node[host].has_manager = false;
    review_standbys(management);
}

void manager_move_lid(struct cluster *cluster, uint32_t host, uint16_t lid)
{
    struct management *management = cluster->management;
    for (uint32_t i = 0; wake(management) && i < management->seat_count; i++) {
        sm_reserve_lid(management->seats[i].sm, cluster->scenario->topology.nodes[host].guid, lid);
        sweep_if_in_charge(&management->seats[i]);
    }
}
