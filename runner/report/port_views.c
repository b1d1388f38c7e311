#include "runner/report/port_views.h"

#include <inttypes.h>
#include <string.h>

#include "model/wire/ip_address.h"
#include "model/wire/smp.h"
#include "runner/host/device_calls.h"
#include "runner/report/plain_text.h"
#include "runner/report/tool_views.h"

enum {
    COUNTS_XMIT_WAIT = 1 << 12, /* in the performance agent's CapabilityMask */
    VALUE_COLUMN = 33,          /* where perfquery's dots end */
};

/* A lane's rate as the tools name it, before line coding. */
static const double lane_gbps[LINK_GENERATION_COUNT] = {
    [LINK_SDR] = 2.5, [LINK_DDR] = 5,  [LINK_QDR] = 10,  [LINK_FDR10] = 10, [LINK_FDR] = 14,
    [LINK_EDR] = 25,  [LINK_HDR] = 50, [LINK_NDR] = 100, [LINK_XDR] = 200,
};

static struct link_speed speed_at(const struct topology *topology, struct cable_end end)
{
    return topology->cables[topology->nodes[end.node].ports[end.port].cable].settings.speed;
}

static const char *link_layer(const struct scenario *scenario)
{
    return scenario->is_roce ? "Ethernet" : "InfiniBand";
}

static int pkey_table_length(const struct scenario *scenario)
{
    return scenario->is_roce ? 1 : PKEY_TABLE_LENGTH;
}

void view_ibstat(FILE *stream, const struct scenario *scenario,
                 const struct port_statuses *statuses)
{
    const struct topology *topology = &scenario->topology;
    const char *down = scenario->is_roce ? "Disabled" : "Polling";
    for (uint32_t i = 0; i < statuses->count; i++) {
        const struct port_status *port = &statuses->ports[i];
        const struct node *node = &topology->nodes[port->end.node];
        uint64_t guid = view_node_guid(topology, port->end.node);
        struct link_speed speed = speed_at(topology, port->end);
        view_print_name(stream, "CA '", node, "'\n");
        fprintf(stream, "\tCA type: %s\n\tNumber of ports: 1\n",
                scenario->hosts[port->end.node].hca->name);
        fputs("\tFirmware version: \n\tHardware version: \n", stream);
        fprintf(stream, "\tNode GUID: 0x%016" PRIx64 "\n", guid);
        fprintf(stream, "\tSystem image GUID: 0x%016" PRIx64 "\n", guid);
        fprintf(stream, "\tPort %u:\n\t\tState: %s\n\t\tPhysical state: %s\n", node->adapter_port,
                port_state_name(port->state), port->state == PORT_DOWN ? down : "LinkUp");
        fprintf(stream, "\t\tRate: %g%s\n", speed.width * lane_gbps[speed.generation],
                speed.generation == LINK_FDR10 && !speed.is_ethernet ? " (FDR10)" : "");
        fprintf(stream, "\t\tBase lid: %u\n\t\tLMC: %u\n\t\tSM lid: %u\n", port->lid, port->lmc,
                port->sm_lid);
        fprintf(stream, "\t\tCapability mask: 0x%08" PRIx32 "\n",
                port_capabilities(scenario->is_roce, port->runs_manager));
        fprintf(stream, "\t\tPort GUID: 0x%016" PRIx64 "\n\t\tLink layer: %s\n", node->guid,
                link_layer(scenario));
    }
}

static void print_in_groups(FILE *stream, const char *before, uint64_t id, const char *after)
{
    fprintf(stream, "%s%04x:%04x:%04x:%04x%s", before, (uint16_t)(id >> 48), (uint16_t)(id >> 32),
            (uint16_t)(id >> 16), (uint16_t)id, after);
}

