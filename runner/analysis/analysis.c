#include "runner/analysis/analysis.h"

#include "runner/analysis/forensics.h"
#include "runner/analysis/hazards.h"
#include "runner/analysis/stall.h"

bool analysis_attach(struct world *world)
{
    world_set_judge(world, stall_judge_world);
    return hazards_attach(world_cluster(world)) && forensics_attach(world_cluster(world));
}
