#include "fabric/pfc_watchdog.h"

#include "fabric/pfc.h"
#include "fabric/switch_internal.h"

static uint64_t due_ps(const struct switch_port *output, uint32_t lane)
{
    const struct pfc_port *pfc = output->link.pfc;
    return pfc->paused_lanes >> lane & 1 && output->lanes[lane].waiting_packets
               ? pfc->paused_since_ps[lane] + pfc->settings->watchdog_ps
               : TIME_NEVER;
}

void pfc_watchdog_arm(struct switch_port *output)
{
    struct link_port *link = &output->link;
    for (uint32_t lane = 0; link->pfc->settings->watchdog_ps && lane < link->lane_count; lane++)
        alarm_hasten(&link->pfc->watchdog, link->kernel,
                     max_u64(due_ps(output, lane), link->kernel->now_ps));
}

/* It drops the queue, and for as long again whatever comes for it. */
static void bite(struct action *action)
{
    struct pfc_port *pfc = CONTAINER_OF(action, struct pfc_port, watchdog.action);
    struct switch_port *output = CONTAINER_OF(pfc->link, struct switch_port, link);
    struct kernel *kernel = output->link.kernel;
    if (!output->stalls)
        output->stalls =
            arena_alloc(&kernel->arena, output->link.lane_count, sizeof *output->stalls);
    if (!output->stalls) {
        kernel_run_out_of_memory(kernel);
        return;
    }
    for (uint32_t lane = 0; lane < output->link.lane_count; lane++) {
        if (due_ps(output, lane) > kernel->now_ps)
            continue;
        pfc->watchdog_trips++;
        output->stalls[lane].until_ps = kernel->now_ps + pfc->settings->watchdog_ps;
        while (output->lanes[lane].waiting_packets)
            switch_discard_waiting(output, lane, next_input(output, lane));
    }
    pfc_watchdog_arm(output);
}

void pfc_watchdog_init(struct switch_port *output)
{
    static const struct action_type type = {.run = bite};
    alarm_init(&output->link.pfc->watchdog, output->link.kernel, PHASE_TIMER, &type);
}