static void print_device(FILE *stream, const struct scenario *scenario, uint32_t host)
{
    const struct hca_profile *hca = scenario->hosts[host].hca;
    uint64_t guid = view_node_guid(&scenario->topology, host);
    view_print_name(stream, "hca_id:\t", &scenario->topology.nodes[host], "\n");
    fputs("\ttransport:\t\t\tInfiniBand (0)\n", stream);
    print_in_groups(stream, "\tnode_guid:\t\t\t", guid, "\n");
    print_in_groups(stream, "\tsys_image_guid:\t\t\t", guid, "\n");
    fprintf(stream, "\tboard_id:\t\t\t%s\n\tphys_port_cnt:\t\t\t1\n", hca->name);
    fprintf(stream, "\tmax_qp:\t\t\t\t%" PRIu32 "\n", hca->max_qp);
    fprintf(stream, "\tmax_qp_wr:\t\t\t%" PRIu32 "\n", hca->max_qp_wr);
    fprintf(stream, "\tmax_sge:\t\t\t%" PRIu32 "\n", hca->max_sge);
    fprintf(stream, "\tmax_cqe:\t\t\t%" PRIu32 "\n", hca->max_cqe);
    fprintf(stream, "\tmax_qp_rd_atom:\t\t\t%" PRIu32 "\n", hca->max_qp_rd_atom);
    fprintf(stream, "\tmax_qp_init_rd_atom:\t\t%" PRIu32 "\n", hca->max_qp_init_rd_atom);
    fputs("\tatomic_cap:\t\t\tATOMIC_HCA (1)\n", stream);
    fprintf(stream, "\tmax_srq_wr:\t\t\t%" PRIu32 "\n", hca->max_qp_wr);
    fprintf(stream, "\tmax_srq_sge:\t\t\t%" PRIu32 "\n", hca->max_sge);
    fprintf(stream, "\tmax_pkeys:\t\t\t%d\n", pkey_table_length(scenario));
}

static void print_gid(FILE *stream, const struct scenario *scenario, const struct node *node)
{
    fputs("\t\t\tGID[  0]:\t\t", stream);
    if (scenario->is_roce) {
        uint32_t ip = ip_of_key(node->lid);
        fprintf(stream, "::ffff:%u.%u.%u.%u, RoCE v2\n\n", (uint8_t)(ip >> 24), (uint8_t)(ip >> 16),
                (uint8_t)(ip >> 8), (uint8_t)ip);
        return;
    }
    print_in_groups(stream, "", SMP_DEFAULT_GID_PREFIX, "");
    print_in_groups(stream, ":", node->guid, "\n\n");
}

static void print_device_port(FILE *stream, const struct scenario *scenario,
                              const struct port_status *port)
{
    static const char *const states[] = {[PORT_DOWN] = "DOWN",
                                         [PORT_INIT] = "INIT",
                                         [PORT_ARMED] = "ARMED",
                                         [PORT_ACTIVE] = "ACTIVE"};
    const struct topology *topology = &scenario->topology;
    const char *down = scenario->is_roce ? "DISABLED (3)" : "POLLING (2)";
    const struct node *node = &topology->nodes[port->end.node];
    struct link_speed speed = speed_at(topology, port->end);
    fprintf(stream, "\t\tport:\t%u\n", node->adapter_port);
    fprintf(stream, "\t\t\tstate:\t\t\tPORT_%s (%d)\n", states[port->state], port->state);
    fputs("\t\t\tmax_mtu:\t\t4096 (5)\n\t\t\tactive_mtu:\t\t4096 (5)\n", stream);
    fprintf(stream, "\t\t\tsm_lid:\t\t\t%u\n\t\t\tport_lid:\t\t%u\n\t\t\tport_lmc:\t\t0x%02x\n",
            port->sm_lid, port->lid, port->lmc);
    fprintf(stream, "\t\t\tlink_layer:\t\t%s\n", link_layer(scenario));
    fprintf(stream, "\t\t\tmax_msg_sz:\t\t0x%" PRIx32 "\n", WIRE_MAX_MESSAGE_BYTES);
    fprintf(stream, "\t\t\tport_cap_flags:\t\t0x%08" PRIx32 "\n",
            port_capabilities(scenario->is_roce, port->runs_manager) |
                (scenario->is_roce ? PORT_HAS_IP_GIDS : 0U));
    fprintf(stream, "\t\t\tbad_pkey_cntr:\t\t0x%" PRIx64 "\n", port->counters.pkey_violations);
    fprintf(stream, "\t\t\tpkey_tbl_len:\t\t%d\n\t\t\tgid_tbl_len:\t\t%d\n",
            pkey_table_length(scenario), IBTWIN_GID_TABLE_LENGTH);
    fprintf(stream, "\t\t\tactive_width:\t\t%uX (%u)\n", speed.width, verbs_width_code(speed));
    fprintf(stream, "\t\t\tactive_speed:\t\t%.1f Gbps (%u)\n", lane_gbps[speed.generation],
            verbs_speed_code(speed));
    fprintf(stream, "\t\t\tphys_state:\t\t%s\n", port->state == PORT_DOWN ? down : "LINK_UP (5)");
    print_gid(stream, scenario, node);
}

