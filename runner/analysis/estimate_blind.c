/* What a scenario has that rates cannot show. */
#include "model/time.h"
#include "runner/analysis/estimate_model.h"

/* A packet waits longer than this only in a fabric that is stuck. */
#define SHORT_LIFETIME_PS (10 * PS_PER_MS)

static bool has_bit_errors(const struct topology *topology)
{
    for (uint32_t i = 0; i < topology->cable_count; i++)
        if (topology->cables[i].settings.bit_error_rate > 0)
            return true;
    return false;
}

struct connection_traits {
    uint32_t rd_entries;
    bool uses_cm, lacks_receives, overruns_reads, hides_qp_numbers;
};

static struct connection_traits traits_of(const struct scenario *scenario)
{
    struct connection_traits traits = {0};
    for (uint32_t i = 0; i < scenario->traffic_count; i++) {
        const struct traffic_description *traffic = &scenario->traffic[i];
        const struct connection_attributes *connection = &traffic->connection;
        uint32_t most_asked = 0;
        uint32_t least_allowed = UINT32_MAX;
        uint32_t distinct = connection->by_host ? scenario->topology.host_count : 1;
        for (uint32_t host = 0; host < distinct; host++) {
            const struct connection_end *end = connection_end_at(connection, host);
            traits.lacks_receives |=
                traffic->op == TRAFFIC_SEND && end->max_recv_wr < traffic->depth;
            most_asked = (uint32_t)max_u64(most_asked, end->max_rd_atomic);
            least_allowed = (uint32_t)min_u64(least_allowed, end->max_dest_rd_atomic);
        }
        traits.hides_qp_numbers |=
            traffic_is_collective(traffic) || traffic->pattern == PATTERN_UNIFORM;
        traits.rd_entries += connection->usual.type == IBTWIN_QPT_RD;
        traits.uses_cm |= connection->setup == SETUP_CM;
        traits.overruns_reads |= most_asked > least_allowed;
    }
    return traits;
}

static bool overflows_qp_cache(const struct flow_model *model)
{
    for (uint32_t host = 0; host < model->scenario->topology.host_count; host++) {
        uint32_t room = model->scenario->hosts[host].hca->qp_cache;
        if (room && model->qp_counts[host] > room)
            return true;
    }
    return false;
}

bool estimate_list_blind_spots(struct estimate *estimate, const struct flow_model *model)
{
    const struct scenario *scenario = model->scenario;
    struct connection_traits traits = traits_of(scenario);
    const struct {
        bool applies;
        struct blind_spot spot;
    } spots[] = {
        {true, {"queueing", "Time in queues, and so latency under load and its tail."}},
        {model->has_full_link,
         {"backpressure", "Flows share a full link. Its queues can hold up other flows, and "
                          "switches share it by input port, not by flow."}},
        {scenario->is_roce && model->has_full_link,
         {"overflow", "Packets that full buffers drop, without PFC or with too little headroom."}},
        {model->routing.ecmp && traits.hides_qp_numbers,
         {"ecmp", "Which flows collide: with collectives or uniform traffic, a run numbers its "
                  "QPs otherwise, and so hashes them to other paths."}},
        {scenario->program_count > 0, {"programs", "The programs, and the load that they add."}},
        {scenario->fault_count > 0, {"faults", "The faults: the fabric is taken as healthy."}},
        {has_bit_errors(&scenario->topology),
         {"bit_errors", "Bit errors, and the retransmissions that they cause."}},
        {scenario->congestion_control,
         {"congestion_control", "Congestion control: no flow is slowed by it."}},
        {scenario->adaptive_routing,
         {"adaptive_routing", "Adaptive routing: every flow follows the forwarding tables."}},
        {scenario->qos != NULL,
         {"vl_arbitration", "The weights and priorities of VLs: all flows are equals."}},
        {scenario->switch_lifetime_ps > 0 && scenario->switch_lifetime_ps < SHORT_LIFETIME_PS,
         {"packet_lifetime", "Packets that switches discard for their age."}},
        {scenario->pkey_tables != NULL, {"partitions", "Partitions: every packet is let in."}},
        {scenario->sm.is_cold || traits.uses_cm,
         {"setup", "The time for a cold start or the connection manager: traffic starts at once."}},
        {traits.lacks_receives, {"receiver", "Sends that wait for a receive to be posted."}},
        {traits.overruns_reads,
         {"read_overrun", "Reads that fail, where max_rd_atomic exceeds max_dest_rd_atomic."}},
        {traits.rd_entries > 1,
         {"ee_context", "End-to-end contexts that RD entries share: each flow has its own."}},
        {overflows_qp_cache(model),
         {"qp_cache", "Misses in the QP cache, of a host that has more QPs than it holds."}},
        {scenario->choices.script_count || scenario->choices.longest_delay_ps,
         {"choices", "The delays that `choices` adds."}},
    };
    estimate->blind_spots = arena_alloc(&estimate->arena, COUNT_OF(spots), sizeof spots[0].spot);
    for (size_t i = 0; estimate->blind_spots && i < COUNT_OF(spots); i++)
        if (spots[i].applies)
            estimate->blind_spots[estimate->blind_spot_count++] = spots[i].spot;
    return estimate->blind_spots != NULL;
}