void view_ibv_devinfo(FILE *stream, const struct scenario *scenario,
                      const struct port_statuses *statuses)
{
    for (uint32_t i = 0; i < statuses->count; i++) {
        print_device(stream, scenario, statuses->ports[i].end.node);
        print_device_port(stream, scenario, &statuses->ports[i]);
    }
}

/* The attribute PortCounters from its first counter on, in its own order. */
static const struct counter_field {
    const char *name;
    enum {
        NEVER_MOVES,
        SELECTOR,
        VOLUME,
        TROUBLE, /* what ibqueryerrors reports */
    } kind;
    size_t offset;
} counter_fields[] = {
#define COUNTER(member) offsetof(struct port_counters, member)
    {.name = "SymbolErrorCounter"},
    {.name = "LinkErrorRecoveryCounter"},
    {"LinkDownedCounter", TROUBLE, COUNTER(link_downed)},
    {"PortRcvErrors", TROUBLE, COUNTER(rcv_errors)},
    {.name = "PortRcvRemotePhysicalErrors"},
    {"PortRcvSwitchRelayErrors", TROUBLE, COUNTER(rcv_switch_relay_errors)},
    {"PortXmitDiscards", TROUBLE, COUNTER(xmit_discards)},
    {.name = "PortXmitConstraintErrors"},
    {.name = "PortRcvConstraintErrors"},
    {"CounterSelect2", .kind = SELECTOR},
    {.name = "LocalLinkIntegrityErrors"},
    {.name = "ExcessiveBufferOverrunErrors"},
    {.name = "QP1Dropped"},
    {.name = "VL15Dropped"},
    {"PortXmitData", VOLUME, COUNTER(xmit_words)},
    {"PortRcvData", VOLUME, COUNTER(rcv_words)},
    {"PortXmitPkts", VOLUME, COUNTER(xmit_packets)},
    {"PortRcvPkts", VOLUME, COUNTER(rcv_packets)},
    {"PortXmitWait", TROUBLE, COUNTER(xmit_wait_ticks)},
};

static uint64_t sum_of(const struct counter_field *field, const struct port_status *ports,
                       uint32_t count)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; field->kind >= VOLUME && i < count; i++)
        sum += *(const uint64_t *)((const char *)&ports[i].counters + field->offset);
    return sum;
}

static void print_dotted(FILE *stream, const char *name)
{
    fprintf(stream, "%s:", name);
    for (size_t column = strlen(name) + 1; column < VALUE_COLUMN; column++)
        fputc('.', stream);
}

static void print_counters(FILE *stream, const struct topology *topology,
                           const struct port_status *port)
{
    const struct node *node = &topology->nodes[port->end.node];
    struct cable_end peer = node->ports[port->end.port].peer;
    uint8_t number = port_number(topology, port->end);
    view_print_name(stream, "# ", node, "");
    fprintf(stream, "[%u]", number);
    view_print_name(stream, ", cabled to ", &topology->nodes[peer.node], "");
    fprintf(stream, "[%u]\n# Port counters: Lid %u port %u (CapMask: 0x%02X)\n",
            port_number(topology, peer), port->lid, number, COUNTS_XMIT_WAIT);
    print_dotted(stream, "PortSelect");
    fprintf(stream, "%u\n", number);
    print_dotted(stream, "CounterSelect");
    fputs("0x0000\n", stream);
    for (size_t i = 0; i < COUNT_OF(counter_fields); i++) {
        print_dotted(stream, counter_fields[i].name);
        if (counter_fields[i].kind == SELECTOR)
            fputs("0x00\n", stream);
        else
            fprintf(stream, "%" PRIu64 "\n", sum_of(&counter_fields[i], port, 1));
    }
}

void view_perfquery(FILE *stream, const struct scenario *scenario,
                    const struct port_statuses *statuses)
{
    for (uint32_t i = 0; i < statuses->count && !ferror(stream); i++)
        print_counters(stream, &scenario->topology, &statuses->ports[i]);
}

static bool has_trouble(const struct port_status *ports, uint32_t count)
{
    for (size_t i = 0; i < COUNT_OF(counter_fields); i++)
        if (counter_fields[i].kind == TROUBLE && sum_of(&counter_fields[i], ports, count))
            return true;
    return false;
}

static void print_trouble(FILE *stream, const struct port_status *ports, uint32_t count)
{
    for (size_t i = 0; i < COUNT_OF(counter_fields); i++) {
        uint64_t sum = sum_of(&counter_fields[i], ports, count);
        if (counter_fields[i].kind == TROUBLE && sum)
            fprintf(stream, " [%s == %" PRIu64 "]", counter_fields[i].name, sum);
    }
    fputc('\n', stream);
}

/* For the ports of one node, some of which have trouble. Gives how many. */
static uint32_t print_bad_node(FILE *stream, const struct topology *topology,
                               const struct port_status *ports, uint32_t count)
{
    const struct node *node = &topology->nodes[ports->end.node];
    if (topology_is_host(topology, ports->end.node)) {
        view_print_name(stream, "Errors for \"", node, "\"\n");
    } else {
        fprintf(stream, "Errors for 0x%" PRIx64, node->guid);
        view_print_name(stream, " \"", node, "\"\n");
    }
    if (count > 1) {
        fprintf(stream, "   GUID 0x%" PRIx64 " port ALL:", node->guid);
        print_trouble(stream, ports, count);
    }
    uint32_t bad_ports = 0;
    for (const struct port_status *port = ports; port < ports + count; port++) {
        if (!has_trouble(port, 1))
            continue;
        fprintf(stream, "   GUID 0x%" PRIx64 " port %u:", node->guid,
                port_number(topology, port->end));
        print_trouble(stream, port, 1);
        bad_ports++;
    }
    return bad_ports;
}

void view_ibqueryerrors(FILE *stream, const struct scenario *scenario,
                        const struct port_statuses *statuses)
{
    uint32_t nodes = 0;
    uint32_t bad_nodes = 0;
    uint32_t bad_ports = 0;
    for (uint32_t first = 0, count = 0; first < statuses->count; first += count, nodes++) {
        const struct port_status *ports = &statuses->ports[first];
        for (count = 1;
             first + count < statuses->count && ports[count].end.node == ports->end.node;)
            count++;
        if (has_trouble(ports, count)) {
            bad_nodes++;
            bad_ports += print_bad_node(stream, &scenario->topology, ports, count);
        }
    }
    fprintf(stream, "\n## Summary: %" PRIu32 " nodes checked, %" PRIu32 " bad nodes found\n", nodes,
            bad_nodes);
    fprintf(stream,
            "##          %" PRIu32 " ports checked, %" PRIu32
            " ports have errors beyond threshold\n## Thresholds: \n## Suppressed:\n",
            statuses->count, bad_ports);
}
